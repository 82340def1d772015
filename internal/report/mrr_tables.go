package report

import (
	"cmp"
	"maps"
	"math/big"
	"slices"

	"biller/internal/money"
)

// mrrSection is the title of the section that has the charts of MRR.
const mrrSection = "Recurring revenue"

var (
	mrrColumns = []string{
		"opening_minor", "new_minor", "reactivation_minor", "expansion_minor", "contraction_minor", "churn_minor",
		"closing_minor",
	}
	retentionColumns = []string{
		"opening_customers", "new_customers", "reactivated_customers", "churned_customers", "closing_customers",
		"customer_churn_percent", "mrr_churn_percent", "net_retention_percent",
	}
	planColumns = slices.Concat([]string{"currency", "plan"}, mrrColumns[:6],
		[]string{"switched_minor", "closing_minor", "subscriptions"})
)

// amounts are the cells of mrrColumns.
func (s *mrrSum) amounts(c money.Currency) []Cell {
	return []Cell{
		amount(c, s.opening), amount(c, s.moved[mrrNew]), amount(c, s.moved[mrrReactivation]),
		amount(c, s.moved[mrrExpansion]), amount(c, -s.moved[mrrContraction]), amount(c, -s.moved[mrrChurn]),
		amount(c, s.closing),
	}
}

// retention is the cells of retentionColumns.
func (s *mrrSum) retention() []Cell {
	lost := -s.moved[mrrContraction] - s.moved[mrrChurn]
	return []Cell{
		count(s.openingCount), count(s.movedCount[mrrNew]), count(s.movedCount[mrrReactivation]),
		count(s.movedCount[mrrChurn]), count(s.closingCount),
		percentOf(s.movedCount[mrrChurn], s.openingCount), percentOf(lost, s.opening), s.netRetention(),
	}
}

// percentOf rounds half up to two decimals. It is blank where there is no whole.
func percentOf[T ~int64](part, whole T) Cell {
	if whole == 0 {
		return Cell{}
	}
	exact := big.NewRat(int64(part), int64(whole))
	exact.Mul(exact, big.NewRat(100_00, 1))
	exact.Add(exact, big.NewRat(1, 2))
	return Cell{kind: kindPercent, n: new(big.Int).Quo(exact.Num(), exact.Denom()).Int64()}
}

func (r *Report) mrrTable() Table {
	names := columns(append([]string{"currency"}, mrrColumns...)...)
	return Table{"mrr", "MRR", names, func(emit emitter) error {
		return emitEach(r.mrr.currencies(), emit, func(c money.Currency) []Cell {
			return append([]Cell{currency(c)}, r.mrr[c].spans[wholeWindow].amounts(c)...)
		})
	}}
}

func (r *Report) retentionTable() Table {
	names := columns(slices.Concat([]string{"currency"}, retentionColumns, []string{"yearly_net_retention_percent"})...)
	return Table{"retention", "Retention", names, func(emit emitter) error {
		return emitEach(r.mrr.currencies(), emit, func(c money.Currency) []Cell {
			m := r.mrr[c]
			yearly := percentOf(m.retained, m.spans[aYearEarlier].opening)
			return slices.Concat([]Cell{currency(c)}, m.spans[wholeWindow].retention(), []Cell{yearly})
		})
	}}
}

// monthsOfHistory names each month in a layout of package time.
func (r *Report) monthsOfHistory(layout string) (months []string) {
	points := r.mrrPoints()
	for _, p := range points[1 : windowCloses+1] {
		months = append(months, p.day.UTC().Format(layout))
	}
	return months
}

func (r *Report) mrrHistoryTable() Table {
	names := columns(slices.Concat([]string{"month", "currency"}, mrrColumns, retentionColumns)...)
	return Table{"mrr_history", "MRR history", names, func(emit emitter) error {
		for _, c := range r.mrr.currencies() {
			for span, month := range r.monthsOfHistory("2006-01") {
				s := &r.mrr[c].spans[span]
				err := emit(slices.Concat([]Cell{text(month), currency(c)}, s.amounts(c), s.retention())...)
				if err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

// emitPlans gives the plans that had MRR at either end of a span, the largest of each currency first.
func (r *Report) emitPlans(span int, emit emitter) error {
	for _, c := range r.mrr.currencies() {
		plans := r.mrr[c].plans
		names := slices.SortedFunc(maps.Keys(plans), func(a, b string) int {
			return cmp.Or(cmp.Compare(plans[b][span].closing, plans[a][span].closing), cmp.Compare(a, b))
		})
		names = slices.DeleteFunc(names, func(name string) bool { return plans[name][span] == mrrSum{} })
		err := emitEach(names, emit, func(name string) []Cell {
			s := &plans[name][span]
			return slices.Concat([]Cell{currency(c), text(name)}, s.amounts(c)[:6],
				[]Cell{amount(c, s.moved[mrrUnchanged]), amount(c, s.closing), count(s.closingCount)})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) mrrPlansTable() Table {
	return Table{"mrr_plans", "MRR plans", columns(planColumns...), func(emit emitter) error {
		return r.emitPlans(wholeWindow, emit)
	}}
}

func (r *Report) mrrPlanHistoryTable() Table {
	names := columns(append([]string{"month"}, planColumns...)...)
	return Table{"mrr_plan_history", "MRR plan history", names, func(emit emitter) error {
		for span, month := range r.monthsOfHistory("2006-01") {
			err := r.emitPlans(span, func(row ...Cell) error { return emit(append([]Cell{text(month)}, row...)...) })
			if err != nil {
				return err
			}
		}
		return nil
	}}
}

func (r *Report) mrrLinesTable() Table {
	names := columns("customer_id", "subscription_id", "currency", "movement", "opening_plan", "closing_plan",
		"opening_minor", "closing_minor", "invoiced_minor")
	return Table{"mrr_lines", "MRR lines", names, func(emit emitter) error {
		return r.eachCustomer(r.snapshot, func(c *customerMRR) error {
			for i := range c.subscriptions {
				s := &c.subscriptions[i]
				opening, closing := s.at[windowOpens], s.at[windowCloses]
				if opening.Amount == 0 && closing.Amount == 0 && s.invoiced == 0 {
					continue
				}
				err := emit(text(c.id), text(s.History[0].ID), currency(c.currency),
					term(c.movements[wholeWindow].String()), text(opening.Plan), text(closing.Plan),
					amount(c.currency, opening.Amount), amount(c.currency, closing.Amount),
					amount(c.currency, s.invoiced))
				if err != nil {
					return err
				}
			}
			return nil
		})
	}}
}

func (r *Report) mrrViews(room Room) []view {
	return []view{
		{
			table: r.mrrTable(),
			layout: asStatement(room,
				"Opening", "New", "Reactivation", "Expansion", "Less contraction", "Less churn", "=Closing"),
			title: "MRR",
			note:  "After discounts, without tax or usage.",
			empty: "No subscription had recurring revenue.",
		},
		{
			table: r.retentionTable(),
			layout: asStatement(room, "Opening", "New", "Reactivated", "Less churned", "=Closing",
				"Customer churn", "MRR churn, with contraction", "Net revenue retention", "The same over 12 months"),
			title: "Customers and retention",
			note:  "Rates are of what the window opened with.",
		},
		{table: r.mrrPlansTable(), layout: asList(room.Rows), title: "By plan"},
		{table: r.mrrByMonthTable(), layout: asList(max(room.Rows, historyMonths)), title: "By month"},
	}
}

// mrrByMonthTable is as much of the history as fits across a page, without the months that had no MRR.
func (r *Report) mrrByMonthTable() Table {
	names := columns(slices.Concat([]string{"month", "currency"}, mrrColumns[1:], []string{"customers", "retention"})...)
	return Table{"mrr_history", "", names, func(emit emitter) error {
		for _, c := range r.mrr.currencies() {
			for span, month := range r.monthsOfHistory("2006-01") {
				s := &r.mrr[c].spans[span]
				if s.opening == 0 && s.closing == 0 {
					continue
				}
				err := emit(slices.Concat([]Cell{text(month), currency(c)}, s.amounts(c)[1:],
					[]Cell{count(s.closingCount), s.netRetention()})...)
				if err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

// netRetention is what the customers that a span opened with had at its close, as a part of what they opened with.
func (s *mrrSum) netRetention() Cell {
	return percentOf(s.opening+s.moved[mrrExpansion]+s.moved[mrrContraction]+s.moved[mrrChurn], s.opening)
}
