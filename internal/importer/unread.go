package importer

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// unreadColumn gathers what a column that biller does not read holds. Any value that is not known to be harmless
// refuses the file. Free text is no exception, since nothing in its shape tells "Do not renew" from "Eve de Wit".
type unreadColumn struct {
	harmless func(text string) bool // values that are passed over; may be nil

	// affirms is set where a blank may mean no, as an unticked box does. It knows the values that mean yes.
	affirms  func(text string) bool
	needsYes bool // a blank counts even if no row says yes

	samples    []sample // the first different values that are not harmless
	affirmed   bool
	firstBlank sample
	lastLine   int
}

type sample struct {
	line int
	text string
}

const (
	maxSamples     = 3
	maxSampleBytes = 100
)

// isEmpty lacks "none", which is an answer: under "Renewal", it means no.
var isEmpty = oneOf(`null \N n/a - – — [] {}`)

func (u *unreadColumn) see(line int, c cell) {
	u.lastLine = line
	switch {
	case len(u.samples) == maxSamples:
	case c.text == "" || isEmpty(c.text):
		if u.firstBlank.line == 0 {
			u.firstBlank = sample{line, strings.Clone(c.text)}
		}
	case u.harmless != nil && u.harmless(c.text):
		u.affirmed = u.affirmed || (u.affirms != nil && u.affirms(c.text))
	default:
		text := c.text[:min(len(c.text), maxSampleBytes)]
		if !slices.ContainsFunc(u.samples, func(s sample) bool { return s.text == text }) {
			u.samples = append(u.samples, sample{line, strings.Clone(text)})
		}
	}
}

// evidence returns values that show why the column cannot be passed over, or none if it can.
func (u *unreadColumn) evidence() []sample {
	blankMayMeanNo := u.firstBlank.line != 0 && (u.affirmed || u.needsYes)
	if len(u.samples) == 0 && blankMayMeanNo {
		return []sample{u.firstBlank}
	}
	return u.samples
}

func (s sample) String() string {
	if s.text == "" {
		return fmt.Sprintf("a blank, which may mean no (line %d)", s.line)
	}
	return fmt.Sprintf("%.40q (line %d)", s.text, s.line)
}

func (f *field) isRefused() bool { return f.unread != nil && len(f.unread.evidence()) > 0 }

// refuseUnread is one problem for all the columns that cannot be passed over, or nil if there are none.
func refuseUnread(fields []*field) *Problem {
	var lines, flags []string
	for _, f := range fields {
		if !f.isRefused() {
			continue
		}
		var shown []string
		for _, s := range f.unread.evidence() {
			shown = append(shown, s.String())
		}
		name := fmt.Sprintf("%q", f.header)
		if f.header == "" {
			name = "a column with no header"
		}
		line := fmt.Sprintf("  %s holds %s", name, strings.Join(shown, ", "))
		if column := f.likelyColumn(); column != "" && f.header != "" {
			line += ": --map " + shellWord(f.header+"="+column) + " reads it"
		}
		lines = append(lines, line)
		flags = append(flags, "--ignore "+shellWord(f.header))
	}
	if lines == nil {
		return nil
	}
	return problemf(0, "biller does not read these columns, and they may bear on who is charged, how much or when:\n"+
		"%s\nWork each into biller's columns, or name it with --map HEADER=COLUMN. "+
		"To bill as if they were not there, add:\n  %s", strings.Join(lines, "\n"), strings.Join(flags, " "))
}

// shellWord quotes a flag's value so that it can be pasted. What cannot be printed becomes a space, which the
// matching of headers disregards.
func shellWord(text string) string {
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	return "'" + strings.ReplaceAll(printable, "'", `'\''`) + "'"
}
