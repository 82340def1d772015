package view

import (
	"slices"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/keys"
	"biller/ledger"
	"biller/ledger/books"
)

// Subscription is why one subscription was charged, or was not.
type Subscription struct {
	books.Listed
	Hold        *Hold             `json:"hold,omitempty"`
	Halt        ledger.Halt       `json:"halt,omitzero"`
	Barred      []string          `json:"barred_payment_methods,omitempty"`
	Scheduled   []ScheduledChange `json:"scheduled_changes"`
	Unbilled    money.Minor       `json:"balance_minor"` // the sum of Waiting
	Credit      money.Minor       `json:"credit_minor"`
	Waiting     []Line            `json:"waiting_lines"` // for the next invoice, with any balance
	Next        []string          `json:"next"`          // what will happen, in words
	NextCharge  *Period           `json:"next_charge"`   // the next invoice to be issued
	NextInvoice *Invoice          `json:"next_invoice"`  // the same, with its lines as they stand
	Usage       []UsageWindow     `json:"usage"`         // that is still to be billed
	Periods     []PeriodDetail    `json:"periods"`
	Invoices    []InvoiceDetail   `json:"other_invoices"` // those that are not a period's
	Events      []books.Entry     `json:"events"`         // those that concern none of these

	Sought string `json:"-"` // the ID of the invoice by which it was looked up
}

// PeriodDetail is a period with its invoice's lines, which add up to its amount, and its history.
type PeriodDetail struct {
	Period
	Key    keys.Key      `json:"key"`
	Lines  []Line        `json:"lines"`
	Events []books.Entry `json:"events"`
}

// InvoiceDetail is an invoice with its history.
type InvoiceDetail struct {
	Invoice
	Key    keys.Key      `json:"key"`
	Events []books.Entry `json:"events"`
}

// OfInvoiceDetail shows an invoice with its history.
func OfInvoiceDetail(d books.InvoiceDetail, namespace string, zone *time.Location) InvoiceDetail {
	return InvoiceDetail{OfInvoice(d.Invoice, zone), d.Key(namespace), append([]books.Entry{}, d.Events...)}
}

// ofSubscription leaves Next for describeNext to word, from the same forecast.
func ofSubscription(
	d *books.SubscriptionDetail, forecast billing.Forecast, state ledger.State, zone *time.Location,
) *Subscription {
	a := d.Account
	s := &Subscription{
		Listed: d.Listed, Hold: OfHolds(a.Holds), Halt: state.Halt, Barred: a.Dunning.BarredMethods(),
		Scheduled: Each(a.ScheduledChanges(), OfScheduled), Unbilled: a.Unbilled(), Credit: max(0, -a.Balance),
		Waiting: Each(a.Waiting(), OfLine), Next: []string{}, Periods: []PeriodDetail{}, Invoices: []InvoiceDetail{},
		Usage: Each(a.UsageSoFar(), ofUsage), Events: []books.Entry{}, Sought: billing.InvoiceID(a.ID, d.Sought, 1),
	}
	if a.Balance != 0 {
		s.Waiting = append(s.Waiting, BalanceLine(a.Balance, false))
	}
	if next := forecast.NextInvoice(); next != nil {
		s.NextCharge = new(ofPeriod(next))
		s.NextInvoice = new(OfInvoice(next, zone))
	}
	for _, p := range a.Periods {
		s.Periods = append(s.Periods, ofPeriodDetail(a, p, state.Namespace, zone))
	}
	for _, inv := range a.Invoices {
		if inv.Kind != collect.Cycle && !inv.Superseded {
			s.Invoices = append(s.Invoices, OfInvoiceDetail(books.InvoiceDetail{Invoice: inv}, state.Namespace, zone))
		}
	}
	for _, e := range d.Events {
		events := s.eventsOf(&e)
		*events = append(*events, e)
	}
	return s
}

func ofPeriodDetail(a *billing.Account, p *billing.Period, namespace string, zone *time.Location) PeriodDetail {
	detail := PeriodDetail{
		Key:    keys.ForPeriod(namespace, a.ID, p.Start.String()),
		Lines:  []Line{},
		Events: []books.Entry{},
	}
	if p.Kind == billing.Invoiced {
		inv := a.Invoice(p.Start.String())
		detail.Period = ofPeriod(inv)
		detail.Lines = new(OfInvoice(inv, zone)).WithBalance()
	} else {
		detail.Collection = Collection{
			State: collect.State(p.Kind), Note: p.Note, Amount: p.SkippedAmount, Currency: p.Currency,
		}
	}
	detail.Start, detail.End = p.Start, p.End
	return detail
}

// eventsOf finds the list that an event belongs in.
func (s *Subscription) eventsOf(e *books.Entry) *[]books.Entry {
	at, found := slices.BinarySearchFunc(s.Periods, e.Start, func(p PeriodDetail, day calendar.Date) int {
		return int(p.Start - day)
	})
	switch {
	case found:
		return &s.Periods[at].Events
	case at > 0 && e.Start < s.Periods[at-1].End:
		return &s.Periods[at-1].Events // it added days to a stretch that was skipped
	}
	for i, inv := range s.Invoices {
		if e.InvoiceID != "" && (e.InvoiceID == inv.ID || e.InvoiceID == inv.Revises) {
			return &s.Invoices[i].Events
		}
	}
	return &s.Events
}
