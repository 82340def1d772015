package acceptance

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"biller/internal/billertest"
	_ "biller/internal/cli" // so that a change to the binary's code discards cached results
)

func TestMain(m *testing.M) {
	flag.Parse()
	if !testing.Short() { // all of these drive the binary
		billertest.Main(m)
	}
}

func mapped[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// joinSet joins the parts that are not empty.
func joinSet(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// words is a stored name as the commands print it.
func words[Name ~string](name Name) string { return strings.ReplaceAll(string(name), "_", " ") }
