package main

import (
	"fmt"
	"time"

	"biller/internal/stripesim"
)

// pending bills cards while 50,000 bank debits wait, and then runs every hour until all have settled.
func pending(l *lab) {
	const debits, cards = 50_000, 500
	var slow slowStripe
	t := l.newTrial(stripesim.Config{Latency: slow.latency})
	defer t.close()
	t.subscribe("debit_", debits, "pm_sepa_")
	t.run("run")
	t.sim.Advance(time.Hour)
	t.run("run")

	t.subscribe("card_", cards, "pm_")
	t.sim.Advance(time.Hour)
	slow.on.Store(true)
	started, before := time.Now(), t.sim.Stats().Requests[stripesim.Read]
	t.run("run", "--rate=25")
	s := t.sim.Stats()
	t.wantCharged(cards)
	header("First charge", "Charges/s", "Debits read in that run", "Hourly runs until all were seen paid", "Reads a debit, in all")
	fmt.Printf("| %.1f s | %.1f | %d ", s.FirstPayment.Sub(started).Seconds(), (cards-1)/s.LastPayment.Sub(s.FirstPayment).Seconds(), s.Requests[stripesim.Read]-before)

	slow.on.Store(false)
	runs := 2
	for ; t.number(`SELECT count(*) FROM periods WHERE closed_at IS NULL`) > 0; runs++ {
		t.sim.Advance(time.Hour)
		t.run("run")
	}
	t.wantCharged(debits + cards)
	s = t.sim.Stats()
	fmt.Printf("| %d | %.1f |\n", runs, float64(s.Total-s.Requests[stripesim.Create]-s.Requests[stripesim.Confirm])/debits)
}
