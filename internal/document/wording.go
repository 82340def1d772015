package document

import (
	"cmp"
	"fmt"
	"math/big"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// buyer is the buyer with a name and a country, which every format needs and a customer may not have given.
func (d *Document) buyer() *pricing.Party {
	p := d.Buyer.Party
	p.Name = cmp.Or(p.Name, d.CustomerID)
	p.Country = cmp.Or(p.TaxCountry(), d.TaxCountry, d.Seller.Country)
	return &p
}

func hasVAT(country string) bool { return pricing.IsEUState(country) || country == "GB" }

// taxName is what the tax is called. Where none is charged, it is the seller's tax that does not apply.
func (d *Document) taxName() string {
	country := d.Seller.Country
	if d.Treatment == pricing.Taxed || d.Treatment == pricing.ReverseCharge {
		country = cmp.Or(d.TaxCountry, country)
	}
	if hasVAT(country) {
		return cmp.Or(d.TaxName, "VAT")
	}
	return cmp.Or(d.TaxName, "Tax")
}

// taxNoun is taxName for the middle of a sentence.
func (d *Document) taxNoun() string {
	if name := d.taxName(); name != "Tax" {
		return name
	}
	return "tax"
}

// taxLabel names the tax with its rate, and with its place unless that is the seller's country.
func (d *Document) taxLabel() string {
	if d.Treatment != pricing.Taxed {
		return d.taxName()
	}
	label := fmt.Sprintf("%s %s%%", d.taxName(), cmp.Or(d.TaxPercent, "0"))
	if d.TaxRegion != "" || (d.TaxCountry != "" && d.TaxCountry != d.Seller.Country) {
		label += " (" + join("-", d.TaxCountry, d.TaxRegion) + ")"
	}
	return label
}

// taxGround says why no tax is charged. It is empty for a document that has a rate.
func (d *Document) taxGround() string {
	switch d.Treatment {
	case pricing.Taxed:
		return ""
	case pricing.ReverseCharge:
		return "Reverse charge: the customer accounts for the " + d.taxNoun() +
			" (Article 196 of Directive 2006/112/EC)."
	case pricing.Exempt:
		return "Exempt from " + d.taxNoun() + ": the customer has tax-exempt status."
	default:
		return "Not subject to " + d.taxNoun() + "."
	}
}

// taxAtHome is the tax in the seller's currency, if the document must state it.
func (d *Document) taxAtHome() (tax money.Minor, isStated bool) {
	if d.ExchangeRate == "" || d.Currency == d.Seller.Currency {
		return 0, false
	}
	return d.Convert(d.Tax, d.Currency, d.Seller.Currency), true
}

func (d *Document) exchangeNote() string {
	tax, isStated := d.taxAtHome()
	if !isStated {
		return ""
	}
	home := d.Seller.Currency
	return fmt.Sprintf("%s in %s: %s, at 1 %s = %s %s.",
		d.taxName(), home.Code(), home.Format(tax), d.Currency.Code(), d.ExchangeRate, home.Code())
}

func (d *Document) inclusionNote() string {
	if !d.includesTax() {
		return ""
	}
	return "Unit prices and gross amounts include " + d.taxNoun() + "."
}

func (d *Document) reconstructionNote() string {
	if !d.Reconstructed {
		return ""
	}
	return "This invoice was reconstructed from its payment, after the original record was lost."
}

// balanceLabel says what Balance is.
func (d *Document) balanceLabel() string {
	switch {
	case d.Balance < 0:
		return "Credit applied"
	case d.Total < 0:
		return "Kept as credit"
	default:
		return "Earlier amount brought forward"
	}
}

// isPaidByTransfer reports whether the buyer has something to transfer.
func (d *Document) isPaidByTransfer() bool { return d.Corrects == nil && d.PayBy != 0 && d.Due() > 0 }

// terms says in a sentence or two what becomes of the money.
func (d *Document) terms() string {
	due := d.Currency.Format(d.Due())
	switch {
	case d.Corrects != nil:
		return fmt.Sprintf("%s is credited against invoice %s of %s.",
			d.Currency.Format(d.Total), d.Corrects.Number, longDate(d.Corrects.IssuedOn))
	case d.isPaidByTransfer():
		return fmt.Sprintf("Please transfer %s to our account by %s, quoting the reference.", due, longDate(d.PayBy))
	case d.Due() > 0:
		return due + " is charged to your saved payment method."
	case d.Total < 0:
		return "Nothing is due. The credit goes towards later invoices."
	default:
		return "Nothing is due."
	}
}

// priceNotes explain an amount that is not just the quantity times the unit price.
func (d *Document) priceNotes(it *item) (notes []string) {
	if !it.flat.IsZero() {
		notes = append(notes, "Includes a flat amount of "+formatPrice(magnitude(it.flat), d.Currency))
	}
	exact := it.listAmount()
	list := d.Currency.Round(exact.Mul(exact, d.Currency.Exact("1")))
	if list != it.amount && list != 0 {
		notes = append(notes, "Prorated from "+d.Currency.Format(list))
	}
	return notes
}

// netPriceNote gives the unit price without the tax that it includes, which the law wants to see.
// The net amount of a single whole unit says the same, so such a line gets none.
func (d *Document) netPriceNote(it *item) string {
	isOneUnit := it.quantity == "1" && it.unit.Rat().Cmp(major(it.amount, d.Currency)) == 0
	if !d.includesTax() || it.unit.IsZero() || isOneUnit {
		return ""
	}
	places := max(d.Currency.Decimals(), decimalsOf(it.unit)) + 2
	rounded, _ := new(big.Rat).SetString(d.withoutTax(it.unit.Rat()).FloatString(places))
	return "Net unit price " + formatPrice(money.DecimalOf(rounded), d.Currency)
}

// formatPrice puts a minus before the currency's sign, as Currency.Format does.
func formatPrice(price money.Decimal, currency money.Currency) string {
	if price.IsNegative() {
		return "-" + currency.FormatDecimal(negated(price))
	}
	return currency.FormatDecimal(price)
}

func longDate(day calendar.Date) string {
	if day == 0 {
		return ""
	}
	return day.UTC().Format("2 January 2006")
}

// String is "1 Mar – 31 Mar 2027", with both years if they differ.
func (s days) String() string {
	const withYear = "2 Jan 2006"
	first, last := s.first.UTC(), s.last.UTC()
	switch {
	case s.first == 0:
		return ""
	case s.first == s.last:
		return last.Format(withYear)
	case first.Year() == last.Year():
		return first.Format("2 Jan") + " – " + last.Format(withYear)
	default:
		return first.Format(withYear) + " – " + last.Format(withYear)
	}
}
