// Package importer reads subscriptions from files as people save them: CSV, TSV, XLSX and JSON.
// It streams, and it never guesses: what the file cannot settle is a Problem that names the fix.
//
// Open finds the table, File.Rows walks it, and Row.Over lays one row over what is already known.
package importer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"sync/atomic"
)

// Limits of a file, far above real use.
const (
	MaxFileBytes = 4 << 30 // an XLSX counts unpacked
	MaxRowBytes  = 1 << 20
	MaxRows      = 10_000_000
	maxColumns   = 16_384 // a spreadsheet's own limit
)

// Content is a file's bytes, which may be read more than once.
type Content interface {
	io.ReaderAt
	Size() int64
}

// Problem is a reason to refuse a file. Line and Column are zero where it concerns no one place.
type Problem struct {
	Line   int    `json:"line,omitempty"`
	Column string `json:"column,omitempty"`
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason"`
}

func (p *Problem) Error() string {
	switch {
	case p.Line == 0:
		return p.Reason
	case p.Column == "":
		return fmt.Sprintf("line %d: %s", p.Line, p.Reason)
	default:
		return fmt.Sprintf("line %d, column %q, value %.80q: %s", p.Line, p.Column, p.Value, p.Reason)
	}
}

func problemf(line int, format string, args ...any) *Problem {
	return &Problem{Line: line, Reason: fmt.Sprintf(format, args...)}
}

// File is a table of subscriptions.
type File struct {
	options         Options
	table           table
	layout          *layout
	inferredFormats func() inferredFormats
	planCycles      func() map[plan]cycle
	read            atomic.Int64
	isWalked        bool // Rows has reached the last row
	release         func() error
}

// Open recognises a file by its content and finds its header. A fault of the file is a *Problem.
func Open(content Content, options Options) (*File, error) {
	f := &File{options: options, release: func() error { return nil }}
	f.inferredFormats = sync.OnceValue(f.survey)
	f.planCycles = sync.OnceValue(f.surveyPlans)
	names, err := newNames(options)
	if err == nil {
		err = f.findTable(content, names)
	}
	if err == nil {
		f.layout, err = newLayout(names, f.table.header)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *File) findTable(content Content, names names) (err error) {
	if content.Size() > MaxFileBytes {
		return problemf(0, "the file is over the limit of %d GB: split it", MaxFileBytes>>30)
	}
	head, err := io.ReadAll(io.LimitReader(decode(fromStart(content)), MaxRowBytes))
	if err != nil {
		return err
	}
	plain := text{content, head}
	switch start := bytes.TrimSpace(head); {
	case len(start) == 0:
		return problemf(0, "the file is empty")
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		f.table, err = f.openWorkbook(content, names)
	case bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		return problemf(0, "the file is an old .xls or has a password: save it as .xlsx or CSV, without one")
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return problemf(0, "the file is compressed: try gunzip -c FILE | biller import -")
	case jsonArray.Match(start):
		f.table = plain.jsonTable(plain.jsonElements)
	case start[0] == '{':
		f.table = plain.jsonTable(plain.jsonLines)
	default:
		f.table, err = plain.findTable(names)
	}
	return err
}

// Close removes the scratch file of a workbook.
func (f *File) Close() error { return f.release() }

// Rows walks the file once. A *Problem stands for a row that cannot be read, and the walk goes on
// where it can; any other error ends it.
func (f *File) Rows() iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		count := 0
		for row, err := range f.rows(f.layout, &f.read) {
			count++
			if count > MaxRows {
				yield(nil, problemf(0, "the file is over the limit of %d million rows: split it", MaxRows/1_000_000))
				return
			}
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
		for r, err := range f.table.records(read) {
			upToHeader := r.line > 0 && r.line <= f.table.header.line
			if upToHeader || (err == nil && r.isBlank()) {
				continue
			}
			var row *Row
			if err == nil {
				row, err = l.row(f, r)
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// readableRows walks the file apart from Rows, which reports the rows that this leaves out.
func (f *File) readableRows(yield func(*Row) bool) {
	layout, _ := newLayout(f.layout.names, f.table.header) // Open has seen it succeed
	count := 0
	for row, err := range f.rows(layout, new(atomic.Int64)) {
		count++
		if count > MaxRows || (err == nil && !yield(row)) {
			return
		}
	}
}

// Progress is the share of the file that Rows has read, from 0 to 1.
func (f *File) Progress() float64 { return float64(f.read.Load()) / float64(max(f.table.size, 1)) }

// Ignored lists the headers that are passed over. It is complete once Rows or ColumnProblems has ended.
func (f *File) Ignored() []string {
	ignored := []string{}
	for _, field := range f.layout.fields {
		if field.column == noColumn && !field.isExtra && !field.isRefused() && field.header != "" {
			ignored = append(ignored, field.header)
		}
	}
	return ignored
}

// Export names the system whose export the file is. It is empty for any other file.
func (f *File) Export() string {
	if export := f.layout.names.export; export != nil {
		return export.system
	}
	return ""
}

// Header is what the file calls a column of a subscription.
func (f *File) Header(name string) string { return f.layout.header(name) }
