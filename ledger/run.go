package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

// ErrWentBack means that commits which the database had acknowledged are gone.
var ErrWentBack = errors.New("the database has gone back in time (a restore, or a replica that was behind), " +
	"so this run sends nothing more; the next one finds what was lost")

// Run is one recorded use of the ledger: a billing run, a reconciliation or an operator's action.
type Run struct {
	*Ledger
	ID string

	// These are set before the first claim.
	DailyCaps    money.Totals        // a currency that is not here has no cap
	StormPercent int                 // see billing.Rules
	Observe      func(billing.Event) // is told of each event once it is committed
	ObserveFault func(billing.Fault) // is told of each account that is set aside

	share   string
	writing sync.Mutex
	commits atomic.Int64
	storm   stormGauge
	faults  faults
}

// Outcome is how a run ended. Each has its exit code.
type Outcome string

// The outcomes.
const (
	Done        Outcome = "done"
	Unfinished  Outcome = "unfinished"
	Refused     Outcome = "refused"
	NeedsPerson Outcome = "needs_person"
)

// Start records a run, with the ledger's author and reason. scope is empty if it covers the whole book.
func (l *Ledger) Start(ctx context.Context, command, scope string) (*Run, error) {
	r := &Run{Ledger: l, ID: uuid.NewString(), Observe: func(billing.Event) {}, ObserveFault: func(billing.Fault) {}}
	err := l.writeIdempotent(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&r.storm.window, `
			WITH run AS (
				INSERT INTO runs (id, command, scope, author, reason, started_at)
				VALUES ($1, $2, nullif($3, ''), $4, nullif($5, ''), biller_now())
				ON CONFLICT DO NOTHING
			),
			clock AS (
				UPDATE ledger
				SET rehearsal_clock = CASE WHEN $6 THEN biller_now() END
				WHERE $6 OR rehearsal_clock IS NOT NULL
			)
			SELECT first_attempts
			FROM ledger`,
			r.ID, command, scope, l.Author, l.Reason, l.Rehearsal)
	})
	if err != nil {
		return nil, fmt.Errorf("record the run: %w", err)
	}
	return r, nil
}

// Finish records how the run ended, and gives back whatever it still has claimed.
func (r *Run) Finish(ctx context.Context, outcome Outcome, failure error, summary json.RawMessage) error {
	var message string
	if failure != nil {
		// The error may quote anything, and PostgreSQL takes neither a NUL nor bytes that are not UTF-8.
		message = strings.ToValidUTF8(strings.ReplaceAll(failure.Error(), "\x00", " "), "?")
	}
	return r.commit(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			WITH released AS (
				DELETE FROM leases
				WHERE run_id = $1
					OR run_id IN (
						SELECT run_id
						FROM leases
						WHERE expires_at < now() - interval '1 day'
						FOR UPDATE SKIP LOCKED
					)
			)
			UPDATE runs
			SET finished_at = biller_now(), outcome = $2, error = nullif($3, ''),
				summary = nullif($4, '')::jsonb
			WHERE id = $1`,
			r.ID, outcome, message, string(summary))
		return err
	})
}

// DoneSince reports whether a command has succeeded with a scope since a run began. It has not if that run is lost.
func (l *Ledger) DoneSince(ctx context.Context, command, scope, runID string) (done bool, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&done, `
			SELECT EXISTS (
				SELECT FROM runs
				WHERE command = $1 AND scope = $2 AND outcome = 'done'
					AND recorded_at > (SELECT recorded_at FROM runs WHERE id = $3)
			)`, command, scope, runID)
	})
	return done, err
}

// commit runs fn in a transaction that takes effect exactly once, reconnecting if need be.
//
// A commit whose reply is lost may have happened. The run's counter settles that: each transaction
// advances it, so the next attempt reads back whether the last one did. If so, fn is not called again.
// A transaction that has begun is not canceled, but ctx does end the retries.
func (r *Run) commit(ctx context.Context, fn func(*sqlx.Tx) error) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	errAlreadyCommitted := errors.New("the last attempt was committed")
	before := r.commits.Load()
	inDoubt := false // whether the last attempt got as far as its COMMIT
	err := retryTransient(ctx, func() error {
		return r.write(context.WithoutCancel(ctx), func(tx *sqlx.Tx) error {
			stored, err := r.advance(tx)
			switch {
			case err != nil:
				return err
			case stored < before:
				return ErrWentBack
			case stored > before && inDoubt:
				return errAlreadyCommitted
			default:
				before = stored // ahead only if an earlier commit landed after it was given up
			}
			inDoubt = false
			if err := catchPanic(func() error { return fn(tx) }); err != nil {
				return err
			}
			inDoubt = true
			return nil
		})
	})
	if err != nil && !errors.Is(err, errAlreadyCommitted) {
		return err
	}
	r.commits.Store(before + 1)
	return nil
}

// advance counts a transaction, and returns the count before it. The timeouts keep a run that
// freezes in mid-transaction from holding its locks against the others.
func (r *Run) advance(tx *sqlx.Tx) (stored int64, err error) {
	_, err = tx.Exec(`
		SELECT set_config('biller.run', $1, true), set_config('lock_timeout', '15s', true),
			set_config('idle_in_transaction_session_timeout', '10s', true), `+table.ByKey, r.ID)
	if err != nil {
		return 0, err
	}
	err = tx.Get(&stored, `UPDATE runs SET commits = commits + 1 WHERE id = $1 RETURNING commits - 1`, r.ID)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, ErrWentBack
	}
	return stored, err
}

// Plan is Ledger.Plan for a run, which waits for a database that has gone away.
func (r *Run) Plan(ctx context.Context, ids []string, pass *billing.Pass, limit int) (plan *billing.Plan, err error) {
	err = retryTransient(ctx, func() (err error) {
		plan, err = r.Ledger.Plan(ctx, ids, pass, limit)
		return err
	})
	return plan, err
}

// query is Read, retried until the database answers.
func (r *Run) query(ctx context.Context, fn func(*sqlx.Tx) error) error {
	return retryTransient(ctx, func() error { return r.Read(ctx, fn) })
}
