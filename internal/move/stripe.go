// Package move has the rules of a move from Stripe Billing: what a subscription comes to in biller's terms, whether
// the two next invoices agree, and which of the two systems bills the next period. It has no clock and does no I/O.
//
// One rule makes the hand-over safe: biller bills a subscription only once Stripe has ended it, by a cancellation that
// was biller's own. That fact lives at Stripe and is final there, so no crash or restore of the ledger can change it.
package move

import (
	"cmp"
	"strings"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Instant is one of Stripe's timestamps, in Unix seconds. Zero is none.
type Instant int64

// Time is the zero time for none.
func (i Instant) Time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.Unix(int64(i), 0).UTC()
}

// Day is in UTC, by which Stripe counts its cycles. It is zero for none.
func (i Instant) Day() calendar.Date {
	if i == 0 {
		return 0
	}
	return calendar.DateOf(i.Time(), time.UTC)
}

// Number is a decimal as Stripe wrote it, quoted or not. It never passes through a float.
type Number string

// UnmarshalJSON leaves null empty.
func (n *Number) UnmarshalJSON(text []byte) error {
	if string(text) != "null" {
		*n = Number(strings.Trim(string(text), `"`))
	}
	return nil
}

// Present stands for a field of which biller only needs to know whether it is set.
type Present bool

// UnmarshalJSON takes anything but null for true.
func (p *Present) UnmarshalJSON(text []byte) error {
	*p = string(text) != "null"
	return nil
}

// List is a list inside another object, of which Stripe sends the beginning.
type List[T any] struct {
	Data    []T  `json:"data"`
	HasMore bool `json:"has_more"`
}

// Subscription is one of Stripe Billing's, with its customer expanded.
type Subscription struct {
	ID       string         `json:"id"`
	Status   string         `json:"status"`
	Created  Instant        `json:"created"`
	Customer Customer       `json:"customer"`
	Currency money.Currency `json:"currency"`
	Items    List[Item]     `json:"items"`

	Start       Instant `json:"start_date"`
	TrialEnd    Instant `json:"trial_end"`
	Anchor      Instant `json:"billing_cycle_anchor"`
	PeriodStart Instant `json:"current_period_start"`
	PeriodEnd   Instant `json:"current_period_end"`

	Cancellation
	EndedAt Instant `json:"ended_at"`

	Discount  *Discount `json:"discount"`
	Discounts []Present `json:"discounts"`
	TaxRates  []TaxRate `json:"default_tax_rates"`

	CollectionMethod string `json:"collection_method"`
	DaysUntilDue     int    `json:"days_until_due"`
	PaymentMethod    string `json:"default_payment_method"`
	Source           string `json:"default_source"`

	AutomaticTax struct {
		Enabled bool `json:"enabled"`
	} `json:"automatic_tax"`
	Schedule        Present `json:"schedule"`
	PendingUpdate   Present `json:"pending_update"`
	PauseCollection Present `json:"pause_collection"`
	Thresholds      Present `json:"billing_thresholds"`
	ApplicationFee  Present `json:"application_fee_percent"`
	Transfer        Present `json:"transfer_data"`
	OnBehalfOf      Present `json:"on_behalf_of"`

	Metadata struct {
		Mark string `json:"biller_takes_over"` // see MarkKey
	} `json:"metadata"`

	ReadAt Instant `json:"-"` // on Stripe's clock
}

// Cancellation says when a subscription is to end, and when that was asked for.
type Cancellation struct {
	AtPeriodEnd bool    `json:"cancel_at_period_end"`
	CancelAt    Instant `json:"cancel_at"`
	CanceledAt  Instant `json:"canceled_at"`
}

// HasEnded reports whether Stripe will never renew it. That cannot be undone.
func (s *Subscription) HasEnded() bool {
	return s.Status == "canceled" || s.Status == "incomplete_expired"
}

// Renews reports whether Stripe will bill its next period, as things stand.
func (s *Subscription) Renews() bool {
	return !s.HasEnded() && !s.AtPeriodEnd && (s.CancelAt == 0 || s.CancelAt > s.PeriodEnd)
}

// IsCharged reports whether Stripe charges a payment method, and does not send an invoice.
func (s *Subscription) IsCharged() bool { return s.CollectionMethod != "send_invoice" }

// ownMethod is empty where Stripe falls back on the customer's, as biller does.
func (s *Subscription) ownMethod() string { return cmp.Or(s.PaymentMethod, s.Source) }

// Item is a price that a subscription has.
type Item struct {
	Price struct {
		ID        string    `json:"id"`
		Recurring Recurring `json:"recurring"`
	} `json:"price"`
	Quantity   int64     `json:"quantity"`
	TaxRates   []TaxRate `json:"tax_rates"`
	Discounts  []Present `json:"discounts"`
	Thresholds Present   `json:"billing_thresholds"`
}

// Recurring is how often a price is billed, and for what.
type Recurring struct {
	Interval      calendar.Interval `json:"interval"`
	IntervalCount int               `json:"interval_count"`
	UsageType     string            `json:"usage_type"`
	Aggregate     string            `json:"aggregate_usage"`
	Meter         string            `json:"meter"`
}

func (r *Recurring) isMetered() bool { return r.UsageType == "metered" }

// Price has its tiers and its product expanded. Amounts are in minor units, and may have decimals.
type Price struct {
	ID       string         `json:"id"`
	Currency money.Currency `json:"currency"`
	Nickname string         `json:"nickname"`
	Product  struct {
		Name string `json:"name"`
	} `json:"product"`
	Recurring  Recurring `json:"recurring"`
	UnitAmount Number    `json:"unit_amount_decimal"`
	TiersMode  string    `json:"tiers_mode"`
	Tiers      []struct {
		UpTo       int64  `json:"up_to"`
		UnitAmount Number `json:"unit_amount_decimal"`
		FlatAmount Number `json:"flat_amount_decimal"`
	} `json:"tiers"`
	Transform *struct {
		DivideBy int64  `json:"divide_by"`
		Round    string `json:"round"`
	} `json:"transform_quantity"`
}

// Discount is a coupon that a subscription or a customer has.
type Discount struct {
	Coupon Coupon  `json:"coupon"`
	End    Instant `json:"end"`
}

// Coupon shows AppliesTo only where it was read by itself.
type Coupon struct {
	ID         string         `json:"id"`
	Name       string         `json:"name"`
	Duration   string         `json:"duration"`
	AmountOff  money.Minor    `json:"amount_off"`
	PercentOff Number         `json:"percent_off"`
	Currency   money.Currency `json:"currency"`
	AppliesTo  Present        `json:"applies_to"`
}

// TaxRate is one that was made by hand.
type TaxRate struct {
	ID        string  `json:"id"`
	Created   Instant `json:"created"`
	Name      string  `json:"display_name"`
	Percent   Number  `json:"percentage"`
	Inclusive bool    `json:"inclusive"`
	Country   string  `json:"country"`
	State     string  `json:"state"`
}

// Customer has its tax IDs expanded.
type Customer struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Email   string `json:"email"`
	Address struct {
		Line1      string `json:"line1"`
		Line2      string `json:"line2"`
		PostalCode string `json:"postal_code"`
		City       string `json:"city"`
		State      string `json:"state"`
		Country    string `json:"country"`
	} `json:"address"`
	TaxIDs List[struct {
		Type  string `json:"type"`
		Value string `json:"value"`
	}] `json:"tax_ids"`
	TaxExempt string      `json:"tax_exempt"`
	Balance   money.Minor `json:"balance"`
	Discount  *Discount   `json:"discount"`

	Source          string `json:"default_source"`
	InvoiceSettings struct {
		PaymentMethod string `json:"default_payment_method"`
	} `json:"invoice_settings"`
}

// Invoice is an upcoming one, with all its lines.
type Invoice struct {
	Currency money.Currency `json:"currency"`
	Total    money.Minor    `json:"total"`
	Tax      money.Minor    `json:"tax"`
	Lines    List[Line]     `json:"lines"`
}

// Line is a line of an invoice.
type Line struct {
	ID        string      `json:"id"`
	Type      string      `json:"type"`
	Amount    money.Minor `json:"amount"`
	Proration bool        `json:"proration"`
	Period    struct {
		Start Instant `json:"start"`
		End   Instant `json:"end"`
	} `json:"period"`
	Price struct {
		Recurring Recurring `json:"recurring"`
	} `json:"price"`
	Discounts []struct {
		Amount money.Minor `json:"amount"`
	} `json:"discount_amounts"`
	Taxes []struct {
		Amount    money.Minor `json:"amount"`
		Inclusive bool        `json:"inclusive"`
	} `json:"tax_amounts"`
}

// Event is a change to a subscription.
type Event struct {
	ID      string  `json:"id"`
	Created Instant `json:"created"`
	Request struct {
		Key string `json:"idempotency_key"`
	} `json:"request"`
	Data struct {
		After struct {
			ID string `json:"id"`
			Cancellation
		} `json:"object"`
		// Before has a key for each field that changed.
		Before map[string]Present `json:"previous_attributes"`
	} `json:"data"`
}
