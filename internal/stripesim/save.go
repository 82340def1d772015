package stripesim

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// Save returns all that the account holds, as JSON for Load. It needs Config.LogRequests, without which
// the bodies of requests are not kept. The Config, the hooks, the rights of API keys and the log are left out.
func (s *Sim) Save() ([]byte, error) {
	s.lock()
	defer s.mu.Unlock()
	switch {
	case !s.config.LogRequests:
		return nil, errors.New("saving the simulator needs Config.LogRequests")
	case s.gate.inFlight > 0, slices.ContainsFunc(s.agenda, func(t task) bool { return t.request != nil }):
		return nil, errors.New("the simulator cannot be saved while a request is running or put off")
	}
	var file bytes.Buffer
	encoder := json.NewEncoder(&file)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "\t")
	err := encoder.Encode(savedAccount{
		Account:      s.config.Account,
		Clock:        s.now,
		Salt:         s.salt,
		Customers:    s.customers,
		Methods:      s.methods,
		Intents:      saveEach(s.intents.rows, saveIntent),
		Charges:      saveEach(s.charges.rows, saveCharge),
		Refunds:      saveEach(s.refunds.rows, saveRefund),
		Disputes:     saveEach(s.disputes.rows, saveDispute),
		Transactions: saveEach(s.transactions.rows, s.saveTransaction),
		Payouts:      saveEach(s.payouts.rows, savePayout),
		Debits:       saveEach(s.agenda, saveDebit),
		Keys:         saveEach(s.idempotency.stored, saveKey),
	})
	return file.Bytes(), err
}

func saveEach[T, Saved any](all []T, save func(T) Saved) []Saved {
	saved := make([]Saved, len(all))
	for i, o := range all {
		saved[i] = save(o)
	}
	return saved
}

// idOf is empty for nil.
func idOf[T interface {
	identified
	comparable
}](o T) string {
	var none T
	if o == none {
		return ""
	}
	return o.id()
}

func saveHeader(o object) savedHeader { return savedHeader{o.id(), o.head().created} }

func saveIntent(in *intent) savedIntent {
	saved := savedIntent{
		savedHeader: saveHeader(in), savedSnapshot: saveSnapshot(in.now),
		Amount: in.amount, Currency: in.currency, Customer: in.customer,
		Description: in.description, Metadata: json.RawMessage(in.metadata),
	}
	if o := in.options; o != nil {
		saved.Types = o.types
		saved.NoRedirects = o.noRedirects
		saved.Suffix = o.suffix
	}
	return saved
}

func saveSnapshot(at *snapshot) savedSnapshot {
	saved := savedSnapshot{Status: at.status, Method: at.method, Charge: idOf(at.charge), Declined: at.declined}
	if c := at.cancellation; c != nil {
		saved.CanceledAt = c.at
		saved.CancelReason = c.reason
	}
	return saved
}

func saveCharge(ch *charge) savedCharge {
	return savedCharge{
		savedHeader: saveHeader(ch), savedBooking: savedBooking{idOf(ch.booked), idOf(ch.reversed)},
		Intent: ch.intent.id(), Previous: idOf(ch.previous), Method: ch.method, Type: ch.kind,
		Status: ch.status, Failure: ch.failure, PaidAt: ch.paidAt, Refunded: ch.refunded, Disputed: ch.disputed,
	}
}

func saveRefund(r *refund) savedRefund {
	booking := savedBooking{idOf(r.booked), idOf(r.reversed)}
	return savedRefund{saveHeader(r), r.charge.id(), r.amount, r.metadata.decode(), booking}
}

func saveDispute(d *dispute) savedDispute {
	booking := savedBooking{idOf(d.booked), idOf(d.reversed)}
	return savedDispute{saveHeader(d), d.charge.id(), d.reason, d.status, booking}
}

func (s *Sim) saveTransaction(t *transaction) savedTransaction {
	_, listed := slices.BinarySearchFunc(s.transactions.oldestFirst(), t, byCreation)
	return savedTransaction{
		savedHeader: saveHeader(t), Type: t.kind, Category: t.category,
		Currency: t.currency, Amount: t.amount, Fee: t.fee, RateMillionths: t.rateMillionths,
		Source: idOf(t.source), Charge: idOf(t.charge), Payout: idOf(t.payout), Unlisted: !listed,
	}
}

func savePayout(p *payout) savedPayout { return savedPayout{saveHeader(p), p.automatic, p.booked.id()} }

func saveDebit(t task) savedDebit { return savedDebit{t.debit.id(), t.due, t.why} }

func saveKey(use *keyUse) savedKey {
	saved := savedKey{
		Key: use.key, Path: use.request.Path, Body: use.request.Params.Encode(),
		Expires: time.Unix(0, use.expires).UTC(), Status: use.result.status,
	}
	if made, isRefund := use.result.body.(newRefund); isRefund {
		saved.Refund = made.id()
	}
	at, _ := use.result.body.(*snapshot)
	if e, failed := use.result.body.(*apiError); failed {
		at = e.intent
	}
	if at != nil {
		saved.Intent = at.id()
		saved.Reply = saveSnapshot(at)
	}
	return saved
}
