package stripesim

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// Price is a recurring price. Its amounts are decimals of the currency's
// smallest unit, such as "999" or "0.05".
type Price struct {
	ID, Nickname  string
	Product       string // prod_<the rest of the ID> unless set
	ProductName   string // the product's ID unless set
	Currency      string // usd unless set
	Interval      string // day, week, month or year; month unless set
	IntervalCount int    // 1 unless set

	UnitAmount      string            // of a price without tiers
	CurrencyOptions map[string]string // the unit amount in other currencies
	DivideBy        int64             // transform_quantity, if set
	RoundDown       bool              // what DivideBy leaves over is free

	Tiers  []Tier
	Volume bool // the tiers are volume tiers, not graduated ones

	Metered        bool
	AggregateUsage string // sum, max, last_during_period or last_ever; sum unless set
	Meter          string
}

// Tier is one tier of a price. The last has no UpTo, and an empty amount is null.
type Tier struct {
	UpTo                   int64
	UnitAmount, FlatAmount string
}

// Coupon takes either a percentage or an amount off.
type Coupon struct {
	ID, Name   string
	PercentOff string // such as "12.5"
	AmountOff  int64
	Currency   string   // of AmountOff; usd unless set
	Duration   string   // once, repeating or forever; repeating with Months, and otherwise once, unless set
	Months     int      // of a repeating coupon
	AppliesTo  []string // products; all unless set
}

// TaxRate is a manual tax rate.
type TaxRate struct {
	ID             string
	DisplayName    string // Tax unless set
	Percentage     string // such as "9.975"
	Inclusive      bool
	Country, State string
	Archived       bool // it is not active, but still applies where it is set
}

type taxRate struct {
	header
	TaxRate
}

// named holds objects whose IDs are chosen rather than computed.
type named[T object] struct {
	byID map[string]T
	timeline[T]
}

// next is the header of the object that is added next.
func (n *named[T]) next(created int64) header {
	return header{row: uint32(len(n.byID)), created: created}
}

func (n *named[T]) add(o T) {
	if n.byID == nil {
		n.byID = map[string]T{}
	}
	n.byID[o.id()] = o
	n.insert(o)
}

func (n *named[T]) find(id string) (T, bool) {
	o, found := n.byID[id]
	return o, found
}

var decimalPattern = regexp.MustCompile(`^(0|[1-9]\d*)(\.\d{1,12})?$`)

// AddPrice adds a price. Like coupons and tax rates, it never changes afterwards.
func (s *Sim) AddPrice(p Price) error {
	s.lock()
	defer s.mu.Unlock()
	p.Product = cmp.Or(p.Product, "prod_"+strings.TrimPrefix(p.ID, "price_"))
	p.ProductName = cmp.Or(p.ProductName, p.Product)
	p.Currency = strings.ToLower(cmp.Or(p.Currency, "usd"))
	p.Interval = cmp.Or(p.Interval, "month")
	p.IntervalCount = max(p.IntervalCount, 1)
	if p.Metered && p.Meter == "" {
		p.AggregateUsage = cmp.Or(p.AggregateUsage, "sum")
	}
	if p.ID == "" || s.billing.prices[p.ID] != nil || !p.valid() {
		return fmt.Errorf("the price %q is not new, or not one that Stripe would take", p.ID)
	}
	s.billing.prices[p.ID] = &p
	return nil
}

func (p *Price) valid() bool {
	if _, known := intervals[p.Interval]; !known {
		return false
	}
	if len(p.Tiers) == 0 {
		for _, amount := range p.CurrencyOptions {
			if !decimalPattern.MatchString(amount) {
				return false
			}
		}
		return decimalPattern.MatchString(p.UnitAmount)
	}
	var below int64
	for i, t := range p.Tiers {
		bounded := t.UpTo > below
		if i == len(p.Tiers)-1 {
			bounded = t.UpTo == 0
		}
		if !bounded || !decimalPattern.MatchString(cmp.Or(t.UnitAmount, t.FlatAmount)) ||
			!decimalPattern.MatchString(cmp.Or(t.FlatAmount, t.UnitAmount)) {
			return false
		}
		below = t.UpTo
	}
	return p.UnitAmount == "" && p.DivideBy == 0 && len(p.CurrencyOptions) == 0
}

// AddCoupon adds a coupon.
func (s *Sim) AddCoupon(c Coupon) error {
	s.lock()
	defer s.mu.Unlock()
	if c.Months > 0 {
		c.Duration = cmp.Or(c.Duration, "repeating")
	}
	c.Duration = cmp.Or(c.Duration, "once")
	if c.AmountOff > 0 {
		c.Currency = strings.ToLower(cmp.Or(c.Currency, "usd"))
	}
	takesOneThing := decimalPattern.MatchString(c.PercentOff) != (c.AmountOff > 0)
	hasDuration := (c.Duration == "repeating") == (c.Months > 0)
	if c.ID == "" || s.billing.coupons[c.ID] != nil || !takesOneThing || !hasDuration {
		return fmt.Errorf("the coupon %q is not new, or not one that Stripe would take", c.ID)
	}
	s.billing.coupons[c.ID] = &c
	return nil
}

// AddTaxRate adds a tax rate.
func (s *Sim) AddTaxRate(r TaxRate) error {
	s.lock()
	defer s.mu.Unlock()
	r.DisplayName = cmp.Or(r.DisplayName, "Tax")
	rates := &s.billing.taxRates
	if r.ID == "" || rates.byID[r.ID] != nil || !decimalPattern.MatchString(r.Percentage) {
		return fmt.Errorf("the tax rate %q is not new, or not one that Stripe would take", r.ID)
	}
	rates.add(&taxRate{rates.next(s.now.Unix()), r})
	return nil
}

// part is what one line of an invoice charges for an item.
type part struct {
	quantity int64
	amount   *big.Rat // not rounded yet
}

// parts prices a quantity: one part without tiers, and otherwise one for each tier that counts and one for its flat
// fee. The first tier counts even for a quantity of zero.
func (p *Price) parts(quantity int64, currency string) []part {
	if len(p.Tiers) == 0 {
		unit := cmp.Or(p.CurrencyOptions[currency], p.UnitAmount)
		return []part{{quantity, times(decimal(unit), p.packages(quantity))}}
	}
	var (
		parts []part
		below int64
	)
	for _, t := range p.Tiers {
		last := t.UpTo == 0 || quantity <= t.UpTo
		if p.Volume && !last {
			continue
		}
		units := quantity - below
		if !last {
			units = t.UpTo - below
		}
		parts = append(parts, part{units, times(decimal(t.UnitAmount), units)})
		if t.FlatAmount != "" {
			parts = append(parts, part{0, decimal(t.FlatAmount)})
		}
		if last {
			break
		}
		below = t.UpTo
	}
	return parts
}

func (p *Price) packages(quantity int64) int64 {
	switch {
	case p.DivideBy == 0:
		return quantity
	case p.RoundDown:
		return quantity / p.DivideBy
	}
	return (quantity + p.DivideBy - 1) / p.DivideBy
}

// decimal reads what decimalPattern has accepted. The empty string is zero.
func decimal(s string) *big.Rat {
	r, _ := new(big.Rat).SetString(cmp.Or(s, "0"))
	return r
}

func percent(s string) *big.Rat { return new(big.Rat).Quo(decimal(s), big.NewRat(100, 1)) }

func times(r *big.Rat, n int64) *big.Rat { return new(big.Rat).Mul(r, big.NewRat(n, 1)) }

// round goes to the nearest integer, and from a half away from zero.
func round(r *big.Rat) int64 {
	moved := new(big.Rat).Add(r, big.NewRat(int64(r.Sign()), 2))
	return new(big.Int).Quo(moved.Num(), moved.Denom()).Int64()
}
