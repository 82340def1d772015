package stripeclient

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
)

var (
	listCharges = endpoint{http.MethodGet, "/v1/charges", Read}
	readCharge  = endpoint{http.MethodGet, "/v1/charges/{id}", Read}
)

type chargeJSON struct {
	ID          string         `json:"id"`
	Created     int64          `json:"created"`
	Amount      money.Minor    `json:"amount"`
	Currency    money.Currency `json:"currency"`
	Status      string         `json:"status"`
	Refunded    money.Minor    `json:"amount_refunded"`
	Disputed    bool           `json:"disputed"`
	Customer    string         `json:"customer"`
	Intent      string         `json:"payment_intent"`
	FailureCode string         `json:"failure_code"`
	Metadata    metadata       `json:"metadata"`
	Method      struct {
		Type string `json:"type"`
	} `json:"payment_method_details"`
}

func (ch *chargeJSON) valid() bool { return ch.ID != "" && ch.Status != "" }

func (ch *chargeJSON) position() (id string, created int64) { return ch.ID, ch.Created }

// isDebit covers sepa_debit, bacs_debit, us_bank_account and their like.
func (ch *chargeJSON) isDebit() bool {
	return strings.HasSuffix(ch.Method.Type, "_debit") || strings.HasSuffix(ch.Method.Type, "_bank_account")
}

// stands reports whether the merchant has the money, or is about to. The dispute of a debit cannot be won.
func (ch *chargeJSON) stands() bool {
	wasReturned := ch.Disputed && ch.isDebit()
	return ch.Status != "failed" && ch.Refunded < ch.Amount && !wasReturned
}

// in returns nil unless the charge is for an invoice of the namespace.
func (ch *chargeJSON) in(namespace string) *billing.StripeCharge {
	metadata := collect.ReadMetadata(ch.Metadata.entry)
	if metadata.Namespace != namespace || metadata.Unreadable {
		return nil
	}
	account, invoice := billing.InvoiceOf(&metadata, ch.Currency)
	return &billing.StripeCharge{
		ID:          ch.ID,
		IntentID:    ch.Intent,
		AccountID:   account,
		InvoiceName: invoice,
		Start:       metadata.Start,
		End:         metadata.End,
		Status:      ch.Status,
		Amount:      ch.Amount,
		Refunded:    ch.Refunded,
		Currency:    ch.Currency,
		Created:     time.Unix(ch.Created, 0),
	}
}

// addTo files the charge as the namespace's own, or as another system's charge of a customer.
func (ch *chargeJSON) addTo(page *billing.StripePage, namespace string) {
	if own := ch.in(namespace); own != nil {
		page.Charges = append(page.Charges, own)
	}
	if ch.Metadata.Namespace != namespace && ch.Customer != "" {
		page.ForeignCharges = append(page.ForeignCharges, &billing.ForeignCharge{
			ID:       ch.ID,
			Customer: ch.Customer,
			Amount:   ch.Amount,
			Currency: ch.Currency,
			Created:  time.Unix(ch.Created, 0),
			Stands:   ch.stands(),
			Pending:  ch.Status == "pending",
		})
	}
}

// Charges lists the charges made in a span, in no order. It returns the time on Stripe's clock before which
// it has given them all, which now can only hold back.
func (c *Client) Charges(
	ctx context.Context, namespace string, span calendar.Span, now time.Time, visit func(*billing.StripePage) error,
) (through time.Time, err error) {
	l := listing{endpoint: listCharges, from: span.From, to: span.To, now: now}
	err = walk(ctx, c, l, func(charges []*chargeJSON, reached time.Time) error {
		page := &billing.StripePage{}
		for _, ch := range charges {
			ch.addTo(page, namespace)
		}
		through = reached
		return visit(page)
	})
	return through, err
}

// ForeignCharges lists what other systems have charged a customer since a time.
func (c *Client) ForeignCharges(
	ctx context.Context, namespace, customer string, since time.Time,
) ([]*billing.ForeignCharge, error) {
	found := &billing.StripePage{}
	l := listing{endpoint: listCharges, customer: customer, from: since}
	err := walk(ctx, c, l, func(charges []*chargeJSON, _ time.Time) error {
		for _, ch := range charges {
			ch.addTo(found, namespace)
		}
		return nil
	})
	if errors.As(err, &billing.Refusal{}) {
		return c.foreignIntents(ctx, namespace, customer, since)
	}
	if isMissing(err) {
		return nil, nil
	}
	return found.ForeignCharges, err
}

// foreignIntents serves a key that may not read charges. Intents show no refunds, and no charge that was made
// without an intent.
func (c *Client) foreignIntents(
	ctx context.Context, namespace, customer string, since time.Time,
) (found []*billing.ForeignCharge, err error) {
	l := listing{endpoint: listIntents, customer: customer, from: since}
	err = walk(ctx, c, l, func(intents []*intentJSON, _ time.Time) error {
		for _, raw := range intents {
			if in := c.intent(raw); in.Metadata.Namespace != namespace {
				found = append(found, &billing.ForeignCharge{
					ID: in.ID, Customer: customer, Amount: in.Amount, Currency: in.Currency, Created: in.Created,
					Stands: in.TookMoney(), Pending: in.Status == collect.StatusProcessing,
				})
			}
		}
		return nil
	})
	if isMissing(err) {
		return nil, nil
	}
	return found, err
}

// ChargeByID reads a charge as it is now, and files it as Charges does. The page is nil if Stripe has no such charge.
func (c *Client) ChargeByID(ctx context.Context, namespace, id string) (*billing.StripePage, error) {
	reply := &chargeJSON{}
	err := c.do(ctx, &call{endpoint: readCharge, id: id, reply: reply})
	switch {
	case isMissing(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	page := &billing.StripePage{}
	reply.addTo(page, namespace)
	return page, nil
}

// ChargeTime is when a charge was made. It is zero if Stripe will not say, since only reconciling needs the
// right to read charges, and billing must go on without it.
func (c *Client) ChargeTime(ctx context.Context, id string) (time.Time, error) {
	reply := &chargeJSON{}
	err := c.do(ctx, &call{endpoint: readCharge, id: id, reply: reply})
	if err != nil {
		return time.Time{}, context.Cause(ctx)
	}
	return time.Unix(reply.Created, 0), nil
}
