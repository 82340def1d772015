package acceptance

import (
	"testing"

	"biller/internal/billertest"
)

func payMarch(amount string) string {
	return "biller invoice pay " + marchInvoice + " --on 2027-03-01 --reference r --amount " + amount
}

func returnMarch(w *billertest.World) {
	w.T.Helper()
	_, err := w.Sim.ReturnDebit(paymentOf(w, "a").Charge)
	w.Must(err)
	play(w, "at 2027-03-25", "biller reconcile")
}

func TestWhatWasTransferredStaysPaidWhenTheRestIsWaived(t *testing.T) {
	t.Parallel()
	const credit = "biller invoice credit " + marchInvoice + " --amount 30"
	for name, c := range map[string]struct {
		method string
		before func(*billertest.World)
	}{
		"after a reprice": {"pm_InsufficientFunds", func(w *billertest.World) {
			play(w, payMarch("60"), "reprice a --amount 80")
		}},
		"for a returned debit": {"pm_sepa", func(w *billertest.World) {
			play(w, "2027-03-20")
			returnMarch(w)
			play(w, payMarch("60"))
		}},
		"before a credit note that settled nothing": {"pm_InsufficientFunds", func(w *billertest.World) {
			play(w, payMarch("60"), "change a --payment-method pm_sepa", "2027-03-02", "2027-03-20", credit)
			returnMarch(w)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := sellerWorld(t)
			w.Subscribe("a", "amount=100", "payment_method="+c.method)
			play(w, "2027-03-01")
			c.before(w)
			play(w, "waive a")
			w.WantValue("6000", `SELECT sum(total_minor) - (SELECT sum(total_minor) FROM credit_notes) FROM invoices`)
			play(w, useGoodCard, "2027-04-01")
			if paid := w.Sim.Payments(); paid[len(paid)-1].Amount != 10000 {
				t.Errorf("April cost %d", paid[len(paid)-1].Amount)
			}
		})
	}
}

func TestWritingOffALastAmountCreditsOnlyThatAmount(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=100", "cancel_at=2027-04-01")
	play(w, "2027-03-01", "biller invoice credit "+marchInvoice+" --amount 10", "adjust a --amount 10.30", "2027-04-01")
	wantInvoice(w, "a:final-2027-04-01", "2027-000003 waived 866+164 0", "2027-000004 25+5")
}

func TestCreditAndTransfersTogetherBookTheTaxOfTheirInvoice(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	w.Subscribe("a", "amount=10", "currency=eur", byTransfer)
	runOn(w, "2027-03-01")
	recordTransfer(w, marchInvoice, "12.55")
	w.At("2027-03-05")
	w.Exec(`UPDATE subscriptions SET amount = 5.10`)
	runOn(w, "2027-04-01")
	recordTransfer(w, "a:2027-04-01", "2.55")
	wantJournal(w, "2027-04", map[string]int64{"bank": 255, "customer_credit": 255, "revenue": -429, "tax": -81})
}

func TestThePaidPartOfAVoidedInvoiceCanBePaidBack(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=119", byTransfer)
	play(w, "2027-03-01", payMarch("100"), "cancel a")
	w.OK(refundMarch("--reference=one")...)
	w.Exit(2, refundMarch("--reference=two")...).Says("nothing is left")
	wantPaidBack(w, 10000)
	wantInvoice(w, marchInvoice, "2027-000001 voided 10000+1900 0", "2027-000002 1597+303", "2027-000003 8403+1597")
}

func TestAnInvoiceThatIsRepricedToATransferIsNeitherDunnedNorCanceled(t *testing.T) {
	t.Parallel()
	for state, days := range map[string][]string{"dunning": {"2027-03-01"}, "unpaid": {"2027-03-01", "2027-03-23"}} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Env["BILLER_CANCEL_AFTER_UNPAID"] = "5"
			w.Subscribe("a", "amount=31", "payment_method=pm_LostCard")
			play(w, days...)
			w.WantStates("a", state)
			play(w, "change a --collection transfer", "reprice a --amount 30", "2027-04-01", "2027-05-20")
			w.WantStates("a", "open", "open", "open")
			w.WantValue("active", `SELECT status FROM subscriptions`)
		})
	}
}
