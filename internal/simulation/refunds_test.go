package simulation

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"biller/internal/billing"
	"biller/internal/stripesim"
	"biller/job"
)

// These are the refunds of the traders' payments, and all that goes wrong with them.

// refundRequest is what an operator repeats until they are told that Stripe has it.
type refundRequest struct {
	job.Refund
	trader         *trader
	payment        stripesim.Payment
	amount, payout int64
	isDone         bool
}

func (s *simulation) refundingHours(d dice) {
	s.repeatRefunds()
	if d.percent(75) {
		s.requestRefund(d)
	}
	if d.percent(20) {
		s.refundInDashboard(d)
	}
	if d.percent(20) {
		s.failRefund(d)
	}
}

// refundable picks a recent payment that the ledger has, and that no request is waiting for.
func (s *simulation) refundable(d dice, wanted func(*trader, stripesim.Payment) bool) (*trader, stripesim.Payment) {
	payments := s.Sim.Payments()
	for _, i := range d.Perm(len(s.traders)) {
		t := s.traders[i]
		recorded := s.list(`SELECT charge_id FROM invoices WHERE account_id = $1 AND state = 'paid'`, t.id)
		own := where(payments, func(p stripesim.Payment) bool {
			if p.Owner() != t.id || !slices.Contains(recorded, p.Charge) || !wanted(t, p) {
				return false
			}
			return !slices.ContainsFunc(s.refunds, func(r *refundRequest) bool {
				return r.payment.Intent == p.Intent && !r.isDone
			})
		})
		if len(own) > 0 && len(t.unentered) == 0 {
			return t, pick(d, own[max(0, len(own)-3):]...)
		}
	}
	return nil, stripesim.Payment{}
}

// requestRefund takes the kinds of refund in turn, and the troubles too, so that each seed has them all.
func (s *simulation) requestRefund(d dice) {
	kind := []string{"partial refunds", "payouts of credit", "partial refunds", "whole refunds"}[len(s.refunds)%4]
	t, p := s.refundable(d, func(t *trader, p stripesim.Payment) bool {
		if kind == "payouts of credit" && t.manner != byCard {
			return false // a lost transfer that is yet to be entered again would leave it short of the credit
		}
		return kind != "whole refunds" || t.taken[p.Invoice()] == 0
	})
	if t == nil {
		return
	}
	r := &refundRequest{trader: t, payment: p, amount: t.smallPart(d)}
	r.Terms = billing.RefundTerms{Target: billing.Target{Invoice: p.Invoice()}, KeepCredit: true}
	r.Terms.Amount = new(t.typed(r.amount))
	switch {
	case kind == "whole refunds":
		r.Terms.Amount = nil
		r.amount = p.Amount
		t.taken[p.Invoice()] = t.amount
	case kind == "payouts of credit" && s.credit(t, p.Invoice(), r.amount):
		r.Terms.KeepCredit = false
		r.payout = r.amount
	case kind == "payouts of credit" || !t.take(p.Invoice(), r.amount):
		return
	}
	r.Account = t.id
	r.RequestID = s.newRequestID()
	r.SendAgain = true // the operator knows that no restore has lost it
	t.forgiven += r.amount - r.payout
	s.tally[kind]++
	s.note(t.subscription, fmt.Sprintf("%s %s: %d of %s", r.RequestID, kind, r.amount, p.Invoice()))
	s.refundInTrouble(d, r, len(s.refunds))
	s.refunds = append(s.refunds, r)
	s.seeRecorded(r)
}

func (s *simulation) refundInTrouble(d dice, r *refundRequest, turn int) {
	defer s.network.spoilRefund(nil)
	spoil := func(name string, fault stripesim.Fault, delay time.Duration) {
		s.network.spoilRefund(&refundFault{fault, delay})
		s.sendRefund(r)
		s.tally[name] += oneIf(s.network.spoilRefund(nil) == nil)
	}
	switch turn % 7 {
	case 0:
		spoil("refunds with a lost reply", stripesim.LoseReply(), 0)
	case 1:
		delay := time.Duration(d.between(30, 119)) * time.Hour
		spoil("refunds carried out days after a 500", stripesim.Stored500Later(delay), delay)
	case 2:
		spoil("refunds with a stored 500", pick(d, stripesim.Stored500(), stripesim.Stored500Executed()), 0)
	case 3:
		s.refundTwiceAtOnce(r)
	default:
		s.crashRefund(pick(d, point{d.between(1, 8), 0}, point{d.between(4, 8), d.between(1, 12)}), r)
	}
}

func (s *simulation) refundTwiceAtOnce(r *refundRequest) {
	var both sync.WaitGroup
	for _, j := range []*job.Job{s.job, s.operator} {
		both.Go(func() { _ = s.tryRefund(s.T.Context(), j, r.Refund) })
	}
	both.Wait()
	s.tally["refunds by two operators at once"]++
}

func (s *simulation) crashRefund(at point, r *refundRequest) {
	p := s.launch(at, func(ctx context.Context, j *job.Job) { _ = s.tryRefund(ctx, j, r.Refund) })
	if p.reached() {
		s.tally["crashes of a refund"]++
		p.kill()
		s.lapse(p)
	}
}

func (s *simulation) tryRefund(ctx context.Context, j *job.Job, request job.Refund) error {
	_, err := j.Refund(ctx, request)
	if isDefect(err) {
		s.T.Errorf("%s: the refund %s failed: %v", request.Account, request.RequestID, err)
	}
	return err
}

func (s *simulation) refundState(r *refundRequest) string {
	const query = `SELECT min(state) FROM refunds WHERE account_id = $1 AND request = $2`
	return s.Value(query, r.Account, r.RequestID)
}

// sendRefund runs the command. While Stripe may yet carry out a request that it answered with a 500, the ledger has
// to keep it from being made twice. The operator waits only if a crash has lost that answer.
func (s *simulation) sendRefund(r *refundRequest) {
	isInDoubt := s.network.mayYetRefund(r.RequestID, s.Sim.Now())
	state := s.refundState(r)
	if isInDoubt && state == "unknown" {
		return
	}
	request := r.Refund
	request.SendAgain = !isInDoubt
	s.tally["stalled refunds repeated"] += oneIf(state == "stalled")
	err := s.tryRefund(s.T.Context(), s.operator, request)
	r.isDone = err == nil || s.refundState(r) == "failed"
	s.note(r.trader.subscription, fmt.Sprintf("%s is run: %v", r.RequestID, err))
}

// seeRecorded repeats a request that the ledger does not have, before a run can spend the credit that it is for.
func (s *simulation) seeRecorded(r *refundRequest) {
	if s.refundState(r) == "" {
		s.network.set(0, false)
		s.sendRefund(r)
	}
}

func (s *simulation) repeatRefunds() {
	for _, r := range where(s.refunds, func(r *refundRequest) bool { return !r.isDone }) {
		s.sendRefund(r)
	}
}

// repeatLostRefunds follows a restore. It repeats the requests since the backup, and those that it has as unfinished.
func (s *simulation) repeatLostRefunds(known int) {
	for i, r := range s.refunds {
		if i >= known || !slices.Contains([]string{"succeeded", "failed"}, s.refundState(r)) {
			s.tally["refunds repeated after a restore"]++
			r.isDone = false
			s.sendRefund(r)
		}
	}
}

// refundInDashboard leaves out the payments that biller refunds. There, a refund may pay out what a failed one left.
func (s *simulation) refundInDashboard(d dice) {
	t, p := s.refundable(d, func(t *trader, p stripesim.Payment) bool { return t.taken[p.Invoice()] == 0 })
	if t == nil {
		return
	}
	amount := t.smallPart(d)
	_, err := s.Sim.Refund(p.Charge, amount)
	s.Must(err)
	t.taken[p.Invoice()] = t.amount
	t.forgiven += amount
	s.tally["refunds of traders in the Dashboard"]++
	s.note(t.subscription, fmt.Sprintf("the Dashboard refunds %d of %s", amount, p.Invoice()))
}

// failRefund has the bank send back a recent refund of a small part, which then is credit.
func (s *simulation) failRefund(d dice) {
	small := where(s.refunds, func(r *refundRequest) bool { return r.isDone && r.Terms.Amount != nil })
	if len(small) == 0 {
		return
	}
	r := pick(d, small[max(0, len(small)-3):]...)
	for _, made := range s.Sim.Refunds() {
		if made.Metadata["biller_request"] == r.RequestID && s.Sim.FailRefund(made.ID) == nil {
			s.tally["refunds that failed later"]++
			s.note(r.trader.subscription, r.RequestID+" fails")
		}
	}
}

// refundFault is a fault of a refund, and how long Stripe then takes to carry that out.
type refundFault struct {
	stripesim.Fault
	delay time.Duration
}

// spoilRefund sets the fault of the next refund, and returns the last one unless that has struck.
func (n *network) spoilRefund(next *refundFault) (unused *refundFault) {
	n.mu.Lock()
	defer n.mu.Unlock()
	unused = n.refundFault
	n.refundFault = next
	return unused
}

// faultOfRefund replaces the faults that are thrown at random. A gateway that repeats a refund under a key of its own
// makes two, whatever biller does.
func (n *network) faultOfRefund(d dice, r stripesim.Request) stripesim.Fault {
	if f := n.refundFault; f != nil {
		n.refundFault = nil
		n.refundsDue[r.Params.Get("metadata[biller_request]")] = r.Time.Add(f.delay)
		return f.Fault
	}
	if d.IntN(1000) >= n.perMille && !n.down {
		return stripesim.Fault{}
	}
	n.spoiled++
	return pick(d, stripesim.DropRequest(), stripesim.LoseReply(), stripesim.BadGateway(), stripesim.EmptyOK(),
		stripesim.DeliverTwice())
}

// mayYetRefund is what Stripe's support would say of a request.
func (n *network) mayYetRefund(requestID string, now time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.refundsDue[requestID].After(now)
}
