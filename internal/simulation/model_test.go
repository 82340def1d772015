package simulation

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// The model says who owes what. It is written from the rules in the docs, and uses none of biller's code.

// day counts from 1970-01-01. Zero is none.
type day int

func dayOf(t time.Time) day {
	y, m, d := t.Date()
	return day(time.Date(y, m, d, 0, 0, 0, 0, time.UTC).Unix() / 86400)
}

func parseDay(text string) day {
	t, _ := time.Parse(time.DateOnly, text)
	return dayOf(t)
}

func (d day) utc() time.Time { return time.Unix(int64(d)*86400, 0).UTC() }

func (d day) String() string {
	if d == 0 {
		return ""
	}
	return d.utc().Format(time.DateOnly)
}

// begins finds the first instant of d by trying each quarter of an hour, which no change of clocks can fool.
func (d day) begins(zone *time.Location) time.Time {
	t := d.utc().Add(-14 * time.Hour)
	for _, step := range []time.Duration{4 * time.Hour, 15 * time.Minute} {
		for dayOf(t.Add(step).In(zone)) < d {
			t = t.Add(step)
		}
	}
	if dayOf(t.In(zone)) < d {
		t = t.Add(15 * time.Minute)
	}
	return t
}

type currency struct {
	code    string
	major   int64 // minor units in a major one
	step    int64 // every amount is a multiple of it
	minimum int64
}

// share is amount × part ÷ whole, rounded half up.
func (c currency) share(amount, part, whole int64) int64 {
	return (2*amount/c.step*part + whole) / (2 * whole) * c.step
}

type terms struct {
	customer, method string
	status           string
	zone             *time.Location

	currency         currency
	amount, quantity int64
	discount         int64 // hundredths of a percent
	interval         string
	count            int

	start, trialEnd, paidUntil, anchor, discountUntil, cancelAt day
}

func (t terms) firstBilled() day { return max(t.start, t.trialEnd, t.paidUntil) }

func (t terms) boundary(anchor day, n int) day {
	if days, ok := map[string]int{"day": 1, "week": 7}[t.interval]; ok {
		return anchor + day(n*t.count*days)
	}
	if t.interval == "year" {
		n *= 12
	}
	y, m, d := anchor.utc().Date()
	first := time.Date(y, m+time.Month(n*t.count), 1, 0, 0, 0, 0, time.UTC)
	return dayOf(first) + day(min(d, first.AddDate(0, 1, -1).Day())-1)
}

// cycle is the whole interval that holds d.
func (t terms) cycle(d day) (from, to day) {
	around := func(anchor, d day) (from, to day) {
		n := int(d-anchor) / int(t.boundary(anchor, 1)-anchor)
		for t.boundary(anchor, n) > d {
			n--
		}
		for t.boundary(anchor, n+1) <= d {
			n++
		}
		return t.boundary(anchor, n), t.boundary(anchor, n+1)
	}
	anchor := cmp.Or(t.anchor, t.trialEnd, t.start)
	if t.anchor == 0 && t.paidUntil > anchor {
		if from, _ := around(anchor, t.paidUntil); from != t.paidUntil {
			anchor = t.paidUntil
		}
	}
	return around(anchor, d)
}

// period is where the period from start ends, and what it costs before adjustments.
func (t terms) period(start day) (end day, price int64) {
	from, end := t.cycle(start)
	price = t.currency.share(t.amount*t.quantity, int64(end-start), int64(end-from))
	if t.discountUntil == 0 || start < t.discountUntil {
		price -= t.currency.share(price, t.discount, 100_00)
	}
	return end, price
}

func (t terms) ended(start day) bool { return t.cancelAt != 0 && start >= t.cancelAt }

func (t terms) voids(start day) bool { return t.status == "canceled" || t.ended(start) }

type version struct {
	terms
	since time.Time
}

// history is a subscription's terms, oldest first.
type history []version

// knownAt is each history that a ledger could have had at an instant: an edit made in that very
// instant may or may not have come first.
func (h history) knownAt(t time.Time) (histories []history) {
	for i, v := range h {
		if !v.since.After(t) && (i+1 == len(h) || !h[i+1].since.Before(t)) {
			histories = append(histories, h[:i+1])
		}
	}
	return histories
}

func (h history) latest() terms { return h[len(h)-1].terms }

// idle reports whether t is in a pause, a cancellation, or after an end that was taken back.
func (h history) idle(t time.Time) bool {
	status := h[0].status
	for i, v := range h[1:] {
		if !v.since.After(t) {
			status = v.status
		} else if was := h[i]; was.cancelAt != 0 && was.cancelAt != v.cancelAt && !was.cancelAt.begins(was.zone).After(t) {
			return true
		}
	}
	return status != "active"
}

// voided reports whether the period from start was ever given up, between its beginning and an instant.
func (h history) voided(start day, by time.Time) bool {
	for i, v := range h {
		if v.voids(start) && !v.since.After(by) && (i+1 == len(h) || h[i+1].since.After(start.utc().Add(-14*time.Hour))) {
			return true
		}
	}
	return false
}

// order is what operators have asked for one period. A request can lose its race with a payment.
type order struct {
	mayClose   []string // the states that it may be closed as
	mustClose  string   // the one that an operator has been told it is in
	mayCost    []int64
	overridden bool // an operator has been told that the terms' price no longer holds
}

type subscription struct {
	history
	adjustments int64 // the sum of its one-off charges and credits
	orders      map[day]order
}

// book is all that the ledger has been told, by subscription.
type book map[string]*subscription

func (b book) clone() book {
	copied := book{}
	for id, s := range b {
		copied[id] = &subscription{slices.Clone(s.history), s.adjustments, maps.Clone(s.orders)}
	}
	return copied
}
