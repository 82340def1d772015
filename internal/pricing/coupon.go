package pricing

import (
	"cmp"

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
