package billing

import (
	"errors"
	"fmt"
	"time"

	"biller/internal/calendar"
	"biller/internal/pricing"
)

// namesFirstDay reports whether the change sets one of the dates that the first billed day follows from.
func (c Change) namesFirstDay() bool {
	return c.Start != nil || c.TrialEnd != nil || c.NextBillingDate != nil
}

// checkFirstDay refuses a start, trial end or next billing date that billing could not follow.
func (c Change) checkFirstDay(a *Account, was, terms *pricing.Terms, now time.Time) error {
	if err := a.checkLaterDates(was, terms); err != nil {
		return err
	}
	first := terms.FirstBilledDay()
	bringsForward := first < was.FirstBilledDay() || c.namesFirstDay() && a.idlePeriodPast(first) != nil
	if !bringsForward && terms.NextBillingDate >= was.NextBillingDate {
		return nil
	}
	if c.Prorate || c.Restart {
		return errors.New("move the first billed day back in a command of its own, without --prorate or --restart")
	}
	if earliest := a.earliestFirstDay(); first < earliest {
		const text = "billing cannot begin on %s, since days before %s have been billed, skipped, prorated or " +
			"credited: give that day or a later one, and settle earlier days with `biller subscription adjust`"
		return fmt.Errorf(text, first, earliest)
	}
	if bringsForward && !c.BillPast && terms.BillsPast(now) {
		return ErrBillsPast(terms)
	}
	return nil
}

// checkLaterDates refuses a later trial end or next billing date that falls among days which are in the books.
func (a *Account) checkLaterDates(was, terms *pricing.Terms) error {
	unbilled := a.firstOpenDay()
	if date := terms.NextBillingDate; date > was.NextBillingDate {
		if date < unbilled {
			const text = "--next-billing-date %s is before %s, and the days until then are in the books: " +
				"give that day or a later one"
			return fmt.Errorf(text, date, unbilled)
		}
		if date <= a.PaidElsewhereUntil {
			return fmt.Errorf("--next-billing-date %s covers days that have been credited, which run until %s",
				date, a.PaidElsewhereUntil)
		}
	}
	// While billing is halted, the edit may be one that a restore lost.
	if terms.TrialEnd <= was.TrialEnd || a.pass.Halted() {
		return nil
	}
	if owed := a.OldestOwedPeriod(); owed != 0 && owed < terms.TrialEnd {
		return fmt.Errorf("--trial-end %s would leave the period from %s owed: "+
			"forgive it first with `biller subscription waive`", terms.TrialEnd, owed)
	}
	if terms.TrialEnd < unbilled {
		return fmt.Errorf("--trial-end %s is before %s, and the days until then are in the books: "+
			"give credit for them with `biller subscription adjust`", terms.TrialEnd, unbilled)
	}
	return nil
}

// firstOpenDay is the first day that biller has neither billed nor skipped for a pause or a debt.
// It is zero if no period has been opened.
func (a *Account) firstOpenDay() calendar.Date {
	if p := a.idlePeriodPast(0); p != nil {
		return p.Start
	}
	if a.BilledThrough == 0 {
		return 0
	}
	return a.NextUnbilledDay()
}

// earliestFirstDay is as far back as the first billed day can go without passing money or credit.
func (a *Account) earliestFirstDay() calendar.Date {
	earliest := max(a.firstOpenDay(), a.PaidElsewhereUntil, dayAtStripe(a.StripeUntil))
	for _, l := range a.Lines {
		if l.prorates() && l.stands() {
			earliest = max(earliest, l.To)
		}
	}
	return earliest
}

// idlePeriodPast returns the last period if it only waits for the first billed day, and ends after a day.
func (a *Account) idlePeriodPast(d calendar.Date) *Period {
	p := a.lastPeriod()
	if p == nil || p.Kind == Invoiced || p.FirstCycleEnd != 0 || p.UnbilledFrom != 0 || p.End <= d {
		return nil
	}
	return p
}

// reopenFromFirstDay takes back the days that a run has set aside for a first billed day that is now earlier.
func (a *Account) reopenFromFirstDay(now time.Time) {
	first := a.FirstBilledDay()
	p := a.idlePeriodPast(first)
	switch {
	case p == nil:
	case first > p.Start:
		a.endLastPeriod(first, now)
	default:
		// A period is never removed. Service begins again on its first day, so the next one takes its place.
		p.UnbilledFrom = p.Start
		p.UnbilledAt = a.begins(p.Start)
		a.ResumedAt = append(a.ResumedAt, p.UnbilledAt)
	}
}
