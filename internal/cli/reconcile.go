package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"biller/internal/report"
	"biller/job"
	"biller/ledger/books"
)

// listedExceptions is the most that reconcile prints.
const listedExceptions = 100

type reconcileOptions struct {
	window windowFlags
	format format
}

func (a *app) reconcileCommand() *cobra.Command {
	var o reconcileOptions
	cmd := &cobra.Command{
		Use:   "reconcile",
		Short: "Compare the ledger with Stripe, both ways",
		Long: "Compare the ledger with Stripe, both ways, and keep what reports need. " +
			`It only reads from Stripe, and so moves no money.

With no window it goes on from where it last ended. It exits 3 while any exception is open.`,
		Example: `  biller reconcile
  biller reconcile --month last --timezone Europe/Berlin
  biller reconcile close exc_3f9a0c1b2d4e --reason "credited on the next invoice"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.reconcile(cmd.Context(), &o) },
	}
	o.window.register(cmd)
	o.format.register(cmd)
	cmd.AddCommand(a.exceptionsCommand(), a.closeExceptionsCommand())
	return cmd
}

func (a *app) reconcile(ctx context.Context, o *reconcileOptions) error {
	window, err := o.window.resolve(a.now(), a.zone)
	if err != nil {
		return err
	}
	j, err := a.openJob(ctx, use{})
	if err != nil {
		return err
	}
	done, outcome := j.Reconcile(ctx, window)
	if done.Through.IsZero() {
		return outcome
	}
	open, err := a.exceptions(ctx, j.Ledger, books.ExceptionFilter{Limit: listedExceptions})
	if err != nil {
		return err
	}
	result := struct {
		*job.Reconciled
		Exceptions report.Table `json:"exceptions"`
	}{done, report.ExceptionsTable(open, a.zone)}
	return cmp.Or(outcome, a.print(&o.format, result, func(p *page) {
		printReconciled(p, done, a.zone)
		printExceptions(p, open, done.Open-len(open))
	}))
}

func printReconciled(p *page, r *job.Reconciled, zone *time.Location) {
	const layout = "2006-01-02 15:04"
	p.linef("Reconciled from %s to %s (%s): %s and %s, in %s.",
		r.From.In(zone).Format(layout), r.Through.In(zone).Format(layout), zone,
		plural(int(r.Charges), "charge"),
		plural(int(r.BalanceTransactions), "balance transaction"),
		plural(int(r.Requests), "request"))
	p.counts([]countLine{
		{"settled", r.Settled, "payments whose outcome the ledger has now learned"},
		{"adopted", r.Adopted, "found at Stripe, and not in the ledger until now"},
		{"returned", r.Returned, "taken back by the bank, and owed again"},
		{"refunds", r.Refunds, "found at Stripe, or followed to a new state"},
		{"opened", r.Opened, "new exceptions"},
		{"closed", r.Closed, "exceptions whose cause is gone"},
	})
	if r.RefundsUnread > 0 {
		p.linef("The refunds of %s could not be listed: `biller doctor` says what the key or the proxy lacks.",
			plural(r.RefundsUnread, "payment"))
	}
	if err := r.Halt.Err(); err != nil {
		p.linef("Note that %s.", err)
	}
}
