package ledger

import (
	"context"
	"database/sql"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/calendar"
	"biller/ledger/internal/table"
)

// Reconciliation is a run that compares the ledger with a span of Stripe's history.
type Reconciliation struct {
	*Run
	Payments int           // that the ledger has in the span, as a measure of the work
	span     calendar.Span // an open end is the present

	// Both are taken before Stripe is read. A payment that another run records later may rightly be
	// missing from the lists, and a charge that was read earlier may have changed.
	lastEvent int64
	began     time.Time // on the database's clock
}

// Reconcile begins a comparison. Stripe must be read after it has returned.
func (r *Run) Reconcile(ctx context.Context, span calendar.Span) (*Reconciliation, error) {
	rec := &Reconciliation{Run: r, span: span}
	return rec, r.query(ctx, func(tx *sqlx.Tx) error {
		return tx.QueryRow(`
			SELECT coalesce(max(id), 0), now(),
				(SELECT count(charge_id) FROM invoices WHERE closed_at <@ $1::tstzrange)
			FROM events`, rec.spanArg()).
			Scan(&rec.lastEvent, &rec.began, &rec.Payments)
	})
}

// ReconciledUntil is the end of the first unbroken stretch that has been reconciled and that reaches
// past since, or zero if there is none.
func (l *Ledger) ReconciledUntil(ctx context.Context, since time.Time) (time.Time, error) {
	var until sql.NullTime
	err := l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&until, `
			SELECT min(upper(stretch))
			FROM unnest((SELECT range_agg(span) FROM reconciliations WHERE failure IS NULL)) stretch
			WHERE upper(stretch) > $1`, since)
	})
	return until.Time, err
}

// Record says that the span has been compared up to through.
func (r *Reconciliation) Record(ctx context.Context, through time.Time) error {
	return r.recordSpan(ctx, calendar.Span{From: r.span.From, To: through}, r.lastEvent, "")
}

// RecordUnread says that a reconciliation of the span has failed.
func (r *Run) RecordUnread(ctx context.Context, span calendar.Span, failure error) error {
	return r.recordSpan(ctx, span, 0, failure.Error())
}

func (r *Run) recordSpan(ctx context.Context, span calendar.Span, lastEvent int64, failure string) error {
	return r.commit(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			INSERT INTO reconciliations (run_id, span, last_event, at, failure)
			VALUES ($1, tstzrange($2, greatest($2::timestamptz, $3)), $4, biller_now(), nullif($5, ''))`,
			r.ID, span.From, span.To, lastEvent, failure)
		return err
	})
}

// repeatable commits an idempotent change, and retries if need be. Unlike commit, it lets several transactions run
// at once, and leaves the planner free to scan.
func (r *Reconciliation) repeatable(ctx context.Context, fn func(*sqlx.Tx) error) error {
	return retryTransient(ctx, func() error {
		return r.write(ctx, func(tx *sqlx.Tx) error {
			if _, err := tx.Exec(`SELECT set_config('biller.run', $1, true)`, r.ID); err != nil {
				return err
			}
			return fn(tx)
		})
	})
}

// spanArg is the span as a tstzrange.
func (r *Reconciliation) spanArg() string {
	text := "[" + r.span.From.UTC().Format(time.RFC3339Nano) + ","
	if !r.span.To.IsZero() {
		text += r.span.To.UTC().Format(time.RFC3339Nano)
	} else {
		text += "infinity"
	}
	return text + ")"
}

// Doubt is a charge that has to be read before the ledger can be judged.
type Doubt struct {
	ChargeID string    `db:"id"`
	Since    time.Time `db:"since"` // it was probably made no earlier
}

// Doubts lists the charges that the ledger has as paid and the lists did not show so, and those whose
// state matters now though they were not listed: debits under way, also those of another system that a
// period was marked paid by, and the subjects of open exceptions.
func (r *Reconciliation) Doubts(ctx context.Context) (doubts []Doubt, err error) {
	err = r.repeatable(ctx, func(tx *sqlx.Tx) error {
		doubts = nil
		return tx.Select(&doubts, `
			WITH unconfirmed AS (
				SELECT i.charge_id AS id, coalesce(c.created_at, i.reserved_on, i.opened_at) AS since
				FROM invoices i
				LEFT JOIN stripe_charges c ON c.id = i.charge_id
				WHERE i.state = 'paid'
					AND i.charge_id IS NOT NULL
					AND c.status IS DISTINCT FROM 'succeeded'
					AND (
						i.closed_at >= lower($1::tstzrange) AND i.closed_at < upper($1::tstzrange)
						OR c.read_at >= $2
					)
					AND NOT EXISTS (
						SELECT FROM events e
						WHERE e.id > $3
							AND e.type IN `+table.PaidEvents+`
							AND e.charge_id = i.charge_id
							AND e.run_id IS DISTINCT FROM $4
					)
			),
			watched (id, since) AS (
				SELECT id, created_at
				FROM stripe_charges
				WHERE status = 'pending'
				UNION ALL
				SELECT last_charge COLLATE "C", coalesce(reserved_on, opened_at)
				FROM invoices
				WHERE closed_at IS NULL AND state = 'pending' AND last_charge IS NOT NULL
				UNION ALL
				SELECT charge_id, occurred_at
				FROM exceptions
				WHERE closed_at IS NULL AND charge_id IS NOT NULL
				UNION ALL
				`+unbookedForeignCharges+`
			)
			SELECT id, min(since) AS since
			FROM (
				SELECT *
				FROM unconfirmed
				UNION ALL
				SELECT *
				FROM watched
				WHERE NOT EXISTS (SELECT FROM stripe_charges c WHERE c.id = watched.id AND c.read_at >= $2)
			) doubts
			GROUP BY id
			ORDER BY id`, r.spanArg(), r.began, r.lastEvent, r.ID)
	})
	return doubts, err
}

// Outdated returns the accounts that have an open invoice whose state is behind the charges read from Stripe, and
// makes each due a poll.
func (r *Reconciliation) Outdated(ctx context.Context) (ids []string, err error) {
	err = r.repeatable(ctx, func(tx *sqlx.Tx) error {
		ids = nil
		return tx.Select(&ids, `
			UPDATE accounts
			SET next_poll_at = 'epoch'
			WHERE id IN (
				SELECT id
				FROM accounts
				WHERE id IN (
					SELECT account_id
					FROM invoices i
					WHERE closed_at IS NULL
						AND intent_id IS NOT NULL
						AND CASE state
							WHEN 'returned' THEN false
							WHEN 'pending'
								THEN NOT EXISTS (
									SELECT FROM stripe_charges c
									WHERE c.id = i.last_charge COLLATE "C" AND c.status = 'pending'
								)
							ELSE EXISTS (
								SELECT FROM stripe_charges c
								WHERE (c.account_id, c.invoice_name) = (i.account_id, i.name)
									AND c.intent_id = i.intent_id COLLATE "C"
									AND c.status <> 'failed'
							)
						END
				)
					AND (claimed_by IS NULL OR claimed_by <> ALL (`+table.LiveRuns+`))
				FOR NO KEY UPDATE SKIP LOCKED
			)
			RETURNING id`)
	})
	return ids, err
}
