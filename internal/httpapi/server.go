// Package httpapi is biller's JSON API: a door to the same calls of job, and the same shapes, as the commands.
// No rule lives here.
//
// Start with routes.go, which lists every route, and then gate.go, which every request passes.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"biller/internal/billing"
	"biller/internal/document"
	"biller/internal/link"
	"biller/job"
	"biller/ledger"
)

const (
	maxConnections = 2048
	maxHeaderBytes = 16 << 10
	maxBodyBytes   = 64 << 10

	// After SIGTERM, requests have finishWithin to end by themselves, and are then told to stop.
	// closeWithin is under the 24 s after which the process exits.
	finishWithin = 15 * time.Second
	closeWithin  = 22 * time.Second
)

// Config is what a server is made of.
type Config struct {
	Version   string
	Rules     billing.Rules
	Log       *slog.Logger
	Links     link.Signer
	Documents *document.Writer

	// Open gives a ledger with a pool of its own, which the caller of New closes.
	Open func(connections int) (*ledger.Ledger, error)
	// NewJob gives the job for one request.
	NewJob func(*ledger.Ledger) (*job.Job, error)

	// Page, if set, gets the requests under link.PathPrefix, with their whole paths. They have no token, so it must
	// check their links. The server bounds their number, size and time.
	Page http.Handler
	// Tasks run beside the server. Their context ends when it begins to drain, and it waits for them.
	// One that returns an error before then stops the server.
	Tasks []func(context.Context) error
}

// Server serves the API.
type Server struct {
	Config
	lanes
	mux    *http.ServeMux
	tokens tokenChecks

	// working ends when the server has waited long enough for its last requests.
	working     context.Context
	stopWorking context.CancelFunc
}

// New opens the server's ledgers, and sets up its routes.
func New(config Config) (*Server, error) {
	s := &Server{Config: config, mux: http.NewServeMux()}
	s.tokens = tokenChecks{look: s.lookUpToken, next: map[string]*tokenCheck{}}
	if err := s.openLanes(); err != nil {
		return nil, err
	}
	s.working, s.stopWorking = context.WithCancel(context.Background())

	api := newAPI(s.mux, config.Version)
	s.addRoutes(api)
	description, err := describe(api)
	if err != nil {
		return nil, fmt.Errorf("describe the API: %w", err)
	}
	// /healthz does not ask the database, since restarting biller cures no outage there.
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	s.mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(description)
	})
	if s.Page != nil {
		s.mux.HandleFunc(link.PathPrefix, s.servePage)
	}
	s.mux.HandleFunc("/", s.serveUnknown)
	return s, nil
}

// Serve answers requests until ctx ends, and then drains.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           s.logged(s.mux),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       15 * time.Second,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       time.Minute,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := server.Serve(netutil.LimitListener(listener, maxConnections))
		if errors.Is(err, http.ErrServerClosed) {
			return nil
		}
		return err
	})
	group.Go(func() error {
		<-ctx.Done()
		return s.drain(server)
	})
	for _, task := range s.Tasks {
		group.Go(func() error { return runTask(ctx, task) })
	}
	return group.Wait()
}

func runTask(ctx context.Context, task func(context.Context) error) error {
	err := job.Safely(func() error { return task(ctx) })
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the task was told to stop
	}
	return err
}

func (s *Server) drain(server *http.Server) error {
	s.Log.Info("draining")
	defer s.stopWorking()
	defer time.AfterFunc(finishWithin, s.stopWorking).Stop()
	ctx, cancel := context.WithTimeout(context.Background(), closeWithin)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		return errors.Join(fmt.Errorf("drain the requests under way: %w", err), server.Close())
	}
	return nil
}
