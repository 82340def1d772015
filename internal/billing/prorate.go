package billing

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// billedDays are days that have been billed, up to the end of their period.
type billedDays struct {
	pricing.Billed
	end calendar.Date
}

// billedOn finds what was billed for the period that holds a day. It is nil if nothing stands billed.
func (a *Account) billedOn(d calendar.Date) *billedDays {
	p := a.periodOn(d)
	if p != nil && p.isUnbilledOn(d) {
		return nil
	}
	if p != nil && p.Kind == Invoiced {
		return a.billedFor(p)
	}
	if d >= max(a.Start, a.TrialEnd) && d < a.NextBillingDate && (p == nil || p.Kind == DaysPaidElsewhere) {
		return a.billedElsewhere(d, p)
	}
	return nil
}

func (a *Account) billedFor(p *Period) *billedDays {
	inv := a.cycleInvoice(p.Start)
	if !inv.stands() || collect.State(inv.Closing).Forgone() {
		return nil
	}
	billed := &billedDays{end: p.End}
	billed.Days = inv.End - inv.Start
	a.addBilled(billed, p.Start, inv.ownLines())
	return billed
}

// billedElsewhere goes by the terms that the subscription came with, which are all that is known of the price.
func (a *Account) billedElsewhere(d calendar.Date, p *Period) *billedDays {
	start := max(a.Start, a.TrialEnd)
	if p != nil {
		start = p.Start
	}
	paidUntil := max(a.NextBillingDate, a.PaidElsewhereUntil)
	terms := a.termsOn(start - 1)
	terms.NextBillingDate = paidUntil
	cycleStart, cycleEnd := terms.Cycle(d)
	billed := &billedDays{end: a.NextBillingDate}
	billed.Days = cycleEnd - cycleStart
	billed.Lines = a.tariff(terms, start).PaidElsewhere(max(start, cycleStart), paidUntil)
	a.addBilled(billed, start, nil)
	return billed
}

// addBilled counts in a period's own lines and its prorations, and what the customer has had back of those.
func (a *Account) addBilled(billed *billedDays, start calendar.Date, ownLines []*Line) {
	billed.Start = start
	billed.Currency = a.Currency
	// A proration that a restore lost is worked out again as it first was, and is then known for a repeat.
	prorations := slices.DeleteFunc(a.prorationsOf(start), func(l *Line) bool {
		return a.awaitsLostEdit(l) || a.isOfThisRequest(l)
	})
	lines := slices.Concat(ownLines, prorations)
	for _, l := range lines {
		billed.Lines = append(billed.Lines, l.Line)
	}
	billed.PaidBack = a.paidBackOf(lines)
}

// paidBackOf is the most that refunds, disputes and credit notes can have given the customer back of some lines.
func (a *Account) paidBackOf(lines []*Line) (paidBack money.Minor) {
	for _, inv := range a.Invoices {
		if back := inv.givenBack(); back > 0 {
			share := sumOf(filter(lines, func(l *Line) bool { return l.invoice == inv }))
			paidBack += max(0, min(share, back))
		}
	}
	return paidBack
}

// proration is the line that settles the billed days from a day on for new terms. Its amount may be zero.
func (a *Account) proration(terms *pricing.Terms, from calendar.Date) pricing.Line {
	billed := a.billedOn(from)
	if billed == nil || a.endsBy(from) {
		return pricing.Line{}
	}
	to := a.endOfService(billed.end)
	tariff := a.tariffToProrate(*terms, billed.Start)
	if billed.CostsTheSame(tariff, a.tariffToProrate(a.termsOn(from), billed.Start), from, to) {
		return pricing.Line{}
	}
	// A period that was adopted after a restore may have been opened on these very terms, and rounded line by line.
	_, cycleEnd := terms.Cycle(from)
	isWhole := from == billed.Start && to == billed.end && to <= cycleEnd
	if a.pass.Halted() && isWhole && pricing.Sum(billed.Lines) == tariff.PriceOf(from, to).Net() {
		return pricing.Line{}
	}
	a.noteBilled(tariff)
	return billed.prorated(tariff, from, to)
}

// endOfService is end, or cancel_at if that comes first.
func (a *Account) endOfService(end calendar.Date) calendar.Date {
	if a.endsBy(end) {
		return a.CancelAt
	}
	return end
}

func (billed *billedDays) prorated(tariff *pricing.Tariff, from, to calendar.Date) pricing.Line {
	return pricing.Line{
		Kind: pricing.Proration, Description: "Change of terms for " + describeDays(from, to),
		Amount: billed.Prorate(tariff, from, to), PeriodStart: billed.Start, From: from, To: to,
	}
}

// unusedDays is the line that credits billed days from a day on.
func (billed *billedDays) unusedDays(from calendar.Date) pricing.Line {
	return pricing.Line{
		Kind: pricing.UnusedDays, Description: "Unused days, " + describeDays(from, billed.end),
		Amount: billed.CreditUnused(from, billed.end), PeriodStart: billed.Start, From: from, To: billed.end,
	}
}

// creditFrom credits every billed day from a day on, which is the subscription's end.
func (a *Account) creditFrom(from calendar.Date, now time.Time) {
	for _, p := range a.Periods {
		if p.Kind == Invoiced && p.End > from {
			a.creditPeriod(p, max(from, p.Start), now)
		}
	}
	a.creditPaidElsewhere(max(from, a.Start, a.TrialEnd), now)
}

func (a *Account) creditPeriod(p *Period, from calendar.Date, now time.Time) {
	billed := a.billedFor(p)
	if billed == nil || p.isUnbilledOn(from) || a.mustVoid(a.cycleInvoice(p.Start)) {
		return
	}
	line := billed.unusedDays(from)
	wasCreditedBeforeRestore := a.addWaiting(line, now) == nil && line.Amount != 0
	if wasCreditedBeforeRestore && p != a.lastPeriod() {
		return // the lost history went on to later periods, and so has billed any of these days again
	}
	a.redivideCoupon(p, now, func() {
		p.UnbilledFrom = from
		p.UnbilledAt = now
	})
}

// creditPaidElsewhere credits the days from a day on that another system billed, which are then biller's to bill.
func (a *Account) creditPaidElsewhere(from calendar.Date, now time.Time) {
	p := a.periodOn(from)
	billed := a.billedOn(from)
	if billed == nil || p != nil && p.Kind == Invoiced {
		return
	}
	a.addWaiting(billed.unusedDays(from), now)
	if p != nil && p == a.lastPeriod() {
		p.UnbilledFrom = from
		p.UnbilledAt = now
		if from > p.Start {
			a.endLastPeriod(from, now)
		}
	}
	terms := a.Terms
	terms.Anchor = terms.EffectiveAnchor()
	terms.NextBillingDate = from
	a.PaidElsewhereUntil = max(a.PaidElsewhereUntil, a.NextBillingDate)
	a.setTerms(terms, now)
}

// checkProratable refuses a day whose period has a price that is about to change.
func (a *Account) checkProratable(d calendar.Date) error {
	if p := a.periodOn(d); p != nil {
		if inv := a.cycleInvoice(p.Start); inv != nil && inv.AwaitsRevision() {
			return fmt.Errorf("%s is being repriced: prorate once the next run has finished that", inv.Label())
		}
	}
	return nil
}
