package main

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/ledger"
)

const (
	senders           = 4
	batchesPerSender  = 75
	eventsPerBatch    = 1000
	defaultMaxBacklog = 35 * 24 * time.Hour
)

// timeUsageBatches compares the ledger's recording of batches with the least that PostgreSQL could do for them.
func timeUsageBatches(l *lab) {
	t := l.newMeteredTrial(meteredSubscriptions)
	defer t.close()
	now := func() time.Time { return today }
	books := get(ledger.Open(l.ctx, ledger.Options{URL: l.server.URL(t.database), Now: now}))
	defer books.Close()
	t.exec(`CREATE TABLE bare (at timestamptz, subscription text COLLATE "C", id text COLLATE "C", meter text,
		quantity numeric, PRIMARY KEY (subscription, id))`)

	header(fmt.Sprintf("Batches of %d from %d senders", eventsPerBatch, senders), "Events a second")
	fmt.Printf("| A bare insert into a table with one index | %.0f |\n", sendBatches(t.insertBare))
	t.settle()
	fmt.Printf("| `Ledger.RecordUsage` | %.0f |\n", sendBatches(func(batch []billing.UsageEvent) {
		if receipt := get(books.RecordUsage(l.ctx, batch, defaultMaxBacklog)); receipt.Accepted != len(batch) {
			must(fmt.Errorf("%d of %d events were accepted", receipt.Accepted, len(batch)))
		}
	}))
}

func (t *trial) insertBare(batch []billing.UsageEvent) {
	var times, subscriptions, ids, meters, quantities pq.StringArray
	for _, e := range batch {
		times = append(times, e.At.Format(time.RFC3339Nano))
		subscriptions = append(subscriptions, e.SubscriptionID)
		ids = append(ids, e.ID)
		meters = append(meters, e.Meter)
		quantities = append(quantities, string(e.Quantity))
	}
	t.exec(`INSERT INTO bare SELECT * FROM unnest($1::timestamptz[], $2::text[], $3::text[], $4::text[], $5::numeric[])
		ON CONFLICT DO NOTHING`, times, subscriptions, ids, meters, quantities)
}

// sendBatches sends the same events of the last hour on each call, and returns how many it sent a second.
func sendBatches(send func([]billing.UsageEvent)) float64 {
	started := time.Now()
	var sending sync.WaitGroup
	for sender := range uint64(senders) {
		sending.Go(func() {
			random := rand.New(rand.NewPCG(sender, 1))
			batch := make([]billing.UsageEvent, eventsPerBatch)
			for range batchesPerSender {
				for i := range batch {
					batch[i] = randomEvent(random)
				}
				send(batch)
			}
		})
	}
	sending.Wait()
	return senders * batchesPerSender * eventsPerBatch / time.Since(started).Seconds()
}

func randomEvent(random *rand.Rand) billing.UsageEvent {
	return billing.UsageEvent{
		ID:             fmt.Sprintf("req_%016x", random.Uint64()),
		SubscriptionID: fmt.Sprintf("sub_%07d", random.IntN(meteredSubscriptions)),
		Meter:          "api_calls",
		Quantity:       "3",
		At:             today.Add(-time.Duration(random.Int64N(int64(time.Hour)))),
	}
}
