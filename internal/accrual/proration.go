package accrual

import (
	"slices"
	"time"

	"biller/internal/money"
)

// Proration is a line that changed what a period costs. To void one is another, for the opposite amount.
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
	return scale(lines, r.Total-r.Tax, r.linesTotal(), r.Currency)
}

// spareProratedDays takes a credit note out of what the period's prorations have left of each day. A fraction of the
// invoice alone would take back days that were credited already, and leave them earning less than nothing.
func (e *earning) spareProratedDays(note Reversal) {
	if note.Against == Receivables {
		return // an invoice that is given up takes its prorations with it
	}
	prorations := e.proratedBy(note.At)
	prorated := sumOf(prorations)
	net := (e.Total - e.credited) - (e.Tax - e.creditedTax)
	left := net + prorated
	noteNet := note.Total - note.Tax
	if prorated >= 0 || left <= 0 || noteNet >= net {
		return
	}
	own := scale(e.basis, net, e.whole, e.Currency)
	part := min(noteNet, left)
	taken := scale(slices.Concat(own, prorations), part, left, e.Currency)

	e.basis = make([]Line, len(taken))
	for i, l := range taken {
		l.Amount = -l.Amount
		if i < len(own) {
			l.Amount += own[i].Amount
		}
		e.basis[i] = l
	}
	e.whole = net - part
	e.earned = append(e.earned, make([]money.Minor, len(prorations))...)
	e.recognized = append(e.recognized, make([]money.Minor, len(prorations))...)
}

func sumOf(lines []Line) (sum money.Minor) {
	for _, l := range lines {
		sum += l.Amount
	}
	return sum
}
