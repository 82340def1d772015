// Package ledger holds the SQL that writes. Its subpackage books holds the SQL that only reads.
//
// Every statement runs in an explicit transaction. Outside one, database/sql silently repeats a
// statement whose reply was lost, and PgBouncer can hand a query another query's result.
// ReadRow is the one exception.
package ledger

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
)

// Options say how to use a ledger, and on whose behalf.
type Options struct {
	URL       string
	Now       func() time.Time // business time
	Rehearsal bool             // Now is not the real time
	Author    string
	Reason    string

	// Patience is how long the database may stay silent before its connection is given up.
	// Zero suits the commands whose statements cover the whole book.
	Patience time.Duration

	// Connections is how many may be open at once, all of which are kept for reuse. Zero is no limit.
	Connections int
}

// Ledger is one biller database. It is safe for concurrent use.
type Ledger struct {
	db *sqlx.DB
	Options
}

// Open connects to a ledger whose schema is the one that this binary was built for.
func Open(ctx context.Context, options Options) (*Ledger, error) {
	l, err := Connect(options)
	if err != nil {
		return nil, err
	}
	if err := l.CheckSchema(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Connect is Open for a database that may have another schema, or none.
func Connect(options Options) (*Ledger, error) {
	config, err := parseURL(options.URL)
	if err != nil {
		return nil, err
	}
	config.BinaryParameters = true // one round trip a statement, which a pooler cannot split
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	connector, err := pq.NewConnectorConfig(config)
	if err != nil {
		return nil, billing.Refuse("DATABASE_URL: %w", err)
	}
	if options.Patience == 0 {
		options.Patience = 30 * time.Minute
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	connector.Dialer(dialer{options.Patience})
	db := sqlx.NewDb(sql.OpenDB(connector), "postgres")
	db.SetMaxOpenConns(options.Connections)
	db.SetMaxIdleConns(max(4, options.Connections))
	db.SetConnMaxIdleTime(time.Minute)
	return &Ledger{db, options}, nil
}

// noChannelBinding is why channel binding is refused, and what else keeps out a server that is an impostor.
const noChannelBinding = "biller's PostgreSQL driver cannot do channel binding. " +
	"Put sslmode=verify-full in DATABASE_URL, which checks the server's certificate instead"

// parseURL reads a connection string and the PG* variables. lib/pq does not know channel binding: it rejects the
// variable, and would send the parameter to the server as a setting.
func parseURL(url string) (pq.Config, error) {
	if _, set := os.LookupEnv("PGCHANNELBINDING"); set {
		return pq.Config{}, billing.Refuse("unset PGCHANNELBINDING: %s", noChannelBinding)
	}
	config, err := pq.NewConfig(url)
	if err != nil {
		// The parser's own message can quote the password.
		return pq.Config{}, billing.Refuse("DATABASE_URL, or a PG* variable, is not what PostgreSQL takes: " +
			"try postgres://user:password@host/database, with special characters percent-encoded")
	}
	switch config.Runtime["channel_binding"] {
	case "", "disable", "prefer": // each allows a connection without it
		delete(config.Runtime, "channel_binding")
		return config, nil
	case "require":
		return pq.Config{}, billing.Refuse("remove channel_binding=require from DATABASE_URL: %s", noChannelBinding)
	default:
		return pq.Config{}, billing.Refuse("DATABASE_URL: channel_binding is not disable, prefer or require")
	}
}

// As returns the ledger on someone else's behalf. The two share their connections.
func (l *Ledger) As(author, reason string) *Ledger {
	other := *l
	other.Author = author
	other.Reason = reason
	return &other
}

// Close ends the ledger's connections.
func (l *Ledger) Close() error { return l.db.Close() }
