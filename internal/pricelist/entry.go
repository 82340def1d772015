package pricelist

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"biller/internal/pricing"
)

// entry is a price, a coupon, a rate or the seller as it is being read, or else the top of the file.
type entry struct {
	*reader
	entryName
	lines    map[string]int        // of the fields that are written, by path; the empty path is the entry itself
	values   map[string]*yaml.Node // of the same fields
	unread   []string              // the paths whose values could not be read
	problems []Problem
}

type entryName struct{ kind, id string }

func (r *reader) newEntry(kind string, line int) *entry {
	return &entry{
		reader: r, entryName: entryName{kind: kind},
		lines: map[string]int{"": line}, values: map[string]*yaml.Node{},
	}
}

func (e *entry) has(path string) bool { return e.lines[path] != 0 }

// hasOwnID reports whether the file gives the entry an ID. A rate's is made of its fields, and the seller has none.
func (e *entry) hasOwnID() bool { return e.kind == "price" || e.kind == "coupon" }

// validID is empty unless the ID is one.
func (e *entry) validID() string {
	if e.hasOwnID() && !pricing.IsCatalogID(e.id) {
		return ""
	}
	return e.id
}

// lineOf is the line of a field. For one that is left out, it is the line of what would hold it.
func (e *entry) lineOf(path string) int {
	for path != "" && !e.has(path) {
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return e.lines[path]
}

func (e *entry) refuse(line int, path, reason string) {
	if len(e.problems) < MaxProblems {
		e.problems = append(e.problems, Problem{Line: line, Field: path, Reason: reason})
	}
}

// refuseValue is refuse for a field that is left without its value, so that no rule should judge it.
func (e *entry) refuseValue(line int, path, reason string) {
	e.refuse(line, path, reason)
	e.markUnread(path)
}

func (e *entry) markUnread(path string) {
	if len(e.unread) < MaxProblems {
		e.unread = append(e.unread, path)
	}
}

// judge adds the rules that the entry breaks, but for those that only echo a mistake which is listed already.
func (e *entry) judge(broken []*pricing.FieldError) {
	for _, b := range broken[:min(len(broken), MaxProblems)] {
		if !e.isEcho(b) {
			e.refuse(e.lineOf(b.Column), b.Column, e.explain(b))
		}
	}
}

// explain adds to a rule what the file has in its place.
func (e *entry) explain(b *pricing.FieldError) string {
	switch {
	case !strings.HasPrefix(b.Problem, "must be"):
		return b.Problem
	case e.values[b.Column] == nil:
		return "is required, and " + b.Problem
	default:
		return b.Problem + " (it is " + describe(e.values[b.Column]) + ")"
	}
}

// isEcho reports whether a rule is broken only since a field could not be read: its own, or one that it speaks of.
func (e *entry) isEcho(b *pricing.FieldError) bool {
	if e.hasOwnID() && b.Column == "name" && !e.has("name") {
		return true // it comes from the ID
	}
	return slices.ContainsFunc(e.unread, func(path string) bool {
		dot := strings.LastIndex(path, ".") + 1
		parent, name := path[:dot], path[dot:]
		speaksOfIt := strings.HasPrefix(b.Column, parent) && slices.Contains(wordsOf(b.Problem), name)
		return b.Column == path || strings.HasPrefix(b.Column, path+".") || speaksOfIt
	})
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == ',' })
}

// report hands the problems to the file, once the ID that they go by is known.
func (e *entry) report() {
	for _, p := range e.problems {
		p.Kind = e.kind
		p.ID = e.validID()
		e.add(p)
	}
}
