package pricing

import (
	"cmp"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Tariff is a subscription's terms with the prices and the coupon that they name: all that a period's cost
// follows from. Its Coupon is empty for a period that the coupon no longer covers.
type Tariff struct {
	Terms
	Catalog Catalog
}

// Cost is what a period's days come to without usage, before and after the discount and the coupon.
type Cost struct {
	Base     money.Minor
	Discount money.Minor
}

// Net is the cost less the discount.
func (c Cost) Net() money.Minor { return c.Base - c.Discount }

// PriceOf is what the days [start, end) cost, as a part of the cycle that holds start.
func (t *Tariff) PriceOf(start, end calendar.Date) Cost {
	return t.priceWith(t.itemLines(start, end), start, end)
}

func (t *Tariff) priceWith(itemLines []Line, start, end calendar.Date) Cost {
	base := t.amountOf(start, end) + Sum(itemLines)
	discount, coupon := t.reductions(base, start)
	return Cost{base, discount + coupon}
}

// amountOf is the subscription's own amount for some days.
func (t *Terms) amountOf(start, end calendar.Date) money.Minor {
	from, to := t.Cycle(start)
	return t.Currency.Share(t.Amount*money.Minor(t.Quantity), int64(end-start), int64(to-from))
}

// itemLines prices the items that are billed in advance.
func (t *Tariff) itemLines(start, end calendar.Date) (lines []Line) {
	if t.Items == "" {
		return nil
	}
	from, to := t.Cycle(start)
	for _, item := range t.Items.List() {
		if p := t.Catalog.Prices[item.PriceID]; !p.IsMetered() {
			lines = append(lines, p.linesOfPart(money.WholeDecimal(item.Quantity), int64(end-start), int64(to-from))...)
		}
	}
	return lines
}

// reductions are what comes off the charges of a period that begins on start. The coupon takes of what the
// discount leaves, so together they are never more than the charges.
func (t *Tariff) reductions(charges money.Minor, start calendar.Date) (discount, coupon money.Minor) {
	discount = t.discountOf(charges, start)
	if t.Coupon != "" {
		coupon = t.Catalog.Coupons[t.Coupon].off(charges-discount, t.Currency)
	}
	return discount, coupon
}

// HasDiscountFrom reports whether the discount covers a period that begins on start.
func (t *Terms) HasDiscountFrom(start calendar.Date) bool {
	return t.DiscountUntil == 0 || start < t.DiscountUntil
}

func (t *Terms) discountOf(base money.Minor, start calendar.Date) money.Minor {
	if !t.HasDiscountFrom(start) {
		return 0
	}
	return t.Currency.Share(base, int64(t.Discount), int64(Whole))
}

// Charges are what a period has been billed, before discounts.
type Charges struct {
	Fee   money.Minor // on its own invoice
	Usage money.Minor

	// CouponToFee is how much more of a coupon's amount the fee takes since it was prorated. It may be negative.
	CouponToFee money.Minor
}

// reductionsOf leaves out what prorations have had of the coupon, and keeps that from the usage.
func (t *Tariff) reductionsOf(c Charges, start calendar.Date) (discount, coupon money.Minor) {
	charges := max(0, c.Fee+c.Usage)
	discount, coupon = t.reductions(charges, start)
	if c.CouponToFee != 0 {
		_, ofFee := t.reductions(c.Fee, start)
		usage := charges - discount - (c.Fee - t.discountOf(c.Fee, start))
		coupon = ofFee + max(0, min(usage, t.amountOff()-ofFee-c.CouponToFee))
	}
	return discount, coupon
}

// DiscountLines are what the discount and the coupon take off more charges of a period that begins on start and has
// had some already. So the charges come to the same in any number of steps. The lines have no days yet.
func (t *Tariff) DiscountLines(start calendar.Date, before, after Charges) (lines []Line) {
	discountBefore, couponBefore := t.reductionsOf(before, start)
	discount, coupon := t.reductionsOf(after, start)
	if discount != discountBefore {
		lines = append(lines, DiscountOf("Discount", discount-discountBefore))
	}
	if coupon != couponBefore {
		lines = append(lines, DiscountOf(t.Catalog.Coupons[t.Coupon].description(), coupon-couponBefore))
	}
	return lines
}

// DiscountOf is a line that takes an amount off.
func DiscountOf(description string, off money.Minor) Line {
	return Line{Kind: DiscountLine, Description: description, Quantity: "1", Amount: -off}
}

// Title names the subscription on an invoice.
func (t *Terms) Title() string { return cmp.Or(t.Plan, "Subscription") }

// Lines are those of the period [start, end) at a cost. One that is not the tariff's own has no items to show.
func (t *Tariff) Lines(start, end calendar.Date, cost Cost) (lines []Line) {
	own := Line{
		Kind: PriceLine, Description: t.Title(), Quantity: money.WholeDecimal(t.Quantity), UnitPrice: t.Amount,
		Amount: cost.Base,
	}
	hasCatalog := t.Items != "" || t.Coupon != ""
	lines = t.itemLines(start, end)
	switch {
	case hasCatalog && cost == t.priceWith(lines, start, end):
		own.Amount -= Sum(lines)
		if t.Amount != 0 || len(lines) == 0 {
			lines = append([]Line{own}, lines...)
		}
		lines = append(lines, t.DiscountLines(start, Charges{}, Charges{Fee: cost.Base})...)
	case cost.Discount != 0:
		lines = []Line{own, DiscountOf("Discount", cost.Discount)}
	default:
		lines = []Line{own}
	}
	for i := range lines {
		lines[i].PeriodStart, lines[i].From, lines[i].To = start, start, end
	}
	return lines
}
