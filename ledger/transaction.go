package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
)

// settings are local to each transaction, as a pooler requires. A commit that the server has not
// made durable would let money move that a crash then forgets. And lib/pq begins READ WRITE, which
// would go on billing from a database that has been made read-only in order to move it.
const settings = `
	SELECT set_config('timezone', 'UTC', true), set_config('jit', 'off', true),
		set_config('biller.now', $1, true), set_config('biller.author', $2, true),
		set_config('biller.reason', $3, true),
		CASE
			WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true)
		END,
		CASE
			WHEN current_setting('default_transaction_read_only') = 'on'
				THEN set_config('transaction_read_only', 'on', true)
		END`

// write runs fn in a transaction, once.
func (l *Ledger) write(ctx context.Context, fn func(*sqlx.Tx) error) error {
	return l.transact(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted}, "", fn)
}

// writeIdempotent is write for a change that does no harm if it is made twice. It reconnects if need be.
func (l *Ledger) writeIdempotent(ctx context.Context, fn func(*sqlx.Tx) error) error {
	return retryTransient(ctx, func() error { return l.write(ctx, fn) })
}

// Read runs fn on one snapshot, once. It works on a replica, and for a role that may only read.
func (l *Ledger) Read(ctx context.Context, fn func(*sqlx.Tx) error) error {
	return l.ReadExported(ctx, "", fn)
}

// ReadExported is Read on the snapshot that an open transaction has exported, or on a new one if that is empty.
func (l *Ledger) ReadExported(ctx context.Context, snapshot string, fn func(*sqlx.Tx) error) error {
	return l.transact(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, snapshot, fn)
}

// ReadRow reads one row in one round trip, where Read takes four. It is for the look-ups that an application makes
// at each of its own requests, and has none of a transaction's settings. A read does no harm if it is repeated, and
// binary parameters keep a pooler from splitting it. Even so, callers check that the row is the one they asked for.
func (l *Ledger) ReadRow(ctx context.Context, into any, query string, args ...any) error {
	return refuseIfMisconfigured(l.db.GetContext(ctx, into, query, args...))
}

// ErrWrongRow means that ReadRow was given the result of another query.
var ErrWrongRow = errors.New("the database, or a pooler before it, answered with another query's row")

func (l *Ledger) transact(ctx context.Context, options *sql.TxOptions, snapshot string, fn func(*sqlx.Tx) error) error {
	tx, err := l.db.BeginTxx(ctx, options)
	if sqlState(err) == "0A000" {
		return fmt.Errorf("the database is a read-only standby: %w", err)
	} else if err != nil {
		return refuseIfMisconfigured(err)
	}
	defer func() { _ = tx.Rollback() }()
	if snapshot != "" {
		if _, err := tx.Exec(`SET TRANSACTION SNAPSHOT ` + pq.QuoteLiteral(snapshot)); err != nil {
			return err
		}
	}
	if _, err := tx.Exec(settings, l.Now().UTC().Format(time.RFC3339Nano), l.Author, l.Reason); err != nil {
		return err
	}
	if err := fn(tx); err != nil || options.ReadOnly {
		return refuseIfMisconfigured(err) // what has been read is good, whatever becomes of the connection
	}
	return tx.Commit()
}

// refuseIfMisconfigured turns an error that a wrong setting causes (TLS, credentials, database name or rights) into a
// refusal, so that it is not taken for an outage.
func refuseIfMisconfigured(err error) error {
	var pqErr *pq.Error
	if errors.Is(err, pq.ErrSSLNotSupported) {
		return billing.RefuseAs(billing.ErrSetting, "DATABASE_URL: %w: add sslmode=disable if that is meant", err)
	}
	if errors.As(err, &pqErr) && (pqErr.Code.Class() == "28" || pqErr.Code == "3D000" || pqErr.Code == "42501") {
		return billing.RefuseAs(billing.ErrSetting, "DATABASE_URL: %w", err)
	}
	return err
}

// reconnectFor is how long retryTransient keeps trying: enough for a restart, and for an import to commit.
const reconnectFor = 30 * time.Second

// retryTransient repeats attempt while it fails with a transient error, for up to reconnectFor.
func retryTransient(ctx context.Context, attempt func() error) error {
	deadline := time.Now().Add(reconnectFor)
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := attempt()
		if err == nil || !isTransient(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}

func isTransient(err error) bool {
	var pqErr *pq.Error
	if errors.As(err, &pqErr) {
		switch pqErr.Code.Class() {
		case "08", "40", "57": // connection, deadlock, shutdown or start-up
			return true
		}
		// No connection is free, a lock timed out, or the transaction was idle for too long.
		return pqErr.Code == "53300" || pqErr.Code == "55P03" || pqErr.Code == "25P03"
	}
	var netErr net.Error
	return errors.As(err, &netErr) || errors.Is(err, driver.ErrBadConn) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
