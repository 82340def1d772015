package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/view"
	"biller/job"
)

func (a *app) usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Record metered usage, look at it, and void wrong events",
		Long: `Record metered usage, look at it, and void wrong events.

An event's ID is unique within its subscription, for good, so anything can safely be sent again.`,
		Example: `  biller usage import events.csv
  biller usage show sub_0042
  biller usage void sub_0042 --event req_8812 --reason "load test"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.importUsageCommand(), a.showUsageCommand(), a.listUsageCommand(), a.voidUsageCommand())
	return cmd
}

func (a *app) showUsageCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show the usage so far, its price by tier, and the next invoice",
		Long:    "Show a subscription's usage that is still to be billed, its price by tier, and the next invoice as it stands.",
		Example: `  biller usage show sub_0042`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.showUsage(cmd.Context(), &f, args) },
	}
	f.register(cmd)
	return cmd
}

func (a *app) showUsage(ctx context.Context, f *format, ids []string) error {
	if err := checkText(ids); err != nil {
		return err
	}
	subscriptions, err := a.lookUp(ctx, ids)
	if err != nil {
		return err
	}
	s := subscriptions[0]
	if len(subscriptions) > 1 {
		return billing.Refuse("%s has %d subscriptions, such as %s: name one", ids[0], len(subscriptions), s.ID)
	}
	return a.print(f, view.OfUsageSoFar(s), func(p *page) {
		printOverview(p, s)
		if len(s.Usage) == 0 {
			p.row("Usage", "None is waiting to be billed.")
		}
		printUsage(p, s)
	})
}

// printUsage writes the usage that is still to be billed, and the next invoice.
func printUsage(p *page, s *view.Subscription) {
	for _, w := range s.Usage {
		p.row()
		p.linef("Usage of %s, %s: %s (%s of %s)%s", w.Meter, describeDays(w.Start, w.End),
			w.Quantity.Grouped(), w.Aggregate, plural(int(w.Events), "event"),
			labelled(", billed before as ", w.Billed.Grouped()))
		printLines(p, w.Lines, s.Currency)
	}
	if next := s.NextInvoice; next != nil {
		p.row()
		p.linef("Next invoice, on %s, as it stands: %s", next.IssuedOn, s.Currency.Format(next.Amount))
		printLines(p, next.WithBalance(), s.Currency)
	}
}

func printLines(p *page, lines []view.Line, currency money.Currency) {
	for _, l := range lines {
		p.row("  "+describeLine(&l, currency), currency.Format(l.Amount))
	}
}

func (a *app) voidUsageCommand() *cobra.Command {
	var void billing.VoidUsage
	var file string
	cmd := &cobra.Command{
		Use:   "void ID",
		Short: "Void wrong usage events of a subscription",
		Long: `Void wrong usage events of a subscription. Where one has been billed, the next invoice gives the credit.
Its ID stays taken, so an event with the right values needs a new one.`,
		Example: `  biller usage void sub_0042 --event req_8812 --event req_8813 --reason "load test"
  biller usage list sub_0042 --from 2027-03-14 --to 2027-03-14 --format ids | biller usage void sub_0042 --events -`,
		Args: cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if file == "" {
				return checkText(void.Events)
			}
			listed, err := readLines(file, a.stdin)
			if err != nil {
				return billing.Refuse("--events: %w", err)
			}
			void.Events = append(void.Events, listed...)
			return checkText(void.Events)
		},
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.StringArrayVar(&void.Events, "event", nil, "the event's `ID`; may be repeated")
		f.StringVar(&file, "events", "", "`FILE` with one event's ID on each line; - is standard input")
	})
	cmd.MarkFlagsOneRequired("event", "events")
	return a.editCommand(cmd, &edit{
		build: func() billing.Edit { return void },
		say: func(job.Result) string {
			return plural(len(void.Events), "event") + " voided. `biller usage show` has what is billed now."
		},
	})
}
