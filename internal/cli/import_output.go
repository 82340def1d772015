package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"biller/internal/billing"
	"biller/ledger"
)

func printImport(p *page, r *importResult) {
	if r.DryRun {
		p.linef(
			"Would add %s, change %d and leave %d unchanged.",
			plural(r.Added, "subscription"),
			r.Changed,
			r.Unchanged,
		)
	} else {
		p.linef("Added %s, changed %d and left %d unchanged.", plural(r.Added, "subscription"), r.Changed, r.Unchanged)
	}
	if r.LeftOut > 0 {
		p.linef("Left out %s, whose terms the export cannot show.", plural(r.LeftOut, "canceled subscription"))
	}
	if r.PausesEnded > 0 {
		p.linef("That ends %s: billing resumes today.", plural(r.PausesEnded, "pause"))
	}
	printReading(p, r)
	printChanges(p, r.ImportResult)
	if !r.DryRun {
		if r.Added+r.Changed > 0 {
			p.linef("`biller run --dry-run` shows what is due.")
		}
		return
	}
	printLargestPrices(p, r.ImportResult)
	p.row()
	printPlan(p, r.NextRun)
	p.linef("Nothing was imported.")
}

func printReading(p *page, r *importResult) {
	if r.Export != "" {
		p.linef("Read as an export of %s.", r.Export)
	}
	if r.NotShown != "" {
		p.linef("The file does not show %s.", r.NotShown)
	}
	printIgnored(p, r.Ignored)
}

func printIgnored(p *page, headers []string) {
	if len(headers) > 0 {
		p.linef("Ignored columns: %s. --map HEADER=COLUMN reads one.", strings.Join(headers, ", "))
	}
}

func printChanges(p *page, r *ledger.ImportResult) {
	if r.Changed == 0 {
		return
	}
	var counts []string
	more := -len(r.FirstChanges)
	for _, column := range slices.Sorted(maps.Keys(r.ChangedColumns)) {
		counts = append(counts, fmt.Sprintf("%s in %d", column, r.ChangedColumns[column]))
		more += r.ChangedColumns[column]
	}
	p.linef("Changes: %s.", strings.Join(counts, ", "))
	for _, c := range r.FirstChanges {
		p.row("  "+c.ID, c.Column, fmt.Sprintf("%q to %q", c.From, c.To))
	}
	if more > 0 {
		p.linef("  and %d more", more)
	}
}

func printLargestPrices(p *page, r *ledger.ImportResult) {
	if len(r.LargestPrices) == 0 {
		return
	}
	p.row()
	p.linef("Largest prices for one period, quantity included:")
	for _, currency := range slices.Sorted(maps.Keys(r.LargestPrices)) {
		cells := []string{"  " + currency.Code()}
		for _, price := range r.LargestPrices[currency] {
			cells = append(cells, fmt.Sprintf("%s (%s)", currency.Format(price.Price), price.ID))
		}
		p.row(cells...)
	}
}

// refuseImport lists the problems: as JSON on standard output, or as text beside the error.
func (a *app) refuseImport(f *format, r *importResult) error {
	refusal := billing.Refuse("nothing was imported: the file has %s", plural(len(r.Problems), "problem"))
	if len(r.Problems) == ledger.MaxImportProblems {
		refusal = billing.Refuse("nothing was imported: these are the file's first %d problems", len(r.Problems))
	}
	if f.String() == "json" {
		if err := a.print(f, r, nil); err != nil {
			return err
		}
		return refusal
	}
	a.progress.clear()
	p := newPage(a.stderr)
	for i, problem := range r.Problems {
		if i > 0 && problem.Reason == r.Problems[i-1].Reason && len(problem.Reason) > longReason {
			problem.Reason = "likewise"
		}
		text := problem.Error()
		if r.isPersonal {
			text = problem.WithoutValue()
		}
		for line := range strings.SplitSeq(text, "\n") {
			p.linef("%s", line)
		}
	}
	printReading(p, r)
	_ = p.flush() // the error goes to the same stream
	return refusal
}

// longReason is the length past which a reason on every line would hide the lines.
const longReason = 60
