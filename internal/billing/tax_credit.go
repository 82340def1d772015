package billing

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/pricing"
)

// A credit for billed days gives back the tax that was billed for them, whatever has become of the rate, the
// customer's country or tax_included since. So does the reversal of a line. An invoice has one rate, so either may
// need an invoice of its own.

// creditedBy returns the invoice that some lines take back, if they would be taxed otherwise than it was.
func (a *Account) creditedBy(lines []*Line, taxation pricing.Taxation) *Invoice {
	credited := a.takenBackBy(lines)
	if !credited.stands() {
		return nil
	}
	sum := sumOf(lines)
	taxThen, totalThen := credited.Split(sum, a.Currency)
	tax, total := taxation.Split(sum, a.Currency)
	if total == totalThen && (tax == taxThen || !credited.IsDocument()) {
		return nil
	}
	return credited
}

// takenBackBy returns the invoice whose lines some prorations reverse, or else whose days they credit. It may be nil.
func (a *Account) takenBackBy(lines []*Line) *Invoice {
	isOther := func(l *Line) bool { return !l.prorates() || l.PeriodStart != lines[0].PeriodStart }
	if len(lines) == 0 || slices.ContainsFunc(lines, isOther) {
		return nil
	}
	reversed := a.reversedOn(lines[0])
	reversesAnother := func(l *Line) bool { return a.reversedOn(l) != reversed }
	if reversed != nil && !slices.ContainsFunc(lines, reversesAnother) {
		return reversed
	}
	if sumOf(lines) >= 0 {
		return nil
	}
	return a.cycleInvoice(lines[0].PeriodStart)
}

// reversedOn returns the invoice that billed what a line reverses, if it reverses anything.
func (a *Account) reversedOn(reversal *Line) *Invoice {
	original := firstOf(a.Lines, func(l *Line) bool { return l.Number == reversal.Reverses })
	if original == nil {
		return nil
	}
	return original.invoice
}

// issueCreditsApart issues the credits that a draft's taxation does not fit, and returns the lines that are left.
// They become balance, which the draft then uses. A draft that has nothing else is such an invoice itself.
func (a *Account) issueCreditsApart(draft *Invoice, lines []*Line, now time.Time) []*Line {
	for _, group := range inGroups(lines) {
		if len(group) == len(lines) || a.creditedBy(group, a.taxationOn(draft.DueOn, now)) == nil {
			continue
		}
		namedBy := fmt.Sprintf("credit from line %d", group[0].Number)
		a.issue(a.draft(collect.Change, namedBy, "Correction", now), group, now)
		lines = filter(lines, func(l *Line) bool { return !slices.Contains(group, l) })
	}
	return lines
}

// taxAsCredited gives a draft that only credits another invoice that one's taxation and buyer.
func (a *Account) taxAsCredited(inv *Invoice) {
	switch credited := a.creditedBy(inv.Lines, inv.Taxation); {
	case credited == nil:
	case credited.IsDocument():
		inv.Taxation = credited.Taxation
		inv.Buyer = credited.Buyer
	default:
		inv.Taxation = pricing.Taxation{Treatment: pricing.Untaxed, TaxCountry: inv.TaxCountry}
	}
}

// checkSameTaxBasis refuses to set a price without tax against one that was billed with it, or the other way round.
func (a *Account) checkSameTaxBasis(terms *pricing.Terms, d calendar.Date) error {
	p := a.periodOn(d)
	if p == nil {
		return nil
	}
	if inv := a.cycleInvoice(p.Start); inv.stands() && inv.Tax != 0 && inv.TaxOnTop == terms.TaxIncluded {
		return fmt.Errorf("%s was billed with tax_included %t, so its days cannot be settled on these terms: "+
			"use --restart after its first day, or make the change without --prorate", inv.Label(), !inv.TaxOnTop)
	}
	return nil
}
