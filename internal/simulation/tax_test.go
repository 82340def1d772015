package simulation

import (
	"math/big"
	"strings"
)

// This is the seller, and the part of the model that follows docs/tax.md.

// taxClass is a kind of customer. Its name ends the IDs of their subscriptions. All others are at home.
type taxClass struct {
	name, country, taxID string
	exempt               bool
}

var (
	atHome         = taxClass{name: "home", country: "DE"}
	abroad         = taxClass{name: "abroad", country: "AT"}
	reverseCharged = taxClass{name: "reverse", country: "FR", taxID: "FR12345678901"}
	exempt         = taxClass{name: "exempt", country: "DE", exempt: true}
)

// becomeSeller has every invoice taxed and numbered. The seller's own rate rises half way through.
func (s *simulation) becomeSeller() {
	s.rateRises = s.today() + day(*days/2)
	s.Exec(`INSERT INTO sellers (definition) VALUES ('{"name":"Acme GmbH","country":"DE","currency":"eur"}')`)
	s.Exec(`INSERT INTO tax_rates (country, from_day, percent)
		VALUES ('DE', '2020-01-01', 19), ('DE', $1, 21.5), ('AT', '2020-01-01', 20)`, s.rateRises.String())
	for _, c := range where(currencies, func(c currency) bool { return c.code != "eur" }) {
		s.Exec(`INSERT INTO exchange_rates VALUES ($1, '2020-01-01', 0.92) ON CONFLICT DO NOTHING`, c.code)
	}
}

// perMille is an account's rate on a day of issue.
func (s *simulation) perMille(account string, issued day) int64 {
	switch {
	case strings.HasSuffix(account, reverseCharged.name) || strings.HasSuffix(account, exempt.name):
		return 0
	case strings.HasSuffix(account, abroad.name):
		return 200
	case issued < s.rateRises:
		return 190
	default:
		return 215
	}
}

// taxed is the tax and the total of lines that come to an amount.
func (c currency) taxed(lines, perMille int64, onTop bool) (tax, total int64) {
	if onTop {
		tax = c.round(big.NewRat(lines*perMille, 1000))
		return tax, lines + tax
	}
	return lines - c.round(big.NewRat(lines*1000, 1000+perMille)), lines
}
