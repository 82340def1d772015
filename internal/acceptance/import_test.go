package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/billing"
	"biller/internal/importer"
)

const importHeader = "id,customer,amount,currency,interval,start"

// importFile saves lines as a file.
func importFile(t *testing.T, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "subscriptions.csv")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func importedBook(w *billertest.World) string {
	return w.Value(`SELECT string_agg(s::text, E'\n' ORDER BY id) FROM subscriptions s`)
}

func TestImportTwiceAddsOnceAndBillsNothingAgain(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	file := importFile(t, importHeader, "0042,cus_a,29.99,usd,month,2027-03-01", "42,cus_a,2000,jpy,month,2027-03-01")
	w.OK("import", file).Says("Added 2 subscriptions")
	w.OK("run")
	const versions = `SELECT string_agg(xmin::text, ' ') FROM subscriptions`
	before := w.Value(versions)
	w.At("2027-03-20")
	w.OK("import", file).Says("Added 0 subscriptions, changed 0 and left 2 unchanged")
	w.OK("run")
	w.WantPayments("0042 2027-03-01 2999 usd", "42 2027-03-01 2000 jpy")
	if w.Value(versions) != before {
		t.Error("unchanged rows were written")
	}
}

func TestImportGivesOneBookFromEverySpelling(t *testing.T) {
	t.Parallel()
	var want string
	for _, name := range []string{"clean.csv", "continental.csv", "export.jsonl", "libreoffice.xlsx"} {
		w := billertest.New(t)
		file, err := os.Open(filepath.Join("..", "..", "testdata", "import", name))
		w.Must(err)
		piped := w.Command("import", "-")
		piped.Stdin = file
		w.Must(piped.Start())
		piped.Wait().WantCode(0)
		w.Must(file.Close())
		if want == "" {
			want = importedBook(w)
			w.OK("run")
			w.WantPayments("0042 2027-03-01 2624 usd", "0044 2027-03-01 6000 jpy")
		} else if got := importedBook(w); got != want {
			t.Errorf("%s gives\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestImportRefusalListsEveryProblemAndKeepsNothing(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	file := importFile(t, "ID,Customer ID,Price,Currency,Interval,Start Date",
		"good,cus_a,1,usd,month,2027-03-01",
		"a,cus_a,free,usd,month,2027-03-01",
		"b,cus_b,1,usd,month,2027-02-27",
		"good,cus_a,2,usd,month,2027-03-01",
		"good,cus_a,1.00,USD,Monthly,1 March 2027",
		"c\x00\xff,cus_c,1,usd,month,2027-03-01",
		"d,cus_d")
	w.Exit(2, "import", file).Says(`line 3, column "Price", value "free"`, "nothing was imported: the file has 5 problems")

	var result struct{ Problems []importer.Problem }
	w.Exit(2, "import", file, "--json").JSON(&result)
	var got []string
	for _, p := range result.Problems {
		got = append(got, fmt.Sprint(p.Line, " ", p.Column))
	}
	if want := "3 Price|4 Start Date|5 Price|7 ID|8 "; strings.Join(got, "|") != want {
		t.Errorf("problems are %q, want %q", got, want)
	}
	if book := importedBook(w); book != "" {
		t.Errorf("a refused file left %s", book)
	}
	w.Exit(2, "import", filepath.Dir(file)).Says("is a folder")
	w.Exit(2, "import", file+"x").Says("no such file")
}

func TestImportIsAllOrNothingAcrossPages(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	lines := []string{importHeader}
	for i := range 4500 {
		lines = append(lines, fmt.Sprintf("%d,cus_%[1]d,5,usd,month,2027-03-01", i))
	}
	w.Exit(2, "import", importFile(t, append(lines, "0,cus_0,6,usd,month,2027-03-01")...)).Says("line 4502", "differs from line 2")
	w.At("2027-04-01")
	w.Exit(2, "import", importFile(t, lines...)).Says("first 1000 problems")
	w.OK("import", importFile(t, lines...), "--bill-past").Says("Added 4500 subscriptions")
}

func TestImportUpdatesOnlyWhatTheFileHas(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "currency=jpy", "amount=1000", "quantity=2", "discount_percent=10")
	w.Subscribe("unlisted")
	w.OK("import", importFile(t, "id,amount,Notes", "a,¥1500,x")).Says(`amount  "1000" to "1500"`, "Ignored columns: Notes")
	w.Subscribe("moved", "amount=20")
	w.OK("import", importFile(t, "id,amount,currency", "moved,2000,jpy"))
	w.OK("run")
	w.WantPayments("a 2027-03-01 2700 jpy", "moved 2027-03-01 2000 jpy", "unlisted 2027-03-01 2999 usd")
}

func TestImportOfPastDaysNeedsItsFlag(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	header := importHeader + ",next_billing_date,status,timezone"
	w.OK("import", importFile(t, header,
		"yesterday,cus_a,5,usd,month,2027-02-28,,,",
		"migrated,cus_b,5,usd,month,2025-01-15,2027-03-15,,",
		"gone,cus_c,5,usd,month,2027-02-10,,canceled,",
		"resting,cus_d,5,usd,month,2027-02-10,,paused,",
		"behind,cus_e,5,usd,month,2027-02-27,,,Pacific/Honolulu"))
	w.Exit(2, "import", importFile(t, "id,start", "yesterday,2027-02-01")).Says("--bill-past")
	w.OK("import", importFile(t, "id,status", "resting,active"))

	late := importFile(t, header, "late,cus_f,5,usd,month,2026-01-27,2027-02-27,,")
	w.Env["BILLER_BILL_PAST"] = "true" // only the flag lifts the refusal
	w.Exit(2, "import", late).Says(`column "next_billing_date", value "2027-02-27"`, "--bill-past")
	w.OK("import", late, "--bill-past")
	w.OK("run")
	w.WantPayments("yesterday 2027-02-28 500 usd", "behind 2027-02-27 500 usd", "late 2027-02-27 500 usd",
		"resting 2027-03-01 161 usd") // the last 9 of 28 days
}

func TestImportUndoesNoCancellationUnasked(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("gone", "status=canceled")
	w.Subscribe("leaving", "cancel_at=2027-05-01")
	for _, row := range []string{"gone,active,", "gone,paused,", "leaving,active,", "leaving,active,2027-05-02"} {
		w.Exit(2, "import", importFile(t, "id,status,cancel_at", row)).Says("--undo-cancel")
	}
	w.OK("import", importFile(t, "id,amount", "gone,5", "leaving,5"))
	w.OK("import", importFile(t, "id,cancel_at", "leaving,2027-04-01"))
	w.OK("import", importFile(t, "id,cancel_at", "leaving,"), "--undo-cancel")
	w.At("2027-04-01")
	w.OK("run")
	w.WantPayments("leaving 2027-03-01 500 usd", "leaving 2027-04-01 500 usd")
}

func TestImportDoesNotOverwriteACancellationThatComesMeanwhile(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	canceling, err := w.DB.Begin()
	w.Must(err)
	_, err = canceling.Exec(`UPDATE subscriptions SET status = 'canceled'`)
	w.Must(err)
	importing := w.Start("import", importFile(t, "id,amount", "a,5"))
	w.Await("the import to reach the row", func() bool {
		return w.Value(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) == "1"
	})
	w.Must(canceling.Commit())
	importing.Wait().WantCode(1).Says("import it again")
	if got := w.Value(`SELECT status || ' ' || amount FROM subscriptions`); got != "canceled 29.99" {
		t.Errorf("the subscription is %s", got)
	}
}

func TestImportNoticesEatenLeadingZeros(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("0042")
	const rest = ",cus_0042,29.99,usd,month,2027-03-01"
	w.Exit(2, "import", importFile(t, importHeader, "42"+rest)).Says(`of "0042"`, "--allow-lookalikes")
	w.OK("import", importFile(t, importHeader, "0042"+rest, "second"+rest))
	w.OK("import", importFile(t, importHeader, "third"+rest), "--allow-lookalikes")
}

func TestImportNamesEachRowThatTheBooksForbid(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("paid", "next_billing_date=2027-03-01")
	w.Subscribe("owing", "payment_method=pm_InsufficientFunds")
	w.OK("run")
	w.Exit(2, "import", importFile(t, "id,amount,currency,Next Payment Date", "paid,25,eur,", "owing,29.99,usd,2027-04-01")).Says(
		`line 2, column "currency", value "eur"`, `line 3, column "Next Payment Date", value "2027-04-01"`, "mark-paid")
	w.OK("import", importFile(t, "id,next_billing_date", "paid,2027-02-01", "paid,", "paid,2027-04-01")).Says("left 1 unchanged")
	w.OK("import", importFile(t, "id,next_billing_date", "paid,2027-05-01")).Says("changed 1")
	w.At("2027-05-01")
	w.OK("run")
	w.WantPayments("paid 2027-03-01 2999 usd", "paid 2027-05-01 2999 usd")
}

func TestImportDryRunForetellsTheRunAndKeepsNothing(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("there")
	file := importFile(t, importHeader, "a,cus_a,1200,eur,year,2027-03-01", "old,cus_b,5,gbp,year,2027-01-01", "later,cus_c,7,eur,month,2027-03-02")
	before := importedBook(w)
	w.OK("import", file, "--dry-run", "--bill-past").Says("Would add 3", "€1,200.00 (a)", "€1,200.00 + $29.99", "1 subscription would be held", "£5.00")
	if importedBook(w) != before || w.Value(`SELECT count(*) FROM events`) != "1" {
		t.Error("a dry run left something behind")
	}
	w.OK("import", file, "--bill-past")
	w.OK("run")
	w.WantPayments("a 2027-03-01 120000 eur", "there 2027-03-01 2999 usd")
}

func TestSampleImportsWithNoMapping(t *testing.T) {
	t.Parallel()
	var result struct {
		Added   int
		NextRun billing.Plan `json:"next_run"`
	}
	w := billertest.New(t)
	w.OK("apply", "../demo/prices.yaml")
	w.OK("import", "../demo/sample.csv", "--bill-past", "--dry-run", "--json").JSON(&result)
	if result.Added != 300 || result.NextRun.Send.Count < 200 || len(result.NextRun.Held) > 0 {
		t.Errorf("added %d, of which %d are due and %v held", result.Added, result.NextRun.Send.Count, result.NextRun.Held)
	}
}
