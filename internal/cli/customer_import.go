package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"biller/internal/importer"
	"biller/internal/pricing"
	"biller/ledger"
)

type customerImportOptions struct {
	reading importer.Options
	dryRun  bool
	format  format
}

type customerImportResult struct {
	*ledger.CustomerImportResult
	DryRun   bool               `json:"dry_run"`
	Ignored  []string           `json:"ignored_columns"`
	Problems []importer.Problem `json:"problems"` // always empty: a refusal has the shape of any import's
}

func (a *app) customerImportCommand() *cobra.Command {
	var o customerImportOptions
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Add and update customers' details from CSV, TSV, XLSX or JSON",
		Long: `Add and update customers' details by id, all or nothing. FILE may be - for standard input.

A row needs id, which is Stripe's. It may have name, email, address, postal_code, city, region, country, tax_id and
tax_exempt. A column that the file lacks is left alone, and a blank cell clears its detail.

Other columns are passed over and listed. One that may bear on tax is refused until --map reads it or --ignore passes
over it.`,
		Example: `  biller customer import customers.xlsx --dry-run
  biller customer import crm.csv --map "Company=name" --map "VAT exempt=tax_exempt"`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.importCustomers(cmd.Context(), args[0], &o) },
	}
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would change; keep nothing")
	tableFlags(cmd.Flags(), &o.reading)
	o.format.register(cmd)
	return cmd
}

func (a *app) importCustomers(ctx context.Context, path string, o *customerImportOptions) error {
	l, content, err := a.openLedgerAndFile(ctx, path, o.dryRun)
	if err != nil {
		return err
	}
	refusal := &importResult{DryRun: o.dryRun, Ignored: []string{}, isPersonal: true}
	file, err := importer.OpenCustomers(content, o.reading)
	if problem, ok := errors.AsType[*importer.Problem](err); ok {
		refusal.Problems = append(refusal.Problems, *problem)
		return a.refuseImport(&o.format, refusal)
	} else if err != nil {
		return err
	}
	defer file.Close()

	counts, err := recordImport(ctx, l, "customer import", o.dryRun, func() (*ledger.CustomerImportResult, error) {
		return l.ImportCustomers(ctx, a.customerRows(file), o.dryRun)
	})
	if refused, ok := errors.AsType[*ledger.ImportRefusedError](err); ok {
		for _, p := range refused.Problems {
			p.Column = file.Header(p.Column)
			refusal.Problems = append(refusal.Problems, importer.Problem(p))
		}
		refusal.Ignored = file.Ignored()
		return a.refuseImport(&o.format, refusal)
	} else if err != nil {
		return err
	}
	result := customerImportResult{counts, o.dryRun, file.Ignored(), []importer.Problem{}}
	return a.print(&o.format, result, result.print)
}

func (a *app) customerRows(file *importer.CustomerFile) iter.Seq2[ledger.CustomerRow, error] {
	return func(yield func(ledger.CustomerRow, error) bool) {
		count := 0
		for read, err := range file.Rows() {
			count++
			if count%1000 == 0 {
				a.progress.report("importing", count, int(float64(count)/file.Progress()))
			}
			row := ledger.CustomerRow{Line: read.Line, ID: read.ID, Patch: read.Patch}
			for _, p := range read.Problems {
				row.Problems = append(row.Problems, ledger.ImportProblem(*p))
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

func (r customerImportResult) print(p *page) {
	added := plural(r.Added, "customer")
	if r.DryRun {
		p.linef("Would add %s, change %d and leave %d unchanged. Nothing was imported.", added, r.Changed, r.Unchanged)
	} else {
		p.linef("Added %s, changed %d and left %d unchanged.", added, r.Changed, r.Unchanged)
	}
	var counts []string
	for _, column := range pricing.BuyerColumns {
		if n := r.ChangedColumns[column]; n > 0 {
			counts = append(counts, fmt.Sprintf("%s in %d", column, n))
		}
	}
	if counts != nil {
		p.linef("Changes: %s.", strings.Join(counts, ", "))
	}
	printIgnored(p, r.Ignored)
}
