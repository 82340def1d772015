package stripeclient

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
)

var listTransactions = endpoint{http.MethodGet, "/v1/balance_transactions", Read}

// withSources brings each transaction's charge, refund, dispute or payout along in the same page, and
// the charge behind a refund or a dispute. Listing those apart would miss a refund that fails, or a
// dispute that is won, months after it was made: lists go by creation.
var withSources = []string{"data.source", "data.source.charge"}

type transactionJSON struct {
	ID          string           `json:"id"`
	Created     int64            `json:"created"`
	AvailableOn int64            `json:"available_on"`
	Category    billing.Category `json:"reporting_category"`
	Type        billing.Category `json:"type"`
	Currency    money.Currency   `json:"currency"`
	Amount      money.Minor      `json:"amount"`
	Fee         money.Minor      `json:"fee"`
	Source      sourceJSON       `json:"source"`
}

// sourceJSON is any object that moves the balance. They all name their ID, amount and currency as a charge does.
// A source that came as a bare ID fails to decode, and so never passes for another product's.
type sourceJSON struct {
	chargeJSON
	Object        string     `json:"object"`
	Charge        chargeJSON `json:"charge"`         // of a refund or a dispute
	Reason        string     `json:"reason"`         // of a refund or a dispute
	FailureReason string     `json:"failure_reason"` // of a refund
	ArrivalDate   int64      `json:"arrival_date"`   // of a payout
}

func (t *transactionJSON) position() (id string, created int64) { return t.ID, t.Created }

func (s *sourceJSON) charge() *chargeJSON {
	if s.Object == "charge" {
		return &s.chargeJSON
	}
	return &s.Charge
}

// reason takes only what was so when the transaction was made: a source goes on changing.
func (t *transactionJSON) reason() string {
	switch t.Category {
	case billing.CategoryChargeFailure, billing.CategoryPayoutReversal:
		return t.Source.FailureCode
	case billing.CategoryRefundFailure:
		return t.Source.FailureReason
	default:
		return t.Source.Reason
	}
}

func (c *Client) balanceTransaction(namespace string, t *transactionJSON) *billing.BalanceTransaction {
	m := &billing.BalanceTransaction{
		ID: t.ID, Created: time.Unix(t.Created, 0), Category: cmp.Or(t.Category, t.Type, "unknown"),
		Currency: t.Currency, Gross: t.Amount, Fee: t.Fee, SourceID: t.Source.ID, Reason: c.clean(t.reason()),
	}
	if at := cmp.Or(t.Source.ArrivalDate, t.AvailableOn); at != 0 {
		m.AvailableOn = calendar.DateOf(time.Unix(at, 0), time.UTC)
	}
	raw := t.Source.charge()
	charge := raw.in(namespace)
	if charge == nil {
		return m
	}
	m.InvoiceID = billing.InvoiceID(charge.AccountID, charge.InvoiceName, 1)
	m.SubscriptionID = billing.SubscriptionOf(charge.AccountID)
	m.Start, m.End = charge.Start, charge.End
	m.Customer = raw.Customer
	m.IntentID = charge.IntentID
	m.ChargeID = charge.ID
	m.Charged = t.Source.Amount
	m.ChargedIn = t.Source.Currency
	if m.Gross < 0 {
		m.Charged = -m.Charged
	}
	// A debit that fails after it has succeeded comes as a dispute.
	m.BankReturn = m.Category == billing.CategoryChargeFailure || m.Category == billing.CategoryDispute && raw.isDebit()
	if m.BankReturn {
		m.MethodType = raw.Method.Type
	}
	return m
}

// BalanceTransactions lists all the account's balance transactions made in a span, in no order, with the
// charges that they concern. It returns a time as Charges does.
func (c *Client) BalanceTransactions(
	ctx context.Context, namespace string, span calendar.Span, now time.Time, visit func(*billing.StripePage) error,
) (through time.Time, err error) {
	l := listing{endpoint: listTransactions, from: span.From, to: span.To, expand: withSources, now: now}
	err = walk(ctx, c, l, func(transactions []*transactionJSON, reached time.Time) error {
		page := &billing.StripePage{}
		for _, t := range transactions {
			page.BalanceTransactions = append(page.BalanceTransactions, c.balanceTransaction(namespace, t))
			t.Source.charge().addTo(page, namespace)
		}
		through = reached
		return visit(page)
	})
	return through, err
}
