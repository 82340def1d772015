package acceptance

import (
	"fmt"
	"slices"
	"testing"

	"biller/internal/billertest"
)

// A tenth of the quarter is paid back, and the cancellation then credits its last 51 days in full.
func TestRefundBeforeAProrationLeavesNoRevenueAfterTheEnd(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"refund", "credit"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "amount=92", "interval_count=3")
			play(w, "2027-03-01", "at 2027-04-01", "biller invoice "+command+" a:2027-03-01 --amount 9.20",
				"at 2027-04-11", "cancel a --at 2027-04-11 --prorate", "2027-04-11")
			play(w, "at 2027-06-01", "biller reconcile")
			wantReportRows(w, "2027-04", "revenue", revenueColumns, "61.00 9.00 8.20 0.00 0.00")
			wantReportRows(w, "2027-05", "revenue", revenueColumns, "0.00 0.00 0.00 0.00 0.00")
			w.OK("report", "--month", "2027-04").Says("BALANCED")
		})
	}
}

// A proration's credit gets an invoice. The period that it corrects is never paid, and is given up.
func TestVoidedPeriodTakesBackTheCreditOfItsProration(t *testing.T) {
	t.Parallel()
	for name, script := range map[string][]string{
		"by an operator": {"cancel a --at 2027-04-11 --prorate", "2027-04-11", "at 2027-04-20", "cancel a"},
		"by a run": {
			"change a --amount 54.74 --prorate --now --request-id down", "2027-04-11", "at 2027-04-20",
			"biller run --cancel-after-unpaid 1", "change a --amount 109.48",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := booksWorld(t)
			subscribeAt119(w, "a", "amount=109.48", "interval_count=3", "payment_method=pm_LostCard")
			play(w, "2027-03-01", "at 2027-03-10")
			play(w, script...)
			play(w, "at 2027-06-01", "biller reconcile")
			wantReportRows(w, "2027-04", "tax_owed", "closing", "0.00")
			wantReportRows(w, "2027-04", "credit_balances", "closing", "0.00")
			wantReportRows(w, "2027-04", "revenue", "deferred_closing unbilled", "0.00 0.00")
			w.OK("report", "--month", "2027-04").Says("BALANCED")
			play(w, useGoodCard, "resume a --undo-cancel", "2027-06-01")
			w.WantPayments("a 2027-06-01 10948 eur")
		})
	}
}

// The final invoice credits 61.00 for April and May, and charges for March's usage about as much.
func TestLinesThatNearlyCancelOutAreEarnedWithoutTheirTax(t *testing.T) {
	t.Parallel()
	for used, recognized := range map[string]string{"72": "91.50", "72.59": "92.00", "75": "94.03"} {
		t.Run(used, func(t *testing.T) {
			t.Parallel()
			w := sellerWorld(t)
			w.Subscribe("a", "amount=109.48", "interval_count=3", "items=calls")
			playPriced(w, "2027-03-01", "at 2027-03-20", "use e1 "+used+" 2027-03-19",
				"cancel a --at 2027-04-01 --prorate", "2027-04-01", "at 2027-06-01", "biller reconcile")
			wantReportRows(w, "2027-03", "revenue", "recognized deferred_closing", recognized+" 61.00")
			wantReportRows(w, "2027-04", "revenue", revenueColumns, "61.00 0.00 0.00 0.00 0.00")
			w.OK("report", "--month", "2027-04").Says("BALANCED")
		})
	}
}

// The quarter costs 1.00 a day, and from April 3.00. The cancellation credits May, which leaves 121.00 to be earned
// from: 31.00 in March and 90.00 in April. A tenth of that goes back.
func TestRefundBesideAnUpgradeLeavesNoRevenueAfterTheEnd(t *testing.T) {
	t.Parallel()
	const cancel = "cancel a --at 2027-05-01 --prorate"
	for name, invoice := range map[string]string{"of the period": "cycle", "of the upgrade": "change"} {
		for _, isCanceledFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", canceled first: ", isCanceledFirst), func(t *testing.T) {
				t.Parallel()
				w := billertest.New(t)
				w.Subscribe("a", "amount=92", "interval_count=3")
				play(w, "2027-03-01", "at 2027-04-01")
				play(w, "change a --amount 276 --prorate --now --request-id up", "2027-04-01")
				id := w.Value(`SELECT 'a:' || name FROM invoices WHERE kind = $1`, invoice)
				refund := "biller invoice refund " + id + " --amount 12.10 --keep-credit"
				steps := []string{refund, "at 2027-04-01T12:00:00Z", cancel}
				if isCanceledFirst {
					slices.Reverse(steps)
				}
				play(w, steps...)
				play(w, "2027-05-01", "at 2027-06-01", "biller reconcile")
				wantReportRows(w, "2027-04", "revenue", revenueColumns, "61.00 81.00 3.10 93.00 0.00")
				wantReportRows(w, "2027-05", "revenue", revenueColumns, "93.00 0.00 0.00 0.00 0.00")
				wantRollForwardsTie(w, "2027-04", "2027-05")
			})
		}
	}
}

// The quarter is paid, and an upgrade waits for June's invoice when some of it is credited at once.
func TestCancellationLeavesNoCreditForAnUpgradeThatWasNeverBilled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ amount, credit, tax, paidInJune string }{
		"a part of it is taken back": {"218.96", "0.00", "17.48", "21896"},
		"all of it is taken back":    {"109.48", "0.00", "17.48", "10948"},
		"more than it is taken back": {"87.40", "14.64", "15.14", "7276"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := booksWorld(t)
			subscribeAt119(w, "a", "amount=109.48", "interval_count=3")
			play(w, "2027-03-01", "at 2027-04-01", "change a --amount 328.44 --prorate",
				"change a --amount "+c.amount+" --prorate --now --request-id down", "at 2027-04-03", "cancel a",
				"2027-04-04", "at 2027-06-01", "resume a --undo-cancel", "2027-06-01")
			wantReportRows(w, "2027-04", "credit_balances", "closing", c.credit)
			wantReportRows(w, "2027-04", "tax_owed", "closing", c.tax)
			wantReportRows(w, "2027-05", "revenue", "deferred_closing unbilled", "0.00 0.00")
			w.WantPayments("a 2027-03-01 10948 eur", "a 2027-06-01 "+c.paidInJune+" eur")
		})
	}
}
