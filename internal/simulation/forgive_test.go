package simulation

import (
	"fmt"
	"maps"
	"slices"
)

// This part of the model closes invoices that are not paid at Stripe.

// close ends an invoice in a state that someone must have asked for.
func (b *books) close(name, state string) {
	inv := b.invoices[name]
	// A period that credit pays for stays open until the check of a cut-over, so a cancellation can void it.
	if inv == nil || inv.state != owed && (inv.state != "free" || state != "voided") {
		return // the model has closed it itself, or audit finds that it is unknown
	}
	if !b.mayCloseAs(inv, state) {
		b.complain("%s is %s, and nobody asked for that", name, state)
	}
	inv.state = state
	if state == "paid_elsewhere" {
		return
	}
	b.tally["invoices given up"]++
	b.handOn(inv)
	if inv.start == 0 {
		b.undoNewCycle(inv)
		return
	}
	if state != "waived" || !slices.ContainsFunc(b.prorationsOf(inv.start), isNewCycle) {
		b.takeBack(b.prorationsOf(inv.start))
	}
	if state == "voided" {
		b.givenUpUntil = max(b.givenUpUntil, b.today()+1)
		for _, p := range where(b.periods, func(p *period) bool { return p.invoice == inv }) {
			p.unbilledFrom = p.start
		}
	}
}

func isNewCycle(l *line) bool { return l.isNewCycle }

// undoNewCycle gives a period its first length back if the invoice of its restart is voided.
func (b *books) undoNewCycle(inv *invoice) {
	p := b.lastPeriod()
	if inv.state == "voided" && slices.ContainsFunc(inv.lines, isNewCycle) && inv.lines[0].period == p.start {
		p.end = p.invoice.end
	}
}

func (b *books) mayCloseAs(inv *invoice, state string) bool {
	if state == "voided" {
		return slices.ContainsFunc(b.versions, func(v version) bool { return v.voids(inv.start) })
	}
	return slices.Contains(b.mayClose[inv.name], state)
}

// groups sorts the lines that waited into the one-offs, and the prorations of each period.
func groups(lines []*line) map[day][]*line {
	grouped := map[day][]*line{}
	for _, l := range where(lines, func(l *line) bool { return !l.isPrice }) {
		grouped[l.period] = append(grouped[l.period], l)
	}
	return grouped
}

// handOn keeps the credit of an invoice that is given up. A period that is skipped, or begins after
// the end, hands on its charges too.
func (b *books) handOn(inv *invoice) {
	keepsCharges := inv.state == "skipped" || inv.state == "voided" && inv.start != 0 && b.status != "canceled"
	hasLeftCredit := inv.amount == 0 // its lines are handed on in place of that
	if keepsCharges || inv.balance < 0 || hasLeftCredit {
		b.balance += inv.balance
	}
	for start, lines := range groups(inv.lines) {
		kept := sum(lines)
		if !keepsCharges {
			kept = b.keptOf(start, kept)
		}
		if own := b.invoices[start.String()]; start != 0 && own != nil && !own.stands() {
			kept = max(kept, min(0, -sum(b.prorationsOf(start)))) // a period that was given up has nothing to credit
		}
		if kept != sum(lines) {
			rest := *lines[len(lines)-1]
			rest.amount = kept
			lines = []*line{&rest}
		}
		for _, l := range lines {
			again := *l
			again.reversed = false
			b.add(again)
		}
	}
}

// keptOf is what is not forgiven of a group's sum. A credit is kept. So is as much of a charge as is corrected
// by the period's other prorations.
func (b *books) keptOf(start day, amount int64) int64 {
	if start == 0 {
		return min(amount, 0)
	}
	return min(amount, max(0, -sum(b.prorationsOf(start))))
}

// voidWaiting gives up the charges that wait on a canceled subscription.
func (b *books) voidWaiting() {
	if b.status != "canceled" {
		return
	}
	for start, lines := range groups(b.waiting()) {
		own := b.invoices[start.String()]
		stays := b.balance < 0 || sum(lines) > 0 && own != nil && !own.stands() && b.creditsWentToBalance(start)
		correctsCredit := start != 0 && stays && sum(b.prorationsOf(start)) <= 0
		for _, l := range lines {
			l.voided = sum(lines) >= 0 && !correctsCredit
		}
		if lines[0].voided && start != 0 && b.balance < 0 {
			rest := *lines[len(lines)-1]
			rest.amount = b.keptOf(start, sum(lines))
			rest.voided = false
			b.add(rest)
		}
	}
	b.balance -= max(0, min(b.balance, b.balance+sum(b.waiting())))
	b.takeCreditBack()
}

// takeCreditBack has the balance pay for the charges that a cancellation leaves, and writes off the rest.
func (b *books) takeCreditBack() {
	grouped := groups(b.waiting())
	for _, start := range slices.Sorted(maps.Keys(grouped)) {
		if lines := grouped[start]; sum(lines) > 0 && b.creditsWentToBalance(start) {
			for _, other := range slices.Sorted(maps.Keys(grouped)) {
				credit := where(grouped[other], (*line).waits)
				if other != 0 && sum(credit) < 0 && sum(lines) > -b.balance {
					b.issue(fmt.Sprint("change/credit ", len(b.invoices)), credit)
				}
			}
			b.balance = min(b.balance, -sum(lines))
			b.issue(fmt.Sprint("change/credit taken back ", len(b.invoices)), lines)
		}
	}
}

func (b *books) creditsWentToBalance(start day) bool {
	loweredAPayment := func(l *line) bool { return l.amount < 0 && !l.waits() && l.invoice.amount != 0 }
	return !slices.ContainsFunc(b.prorationsOf(start), loweredAPayment)
}
