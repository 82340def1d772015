package stripesim_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/stripesim"
)

func TestPagesHoldEachMatchOnceNewestFirstHoweverTheClockJumps(t *testing.T) {
	a := open(t, stripesim.Config{})
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 12 {
		for range 40 {
			a.SetClock(start.Add(time.Duration(random.IntN(30)) * time.Second))
			a.Plant(stripesim.Planted{Amount: 100, Customer: []string{"cus_a", "cus_b"}[random.IntN(2)]})
		}
		from := start.Unix() + random.Int64N(15)
		params := &stripe.PaymentIntentListParams{CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: from, LesserThan: from + 15}}
		params.Limit = stripe.Int64(1 + random.Int64N(50))
		if round%2 == 0 {
			params.Customer = stripe.String("cus_a")
		}

		var got, want []string
		all := a.Intents()
		slices.SortStableFunc(all, func(x, y stripesim.Intent) int { return x.Created.Compare(y.Created) })
		for _, in := range slices.Backward(all) {
			if at := in.Created.Unix(); at >= from && at < from+15 && (params.Customer == nil || in.Customer == "cus_a") {
				want = append(want, in.ID)
			}
		}
		pages := a.api.PaymentIntents.List(params)
		for pages.Next() {
			got = append(got, pages.PaymentIntent().ID)
		}
		check(pages.Err())
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Fatalf("round %d: got %v, want %v", round, got, want)
		}
	}
}
