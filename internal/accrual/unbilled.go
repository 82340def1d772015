package accrual

import "biller/internal/money"

// Waiting is a line, without its tax, that had no invoice at one end of the window or at both.
type Waiting struct {
	Source
	AtOpening, AtCutOff *Line
}

// PostWaiting accrues what a line has earned before its invoice. Once it has one, which earns all of its days, or
// is voided, the accrual is reversed.
func (j *Journal) PostWaiting(w Waiting) {
	var opening money.Minor
	if w.AtOpening != nil {
		opening = w.AtOpening.EarnedBefore(j.from, w.Currency)
		j.Item(w.Source, Opening, Unbilled, opening, *w.AtOpening)
	}
	if w.AtCutOff != nil {
		closing := w.AtCutOff.EarnedBefore(j.to, w.Currency)
		j.Post(Entry{w.Source, j.lastDay(), Accrued, Unbilled, Revenue, closing - opening, *w.AtCutOff})
		j.Item(w.Source, Closing, Unbilled, closing, *w.AtCutOff)
	} else if w.AtOpening != nil {
		j.Post(Entry{w.Source, j.lastDay(), Reversed, Revenue, Unbilled, opening, *w.AtOpening})
	}
}

// PostElsewhere notes a line that another system billed, which the ledger knew of at one end of the window or both.
func (j *Journal) PostElsewhere(source Source, l Line, atOpening, atCutOff bool) {
	opening := l.DeferredOn(j.from, source.Currency)
	closing := l.DeferredOn(j.to, source.Currency)
	if atOpening {
		j.Item(source, Opening, DeferredElsewhere, opening, l)
	} else {
		j.Post(Entry{source, j.lastDay(), TakenOver, "", DeferredElsewhere, opening, l})
	}
	if atCutOff {
		j.Post(Entry{source, j.lastDay(), Earned, DeferredElsewhere, "", opening - closing, l})
		j.Item(source, Closing, DeferredElsewhere, closing, l)
	} else {
		j.Post(Entry{source, j.lastDay(), TakenOver, DeferredElsewhere, "", opening, l})
	}
}
