package importer

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// File is a table of subscriptions. Rows walks it, and Row.Over lays one row over what is already known.
type File struct {
	*source
	planCycles func() map[plan]cycle
	isWalked   bool // Rows has reached the last row
}

// Open finds the table of subscriptions in a file. A fault of the file is a *Problem.
func Open(content Content, options Options) (*File, error) {
	s, err := openSource(content, options, subscriptions)
	if err != nil {
		return nil, err
	}
	f := &File{source: s}
	f.inferFormatsBy(f.survey)
	f.planCycles = sync.OnceValue(f.surveyPlans)
	return f, nil
}

// Rows walks the file once. A *Problem stands for a row that cannot be read, and the walk goes on
// where it can; any other error ends it.
func (f *File) Rows() iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		count := 0
		for row, err := range f.rows(f.layout, &f.read) {
			count++
			if !yield(row, err) {
				return
			}
		}
		f.isWalked = true
		if count == 0 {
			yield(nil, problemf(0, "the file has a header but no rows"))
		}
		for _, problem := range f.layout.problems() {
			if !yield(nil, problem) {
				return
			}
		}
	}
}

// ColumnProblems lists what is wrong with whole columns, which Rows reports last. If Rows was stopped early,
// this reads the file to its end, since the value that counts against a column may stand in the last row.
func (f *File) ColumnProblems(ctx context.Context) ([]*Problem, error) {
	if f.isWalked {
		return f.layout.problems(), nil
	}
	f.read.Store(0)
	for _, err := range f.Rows() {
		if _, isProblem := errors.AsType[*Problem](err); err != nil && !isProblem {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return f.layout.problems(), nil
}

func (f *File) rows(l *layout, read *atomic.Int64) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		for r, err := range f.records(read) {
			var row *Row
			if err == nil {
				row, err = f.row(l, r)
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// readableRows walks the file apart from Rows, which reports the rows that this leaves out.
func (f *File) readableRows(yield func(*Row) bool) {
	for row, err := range f.rows(f.freshLayout(), new(atomic.Int64)) {
		if err == nil && !yield(row) {
			return
		}
	}
}

// Export names the system whose export the file is. It is empty for any other file.
func (f *File) Export() string {
	if export := f.layout.names.export; export != nil {
		return export.system
	}
	return ""
}

// Header is what the file calls a column of a subscription.
func (f *File) Header(name string) string {
	if slices.ContainsFunc(f.layout.fields, func(in *field) bool { return in.header == name }) {
		return name
	}
	wanted := []column{subscriptions.columnNamed(name)}
	if wanted[0] == colNextBillingDate {
		wanted = append(wanted, colPeriodEnd)
	}
	for _, c := range wanted {
		for _, in := range f.layout.fields {
			if in.column != noColumn && subscriptions.slot(in.column) == c {
				return in.header
			}
		}
	}
	return name
}

func (f *File) row(l *layout, r record) (*Row, error) {
	row := &Row{Line: r.line, file: f}
	if err := l.place(r, row.fields[:], row.cells[:]); err != nil {
		return nil, err
	}
	if a, b := row.fields[colAmount], row.fields[colAmountMinor]; a != nil && b != nil {
		return nil, l.rivals(r.line, a, b)
	}
	if row.isBlank(colNextBillingDate) && row.fields[colPeriodEnd] != nil {
		row.copy(colPeriodEnd, colNextBillingDate)
	}
	row.ID, _ = readText(row.cells[colID])
	if export := l.names.export; export != nil {
		row.extras = l.extras(r)
		row.refusal = export.adapt(row)
		row.dropExportsCoupon()
	}
	l.watch(row, r)
	row.detach(r)
	return row, nil
}

// extras returns the cells that an export's own rules read.
func (l *layout) extras(r record) (extras []extra) {
	for i, c := range r.cells {
		f, _ := l.fieldAt(r, i) // place has seen it succeed
		if f.isExtra {
			extras = append(extras, extra{f, cell{strings.Clone(c.text), c.kind, c.format}})
		}
	}
	for _, f := range l.leftOut(r) {
		if f.isExtra {
			extras = append(extras, extra{field: f})
		}
	}
	return extras
}

// watch shows each unread column its value in this row.
func (l *layout) watch(row *Row, r record) {
	export := l.names.export
	if export != nil && row.isCanceled() {
		return
	}
	ends := export != nil && !row.isBlank(colCancelAt)
	for i, c := range r.cells {
		f, _ := l.fieldAt(r, i) // place has seen it succeed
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
