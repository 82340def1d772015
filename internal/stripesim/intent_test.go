package stripesim_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/stripesim"
)

func TestCreateRefusesWhatStripeRefuses(t *testing.T) {
	a := open(t, stripesim.Config{})
	stranger, unknown := order(2000, "usd"), order(2000, "usd")
	stranger.Customer = stripe.String("cus_missing")
	unknown.AddExtra("colour", "blue")
	for params, code := range map[*stripe.PaymentIntentParams]stripe.ErrorCode{
		order(49, "usd"):          "amount_too_small",
		order(100_000_000, "usd"): "amount_too_large",
		order(100_050, "isk"):     "",
		order(5_124, "kwd"):       "",
		order(2000, "dollars"):    "",
		stranger:                  "resource_missing",
		unknown:                   "parameter_unknown",
	} {
		refused(t, errorOf(a.api.PaymentIntents.New(params)), 400, code)
	}
	equal(t, "intents", len(a.Intents()), 0)
}

func TestCombinedCallPaysWithTheCustomersDefault(t *testing.T) {
	a := open(t, stripesim.Config{})
	params := order(2000, "jpy")
	params.PaymentMethod = &must(a.api.Customers.Get("cus_ada", nil)).InvoiceSettings.DefaultPaymentMethod.ID
	params.Confirm, params.OffSession = stripe.Bool(true), stripe.Bool(true)
	in := must(a.api.PaymentIntents.New(params))
	equal(t, "received", in.AmountReceived, 2000)
	equal(t, "description", in.Description, *params.Description)
	equal(t, "charge", a.Payments()[0].Charge, in.LatestCharge.ID)
	equal(t, "owner", must(a.api.PaymentMethods.Get(*params.PaymentMethod, nil)).Customer.ID, "cus_ada")
	refused(t, errorOf(a.api.PaymentIntents.Cancel(in.ID, nil)), 400, "payment_intent_unexpected_state")
}

func TestCustomerCanLackAMethodOrBeGone(t *testing.T) {
	a := open(t, stripesim.Config{})
	equal(t, "method", must(a.api.Customers.Get("cus_nomethod", nil)).InvoiceSettings.DefaultPaymentMethod, nil)
	refused(t, errorOf(a.api.Customers.Get("cus_missing", nil)), 404, "resource_missing")

	id := a.newIntent()
	refused(t, errorOf(a.confirm(id, "c", "pm_missing")), 400, "resource_missing")
	a.DeleteCustomer("cus_ada")
	equal(t, "deleted", must(a.api.Customers.Get("cus_ada", nil)).Deleted, true)
	refused(t, errorOf(a.confirm(id, "c", "pm_card_visa")), 400, "resource_missing")
}

func TestDeclineCarriesItsChargeAndIntent(t *testing.T) {
	a := open(t, stripesim.Config{})
	for method, want := range map[string][2]string{
		"pm_card_chargeDeclined":                  {"card_declined", "generic_decline"},
		"pm_card_chargeDeclinedInsufficientFunds": {"card_declined", "insufficient_funds"},
		"pm_card_chargeDeclinedStolenCard":        {"card_declined", "stolen_card"},
		"pm_card_chargeDeclinedExpiredCard":       {"expired_card", "expired_card"},
		"pm_card_authenticationRequired":          {"authentication_required", "authentication_required"},
	} {
		id := a.newIntent()
		e := refused(t, errorOf(a.confirm(id, method, method)), 402, stripe.ErrorCode(want[0]))
		equal(t, "decline code", string(e.DeclineCode), want[1])
		equal(t, "charge", e.PaymentIntent.LatestCharge.ID, e.ChargeID)
		equal(t, "last error", a.read(id).LastPaymentError.PaymentMethod.ID, method)
		equal(t, "paid", must(a.api.Charges.Get(e.ChargeID, nil)).Paid, false)
	}
	a.wantPayments(0)
}

func TestTenthDeclineCancelsTheIntent(t *testing.T) {
	a := open(t, stripesim.Config{})
	id := a.newIntent()
	for i := range 10 {
		refused(t, errorOf(a.confirm(id, strconv.Itoa(i), "pm_chargeDeclined")), 402, "card_declined")
	}
	e := refused(t, errorOf(a.confirm(id, "late", "pm_card_visa")), 400, "payment_intent_unexpected_state")
	equal(t, "reason", e.PaymentIntent.CancellationReason, "automatic")
}

func TestRequiresActionIsNotPaidUntilTheCustomerActs(t *testing.T) {
	a := open(t, stripesim.Config{})
	id := a.newIntent()
	equal(t, "status", must(a.confirm(id, "c", "pm_requiresAction")).Status, "requires_action")
	a.wantPayments(0)
	check(a.CompleteIntent(id))
	equal(t, "status", a.read(id).Status, "succeeded")
}

func TestDebitEndsWhenTheClockSaysSo(t *testing.T) {
	a := open(t, stripesim.Config{})
	good, bad, canceled := a.newIntent(), a.newIntent(), a.newIntent()
	in := must(a.confirm(good, "good", "pm_sepa"))
	equal(t, "py_ ID", strings.HasPrefix(in.LatestCharge.ID, "py_"), true)
	must(a.confirm(bad, "bad", "pm_sepa_fail"))
	must(a.confirm(canceled, "canceled", "pm_sepa"))
	refused(t, errorOf(a.api.PaymentIntents.Cancel(canceled, nil)), 400, "payment_intent_unexpected_state")
	check(a.CancelIntent(canceled, "abandoned"))

	a.Advance(5 * day)
	equal(t, "status", a.read(good).Status, "processing")
	a.Advance(5 * day)
	equal(t, "failure", a.read(bad).LastPaymentError.Code, "insufficient_funds")
	equal(t, "status", a.read(canceled).Status, "canceled")
	a.wantPayments(1)
	equal(t, "paid at", a.Payments()[0].PaidAt, start.Add(6*day))
}
