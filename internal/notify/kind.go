package notify

import (
	"maps"
	"slices"
	"time"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/document"
	"biller/internal/pricing"
)

// Kind is a kind of mail, and the name of its template.
type Kind string

// The kinds.
const (
	Receipt        Kind = "receipt"
	Invoice        Kind = "invoice"
	PaymentFailed  Kind = "payment_failed"
	Authentication Kind = "authentication"
	LastNotice     Kind = "last_notice"
	CreditNote     Kind = "credit_note"
	Overdue        Kind = "overdue"
	NewPrice       Kind = "price_change"
	TrialEnding    Kind = "trial_ending"
	Renewal        Kind = "renewal"
)

// Kinds lists them all.
var Kinds = []Kind{
	Receipt, Invoice, PaymentFailed, Authentication, LastNotice, CreditNote, Overdue, NewPrice, TrialEnding, Renewal,
}

var kindOfEvent = map[billing.EventType]Kind{
	billing.PeriodPaid: Receipt, "invoice.paid": Receipt,
	billing.PeriodDeclined: PaymentFailed, "invoice.declined": PaymentFailed,
	billing.PeriodReturned: PaymentFailed, "invoice.returned": PaymentFailed,
	billing.PeriodUnpaid: LastNotice, "invoice.unpaid": LastNotice,
	billing.PeriodOverdue: Overdue, "invoice.overdue": Overdue,
	billing.SubscriptionChanged: NewPrice, billing.ChangeScheduled: NewPrice,

	billing.InvoiceIssued:    Invoice,
	billing.CreditNoteIssued: CreditNote,
	billing.TrialEnding:      TrialEnding,
	billing.Renewing:         Renewal,
}

// MailedEvents are the types of event that can call for a mail.
func MailedEvents() []billing.EventType { return slices.Collect(maps.Keys(kindOfEvent)) }

// Facts are an event, and how the things that it tells of stand when its mail is to be sent.
type Facts struct {
	EventID string
	Event   billing.Event
	Now     time.Time
	Live    bool // the ledger's mode
	Adopted bool // the event came with the adoption of its payment, after a restore

	Name, Address string // the customer's
	Seller        pricing.Seller

	// For an event about an invoice.
	Invoice      *billing.Invoice
	CreditNote   *billing.CreditNote
	Document     *document.Document // the credit note's if there is one, and nil if it is no document
	AwaitsNumber bool

	// For an event about a subscription, and for the last notice of a period.
	Subscription *billing.Account
	PriceChange  *billing.PriceChange
}

// kind is empty if the event calls for no mail.
func (f *Facts) kind() Kind {
	kind := kindOfEvent[f.Event.Type]
	switch {
	case kind == PaymentFailed && f.Event.Code == collect.AuthenticationRequired:
		return Authentication
	case kind == Invoice && !f.Invoice.IsPaidByTransfer(): // it goes with its receipt
		return ""
	case kind == Receipt && f.Invoice.IsPaidByTransfer(): // it went when it was issued
		return ""
	case kind == Receipt && f.Event.Amount == 0 && (f.Invoice.Total == 0 || !f.Invoice.IsDocument()):
		return ""
	case kind == NewPrice && f.PriceChange == nil:
		return ""
	default:
		return kind
	}
}

// isStillTrue reports whether a mail of a kind would tell the customer the truth.
func (f *Facts) isStillTrue(kind Kind) bool {
	inv := f.Invoice
	switch kind {
	case Receipt:
		return inv.State == collect.Paid
	case Invoice:
		return !inv.Superseded && !inv.State.Forgone()
	case PaymentFailed:
		return f.Event.State == collect.Returned && inv.State == collect.Returned || f.isLatestDecline()
	case Authentication:
		return inv.NeedsAuthentication() && f.isLatestDecline()
	case LastNotice:
		return inv.State == collect.Unpaid && !inv.Closing.Ends()
	case Overdue:
		return !inv.State.Closed()
	case NewPrice:
		_, stands := f.Subscription.PriceAfter(f.PriceChange)
		return f.goesOn() && stands
	case TrialEnding, Renewal:
		return f.goesOn() && f.Subscription.NextPeriod().Start == f.Event.Start
	default:
		return true
	}
}

// isLatestDecline is false too for the decline that ended the retries, of which the last notice tells.
func (f *Facts) isLatestDecline() bool {
	inv := f.Invoice
	lastNoticeFollows := inv.State == collect.Unpaid && !inv.UnpaidAt.Before(f.Event.At)
	return inv.Declined() && !inv.Closing.Ends() && inv.LastCharge == f.Event.ChargeID && !lastNoticeFollows
}

// goesOn reports whether the subscription is still this customer's, and has periods to come.
func (f *Facts) goesOn() bool {
	s := f.Subscription
	return s != nil && s.Customer == f.Event.Customer && s.Status != pricing.Canceled && !s.HasEnded()
}

func (k Kind) hasDocument() bool {
	return k == Receipt || k == Invoice || k == CreditNote || k == Overdue
}
