package stripesim_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v76"
	"github.com/stripe/stripe-go/v76/client"

	"biller/internal/stripesim"
)

const (
	day    = 24 * time.Hour
	apiKey = "sk_test_simulated"
)

var start = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// account is a simulator on loopback, with Stripe's own client pointed at it.
type account struct {
	*stripesim.Sim
	t   *testing.T
	url string
	api *client.API
}

func open(t *testing.T, config stripesim.Config) account {
	t.Helper()
	config.Start, config.Frozen, config.LogRequests = start, true, true
	sim := stripesim.New(config)
	server := httptest.NewServer(sim)
	t.Cleanup(server.Close)
	return account{Sim: sim, t: t, url: server.URL}.with(apiKey, time.Minute)
}

func (a account) with(key string, timeout time.Duration) account {
	a.api = client.New(key, stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL:               &a.url,
		MaxNetworkRetries: stripe.Int64(0),
		LeveledLogger:     &stripe.LeveledLogger{Level: stripe.LevelNull},
		// On a reused connection, net/http would hide a lost reply by sending again.
		HTTPClient: &http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true}},
	}))
	return a
}

func order(amount int64, currency string) *stripe.PaymentIntentParams {
	return &stripe.PaymentIntentParams{
		Amount: &amount, Currency: &currency, Customer: stripe.String("cus_ada"), Description: stripe.String(`Plan "Pro" 100%`),
		Metadata: map[string]string{"biller_namespace": "biller", "biller_subscription": "sub_1", "biller_period_start": "2027-03-01"},
	}
}

func (a account) create(key string, amount int64) (*stripe.PaymentIntent, error) {
	params := order(amount, "usd")
	params.SetIdempotencyKey(key)
	return a.api.PaymentIntents.New(params)
}

func (a account) newIntent() string {
	return must(a.api.PaymentIntents.New(order(2000, "usd"))).ID
}

func (a account) confirm(id, key, method string) (*stripe.PaymentIntent, error) {
	return a.confirmUntil(a.t.Context(), id, key, method)
}

func (a account) confirmUntil(ctx context.Context, id, key, method string) (*stripe.PaymentIntent, error) {
	params := &stripe.PaymentIntentConfirmParams{PaymentMethod: &method, OffSession: stripe.Bool(true)}
	params.Context = ctx
	params.SetIdempotencyKey(key)
	return a.api.PaymentIntents.Confirm(id, params)
}

func (a account) read(id string) *stripe.PaymentIntent {
	return must(a.api.PaymentIntents.Get(id, nil))
}

func (a account) wantPayments(n int) {
	a.t.Helper()
	equal(a.t, "payments", len(a.Payments()), n)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func refused(t *testing.T, err error, status int, code stripe.ErrorCode) stripe.Error {
	t.Helper()
	var e *stripe.Error
	if !errors.As(err, &e) || e.HTTPStatusCode != status || e.Code != code {
		t.Fatalf("got %v, want %d %s", err, status, code)
	}
	return *e
}
