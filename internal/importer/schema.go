package importer

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// column is an index into the columns of a schema.
type column int

const noColumn column = -1

// columnSpec says what a column is called.
type columnSpec struct {
	name     string
	synonyms string // with commas between them
	neededAs string // set if a header must have it, and completes "name the one that …"
}

// schema describes one kind of table.
type schema struct {
	// These are for messages.
	row, rows     string // "a subscription", "subscriptions"
	command       string
	headerExample string
	mapExample    string

	columns []columnSpec
	isData  func(record) bool // tells a row that stands above the header from a title

	isPersonal bool // no problem may quote a cell

	// These may be left out. Without interpret, a header is read if it is a synonym and is passed over if not.
	standsIn  map[column]column // a row may have only one of the two
	recognise func(folded []string) *export
	interpret func(names, *field)

	synonyms map[string]column // by folded header
}

func newSchema(s schema) *schema {
	s.synonyms = map[string]column{}
	for c, spec := range s.columns {
		for name := range strings.FieldsFuncSeq(spec.name+","+spec.synonyms, func(r rune) bool { return r == ',' }) {
			s.synonyms[fold(name)] = column(c)
		}
	}
	return &s
}

func (s *schema) columnNamed(name string) column {
	for c, spec := range s.columns {
		if fold(spec.name) == fold(name) {
			return column(c)
		}
	}
	return noColumn
}

// synonym gives the column that a folded header stands for. The header may end in UTC.
func (s *schema) synonym(key string) (c column, known bool) {
	if c, ok := s.synonyms[strings.TrimSuffix(key, "utc")]; ok {
		return c, true
	}
	return noColumn, false
}

// slot is the same for two columns of which a row may have only one.
func (s *schema) slot(c column) column {
	if other, ok := s.standsIn[c]; ok {
		return other
	}
	return c
}

// fold drops case, spacing and punctuation.
func fold(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return s
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, strings.ReplaceAll(norm.NFKC.String(s), "%", "percent"))
}
