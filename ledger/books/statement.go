package books

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

// Statement is what one customer is shown of the books. Its invoices have no lines.
type Statement struct {
	Seller  string `db:"seller"`
	Contact string `db:"contact"` // the seller's mail address
	IBAN    string `db:"iban"`
	Name    string `db:"name"` // the customer's

	Owed []*billing.Invoice // oldest first
	Past []*billing.Invoice // newest first
}

// maxOwed bounds the open invoices of a statement.
const maxOwed = 1000

// Statement returns a customer's open invoices, and up to n closed ones after skipping the newest. A closed invoice
// is left out if the customer never had it as a document and paid nothing for it.
func (b Books) Statement(ctx context.Context, customer string, skip, n int) (s Statement, err error) {
	customers := pq.StringArray{customer}
	invoices := `
		SELECT ` + table.Invoices.SelectFrom("i", nil) + `
		FROM invoices i
		WHERE customer = ANY ($3) AND account_id = ANY (ARRAY(` + accountsOfCustomers + `))`
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		err := tx.Get(&s, `
			WITH seller AS (SELECT definition FROM sellers ORDER BY version DESC LIMIT 1)
			SELECT coalesce((SELECT definition ->> 'name' FROM seller), '') AS seller,
				coalesce((SELECT definition ->> 'email' FROM seller), '') AS contact,
				coalesce((SELECT definition ->> 'iban' FROM seller), '') AS iban,
				coalesce((SELECT name FROM customers WHERE id = $1), '') AS name`, customer)
		if err != nil {
			return err
		}
		err = tx.Select(&s.Owed, invoices+` AND closed_at IS NULL
			ORDER BY i.issued_at, i.due_on, i.account_id, i.name
			OFFSET $1 LIMIT $2`, 0, maxOwed, customers)
		if err != nil {
			return err
		}
		return tx.Select(&s.Past, invoices+` AND closed_at IS NOT NULL
				AND (number IS NOT NULL OR state IN ('paid', 'paid_elsewhere'))
			ORDER BY i.issued_at DESC, i.due_on DESC, i.account_id, i.name, i.revision DESC
			OFFSET $1 LIMIT $2`, skip, n, customers)
	})
	return s, err
}

// ReservedToday is how much counts against today's cap in a currency.
func (b Books) ReservedToday(ctx context.Context, currency money.Currency) (reserved money.Minor, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&reserved, `
			SELECT coalesce(sum(reserved_minor), 0)::bigint FROM daily_totals WHERE day = $1 AND currency = $2`,
			calendar.DateOf(b.ledger.Now(), time.UTC).String(), currency)
	})
	return reserved, err
}
