package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"biller/internal/stripesim"
)

var bulkSizes = flag.String("bulk", "100000,1000000", "subscriptions in a smaller and a larger book, for bulk")

// bulk runs the commands that take or give a row for each subscription on two books, to show how they grow.
func bulk(l *lab) {
	sizes := numbers(*bulkSizes)
	small, large := l.runBulkCommands(sizes[0]), l.runBulkCommands(sizes[1])
	header("Command", fmt.Sprintf("Seconds, %d", sizes[0]), fmt.Sprintf("Seconds, %d", sizes[1]),
		"Time a row, larger to smaller", "Peak MB, smaller", "Peak MB, larger")
	for i, s := range small {
		growth := large[i].wall.Seconds() / s.wall.Seconds() * float64(sizes[0]) / float64(sizes[1])
		fmt.Printf("| `%s` | %.1f | %.1f | %.2f | %d | %d |\n",
			s.command, s.wall.Seconds(), large[i].wall.Seconds(), growth, s.peakMB, large[i].peakMB)
	}
}

type commandResult struct {
	command string
	usage
}

func (l *lab) runBulkCommands(n int) (results []commandResult) {
	t := l.newTrial(stripesim.Config{})
	defer t.close()
	t.subscribe("sub_", n, "pm_")
	ids := t.writeFile("ids", t.output("subscription", "list", "--format=ids"))
	files := strings.NewReplacer("FILE", ids, "TAXES", t.writeFile("taxes.yaml", sellerAndRates))
	timed := func(command string) {
		results = append(results, commandResult{command, t.run(strings.Fields(files.Replace(command))...)})
		t.printStatements()
	}
	timed("subscription hold --ids FILE")
	timed("subscription release --guard operator --yes")
	if open := t.number(`SELECT count(*) FROM invoices WHERE state = 'open'`); open != int64(n) {
		must(fmt.Errorf("the release issued %d invoices; want %d", open, n))
	}
	timed("subscription change --quantity 2 --ids FILE --json")
	timed("subscription cancel --ids FILE --dry-run --json")
	timed("invoice list --json")
	timed("apply TAXES --dry-run")
	timed("doctor --customers")
	return results
}

func (l *lab) writeFile(name, content string) (path string) {
	path = filepath.Join(l.dir, name)
	must(os.WriteFile(path, []byte(content), 0o600))
	return path
}
