package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger/books"
)

func (a *app) priceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "price",
		Aliases: []string{"prices"},
		Short:   "Look at the prices and coupons",
		Long:    "Look at the prices and coupons. `biller apply` adds and changes them.",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.priceListCommand())
	return cmd
}

func (a *app) priceListCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the prices and coupons, the seller, and the rates of tax and exchange",
		Long:    "List all that `biller apply` has set. Of a billed price or coupon, only the name can change.",
		Example: `  biller price list --json`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listPrices(cmd.Context(), &f) },
	}
	f.register(cmd)
	return cmd
}

func (a *app) listPrices(ctx context.Context, f *format) error {
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	list, err := books.Of(l).PriceList(ctx)
	if err != nil {
		return err
	}
	taxes, err := books.Of(l).TaxRules(ctx)
	if err != nil {
		return err
	}
	result := struct {
		books.PriceList
		books.TaxRules
	}{list, taxes}
	return a.print(f, result, func(p *page) {
		printListedPrices(p, list.Prices)
		printListedCoupons(p, list.Coupons)
		printTaxRules(p, taxes)
	})
}

var billedWords = map[bool]string{true: "yes", false: "no"}

func printListedPrices(p *page, prices []books.ListedPrice) {
	if len(prices) == 0 {
		p.linef("There are no prices. `biller apply` adds them.")
		return
	}
	p.row("PRICE", "NAME", "BILLED", "EVERY", "METER", "COSTS")
	for _, price := range prices {
		meter := "-"
		if price.IsMetered() {
			meter = fmt.Sprintf("%s (%s)", price.Meter, price.Aggregate)
		}
		cost := describeCost(&price.Price)
		p.row(price.ID, price.Name, billedWords[price.Billed], price.Length().String(), meter, cost)
		for _, tier := range price.Tiers {
			p.row("", "", "", "", "", "  "+describeTierCost(price.Currency, tier))
		}
	}
}

func describeCost(p *pricing.Price) string {
	amount := p.Currency.FormatDecimal(p.UnitAmount)
	switch {
	case len(p.Tiers) > 0:
		return string(p.Model) + " tiers"
	case p.FreeUnits > 0:
		const text = "%s a package of %s, after %s free"
		return fmt.Sprintf(text, amount, groupedUnits(p.PackageSize), groupedUnits(p.FreeUnits))
	case p.Model == pricing.Package:
		return amount + " a package of " + groupedUnits(p.PackageSize)
	default:
		return amount + " each"
	}
}

// describeTierCost writes "up to 1,000: €0.002 each and €5.00 flat".
func describeTierCost(currency money.Currency, tier pricing.Tier) string {
	var each, flat string
	if tier.UnitAmount != "" {
		each = currency.FormatDecimal(tier.UnitAmount) + " each"
	}
	if tier.FlatAmount != "" {
		flat = currency.FormatDecimal(tier.FlatAmount) + " flat"
	}
	bound := "above that"
	if tier.UpTo > 0 {
		bound = "up to " + groupedUnits(tier.UpTo)
	}
	return bound + ": " + joinNonEmpty(" and ", each, flat)
}

func groupedUnits(n int64) string { return money.WholeDecimal(n).Grouped() }

func printListedCoupons(p *page, coupons []books.ListedCoupon) {
	if len(coupons) == 0 {
		return
	}
	p.row()
	p.row("COUPON", "NAME", "BILLED", "TAKES OFF", "FOR")
	for _, c := range coupons {
		off := c.PercentOff.String() + "%" + labelled(" in ", c.Currency.Code())
		if c.AmountOff != "" {
			off = c.Currency.FormatDecimal(c.AmountOff)
		}
		lasts := "good"
		if c.Periods > 0 {
			lasts = plural(c.Periods, "period")
		}
		p.row(c.ID, c.Name, billedWords[c.Billed], off, lasts)
	}
}
