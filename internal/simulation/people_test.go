package simulation

import (
	"slices"
	"strings"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/stripesim"
	"biller/job"
)

// These are the operators and the customers who see to what is held or owed.

const (
	held      = `SELECT id FROM accounts WHERE hold IS NOT NULL`
	owing     = `SELECT account_id FROM invoices WHERE closed_at IS NULL`
	unsettled = held + ` UNION ` + owing
	// doubtful are those that may not be able to pay at once.
	doubtful = `SELECT id FROM subscriptions
		WHERE payment_method IS NULL OR payment_method !~ 'visa' OR customer ~ 'missing'
		UNION SELECT id FROM accounts WHERE barred IS NOT NULL
		UNION SELECT id FROM subscriptions JOIN disputed_methods USING (payment_method) UNION ` + owing
)

// list returns what a query selects, in order.
func (s *simulation) list(query string, args ...any) []string {
	joined := s.Value(`SELECT string_agg(DISTINCT id, '|') FROM (`+query+`) q (id)`, args...)
	return slices.Sorted(strings.FieldsFuncSeq(joined, func(c rune) bool { return c == '|' }))
}

// listSubscriptions leaves out the accounts of customers.
func (s *simulation) listSubscriptions(query string) (subs []*subscription) {
	for _, id := range s.list(query) {
		if sub := s.subscriptions[id]; sub != nil {
			subs = append(subs, sub)
		}
	}
	return subs
}

// officeHours is all that people do between two runs.
func (s *simulation) officeHours() {
	d := s.editing
	for range s.editsPerDay() {
		s.edit(d, s.subscriptions[pick(d, s.ids...)])
	}
	if d.percent(15) {
		s.subscribe(d)
	}
	if s.arriving.percent(5) {
		s.cutOver(s.arriving)
	}
	if d.percent(25) {
		s.charge(d)
	}
	s.bankingHours()
	s.seeToNewcomers()

	s.reacting.nextRound()
	if caller := s.reacting.diceFor("a caller"); caller.percent(30) {
		s.repeatRequest(caller)
	}
	for _, sub := range s.listSubscriptions(owing + ` AND state <> 'pending'`) {
		if own := s.reacting.diceFor(sub.id); own.percent(25) {
			s.chase(own, sub)
		}
	}
	for _, sub := range s.listSubscriptions(held) {
		s.seeToHold(s.reacting.diceFor("the hold of "+sub.id), sub)
	}
	s.resume()
}

// seeToNewcomers has Stripe update their expired cards. It treats those that were left alone like any other, once
// no restore can undo what they have met.
func (s *simulation) seeToNewcomers() {
	attempts := s.Sim.Attempts()
	for _, id := range s.ids {
		sub := s.subscriptions[id]
		s.updateCard(sub, attempts)
		if s.backup == nil && (s.isCutOver(sub) || sub.hasPaidFirstPeriod(attempts)) {
			sub.leftAlone = false
		}
	}
}

// meddle acts on a subscription while a request about it is on its way, if the desk is open to that.
func (s *simulation) meddle(id string) {
	if !s.desk.TryLock() {
		return
	}
	defer s.desk.Unlock()
	d := s.racing.diceFor(id)
	if d.percent(10) {
		s.useDuringRun(d)
	}
	sub := s.subscriptions[id]
	if sub == nil || sub.leftAlone || d.Float64()*float64(max(s.messages, 40)) >= float64(s.editsPerDay()) {
		return
	}
	s.tally["races"]++
	if d.percent(50) {
		s.edit(d, sub)
	} else {
		s.handleDebt(d, sub)
	}
}

// order runs a command that changes no amount, and that is not entered again after a restore.
func (s *simulation) order(sub *subscription, edit billing.Edit) {
	_, _, _ = s.operate(job.Operation{Accounts: []string{sub.id}, Edit: edit})
}

// chase is what may happen about a subscription that is behind.
func (s *simulation) chase(d dice, sub *subscription) {
	if sub.leftAlone {
		return
	}
	intent := s.Value(`SELECT min(intent_id) FROM invoices
		WHERE account_id = $1 AND closed_at IS NULL AND declines > 0`, sub.id)
	switch d.IntN(9) {
	case 0:
		_ = s.Sim.CompleteIntent(intent) // refused if there is none to complete
	case 1:
		_ = s.Sim.CancelIntent(intent, pick(d, "duplicate", "automatic"))
	case 2:
		s.Sim.SetMethod(sub.method, stripesim.Method{Mandate: mandateOf(sub.method)})
	case 3:
		s.Sim.SetCustomer(sub.customer, stripesim.Customer{DefaultMethod: d.goodCard()})
	case 4, 5:
		if s.backup == nil || !sub.frozen && !s.standingOf(sub).Corrects {
			s.newCard(d, sub)
		}
	default:
		s.handleDebt(d, sub)
	}
}

func (s *simulation) newCard(d dice, sub *subscription) {
	customer := sub.customer
	if strings.Contains(customer, "missing") {
		customer = "cus_found_" + sub.id
	}
	s.setPayer(sub, customer, d.goodCard())
}

// giveGoodCards passes over the expired cards that Stripe updates.
func (s *simulation) giveGoodCards() {
	for _, sub := range s.listSubscriptions(doubtful) {
		if sub.card == nil || !sub.leftAlone {
			s.newCard(s.reacting.diceFor(sub.id), sub)
		}
	}
	for _, customer := range buyers {
		s.Sim.SetCustomer(customer, stripesim.Customer{DefaultMethod: s.reacting.diceFor(customer).goodCard()})
	}
}

// handleDebt is an operator who retries, reprices or forgives an invoice.
func (s *simulation) handleDebt(d dice, sub *subscription) {
	// One with nothing to charge only waits for the check of a cut-over, and the model has closed it.
	debts := s.list(`SELECT name || ' ' || CASE kind WHEN 'cycle' THEN name ELSE kind || '/' || named_by END
		FROM invoices WHERE account_id = $1 AND closed_at IS NULL AND amount_minor >= $2`, sub.id, sub.currency.minimum)
	if len(debts) == 0 {
		return
	}
	inLedger, name, _ := strings.Cut(pick(d, debts[0], pick(d, debts...)), " ")
	target := billing.Target{Invoice: inLedger}
	switch n := d.IntN(3); {
	case n == 0 || s.backup != nil || s.standingOf(sub).Scheduled:
		s.order(sub, billing.Retry{Target: target})
	case n == 1 && kindOf(name) == "cycle":
		s.reprice(sub, target, d.amount(sub.currency))
	default:
		s.closeUnpaid(sub, target, name, pick(d, collect.Waived, collect.PaidElsewhere))
	}
}

// closeUnpaid can lose its race with a payment, and so can reprice.
func (s *simulation) closeUnpaid(sub *subscription, target billing.Target, name string, as collect.State) {
	done := s.command(sub, command{edit: billing.CloseUnpaid{Target: target, As: as}, model: func(b *books, _ string) {
		b.applyScheduled()
		b.mayClose[name] = append(b.mayClose[name], string(as))
	}})
	done.then(func(b *books) {
		if inv := b.invoices[name]; inv != nil && done.told[0].State == as {
			inv.promised = string(as)
		}
	})
}

func (s *simulation) reprice(sub *subscription, target billing.Target, price int64) {
	edit := billing.Reprice{Target: target, Amount: new(money.NewMajor(sub.currency.major(price)))}
	done := s.command(sub, command{edit: edit, model: func(b *books, _ string) { b.applyScheduled() }})
	done.then(func(b *books) {
		inv := b.invoices[target.Invoice]
		if inv == nil {
			return
		}
		inv.newPrice = &price
		if told := done.told[0]; !told.AwaitsRevision() && !told.TookMoney() && price != inv.lines[0].amount {
			inv.promised = "revised"
		}
	})
}

func (s *simulation) seeToHold(d dice, sub *subscription) {
	switch n := d.IntN(100); {
	case sub.leftAlone:
		if n < 70 {
			s.release([]string{sub.id})
		}
	case n < 6 && s.backup == nil && !s.standingOf(sub).Scheduled:
		s.command(sub, command{edit: billing.Release{Skip: true}, model: func(b *books, _ string) {
			b.applyScheduled()
			b.skipHeld()
		}})
	case n < 40:
		s.release([]string{sub.id})
	}
}

// release ends every hold of some accounts, one reason at a time.
func (s *simulation) release(accounts []string) {
	for _, id := range accounts {
		for _, reason := range s.list(`SELECT reason FROM holds WHERE account_id = $1`, id) {
			edit := billing.Release{Reason: billing.HoldReason(reason)}
			if edit.Reason == billing.HoldCutOver {
				s.acceptOldCharge(id)
			}
			_, _, _ = s.operate(job.Operation{Accounts: []string{id}, Edit: edit})
		}
	}
}
