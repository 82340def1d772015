package ledger

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
)

// longUnpaid selects the subscriptions that have had a period unpaid since a time, and that nothing keeps from being
// canceled for it. internal/billing has the last word.
func longUnpaid(since time.Time) string {
	instant := pq.QuoteLiteral(since.Format(time.RFC3339Nano))
	return `
		SELECT DISTINCT i.account_id
		FROM invoices i
		JOIN subscriptions s ON s.id = i.account_id
		JOIN accounts owing ON owing.id = s.id
		WHERE i.state = 'unpaid' AND i.kind = 'cycle' AND i.unpaid_at <= ` + instant + `
			AND s.status <> 'canceled' AND owing.hold IS NULL
			AND (s.cancel_at IS NULL OR s.cancel_at > (biller_now() AT TIME ZONE s.timezone)::date)
			AND NOT EXISTS (SELECT FROM invoices WHERE account_id = s.id AND closed_at IS NULL AND state = 'pending')`
}

// WakeLongUnpaid makes due the subscriptions that the rules cancel for being unpaid. Their own due_at cannot say so,
// since the setting may be newer than it.
func (r *Run) WakeLongUnpaid(ctx context.Context, pass *billing.Pass) error {
	if pass.CancelAfterUnpaid == 0 {
		return nil
	}
	return r.wake(ctx, longUnpaid(pass.AsOf.Add(-pass.CancelAfterUnpaid)), pass.AsOf)
}

// noCancelsIfHalted returns the pass for a claim. A run hears of a halt only at its next heartbeat or commit, and
// unlike a charge, a cancellation cannot be withdrawn by then.
func noCancelsIfHalted(tx *sqlx.Tx, pass *billing.Pass) (*billing.Pass, error) {
	if pass.CancelAfterUnpaid == 0 {
		return pass, nil
	}
	var halted bool
	if err := tx.Get(&halted, `SELECT halted_at IS NOT NULL FROM ledger`); err != nil || !halted {
		return pass, err
	}
	without := *pass
	without.CancelAfterUnpaid = 0
	return &without, nil
}
