package billing

import (
	"strings"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// EventType names what happened. Applications depend on these names.
type EventType string

// The events of a period. Each carries its invoice's state and amount as they were afterwards, except that one
// which transfers have paid carries what they came to.
// Any other invoice has the same events, with "invoice" in place of "period".
const (
	PeriodPaid          EventType = "period.paid"
	PeriodPending       EventType = "period.pending"
	PeriodUnknown       EventType = "period.unknown"
	PeriodDeclined      EventType = "period.declined"
	PeriodPostponed     EventType = "period.postponed" // by the merchant's debit limit; the customer is not at fault
	PeriodUnpaid        EventType = "period.unpaid"
	PeriodReturned      EventType = "period.returned"
	PeriodPaidElsewhere EventType = "period.paid_elsewhere"
	PeriodWaived        EventType = "period.waived"
	PeriodVoided        EventType = "period.voided"
	PeriodCarried       EventType = "period.carried"
	PeriodSkipped       EventType = "period.skipped"
	PeriodRepriced      EventType = "period.repriced"
	PeriodReopened      EventType = "period.reopened" // it is owed, and has no intent any more
	PeriodAdopted       EventType = "period.adopted"
	PeriodRequested     EventType = "period.requested" // an operator asked for what Code names

	InvoiceIssued EventType = "invoice.issued" // for a period only if it is paid by transfer
)

// The events of a subscription, and of the whole ledger. A customer's account has "customer.held" and
// "customer.released".
const (
	SubscriptionCreated  EventType = "subscription.created"
	SubscriptionChanged  EventType = "subscription.changed"
	SubscriptionDeleted  EventType = "subscription.deleted"
	SubscriptionAdjusted EventType = "subscription.adjusted"
	SubscriptionHeld     EventType = "subscription.held"
	SubscriptionReleased EventType = "subscription.released"
	MethodBarred         EventType = "subscription.method_barred"
	LineVoided           EventType = "subscription.line_voided"
	LineAlreadyBilled    EventType = "subscription.line_already_billed"
	ChangeScheduled      EventType = "subscription.change_scheduled"
	ChangeUnscheduled    EventType = "subscription.change_unscheduled"
	LeftUnbilled         EventType = "subscription.left_unbilled" // by the release before an upgrade
	BillingHalted        EventType = "billing.halted"
	BillingResumed       EventType = "billing.resumed"
)

// General is the type that the same event has for a period or a subscription.
func (t EventType) General() EventType {
	if t == InvoiceIssued {
		return t
	}
	return t.about("invoice.", "period.").about("customer.", "subscription.")
}

func (t EventType) about(from, to string) EventType {
	if verb, found := strings.CutPrefix(string(t), from); found {
		return EventType(to + verb)
	}
	return t
}

var closingEvents = map[collect.State]EventType{
	collect.Paid: PeriodPaid, collect.PaidElsewhere: PeriodPaidElsewhere, collect.Waived: PeriodWaived,
	collect.Voided: PeriodVoided, collect.Carried: PeriodCarried, collect.Skipped: PeriodSkipped,
}

// Event is one line of the audit trail.
type Event struct {
	Type           EventType      `db:"type"            json:"type"`
	At             time.Time      `db:"at"              json:"at"`
	SubscriptionID string         `db:"subscription_id" json:"subscription,omitempty"`
	Customer       string         `db:"customer"        json:"customer,omitempty"`
	InvoiceID      string         `db:"invoice_id"      json:"invoice,omitempty"`
	Start          calendar.Date  `db:"period_start"    json:"period_start,omitempty"`
	End            calendar.Date  `db:"period_end"      json:"period_end,omitempty"`
	State          collect.State  `db:"state"           json:"state,omitempty"`
	Amount         money.Minor    `db:"amount_minor"    json:"amount_minor"`
	Currency       money.Currency `db:"currency"        json:"currency,omitempty"`
	IntentID       string         `db:"intent_id"       json:"payment_intent,omitempty"`
	ChargeID       string         `db:"charge_id"       json:"charge,omitempty"`
	Code           string         `db:"code"            json:"code,omitempty"`
	Detail         string         `db:"detail"          json:"detail,omitempty"`
	RetryAt        time.Time      `db:"retry_at"        json:"retry_at,omitzero"`

	// LearnedAt is set where the event may be about an earlier month than the one in which it was recorded.
	LearnedAt time.Time `db:"learned_at" json:"-"`
	// FoundAt is the LearnedAt of an attempt that a restore may have lost. Its commit decides whether that stands.
	FoundAt time.Time `json:"-"`
}

// mayCrossMonths reports whether a month may have begun between two instants. Months begin on a quarter of an hour
// in every zone.
func mayCrossMonths(since, until time.Time) bool {
	const quarter = 15 * time.Minute
	return since.Truncate(quarter).Before(until.Truncate(quarter))
}

// learnedAt notes when the ledger heard of what had happened at Stripe.
func (e *Event) learnedAt(now time.Time) *Event {
	if mayCrossMonths(e.At, now) {
		e.LearnedAt = now
	}
	return e
}

// record adds an event about the account. The result is valid until the next call.
func (a *Account) record(kind EventType, now time.Time) *Event {
	if IsCustomerAccount(a.ID) {
		kind = kind.about("subscription.", "customer.")
	}
	a.pass.changed = true
	a.Events = append(a.Events, Event{Type: kind, At: now, SubscriptionID: SubscriptionOf(a.ID), Customer: a.Customer})
	return &a.Events[len(a.Events)-1]
}

func (a *Account) recordInvoice(kind EventType, inv *Invoice, now time.Time) *Event {
	return a.recordCollection(kind, inv, &inv.Collection, now)
}

// recordAbout adds an event about an amount that concerns an invoice. It has no state, since it changes none.
func (a *Account) recordAbout(kind EventType, inv *Invoice, amount money.Minor, now time.Time) *Event {
	e := a.record(kind, now)
	e.InvoiceID = inv.ID()
	e.Start, e.End = inv.Start, inv.End
	e.Amount, e.Currency = amount, inv.Currency
	e.Customer = inv.Customer
	return e
}

// recordCollection adds an event about an invoice whose collection stood as c.
func (a *Account) recordCollection(kind EventType, inv *Invoice, c *collect.Collection, now time.Time) *Event {
	if !inv.isCycle() {
		kind = kind.about("period.", "invoice.")
	}
	e := a.record(kind, now)
	e.InvoiceID = inv.ID()
	e.Start, e.End = inv.Start, inv.End
	e.State = c.State
	e.Amount, e.Currency = c.Amount, c.Currency
	e.Customer = c.Customer
	e.IntentID, e.ChargeID = c.IntentID, c.ChargeID
	if c.RetryAt.After(now) {
		e.RetryAt = c.RetryAt
	}
	return e
}

// recordUninvoiced tells of days that get no invoice. Days that follow those of the last event join them.
func (a *Account) recordUninvoiced(p *Period, now time.Time) {
	kind := closingEvents[collect.State(p.Kind)]
	if n := len(a.Events); n > 0 {
		last := &a.Events[n-1]
		if last.Type == kind && last.InvoiceID == "" && last.End == p.Start && last.Detail == p.Note {
			last.End = p.End
			return
		}
	}
	e := a.record(kind, now)
	e.Start, e.End = p.Start, p.End
	e.State = collect.State(p.Kind)
	e.Amount, e.Currency = p.SkippedAmount, p.Currency
	e.Detail = p.Note
}

func (a *Account) recordLine(kind EventType, line pricing.Line, now time.Time) {
	e := a.record(kind, now)
	e.Amount, e.Currency = line.Amount, a.Currency
	e.Code = string(line.Kind)
	if line.Kind.IsUsage() {
		e.Code = string(pricing.Usage)
	} else if line.PeriodStart != 0 {
		e.Code = string(pricing.Proration)
	}
	e.Detail = line.Description
}

func (a *Account) recordHold(kind EventType, h Hold, detail string, now time.Time) {
	e := a.record(kind, now)
	e.Code = string(h.Reason)
	e.Detail = detail
	if IsCustomerAccount(a.ID) {
		e.InvoiceID = h.InvoiceID
	}
}
