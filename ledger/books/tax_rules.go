package books

import (
	"context"

	"github.com/jmoiron/sqlx"

	"biller/internal/pricing"
	"biller/ledger"
)

// TaxRules is the seller as it stands, and every rate that the ledger has.
type TaxRules struct {
	Seller        *pricing.ShownSeller   `json:"seller,omitempty"`
	TaxRates      []pricing.TaxRate      `json:"tax_rates,omitempty"`
	ExchangeRates []pricing.ExchangeRate `json:"exchange_rates,omitempty"`
}

// TaxRules returns the seller and the rates.
func (b Books) TaxRules(ctx context.Context) (listed TaxRules, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		rules, err := ledger.ReadTaxRules(tx)
		listed = TaxRules{TaxRates: rules.Rates, ExchangeRates: rules.ExchangeRates}
		if rules.Seller != nil {
			listed.Seller = rules.Seller.Shown()
		}
		return err
	})
	return listed, err
}
