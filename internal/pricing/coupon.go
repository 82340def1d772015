package pricing

import (
	"cmp"
	"math/big"
	"slices"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Coupon takes an amount or a percentage off what a period costs, its usage included.
type Coupon struct {
	ID         string         `json:"id"`
	Name       string         `json:"name,omitempty"`
	AmountOff  money.Decimal  `json:"amount_off,omitempty"` // in major units
	PercentOff Percent        `json:"percent_off,omitempty"`
	Currency   money.Currency `json:"currency,omitempty"`
	Periods    int            `json:"periods,omitempty"` // how many a subscription gets it for; zero is for good
}

// off is what the coupon takes off an amount, which is never more than all of it.
func (c *Coupon) off(amount money.Minor, currency money.Currency) money.Minor {
	if c.AmountOff != "" {
		return min(amount, currency.Round(currency.Exact(c.AmountOff)))
	}
	return currency.Share(amount, int64(c.PercentOff), int64(Whole))
}

func (c *Coupon) description() string {
	if c.PercentOff != 0 {
		return "Coupon " + cmp.Or(c.Name, c.ID) + ", " + c.PercentOff.String() + "% off"
	}
	return "Coupon " + cmp.Or(c.Name, c.ID)
}

// amountOff is zero unless the tariff has a coupon for an amount.
func (t *Tariff) amountOff() money.Minor {
	if t.Coupon == "" || t.Catalog.Coupons[t.Coupon].AmountOff == "" {
		return 0
	}
	return t.Currency.Round(t.Currency.Exact(t.Catalog.Coupons[t.Coupon].AmountOff))
}

// Prorated is the fee of a period, and what has become of it since it was invoiced.
type Prorated struct {
	Start, End  calendar.Date
	Fee         money.Minor // as invoiced, before discounts
	Changes     History     // that were prorated
	BilledUntil calendar.Date
}

// CouponToFee works out Charges.CouponToFee. As in a proration, each day takes at most its even share of the amount.
func (t *Tariff) CouponToFee(p Prorated) money.Minor {
	amount := t.amountOff()
	if amount == 0 {
		return 0
	}
	_, invoiced := t.reductions(p.Fee, p.Start)
	billed := Billed{Start: p.Start, Currency: t.Currency}
	days, until := p.End-p.Start, p.BilledUntil
	taken := new(big.Rat)
	for _, change := range slices.Backward(p.Changes) {
		if from := change.EffectiveOn; from < until {
			change.Coupon = ""
			fee := billed.exactPrice(&Tariff{Terms: change.Terms, Catalog: t.Catalog}, from, until)
			taken.Add(taken, slices.MinFunc([]*big.Rat{fee, share(amount, until-from, days)}, (*big.Rat).Cmp))
			until = from
		}
	}
	taken.Add(taken, share(invoiced, until-p.Start, days))
	return t.Currency.Round(taken) - invoiced
}
