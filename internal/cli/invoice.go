package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/view"
	"biller/job"
	"biller/ledger"
	"biller/ledger/books"
)

func (a *app) invoiceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "invoice",
		Aliases: []string{"invoices"},
		Short:   "Look at invoices, and settle those that are not paid",
		Long: "Look at invoices, and settle those that are not paid. " +
			`None of these commands charges anything: the next run does.

An invoice goes by its number or its ID, which is its subscription or customer and its name: sub_0042:2027-03-01.`,
		Example: `  biller invoice list --customer cus_NffrFeUfNV2Hib
  biller invoice show sub_0042:2027-03-01
  biller invoice waive sub_0042:final-2027-07-01 --reason "ticket 1187"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.invoiceListCommand(), a.invoiceShowCommand(), a.downloadCommand(), a.exportDocumentsCommand())
	cmd.AddCommand(a.invoiceEditCommands()...)
	return cmd
}

func (a *app) invoiceShowCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:     "show INVOICE",
		Short:   "Show an invoice's lines, and each attempt to collect it",
		Example: `  biller invoice show sub_0042:2027-03-01`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.showInvoice(cmd.Context(), &f, args[0]) },
	}
	f.register(cmd)
	return cmd
}

func (a *app) showInvoice(ctx context.Context, f *format, id string) error {
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	detail, err := findInvoice(ctx, l, id)
	if err != nil {
		return err
	}
	state, err := l.State(ctx)
	if err != nil {
		return err
	}
	inv := view.OfInvoiceDetail(detail, state.Namespace, a.zone)
	return a.print(f, inv, func(p *page) {
		names := inv.ID + labelled(", number ", inv.Number)
		p.row("Invoice", names+", "+words(inv.Kind)+labelled(", request ", inv.RequestID))
		p.row("Customer", inv.Customer+labelled(", subscription ", inv.Subscription))
		revisions := labelled(", in place of ", inv.Revises) + labelled(", replaced by ", inv.ReplacedBy)
		p.row("Issued", inv.IssuedOn.String()+revisions)
		p.row("State", words(inv.State)+labelled(": ", cmp.Or(inv.Note, describeWait(detail.Invoice, a.now()))))
		p.row("Amount", inv.Currency.Format(inv.Amount))
		printTaxAndCorrections(p, &inv.Invoice)
		if inv.Reconstructed {
			p.row("Note", "reconstructed from its payment at Stripe, after a restore had lost it")
		}
		p.row()
		printCollection(p, &inv.Collection, inv.Key, inv.WithBalance(), inv.Events)
	})
}

func printTaxAndCorrections(p *page, inv *view.Invoice) {
	format := inv.Currency.Format
	if inv.Treatment != "" {
		rate := joinNonEmpty(" ", inv.TaxCountry, inv.TaxRegion, words(inv.Treatment))
		if inv.TaxPercent != "" {
			rate += ", " + string(inv.TaxPercent) + "%"
		}
		p.row("Tax", format(inv.Net)+" + "+format(inv.Tax)+" = "+format(inv.Total)+" ("+rate+")")
	}
	for _, n := range inv.CreditNotes {
		p.row("Credit note", cmp.Or(n.Number, n.ID)+" of "+n.IssuedOn.String()+", "+format(n.Total)+": "+n.Description)
	}
	for _, r := range inv.Refunds {
		p.row("Refund", joinNonEmpty(", ", format(r.Amount), string(r.State), r.StripeID, r.Failure))
	}
}

func findInvoice(ctx context.Context, l *ledger.Ledger, id string) (books.InvoiceDetail, error) {
	if err := checkText([]string{id}); err != nil {
		return books.InvoiceDetail{}, err
	}
	return books.Of(l).Invoice(ctx, id)
}

func (a *app) invoiceEditCommands() []*cobra.Command {
	retry := &cobra.Command{
		Use:   "retry INVOICE",
		Short: "Have the next run try a declined invoice again",
		Long: "Make a declined, unpaid or returned invoice due at once, " +
			`even on a payment method that a hard decline has barred.
The next run charges it.`,
		Example: `  biller invoice retry sub_0042:final-2027-07-01 --reason "the bank has lifted its block"`,
	}
	waive := &cobra.Command{
		Use:     "waive INVOICE",
		Short:   "Forgive an invoice that is not paid",
		Long:    "Close an invoice without payment. Any credit on it goes on to the next." + cancelsFirst,
		Example: `  biller invoice waive sub_0042:2027-03-01 --reason "goodwill, ticket 1187"`,
	}
	markPaid := &cobra.Command{
		Use:     "mark-paid INVOICE",
		Short:   "Record that an invoice was paid some other way",
		Long:    "Close an invoice as paid elsewhere, so that it is not charged." + cancelsFirst,
		Example: `  biller invoice mark-paid sub_0042:final-2027-07-01 --reason "bank transfer 7731"`,
	}
	closeAs := func(state collect.State) func(billing.Target) billing.Edit {
		return func(t billing.Target) billing.Edit { return billing.CloseUnpaid{Target: t, As: state} }
	}
	retryEdit := func(t billing.Target) billing.Edit { return billing.Retry{Target: t} }
	return []*cobra.Command{
		a.invoiceEditCommand(retry, &edit{say: sayRetried, failsIfPaid: true}, retryEdit),
		a.invoiceEditCommand(waive, &edit{say: sayInvoice, failsIfPaid: true}, closeAs(collect.Waived)),
		a.invoiceEditCommand(markPaid, &edit{say: sayInvoice, failsIfPaid: true}, closeAs(collect.PaidElsewhere)),
		a.creditCommand(),
		a.payCommand(),
		a.refundCommand(),
		a.invoiceReleaseCommand(),
	}
}

// invoiceEditCommand completes cmd as one that edits the invoice that its argument names, and prints that invoice.
func (a *app) invoiceEditCommand(
	cmd *cobra.Command, e *edit, build func(billing.Target) billing.Edit,
) *cobra.Command {
	e.registerCommon(cmd)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j, inv, err := a.openInvoice(cmd.Context(), e, args[0])
		if err != nil {
			return err
		}
		e.build = func() billing.Edit { return build(billing.Target{Invoice: inv.Name}) }
		return a.editInvoice(cmd.Context(), j, e, inv)
	}
	return cmd
}

func (a *app) invoiceReleaseCommand() *cobra.Command {
	var o releaseOptions
	cmd := &cobra.Command{
		Use:   "release INVOICE",
		Short: "End the hold on the account that an invoice belongs to",
		Long: `End the hold on an invoice's account: its whole subscription, or its customer's one-off invoices in that
currency. The next run bills all that was held. The total is shown first, and on a terminal you are asked.
For a subscription, "biller subscription release" has more options.`,
		Example: `  biller invoice release cus_NffrFeUfNV2Hib:charge-5d41402abc4b2a76`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.releaseInvoice(cmd.Context(), &o, args[0]) },
	}
	dataFlags(cmd, func(f *pflag.FlagSet) { f.BoolVarP(&o.yes, "yes", "y", false, "do not ask") })
	o.registerCommon(cmd)
	o.say = o.sayReleased
	o.failsIfPaid = true
	return cmd
}

func (a *app) releaseInvoice(ctx context.Context, o *releaseOptions, id string) error {
	j, inv, err := a.openInvoice(ctx, &o.edit, id)
	if err != nil {
		return err
	}
	if err := a.confirmRelease(ctx, j, o, []string{inv.AccountID}, &job.Results{}); err != nil {
		return err
	}
	return a.editInvoice(ctx, j, &o.edit, inv)
}

// openInvoice opens the ledger, and finds the invoice that is to be edited.
func (a *app) openInvoice(ctx context.Context, e *edit, id string) (*job.Job, *billing.Invoice, error) {
	j, err := a.openJob(ctx, e.use())
	if err != nil {
		return nil, nil, err
	}
	inv, err := findInvoice(ctx, j.Ledger, id)
	if err != nil {
		return nil, nil, err
	}
	return j, inv.Invoice, view.CheckInForce(inv.Invoice)
}

func (a *app) editInvoice(ctx context.Context, j *job.Job, e *edit, inv *billing.Invoice) error {
	report := func(results *job.Results) error {
		return results.Each(func(only job.Result) error { return a.printInvoiceEdit(e, only, inv) })
	}
	return e.carryOut(ctx, j, []string{inv.AccountID}, report)
}

func (a *app) printInvoiceEdit(e *edit, r job.Result, inv *billing.Invoice) error {
	result := view.OfInvoiceResult(r, inv, a.zone)
	result.DryRun = e.dryRun
	return a.print(&e.format, result, func(p *page) {
		if e.dryRun {
			p.linef(dryRunNotice)
		}
		p.linef("%s: %s%s", billing.OwnerOf(r.Terms.ID), sayRepeated(r), e.say(r))
	})
}
