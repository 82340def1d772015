package pricing

import (
	"errors"
	"fmt"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Patch names new values for some of a subscription's terms. A nil field is left as it is.
type Patch struct {
	DatedPatch
	Customer        *string         `json:"customer,omitempty"`
	PaymentMethod   *string         `json:"payment_method,omitempty"`
	Mandate         *string         `json:"mandate,omitempty"`
	Currency        *money.Currency `json:"currency,omitempty"`
	Start           *calendar.Date  `json:"start,omitempty"`
	TrialEnd        *calendar.Date  `json:"trial_end,omitempty"`
	NextBillingDate *calendar.Date  `json:"next_billing_date,omitempty"`
	Timezone        *string         `json:"timezone,omitempty"`
	CollectBy       *Collection     `json:"collection,omitempty"`
	NetDays         *int            `json:"net_days,omitempty"`
}

// DatedPatch is the part of a patch that sets a period's price and length, and so holds from a day on.
// The other terms say who pays and when billing begins, and only their latest values count.
type DatedPatch struct {
	Amount        *money.Major       `json:"amount,omitempty"`
	Quantity      *int64             `json:"quantity,omitempty"`
	Discount      *Percent           `json:"discount_percent,omitempty"`
	DiscountUntil *calendar.Date     `json:"discount_until,omitempty"`
	Interval      *calendar.Interval `json:"interval,omitempty"`
	IntervalCount *int               `json:"interval_count,omitempty"`
	Anchor        *calendar.Date     `json:"anchor,omitempty"`
	Plan          *string            `json:"plan,omitempty"`
	TaxIncluded   *bool              `json:"tax_included,omitempty"`
	Coupon        *string            `json:"coupon,omitempty"`
	Items         *Items             `json:"items,omitempty"` // the whole list

	// These concern one item, and leave the others. Without a quantity, an item keeps its own, or gets 1.
	SetItem      *string `json:"item,omitempty"`
	ItemQuantity *int64  `json:"item_quantity,omitempty"`
	RemoveItem   *string `json:"remove_item,omitempty"`
}

// Names lists the prices and the coupon that the patch speaks of.
func (p *DatedPatch) Names() (items Items, coupon string) {
	set(&items, p.Items)
	set(&coupon, p.Coupon)
	for _, id := range []*string{p.SetItem, p.RemoveItem} {
		if id != nil && IsCatalogID(*id) {
			items = items.With(Item{PriceID: *id, Quantity: 1})
		}
	}
	return items, coupon
}

// IsDated reports whether the patch names dated terms alone.
func (p *Patch) IsDated() bool { return *p == Patch{DatedPatch: p.DatedPatch} }

// Over lays the patch over terms.
func (p *Patch) Over(t Terms) (Terms, error) {
	if p.Currency != nil && *p.Currency != t.Currency && p.Amount == nil {
		return t, errors.New("a new --currency needs its --amount")
	}
	if p.PaymentMethod != nil && *p.PaymentMethod != t.PaymentMethod {
		t.Mandate = "" // it belongs to the old method
	}
	set(&t.Customer, p.Customer)
	set(&t.PaymentMethod, p.PaymentMethod)
	set(&t.Mandate, p.Mandate)
	set(&t.Currency, p.Currency)
	set(&t.Start, p.Start)
	set(&t.TrialEnd, p.TrialEnd)
	set(&t.NextBillingDate, p.NextBillingDate)
	set(&t.Timezone, p.Timezone)
	set(&t.CollectBy, p.CollectBy)
	set(&t.NetDays, p.NetDays)
	return p.DatedPatch.Over(t)
}

// Over lays the patch over terms.
func (p *DatedPatch) Over(t Terms) (Terms, error) {
	if p.Amount != nil {
		amount, err := p.Amount.In(t.Currency)
		if err != nil {
			return t, fmt.Errorf("--amount in %s: %w", t.Currency.Code(), err)
		}
		t.Amount = amount
	}
	set(&t.Quantity, p.Quantity)
	set(&t.Discount, p.Discount)
	set(&t.DiscountUntil, p.DiscountUntil)
	set(&t.Interval, p.Interval)
	set(&t.IntervalCount, p.IntervalCount)
	set(&t.Anchor, p.Anchor)
	set(&t.Plan, p.Plan)
	set(&t.TaxIncluded, p.TaxIncluded)
	set(&t.Coupon, p.Coupon)
	set(&t.Items, p.Items)
	if p.RemoveItem != nil {
		t.Items = t.Items.Without(*p.RemoveItem)
	}
	return t, p.setItem(&t)
}

func (p *DatedPatch) setItem(t *Terms) error {
	if p.SetItem == nil {
		return nil
	}
	item, found := t.Items.Find(*p.SetItem)
	if !found {
		item = Item{PriceID: *p.SetItem, Quantity: 1}
	}
	set(&item.Quantity, p.ItemQuantity)
	err := firstBroken(
		rule{IsCatalogID(item.PriceID), "--price", MustBeCatalogID},
		rule{item.Quantity >= 0 && item.Quantity <= MaxItemQuantity, "--quantity", "must be between 0 and 999,999,999"},
	)
	if err == nil {
		t.Items = t.Items.With(item)
	}
	return err
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}
