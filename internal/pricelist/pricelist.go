// Package pricelist reads the file that `biller apply` takes, which is YAML or JSON.
//
// It walks the parser's nodes itself. Decoding into structs would lose each field's line, stop at the first mistake,
// and take an amount through a float.
package pricelist

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"biller/internal/pricing"
)

// Limits of a file.
const (
	MaxFileBytes = 2 << 20
	MaxProblems  = 1000

	maxExpandedBytes = 4 * MaxFileBytes // of its keys and values, with every alias written out
	maxMergeDepth    = 20               // of mappings that take each other in with "<<"
)

// File has the entries that are right, in the file's order, and what is wrong with the rest.
type File struct {
	Prices        []pricing.Price
	Coupons       []pricing.Coupon
	Seller        *pricing.Seller
	TaxRates      []pricing.TaxRate
	ExchangeRates []pricing.ExchangeRate

	HasWrongSeller bool
	Problems       []Problem // in the order of their lines

	entries map[entryName]*entry
}

// Problem is a mistake in a file.
type Problem struct {
	Line   int    `json:"line,omitempty"` // zero if it concerns the whole file
	Kind   string `json:"kind,omitempty"` // "price", "coupon", "seller", "tax_rate" or "exchange_rate"
	ID     string `json:"id,omitempty"`
	Field  string `json:"field,omitempty"` // a tier's is named as in "tiers[1].up_to"
	Reason string `json:"reason"`
}

// String writes "line 7: price seats: unit_amount is required".
func (p Problem) String() string {
	text := strings.TrimSpace(p.Field + " " + p.Reason)
	if p.Kind != "" {
		text = strings.TrimSpace(p.Kind+" "+p.ID) + ": " + text
	}
	if p.Line > 0 {
		text = fmt.Sprintf("line %d: %s", p.Line, text)
	}
	return text
}

// Read reads a whole file. Mistakes in it are the File's Problems, and the error is that of the source alone.
// It refuses a logo, having no folder to look in.
func Read(source io.Reader) (*File, error) { return ReadIn(nil, source) }

// ReadIn is Read for a file that may name a logo in a folder.
func ReadIn(folder fs.FS, source io.Reader) (*File, error) {
	content, err := io.ReadAll(io.LimitReader(source, MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	root, problems := parse(content)
	file := &File{Problems: problems, entries: map[entryName]*entry{}}
	if root == nil {
		return file, nil
	}
	r := &reader{File: file, folder: folder, budget: maxExpandedBytes}
	r.readSections(root)
	if r.budget < 0 {
		// The walk was cut short, so whatever else it found may be untrue.
		reason := fmt.Sprintf("the file's aliases expand to more than %d MiB: split it", maxExpandedBytes>>20)
		return &File{Problems: []Problem{{Line: r.lastAliasLine, Reason: reason}}}, nil
	}
	file.sortProblems()
	return file, nil
}

// Refuse adds a problem that the ledger has with a field of an entry, on that field's line.
func (f *File) Refuse(kind, id, field, reason string) {
	line := f.entries[entryName{kind, id}].lineOf(field)
	f.add(Problem{Line: line, Kind: kind, ID: id, Field: field, Reason: reason})
	f.sortProblems()
}

func (f *File) add(p Problem) {
	if len(f.Problems) < MaxProblems {
		f.Problems = append(f.Problems, p)
	}
}

func (f *File) sortProblems() {
	slices.SortStableFunc(f.Problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
}
