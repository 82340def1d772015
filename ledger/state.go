package ledger

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// State is the ledger's own row.
type State struct {
	Namespace   string    `db:"namespace"`
	Account     string    `db:"account"` // empty until the first run
	Live        bool      `db:"livemode"`
	ScannedFrom time.Time `db:"scanned_from"`
	Cursor      time.Time `db:"cursor"`
	UpgradedAt  time.Time `db:"upgraded_at"`
	RestoredAt  time.Time `db:"restored_at"` // when billing last went on after a restore or a move
	Moved       bool      `db:"moved"`       // it is in another database than the one that it last billed from
	Halt
}

var (
	stateColumns = table.ColumnsOf[State]().SelectFrom("ledger", map[string]string{
		"livemode": "livemode IS TRUE",
		"moved":    "(lives_in <> this_database()) IS TRUE",
	})
	haltColumns = table.ColumnsOf[Halt]().SelectFrom("ledger", nil)
)

// State reads the ledger's own row.
func (l *Ledger) State(ctx context.Context) (s State, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) (err error) {
		s, err = ReadState(tx)
		return err
	})
	return s, err
}

// State is Ledger.State for a run, which waits for a database that has gone away.
func (r *Run) State(ctx context.Context) (s State, err error) {
	err = retryTransient(ctx, func() (err error) {
		s, err = r.Ledger.State(ctx)
		return err
	})
	return s, err
}

// ReadState is State within a transaction of Read.
func ReadState(tx *sqlx.Tx) (s State, err error) {
	err = tx.Get(&s, `SELECT `+stateColumns+` FROM ledger`)
	if s.Moved && !s.Halted() {
		err = tx.Get(&s.Halt, `
			SELECT biller_now() AS halted_at, 'biller' AS halted_by, $1::text AS halt_cause,
				$2::text AS halt_reason`,
			ByMove, movedReason)
	}
	return s, err
}

// Fits refuses a key of another mode or, if account is given, of another account than the ledger's.
func (s State) Fits(account string, live bool) error {
	modes := map[bool]string{true: "live", false: "test"}
	switch {
	case s.Account == "":
	case s.Live != live:
		return billing.RefuseAs(billing.ErrSetting, "this ledger belongs to %s mode, and STRIPE_API_KEY is a %s key "+
			"(one without _test_ counts as live)", modes[s.Live], modes[live])
	case account != "" && s.Account != account:
		return billing.RefuseAs(billing.ErrSetting,
			"this ledger belongs to the Stripe account %s, and STRIPE_API_KEY to %s",
			s.Account, account)
	}
	return nil
}

// Bind ties a new ledger to an account and a mode for good, and returns the ledger's state.
// Its view of Stripe begins at since.
func (l *Ledger) Bind(ctx context.Context, account string, live bool, since time.Time) (s State, err error) {
	err = l.writeIdempotent(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			UPDATE ledger
			SET account = $1, livemode = $2, scanned_from = $3, cursor = $3, lives_in = this_database()
			WHERE account IS NULL`, account, live, since)
		if err != nil {
			return err
		}
		s, err = ReadState(tx)
		if err != nil {
			return err
		}
		return s.Fits(account, live)
	})
	return s, err
}
