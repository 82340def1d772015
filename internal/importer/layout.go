package importer

import (
	"maps"
	"slices"
	"strings"
)

// layout says which cell of a record holds which column.
type layout struct {
	names  names
	fields []*field
	byKey  map[string]*field // JSON objects name their fields as they go
	beyond *field            // the cells of a sheet that stand to the right of its header

	ticks        []*unreadColumn // those in which a blank may mean no
	firstWatched int             // the line of the first row that watch looked at
}

func newLayout(names names, header record) (*layout, error) {
	names = names.beside(header)
	l := &layout{names: names, byKey: map[string]*field{}, beyond: names.field("")}
	if header.line == 0 {
		return l, nil
	}
	of := names.schema
	taken := make([]*field, len(of.columns))
	for i, c := range header.cells {
		f := names.field(c.text)
		if i == 0 && f.unread != nil && rowNumberHeaders[fold(c.text)] {
			f.unread.harmless = isDigits
		}
		l.add(f)
		if f.column == noColumn {
			continue
		}
		if other := taken[of.slot(f.column)]; other != nil {
			return nil, l.rivals(header.line, other, f)
		}
		taken[of.slot(f.column)] = f
	}
	if unmapped := l.problems(); len(unmapped) > 0 {
		return nil, unmapped[0]
	}
	for c, spec := range of.columns {
		if spec.neededAs != "" && taken[c] == nil {
			return nil, problemf(header.line, "the header has no %[1]s column: name the one that %[2]s "+
				"with --map HEADER=%[1]s", spec.name, spec.neededAs)
		}
	}
	return l, nil
}

func (l *layout) add(f *field) {
	l.fields = append(l.fields, f)
	if f.unread == nil || f.unread.affirms == nil {
		return
	}
	l.ticks = append(l.ticks, f.unread)
	if l.firstWatched != 0 { // a JSON key that the earlier objects lacked
		f.unread.see(l.firstWatched, cell{})
	}
}

// rowNumberHeaders are what people, pandas and R put above a first column that numbers the rows.
var rowNumberHeaders = map[string]bool{"": true, "no": true, "row": true, "index": true, "unnamed0": true}

// rivals is the problem of two headers that stand for the same column.
func (l *layout) rivals(line int, a, b *field) *Problem {
	of := l.names.schema
	name := of.columns[of.slot(b.column)].name
	if fold(a.header) == fold(b.header) {
		return problemf(line, "%q stands twice: remove or rename one", b.header)
	}
	if name == "interval" {
		return problemf(line, "%q and %q both stand for interval: if one counts the other's units, "+
			"pass --map HEADER=interval_count; if they say the same, drop one with --ignore HEADER", a.header, b.header)
	}
	return problemf(line,
		"%q and %q both stand for %s: choose one with --map HEADER=COLUMN, or drop one with --ignore HEADER",
		a.header, b.header, name)
}

// place puts the cells that are read, and their fields, at the index of their column. The caller clears both slices.
func (l *layout) place(r record, fields []*field, cells []cell) error {
	fixedWidth := r.keys == nil && !r.sparse
	if fixedWidth && len(r.cells) != len(l.fields) {
		return l.wrongWidth(r)
	}
	for i, c := range r.cells {
		f, err := l.fieldAt(r, i)
		switch {
		case err != nil:
			return err
		case f.column == noColumn:
		case fields[f.column] != nil:
			return l.rivals(r.line, fields[f.column], f)
		default:
			fields[f.column] = f
			cells[f.column] = c
		}
	}
	for _, f := range l.leftOut(r) {
		if f.column != noColumn {
			fields[f.column] = f
		}
	}
	return nil
}

// leftOut returns the fields of the blank cells at the end of a sheet's row.
func (l *layout) leftOut(r record) []*field {
	if !r.sparse {
		return nil
	}
	return l.fields[min(len(r.cells), len(l.fields)):]
}

// wrongWidth refuses a row with more or fewer cells than the header. Extra cells count even if they are blank:
// an unquoted 1,234.50 shifts the cells after it, and the one that it pushes off the end may be a blank one.
func (l *layout) wrongWidth(r record) *Problem {
	width := len(l.fields)
	cause := "the file may be cut short, or this is a note and not " + l.names.schema.row
	if len(r.cells) > width {
		cause = "a value that holds the separator needs quotes"
	}
	if l.names.schema.isPersonal {
		return problemf(r.line, "the header has %d values and this row has %d: %s", width, len(r.cells), cause)
	}
	return problemf(r.line, "the header has %d values and this row, which begins %.20q, has %d: %s",
		width, r.cells[0].text, len(r.cells), cause)
}

func (l *layout) fieldAt(r record, i int) (*field, error) {
	if r.keys == nil {
		if i >= len(l.fields) {
			return l.beyond, nil
		}
		return l.fields[i], nil
	}
	f := l.byKey[r.keys[i]]
	if f == nil {
		if len(l.fields) == maxColumns || len(r.keys[i]) > maxHeaderBytes {
			return nil, problemf(r.line, "a key is over %d bytes, or the file has over %d different keys",
				maxHeaderBytes, maxColumns)
		}
		f = l.names.field(strings.Clone(r.keys[i]))
		l.byKey[f.header] = f
		l.add(f)
	}
	return f, nil
}

// problems lists what is wrong with whole columns, rather than with one row.
func (l *layout) problems() (all []*Problem) {
	for _, folded := range slices.Sorted(maps.Keys(l.names.given)) {
		if !slices.ContainsFunc(l.fields, func(f *field) bool { return fold(f.header) == folded }) {
			all = append(all, problemf(0, "--map names %q, which is not a header of the file", l.names.given[folded]))
		}
	}
	if refusal := refuseUnread(append(slices.Clip(l.fields), l.beyond)); refusal != nil {
		all = append(all, refusal)
	}
	hasLiveRow := l.firstWatched != 0
	if refusal := l.names.refuseOmissions(); refusal != nil && hasLiveRow {
		all = append(all, refusal)
	}
	return all
}
