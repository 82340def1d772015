package main

import (
	"flag"
	"fmt"
	"sync"
	"time"

	"biller/internal/stripesim"
)

var due = flag.Int("due", 750, "periods due, for limits")

// limits runs against Stripe's default limits and typical latency.
func limits(l *lab) {
	n := *due
	header("Pods", "Charges/s", "Requests a charge", "Throttled", "Most in flight", "First charge")
	for _, pods := range []int{1, 4} {
		t := l.newTrial(stripesim.Config{Limits: stripesim.DefaultLimits(), Latency: stripesim.TypicalLatency})
		t.subscribe("sub_", n, "pm_")
		started := time.Now()
		var running sync.WaitGroup
		for range pods {
			running.Go(func() { t.run("run") })
		}
		running.Wait()
		t.wantCharged(n)
		s := t.sim.Stats()
		fmt.Printf("| %d | %.1f | %.3f | %.2f%% | %d | %.1f s |\n", pods,
			float64(n-1)/s.LastPayment.Sub(s.FirstPayment).Seconds(), float64(s.Total)/float64(n),
			100*float64(s.Throttled)/float64(s.Total), s.PeakInFlight, s.FirstPayment.Sub(started).Seconds())
		t.close()
	}
}
