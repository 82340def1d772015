package stripesim

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

const (
	defaultPageSize = 10
	maxPageSize     = 100
)

type listPage[T object] struct {
	url  string
	data []T
	more bool
}

func (p listPage[T]) render(b []byte, v view) []byte {
	inner, _ := v.into("data")
	b = append(b, `{"object": "list", "data": [`...)
	for i, o := range p.data {
		if i > 0 {
			b = append(b, ',')
		}
		b = o.render(b, inner)
	}
	return fmt.Appendf(b, `], "has_more": %t, "url": "%s"}`, p.more, p.url)
}

// listQuery is what every list takes: a page size and a range of seconds.
type listQuery struct {
	limit       int
	first, last int64
}

func parseListQuery(c *call) (listQuery, *apiError) {
	q := listQuery{defaultPageSize, math.MinInt64, math.MaxInt64}
	for _, name := range []string{"limit", "created", "created[gt]", "created[gte]", "created[lt]", "created[lte]"} {
		if !c.Params.Has(name) {
			continue
		}
		n, err := strconv.ParseInt(c.Params.Get(name), 10, 64)
		if err != nil {
			return q, invalid("parameter_invalid_integer", name, "Invalid integer: %s", c.Params.Get(name))
		}
		switch name {
		case "limit":
			q.limit = int(min(max(n, 1), maxPageSize))
		case "created":
			q.first, q.last = n, n
		case "created[gt]":
			q.first = max(q.first, n+1)
		case "created[gte]":
			q.first = max(q.first, n)
		case "created[lt]":
			q.last = min(q.last, n-1)
		case "created[lte]":
			q.last = min(q.last, n)
		}
	}
	return q, nil
}

// finder looks objects up by ID.
type finder[T object] interface {
	find(id string) (T, bool)
}

// list answers with one page of the objects in from, newest first. from is all or part of the table t,
// in which cursors are looked up. keep filters the objects, unless it is nil.
func list[T object](c *call, t finder[T], from *timeline[T], keep func(T) bool) result {
	q, e := parseListQuery(c)
	if e != nil {
		return e.result()
	}
	window, e := beyondCursor(c, t, from.between(q.first, q.last))
	if e != nil {
		return e.result()
	}
	walk := slices.Backward(window)
	backwards := c.Params.Has("ending_before")
	if backwards {
		walk = slices.All(window)
	}
	p := listPage[T]{url: c.Path}
	for _, o := range walk {
		if keep != nil && !keep(o) {
			continue
		}
		if len(p.data) == q.limit {
			p.more = true
			break
		}
		p.data = append(p.data, o)
	}
	if backwards {
		slices.Reverse(p.data)
	}
	return ok(p)
}

func beyondCursor[T object](c *call, t finder[T], window []T) ([]T, *apiError) {
	for _, name := range []string{"starting_after", "ending_before"} {
		if !c.Params.Has(name) {
			continue
		}
		cursor, found := t.find(c.Params.Get(name))
		if !found {
			return nil, noSuch("object", name, c.Params.Get(name))
		}
		i, present := slices.BinarySearchFunc(window, cursor, byCreation)
		switch {
		case name == "starting_after":
			window = window[:i]
		case present:
			window = window[i+1:]
		default:
			window = window[i:]
		}
	}
	return window, nil
}

func read[T object](c *call, t finder[T], noun string) result {
	o, found := t.find(c.id)
	if !found {
		return notFound(noun, c.id)
	}
	return ok(o)
}

// matches reports whether the filter is absent or has this value.
func (c *call) matches(filter, value string) bool {
	return !c.Params.Has(filter) || c.Params.Get(filter) == value
}

func (c *call) matchesCharge(ch *charge) bool {
	return c.matches("charge", ch.id()) && c.matches("payment_intent", ch.intent.id())
}

func (s *Sim) readIntent(c *call) result      { return read(c, &s.intents, "payment_intent") }
func (s *Sim) readCharge(c *call) result      { return read(c, &s.charges, "charge") }
func (s *Sim) readRefund(c *call) result      { return read(c, &s.refunds, "refund") }
func (s *Sim) readDispute(c *call) result     { return read(c, &s.disputes, "dispute") }
func (s *Sim) readPayout(c *call) result      { return read(c, &s.payouts, "payout") }
func (s *Sim) readTransaction(c *call) result { return read(c, &s.transactions, "balance transaction") }

func (s *Sim) listIntents(c *call) result {
	id := c.Params.Get("customer")
	if id == "" {
		return list(c, &s.intents, &s.intents.timeline, nil)
	}
	if _, exists := s.customer(id); !exists && s.byCustomer[id] == nil {
		return noSuch("customer", "customer", id).result()
	}
	return list(c, &s.intents, s.byCustomer[id], nil)
}

func (s *Sim) listCharges(c *call) result {
	var intents []*intent
	switch {
	case c.Params.Has("payment_intent"):
		in, found := s.intents.find(c.Params.Get("payment_intent"))
		if !found {
			return noSuch("payment_intent", "payment_intent", c.Params.Get("payment_intent")).result()
		}
		intents = []*intent{in}
	case c.Params.Has("customer"):
		intents = s.byCustomer[c.Params.Get("customer")].oldestFirst()
	default:
		return list(c, &s.charges, &s.charges.timeline, nil)
	}
	var theirs timeline[*charge]
	for _, in := range intents {
		for ch := in.now.charge; ch != nil; ch = ch.previous {
			theirs.insert(ch)
		}
	}
	return list(c, &s.charges, &theirs, func(ch *charge) bool { return c.matches("customer", ch.intent.customer) })
}

func (s *Sim) listRefunds(c *call) result {
	return list(c, &s.refunds, &s.refunds.timeline, func(r *refund) bool { return c.matchesCharge(r.charge) })
}

func (s *Sim) listDisputes(c *call) result {
	return list(c, &s.disputes, &s.disputes.timeline, func(d *dispute) bool { return c.matchesCharge(d.charge) })
}

func (s *Sim) listPayouts(c *call) result { return list(c, &s.payouts, &s.payouts.timeline, nil) }

func (s *Sim) listTransactions(c *call) result {
	return list(c, &s.transactions, &s.transactions.timeline, func(t *transaction) bool {
		sourceMatches := !c.Params.Has("source") || (t.source != nil && c.matches("source", t.source.id()))
		payoutMatches := !c.Params.Has("payout") || (t.payout != nil && c.matches("payout", t.payout.id()))
		return c.matches("currency", t.currency) && c.matches("type", t.kind) && sourceMatches && payoutMatches
	})
}
