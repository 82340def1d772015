package document

import (
	"math/big"
)

// unitOfCount is the UN's code for "one", a unit that measures nothing in particular.
const unitOfCount = "C62"

func (d *Document) ublLines(items []item, category ublCategory) []ublLine {
	category.GroundCode, category.Ground = "", "" // these belong to the breakdown alone
	lines := make([]ublLine, len(items))
	for i := range items {
		it := &items[i]
		lines[i] = ublLine{
			ID:     i + 1,
			Net:    amountIn(d.Currency, it.net),
			Period: it.days.ubl(),
			Item:   ublItem{it.name, category},
		}
		d.addPrice(&lines[i], it)
	}
	return lines
}

// addPrice gives a line a quantity and a price that come to its net amount. A price is never negative.
func (d *Document) addPrice(l *ublLine, it *item) {
	quantity := it.quantity
	if d.costsListPrice(it) {
		l.Price.Amount = ublAmount{d.Currency.Code(), string(it.unit)}
		l.Flat = d.flatCharge(it)
	} else {
		// The line is prorated, has had its tax taken out, or has no price. Dividing would round, so the price is that
		// of the whole quantity.
		quantity = magnitude(quantity)
		if quantity.IsZero() {
			quantity = "1"
		}
		l.Price.Amount = amountIn(d.Currency, max(it.net, -it.net))
		if quantity != "1" {
			l.Price.Per = &ublQuantity{unitOfCount, string(quantity)}
		}
		if it.net < 0 {
			quantity = negated(quantity)
		}
		l.Note = d.listPriceNote(it)
	}
	if d.Corrects == nil {
		l.Invoiced = &ublQuantity{unitOfCount, string(quantity)}
	} else {
		l.Credited = &ublQuantity{unitOfCount, string(quantity)}
	}
}

// costsListPrice reports whether the agreed prices come to the net amount, to the nearest hundredth.
func (d *Document) costsListPrice(it *item) bool {
	if it.unit == "" || it.unit.IsNegative() || decimalsOf(it.flat) > ublDecimals || d.includesTax() {
		return false
	}
	difference := it.listAmount()
	difference.Sub(difference, major(it.net, d.Currency))
	return difference.Abs(difference).Cmp(big.NewRat(1, 200)) <= 0
}

func (d *Document) flatCharge(it *item) *ublCharge {
	if it.flat.IsZero() {
		return nil
	}
	return &ublCharge{!it.flat.IsNegative(), "Flat amount", ublAmount{d.Currency.Code(), string(magnitude(it.flat))}}
}

// listPriceNote gives in words the agreed prices of a line that cannot have them as figures.
func (d *Document) listPriceNote(it *item) string {
	if it.unit == "" {
		return ""
	}
	price := "Unit price " + formatPrice(it.unit, d.Currency)
	if d.includesTax() {
		price += " including " + d.taxNoun()
	}
	return join(" · ", append([]string{price}, d.priceNotes(it)...)...)
}
