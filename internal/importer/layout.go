package importer

import (
	"cmp"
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
	var taken [columnCount]*field
	for i, c := range header.cells {
		f := names.field(c.text)
		if i == 0 && f.unread != nil && rowNumberHeaders[fold(c.text)] {
			f.unread.harmless = isDigits
		}
		l.add(f)
		if f.column == noColumn {
			continue
		}
		if other := taken[f.column.slot()]; other != nil {
			return nil, rivals(header.line, other, f)
		}
		taken[f.column.slot()] = f
	}
	if unmapped := l.problems(); len(unmapped) > 0 {
		return nil, unmapped[0]
	}
	if taken[colID] == nil {
		return nil, problemf(header.line,
			"the header has no id column: name the one that identifies a subscription with --map HEADER=id")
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
func rivals(line int, a, b *field) *Problem {
	if fold(a.header) == fold(b.header) {
		return problemf(line, "%q stands twice: remove or rename one", b.header)
	}
	if b.column == colInterval {
		return problemf(line, "%q and %q both stand for interval: if one counts the other's units, "+
			"pass --map HEADER=interval_count; if they say the same, drop one with --ignore HEADER", a.header, b.header)
	}
	return problemf(line,
		"%q and %q both stand for %s: choose one with --map HEADER=COLUMN, or drop one with --ignore HEADER",
		a.header, b.header, columns[b.column.slot()].name)
}

func (l *layout) row(file *File, r record) (*Row, error) {
	fixedWidth := r.keys == nil && !r.sparse
	if fixedWidth && len(r.cells) != len(l.fields) {
		return nil, wrongWidth(r, len(l.fields))
	}
	row := &Row{Line: r.line, file: file}
	if err := l.fill(row, r); err != nil {
		return nil, err
	}
	if a, b := row.fields[colAmount], row.fields[colAmountMinor]; a != nil && b != nil {
		return nil, rivals(r.line, a, b)
	}
	if row.isBlank(colNextBillingDate) && row.fields[colPeriodEnd] != nil {
		row.copy(colPeriodEnd, colNextBillingDate)
	}
	row.ID, _ = readText(row.cells[colID])
	if export := l.names.export; export != nil {
		row.refusal = export.adapt(row)
	}
	l.watch(row, r)
	row.detach(r)
	return row, nil
}

// fill gives the row the cells that are read.
func (l *layout) fill(row *Row, r record) error {
	for i, c := range r.cells {
		f, err := l.fieldAt(r, i)
		switch {
		case err != nil:
			return err
		case f.isExtra:
			row.extras = append(row.extras, extra{f, cell{strings.Clone(c.text), c.kind, c.format}})
		case f.column == noColumn:
		case row.fields[f.column] != nil:
			return rivals(r.line, row.fields[f.column], f)
		default:
			row.fields[f.column] = f
			row.cells[f.column] = c
		}
	}
	if r.sparse {
		for _, f := range l.fields[min(len(r.cells), len(l.fields)):] {
			if f.isExtra {
				row.extras = append(row.extras, extra{field: f})
			} else if f.column != noColumn {
				row.fields[f.column] = f
			}
		}
	}
	return nil
}

// watch shows each unread column its value in this row.
func (l *layout) watch(row *Row, r record) {
	export := l.names.export
	if export != nil && row.isCanceled() {
		return
	}
	ends := export != nil && !row.isBlank(colCancelAt)
	for i, c := range r.cells {
		f, _ := l.fieldAt(r, i) // fill has seen it succeed
		if f.unread != nil && (!ends || !f.isAboutEnd) {
			f.unread.see(r.line, c)
		}
	}
	l.firstWatched = cmp.Or(l.firstWatched, r.line)
	for _, tick := range l.ticks {
		if tick.lastLine != r.line { // a sheet leaves out its last blank cells, and JSON may leave out a false
			tick.see(r.line, cell{})
		}
	}
}

// detach copies a row's cells out of a wide record. They are parts of one string, so a row that waits to be
// merged would otherwise keep its unread columns in memory too.
func (r *Row) detach(from record) {
	width := 0
	for _, c := range from.cells {
		width += len(c.text)
	}
	if width < wideRowBytes {
		return
	}
	r.ID = strings.Clone(r.ID)
	for i := range r.cells {
		r.cells[i].text = strings.Clone(r.cells[i].text)
	}
}

const wideRowBytes = 1024

// wrongWidth refuses a row with more or fewer cells than the header. Extra cells count even if they are blank:
// an unquoted 1,234.50 shifts the cells after it, and the one that it pushes off the end may be a blank one.
func wrongWidth(r record, width int) *Problem {
	cause := "the file may be cut short, or this is a note and not a subscription"
	if len(r.cells) > width {
		cause = "a value that holds the separator needs quotes"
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

func (l *layout) header(name string) string {
	if slices.ContainsFunc(l.fields, func(f *field) bool { return f.header == name }) {
		return name
	}
	wanted := []column{columnNamed(name)}
	if wanted[0] == colNextBillingDate {
		wanted = append(wanted, colPeriodEnd)
	}
	for _, c := range wanted {
		for _, f := range l.fields {
			if f.column != noColumn && f.column.slot() == c {
				return f.header
			}
		}
	}
	return name
}
