package cli

import (
	"cmp"
	"context"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"biller/internal/billing"
	"biller/job"
	"biller/ledger"
)

type runOptions struct {
	scope    job.Scope
	dryRun   bool
	once     bool
	schedule string
	listen   string
	export   exportOptions
	format   format
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Charge what is due",
		Long: "Issue the invoices that are due, and charge each once. " +
			`A run is safe to repeat, to overlap with others, and to kill.

Declines and held subscriptions are outcomes of a run, not errors: it exits 0 with them.`,
		Example: `  biller run --dry-run
  biller run --limit 10 --reason "first live run"
  biller run --once --subscription sub_0042 --reason "the customer asked"
  biller run --schedule "0 * * * *" --listen 127.0.0.1:9464`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("limit") && o.scope.Limit < 1 {
				return billing.Refuse("--limit must be at least 1: leave it out to charge all that is due")
			}
			return a.run(cmd.Context(), &o)
		},
	}
	f := cmd.Flags()
	f.BoolVar(&o.dryRun, "dry-run", false, "print the plan; write nothing, and ask nothing of Stripe")
	f.BoolVar(&o.once, "once", false, "run now, whatever the schedule")
	f.StringArrayVar(&o.scope.Subscriptions, "subscription", nil,
		"only the subscription with this `ID`; may be repeated")
	f.StringArrayVar(&o.scope.Customers, "customer", nil,
		"only the subscriptions and one-off invoices of the customer with this `ID`; may be repeated")
	f.IntVar(&o.scope.Limit, "limit", 0, "send at most `N` invoices, oldest first")
	f.StringVar(&o.schedule, "schedule", "", "stay up, and run at each tick of this cron `SPEC`")
	f.StringVar(&o.listen, "listen", "",
		"with --schedule, serve /healthz and /metrics on this `ADDRESS`, such as 127.0.0.1:9464")
	o.export.register(cmd)
	o.format.register(cmd)
	return cmd
}

func (a *app) run(ctx context.Context, o *runOptions) error {
	if !o.dryRun {
		a.detachFromReaders()
	}
	runsNow := o.once || o.dryRun
	if !runsNow && o.schedule != "" {
		return a.runOnSchedule(ctx, o)
	}
	if !runsNow && o.listen != "" {
		return billing.Refuse("--listen needs --schedule: a single run reports through --pushgateway or --metrics-file")
	}
	j, err := a.openJob(ctx, use{patience: shortStatements.patience, dryRun: o.dryRun})
	if err != nil {
		return err
	}
	if o.dryRun {
		return a.dryRun(ctx, j, o)
	}
	d, err := a.newDeliverer(j.Ledger)
	if err != nil {
		return err
	}
	defer a.exportAfterRun(ctx, &o.export, j.Ledger)
	return a.runOnce(ctx, j, d, o)
}

// detachFromReaders keeps billing going whatever becomes of those who read its output. A summary often shares the
// log's pipe, so it is spooled too. A terminal is left alone, since the summary's layout depends on seeing it.
func (a *app) detachFromReaders() {
	signal.Ignore(syscall.SIGPIPE)
	if !isTerminal(a.stdout) {
		a.stdout = newSpool(a.stdout)
	}
}

func (a *app) runOnce(ctx context.Context, j *job.Job, d *job.Deliverer, o *runOptions) error {
	finishDelivering := d.Accompany(ctx, j)
	defer finishDelivering(a.deliveries.afterRun)
	summary, err := j.Run(ctx, o.scope)
	if summary.RunID == "" {
		return err
	}
	a.flushLogs()
	printErr := a.print(&o.format, summary, func(p *page) { printSummary(p, summary) })
	if results, ok := a.stdout.(*spool); ok {
		printErr = cmp.Or(printErr, results.flush())
	}
	return cmp.Or(err, printErr)
}

func printSummary(p *page, s *job.Summary) {
	p.linef("Run %s took %.1f s and %s.", s.RunID, s.Seconds, plural(int(s.Requests), "request"))
	stoppedEarly := s.Outcome == ledger.Unfinished && s.Planned.Count == 0
	if stoppedEarly {
		p.linef("It stopped early. What is due waits for the next run, and `biller run --dry-run` shows it.")
	}
	for _, line := range []struct {
		name string
		sum  billing.Sum
	}{{"planned", s.Planned}, {"paid", s.Paid}, {"pending", s.Pending}, {"declined", s.Declined}} {
		if line.sum.Count > 0 || !stoppedEarly && (line.name == "planned" || line.name == "paid") {
			p.row("  "+line.name, strconv.Itoa(line.sum.Count), line.sum.Amounts.String())
		}
	}
	p.counts([]countLine{
		{"unpaid", s.Unpaid, "past their last retry"},
		{"skipped", s.Skipped, "began while paused, canceled or unpaid"},
		{"carried", s.Carried, "too small to charge, and left for the next invoice"},
		{"voided", s.Voided, "their subscription is canceled"},
		{"adopted", s.Adopted, "found at Stripe, and not charged again"},
		{"unknown", s.Unknown, "sent, with no answer yet"},
		{"canceled", s.Canceled, "unpaid for longer than --cancel-after-unpaid"},
		{"held", s.Held, "see `biller subscription list --standing held`"},
		{"capped", s.Capped, "wait for room under the daily cap"},
		{"uncapped", s.Uncapped, "wait for --daily-cap to have their currency"},
		{"deferred", s.Deferred, "not in this run's plan, and left for the next"},
		{"unfinished", s.Unfinished, "left for the next run"},
		{"failed", s.Failed, "set aside for an error of their own: see the log"},
	})
}
