package ledger

import (
	"context"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// ExceptionKind says how the ledger and Stripe differ.
type ExceptionKind string

// The kinds. Scripts depend on these names.
const (
	MissingAtStripe          ExceptionKind = "missing_at_stripe"
	MissingInLedger          ExceptionKind = "missing_in_ledger"
	PaidTwice                ExceptionKind = "paid_twice"
	AmountDiffers            ExceptionKind = "amount_differs"
	CurrencyDiffers          ExceptionKind = "currency_differs"
	StatusDiffers            ExceptionKind = "status_differs"
	ChargedAfterCancellation ExceptionKind = "charged_after_cancellation"
	AdoptedDifferently       ExceptionKind = "adopted_differently"
	ChargedElsewhere         ExceptionKind = "charged_elsewhere"
	UnpaidElsewhere          ExceptionKind = "unpaid_elsewhere"
	OutcomeUnknown           ExceptionKind = "outcome_unknown"
	RefundUnresolved         ExceptionKind = "refund_unresolved"
	RefundFailed             ExceptionKind = "refund_failed"
	LedgerInconsistent       ExceptionKind = "ledger_inconsistent"
)

// auditChangedExceptions writes an audit event for each exception in the enclosing query's table "changed".
var auditChangedExceptions = `
	INSERT INTO events (
		type, at, subscription_id, invoice_id, period_start, amount_minor, currency, charge_id, code, detail,
		author, reason
	)
	SELECT CASE
		WHEN closed_at IS NULL THEN '` + string(billing.ExceptionOpened) + `'
		ELSE '` + string(billing.ExceptionClosed) + `'
	END,
		biller_now(), subscription_id, ` + table.InvoiceID("account_id", "invoice_name") + `, period_start,
		amount_minor, currency, charge_id, kind, id, closed_by, reason
	FROM changed`

// OpenExceptionsByKind counts the exceptions that are open, by kind.
func (l *Ledger) OpenExceptionsByKind(ctx context.Context) (counts map[ExceptionKind]int, err error) {
	counts = map[ExceptionKind]int{}
	type row struct {
		Kind  ExceptionKind
		Count int
	}
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		return table.StreamRows(tx, func(r *row) error {
			counts[r.Kind] = r.Count
			return nil
		}, `SELECT kind, count(*) FROM exceptions WHERE closed_at IS NULL GROUP BY kind`)
	})
	return counts, err
}

// CloseExceptions closes exceptions for good, all or none, with the ledger's author and reason.
// It returns how many were open.
func (l *Ledger) CloseExceptions(ctx context.Context, ids []string) (closed int, err error) {
	err = l.write(ctx, func(tx *sqlx.Tx) error {
		var unknown []string
		err := tx.Select(&unknown, `
			SELECT unnest($1::text[])
			EXCEPT
			SELECT id
			FROM exceptions
			WHERE id = ANY ($1)`, pq.StringArray(ids))
		if err != nil {
			return err
		}
		if len(unknown) > 0 {
			return billing.Refuse("there is no exception %q: `biller reconcile exceptions` lists them", unknown[0])
		}
		return tx.Get(&closed, `
			WITH changed AS (
				UPDATE exceptions
				SET closed_at = biller_now(), closed_by = $2, reason = $3
				WHERE id = ANY ($1) AND closed_at IS NULL
				RETURNING *
			),
			told AS (`+auditChangedExceptions+`)
			SELECT count(*)
			FROM changed`, pq.StringArray(ids), l.Author, l.Reason)
	})
	return closed, err
}
