package notify

import (
	"cmp"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/link"
)

// Letter is what a template is given. Amounts and dates are written out, and any field may be empty.
type Letter struct {
	Name         string // the customer's
	Seller       string
	Contact      string // the address to write to
	Footer       string
	Subscription string // its ID
	Title        string // the plan, or what a one-off invoice is for
	Number       string // of the invoice or the credit note
	Corrects     string // the number of the invoice that a credit note corrects
	Period       string
	Amount       string
	Interval     string // that a new price is for, such as "month" or "3 months"
	Date         string // of the payment, the next try, the due date, the cancellation, the new price or the renewal
	IBAN         string // for a transfer
	Link         string // to the customer's page
	Attached     bool   // the document goes with the mail
	Refunded     bool   // a credit note's amount goes back to the customer
	Forgone      bool   // a credit note closes an invoice that was not paid
	NothingDue   bool   // a receipt's invoice took no payment, as when credit has covered it
	Final        bool   // the invoice comes after the subscription's end

	// A layout and a kind's own HTML also have what the kind's text came to.
	Subject    string
	Paragraphs []string
}

func (m *Mailer) letterOf(kind Kind, f *Facts) *Letter {
	e := &f.Event
	l := &Letter{
		Name: f.Name, Seller: cmp.Or(f.Seller.Name, m.from.Name), Contact: cmp.Or(f.Seller.Email, m.from.Address),
		Footer: f.Seller.Footer, Subscription: e.SubscriptionID, Period: writePeriod(e.Start, e.End),
	}
	if f.Invoice == nil {
		l.describeSubscription(kind, f)
		return l
	}
	l.Link = m.Links.URL(e.Customer, f.Now.Add(link.Lifetime))
	l.Attached = kind.hasDocument() && f.Document != nil
	l.describeInvoice(kind, f, cmp.Or(m.Zone, time.UTC))
	return l
}

func (l *Letter) describeSubscription(kind Kind, f *Facts) {
	s := f.Subscription
	l.Title = s.Title()
	if kind == NewPrice {
		price, _ := s.PriceAfter(f.PriceChange)
		l.Amount = s.Currency.Format(price.Amount)
		l.Interval = price.Per.String()
		l.Date = writeDate(f.PriceChange.On)
		return
	}
	next := s.NextPeriod()
	l.Amount = s.Currency.Format(next.Price)
	l.Date = writeDate(next.Start)
}

func (l *Letter) describeInvoice(kind Kind, f *Facts, zone *time.Location) {
	inv := f.Invoice
	dayOf := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return writeDate(calendar.DateOf(t, zone))
	}
	l.Title = inv.Title
	l.Number = inv.Number
	l.Amount = inv.Currency.Format(inv.Amount)
	l.Final = inv.Kind == collect.Final
	switch kind {
	case Receipt:
		l.Amount = inv.Currency.Format(f.Event.Amount)
		l.Date = dayOf(f.Event.At)
		l.NothingDue = f.Event.Amount == 0
	case Invoice, Overdue:
		if !inv.State.Closed() {
			l.Date = writeDate(inv.PayBy)
			l.IBAN = f.Seller.IBAN
		} else {
			l.Amount = inv.Currency.Format(inv.Total)
		}
	case PaymentFailed:
		if inv.RetryAt.After(f.Now) {
			l.Date = dayOf(inv.RetryAt)
		}
	case LastNotice:
		if f.Subscription != nil && f.Subscription.CancelsUnpaidAt().After(f.Now) {
			l.Date = dayOf(f.Subscription.CancelsUnpaidAt())
		}
	case CreditNote:
		l.Corrects = inv.Number
		l.Number = f.CreditNote.Number
		l.Amount = inv.Currency.Format(f.CreditNote.Total)
		l.Refunded = f.CreditNote.Cause == billing.ForRefund
		l.Forgone = f.CreditNote.Cause == billing.ForVoid || f.CreditNote.Cause == billing.ForWaiver
	default:
	}
}

func writeDate(d calendar.Date) string {
	if d == 0 {
		return ""
	}
	return d.UTC().Format("2 January 2006")
}

func writePeriod(start, end calendar.Date) string {
	if start == 0 {
		return ""
	}
	return writeDate(start) + " to " + writeDate(end-1)
}
