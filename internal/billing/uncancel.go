package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/pricing"
)

// settleUndoneCancel corrects what was worked out from a cancel_at that has since been taken back or put off.
func (a *Account) settleUndoneCancel(now time.Time) {
	if a.Status == pricing.Canceled {
		return
	}
	for _, p := range a.Periods {
		if p.Kind == Invoiced && a.cycleInvoice(p.Start).stands() {
			a.keepUncreditedDays(p, now)
			a.restoreUnusedDays(p, now)
			a.extendProration(p, now)
		}
	}
	a.keepUncreditedDaysPaidElsewhere(now)
	a.undoWriteOffForDaysServed(now)
}

// keepUncreditedDays has the days whose credit was voided or forgiven stand billed, so that no new period bills them.
func (a *Account) keepUncreditedDays(p *Period, now time.Time) {
	if p.UnbilledFrom == 0 || p != a.lastPeriod() || a.resumeDay(p.UnbilledAt) == 0 {
		return
	}
	if lost := a.lostCreditFrom(p.UnbilledFrom); lost == nil || lost.CreatedAt.Before(p.UnbilledAt) {
		return
	}
	credits := a.standingCredits(p)
	if len(credits) == 0 {
		a.redivideCoupon(p, now, p.billAllDays)
		return
	}
	a.redivideCoupon(p, now, func() { p.UnbilledFrom = credits[len(credits)-1].From })
}

// keepUncreditedDaysPaidElsewhere does the same for days that another system billed.
func (a *Account) keepUncreditedDaysPaidElsewhere(now time.Time) {
	for a.NextBillingDate < a.PaidElsewhereUntil && a.BilledThrough <= a.NextBillingDate {
		lost := a.lostCreditFrom(a.NextBillingDate)
		if lost == nil || a.resumeDay(lost.CreatedAt) == 0 {
			return
		}
		terms := a.Terms
		terms.NextBillingDate = lost.To
		a.setTerms(terms, now)
	}
}

// lostCreditFrom returns the newest credit for the days from a day on, if that does not stand.
func (a *Account) lostCreditFrom(d calendar.Date) *Line {
	credits := filter(a.Lines, func(l *Line) bool { return l.Kind == pricing.UnusedDays && l.Amount < 0 && l.From == d })
	if len(credits) == 0 || credits[len(credits)-1].stands() {
		return nil
	}
	return credits[len(credits)-1]
}

// standingCredits are those of creditsForCancel that no line has taken back, oldest first.
func (a *Account) standingCredits(p *Period) []*Line {
	lines := a.creditsForCancel(p)
	return filter(lines, func(l *Line) bool {
		return l.Amount < 0 && !slices.ContainsFunc(lines, func(other *Line) bool { return other.Reverses == l.Number })
	})
}

// restoreUnusedDays takes back the credit for a period's days that have been served after all. Where some were
// missed, the last period instead ends on the day that service began again, and another takes the rest.
func (a *Account) restoreUnusedDays(p *Period, now time.Time) {
	if p.UnbilledFrom == 0 || a.endsBy(p.UnbilledFrom) {
		return
	}
	switch back := a.backInServiceOn(p.UnbilledFrom); {
	case back == 0 || back >= p.End:
		return
	case !a.outOfServiceAt(a.judgedAt(p.UnbilledFrom)) || back == p.Start:
		a.reverse(a.creditsForCancel(p), now)
	case p == a.lastPeriod():
		return
	default:
		// Only lost edits that are entered again reach back to a period which has successors.
		terms := a.tariff(a.termsOn(back), p.Start)
		a.addWaiting(pricing.Line{
			Kind: pricing.Proration, Description: terms.Title() + ", " + describeDays(back, p.End),
			Amount: terms.PriceOf(back, p.End).Net(), PeriodStart: p.Start, From: back, To: p.End,
		}, now)
	}
	a.redivideCoupon(p, now, p.billAllDays)
	if a.CancelAt != 0 && a.CancelAt < p.End {
		a.creditPeriod(p, a.CancelAt, now)
	}
}

// backInServiceOn is the first day of service from a day on, or zero if there has been none.
func (a *Account) backInServiceOn(d calendar.Date) calendar.Date {
	if since := a.judgedAt(d); a.outOfServiceAt(since) {
		return a.resumeDay(since)
	}
	return d
}

// creditsForCancel leaves out the credits that a restart gave, for days that a new cycle has billed since.
func (a *Account) creditsForCancel(p *Period) []*Line {
	var credits []*Line
	for _, l := range a.prorationsOf(p.Start) {
		switch {
		case l.isNewCycle():
			credits = nil
		case l.Kind == pricing.UnusedDays && l.From < p.End:
			credits = append(credits, l)
		}
	}
	return credits
}

// extendProration prorates the rest of a period, if its last proration stopped at a cancel_at that is gone.
func (a *Account) extendProration(p *Period, now time.Time) {
	lines := slices.DeleteFunc(a.prorationsOf(p.Start), func(l *Line) bool { return l.Kind == pricing.UnusedDays })
	if len(lines) == 0 || p.UnbilledFrom != 0 || p != a.lastPeriod() {
		return
	}
	last := lines[len(lines)-1]
	wasUndone := a.resumeDay(last.CreatedAt) != 0
	if last.Kind != pricing.Proration || last.Reverses != 0 || last.To >= p.End || !wasUndone {
		return
	}
	billed := a.billedFor(p)
	if from := a.backInServiceOn(last.To); billed != nil && from != 0 && from < p.End && !a.endsBy(from) {
		tariff := a.tariffToProrate(a.termsOn(last.From), p.Start)
		a.addWaiting(billed.prorated(tariff, from, a.endOfService(p.End)), now)
	}
}
