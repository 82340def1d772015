package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/importer"
	"biller/internal/money"
	"biller/internal/view"
	"biller/job"
)

// edit is a command that changes accounts.
type edit struct {
	build func() billing.Edit     // from the flags
	say   func(job.Result) string // what became of one account
	// failsIfPaid makes it an error that an invoice turns out to be paid, as for `waive`. `cancel` only mentions it.
	failsIfPaid bool

	ids       idsFlag
	requestID string
	dryRun    bool
	format    format
}

func (e *edit) register(cmd *cobra.Command) {
	e.ids.register(cmd)
	e.registerCommon(cmd)
}

func (e *edit) registerCommon(cmd *cobra.Command) {
	dataFlags(cmd, func(f *pflag.FlagSet) {
		const usage = "your own `ID` for this request, so that repeating it changes nothing more"
		f.Func("request-id", usage, func(id string) error {
			e.requestID = id
			return billing.CheckRequestID(id)
		})
	})
	cmd.Flags().BoolVar(&e.dryRun, "dry-run", false, "say what would happen; write nothing, and ask nothing of Stripe")
	e.format.register(cmd)
}

// editCommand completes cmd as one that carries out e on the subscriptions that its arguments name.
func (a *app) editCommand(cmd *cobra.Command, e *edit) *cobra.Command {
	e.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ids, err := e.ids.read(args, a.stdin)
		if err != nil {
			return err
		}
		j, err := a.openJob(cmd.Context(), e.use())
		if err != nil {
			return err
		}
		return a.edit(cmd.Context(), j, ids, e)
	}
	return cmd
}

func (e *edit) use() use { return use{patience: shortStatements.patience, dryRun: e.dryRun} }

func (a *app) edit(ctx context.Context, j *job.Job, ids []string, e *edit) error {
	return e.carryOut(ctx, j, ids, func(results *job.Results) error { return a.printEdit(e, results) })
}

func newResults() *job.Results {
	return &job.Results{NewScratch: func() (job.Scratch, error) { return importer.NewScratch() }}
}

// carryOut calls report if there are results, even where it then returns an error.
func (e *edit) carryOut(ctx context.Context, j *job.Job, ids []string, report func(*job.Results) error) error {
	op := job.Operation{Accounts: ids, Edit: e.build(), RequestID: e.requestID, Report: report}
	results := newResults()
	defer results.Close()
	if !e.dryRun {
		err := j.OperateInto(ctx, op, results)
		if err != nil || !e.failsIfPaid {
			return err
		}
		return results.Each(checkNotPaid)
	}
	if err := j.PreviewInto(ctx, op, results); err != nil {
		return err
	}
	return report(results)
}

func checkNotPaid(r job.Result) error {
	if len(r.Overtaken) > 0 {
		return billing.Refuse("%s: %s", billing.OwnerOf(r.Terms.ID), describeOvertaken(r.Overtaken[0]))
	}
	return nil
}

// editsShown is how many subscriptions the text form names. The JSON form has them all.
const editsShown = 50

const dryRunNotice = "A dry run: nothing was changed. This is what would be."

// editOutput is the JSON form of an edit.
type editOutput struct {
	DryRun        bool          `json:"dry_run"`
	Total         billing.Sum   `json:"total"`
	Subscriptions []view.Result `json:"subscriptions"`
}

func (a *app) printEdit(e *edit, results *job.Results) error {
	output := editOutput{DryRun: e.dryRun, Total: billing.Sum{Amounts: money.Totals{}}, Subscriptions: []view.Result{}}
	first := []view.Result{} // more than the termination message has room for
	err := results.Each(func(r job.Result) error {
		addInvoices(&output.Total, r)
		if len(first) < editsShown {
			first = append(first, view.OfResult(r, a.zone))
		}
		return nil
	})
	if err != nil {
		return err
	}
	a.result = editOutput{output.DryRun, output.Total, first}
	if e.format.String() != "json" {
		return a.printEditText(e, results)
	}
	return printLongJSON(a, output, func(visit func(view.Result) error) error {
		return results.Each(func(r job.Result) error { return visit(view.OfResult(r, a.zone)) })
	})
}

func (a *app) printEditText(e *edit, results *job.Results) error {
	a.progress.clear()
	p := newPage(a.stdout)
	if e.dryRun {
		p.linef(dryRunNotice)
	}
	seen := 0
	err := results.Each(func(r job.Result) error {
		seen++
		if seen <= editsShown || len(r.Overtaken) > 0 || len(r.AlreadyBilled) > 0 || r.JumpAhead > 0 {
			p.linef("%s: %s%s", billing.OwnerOf(r.Terms.ID), sayRepeated(r), e.say(r))
		}
		return nil
	})
	if results.Len() > editsShown {
		p.linef("%s in all; --json lists them.", plural(results.Len(), "subscription"))
	}
	return cmp.Or(err, p.flush())
}

func sayRepeated(r job.Result) string {
	if r.Repeated {
		return "(this request was carried out before, and changes nothing now) "
	}
	return ""
}

func addInvoices(sum *billing.Sum, r job.Result) {
	for _, inv := range r.Invoices {
		sum.Add(inv.Currency, inv.AmountToCome())
	}
}

// sayUnbilled tells of the invoices that an edit concerned, and of what waits for the next.
func sayUnbilled(r job.Result) (text string) {
	for _, e := range r.AlreadyBilled {
		text += " " + e.Detail + ", " + e.Currency.Format(e.Amount) +
			", is already billed by a payment that was found after the restore, and is not added again."
	}
	for _, inv := range r.Invoices {
		text += " " + describeInvoice(inv) + "."
	}
	unbilled := describeBalance(r.Terms.Currency, r.Unbilled)
	switch {
	case unbilled == "":
		return text
	case !r.HasEnded:
		return text + " The next period takes " + unbilled + "."
	case r.Unbilled > 0:
		return text + " A final invoice takes " + unbilled + "."
	default:
		return text + " It is left with " + unbilled + "."
	}
}
