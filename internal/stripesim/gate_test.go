package stripesim_test

import (
	"testing"
	"time"

	"biller/internal/stripesim"
)

func TestRateLimitIsPerEndpoint(t *testing.T) {
	a := open(t, stripesim.Config{Limits: stripesim.Limits{PerEndpoint: 1}})
	id := a.newIntent()
	var err error
	for i := 0; i < 20 && err == nil; i++ {
		_, err = a.create("k", 2000)
	}
	equal(t, "reason", refused(t, err, 429, "rate_limit").LastResponse.Header.Get("Stripe-Rate-Limited-Reason"), "endpoint-rate")
	must(a.confirm(id, "c", "pm_card_visa"))
	equal(t, "throttled", a.Stats().Throttled, 1)
}

func TestRequestBeyondTheLimitInFlightIsThrottled(t *testing.T) {
	running, finish, done := make(chan bool), make(chan bool), make(chan error)
	a := open(t, stripesim.Config{
		Limits:  stripesim.Limits{InFlight: 1},
		Latency: func(stripesim.Endpoint) time.Duration { running <- true; <-finish; return 0 },
	})
	go func() { done <- errorOf(a.create("first", 2000)) }()
	<-running
	_, err := a.create("second", 2000)
	close(finish)
	check(<-done)
	refused(t, err, 429, "rate_limit")
	equal(t, "peak", a.Stats().PeakInFlight, 1)
}

func TestKeyDecidesModeAndRights(t *testing.T) {
	a := open(t, stripesim.Config{Account: "acct_ours"})
	live := a.with("rk_live_simulated", time.Minute)
	equal(t, "test mode", must(a.api.Balance.Get(nil)).Livemode, false)
	equal(t, "live mode", must(live.api.Balance.Get(nil)).Livemode, true)

	a.Deny(apiKey, stripesim.Create)
	refused(t, errorOf(a.create("k", 2000)), 403, "")
	equal(t, "account", must(a.api.Accounts.Get()).ID, "acct_ours")
	a.RevokeKey(apiKey)
	refused(t, errorOf(a.api.Accounts.Get()), 401, "")
	must(live.create("k", 2000))
	a.RestoreKey(apiKey)
	must(a.create("k", 2000))
}
