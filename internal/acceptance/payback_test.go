package acceptance

import (
	"strings"
	"testing"

	"biller/internal/billertest"
)

// wantPaidBack adds up what the simulator refunded and what was recorded as sent from the bank.
func wantPaidBack(w *billertest.World, want int64) {
	w.T.Helper()
	var throughStripe int64
	for _, r := range w.Sim.Refunds() {
		throughStripe += r.Amount
	}
	fromBank := w.Value(`SELECT coalesce(-sum(amount_minor), 0) FROM transfers WHERE amount_minor < 0`)
	if w.Value(`SELECT $1::bigint + $2::bigint = $3`, throughStripe, fromBank, want) != "true" {
		w.T.Errorf("%d went back through Stripe and %s from the bank, want %d in all", throughStripe, fromBank, want)
	}
}

func TestNoMoreIsPaidBackThanWasReceived(t *testing.T) {
	t.Parallel()
	const (
		card  = "refund " + marchInvoice
		bank  = card + " --reference one"
		other = card + " --reference two"
	)
	for name, commands := range map[string][]string{
		"from the bank, then through Stripe": {bank, card},
		"through Stripe, then from the bank": {card, bank},
		"from the bank twice":                {bank, other},
		"keeping the credit at first":        {card + " --keep-credit", bank},
		"credited between two payouts":       {bank + " --amount 10", "credit " + marchInvoice, other},
		"credited first":                     {"credit " + marchInvoice, bank},
		"paid out on the final invoice":      {"refund a:final-2027-03-22 --reference one", card},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := paidForMarch(t)
			play(w, "at 2027-03-10", "cancel a --at 2027-03-22 --prorate", "2027-03-25")
			for _, command := range commands {
				w.Start(strings.Fields("invoice " + command)...).Wait()
			}
			wantPaidBack(w, 3100)
		})
	}
}

func TestAnInvoiceIsPaidBackOnceThoughOthersWerePaid(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	play(w, "2027-04-01", "at 2027-04-21", "change a --amount 1 --prorate")
	w.OK("invoice", "refund", "a:2027-04-01", "--reference=one").Says("$10.00 pays out credit")
	w.Exit(2, "invoice", "refund", "a:2027-04-01").Says("nothing is left")
	w.Exit(2, "invoice", "refund", "a:2027-04-01", "--reference=two").Says("nothing is left")
	wantPaidBack(w, 3100)
}

func TestAPaymentThatWasChargedBackIsNotGivenBackAgain(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	_, err := w.Sim.Dispute(w.Sim.Payments()[0].Charge)
	w.Must(err)
	play(w, "2027-04-01", "biller reconcile")
	w.Exit(2, refundMarch("--reference=one")...).Says("nothing is left")
	w.Exit(2, "invoice", "credit", marchInvoice).Says("nothing is left")
}

func TestPayingOutAnOverpaymentLeavesTheInvoiceToRefund(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	recordTransfer(w, marchInvoice, "31")
	w.OK(refundMarch()...).Says("$31.00 of it pays out credit")
	w.OK(refundMarch("--reference=one")...)
	wantPaidBack(w, 6200)
}

func TestACreditNoteLeavesOutWhatAProrationHasCredited(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=31", "tax_included=false")
	play(w, "2027-03-01", "at 2027-03-22", "change a --amount 0 --prorate", "biller invoice credit "+marchInvoice,
		"change a --amount 100 --at 2027-04-01", "2027-04-01")
	wantPaid(w, "2027-03-01 3689", "2027-04-01 8211")

	w.Subscribe("b", "amount=30", "start=2027-04-01", "payment_method=pm_InsufficientFunds")
	play(w, "2027-04-02", "cancel b --at 2027-04-21 --prorate")
	w.Exit(2, "invoice", "credit", "b:2027-04-01").Says("waive")
}

func TestARefundInTheDashboardPaysOutWhatAProrationCredited(t *testing.T) {
	t.Parallel()
	const downgrade = "change a --amount 0 --prorate"
	for name, c := range map[string]struct {
		script []string
		amount int64
		want   string
	}{
		"while it waits": {
			[]string{downgrade}, 3100, "succeeded 3100 (1000 paid out); refunded 2100; balance 0",
		},
		"beside a larger charge": {
			[]string{downgrade, "adjust a --amount 50"},
			3100, "succeeded 3100 (1000 paid out); refunded 2100; balance 0",
		},
		"after the final invoice": {
			[]string{"cancel a --at 2027-03-22 --prorate", "2027-03-23"},
			2500, "succeeded 2500 (400 paid out); refunded 2100; balance -600",
		},
		"or writes it off once it is spent": {
			[]string{downgrade + " --now --request-id down", "adjust a --amount 10 --now --request-id fee"},
			3100, "succeeded 3100 (1000 paid out); refunded 2100; balance 0",
		},
		"but not for other days": {
			[]string{downgrade + " --now --request-id down"}, 2100, "succeeded 2100; refunded 2100; balance -1000",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := paidForMarch(t)
			w.At("2027-03-22")
			play(w, c.script...)
			refundInDashboard(w, paymentOf(w, "a").Charge, c.amount)
			play(w, "biller reconcile", "at 2027-04-02", "biller reconcile")
			wantRefundBooks(w, marchInvoice, c.want)
			wantRollForwardsTie(w, "2027-03")
		})
	}
}

func TestRefundsOfAPeriodAndItsUpgradeLeaveNoCredit(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	play(w, "at 2027-03-22", "change a --amount 62 --prorate --now --request-id up", "2027-03-22",
		"change a --amount 0 --prorate")
	for _, payment := range w.Sim.Payments() {
		refundInDashboard(w, payment.Charge, payment.Amount)
	}
	play(w, "biller reconcile", "change a --amount 30 --at 2027-04-01", "2027-04-01")
	wantPaid(w, "2027-03-01 3100", "change/up 1000", "2027-04-01 3000")
}

func TestARefundLeavesOutTheProrationThatALaterInvoiceUsed(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	play(w, "at 2027-03-22", "change a --amount 0 --prorate", "change a --amount 31 --at 2027-04-01", "2027-04-01")
	w.OK(refundMarch()...)
	w.Exit(2, refundMarch("--reference=one")...).Says("nothing is left")
	wantPaidBack(w, 2100)
}
