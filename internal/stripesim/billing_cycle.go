package stripesim

import (
	"cmp"
	"container/heap"
	"errors"
	"time"
)

var intervals = map[string]struct{ days, months int }{
	"day": {days: 1}, "week": {days: 7}, "month": {months: 1}, "year": {months: 12},
}

// addMonths keeps the time of day in UTC, and stops at the last day of a shorter month.
func addMonths(unix int64, months int) int64 {
	t := time.Unix(unix, 0).UTC()
	last := time.Date(t.Year(), t.Month()+time.Month(months)+1, 0, t.Hour(), t.Minute(), t.Second(), 0, time.UTC)
	return last.AddDate(0, 0, min(t.Day()-last.Day(), 0)).Unix()
}

// boundary is the instant n cycles from the anchor. Counting from there brings the 31st back after a short month.
func (sub *subscription) boundary(n int) int64 {
	p := sub.items[0].price
	step := intervals[p.Interval]
	n *= p.IntervalCount
	return addMonths(sub.anchor, n*step.months) + int64(n*step.days)*int64(day/time.Second)
}

// cycleAround is the whole billing cycle that holds an instant.
func (sub *subscription) cycleAround(at int64) (start, end int64) {
	n := int((at - sub.anchor) / (sub.boundary(1) - sub.anchor))
	for sub.boundary(n) > at {
		n--
	}
	for sub.boundary(n+1) <= at {
		n++
	}
	return sub.boundary(n), sub.boundary(n + 1)
}

// endOfPeriod is the end of the trial or of the cycle, unless the subscription is canceled before that.
func (sub *subscription) endOfPeriod(start int64) int64 {
	end := sub.trialEnd
	if start >= sub.trialEnd {
		_, end = sub.cycleAround(start)
	}
	return min(end, cmp.Or(sub.cancelAt, end))
}

// setAnchor puts an AnchorDay in the first month of the cycle that has such a day.
func (sub *subscription) setAnchor() error {
	const maxCycles = 48
	terms := sub.terms
	from := cmp.Or(terms.Anchor, terms.TrialEnd, terms.Start).UTC()
	sub.anchor = from.Unix()
	if terms.AnchorDay == 0 {
		return nil
	}
	p := sub.items[0].price
	for n := range maxCycles {
		months := n * p.IntervalCount * intervals[p.Interval].months
		t := from.AddDate(0, months, terms.AnchorDay-from.Day())
		if t.Day() == terms.AnchorDay && !t.Before(from) {
			sub.anchor = t.Unix()
			return nil
		}
	}
	return errors.New("no month of its cycle has the AnchorDay")
}

// periodEnds is a heap, since the agenda's sorted slice is too slow for a hundred thousand subscriptions.
// An entry whose period has since moved stays in it, and is skipped.
type periodEnds []periodEnd

type periodEnd struct {
	at  int64
	sub *subscription
}

func (h periodEnds) Len() int      { return len(h) }
func (h periodEnds) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *periodEnds) Push(e any)   { *h = append(*h, e.(periodEnd)) }

func (h periodEnds) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].at, h[j].at), cmp.Compare(h[i].sub.row, h[j].sub.row)) < 0
}

func (h *periodEnds) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (s *Sim) awaitPeriodEnd(sub *subscription) {
	heap.Push(&s.billing.periodEnds, periodEnd{sub.periodEnd, sub})
}

// SetBillingDelay makes Stripe late by d in renewing and ending subscriptions. Until then, a subscription shows the
// period that is over, and takes changes as though it were not. Periods, ended_at and invoices are dated as if
// Stripe had been on time; charges and events are dated when they happen.
func (s *Sim) SetBillingDelay(d time.Duration) {
	s.lock()
	defer s.mu.Unlock()
	s.billing.delay = d
	s.billing.delaySet = s.now
}

// closeNextPeriod closes the period that Stripe gets to first, and reports whether it gets to any by then.
func (s *Sim) closeNextPeriod(by time.Time) bool {
	b := &s.billing
	if len(b.periodEnds) == 0 {
		return false
	}
	next := b.periodEnds[0]
	due := timeOrZero(next.at).Add(b.delay)
	if due.Before(b.delaySet) {
		due = b.delaySet
	}
	if due.After(by) {
		return false
	}
	heap.Pop(&b.periodEnds)
	if next.sub.renews() && next.sub.periodEnd == next.at {
		s.now = due
		s.closePeriod(next.sub)
	}
	return true
}

func (s *Sim) closePeriod(sub *subscription) {
	inv := s.upcoming(sub, nil)
	s.change(sub, nil, func() {
		if inv != nil {
			s.issue(sub, inv)
		}
		switch stop := s.trialStop(sub); {
		case sub.endsWithPeriod(), stop == "cancel":
			sub.status = SubscriptionCanceled
			sub.canceledAt = cmp.Or(sub.canceledAt, sub.periodEnd)
			sub.endedAt = sub.periodEnd
		case stop == "pause":
			sub.status = SubscriptionPaused
		default:
			sub.periodStart = sub.periodEnd
			sub.periodEnd = sub.endOfPeriod(sub.periodStart)
			if sub.status == SubscriptionTrialing && sub.periodStart >= sub.trialEnd {
				sub.status = SubscriptionActive
			}
		}
	})
	if inv != nil {
		s.collect(inv)
	}
}

func (sub *subscription) endsWithPeriod() bool { return sub.cancelAt == sub.periodEnd }

// trialStop is cancel or pause if the trial will end so for want of a payment method, and otherwise empty.
func (s *Sim) trialStop(sub *subscription) string {
	behavior := sub.terms.TrialWithoutMethod
	if sub.status != SubscriptionTrialing || behavior == "create_invoice" || s.methodFor(sub) != "" {
		return ""
	}
	return behavior
}

func (s *Sim) methodFor(sub *subscription) string {
	customer, _ := s.customer(sub.payer.customerID)
	return cmp.Or(sub.method, sub.terms.DefaultSource, customer.DefaultMethod, customer.DefaultSource)
}

// collect tries once to charge an invoice that has just been issued.
func (s *Sim) collect(inv *invoice) {
	sub := inv.sub
	switch {
	case inv.status != "open":
		return
	case inv.due == 0:
		s.invoicePaid(inv)
		return
	case sub.terms.SendInvoice:
		return
	}
	inv.intent = &intent{
		amount: inv.due, currency: sub.currency, customer: sub.payer.customerID,
		description: "Subscription update", metadata: encodeMetadata(nil), invoice: inv,
	}
	s.addIntent(inv.intent)
	method := s.methodFor(sub)
	if method != "" && s.checkMethod(inv.intent, method) == nil {
		s.attempt(inv.intent, method, s.method(method))
	}
	if inv.intent.open() {
		s.invoiceFailed(inv)
	}
}

// invoicePaid and invoiceFailed take nil for a payment that is not Billing's. Only a subscription's latest invoice
// decides its status.
func (s *Sim) invoicePaid(inv *invoice) {
	if inv == nil {
		return
	}
	inv.status = "paid"
	if sub := inv.sub; sub.latest == inv && sub.status == SubscriptionPastDue {
		s.change(sub, nil, func() { sub.status = SubscriptionActive })
	}
}

func (s *Sim) invoiceFailed(inv *invoice) {
	if inv == nil {
		return
	}
	inv.status = "open"
	if sub := inv.sub; sub.latest == inv && sub.status == SubscriptionActive {
		s.change(sub, nil, func() { sub.status = SubscriptionPastDue })
	}
}
