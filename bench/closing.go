package main

import (
	"flag"
	"fmt"
	"time"

	"biller/internal/stripesim"
)

var metered = flag.Int("metered", 100_000, "subscriptions, each with 200 events, for closing")

const eventsEach = 200

// closing compares a run that closes a month of usage with one that renews a flat book of the same size.
func closing(l *lab) {
	flat := l.newTrial(stripesim.Config{})
	flat.subscribe("sub_", *metered, "pm_")
	flat.run("run")
	flatRun := flat.renew(*metered)
	flat.close()

	t := l.newMeteredTrial(*metered)
	defer t.close()
	t.run("run")
	t.storeEvents(*metered, eventsEach)
	meteredRun := t.renew(*metered)
	if billed := t.number(`SELECT sum(events) FROM usage_windows`); billed != int64(*metered*eventsEach) {
		must(fmt.Errorf("%d events were billed", billed))
	}

	header(fmt.Sprintf("A run that renews %d", *metered), "Charges/s", "Peak MB")
	rate := func(u usage) float64 { return float64(*metered) / u.wall.Seconds() }
	fmt.Printf("| Flat | %.0f | %d |\n", rate(flatRun), flatRun.peakMB)
	fmt.Printf("| With %d events | %.0f, or %.2f × | %d |\n",
		*metered*eventsEach, rate(meteredRun), rate(meteredRun)/rate(flatRun), meteredRun.peakMB)
}

// storeEvents writes events of the last two weeks straight into the table, as they would have come: in order of time.
func (t *trial) storeEvents(subscriptions, each int) {
	t.exec(`
		INSERT INTO usage_events (at, recorded_at, subscription_id, id, meter, quantity)
		SELECT at, at, 'sub_' || lpad(s::text, 7, '0'), 'req_' || left(md5(n || ' ' || s), 16), 'api_calls', 1 + n % 9
		FROM generate_series(1, $2::int) n, generate_series(0, $1::int - 1) s,
			LATERAL (SELECT $3::timestamptz - interval '13 days' * (1 - n::float / $2::int)) AS sent (at)`,
		subscriptions, each, today)
}

// renew times the second period's run, once a run with nothing due has listed the first one's payments.
func (t *trial) renew(n int) usage {
	t.sim.Advance(time.Hour)
	t.run("run")
	t.sim.Advance(31 * 24 * time.Hour)
	t.settle()
	u := t.run("run")
	t.wantCharged(2 * n)
	return u
}
