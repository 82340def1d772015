package billing

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Adjust adds a one-off charge, or if negative a credit, to a subscription.
type Adjust struct {
	Amount      money.Major `json:"amount"`
	Description string      `json:"description,omitempty"`
	InvoiceNow  bool        `json:"invoice_now,omitempty"` // on an invoice of its own, and not the next one
	Again       bool        `json:"-"`                     // though the same one was added within a day
}

// Command implements Edit.
func (Adjust) Command() string { return "subscription adjust" }

func (adjust Adjust) apply(a *Account, requestID string, now time.Time) ([]*Invoice, error) {
	line, err := a.oneOffLine(adjust.Amount, cmp.Or(adjust.Description, "Adjustment"))
	if err != nil {
		return nil, err
	}
	switch earlier := a.sameOneOff(line, now); {
	case a.Status == pricing.Canceled:
		return nil, errors.New("it is canceled, and has no further invoice to put the amount on: use `biller charge`")
	case adjust.InvoiceNow && requestID == "":
		return nil, errNeedsRequestID
	case earlier != nil && requestID == "" && !adjust.Again:
		const text = "the same adjustment was made at %s: pass --again if a second one is meant"
		return nil, fmt.Errorf(text, earlier.CreatedAt.UTC().Format(time.RFC3339))
	case !adjust.InvoiceNow && len(a.Waiting()) >= maxWaitingLines:
		return nil, fmt.Errorf(
			"it has %d lines waiting, which is all that one invoice takes: pass --now",
			maxWaitingLines,
		)
	}
	if adopted := a.claimAdopted(InvoiceName(collect.Change, requestID)); adopted != nil {
		return []*Invoice{adopted}, nil
	}
	if adjust.InvoiceNow {
		return a.invoiceNow(requestID, now, line)
	}
	a.addWaiting(line, now)
	return nil, nil
}

// oneOffLine reads an amount that was typed, and refuses it if it could never be billed.
func (a *Account) oneOffLine(typed money.Major, description string) (pricing.Line, error) {
	amount, err := typed.In(a.Currency)
	line := pricing.Line{Kind: pricing.OneOff, Description: description, Quantity: "1", Amount: amount}
	switch {
	case err != nil:
		return line, fmt.Errorf("--amount in %s: %w", a.Currency.Code(), err)
	case amount == 0:
		return line, errors.New("an amount of zero changes nothing")
	case description == "" || !pricing.IsPlainText(description):
		return line, errors.New("the description must not be empty, and " + pricing.MustBePlainText)
	}
	// A restore that lost the request has left only this trace of what it asked for.
	adopted := firstOf(a.Lines, a.isOfThisRequest)
	if adopted != nil && adopted.Fingerprint != (&Line{Line: line}).fingerprint() {
		const text = "that request ID was used before a restore for something else, which came to %s: give this one its own"
		return line, RefuseAs(ErrConflict, text, a.Currency.Format(adopted.Amount))
	}
	return line, checkChargeable(max(amount, -amount), a.Currency)
}

// sameOneOff is what makes it safe to repeat an adjustment without a request ID, for a day.
func (a *Account) sameOneOff(line pricing.Line, now time.Time) *Line {
	return firstOf(a.Lines, func(l *Line) bool { return l.Line == line && now.Sub(l.CreatedAt) < day })
}

// Charge issues a one-off invoice on a customer's account. It needs a request ID.
type Charge struct {
	Amount        money.Major    `json:"amount"`
	Currency      money.Currency `json:"currency"`
	Description   string         `json:"description"`
	PaymentMethod string         `json:"payment_method,omitempty"` // empty for the customer's default
	Mandate       string         `json:"mandate,omitempty"`
	TaxOnTop      bool           `json:"tax_on_top,omitempty"`
}

// Command implements Edit.
func (Charge) Command() string { return "charge" }

func (c Charge) apply(a *Account, requestID string, now time.Time) ([]*Invoice, error) {
	line, err := a.oneOffLine(c.Amount, c.Description)
	switch {
	case err != nil:
		return nil, err
	case requestID == "":
		return nil, errNeedsRequestID
	case line.Amount < a.Currency.Minimum():
		const text = "%s is less than the %s that Stripe takes in one payment"
		return nil, fmt.Errorf(text, a.Currency.Format(line.Amount), a.Currency.Format(a.Currency.Minimum()))
	case !pricing.IsStripeID(c.PaymentMethod):
		return nil, errors.New("the payment method must be a Stripe ID such as pm_1MqLiJLkdIwHu7ix")
	case !pricing.IsStripeID(c.Mandate):
		return nil, errors.New("the mandate must be a Stripe ID such as mandate_1MvojA2eZvKYlo2C")
	}
	inv := a.draft(collect.OneOff, requestID, c.Description, now)
	if adopted := a.claimAdopted(inv.Name); adopted != nil {
		return []*Invoice{adopted}, nil
	}
	inv.ChosenMethod = c.PaymentMethod
	l := a.newLine(line, now)
	l.Request = a.pass.request
	a.TaxIncluded = !c.TaxOnTop // a customer's account has no terms of its own
	a.issue(inv, []*Line{l}, now)
	a.TaxIncluded = true
	inv.Mandate = c.Mandate
	a.lift(heldFor(HoldRejected), "there is a new invoice to try", now)
	return []*Invoice{inv}, nil
}

// WaiveCredit writes off the credit that a subscription has left.
type WaiveCredit struct{}

// Command implements Edit.
func (WaiveCredit) Command() string { return "subscription waive --credit" }

func (WaiveCredit) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	if a.Unbilled() >= 0 {
		return nil, errors.New("it has no credit left")
	}
	// Credit for usage is invoiced and written off, not voided. A later correction of its window assumes that the
	// customer had that credit, and only a write-off records that they did not.
	for _, lines := range inGroups(a.waitingUsage()) {
		a.invoiceWaitingCredit(lines, now)
	}
	for _, l := range a.Waiting() {
		a.voidLine(l, now)
	}
	a.writeOffBalance(now)
	return nil, nil
}
