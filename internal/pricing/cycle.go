package pricing

import (
	"cmp"
	"fmt"
	"time"

	"biller/internal/calendar"
)

// FirstBilledDay is the day before which biller charges for nothing.
func (t *Terms) FirstBilledDay() calendar.Date { return max(t.Start, t.TrialEnd, t.NextBillingDate) }

// BillsPast reports whether billing on these terms would begin over a day ago, on days that another
// system may have billed.
func (t *Terms) BillsPast(now time.Time) bool {
	first := t.FirstBilledDay()
	zone, err := calendar.Zone(t.Timezone)
	return err == nil && first < calendar.DateOf(now, zone)-1 && (t.CancelAt == 0 || first < t.CancelAt)
}

// Cycle is the whole interval [from, to) that holds d.
func (t *Terms) Cycle(d calendar.Date) (from, to calendar.Date) {
	return t.Length().cycleFrom(t.EffectiveAnchor(), d)
}

// EffectiveAnchor is the day from which the boundaries of cycles are counted.
func (t *Terms) EffectiveAnchor() calendar.Date {
	if t.Anchor != 0 {
		return t.Anchor
	}
	anchor := cmp.Or(t.TrialEnd, t.Start)
	if t.NextBillingDate > anchor {
		if from, _ := t.Length().cycleFrom(anchor, t.NextBillingDate); from != t.NextBillingDate {
			return t.NextBillingDate
		}
	}
	return anchor
}

// Length is that of a cycle, either in days or in months. So a year is equal to 12 months.
type Length struct{ days, months int }

// Length is that of the subscription's cycles.
func (t *Terms) Length() Length { return lengthOf(t.Interval, t.IntervalCount) }

func lengthOf(unit calendar.Interval, count int) Length {
	switch unit {
	case calendar.Day:
		return Length{days: count}
	case calendar.Week:
		return Length{days: 7 * count}
	case calendar.Month:
		return Length{months: count}
	default:
		return Length{months: 12 * count}
	}
}

// String is as in "month" or "2 weeks".
func (l Length) String() string {
	count, unit := l.days, calendar.Day
	switch {
	case l.months > 0 && l.months%12 == 0:
		count, unit = l.months/12, calendar.Year
	case l.months > 0:
		count, unit = l.months, calendar.Month
	case l.days%7 == 0:
		count, unit = l.days/7, calendar.Week
	}
	if count == 1 {
		return string(unit)
	}
	return fmt.Sprintf("%d %ss", count, unit)
}

// divides reports whether every cycle of another length is a whole number of cycles of this one.
func (l Length) divides(other Length) bool {
	if l.months > 0 {
		return other.months > 0 && other.months%l.months == 0
	}
	return l.days == 1 || other.days > 0 && other.days%l.days == 0
}

// cycleFrom counts every boundary from the anchor. Counting from the one before would let a short
// month pull 31 January to the 28th for good.
func (l Length) cycleFrom(anchor, d calendar.Date) (from, to calendar.Date) {
	n := l.roughCycles(anchor, d)
	for l.boundary(anchor, n) > d {
		n--
	}
	return l.boundary(anchor, n), l.boundary(anchor, n+1)
}

// roughCycles is the number of the cycle that holds d, or up to two more.
func (l Length) roughCycles(anchor, d calendar.Date) int {
	if l.days > 0 {
		return int(d-anchor) / l.days
	}
	from, to := anchor.UTC(), d.UTC()
	return (12*(to.Year()-from.Year()) + int(to.Month()-from.Month())) / l.months
}

func (l Length) boundary(anchor calendar.Date, n int) calendar.Date {
	if l.days > 0 {
		return anchor + calendar.Date(n*l.days)
	}
	return anchor.AddMonths(n * l.months)
}
