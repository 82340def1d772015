package importer

import (
	"regexp"
	"slices"
	"strings"
)

// A header that biller does not read may bear on tax if it speaks of tax, or of a place for which the file has no
// other column.
var (
	taxName = regexp.MustCompile(`\b(tax\w*|vat\w*|gst\w*|hst|qst|ust\w*|mwst|tva|iva|btw|moms|nif|nip|abn|ein|` +
		`steuer\w*|exempt\w*|reverse|b2b)\b`)
	countryName = regexp.MustCompile(`\b(country|land|pays|pa[ií]s|paese)\b`)
	regionName  = regexp.MustCompile(`\b(state|province|region)\b`)
)

func (f *CustomerFile) watchUnread(r record) {
	for i, c := range r.cells {
		in, _ := f.layout.fieldAt(r, i) // place has seen it succeed
		isWatched := in.column == noColumn && !in.chosen && f.firstFilled[in] == 0
		if isWatched && c.text != "" && !isEmpty(c.text) {
			f.firstFilled[in] = r.line
		}
	}
}

// mayBearOnTax is false of a column that is empty. One that says no in every row counts: it may be "Taxable".
func (f *CustomerFile) mayBearOnTax(in *field) bool {
	if f.firstFilled[in] == 0 {
		return false
	}
	lacks := func(c column) bool {
		return !slices.ContainsFunc(f.layout.fields, func(other *field) bool { return other.column == c })
	}
	words := strings.ToLower(wordBreak.ReplaceAllString(in.header, "$1 $2"))
	return taxName.MatchString(words) ||
		countryName.MatchString(words) && lacks(customerCountry) ||
		regionName.MatchString(words) && lacks(customerRegion)
}

func (f *CustomerFile) unreadProblems() (problems []*Problem) {
	const reason = "biller does not read the column %q, which is filled on line %d and may bear on tax: " +
		"name it with --map %s, or pass over it with --ignore %s"
	for _, in := range f.layout.fields {
		if f.mayBearOnTax(in) {
			mapping := shellWord(in.header + "=" + likelyCustomerColumn(in.key))
			problem := problemf(0, reason, in.header, f.firstFilled[in], mapping, shellWord(in.header))
			problems = append(problems, problem)
		}
	}
	return problems
}

func likelyCustomerColumn(key string) string {
	if key == "vatexempt" || key == "exempt" || key == "istaxexempt" {
		return customerColumns[customerTaxExempt].name
	}
	return "COLUMN"
}

// Ignored lists the headers that are passed over. It is complete once the file has been read to its end.
func (f *CustomerFile) Ignored() []string {
	ignored := []string{}
	for _, in := range f.layout.fields {
		if in.column == noColumn && in.header != "" && !f.mayBearOnTax(in) {
			ignored = append(ignored, in.header)
		}
	}
	return ignored
}
