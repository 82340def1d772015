package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
)

// PeriodKind says how a period's days are accounted for.
type PeriodKind string

// The kinds. Those that have no invoice share their names with the states of one.
const (
	Invoiced          PeriodKind = "invoiced"
	SkippedDays       PeriodKind = "skipped"
	DaysPaidElsewhere PeriodKind = "paid_elsewhere"
)

// Period is the days [Start, End) of one subscription. No two overlap.
type Period struct {
	SubscriptionID string        `db:"subscription_id"`
	Start          calendar.Date `db:"period_start"`
	End            calendar.Date `db:"period_end"`
	Kind           PeriodKind    `db:"kind"`
	Note           string        `db:"note"`   // why it has no invoice
	Coupon         string        `db:"coupon"` // that it was billed with, and that its usage gets

	// ProratedBy lists the edits that prorated it, by their places in the subscription's history: "3 5".
	ProratedBy string `db:"prorated_by"`

	// A stretch of skipped cycles is one period. These are the end and the price of its first cycle.
	FirstCycleEnd calendar.Date  `db:"first_cycle_end"`
	SkippedAmount money.Minor    `db:"skipped_minor"`
	Currency      money.Currency `db:"currency"`

	// The days from UnbilledFrom on were skipped, voided or credited. Where service begins again after
	// UnbilledAt, the period ends on that day and another takes the rest.
	UnbilledFrom calendar.Date `db:"unbilled_from"`
	UnbilledAt   time.Time     `db:"unbilled_at"`

	OpenedAt time.Time `db:"opened_at"`
	CutAt    time.Time `db:"cut_at"` // when End was last moved back
}

func (p *Period) holds(d calendar.Date) bool { return p.Start <= d && d < p.End }

func (p *Period) overlaps(start, end calendar.Date) bool { return p.Start < end && start < p.End }

// billedUntil is the end of the days that stand billed, if any do.
func (p *Period) billedUntil() calendar.Date {
	if p.UnbilledFrom > p.Start {
		return p.UnbilledFrom
	}
	return p.End
}

// isUnbilledOn reports whether a day was skipped, voided or credited.
func (p *Period) isUnbilledOn(d calendar.Date) bool {
	return p.UnbilledFrom != 0 && d >= p.UnbilledFrom
}

func (p *Period) billAllDays() {
	p.UnbilledFrom = 0
	p.UnbilledAt = time.Time{}
}

// findPeriod looks at the newest first.
func (a *Account) findPeriod(wanted func(*Period) bool) *Period {
	for _, p := range slices.Backward(a.Periods) {
		if wanted(p) {
			return p
		}
	}
	return nil
}

func (a *Account) periodOn(d calendar.Date) *Period {
	return a.findPeriod(func(p *Period) bool { return p.holds(d) })
}

// lastPeriod is nil if there is none, or if nothing could come of loading it.
func (a *Account) lastPeriod() *Period { return a.periodOn(a.BilledThrough - 1) }

// NextUnbilledDay is the first day of the next period to be opened.
func (a *Account) NextUnbilledDay() calendar.Date {
	if a.BilledThrough == 0 {
		return a.FirstBilledDay()
	}
	if again := a.billedAgainFrom(); again != 0 {
		return again
	}
	return a.BilledThrough
}

// billedAgainFrom is the day within the last period on which service began again, if its days from then
// on do not stand billed. Otherwise it is zero.
func (a *Account) billedAgainFrom() calendar.Date {
	p := a.lastPeriod()
	if p == nil || p.UnbilledFrom == 0 {
		return 0
	}
	resumed := a.resumeDay(later(p.UnbilledAt, a.begins(p.UnbilledFrom)))
	from := max(resumed, p.UnbilledFrom)
	switch {
	case resumed == 0 || from >= p.End || a.endsBy(from):
		return 0
	case from == p.Start && a.cycleInvoice(p.Start).stands():
		return 0 // its key is taken by a payment, so restoreUnusedDays bills these days on a later invoice
	default:
		return from
	}
}

// endsBy reports whether cancel_at keeps a day from being billed.
func (a *Account) endsBy(d calendar.Date) bool { return a.CancelAt != 0 && d >= a.CancelAt }

// addPeriod puts p into the calendar. If it begins within the last period, that one gives way.
func (a *Account) addPeriod(p *Period, now time.Time) {
	p.OpenedAt = now
	a.Met = true
	if a.UsageFrom != 0 {
		a.watchUsageFrom(p.Start)
	}
	last := a.lastPeriod()
	switch {
	case last == nil || p.Start < last.Start:
		a.BilledThrough = max(a.NextUnbilledDay(), p.End)
		a.Periods = append(a.Periods, p)
	case p.Start == last.Start:
		if last.Kind == Invoiced {
			p.OpenedAt = last.OpenedAt
		}
		*last = *p
		a.BilledThrough = p.End
	case p.continues(last):
		last.End = p.End
		a.BilledThrough = p.End
	default:
		a.endLastPeriod(min(p.Start, last.End), now)
		a.BilledThrough = p.End
		a.Periods = append(a.Periods, p)
	}
}

// continues reports whether p is more of the same stretch of skipped cycles.
func (p *Period) continues(last *Period) bool {
	bothSkipCycles := p.FirstCycleEnd != 0 && last.FirstCycleEnd != 0
	forTheSameCause := (p.UnbilledFrom == 0) == (last.UnbilledFrom == 0)
	return p.Start == last.End && bothSkipCycles && forTheSameCause
}

// endLastPeriod moves the end of the last period to a day after its first.
func (a *Account) endLastPeriod(end calendar.Date, now time.Time) {
	last := a.lastPeriod()
	if end < last.End {
		last.CutAt = now
	}
	last.End = end
	if last.UnbilledFrom >= end {
		last.billAllDays()
	}
	a.BilledThrough = end
}
