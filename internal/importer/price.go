package importer

import (
	"fmt"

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
	if !r.has(colAmount) || t.Quantity == 1 || t.Amount == 0 {
		return nil
	}
	export := r.file.layout.names.export
	isOpen := export != nil && export.mayBeTotal && r.file.options.AmountIs == 0
	switch {
	case r.file.options.AmountIs == Total:
		divideAmongUnits(t)
	case isOpen && t.Status != pricing.Canceled:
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
	read := r.file.readAmount
	if r.fields[colAmountMinor] != nil {
		price = r.fields[colAmountMinor]
		read = r.file.readMinor
	}
	if price != nil && price.key == export.total && t.Quantity != 1 && r.file.options.AmountIs != Total {
		return r.problem(colQuantity, fmt.Sprintf("would multiply %s by %d, though that is a total: "+
			"pass --amount-is total", price.header, t.Quantity))
	}
	stated := r.extra(export.total)
	if isNull(colAmount, stated.text) {
		return nil
	}
	total, err := read(stated.cell, t.Currency)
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
