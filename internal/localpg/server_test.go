package localpg

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t *testing.T, options Options) *Server {
	t.Helper()
	s, err := Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, s.Stop()) })
	return s
}

func connect(t *testing.T, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("postgres", url)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// execute leaves its session open until the test ends.
func execute(t *testing.T, url, statements string) {
	t.Helper()
	_, err := connect(t, url).ExecContext(t.Context(), statements)
	must(t, err)
}

func expect(t *testing.T, url, query, want string) {
	t.Helper()
	var got string
	must(t, connect(t, url).QueryRowContext(t.Context(), query).Scan(&got))
	if got != want {
		t.Errorf("%s gave %q, want %q", query, got, want)
	}
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestServerIsPrivate(t *testing.T) {
	s := startServer(t, Options{})
	expect(t, s.URL("postgres"), "SHOW listen_addresses", "")
	expect(t, s.URL("postgres"), "SHOW unix_socket_directories", s.SocketDir())
	info, err := os.Stat(s.SocketDir())
	must(t, err)
	if mode := info.Mode().Perm(); mode != 0o700 {
		t.Errorf("the socket's folder has mode %o, want 700", mode)
	}
}

func TestDurableServerKeepsPostgreSQLDefaults(t *testing.T) {
	s := startServer(t, Options{Durable: true, Settings: map[string]string{"max_connections": "17"}})
	for _, setting := range []string{"fsync", "full_page_writes", "synchronous_commit"} {
		expect(t, s.URL("postgres"), "SHOW "+setting, "on")
	}
	expect(t, s.URL("postgres"), "SHOW max_connections", "17")
}

func TestCopiesMadeInParallelAreIndependent(t *testing.T) {
	s := startServer(t, Options{})
	template, err := s.CreateDatabase(t.Context(), "")
	must(t, err)
	execute(t, s.URL(template), "CREATE TABLE t AS SELECT 1 AS n")

	names, errs := make([]string, 12), make([]error, 12)
	var copying sync.WaitGroup
	for i := range names {
		copying.Go(func() { names[i], errs[i] = s.CreateDatabase(t.Context(), template) })
	}
	copying.Wait()
	must(t, errors.Join(errs...))
	for _, name := range names {
		expect(t, s.URL(name), "UPDATE t SET n = n + 1 RETURNING n", "2")
	}

	must(t, s.DropDatabase(t.Context(), names[0])) // while a session is open
	expectError(t, connect(t, s.URL(names[0])).PingContext(t.Context()), "does not exist")
}

func TestRestartIsACrashThatKeepsCommits(t *testing.T) {
	s := startServer(t, Options{})
	url := s.URL("postgres")
	execute(t, url, "CREATE TABLE logged AS SELECT 1; CREATE UNLOGGED TABLE unlogged AS SELECT 1")
	must(t, s.Restart(t.Context()))
	expect(t, url, "SELECT count(*) FROM logged", "1")
	expect(t, url, "SELECT count(*) FROM unlogged", "0") // only crash recovery empties these

	s.Crash()
	expectError(t, connect(t, url).PingContext(t.Context()), "no such file")
	must(t, s.Restart(t.Context()))
	expect(t, url, "SELECT count(*) FROM logged", "1")
}

func TestClientProgramsTakeTheURL(t *testing.T) {
	s := startServer(t, Options{})
	execute(t, s.URL("postgres"), "CREATE TABLE t AS SELECT 'Zoë' AS name")
	pgDump, err := s.Program("pg_dump")
	must(t, err)
	dump, err := output(t.Context(), exec.Command(pgDump, s.URL("postgres")))
	must(t, err)
	if !strings.Contains(dump, "Zoë") {
		t.Errorf("the dump lacks the row:\n%s", dump)
	}
	_, err = s.Program("pg_absent")
	expectError(t, err, "pg_absent", "Install it with: ")
}

func TestUsersVariablesCannotRedirectAConnection(t *testing.T) {
	for name, value := range map[string]string{
		"PGSERVICE":     "production",
		"PGSERVICEFILE": filepath.Join(t.TempDir(), "absent"),
		"PGHOSTADDR":    "not an address",
		"PGDATA":        t.TempDir(),
		"PGOPTIONS":     "-c default_transaction_read_only=on",
		"PGTZ":          "Asia/Tokyo",
		"LC_ALL":        "xx_XX.absent",
	} {
		t.Setenv(name, value)
	}
	s := startServer(t, Options{})
	expect(t, s.URL("postgres"), "SHOW transaction_read_only", "off")
	expect(t, s.URL("postgres"), "SHOW timezone", "UTC")
}

func TestAnyTemporaryDirectoryWillDo(t *testing.T) {
	for _, name := range []string{"closed", "a, b's", strings.Repeat("long", 30)} {
		parent := filepath.Join(openTempDir(t), name)
		must(t, os.Mkdir(parent, 0o700))
		if name != "closed" {
			must(t, os.Chmod(parent, 0o755))
		}
		t.Setenv("TMPDIR", parent)
		expect(t, startServer(t, Options{}).URL("postgres"), "SELECT 1", "1")
	}
}

// openTempDir is a t.TempDir with a short path, which every user may write to.
func openTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "localpg")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o777))
	return dir
}

func TestServerOutlivesTheContextOfItsStart(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s, err := Start(ctx, Options{})
	cancel()
	must(t, err)
	defer func() { must(t, s.Stop()) }()
	expect(t, s.URL("postgres"), "SELECT 1 FROM pg_sleep(0.1)", "1")
}
