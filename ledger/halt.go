package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
)

// HaltCause says who or what stopped all billing.
type HaltCause string

// The causes.
const (
	ByOperator     HaltCause = "operator"
	ByLostRows     HaltCause = "lost_rows"
	ByDeclineStorm HaltCause = "decline_storm"
	ByMove         HaltCause = "moved"
	ByUnreadable   HaltCause = "unreadable_metadata"
	ByRunCap       HaltCause = "run_cap"
)

// Halt defers all billing until an operator resumes it. The zero Halt is not in force.
type Halt struct {
	At     time.Time `db:"halted_at"   json:"at"`
	By     string    `db:"halted_by"   json:"by"`
	Cause  HaltCause `db:"halt_cause"  json:"cause"`
	Reason string    `db:"halt_reason" json:"reason"`
}

// Halted reports whether h is in force.
func (h Halt) Halted() bool { return h.Cause != "" }

// Err returns a *HaltedError if h is in force.
func (h Halt) Err() error {
	if !h.Halted() {
		return nil
	}
	return &HaltedError{h}
}

// HaltedError is why nothing is charged while billing is halted.
type HaltedError struct{ Halt }

// Error says who halted billing and why, and how to resume it.
func (e *HaltedError) Error() string {
	return fmt.Sprintf("billing is halted since %s by %s: %s. `biller resume` starts it again",
		e.At.UTC().Format(time.RFC3339), e.By, e.Reason)
}

const movedReason = "this ledger is in another database than the one that it last billed from, " +
	"so it is a copy or has been restored. If the original still bills, do not resume this one. " +
	"After a restore, run `biller reconcile`, " +
	"and repeat the cancellations, pauses and other edits that were made since the backup"

// GoesOnReading reports whether a run still catches up with Stripe under the halt, and adopts what it finds,
// so that one resume is enough.
func (h Halt) GoesOnReading() bool { return h.Cause == ByLostRows || h.Cause == ByMove }

// HaltIfMoved records the halt of a ledger that is in another database, if no other is in force.
func (r *Run) HaltIfMoved(ctx context.Context, s State) error {
	if s.Cause != ByMove {
		return nil
	}
	return r.commit(ctx, func(tx *sqlx.Tx) error {
		var stillMoved bool
		err := tx.Get(&stillMoved, `SELECT lives_in <> this_database() AND halted_at IS NULL FROM ledger FOR UPDATE`)
		if err == nil && stillMoved {
			_, err = halt(tx, ByMove, movedReason)
		}
		return err
	})
}

// Halt stops all billing, and returns the halt that is then in force.
func (l *Ledger) Halt(ctx context.Context, cause HaltCause, reason string) (h Halt, err error) {
	err = l.writeIdempotent(ctx, func(tx *sqlx.Tx) (err error) {
		h, err = halt(tx, cause, reason)
		return err
	})
	return h, err
}

// halt records a halt, and returns the one then in force. An existing halt stays, except that a guard's finding
// replaces an operator's halt or a move, which the operator knows of already.
func halt(tx *sqlx.Tx, cause HaltCause, reason string) (h Halt, err error) {
	_, err = tx.Exec(`
		WITH halted AS (
			UPDATE ledger
			SET halted_at = biller_now(), halt_cause = $1, halt_reason = $2,
				halted_by = CASE WHEN $1 = 'operator' THEN current_setting('biller.author') ELSE 'biller' END
			WHERE halted_at IS NULL OR (halt_cause IN ('operator', 'moved') AND $1 NOT IN ('operator', 'moved'))
			RETURNING *
		)
		INSERT INTO events (type, at, code, detail, author)
		SELECT $3, halted_at, halt_cause, halt_reason, halted_by
		FROM halted`,
		cause, reason, billing.BillingHalted)
	if err != nil {
		return h, err
	}
	err = tx.Get(&h, `SELECT `+haltColumns+` FROM ledger`)
	return h, err
}

// reconciledSinceHalt is true if a reconciliation without a window has finished since billing last halted and the
// last payment was adopted. One that Stripe refused the rights for counts too: such a key never learned of a dispute,
// and must not keep billing halted for good.
const reconciledSinceHalt = `
	WITH latest AS (
		SELECT id, run_id, recorded_at
		FROM events
		WHERE type IN ('billing.halted', 'period.adopted', 'invoice.adopted')
		ORDER BY id DESC
		LIMIT 1
	)
	SELECT (SELECT halted_at IS NOT NULL FROM ledger) AND EXISTS (
		SELECT FROM reconciliations c
		JOIN runs r ON r.id = c.run_id, latest
		WHERE r.scope IS NULL
			AND CASE
				WHEN c.failure IS NULL THEN c.last_event >= latest.id OR r.id = latest.run_id
				ELSE r.outcome = 'refused' AND (r.recorded_at >= latest.recorded_at OR r.id = latest.run_id)
			END
	)`

// RequireReconciled refuses to go on from a restore before Stripe has been read. Only a reconciliation learns of
// the disputes, refunds and returned debits that came after the backup.
func (l *Ledger) RequireReconciled(ctx context.Context) error {
	return l.Read(ctx, func(tx *sqlx.Tx) error {
		state, err := ReadState(tx)
		mayBeRestored := state.Moved || state.Cause == ByLostRows
		if err != nil || !mayBeRestored {
			return err
		}
		var reconciled bool
		if err := tx.Get(&reconciled, reconciledSinceHalt); err != nil || reconciled {
			return err
		}
		return billing.Refuse("this ledger has moved or lost rows, and may not know of disputes that bar a " +
			"payment method: set STRIPE_API_KEY, or run `biller reconcile` with no window first")
	})
}

// Resumed is the halt that a resume ended, and the API's tokens that it revoked.
type Resumed struct {
	Halt
	RevokedTokens []string
}

// Resume ends a halt. The ledger lives in this database from now on, and the declines that
// came before no longer count towards a storm.
//
// It numbers the documents that were issued meanwhile. A ledger that has moved or lost rows, or that the caller knows
// to be restored, first begins a new series. It also revokes all tokens but those that are named, since it may have
// lost their revocation.
func (l *Ledger) Resume(ctx context.Context, restored bool, keptTokens ...string) (ended Resumed, err error) {
	err = l.writeIdempotent(ctx, func(tx *sqlx.Tx) error {
		lock := `SELECT pg_advisory_xact_lock(` + numberingLock + `); SELECT FROM ledger FOR UPDATE`
		if _, err := tx.Exec(lock); err != nil {
			return err
		}
		state, err := ReadState(tx)
		if err != nil {
			return err
		}
		ended = Resumed{Halt: state.Halt}
		if restored || state.Moved || ended.Cause == ByLostRows {
			if err := beginSeries(tx); err != nil {
				return err
			}
			ended.RevokedTokens, err = l.revokeAllBut(tx, keptTokens)
		}
		if err != nil || !ended.Halted() {
			return err
		}
		if err := numberWaiting(tx); err != nil {
			return err
		}
		_, err = tx.Exec(`
			WITH resumed AS (
				UPDATE ledger
				SET halted_at = NULL, halted_by = NULL, halt_cause = NULL, halt_reason = NULL,
					first_attempts = '', lives_in = CASE WHEN account IS NOT NULL THEN this_database() END
			)
			INSERT INTO events (type, at, code, author, reason)
			VALUES ($1, biller_now(), $2, $3, nullif($4, ''))`,
			billing.BillingResumed, ended.Cause, l.Author, l.Reason)
		return err
	})
	return ended, err
}
