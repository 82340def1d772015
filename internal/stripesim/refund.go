package stripesim

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

const (
	// debitRefundTakes is how long the refund of a bank debit is pending.
	debitRefundTakes = 3 * day
	// debitRefundableFor is how long after a SEPA or ACH payment it can be refunded.
	debitRefundableFor = 180 * day
)

type refund struct {
	header
	charge           *charge
	amount           int64
	metadata         metadata
	booked, reversed *transaction
}

func (r *refund) id() string {
	if r.charge.kind == Card {
		return r.idWith("re_")
	}
	return r.idWith("pyr_")
}

func (r *refund) statusAt(now int64) Status {
	switch {
	case r.reversed != nil:
		return Failed
	case r.charge.kind != Card && now < r.created+int64(debitRefundTakes/time.Second):
		return Pending
	}
	return Succeeded
}

// newRefund is a refund as it was when it was made, which is what its idempotency key replays.
type newRefund struct{ *refund }

func (n newRefund) render(b []byte, v view) []byte {
	then := *n.refund
	then.reversed = nil
	v.now = then.created
	return then.render(b, v)
}

func (s *Sim) createRefund(c *call) result {
	ch, e := s.chargeToRefund(c)
	if e != nil {
		return e.result()
	}
	amount := ch.intent.amount - ch.refunded
	if c.Params.Has("amount") {
		asked, err := strconv.ParseInt(c.Params.Get("amount"), 10, 64)
		if err != nil || asked < 1 {
			const text = "Invalid positive integer: %s"
			return invalid("parameter_invalid_integer", "amount", text, c.Params.Get("amount")).result()
		}
		amount = asked
	}
	m := c.metadata()
	if e := cmp.Or(checkMetadata(m), s.checkRefund(ch, amount)); e != nil {
		return e.result()
	}
	return ok(newRefund{s.addRefund(ch, amount, m)})
}

func (s *Sim) chargeToRefund(c *call) (*charge, *apiError) {
	var ch *charge
	switch {
	case c.Params.Has("charge"):
		ch, _ = s.charges.find(c.Params.Get("charge"))
		if ch == nil {
			return nil, noSuch("charge", "charge", c.Params.Get("charge"))
		}
	case c.Params.Has("payment_intent"):
		in, found := s.intents.find(c.Params.Get("payment_intent"))
		if !found {
			return nil, noSuch("payment_intent", "payment_intent", c.Params.Get("payment_intent"))
		}
		ch = in.now.charge
	default:
		return nil, invalid("parameter_missing", "", "One of payment_intent and charge is required.")
	}
	if ch == nil || ch.status != Succeeded {
		return nil, invalid("", "", "This payment does not have a successful charge to refund.")
	}
	return ch, nil
}

func (s *Sim) checkRefund(ch *charge, amount int64) *apiError {
	left := ch.intent.amount - ch.refunded
	isTooOld := s.now.Sub(time.Unix(ch.created, 0)) > debitRefundableFor
	switch {
	case left == 0:
		return invalid("charge_already_refunded", "", "Charge %s has already been refunded.", ch.id())
	case s.isChargedBack(ch):
		return invalid("charge_disputed", "", "Charge %s has been charged back; cannot issue a refund.", ch.id())
	case amount > left:
		const text = "Refund amount (%d) is greater than unrefunded amount on charge (%d)."
		return invalid("amount_too_large", "amount", text, amount, left)
	case ch.kind == ACH && amount != ch.intent.amount:
		return invalid("", "amount", "An ACH debit can only be refunded whole.")
	case isTooOld && (ch.kind == ACH || ch.kind == SEPA):
		return invalid("charge_not_refundable", "", "A debit can only be refunded for 180 days.")
	}
	return nil
}

// isChargedBack reports whether the charge has a dispute that has not been won.
func (s *Sim) isChargedBack(ch *charge) bool {
	for _, d := range s.disputes.rows {
		if d.charge == ch && d.reversed == nil {
			return true
		}
	}
	return false
}

// addRefund takes the money from the balance at once, even for a refund that is pending.
func (s *Sim) addRefund(ch *charge, amount int64, m map[string]string) *refund {
	r := &refund{header: s.refunds.next(s), charge: ch, amount: amount, metadata: encodeMetadata(m)}
	t := s.movement(ch, r, amount)
	t.kind = "refund"
	t.category = "refund"
	t.amount = -t.amount
	if ch.kind != Card {
		t.kind = "payment_refund"
	}
	r.booked = s.book(t)
	ch.refunded += amount
	s.refunds.add(r)
	return r
}

// Refund gives back part of a payment, or with an amount of zero all that is
// left of it, and returns the refund's ID. Stripe keeps its fee. A payment is
// named by the ID of its charge or of its intent, here and elsewhere.
//
// Unlike the API, it takes a payment of any age, kind or dispute.
func (s *Sim) Refund(payment string, amount int64) (string, error) {
	s.lock()
	defer s.mu.Unlock()
	ch, err := s.findCharge(payment, Succeeded)
	if err != nil {
		return "", err
	}
	left := ch.intent.amount - ch.refunded
	amount = cmp.Or(amount, left)
	if amount <= 0 || amount > left {
		return "", fmt.Errorf("cannot refund %d of %s: %d is left", amount, payment, left)
	}
	return s.addRefund(ch, amount, nil).id(), nil
}

// FailRefund has the bank send back a refund that is pending or has succeeded.
func (s *Sim) FailRefund(id string) error {
	s.lock()
	defer s.mu.Unlock()
	r, found := s.refunds.find(id)
	if !found || r.reversed != nil {
		return fmt.Errorf("%s is not a refund that can still fail", id)
	}
	r.reversed = s.reverse(r.booked, "refund_failure", "refund_failure")
	r.charge.refunded -= r.amount
	return nil
}

// RefundRecord is one refund as it stands.
type RefundRecord struct {
	ID       string
	Payment  Payment
	Amount   int64
	Status   Status // Pending, Succeeded or Failed
	Metadata map[string]string
	Time     time.Time
}

// Refunds returns every refund, the failed ones too, in the order in which they were made.
func (s *Sim) Refunds() []RefundRecord {
	s.lock()
	defer s.mu.Unlock()
	var all []RefundRecord
	for _, r := range s.refunds.rows {
		all = append(all, RefundRecord{
			ID: r.id(), Payment: r.charge.record(), Amount: r.amount, Status: r.statusAt(s.now.Unix()),
			Metadata: r.metadata.decode(), Time: time.Unix(r.created, 0).UTC(),
		})
	}
	return all
}

func (r *refund) render(b []byte, v view) []byte {
	reason := ""
	if r.reversed != nil {
		reason = "expired_or_canceled_card"
	}
	return fmt.Appendf(b, `{
  "id": "%s", "object": "refund", "amount": %d, "balance_transaction": %s, "charge": %s,
  "created": %d, "currency": "%s",
  "failure_balance_transaction": %s, "failure_reason": %s, "metadata": %s, "payment_intent": %s, "reason": null,
  "receipt_number": null, "source_transfer_reversal": null, "status": "%s", "transfer_reversal": null
}`, r.id(), r.amount, link(v, "balance_transaction", r.booked), link(v, "charge", r.charge),
		r.created, r.charge.intent.currency,
		link(v, "failure_balance_transaction", r.reversed), text(reason), r.metadata,
		link(v, "payment_intent", r.charge.intent), r.statusAt(v.now))
}
