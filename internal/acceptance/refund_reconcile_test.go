package acceptance

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// wantNoRefundsListed fails the test if one more reconciliation lists any refunds.
func wantNoRefundsListed(w *billertest.World) {
	w.T.Helper()
	before := len(w.Sim.Requests(stripesim.Refunds))
	w.Start("reconcile").Wait()
	if n := len(w.Sim.Requests(stripesim.Refunds)) - before; n > 0 {
		w.T.Errorf("refunds were listed %d times, with nothing to learn", n)
	}
}

// acceptFailedRefund reconciles, and closes the one exception that it wants to find: that of a refund which failed.
func acceptFailedRefund(w *billertest.World, window ...string) {
	w.T.Helper()
	open := reconcileOpen(w, window...)
	if len(open) != 1 || open[0].Kind != "refund_failed" {
		w.T.Fatalf("these exceptions are open: %+v, want one for a refund that failed", open)
	}
	w.OK("reconcile", "close", open[0].ID, "--reason", "the credit goes to later invoices")
	wantNoException(w, window...)
}

func refundInDashboard(w *billertest.World, payment string, amount int64) {
	w.T.Helper()
	_, err := w.Sim.Refund(payment, amount)
	w.Must(err)
	w.Sim.Advance(time.Minute)
}

func TestRefundsFromTheDashboardGetTheirCreditNotes(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	for range 101 { // more than a page
		refundInDashboard(w, w.Sim.Payments()[0].Charge, 10)
	}
	w.OK("reconcile").Says("101", "found at Stripe")
	w.WantValue("101 1010", `SELECT count(*) || ' ' || sum(total_minor) FROM credit_notes WHERE cause = 'refunded'`)
	wantNoRefundsListed(w)
}

func TestPendingRefundOfADebitIsFollowedToItsEnd(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t, "payment_method=pm_usBankAccount")
	play(w, "2027-03-08")
	w.Exit(2, refundTen...).Says("only be refunded whole")
	w.OK(refundMarch()...).Says("is pending")
	w.OK("reconcile")
	wantRefundBooks(w, marchInvoice, "failed 1000; pending 3100; refunded 3100; balance 0")
	play(w, "at 2027-03-12", "biller reconcile")
	wantRefundBooks(w, marchInvoice, "failed 1000; succeeded 3100; refunded 3100; balance 0")
	wantNoRefundsListed(w)
}

func TestRefundThatFailsWeeksLaterLeavesCreditUntilThatIsPaidOut(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.OK("invoice", "credit", marchInvoice, "--amount=4")
	w.OK(refundTen...)
	play(w, "biller reconcile", "at 2027-03-30", "biller reconcile")
	w.Must(w.Sim.FailRefund(w.Sim.Refunds()[0].ID))
	w.At("2027-03-31")
	w.Exit(3, "reconcile").Says("has failed (expired_or_canceled_card)", "Pay the credit out")
	wantRefundBooks(w, marchInvoice, "failed 1000 (400 paid out); credited 400; refunded 600; balance -1000")
	wantNoRefundsListed(w)

	w.Exit(2, refundTen...).Says("another --request-id")
	w.OK(refundMarch("--amount=10", "--request-id=again")...)
	w.OK("reconcile").Says("No exception is open")
	w.WantRefunds("a 2027-03-01 1000 failed", "a 2027-03-01 1000 succeeded")
	wantRefundBooks(w, marchInvoice,
		"failed 1000 (400 paid out); succeeded 1000 (1000 paid out); credited 400; refunded 600; balance 0")
}

func TestRefundThatStaysUnknownIsAnExceptionThatNoRunOrReconciliationSends(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.Sim.SetFault(stripesim.FirstN(1, stripesim.CreateRefund, stripesim.BadGateway()))
	w.Exit(1, refundMarch("--amount=10", "--attempts=1")...)
	play(w, "biller reconcile", "2027-03-03")
	w.Exit(3, "reconcile").Says("is unknown", "Repeat `biller invoice refund`")
	w.WantRefunds()
	repeatRefundOfTen(w, 48*time.Hour)
	w.OK("reconcile")
	wantTenRefundedOnce(w)
}

func TestRefundOfEitherOfTwoPaymentsGetsNoCreditNote(t *testing.T) {
	t.Parallel()
	for first := range 2 {
		w := paidForMarch(t)
		w.ExpectDamage = true
		original := paymentOf(w, "a")
		charges := []string{original.Charge, plantLike(w, original)}
		refundInDashboard(w, charges[first], 0)
		wantNoException(w)
		wantRefundBooks(w, marchInvoice, "balance 0")
		wantNoRefundsListed(w)

		refundInDashboard(w, charges[1-first], 0)
		wantNoException(w)
		wantRefundBooks(w, marchInvoice, "succeeded 3100; refunded 3100; balance 0")
	}
}

func TestKeyOrProxyThatCannotListRefundsStillReconciles(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	refundInDashboard(w, w.Sim.Payments()[0].Charge, 1000)
	proxy := http.NewServeMux()
	proxy.Handle("/", w.Sim)
	proxy.Handle("/v1/refunds", http.NotFoundHandler())
	server := httptest.NewServer(proxy)
	defer server.Close()
	w.OK("reconcile", "--stripe-api-base", server.URL).Says("could not be listed")
	w.OK("doctor", "--stripe-api-base", server.URL).Says("issues no credit note", "may not refund")

	w.Sim.Deny(billertest.Key, stripesim.Refunds)
	w.OK("reconcile").Says("could not be listed")
	w.Exit(2, refundMarch("--amount=5")...).Says("lacks a permission")
	w.Sim.RestoreKey(billertest.Key)
	w.OK("reconcile")
	wantTenRefundedOnce(w)
}
