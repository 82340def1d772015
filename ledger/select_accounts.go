package ledger

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// Passed returns up to n accounts that are due by asOf, and that the run has not tried.
func (r *Run) Passed(ctx context.Context, asOf time.Time, n int) ([]string, error) {
	return r.selectIDs(ctx, `
		SELECT id
		FROM accounts
		WHERE last_attempt_failed = ANY ('{false,true}') AND due_at <= $1 AND last_run IS DISTINCT FROM $2
		ORDER BY last_attempt_failed, due_at, id
		LIMIT $3`, asOf, r.ID, n)
}

// Unclaimed returns those of the accounts that no other live run has.
func (r *Run) Unclaimed(ctx context.Context, ids []string) ([]string, error) {
	return r.selectIDs(ctx, `
		SELECT id
		FROM accounts
		WHERE id = ANY ($1) AND (claimed_by IS NULL OR claimed_by = $2 OR claimed_by <> ALL (`+table.LiveRuns+`))`,
		pq.StringArray(ids), r.ID)
}

// Doubtful returns, in order, up to n accounts after an ID that must be checked against Stripe: they have an
// outcome that is unknown, an unresolved intent, or a debt from before the ledger began to scan Stripe.
func (r *Run) Doubtful(ctx context.Context, scannedFrom time.Time, after string, n int) ([]string, error) {
	return r.selectIDs(ctx, `
		(
			SELECT DISTINCT account_id
			FROM invoices
			WHERE closed_at IS NULL AND account_id > $1 AND state = 'unknown'
			ORDER BY 1
			LIMIT $3
		)
		UNION
		(
			SELECT DISTINCT account_id
			FROM invoices i
			WHERE closed_at IS NULL
				AND account_id > $1
				AND creates = 0
				AND pay_by IS NULL
				AND period_start < $2
				AND (SELECT NOT searched FROM accounts WHERE id = i.account_id)
			ORDER BY 1
			LIMIT $3
		)
		UNION
		(
			SELECT DISTINCT account_id
			FROM unlinked_intents
			WHERE resolution = 'loose'
				AND account_id > $1
				AND EXISTS (SELECT FROM accounts WHERE id = account_id)
			ORDER BY 1
			LIMIT $3
		)
		ORDER BY 1
		LIMIT $3`,
		after, billing.SearchBefore(scannedFrom).String(), n)
}

// Awaiting returns up to n accounts that are due a poll of Stripe, longest waiting first, and that the
// run has not worked on. If among is not nil, only those count.
func (r *Run) Awaiting(ctx context.Context, asOf time.Time, among []string, n int) ([]string, error) {
	return r.selectIDs(ctx, `
		SELECT id
		FROM accounts
		WHERE next_poll_at <= $1 AND last_run IS DISTINCT FROM $2 AND ($3::text[] IS NULL OR id = ANY ($3))
		ORDER BY next_poll_at
		LIMIT $4`, asOf, r.ID, pq.StringArray(among), n)
}

// Unknown counts the invoices whose outcome is unknown and that no other run is busy with.
func (r *Run) Unknown(ctx context.Context, among []string) (n int, err error) {
	err = r.query(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&n, `
			SELECT count(*)
			FROM invoices i
			WHERE closed_at IS NULL
				AND state = 'unknown'
				AND ($2::text[] IS NULL OR account_id = ANY ($2))
				AND (
					SELECT hold IS NULL
						AND (claimed_by IS NULL OR claimed_by = $1 OR claimed_by <> ALL (`+table.LiveRuns+`))
					FROM accounts
					WHERE id = i.account_id
				)`,
			r.ID, pq.StringArray(among))
	})
	return n, err
}

func (r *Run) selectIDs(ctx context.Context, query string, args ...any) (ids []string, err error) {
	err = r.query(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
			return err
		}
		return tx.Select(&ids, query, args...)
	})
	return ids, err
}

// Resolve returns the accounts of the subscriptions that have one of the IDs and belong to one of the customers,
// where those are given, in the order of collection. Customers alone also take in their one-off invoices.
// A name that the ledger does not know is refused.
func (l *Ledger) Resolve(ctx context.Context, subscriptions, customers []string) ([]string, error) {
	var found []struct{ ID, Customer string }
	err := l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Select(&found, `
			SELECT id, wanted.customer
			FROM (
				SELECT id::text, customer::text
				FROM subscriptions
				WHERE ($1::text[] IS NULL OR id = ANY ($1)) AND ($2::text[] IS NULL OR customer = ANY ($2))
				UNION ALL
				SELECT id, customer
				FROM accounts
				WHERE $1::text[] IS NULL AND customer = ANY ($2)
			) wanted
			JOIN accounts a USING (id)
			ORDER BY a.last_attempt_failed, a.due_at, a.id`,
			pq.StringArray(subscriptions), pq.StringArray(customers))
	})
	if err != nil {
		return nil, err
	}
	ids := []string{}
	hasID, hasCustomer := map[string]bool{}, map[string]bool{}
	for _, account := range found {
		ids = append(ids, account.ID)
		hasID[account.ID] = true
		hasCustomer[account.Customer] = true
	}
	for _, id := range subscriptions {
		if !hasID[id] && customers != nil {
			return nil, billing.Refuse("there is no subscription %q of that customer", id)
		} else if !hasID[id] {
			return nil, billing.Refuse("there is no subscription %q", id)
		}
	}
	for _, id := range customers {
		if !hasCustomer[id] {
			return nil, billing.Refuse("the customer %q has no subscription and no invoice", id)
		}
	}
	return ids, nil
}
