// Package view holds the JSON shapes and the sentences that the commands and the API share.
// Scripts depend on the names in the JSON.
package view

import (
	"cmp"
	"slices"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Invoice is an invoice with its lines.
type Invoice struct {
	ID            string              `json:"id"`
	Number        string              `json:"number,omitempty"`
	Kind          collect.InvoiceKind `json:"kind"`
	Customer      string              `json:"customer"`
	Subscription  string              `json:"subscription,omitempty"`
	IssuedOn      calendar.Date       `json:"issued_on"`
	Start         calendar.Date       `json:"period_start,omitempty"`
	End           calendar.Date       `json:"period_end,omitempty"`
	RequestID     string              `json:"request_id,omitempty"`
	Revises       string              `json:"revises,omitempty"`
	ReplacedBy    string              `json:"replaced_by,omitempty"`
	Reconstructed bool                `json:"reconstructed,omitempty"`
	Lines         []Line              `json:"lines"`
	Net           money.Minor         `json:"net_minor"`
	Tax           money.Minor         `json:"tax_minor"`
	Total         money.Minor         `json:"total_minor"`
	Balance       money.Minor         `json:"balance_minor"`           // applied to the total, which gives the amount
	Due           money.Minor         `json:"due_minor"`               // the amount, for as long as it is owed
	Settled       money.Minor         `json:"settled_minor,omitempty"` // by credit notes and transfers
	PayBy         calendar.Date       `json:"due_on,omitempty"`        // of one that is paid by transfer
	CreditNotes   []CreditNote        `json:"credit_notes"`
	Refunds       []Refund            `json:"refunds,omitempty"`
	Taxation
	Collection
}

// Taxation is how an invoice is taxed. It is empty until the ledger has a seller.
type Taxation struct {
	Treatment    pricing.Treatment `json:"tax_treatment,omitempty"`
	TaxCountry   string            `json:"tax_country,omitempty"`
	TaxRegion    string            `json:"tax_region,omitempty"`
	TaxPercent   money.Decimal     `json:"tax_percent,omitempty"`
	TaxName      string            `json:"tax_name,omitempty"`
	TaxOnTop     bool              `json:"tax_on_top,omitempty"` // otherwise the lines include it
	ExchangeRate money.Decimal     `json:"exchange_rate,omitempty"`
}

// CreditNote takes back an invoice, or a part of it.
type CreditNote struct {
	ID          string              `json:"id"`
	Number      string              `json:"number,omitempty"`
	Cause       billing.CreditCause `json:"cause"`
	Description string              `json:"description"`
	IssuedOn    calendar.Date       `json:"issued_on"`
	Net         money.Minor         `json:"net_minor"`
	Tax         money.Minor         `json:"tax_minor"`
	Total       money.Minor         `json:"total_minor"`
}

// Refund is money that goes back through Stripe.
type Refund struct {
	RequestID string              `json:"request_id"`
	StripeID  string              `json:"refund,omitempty"`
	State     collect.RefundState `json:"state"`
	Amount    money.Minor         `json:"amount_minor"`
	Payout    money.Minor         `json:"payout_minor"` // the part that paid out credit
	Failure   string              `json:"failure,omitempty"`
}

// OfRefund shows a refund.
func OfRefund(r *billing.Refund) Refund {
	return Refund{r.Request, r.StripeID, r.State, r.Amount, r.Payout, r.Failure}
}

func ofCreditNotes(notes []*billing.CreditNote, zone *time.Location) []CreditNote {
	return Each(notes, func(n *billing.CreditNote) CreditNote {
		return CreditNote{
			ID: n.ID(), Number: n.Number, Cause: n.Cause, Description: n.Description,
			IssuedOn: cmp.Or(n.IssuedOn, calendar.DateOf(n.IssuedAt, zone)),
			Net:      n.Total - n.Tax, Tax: n.Tax, Total: n.Total,
		}
	})
}

// Collection is how far an amount has been collected.
type Collection struct {
	State       collect.State   `json:"state"`
	Closing     collect.Closing `json:"closing,omitempty"`
	Note        string          `json:"note,omitempty"`
	Amount      money.Minor     `json:"amount_minor"`
	Currency    money.Currency  `json:"currency"`
	IntentID    string          `json:"payment_intent,omitempty"`
	ChargeID    string          `json:"charge,omitempty"`
	Method      string          `json:"payment_method,omitempty"`
	Declines    int             `json:"declines,omitempty"`
	DeclineCode string          `json:"decline_code,omitempty"`
	RetryAt     time.Time       `json:"retry_at,omitzero"`
}

// Line is a line of an invoice, or one that waits for an invoice.
type Line struct {
	Number      int           `json:"number,omitempty"` // within its subscription or customer
	Kind        string        `json:"kind"`
	Description string        `json:"description"`
	Quantity    money.Decimal `json:"quantity"`
	UnitPrice   money.Minor   `json:"unit_amount_minor,omitempty"`
	PriceID     string        `json:"price,omitempty"`
	UnitAmount  money.Decimal `json:"unit_amount,omitempty"` // of a price of the list, in major units
	FlatAmount  money.Decimal `json:"flat_amount,omitempty"`
	Amount      money.Minor   `json:"amount_minor"`
	From        calendar.Date `json:"service_start,omitempty"`
	To          calendar.Date `json:"service_end,omitempty"` // the day after the last
	Reverses    int           `json:"reverses,omitempty"`
}

// OfInvoice shows an invoice. Its day of issue is in the zone of the books.
func OfInvoice(inv *billing.Invoice, zone *time.Location) Invoice {
	v := Invoice{
		ID: inv.ID(), Kind: inv.Kind, Customer: inv.Customer, Subscription: billing.SubscriptionOf(inv.AccountID),
		Number: inv.Number, IssuedOn: cmp.Or(inv.IssuedOn, calendar.DateOf(inv.IssuedAt, zone)),
		Start: inv.Start, End: inv.End, Reconstructed: inv.Reconstructed,
		Lines: ofLines(inv.Lines), Net: inv.Total - inv.Tax, Tax: inv.Tax, Total: inv.Total, Balance: inv.Balance,
		Settled: inv.Settled, PayBy: inv.PayBy, Taxation: Taxation(inv.Taxation),
		CreditNotes: ofCreditNotes(inv.CreditNotes, zone), Refunds: Each(inv.Refunds, OfRefund),
		Collection: ofCollection(inv),
	}
	v.Amount = inv.Amount
	if !inv.State.Closed() {
		v.Due = inv.Amount
	}
	if inv.Kind == collect.Change || inv.Kind == collect.OneOff {
		v.RequestID = inv.NamedBy
	}
	if inv.Revision > 1 {
		v.Revises = billing.InvoiceID(inv.AccountID, inv.Name, inv.Revision-1)
	}
	if inv.Superseded {
		v.ReplacedBy = billing.InvoiceID(inv.AccountID, inv.Name, inv.Revision+1)
	}
	return v
}

func ofCollection(inv *billing.Invoice) Collection {
	c := Collection{
		State: inv.State, Closing: inv.Closing, Note: inv.Note, Amount: inv.AmountToCome(), Currency: inv.Currency,
		IntentID: inv.IntentID, ChargeID: inv.ChargeID, Method: inv.Method,
		Declines: inv.Declines, DeclineCode: inv.DeclineCode,
	}
	if inv.RetryAt.After(collect.AtOnce) {
		c.RetryAt = inv.RetryAt.UTC()
	}
	return c
}

// ofLines shows an invoice's lines with the price and discount first. An account has them in the order in which
// they were made, where an adjustment comes before the price of the period that took it.
func ofLines(lines []*billing.Line) []Line {
	var first, rest []*billing.Line
	for _, l := range lines {
		if l.Kind == pricing.PriceLine || l.Kind == pricing.DiscountLine {
			first = append(first, l)
		} else {
			rest = append(rest, l)
		}
	}
	return Each(append(first, rest...), OfLine)
}

// OfLine shows a line.
func OfLine(l *billing.Line) Line {
	return Line{
		Number: l.Number, Kind: string(l.Kind), Description: l.Description, Quantity: l.Quantity,
		UnitPrice: l.UnitPrice, Amount: l.Amount, From: l.From, To: l.To, Reverses: l.Reverses,
		PriceID: l.PriceID, UnitAmount: l.UnitAmount, FlatAmount: l.FlatAmount,
	}
}

// IsPrice reports whether the line is a period's own price.
func (l *Line) IsPrice() bool { return l.Kind == string(pricing.PriceLine) }

// IsUsage reports whether the line is for a window of usage.
func (l *Line) IsUsage() bool { return pricing.LineKind(l.Kind).IsUsage() }

// BalanceLine shows a balance among lines, so that they add up to the amount that is collected.
func BalanceLine(amount money.Minor, isCreditLeftOver bool) Line {
	line := Line{Kind: "carried", Description: "Too small to charge earlier", Quantity: "1", Amount: amount}
	switch {
	case isCreditLeftOver:
		line.Kind = "credit_left"
		line.Description = "Credit left over for later"
	case amount < 0:
		line.Description = "Credit from earlier"
	}
	return line
}

// WithBalance is the invoice's lines, and one more for each of its tax on top, its balance, and what has settled it.
// So they add up to its amount.
func (v *Invoice) WithBalance() []Line {
	lines := slices.Clip(v.Lines)
	if v.TaxOnTop && v.Tax != 0 {
		description := cmp.Or(v.TaxName, "Tax") + ", " + string(v.TaxPercent) + "%"
		lines = append(lines, Line{Kind: "tax", Description: description, Quantity: "1", Amount: v.Tax})
	}
	if v.Balance != 0 {
		lines = append(lines, BalanceLine(v.Balance, v.Total < 0 && v.Amount == 0))
	}
	if v.Settled != 0 {
		settled := Line{Kind: "settled", Description: "Credit notes and transfers", Quantity: "1", Amount: -v.Settled}
		lines = append(lines, settled)
	}
	return lines
}

// Each shows each item. It never returns nil, which JSON would write as null.
func Each[T, View any](items []T, show func(T) View) []View {
	views := make([]View, len(items))
	for i, item := range items {
		views[i] = show(item)
	}
	return views
}
