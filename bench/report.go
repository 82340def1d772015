package main

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"biller/internal/stripesim"
)

var formats = flag.String("formats", "text,html,csv,json,xlsx", "formats to time, for report")

//go:embed report.sql
var yearOfBilling string

func (l *lab) newYearOfBilling(subscriptions int) *trial {
	t := l.newTrial(stripesim.Config{})
	t.exec(strings.ReplaceAll(yearOfBilling, ":book", strconv.Itoa(subscriptions)))
	t.settle()
	return t
}

// monthlyReport times the report on the last month of a book that has been billed for a year.
func monthlyReport(l *lab) {
	t := l.newYearOfBilling(*book)
	defer t.close()
	t.sim.Advance(3 * 24 * time.Hour)
	output := filepath.Join(l.dir, "report")

	header(fmt.Sprintf("Format, with %d subscriptions", *book), "Seconds", "biller's CPU seconds", "Peak MB", "File MB")
	for format := range strings.SplitSeq(*formats, ",") {
		u := t.run("report", "--month=2027-02", "--format="+format, "--output="+output)
		size := get(os.Stat(output)).Size() >> 20
		fmt.Printf("| %s | %.1f | %.1f | %d | %d |\n", format, u.wall.Seconds(), u.cpu.Seconds(), u.peakMB, size)
		if format == "text" && !strings.Contains(string(get(os.ReadFile(output))), ": BALANCED") {
			must(fmt.Errorf("the book does not balance:\n%s", get(os.ReadFile(output))))
		}
		t.printStatements()
	}
}
