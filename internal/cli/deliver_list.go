package cli

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/ledger"
	"biller/ledger/books"
)

var channelNames = map[ledger.Channel]string{ledger.Webhooks: "Webhooks", ledger.Mail: "Mail"}

// deliveriesListed keeps a listing in memory when a receiver has been down for days.
const deliveriesListed = 1000

func (a *app) deliverListCommand() *cobra.Command {
	var o deliverOptions
	var limit int
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the deliveries that wait, have failed or were dropped",
		Long:    "List the deliveries that wait, have failed or were dropped in the last 30 days, oldest first.",
		Example: "  biller deliver list --channel mail --state failed,dropped",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listDeliveries(cmd.Context(), &o, limit) },
	}
	o.format.register(cmd)
	o.registerSelection(cmd, "")
	dataFlags(cmd, func(f *pflag.FlagSet) { limitFlag(f, &limit, "list at most `N` (default 1000)") })
	limit = deliveriesListed
	return cmd
}

func (a *app) listDeliveries(ctx context.Context, o *deliverOptions, limit int) error {
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	channels, err := books.Of(l).Channels(ctx)
	if err != nil {
		return err
	}
	listed := []books.ListedDelivery{}
	err = books.Of(l).Deliveries(ctx, o.selection, limit, func(d *books.ListedDelivery) error {
		listed = append(listed, *d)
		return nil
	})
	if err != nil {
		return err
	}
	if len(listed) == limit {
		a.log.Warn("there may be more: raise --limit", "listed", limit)
	}
	return a.print(&o.format, listed, func(p *page) {
		printDeliveries(p, listed)
		printChannels(p, channels, a.now())
		if len(channels) == 0 {
			p.linef("Neither webhooks nor mail are in use.")
		}
	})
}

func printDeliveries(p *page, listed []books.ListedDelivery) {
	if len(listed) == 0 {
		return
	}
	p.row("EVENT", "CHANNEL", "STATE", "TYPE", "CUSTOMER", "TRIES", "NEXT TRY", "PROBLEM")
	for _, d := range listed {
		next := "-"
		if !d.NextAt.IsZero() {
			next = minute(d.NextAt)
		}
		p.row(d.Event.String(), string(d.Channel), string(d.State), string(d.Type), cmp.Or(d.Customer, "-"),
			strconv.Itoa(d.Attempts), next, d.Problem)
	}
	p.row()
}

func printChannels(p *page, channels []books.ChannelStatus, now time.Time) {
	for _, c := range channels {
		counts := map[string]books.Count{
			"unread": {N: c.Unread}, "waiting": {N: c.Waiting}, "failed": {N: c.Failed}, "dropped": {N: c.Dropped},
		}
		text := breakdown(counts, []string{"unread", "waiting", "failed", "dropped"})
		if !c.Since.IsZero() {
			text += "; the oldest has waited " + span(now.Sub(c.Since))
		}
		p.row(channelNames[c.Channel], cmp.Or(text, "nothing waits"))
	}
}
