package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/money"
	"biller/job"
)

type chargeOptions struct {
	edit
	charge      job.Charge
	taxIncluded bool
	amount      *money.Major
	currency    *money.Currency
}

func (a *app) chargeCommand() *cobra.Command {
	var o chargeOptions
	cmd := &cobra.Command{
		Use:   "charge CUSTOMER",
		Short: "Issue a one-off invoice, and collect it at once",
		Long: "Issue a one-off invoice to a Stripe customer, and collect it at once, " +
			`under the same halt, cap and guards as a run.

The request ID names the charge for good: the same command again charges nothing more, and shows how it went.
A decline is an outcome and not an error: the command exits 0, and runs retry the invoice as they do a period's.`,
		Example: `  biller charge cus_NffrFeUfNV2Hib --amount 120 --currency usd ` +
			`--description "Onboarding" --request-id order-7731`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.charge(cmd.Context(), &o, args[0]) },
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		amountFlag(f, &o.amount, "`AMOUNT` in major units, such as 29.99")
		column(f, &o.currency, money.ParseCurrency, "currency", "ISO 4217 `CODE`")
		f.StringVar(&o.charge.Description, "description", "",
			"`TEXT` of the invoice's line, and of the payment at Stripe")
		f.StringVar(&o.charge.PaymentMethod, "payment-method", "",
			"the payment method's `ID` (default the customer's default)")
		f.StringVar(&o.charge.Mandate, "mandate", "", mandateUsage)
		f.BoolVar(&o.taxIncluded, "tax-included", true, "the amount includes tax; =false puts it on top")
	})
	o.registerCommon(cmd)
	for _, name := range []string{"amount", "currency", "description", "request-id"} {
		_ = cmd.MarkFlagRequired(name)
	}
	o.say = a.sayCharged
	return cmd
}

func (a *app) charge(ctx context.Context, o *chargeOptions, customer string) error {
	j, err := a.openJob(ctx, o.use())
	if err != nil {
		return err
	}
	o.charge.Customer = customer
	o.charge.TaxOnTop = !o.taxIncluded
	o.charge.Amount = *o.amount
	o.charge.Currency = *o.currency
	o.charge.RequestID = o.requestID
	charge := j.Charge
	if o.dryRun {
		charge = j.PreviewCharge
	}
	result, err := charge(ctx, o.charge)
	if result == nil {
		return err
	}
	return cmp.Or(a.printInvoiceEdit(&o.edit, *result, result.Invoices[0]), err)
}

func (a *app) sayCharged(r job.Result) string {
	inv := r.Invoices[0]
	text := describeInvoice(inv) + "."
	if inv.Declined() {
		text += " It was declined (" + inv.DeclineCode + ")."
	}
	if len(r.Holds) > 0 && !inv.State.Closed() {
		return text + " It is held (" + r.Holds.Detail() + "): " + r.Holds.Remedy() + "."
	}
	if wait := describeWait(inv, a.now()); wait != "" {
		text += " It " + wait + "."
	}
	return text
}
