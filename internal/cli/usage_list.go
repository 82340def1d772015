package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/ledger/books"
)

type usageListOptions struct {
	filter   books.UsageFilter
	from, to dateFlag
	format   format
}

func (a *app) listUsageCommand() *cobra.Command {
	var o usageListOptions
	cmd := &cobra.Command{
		Use:   "list ID",
		Short: "List a subscription's usage events, oldest first",
		Long: `List a subscription's usage events, oldest first. Days and times are in the subscription's zone.
Voided events are marked, and --format ids leaves them out.`,
		Example: `  biller usage list sub_0042 --largest --limit 10
  biller usage list sub_0042 --meter api_calls --from 2027-03-01 --to 2027-03-31 --format jsonl`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.listUsage(cmd.Context(), args[0], &o) },
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.StringVar(&o.filter.Meter, "meter", "", "only the events of this `METER`")
		f.Var(&o.from, "from", "only those on or after this day")
		f.Var(&o.to, "to", "only those on or before this day")
		f.BoolVar(&o.filter.LargestFirst, "largest", false, "list the largest quantities first")
		limitFlag(f, &o.filter.Limit, "list at most `N`")
	})
	o.format.register(cmd, "jsonl", "ids")
	// The listing may be piped into `usage void`, so a script's unset variable must not come to mean every meter.
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("meter") && o.filter.Meter == "" {
			return billing.Refuse("--meter is empty: name a meter, or leave the flag out")
		}
		return nil
	}
	return cmd
}

func (a *app) listUsage(ctx context.Context, id string, o *usageListOptions) error {
	filter := o.filter
	filter.Subscription = id
	filter.From = o.from.Date
	filter.To = o.to.Date
	filter.OmitVoided = o.format.String() == "ids"
	if filter.To != 0 && filter.To < filter.From {
		return billing.Refuse("--to %s is before --from %s", filter.To, filter.From)
	}
	if err := checkText([]string{id, filter.Meter}); err != nil {
		return err
	}
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	out := newListWriter(a.stdout, o.format.String(), listLayout[billing.UsageEvent]{
		noun:    "events",
		heading: []string{"EVENT", "METER", "QUANTITY", "AT", "STATE"},
		id:      func(e *billing.UsageEvent) string { return e.ID },
		cells:   usageCells,
	})
	if err := books.Of(l).UsageEvents(ctx, filter, out.write); err != nil {
		return err
	}
	return out.end()
}

func usageCells(e *billing.UsageEvent) []string {
	state := "recorded"
	if !e.VoidedAt.IsZero() {
		state = "voided"
	}
	return []string{e.ID, e.Meter, e.Quantity.Grouped(), e.At.Format("2006-01-02 15:04:05.999999 Z07:00"), state}
}
