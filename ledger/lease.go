package ledger

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"
)

// LeaseTerm is how long a run's claims outlive its last sign of life.
const LeaseTerm = 8 * time.Second

// ErrLeaseLapsed means that other runs have been free to take this one's claims.
var ErrLeaseLapsed = errors.New("this run was out of touch with the database for so long that its lease lapsed")

// Heartbeat is what a run learns each time it renews its lease.
type Heartbeat struct {
	Halt
	Shares int `db:"shares"` // into which the runs that are alive divide Stripe's limits
	Pace   int `db:"pace"`   // the lowest percentage of the rate that any other share finds Stripe to bear
}

// Lease makes the run one of those that are alive. Runs that give the same share, a UUID, count as one when
// Stripe's limits are divided.
func (r *Run) Lease(ctx context.Context, share string) error {
	r.share = share
	return r.commit(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			INSERT INTO leases (run_id, expires_at, share)
			VALUES ($1, clock_timestamp() + make_interval(secs => $2), $3)`, r.ID, LeaseTerm.Seconds(), share)
		return err
	})
}

// Renew extends the lease, and tells the other runs this one's pace. It never waits for the run's
// commits, nor for the disk or a replica: a renewal that a crash forgets only shortens the lease.
func (r *Run) Renew(ctx context.Context, pace int) (Heartbeat, error) {
	var row struct {
		Heartbeat
		Commits int64 `db:"commits"`
		Renewed bool  `db:"renewed"`
	}
	acknowledged := r.commits.Load()
	err := retryTransient(ctx, func() error {
		return r.write(context.WithoutCancel(ctx), func(tx *sqlx.Tx) error {
			return tx.Get(&row, `
				WITH renewed AS (
					UPDATE leases
					SET expires_at = clock_timestamp() + make_interval(secs => $2), pace = $3
					WHERE run_id = $1 AND expires_at > clock_timestamp()
					RETURNING set_config('synchronous_commit', 'off', true)
				),
				others AS (
					SELECT count(DISTINCT share) + 1 AS shares, coalesce(min(pace), 100) AS pace
					FROM leases
					WHERE share <> $4 AND expires_at > clock_timestamp()
				)
				SELECT `+haltColumns+`, others.*, commits, EXISTS (SELECT FROM renewed) AS renewed
				FROM ledger, others, runs
				WHERE runs.id = $1`, r.ID, LeaseTerm.Seconds(), pace, r.share)
		})
	})
	switch {
	case errors.Is(err, sql.ErrNoRows), err == nil && row.Commits < acknowledged:
		return Heartbeat{}, ErrWentBack
	case err == nil && !row.Renewed:
		return Heartbeat{}, ErrLeaseLapsed
	}
	return row.Heartbeat, err
}
