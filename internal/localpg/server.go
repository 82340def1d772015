// Package localpg runs a real, private PostgreSQL for the demo and the tests.
//
// A server needs no setup, listens only on a unix socket in a folder of its
// own, and vanishes with the process that started it, however that ends.
package localpg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	_ "github.com/lib/pq" // registers the "postgres" driver
)

const (
	// User is the superuser of every server. It needs no password.
	User = "postgres"

	// port only names the socket's file, so servers never compete for it.
	port = 5432

	patience     = 2 * time.Minute
	pollInterval = 10 * time.Millisecond
)

// Options configure a server. The zero value suits tests.
type Options struct {
	// Durable keeps PostgreSQL's default durability, as a benchmark must.
	// Without it nothing is flushed to disk: commits survive a crash of the
	// server, though not one of the machine.
	Durable bool

	// Parent is where the server's folder is made. It is the temporary directory unless it is set.
	Parent string

	// Settings are postgresql.conf parameters. They override this package's.
	Settings map[string]string
}

// Server is a running PostgreSQL. Its methods are safe for concurrent use.
type Server struct {
	options Options
	source  source
	folder  *folder
	bin     string
	admin   *sql.DB

	mu         sync.Mutex
	postmaster *os.Process
	exited     chan struct{}
}

// Start creates and starts an empty server, which lives until Stop or the end
// of this process; ctx bounds only the start.
//
// It removes the PG* variables from the environment of the whole process.
// PGHOSTADDR and PGSERVICE outrank the host in a URL, so nothing less keeps a
// rehearsal out of the user's real database.
func Start(ctx context.Context, options Options) (*Server, error) {
	return start(ctx, options, machineSource(), (*Server).initdb)
}

// start boots a server on the data directory that fill creates.
func start(
	ctx context.Context, options Options, from source, fill func(*Server, context.Context) error,
) (*Server, error) {
	forgetConnectionVariables()
	home, err := newServerFolder(ctx, options.Parent)
	if err != nil {
		return nil, fmt.Errorf("start a private PostgreSQL: %w", err)
	}
	s := &Server{options: options, source: from, folder: home}
	if err := s.setUp(ctx, fill); err != nil {
		return nil, errors.Join(fmt.Errorf("start a private PostgreSQL: %w", err), s.Stop())
	}
	return s, nil
}

func (s *Server) setUp(ctx context.Context, fill func(*Server, context.Context) error) (err error) {
	s.admin, err = sql.Open("postgres", s.URL("postgres"))
	if err != nil {
		return err
	}
	s.admin.SetMaxOpenConns(8)
	s.admin.SetMaxIdleConns(0) // so that none is stale after a restart
	s.bin, err = s.source.programs(ctx, s.folder)
	if err != nil {
		return err
	}
	if err := fill(s, ctx); err != nil {
		return err
	}
	return s.boot(ctx)
}

func (s *Server) initdb(ctx context.Context) error {
	return s.run(ctx, "initdb", "--pgdata=data", "--username="+User, "--auth=trust",
		"--encoding=UTF8", "--no-locale", "--no-sync")
}

func forgetConnectionVariables() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name) // cannot fail on Unix
		}
	}
}

// URL returns the address of a database, for lib/pq, pgx and psql alike.
func (s *Server) URL(database string) string {
	address := url.URL{
		Scheme:   "postgres",
		User:     url.User(User),
		Path:     "/" + database,
		RawQuery: fmt.Sprintf("host=%s&port=%d&sslmode=disable", s.SocketDir(), port),
	}
	return address.String()
}

// SocketDir returns the private folder that holds the server's socket.
func (s *Server) SocketDir() string { return s.folder.path }

// Port returns the number in the socket's name. No TCP port is open.
func (s *Server) Port() int { return port }

// Command prepares a companion of the server, such as PgBouncer, which like
// PostgreSQL refuses to run as root. It runs in SocketDir as the server's user,
// and gets SIGQUIT when the server goes. It must stay in the foreground.
func (s *Server) Command(ctx context.Context, path string, args ...string) *exec.Cmd {
	return s.folder.command(ctx, path, args...)
}

// Crash ends the server at once, without a checkpoint, and keeps its data.
// It stays down until Restart.
func (s *Server) Crash() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.crash()
}

// Restart crashes the server and returns once it has recovered, at the same URL.
func (s *Server) Restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.crash()
	if err := s.boot(ctx); err != nil {
		return fmt.Errorf("restart PostgreSQL: %w", err)
	}
	return nil
}

// Stop ends the server and deletes its data. It may be called more than once.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.admin != nil {
		defer s.admin.Close()
	}
	s.crash()
	return s.folder.remove()
}

func (s *Server) crash() {
	if s.postmaster == nil {
		return
	}
	// SIGQUIT is PostgreSQL's immediate shutdown. An error means it is gone already.
	_ = s.postmaster.Signal(syscall.SIGQUIT)
	<-s.exited
	s.postmaster = nil
}

// boot starts the postmaster and waits until it answers queries.
func (s *Server) boot(ctx context.Context) error {
	log, err := os.CreateTemp(s.folder.path, "postgres-*.log")
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := s.Command(context.WithoutCancel(ctx), filepath.Join(s.bin, "postgres"), s.arguments()...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.postmaster = cmd.Process
	s.exited = exited
	go func() {
		_ = cmd.Wait() // the log says more than the exit status
		close(exited)
	}()

	return poll(ctx, func(ctx context.Context) (bool, error) {
		select {
		case <-exited:
			printed, err := os.ReadFile(log.Name())
			return false, errors.Join(fmt.Errorf("postgres exited: %s", strings.TrimSpace(string(printed))), err)
		default:
			return s.admin.PingContext(ctx) == nil, nil
		}
	})
}

func (s *Server) arguments() []string {
	settings := map[string]string{
		"listen_addresses":        "",
		"unix_socket_directories": s.SocketDir(),
		"port":                    strconv.Itoa(port),
		"max_connections":         "300",
		"timezone":                "UTC",
		"wal_keep_size":           "256MB", // lets a new replica start while the primary is busy
	}
	if !s.options.Durable {
		settings["fsync"] = "off"
		settings["full_page_writes"] = "off"
	}
	for name, value := range s.options.Settings {
		settings[strings.ToLower(name)] = value
	}

	args := []string{"-D", "data"}
	for name, value := range settings {
		args = append(args, "-c", name+"="+value)
	}
	return args
}

// poll calls done until it returns true or an error, for no longer than patience.
func poll(ctx context.Context, done func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if ok, err := done(ctx); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}
