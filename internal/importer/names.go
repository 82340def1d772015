package importer

import (
	"slices"
	"strings"
)

// names says which column a header stands for, after --map and --ignore.
type names struct {
	schema *schema
	chosen map[string]column // by folded header; noColumn where it is ignored
	given  map[string]string // the same headers as they were typed

	termsFinal bool // the operator vouches for what an export leaves out

	export  *export         // nil unless the headers are those of another system's export
	present map[string]bool // the keys of the file's headers
}

const maxHeaderBytes = 200

func newNames(options Options, of *schema) (names, error) {
	n := names{schema: of, chosen: map[string]column{}, given: map[string]string{}, termsFinal: options.TermsFinal}
	for _, pair := range options.Map {
		at := strings.LastIndex(pair, "=")
		header, name := pair[:max(at, 0)], pair[at+1:]
		if of.columnNamed(name) == noColumn { // COLUMN=HEADER is accepted too
			header, name = name, header
		}
		if of.columnNamed(name) == noColumn || fold(header) == "" {
			return n, problemf(0, "--map %q is not HEADER=COLUMN, such as --map '%s'; "+
				"see %s --help for the columns", pair, of.mapExample, of.command)
		}
		n.chosen[fold(header)] = of.columnNamed(name)
		n.given[fold(header)] = header
	}
	for _, header := range options.Ignore {
		n.chosen[fold(header)] = noColumn
	}
	return n, nil
}

// beside returns the names for a file with this header, since what one header means can depend on the others.
func (n names) beside(header record) names {
	if n.schema.recognise == nil {
		return n
	}
	var folded []string
	for _, c := range header.cells[:min(len(header.cells), maxColumns)] {
		if len(c.text) <= maxHeaderBytes {
			folded = append(folded, fold(c.text))
		}
	}
	n.export = n.schema.recognise(folded)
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
	if n.schema.interpret != nil {
		n.schema.interpret(n, f)
	} else if c, known := n.schema.synonym(f.key); known && !n.isMapped(c) {
		f.column = c
	}
	return f
}

func (n names) isMapped(c column) bool {
	for _, mapped := range n.chosen {
		if n.schema.slot(mapped) == n.schema.slot(c) {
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
