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
	Catalog  pricing.Catalog

	// A migrated subscription has MRR long before its first invoice. Until then it is taxed as MigratedBuyer is
	// by TaxRules. That is nil for any other subscription.
	MigratedBuyer *pricing.Buyer
	TaxRules      *pricing.TaxRules

	priced  priceInputs // of the last price that was worked out, since most months repeat it
	monthly money.Minor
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
	OpenedAt time.Time
	VoidedAt time.Time
}

type priceInputs struct {
	terms      pricing.Terms
	taxPercent money.Decimal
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
	inputs := priceInputs{terms, t.taxPercent(terms.Currency, day, cutOff)}
	if inputs != t.priced {
		tariff := pricing.Tariff{Terms: terms, Catalog: t.Catalog}
		t.monthly = tariff.MonthlyPrice(day, inputs.taxPercent)
		t.priced = inputs
	}
	if t.monthly == 0 {
		return MRR{}
	}
	return MRR{terms.Customer, terms.Currency, terms.Plan, t.monthly}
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
	a.Catalog = t.Catalog
	for _, use := range t.Coupons {
		wasVoided := !use.VoidedAt.IsZero() && use.VoidedAt.Before(cutOff)
		if use.OpenedAt.Before(cutOff) && !wasVoided {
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
	if t.MigratedBuyer == nil {
		return ""
	}
	return t.TaxRules.For(t.MigratedBuyer, currency, day, false).TaxPercent
}
