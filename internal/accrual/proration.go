package accrual

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Proration is a line that changed what a period costs, or for a proration's own invoice any other line of its period.
// To void one or give it up is another, for the opposite amount.
type Proration struct {
	At time.Time
	Line
}

// proratedBy returns the period's prorations up to an instant, without their tax.
func (r *Revision) proratedBy(at time.Time) []Line {
	var lines []Line
	for _, p := range r.Prorations {
		if !p.At.After(at) {
			lines = append(lines, p.Line)
		}
	}
	return r.withoutTax(lines)
}

// redivisions returns a credit note for nothing at each credit for days that follows a real note, since that leaves
// the note other days to be taken from. The reversals must be in order of time.
func (r *Revision) redivisions() (notes []Reversal) {
	for _, p := range r.Prorations {
		for _, note := range slices.Backward(r.Reversals) {
			if p.Amount < 0 && note.IsNote && note.At.Before(p.At) {
				notes = append(notes, Reversal{At: p.At, Movement: note.Movement, Against: note.Against, IsNote: true})
				break
			}
		}
	}
	return notes
}

// spareProratedDays takes the credit notes up to one out of what the period's prorations have left of each day.
// A fraction of the invoice alone would take back days that are credited too, and leave them earning less than nothing.
func (e *earning) spareProratedDays(note Reversal) {
	prorations := e.proratedBy(note.At)
	net := e.Total - e.Tax
	left := net + sumOf(prorations)
	isGivenUp := note.Against == Receivables // and then takes its prorations with it
	var part money.Minor                     // where there is none, the prorations keep their places with no amount
	if !isGivenUp && left > 0 && creditsAnyDays(prorations) {
		part = min(e.credited-e.creditedTax, left)
	}
	e.basis = takeFromRest(e.withoutTax(e.Lines), prorations, part, left, e.Currency)
	e.whole = net - part
}

// creditsAnyDays reports whether the lines for some range of days come to less than zero.
func creditsAnyDays(lines []Line) bool {
	sums := map[[2]calendar.Date]money.Minor{}
	for _, l := range lines {
		sums[[2]calendar.Date{l.From, l.To}] += l.Amount
	}
	return slices.ContainsFunc(lines, func(l Line) bool { return sums[[2]calendar.Date{l.From, l.To}] < 0 })
}

// takeFromRest returns an invoice's own lines less a part of what they and some others come to, which is left.
func takeFromRest(own, others []Line, part, left money.Minor, currency money.Currency) []Line {
	lines := scale(slices.Concat(own, others), part, max(1, left), currency)
	for i := range lines {
		lines[i].Amount = -lines[i].Amount
		if i < len(own) {
			lines[i].Amount += own[i].Amount
		}
	}
	return lines
}

// Correction is a line that is for the same period or window of usage as some of an invoice's, and is not on it.
// To void it, give it up or take it back with its own invoice is another, for the opposite amount.
type Correction struct {
	At      time.Time
	Subject string // names the period or the window
	Line
}

// creditedBy returns the corrections up to an instant. Those of a subject that come to no credit have no amount, and
// keep their places.
func (r *Revision) creditedBy(at time.Time) (lines []Line) {
	made := slices.DeleteFunc(slices.Clone(r.Corrections), func(c Correction) bool { return c.At.After(at) })
	sums := map[string]money.Minor{}
	for _, c := range made {
		sums[c.Subject] += c.Amount
	}
	for _, c := range made {
		if sums[c.Subject] >= 0 {
			c.Amount = 0
		}
		lines = append(lines, c.Line)
	}
	return lines
}

// disputeTheRest takes the disputes out of what the corrections have left of an invoice, whose credit notes have left
// net and tax. The corrections' own invoices have taken back the revenue and the tax that they credit.
func (e *earning) disputeTheRest(net, tax money.Minor) {
	credits := e.withoutTax(e.corrections)
	creditedTax := e.Currency.Share(-sumOf(e.corrections), int64(e.Tax), int64(e.linesTotal()))
	netLeft := max(0, net+sumOf(credits))
	taxLeft := max(0, tax-creditedTax)
	disputed := max(0, min(e.disputed, netLeft+taxLeft))
	e.disputedTax = 0
	if disputed > 0 {
		e.disputedTax = e.Currency.Share(taxLeft, int64(disputed), int64(netLeft+taxLeft))
	}
	own := scale(e.basis, net, e.whole, e.Currency)
	e.standing = takeFromRest(own, credits, disputed-e.disputedTax, netLeft, e.Currency)
}

func sumOf(lines []Line) (sum money.Minor) {
	for _, l := range lines {
		sum += l.Amount
	}
	return sum
}
