package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/importer"
	"biller/internal/pricing"
	"biller/job"
	"biller/ledger"
)

type importOptions struct {
	reading importer.Options
	merging ledger.ImportOptions
	dryRun  bool
	format  format

	fromStripe stripeImportOptions
}

// importResult has the ledger's result, or else the problems.
type importResult struct {
	*ledger.ImportResult
	DryRun   bool               `json:"dry_run"`
	Export   string             `json:"export,omitempty"`
	NotShown string             `json:"not_shown,omitempty"`
	Ignored  []string           `json:"ignored_columns"`
	Problems []importer.Problem `json:"problems"`

	isPersonal bool // its problems have no values
}

func (a *app) importCommand() *cobra.Command {
	var o importOptions
	cmd := &cobra.Command{
		Use:   "import {FILE | --from-stripe}",
		Short: "Add and update subscriptions from CSV, TSV, XLSX or JSON, or move them from Stripe Billing",
		Long: `Add and update subscriptions by id, all or nothing. FILE may be - for standard input.

A new subscription needs id, customer, amount (or amount_minor), currency, interval and start. It may have
payment_method, interval_count, trial_end, next_billing_date, anchor, timezone, quantity, discount_percent,
discount_until, cancel_at, status, plan, mandate, items, coupon, tax_included, collection and net_days.
An update needs only id and the columns to change.

The exports of Stripe, WooCommerce Subscriptions, Chargebee and Recurly are known by their headers. The last two
cannot show all that a customer pays, and are refused until --terms-final. Any other column that may bear on a charge
is refused until --map reads it or --ignore passes over it.

When moving from another system, stop that one first, and give the first unpaid day as next_billing_date.

` + stripeImportHelp,
		Example: `  biller import subscriptions.xlsx --dry-run
  biller import export.csv --map "Monthly Fee=amount" --ignore Coupon --date-order dmy
  printf 'id,amount\nsub_0042,34.99\n' | biller import -
  biller import --from-stripe --dry-run
  biller import --from-stripe --take-over --limit 10`,
		Args: o.fromStripe.checkImportArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.fromStripe.isChosen {
				return a.importFromStripe(cmd.Context(), &o)
			}
			return a.runImport(cmd.Context(), args[0], &o)
		},
	}
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false,
		"show what would change and what the next run would charge; keep nothing")
	o.registerFileFlags(cmd)
	o.fromStripe.register(cmd)
	o.format.register(cmd)
	return cmd
}

// registerFileFlags adds the flags that say how a file is read and merged.
func (o *importOptions) registerFileFlags(cmd *cobra.Command) {
	// Each of these lifts a refusal for one file, so no variable may leave it on for the next.
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.BoolVar(&o.merging.BillPast, "bill-past", false,
			"take subscriptions whose first billed day is over a day past, and charge from that day")
		f.BoolVar(&o.merging.UndoCancel, "undo-cancel", false,
			"let rows revive a canceled subscription, or clear or postpone its cancel_at")
		f.BoolVar(&o.merging.AllowLookalikes, "allow-lookalikes", false,
			"take a new id with the customer, price and start of a subscription that the file leaves out")
		f.BoolVar(&o.reading.TermsFinal, "terms-final", false,
			"bill an export's rows as written: the add-ons, coupons and tax that it leaves out have been worked in")
	})
	f := cmd.Flags()
	readingFlags(f, &o.reading)
	f.Var(&o.reading.AmountIs, "amount-is", "whether an amount is the price of one unit, or of the whole quantity")
	f.Var(&o.reading.Timestamps, "timestamps",
		"take a time with an offset for an instant, or for the date that is written")
}

func (a *app) runImport(ctx context.Context, path string, o *importOptions) error {
	l, content, err := a.openLedgerAndFile(ctx, path, o.dryRun)
	if err != nil {
		return err
	}
	result, err := a.importInto(ctx, l, content, o)
	if err != nil {
		return err
	}
	if len(result.Problems) > 0 {
		return a.refuseImport(&o.format, result)
	}
	return a.print(&o.format, result, func(p *page) { printImport(p, result) })
}

// importInto gives a refusal as a result with problems, and not as an error.
func (a *app) importInto(
	ctx context.Context,
	l *ledger.Ledger,
	content importer.Content,
	o *importOptions,
) (*importResult, error) {
	result := &importResult{DryRun: o.dryRun, Ignored: []string{}, Problems: []importer.Problem{}}
	file, err := importer.Open(content, o.reading)
	if problem, ok := errors.AsType[*importer.Problem](err); ok {
		result.Problems = append(result.Problems, *problem)
		return result, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()

	result.ImportResult, err = a.merge(ctx, l, a.importRows(file), o)
	if refused, ok := errors.AsType[*ledger.ImportRefusedError](err); ok {
		result.Problems, err = listProblems(ctx, file, refused)
	}
	result.Ignored = file.Ignored()
	result.Export = file.Export()
	result.NotShown = file.NotShown()
	return result, err
}

// listProblems puts the problems of whole columns first. The ledger may have given up before it came to them.
func listProblems(
	ctx context.Context,
	file *importer.File,
	refused *ledger.ImportRefusedError,
) ([]importer.Problem, error) {
	ofColumns, err := file.ColumnProblems(ctx)
	if err != nil {
		return nil, err
	}
	var all []importer.Problem
	for _, p := range ofColumns {
		all = append(all, *p)
	}
	for _, p := range refused.Problems {
		if slices.Contains(all[:len(ofColumns)], importer.Problem(p)) {
			continue
		}
		p.Column = file.Header(p.Column)
		all = append(all, importer.Problem(p))
	}
	return all[:min(len(all), ledger.MaxImportProblems)], nil
}

func (a *app) merge(
	ctx context.Context,
	l *ledger.Ledger,
	rows iter.Seq2[ledger.ImportRow, error],
	o *importOptions,
) (*ledger.ImportResult, error) {
	options := o.merging
	if o.dryRun {
		options.DryRun = &billing.Pass{Rules: a.rules, AsOf: l.Now()}
	}
	return recordImport(ctx, l, "import", o.dryRun, func() (*ledger.ImportResult, error) {
		return l.Import(ctx, rows, options)
	})
}

// recordImport does an import, and unless it is a dry run records it among the ledger's runs.
func recordImport[R any](
	ctx context.Context, l *ledger.Ledger, command string, dryRun bool, merge func() (*R, error),
) (*R, error) {
	if dryRun {
		return merge()
	}
	run, err := l.Start(ctx, command, "")
	if err != nil {
		return nil, err
	}
	result, err := merge()
	return result, cmp.Or(err, run.Finish(ctx, job.OutcomeOf(err), err, nil))
}

func (a *app) importRows(file *importer.File) iter.Seq2[ledger.ImportRow, error] {
	return func(yield func(ledger.ImportRow, error) bool) {
		count := 0
		for row, err := range file.Rows() {
			if count++; count%1000 == 0 {
				a.progress.report("reading", count, int(float64(count)/file.Progress()))
			}
			if !yield(importRow(row, err)) {
				return
			}
		}
		a.progress.report("merging", 0, 0)
	}
}

// importRow hands on a row that cannot be read as well, so that one refusal lists every problem.
func importRow(row *importer.Row, err error) (ledger.ImportRow, error) {
	if problem, ok := errors.AsType[*importer.Problem](err); ok {
		return ledger.ImportRow{Over: func(*pricing.Terms) (pricing.Terms, []ledger.ImportProblem) {
			return pricing.Terms{}, []ledger.ImportProblem{ledger.ImportProblem(*problem)}
		}}, nil
	} else if err != nil {
		return ledger.ImportRow{}, err
	}
	return ledger.ImportRow{
		Line:       row.Line,
		ID:         row.ID,
		UpdateOnly: row.OnlyCancels(),
		Over: func(current *pricing.Terms) (terms pricing.Terms, all []ledger.ImportProblem) {
			terms, problems := row.Over(current)
			for _, p := range problems {
				all = append(all, ledger.ImportProblem(*p))
			}
			return terms, all
		},
	}, nil
}
