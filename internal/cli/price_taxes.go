package cli

import (
	"cmp"
	"strings"

	"biller/internal/pricing"
	"biller/ledger/books"
)

func printTaxRules(p *page, rules books.TaxRules) {
	if rules.Seller == nil {
		return
	}
	printSeller(p, rules.Seller)
	if len(rules.TaxRates) > 0 {
		p.row()
		p.row("COUNTRY", "REGION", "FROM", "TAX", "NAME")
	}
	for _, r := range rules.TaxRates {
		p.row(r.Country, cmp.Or(r.Region, "-"), r.From.String(), string(r.Percent)+"%", cmp.Or(r.Name, "-"))
	}
	if len(rules.ExchangeRates) > 0 {
		p.row()
		p.row("CURRENCY", "FROM", "IN "+rules.Seller.Currency.Code())
	}
	for _, r := range rules.ExchangeRates {
		p.row(r.Currency.Code(), r.From.String(), string(r.Rate))
	}
}

func printSeller(p *page, s *pricing.ShownSeller) {
	p.row()
	p.linef("SELLER")
	printBuyer(p, &pricing.Buyer{Party: s.Party})
	printDetail(p, "currency", s.Currency.Code())
	printDetail(p, "iban", s.IBAN)
	printDetail(p, "bic", s.BIC)
	printDetail(p, "footer", strings.ReplaceAll(s.Footer, "\n", " / "))
	printDetail(p, "logo", s.Logo)
}
