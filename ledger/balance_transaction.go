package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// paymentEvents gives the event for each category of balance transaction that has one.
const paymentEvents = `(VALUES
	('` + string(billing.CategoryRefund) + `', '` + string(billing.PaymentRefunded) + `'),
	('` + string(billing.CategoryRefundFailure) + `', '` + string(billing.PaymentRefundFailed) + `'),
	('` + string(billing.CategoryDispute) + `', '` + string(billing.PaymentDisputed) + `'),
	('` + string(billing.CategoryDisputeReversal) + `', '` + string(billing.PaymentDisputeReversed) + `'))
	AS told (category, type)`

// Store saves one page of the balance transactions and charges that were read from Stripe.
func (r *Reconciliation) Store(ctx context.Context, page *billing.StripePage) error {
	transactions, charges := page.BalanceTransactions, page.Charges
	if len(transactions)+len(charges)+len(page.ForeignCharges) == 0 {
		return nil
	}
	// Sorted, so that concurrent reconciliations lock rows in the same order and cannot deadlock.
	slices.SortFunc(charges, func(a, b *billing.StripeCharge) int { return cmp.Compare(a.ID, b.ID) })
	charges = slices.CompactFunc(charges, func(a, b *billing.StripeCharge) bool { return a.ID == b.ID })
	return r.repeatable(ctx, func(tx *sqlx.Tx) error {
		if err := storeForeignCharges(tx, page.ForeignCharges); err != nil {
			return err
		}
		err := table.StripeCharges.Insert(tx, "stripe_charges", `
			ON CONFLICT (id) DO UPDATE
			SET read_at = now(), status = excluded.status, amount_minor = excluded.amount_minor,
				currency = excluded.currency, refunded_minor = excluded.refunded_minor`, charges)
		if err != nil || len(transactions) == 0 {
			return err
		}
		return addBalanceTransactions(tx, transactions)
	})
}

// addBalanceTransactions inserts the transactions that are new, and skips the others, since Stripe never changes
// their amounts. Each refund or dispute thus reaches the audit trail once, in the statement that first stores it.
func addBalanceTransactions(tx *sqlx.Tx, transactions []*billing.BalanceTransaction) error {
	batch, args := table.BalanceTransactions.Batch(transactions)
	_, err := tx.Exec(`
		WITH added AS (
			INSERT INTO balance_transactions (
				`+table.BalanceTransactions.Join(func(c table.Column) string { return c.Name })+`
			)
			SELECT *
			FROM `+batch+`
			ON CONFLICT (id) DO NOTHING
			RETURNING *
		)
		INSERT INTO events (
			type, at, subscription_id, invoice_id, customer, period_start, period_end, amount_minor, currency,
			intent_id, charge_id, code, detail
		)
		SELECT type, created_at, subscription_id, invoice_id, customer, period_start, period_end,
			abs(charged_minor), charged_in, intent_id, charge_id, reason, source_id
		FROM added
		JOIN `+paymentEvents+` USING (category)
		WHERE charge_id IS NOT NULL
		ORDER BY created_at, id`, args...)
	return err
}

// BankReturn is a debit that the ledger has as paid, and that the bank has taken back.
type BankReturn struct {
	AccountID  string    `db:"account_id"`
	Invoice    string    `db:"name"`
	ChargeID   string    `db:"charge_id"`
	Reason     string    `db:"reason"`
	MethodType string    `db:"method_type"`
	At         time.Time `db:"created_at"`
}

// takenBack is true of the charge c if disputes, or its own failure, have left Stripe without its money.
const takenBack = `
	coalesce(
		(
			SELECT sum(sign(m.gross_minor)) < 0
			FROM balance_transactions m
			WHERE m.charge_id = c.id
				AND m.category <> 'charge'
				AND m.category IN ('dispute', 'dispute_reversal', 'charge_failure')
		),
		false
	)`

// BankReturns lists the bank returns whose invoices the ledger still has as paid.
func (r *Reconciliation) BankReturns(ctx context.Context) (returns []BankReturn, err error) {
	err = r.query(ctx, func(tx *sqlx.Tx) error {
		returns = nil
		return tx.Select(&returns, `
			SELECT i.account_id, i.name, i.charge_id, coalesce(back.reason, '') AS reason,
				coalesce(back.method_type, '') AS method_type, back.created_at
			FROM balance_transactions back
			JOIN invoices i ON i.charge_id = back.charge_id
			JOIN stripe_charges c ON c.id = back.charge_id
			WHERE back.bank_return AND back.category <> 'charge' AND i.state = 'paid' AND `+takenBack+`
			ORDER BY back.created_at`)
	})
	return returns, err
}
