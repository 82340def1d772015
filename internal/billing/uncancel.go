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
			a.restoreUnusedDays(p, now)
			a.extendProration(p, now)
		}
	}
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
	case !a.outOfServiceAt(a.begins(p.UnbilledFrom)) || back == p.Start:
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
	if since := a.begins(d); a.outOfServiceAt(since) {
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
