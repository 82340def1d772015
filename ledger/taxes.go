package ledger

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// loadTaxes gives the accounts the seller, the rates and their customers' details, with those of one more customer
// if an edit names one. On a ledger that has no seller it costs one look at an empty table.
func loadTaxes(tx *sqlx.Tx, accounts []*Account, newCustomer string) error {
	if len(accounts) == 0 {
		return nil
	}
	taxes, err := readSeller(tx)
	if err != nil || taxes.Seller == nil {
		return err
	}
	customers := pq.StringArray{newCustomer}
	for _, a := range accounts {
		customers = append(customers, a.Customer)
	}
	if err := readRates(tx, &taxes.TaxRules); err != nil {
		return err
	}
	taxes.Buyers, err = readBuyers(tx, customers)
	for _, a := range accounts {
		a.Taxes = taxes
	}
	return err
}

// readSeller leaves out the logo, which only a document needs.
func readSeller(tx *sqlx.Tx) (taxes billing.Taxes, err error) {
	var definition string
	err = tx.QueryRow(`SELECT version, (definition - 'logo')::text FROM sellers ORDER BY version DESC LIMIT 1`).
		Scan(&taxes.SellerVersion, &definition)
	if errors.Is(err, sql.ErrNoRows) {
		return taxes, nil
	} else if err != nil {
		return taxes, err
	}
	if err := json.Unmarshal([]byte(definition), &taxes.Seller); err != nil {
		return taxes, fmt.Errorf("the seller: %w", err)
	}
	return taxes, nil
}

// readRates leaves out the exchange rates that later ones have replaced, of which there can be one a day.
func readRates(tx *sqlx.Tx, rules *pricing.TaxRules) error {
	if err := tx.Select(&rules.Rates, `SELECT `+table.TaxRates.SelectFrom("r", nil)+` FROM tax_rates r`); err != nil {
		return err
	}
	return tx.Select(&rules.ExchangeRates, `
		SELECT `+table.ExchangeRates.SelectFrom("r", nil)+`
		FROM (
			SELECT *, lead(from_day) OVER (PARTITION BY currency ORDER BY from_day) AS replaced_on
			FROM exchange_rates
		) r
		WHERE (replaced_on < (SELECT biller_now()::date - 2)) IS NOT TRUE`)
}

func readBuyers(tx *sqlx.Tx, customers []string) (map[string]pricing.Buyer, error) {
	type row struct {
		ID string `db:"id"`
		pricing.Buyer
	}
	rows, err := table.SelectFor[row](tx, customers, `
		SELECT id, `+table.Buyers.SelectFrom("c", nil)+` FROM customers c WHERE id = ANY ($1::text[])`)
	buyers := make(map[string]pricing.Buyer, len(rows))
	for _, r := range rows {
		if r.Buyer != (pricing.Buyer{}) {
			buyers[r.ID] = r.Buyer
		}
	}
	return buyers, err
}

// hasCreditNotes is true of an account that has any, if so much of its past is loaded that they could matter.
func (l *loader) hasCreditNotes(a *Account) bool { return a.HasCreditNotes && l.depth[a.ID] != 0 }

func (l *loader) loadCreditNotes() error {
	notes, err := table.SelectFor[billing.CreditNote](l.tx, idsOf(l.accounts, l.hasCreditNotes), `
		SELECT `+table.CreditNotes.SelectFrom("n", nil)+`
		FROM credit_notes n
		WHERE account_id = ANY ($1)
		ORDER BY position`)
	for _, note := range notes {
		a := l.byID[note.AccountID]
		a.CreditNotes = append(a.CreditNotes, note)
	}
	return err
}

func (l *loader) loadRefunds() error {
	refunds, err := table.SelectFor[billing.Refund](l.tx, idsOf(l.accounts, l.hasCreditNotes), `
		SELECT `+table.Refunds.SelectFrom("r", nil)+`
		FROM refunds r
		WHERE account_id = ANY ($1)
		ORDER BY created_at, request`)
	for _, r := range refunds {
		a := l.byID[r.AccountID]
		a.Refunds = append(a.Refunds, r)
	}
	return err
}

func (l *loader) loadTransfers() error {
	transfers, err := table.SelectFor[billing.Transfer](l.tx, idsOf(l.accounts, l.hasCreditNotes), `
		SELECT `+table.Transfers.SelectFrom("t", nil)+` FROM transfers t WHERE account_id = ANY ($1) ORDER BY id`)
	for _, t := range transfers {
		a := l.byID[t.AccountID]
		a.StoredTransfers = append(a.StoredTransfers, *t)
	}
	return err
}
