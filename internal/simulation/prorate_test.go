package simulation

import (
	"math/big"
	"slices"
)

// This part of the model settles days that are billed already.

type scheduledChange struct {
	on               day
	change           func(*terms)
	prorate, restart bool
}

// applyScheduled makes the change that was scheduled. It is called only once something depends on it.
func (b *books) applyScheduled() {
	s := b.scheduled
	b.scheduled = nil
	switch {
	case s == nil:
	case s.restart:
		b.restart(s.change, s.on, "")
	case s.prorate:
		b.prorate(s.change, s.on)
	default:
		b.edit(s.change, s.on)
	}
}

// billedOn is the period that has a day, or nil if nothing stands billed for that day.
func (b *books) billedOn(d day) *period {
	for _, p := range b.periods {
		if p.start <= d && d < p.billedUntil() && p.invoice.stands() {
			return p
		}
	}
	return nil
}

// linesOf are the price and the prorations that stand billed for a period.
func (b *books) linesOf(start day) []*line {
	return where(b.lines, func(l *line) bool { return l.period == start && l.stands() })
}

func (b *books) prorationsOf(start day) []*line {
	return where(b.linesOf(start), func(l *line) bool { return !l.isPrice })
}

// difference is a new cost of the days [from, to), less what stands billed for them.
func (b *books) difference(p *period, cost *big.Rat, from, to day) int64 {
	exact := new(big.Rat).Set(cost)
	for _, l := range b.linesOf(p.start) {
		shared := max(0, min(to, l.to)-max(from, l.from))
		exact.Sub(exact, big.NewRat(l.amount*int64(shared), int64(l.to-l.from)))
	}
	isLeftByRounding := new(big.Rat).Abs(exact).Cmp(big.NewRat(b.currency.step, 2)) <= 0
	if isLeftByRounding && len(b.prorationsOf(p.start)) > 0 {
		return 0
	}
	return max(b.currency.round(exact), -b.creditable(p))
}

// creditable is what the customer still owes for a period, or has paid and not had back.
func (b *books) creditable(p *period) int64 {
	lines := b.linesOf(p.start)
	total := sum(lines)
	for _, inv := range b.invoices {
		share := sum(where(lines, func(l *line) bool { return l.invoice == inv }))
		total -= max(0, min(share, inv.paidBack))
	}
	return max(0, total)
}

// prorate changes the terms from a day on, and returns the line that settles the rest of its period, if any.
func (b *books) prorate(change func(*terms), on day) []*line {
	before := b.termsOn(on)
	b.edit(change, on)
	p := b.billedOn(on)
	if p == nil || b.ended(on) {
		return nil
	}
	to := p.end
	if b.cancelAt != 0 {
		to = min(to, b.cancelAt)
	}
	cost := b.cost(p.start, on, to)
	if cost.Cmp(before.cost(p.start, on, to)) == 0 {
		return nil
	}
	b.tally["prorations"]++
	return b.add(line{amount: b.difference(p, cost, on, to), period: p.start, from: on, to: to})
}

func (b *books) creditUnused(p *period, from day) []*line {
	amount := min(0, b.difference(p, new(big.Rat), from, p.end))
	return b.add(line{amount: amount, period: p.start, from: from, to: p.end, isUnused: true})
}

// restart ends the period on a day, and anchors a new cycle there.
func (b *books) restart(change func(*terms), on day, requestID string) {
	b.tally["restarts"]++
	b.edit(change, on)
	b.edit(func(t *terms) { t.anchor = on }, on)
	last := b.lastPeriod()
	switch {
	case on >= last.billedUntil():
	case on == last.start:
		b.restartPaid(last, requestID)
	default:
		if last.invoice.stands() {
			b.creditUnused(last, on)
		}
		last.end = on
	}
}

// restartPaid gives a period that was paid on its first day its new length, and bills the difference at once.
func (b *books) restartPaid(p *period, requestID string) {
	end, price := b.period(p.start)
	if end == p.end && price == sum(b.linesOf(p.start)) {
		return
	}
	credit := b.creditUnused(p, p.start)
	charge := b.add(line{amount: price, period: p.start, from: p.start, to: end, isNewCycle: true})
	p.end = end
	b.invoiceNow(requestID, slices.Concat(credit, charge))
}

// creditFrom credits the billed days from the subscription's end on.
func (b *books) creditFrom(end day) {
	if p := b.billedOn(end); p != nil {
		b.tally["credits for unused days"]++
		b.creditUnused(p, end)
		p.unbilledFrom = end
	}
}

// uncredit takes that credit back, if the end is called off before a day was missed. Days whose credit was forgiven
// with a charge stay billed in any case.
func (b *books) uncredit() {
	p := b.lastPeriod()
	credits := where(b.lines, func(l *line) bool {
		return l.period == p.start && l.isUnused && l.amount < 0 && l.from == p.unbilledFrom
	})
	wasGiven := func(l *line) bool { return l.stands() || l.invoice != nil && l.invoice.isTooSmall }
	if len(credits) > 0 && !wasGiven(credits[len(credits)-1]) {
		p.unbilledFrom = 0
	}
	if p.unbilledFrom == 0 || !p.invoice.stands() || b.today() >= p.unbilledFrom && b.today() != p.start {
		return
	}
	lines := b.prorationsOf(p.start)
	for slices.ContainsFunc(lines, isNewCycle) {
		lines = lines[1:] // the credit of a restart stays
	}
	b.takeBack(where(lines, func(l *line) bool { return l.isUnused && l.from < p.end }))
	p.unbilledFrom = 0
}

// prorateTheRest extends a proration that stopped at an end which has just been called off.
func (b *books) prorateTheRest() {
	p := b.lastPeriod()
	lines := where(b.prorationsOf(p.start), func(l *line) bool { return !l.isUnused })
	if p.invoice == nil || len(lines) == 0 || p.unbilledFrom != 0 || !p.invoice.stands() {
		return
	}
	last := lines[len(lines)-1]
	if from := max(last.to, b.today()); from < p.end && last.to < p.end && !last.isNewCycle && !last.reversed {
		terms := b.termsOn(last.from)
		amount := b.difference(p, terms.cost(p.start, from, p.end), from, p.end)
		b.add(line{amount: amount, period: p.start, from: from, to: p.end})
	}
}

// takeBack voids the lines that wait, and reverses the others.
func (b *books) takeBack(lines []*line) {
	if sum(lines) == 0 && slices.ContainsFunc(lines, func(l *line) bool { return l.reversed }) {
		return // they have been taken back before
	}
	for _, l := range lines {
		switch {
		case l.reversed:
		case l.waits():
			l.voided = true
		default:
			l.reversed = true
			reversal := *l
			reversal.amount = -l.amount
			b.add(reversal)
		}
	}
}
