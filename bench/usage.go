package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"biller/internal/stripesim"
)

const (
	meteredSubscriptions = 10_000
	maxImportMB          = 150
)

// meteredUsage times the import of a large file of events, and the pricing of a window as older events pile up.
func meteredUsage(l *lab) {
	header("Command", "Seconds", "Peak MB")
	timeUsageShow(l)
	timeUsageImport(l)
}

// newMeteredTrial has n subscriptions with one meter, whose running window began on 15 February.
func (l *lab) newMeteredTrial(n int) *trial {
	t := l.newTrial(stripesim.Config{})
	t.exec(`INSERT INTO prices (id, definition) VALUES ('api-calls', '{"id": "api-calls", "name": "API calls",
		"currency": "usd", "interval": "month", "interval_count": 1, "meter": "api_calls", "aggregate": "sum",
		"model": "per_unit", "unit_amount": "0.01"}')`)
	t.exec(`INSERT INTO subscriptions (id, customer, payment_method, amount, currency, interval, start, items)
		SELECT 'sub_' || lpad(i::text, 7, '0'), 'cus_' || i, 'pm_' || i, 10, 'usd', 'month', '2027-02-15', 'api-calls'
		FROM generate_series(0, $1::int - 1) i`, n)
	t.settle()
	return t
}

func timeUsageImport(l *lab) {
	t := l.newMeteredTrial(meteredSubscriptions)
	defer t.close()
	file := filepath.Join(l.dir, "events.csv")
	writeEvents(file, *events, meteredSubscriptions, today.AddDate(0, 0, -14), today)
	u := t.run("usage", "import", file)
	fmt.Printf("| `usage import`, CSV, %d events of %d subscriptions | %.2f | %d |\n",
		*events, meteredSubscriptions, u.wall.Seconds(), u.peakMB)
	if n := t.number(`SELECT count(*) FROM usage_events`); n != int64(*events) || u.peakMB >= maxImportMB {
		must(fmt.Errorf("%d events were recorded in %d MB; want %d in under %d", n, u.peakMB, *events, maxImportMB))
	}
}

func timeUsageShow(l *lab) {
	t := l.newMeteredTrial(1)
	defer t.close()
	file := filepath.Join(l.dir, "events.csv")
	windowBegins := time.Date(2027, time.February, 15, 0, 0, 0, 0, time.UTC)
	show := func(name string) {
		t.settle()
		var runs []usage
		for range 11 {
			runs = append(runs, t.run("usage", "show", "sub_0000000"))
		}
		slices.SortFunc(runs, func(a, b usage) int { return int(a.wall - b.wall) })
		median := runs[len(runs)/2]
		fmt.Printf("| `usage show`, a window of 1,000 events, %s | %.3f | %d |\n",
			name, median.wall.Seconds(), median.peakMB)
	}
	t.run("run")
	writeEvents(file, 1000, 1, windowBegins, today)
	t.run("usage", "import", file)
	show("none older")
	writeEvents(file, 1_000_000, 1, windowBegins.AddDate(0, 0, -14), windowBegins)
	t.run("usage", "import", file)
	show("a million older")
}

// writeEvents writes n events in the order of their times, with random IDs and for random subscriptions.
func writeEvents(path string, n, subscriptions int, from, to time.Time) {
	f := get(os.Create(path))
	defer f.Close()
	w := bufio.NewWriter(f)
	random := rand.New(rand.NewPCG(uint64(n), 1))
	step := to.Sub(from) / time.Duration(n)
	fmt.Fprintln(w, "id,subscription,meter,quantity,at")
	for i := range n {
		at := from.Add(time.Duration(i) * step).Format("2006-01-02T15:04:05.000000Z")
		fmt.Fprintf(w, "req_%016x,sub_%07d,api_calls,%d,%s\n",
			random.Uint64(), random.IntN(subscriptions), 1+random.IntN(9), at)
	}
	must(w.Flush())
}
