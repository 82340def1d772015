package ledger

import (
	"context"

	"github.com/jmoiron/sqlx"

	"biller/ledger/internal/table"
)

// RefundedPayment is a payment whose refunds a reconciliation has to list.
type RefundedPayment struct {
	AccountID string `db:"account_id"`
	Invoice   string `db:"invoice_name"`
	IntentID  string `db:"intent_id"`
}

// refundsOnlyCorrect is true of the invoice i if the refunds of its charge only put right what Stripe took wrongly,
// and so get no credit note: a duplicate payment still stands in its place, the charge is in another currency, or
// no more than an excess has been refunded.
const refundsOnlyCorrect = `
	EXISTS (
		SELECT FROM stripe_charges c
		WHERE (c.account_id, c.invoice_name) = (i.account_id, i.name)
			AND CASE
				WHEN c.id <> i.charge_id THEN ` + chargeKeepsMoney + `
				ELSE c.currency <> i.currency
					OR c.amount_minor > i.amount_minor AND c.amount_minor - c.refunded_minor >= i.amount_minor
			END
	)`

// PaymentsWithRefundNews lists the payments that have a refund which has not ended, or a balance transaction of
// a refund that the table refunds does not reflect.
//
// Only an invoice's own charge counts, so the refund of a duplicate payment is never among them.
func (r *Reconciliation) PaymentsWithRefundNews(ctx context.Context) (payments []RefundedPayment, err error) {
	err = r.repeatable(ctx, func(tx *sqlx.Tx) error {
		payments = nil
		return tx.Select(&payments, `
			SELECT account_id, invoice_name, intent_id
			FROM refunds
			WHERE state IN ('unknown', 'stalled') OR state = 'pending'
			UNION
			SELECT i.account_id, i.name, i.intent_id COLLATE "C"
			FROM balance_transactions t
			JOIN invoices i ON i.charge_id = t.charge_id
			LEFT JOIN refunds r ON r.stripe_id = t.source_id COLLATE "C"
			WHERE t.category <> 'charge'
				AND t.category IN ('refund', 'refund_failure')
				AND t.source_id IS NOT NULL
				AND i.intent_id IS NOT NULL
				AND CASE
					WHEN r.stripe_id IS NULL THEN NOT `+refundsOnlyCorrect+`
					ELSE t.category = 'refund_failure' AND r.state <> 'failed'
				END
			ORDER BY 1, 2, 3`)
	})
	return payments, err
}

// unresolvedRefunds selects, as findings, the refunds that have had no outcome for over a day.
var unresolvedRefunds = `
	SELECT 'refund_unresolved', r.account_id || ' ' || r.request, r.account_id, r.invoice_name, i.period_start,
		r.amount_minor, r.currency, NULL, ARRAY[r.intent_id], r.created_at,
		format(
			'The refund of %s with the request ID %L is %s, and Stripe does not show it.',
			` + table.InvoiceID("r.account_id", "r.invoice_name") + `, r.request, r.state
		)
	FROM refunds r
	JOIN invoices i ON (i.account_id, i.name, i.superseded_as) = (r.account_id, r.invoice_name, 0)
	WHERE r.state IN ('unknown', 'stalled') AND r.created_at < biller_now() - interval '24 hours'`

// failedRefunds selects, as findings, the refunds that Stripe made and that then failed, until as much credit as
// they left has been paid out. One that failed before the ledger kept refunds left no credit, and is not selected.
var failedRefunds = `
	SELECT 'refund_failed', r.stripe_id, r.account_id, r.invoice_name, i.period_start, r.amount_minor, r.currency,
		NULL, ARRAY[r.stripe_id, r.intent_id], credit.at,
		format(
			'A refund of %s has failed (%s), and its amount became credit.',
			` + table.InvoiceID("r.account_id", "r.invoice_name") + `, r.failure
		)
	FROM refunds r
	JOIN invoices i ON (i.account_id, i.name, i.superseded_as) = (r.account_id, r.invoice_name, 0)
	JOIN LATERAL (
		SELECT id, at
		FROM balance_entries
		WHERE account_id = r.account_id
			AND cause = 'paid_out'
			AND amount_minor = -r.amount_minor
			AND invoice_id = ` + table.InvoiceID("r.account_id", "r.invoice_name") + `
				|| CASE WHEN i.revision > 1 THEN '.' || i.revision ELSE '' END
		ORDER BY id DESC
		LIMIT 1
	) credit ON true
	WHERE r.state = 'failed'
		AND r.stripe_id IS NOT NULL
		AND (
			SELECT sum(amount_minor) < 0
			FROM balance_entries
			WHERE account_id = r.account_id AND cause = 'paid_out' AND id >= credit.id
		)`
