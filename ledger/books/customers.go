package books

import (
	"context"
	"math"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/pricing"
	"biller/ledger"
	"biller/ledger/internal/table"
)

// ListedCustomer is a line of the list of customers. One that only subscriptions name has no details.
type ListedCustomer struct {
	ledger.Customer
	Subscriptions int `db:"subscriptions" json:"subscriptions"`
}

// CustomerDetail is a customer, how an invoice would tax it today, and its subscriptions.
type CustomerDetail struct {
	ledger.Customer
	Tax           pricing.BuyerTax `json:"tax"`
	Subscriptions []Listed         `json:"subscriptions"`
}

// Customers returns up to n customers that follow an ID.
func (b Books) Customers(ctx context.Context, after string, n int) (page []ListedCustomer, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
			return err
		}
		return tx.Select(&page, `
			SELECT page.id, `+table.Buyers.SelectFrom("c", map[string]string{"tax_exempt": "c.tax_exempt IS TRUE"})+`,
				(SELECT count(*) FROM subscriptions WHERE customer = page.id) AS subscriptions
			FROM (
				(SELECT id FROM customers WHERE id > $1::text ORDER BY 1 LIMIT $2)
				UNION
				(SELECT DISTINCT customer FROM subscriptions WHERE customer > $1::text ORDER BY 1 LIMIT $2)
				ORDER BY 1
				LIMIT $2
			) page
			LEFT JOIN customers c ON c.id = page.id
			ORDER BY page.id`, after, n)
	})
	return page, err
}

// Customer returns one customer, or refuses an ID that neither the customers nor the subscriptions have.
func (b Books) Customer(ctx context.Context, id string, today calendar.Date) (*CustomerDetail, error) {
	if err := ledger.CheckCustomerID(id); err != nil {
		return nil, err
	}
	d := &CustomerDetail{Customer: ledger.Customer{ID: id}, Subscriptions: []Listed{}}
	err := b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		stored, err := table.SelectFor[pricing.Buyer](tx, []string{id}, `
			SELECT `+table.Buyers.SelectFrom("c", nil)+` FROM customers c WHERE id = ANY ($1::text[])`)
		if err != nil {
			return err
		}
		subscriptions, err := b.list(tx, ListFilter{Customers: []string{id}}, "", math.MaxInt32)
		switch {
		case err != nil:
			return err
		case len(stored) > 0:
			d.Buyer = *stored[0]
		case len(subscriptions) == 0:
			return billing.RefuseAs(billing.ErrNotFound, "there is no customer %q", id)
		}
		d.Subscriptions = append(d.Subscriptions, subscriptions...)
		rules, err := ledger.ReadRulesInForce(tx)
		d.Tax = rules.Explain(&d.Buyer, today)
		return err
	})
	return d, err
}
