package importer

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// text is a file of lines.
type text struct {
	content Content
	head    []byte
}

func decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func (t text) open(read *atomic.Int64) (*bufio.Reader, *meter) {
	m := &meter{Reader: fromStart(t.content), read: read}
	r := decode(m)
	// Excel's "CSV (Macintosh)" ends its lines with a carriage return alone.
	if bytes.Count(t.head, []byte("\r")) > 2*bytes.Count(t.head, []byte("\n")) {
		r = transform.NewReader(r, runes.Map(func(r rune) rune {
			if r == '\r' {
				return '\n'
			}
			return r
		}))
	}
	return bufio.NewReaderSize(r, bufferBytes), m
}

// findTable takes the separator under which the header names most columns.
func (t text) findTable(names names) (best table, err error) {
	for _, separator := range ",;\t|" {
		candidate := table{size: t.content.Size(), records: func(read *atomic.Int64) iter.Seq2[record, error] {
			return t.separatedRecords(separator, read)
		}}
		err = candidate.findHeader(names)
		if candidate.known > best.known {
			best = candidate
		}
	}
	if best.known == 0 && err != nil {
		return best, err
	}
	return best, best.checkHeader(names.schema)
}

// separatedRecords is strict about quotes: a lax reader lets one stray quote swallow the rows below it.
func (t text) separatedRecords(separator rune, read *atomic.Int64) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		lines, meter := t.open(read)
		reader := csv.NewReader(lines)
		reader.Comma = separator
		reader.FieldsPerRecord = -1 // layout.row checks the width
		reader.ReuseRecord = true
		reader.TrimLeadingSpace = separator != '\t'
		var r record
		for {
			meter.inRow = 0
			fields, err := reader.Read()
			if bad, ok := errors.AsType[*csv.ParseError](err); ok {
				const reason = `a quote is out of place or never closed: ` +
					`a value that holds one is written "like ""this"""`
				broken := record{line: bad.StartLine, hidesRows: bad.Line > bad.StartLine || meter.inRow > MaxRowBytes}
				more := yield(broken, problemf(bad.StartLine, reason))
				if !more || meter.inRow > MaxRowBytes {
					return
				}
				continue
			}
			if err != nil {
				endLines(r.line+1, err, yield)
				return
			}
			r.line, _ = reader.FieldPos(0)
			r.cells = r.cells[:0]
			for _, field := range fields {
				r.cells = append(r.cells, newText(field))
			}
			if !yield(r, nil) {
				return
			}
		}
	}
}

func endLines(line int, err error, yield func(record, error) bool) {
	if errors.Is(err, errLongRow) {
		yield(record{}, problemf(line, "%v", err))
	} else if !errors.Is(err, io.EOF) {
		yield(record{}, err)
	}
}
