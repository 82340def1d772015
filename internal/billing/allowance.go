package billing

import (
	"math"
	"sync"

	"biller/internal/money"
)

// Allowance is what a run may still send. It is safe for concurrent use.
type Allowance struct {
	mu      sync.Mutex
	periods int
	amounts money.Totals

	// A limit can fall inside one subscription's periods, which must not take the place of others in the plan.
	cutShort string
	cutAfter int
}

// NewAllowance has room for limit periods, or any number if that is 0, and for no money until Admit is called.
func NewAllowance(limit int) *Allowance {
	if limit == 0 {
		limit = math.MaxInt32
	}
	return &Allowance{periods: limit, amounts: money.Totals{}}
}

// Cap is the most that a run may send for the plan: a tenth more, in each currency.
func (plan *Plan) Cap() money.Totals {
	limits := money.Totals{}
	for currency, amount := range plan.Send.Amounts {
		limits[currency] = amount + amount/10
	}
	return limits
}

// Admit makes room for a plan.
func (al *Allowance) Admit(plan *Plan) {
	al.mu.Lock()
	defer al.mu.Unlock()
	for currency, amount := range plan.Cap() {
		al.amounts[currency] += amount
	}
	if plan.Full() {
		al.cutShort, al.cutAfter = plan.IDs[len(plan.IDs)-1], plan.LastFits
	}
}

// Periods is how many more periods there is room for.
func (al *Allowance) Periods() int {
	al.mu.Lock()
	defer al.mu.Unlock()
	return al.periods
}

func (al *Allowance) take(p *Period) bool {
	al.mu.Lock()
	defer al.mu.Unlock()
	if al.periods <= 0 || al.amounts[p.Currency] < p.Total || p.SubscriptionID == al.cutShort && al.cutAfter <= 0 {
		return false
	}
	al.add(p, -1)
	return true
}

func (al *Allowance) give(p *Period) {
	al.mu.Lock()
	defer al.mu.Unlock()
	al.add(p, +1)
}

func (al *Allowance) add(p *Period, sign int) {
	al.periods += sign
	al.amounts[p.Currency] += money.Minor(sign) * p.Total
	if p.SubscriptionID == al.cutShort {
		al.cutAfter += sign
	}
}
