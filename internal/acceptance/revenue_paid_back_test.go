package acceptance

import (
	"testing"

	"biller/internal/billertest"
)

func TestRefundOfAnAmountThatWasCarriedIsWrittenOff(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=30", "cancel_at=2027-05-01")
	play(w, "2027-03-01", "adjust a --amount 0.40 --now --request-id small", "2027-04-01",
		"biller invoice refund a:2027-04-01", "at 2027-05-01", "biller reconcile")
	wantAccrualJournal(w, "2027-04", map[string]int64{"customer_credit": -40, "write_offs": 40})
	wantRollForwardsTie(w, "2027-04")
}

// The bank disputes the whole payment, of which a tenth has been refunded. One reconcile finds both.
func TestTaxOfARefundBesideADisputeIsThatOfItsCreditNote(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "a", "cancel_at=2027-04-01")
	play(w, "2027-03-01", "at 2027-04-02")
	_, err := w.Sim.Refund(paymentOf(w, "a").Charge, 1190)
	w.Must(err)
	_, err = w.Sim.Dispute(paymentOf(w, "a").Charge)
	w.Must(err)
	play(w, "at 2027-04-03", "biller reconcile", "at 2027-05-01")
	wantReportRows(w, "2027-04", "tax", "tax", "-1.90")
	wantReportRows(w, "2027-04", "tax_owed", "opening refunded disputed closing", "19.00 -1.90 -17.10 0.00")
}

// The quarter costs 1.00 a day. The upgrade's 2.00 more wait for June's invoice, and are credited at once with half
// of the rest.
func TestCreditForAChargeThatStillWaitsIsNoException(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=92", "interval_count=3")
	play(w, "2027-03-01", "at 2027-04-01", "change a --amount 276 --prorate",
		"change a --amount 46 --prorate --now --request-id down", "at 2027-05-01", "biller reconcile")
	wantReportRows(w, "2027-04", "revenue", revenueColumns, "61.00 15.00 0.00 -46.50 60.00")
	w.OK("report", "--month", "2027-04").Says("BALANCED")
}

// April's payment is 30.40, of which the customer has had 10.00 as credit.
func TestAnAmountThatWasCarriedIsRefundedOnce(t *testing.T) {
	t.Parallel()
	for name, credit := range map[string]string{
		"beside a proration":   "cancel a --at 2027-04-21 --prorate",
		"beside a credit note": "biller invoice credit a:2027-04-01 --amount 10",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "amount=30")
			play(w, "2027-03-01", "adjust a --amount 0.40 --now --request-id small", "2027-04-01", credit,
				"biller invoice refund a:2027-04-01 --keep-credit")
			w.Exit(2, "invoice", "refund", "a:2027-04-01", "--keep-credit", "--request-id", "more").
				Says("nothing is left to refund")
			w.WantRefunds("a 2027-04-01 2040 succeeded")
		})
	}
}
