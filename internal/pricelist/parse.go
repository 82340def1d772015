package pricelist

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parse returns the root of the file's one document. It is nil if there is nothing to go on with.
func parse(content []byte) (*yaml.Node, []Problem) {
	if len(content) > MaxFileBytes {
		return nil, []Problem{{Reason: fmt.Sprintf("the file is larger than %d MiB: split it", MaxFileBytes>>20)}}
	}
	text, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, []Problem{{Reason: err.Error()}}
	}
	if line := firstLineThatIsNotText(text); line > 0 {
		return nil, []Problem{{Line: line, Reason: "this is not UTF-8 text: save the file as UTF-8"}}
	}
	if json.Valid(text) {
		text = jsonAsYAML(text)
	}
	return onlyDocument(text)
}

// firstLineThatIsNotText finds what the parser refuses without naming a line. It returns zero if all is text.
func firstLineThatIsNotText(text []byte) int {
	isBinary := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.ContainsFunc(line, isBinary) {
			return number
		}
	}
	return 0
}

// jsonEscape matches a surrogate pair, or else the beginning of any other escape.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// jsonAsYAML rewrites what JSON allows and the YAML parser does not: tabs around the document, and some escapes.
// Every line stays where it is.
func jsonAsYAML(text []byte) []byte {
	text = bytes.ReplaceAll(text, []byte("\t"), []byte(" "))
	return jsonEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
		var character string
		if json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &character) != nil {
			return escape
		}
		r, _ := utf8.DecodeRuneInString(character)
		return fmt.Appendf(nil, `\U%08x`, r)
	})
}

func onlyDocument(text []byte) (root *yaml.Node, problems []Problem) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, []Problem{{Line: 1, Reason: isEmpty}}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, []Problem{syntaxProblem(err, text)}
		case isNull(document.Content[0]): // a "---" with nothing after it
		case root != nil:
			const reason = "a second YAML document begins here: put everything in one"
			return root, []Problem{{Line: document.Line, Reason: reason}}
		default:
			root = document.Content[0]
		}
	}
}

const isEmpty = "the file is empty: it needs prices, coupons, a seller or rates"

// The parser's errors have no type, so their lines are taken from their text.
var (
	syntaxError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// For these errors the parser counts lines from zero, and for all others from one.
	countsFromZero = regexp.MustCompile(`^did not find expected (key|node content|','|'-'|<document start>)`)
)

func syntaxProblem(err error, text []byte) Problem {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // it names none for the first
	message := parts[2]
	if countsFromZero.MatchString(message) {
		line++
	}
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		before, _, _ := strings.Cut(string(text), "*"+anchor[1])
		line = strings.Count(before, "\n") + 1
	}
	reason := fmt.Sprintf("the YAML or JSON is broken here or below: %.200s", message)
	return Problem{Line: cmp.Or(line, 1), Reason: reason + likelyCause(text)}
}

// slips are what a file picks up from an editor or a web page, and the parser's errors do not name.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "has a Markdown fence: remove it"},
	{regexp.MustCompile(`(?m)^[ \t]*//`), "has a // comment: begin it with #"},
	{regexp.MustCompile(`(?m)(^ *|[:-])\x{a0}`), "has a no-break space: type a plain one"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[-\w]`), "is indented with a tab: use spaces"},
}

func likelyCause(text []byte) string {
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(text); at != nil {
			return fmt.Sprintf(" (line %d %s)", bytes.Count(text[:at[0]], []byte("\n"))+1, slip.advice)
		}
	}
	return ""
}
