package billing

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"biller/internal/collect"
	"biller/internal/pricing"
)

// ChooseMethod is a customer's own choice of a payment method, which has become their default at Stripe.
//
// It does less than an operator's Change and Retry: it lifts no bar, ends no hold but that of a rejected payment,
// and never reaches back to change a price.
type ChooseMethod struct {
	Customer string `json:"customer"`
	Method   string `json:"payment_method"`
}

// Command implements Edit.
func (ChooseMethod) Command() string { return "page card" }

//nolint:unparam // Edit has this signature
func (c ChooseMethod) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	if a.Customer != c.Customer || a.Status == pricing.Canceled {
		return nil, nil
	}
	terms := a.Terms
	terms.PaymentMethod, terms.Mandate = c.replace(a.PaymentMethod, a.Mandate)
	if terms != a.Terms {
		a.appendTerms(pricing.History{{Terms: terms, EffectiveOn: a.dayOf(now), RecordedAt: now}}, now)
	}
	for _, inv := range a.Owed() {
		// The mandate of a confirm that has no answer is part of a frozen request.
		mandateIsFrozen := inv.State == collect.Unknown && inv.Mandate != ""
		if inv.Kind == collect.OneOff && !mandateIsFrozen {
			inv.ChosenMethod, inv.Mandate = c.replace(inv.ChosenMethod, inv.Mandate)
		}
	}
	heads := slices.Collect(a.heads)
	for _, inv := range heads {
		c.offerTo(a, inv, now)
	}
	return heads, nil
}

// replace gives what takes the place of a stated method and its mandate. What names no method follows the default
// already, but its mandate was the old default's.
func (c ChooseMethod) replace(method, mandate string) (newMethod, newMandate string) {
	switch method {
	case c.Method:
		return method, mandate
	case "":
		return "", ""
	default:
		return c.Method, ""
	}
}

// offerTo makes an invoice due at once, unless the method is barred or has just been tried for it.
func (c ChooseMethod) offerTo(a *Account, inv *Invoice, now time.Time) {
	if !a.Dunning.IsNewMethod(&inv.Collection, c.Method) {
		return
	}
	a.lift(heldFor(HoldRejected), "the customer chose a new payment method", now)
	if inv.Declined() {
		inv.RetryAt = collect.AtOnce
	}
}

// AwaitsAuthentication reports whether the invoice is still wanted as it is, and waits for its customer's 3-D Secure.
func (inv *Invoice) AwaitsAuthentication() bool {
	return inv.NeedsAuthentication() && inv.HasLiveIntent() && inv.Closing == ""
}

// CheckAuthentication says why a customer may not complete an invoice's intent in person, or returns nil.
func (a *Account) CheckAuthentication(inv *Invoice, customer string, caps DailyCaps) error {
	switch {
	case inv == nil || inv.Customer != customer || a.Customer != customer:
		return errors.New("the invoice is not this customer's to pay")
	case !inv.AwaitsAuthentication() || a.mustVoid(inv):
		return fmt.Errorf("%s does not wait for authentication", inv.Label())
	case a.Held():
		return fmt.Errorf("it is held (%s)", a.Hold)
	case a.Dunning.IsDisputed(inv.Method):
		return errors.New("a dispute has barred its payment method")
	case caps.Omit(inv.Currency):
		return fmt.Errorf("--daily-cap has no amount for %s", inv.Currency.Code())
	}
	return nil
}
