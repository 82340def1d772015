package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"biller/internal/move"
	"biller/job"
)

type doctorOptions struct {
	customers bool
	format    format
}

func (a *app) doctorCommand() *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the database, the clock and the key before a first run",
		Long: "Check that the database is migrated, writable and durable, " +
			`that the clock agrees with Stripe's, and that the key
fits the ledger and reaches every endpoint that biller uses. It says how to fix what fails, and whether this is
the database that the ledger last billed from, or a copy or restore of it. It also says whether the key may
refund, which billing does not need, and names each subscription that Stripe Billing would bill as well.

It writes nothing and moves no money. To try an endpoint that writes, it sends a request that Stripe has to
reject, so a few 400s and 404s appear in Stripe's log. It exits 2 if a check fails, and 1 if one gets no answer.`,
		Example: `  biller doctor
  biller doctor --customers --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context(), &o) },
	}
	cmd.Flags().BoolVar(&o.customers, "customers", false,
		"also check that each customer exists and has a payment method, at one or two reads each")
	o.format.register(cmd)
	return cmd
}

func (a *app) doctor(ctx context.Context, o *doctorOptions) error {
	l, err := a.connect(use{patience: time.Minute})
	if err != nil {
		return err
	}
	j := a.newJob(l)
	j.Stripe.Key, err = a.readKey()
	if err != nil {
		return err
	}
	d := j.Doctor(ctx, o.customers)
	d.Findings = append(d.Findings, a.checkDeliveries(j.Stripe.Key.Live())...)
	return cmp.Or(a.print(&o.format, d, func(p *page) { printDiagnosis(p, d) }), d.Err())
}

func printConflicts(p *page, conflicts []*move.Conflicted) {
	if len(conflicts) > 0 {
		p.row()
		p.row("AT STRIPE", "CUSTOMER", "IN BILLER", "PROBLEM")
	}
	for _, c := range conflicts {
		p.row(c.ID, c.Customer, cmp.Or(c.InBiller, "-"), string(c.Conflict))
	}
}

// payersShown keeps the checks on the screen. The JSON form has every subscription.
const payersShown = 50

func printDiagnosis(p *page, d *job.Diagnosis) {
	for _, f := range d.Findings {
		p.row(string(f.Verdict), f.Check, f.Detail)
		if f.Fix != "" {
			p.row("", "", "Fix: "+f.Fix)
		}
	}
	if len(d.Payers) > 0 {
		p.row()
		p.row("SUBSCRIPTION", "CUSTOMER", "METHOD", "PROBLEM")
	}
	for _, fault := range d.Payers[:min(len(d.Payers), payersShown)] {
		p.row(fault.Subscription, fault.Customer, cmp.Or(fault.Method, "default"), string(fault.Problem))
	}
	if len(d.Payers) == job.MaxPayerFaults {
		p.linef("and more, of which --json lists the first %d", job.MaxPayerFaults)
	} else if more := len(d.Payers) - payersShown; more > 0 {
		p.linef("and %d more, which --json lists", more)
	}
	printConflicts(p, d.Conflicts)
	if d.Err() != nil {
		return
	}
	p.row()
	if d.Halted() {
		p.linef("No check failed, but billing is halted.")
		return
	}
	p.linef("Ready to bill. `biller run --dry-run` shows what is due.")
}
