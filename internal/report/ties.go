package report

import (
	"fmt"
	"slices"

	"biller/ledger/books"
)

// The accruals, the documents and MRR each take a pass over the whole book, which withholds Balanced unless they
// tie. The passes come after judge. A graver verdict stands, and gains the reasons.

// NewForTable returns a report that can write only the table named. It makes only the pass that the table comes from,
// so its verdict can be Balanced where that of the whole report is not.
func NewForTable(snapshot *books.Snapshot, accounts Accounts, basis Basis, name string) (*Report, error) {
	r, err := newUntied(snapshot, accounts)
	if err != nil {
		return nil, err
	}
	isNamed := func(t Table) bool { return t.Name == name }
	isAccrualJournal := basis == AccrualBasis && isNamed(r.journalTable())
	switch {
	case isNamed(r.summaryTable()):
		err = r.tie(allTies, r.sums.periods.pass)
	case isAccrualJournal || slices.ContainsFunc(r.accrualTables(), isNamed):
		err = r.tie([]tie{accrualTie})
	case slices.ContainsFunc(r.taxTables(), isNamed):
		err = r.tie([]tie{taxTie})
	case slices.ContainsFunc(r.mrrTables(), isNamed):
		err = r.tie([]tie{mrrTie})
	}
	return r, err
}

// tie makes one pass, keeps its sums in the report, and returns the ways in which they do not tie.
type tie func(*Report, *books.Snapshot) (differences []string, err error)

var allTies = []tie{mrrTie, accrualTie, taxTie}

// tie makes the ties, and any other passes, side by side.
func (r *Report) tie(ties []tie, others ...books.Pass) error {
	differences := make([][]string, len(ties))
	var passes []books.Pass
	for i, tie := range ties {
		passes = append(passes, func(snapshot *books.Snapshot) (err error) {
			differences[i], err = tie(r, snapshot)
			return err
		})
	}
	if err := r.snapshot.SideBySide(slices.Concat(passes, others)...); err != nil {
		return err
	}
	r.withholdBalanced(slices.Concat(differences...)...)
	return nil
}

func accrualTie(r *Report, snapshot *books.Snapshot) (_ []string, err error) {
	r.accruals, err = r.tallyAccruals(snapshot)
	if err != nil {
		return nil, fmt.Errorf("roll the accounts forward: %w", err)
	}
	return r.accruals.differences(), nil
}

func taxTie(r *Report, snapshot *books.Snapshot) (_ []string, err error) {
	r.tax, err = tallyTax(snapshot)
	if err != nil {
		return nil, fmt.Errorf("add up the documents: %w", err)
	}
	return r.tax.differences(), nil
}

func mrrTie(r *Report, snapshot *books.Snapshot) (_ []string, err error) {
	r.mrr, err = r.tallyMRR(snapshot)
	if err != nil {
		return nil, fmt.Errorf("add up MRR: %w", err)
	}
	return r.mrr.differences(), nil
}

// withholdBalanced puts the differences, if there are any, before the other reasons.
func (r *Report) withholdBalanced(differences ...string) {
	if len(differences) > 0 && r.Verdict == Balanced {
		r.Verdict = ExceptionsOpen
	}
	r.Reasons = slices.Concat(differences, r.Reasons)
}
