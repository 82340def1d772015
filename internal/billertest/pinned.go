package billertest

import (
	"context"
	"os"
	"path/filepath"
	"testing"
)

// Pinned makes a world from testdata/schema1: a ledger that the release of schema 1 wrote, and the
// Stripe account that goes with it, at the clock of the dump.
//
// The ledger is not migrated. The final checks need the current schema, so a test that
// never runs `migrate` sets ExpectDamage.
func Pinned(t testing.TB) *World {
	t.Helper()
	skipIfShort(t)
	database, err := Server.CreateDatabase(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = Server.DropDatabase(context.Background(), database) })
	w := newWorld(t, Server, database, nil)

	// The dump empties its connection's search_path, which is harmless because DB keeps no connection.
	_, err = w.DB.Exec(string(PinnedFile(t, "ledger.sql")))
	w.Must(err)
	// The dump leaves out the zones, but a migration meets a real ledger with them.
	w.Exec(`INSERT INTO timezones SELECT name FROM pg_timezone_names
		WHERE name !~ '^(posix|right/|localtime$|Factory$)'`)
	// A lease is in real time, and this machine's clock may be behind that of the dump.
	w.Exec(`UPDATE leases SET expires_at = least(expires_at, now())`)
	w.Must(w.Sim.Load(PinnedFile(t, "stripe.json")))
	return w
}

// PinnedFile reads a file of testdata/schema1, from the tests of any package.
func PinnedFile(t testing.TB, name string) []byte {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		content, err := os.ReadFile(filepath.Join(dir, "testdata", "schema1", name))
		if err == nil {
			return content
		}
		if !os.IsNotExist(err) || dir == filepath.Dir(dir) {
			t.Fatalf("read testdata/schema1/%s: %v", name, err)
		}
		dir = filepath.Dir(dir)
	}
}
