package accrual

import "biller/internal/money"

// Waiting is a line, without its tax, that had no invoice at one end of the window or at both.
type Waiting struct {
	Source
	AtOpening, AtCutOff *Line

	// Confirmed is the line at the cut-off as a second record has it. It is nil if that has no such line.
	Confirmed *Line
}

// PostWaiting accrues what a line has earned before its invoice. Once it has one, which earns all of its days, or
// is voided, the accrual is reversed. The accrual goes by the second record, and the open item by the first.
func (j *Journal) PostWaiting(w Waiting) {
	var opening money.Minor
	if w.AtOpening != nil {
		opening = w.AtOpening.EarnedBefore(j.from, w.Currency)
		j.Item(w.Source, Opening, Unbilled, opening, *w.AtOpening)
	}
	if w.Confirmed != nil {
		accrued := w.Confirmed.EarnedBefore(j.to, w.Currency) - opening
		j.Post(Entry{w.Source, j.LastDay(), Accrued, Unbilled, Revenue, accrued, *w.Confirmed})
	} else if w.AtOpening != nil {
		j.Post(Entry{w.Source, j.LastDay(), Reversed, Revenue, Unbilled, opening, *w.AtOpening})
	}
	if w.AtCutOff != nil {
		j.Item(w.Source, Closing, Unbilled, w.AtCutOff.EarnedBefore(j.to, w.Currency), *w.AtCutOff)
	}
}

// PostElsewhere notes a line that another system billed, which the ledger knew of at one end of the window or both.
func (j *Journal) PostElsewhere(source Source, l Line, atOpening, atCutOff bool) {
	opening := l.DeferredOn(j.from, source.Currency)
	closing := l.DeferredOn(j.to, source.Currency)
	if atOpening {
		j.Item(source, Opening, DeferredElsewhere, opening, l)
	} else {
		j.Post(Entry{source, j.LastDay(), TakenOver, "", DeferredElsewhere, opening, l})
	}
	if atCutOff {
		j.Post(Entry{source, j.LastDay(), Earned, DeferredElsewhere, "", opening - closing, l})
		j.Item(source, Closing, DeferredElsewhere, closing, l)
	} else {
		j.Post(Entry{source, j.LastDay(), TakenOver, DeferredElsewhere, "", opening, l})
	}
}
