package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/view"
	"biller/ledger/books"
)

type invoiceListOptions struct {
	filter books.InvoiceFilter
	format format
}

func (a *app) invoiceListCommand() *cobra.Command {
	var o invoiceListOptions
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List invoices, oldest first",
		Example: `  biller invoice list --customer cus_NffrFeUfNV2Hib
  biller invoice list --state dunning,unpaid --format jsonl
  biller invoice list --overdue`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.listInvoices(cmd.Context(), &o) },
	}
	states := view.Each(collect.States, func(s collect.State) string { return string(s) })
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.StringArrayVar(&o.filter.Customers, "customer", nil,
			"only those of the customer with this `ID`; may be repeated")
		f.StringArrayVar(&o.filter.Subscriptions, "subscription", nil,
			"only those of the subscription with this `ID`; may be repeated")
		namesFlag(f, &o.filter.States, collect.States, "state",
			"only those in this `STATE`, or in any of several: "+strings.Join(states, ", "))
		f.BoolVar(&o.filter.Overdue, "overdue", false, "only those that wait for a transfer past their due date")
		limitFlag(f, &o.filter.Limit, "list at most `N`")
	})
	o.format.register(cmd, "jsonl", "ids")
	completeWith(cmd, "state", states)
	return cmd
}

func (a *app) listInvoices(ctx context.Context, o *invoiceListOptions) error {
	if err := checkText(slices.Concat(o.filter.Customers, o.filter.Subscriptions)); err != nil {
		return err
	}
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	out := newListWriter(a.stdout, o.format.String(), listLayout[view.Invoice]{
		noun:    "invoices",
		heading: []string{"INVOICE", "NUMBER", "CUSTOMER", "KIND", "ISSUED", "STATE", "AMOUNT", "FOR"},
		id:      func(inv *view.Invoice) string { return inv.ID },
		cells:   invoiceCells,
	})
	err = books.Of(l).Under(a.rules).Invoices(ctx, o.filter, func(page []*billing.Invoice) error {
		rows := view.Each(page, func(inv *billing.Invoice) view.Invoice { return view.OfInvoice(inv, a.zone) })
		return out.write(rows)
	})
	if err != nil {
		return err
	}
	return out.end()
}

func invoiceCells(inv *view.Invoice) []string {
	var subject string
	switch {
	case inv.Kind == collect.Cycle:
		subject = describeDays(inv.Start, inv.End)
	case len(inv.Lines) > 0:
		subject = inv.Lines[len(inv.Lines)-1].Description
	}
	return []string{
		inv.ID, cmp.Or(inv.Number, "-"), inv.Customer, words(inv.Kind), inv.IssuedOn.String(),
		listedState(inv), listedAmount(inv), cmp.Or(subject, "-"),
	}
}

func listedState(inv *view.Invoice) string {
	if inv.PayBy != 0 && !inv.State.Closed() {
		return "due " + inv.PayBy.String()
	}
	return words(inv.State)
}

// listedAmount includes what credit notes and transfers have settled, or an invoice that was paid so would show 0.
func listedAmount(inv *view.Invoice) string {
	issuedFor := inv.Currency.Format(inv.Total + inv.Balance)
	switch {
	case inv.Settled == 0:
		return inv.Currency.Format(inv.Amount)
	case inv.State.Closed():
		return issuedFor
	default:
		return inv.Currency.Format(inv.Amount) + " of " + issuedFor
	}
}
