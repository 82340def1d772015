package billing

import (
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// The events that come from the calendar. The reminders carry the days and the price of the period that is to begin.
const (
	SubscriptionEnded EventType = "subscription.ended"
	TrialEnding       EventType = "subscription.trial_ending"
	Renewing          EventType = "subscription.renewing"
)

// The notice that the card networks want, in days. The schema's first_announcement must not be later than these.
const (
	trialNotice        = 7
	renewalNotice      = 30
	leastRenewalNotice = 7
	longCycle          = 180
)

// Announced is what the events have told of a subscription's calendar.
type Announced struct {
	SubscriptionID string        `db:"subscription_id"`
	Ended          bool          `db:"ended"`
	TrialEnd       calendar.Date `db:"trial_end"` // the last one that was announced
	Renewal        calendar.Date `db:"renewal"`   // likewise
	DueAt          time.Time     `db:"due_at"`    // when there may next be something to announce
}

// NextPeriod is a period that is still to begin, as things stand.
type NextPeriod struct {
	Start, End calendar.Date
	Price      money.Minor // with its discount and tax, and without usage or credit
	isLong     bool
}

// NextPeriod returns the next period that will be billed. It has no Start if none will, or if that has begun.
func (a *Account) NextPeriod() NextPeriod {
	start := max(a.NextUnbilledDay(), a.FirstBilledDay())
	begins := a.begins(start)
	if a.Status != pricing.Active || a.endsBy(start) || a.due(begins) || a.outOfServiceAt(begins) {
		return NextPeriod{}
	}
	then := a.Clone()
	future := *a.pass.Pass
	future.AsOf = begins
	then.pass.Pass = &future
	if start > then.NextUnbilledDay() {
		then.addPeriod(new(then.unpriced(start, SkippedDays, "").Period), begins)
	}
	then.applyScheduled(begins)
	next := then.pricedFrom(start)
	from, to := next.terms.Cycle(start)
	return NextPeriod{start, next.End, then.withTax(next.price.Net(), start), to-from > longCycle}
}

// Announce records the events that the calendar has brought and told lacks, and brings told up to date.
func (a *Account) Announce(told *Announced) {
	today := a.dayOf(a.pass.AsOf)
	told.DueAt = time.Time{}
	if a.Status == pricing.Canceled || a.endsBy(today) {
		a.announceEnd(told)
		return
	}
	told.Ended = false
	a.lookAgain(told, a.CancelAt)
	if a.Status != pricing.Active {
		return
	}
	next := a.NextPeriod()
	a.announceTrial(told, next, today)
	a.announceRenewal(told, next, today)
}

func (a *Account) announceEnd(told *Announced) {
	if told.Ended {
		return
	}
	told.Ended = true
	e := a.record(SubscriptionEnded, a.pass.AsOf)
	e.Code = "canceled"
	if a.Status != pricing.Canceled {
		e.Code = "cancel_at"
		e.Detail = "on " + a.CancelAt.String()
	}
}

func (a *Account) announceTrial(told *Announced, next NextPeriod, today calendar.Date) {
	switch {
	case next.Start == 0 || next.Start != a.TrialEnd || a.TrialEnd == a.Start || told.TrialEnd == a.TrialEnd:
	case today < a.TrialEnd-trialNotice:
		a.lookAgain(told, a.TrialEnd-trialNotice)
	case a.isBilledByStripe():
		a.lookAgain(told, today+1) // Stripe gives its own notice, unless a take-over comes first
	default:
		told.TrialEnd = a.TrialEnd
		a.recordReminder(TrialEnding, next)
	}
}

func (a *Account) announceRenewal(told *Announced, next NextPeriod, today calendar.Date) {
	from, to := a.Cycle(max(today, a.FirstBilledDay()))
	isFirst := next.Start == max(a.Start, a.TrialEnd)
	switch {
	case !next.isLong && to-from <= longCycle, a.endsBy(a.NextUnbilledDay()):
	case next.Start == 0:
		a.lookAgain(told, today+1) // a hold or a debt is in the way, and may end without an edit
	case today < next.Start-renewalNotice:
		a.lookAgain(told, next.Start-renewalNotice)
	case a.isBilledByStripe():
		a.lookAgain(told, today+1)
	default:
		a.lookAgain(told, next.Start)
		if next.isLong && !isFirst && told.Renewal != next.Start && today <= next.Start-leastRenewalNotice {
			told.Renewal = next.Start
			a.recordReminder(Renewing, next)
		}
	}
}

func (a *Account) lookAgain(told *Announced, on calendar.Date) {
	if on != 0 {
		told.DueAt = earlier(told.DueAt, a.begins(on))
	}
}

func (a *Account) recordReminder(kind EventType, next NextPeriod) {
	e := a.record(kind, a.pass.AsOf)
	e.Start, e.End = next.Start, next.End
	e.Amount, e.Currency = next.Price, a.Currency
	e.Detail = "on " + next.Start.String()
}
