package billing

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"biller/internal/collect"
)

// NeedsChargeTime reports whether the reply to a ReadIntent step shows an attempt that the ledger did not see
// being made, and that may lie in an earlier month.
func (s *Step) NeedsChargeTime(in *collect.Intent, now time.Time) bool {
	since := in.Created
	if inv := s.Invoice; inv != nil {
		if inv.State == collect.Pending || in.LatestCharge == inv.LastCharge {
			return false
		}
		since = inv.ChangedAt
	}
	return in.LatestCharge != "" && mayCrossMonths(since, now)
}

// SawIntent takes the reply to a ReadIntent step.
func (a *Account) SawIntent(in collect.Intent, now time.Time) {
	a.pass.polled = true
	if u := a.Step.unlinked; u != nil {
		u.seen = &in
		return
	}
	inv := a.Step.Invoice
	expectsNews := inv.State == collect.Unknown || inv.State == collect.Pending || inv.NeedsAuthentication()
	told := len(a.Events)
	a.exchange(inv, now, func(x *collect.Exchange) { x.Observe(&in) })
	if expectsNews {
		return
	}
	for i := told; i < len(a.Events); i++ {
		a.Events[i].FoundAt = a.Events[i].LearnedAt
	}
}

// MayHaveLostAttempt reports whether the pass has found an attempt that neither this ledger nor the customer can have
// made, and that may lie in an earlier month. A restore has lost it, or someone else has made it.
func (a *Account) MayHaveLostAttempt() bool {
	return slices.ContainsFunc(a.Events, func(e Event) bool { return !e.FoundAt.IsZero() })
}

// DateLostAttempts has each such attempt count in its own month if it was lost, and otherwise when it was found.
func (a *Account) DateLostAttempts(wasLost func(madeAt time.Time) bool) {
	for i := range a.Events {
		switch e := &a.Events[i]; {
		case e.FoundAt.IsZero():
		case wasLost(e.At):
			e.LearnedAt = time.Time{}
		default:
			e.LearnedAt = e.FoundAt
		}
	}
}

// observeLost takes in what a lost part of the ledger's history knew, and so had in the month in which it happened.
func (a *Account) observeLost(inv *Invoice, in *collect.Intent, now time.Time) {
	told := len(a.Events)
	a.exchange(inv, now, func(x *collect.Exchange) { x.Observe(in) })
	for i := told; i < len(a.Events); i++ {
		a.Events[i].LearnedAt = time.Time{}
	}
}

// SawCustomer takes the reply to a ReadCustomer step: the default method, if the customer exists and has one.
func (a *Account) SawCustomer(method string, exists bool) {
	a.pass.polled = true
	a.pass.defaultKnown = true
	a.pass.defaultMethod = method
	a.pass.noMethod = "customer " + a.Customer + " has no default payment method"
	if !exists {
		a.pass.noMethod = "Stripe has no customer " + a.Customer
	}
}

// Answered takes the reply to a Create, Confirm or Cancel step.
func (a *Account) Answered(answer collect.Answer, now time.Time) {
	if u := a.Step.unlinked; u != nil {
		u.answered(&answer)
		return
	}
	if a.Step.Verb == collect.Create && a.unlinkedIntent(answer.Intent.ID) != nil {
		// The key was used before a restore, and its intent has been dealt with. The next key makes another.
		answer = collect.Answer{Outcome: collect.OutcomeUnknown, Key: collect.KeyPoisoned}
	}
	a.exchange(a.Step.Invoice, now, func(x *collect.Exchange) { x.Answered(a.Step.Verb, &answer) })
}

// exchange lets the payment protocol work on an invoice, and acts on what came of it.
func (a *Account) exchange(inv *Invoice, now time.Time, work func(*collect.Exchange)) {
	a.beginWork(now)
	unpaidSince := inv.UnpaidAt
	x := collect.Exchange{Collection: &inv.Collection, Sends: &inv.sends, Policy: &a.Dunning, Now: now}
	work(&x)
	if inv.TookMoney() {
		a.endArrears(inv, unpaidSince, inv.ChangedAt)
	}
	for i := range x.News {
		a.hear(inv, &x.News[i], now)
	}
}

func (a *Account) hear(inv *Invoice, news *collect.News, now time.Time) {
	tell := func(kind EventType) *Event { return a.recordCollection(kind, inv, &news.Then, news.At).learnedAt(now) }
	switch news.Kind {
	case collect.WasPaid:
		a.acceptPrice(inv)
		a.notePaid(inv)
		a.endCutOver(inv, now)
		tell(PeriodPaid)
		a.lift(heldFor(HoldRejected), "the invoice was paid", now)
	case collect.WentPending:
		tell(PeriodPending)
	case collect.WasDeclined:
		event := tell(PeriodDeclined)
		event.Code = news.Then.DeclineCode
		event.Detail = news.Detail
		event.ChargeID = news.Then.LastCharge
	case collect.WentUnpaid:
		tell(PeriodUnpaid).Code = inv.DeclineCode
	case collect.WasRejected:
		a.rejected(inv, news.Detail, now)
	case collect.WasPostponed:
		tell(PeriodPostponed).Code = news.Detail
	case collect.TypeWasRefused:
		if inv.Closing == "" {
			a.replaceIntent(inv, now)
		}
	case collect.WasTooSmall:
		a.closeTooSmall(inv, now)
	case collect.IntentCanceled, collect.IntentExpired:
		a.intentCanceled(inv, news, now)
	case collect.IntentAltered:
		a.holdForIntent(inv.ID(), fmt.Sprintf("%s was changed at Stripe to %s", inv.IntentID, news.Detail), now)
		a.replaceIntent(inv, now)
	case collect.KeyWasSpent:
		a.pass.keySpent = true
	}
}

func (a *Account) rejected(inv *Invoice, why string, now time.Time) {
	if inv.IntentID == "" {
		// Only another default then counts as a change.
		inv.Method = cmp.Or(a.statedMethod(inv), a.pass.defaultMethod)
	}
	a.hold(Hold{Reason: HoldRejected, Detail: "Stripe rejected the payment: " + why, InvoiceID: inv.ID()}, now)
}

func (a *Account) intentCanceled(inv *Invoice, news *collect.News, now time.Time) {
	intent := news.Then.IntentID
	a.retire(inv, intent, Replaced)
	if inv.Closing != "" {
		a.finishClosing(inv, now)
		return
	}
	a.recordCollection(PeriodReopened, inv, &news.Then, now)
	if news.Kind == collect.IntentCanceled {
		a.holdForIntent(inv.ID(), intent+" was canceled at Stripe, and not by this ledger", now)
	}
}

func (a *Account) holdForIntent(invoice, detail string, now time.Time) {
	a.hold(Hold{Reason: HoldIntent, Detail: detail, InvoiceID: invoice}, now)
}

// endArrears notes that a period which had been unpaid no longer is. The days between stay skipped.
func (a *Account) endArrears(inv *Invoice, unpaidSince, now time.Time) {
	if inv.isCycle() && !unpaidSince.IsZero() {
		a.wasOut(unpaidSince, now)
	}
}
