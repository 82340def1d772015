package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/move"
	"biller/internal/pricing"
	"biller/job"
)

// stripeImportOptions are the flags of `import --from-stripe`.
type stripeImportOptions struct {
	job.Move
	isChosen, takeOver, giveBack, yes bool
	ids                               idsFlag
}

const stripeImportHelp = `With --from-stripe there is no FILE. It reads Stripe Billing, and imports and holds each subscription whose next
invoice in biller equals Stripe's. The others are listed with their reasons. --take-over then has Stripe stop at the
end of each period, and biller bills from that day. --give-back undoes that until Stripe has ended the subscription.`

// stripeImportFlags are those that mean something with --from-stripe, beside the ones that every command has.
var stripeImportFlags = []string{
	"from-stripe", "take-over", "give-back", "subscription", "ids", "customer", "price", "limit", "yes",
}

var sharedImportFlags = []string{"dry-run", "allow-lookalikes", "format", "json"}

func (o *stripeImportOptions) register(cmd *cobra.Command) {
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.BoolVar(&o.isChosen, "from-stripe", false, "read Stripe Billing in place of a file")
		f.BoolVar(&o.takeOver, "take-over", false, "have Stripe stop billing those that were imported from it")
		f.BoolVar(&o.giveBack, "give-back", false, "have Stripe go on billing those that were taken over")
		stripeIDsFlag(f, &o.Subscriptions, "subscription", "only the subscription with this `ID` at Stripe")
		stripeIDsFlag(f, &o.Customers, "customer", "only those of the customer with this `ID`")
		f.StringArrayVar(&o.Prices, "price", nil, "only import those that have the price with this `ID`")
		limitFlag(f, &o.Limit, "only the first `N` subscriptions of a move from Stripe Billing")
		f.BoolVarP(&o.yes, "yes", "y", false, "do not ask before a take-over or a give-back")
	})
	o.ids.register(cmd)
	cmd.MarkFlagsMutuallyExclusive("take-over", "give-back", "price")
	cmd.MarkFlagsMutuallyExclusive("subscription", "ids")
}

// stripeIDsFlag can be repeated, or have commas. An empty ID is refused, since it must not come to mean all.
func stripeIDsFlag(f *pflag.FlagSet, ids *[]string, name, usage string) {
	f.Func(name, usage+"; it can be repeated", func(text string) error {
		*ids = append(*ids, strings.Split(text, ",")...)
		return nil
	})
}

// checkImportArgs refuses a flag that the chosen kind of import would ignore.
func (o *stripeImportOptions) checkImportArgs(cmd *cobra.Command, args []string) (err error) {
	cmd.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) {
		switch isForStripe := slices.Contains(stripeImportFlags, f.Name); {
		case !f.Changed || slices.Contains(sharedImportFlags, f.Name):
		case isForStripe && !o.isChosen:
			err = fmt.Errorf("--%s needs --from-stripe", f.Name)
		case !isForStripe && o.isChosen:
			err = fmt.Errorf("--%s is for a file, and not for --from-stripe", f.Name)
		}
	})
	if o.isChosen && len(args) > 0 {
		return errors.New("--from-stripe takes no file: name subscriptions with --subscription")
	} else if o.isChosen {
		return err
	}
	return cmp.Or(err, cobra.ExactArgs(1)(cmd, args))
}

func (a *app) importFromStripe(ctx context.Context, o *importOptions) error {
	mv, err := a.moveOf(ctx, o)
	if err != nil {
		return err
	}
	j, err := a.openJob(ctx, use{patience: shortStatements.patience, dryRun: o.dryRun})
	if err == nil {
		j.Stripe.Key, err = a.readKey() // even a dry run reads Stripe
	}
	if err != nil {
		return err
	}
	result, err := j.MoveFromStripe(ctx, mv)
	if err != nil && len(result.Subscriptions) == 0 {
		return err
	}
	return cmp.Or(err, a.printMove(&o.format, &mv, result))
}

func (a *app) moveOf(ctx context.Context, options *importOptions) (mv job.Move, err error) {
	o := &options.fromStripe
	mv = o.Move
	mv.DryRun = options.dryRun
	mv.AllowLookalikes = options.merging.AllowLookalikes
	mv.Purpose = move.ToImport
	if o.takeOver {
		mv.Purpose = move.ToTakeOver
	} else if o.giveBack {
		mv.Purpose = move.ToGiveBack
	}
	if mv.Limit == math.MaxInt {
		mv.Limit = 0
	}
	if mv.Subscriptions != nil || o.ids.file != "" {
		mv.Subscriptions, err = o.ids.read(mv.Subscriptions, a.stdin)
	}
	for _, id := range slices.Concat(mv.Subscriptions, mv.Customers) {
		if id == "" || !pricing.IsStripeID(id) {
			return mv, billing.Refuse("%.60q is not an ID at Stripe", id)
		}
	}
	if slices.Contains(mv.Prices, "") {
		return mv, billing.Refuse("--price is empty")
	}
	mv.Agree = func(sum billing.Sum) error { return a.confirmMove(ctx, options, sum) }
	return mv, err
}

const deletionWarning = `Stripe will send your application customer.subscription.updated now, and customer.subscription.deleted when each
period ends. Make sure that it does not take those for a customer who has left: they have the metadata ` +
	move.MarkKey + "."

// confirmMove writes to standard error, so that standard output holds only the result.
func (a *app) confirmMove(ctx context.Context, o *importOptions, sum billing.Sum) error {
	verb := "take over from"
	if o.fromStripe.giveBack {
		verb = "give back to"
	}
	fmt.Fprintf(a.stderr, "%s to %s Stripe Billing, with next invoices of %s.\n",
		plural(sum.Count, "subscription"), verb, cmp.Or(sum.Amounts.String(), "nothing"))
	if o.fromStripe.takeOver {
		fmt.Fprintln(a.stderr, deletionWarning)
	}
	asks := !o.dryRun && !o.fromStripe.yes && isTerminal(a.stdin)
	if asks && !a.agrees(ctx, "Go on?") {
		return billing.Refuse("nothing was changed")
	}
	return nil
}

var outcomeMeanings = []struct {
	move.Outcome
	meaning string
}{
	{move.Imported, "are held, and Stripe bills them until --take-over"},
	{move.TakenOver, "end at Stripe with their period, and biller bills them from then"},
	{move.Moved, "are biller's"},
	{move.Ending, "are canceled at Stripe, which bills them to their end"},
	{move.Ended, "were canceled at Stripe, and nobody bills them"},
	{move.Stays, "stay at Stripe"},
	{move.Stuck, "stop at Stripe, and need a person before biller bills them"},
	{move.Unfinished, "need the same command again"},
}

// comparisonsShown is how many of those that agree the text form names. It names all that do not.
const comparisonsShown = 50

func (a *app) printMove(f *format, mv *job.Move, result *job.MoveResult) error {
	whole := struct {
		DryRun bool `json:"dry_run"`
		*job.MoveResult
		Subscriptions []*job.MovedSubscription `json:"subscriptions"`
	}{mv.DryRun, result, append([]*job.MovedSubscription{}, result.Subscriptions...)}
	return a.print(f, whole, func(p *page) {
		if mv.DryRun {
			p.linef(dryRunNotice)
		}
		for _, rate := range result.TaxRates {
			p.linef("Added the tax rate %s: %s%%.", rate.ID(), rate.Percent)
		}
		printComparisons(p, result.Subscriptions)
		printObstacles(p, result.Subscriptions)
		p.linef("%s at Stripe Billing:", plural(len(result.Subscriptions), "subscription"))
		for _, o := range outcomeMeanings {
			if sum := result.Outcomes[o.Outcome]; len(sum.Amounts) > 0 {
				p.row("  "+string(o.Outcome), strconv.Itoa(sum.Count), o.meaning+": "+sum.Amounts.String()+" next")
			} else if sum.Count > 0 {
				p.row("  "+string(o.Outcome), strconv.Itoa(sum.Count), o.meaning)
			}
		}
	})
}

func printComparisons(p *page, all []*job.MovedSubscription) {
	agreeing := 0
	for _, s := range all {
		if s.Obstacle != nil || s.AtStripe == nil {
			continue
		}
		if agreeing++; agreeing == 1 {
			p.row("SUBSCRIPTION", "NEXT INVOICE, THE SAME ON BOTH SIDES")
		}
		if agreeing <= comparisonsShown {
			p.row(s.ID, s.InBiller.String())
		}
	}
	if agreeing > comparisonsShown {
		p.linef("and %d more, which --json lists", agreeing-comparisonsShown)
	}
	if agreeing > 0 {
		p.row()
	}
}

func printObstacles(p *page, all []*job.MovedSubscription) {
	listed := 0
	for _, s := range all {
		if s.Obstacle == nil {
			continue
		}
		if listed++; listed == 1 {
			p.row("SUBSCRIPTION", "OUTCOME", "REASON", "")
		}
		p.row(s.ID, string(s.Outcome), string(s.Reason), s.Detail)
	}
	if listed > 0 {
		p.row()
	}
}
