package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/job"
)

// cancelsFirst is part of the help of each command that closes an invoice or replaces its intent.
const cancelsFirst = `

A payment that is open at Stripe is canceled first, which needs the key. If it turns out to be paid,
the invoice stays paid and the command exits 2.`

// periodFlag adds --period, and returns what reads it.
func periodFlag(cmd *cobra.Command) func() billing.Target {
	var on dateFlag
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.Var(&on, "period", "any day of the period that is meant (default the oldest that is owed)")
	})
	return func() billing.Target { return billing.Target{Day: on.Date} }
}

// amountFlag sets amount if --amount is given.
func amountFlag(f *pflag.FlagSet, amount **money.Major, usage string) {
	f.Func("amount", usage, func(text string) error {
		*amount = new(money.NewMajor(text))
		return nil
	})
}

func sayInvoice(r job.Result) string {
	inv := r.Invoices[0]
	others := r.Owed
	if !inv.State.Closed() {
		others -= inv.Amount
	}
	if others == 0 {
		return describeInvoice(inv) + "."
	}
	return describeInvoice(inv) + ". Other periods still owe " + inv.Currency.Format(others) + "."
}

func sayRetried(r job.Result) string { return "the next run tries again. " + sayInvoice(r) }

func (a *app) retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry ID...",
		Short: "Have the next run try a declined period again",
		Long: "Make a declined, unpaid or returned period due at once, " +
			`even on a payment method that a hard decline has barred.
The next run charges it.`,
		Example: `  biller subscription retry sub_0042 --reason "the bank has lifted its block"
  biller run --once --subscription sub_0042`,
	}
	target := periodFlag(cmd)
	return a.editCommand(cmd, &edit{
		build: func() billing.Edit { return billing.Retry{Target: target()} },
		say:   sayRetried,
	})
}

func (a *app) repriceCommand() *cobra.Command {
	var amount *money.Major
	cmd := &cobra.Command{
		Use:   "reprice ID...",
		Short: "Correct the price of a period that is not paid",
		Long: "Replace the invoice of a period that is not paid with a revision, " +
			`at the price that today's terms come to or at
--amount. Its other lines stay on top of that.` + cancelsFirst,
		Example: `  biller subscription change sub_0042 --amount 19.99 && biller subscription reprice sub_0042
  biller subscription reprice sub_0042 --period 2027-03-01 --amount 15 --reason "half a month was down"`,
	}
	target := periodFlag(cmd)
	dataFlags(cmd, func(f *pflag.FlagSet) { amountFlag(f, &amount, "`PRICE` of the whole period, such as 15.00") })
	return a.editCommand(cmd, &edit{
		build: func() billing.Edit { return billing.Reprice{Target: target(), Amount: amount} },
		say:   sayInvoice, failsIfPaid: true,
	})
}

func (a *app) waiveCommand() *cobra.Command {
	var credit bool
	cmd := &cobra.Command{
		Use:   "waive ID...",
		Short: "Forgive a period that is not paid",
		Long: "Close a period without payment. " +
			`Any credit on its invoice goes on to the next, and later periods are billed
as usual.` + cancelsFirst,
		Example: `  biller subscription waive sub_0042 --reason "goodwill, ticket 1187"
  biller subscription waive --ids affected.txt --period 2027-03-14 --reason "outage"
  biller subscription waive sub_0042 --credit --reason "not claimed within a year"`,
	}
	target := periodFlag(cmd)
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.BoolVar(&credit, "credit", false, "write off the credit that the subscription has left, and no period")
	})
	cmd.MarkFlagsMutuallyExclusive("credit", "period")
	return a.editCommand(cmd, &edit{
		build: func() billing.Edit {
			if credit {
				return billing.WaiveCredit{}
			}
			return billing.CloseUnpaid{Target: target(), As: collect.Waived}
		},
		say: func(r job.Result) string {
			if credit {
				return "its credit is written off."
			}
			return sayInvoice(r)
		},
		failsIfPaid: true,
	})
}

func (a *app) markPaidCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "mark-paid ID...",
		Short:   "Record that a period was paid some other way",
		Long:    "Close a period as paid elsewhere, so that it is not charged." + cancelsFirst,
		Example: `  biller subscription mark-paid sub_0042 --period 2027-03-01 --reason "bank transfer 7731"`,
	}
	target := periodFlag(cmd)
	return a.editCommand(cmd, &edit{
		build: func() billing.Edit { return billing.CloseUnpaid{Target: target(), As: collect.PaidElsewhere} },
		say:   sayInvoice, failsIfPaid: true,
	})
}

func (a *app) adjustCommand() *cobra.Command {
	var adjust billing.Adjust
	var amount *money.Major
	cmd := &cobra.Command{
		Use:   "adjust ID...",
		Short: "Add a one-off charge or credit",
		Long: "Put a line on the next invoice: a charge, or with a negative amount a credit. " +
			`Credit that one invoice cannot use
goes on to the next. If no period is left, the line goes on a final invoice.

A script should pass --request-id, which makes a repeat harmless however late it comes.`,
		Example: `  biller subscription adjust sub_0042 --amount 25 --description "Setup" --request-id order-7731
  biller subscription adjust sub_0042 --amount 25 --description "Setup" --request-id order-7731 --now
  biller subscription adjust --ids affected.txt --amount -5 --description "Outage on 14 March"`,
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		amountFlag(f, &amount, "`AMOUNT` in major units; negative for a credit")
		f.StringVar(&adjust.Description, "description", "", "`TEXT` of the line")
		f.BoolVar(&adjust.InvoiceNow, "now", false,
			"issue an invoice for it now, which the next run collects; needs --request-id")
		f.BoolVar(&adjust.Again, "again", false, "add it even though the same one was added within the last day")
	})
	_ = cmd.MarkFlagRequired("amount")
	return a.editCommand(cmd, &edit{
		build: func() billing.Edit {
			adjust.Amount = *amount
			return adjust
		},
		say: sayAdjusted,
	})
}

func sayAdjusted(r job.Result) string {
	if len(r.AlreadyBilled) > 0 {
		return "nothing more to bill." + sayUnbilled(r)
	}
	return "adjusted." + sayUnbilled(r)
}
