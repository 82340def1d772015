package simulation

import (
	"fmt"
	"slices"
	"strings"

	"biller/internal/stripesim"
)

// judgeMetered wants a subscription never to have paid more than the model has ever asked of it, and in the end to
// have paid just what it owes. It reports whether that holds.
func (s *simulation) judgeMetered(m *metered, rows []row, attempts []stripesim.Payment, healed bool) bool {
	met := tally{}
	var paid int64
	var problems []string
	paidBy := map[string]string{}
	for _, p := range attempts {
		if p.Status == stripesim.Failed {
			met["declines of metered invoices"]++
			continue
		}
		if first := paidBy[p.Invoice()]; first != "" {
			problems = append(problems, fmt.Sprintf("%s was paid twice, by %s and %s", p.Invoice(), first, p.Intent))
		}
		paidBy[p.Invoice()] = p.Intent
		paid += p.Amount
		met["usage invoices paid"] += oneIf(kindOf(p.Invoice()) == "usage")
		met["invoices with usage adopted"] += oneIf(s.wasAdoptedWithUsage(p, rows))
	}

	owed := m.debtOf(s.billedStarts(m, rows, met), met)
	short := owed.total + m.adjusted - paid
	switch {
	case paid > owed.most+m.adjusted:
		problems = append(problems, fmt.Sprintf("it has paid %d, and never owed over %d", paid, owed.most+m.adjusted))
	case healed && (short < 0 || short > m.mostWrittenOff(rows)):
		problems = append(problems, fmt.Sprintf("it has paid %d, and owes %d", paid, owed.total+m.adjusted))
	}
	if len(problems) > 0 {
		s.T.Errorf("%s:\n\t%s\nThe model has:\n%s\n%s\n%s", m.id, strings.Join(problems, "\n\t"),
			strings.Join(owed.text, "\n"), s.story(m.id), s.linesOf(m.id))
	}
	if healed {
		met["metered subscriptions that ended early"] += oneIf(m.habit == leaves && m.cancelAt < m.start+day(*days))
		for name, n := range met {
			s.tally[name] += n
		}
	}
	return len(problems) == 0
}

func (s *simulation) wasAdoptedWithUsage(p stripesim.Payment, rows []row) bool {
	wasAdopted := slices.ContainsFunc(rows, func(r row) bool { return r.Adopted == p.Intent })
	return wasAdopted && strings.Contains(p.Metadata["biller_lines"], "usage")
}

// billedStarts are the model's own, unless a period has been unpaid. Which days that left out depends on which runs
// survived, and the other model judges it.
func (s *simulation) billedStarts(m *metered, rows []row, met tally) []day {
	starts := m.periodStarts(s.dayOf(m.subscription) + 1)
	if !slices.ContainsFunc(s.arrearsOf(m.id, rows), func(a span) bool { return a.From.Before(a.To) }) {
		for i := 1; i < len(starts); i++ {
			_, end := m.cycle(starts[i-1])
			met["pauses with free usage"] += oneIf(end < starts[i])
		}
		return starts
	}
	met["metered subscriptions in arrears"]++
	starts = nil
	for _, r := range where(rows, func(r row) bool { return kindOf(r.Name) == "cycle" }) {
		starts = append(starts, parseDay(r.Name))
	}
	return slices.Compact(slices.Sorted(slices.Values(starts)))
}

// mostWrittenOff allows for each final invoice that was too small to charge.
func (m *metered) mostWrittenOff(rows []row) int64 {
	tooSmall := where(rows, func(r row) bool { return kindOf(r.Name) == "final" && r.State == "waived" })
	return int64(len(tooSmall)) * (m.currency.minimum - 1)
}

// linesOf is for whoever looks into a failure.
func (s *simulation) linesOf(id string) string {
	return "Its lines are:\n" + s.Value(`
		SELECT string_agg(concat_ws(' ', invoice_name, kind, price_id, service_start, amount_minor, description),
			E'\n' ORDER BY number)
		FROM lines WHERE account_id = $1`, id)
}
