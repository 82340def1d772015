package cli

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/job"
)

func (a *app) creditCommand() *cobra.Command {
	var credit billing.Credit
	cmd := &cobra.Command{
		Use:   "credit INVOICE",
		Short: "Issue a credit note",
		Long: `Issue a credit note for an amount of an invoice, tax included, or for all that is left of it. It lowers what is
owed. What was paid already becomes credit for later invoices, which "biller invoice refund" can pay out.

Without --request-id, the invoice and the amount are the ID, so a repeat credits nothing more.` + cancelsFirst,
		Example: `  biller invoice credit 2027-000042 --amount 10 --description "Outage on 3 March"`,
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		amountFlag(f, &credit.Amount, "`AMOUNT` to credit, tax included (default: all that is left)")
		f.StringVar(&credit.Description, "description", "", "`TEXT` that the credit note gives as its reason")
	})
	return a.settlingCommand(cmd, func(t billing.Target) billing.Edit {
		credit.Target = t
		return credit
	})
}

func (a *app) payCommand() *cobra.Command {
	var pay billing.Pay
	var amount *money.Major
	var on dateFlag
	cmd := &cobra.Command{
		Use:   "pay INVOICE",
		Short: "Record a bank transfer",
		Long: `Record a bank transfer for an invoice. It may be a part of what is owed, and what is more becomes credit.

It needs --amount, --on and --reference. Without --request-id, those and the invoice are the ID, so a repeat records
nothing more.` +
			cancelsFirst,
		Example: `  biller invoice pay 2027-000042 --amount 47.60 --on 2027-03-18 --reference "statement 12, line 4"`,
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		amountFlag(f, &amount, "`AMOUNT` that arrived, in the invoice's currency")
		f.Var(&on, "on", "the day on which it arrived")
		f.StringVar(&pay.Reference, "reference", "", "`TEXT` by which it is found on the bank's statement")
	})
	for _, name := range []string{"amount", "on", "reference"} {
		_ = cmd.MarkFlagRequired(name)
	}
	return a.settlingCommand(cmd, func(t billing.Target) billing.Edit {
		pay.Target, pay.Amount, pay.On = t, *amount, on.Date
		return pay
	})
}

// settlingCommand completes a command that gives credit. If the invoice turns out to be paid, that credit stands.
func (a *app) settlingCommand(cmd *cobra.Command, build func(billing.Target) billing.Edit) *cobra.Command {
	return a.invoiceEditCommand(cmd, &edit{say: saySettled}, build)
}

func saySettled(r job.Result) (text string) {
	for _, inv := range r.Invoices {
		text += describeInvoice(inv) + "."
		for _, note := range inv.CreditNotes {
			text += " Credit note " + cmp.Or(note.Number, note.ID()) + ": " + note.Currency.Format(note.Total) + "."
		}
	}
	r.Invoices = nil
	return text + sayUnbilled(r)
}
