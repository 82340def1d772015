package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"biller/internal/stripesim"
)

// judgeTrader wants each payment to be for its invoice's total, and in the end all that was paid, less refunds, to be
// what the model asks. It reports whether that holds.
func (s *simulation) judgeTrader(t *trader, rows []row, attempts []stripesim.Payment, healed bool) bool {
	b := newBooks(t.first)
	paid := t.transferred
	paidBy := map[string]string{}
	for _, p := range where(attempts, func(p stripesim.Payment) bool { return p.Status != stripesim.Failed }) {
		if first := paidBy[p.Invoice()]; first != "" {
			b.complain("%s was paid twice, by %s and %s", p.Invoice(), first, p.Intent)
		}
		paidBy[p.Invoice()] = p.Intent
		paid += p.Amount - p.Refunded
		s.judgeTaxedPayment(b, t, p, rows)
	}
	if healed {
		if owed := s.invoicedTo(b, t, rows) - t.forgiven; paid != owed {
			b.complain("it has paid %d, less refunds, and owes %d", paid, owed)
		}
		if len(t.unentered) > 0 {
			b.complain("a lost command could not be entered again: %v", t.unentered[0]())
		}
		s.count(b, nil, nil)
	}
	if len(b.problems) > 0 {
		s.T.Errorf("%s:\n\t%s\n%s", t.id, strings.Join(b.problems, "\n\t"), s.story(t.id))
	}
	return len(b.problems) == 0
}

// totalOf is what an invoice comes to if it is issued on a day.
func (s *simulation) totalOf(t *trader, invoice string, issued day) int64 {
	lines := t.adjusted
	if kindOf(invoice) == "cycle" {
		_, lines = t.period(parseDay(invoice))
	}
	_, total := t.currency.taxed(lines, s.perMille(t.id, issued), t.onTop)
	return total
}

func (s *simulation) judgeTaxedPayment(b *books, t *trader, p stripesim.Payment, rows []row) {
	date, _, _ := strings.Cut(p.Metadata["biller_tax"], ",")
	issued := parseDay(date)
	balance, _ := strconv.ParseInt(p.Metadata["biller_balance"], 10, 64)
	settled, _ := strconv.ParseInt(p.Metadata["biller_settled"], 10, 64)
	total := s.totalOf(t, p.Invoice(), issued)
	if p.Amount != total+balance-settled || issued > dayOf(p.Time) || issued < parseDay(p.PeriodStart())-1 {
		b.complain("%s paid %d for a total of %d: %v", p.Intent, p.Amount, total, p.Metadata)
	}
	wasAdopted := slices.ContainsFunc(rows, func(r row) bool { return r.Adopted == p.Intent })
	b.tally["payments with tax on top adopted"] += oneIf(t.onTop && wasAdopted)
	b.tally["payments with tax on top at the old rate"] += oneIf(t.onTop && s.perMille(t.id, issued) == 190)
	b.tally["payments with tax on top at the new rate"] += oneIf(t.onTop && s.perMille(t.id, issued) == 215)
	b.tally["reverse-charged payments"] += oneIf(t.class == reverseCharged)
	b.tally["payments of what a transfer or credit left"] += oneIf(settled > 0)
}

// invoicedTo adds up a trader's invoices. The ledger tells on which day each was issued, since that depends on which
// runs survived, and the days that arrears left out.
func (s *simulation) invoicedTo(b *books, t *trader, rows []row) (sum int64) {
	wasUnpaid := slices.ContainsFunc(s.arrearsOf(t.id, rows), func(a span) bool { return a.From.Before(a.To) })
	next := t.start
	for _, found := range s.list(`SELECT CASE kind WHEN 'cycle' THEN name ELSE kind || '/' END || ' ' || issued_on
		FROM invoices WHERE account_id = $1 AND NOT superseded`, t.id) {
		invoice, issued, _ := strings.Cut(found, " ")
		sum += s.totalOf(t, invoice, parseDay(issued))
		if kindOf(invoice) != "cycle" {
			continue
		}
		if start := parseDay(invoice); start < next || start > next && !wasUnpaid {
			b.complain("the period from %s should begin on %s", start, next)
		}
		next, _ = t.period(parseDay(invoice))
		b.tally["periods of traders"]++
	}
	if next < s.dayOf(t.subscription) {
		b.complain("%s was never billed", next)
	}
	return sum
}

// judgeRefunds wants no request to have made two refunds, and in the end each to have made the one that it asked for.
func (s *simulation) judgeRefunds(healed bool) {
	made := map[string][]string{}
	for _, r := range s.Sim.Refunds() {
		if request := r.Metadata["biller_request"]; request != "" {
			payout, _ := strconv.ParseInt(r.Metadata["biller_payout"], 10, 64)
			made[request] = append(made[request], describeRefund(r.Payment.Intent, r.Amount, payout))
		}
	}
	for _, r := range s.refunds {
		got := made[r.RequestID]
		delete(made, r.RequestID)
		want := []string{describeRefund(r.payment.Intent, r.amount, r.payout)}
		if !slices.Equal(got, want) && (healed || len(got) > 0) {
			s.T.Errorf("%s made the refunds %q, and not %q:\n%s", r.RequestID, got, want, s.story(r.Account))
		}
	}
	if len(made) > 0 {
		s.T.Errorf("nobody asked for the refunds %q", made)
	}
}

func describeRefund(intent string, amount, payout int64) string {
	return fmt.Sprintf("%d of %s, of which %d is credit", amount, intent, payout)
}
