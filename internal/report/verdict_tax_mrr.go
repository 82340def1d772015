package report

import (
	"fmt"
	"slices"
)

// tieTaxAndMRR adds up the documents and the recurring revenue, and withholds Balanced unless both tie.
// It comes after judge. A graver verdict stands, and gains the reasons.
func (r *Report) tieTaxAndMRR() (err error) {
	r.tax, err = r.tallyTax()
	if err != nil {
		return fmt.Errorf("add up the documents: %w", err)
	}
	r.mrr, err = r.tallyMRR()
	if err != nil {
		return fmt.Errorf("add up MRR: %w", err)
	}
	differences := slices.Concat(r.tax.differences(), r.mrr.differences())
	if len(differences) > 0 && r.Verdict == Balanced {
		r.Verdict = ExceptionsOpen
	}
	r.Reasons = append(differences, r.Reasons...)
	return nil
}
