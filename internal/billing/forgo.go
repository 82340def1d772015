package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// forgo deals with the lines and the balance of an invoice that was waived, voided or skipped. Its charges are
// given up and its credit is handed on. A period that is skipped, or that begins after cancel_at, gives up only its
// own days, and hands on all the rest.
func (a *Account) forgo(inv *Invoice, now time.Time) {
	keepsCharges := a.handsOnCharges(inv)
	for _, lines := range inGroups(inv.Lines) {
		switch {
		case lines[0].Kind.IsUsage():
			a.forgoUsage(lines, keepsCharges, now)
		case lines[0].prorates():
			a.forgoProrations(lines, keepsCharges, now)
		case keepsCharges:
			for _, l := range lines {
				a.handOn(l, l.Amount, now)
			}
		case sumOf(lines) < 0:
			a.handOn(slices.MinFunc(lines, byAmount), sumOf(lines), now)
		}
	}
	// Lines that came to a credit have added that to the balance, and have just been handed on again.
	leftCreditOver := inv.Total+inv.Balance == 0
	if keepsCharges || inv.Balance < 0 || leftCreditOver {
		a.carry(inv, inv.Balance, "Not used on", now)
	}
	// A new cycle that was billed beside a waived invoice has its own price, and that stands.
	keepsNewCycle := inv.State == collect.Waived && firstOf(a.prorationsOf(inv.Start), (*Line).isNewCycle) != nil
	if inv.isCycle() && !keepsNewCycle {
		a.reverseProrations(inv.Start, now)
	}
}

// handsOnCharges reports whether an invoice that was closed gives up only its own days.
func (a *Account) handsOnCharges(inv *Invoice) bool {
	isPastTheEnd := inv.State == collect.Voided && inv.isCycle() && a.Status != pricing.Canceled
	return inv.State == collect.Skipped || isPastTheEnd
}

// inGroups groups the lines that waited: the prorations of each period, the usage of each window, and the one-offs.
// Within a group a credit may be no more than the correction of a charge, so a group is forgiven or handed on by its
// sum.
func inGroups(lines []*Line) (groups [][]*Line) {
	for _, l := range lines {
		if !l.Kind.Waits() {
			continue
		}
		i := slices.IndexFunc(groups, func(group []*Line) bool { return group[0].correctsAsOne(l) })
		if i < 0 {
			groups = append(groups, []*Line{l})
		} else {
			groups[i] = append(groups[i], l)
		}
	}
	return groups
}

func byAmount(a, b *Line) int { return int(max(-1, min(1, a.Amount-b.Amount))) }

// handOn makes an amount wait again that came from a line.
func (a *Account) handOn(from *Line, amount money.Minor, now time.Time) {
	line := from.Line
	if amount != line.Amount {
		line.Description = "Correction of: " + line.Description
	}
	line.Amount = amount
	a.addWaiting(line, now)
}

// forgoProrations deals with one period's prorations that no longer stand. Forgiving a charge must not leave a
// credit behind that was only ever the reversal of that charge, so the period's prorations as a whole are
// forgiven no further than down to zero.
func (a *Account) forgoProrations(lost []*Line, keepsCharges bool, now time.Time) {
	standing := a.prorationsOf(lost[0].PeriodStart)
	after := sumOf(standing)
	before := after + sumOf(lost)
	wanted := before
	if !keepsCharges {
		wanted = min(before, max(after, 0))
	}
	missing := wanted - after
	if a.wasGivenUp(lost[0].PeriodStart) {
		missing = max(missing, min(0, -after)) // a period that was given up has nothing to credit
	}
	cancelsOut := firstOf(standing, func(l *Line) bool { return l.Waits() && l.Amount == -missing })
	switch {
	case missing == 0:
	case cancelsOut != nil:
		a.voidLine(cancelsOut, now)
	case missing == sumOf(lost):
		for _, l := range lost {
			a.handOn(l, l.Amount, now)
		}
	default:
		a.handOn(lost[len(lost)-1], missing, now)
	}
}

// wasGivenUp reports whether a period has an invoice that no longer stands.
func (a *Account) wasGivenUp(start calendar.Date) bool {
	inv := a.cycleInvoice(start)
	return inv != nil && !inv.stands()
}

// forgoUsage does the same for one window's lines.
func (a *Account) forgoUsage(lost []*Line, keepsCharges bool, now time.Time) {
	if keepsCharges {
		for _, l := range lost {
			a.copyLine(l, now)
		}
		return
	}
	first := lost[0]
	after := sumOf(a.usageLines(first.PriceID, first.From))
	a.addWaiting(pricing.Line{
		Kind: pricing.UsageDiscount, Description: "Correction of: " + first.Description,
		Amount:  max(after+min(0, sumOf(lost)), 0) - after,
		PriceID: first.PriceID, PeriodStart: first.PeriodStart, From: first.From, To: first.To,
	}, now)
}

// prorationsOf returns the prorations of a period that count as billed. One that was adopted after a restore may
// name a later first day, if the lost history had divided the same days otherwise.
func (a *Account) prorationsOf(start calendar.Date) []*Line {
	days := Period{Start: start, End: start + 1}
	if p := a.periodOn(start); p != nil && p.Start == start && p.Kind == Invoiced {
		days.End = p.End
	}
	return filter(a.Lines, func(l *Line) bool { return l.prorates() && days.holds(l.PeriodStart) && l.stands() })
}

// reverseProrations takes back what was worked out from a price that a period will not be paid at.
func (a *Account) reverseProrations(start calendar.Date, now time.Time) {
	a.reverse(a.prorationsOf(start), now)
}

// reverse voids the lines that wait, and gives each of the others a line that takes it back.
func (a *Account) reverse(lines []*Line, now time.Time) {
	for _, l := range lines {
		isPaired := slices.ContainsFunc(lines, func(other *Line) bool {
			return other.Reverses == l.Number || other.Number == l.Reverses
		})
		switch {
		case isPaired:
		case l.Waits():
			a.voidLine(l, now)
		default:
			line := l.Line
			line.Amount = -line.Amount
			line.Description = "Reversal of: " + line.Description
			if reversal := a.addWaiting(line, now); reversal != nil {
				reversal.Reverses = l.Number
			}
		}
	}
}
