package cli

import (
	"context"
	"net"

	"github.com/spf13/cobra"

	"biller/internal/billing"
	"biller/internal/httpapi"
	"biller/job"
	"biller/ledger"
	"biller/stripeclient"
)

func (a *app) serveCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the API",
		Long: `Serve the API under /v1, to callers that have a token. /openapi.json describes it.
It speaks plain HTTP, so put it behind a proxy that has TLS.
It also serves the customer's page, and sends webhooks and mail, where they are set up.
Any number of servers may run, and renewals still need "biller run".

SIGTERM lets the requests under way finish. Without the Stripe key it serves all that does not need Stripe.`,
		Example: `  biller token create shop --scope read,write,usage
  biller serve --listen 127.0.0.1:8080`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), address) },
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:8080", "the `ADDRESS` to listen on")
	return cmd
}

func (a *app) serve(ctx context.Context, address string) error {
	config, err := a.serverConfig(ctx)
	if err != nil {
		return err
	}
	server, err := httpapi.New(config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return billing.Refuse("--listen: %w", err)
	}
	a.log.Info("listening", "address", listener.Addr().String())
	return server.Serve(ctx, listener)
}

// serverConfig refuses now the settings that would otherwise fail every request.
func (a *app) serverConfig(ctx context.Context) (config httpapi.Config, err error) {
	a.stripe.Pool = &stripeclient.Pool{}
	config = httpapi.Config{Version: thisBuild(a.version).Version, Rules: a.rules, Log: a.log, NewJob: a.requestJob}
	config.Open = func(connections int) (*ledger.Ledger, error) {
		return a.openLedger(ctx, use{patience: shortStatements.patience, connections: connections})
	}
	config.Links, err = a.linkSigner()
	if err != nil {
		return config, err
	}
	config.Documents, err = a.documentWriter()
	if err != nil {
		return config, err
	}
	config.Page, err = customerPage(&config)
	if err != nil {
		return config, err
	}
	config.Tasks, err = a.deliveryTasks(config.Open)
	if err != nil {
		return config, err
	}
	catchUp, err := a.catchUpTask(config.Open)
	if err != nil {
		return config, err
	}
	config.Tasks = append(config.Tasks, catchUp)
	j, err := a.openJob(ctx, shortStatements)
	if err != nil {
		return config, err
	}
	defer j.Ledger.Close()
	if j.Stripe.Key == "" {
		a.log.Warn("STRIPE_API_KEY is not set, so charges and refunds are refused")
		return config, nil
	}
	return config, j.Check()
}

// deliveryConnections is the pool of the webhooks and mail that a server sends.
const deliveryConnections = 4

// deliveryTasks has the server send webhooks and mail as their events happen, if either is set up.
func (a *app) deliveryTasks(open func(int) (*ledger.Ledger, error)) ([]func(context.Context) error, error) {
	d, err := a.newDeliverer(nil)
	if err != nil || !d.IsSet() {
		return nil, err
	}
	deliver := func(ctx context.Context) (err error) {
		d.Ledger, err = open(deliveryConnections)
		if err != nil {
			return err
		}
		defer d.Ledger.Close()
		d.Serve(ctx)
		return nil
	}
	return []func(context.Context) error{deliver}, nil
}

// catchUpTask has the server list the intents of large runs as they come, so that no charge has to.
func (a *app) catchUpTask(open func(int) (*ledger.Ledger, error)) (func(context.Context) error, error) {
	l, err := open(1)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		job.StayCaughtUp(ctx, a.log, func() (*job.Job, error) { return a.requestJob(l) })
		return nil
	}, nil
}

// requestJob reads the key each time, so that it can be rotated under a server.
func (a *app) requestJob(l *ledger.Ledger) (j *job.Job, err error) {
	j = a.newJob(l)
	j.Progress = nil
	j.Stripe.Key, err = a.readKey()
	return j, err
}
