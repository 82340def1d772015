package pricing

import (
	"math/big"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Billed is what stands billed for one period.
type Billed struct {
	Start    calendar.Date
	Days     calendar.Date // how many its price was for
	Currency money.Currency
	Lines    []Line      // its price and its prorations, whether invoiced or waiting
	PaidBack money.Minor // what refunds and disputes have given the customer back of that
}

// Prorate is what the days [from, to) of the period cost on new terms, less what stands billed for them.
// Taking the old terms for that would credit a price that nobody paid, where it was set after the period opened.
func (b *Billed) Prorate(t *Tariff, from, to calendar.Date) money.Minor {
	return b.settle(b.exactPrice(t, from, to), from, to)
}

// CreditUnused is the credit for the days [from, to), as a negative amount.
func (b *Billed) CreditUnused(from, to calendar.Date) money.Minor {
	return min(0, b.settle(new(big.Rat), from, to))
}

// settle rounds once. A credit is capped at what the customer owes for the period, or has paid and not had back.
func (b *Billed) settle(price *big.Rat, from, to calendar.Date) money.Minor {
	difference := new(big.Rat).Sub(price, b.exactlyBilled(from, to))
	if b.isProrated() && !exceedsHalf(difference, b.Currency) {
		return 0 // it is what rounding left over, and settling it would go back and forth by a cent
	}
	creditable := max(0, Sum(b.Lines)-b.PaidBack)
	return max(b.Currency.Round(difference), -creditable)
}

func (b *Billed) isProrated() bool {
	for _, line := range b.Lines {
		if line.Kind.Waits() {
			return true
		}
	}
	return false
}

// exactlyBilled spreads each line evenly over its days.
func (b *Billed) exactlyBilled(from, to calendar.Date) *big.Rat {
	sum := new(big.Rat)
	for _, line := range b.Lines {
		days := min(to, line.To) - max(from, line.From)
		if days > 0 {
			sum.Add(sum, share(line.Amount, days, line.To-line.From))
		}
	}
	return sum
}

// exactPrice prices the days [from, to) of the period, cycle by cycle.
func (b *Billed) exactPrice(t *Tariff, from, to calendar.Date) *big.Rat {
	sum := new(big.Rat)
	for day := from; day < to; {
		cycleStart, cycleEnd := t.Cycle(day)
		whole := t.PriceOf(cycleStart, cycleEnd).Base
		net := whole - t.discountOf(whole, max(b.Start, cycleStart))
		sum.Add(sum, share(net, min(to, cycleEnd)-day, cycleEnd-cycleStart))
		day = cycleEnd
	}
	if t.Coupon == "" {
		return sum
	}
	return b.lessCoupon(t.Catalog.Coupons[t.Coupon], sum, to-from)
}

// lessCoupon takes a coupon off the price of some days. An amount comes off once a period, evenly over its days.
func (b *Billed) lessCoupon(c *Coupon, price *big.Rat, days calendar.Date) *big.Rat {
	if c.AmountOff == "" {
		return price.Mul(price, big.NewRat(int64(Whole-c.PercentOff), int64(Whole)))
	}
	off := b.Currency.Exact(c.AmountOff)
	off.Mul(off, big.NewRat(int64(days), int64(max(days, b.Days))))
	if off.Cmp(price) >= 0 {
		return new(big.Rat)
	}
	return price.Sub(price, off)
}

// CostsTheSame reports whether two tariffs come to the same for the days [from, to) of the period.
func (b *Billed) CostsTheSame(one, other *Tariff, from, to calendar.Date) bool {
	return b.exactPrice(one, from, to).Cmp(b.exactPrice(other, from, to)) == 0
}

// PaidElsewhere stands in for the lines of the days [from, to), which another system billed. The terms are
// all that is known of their price.
func (t *Tariff) PaidElsewhere(from, to calendar.Date) []Line {
	var lines []Line
	for day := from; day < to; {
		_, cycleEnd := t.Cycle(day)
		end := min(to, cycleEnd)
		lines = append(lines, t.Lines(day, end, t.PriceOf(day, end))...)
		day = end
	}
	return lines
}

func share(amount money.Minor, days, of calendar.Date) *big.Rat {
	part := big.NewRat(int64(days), int64(of))
	return part.Mul(part, big.NewRat(int64(amount), 1))
}

func exceedsHalf(exact *big.Rat, c money.Currency) bool {
	return new(big.Rat).Abs(exact).Cmp(big.NewRat(int64(c.Step()), 2)) > 0
}
