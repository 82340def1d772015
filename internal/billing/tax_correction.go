package billing

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/pricing"
)

// A correction is a credit for billed days, or the reversal of a line, which is a charge if that line was a credit.
// It has the tax of what it takes back, whatever has become of the rate, the customer's country or tax_included
// since. An invoice has one rate, so a correction may need an invoice of its own.

// correctedBy returns the invoice that some lines take back, if they would be taxed otherwise than it was.
func (a *Account) correctedBy(lines []*Line, taxation pricing.Taxation) *Invoice {
	corrected := a.takenBackBy(lines)
	if !corrected.stands() {
		return nil
	}
	sum := sumOf(lines)
	taxThen, totalThen := corrected.Split(sum, a.Currency)
	tax, total := taxation.Split(sum, a.Currency)
	if total == totalThen && (tax == taxThen || !corrected.IsDocument()) {
		return nil
	}
	return corrected
}

// takenBackBy returns the invoice whose lines some prorations reverse, or else whose days they credit, or whose credit
// they take from a canceled subscription. It may be nil.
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
		return a.creditLeftByCancel(lines[0].PeriodStart)
	}
	return a.cycleInvoice(lines[0].PeriodStart)
}

// creditLeftByCancel returns the invoice that last credited a period of a canceled subscription, if the period's
// charges do no more than take its credits back.
func (a *Account) creditLeftByCancel(start calendar.Date) *Invoice {
	prorations := a.prorationsOf(start)
	credits := filter(prorations, func(l *Line) bool { return l.Amount < 0 && l.invoice != nil })
	if a.Status != pricing.Canceled || sumOf(prorations) > 0 || len(credits) == 0 {
		return nil
	}
	return credits[len(credits)-1].invoice
}

// reversedOn returns the invoice that billed what a line reverses, if it reverses anything.
func (a *Account) reversedOn(reversal *Line) *Invoice {
	original := firstOf(a.Lines, func(l *Line) bool { return l.Number == reversal.Reverses })
	if original == nil {
		return nil
	}
	return original.invoice
}

// issueCorrectionsApart issues the corrections that a draft's taxation does not fit, and returns the other lines.
// A credit becomes balance, which the draft then uses. A draft that has nothing else is such an invoice itself.
func (a *Account) issueCorrectionsApart(draft *Invoice, lines []*Line, now time.Time) []*Line {
	for _, group := range inGroups(lines) {
		if len(group) == len(lines) || a.correctedBy(group, a.taxationOn(draft.DueOn, now)) == nil {
			continue
		}
		a.issueNamedByLines("Correction", group, now)
		lines = filter(lines, func(l *Line) bool { return !slices.Contains(group, l) })
	}
	return lines
}

// taxAsCorrected gives a draft that only corrects another invoice that one's taxation and buyer.
func (a *Account) taxAsCorrected(inv *Invoice) {
	switch corrected := a.correctedBy(inv.Lines, inv.Taxation); {
	case corrected == nil:
	case corrected.IsDocument():
		inv.Taxation = corrected.Taxation
		inv.Buyer = corrected.Buyer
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
