package main

import (
	"fmt"
	"sync"
	"time"

	"biller/internal/stripesim"
)

// limits runs against Stripe's default limits and typical latency.
func limits(l *lab) {
	const n = 1500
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
		fmt.Printf("| %d | %.1f | %.3f | %.2f%% | %d | %.1f s |\n", pods, (n-1)/s.LastPayment.Sub(s.FirstPayment).Seconds(),
			float64(s.Total)/n, 100*float64(s.Throttled)/float64(s.Total), s.PeakInFlight, s.FirstPayment.Sub(started).Seconds())
		t.close()
	}
}
