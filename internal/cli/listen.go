package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"biller/internal/billing"
	"biller/ledger"
	"biller/ledger/books"
)

// listen serves until the command ends. /healthz does not ask the database, since restarting
// biller cures no outage there.
func (a *app) listen(address string, l *ledger.Ledger, log *slog.Logger) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return billing.Refuse("--listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /metrics", a.metricsHandler(l, log))
	server := &http.Server{
		Handler:      mux,
		ReadTimeout:  10 * time.Second,
		WriteTimeout: time.Minute,
		IdleTimeout:  5 * time.Minute,
	}
	a.opened = append(a.opened, server)
	log.Info("listening", "address", listener.Addr().String())
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer listening", "error", err)
		}
	}()
	return nil
}

// metricsHandler reads the ledger for one scrape at a time, so that scrapes cannot take a run's connections.
func (a *app) metricsHandler(l *ledger.Ledger, log *slog.Logger) http.HandlerFunc {
	turn := make(chan struct{}, 1)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case turn <- struct{}{}:
		case <-r.Context().Done():
			return
		}
		defer func() { <-turn }()
		s, err := books.Of(l).Under(a.rules).Status(r.Context())
		if err != nil {
			log.Warn("the metrics were not read", "error", err)
			http.Error(w, "the ledger cannot be read", http.StatusServiceUnavailable)
			return
		}
		promhttp.HandlerFor(a.metricsOf(s), promhttp.HandlerOpts{}).ServeHTTP(w, r)
	}
}
