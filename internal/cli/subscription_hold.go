package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/view"
	"biller/job"
)

func (a *app) holdCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hold ID...",
		Short: "Put billing off until release",
		Long: "Charge nothing for a subscription until release. Nothing is forgiven: " +
			"release bills what has fallen due meanwhile, unless told to skip it.",
		Example: `  biller subscription hold sub_0042 --reason "the price is in dispute"`,
	}
	return a.editCommand(cmd, &edit{
		build: func() billing.Edit { return billing.PlaceHold{Reason: cmp.Or(a.reason, "no reason was given")} },
		say: func(r job.Result) string {
			if len(r.Holds) == 0 {
				return "canceled, so there is nothing to hold."
			}
			return "held (" + r.Holds.Detail() + "). To end that: " + r.Holds.Remedy() + "."
		},
	})
}

type releaseOptions struct {
	edit
	guard           billing.HoldReason
	bill, skip, yes bool
}

func (a *app) releaseCommand() *cobra.Command {
	var o releaseOptions
	cmd := &cobra.Command{
		Use:   "release [ID...]",
		Short: "End a hold, and bill or skip what was held",
		Long: "End a hold. " +
			`Every period that has begun and is not paid is billed by the next run, past the guards, or with --skip
is never billed. The total is shown first, and on a terminal you are asked.`,
		Example: `  biller subscription release sub_0042
  biller subscription release --guard backlog --dry-run
  biller subscription release --guard backlog --skip --yes --reason "the old system billed these"`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.release(cmd.Context(), &o, args) },
	}
	reasons := view.Each(billing.HoldReasons, func(r billing.HoldReason) string { return string(r) })
	dataFlags(cmd, func(f *pflag.FlagSet) {
		const usage = "end the hold for this `REASON`, of all that have it unless IDs are given: "
		f.Func("guard", usage+strings.Join(reasons, ", "), func(text string) (err error) {
			o.guard, err = oneOf(text, billing.HoldReasons)
			return err
		})
		f.BoolVar(&o.bill, "bill", false, "bill what was held (the default)")
		f.BoolVar(&o.skip, "skip", false, "never bill what was held")
		f.BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	})
	o.register(cmd)
	cmd.MarkFlagsMutuallyExclusive("bill", "skip")
	completeWith(cmd, "guard", reasons)
	o.say = o.sayReleased
	return cmd
}

func (o *releaseOptions) sayReleased(r job.Result) string {
	if len(r.Holds) > 0 && len(r.Invoices) == 0 {
		return "still held (" + string(r.Holds[0].Reason) + ": " + r.Holds.Detail() + ")."
	}
	var tally releaseTally
	tally.add(r)
	text := "released, with " + o.describe(tally) + "."
	for _, inv := range r.Overtaken {
		text += " Note that " + describeOvertaken(inv) + "."
	}
	return text
}

func (a *app) release(ctx context.Context, o *releaseOptions, args []string) error {
	j, err := a.openJob(ctx, o.use())
	if err != nil {
		return err
	}
	ids, err := a.idsToRelease(ctx, j, o, args)
	if err != nil {
		return err
	}
	shown := newResults()
	defer shown.Close()
	if err := a.confirmRelease(ctx, j, o, ids, shown); err != nil {
		return err
	}
	if o.dryRun || len(ids) == 0 {
		return a.printEdit(&o.edit, shown)
	}
	return a.edit(ctx, j, ids, &o.edit)
}

// confirmRelease shows what a release comes to, asks at a terminal, and has o release just that.
func (a *app) confirmRelease(
	ctx context.Context, j *job.Job, o *releaseOptions, ids []string, shown *job.Results,
) error {
	ids = billing.SortedIDs(ids) // as the results are
	release := billing.Release{Reason: o.guard, Skip: o.skip}
	op := job.Operation{Accounts: ids, Edit: release, RequestID: o.requestID}
	if err := j.PreviewInto(ctx, op, shown); err != nil {
		return err
	}
	var tally releaseTally
	totals := make([]billing.Total, 0, len(ids))
	err := shown.Each(func(r job.Result) error {
		tally.add(r)
		totals = append(totals, billing.TotalOf(r.Invoices))
		return nil
	})
	if err != nil {
		return err
	}
	// With --json, standard output holds only the result, so this line goes to stderr.
	out := a.stdout
	if o.format.String() == "json" {
		out = a.stderr
	}
	noun := "subscription"
	if slices.ContainsFunc(ids, billing.IsCustomerAccount) {
		noun = "customer"
	}
	fmt.Fprintf(out, "%s to release, with %s.\n", plural(len(ids), noun), o.describe(tally))
	asks := !o.dryRun && len(ids) > 0 && !o.yes && isTerminal(a.stdin)
	if asks && !a.agrees(ctx, "Go on?") {
		return billing.Refuse("nothing was released")
	}
	release.Agreed = func(account string) billing.Total {
		i, _ := slices.BinarySearch(ids, account)
		return totals[i]
	}
	o.build = func() billing.Edit { return release }
	return nil
}

func (a *app) idsToRelease(ctx context.Context, j *job.Job, o *releaseOptions, args []string) ([]string, error) {
	named := len(args) > 0 || o.ids.file != ""
	switch {
	case named:
		return o.ids.read(args, a.stdin)
	case o.guard == "":
		return nil, billing.Refuse("name the subscriptions, or give --guard REASON for all that a guard holds")
	}
	return j.Ledger.Held(ctx, o.guard)
}

// releaseTally adds up the invoices of a release.
type releaseTally struct {
	billing.Sum
	kinds []*billing.Invoice // one of each, by which they are named
}

func (t *releaseTally) add(r job.Result) {
	addInvoices(&t.Sum, r)
	for _, inv := range r.Invoices {
		if !slices.ContainsFunc(t.kinds, func(seen *billing.Invoice) bool { return seen.Kind == inv.Kind }) {
			t.kinds = append(t.kinds, inv)
		}
	}
}

func (o *releaseOptions) describe(t releaseTally) string {
	verb := "bill"
	if o.skip {
		verb = "skip"
	}
	if t.Count == 0 {
		return "nothing to " + verb
	}
	return plural(t.Count, nounFor(t.kinds)) + " to " + verb + ": " + t.Amounts.String()
}

// agrees asks a question at the terminal. Ctrl-C is a no.
func (a *app) agrees(ctx context.Context, question string) bool {
	fmt.Fprint(a.stderr, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
