package pricing

import (
	"biller/internal/calendar"
	"biller/internal/money"
)

// MonthlyPrice is what the whole cycle that holds a day comes to in a month, after discounts and without usage.
// If the terms include tax, it is taken out at taxPercent. A month is a twelfth of 365 days.
func (t *Tariff) MonthlyPrice(day calendar.Date, taxPercent money.Decimal) money.Minor {
	price := t.PriceOf(t.Cycle(day)).Net()
	if t.TaxIncluded {
		taxation := Taxation{TaxPercent: taxPercent}
		tax, _ := taxation.Split(price, t.Currency)
		price -= tax
	}
	length := t.Length()
	if length.months > 0 {
		return t.Currency.Share(price, 1, int64(length.months))
	}
	return t.Currency.Share(price, 365, 12*int64(length.days))
}
