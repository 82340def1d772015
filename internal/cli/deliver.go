package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/notify"
	"biller/job"
	"biller/ledger"
	"biller/ledger/books"
)

type deliverOptions struct {
	selection ledger.DeliverySelection
	dryRun    bool
	format    format
}

func (o *deliverOptions) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "say what would be done, and do nothing")
	o.format.register(cmd)
}

func (o *deliverOptions) registerSelection(cmd *cobra.Command, stateUsage string) {
	states := []ledger.DeliveryState{ledger.DeliveryWaiting, ledger.DeliveryFailed, ledger.DeliveryDropped}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		namesFlag(f, &o.selection.Channels, ledger.Channels, "channel", "only those of this `CHANNEL`: webhook or mail")
		namesFlag(f, &o.selection.States, states, "state", "only these `STATES`: waiting, failed, dropped"+stateUsage)
	})
}

// selectEvents narrows the selection to the events that are named. If none is, nor a state, it takes the failed.
func (o *deliverOptions) selectEvents(cursors []string) error {
	for _, text := range cursors {
		var c books.Cursor
		if err := c.UnmarshalText([]byte(text)); err != nil {
			return billing.Refuse("%w", err)
		}
		o.selection.Events = append(o.selection.Events, c.ID)
	}
	if len(cursors) == 0 && o.selection.States == nil {
		o.selection.States = []ledger.DeliveryState{ledger.DeliveryFailed}
	}
	return nil
}

func (a *app) deliverCommand() *cobra.Command {
	var o deliverOptions
	cmd := &cobra.Command{
		Use:   "deliver",
		Short: "Send the webhooks and mail that wait",
		Long: "Send the webhooks and mail that wait. A run does so too, and any number of processes may at once. " +
			`It needs no key.

It exits 1 if something did not get through, and 3 while a ledger that has moved or lost rows is not resumed.`,
		Example: `  biller deliver
  biller deliver list --state failed
  biller deliver resend`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.deliver(cmd.Context(), &o) },
	}
	o.register(cmd)
	cmd.AddCommand(a.deliverListCommand(), a.resendCommand(), a.dropCommand(), a.forgetCommand(), a.templatesCommand())
	return cmd
}

func (a *app) openDeliverer(ctx context.Context, dryRun bool) (*job.Deliverer, error) {
	d, err := a.newDeliverer(nil)
	if err != nil {
		return nil, err
	}
	if !d.IsSet() {
		return nil, errNoChannel
	}
	d.Ledger, err = a.openLedger(ctx, use{dryRun: dryRun})
	return d, err
}

func (a *app) deliver(ctx context.Context, o *deliverOptions) error {
	d, err := a.openDeliverer(ctx, o.dryRun)
	if err != nil {
		return err
	}
	if !o.dryRun {
		return a.sendDeliveries(ctx, d, o)
	}
	channels, err := books.Of(d.Ledger).Channels(ctx)
	if err != nil {
		return err
	}
	return a.print(&o.format, append([]books.ChannelStatus{}, channels...), func(p *page) {
		printChannels(p, channels, a.now())
		p.linef("Nothing was written or sent.")
	})
}

func (a *app) sendDeliveries(ctx context.Context, d *job.Deliverer, o *deliverOptions) error {
	results, err := d.Deliver(ctx)
	a.flushLogs()
	return cmp.Or(err, a.print(&o.format, results, func(p *page) {
		for _, r := range results {
			const text = "%s: %d sent, %d to be tried again, %d failed, %d dropped."
			p.linef(text, channelNames[r.Channel], r.Sent, r.Retrying, r.Failed, r.Dropped)
		}
	}))
}

func (a *app) resendCommand() *cobra.Command {
	var o deliverOptions
	cmd := &cobra.Command{
		Use:   "resend [EVENT...]",
		Short: "Send again what has failed",
		Long: "Send again the deliveries that have failed, or those of the events that are named. " +
			"Each keeps its ID, and gets three more days of tries.",
		Example: `  biller deliver resend
  biller deliver resend --state waiting --channel webhook
  biller deliver resend 1207-1803891600000000`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.resend(cmd.Context(), &o, args) },
	}
	o.register(cmd)
	o.registerSelection(cmd, " (default failed)")
	return cmd
}

func (a *app) resend(ctx context.Context, o *deliverOptions, events []string) error {
	if err := o.selectEvents(events); err != nil {
		return err
	}
	d, err := a.openDeliverer(ctx, o.dryRun)
	if err != nil {
		return err
	}
	n, err := d.Ledger.RequeueDeliveries(ctx, o.selection, o.dryRun)
	switch {
	case err != nil:
		return err
	case n == 0 && len(events) > 0:
		return billing.Refuse("no such delivery is left to send: `biller deliver list` gives them")
	case o.dryRun:
		return a.printChanged(o, "sent again", n)
	default:
		return a.sendDeliveries(ctx, d, o)
	}
}

func (a *app) printChanged(o *deliverOptions, verb string, n int) error {
	result := struct {
		Deliveries int  `json:"deliveries"`
		DryRun     bool `json:"dry_run,omitempty"`
	}{n, o.dryRun}
	if o.dryRun {
		verb = "that would be " + verb
	}
	return a.print(&o.format, result, func(p *page) { p.linef("Deliveries %s: %d.", verb, n) })
}

func (a *app) dropCommand() *cobra.Command {
	var o deliverOptions
	cmd := &cobra.Command{
		Use:     "drop [EVENT...]",
		Short:   "Give up what has failed",
		Long:    "Give up the deliveries that have failed, or those of the events that are named.",
		Example: "  biller deliver drop --channel mail",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.selectEvents(args); err != nil {
				return err
			}
			l, err := a.openLedger(cmd.Context(), use{dryRun: o.dryRun})
			if err != nil {
				return err
			}
			n, err := l.DropDeliveries(cmd.Context(), o.selection, o.dryRun)
			if err != nil {
				return err
			}
			return a.printChanged(&o, "dropped", n)
		},
	}
	o.register(cmd)
	o.registerSelection(cmd, " (default failed)")
	return cmd
}

func (a *app) forgetCommand() *cobra.Command {
	var o deliverOptions
	cmd := &cobra.Command{
		Use:   "forget CHANNEL",
		Short: "Forget a channel that is no longer used",
		Long: "Remove what waits for webhook or mail, and its place among the events. " +
			"If it is turned on again, it sends no history.",
		Example: "  biller deliver forget webhook",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			channel, err := oneOf(args[0], ledger.Channels)
			if err != nil {
				return billing.Refuse("%w", err)
			}
			l, err := a.openLedger(cmd.Context(), use{dryRun: o.dryRun})
			if err != nil {
				return err
			}
			n, err := l.ForgetChannel(cmd.Context(), channel, o.dryRun)
			if err != nil {
				return err
			}
			return a.printChanged(&o, "forgotten", n)
		},
	}
	o.register(cmd)
	return cmd
}

func (a *app) templatesCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:     "templates FOLDER",
		Short:   "Write the built-in mail templates to a folder",
		Long:    "Write the built-in mail templates to a folder, to edit for --mail-templates. It replaces no file.",
		Example: "  biller deliver templates mail",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := os.CopyFS(args[0], notify.BuiltInTemplates()); err != nil {
				return billing.Refuse("%w", err)
			}
			return a.print(&f, map[string]string{"output": args[0]}, func(p *page) {
				p.linef("Wrote the templates to %s. Set BILLER_MAIL_TEMPLATES to use them.", args[0])
			})
		},
	}
	f.register(cmd)
	return cmd
}
