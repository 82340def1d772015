package move

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"biller/internal/money"
	"biller/internal/pricing"
)

// Shelf has what a subscription names, at Stripe and in the ledger.
type Shelf struct {
	Prices  map[string]*Price // nil for one that Stripe does not have
	Coupon  *Coupon           // likewise; a deleted coupon goes on for those who have it
	Catalog pricing.Catalog
	Taxes   pricing.TaxRules
}

// CatalogNames lists the prices and coupons that the cases would have in the ledger's price list.
func CatalogNames(cases []*Case) (prices, coupons []string) {
	for _, c := range cases {
		for _, item := range c.Stripe.Items.Data {
			prices = append(prices, catalogID(item.Price.ID))
		}
		if coupon, periods := c.Stripe.Coupon(); coupon != nil {
			coupons = append(coupons, couponID(coupon, periods))
		}
	}
	return prices, coupons
}

// Offer is a subscription in biller's terms, with the part of the price list that those name.
type Offer struct {
	Terms   pricing.Terms
	Catalog pricing.Catalog
}

// express finds the terms on which biller would bill what Stripe would.
func (c *Case) express(shelf *Shelf, now time.Time) (*Offer, *Obstacle) {
	o := &Offer{
		Terms:   c.Stripe.calendarTerms(),
		Catalog: pricing.Catalog{Prices: map[string]*pricing.Price{}, Coupons: map[string]*pricing.Coupon{}},
	}
	o.Terms.CancelAt = c.wantedEnd().Day()
	if found := o.addItems(c.Stripe, shelf); found != nil {
		return nil, found
	}
	if found := cmp.Or(o.addCoupon(c.Stripe, shelf), o.addTax(c, &shelf.Taxes, now), o.checkDays(c)); found != nil {
		return nil, found
	}
	if err := cmp.Or(o.Terms.Validate(), o.Catalog.Check(&o.Terms)); err != nil {
		return nil, obstacle(Inexpressible, "its %s", err)
	}
	return o, nil
}

// calendarTerms are the terms without a price.
func (s *Subscription) calendarTerms() pricing.Terms {
	t := pricing.DefaultTerms()
	t.ID = s.ID
	t.Customer = s.Customer.ID
	t.PaymentMethod = s.ownMethod()
	t.Currency = s.Currency
	t.Start = s.Start.Day()
	t.Anchor = s.Anchor.Day()
	t.NextBillingDate = s.PeriodEnd.Day()
	if s.TrialEnd > s.Start {
		t.TrialEnd = s.TrialEnd.Day()
	}
	if len(s.Items.Data) > 0 {
		recurring := s.Items.Data[0].Price.Recurring
		t.Interval, t.IntervalCount = recurring.Interval, max(1, recurring.IntervalCount)
	}
	if !s.IsCharged() {
		t.CollectBy = pricing.ByTransfer
		t.NetDays = s.DaysUntilDue
	}
	return t
}

func (o *Offer) addItems(s *Subscription, shelf *Shelf) *Obstacle {
	var inAdvance []pricing.Item
	for _, item := range s.Items.Data {
		price, found := shelf.price(item.Price.ID, s.Currency)
		if found != nil {
			return found
		}
		if item.Quantity < 0 || item.Quantity > pricing.MaxItemQuantity {
			return obstacle(Inexpressible, "it has a quantity of %d", item.Quantity)
		}
		own := pricing.Item{PriceID: price.ID, Quantity: 1}
		if !price.IsMetered() {
			own.Quantity = item.Quantity
			inAdvance = append(inAdvance, own)
		}
		o.Catalog.Prices[price.ID] = price
		o.Terms.Items = o.Terms.Items.With(own)
		o.Terms.Plan = cmp.Or(o.Terms.Plan, price.Name)
	}
	if len(inAdvance) == 1 {
		o.makeOwnAmount(inAdvance[0])
	}
	return nil
}

// makeOwnAmount turns a plain price into the subscription's amount and quantity, as one made in biller would have it.
func (o *Offer) makeOwnAmount(item pricing.Item) {
	price := o.Catalog.Prices[item.PriceID]
	amount, err := price.Currency.Parse(string(price.UnitAmount))
	if err != nil || price.Model != pricing.PerUnit || item.Quantity < 1 || item.Quantity > pricing.MaxQuantity {
		return
	}
	o.Terms.Amount, o.Terms.Quantity = amount, item.Quantity
	o.Terms.Plan = price.Name
	o.Terms.Items = o.Terms.Items.Without(price.ID)
	delete(o.Catalog.Prices, price.ID)
}

func (shelf *Shelf) price(id string, currency money.Currency) (*pricing.Price, *Obstacle) {
	from := shelf.Prices[id]
	if from == nil {
		return nil, obstacle(Inexpressible, "Stripe does not show its price %s", id)
	}
	if from.Currency != currency {
		return nil, obstacle(Inexpressible, "its price %s is billed in one of its other currencies", id)
	}
	own := shelf.Catalog.Prices[catalogID(id)]
	price, err := expressPrice(from, own)
	if err != nil {
		return nil, obstacle(Inexpressible, "its price %s %s", id, err)
	}
	if own != nil && !chargesAlike(price, own) {
		return nil, obstacle(Difference, "the price list has another price with the ID %s", price.ID)
	}
	return cmp.Or(own, price), nil
}

// chargesAlike takes an amount of zero in a tier for one that is left out.
func chargesAlike(a, b *pricing.Price) bool {
	sameTier := func(x, y pricing.Tier) bool {
		return x.UpTo == y.UpTo && x.UnitAmount.Compare(y.UnitAmount) == 0 && x.FlatAmount.Compare(y.FlatAmount) == 0
	}
	withoutTiers := func(p pricing.Price) pricing.Price {
		p.Tiers = nil
		return p
	}
	return slices.EqualFunc(a.Tiers, b.Tiers, sameTier) && reflect.DeepEqual(withoutTiers(*a), withoutTiers(*b))
}

// maxCouponPeriods is a century of daily periods. A coupon that lasts longer is for good.
const maxCouponPeriods = 36_500

// Coupon is the one that the next period has, if any, and the number of periods that it has left. Zero is for good.
func (s *Subscription) Coupon() (coupon *Coupon, periods int) {
	discount := cmp.Or(s.Discount, s.Customer.Discount)
	switch {
	case discount == nil:
		return nil, 0
	case discount.Coupon.Duration == "once": // Stripe takes it away once it has been used
		return &discount.Coupon, 1
	case discount.End == 0:
		return &discount.Coupon, 0
	}
	terms := s.calendarTerms()
	timeOfDay := s.PeriodEnd.Time().Sub(terms.NextBillingDate.UTC())
	for day := terms.NextBillingDate; day.UTC().Add(timeOfDay).Before(discount.End.Time()); periods++ {
		if periods == maxCouponPeriods {
			return &discount.Coupon, 0
		}
		_, day = terms.Cycle(day)
	}
	if periods == 0 {
		return nil, 0
	}
	return &discount.Coupon, periods
}

// addCoupon refuses those that the next invoice would agree on, and a later one might not.
func (o *Offer) addCoupon(s *Subscription, shelf *Shelf) *Obstacle {
	from, periods := s.Coupon()
	if from == nil {
		return nil
	}
	coupon, err := expressCoupon(from, periods)
	if err != nil {
		return obstacle(Inexpressible, "its coupon %s %s", from.ID, err)
	}
	if found := adoptName(coupon, cmp.Or(shelf.Catalog.Coupons[coupon.ID], coupon)); found != nil {
		return found
	}
	o.Terms.Coupon = coupon.ID
	o.Catalog.Coupons[coupon.ID] = coupon

	whole := cmp.Or(shelf.Coupon, from)
	hasUsage := len(o.Catalog.Metered(o.Terms.Items)) > 0
	ownRunsOut := s.Discount != nil && s.Customer.Discount != nil && periods > 0
	return firstStanding(
		condition{bool(whole.AppliesTo) && hasUsage, Inexpressible, "its coupon is for some products only"},
		// Stripe gives an invoice's discount to the usage on it. biller gives usage the discount of its own period.
		condition{hasUsage && (periods > 0 || from.AmountOff != 0), Inexpressible,
			"it has usage, and a coupon that runs out or is for an amount"},
		condition{s.Discount == nil && from.Duration == "once", Inexpressible,
			"its customer has a coupon for whichever invoice comes next"},
		condition{ownRunsOut, Inexpressible, "its customer's coupon would follow its own"},
	)
}

// RefuseClashes keeps two offers from giving one ID to different coupons. A coupon cannot be edited at Stripe, so it
// is often deleted and made again under its ID, while earlier subscriptions keep the old one.
func RefuseClashes(cases []*Case) {
	first := map[string]*pricing.Coupon{}
	for _, c := range cases {
		if c.offer == nil || c.offer.Terms.Coupon == "" {
			continue
		}
		coupon := c.offer.Catalog.Coupons[c.offer.Terms.Coupon]
		first[coupon.ID] = cmp.Or(first[coupon.ID], coupon)
		c.Refuse(adoptName(coupon, first[coupon.ID]))
	}
}

// adoptName names a coupon as the one that has its ID already, unless they take off different amounts.
func adoptName(coupon, listed *pricing.Coupon) *Obstacle {
	coupon.Name = listed.Name
	if *coupon != *listed {
		return obstacle(Difference, "the price list has another coupon with the ID %s", coupon.ID)
	}
	return nil
}

// taxRates are those of each item.
func (s *Subscription) taxRates() (rates [][]TaxRate) {
	for _, item := range s.Items.Data {
		if len(item.TaxRates) > 0 {
			rates = append(rates, item.TaxRates)
		} else {
			rates = append(rates, s.TaxRates)
		}
	}
	return rates
}

// addTax compares the rates themselves, since an invoice for nothing, or for usage alone, would agree at any rate.
func (o *Offer) addTax(c *Case, rules *pricing.TaxRules, now time.Time) *Obstacle {
	s := c.Stripe
	rates := slices.CompactFunc(s.taxRates(), slices.Equal)
	if len(rates) > 1 || len(rates[0]) > 1 {
		return obstacle(Inexpressible, "it has more than one tax rate")
	}
	theirs := money.Decimal("0")
	paysTax := s.Customer.TaxExempt != "exempt" && s.Customer.TaxExempt != "reverse"
	for _, rate := range rates[0] {
		if rate.Inclusive && !paysTax {
			return obstacle(Inexpressible, "Stripe takes the included tax off its price, as its customer pays none")
		}
		o.Terms.TaxIncluded = rate.Inclusive
		if paysTax {
			theirs = rate.percent()
		}
	}
	taxation := rules.For(&c.Buyer, s.Currency, max(s.PeriodEnd.Day(), Instant(now.Unix()).Day()), false)
	ours := cmp.Or(taxation.TaxPercent, "0")
	switch {
	case ours.Compare(theirs) != 0 && rules.Seller == nil:
		return obstacle(Tax, "Stripe taxes it at %s%%: give the ledger a seller with `biller apply`", theirs)
	case ours.Compare(theirs) != 0:
		why := rules.Explain(&c.Buyer, s.PeriodEnd.Day()).Reason
		return obstacle(Tax, "Stripe taxes it at %s%%, and biller at %s%%: %s", theirs, ours, why)
	case rules.LacksExchangeRate(&taxation, s.Currency):
		return obstacle(Tax, "its tax needs an exchange rate for %s: add one with `biller apply`", s.Currency.Code())
	default:
		return nil
	}
}

// checkDays refuses a part of a cycle, which Stripe prices by the second and biller by the day.
func (o *Offer) checkDays(c *Case) *Obstacle {
	s := c.Stripe
	beginsCycle := func(at Instant) bool {
		from, _ := o.Terms.Cycle(at.Day())
		const secondsADay = 24 * 60 * 60
		return from == at.Day() && (at-s.PeriodEnd)%secondsADay == 0
	}
	end := c.wantedEnd()
	if end != 0 && end <= s.PeriodEnd {
		return nil // Stripe bills all that is left
	}
	return firstStanding(
		condition{!beginsCycle(s.PeriodEnd), Inexpressible, "its next period is only a part of a cycle"},
		condition{end != 0 && !beginsCycle(end), Inexpressible, "it is to end in the middle of a period"},
	)
}
