package pricelist

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// reader walks a document. The parser leaves aliases as pointers, so it is the walk that has to be bounded.
type reader struct {
	*File
	folder        fs.FS // where a logo is looked for; may be nil
	budget        int   // the bytes that may yet be visited
	lastAliasLine int
}

// value is what a field or an item of a list holds.
type value struct {
	*yaml.Node // never an alias
	entry      *entry
	path       string // within the entry, as in "tiers[1].up_to"
	line       int
}

// field stores a value, or says what is wrong with it in words that follow its name.
type field func(value) error

// fields are those that a mapping may have.
type fields map[string]field

// visit follows an alias, and pays for the node.
func (r *reader) visit(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode && r.budget >= 0 {
		r.lastAliasLine = node.Line
		node = node.Alias
	}
	r.budget -= 1 + len(node.Value)
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// readMapping gives each value of a mapping to its field, and reports whether the node is a mapping.
// A null counts as left out.
func (e *entry) readMapping(node *yaml.Node, path string, known fields) bool {
	if node.Kind != yaml.MappingNode {
		reason := "must have fields, as in {name: value}, and is " + describe(node)
		if e.kind == "" {
			reason = "the file must have the fields " + known.names() + ", and is " + describe(node)
		}
		e.refuseValue(e.lineOf(path), path, reason)
		return false
	}
	for _, p := range e.pairsOf(node, path, 0) {
		v := value{p.value, e, join(path, p.key), p.line}
		if known[p.key] == nil {
			e.refuseUnknown(p, path, known)
			continue
		}
		if isNull(v.Node) {
			continue
		}
		e.lines[v.path] = v.line
		e.values[v.path] = v.Node
		if err := known[p.key](v); err != nil {
			e.refuseValue(v.line, v.path, err.Error())
		}
	}
	return true
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

type pair struct {
	key   string
	line  int
	value *yaml.Node
}

// pairsOf lists a mapping's own keys, and then those that it takes from others with "<<" and does not have itself.
func (e *entry) pairsOf(mapping *yaml.Node, path string, depth int) (pairs []pair) {
	var merged []pair
	seen := map[string]int{}
	for i := 0; i < len(mapping.Content) && e.budget >= 0; i += 2 {
		key := e.visit(mapping.Content[i])
		p := pair{fmt.Sprintf("%.64s", key.Value), mapping.Content[i].Line, e.visit(mapping.Content[i+1])}
		switch {
		case key.Kind != yaml.ScalarNode || p.key == "":
			e.refuse(p.line, path, "has a field without a name")
		case seen[p.key] != 0:
			e.refuse(p.line, join(path, p.key), fmt.Sprintf("is given twice: it is also on line %d", seen[p.key]))
		case key.ShortTag() == "!!merge":
			seen[p.key] = p.line
			merged = e.mergedPairs(p, path, depth)
		default:
			seen[p.key] = p.line
			pairs = append(pairs, p)
		}
	}
	for _, p := range merged {
		if seen[p.key] == 0 {
			seen[p.key] = p.line
			pairs = append(pairs, p)
		}
	}
	return pairs
}

func (e *entry) mergedPairs(merge pair, path string, depth int) (pairs []pair) {
	sources := []*yaml.Node{merge.value}
	if merge.value.Kind == yaml.SequenceNode {
		sources = merge.value.Content
	}
	for i := 0; i < len(sources) && e.budget >= 0; i++ {
		source := e.visit(sources[i])
		switch {
		case source.Kind != yaml.MappingNode:
			e.refuse(merge.line, join(path, "<<"), "must name an entry, as in <<: *seats")
		case depth == maxMergeDepth:
			e.refuse(merge.line, join(path, "<<"), "takes in itself, or goes too deep")
		default:
			pairs = append(pairs, e.pairsOf(source, path, depth+1)...)
		}
	}
	return pairs
}

// list is a field that gives each of its items to read.
func list(read func(item value)) field {
	return func(v value) error {
		if v.Kind != yaml.SequenceNode {
			return errors.New("must be a list, and is " + describe(v.Node))
		}
		e := v.entry
		for i := 0; i < len(v.Content) && e.budget >= 0 && len(e.Problems) < MaxProblems; i++ {
			item := value{e.visit(v.Content[i]), e, fmt.Sprintf("%s[%d]", v.path, i), v.Content[i].Line}
			e.budget -= len(item.path)
			e.lines[item.path] = item.line
			read(item)
		}
		return nil
	}
}

func (e *entry) refuseUnknown(p pair, path string, known fields) {
	advice := "the fields are " + known.names()
	if strings.Trim(p.key, "0123456789") == "" {
		advice = "write a number without commas, as in 1000 or 0.25"
	} else if meant := known.nearest(p.key); meant != "" {
		advice = "did you mean " + meant + "?"
		e.markUnread(join(path, meant))
	}
	e.refuse(p.line, join(path, p.key), "is an unknown field: "+advice)
}

func (f fields) names() string { return strings.Join(slices.Sorted(maps.Keys(f)), ", ") }

// nearest finds the field that a name is a slip for. It is empty if none is close.
func (f fields) nearest(name string) (nearest string) {
	least := min(3, len(name)/2+1)
	for _, known := range slices.Sorted(maps.Keys(f)) {
		if d := editDistance(strings.ToLower(name), known); d < least {
			nearest, least = known, d
		}
	}
	return nearest
}

// editDistance counts the bytes that must be added, removed or replaced to make one text of the other.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replaced := diagonal
			if a[i] != b[j] {
				replaced++
			}
			diagonal = row[j+1]
			row[j+1] = min(replaced, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
