package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/pricing"
	"biller/internal/view"
	"biller/ledger"
)

type customerEditOptions struct {
	patch  pricing.BuyerPatch
	dryRun bool
	format format
}

type customerEditResult view.CustomerResult

func (a *app) customerSetCommand() *cobra.Command {
	var o customerEditOptions
	cmd := &cobra.Command{
		Use:   "set ID",
		Short: "Add a customer's details, or change some",
		Long: `Add a customer's details, or change some. ID is the customer's at Stripe.
A detail that is not named is left alone, and an empty value clears it. Invoices that have been issued do not change.`,
		Example: `  biller customer set cus_NffrFeUfNV2Hib --name "Acme SARL" --country FR --tax-id FR40303265045
  biller customer set cus_NffrFeUfNV2Hib --tax-id "" --tax-exempt=no --dry-run`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.setCustomer(cmd.Context(), args[0], &o) },
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		column(f, &o.patch.Name, asText, "name", "the `NAME` on invoices")
		column(f, &o.patch.Email, asText, "email", "one e-mail `ADDRESS`")
		column(f, &o.patch.Address, asText, "address", "the `STREET` and number")
		column(f, &o.patch.PostalCode, asText, "postal-code", "the postal `CODE`")
		column(f, &o.patch.City, asText, "city", "the `CITY`")
		column(f, &o.patch.Region, asText, "region", "the `REGION` as tax rates name it, such as CA")
		column(f, &o.patch.Country, asText, "country", "an ISO 3166-1 `CODE`, such as DE")
		column(f, &o.patch.TaxID, asText, "tax-id", "the VAT number or other tax `ID`")
		column(f, &o.patch.TaxExempt, asExemption, "tax-exempt", "charge no tax; --tax-exempt=no ends that")
		f.Lookup("tax-exempt").NoOptDefVal = "yes"
	})
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would change; keep nothing")
	o.format.register(cmd)
	return cmd
}

func asExemption(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "yes", "true", "t", "1":
		return true, nil
	case "no", "false", "f", "0", "":
		return false, nil
	}
	return false, errors.New("it is not yes or no")
}

func (a *app) setCustomer(ctx context.Context, id string, o *customerEditOptions) error {
	if o.patch == (pricing.BuyerPatch{}) {
		return billing.Refuse("name a detail to set, such as --name or --country")
	}
	l, err := a.openLedger(ctx, use{dryRun: o.dryRun})
	if err != nil {
		return err
	}
	change, err := l.SetCustomer(ctx, id, o.patch, a.customerEditOptions(l, o))
	if err != nil {
		return err
	}
	result := customerEditResult{CustomerChange: *change, DryRun: o.dryRun}
	defer a.keepOutOfTerminationMessage()
	return a.print(&o.format, result, result.printSet)
}

func (a *app) customerEditOptions(l *ledger.Ledger, o *customerEditOptions) ledger.CustomerEditOptions {
	return ledger.CustomerEditOptions{Today: calendar.DateOf(l.Now(), a.zone), DryRun: o.dryRun}
}

// printColumns says which details were changed, in the tense that fits.
func (r customerEditResult) printColumns(p *page, verb, done string) {
	columns := strings.Join(r.Columns, ", ")
	switch {
	case columns == "":
		p.linef("Nothing to %s for %s.", verb, r.Customer.ID)
	case r.DryRun:
		p.linef("Would %s %s of %s. Nothing was changed.", verb, columns, r.Customer.ID)
	default:
		p.linef("%s %s of %s.", done, columns, r.Customer.ID)
	}
}

func (r customerEditResult) printSet(p *page) {
	r.printColumns(p, "change", "Changed")
	printBuyer(p, &r.Customer.Buyer)
	p.linef("Tax today: %s.", describeBuyerTax(r.Tax))
	switch {
	case r.LiveSubscriptions == 0:
		p.linef("The customer has no live subscription.")
	case !r.Tax.SameAs(r.TaxBefore):
		const text = "Before, it was %s. That bears on the next invoice of %s."
		p.linef(text, nameBuyerTax(r.TaxBefore), plural(r.LiveSubscriptions, "live subscription"))
	}
}

func (a *app) customerEraseCommand() *cobra.Command {
	var o customerEditOptions
	cmd := &cobra.Command{
		Use:   "erase ID",
		Short: "Clear a customer's details for good",
		Long: `Clear a customer's details for good. Issued documents keep their copy, and Stripe keeps its own.

While a subscription may yet be invoiced, the country, the exemption and a region that has its own rate are kept, since
tax follows from them. Erase the customer again once it has ended. The tax ID is always cleared, which ends a reverse
charge: --dry-run says so first.`,
		Example: `  biller customer erase cus_NffrFeUfNV2Hib --dry-run`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.eraseCustomer(cmd.Context(), args[0], &o) },
	}
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would be cleared; keep everything")
	o.format.register(cmd)
	return cmd
}

func (a *app) eraseCustomer(ctx context.Context, id string, o *customerEditOptions) error {
	l, err := a.openLedger(ctx, use{dryRun: o.dryRun})
	if err != nil {
		return err
	}
	change, err := l.EraseCustomer(ctx, id, a.customerEditOptions(l, o))
	if err != nil {
		return err
	}
	result := customerEditResult{CustomerChange: *change, DryRun: o.dryRun}
	defer a.keepOutOfTerminationMessage()
	return a.print(&o.format, result, result.printErased)
}

func (r customerEditResult) printErased(p *page) {
	r.printColumns(p, "erase", "Erased")
	p.linef("Documents that have been issued keep their copy.")
	live := plural(r.LiveSubscriptions, "live subscription")
	if kept := r.Customer.ChangedColumns(&pricing.Buyer{}); len(kept) > 0 {
		p.linef("Kept for the tax of %s: %s. Erase again once none is live.", live, strings.Join(kept, ", "))
	}
	if r.LiveSubscriptions > 0 && !r.Tax.SameAs(r.TaxBefore) {
		const text = "The customer has %s, whose tax changes from %s to %s."
		p.linef(text, live, nameBuyerTax(r.TaxBefore), nameBuyerTax(r.Tax))
	}
}
