// Package importer reads tables from files as people save them: CSV, TSV, XLSX and JSON.
// It streams, and it never guesses: what the file cannot settle is a Problem that names the fix.
//
// A source finds the table in a file and walks its records, whatever they are about. A schema names the columns of one
// kind of table, and a type of its own gives them meaning: File for subscriptions, UsageFile for usage events and
// CustomerFile for customers. Another kind needs a schema and such a type; usage.go is the short example.
package importer

import (
	"fmt"
	"io"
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

// WithoutValue is Error for a file whose values are personal.
func (p *Problem) WithoutValue() string {
	if p.Column == "" {
		return p.Error()
	}
	return fmt.Sprintf("line %d, column %q: %s", p.Line, p.Column, p.Reason)
}

func problemf(line int, format string, args ...any) *Problem {
	return &Problem{Line: line, Reason: fmt.Sprintf(format, args...)}
}
