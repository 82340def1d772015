package books

import (
	"context"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
)

// Horizon returns the newest event, once no older one can appear any more. waiting is told now and then
// which of the database's processes are in the way.
//
// Events are numbered when they are written, not when they are committed, so a lower ID can appear later. But a
// transaction locks the table before it takes a number, and holds the lock until it ends. Any that could still
// commit a lower ID therefore holds that lock now. Waiting for those to end blocks nobody.
func (b Books) Horizon(ctx context.Context, after Cursor, waiting func(pids []int64) error) (Cursor, error) {
	newest, err := b.newestEvent(ctx)
	if err != nil || newest.ID <= after.ID {
		return after, err
	}
	writers, err := b.eventWriters(ctx)
	for pause := 2 * time.Millisecond; err == nil && len(writers) > 0; pause = min(2*pause, time.Second) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return after, context.Cause(ctx)
		}
		var still []writer
		still, err = b.eventWriters(ctx)
		// A transaction that is prepared for two-phase commit loses its process, and may change its name.
		writers = slices.DeleteFunc(still, func(w writer) bool { return w.PID != 0 && !slices.Contains(writers, w) })
		if err == nil && pause == time.Second && len(writers) > 0 {
			err = waiting(pidsOf(writers))
		}
	}
	return newest, err
}

func (b Books) newestEvent(ctx context.Context) (newest Cursor, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		var replica bool
		if err := tx.Get(&replica, `SELECT pg_is_in_recovery()`); err != nil {
			return err
		}
		if replica {
			return billing.RefuseAs(billing.ErrSetting, "DATABASE_URL is a replica, "+
				"which cannot tell whether an earlier event is still to come: read events from the primary")
		}
		return lastEvent(tx, &newest, `true`)
	})
	return newest, err
}

// writer is a transaction that may be adding events.
type writer struct {
	Transaction string `db:"virtualtransaction"`
	PID         int64  `db:"pid"`
}

func (b Books) eventWriters(ctx context.Context) (writers []writer, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Select(&writers, `
			SELECT virtualtransaction, coalesce(pid, 0) AS pid
			FROM pg_locks
			WHERE relation = 'events'::regclass
				AND mode = 'RowExclusiveLock'
				AND granted
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
	})
	return writers, err
}

func pidsOf(writers []writer) (pids []int64) {
	for _, w := range writers {
		pids = append(pids, w.PID)
	}
	return pids
}
