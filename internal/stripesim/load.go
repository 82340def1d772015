package stripesim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
)

// Load gives a new simulator the account that Save wrote, and sets its clock to the time of the saving.
// After an error the simulator is of no use.
func (s *Sim) Load(file []byte) error {
	var saved savedAccount
	decoder := json.NewDecoder(bytes.NewReader(file))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&saved); err != nil {
		return fmt.Errorf("load the simulator: %w", err)
	}
	s.lock()
	defer s.mu.Unlock()
	if s.stats.Total+len(s.intents.rows)+len(s.transactions.rows) > 0 {
		return errors.New("only a simulator in which nothing has happened can be loaded")
	}
	s.config.Account = saved.Account
	s.salt = saved.Salt
	s.clock.set(saved.Clock)
	maps.Copy(s.customers, saved.Customers)
	maps.Copy(s.methods, saved.Methods)

	l := &loader{Sim: s}
	l.addObjects(saved)
	l.linkObjects(saved)
	for _, d := range saved.Debits {
		s.schedule(task{due: d.Due, debit: lookUp(l, &s.charges, d.Charge), why: d.Failure})
	}
	for _, key := range saved.Keys {
		l.addKey(key)
	}
	return l.err
}

// loader gathers the errors of one Load.
type loader struct {
	*Sim
	err error
}

// lookUp returns nil for the empty ID.
func lookUp[T object](l *loader, t *table[T], id string) T {
	o, found := t.find(id)
	if !found && id != "" {
		l.err = errors.Join(l.err, fmt.Errorf("the saved account refers to %s, which it does not have", id))
	}
	return o
}

func (l *loader) header(row int, saved savedHeader) header {
	return header{row: uint32(row), salt: l.salt, created: saved.Created}
}

// addObjects makes every object, with those of its references that lead to objects made before it.
func (l *loader) addObjects(saved savedAccount) {
	for row, o := range saved.Intents {
		l.addSavedIntent(row, o)
	}
	for row, o := range saved.Transactions {
		t := &transaction{
			header: l.header(row, o.savedHeader), kind: o.Type, category: o.Category,
			currency: o.Currency, amount: o.Amount, fee: o.Fee, rateMillionths: o.RateMillionths,
		}
		l.transactions.add(t)
		if o.Unlisted {
			l.transactions.remove(t)
		}
	}
	booked := func(id string) *transaction { return lookUp(l, &l.transactions, id) }
	for row, o := range saved.Charges {
		l.charges.add(&charge{
			header: l.header(row, o.savedHeader), booked: booked(o.Booked), reversed: booked(o.Reversed),
			intent: lookUp(l, &l.intents, o.Intent), previous: lookUp(l, &l.charges, o.Previous),
			method: o.Method, kind: o.Type, status: o.Status, failure: o.Failure,
			paidAt: o.PaidAt, refunded: o.Refunded, disputed: o.Disputed,
		})
		if o.Status == Succeeded {
			l.stats.Payments++
		}
	}
	for row, o := range saved.Refunds {
		l.refunds.add(&refund{
			header: l.header(row, o.savedHeader), booked: booked(o.Booked), reversed: booked(o.Reversed),
			charge: lookUp(l, &l.charges, o.Charge), amount: o.Amount, metadata: encodeMetadata(o.Metadata),
		})
	}
	for row, o := range saved.Disputes {
		l.disputes.add(&dispute{
			header: l.header(row, o.savedHeader), booked: booked(o.Booked), reversed: booked(o.Reversed),
			charge: lookUp(l, &l.charges, o.Charge), reason: o.Reason, status: o.Status,
		})
	}
	for row, o := range saved.Payouts {
		l.payouts.add(&payout{header: l.header(row, o.savedHeader), automatic: o.Automatic, booked: booked(o.Booked)})
	}
}

func (l *loader) addSavedIntent(row int, o savedIntent) {
	in := &intent{
		header: l.header(row, o.savedHeader), amount: o.Amount, currency: o.Currency,
		customer: o.Customer, description: o.Description, metadata: encodeMetadata(metadata(o.Metadata).decode()),
	}
	if len(o.Types) > 0 || o.NoRedirects || o.Suffix != "" {
		in.options = &intentOptions{o.Types, o.NoRedirects, o.Suffix}
	}
	l.indexIntent(in)
}

// linkObjects adds the references that addObjects could not.
func (l *loader) linkObjects(saved savedAccount) {
	for row, in := range l.intents.rows {
		in.now = l.snapshot(in, saved.Intents[row].savedSnapshot)
	}
	for row, t := range l.transactions.rows {
		o := saved.Transactions[row]
		t.charge = lookUp(l, &l.charges, o.Charge)
		t.payout = lookUp(l, &l.payouts, o.Payout)
		t.source = l.source(o.Source)
	}
}

func (l *loader) source(id string) identified {
	if id == "" {
		return nil
	}
	if r, found := l.refunds.find(id); found {
		return r
	}
	if d, found := l.disputes.find(id); found {
		return d
	}
	if p, found := l.payouts.find(id); found {
		return p
	}
	return lookUp(l, &l.charges, id)
}

func (l *loader) snapshot(in *intent, o savedSnapshot) *snapshot {
	at := &snapshot{intent: in, status: o.Status, method: o.Method, declined: o.Declined}
	at.charge = lookUp(l, &l.charges, o.Charge)
	if o.Status == Canceled {
		at.cancellation = &cancellation{o.CanceledAt, o.CancelReason}
	}
	return at
}

func (l *loader) addKey(o savedKey) {
	params, err := url.ParseQuery(o.Body)
	at := l.snapshot(lookUp(l, &l.intents, o.Intent), o.Reply)
	l.err = errors.Join(l.err, err)
	if l.err != nil {
		return
	}
	reply := ok(at)
	if o.Refund != "" {
		reply = ok(newRefund{lookUp(l, &l.refunds, o.Refund)})
	}
	switch o.Status {
	case http.StatusPaymentRequired:
		e := at.charge.declineError()
		e.intent = at
		reply = e.result()
	case http.StatusInternalServerError:
		reply = statusError(o.Status).result()
	}
	first := &call{Request: Request{Path: o.Path, Params: params}}
	use := &keyUse{key: o.Key, fingerprint: first.fingerprint(), expires: o.Expires.UnixNano()}
	use.request = &first.Request
	l.idempotency.byKey[o.Key] = use
	l.idempotency.finish(use, reply)
}
