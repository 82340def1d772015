package pricing

import (
	"fmt"
	"strings"

	"biller/internal/calendar"
)

// Catalog is the price list, or as much of it as some subscriptions need. The zero Catalog is empty.
type Catalog struct {
	Prices  map[string]*Price
	Coupons map[string]*Coupon
}

// Check returns a *FieldError if terms have an item or a coupon that they cannot have.
// The schema's trigger holds plain SQL to the same rules.
func (c Catalog) Check(t *Terms) error {
	if problem := c.couponProblem(t); problem != "" {
		return &FieldError{"coupon", problem}
	}
	items := t.Items.List()
	if len(items) > MaxItems {
		return &FieldError{"items", fmt.Sprintf("has more than %d items", MaxItems)}
	}
	priceOfMeter := map[string]string{}
	for _, item := range items {
		if problem := c.itemProblem(t, item); problem != "" {
			return &FieldError{"items", "has " + item.PriceID + ", which " + problem}
		}
		meter := c.Prices[item.PriceID].Meter
		if other := priceOfMeter[meter]; other != "" && meter != "" {
			const text = "has %s and %s, which would both bill the meter %s: remove one"
			return &FieldError{"items", fmt.Sprintf(text, other, item.PriceID, meter)}
		}
		priceOfMeter[meter] = item.PriceID
	}
	return nil
}

func (c Catalog) couponProblem(t *Terms) string {
	switch coupon := c.Coupons[t.Coupon]; {
	case t.Coupon == "":
		return ""
	case coupon == nil:
		return fmt.Sprintf("%.80q is not in the price list: add it with `biller apply`", t.Coupon)
	case coupon.Currency != "" && coupon.Currency != t.Currency:
		return fmt.Sprintf("%s is in %s, and the subscription in %s",
			t.Coupon, coupon.Currency.Code(), t.Currency.Code())
	default:
		return ""
	}
}

func (c Catalog) itemProblem(t *Terms, item Item) string {
	p := c.Prices[item.PriceID]
	switch {
	case p == nil:
		return "is not in the price list: add it with `biller apply`"
	case p.Currency != t.Currency:
		return fmt.Sprintf("is in %s, and the subscription in %s", p.Currency.Code(), t.Currency.Code())
	case !p.IsMetered() && p.Length() != t.Length():
		return fmt.Sprintf("is billed every %s, and the subscription every %s", p.Length(), t.Length())
	case p.IsMetered() && !p.Length().divides(t.Length()):
		return fmt.Sprintf("is metered by the %s, and that does not go evenly into the subscription's %s",
			p.Length(), t.Length())
	case p.IsMetered() && item.Quantity != 1:
		return "is metered, and so takes its quantity from usage"
	default:
		return ""
	}
}

// Metered returns the prices among some items that are for usage.
func (c Catalog) Metered(items Items) (prices []*Price) {
	for _, item := range items.List() {
		if p := c.Prices[item.PriceID]; p != nil && p.IsMetered() {
			prices = append(prices, p)
		}
	}
	return prices
}

// HasMeter reports whether any of some items is for usage.
func (c Catalog) HasMeter(items Items) bool {
	for word := range strings.FieldsSeq(string(items)) {
		id, _, _ := strings.Cut(word, ":")
		if p := c.Prices[id]; p != nil && p.IsMetered() {
			return true
		}
	}
	return false
}

// PriceOfMeter finds the price among some items that bills a meter. It is nil if there is none.
func (c Catalog) PriceOfMeter(items Items, meter string) *Price {
	for _, p := range c.Metered(items) {
		if p.Meter == meter {
			return p
		}
	}
	return nil
}

// Length is that of the price's interval.
func (p *Price) Length() Length { return lengthOf(p.Interval, p.IntervalCount) }

// WindowEnd is the day after the last of the metered price's window that holds d. A window is never longer than
// its period, which ends on periodEnd.
func (p *Price) WindowEnd(t *Terms, d, periodEnd calendar.Date) calendar.Date {
	if p.Length() == t.Length() {
		return periodEnd
	}
	_, end := p.Length().cycleFrom(t.EffectiveAnchor(), d)
	return min(end, periodEnd)
}
