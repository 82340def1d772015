package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"biller/internal/billertest"
)

const final = "--terms-final"

const chargebeeHeader = "subscriptions.id,subscriptions.plan_id,subscriptions.plan_quantity," +
	"subscriptions.plan_unit_price,subscriptions.currency_code,subscriptions.status,subscriptions.trial_end," +
	"subscriptions.current_term_start,subscriptions.current_term_end,subscriptions.started_at,customers.id"

func TestImportTakesNoIntervalFromAFirstTerm(t *testing.T) {
	t.Parallel()
	const row = "a,annual,1,1200.00,USD,Active,,2027-02-14,2027-03-14,2027-02-14,cus_a"
	const renewed = "b,annual,1,1200.00,USD,Active,,2026-06-20,2027-06-20,2025-06-20,cus_b"
	const cutShort = "c,annual,1,1200.00,USD,Cancelled,,2026-06-20,2026-07-20,2025-06-20,cus_c"
	w := billertest.New(t)
	w.Exit(2, "import", final, importFile(t, chargebeeHeader, row, cutShort)).
		Says("first period", "add an interval column")
	w.OK("import", final, importFile(t, chargebeeHeader+",interval", row+",yearly"), "--dry-run")
	w.OK("import", final, importFile(t, chargebeeHeader, row, renewed, cutShort))
	runOnEach(w, "2027-03-15", "2027-04-15")
	w.WantPayments("a 2027-03-14 120000 usd")
}

func TestImportInfersTheIntervalAgainForAnotherPlan(t *testing.T) {
	t.Parallel()
	const trial = ",USD,In Trial,2027-03-10,,,2027-02-24,cus_a"
	w := billertest.New(t)
	w.OK("import", final, importFile(t, chargebeeHeader, "a,monthly,1,10.00"+trial,
		"m,monthly,1,10.00,USD,Active,,2027-02-20,2027-03-20,2026-06-20,cus_m"))
	w.Exit(2, "import", final, importFile(t, chargebeeHeader, "a,yearly,1,99.00"+trial)).Says("add an interval column")
	w.OK("import", final, importFile(t, chargebeeHeader, "a,yearly,1,99.00"+trial,
		"y,yearly,1,99.00,USD,Active,,2026-06-20,2027-06-20,2025-06-20,cus_y"))
	runOnEach(w, "2027-03-15", "2027-04-15")
	w.WantPayments("a 2027-03-10 9900 usd", "m 2027-03-20 1000 usd")
}

func TestImportRefusesATotalThatIsNotPriceTimesQuantity(t *testing.T) {
	t.Parallel()
	const total, price = "subscriptions.plan_amount", "subscriptions.plan_unit_price"
	file := func(units, total string) string {
		return importFile(t, chargebeeHeader+",subscriptions.plan_amount",
			"a,p,"+units+",USD,Active,,2027-02-14,2027-03-14,2026-06-14,cus_a,"+total)
	}
	w := billertest.New(t)
	tiered := file("10,10.00", "80.00")
	w.Exit(2, "import", final, tiered).Says("is not the 10 × 10.00", "put the total in "+price, "--ignore '"+total+"'")
	w.Exit(2, "import", final, tiered, "--map", total+"=amount", "--ignore", price).Says("would multiply")
	w.OK("import", final, tiered, "--ignore", total, "--dry-run")
	w.OK("import", final, file("10,1000", "10000"), "--map", price+"=amount_minor", "--dry-run")
	w.OK("import", final, file("1,80.00", "80.00"))
	runOnEach(w, "2027-03-15")
	w.WantPayments("a 2027-03-14 8000 usd")
}

func TestImportTakesBackACancellationAtThePeriodsEndWhenAsked(t *testing.T) {
	t.Parallel()
	for system, c := range map[string]struct{ header, row, leaving, staying string }{
		"Stripe": {
			"id,Customer ID,Interval,Amount,Currency,Start Date (UTC)," +
				"Current Period Start (UTC),Current Period End (UTC),Cancel At Period End",
			"a,cus_a,month,10,usd,2026-06-14,2027-02-14,2027-03-14,%s", "true", "false",
		},
		"Chargebee": {
			chargebeeHeader, "a,p,1,10.00,USD,%s,,2027-02-14,2027-03-14,2026-06-14,cus_a", "Non Renewing", "Active",
		},
		"Recurly": {
			"uuid,account_code,plan_code,unit_amount,currency,trial_ends_at,activated_at," +
				"current_period_started_at,current_period_ends_at,current_term_ends_at,auto_renew",
			"a,cus_a,p,10,USD,,2026-06-14,2027-02-14,2027-03-14,2027-03-14,%s", "false", "true",
		},
	} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			row := fmt.Sprintf(c.row, c.staying)
			staying := importFile(t, c.header, row)
			renewed := strings.NewReplacer("2027-03-14", "2027-04-14", "2027-02-14", "2027-03-14").Replace(row)
			w.OK("import", final, importFile(t, c.header, fmt.Sprintf(c.row, c.leaving)))
			w.Exit(2, "import", final, staying).Says("--undo-cancel")
			w.Exit(2, "import", final, importFile(t, c.header, renewed)).Says("--undo-cancel")
			w.OK("import", final, staying, "--undo-cancel").Says("changed 1")

			w.OK("import", final, importFile(t, "id,cancel_at", "a,2027-05-14"))
			w.OK("import", final, staying, "--undo-cancel").Says("left 1 unchanged")
			runOnEach(w, "2027-03-15", "2027-04-15", "2027-05-15")
			w.WantPayments("a 2027-03-14 1000 usd", "a 2027-04-14 1000 usd")
		})
	}
}

func TestImportBillsNoDayEarlyAfterAnInclusivePeriodEnd(t *testing.T) {
	t.Parallel()
	const header = importHeader + ",Period Start,Period End"
	const row = "a,cus_a,30,usd,month,2026-03-01,2027-02-01,2027-02-28"
	w := billertest.New(t)
	w.Exit(2, "import", importFile(t, header, row)).Says(`column "Period End"`, "2027-03-01, as next_billing_date")
	w.OK("import", importFile(t, header+",next_billing_date", row+",2027-03-01"))
	w.OK("run")
	w.WantPayments("a 2027-03-01 3000 usd")
}

func TestImportNamesUnreadColumnsHoweverManyRowsAreWrong(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	for _, rows := range []int{1500, 4500} {
		lines := []string{importHeader + ",Renewal"}
		for i := range rows {
			lines = append(lines, fmt.Sprintf("%d,cus_a,free,usd,month,2027-03-01,", i))
		}
		lines = append(lines, "last,cus_a,5,usd,month,2027-03-01,Do not renew")
		refusal := w.Exit(2, "import", importFile(t, lines...))
		refusal.Says("first 1000 problems")
		if n := strings.Count(refusal.Stderr, "--ignore 'Renewal'"); n != 1 {
			t.Errorf("with %d rows, the column is refused %d times", rows, n)
		}
	}
}

func TestImportStoresNoGuessThatUndoingACancellationWouldBill(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	file := func(row string) string { return importFile(t, chargebeeHeader, "a,old,1,15.00,USD,"+row+",cus_a") }
	w.OK("import", file("Cancelled,,,,2026-06-14")).Says("Added 0", "Left out 1 canceled subscription")
	w.Exit(2, "subscription", "resume", "a", "--undo-cancel")
	w.Exit(2, "import", final, file("Active,,,2027-03-14,2026-06-14")).Says("add an interval column")
	w.OK("import", final, file("Active,,2027-02-14,2027-03-14,2026-06-14"))
	runOnEach(w, "2027-03-15", "2027-04-15")
	w.WantPayments("a 2027-03-14 1500 usd", "a 2027-04-14 1500 usd")
}

func TestACanceledRowOfAnExportCancelsAKnownSubscriptionAndKeepsItsTerms(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.OK("import", importFile(t, importHeader, "a,cus_a,12,usd,quarterly,2027-03-14", "b,cus_b,5,usd,month,2027-03-14"))
	w.OK("import", importFile(t, chargebeeHeader,
		"a,other,2,15.00,USD,Cancelled,,,,2026-06-01,Az9q", "b,other,1,5.00,USD,Cancelled,,,,2027-03-14,cus_b",
	)).Says("changed 2", "Changes: status in 2.")
	w.OK("subscription", "resume", "a", "--undo-cancel")
	runOnEach(w, "2027-03-15", "2027-04-15", "2027-06-15")
	w.WantPayments("a 2027-03-14 1200 usd", "a 2027-06-14 1200 usd")
}

func TestACanceledRowThatIsLeftOutIsStillComparedWithTheOthers(t *testing.T) {
	t.Parallel()
	const gone = "42,p,1,15.00,USD,Cancelled,,,,2027-03-14,cus_a"
	const live = "42,p,1,15.00,USD,Active,,2027-02-14,2027-03-14,2026-06-14,cus_a"
	w := billertest.New(t)
	w.Exit(2, "import", final, importFile(t, chargebeeHeader, gone, live)).Says("keep one of them")
	w.Exit(2, "import", final, importFile(t, chargebeeHeader, live, gone)).Says("keep one of them")
	w.OK("import", importFile(t, importHeader, "0042,cus_a,15,usd,month,2027-03-14"))
	w.Exit(2, "import", importFile(t, chargebeeHeader, gone)).Says("restore the id")
}
