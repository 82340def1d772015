// Package pricing has a subscription's terms, and the cycles and prices that follow from them.
// It has no clock and does no I/O.
package pricing

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Status is what the owner of a subscription wants done with it.
type Status string

// The statuses.
const (
	Active   Status = "active"
	Paused   Status = "paused"
	Canceled Status = "canceled"
)

// Collection is how a subscription's invoices are paid.
type Collection string

// The ways to collect.
const (
	Automatic  Collection = "automatic" // biller charges a payment method
	ByTransfer Collection = "transfer"  // the customer pays into the seller's bank account
)

// Percent is a percentage in hundredths: 1250 is 12.5%.
type Percent int64

// Whole is 100%.
const Whole Percent = 100_00

// ParsePercent reads a plain decimal such as "12.5".
func ParsePercent(text string) (Percent, error) {
	n, err := money.ParseDecimal(text, 2)
	return Percent(n), err
}

// String is the plain decimal that ParsePercent reads.
func (p Percent) String() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%02d", p/100, p%100), "0"), ".")
}

// MarshalJSON writes the percentage as a number.
func (p Percent) MarshalJSON() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Percent) UnmarshalJSON(text []byte) (err error) {
	*p, err = ParsePercent(string(text))
	return err
}

// Terms are a subscription as its owner states it: one row of an import, or of the public table.
type Terms struct {
	ID              string            `db:"id"                json:"id"`
	Customer        string            `db:"customer"          json:"customer"`
	PaymentMethod   string            `db:"payment_method"    json:"payment_method,omitempty"`
	Amount          money.Minor       `db:"amount"            json:"amount_minor"`
	Currency        money.Currency    `db:"currency"          json:"currency"`
	Interval        calendar.Interval `db:"interval"          json:"interval"`
	IntervalCount   int               `db:"interval_count"    json:"interval_count"`
	Start           calendar.Date     `db:"start"             json:"start"`
	TrialEnd        calendar.Date     `db:"trial_end"         json:"trial_end,omitempty"`
	NextBillingDate calendar.Date     `db:"next_billing_date" json:"next_billing_date,omitempty"`
	Anchor          calendar.Date     `db:"anchor"            json:"anchor,omitempty"`
	Timezone        string            `db:"timezone"          json:"timezone"`
	Quantity        int64             `db:"quantity"          json:"quantity"`
	Discount        Percent           `db:"discount_percent"  json:"discount_percent,omitempty"`
	DiscountUntil   calendar.Date     `db:"discount_until"    json:"discount_until,omitempty"`
	CancelAt        calendar.Date     `db:"cancel_at"         json:"cancel_at,omitempty"`
	Status          Status            `db:"status"            json:"status"`
	Plan            string            `db:"plan"              json:"plan,omitempty"`
	Mandate         string            `db:"mandate"           json:"mandate,omitempty"`
	Items           Items             `db:"items"             json:"items,omitempty"`
	Coupon          string            `db:"coupon"            json:"coupon,omitempty"`
	TaxIncluded     bool              `db:"tax_included" json:"tax_included"`
	CollectBy       Collection        `db:"collection" json:"collection"`
	NetDays         int               `db:"net_days" json:"net_days"` // to pay a transfer in
}

// DefaultTerms has the values of the columns that may be left out.
func DefaultTerms() Terms {
	return Terms{
		IntervalCount: 1, Timezone: "UTC", Quantity: 1, Status: Active,
		TaxIncluded: true, CollectBy: Automatic, NetDays: 30,
	}
}

// Limits of a subscription. The schema holds the same ones.
const (
	MaxTextLength    = 255
	MaxIntervalCount = 1000
	MaxNetDays       = 365
	MaxQuantity      = 1_000_000
	MaxPrice         = money.Minor(1e15) // amount × quantity
)

var firstDate, lastDate = calendar.NewDate(1970, 1, 1), calendar.NewDate(9999, 12, 31)

// FieldError says which column of a subscription, or which field of a price or a coupon, is wrong.
type FieldError struct {
	Column  string
	Problem string
}

func (e *FieldError) Error() string { return e.Column + " " + e.Problem }

// Validate returns a *FieldError for the first column that the schema would refuse. Catalog.Check does the rest.
func (t *Terms) Validate() error {
	_, currencyErr := money.ParseCurrency(string(t.Currency))
	_, zoneErr := calendar.Zone(t.Timezone)
	const inRange = "must be between 1970 and 9999"
	rules := [...]rule{
		{t.ID != "", "id", "is required"},
		{IsPlainText(t.ID), "id", MustBePlainText},
		{t.Customer != "", "customer", "is required"},
		{IsStripeID(t.Customer), "customer", "must be a Stripe ID such as cus_NffrFeUfNV2Hib"},
		{IsStripeID(t.PaymentMethod), "payment_method", "must be a Stripe ID such as pm_1MqLiJLkdIwHu7ix, or blank"},
		{IsStripeID(t.Mandate), "mandate", "must be a Stripe ID such as mandate_1MvojA2eZvKYlo2C, or blank"},
		{currencyErr == nil, "currency", mustBeCurrency},
		{t.Amount >= 0, "amount", notNegative},
		{t.Amount%t.Currency.Step() == 0, "amount", "is finer than Stripe can charge in this currency"},
		{t.Quantity >= 1 && t.Quantity <= MaxQuantity, "quantity", "must be between 1 and 1,000,000"},
		{t.Amount <= MaxPrice/money.Minor(max(t.Quantity, 1)), "amount", "is too large"},
		{isInterval(t.Interval), "interval", "must be day, week, month or year"},
		{t.IntervalCount >= 1 && t.IntervalCount <= MaxIntervalCount, "interval_count", "must be between 1 and 1,000"},
		{t.Start != 0, "start", "is required"},
		{isInRange(t.Start), "start", inRange},
		{isInRange(t.TrialEnd), "trial_end", inRange},
		{isInRange(t.NextBillingDate), "next_billing_date", inRange},
		{isInRange(t.Anchor), "anchor", inRange},
		{isInRange(t.DiscountUntil), "discount_until", inRange},
		{isInRange(t.CancelAt), "cancel_at", inRange},
		{cmp.Or(t.TrialEnd, t.Start) >= t.Start, "trial_end", "must not be before start"},
		{zoneErr == nil, "timezone", "must be an IANA time zone such as Europe/Paris"},
		{t.Discount >= 0 && t.Discount <= Whole, "discount_percent", "must be between 0 and 100"},
		{t.Status == Active || t.Status == Paused || t.Status == Canceled,
			"status", "must be active, paused or canceled"},
		{IsPlainText(t.Plan), "plan", MustBePlainText},
		{t.CollectBy == Automatic || t.CollectBy == ByTransfer, "collection", "must be automatic or transfer"},
		{t.NetDays >= 0 && t.NetDays <= MaxNetDays, "net_days", "must be between 0 and 365"},
		{t.Coupon == "" || IsCatalogID(t.Coupon), "coupon", MustBeCatalogID},
	}
	return firstBroken(rules[:]...)
}

func isInRange(d calendar.Date) bool { return d == 0 || d >= firstDate && d <= lastDate }

// MustBePlainText says what IsPlainText demands.
const MustBePlainText = "must be at most 255 characters, with no control character and no space at either end"

// IsPlainText reports whether s may be stored as an ID, a name or a description.
func IsPlainText(s string) bool {
	return utf8.ValidString(s) && utf8.RuneCountInString(s) <= MaxTextLength &&
		s == strings.TrimSpace(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// IsStripeID is strict because these IDs become part of a URL's path.
func IsStripeID(s string) bool {
	return len(s) <= MaxTextLength && !strings.ContainsFunc(s, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	})
}
