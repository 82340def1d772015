package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/stripesim"
	"biller/job"
)

// These are the ways in which money goes back, of which the ledger learns only by reconciling.

func (s *simulation) bankingHours() {
	d := newDice(s.banking.Uint64(), 0)
	switch n := d.IntN(100); {
	case n < 20:
		s.refund(d)
	case n < 35:
		s.dispute(d)
	case n < 45:
		s.returnDebit(d)
	}
	if d.percent(20) {
		s.reconcile()
		s.retryReturned()
	}
}

// recentPayment picks one that can still go back whole, of a subscription for which the rules say what follows.
func (s *simulation) recentPayment(d dice, wanted func(stripesim.Payment) bool) (stripesim.Payment, *subscription) {
	scheduled := map[string]bool{}
	for _, id := range s.list(`SELECT id FROM accounts WHERE scheduled_on IS NOT NULL`) {
		scheduled[id] = true
	}
	payments := where(s.Sim.Payments(), func(p stripesim.Payment) bool {
		sub := s.subscriptions[p.Owner()]
		if sub == nil || scheduled[sub.id] || s.backup != nil && (sub.prorated || sub.frozen) {
			return false
		}
		return p.Refunded == 0 && !p.Disputed && wanted(p)
	})
	if len(payments) == 0 {
		return stripesim.Payment{}, nil
	}
	// The order of one run's payments depends on a race.
	slices.SortStableFunc(payments, func(a, b stripesim.Payment) int {
		return cmp.Or(cmp.Compare(dayOf(a.Time), dayOf(b.Time)), cmp.Compare(a.Owner(), b.Owner()))
	})
	p := pick(d, payments[max(0, len(payments)-20):]...)
	return p, s.subscriptions[p.Owner()]
}

func isDebit(p stripesim.Payment) bool { return strings.HasPrefix(p.Charge, "py_") }

func isCard(p stripesim.Payment) bool { return !isDebit(p) }

// isCreditedByProration is true of a payment whose refund or dispute may take credit. Whether that has been spent by
// the time of the next reconciliation depends on which runs survived.
func (s *simulation) isCreditedByProration(p stripesim.Payment) bool {
	const credits = `
		SELECT number::text FROM lines
		WHERE account_id = $1 AND kind IN ('proration', 'unused_days') AND amount_minor < 0 AND period_start IN (
			SELECT l.period_start
			FROM lines l JOIN invoices i ON (i.account_id, i.name) = (l.account_id, l.invoice_name)
			WHERE l.account_id = $1 AND intent_id = $2
		)`
	return len(s.list(credits, p.Owner(), p.Intent)) > 0
}

func (s *simulation) refund(d dice) {
	if p, sub := s.recentPayment(d, isCard); sub != nil && !s.isCreditedByProration(p) {
		steps := p.Amount / sub.currency.step
		amount := pick(d, steps, 1+d.Int64N(steps)) * sub.currency.step
		_, err := s.Sim.Refund(p.Charge, amount)
		s.Must(err)
		s.payBack(sub, p, amount, "refunds")
	}
}

func (s *simulation) dispute(d dice) {
	if p, sub := s.recentPayment(d, isCard); sub != nil && !s.isCreditedByProration(p) {
		_, err := s.Sim.Dispute(p.Charge)
		s.Must(err)
		s.payBack(sub, p, p.Amount, "disputes")
	}
}

// returnDebit makes an invoice owed again, so the customer has had nothing back for good.
func (s *simulation) returnDebit(d dice) {
	if p, sub := s.recentPayment(d, isDebit); sub != nil {
		_, err := s.Sim.ReturnDebit(p.Charge)
		s.Must(err)
		s.returned[p.Charge] = true
		s.payBack(sub, p, 0, "returned debits")
	}
}

func (s *simulation) payBack(sub *subscription, p stripesim.Payment, amount int64, kind string) {
	sub.paidBack = true
	s.tally[kind]++
	text := fmt.Sprintf("%s: %d of %s for %s", kind, amount, p.Intent, p.Invoice())
	s.acts = append(s.acts, &act{sub: sub, at: s.now(), text: text, model: func(b *books) {
		b.applyScheduled()
		if inv := b.invoices[p.Invoice()]; inv != nil {
			inv.paidBack += amount
		}
	}})
}

// reconcile reports whether it got to the end, which a fault may keep it from.
func (s *simulation) reconcile() bool {
	s.Sim.Advance(time.Minute)
	result, err := s.operator.Reconcile(s.T.Context(), calendar.Window{})
	if isDefect(err) {
		s.T.Errorf("reconcile failed on %s: %v", s.today(), err)
	}
	if result.Through.IsZero() {
		return false
	}
	s.tally["reconciliations"]++
	for _, sub := range s.subscriptions {
		sub.paidBack = sub.paidBack && s.backup != nil
	}
	return true
}

func (s *simulation) retryReturned() {
	for _, found := range s.list(`SELECT account_id || ':' || name FROM invoices WHERE state = 'returned'`) {
		account, name, _ := strings.Cut(found, ":")
		edit := billing.Retry{Target: billing.Target{Invoice: name}}
		_, _, _ = s.operate(job.Operation{Accounts: []string{account}, Edit: edit})
	}
}
