package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"biller/internal/billing"
	"biller/internal/pricelist"
	"biller/internal/pricing"
	"biller/job"
	"biller/ledger"
)

type applyOptions struct {
	dryRun bool
	format format
}

// applyResult has the ledger's result, or else the problems.
type applyResult struct {
	*ledger.ApplyResult
	NextCharges *billing.TaxEffect  `json:"next_charges,omitempty"` // if the seller or a rate changes
	DryRun      bool                `json:"dry_run"`
	Problems    []pricelist.Problem `json:"problems"`
}

func (a *app) applyCommand() *cobra.Command {
	var o applyOptions
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Add and update prices, coupons, the seller and rates from YAML or JSON",
		Long: fmt.Sprintf(`Add and update prices, coupons, the seller, tax rates and exchange rates, all or nothing.
What the file omits is left alone. FILE may be - for standard input, and may have up to %d MiB.

  seller: {name: Acme GmbH, country: DE, currency: eur, tax_id: DE123456789, logo: logo.png}
  tax_rates:
    - {country: DE, percent: "19", from: 2021-01-01}
  exchange_rates:
    - {currency: usd, rate: "0.92", from: 2027-03-01}
  prices:
    - {id: seats, name: Seats, currency: eur, interval: month, unit_amount: "8"}
    - id: api-calls
      currency: eur
      interval: month
      meter: api_calls
      model: graduated
      tiers: [{up_to: 1000, unit_amount: "0"}, {unit_amount: "0.002"}]
  coupons:
    - {id: launch, amount_off: "10", currency: eur, periods: 3}

Amounts are in major units. Once a price or a coupon has been billed, only its name can change: a new amount takes
a new id. The seller is replaced whole. A rate may be corrected, since invoices keep their own. The output says whose
next charge the seller and the rates change.`, pricelist.MaxFileBytes>>20),
		Example: `  biller apply prices.yaml --dry-run
  biller apply prices.yaml --reason "prices for 2028"`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.apply(cmd.Context(), args[0], &o) },
	}
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would change, field by field; keep nothing")
	o.format.register(cmd)
	return cmd
}

func (a *app) apply(ctx context.Context, path string, o *applyOptions) error {
	l, err := a.openLedger(ctx, use{dryRun: o.dryRun})
	if err != nil {
		return err
	}
	file, err := a.readPriceList(ctx, path)
	if err != nil {
		return err
	}
	var effect *billing.TaxEffect
	if len(file.Problems) == 0 {
		effect, err = l.TaxEffectOf(ctx, priceListOf(file), &billing.Pass{Rules: a.rules, AsOf: l.Now()})
		if err != nil {
			return fmt.Errorf("forecast the next charges: %w", err)
		}
	}
	difference, err := applyFile(ctx, l, file, o.dryRun)
	if refused, ok := errors.AsType[*ledger.ApplyRefusedError](err); ok {
		for _, p := range refused.Problems[:min(len(refused.Problems), pricelist.MaxProblems)] {
			file.Refuse(p.Kind, p.ID, p.Field, p.Reason)
		}
	} else if err != nil {
		return err
	}
	if len(file.Problems) > 0 {
		return a.refuseApply(&o.format, applyResult{nil, nil, o.dryRun, file.Problems})
	}
	result := applyResult{difference, effect, o.dryRun, []pricelist.Problem{}}
	return a.print(&o.format, result, func(p *page) { printApply(p, result) })
}

func (a *app) readPriceList(ctx context.Context, path string) (*pricelist.File, error) {
	content, err := a.openImport(ctx, path)
	if err != nil {
		return nil, err
	}
	folder := os.DirFS(filepath.Dir(path)) // for standard input, that is the working directory
	return pricelist.ReadIn(folder, io.NewSectionReader(content, 0, content.Size()))
}

// priceListOf leaves out the rates of a file whose seller is wrong, since they are judged by the seller.
func priceListOf(file *pricelist.File) ledger.PriceList {
	list := ledger.PriceList{Prices: file.Prices, Coupons: file.Coupons}
	if !file.HasWrongSeller {
		list.Taxes = pricing.TaxRules{Seller: file.Seller, Rates: file.TaxRates, ExchangeRates: file.ExchangeRates}
	}
	return list
}

// applyFile records a real apply among the ledger's runs. Of a file with mistakes it only tries the entries that are
// right, so that one refusal lists every problem.
func applyFile(ctx context.Context, l *ledger.Ledger, file *pricelist.File, dryRun bool) (*ledger.ApplyResult, error) {
	list := priceListOf(file)
	if dryRun || len(file.Problems) > 0 {
		return l.PlanApply(ctx, list)
	}
	run, err := l.Start(ctx, "apply", "")
	if err != nil {
		return nil, err
	}
	result, err := run.Apply(ctx, list)
	return result, cmp.Or(err, run.Finish(ctx, job.OutcomeOf(err), err, nil))
}

// refuseApply lists the problems: as JSON on standard output, or as text beside the error.
func (a *app) refuseApply(f *format, r applyResult) error {
	refusal := billing.Refuse("nothing was applied: the file has %s", plural(len(r.Problems), "problem"))
	if len(r.Problems) == pricelist.MaxProblems {
		refusal = billing.Refuse("nothing was applied: these are %d of the file's problems", len(r.Problems))
	}
	if f.String() == "json" {
		return cmp.Or(a.print(f, r, nil), refusal)
	}
	p := newPage(a.stderr)
	for _, problem := range r.Problems {
		p.linef("%s", problem)
	}
	_ = p.flush() // the error goes to the same stream
	return refusal
}

func printApply(p *page, r applyResult) {
	for _, c := range r.Changes {
		printEntryChange(p, c)
	}
	if r.NextCharges != nil {
		printTaxEffect(p, r.NextCharges, r.DryRun)
	}
	switch {
	case len(r.Changes) == 0:
		p.linef("Nothing to change: the ledger already has all that the file says.")
	case r.DryRun:
		p.linef("Would add %d, change %d and leave %d unchanged. Nothing was applied.", r.Added, r.Changed, r.Unchanged)
	default:
		p.linef("Added %d, changed %d and left %d unchanged.", r.Added, r.Changed, r.Unchanged)
	}
}

func printEntryChange(p *page, c ledger.EntryChange) {
	switch {
	case c.Added:
		p.linef("+ %s %s", c.Kind, c.ID)
	case c.Subscriptions > 0:
		p.linef("~ %s %s (not billed yet, used by %s)", c.Kind, c.ID, plural(c.Subscriptions, "subscription"))
	default:
		p.linef("~ %s %s", c.Kind, c.ID)
	}
	for _, f := range c.Fields {
		if c.Added {
			p.row("    "+f.Field, f.After())
		} else {
			p.row("    "+f.Field, f.Before()+" → "+f.After())
		}
	}
}
