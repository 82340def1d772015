package pricing

import (
	"cmp"
	"math/big"
	"strings"

	"biller/internal/calendar"
	"biller/internal/money"
)

// TaxRate holds from a day on, for a country or for one of its regions.
type TaxRate struct {
	Country string        `db:"country"  json:"country"`
	Region  string        `db:"region"   json:"region,omitempty"`
	From    calendar.Date `db:"from_day" json:"from"`
	Percent money.Decimal `db:"percent"  json:"percent"`
	Name    string        `db:"name"     json:"name,omitempty"`
}

// ExchangeRate is what one unit of a currency is worth in the seller's, from a day on.
type ExchangeRate struct {
	Currency money.Currency `db:"currency" json:"currency"`
	From     calendar.Date  `db:"from_day" json:"from"`
	Rate     money.Decimal  `db:"rate"     json:"rate"`
}

// Treatment says why an invoice has the tax that it has. It is empty on a ledger that has no seller.
type Treatment string

// The treatments.
const (
	Taxed         Treatment = "standard"
	ReverseCharge Treatment = "reverse_charge" // the buyer accounts for the tax
	Exempt        Treatment = "exempt"
	Untaxed       Treatment = "none" // there is no rate for the buyer's country
)

// Taxation is how one invoice is taxed. All its lines have the same rate.
type Taxation struct {
	Treatment  Treatment     `db:"tax_treatment"`
	TaxCountry string        `db:"tax_country"` // whose rate it is, or else the buyer's
	TaxRegion  string        `db:"tax_region"`  // if the rate is a region's
	TaxPercent money.Decimal `db:"tax_percent"` // empty unless it is Taxed
	TaxName    string        `db:"tax_name"`
	TaxOnTop   bool          `db:"tax_on_top"` // its lines are net; otherwise they include the tax

	// ExchangeRate is set where there is tax in another currency than the seller's.
	ExchangeRate money.Decimal `db:"exchange_rate"`
}

// TaxRules are all that tax follows from beside the buyer. The zero TaxRules tax nothing.
type TaxRules struct {
	Seller        *Seller
	Rates         []TaxRate
	ExchangeRates []ExchangeRate
}

// For says how a buyer's invoice in a currency is taxed on its day of issue.
func (r *TaxRules) For(buyer *Buyer, currency money.Currency, on calendar.Date, onTop bool) Taxation {
	if r.Seller == nil {
		return Taxation{}
	}
	seller := r.Seller
	country := cmp.Or(buyer.TaxCountry(), seller.Country)
	t := Taxation{Treatment: Untaxed, TaxCountry: country, TaxOnTop: onTop}
	switch rate := r.rateFor(buyer, on); {
	case buyer.TaxExempt:
		t.Treatment = Exempt
	case buyer.TaxID != "" && IsEUState(country) && country != seller.Country:
		t.Treatment = ReverseCharge
	case rate != nil:
		t.Treatment = Taxed
		t.TaxCountry, t.TaxRegion, t.TaxPercent, t.TaxName = rate.Country, rate.Region, rate.Percent, rate.Name
	}
	if !t.TaxPercent.IsZero() && currency != seller.Currency {
		t.ExchangeRate = r.exchangeRate(currency, on)
	}
	return t
}

// LacksExchangeRate reports whether tax in a currency could not be stated in the seller's.
func (r *TaxRules) LacksExchangeRate(t *Taxation, currency money.Currency) bool {
	return !t.TaxPercent.IsZero() && r.Seller != nil && currency != r.Seller.Currency && t.ExchangeRate == ""
}

// rateFor takes the seller's own rate for a buyer whose country is unknown, and within the EU for one whose country
// has none.
func (r *TaxRules) rateFor(buyer *Buyer, on calendar.Date) *TaxRate {
	country := buyer.TaxCountry()
	atHome := r.rateAt(r.Seller.Country, r.Seller.Region, on)
	if country == "" {
		return atHome
	}
	rate := r.rateAt(country, buyer.Region, on)
	if rate == nil && IsEUState(country) && IsEUState(r.Seller.Country) {
		return atHome
	}
	return rate
}

// rateAt is the region's rate on a day, or else the country's.
func (r *TaxRules) rateAt(country, region string, on calendar.Date) *TaxRate {
	latest := func(region string) (found *TaxRate) {
		for i := range r.Rates {
			rate := &r.Rates[i]
			applies := rate.Country == country && strings.EqualFold(rate.Region, region) && rate.From <= on
			if applies && (found == nil || rate.From > found.From) {
				found = rate
			}
		}
		return found
	}
	return cmp.Or(latest(region), latest(""))
}

func (r *TaxRules) exchangeRate(currency money.Currency, on calendar.Date) money.Decimal {
	var found ExchangeRate
	for _, rate := range r.ExchangeRates {
		if rate.Currency == currency && rate.From <= on && rate.From >= found.From {
			found = rate
		}
	}
	return found.Rate
}

// Split returns the tax and the total of an invoice whose lines come to an amount. It rounds once: the tax where that
// is on top, and otherwise the net, of which the tax is the rest.
func (t *Taxation) Split(lines money.Minor, currency money.Currency) (tax, total money.Minor) {
	if t.TaxPercent.IsZero() {
		return 0, lines
	}
	if t.TaxOnTop {
		tax = currency.Scale(lines, t.TaxPercent, "100")
		return tax, lines + tax
	}
	net := currency.Scale(lines, "100", t.TaxPercent.Plus("100"))
	return lines - net, lines
}

// Convert states an amount in the seller's currency.
func (t *Taxation) Convert(amount money.Minor, from, to money.Currency) money.Minor {
	if from == to {
		return amount
	}
	exact := to.Exact(t.ExchangeRate)
	exact.Mul(exact, big.NewRat(int64(amount), 1))
	return to.Round(exact.Quo(exact, from.Exact("1")))
}

// TaxOfCredit is the tax in a credit note of an invoice, after earlier ones that came to credited. It rounds the sum of
// them all, so that an invoice which is credited in full, in any steps, nets to zero.
func TaxOfCredit(amount, credited, invoiceTax, invoiceTotal money.Minor, currency money.Currency) money.Minor {
	if invoiceTotal == 0 {
		return 0
	}
	taxOf := func(part money.Minor) money.Minor {
		exact := big.NewRat(int64(part), int64(invoiceTotal))
		return currency.Round(exact.Mul(exact, big.NewRat(int64(invoiceTax), 1)))
	}
	return taxOf(credited+amount) - taxOf(credited)
}
