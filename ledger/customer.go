package ledger

import (
	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/collect"
)

// addCustomerAccounts is two common table expressions. They insert the accounts that the query's table "owners
// (id)" names, and their customers.
const addCustomerAccounts = `
	new_customers AS (
		INSERT INTO customers
		SELECT DISTINCT split_part(id, ' ', 2), biller_now()
		FROM owners
		ON CONFLICT DO NOTHING
	),
		new_accounts AS (
			INSERT INTO accounts (id, customer, currency, created_at)
			SELECT id, split_part(id, ' ', 2), split_part(id, ' ', 3), biller_now()
			FROM owners
			ON CONFLICT DO NOTHING
		)`

// createCustomerAccounts inserts the accounts that are missing. It also locks their customers, since a request ID
// must be unique across all of a customer's currencies.
func createCustomerAccounts(tx *sqlx.Tx, ids []string) error {
	_, err := tx.Exec(`
		WITH owners (id) AS (SELECT unnest($1::text[])), `+addCustomerAccounts+`
		SELECT`, pq.StringArray(ids))
	if err != nil {
		return err
	}
	_, err = tx.Exec(`
		SELECT FROM customers WHERE id IN (SELECT split_part(id, ' ', 2) FROM unnest($1::text[]) id)
		ORDER BY id FOR NO KEY UPDATE`, pq.StringArray(ids))
	return err
}

// refuseOtherCurrency refuses a request ID that the customer has used in another currency. It searches invoices and
// not requests, since an invoice that was adopted after a restore has no request.
func refuseOtherCurrency(tx *sqlx.Tx, ids []string, requestID string) error {
	var currencies []string
	err := tx.Select(&currencies, `
		SELECT upper(a.currency)
		FROM unnest($1::text[]) AS wanted (id)
		JOIN accounts a ON a.customer = split_part(wanted.id, ' ', 2) AND a.id <> wanted.id
		WHERE EXISTS (SELECT FROM invoices WHERE account_id = a.id AND name = $2)`,
		pq.StringArray(ids), billing.InvoiceName(collect.OneOff, requestID))
	if err == nil && len(currencies) > 0 {
		return billing.RefuseAs(billing.ErrConflict,
			"the request ID %q was used for a charge in %s: give this one its own",
			requestID, currencies[0])
	}
	return err
}
