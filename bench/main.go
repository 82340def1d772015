// Command bench measures the real biller binary against the simulator and a PostgreSQL with default
// durability, beside the workers that one might write instead. It prints Markdown tables.
//
//	go run -C bench .              # everything
//	go run -C bench . speed limits # some of it
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

var (
	sizes   = flag.String("sizes", "20000,200000", "periods due, for speed")
	rounds  = flag.Int("rounds", 3, "runs of each worker for speed, of which the median is shown")
	workers = flag.String("workers", "biller,invoices,river,river-lean,no-ledger,serial", "workers to compare for speed")
	earlier = flag.String("earlier", "", "an earlier build of biller, which speed runs as the worker named earlier")
	book    = flag.Int("book", 1_000_000, "subscriptions, for scale, report, import and upgrade")
	events  = flag.Int("events", 10_000_000, "events to import, for usage")
)

type scenario struct {
	name string
	run  func(*lab)
}

var scenarios = []scenario{
	{"speed", speed}, {"limits", limits}, {"listing", listing}, {"pending", pending}, {"closing", closing},
	{"charge", apiCharge}, {"batches", batches}, {"entitlement", entitlement}, {"deliveries", deliveries},
	{"export", export}, {"import", importing}, {"usage", meteredUsage}, {"bulk", bulk}, {"scale", scale},
	{"commands", commands}, {"report", monthlyReport}, {"move", moveFromStripe}, {"upgrade", upgrade},
}

func main() {
	if name := os.Getenv(rivalVariable); name != "" {
		must(rivals[name](context.Background()))
		return
	}
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name }) {
			must(fmt.Errorf("there is no benchmark %q: see docs/performance.md", name))
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	l := newLab(ctx)
	defer l.close()
	fmt.Printf("%d cores, %s, PostgreSQL %s\n", runtime.NumCPU(), runtime.Version(), l.version())
	for _, s := range scenarios {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), s.name) {
			fmt.Printf("\n## %s\n\n", s.name)
			s.run(l)
		}
	}
}

// must panics, so that the deferred clean-up runs: no figure is worth printing after a failure.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func numbers(list string) []int {
	var ns []int
	for field := range strings.SplitSeq(list, ",") {
		ns = append(ns, get(strconv.Atoi(field)))
	}
	return ns
}

func header(columns ...string) {
	fmt.Printf("| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}
