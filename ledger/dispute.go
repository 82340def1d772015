package ledger

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

// BarDisputedMethods bars each payment method whose holder denies having agreed to a payment. The bar is the
// customer's, so it takes no account's lock, and holds for the accounts that are added later too. A dispute has
// this effect once, so that a bar which an operator has lifted stays lifted.
func (r *Reconciliation) BarDisputedMethods(ctx context.Context) error {
	return r.repeatable(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			WITH barred AS (
				INSERT INTO disputed_methods (transaction_id, customer, payment_method)
				SELECT t.id, i.customer, i.payment_method
				FROM balance_transactions t
				JOIN invoices i ON i.charge_id = t.charge_id
				WHERE t.category <> 'charge' AND t.category = 'dispute'
					AND t.reason IN ('fraudulent', 'debit_not_authorized')
					AND i.payment_method IS NOT NULL
				ON CONFLICT DO NOTHING
				RETURNING *
			)
			INSERT INTO events (type, at, subscription_id, customer, code, detail)
			SELECT $1, biller_now(), t.subscription_id, barred.customer, t.reason,
				format('%s, since its holder disputes %s', barred.payment_method, t.charge_id)
			FROM barred
			JOIN balance_transactions t ON t.id = barred.transaction_id`, billing.MethodBarred)
		return err
	})
}

// hasDecline is true of the accounts whose forecast a dispute can change: a declined invoice is due at once with a
// new payment method, unless that is barred.
func hasDecline(a *Account) bool { return slices.ContainsFunc(a.Invoices, (*billing.Invoice).Declined) }

// loadDisputedMethods is no part of loadAccounts, since reports and listings have no use for the bars. Whatever may
// send or save an account needs them.
func loadDisputedMethods(tx *sqlx.Tx, accounts []*Account, wanted func(*Account) bool) error {
	type disputed struct {
		Customer string `db:"customer"`
		Method   string `db:"payment_method"`
	}
	var customers []string
	for _, a := range accounts {
		if wanted(a) {
			customers = append(customers, a.Customer)
		}
	}
	rows, err := table.SelectFor[disputed](tx, customers, `
		SELECT DISTINCT customer, payment_method
		FROM disputed_methods
		WHERE customer = ANY ($1) AND lifted_at IS NULL
		ORDER BY 2`)
	methods := map[string][]string{}
	for _, row := range rows {
		methods[row.Customer] = append(methods[row.Customer], row.Method)
	}
	for _, a := range accounts {
		a.Dunning.Disputed = methods[a.Customer]
	}
	return err
}

func liftDisputes(tx *sqlx.Tx, methods []string) error {
	if len(methods) == 0 {
		return nil
	}
	_, err := tx.Exec(`
		UPDATE disputed_methods
		SET lifted_at = biller_now()
		WHERE payment_method = ANY ($1) AND lifted_at IS NULL`, pq.StringArray(methods))
	return err
}

// DisputedPayment is a payment of which another amount stands disputed than its invoice has taken in.
type DisputedPayment struct {
	AccountID string      `db:"account_id"`
	Invoice   string      `db:"name"`
	Amount    money.Minor `db:"amount_minor"` // zero once the dispute is won
}

// PaymentsWithDisputeNews leaves out the debits that a bank has returned, since those are owed again.
func (r *Reconciliation) PaymentsWithDisputeNews(ctx context.Context) (payments []DisputedPayment, err error) {
	err = r.query(ctx, func(tx *sqlx.Tx) error {
		payments = nil
		return tx.Select(&payments, `
			SELECT i.account_id, i.name, -sum(t.charged_minor)::bigint AS amount_minor
			FROM balance_transactions t
			JOIN invoices i ON i.charge_id = t.charge_id AND i.currency = t.charged_in
			WHERE t.category <> 'charge'
				AND t.category IN ('dispute', 'dispute_reversal')
				AND NOT t.bank_return
				AND i.state = 'paid'
			GROUP BY i.account_id, i.name, i.disputed_minor
			HAVING -sum(t.charged_minor) <> coalesce(i.disputed_minor, 0)
			ORDER BY 1, 2`)
	})
	return payments, err
}
