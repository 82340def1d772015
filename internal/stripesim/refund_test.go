package stripesim_test

import (
	"net/http"
	"testing"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/stripesim"
)

// paidWith returns an intent for 2000 that has succeeded.
func (a account) paidWith(method string) string {
	id := a.newIntent()
	if must(a.confirm(id, "pay "+id, method)).Status == stripe.PaymentIntentStatusProcessing {
		check(a.SettleDebit(id))
	}
	return id
}

func (a account) askRefund(intent, key string, amount int64) (*stripe.Refund, error) {
	params := &stripe.RefundParams{PaymentIntent: &intent, Amount: &amount, Metadata: map[string]string{"key": key}}
	params.SetIdempotencyKey(key)
	return a.api.Refunds.New(params)
}

func TestRefundsRepeatUntilTheChargeIsUsedUpAndOnlyAKeyStopsThem(t *testing.T) {
	a := open(t, stripesim.Config{})
	intent := a.paidWith("pm_card")
	first := must(a.askRefund(intent, "one", 800))
	equal(t, "the replay", must(a.askRefund(intent, "one", 800)).ID, first.ID)
	refused(t, errorOf(a.askRefund(intent, "one", 900)), http.StatusBadRequest, "")
	a.Advance(day)
	equal(t, "the metadata", must(a.askRefund(intent, "one", 800)).Metadata["key"], "one")
	refused(t, errorOf(a.askRefund(intent, "two", 800)), http.StatusBadRequest, stripe.ErrorCodeAmountTooLarge)
	equal(t, "the rest", must(a.api.Refunds.New(&stripe.RefundParams{PaymentIntent: &intent})).Amount, 400)
	refused(t, errorOf(a.askRefund(intent, "two", 1)), http.StatusBadRequest, stripe.ErrorCodeChargeAlreadyRefunded)
	equal(t, "refunds", len(a.Refunds()), 3)
}

func TestRefundOfADebitIsPendingAndItsKeyReplaysThatEvenWhenLoaded(t *testing.T) {
	a := open(t, stripesim.Config{})
	intent := a.paidWith("pm_sepa")
	id := must(a.askRefund(intent, "one", 500)).ID
	check(a.FailRefund(id))
	must(a.askRefund(intent, "two", 500))

	b := open(t, stripesim.Config{})
	check(b.Load(must(a.Save())))
	equal(t, "the replay", must(b.askRefund(intent, "one", 500)).Status, stripe.RefundStatusPending)
	failed := must(b.api.Refunds.Get(id, nil))
	equal(t, "the failure", failed.Status == stripe.RefundStatusFailed && failed.FailureBalanceTransaction != nil, true)
	equal(t, "the metadata", failed.Metadata["key"], "one")
	b.Advance(3 * day)
	equal(t, "the second", b.Refunds()[1].Status, stripesim.Succeeded)
}

func TestSomePaymentsCannotBeRefunded(t *testing.T) {
	a := open(t, stripesim.Config{})
	disputed, ach := a.paidWith("pm_card"), a.paidWith("pm_usBankAccount")
	must(a.Dispute(disputed))
	refused(t, errorOf(a.askRefund(disputed, "k", 500)), http.StatusBadRequest, stripe.ErrorCodeChargeDisputed)
	refused(t, errorOf(a.askRefund(a.newIntent(), "k", 500)), http.StatusBadRequest, "")
	refused(t, errorOf(a.askRefund(ach, "k", 500)), http.StatusBadRequest, "")
	a.Advance(181 * day)
	refused(t, errorOf(a.askRefund(ach, "k", 2000)), http.StatusBadRequest, "charge_not_refundable")
	equal(t, "refunds", len(a.Refunds()), 0)
}
