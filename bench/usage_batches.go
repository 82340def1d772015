package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/lib/pq"
)

var stored = flag.Int("stored", 20_000_000, "events that are stored already, for the second half of batches")

const (
	senders          = 4
	batchesPerSender = 75
	eventsPerBatch   = 1000
)

type event struct {
	ID           string `json:"id"`
	Subscription string `json:"subscription"`
	Meter        string `json:"meter"`
	Quantity     string `json:"quantity"`
	At           string `json:"at"`
}

// batches compares usage that is sent to the API with the least that PostgreSQL could do for the same events.
func batches(l *lab) {
	t := l.newMeteredTrial(meteredSubscriptions)
	defer t.close()
	t.exec(`CREATE TABLE bare (at timestamptz, subscription text COLLATE "C", id text COLLATE "C", meter text,
		quantity numeric, PRIMARY KEY (subscription, id))`)
	s := t.serve()
	defer s.stop()

	header("Stored", "A bare insert, events/s", "Through the API", "Ratio")
	compare := func(stored int) {
		t.settle()
		bare := sendBatches(stored, t.prepareBare)
		t.settle()
		api := sendBatches(stored, s.prepareBatch)
		fmt.Printf("| %d | %.0f | %.0f | %.2f |\n", stored, bare, api, api/bare)
		t.printStatements()
	}
	compare(0)
	if *stored > 0 {
		t.storeEvents(meteredSubscriptions, *stored/meteredSubscriptions)
		t.exec(`INSERT INTO bare SELECT at, subscription_id, id, meter, quantity FROM usage_events ON CONFLICT DO NOTHING`)
		compare(*stored)
	}
}

func (s *server) prepareBatch(batch []event) (send func()) {
	body := string(get(json.Marshal(map[string][]event{"events": batch})))
	return func() {
		answer := s.send(http.MethodPost, "/v1/usage", "unused", body)
		if !strings.Contains(answer, fmt.Sprintf(`"accepted":%d`, len(batch))) {
			must(fmt.Errorf("not all events were accepted: %.200s", answer))
		}
	}
}

func (t *trial) prepareBare(batch []event) (send func()) {
	var times, subscriptions, ids, meters, quantities pq.StringArray
	for _, e := range batch {
		times = append(times, e.At)
		subscriptions = append(subscriptions, e.Subscription)
		ids = append(ids, e.ID)
		meters = append(meters, e.Meter)
		quantities = append(quantities, e.Quantity)
	}
	return func() {
		t.exec(`
			INSERT INTO bare SELECT * FROM unnest($1::timestamptz[], $2::text[], $3::text[], $4::text[], $5::numeric[])
			ON CONFLICT DO NOTHING`, times, subscriptions, ids, meters, quantities)
	}
}

// sendBatches sends the events of the last hour that a seed gives, and returns how many it sent a second. They are
// made beforehand, since an application would not share the two cores.
func sendBatches(seed int, prepare func([]event) (send func())) float64 {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	var sends [senders][batchesPerSender]func()
	for sender := range sends {
		for i := range batchesPerSender {
			batch := make([]event, eventsPerBatch)
			for j := range batch {
				batch[j] = randomEvent(random)
			}
			sends[sender][i] = prepare(batch)
		}
	}
	started := time.Now()
	var sending sync.WaitGroup
	for _, own := range sends {
		sending.Go(func() {
			for _, send := range own {
				send()
			}
		})
	}
	sending.Wait()
	return senders * batchesPerSender * eventsPerBatch / time.Since(started).Seconds()
}

func randomEvent(random *rand.Rand) event {
	return event{
		ID:           fmt.Sprintf("req_%016x", random.Uint64()),
		Subscription: fmt.Sprintf("sub_%07d", random.IntN(meteredSubscriptions)),
		Meter:        "api_calls",
		Quantity:     "3",
		At:           today.Add(-time.Duration(random.Int64N(int64(time.Hour)))).Format("2006-01-02T15:04:05.000000Z"),
	}
}
