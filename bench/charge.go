package main

import (
	"flag"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/stripesim"
)

var renewals = flag.Int("renewals", 3000, "renewals that come just before the charges, for charge")

const chargesTimed = 7

// meanLatency has no spread, so that a few charges are enough to compare.
func meanLatency(e stripesim.Endpoint) time.Duration {
	if e == stripesim.Confirm {
		return 900 * time.Millisecond
	}
	return 200 * time.Millisecond
}

// apiCharge times charges through the API beside the least that one needs of Stripe: a list, a create and a confirm.
func apiCharge(l *lab) {
	var slow atomic.Bool
	t := l.newTrial(stripesim.Config{Latency: func(e stripesim.Endpoint) time.Duration {
		if !slow.Load() {
			return 0
		}
		return meanLatency(e)
	}})
	defer t.close()
	t.run("run")
	s := t.serve("--rate=25")
	defer s.stop()

	made := 0
	timed := func(name string) {
		var bare, api []time.Duration
		for range chargesTimed {
			made++
			bare = append(bare, t.timeBareCharge())
			api = append(api, s.timeCharge(made))
		}
		first, needed, median := api[0], percentile(bare, 50), percentile(api, 50)
		fmt.Printf("| %s | %.2f | %.2f | %.2f | %.2f | %.2f |\n", name, needed.Seconds(), median.Seconds(),
			median.Seconds()/needed.Seconds(), first.Seconds(), percentile(api, 100).Seconds())
	}
	header("A charge", "Stripe's calls, s", "Median, s", "Ratio", "First, s", "Slowest, s")
	slow.Store(true)
	timed("On a quiet ledger")

	// These are billed far faster than Stripe allows, so the server is given the time to list them.
	slow.Store(false)
	t.subscribe("sub_", *renewals, "pm_")
	t.run("run")
	slow.Store(true)
	t.awaitCursor(t.sim.Now().Add(3 * time.Second))
	timed(fmt.Sprintf("After %d renewals", *renewals))

	const beside = 600
	t.subscribe("more_", beside, "pm_")
	before := t.sim.Stats().Payments
	var running sync.WaitGroup
	running.Go(func() { t.run("run", "--rate=25") })
	t.await("the run to charge", func() bool { return t.sim.Stats().Payments > before+100 })
	timed("In the middle of a run")
	running.Wait()
	t.wantCharged(*renewals + beside + 2*made)
}

func (t *trial) awaitCursor(at time.Time) {
	t.await("the server to catch up", func() bool {
		return t.number(`SELECT extract(epoch FROM cursor)::bigint FROM ledger`) >= at.Unix()
	})
}

func (s *server) timeCharge(n int) time.Duration {
	body := fmt.Sprintf(`{"customer": "cus_%d", "payment_method": "pm_card", "amount_minor": 1200, "currency": "usd",
		"description": "Setup"}`, n)
	started := time.Now()
	s.send("POST", "/v1/charges", "order", body)
	return time.Since(started)
}

func (t *trial) timeBareCharge() time.Duration {
	client := newLibraryClient(t.stripe.URL, "sk_test_bench")
	started := time.Now()
	page := client.List(&stripe.PaymentIntentListParams{ListParams: stripe.ListParams{Limit: stripe.Int64(1)}})
	must(page.Err())
	intent := get(client.New(&stripe.PaymentIntentParams{
		Amount: stripe.Int64(1200), Currency: stripe.String("usd"), Customer: stripe.String("cus_bare"),
	}))
	get(client.Confirm(intent.ID, &stripe.PaymentIntentConfirmParams{
		PaymentMethod: stripe.String("pm_card"), OffSession: stripe.Bool(true),
	}))
	return time.Since(started)
}
