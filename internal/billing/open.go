package billing

import (
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/pricing"
)

// catchUpWithCalendar applies what the passing of time has brought.
func (a *Account) catchUpWithCalendar(now time.Time) {
	a.noticeExchangeRate(now)
	a.lapse(now)
	a.cancelIfLongUnpaid(now)
	a.settleUndoneCancel(now)
	a.openDue(now)
	a.issueUsage(calendar.Never, withGuards, now)
	a.void(now)
	a.issueFinal(now)
	a.settleUsage(now)
	a.noticeOverdue(now)
}

// openDue opens the periods that have begun, unless a hold, a guard or the wait for usage keeps it from that.
func (a *Account) openDue(now time.Time) {
	for a.Status == pricing.Canceled || !a.Held() {
		next := a.nextBegun(now)
		if next == nil {
			return
		}
		if a.Status == pricing.Canceled {
			a.open(next, a.nextWaiting(), now)
			continue
		}
		a.issueUsage(next.Start, withGuards, now)
		if a.Held() || a.awaitsUsage(next.Start) || a.guard(next, now) {
			return
		}
		a.openWithUsage(next, now)
	}
}

// openWithUsage opens a period, whose invoice takes the waiting lines and the usage up to its first day.
func (a *Account) openWithUsage(next *upcomingPeriod, now time.Time) {
	if next.Kind == Invoiced {
		a.closeUsage(a.priceUsage(next.Start), now)
	}
	a.open(next, a.nextWaiting(), now)
}

// openForEdit opens a period that an edit concerns, as a run would. The edit may pass a guard that the period's own
// price has met, but usage that has run away is left for a run to judge.
func (a *Account) openForEdit(next *upcomingPeriod, now time.Time) {
	usage, others := sumOfCharges(a.priceUsage(next.Start)), next.price.Net()+sumOf(a.Waiting())
	if a.isRunaway(a.withTax(usage, next.Start), a.withTax(others, next.Start)) {
		a.open(next, a.nextWaiting(), now)
	} else {
		a.openWithUsage(next, now)
	}
}

// nextBegun returns the next period if it has begun. It first applies the scheduled changes that come before it.
func (a *Account) nextBegun(now time.Time) *upcomingPeriod {
	if a.lastPeriodAwaitsNewEnd() {
		return nil
	}
	a.applyScheduled(now)
	if !a.due(a.nextBeginning()) {
		return nil
	}
	return a.upcoming()
}

// lastPeriodAwaitsNewEnd reports whether the day on which the next period begins waits for a revision.
func (a *Account) lastPeriodAwaitsNewEnd() bool {
	p := a.lastPeriod()
	if p == nil {
		return false
	}
	inv := a.cycleInvoice(p.Start)
	return inv != nil && inv.AwaitsRevision() && inv.NewEnd != p.End
}

// nextBeginning is when the next period begins, or zero if none does.
func (a *Account) nextBeginning() time.Time {
	if IsCustomerAccount(a.ID) {
		return time.Time{}
	}
	start := a.NextUnbilledDay()
	at := a.begins(start)
	if a.endsBy(start) || a.Status == pricing.Canceled && a.stoppedAt(at) {
		return time.Time{}
	}
	return at
}

// HasEnded reports whether no period is left to open.
func (a *Account) HasEnded() bool { return a.nextBeginning().IsZero() }

// upcomingPeriod is a period that is not in the books yet, with its price on the terms of its first day.
type upcomingPeriod struct {
	Period
	terms *pricing.Tariff // nil for days that have no price
	price pricing.Cost
}

func (a *Account) termsOn(d calendar.Date) pricing.Terms { return a.History.On(d, a.Terms) }

// upcoming is the period that begins on the next unbilled day.
func (a *Account) upcoming() *upcomingPeriod {
	start := a.NextUnbilledDay()
	switch {
	case start < a.NextBillingDate:
		return a.unpriced(a.NextBillingDate, DaysPaidElsewhere, "")
	case start < a.FirstBilledDay():
		return a.unpriced(a.FirstBilledDay(), SkippedDays, "before the first billed day")
	}
	next := a.pricedFrom(start)
	begins := a.judgedAt(start)
	interruption, note, outOfService := a.interruptionAt(begins)
	if outOfService && a.resumeDay(begins) != start {
		next.skip(note)
		next.End = a.endOfSkipping(start, interruption)
		next.UnbilledFrom = start
		next.UnbilledAt = begins
	}
	return next
}

// pricedFrom is the period from a day to the end of its cycle, or to cancel_at if that comes first.
func (a *Account) pricedFrom(start calendar.Date) *upcomingPeriod {
	terms := a.tariffOn(start)
	_, end := terms.Cycle(start)
	if a.CancelAt > start {
		end = min(end, a.CancelAt)
	}
	return &upcomingPeriod{
		Period: Period{SubscriptionID: a.ID, Start: start, End: end, Kind: Invoiced},
		terms:  terms,
		price:  terms.PriceOf(start, end),
	}
}

// unpriced is the days from the next unbilled one to end, for which biller has nothing to bill.
func (a *Account) unpriced(end calendar.Date, kind PeriodKind, note string) *upcomingPeriod {
	start := a.NextUnbilledDay()
	return &upcomingPeriod{
		Period: Period{SubscriptionID: a.ID, Start: start, End: end, Kind: kind, Note: note, Currency: a.Currency},
	}
}

func (next *upcomingPeriod) skip(note string) {
	next.Kind = SkippedDays
	next.Note = note
	next.FirstCycleEnd = next.End
	next.SkippedAmount = next.price.Net()
	next.Currency = next.terms.Currency
}

// endOfSkipping is the day on which service began again, or else the end of the last cycle that began
// during an interruption.
func (a *Account) endOfSkipping(start calendar.Date, interruption calendar.Span) calendar.Date {
	lastInstant := a.pass.AsOf
	if !interruption.To.IsZero() {
		lastInstant = earlier(lastInstant, interruption.To.Add(-time.Nanosecond))
	}
	lastDay := a.dayOf(lastInstant)
	for _, limit := range []calendar.Date{a.ScheduledOn, a.CancelAt} {
		if limit > start {
			lastDay = min(lastDay, limit-1)
		}
	}
	end := a.pricedFrom(max(start, lastDay)).End
	if resumed := a.resumeDay(a.begins(start)); resumed > start {
		return min(end, resumed)
	}
	return end
}

// open adds a period. If it is to be billed, it gets an invoice with these waiting lines, which is returned.
func (a *Account) open(next *upcomingPeriod, waiting []*Line, now time.Time) *Invoice {
	var previous *Invoice
	if next.Start < a.BilledThrough {
		previous = a.cycleInvoice(next.Start)
	}
	a.addPeriod(new(next.Period), now)
	if next.Kind != Invoiced {
		a.recordUninvoiced(&next.Period, now)
		return nil
	}
	a.redeem(a.periodOn(next.Start), next.terms)
	lines := a.newLines(next.terms.Lines(next.Start, next.End, next.price), now)
	inv := a.draftCycle(next.Start, next.End, next.terms.Title())
	a.issueToCollect(inv, previous, append(lines, waiting...), now)
	if previous != nil {
		a.recordInvoice(PeriodReopened, inv, now)
	}
	a.closeIfTrivial(inv, now)
	return inv
}

// standIn shows a period as an invoice that is not in the books.
func (a *Account) standIn(next *upcomingPeriod) *Invoice {
	inv := &Invoice{AccountID: a.ID, Kind: collect.Cycle, Start: next.Start, End: next.End, DueOn: next.Start}
	inv.Collection = collect.New(next.price.Net(), a.Currency, a.Customer, time.Time{})
	inv.Note = next.Note
	if next.Kind != Invoiced {
		inv.State = collect.State(next.Kind)
	}
	return inv
}
