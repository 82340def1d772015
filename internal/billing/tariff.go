package billing

import (
	"slices"

	"biller/internal/calendar"
	"biller/internal/pricing"
)

// Redemption is a period that had a coupon.
type Redemption struct {
	SubscriptionID string        `db:"subscription_id"`
	Coupon         string        `db:"coupon"`
	Start          calendar.Date `db:"period_start"`
}

// tariff is what some terms charge for a period that begins on start.
func (a *Account) tariff(terms pricing.Terms, start calendar.Date) *pricing.Tariff {
	if terms.Coupon != "" && a.hasUsedUp(terms.Coupon, start) {
		terms.Coupon = ""
	}
	return &pricing.Tariff{Terms: terms, Catalog: a.Catalog}
}

// tariffOn is that of a period which begins on a day.
func (a *Account) tariffOn(start calendar.Date) *pricing.Tariff {
	return a.tariff(a.termsOn(start), start)
}

// tariffToProrate is tariff for a period that is billed already. A coupon for a number of periods begins with the next
// one, since this one would not count among them. Until then the period keeps the coupon that it has.
func (a *Account) tariffToProrate(terms pricing.Terms, start calendar.Date) *pricing.Tariff {
	t := a.tariff(terms, start)
	if t.Coupon == "" || a.Catalog.Coupons[t.Coupon].Periods == 0 {
		return t
	}
	t.Coupon = a.termsOn(start - 1).Coupon // as for days that another system billed
	if p := a.periodOn(start); p != nil && p.Kind == Invoiced {
		own, _ := a.tariffOfUsage(&UsageWindow{PeriodStart: start})
		t.Coupon = own.Coupon
	}
	return t
}

// cyclePriceOn is the price of the whole cycle that holds a day.
func (a *Account) cyclePriceOn(terms pricing.Terms, d calendar.Date) cyclePrice {
	from, to := terms.Cycle(d)
	return cyclePrice{a.tariff(terms, from).PriceOf(from, to).Base, int(to - from)}
}

// hasUsedUp reports whether a coupon has covered all its periods before a day. One that was voided does not count.
func (a *Account) hasUsedUp(coupon string, before calendar.Date) bool {
	left := a.Catalog.Coupons[coupon].Periods
	if left == 0 {
		return false
	}
	for _, r := range a.Redemptions {
		p := a.periodOn(r.Start)
		stands := p == nil || p.Coupon == coupon && !p.isUnbilledOn(r.Start)
		if r.Coupon == coupon && r.Start < before && stands {
			left--
		}
	}
	return left <= 0
}

// redeem notes what a period is billed with.
func (a *Account) redeem(p *Period, t *pricing.Tariff) {
	p.Coupon = t.Coupon
	r := Redemption{a.ID, t.Coupon, p.Start}
	if t.Coupon != "" && !slices.Contains(a.Redemptions, r) {
		a.Redemptions = append(a.Redemptions, r)
	}
	a.noteBilled(t)
}

// noteBilled has the ledger keep a tariff's coupon, and its prices that are billed in advance, from ever changing.
func (a *Account) noteBilled(t *pricing.Tariff) {
	for _, item := range t.Items.List() {
		if p := a.Catalog.Prices[item.PriceID]; !p.IsMetered() {
			a.BilledPrices = append(a.BilledPrices, p)
		}
	}
	if t.Coupon != "" {
		a.BilledCoupons = append(a.BilledCoupons, a.Catalog.Coupons[t.Coupon])
	}
}

// redeemLostCoupon is for an edit that is entered again after a restore. A period that was adopted before it counts
// for the coupon of the present terms, if those explain what was paid.
func (a *Account) redeemLostCoupon(from calendar.Date) {
	for _, p := range a.Periods {
		inv := a.cycleInvoice(p.Start)
		if !a.pass.Halted() || p.Start < from || !inv.stands() {
			continue
		}
		tariff := a.tariffOn(p.Start)
		if tariff.Coupon != p.Coupon && tariff.PriceOf(inv.Start, inv.End).Net() == inv.price().Net() {
			a.redeem(p, tariff)
		}
	}
}
