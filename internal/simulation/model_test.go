package simulation

import (
	"fmt"
	"slices"
	"time"
)

// The model says who owes what. It is written from docs/billing-rules.md, uses none of biller's code, and takes no
// amount from the ledger. It knows nothing of restores: an edit counts once, from when it was first made.

// books are one subscription's, as the model keeps them.
type books struct {
	terms
	dated     []datedTerms
	versions  []version
	scheduled *scheduledChange

	periods  []*period
	invoices map[string]*invoice // the latest revisions, by the names that stripesim.Payment.Invoice gives them
	lines    []*line
	balance  int64
	apart    []correction

	mayClose     map[string][]string // the states that operators have asked for, by invoice
	givenUpUntil day                 // days before it may have been skipped by a release, or voided
	blurred      []day               // a pause or its end was entered again on these, which moves it within the day

	now      time.Time
	problems []string
	tally    tally
}

// correction is an invoice of its own for the prorations of a period that was taxed at another rate.
type correction struct {
	name   string
	period day
	at     time.Time
}

type datedTerms struct {
	terms
	from day
}

type period struct {
	start, end   day
	unbilledFrom day  // the days from then on were voided or credited
	unserved     bool // it was opened before it began, or began while nothing was to be billed
	invoice      *invoice
}

type invoice struct {
	name       string
	start, end day // of a cycle invoice
	lines      []*line
	balance    int64 // what it took from the subscription's
	amount     int64
	state      string
	paidBack   int64
	isRevision bool
	isTooSmall bool   // it is a final one, whose rest was written off
	promised   string // the state that an operator has been told it is in
	newPrice   *int64 // that an operator has asked for
}

// owed is the state of an invoice that Stripe has to collect, whether it has yet or not.
const owed = "owed"

func (inv *invoice) stands() bool {
	return !slices.Contains([]string{"waived", "voided", "skipped", "revised"}, inv.state)
}

type line struct {
	amount     int64
	period     day // the first day of the period that it is for, or zero for a one-off
	from, to   day
	isPrice    bool
	isUnused   bool // it credits unused days
	isNewCycle bool
	invoice    *invoice
	voided     bool
	reversed   bool // it takes another back, or has been taken back
}

func (l *line) waits() bool  { return l.invoice == nil && !l.voided }
func (l *line) stands() bool { return l.waits() || l.invoice != nil && l.invoice.stands() }

func sum(lines []*line) (total int64) {
	for _, l := range lines {
		total += l.amount
	}
	return total
}

func where[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !wanted(item) })
}

func newBooks(t terms) *books {
	return &books{
		terms: t, dated: []datedTerms{{terms: t}}, versions: []version{{terms: t}},
		invoices: map[string]*invoice{}, mayClose: map[string][]string{}, tally: tally{},
	}
}

func (b *books) complain(format string, args ...any) {
	b.problems = append(b.problems, fmt.Sprintf(format, args...))
}

func (b *books) today() day { return dayIn(b.now, b.zone) }

// termsOn has the price and the calendar of a day, and the end date as it is known now.
func (b *books) termsOn(d day) terms {
	known := where(b.dated, func(t datedTerms) bool { return t.from <= d })
	t := known[len(known)-1].terms
	t.cancelAt = b.cancelAt
	return t
}

// edit changes the terms from a day on. No edit is dated before an earlier one, unless it is a correction.
func (b *books) edit(change func(*terms), from day) {
	change(&b.terms)
	b.dated = append(b.dated, datedTerms{b.terms, from})
	b.versions = append(b.versions, version{b.terms, b.now})
}

// editNow holds from today, or if it is a correction from the first day that no invoice has.
func (b *books) editNow(change func(*terms), isCorrection bool) {
	from := b.today()
	if isCorrection {
		from = min(from, b.lastPeriod().billedUntil())
	}
	b.edit(change, from)
}

// lastPeriod is an empty one if there is none.
func (b *books) lastPeriod() *period {
	if len(b.periods) == 0 {
		return &period{}
	}
	return b.periods[len(b.periods)-1]
}

func (p *period) billedUntil() day {
	if p.unbilledFrom != 0 {
		return min(p.end, p.unbilledFrom)
	}
	return p.end
}

func (b *books) waiting() []*line { return where(b.lines, (*line).waits) }

// add makes a line wait, and returns it unless it is for nothing.
func (b *books) add(l line) []*line {
	if l.amount == 0 && !l.isPrice {
		return nil
	}
	l.invoice = nil
	b.lines = append(b.lines, &l)
	return []*line{&l}
}

// open bills the period from start, with all that waits.
func (b *books) open(start day) {
	if b.scheduled != nil && b.scheduled.on <= start {
		b.applyScheduled()
	}
	last := b.lastPeriod()
	if start < max(last.billedUntil(), b.firstBilled()) {
		b.complain("the period from %s has days that are billed already, or are not to be", start)
	}
	t := b.termsOn(start)
	if first, _ := t.cycle(start); first != start && last.end != 0 && start != last.end {
		b.tally["periods billed again by days"]++
	}
	last.end = min(last.end, start)
	end, price := t.period(start)
	p := &period{start: start, end: end, unserved: start > b.today() || !b.servedOn(start)}
	b.periods = append(b.periods, p)
	b.bill(p, price, b.waiting())
}

func (b *books) bill(p *period, price int64, waiting []*line) {
	own := b.add(line{amount: price, period: p.start, from: p.start, to: p.end, isPrice: true})
	p.invoice = b.issue(p.start.String(), slices.Concat(own, waiting))
	p.invoice.start = p.start
	p.invoice.end = p.end
}

// issue applies the balance to some lines, and closes the invoice if there is nothing to charge.
func (b *books) issue(name string, lines []*line) *invoice {
	for _, c := range where(b.apart, func(c correction) bool { return c.at.Equal(b.now) }) {
		own := where(lines, func(l *line) bool { return l.period == c.period && !l.isPrice })
		if len(own) > 0 && len(own) < len(lines) {
			b.issue(c.name, own)
			lines = where(lines, func(l *line) bool { return !slices.Contains(own, l) })
			b.tally["credits with a tax of their own"]++
		}
	}
	inv := &invoice{name: name, lines: lines, state: owed, isRevision: b.invoices[name] != nil}
	for _, l := range lines {
		l.invoice = inv
	}
	if b.balance != 0 {
		b.tally["invoices that used the balance"]++
	}
	inv.amount = max(0, sum(lines)+b.balance)
	inv.balance = inv.amount - sum(lines)
	b.balance -= inv.balance
	b.invoices[name] = inv
	switch {
	case inv.amount == 0:
		inv.state = "free"
	case inv.amount < b.currency.minimum:
		b.closeTooSmall(inv)
	}
	return inv
}

// closeTooSmall leaves an amount for the next invoice, or writes it off if it is on a final one.
func (b *books) closeTooSmall(inv *invoice) {
	if kindOf(inv.name) == "final" {
		inv.state = "waived"
		inv.isTooSmall = true
		return
	}
	inv.state = "carried"
	b.balance += inv.amount
}

// unpublishedMinimum is what the simulator takes at least in a currency for which Stripe publishes no minimum.
const unpublishedMinimum = 50

// refuse closes an invoice that only Stripe knew to be too small.
func (b *books) refuse(name string) {
	if inv := b.invoices[name]; inv != nil && inv.state == owed && inv.amount < unpublishedMinimum {
		b.closeTooSmall(inv)
	}
}

// invoiceNow issues a change invoice, unless there is nothing to put on it.
func (b *books) invoiceNow(requestID string, lines []*line) {
	if len(lines) > 0 {
		b.issue("change/"+requestID, lines)
	}
}

func (b *books) issueFinal(name string) {
	if !b.ended(b.today()) {
		b.complain("%s was issued before the subscription had ended", name)
	}
	b.issue(name, b.waiting())
}

// revise replaces a period's invoice with one at the price that an operator asked for.
func (b *books) revise(name string) {
	old := b.invoices[name]
	if old == nil || old.newPrice == nil {
		b.complain("%s was revised, and nobody asked for that", name)
		return
	}
	old.state = "revised"
	b.balance += old.balance
	periods := where(b.periods, func(p *period) bool { return p.invoice == old })
	p := periods[0]
	if p.unbilledFrom > p.start {
		p.end = p.billedUntil() // the revision leaves out the days that were credited
		p.unbilledFrom = 0
	}
	b.bill(p, *old.newPrice, where(old.lines, func(l *line) bool { return !l.isPrice }))
	b.takeBack(b.prorationsOf(old.start))
}
