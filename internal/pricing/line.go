package pricing

import (
	"biller/internal/calendar"
	"biller/internal/money"
)

// LineKind says what a line is for.
type LineKind string

// A period's own lines.
const (
	PriceLine    LineKind = "price"
	DiscountLine LineKind = "discount"
	// Difference is what an adopted payment had beyond the lines that the ledger could name.
	Difference LineKind = "difference"
)

// The lines that wait for an invoice.
const (
	OneOff     LineKind = "one_off"
	Proration  LineKind = "proration"   // new terms for the rest of a period
	UnusedDays LineKind = "unused_days" // credit for the rest of a period
	NewCycle   LineKind = "new_cycle"   // a cycle that begins again on the first day of a paid period

	Usage         LineKind = "usage"          // a tier of a window's usage, or a correction of the window
	UsageDiscount LineKind = "usage_discount" // what comes off that, or is held back of a credit
)

// IsUsage reports whether lines of this kind are for a window of usage.
func (k LineKind) IsUsage() bool { return k == Usage || k == UsageDiscount }

// Waits reports whether lines of this kind are made before their invoice is.
func (k LineKind) Waits() bool { return k != PriceLine && k != DiscountLine && k != Difference }

// Line is an amount, and the days of service [From, To) that it is for, if any.
type Line struct {
	Kind        LineKind      `db:"kind"`
	Description string        `db:"description"`
	Quantity    money.Decimal `db:"quantity"`
	UnitPrice   money.Minor   `db:"unit_minor"` // of the subscription's own amount: one unit for a whole cycle
	Amount      money.Minor   `db:"amount_minor"`
	PeriodStart calendar.Date `db:"period_start"` // of the period whose days these are
	From        calendar.Date `db:"service_start"`
	To          calendar.Date `db:"service_end"`

	// These are set where the line comes from the price list. The amounts are in major units, for a whole cycle.
	PriceID    string        `db:"price_id"`
	UnitAmount money.Decimal `db:"unit_amount"`
	FlatAmount money.Decimal `db:"flat_amount"`
}

// Sum adds lines up.
func Sum(lines []Line) (total money.Minor) {
	for i := range lines {
		total += lines[i].Amount
	}
	return total
}
