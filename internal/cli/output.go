package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// format is a command's --format flag.
type format struct {
	name    string
	allowed []string
	json    bool
}

// register offers text, json and any others. --json is short for --format json.
func (f *format) register(cmd *cobra.Command, others ...string) {
	f.name = "text"
	f.allowed = append([]string{"text", "json"}, others...)
	cmd.Flags().Var(f, "format", "one of "+strings.Join(f.allowed, ", "))
	cmd.Flags().BoolVar(&f.json, "json", false, "short for --format json")
	completeWith(cmd, "format", f.allowed)
}

func (f *format) Type() string { return "FORMAT" }

func (f *format) String() string {
	if f.json {
		return "json"
	}
	return f.name
}

func (f *format) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("it is not one of %s", strings.Join(f.allowed, ", "))
	}
	f.name = name
	return nil
}

// print writes a command's result: as JSON, or by calling text.
func (a *app) print(f *format, result any, text func(*page)) error {
	a.progress.clear()
	a.result = result
	if f.String() == "json" {
		encoder := json.NewEncoder(jsonEscaper{a.stdout})
		if isTerminal(a.stdout) {
			encoder.SetIndent("", "  ")
		}
		return encoder.Encode(result)
	}
	p := newPage(a.stdout)
	text(p)
	return p.flush()
}

// jsonEscaper escapes the characters that JSON allows in a string and that a terminal would act on.
// No character may be split between two writes.
type jsonEscaper struct{ w io.Writer }

func (e jsonEscaper) Write(encoded []byte) (int, error) {
	if _, err := e.w.Write(escapeControls(encoded)); err != nil {
		return 0, err
	}
	return len(encoded), nil
}

func escapeControls(encoded []byte) []byte {
	needsEscape := func(r rune) bool { return r >= unicode.MaxASCII && isControl(r) }
	if !bytes.ContainsFunc(encoded, needsEscape) {
		return encoded
	}
	var escaped []byte
	for _, r := range string(encoded) {
		if needsEscape(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// isControl reports whether a terminal would act on a character rather than show it.
func isControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// page is text for a terminal. Rows that follow each other are aligned, and nothing written to it can move the cursor.
type page struct{ w *tabwriter.Writer }

func newPage(w io.Writer) *page { return &page{tabwriter.NewWriter(&trimmer{w: w}, 0, 0, 2, ' ', 0)} }

func (p *page) flush() error { return p.w.Flush() }

// linef writes a line of prose.
func (p *page) linef(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

// row writes a row of a table.
func (p *page) row(cells ...string) {
	line := make([]string, len(cells))
	for i, cell := range cells {
		line[i] = printable(cell)
	}
	fmt.Fprintln(p.w, strings.Join(line, "\t"))
}

// trimmer drops the spaces at the end of each line. A row whose last cell is empty still needs the tab before
// that cell to stay aligned with its table, and the tab leaves padding behind.
type trimmer struct {
	w    io.Writer
	line []byte
}

func (t *trimmer) Write(b []byte) (int, error) {
	for part := range bytes.Lines(b) {
		text, ended := bytes.CutSuffix(part, []byte("\n"))
		t.line = append(t.line, text...)
		if !ended {
			break
		}
		if _, err := t.w.Write(append(bytes.TrimRight(t.line, " "), '\n')); err != nil {
			return 0, err
		}
		t.line = t.line[:0]
	}
	return len(b), nil
}

// countLine is a line of a summary.
type countLine struct {
	name    string
	n       int
	meaning string
}

// counts writes the lines that are not zero.
func (p *page) counts(lines []countLine) {
	for _, line := range lines {
		if line.n > 0 {
			p.row("  "+line.name, strconv.Itoa(line.n), line.meaning)
		}
	}
}

// printable spells out what a terminal would act on rather than show.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if isControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// isTerminal takes a reader or a writer.
func isTerminal[Stream any](stream Stream) bool {
	f, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
