package importer

import (
	"slices"
	"strings"
)

// names says which column a header stands for, after --map and --ignore.
type names struct {
	chosen map[string]column // by folded header; noColumn where it is ignored
	given  map[string]string // the same headers as they were typed

	termsFinal bool // the operator vouches for what an export leaves out

	export  *export         // nil unless the headers are those of another system's export
	present map[string]bool // the keys of the file's headers
}

const maxHeaderBytes = 200

func newNames(options Options) (names, error) {
	n := names{chosen: map[string]column{}, given: map[string]string{}, termsFinal: options.TermsFinal}
	for _, pair := range options.Map {
		at := strings.LastIndex(pair, "=")
		header, name := pair[:max(at, 0)], pair[at+1:]
		if columnNamed(name) == noColumn { // COLUMN=HEADER is accepted too
			header, name = name, header
		}
		if columnNamed(name) == noColumn || fold(header) == "" {
			return n, problemf(0, "--map %q is not HEADER=COLUMN, such as --map 'Monthly Fee=amount'; "+
				"see biller import --help for the columns", pair)
		}
		n.chosen[fold(header)] = columnNamed(name)
		n.given[fold(header)] = header
	}
	for _, header := range options.Ignore {
		n.chosen[fold(header)] = noColumn
	}
	return n, nil
}

// beside returns the names for a file with this header, since what one header means can depend on the others.
func (n names) beside(header record) names {
	var folded []string
	for _, c := range header.cells[:min(len(header.cells), maxColumns)] {
		if len(c.text) <= maxHeaderBytes {
			folded = append(folded, fold(c.text))
		}
	}
	n.export = recognise(folded)
	n.present = map[string]bool{}
	for _, name := range folded {
		n.present[n.key(name)] = true
	}
	return n
}

// key is a folded header without the prefix that the file's export gives it.
func (n names) key(folded string) string {
	if n.export == nil {
		return folded
	}
	return strings.TrimPrefix(folded, n.export.prefix)
}

// pairs are the headers that mean something else when a second one stands beside them.
var pairs = map[string]struct {
	beside string
	column column
}{
	"billinginterval": {"billingperiod", colIntervalCount},
	"billingperiod":   {"billingperiodunit", colIntervalCount},
	"interval":        {"intervalunit", colIntervalCount},
	"startutc":        {"startdateutc", noColumn}, // Stripe's "Start" is the day of the last change of plan
}

// lookUp gives the column that a header stands for without a flag. A header that is known and has no column says
// nothing that the others do not.
func (n names) lookUp(key string) (c column, known bool) {
	if pair, ok := pairs[key]; ok && n.present[pair.beside] {
		return pair.column, true
	}
	if n.export != nil {
		if c, ok := n.export.columns[key]; ok {
			return c, true
		}
		if slices.Contains(n.export.redundant, key) || n.isImplied(key) {
			return noColumn, true
		}
	}
	if c, ok := synonyms[strings.TrimSuffix(key, "utc")]; ok {
		return c, true
	}
	return noColumn, false
}

func (n names) isImplied(key string) bool {
	other, ok := n.export.impliedBy[key]
	return ok && n.present[other]
}

// field is a column of a file.
type field struct {
	header string
	key    string
	column column
	chosen bool // by --map or --ignore
	inUTC  bool // as in "Start (UTC)": its times have no offset, and are in UTC rather than the row's zone

	unread *unreadColumn // set where the column is not read, and its values must show that it need not be

	// These are set in an export only.
	isExtra    bool // the export's own rules read it
	isAboutEnd bool // it adds nothing to a row that has a cancel_at
	mayBeMinor bool // an amount whose header leaves its units open
}

func (n names) field(header string) *field {
	folded := fold(header)
	f := &field{header: header, key: n.key(folded), column: noColumn}
	f.inUTC = strings.HasSuffix(folded, "utc") || (n.export != nil && n.export.inUTC)
	if c, ok := n.chosen[folded]; ok {
		f.column = c
		f.chosen = true
		return f
	}
	if n.export != nil && slices.Contains(n.export.extras, f.key) {
		f.isExtra = true
		return f
	}
	c, known := n.lookUp(f.key)
	switch {
	case !known:
		f.unread = newUnreadColumn(header, f.key)
		f.isAboutEnd = strings.Contains(f.key, "cancel") || f.key == "remainingbillingcycles"
	case c == noColumn:
	case !n.isMapped(c):
		f.column = c
		f.mayBeMinor = n.export != nil && f.key == n.export.openUnits
	case c != colID && c != colCustomer && c != colPlan:
		// --map has given this header's column to another. The two may disagree, unless they are only labels.
		f.unread = &unreadColumn{}
	}
	return f
}

func (n names) isMapped(c column) bool {
	for _, mapped := range n.chosen {
		if mapped.slot() == c.slot() {
			return true
		}
	}
	return false
}

// count is how many different columns the record would name if it were the header.
func (n names) count(r record) int {
	n = n.beside(r)
	var found []column
	for _, c := range r.cells[:min(len(r.cells), maxColumns)] {
		if c.text == "" || len(c.text) > maxHeaderBytes {
			continue
		}
		if column := n.field(c.text).column; column != noColumn && !slices.Contains(found, column) {
			found = append(found, column)
		}
	}
	return len(found)
}
