package simulation

import (
	"fmt"
	"slices"

	"biller/internal/stripesim"
)

// These are the cards that are declined as expired, and that Stripe then updates in place. Nobody tells biller, asks
// for a retry or gives it another card, so it has to collect by itself.

type expiredCard struct {
	id      string
	isLate  bool // the update comes only once the retries are over
	updated bool
}

// subscribeWithExpiredCard adds a subscription that is due at once.
func (s *simulation) subscribeWithExpiredCard(d dice, isLate bool) {
	t := d.newcomerTerms(s.today())
	t.method = fmt.Sprint("pm_ExpiredCard_", d.Uint32())
	t.start = dayIn(s.Sim.Now(), t.zone)
	sub := s.enrol(d, t)
	sub.card = &expiredCard{id: t.method, isLate: isLate}
	sub.leftAlone = true
}

func (c *expiredCard) wasDeclined(attempts []stripesim.Payment) bool {
	return slices.ContainsFunc(attempts, func(p stripesim.Payment) bool {
		return p.Method == c.id && p.DeclineCode == "expired_card"
	})
}

// hasPaidFirstPeriod reports whether the card has paid for the period for which it was declined.
func (sub *subscription) hasPaidFirstPeriod(attempts []stripesim.Payment) bool {
	return sub.card != nil && slices.ContainsFunc(attempts, func(p stripesim.Payment) bool {
		return p.Method == sub.card.id && p.Status == stripesim.Succeeded && p.Invoice() == sub.first.start.String()
	})
}

// updateCard is Stripe's doing. It comes after a decline, or for a late card once a period is unpaid.
func (s *simulation) updateCard(sub *subscription, attempts []stripesim.Payment) {
	card := sub.card
	if card == nil || card.updated || !card.wasDeclined(attempts) {
		return
	}
	if card.isLate && len(s.list(owing+` AND state = 'unpaid' AND account_id = $1`, sub.id)) == 0 {
		return
	}
	s.Sim.SetMethod(card.id, stripesim.Method{Last4: "1881"})
	card.updated = true
	s.note(sub, "Stripe updates the card in place")
	if s.backup != nil {
		s.tally["cards updated between a backup and its restore"]++
	}
}

// judgeExpiredCard wants the updated card itself to have paid in the end.
func judgeExpiredCard(b *books, sub *subscription, attempts []stripesim.Payment) {
	switch {
	case sub.card == nil:
	case !sub.card.wasDeclined(attempts) || !sub.hasPaidFirstPeriod(attempts):
		b.complain("%s was not declined as expired and then collected", sub.card.id)
	case sub.card.isLate:
		b.tally["expired cards collected after the last retry"]++
	default:
		b.tally["expired cards collected by a retry"]++
	}
}
