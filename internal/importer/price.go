package importer

import (
	"fmt"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// AmountIs says what a file's amount is the price of. Zero leaves it to the file.
type AmountIs uint8

// The readings of an amount beside a quantity.
const (
	Unit AmountIs = 1 << iota
	Total
)

// settleUnitPrice makes the amount the price of one unit, and refuses an export's row that can be read both ways.
// The terms are valid.
func (r *Row) settleUnitPrice(t *pricing.Terms) *Problem {
	if !r.has(colAmount) || r.OnlyCancels() || t.Quantity == 1 || t.Amount == 0 {
		return nil
	}
	export := r.file.layout.names.export
	isOpen := export != nil && export.mayBeTotal && r.file.options.AmountIs == 0
	switch {
	case r.file.options.AmountIs == Total:
		divideAmongUnits(t)
	case isOpen:
		return r.problem(colAmount, fmt.Sprintf("may be the price of one unit or of all %d: look at one of its "+
			"invoices, then pass --amount-is unit to charge %s, or --amount-is total to charge %s",
			t.Quantity, t.Currency.Format(t.Amount*money.Minor(t.Quantity)), t.Currency.Format(t.Amount)))
	}
	return nil
}

// divideAmongUnits keeps a total that does not divide evenly as one unit, since rounding would change the charge.
func divideAmongUnits(t *pricing.Terms) {
	units := money.Minor(t.Quantity)
	if t.Amount%(units*t.Currency.Step()) != 0 {
		t.Quantity = 1
		return
	}
	t.Amount /= units
}

// checkTotal refuses a row whose export gives a total other than amount × quantity, as it does for tiered prices
// and add-ons. The terms are valid.
func (r *Row) checkTotal(t *pricing.Terms) *Problem {
	export := r.file.layout.names.export
	if export == nil || export.total == "" || t.Status == pricing.Canceled {
		return nil
	}
	price := r.fields[colAmount]
	if r.fields[colAmountMinor] != nil {
		price = r.fields[colAmountMinor]
	}
	if price != nil && price.key == export.total && t.Quantity != 1 && r.file.options.AmountIs != Total {
		return r.problem(colQuantity, fmt.Sprintf("would multiply %s by %d, though that is a total: "+
			"pass --amount-is total", price.header, t.Quantity))
	}
	stated := r.extra(export.total)
	if isNull(colAmount, stated.text) {
		return nil
	}
	total, err := r.readLikePrice(stated, t.Currency)
	if err != nil {
		return r.refuse(stated, err.Error())
	}
	if total == t.Amount*money.Minor(t.Quantity) {
		return nil
	}
	return r.refuse(stated, fmt.Sprintf("is not the %d × %s that would be charged: "+
		"put the total in %s with a quantity of 1 or, if the total is wrong, pass --ignore %s",
		t.Quantity, t.Currency.Decimal(t.Amount), r.file.Header("amount"), shellWord(stated.field.header)))
}

// readLikePrice reads an export's other amounts in the units of its price.
func (r *Row) readLikePrice(e extra, in money.Currency) (money.Minor, error) {
	if r.fields[colAmountMinor] != nil {
		return r.file.readMinor(e.cell, in)
	}
	return r.file.readAmount(e.cell, in)
}

// checkMonthlyRevenue refuses a row whose monthly recurring revenue shows a coupon or an add-on that its price
// lacks. Agreement proves little: the figure leaves out tax and some coupons. The terms are valid.
func (r *Row) checkMonthlyRevenue(t *pricing.Terms) *Problem {
	export := r.file.layout.names.export
	months := monthsIn(t)
	if export == nil || export.monthly == "" || months == 0 || !r.isEarning(t) {
		return nil
	}
	stated := r.extra(export.monthly)
	if isNull(colAmount, stated.text) {
		return nil
	}
	revenue, err := r.readLikePrice(stated, t.Currency)
	if err != nil {
		return r.refuse(stated, err.Error())
	}
	price := t.Amount * money.Minor(t.Quantity)
	want := t.Currency.Share(price, int64(pricing.Whole-t.Discount), int64(pricing.Whole)*months)
	if max(revenue-want, want-revenue) <= t.Currency.Step() { // the other system may round the other way
		return nil
	}
	return r.refuse(stated, fmt.Sprintf("is not the %s a month that would be charged, as with a coupon or an add-on: "+
		"give the row its discount_percent or its full price or, if it has them, clear this cell or pass --ignore %s",
		t.Currency.Decimal(want), shellWord(stated.field.header)))
}

// monthsIn is the length of a period in months, or 0 if it is counted in days or weeks.
func monthsIn(t *pricing.Terms) int64 {
	perUnit := map[calendar.Interval]int64{calendar.Month: 1, calendar.Year: 12}
	return perUnit[t.Interval] * int64(t.IntervalCount)
}

// isEarning reports whether the row is in a paid period and will be billed for another. Others may show no revenue.
func (r *Row) isEarning(t *pricing.Terms) bool {
	isLastPeriod := t.CancelAt != 0 && t.CancelAt <= t.FirstBilledDay()
	return t.Status == pricing.Active && r.period.to != 0 && !r.isInTrial(t) && !isLastPeriod
}
