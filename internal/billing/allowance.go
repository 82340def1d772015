package billing

import (
	"sync"

	"biller/internal/money"
)

// Allowance is what a run may still send. It is safe for concurrent use.
type Allowance struct {
	mu      sync.Mutex
	periods int
	amounts money.Totals
}

// NewAllowance has room for this many periods, and no money until Raise is called.
func NewAllowance(periods int) *Allowance {
	return &Allowance{periods: periods, amounts: money.Totals{}}
}

// RunCap is the most that a run may send for a plan: a tenth more, in each currency.
func RunCap(plan money.Totals) money.Totals {
	limits := money.Totals{}
	for currency, amount := range plan {
		limits[currency] = amount + amount/10
	}
	return limits
}

// Raise makes room for more money.
func (al *Allowance) Raise(by money.Totals) {
	al.mu.Lock()
	defer al.mu.Unlock()
	for currency, amount := range by {
		al.amounts[currency] += amount
	}
}

// Periods is how many more periods there is room for.
func (al *Allowance) Periods() int {
	al.mu.Lock()
	defer al.mu.Unlock()
	return al.periods
}

func (al *Allowance) take(currency money.Currency, amount money.Minor) bool {
	al.mu.Lock()
	defer al.mu.Unlock()
	if al.periods <= 0 || al.amounts[currency] < amount {
		return false
	}
	al.periods--
	al.amounts[currency] -= amount
	return true
}

func (al *Allowance) give(currency money.Currency, amount money.Minor) {
	al.mu.Lock()
	defer al.mu.Unlock()
	al.periods++
	al.amounts[currency] += amount
}
