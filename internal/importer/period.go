package importer

import (
	"fmt"

	"biller/internal/calendar"
	"biller/internal/pricing"
)

// period is the current period that a row shows. Either end is zero where the row leaves it out.
type period struct{ from, to calendar.Date }

func (p period) isShown() bool { return p.from != 0 && p.to != 0 }

// monthEndDays is how far a short month can move a boundary: a monthly period may run from 28 February to 31 March.
const monthEndDays = 3

// compare is negative if the period is shorter than the cycle, zero if it is as long, and positive if it is longer.
func (p period) compare(c cycle) int {
	terms := pricing.Terms{Anchor: p.from, Interval: c.unit, IntervalCount: c.count}
	_, end := terms.Cycle(p.from)
	slack := 0
	switch {
	case c.unit == calendar.Month || c.unit == calendar.Year:
		slack = monthEndDays
	case end-p.from >= 7:
		slack = 1 // a change of the clocks can move a time across midnight
	}
	excess := int(p.to - end)
	if max(excess, -excess) <= slack {
		return 0
	}
	return excess
}

// isExactly reports whether the period is one cycle to the day. It counts from both ends, since either may have been
// moved by a short month.
func (p period) isExactly(c cycle) bool {
	forward := pricing.Terms{Anchor: p.from, Interval: c.unit, IntervalCount: c.count}
	backward := pricing.Terms{Anchor: p.to, Interval: c.unit, IntervalCount: c.count}
	_, end := forward.Cycle(p.from)
	start, _ := backward.Cycle(p.to - 1)
	return end == p.to || start == p.from
}

// count is how many of the unit make up the period, or 0 if no whole number does.
func (p period) count(unit calendar.Interval) int {
	days := int(p.to - p.from)
	daysIn400Years := 146_097
	unitsIn400Years := map[calendar.Interval]int{
		calendar.Day: daysIn400Years, calendar.Week: daysIn400Years / 7, calendar.Month: 4800, calendar.Year: 400,
	}
	nearest := (days*unitsIn400Years[unit] + daysIn400Years/2) / daysIn400Years
	if nearest < 1 || p.compare(cycle{unit, nearest}) != 0 {
		return 0
	}
	return nearest
}

// inMonths is the cycle of a period that runs from a day of one month to that day of another. It allows none of
// the slack of compare, so that four weeks are not taken for a month.
func (p period) inMonths() (cycle, bool) {
	months := p.count(calendar.Month)
	isExact := p.from.AddMonths(months) == p.to || p.to.AddMonths(-months) == p.from
	switch {
	case months == 0 || !isExact:
		return cycle{}, false
	case months%12 == 0:
		return cycle{calendar.Year, months / 12}, true
	}
	return cycle{calendar.Month, months}, true
}

func cycleOf(t *pricing.Terms) cycle { return cycle{t.Interval, t.IntervalCount} }

func (c cycle) String() string {
	if c.count == 1 {
		return "every " + string(c.unit)
	}
	return fmt.Sprintf("every %d %ss", c.count, c.unit)
}

func (r *Row) isInTrial(t *pricing.Terms) bool {
	return statuses[statusWord(r.cells[colStatus].text)] == inTrial || (t.TrialEnd != 0 && r.period.to <= t.TrialEnd)
}

func (r *Row) isInFirstPeriod(t *pricing.Terms) bool {
	return r.period.from <= max(t.Start, t.TrialEnd)
}

// hasIrregularPeriod reports whether the row is in a trial, or in a first period that ends early to meet an anchor.
func (r *Row) hasIrregularPeriod(t *pricing.Terms) bool {
	return r.isInTrial(t) || (r.isInFirstPeriod(t) && r.period.compare(cycleOf(t)) < 0)
}

// endsOnLastDay reports whether billing would begin on a period's end that seems to be its last day, and not the first
// of the next period. The period's length decides. Where it cannot, the subscription's cycle does.
func (r *Row) endsOnLastDay(t *pricing.Terms) bool {
	p := r.period
	beginsBilling := r.fields[colNextBillingDate] == r.fields[colPeriodEnd] && p.to == t.FirstBilledDay()
	// The known systems write the next period's first day, and a first period of theirs may be a day short.
	isExportsFirst := r.file.layout.names.export != nil && r.isInFirstPeriod(t)
	if !beginsBilling || isExportsFirst || p.to == t.TrialEnd {
		return false
	}
	if p.from != 0 {
		if p.compare(cycleOf(t)) > 0 && !r.isInTrial(t) { // the interval is wrong, and checkPeriod says so
			return false
		}
		fitsAsWritten := p.isExactly(cycleOf(t))
		fitsWithLastDay := period{p.from, p.to + 1}.isExactly(cycleOf(t))
		if fitsAsWritten != fitsWithLastDay {
			return fitsWithLastDay
		}
	}
	unmoved := *t
	unmoved.NextBillingDate = 0
	from, to := unmoved.Cycle(p.to)
	return from != p.to && to == p.to+1
}

// checkPeriod refuses a row whose current period contradicts its other columns. The terms are valid.
func (r *Row) checkPeriod(t *pricing.Terms) *Problem {
	p := r.period
	switch {
	case p.to == 0 || t.Status == pricing.Canceled:
		return nil
	case p.from < t.NextBillingDate && t.NextBillingDate < p.to:
		return r.problem(colNextBillingDate, fmt.Sprintf("is inside the current period, which ends on %s: "+
			"the days between would be billed twice, so correct one of the two", p.to))
	case r.endsOnLastDay(t):
		return r.problem(colPeriodEnd, fmt.Sprintf("looks like the last day that is paid for, so billing would begin "+
			"a day early: give each row its first unpaid day, such as %s, as next_billing_date", p.to+1))
	case p.from == 0:
		return nil
	case p.to < p.from:
		return r.problem(colPeriodEnd, "is before the start of the current period")
	case r.hasIrregularPeriod(t) || p.compare(cycleOf(t)) == 0:
		return nil
	}
	fix := "correct the interval or, if only this period is irregular, clear this cell"
	if count := p.count(t.Interval); count > 0 {
		fix = fmt.Sprintf("if it is billed %s, give it an interval_count of %d. "+
			"A row in trial cannot show its count, so give those theirs too", cycle{t.Interval, count}, count)
	}
	return r.problem(colPeriodStart, fmt.Sprintf(
		"begins a period that runs to %s, but the row would be billed %s: %s", p.to, cycleOf(t), fix))
}
