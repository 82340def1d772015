package billertest

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"maps"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"biller/internal/billing"
	"biller/internal/localpg"
	"biller/internal/stripesim"
	"biller/job"
	"biller/ledger"
	"biller/stripeclient"
)

// Key is the Stripe key of every world.
const Key = "sk_test_billertest0123456789"

// Start is where a world's clock begins.
var Start = time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)

// World is one ledger and one Stripe account, on one clock: the simulator's.
// When the test ends, the ledger must pass its check and no period may have been paid twice.
type World struct {
	T        testing.TB
	Sim      *stripesim.Sim
	Server   *localpg.Server
	Database string
	DB       *sql.DB
	// Env is the environment of each biller process. BILLER_CLOCK follows the world's unless it is set here.
	Env map[string]string

	// ExpectDamage turns the final checks off, for a test that does the damage itself.
	ExpectDamage bool
}

// New makes a world with an empty, migrated ledger. configure may change the simulator's settings.
func New(t testing.TB, configure ...func(*stripesim.Config)) *World {
	t.Helper()
	skipIfShort(t)
	database, err := Server.CreateDatabase(t.Context(), template)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = Server.DropDatabase(context.Background(), database) })
	return newWorld(t, Server, database, configure)
}

// NewAlone is New on a PostgreSQL of its own, for a test that restarts or replaces the server.
func NewAlone(t testing.TB, configure ...func(*stripesim.Config)) *World {
	t.Helper()
	skipIfShort(t)
	server, err := localpg.Start(t.Context(), localpg.Options{Parent: memoryDisk()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	database, err := server.CreateDatabase(t.Context(), "")
	if err == nil {
		err = migrate(t.Context(), server.URL(database))
	}
	if err != nil {
		t.Fatal(err)
	}
	return newWorld(t, server, database, configure)
}

func newWorld(t testing.TB, server *localpg.Server, database string, configure []func(*stripesim.Config)) *World {
	config := stripesim.Config{Start: Start, LogRequests: true}
	for _, change := range configure {
		change(&config)
	}
	w := &World{T: t, Sim: stripesim.New(config), Server: server}
	stripe := httptest.NewServer(w.Sim)
	w.Env = map[string]string{"STRIPE_API_KEY": Key, "STRIPE_API_BASE": stripe.URL, "BILLER_RATE": "0"}
	w.Use(database)
	t.Cleanup(func() {
		stripe.CloseClientConnections()
		stripe.Close()
		if !w.ExpectDamage {
			w.Check()
		}
		_ = w.DB.Close()
	})
	return w
}

// Use points the world at another database of its server.
func (w *World) Use(database string) {
	if w.DB != nil {
		_ = w.DB.Close()
	}
	var err error
	w.Database = database
	w.Env["DATABASE_URL"] = w.Server.URL(database)
	w.DB, err = sql.Open("postgres", w.Server.URL(database))
	w.Must(err)
	w.DB.SetMaxIdleConns(0) // so that a restart leaves it no dead connection
}

// Backup copies the ledger, which nothing may be using. Restore brings the copy back.
func (w *World) Backup() (database string) {
	w.T.Helper()
	database, err := w.Server.CreateDatabase(w.T.Context(), w.Database)
	w.Must(err)
	w.T.Cleanup(func() { _ = w.Server.DropDatabase(context.Background(), database) })
	return database
}

// Must ends the test on an error.
func (w *World) Must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// At sets the clock to an RFC 3339 time, or to 09:00 UTC on a date.
func (w *World) At(when string) {
	w.T.Helper()
	if len(when) == len(time.DateOnly) {
		when += "T09:00:00Z"
	}
	t, err := time.Parse(time.RFC3339, when)
	w.Must(err)
	w.Sim.SetClock(t)
}

// Exec runs SQL as an application would, at the world's time.
func (w *World) Exec(statement string, args ...any) {
	w.T.Helper()
	w.Must(w.TryExec(statement, args...))
}

// TryExec is Exec for a statement that may be refused.
func (w *World) TryExec(statement string, args ...any) error {
	tx, err := w.DB.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	now := w.Sim.Now().Format(time.RFC3339Nano)
	if _, err := tx.Exec(`SELECT set_config('biller.now', $1, true)`, now); err != nil {
		return err
	}
	if _, err := tx.Exec(statement, args...); err != nil {
		return err
	}
	return tx.Commit()
}

// Value runs a query for one value, and returns it as text. NULL is empty.
func (w *World) Value(query string, args ...any) string {
	w.T.Helper()
	var value sql.NullString
	w.Must(w.DB.QueryRow(query, args...).Scan(&value))
	return value.String
}

// Subscribe inserts a subscription: $29.99 a month from 1 March 2027, for the customer cus_<id> with
// a card that pays. Each change is "column=value"; an empty value is NULL.
func (w *World) Subscribe(id string, changes ...string) {
	w.T.Helper()
	w.insert(`(VALUES ($1::text))`, id, changes)
}

// SubscribeMany is Subscribe for sub_00001 to sub_<n>.
func (w *World) SubscribeMany(n int, changes ...string) {
	w.T.Helper()
	w.insert(`(SELECT 'sub_' || lpad(i::text, 5, '0') FROM generate_series(1, $1::int) i)`, n, changes)
}

func (w *World) insert(ids string, arg any, changes []string) {
	w.T.Helper()
	values := map[string]string{
		"id": "id", "customer": "'cus_' || id", "payment_method": "'pm_' || id",
		"amount": "29.99", "currency": "'usd'", "interval": "'month'", "start": "'2027-03-01'",
	}
	for _, change := range changes {
		column, value, _ := strings.Cut(change, "=")
		values[column] = "'" + strings.ReplaceAll(value, "'", "''") + "'"
		if value == "" {
			values[column] = "NULL"
		}
	}
	columns := slices.Sorted(maps.Keys(values))
	var selected []string
	for _, column := range columns {
		selected = append(selected, values[column])
	}
	statement := fmt.Sprintf(`INSERT INTO subscriptions ("%s") SELECT %s FROM %s AS ids (id)`,
		strings.Join(columns, `", "`), strings.Join(selected, ", "), ids)
	w.Exec(statement, arg)
}

// LapseLeases saves a test the wait for a killed run's claims to lapse.
func (w *World) LapseLeases() {
	w.T.Helper()
	w.Exec(`UPDATE leases SET expires_at = now() - interval '1 second'`)
}

// Job is biller in this process, with the world's settings and next to no backoff.
func (w *World) Job() *job.Job {
	w.T.Helper()
	options := ledger.Options{URL: w.Env["DATABASE_URL"], Now: w.Sim.Now, Rehearsal: true, Author: "test"}
	l, err := ledger.Open(w.T.Context(), options)
	w.Must(err)
	w.T.Cleanup(func() { _ = l.Close() })
	stripe := stripeclient.DefaultConfig()
	stripe.Key = Key
	stripe.BaseURL = w.Env["STRIPE_API_BASE"]
	stripe.Rate = 0
	stripe.Backoff = time.Millisecond
	return &job.Job{Ledger: l, Stripe: stripe, Rules: billing.DefaultRules(), Log: slog.New(slog.DiscardHandler)}
}
