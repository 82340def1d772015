package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"time"

	"biller/internal/stripesim"
)

var moving = flag.Int("moving", 100_000, "subscriptions at Stripe Billing, for move")

// moveFromStripe times each step of a move: of a large book with no limit, and of a small one at Stripe's limits.
func moveFromStripe(l *lab) {
	header("Subscriptions", "Limit", "Command", "Seconds", "Requests each", "Throttled", "Peak MB")
	moveBook(l, *moving, stripesim.Limits{})
	moveBook(l, 750, stripesim.DefaultLimits())
}

func moveBook(l *lab, n int, limits stripesim.Limits) {
	t := l.newTrial(stripesim.Config{Limits: limits})
	defer t.close()
	addStripeBook(t.sim, n)
	timed := func(name string, args ...string) {
		before := t.sim.Stats()
		u := t.run(args...)
		after := t.sim.Stats()
		fmt.Printf("| %d | %d/s | %s | %.1f | %.2f | %d | %d |\n", n, limits.PerEndpoint, name, u.wall.Seconds(),
			float64(after.Total-before.Total)/float64(n), after.Throttled-before.Throttled, u.peakMB)
	}
	timed("`import --from-stripe --json`", "import", "--from-stripe", "--json")
	timed("The same again", "import", "--from-stripe")
	timed("`--take-over`", "import", "--from-stripe", "--take-over")
	timed("`doctor`", "doctor")
	t.sim.Advance(28 * 24 * time.Hour)
	timed("`run`, when all have ended", "run")
	t.wantCharged(n)
}

// addStripeBook has subscriptions renew from the 2nd to the 28th. One in four has tiers, and one in five a coupon.
func addStripeBook(sim *stripesim.Sim, n int) {
	must(sim.AddPrice(stripesim.Price{ID: "price_pro", UnitAmount: "2999"}))
	must(sim.AddPrice(stripesim.Price{
		ID: "price_seats", Tiers: []stripesim.Tier{{UpTo: 5, UnitAmount: "1000"}, {UnitAmount: "800"}},
	}))
	must(sim.AddCoupon(stripesim.Coupon{ID: "launch", PercentOff: "10", Months: 24}))
	random := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		id := fmt.Sprintf("%016x", random.Uint64())
		s := stripesim.Subscription{
			ID: "sub_" + id, Customer: "cus_" + id, DefaultMethod: "pm_" + id,
			Start: time.Date(2026, time.Month(1+i*12/n), 2+i%27, 0, 0, random.IntN(86_400), 0, time.UTC),
			Items: []stripesim.Item{{Price: "price_pro"}},
		}
		if i%4 == 0 {
			s.Items = append(s.Items, stripesim.Item{Price: "price_seats", Quantity: 1 + random.Int64N(9)})
		}
		if i%5 == 0 {
			s.Coupon = "launch"
		}
		must(sim.SetCustomerDetails(s.Customer, stripesim.CustomerDetails{
			Name: "Customer " + id, Email: id + "@acme.example", Address: stripesim.Address{Country: "US"},
		}))
		must(sim.AddSubscription(s))
	}
}
