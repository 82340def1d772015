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
		err = r.tieAll()
	case isAccrualJournal || slices.ContainsFunc(r.accrualTables(), isNamed):
		err = r.tieAccruals()
	case slices.ContainsFunc(r.taxTables(), isNamed):
		err = r.tieTax()
	case slices.ContainsFunc(r.mrrTables(), isNamed):
		err = r.tieMRR()
	}
	return r, err
}

func (r *Report) tieAll() error {
	for _, tie := range []func() error{r.tieAccruals, r.tieMRR, r.tieTax} {
		if err := tie(); err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) tieTax() (err error) {
	r.tax, err = r.tallyTax()
	if err != nil {
		return fmt.Errorf("add up the documents: %w", err)
	}
	r.withholdBalanced(r.tax.differences()...)
	return nil
}

func (r *Report) tieMRR() (err error) {
	r.mrr, err = r.tallyMRR()
	if err != nil {
		return fmt.Errorf("add up MRR: %w", err)
	}
	r.withholdBalanced(r.mrr.differences()...)
	return nil
}

// withholdBalanced puts the differences, if there are any, before the other reasons.
func (r *Report) withholdBalanced(differences ...string) {
	if len(differences) > 0 && r.Verdict == Balanced {
		r.Verdict = ExceptionsOpen
	}
	r.Reasons = slices.Concat(differences, r.Reasons)
}
