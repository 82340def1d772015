package stripesim

import (
	"cmp"
	"fmt"
)

// findCharge finds a charge by its ID, or an intent's latest. It must have the
// status, unless that is empty.
func (s *Sim) findCharge(id string, status Status) (*charge, error) {
	ch, _ := s.charges.find(id)
	if in, found := s.intents.find(id); found {
		ch = in.now.charge
	}
	switch {
	case ch == nil:
		return nil, fmt.Errorf("%s is neither a charge nor an intent that has one", id)
	case status != "" && ch.status != status:
		return nil, fmt.Errorf("the charge of %s has the status %s, not %s", id, ch.status, status)
	}
	return ch, nil
}

// CompleteIntent has the customer pay an open intent in the application, as at
// the end of 3-D Secure, with the method that was tried last.
func (s *Sim) CompleteIntent(id string) error {
	s.lock()
	defer s.mu.Unlock()
	in, found := s.intents.find(id)
	if !found || !in.open() {
		return fmt.Errorf("%s is not an open intent", id)
	}
	method := in.now.method
	if method == "" && in.now.charge != nil {
		method = in.now.charge.method
	}
	s.attempt(in, cmp.Or(method, "pm_card_visa"), Method{Type: s.method(method).Type})
	return nil
}

// CancelIntent cancels an intent from the dashboard, even a processing one,
// whose charge then fails. The reason may be any, "automatic" included.
func (s *Sim) CancelIntent(id, reason string) error {
	s.lock()
	defer s.mu.Unlock()
	in, found := s.intents.find(id)
	switch {
	case found && in.now.status == Processing:
		s.fail(in.now.charge, failure{DeclineCode: "payment_intent_payment_attempt_failed"})
	case !found || !in.open():
		return fmt.Errorf("%s is not an open or processing intent", id)
	}
	s.cancel(in, reason)
	return nil
}

// SettleDebit makes a pending payment succeed now.
func (s *Sim) SettleDebit(payment string) error { return s.endDebit(payment, failure{}) }

// FailDebit makes a pending payment fail now: for insufficient_funds, unless
// code is set.
func (s *Sim) FailDebit(payment, code string) error {
	return s.endDebit(payment, failure{DeclineCode: cmp.Or(code, "insufficient_funds")})
}

func (s *Sim) endDebit(payment string, why failure) error {
	s.lock()
	defer s.mu.Unlock()
	ch, err := s.findCharge(payment, Pending)
	if err != nil {
		return err
	}
	s.conclude(ch, why)
	return nil
}
