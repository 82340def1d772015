package billing

import (
	"slices"
	"strings"
)

// IDList collects the IDs of a bulk edit in one block of memory. As a million strings of their own, they would
// cost the garbage collector more time than the edit takes.
type IDList struct {
	text strings.Builder
	ends []int
}

// Add appends an ID.
func (l *IDList) Add(id string) {
	l.text.WriteString(id)
	l.ends = append(l.ends, l.text.Len())
}

// All returns the IDs in the order in which they were added.
func (l *IDList) All() []string {
	ids := make([]string, len(l.ends))
	start := 0
	for i, end := range l.ends {
		ids[i] = l.text.String()[start:end]
		start = end
	}
	return ids
}

// SortedIDs returns IDs in order, each once. It copies them only if they are not so already.
func SortedIDs(ids []string) []string {
	for i := 1; i < len(ids); i++ {
		if ids[i-1] >= ids[i] {
			return slices.Compact(slices.Sorted(slices.Values(ids)))
		}
	}
	return ids
}
