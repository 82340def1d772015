package acceptance

import (
	"archive/zip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"biller/internal/billertest"
)

func sampleFile(name string) string { return filepath.Join("..", "..", "testdata", "import", name) }

func runOnEach(w *billertest.World, days ...string) {
	for _, day := range days {
		w.At(day)
		w.OK("run")
	}
}

func TestAnotherSystemsExportIsBilledAsThatSystemWouldWithNoMap(t *testing.T) {
	t.Parallel()
	for system, payments := range map[string][]string{
		"Stripe": {
			"sub_team 2027-03-14 3000 usd", "sub_team 2027-04-14 3000 usd",
			"sub_trial 2027-03-10 1000 usd", "sub_trial 2027-04-10 1000 usd",
		},
		"WooCommerce": {"501 2027-03-14 9000 usd"},
		"Chargebee":   {"team 2027-03-14 9000 usd", "trial 2027-03-10 4500 usd", "later 2027-04-01 2000 usd"},
		"Recurly": {
			"a1 2027-03-14 12000 usd", "b2 2027-03-10 1200 usd", "b2 2027-04-10 1200 usd", "d4 2027-03-07 1200 usd",
		},
	} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			file := sampleFile(strings.ToLower(system) + ".csv")
			w.OK("import", file, "--amount-is", "unit", final).Says("Read as an export of " + system)
			w.OK("import", file, "--amount-is", "unit", final).Says("Added 0 subscriptions, changed 0")
			runOnEach(w, "2027-03-01", "2027-03-15", "2027-04-15")
			w.WantPayments(payments...)
		})
	}
}

func TestASixMonthPlanThatSaysMonthIsNotBilledMonthly(t *testing.T) {
	t.Parallel()
	const (
		header = "id,Customer ID,Interval,Amount,Currency,Start Date (UTC)," +
			"Current Period Start (UTC),Current Period End (UTC)"
		row = "a,cus_a,month,120,usd,2026-03-01 08:00,2026-09-01 08:00,2027-03-01 08:00"
	)
	w := billertest.New(t)
	w.Exit(2, "import", importFile(t, header, row)).Says("interval_count of 6", "A row in trial cannot show")
	w.OK("run")
	w.WantPayments()

	w.OK("import", importFile(t, header+",interval_count", row+",6"), final)
	runOnEach(w, "2027-03-02", "2027-04-02", "2027-09-02")
	w.WantPayments("a 2027-03-01 12000 usd", "a 2027-09-01 12000 usd")
}

func TestAQuarterWrittenAsThreeMonthsIsBilledQuarterly(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const header = "id,customer,amount,currency,start,billing_period,billing_interval"
	w.OK("import", importFile(t, header, "plain,cus_a,90,usd,2027-03-01,month,3"))
	w.OK("import", importFile(t, header, "mapped,cus_b,90,usd,2027-03-01,month,3"), "--map", "billing_period=interval")
	runOnEach(w, "2027-03-02", "2027-04-02", "2027-06-02")
	w.WantPayments("plain 2027-03-01 9000 usd", "plain 2027-06-01 9000 usd",
		"mapped 2027-03-01 9000 usd", "mapped 2027-06-01 9000 usd")
}

func TestImportChargesNobodyPastAColumnThatItDidNotRead(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	with := func(columns, values string) string {
		return importFile(t, importHeader+","+columns, "a,cus_a,5,usd,month,2027-03-01,"+values)
	}
	for columns, values := range map[string]string{
		"active":                   "f",
		"expires_at,auto_renew":    "2027-03-01,N",
		"Collection Method":        "send_invoice",
		"Remaining Billing Cycles": "1",
		"state":                    "past_due",
		"Usage Type":               "metered",
	} {
		flags := "--ignore '" + strings.ReplaceAll(columns, ",", "' --ignore '") + "'"
		sample, _, _ := strings.Cut(values, ",")
		w.Exit(2, "import", with(columns, values)).Says(flags, `holds "`+sample+`" (line 2)`, "has 1 problem")
	}
	w.OK("run")
	w.WantPayments()

	w.OK("import", with("expires_at,auto_renew", "2027-03-01,N"), "--dry-run",
		"--ignore", "expires_at", "--ignore", "auto_renew")
	w.OK("import", with("cancel_at_period_end,Created,Phone", "f,2027-02-01,5550100"))
	w.OK("run")
	w.WantPayments("a 2027-03-01 500 usd")
}

func TestImportReadsOtherSystemsSpellings(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.OK("import", importFile(t, importHeader+",status", "prefixed,cus_a,1,usd,month,2027-03-01,wc-active"))
	w.OK("import", importFile(t, importHeader, "zoned,cus_b,2,usd,month,2027-02-28 18:00:00 PST"))
	w.OK("import", importFile(t, "id,customer,amount,currency,interval,Start (UTC),Start Date (UTC)",
		"started,cus_c,3,usd,month,2027-03-09 10:00,2027-03-01 08:00"))
	w.OK("import", importFile(t, `[{"id": "listed", "customer": "cus_d", "amount": 4,`,
		`"currency": "usd", "interval": "month", "start": "2027-03-01"}]`))
	w.OK("import", withPartRenamed(w, sampleFile("libreoffice.xlsx"), "xl/sharedStrings.xml", "xl/SharedStrings.xml"))
	w.OK("run")
	w.WantPayments("prefixed 2027-03-01 100 usd", "zoned 2027-03-01 200 usd", "started 2027-03-01 300 usd",
		"listed 2027-03-01 400 usd", "0042 2027-03-01 2624 usd", "0044 2027-03-01 6000 jpy")
}

func withPartRenamed(w *billertest.World, workbook, from, to string) string {
	archive, err := zip.OpenReader(workbook)
	w.Must(err)
	defer archive.Close()
	file, err := os.Create(filepath.Join(w.T.TempDir(), "renamed.xlsx"))
	w.Must(err)
	out := zip.NewWriter(file)
	for _, part := range archive.File {
		part.Name = strings.Replace(part.Name, from, to, 1)
		w.Must(out.Copy(part))
	}
	w.Must(out.Close())
	w.Must(file.Close())
	return file.Name()
}

func TestRowsWithWideUnreadColumnsAreBilledAsAnyOthers(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	note := strings.Repeat("a long note ", 10_000)
	w.OK("import", importFile(t, "Remarks,"+importHeader,
		note+",a,cus_a,1,usd,month,2027-03-01", note+",b,cus_b,2,usd,month,2027-03-01"))
	w.OK("run")
	w.WantPayments("a 2027-03-01 100 usd", "b 2027-03-01 200 usd")
}
