package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/internal/view"
	"biller/job"
)

const pastDayUsage = "the past day on which it happened: " +
	"in this month and in no opened period, unless billing is halted"

func (a *app) pauseCommand() *cobra.Command {
	var at dateFlag
	cmd := &cobra.Command{
		Use:   "pause ID...",
		Short: "Skip periods until resume",
		Long: "Bill no period that begins from now until resume. " +
			`Those days are never billed; what is owed already is still
collected. To put billing off without forgiving anything, use hold.`,
		Example: `  biller subscription pause sub_0042 --reason "away for the summer"`,
	}
	dataFlags(cmd, func(f *pflag.FlagSet) { f.Var(&at, "at", pastDayUsage) })
	return a.editCommand(cmd, &edit{
		build: func() billing.Edit { return billing.Pause{At: at.Date} },
		say:   func(job.Result) string { return "paused. Periods that begin before it is resumed are skipped." },
	})
}

func (a *app) unpauseCommand() *cobra.Command {
	var at dateFlag
	var undoCancel bool
	cmd := &cobra.Command{
		Use:   "resume ID...",
		Short: "End a pause",
		Long: `End a pause. If this cycle was skipped, the rest of it is billed by days, today included.
A canceled subscription is refused without --undo-cancel.`,
		Example: `  biller subscription resume sub_0042
  biller subscription resume sub_0042 --undo-cancel --reason "the customer is staying"`,
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.Var(&at, "at", pastDayUsage)
		f.BoolVar(&undoCancel, "undo-cancel", false, "also take back a cancellation, past or to come")
	})
	return a.editCommand(cmd, &edit{
		build: func() billing.Edit { return billing.Resume{At: at.Date, UndoCancel: undoCancel} },
		say:   sayResumed,
	})
}

func sayResumed(r job.Result) string {
	text := "active" + labelled(", and still ends on ", r.Terms.CancelAt.String()) + "."
	lead := " The next run bills "
	if len(r.Holds) > 0 {
		text += " It is held as well: " + r.Holds.Remedy() + "."
		lead = " That bills "
	}
	if len(r.ToBeIssued) == 0 {
		return text + sayUnbilled(r)
	}
	amounts := view.Each(r.ToBeIssued, func(inv *billing.Invoice) string {
		if inv.Start == 0 {
			return inv.Currency.Format(inv.Amount) + " on a final invoice"
		}
		return inv.Currency.Format(inv.Amount) + " for " + describeDays(inv.Start, inv.End)
	})
	return text + lead + strings.Join(amounts, ", and ") + "."
}

// periodEnd is the value of --at that stands for each subscription's own date.
const periodEnd = "period-end"

func whenFlag(f *pflag.FlagSet, when *billing.When, usage string) {
	f.Func("at", usage+", or "+periodEnd, func(text string) error {
		*when = billing.When{PeriodEnd: text == periodEnd}
		if when.PeriodEnd {
			return nil
		}
		var day dateFlag
		err := day.Set(text)
		when.Day = day.Date
		return err
	})
}

func (a *app) cancelCommand() *cobra.Command {
	var cancel billing.Cancel
	cmd := &cobra.Command{
		Use:   "cancel ID...",
		Short: "End a subscription, now or at a date",
		Long: `End a subscription. Nothing is refunded, and credit that is left stays in the books.

Without --at it ends now: what it has not paid is voided, as are the charges that wait for an invoice, and its
open payment is canceled at Stripe.

With --at, nothing is billed for that day or later ones, and earlier debts are still collected. Whatever still
waits then goes on a final invoice. Days that are billed already are credited only with --prorate.`,
		Example: `  biller subscription cancel sub_0042 --reason "closed the account"
  biller subscription cancel sub_0042 --at period-end
  biller subscription cancel sub_0042 --at 2027-07-15 --prorate`,
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		whenFlag(f, &cancel.At, "the `DATE` from which nothing is billed")
		f.BoolVar(&cancel.Prorate, "prorate", false, "with --at, credit the billed days from then on")
	})
	return a.editCommand(cmd, &edit{build: func() billing.Edit { return cancel }, say: sayCanceled})
}

func sayCanceled(r job.Result) string {
	text := "canceled."
	if r.Terms.Status != pricing.Canceled {
		text = "no period that begins on or after " + r.Terms.CancelAt.String() + " is billed."
	}
	if r.Forgone > 0 {
		text += " " + r.Terms.Currency.Format(r.Forgone) + " of charges that waited for an invoice will not be billed."
	}
	text += sayUnbilled(r)
	for _, inv := range r.Overtaken {
		text += " Note that " + describeOvertaken(inv) + "."
	}
	return text
}
