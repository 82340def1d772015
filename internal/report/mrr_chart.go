package report

import (
	"cmp"
	"slices"

	"biller/internal/money"
)

// mrrChart is one currency's closing MRR, and its movements, month by month.
type mrrChart struct {
	Currency, Closing, Customers, Peak, LargestMove string
	Months                                          []mrrColumn
	Baseline                                        int64 // gains stand on it, and losses hang from it
}

type mrrColumn struct {
	Closing bar
	Moves   []stackedBar
}

// stackedBar is a bar that begins at a height.
type stackedBar struct {
	bar
	From int64
}

// mrrCharts draws the currencies with the most customers.
func (r *Report) mrrCharts() (charts []mrrChart) {
	currencies := r.mrr.currencies()
	slices.SortStableFunc(currencies, func(a, b money.Currency) int {
		return cmp.Compare(r.mrr[b].spans[wholeWindow].closingCount, r.mrr[a].spans[wholeWindow].closingCount)
	})
	for _, c := range currencies[:min(len(currencies), maxCharts)] {
		charts = append(charts, r.mrrChart(c))
	}
	return charts
}

func (r *Report) mrrChart(c money.Currency) mrrChart {
	months := r.mrr[c].spans[:historyMonths]
	moving := withoutFirstMonth(months)
	var peak, mostGained, mostLost money.Minor
	for i := range months {
		peak = max(peak, months[i].closing)
		s := &moving[i]
		mostGained = max(mostGained, s.moved[mrrNew]+s.moved[mrrReactivation]+s.moved[mrrExpansion])
		mostLost = max(mostLost, -s.moved[mrrContraction]-s.moved[mrrChurn])
	}
	last := &months[historyMonths-1]
	height := int64(mostGained + mostLost)
	chart := mrrChart{
		Currency: c.Code(), Closing: c.Format(last.closing), Customers: grouped(last.closingCount),
		Peak: c.Format(peak), LargestMove: c.Format(max(mostGained, mostLost)), Baseline: share(int64(mostLost), height),
	}
	for i, label := range r.monthsOfHistory("Jan 06") {
		s := &months[i]
		chart.Months = append(chart.Months, mrrColumn{
			Closing: bar{Label: label, Value: c.Format(s.closing), Length: share(int64(s.closing), int64(peak))},
			Moves:   stackMovements(&moving[i], c, chart.Baseline, height),
		})
	}
	return chart
}

// withoutFirstMonth blanks the month in which MRR began, unless it is the last. After a migration the whole book is
// new in it, which would flatten every other bar for a year.
func withoutFirstMonth(months []mrrSum) []mrrSum {
	months = slices.Clone(months)
	first := slices.IndexFunc(months, func(s mrrSum) bool { return s.opening > 0 })
	if first > 0 {
		months[first-1] = mrrSum{}
	}
	return months
}

func stackMovements(s *mrrSum, c money.Currency, baseline, height int64) (bars []stackedBar) {
	top, bottom := baseline, baseline
	for movement := mrrNew; movement < mrrMovementCount; movement++ {
		moved := s.moved[movement]
		b := bar{movement.String(), c.Format(moved), class(movement.String()), share(int64(max(moved, -moved)), height)}
		if moved > 0 {
			bars = append(bars, stackedBar{b, top})
			top += b.Length
		} else if moved < 0 {
			bottom -= b.Length
			bars = append(bars, stackedBar{b, bottom})
		}
	}
	return bars
}
