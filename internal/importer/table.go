package importer

import (
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
)

// table is what the formats have in common.
type table struct {
	// records starts from the top each time, and counts the bytes it has read. A record that comes
	// with an error has its line only if the walk can go on past it.
	records func(read *atomic.Int64) iter.Seq2[record, error]
	size    int64
	header  record   // on line 0 in JSON, whose records have keys
	known   int      // how many names in the header are those of columns
	above   *Problem // set if a row of data stands above the header
}

// record is a row of a file. Its slices are reused for the next one.
type record struct {
	line   int
	cells  []cell
	keys   []string
	sparse bool // blank cells at the end are left out

	hidesRows bool // it cannot be read, and the rows below it may be lost in it
}

type cell struct {
	text   string
	kind   kind
	format *numberFormat // of a spreadsheet's number
}

type kind uint8

const (
	textCell   kind = iota
	numberCell      // written by a program: a point for decimals, and no thousands separator
	brokenCell      // a spreadsheet's error, or a JSON object or array
)

func newText(s string) cell {
	isPadding := func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }
	return cell{text: strings.TrimFunc(s, isPadding)}
}

func (r record) isBlank() bool {
	return !slices.ContainsFunc(r.cells, func(c cell) bool { return c.text != "" })
}

// maxTitleRows is how far down a header is looked for.
const maxTitleRows = 50

// findHeader takes the row that names most columns, since a title or a row of group names may name some.
func (t *table) findHeader(names names) error {
	var seen int
	var firstData *Problem
	for r, err := range t.records(new(atomic.Int64)) {
		// A Problem is left for Rows to report, unless it ends the walk before any header was found.
		_, isProblem := errors.AsType[*Problem](err)
		endsWithoutHeader := r.line == 0 && t.known == 0
		if err != nil && (!isProblem || endsWithoutHeader) {
			return err
		}
		if known := names.count(r); known > t.known {
			t.header = record{line: r.line, cells: slices.Clone(r.cells)}
			t.known = known
			t.above = firstData
		}
		if firstData == nil && names.schema.isData(r) {
			firstData = problemf(r.line, "%s stands above the header, as when a sheet is sorted with it: "+
				"move the header to the top", names.schema.row)
		}
		seen++
		if seen == maxTitleRows {
			break
		}
	}
	return nil
}

// checkHeader says why the table that fitted best will not do.
func (t *table) checkHeader(of *schema) error {
	switch {
	case t.known == 0:
		return problemf(0, "no header in the first %d rows: "+
			"one must name the columns, such as %s; name others with --map HEADER=COLUMN",
			maxTitleRows, of.headerExample)
	case t.above != nil:
		return t.above
	}
	return nil
}

// meter counts the bytes read, and stops a row that never ends before it fills the memory.
type meter struct {
	io.Reader
	read  *atomic.Int64
	inRow int
}

var errLongRow = errors.New("a row is over the limit of 1 MB; a quote that is never closed can cause this")

func (m *meter) Read(p []byte) (int, error) {
	if m.inRow > MaxRowBytes+bufferBytes {
		return 0, errLongRow
	}
	n, err := m.Reader.Read(p)
	m.inRow += n
	m.read.Add(int64(n))
	return n, err
}

const bufferBytes = 64 << 10

func fromStart(content Content) io.Reader {
	return io.NewSectionReader(content, 0, content.Size())
}
