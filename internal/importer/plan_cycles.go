package importer

import (
	"maps"

	"biller/internal/pricing"
)

// Some exports leave out the interval, or its count. The current periods show it, but not in every row: a trial
// has a length of its own, and a first or a last period may be cut short. So the rows of a plan answer for each other.

// plan is the name of a plan or, for a row that names none, the row's ID.
type plan struct{ name, id string }

func (r *Row) plan(t *pricing.Terms) plan {
	if r.isBlank(colPlan) {
		return plan{id: t.ID}
	}
	return plan{name: t.Plan}
}

// lacksInterval reports whether the row is from an export that has only its period to show the interval.
func (r *Row) lacksInterval() bool {
	return r.file.layout.names.export != nil && r.isBlank(colInterval) && r.fields[colPeriodStart] != nil
}

// lacksCount reports whether the row is from an export that writes "month" for any number of months.
func (r *Row) lacksCount() bool {
	export := r.file.layout.names.export
	if export == nil || !export.omitsCount || !r.isBlank(colIntervalCount) {
		return false
	}
	c, ok := cycles[fold(r.cells[colInterval].text)]
	return ok && c.count == 0
}

// surveyPlans gives the cycle that the periods of each plan show. It is zero where they disagree, or where each of
// them could be of another cycle too.
func (f *File) surveyPlans() map[plan]cycle {
	shown := map[plan]cycle{}
	proven := map[plan]bool{}
	for row := range f.readableRows {
		terms := pricing.DefaultTerms()
		row.readAll(&terms) // Rows reports its problems
		c, ok := row.shownCycle(&terms)
		if !ok {
			continue
		}
		key := row.plan(&terms)
		if other, seen := shown[key]; seen && other != c {
			c = cycle{}
		}
		shown[key] = c
		if terms.Interval != "" || row.provesMonths(&terms) {
			proven[key] = true
		}
	}
	maps.DeleteFunc(shown, func(key plan, _ cycle) bool { return !proven[key] })
	return shown
}

// provesMonths reports whether a period that spans whole months can be taken for a cycle of months. Four weeks
// look like a month in February, as 30 days do in April, so such a period needs the day on which billing began to
// agree with months and not with days. Without the trial's end, a first period would pass for a renewal.
func (r *Row) provesMonths(t *pricing.Terms) bool {
	if r.fields[colTrialEnd] == nil {
		return false
	}
	days := r.period.to - r.period.from
	if days%7 != 0 && days%30 != 0 {
		return true
	}
	sinceStart := period{max(t.Start, t.TrialEnd), r.period.from}
	_, fitsMonths := sinceStart.inMonths()
	fitsDays := (sinceStart.to-sinceStart.from)%days == 0
	return fitsMonths && !fitsDays
}

// showsWholePeriod reports whether the row's period began with a renewal and was not ended by a cancellation.
// A first period proves nothing: that of a yearly plan may last exactly a month, to meet an anchor.
func (r *Row) showsWholePeriod(t *pricing.Terms) bool {
	hasRenewed := t.Start != 0 && !r.isInFirstPeriod(t) && !r.isInTrial(t)
	return r.period.isShown() && hasRenewed && !r.isCanceled()
}

func (r *Row) shownCycle(t *pricing.Terms) (cycle, bool) {
	switch {
	case !r.showsWholePeriod(t):
		return cycle{}, false
	case t.Interval == "":
		return r.period.inMonths()
	}
	count := r.period.count(t.Interval)
	return cycle{t.Interval, count}, count > 0
}

// keepsInterval reports whether the stored interval can still be trusted. It cannot for another plan, or for a
// canceled subscription that comes back, perhaps on other terms.
func (r *Row) keepsInterval(t, current *pricing.Terms) bool {
	if current == nil {
		return false
	}
	isRevived := current.Status == pricing.Canceled && t.Status != pricing.Canceled
	mayBeOtherPlan := r.isBlank(colPlan) && t.Amount != current.Amount
	return t.Plan == current.Plan && !isRevived && !mayBeOtherPlan
}

// settleInterval completes the interval from the periods of the row's plan, where an export leaves it open.
func (r *Row) settleInterval(t, current *pricing.Terms) *Problem {
	switch {
	case r.file.layout.names.export == nil || r.OnlyCancels() || r.keepsInterval(t, current):
		return nil
	case r.isBlank(colInterval):
		return r.inferInterval(t)
	case r.lacksCount():
		return r.checkCount(t)
	}
	return nil
}

func (r *Row) inferInterval(t *pricing.Terms) *Problem {
	c := r.file.planCycles()[r.plan(t)]
	if c.count == 0 {
		return r.problem(colPlan, "has no interval, and the plan's current periods do not prove a whole number "+
			"of months, as a trial, a first period or a file without the trials' ends cannot: "+
			`add an interval column, with values such as "monthly" or "every 2 weeks"`)
	}
	t.Interval = c.unit
	t.IntervalCount = c.count
	return nil
}

// checkCount refuses a row whose count is shown neither by its own period nor by those of its plan.
func (r *Row) checkCount(t *pricing.Terms) *Problem {
	switch {
	case r.fields[colPeriodStart] == nil:
		return r.problem(colInterval, "may stand for several of that unit, which only the current period would show: "+
			"export Current Period Start as well, or add an interval_count")
	case r.showsWholePeriod(t): // checkPeriod compares the two
		return nil
	case r.file.planCycles()[r.plan(t)] != cycleOf(t):
		return r.problem(colInterval, "may stand for several of that unit, and a row in trial, in its first period "+
			"or with no period cannot show how many: give it an interval_count")
	}
	return nil
}
