package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/calendar"
	"biller/internal/pricing"
	"biller/ledger/books"
)

func (a *app) customerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "customer",
		Aliases: []string{"customers"},
		Short:   "Keep the details by which customers are taxed and named on invoices",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		a.customerSetCommand(),
		a.customerShowCommand(),
		a.customerListCommand(),
		a.customerEraseCommand(),
		a.customerImportCommand(),
	)
	return cmd
}

// keepOutOfTerminationMessage follows the printing of personal details. Kubernetes would store them with the pod.
func (a *app) keepOutOfTerminationMessage() { a.result = nil }

func (a *app) customerShowCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show a customer's details, tax and subscriptions",
		Long:    "Show a customer's details, how an invoice would tax them today and why, and their subscriptions.",
		Example: `  biller customer show cus_NffrFeUfNV2Hib`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.showCustomer(cmd.Context(), args[0], &f) },
	}
	f.register(cmd)
	return cmd
}

func (a *app) showCustomer(ctx context.Context, id string, f *format) error {
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	c, err := books.Of(l).Customer(ctx, id, calendar.DateOf(l.Now(), a.zone))
	if err != nil {
		return err
	}
	defer a.keepOutOfTerminationMessage()
	return a.print(f, c, func(p *page) {
		p.linef("Customer %s", c.ID)
		printBuyer(p, &c.Buyer)
		p.linef("Tax today: %s.", describeBuyerTax(c.Tax))
		p.row()
		if len(c.Subscriptions) == 0 {
			p.linef("The customer has no subscription.")
			return
		}
		p.row("SUBSCRIPTION", "STANDING", "PRICE", "TAX")
		for _, s := range c.Subscriptions {
			p.row(s.ID, describeStanding(&s), describePrice(&s.Terms), taxIncludedWords[s.TaxIncluded])
		}
	})
}

var taxIncludedWords = map[bool]string{true: "included", false: "on top"}

// printBuyer writes the details that are filled in.
func printBuyer(p *page, b *pricing.Buyer) {
	for i, text := range b.Texts() {
		printDetail(p, pricing.BuyerColumns[i], *text)
	}
	if b.TaxExempt {
		printDetail(p, "tax_exempt", "yes")
	}
}

func printDetail(p *page, name, value string) {
	if value != "" {
		p.row("  "+name, value)
	}
}

// describeBuyerTax writes "19% (DE), since that is the rate of the customer's country".
func describeBuyerTax(t pricing.BuyerTax) string { return nameBuyerTax(t) + ", since " + t.Reason }

func nameBuyerTax(t pricing.BuyerTax) string {
	if t.Treatment == pricing.Taxed {
		return fmt.Sprintf("%s%% (%s)", t.Percent, joinNonEmpty(" ", t.Country, t.Region))
	}
	return words(cmp.Or(t.Treatment, pricing.Untaxed))
}

type customerListOptions struct {
	limit  int
	format format
}

func (a *app) customerListCommand() *cobra.Command {
	var o customerListOptions
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the customers",
		Long:    "List the customers in the order of their IDs, with those that only a subscription names.",
		Example: `  biller customer list --format jsonl`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listCustomers(cmd.Context(), &o) },
	}
	dataFlags(cmd, func(f *pflag.FlagSet) { limitFlag(f, &o.limit, "list at most `N`") })
	o.format.register(cmd, "jsonl", "ids")
	return cmd
}

func (a *app) listCustomers(ctx context.Context, o *customerListOptions) error {
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	out := newListWriter(a.stdout, o.format.String(), listLayout[books.ListedCustomer]{
		noun:    "customers",
		heading: []string{"CUSTOMER", "COUNTRY", "TAX ID", "EXEMPT", "SUBSCRIPTIONS", "NAME", "EMAIL"},
		id:      func(c *books.ListedCustomer) string { return c.ID },
		cells:   customerCells,
	})
	for after := ""; ; {
		n := min(o.limit-out.rows, StreamPage)
		page, err := books.Of(l).Customers(ctx, after, n)
		if err != nil {
			return err
		}
		if err := out.write(page); err != nil {
			return err
		}
		if len(page) < n || out.rows == o.limit {
			return out.end()
		}
		after = page[n-1].ID
	}
}

func customerCells(c *books.ListedCustomer) []string {
	return []string{
		c.ID, cmp.Or(c.Country, "-"), cmp.Or(c.TaxID, "-"), billedWords[c.TaxExempt], strconv.Itoa(c.Subscriptions),
		cmp.Or(c.Name, "-"), cmp.Or(c.Email, "-"),
	}
}
