package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Timeline is all that a subscription's monthly recurring revenue (MRR) follows from. Each fact has the time at
// which it was recorded, so that nothing later changes the MRR at a cut-off.
type Timeline struct {
	AddedAt  time.Time
	History  pricing.History // never empty: a subscription that was not edited has one entry
	Arrears  []calendar.Span // while one of its periods was unpaid
	TaxRates []InvoicedRate  // oldest first
	Coupons  []CouponUse
	Invoiced InvoicedPeriod // for one day, as a check on the terms; zero if there is none
	Prices   *MonthlyPrices

	// A subscription that was migrated, or is held, has MRR before its first invoice. Until then it is taxed as
	// FirstBuyer is. That is nil where there is no such time, or no seller.
	FirstBuyer *pricing.Buyer

	priced  priceInputs // of the last price that was looked up, since most months repeat it
	monthly money.Minor
}

// InvoicedPeriod is a period's own price after discounts, as its invoice has it.
type InvoicedPeriod struct {
	IssuedAt   time.Time
	Start, End calendar.Date
	Price      money.Minor
}

// InvoicedRate is the rate of tax on a period's invoice. Customers and rates keep no history, and invoices do.
type InvoicedRate struct {
	IssuedAt time.Time
	Percent  money.Decimal
}

// CouponUse is a period that was billed with a coupon.
type CouponUse struct {
	Coupon   string
	Start    calendar.Date
	From, To time.Time // when it counted for the coupon; To is zero if it still does
}

// priceInputs are all that the price of a whole cycle follows from, once the discounts that have ended are dropped.
type priceInputs struct {
	amount        money.Minor
	quantity      int64
	discount      pricing.Percent
	intervalCount int
	taxIncluded   bool
	currency      money.Currency
	interval      calendar.Interval
	items         pricing.Items
	coupon        string
	taxPercent    money.Decimal
}

// MonthlyPrices works each monthly price out once, since a book has far fewer prices than subscriptions.
type MonthlyPrices struct {
	catalog pricing.Catalog
	taxes   *pricing.TaxRules
	known   map[priceInputs]money.Minor
}

// maxKnownPrices bounds the memory for a book in which every subscription has its own price.
const maxKnownPrices = 20_000

// NewMonthlyPrices returns the prices that follow from a price list and the rules of tax.
func NewMonthlyPrices(catalog pricing.Catalog, taxes *pricing.TaxRules) *MonthlyPrices {
	return &MonthlyPrices{catalog, taxes, map[priceInputs]money.Minor{}}
}

func (t *Timeline) monthlyPrice(terms *pricing.Terms, day calendar.Date, cutOff time.Time) money.Minor {
	inputs := priceInputs{
		terms.Amount, terms.Quantity, terms.Discount, terms.IntervalCount, terms.TaxIncluded, terms.Currency,
		terms.Interval, terms.Items, terms.Coupon, t.taxPercent(terms.Currency, day, cutOff),
	}
	if inputs == t.priced {
		return t.monthly
	}
	monthly, isKnown := t.Prices.known[inputs]
	if !isKnown {
		if len(t.Prices.known) == maxKnownPrices {
			clear(t.Prices.known)
		}
		tariff := pricing.Tariff{Terms: *terms, Catalog: t.Prices.catalog}
		monthly = tariff.MonthlyPrice(day, inputs.taxPercent)
		t.Prices.known[inputs] = monthly
	}
	t.priced, t.monthly = inputs, monthly
	return monthly
}

// MRR is a subscription's monthly recurring revenue, and whose it is. It is the zero MRR where there is none.
type MRR struct {
	Customer string
	Currency money.Currency
	Plan     string
	Amount   money.Minor
}

// MRROn is the MRR on a day, by what had been recorded before the cut-off.
func (t *Timeline) MRROn(day calendar.Date, cutOff time.Time) MRR {
	if !t.AddedAt.Before(cutOff) {
		return MRR{}
	}
	terms := t.termsOn(day, cutOff)
	if !isInPaidService(&terms, day) || t.wasUnpaid(cutOff) {
		return MRR{}
	}
	t.dropEndedDiscounts(&terms, day, cutOff)
	monthly := t.monthlyPrice(&terms, day, cutOff)
	if monthly == 0 {
		return MRR{}
	}
	return MRR{terms.Customer, terms.Currency, terms.Plan, monthly}
}

// InvoicedMRROn is MRROn with the price of the day's invoice in place of that of the terms. Where the two need not
// agree it is just MRROn.
func (t *Timeline) InvoicedMRROn(day calendar.Date, cutOff time.Time) MRR {
	terms := t.termsOn(day, cutOff)
	start, end := terms.Cycle(day)
	isEditedSince := slices.ContainsFunc(t.History, func(edit pricing.DatedTerms) bool {
		if edit.EffectiveOn > start {
			return edit.RecordedAt.Before(cutOff)
		}
		// Even one from after the cut-off counts: an adopted invoice has the edits that were entered again before it.
		return !edit.RecordedAt.Before(t.Invoiced.IssuedAt)
	})
	isWholeCycle := start == t.Invoiced.Start && end == t.Invoiced.End
	// An adopted payment may fill in days from before next_billing_date, at its own price. And how many periods a
	// coupon has covered may have changed since the invoice.
	isComparable := isWholeCycle && !isEditedSince && start >= terms.NextBillingDate && t.Coupons == nil
	if !isComparable || !t.AddedAt.Before(cutOff) || !isInPaidService(&terms, day) || t.wasUnpaid(cutOff) {
		return t.MRROn(day, cutOff)
	}
	terms.Amount, terms.Quantity = t.Invoiced.Price, 1
	terms.Discount, terms.Items, terms.Coupon = 0, "", ""
	return MRR{terms.Customer, terms.Currency, terms.Plan, t.monthlyPrice(&terms, day, cutOff)}
}

func (t *Timeline) termsOn(day calendar.Date, cutOff time.Time) pricing.Terms {
	if len(t.History) == 1 {
		return t.History[0].Terms
	}
	known := t.History.Before(cutOff)
	if len(known) == 0 {
		return t.History[0].Terms
	}
	return known.On(day, known[len(known)-1].Terms)
}

// isInPaidService includes the days before next_billing_date, which another system has billed.
func isInPaidService(terms *pricing.Terms, day calendar.Date) bool {
	hasBegun := day >= max(terms.Start, terms.TrialEnd)
	hasEnded := terms.CancelAt != 0 && day >= terms.CancelAt
	return terms.Status == pricing.Active && hasBegun && !hasEnded
}

func (t *Timeline) wasUnpaid(cutOff time.Time) bool {
	lastInstant := cutOff.Add(-time.Nanosecond)
	return slices.ContainsFunc(t.Arrears, func(span calendar.Span) bool { return span.Holds(lastInstant) })
}

// dropEndedDiscounts leaves the terms with the discount and the coupon that the day's cycle has, and with no end
// for them. So equal terms have an equal price, on whatever day.
func (t *Timeline) dropEndedDiscounts(terms *pricing.Terms, day calendar.Date, cutOff time.Time) {
	if terms.DiscountUntil == 0 && terms.Coupon == "" {
		return
	}
	start, _ := terms.Cycle(day)
	if !terms.HasDiscountFrom(start) {
		terms.Discount = 0
	}
	terms.DiscountUntil = 0
	if terms.Coupon != "" && t.accountAt(cutOff).hasUsedUp(terms.Coupon, start) {
		terms.Coupon = ""
	}
}

// accountAt has just enough of the account to count the periods of its coupons.
func (t *Timeline) accountAt(cutOff time.Time) *Account {
	a := &Account{}
	a.Catalog = t.Prices.catalog
	for _, use := range t.Coupons {
		hadEnded := !use.To.IsZero() && use.To.Before(cutOff)
		if use.From.Before(cutOff) && !hadEnded {
			a.Redemptions = append(a.Redemptions, Redemption{Coupon: use.Coupon, Start: use.Start})
		}
	}
	return a
}

func (t *Timeline) taxPercent(currency money.Currency, day calendar.Date, cutOff time.Time) money.Decimal {
	for _, rate := range slices.Backward(t.TaxRates) {
		if rate.IssuedAt.Before(cutOff) {
			return rate.Percent
		}
	}
	if t.FirstBuyer == nil {
		return ""
	}
	return t.Prices.taxes.For(t.FirstBuyer, currency, day, false).TaxPercent
}
