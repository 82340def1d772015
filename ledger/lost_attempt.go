package ledger

import (
	"database/sql"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/calendar"
)

// dateLostAttempts decides in which month the attempts count that the accounts have found and did not expect.
// It goes by the halt that is in force at the commit, since billing can halt or resume while a run reads Stripe.
func dateLostAttempts(tx *sqlx.Tx, accounts []*Account) error {
	if !slices.ContainsFunc(accounts, (*Account).MayHaveLostAttempt) {
		return nil
	}
	lost, mayBeRestored, err := lostByRestore(tx)
	if err != nil {
		return err
	}
	for _, a := range accounts {
		a.DateLostAttempts(func(madeAt time.Time) bool { return mayBeRestored && lost.Holds(madeAt) })
	}
	return nil
}

// lostByRestore reports whether billing is halted as it is after a restore, and returns the time that may be lost.
func lostByRestore(tx *sqlx.Tx) (lost calendar.Span, mayBeRestored bool, err error) {
	state, err := ReadState(tx)
	switch {
	case err != nil:
		return lost, false, err
	case state.Moved || state.Cause == ByLostRows:
		return lost, true, nil
	case state.Cause == ByOperator:
		lost, err = silenceBefore(tx, state.At)
		return lost, true, err
	default:
		return lost, false, nil
	}
}

// silenceBefore is the time from the start of the last run to an operator's halt. That halt may be the only sign of
// a disk snapshot, which can have lost nothing else. The minute allows for Stripe's clock.
func silenceBefore(tx *sqlx.Tx, haltedAt time.Time) (calendar.Span, error) {
	var since sql.NullTime
	err := tx.Get(&since, `
		SELECT (
			SELECT started_at - interval '1 minute'
			FROM runs
			WHERE command = 'run' AND started_at < $1
			ORDER BY recorded_at DESC
			LIMIT 1
		)`, haltedAt)
	return calendar.Span{From: since.Time, To: haltedAt}, err
}
