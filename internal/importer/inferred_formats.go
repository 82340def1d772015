package importer

import (
	"strings"
	"sync"
)

// inferredFormats are how a file writes its dates and numbers, as its unambiguous values show. They take a
// pass of their own, since the value that settles the first row may stand in the last. A file with
// no ambiguous value never pays for it.
type inferredFormats struct {
	orders        DateOrder   // those that fit every date; none if the file mixes them
	marks         DecimalMark // those that fit every number; none if the file mixes them
	wholePercents bool        // some discount is over 1, so discounts are not written as fractions
	decimalPrices bool        // some amount has decimals, so amounts are not in cents
}

// inferFormatsBy has a survey run when the first ambiguous value is met. The survey walks the file and learns from it.
func (f *source) inferFormatsBy(survey func(*inferredFormats)) {
	f.inferredFormats = sync.OnceValue(func() inferredFormats {
		h := inferredFormats{orders: DayFirst | MonthFirst | YearFirst, marks: Point | Comma}
		survey(&h)
		return h
	})
}

func (h *inferredFormats) learnDate(c cell) {
	if c.kind != textCell {
		return
	}
	if s, err := parseDateParts(c); err == nil && s.needsOrder {
		h.orders &= s.orders()
	}
}

// learnNumber also returns the number, if the cell holds one.
func (h *inferredFormats) learnNumber(c cell) (number, bool) {
	n, err := parseNumber(c)
	if err == nil {
		h.marks &= n.marks()
	}
	return n, err == nil
}

func (f *File) survey(h *inferredFormats) {
	for row := range f.readableRows {
		for col := range columnCount {
			h.learnFromSubscription(col, row.cells[col])
		}
	}
}

func (h *inferredFormats) learnFromSubscription(col column, c cell) {
	switch {
	case c.text == "":
	case col.isDate():
		h.learnDate(c)
	case col == colAmount:
		_, ok := h.learnNumber(c)
		h.decimalPrices = h.decimalPrices || ok && hasDecimals(c)
	case col == colDiscountPercent:
		n, ok := h.learnNumber(c)
		value := max(n.byPoint, n.byComma)
		overOne := value != "1" && !strings.HasPrefix(value, "0")
		h.wholePercents = h.wholePercents || ok && n.unit == "" && overOne
	}
}
