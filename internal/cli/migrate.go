package cli

import (
	"context"

	"github.com/spf13/cobra"

	"biller/internal/billing"
	"biller/ledger"
	"biller/ledger/books"
)

type migrateOptions struct {
	namespace string
	format    format
}

func (a *app) migrateCommand() *cobra.Command {
	var o migrateOptions
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Bring the database's schema up to date",
		Long:  "Bring the database's schema up to date. It is safe to repeat, and to run from several pods at once.",
		Example: `  biller migrate
  biller migrate --namespace eu   # a second ledger on the same Stripe account`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.migrate(cmd.Context(), &o) },
	}
	cmd.Flags().StringVar(&o.namespace, "namespace", "",
		"`NAME` that sets a new ledger's payments apart; it never changes (default biller)")
	o.format.register(cmd)
	return cmd
}

func (a *app) migrate(ctx context.Context, o *migrateOptions) error {
	options, err := a.ledgerOptions(wholeLedger)
	if err != nil {
		return err
	}
	l, err := ledger.Connect(options)
	if err != nil {
		return err
	}
	defer l.Close()
	result := struct {
		From         int64         `json:"from"`
		To           int64         `json:"to"`
		LeftUnbilled []books.Entry `json:"left_unbilled,omitempty"`
	}{To: ledger.SchemaVersion}
	result.From, err = l.Migrate(ctx, o.namespace)
	if err != nil {
		return err
	}
	// A repeat reads these too, since the migration may have been killed after its commit and before its output.
	result.LeftUnbilled, err = books.Of(l).LeftUnbilled(ctx)
	if err != nil {
		return err
	}
	return a.print(&o.format, result, func(p *page) {
		if result.From == result.To {
			p.linef("The schema is up to date, at version %d.", result.To)
			printLeftUnbilledCount(p, len(result.LeftUnbilled))
		} else {
			p.linef("The schema is now at version %d.", result.To)
			printLeftUnbilled(p, result.LeftUnbilled)
		}
	})
}

func printLeftUnbilledCount(p *page, n int) {
	if n > 0 {
		p.linef("The earlier release had given up %s: see `biller events --type %s`.",
			plural(n, "amount"), billing.LeftUnbilled)
	}
}

func printLeftUnbilled(p *page, entries []books.Entry) {
	if len(entries) == 0 {
		return
	}
	p.linef("The earlier release had given these up, and they stay unbilled. `biller charge` bills one after all.")
	p.row("SUBSCRIPTION", "CUSTOMER", "AMOUNT", "WHAT", "")
	for _, e := range entries[:min(len(entries), editsShown)] {
		p.row(e.SubscriptionID, e.Customer, e.Currency.Format(e.Amount), words(e.Code), e.Detail)
	}
	p.linef("`biller events --type %s` lists all %d.", billing.LeftUnbilled, len(entries))
}
