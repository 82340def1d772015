package importer

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"sync/atomic"
)

// source is a file whose table has been found. It is what all kinds of table have in common.
type source struct {
	options         Options
	table           table
	layout          *layout
	inferredFormats func() inferredFormats // set by inferFormatsBy
	read            atomic.Int64
	release         func() error
}

// openSource recognises a file by its content and finds its header. A fault of the file is a *Problem.
func openSource(content Content, options Options, of *schema) (*source, error) {
	f := &source{options: options, release: func() error { return nil }}
	names, err := newNames(options, of)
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

func (f *source) findTable(content Content, names names) (err error) {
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
		return problemf(0, "the file is compressed: try gunzip -c FILE | %s -", names.schema.command)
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
func (f *source) Close() error { return f.release() }

// records walks the records below the header that are not blank, and counts the bytes in read.
func (f *source) records(read *atomic.Int64) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		count := 0
		for r, err := range f.table.records(read) {
			upToHeader := r.line > 0 && r.line <= f.table.header.line
			if upToHeader || (err == nil && r.isBlank()) {
				continue
			}
			count++
			if count > MaxRows {
				const reason = "the file is over the limit of %d million rows: split it"
				yield(record{}, problemf(0, reason, MaxRows/1_000_000))
				return
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// freshLayout is for a walk of the file that must leave no trace in what the main one reports.
func (f *source) freshLayout() *layout {
	l, _ := newLayout(f.layout.names, f.table.header) // openSource has seen it succeed
	return l
}

// Progress is the share of the file that has been read, from 0 to 1.
func (f *source) Progress() float64 { return float64(f.read.Load()) / float64(max(f.table.size, 1)) }

// Ignored lists the headers that are passed over. It is complete once the file has been read to its end.
func (f *source) Ignored() []string {
	ignored := []string{}
	for _, field := range f.layout.fields {
		if field.column == noColumn && !field.isExtra && !field.isRefused() && field.header != "" {
			ignored = append(ignored, field.header)
		}
	}
	return ignored
}
