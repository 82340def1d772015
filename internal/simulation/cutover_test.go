package simulation

import (
	"fmt"
	"slices"
	"strings"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/stripesim"
)

// These are the subscriptions that come from another system, which nobody stopped before it charged once more.

// newcomerTerms are those of a subscription whose first period costs enough to be charged, and lasts a week or more.
func (d dice) newcomerTerms(today day) terms {
	t := d.terms(today)
	t.customer = fmt.Sprint("cus_plain_", d.Uint32())
	t.amount = int64(d.between(900, 6000)) * t.currency.step
	t.discount = min(t.discount, 50_00)
	t.interval = pick(d, "week", "week", "month")
	t.count = 1
	t.trialEnd = 0
	t.paidUntil = 0
	t.anchor = 0
	return t
}

// cutOver adds a subscription whose first period the old system has just charged, a little early or late.
func (s *simulation) cutOver(d dice) {
	t := d.newcomerTerms(s.today())
	t.method = pick(d, d.goodCard(), d.goodCard(), d.mandatedMethod())
	t.paidUntil = dayIn(s.Sim.Now(), t.zone) + d.days(-1, 2)
	t.start = t.paidUntil - d.days(30, 400)
	_, price := t.period(t.paidUntil)
	charge := s.Sim.Plant(stripesim.Planted{Customer: t.customer, Amount: price, Currency: t.currency.code})

	sub := s.enrol(d, t)
	sub.oldCharge = charge.ID
	sub.leftAlone = true
	s.note(sub, fmt.Sprintf("the old system has charged %d with %s", price, charge.ID))
}

// acceptOldCharge is what the runbook has an operator do before releasing a cut_over hold.
func (s *simulation) acceptOldCharge(id string) {
	sub := s.subscriptions[id]
	invoice := s.Value(`SELECT invoice_id FROM holds WHERE account_id = $1 AND reason = 'cut_over'`, id)
	if sub == nil || sub.oldCharge == "" || invoice != id+":"+sub.first.paidUntil.String() {
		s.T.Errorf("%s is held for a cut-over, and no other system has charged %s:\n%s", id, invoice, s.story(id))
		return
	}
	if sub.markedPaid {
		return // a restore has brought the hold back, and mark-paid has been entered again
	}
	name := sub.first.paidUntil.String()
	edit := billing.CloseUnpaid{Target: billing.Target{Day: dateOf(sub.first.paidUntil)}, As: collect.PaidElsewhere}
	done := s.command(sub, command{edit: edit, model: func(b *books, _ string) {
		b.mayClose[name] = append(b.mayClose[name], string(collect.PaidElsewhere))
	}})
	if done == nil {
		s.T.Errorf("%s: mark-paid was refused under a cut_over hold:\n%s", id, s.story(id))
		return
	}
	sub.markedPaid = true
	s.allowSkippedPeriod(done)
	if s.backup != nil {
		s.tally["cut-overs settled and then lost"]++
	}
}

// allowSkippedPeriod lets a lost mark-paid be refused for one reason. A restored ledger that has adopted the payment
// of a later period skips the first one, and then has no invoice to mark.
func (s *simulation) allowSkippedPeriod(markPaid *act) {
	sub := markPaid.sub
	again := markPaid.again
	markPaid.again = func() error {
		err := again()
		if err == nil || !strings.HasSuffix(err.Error(), "is skipped") {
			return err
		}
		sub.firstSkipped = true
		markPaid.repeat = nil
		markPaid.then(func(b *books) {
			end, _ := sub.first.period(sub.first.paidUntil)
			b.givenUpUntil = max(b.givenUpUntil, end)
		})
		s.tally["cut-overs skipped after a restore"]++
		return nil
	}
}

// withCutOverFirst has the period that the old system charged opened no later than the next. A restored ledger opens
// it only when the lost mark-paid is entered again, and the lost one may have opened both before that command.
func withCutOverFirst(sub *subscription, rows []row) []row {
	rows = slices.Clone(rows)
	first := slices.IndexFunc(rows, func(r row) bool { return r.Name == sub.first.paidUntil.String() })
	if sub.oldCharge == "" || first < 0 {
		return rows
	}
	for _, r := range rows {
		if kindOf(r.Name) == "cycle" && r.Issued.Before(rows[first].Issued) {
			rows[first].Issued = r.Issued
		}
	}
	return rows
}

// isCutOver reports whether the hold is settled, and no new cycle could begin near enough to the old system's
// charge to be taken for the one that it paid.
func (s *simulation) isCutOver(sub *subscription) bool {
	return sub.markedPaid && s.dayOf(sub) > sub.first.paidUntil+5
}

// judgeCutOver wants biller never to ask for the period that the old system has charged.
func (s *simulation) judgeCutOver(b *books, sub *subscription, attempts []stripesim.Payment, healed bool) {
	if sub.oldCharge == "" {
		return
	}
	name := sub.first.paidUntil.String()
	for _, p := range where(attempts, func(p stripesim.Payment) bool { return p.Invoice() == name }) {
		b.complain("%s was charged twice, by the old system's %s and by %s", name, sub.oldCharge, p.Intent)
	}
	if !healed || sub.firstSkipped {
		return
	}
	if inv := b.invoices[name]; inv == nil || inv.state != string(collect.PaidElsewhere) {
		b.complain("%s was paid to the old system, and is not marked so", name)
		return
	}
	b.tally["cut-overs held and marked paid"]++
}
