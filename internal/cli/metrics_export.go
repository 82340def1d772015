package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/push"
	"github.com/spf13/cobra"

	"biller/internal/billing"
	"biller/job"
	"biller/ledger"
	"biller/ledger/books"
)

// exportWithin bounds how long metrics can hold up the end of a run.
const exportWithin = 5 * time.Second

// exportOptions say where metrics go, beside being scraped.
type exportOptions struct {
	file        string
	pushgateway string
}

func (o *exportOptions) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.file, "metrics-file", "",
		"replace `FILE` with the metrics, for node_exporter's textfile collector")
	cmd.Flags().StringVar(&o.pushgateway, "pushgateway", "", "push the metrics to the Pushgateway at this `URL`")
}

// exportAfterRun reports on a run however it ended, a signal included. Its own failure is only logged.
func (a *app) exportAfterRun(ctx context.Context, o *exportOptions, l *ledger.Ledger) {
	if o.file == "" && o.pushgateway == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), exportWithin)
	defer cancel()
	err := job.Safely(func() error {
		s, err := books.Of(l).Under(a.rules).Status(ctx)
		if err != nil {
			return err
		}
		return a.export(ctx, o, s)
	})
	if err != nil {
		a.log.Warn("the metrics were not exported", "error", err)
	}
}

func (a *app) export(ctx context.Context, o *exportOptions, s *books.Status) error {
	var fileErr, pushErr error
	if o.file != "" {
		if err := prometheus.WriteToTextfile(o.file, a.metricsOf(s)); err != nil {
			fileErr = fmt.Errorf("--metrics-file: %w", err)
		}
	}
	if o.pushgateway != "" {
		if err := a.push(ctx, o.pushgateway, s); err != nil {
			pushErr = fmt.Errorf("--pushgateway: %w", err)
		}
	}
	return errors.Join(fileErr, pushErr)
}

// push gives each ledger a group of its own, so that a rehearsal's success cannot hide a live failure.
func (a *app) push(ctx context.Context, address string, s *books.Status) error {
	gateway, err := url.Parse(address)
	if err != nil || gateway.Host == "" || gateway.Scheme != "http" && gateway.Scheme != "https" {
		return billing.Refuse("it is not a URL such as http://pushgateway:9091")
	}
	ctx, cancel := context.WithTimeout(ctx, exportWithin)
	defer cancel()
	live := s.Live
	if s.Account == "" {
		// The ledger has not run yet, so use the mode that its key is about to give it. A group pushed under
		// the other mode would never be updated again, and would alert for ever.
		key, _ := a.readKey()
		live = key.Live()
	}
	user := gateway.User
	gateway.User = nil // the library's errors quote the URL
	pusher := push.New(gateway.String(), "biller").
		Grouping("ledger", s.Namespace).
		Grouping("mode", modeName(live)).
		Gatherer(a.metricsOf(s))
	if password, _ := user.Password(); user != nil {
		pusher.BasicAuth(user.Username(), password)
	}
	return pusher.PushContext(ctx)
}
