package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"biller/internal/stripesim"
)

// audit holds what the simulator saw charged against the model. Until it is healed, a ledger may still be behind.
func (s *simulation) audit(healed bool) {
	attempts := map[string][]stripesim.Payment{}
	for _, p := range s.Sim.Attempts() {
		attempts[p.Owner()] = append(attempts[p.Owner()], p)
	}
	rows := s.readInvoices()
	sweeps := s.readRows(selectSweeps)
	failures := 0
	for _, id := range s.ids {
		b := s.replay(s.subscriptions[id], rows[id], sweeps[id])
		s.judgeCutOver(b, s.subscriptions[id], attempts[id], healed)
		s.judgePayments(b, attempts[id], healed)
		s.judgeDunning(b, rows[id], attempts[id])
		if healed {
			judgeExpiredCard(b, s.subscriptions[id], attempts[id])
			b.wantAllBilled(s.arrearsOf(id, rows[id]))
			s.count(b, rows[id], attempts[id])
		}
		if len(b.problems) > 0 && failures < 3 {
			failures++
			s.T.Errorf("%s:\n\t%s\n%s", id, strings.Join(b.problems[:min(5, len(b.problems))], "\n\t"), s.story(id))
		}
	}
	for _, m := range s.metered {
		if failures < 3 && !s.judgeMetered(m, rows[m.id], attempts[m.id], healed) {
			failures++
		}
	}
	for _, t := range s.traders {
		if failures < 3 && !s.judgeTrader(t, rows[t.id], attempts[t.id], healed) {
			failures++
		}
	}
	s.judgeRefunds(healed)
	s.judgeDocuments(healed)
	s.judgeCharges(attempts, healed)
	if healed {
		s.wantSamePayments()
		s.judgeTaxAndMRR()
	}
	violations, err := s.job.Ledger.Check(s.T.Context(), 0)
	s.Must(err)
	for _, v := range violations {
		s.T.Errorf("the ledger breaks %s: %s: %s", v.Rule, v.SubscriptionID, v.Detail)
	}
}

// judgePayments wants each attempt to be for just what the model's invoice is, and each invoice to be paid once.
// The model puts each day and each line on one invoice, so none of those is then paid twice.
func (s *simulation) judgePayments(b *books, attempts []stripesim.Payment, healed bool) {
	paidBy := map[string]string{}
	for _, p := range where(attempts, func(p stripesim.Payment) bool { return p.Status != stripesim.Failed }) {
		name := p.Invoice()
		inv := b.invoices[name]
		switch {
		case s.returned[p.Charge] && (inv == nil || inv.state != owed || inv.isRevision):
		case inv == nil:
			b.complain("%s paid %d for %s, which the model does not have", p.Intent, p.Amount, name)
		case inv.state != owed:
			b.complain("%s paid %d for %s, which is %s", p.Intent, p.Amount, name, inv.state)
		case p.Amount != inv.amount || p.Currency != b.currency.code:
			b.complain("%s paid %d %s for %s, which should cost %s", p.Intent, p.Amount, p.Currency, name, inv)
		case p.Metadata["biller_period_end"] != inv.end.String():
			b.complain("%s paid for %s, which should end on %s: %v", p.Intent, name, inv.end, p.Metadata)
		case paidBy[name] != "" && !s.returned[p.Charge]:
			b.complain("%s was paid twice, by %s and %s", name, paidBy[name], p.Intent)
		}
		if !s.returned[p.Charge] {
			paidBy[name] = p.Intent
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.invoices)) {
		inv := b.invoices[name]
		if healed && inv.state == owed && paidBy[name] == "" {
			b.complain("%s was never paid, and should cost %s", name, inv)
		}
		if inv.promised != "" && inv.state != inv.promised {
			b.complain("an operator was told that %s is %s", name, inv.promised)
		}
	}
	for name := range paidBy {
		b.tally[kindOf(name)+" invoices paid"]++
	}
	for _, p := range attempts {
		if s.returned[p.Charge] && paidBy[p.Invoice()] != "" {
			b.tally["returned debits paid again"]++
		}
	}
}

func (inv *invoice) String() string {
	var amounts []int64
	for _, l := range inv.lines {
		amounts = append(amounts, l.amount)
	}
	return fmt.Sprintf("%d (lines %d, balance %d)", inv.amount, amounts, inv.balance)
}

// judgeCharges does the same for the one-off invoices of customers.
func (s *simulation) judgeCharges(attempts map[string][]stripesim.Payment, healed bool) {
	for _, customer := range buyers {
		b := newBooks(terms{currency: currencies[0]})
		for requestID, c := range s.charges {
			if c.customer == customer {
				b.issue("one_off/"+requestID, b.add(line{amount: c.amount}))
			}
		}
		s.judgePayments(b, attempts[customer], healed)
		if healed {
			s.count(b, nil, nil)
		}
		if len(b.problems) > 0 {
			s.T.Errorf("%s:\n\t%s", customer, strings.Join(b.problems, "\n\t"))
		}
	}
}

// judgeDunning wants a decline, or a dispute that bars the card, for each invoice that is dunned.
func (s *simulation) judgeDunning(b *books, rows []row, attempts []stripesim.Payment) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	for _, r := range where(rows, func(r row) bool { return r.Declined.Year() < 2200 }) {
		wasDeclined := slices.ContainsFunc(attempts, func(p stripesim.Payment) bool {
			return (p.Status == stripesim.Failed || p.Disputed) && !p.Time.After(r.Declined)
		})
		if !wasDeclined && !s.network.challenged[r.ID] {
			b.complain("%s was dunned, and no bank had declined", r.Name)
		}
	}
}

// wantSamePayments wants the ledger to have just the payments that stand at Stripe, and to doubt none of them.
func (s *simulation) wantSamePayments() {
	recorded := s.list(`SELECT charge_id FROM invoices WHERE state = 'paid' AND charge_id IS NOT NULL`)
	isOldSystems := map[string]bool{}
	for _, sub := range s.subscriptions {
		isOldSystems[sub.oldCharge] = true
	}
	standing := where(s.Sim.Payments(), func(p stripesim.Payment) bool {
		return !s.returned[p.Charge] && !isOldSystems[p.Intent]
	})
	for _, p := range standing {
		if _, found := slices.BinarySearch(recorded, p.Charge); !found {
			s.T.Errorf("%s paid for %s of %s, and the ledger does not have it", p.Intent, p.Invoice(), p.Owner())
		}
	}
	if len(recorded) != len(standing) {
		s.T.Errorf("the ledger has %d payments, and Stripe has %d", len(recorded), len(standing))
	}
	s.reconcile()
	open, err := s.job.Ledger.OpenExceptionsByKind(s.T.Context())
	s.Must(err)
	delete(open, "charged_after_cancellation") // an end may be set for days that are paid already
	if open["refund_failed"] <= s.tally["refunds that failed later"] {
		delete(open, "refund_failed")
	}
	if len(open) > 0 {
		s.T.Errorf("reconcile leaves exceptions open: %v", open)
	}
}

func (s *simulation) count(b *books, rows []row, attempts []stripesim.Payment) {
	for name, n := range b.tally {
		s.tally[name] += n
	}
	s.tally["periods"] += len(b.periods)
	s.countMandates(rows, attempts)
	for _, r := range where(rows, func(r row) bool { return r.Adopted != "" }) {
		s.tally["invoices adopted"]++
		for _, p := range attempts {
			if p.Invoice() == r.Name && p.Intent != r.Adopted && s.returned[p.Charge] {
				s.tally["second debits adopted"]++
			}
		}
		if inv := b.invoices[r.Name]; inv != nil && inv.start != 0 && len(inv.lines) > 1 {
			s.tally["adopted invoices with waiting lines"]++
		}
	}
}

// story is what whoever looks into a failure needs: what people did, and the ledger's trail.
func (s *simulation) story(id string) string {
	var text []string
	if sub := s.subscriptions[id]; sub != nil {
		text = append(text, fmt.Sprintf("%+v", sub.first.forBiller(id)))
	}
	for _, l := range s.lost {
		text = append(text, l.at.Format(time.DateTime)+" restore")
	}
	for _, a := range where(s.acts, func(a *act) bool { return a.sub != nil && a.sub.id == id }) {
		text = append(text, a.at.Format(time.DateTime)+" "+a.text)
	}
	return strings.Join(text, "\n") + "\nThe ledger has:\n" + s.Value(`
		SELECT string_agg(concat_ws(' ', (at AT TIME ZONE 'UTC')::timestamp(0), type, invoice_id, period_end,
			nullif(amount_minor, 0), intent_id, code, detail, changes), E'\n' ORDER BY id)
		FROM events WHERE subscription_id = $1`, id)
}
