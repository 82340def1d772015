package pricing

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"biller/internal/money"
	"biller/internal/property"
)

func TestTheRateIsTheBuyersOnTheDayOfIssue(t *testing.T) {
	from := property.Date
	rules := TaxRules{Seller: &Seller{Party: Party{Country: "DE"}, Currency: "eur"}, Rates: []TaxRate{
		{Country: "DE", From: from("2021-01-01"), Percent: "19"},
		{Country: "DE", From: from("2027-07-01"), Percent: "21"},
		{Country: "FR", From: from("2021-01-01"), Percent: "20"},
		{Country: "CA", From: from("2021-01-01"), Percent: "5"},
		{Country: "CA", Region: "QC", From: from("2027-01-01"), Percent: "14.975"},
	}}
	for _, c := range []struct {
		buyer Buyer
		on    string
		want  string
	}{
		{Buyer{}, "2027-06-30", "standard DE 19"},
		{Buyer{}, "2027-07-01", "standard DE 21"},
		{Buyer{Party: Party{Country: "DE", TaxID: "DE123456789"}}, "2027-03-01", "standard DE 19"},
		{Buyer{Party: Party{Country: "FR"}}, "2027-03-01", "standard FR 20"},
		{Buyer{Party: Party{Country: "IT"}}, "2027-03-01", "standard DE 19"},
		{Buyer{Party: Party{Country: "FR", TaxID: "FR12345678901"}}, "2027-03-01", "reverse_charge FR "},
		{Buyer{Party: Party{TaxID: "EL123456789"}}, "2027-03-01", "reverse_charge GR "},
		{Buyer{Party: Party{Country: "GB", TaxID: "GB123456789"}}, "2027-03-01", "none GB "},
		{Buyer{Party: Party{Country: "CA", Region: "qc"}}, "2027-03-01", "standard CA 14.975"},
		{Buyer{Party: Party{Country: "CA", Region: "QC"}}, "2026-03-01", "standard CA 5"},
		{Buyer{Party: Party{Country: "DE"}, TaxExempt: true}, "2027-03-01", "exempt DE "},
	} {
		got := rules.For(&c.buyer, "eur", from(c.on), false)
		if text := string(got.Treatment) + " " + got.TaxCountry + " " + string(got.TaxPercent); text != c.want {
			t.Errorf("%+v on %s is taxed as %q, want %q", c.buyer, c.on, text, c.want)
		}
	}
}

func TestTaxIsStatedInTheSellersCurrency(t *testing.T) {
	for _, c := range []struct {
		amount   money.Minor
		from, to money.Currency
		rate     money.Decimal
		want     money.Minor
	}{
		{1900, "usd", "eur", "0.92", 1748},
		{1900, "jpy", "eur", "0.0061", 1159},
		{1900, "eur", "jpy", "163.5", 3107},
		{1900, "kwd", "eur", "3", 570},
	} {
		if got := (&Taxation{ExchangeRate: c.rate}).Convert(c.amount, c.from, c.to); got != c.want {
			t.Errorf("%d %s are %d %s, want %d", c.amount, c.from, got, c.to, c.want)
		}
	}
}

var anyCurrency = rapid.SampledFrom([]money.Currency{"eur", "jpy", "isk", "kwd"})

var anyTaxation = rapid.Custom(func(t *rapid.T) *Taxation {
	percent := money.DecimalOf(big.NewRat(rapid.Int64Range(0, 30_000).Draw(t, "thousandths"), 1000))
	return &Taxation{TaxPercent: percent, TaxOnTop: rapid.Bool().Draw(t, "on top")}
})

func TestNetPlusTaxIsTheTotalAndOnlyOneIsRounded(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		currency, taxation := anyCurrency.Draw(t, "currency"), anyTaxation.Draw(t, "taxation")
		lines := money.Minor(rapid.Int64Range(-1e7, 1e7).Draw(t, "steps")) * currency.Step()
		tax, total := taxation.Split(lines, currency)
		net := total - tax
		rate := new(big.Rat).Quo(taxation.TaxPercent.Rat(), big.NewRat(100, 1))
		given, rounded, exact := net, tax, new(big.Rat).Mul(big.NewRat(int64(net), 1), rate)
		if !taxation.TaxOnTop {
			given, rounded = total, net
			exact.Quo(big.NewRat(int64(total), 1), rate.Add(rate, big.NewRat(1, 1)))
		}
		isNearest := !exceedsHalf(exact.Sub(exact, big.NewRat(int64(rounded), 1)), currency)
		if given != lines || !isNearest || tax%currency.Step() != 0 {
			t.Fatalf("lines of %d come to %d + %d = %d", lines, net, tax, total)
		}
	})
}

func TestAnInvoiceThatIsCreditedInAnyStepsNetsToZero(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		currency, taxation := anyCurrency.Draw(t, "currency"), anyTaxation.Draw(t, "taxation")
		step := int64(currency.Step())
		tax, total := taxation.Split(money.Minor(rapid.Int64Range(1, 1e5).Draw(t, "steps")*step), currency)
		var credited, creditedTax money.Minor
		for credited < total {
			amount := money.Minor(rapid.Int64Range(1, int64(total-credited)/step).Draw(t, "credit") * step)
			itsTax := TaxOfCredit(amount, credited, tax, total, currency)
			if itsTax < 0 || itsTax > amount {
				t.Fatalf("a credit of %d has %d of tax", amount, itsTax)
			}
			credited += amount
			creditedTax += itsTax
		}
		if creditedTax != tax {
			t.Fatalf("%d of tax is credited, of %d", creditedTax, tax)
		}
	})
}
