package main

import (
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"biller/internal/stripesim"
)

var entitled = flag.Int("entitled", 1_000_000, "subscriptions, for entitlement")

const (
	askers = 8
	// The two ways take turns, so that neither has the warmer cache.
	turns     = 3
	turnTakes = 3 * time.Second
)

// entitlement asks after random paid subscriptions through the API, and with the same query straight to PostgreSQL.
func entitlement(l *lab) {
	t := l.newTrial(stripesim.Config{})
	defer t.close()
	t.subscribe("sub_", *entitled, "pm_")
	t.run("run")
	t.wantCharged(*entitled)
	// As if the run were long past, so that the server has none of its intents to list.
	t.sim.Advance(time.Hour)
	t.exec(`UPDATE ledger SET cursor = $1`, t.sim.Now())
	t.settle()
	s := t.serve()
	defer s.stop()
	// Binary parameters make it one round trip, as it is for biller.
	db := get(sql.Open("postgres", l.server.URL(t.database)+"&binary_parameters=yes"))
	defer db.Close()
	db.SetMaxIdleConns(askers)

	var direct, api []time.Duration
	for range turns {
		direct = append(direct, askForAWhile(func(id string) bool { return queryEntitlement(db, id) })...)
		api = append(api, askForAWhile(func(id string) bool {
			return strings.Contains(s.send("GET", "/v1/subscriptions/"+id+"/entitlement", "", ""), `"entitled":true`)
		})...)
	}
	title := fmt.Sprintf("%d at a time, %d subscriptions", askers, *entitled)
	header(title, "A second", "Ratio", "Median, ms", "p99, ms")
	row := func(name string, times []time.Duration) {
		fmt.Printf("| %s | %.0f | %.2f | %.2f | %.2f |\n", name, float64(len(times))/(turns*turnTakes).Seconds(),
			float64(len(times))/float64(len(direct)),
			1000*percentile(times, 50).Seconds(), 1000*percentile(times, 99).Seconds())
	}
	row("Straight to PostgreSQL", direct)
	row("Through the API", api)
}

func queryEntitlement(db *sql.DB, id string) (entitled bool) {
	var customer, reason string
	var paidThrough time.Time
	must(db.QueryRow(`
		SELECT subscription_id, customer, entitled, reason, paid_through
		FROM entitlements
		WHERE subscription_id = $1`, id).Scan(&id, &customer, &entitled, &reason, &paidThrough))
	return entitled
}

// askForAWhile returns how long each answer took.
func askForAWhile(ask func(id string) (entitled bool)) []time.Duration {
	times := make([][]time.Duration, askers)
	end := time.Now().Add(turnTakes)
	var asking sync.WaitGroup
	for i := range times {
		asking.Go(func() {
			for began := time.Now(); began.Before(end); began = time.Now() {
				id := subscriptionNumbered(1 + rand.IntN(*entitled))
				if !ask(id) {
					must(fmt.Errorf("%s has paid, and is not entitled", id))
				}
				times[i] = append(times[i], time.Since(began))
			}
		})
	}
	asking.Wait()
	return slices.Concat(times...)
}
