package acceptance

import (
	"slices"
	"testing"

	"biller/internal/billertest"
)

// The quarter costs 1.00 a day. An upgrade of 122.00 waits, and 61.00 of it is credited at once, with 19% of tax.
var upgradeHalfTakenBack = []string{
	"2027-03-01", "at 2027-04-01", "change a --amount 276 --prorate",
	"change a --amount 184 --prorate --now --request-id down", "at 2027-04-03",
}

// From June the rate is 25%.
func TestCancellationTakesCreditBackWithTheTaxThatItHad(t *testing.T) {
	const newRate = "sql INSERT INTO tax_rates (country, from_day, percent) VALUES ('DE', '2027-04-02', "
	script := func(edit string) []string {
		rest := []string{edit, "cancel a", "at 2027-06-01", "resume a --undo-cancel", "2027-06-01"}
		return slices.Concat(upgradeHalfTakenBack, rest)
	}
	const quarterly = "amount=92 interval_count=3 "
	playEachTaxed(t, map[string]scenario{
		"the rate has fallen": {
			quarterly + "tax_included=false", script(newRate + "7)"), []string{"2027-03-01 10948", "2027-06-01 23000"},
		},
		"tax has come to be on top": {
			quarterly, script("change a --tax-included=false"), []string{"2027-03-01 9200", "2027-06-01 23000"},
		},
	})
}

// The quarter is never paid. A downgrade credits 49.39 of it, and a fee spends some or all of that.
func TestCancellationWritesOffTheCreditThatItCannotTakeBack(t *testing.T) {
	t.Parallel()
	for fee, writtenOff := range map[string]string{"10": "11.90", "41.50": "49.39"} {
		t.Run(fee, func(t *testing.T) {
			t.Parallel()
			w := booksWorld(t)
			subscribeAt119(w, "a", "amount=92", "interval_count=3", "tax_included=false", "payment_method=pm_LostCard")
			play(w, "2027-03-01", "at 2027-03-10", "change a --amount 46 --prorate --now --request-id down",
				"adjust a --amount "+fee+" --now --request-id fee", "cancel a", "at 2027-06-01", "biller reconcile")
			wantReportRows(w, "2027-03", "credit_balances", "closing", "0.00")
			wantReportRows(w, "2027-03", "revenue", "deferred_closing unbilled written_off", "0.00 0.00 "+writtenOff)
			w.OK("report", "--month", "2027-03").Says("BALANCED")
			play(w, useGoodCard, "resume a --undo-cancel", "2027-06-01")
			w.WantPayments("a 2027-06-01 5474 eur")
		})
	}
}

func TestCancellationSaysHowMuchOfAnUpgradeItForgives(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=92", "interval_count=3")
	play(w, upgradeHalfTakenBack...)
	w.OK(sub("cancel a")...).Says("$61.00 of charges that waited for an invoice will not be billed")
}
