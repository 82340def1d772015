package acceptance

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
	"biller/internal/view"
)

const marchInvoice = "a:2027-03-01"

func refundMarch(flags ...string) []string {
	return append([]string{"invoice", "refund", marchInvoice}, flags...)
}

// paidForMarch is a world whose subscription a has been charged 31.00 for March, which is 1.00 a day.
func paidForMarch(t *testing.T, terms ...string) *billertest.World {
	w := billertest.New(t)
	w.Subscribe("a", append([]string{"amount=31"}, terms...)...)
	w.OK("run")
	return w
}

// wantRefundBooks compares an invoice's refunds and credit notes, and the balances of all accounts, with a text
// such as "succeeded 3100 (1000 paid out); refunded 2100; balance 0".
func wantRefundBooks(w *billertest.World, id, want string) {
	w.T.Helper()
	var inv view.Invoice
	w.OK("invoice", "show", id, "--json").JSON(&inv)
	var parts []string
	for _, r := range inv.Refunds {
		part := fmt.Sprint(r.State, " ", r.Amount)
		if r.Payout != 0 {
			part += fmt.Sprintf(" (%d paid out)", r.Payout)
		}
		parts = append(parts, part)
	}
	for _, n := range inv.CreditNotes {
		parts = append(parts, fmt.Sprint(n.Cause, " ", n.Total))
	}
	parts = append(parts, "balance "+w.Value(`SELECT sum(balance_minor) FROM accounts`))
	if got := strings.Join(parts, "; "); got != want {
		w.T.Fatalf("the books have %q, want %q", got, want)
	}
}

func TestRefundsInPartsUseThePaymentUpAndEachGetsACreditNote(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	requests := w.Sim.Stats().Total
	w.OK(refundMarch("--dry-run")...).Says("nothing was changed", "$31.00 gets a credit note")
	for amount, cause := range map[string]string{"31.01": "only $31.00", "0": "more than 0", "1.001": "--amount"} {
		w.Exit(2, refundMarch("--amount", amount)...).Says(cause)
	}
	w.Exit(2, refundMarch("--on", "2027-03-01")...).Says("needs --reference")
	if w.Sim.Stats().Total != requests {
		t.Error("a dry run or a refusal asked Stripe")
	}

	w.OK(refundMarch("--amount=10")...).Says("$10.00 has succeeded", "Credit note a:2027-03-01:credit-1: $10.00")
	w.OK(refundMarch("--amount=10.00")...).Says("carried out before")
	w.OK(refundMarch("--amount=10", "--request-id=second")...)
	w.Exit(2, refundMarch("--amount=5", "--request-id=second")...).Says("was used for a refund of $10.00")
	var rest struct {
		view.Invoice
		Refund view.Refund
	}
	w.OK(refundMarch("--json")...).JSON(&rest)
	if rest.ID != marchInvoice || rest.Refund.Amount != 1100 || rest.Refund.StripeID != w.Sim.Refunds()[2].ID {
		t.Errorf("the rest is %+v", rest)
	}
	w.OK(refundMarch()...)
	w.Exit(2, refundMarch("--amount=1")...).Says("nothing is left")
	w.OK("reconcile")
	w.WantRefunds("a 2027-03-01 1000 succeeded", "a 2027-03-01 1000 succeeded", "a 2027-03-01 1100 succeeded")
	wantRefundBooks(w, marchInvoice,
		"succeeded 1000; succeeded 1000; succeeded 1100; refunded 1000; refunded 1000; refunded 1100; balance 0")
}

func TestRefundOfATaxedInvoiceGetsANumberedCreditNote(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Exec(`INSERT INTO sellers (definition) VALUES ('{"name": "Acme GmbH", "country": "DE", "currency": "eur"}')`)
	w.Exec(`INSERT INTO tax_rates (country, from_day, percent) VALUES ('DE', '2021-01-01', 19)`)
	w.Subscribe("a", "amount=119", "currency=eur")
	w.OK("run")
	w.OK("invoice", "refund", "2027-000001", "--amount=11.90").Says("Credit note 2027-000002")
	w.OK("invoice", "refund", "2027-000001").Says("Credit note 2027-000003")
	w.WantValue("190 1710", `SELECT string_agg(tax_minor::text, ' ' ORDER BY position) FROM credit_notes`)
}

func TestCreditOfACancellationIsPaidOutWithNoCreditNote(t *testing.T) {
	t.Parallel()
	for name, day := range map[string]string{"before the final invoice": "2027-03-10", "after it": "2027-03-25"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := paidForMarch(t)
			play(w, "at 2027-03-10", "cancel a --at 2027-03-22 --prorate", day)
			w.OK(refundMarch("--amount=10")...).Says("$10.00 of it pays out credit")
			play(w, "2027-04-02", "biller reconcile")
			w.WantRefunds("a 2027-03-01 1000 succeeded")
			w.WantPayments("a 2027-03-01 3100 usd")
			wantRefundBooks(w, marchInvoice, "succeeded 1000 (1000 paid out); balance 0")
		})
	}
}

func TestWholeRefundAfterACreditNoteCreditsOnlyTheRest(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.OK("invoice", "credit", marchInvoice, "--amount=10")
	w.OK(refundMarch("--keep-credit", "--dry-run")...).Says("of $21.00", "None of it pays out credit")
	w.OK(refundMarch()...).Says("$10.00 of it pays out credit")
	play(w, "2027-04-01", "biller reconcile")
	w.WantRefunds("a 2027-03-01 3100 succeeded")
	w.WantPayments("a 2027-03-01 3100 usd", "a 2027-04-01 3100 usd")
	wantRefundBooks(w, marchInvoice, "succeeded 3100 (1000 paid out); credited 1000; refunded 2100; balance 0")
}

func TestPayoutThatStripeRefusesGivesTheCreditBack(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.OK("invoice", "credit", marchInvoice, "--amount=10")
	dispute, err := w.Sim.Dispute(w.Sim.Payments()[0].Charge)
	w.Must(err)
	w.Exit(2, refundMarch("--amount=10")...).Says("refused by Stripe", "charged back")
	wantRefundBooks(w, marchInvoice, "failed 1000 (1000 paid out); credited 1000; balance -1000")

	w.Must(w.Sim.WinDispute(dispute))
	w.OK(refundMarch("--amount=10")...)
	w.WantRefunds("a 2027-03-01 1000 succeeded")
	wantRefundBooks(w, marchInvoice, "succeeded 1000 (1000 paid out); credited 1000; balance 0")
}

func TestProrationCreditsOnlyWhatHasNotBeenPaidBack(t *testing.T) {
	t.Parallel()
	const refund = "biller invoice refund " + marchInvoice
	for name, c := range map[string]struct {
		before     func(*billertest.World)
		wantCredit string
	}{
		"refunded":                {func(w *billertest.World) { play(w, refund) }, "0"},
		"refunded and reconciled": {func(w *billertest.World) { play(w, refund, "biller reconcile") }, "0"},
		"refunded with no outcome yet": {func(w *billertest.World) {
			w.Spoil(stripesim.ExecuteThen(http.StatusServiceUnavailable), stripesim.CreateRefund)
			w.Exit(1, refundMarch("--attempts=1")...)
		}, "0"},
		"credited, and that paid out": {func(w *billertest.World) {
			play(w, "biller invoice credit "+marchInvoice+" --amount 15", refund+" --amount 15", "biller reconcile")
		}, "-1000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := paidForMarch(t)
			c.before(w)
			play(w, "at 2027-03-10", "cancel a --at 2027-03-22 --prorate", "2027-03-25")
			w.WantValue(c.wantCredit, `SELECT balance_minor FROM accounts`)
		})
	}
}

func TestOneOffInvoiceIsRefundedLongAfterwards(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	var inv view.Invoice
	w.OK(charge("cus_a", "order", "--json")...).JSON(&inv)
	w.At("2027-08-01")
	w.Exit(2, "invoice", "refund", inv.ID, "--request-id=order").Says("for something else")
	w.OK("invoice", "refund", inv.ID, "--amount=20")
	w.OK("invoice", "refund", inv.ID, "--amount=20")
	w.WantRefunds("cus_a one_off/order 2000 succeeded")
	w.Must(w.Sim.FailRefund(w.Sim.Refunds()[0].ID))
	w.Sim.Advance(time.Minute)
	w.Exit(3, "reconcile").Says("A refund of " + inv.ID + " has failed")
	wantRefundBooks(w, inv.ID, "failed 2000; refunded 2000; balance -2000")
}

func TestRefundFromTheBankAsksNothingOfStripe(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.OK(refundMarch("--amount=1", "--request-id=ticket")...)
	w.OK("invoice", "credit", marchInvoice, "--amount=10")
	requests := w.Sim.Stats().Total
	w.Exit(2, refundMarch("--amount=1", "--request-id=ticket", "--reference=line 1")...).Says("for something else")
	w.Exit(2, refundMarch("--reference=")...).Says("must not be empty")
	fromBank := refundMarch("--amount=30", "--reference=line 2", "--on=2027-03-01")
	w.OK(fromBank...).Says("$30.00 from the bank", "$10.00 pays out credit")
	w.OK(fromBank...).Says("carried out before")
	w.Exit(2, refundMarch()...).Says("nothing is left")
	if w.Sim.Stats().Total != requests {
		t.Error("Stripe was asked")
	}
	wantRefundBooks(w, marchInvoice, "succeeded 100; refunded 100; credited 1000; refunded 2000; balance 0")
}

func TestOnlyAPaymentThroughStripeIsRefundedThere(t *testing.T) {
	t.Parallel()
	w, _ := inDunning(t)
	w.Exit(2, refundMarch()...).Says("only a payment can be refunded")
	w.OK("invoice", "mark-paid", marchInvoice)
	w.Exit(2, refundMarch()...).Says("--reference")
	w.WantRefunds()
}

func TestKeyThatMayNotRefundPassesDoctorAndLeavesTheRefundToOneThatMay(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.OK("doctor").Says("the key may refund")
	w.Sim.Deny(billertest.Key, stripesim.CreateRefund)
	result := w.OK("doctor").Says("the key may not refund", "Ready to bill")
	if slices.Contains(strings.Fields(result.Stdout), "fail") {
		t.Errorf("doctor fails the key:\n%s", result.Stdout)
	}
	w.Exit(2, refundMarch()...).Says("lacks a permission", "no outcome yet")
	w.WantRefunds()
	w.Sim.RestoreKey(billertest.Key)
	w.OK("halt")
	w.OK(refundMarch()...)
	w.WantRefunds("a 2027-03-01 3100 succeeded")
}
