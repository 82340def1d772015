package cli

import (
	"fmt"

	"biller/internal/billing"
	"biller/internal/importer"
	"biller/ledger"
)

// usageImportResult says what an import of usage did, or would do.
type usageImportResult struct {
	Accepted   int            `json:"accepted"`
	Duplicates int            `json:"duplicates"`
	Refused    int            `json:"refused"`
	DryRun     bool           `json:"dry_run"`
	Ignored    []string       `json:"ignored_columns"`
	Problems   []usageProblem `json:"problems"`
}

func newUsageImportResult(dryRun bool) *usageImportResult {
	return &usageImportResult{DryRun: dryRun, Ignored: []string{}, Problems: []usageProblem{}}
}

func (r *usageImportResult) print(p *page) {
	accepted := plural(r.Accepted, "event")
	duplicates := plural(r.Duplicates, "duplicate")
	if r.DryRun {
		p.linef("Would accept %s, pass over %s and refuse %d.", accepted, duplicates, r.Refused)
	} else {
		p.linef("Accepted %s, passed over %s and refused %d.", accepted, duplicates, r.Refused)
	}
	printIgnored(p, r.Ignored)
	if r.DryRun {
		p.linef("Nothing was recorded.")
	}
}

// usageProblem is why an event, or the whole file, is refused. It has no ID if none could be read.
type usageProblem struct {
	importer.Problem
	ID string `json:"id,omitempty"`
}

func (p *usageProblem) text() string {
	switch {
	case p.ID == "":
		return p.Error()
	case p.Column == "":
		return fmt.Sprintf("line %d, event %.255q: %s", p.Line, p.ID, p.Reason)
	}
	return fmt.Sprintf("line %d, event %.255q, column %q, value %.80q: %s", p.Line, p.ID, p.Column, p.Value, p.Reason)
}

// list puts a problem into the JSON result or, if there is none or it is full, writes it to standard error at once.
// So every event that is skipped is named, and memory stays bounded.
func (im *usageImport) list(problem usageProblem) {
	if im.options.format.String() == "json" && len(im.result.Problems) < ledger.MaxImportProblems {
		im.result.Problems = append(im.result.Problems, problem)
		return
	}
	im.app.progress.clear()
	p := newPage(im.app.stderr)
	p.linef("%s", problem.text())
	_ = p.flush() // there is nowhere else to report that
}

// refuse ends an import whose problems have been listed.
func (im *usageImport) refuse(format string, args ...any) error {
	im.result.Accepted = 0
	if f := &im.options.format; f.String() == "json" {
		if err := im.app.print(f, im.result, nil); err != nil {
			return err
		}
	}
	return billing.Refuse("nothing was recorded: "+format, args...)
}
