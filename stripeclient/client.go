// Package stripeclient sends finished requests to Stripe, and reduces the replies to outcomes.
//
// It has the only retry loop, paces itself to Stripe's limits, and cannot make an idempotency key.
// Nothing that it returns holds a secret, unless its type is Secret.
package stripeclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/avast/retry-go/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stripe/stripe-go/v76"
	"github.com/stripe/stripe-go/v76/form"

	"biller/keys"
)

// ErrNotSent marks an error after which a request is known never to have left this process.
var ErrNotSent = errors.New("not sent")

// Client is one run's connection to Stripe. It is safe for concurrent use.
type Client struct {
	*route
	backend *stripe.BackendImplementation
	cap     runCap

	// Gate, if set, is asked before each try of a request that changes anything, after all waiting.
	Gate func(context.Context) error

	// Requests that change anything outlive their caller's context, so that a run which is told to
	// stop still learns what became of them. Abort ends them.
	inFlight context.Context
	Abort    context.CancelFunc

	requests atomic.Int64
}

// New makes a client that can do only what access allows.
func New(config Config, access Access) (*Client, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	c := &Client{route: config.Pool.routeFor(config)}
	c.inFlight, c.Abort = context.WithCancel(context.Background())
	// A backend of our own, since the library's defaults are globals, retry by themselves and log secrets.
	c.backend = stripe.GetBackendWithConfig(stripe.APIBackend, &stripe.BackendConfig{
		URL:               stripe.String(config.base()),
		MaxNetworkRetries: stripe.Int64(0),
		EnableTelemetry:   stripe.Bool(false),
		LeveledLogger:     &stripe.LeveledLogger{Level: stripe.LevelNull},
		HTTPClient:        &http.Client{Transport: allowlist{access, c.http}},
	}).(*stripe.BackendImplementation)
	return c, nil
}

// Close ends the client's requests, and its connections unless they are a pool's.
func (c *Client) Close() {
	c.Abort()
	if c.config.Pool == nil {
		c.http.CloseIdleConnections()
	}
}

// Requests is how many tries the client has made.
func (c *Client) Requests() int64 { return c.requests.Load() }

// call is one request, and the history of its tries.
type call struct {
	endpoint endpoint
	id       string // fills the endpoint's path
	params   any    // one of stripe-go's parameter structs
	key      keys.Key
	reply    reply

	body     string
	tries    int
	doubted  bool // Stripe may have carried out some try whose answer never arrived
	poisoned bool // some try met a 500, which Stripe stores under the key
	last     exchange
}

// reply is a struct with just the fields that biller reads. Decoding stripe-go's own would cost
// several times as much, and would hold the intent's client secret.
type reply interface {
	valid() bool
}

// do makes the call, with retries. It returns nil, the *Failure of the last try, or an error that must stop the run.
func (c *Client) do(ctx context.Context, call *call) error {
	if call.params != nil {
		var values form.Values
		form.AppendTo(&values, call.params)
		call.body = values.Encode()
	}
	// retry.Do's own result is not used: when ctx ends between tries it would hide the last failure.
	var last error
	_ = retry.Do(
		func() error {
			err := c.try(ctx, call)
			// A try that was never sent must not hide the failure of an earlier one that was.
			if last == nil || !errors.Is(err, ErrNotSent) {
				last = err
			}
			return last
		},
		retry.Context(ctx),
		retry.Attempts(uint(c.config.Attempts)),
		retry.RetryIf(func(err error) bool { return ctx.Err() == nil && retryable(err) }),
		retry.DelayType(retry.CombineDelay(retry.BackOffDelay, retry.RandomDelay)),
		retry.Delay(c.config.Backoff), retry.MaxJitter(c.config.Backoff), retry.MaxDelay(10*time.Second),
	)
	if call.tries == 0 && last == nil {
		return notSent(context.Cause(ctx))
	}
	return c.pacer.lane(call.endpoint).breaker.requestEnded(last)
}

func notSent(cause error) error { return fmt.Errorf("%w: %w", ErrNotSent, cause) }

func (c *Client) try(ctx context.Context, call *call) error {
	lane := c.pacer.lane(call.endpoint)
	release, err := c.pacer.acquire(ctx, lane)
	if err != nil {
		return notSent(context.Cause(ctx))
	}
	defer release()
	if call.endpoint.method == http.MethodPost && c.Gate != nil {
		if err := c.Gate(ctx); err != nil {
			return notSent(err)
		}
	}

	call.tries++
	c.requests.Add(1)
	failure := c.roundTrip(ctx, call)
	if failure == nil {
		return lane.breaker.tryEnded(nil)
	}
	if call.endpoint.method == http.MethodGet && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if failure.throttled() {
		c.pacer.throttled()
	}
	if !failure.definite() && failure.Status != http.StatusTooManyRequests {
		call.doubted = true
	}
	if failure.stored500() {
		call.poisoned = true
	}
	if err := failure.refusal(); err != nil {
		return err
	}
	return lane.breaker.tryEnded(failure)
}

func (c *Client) roundTrip(ctx context.Context, call *call) *Failure {
	if call.endpoint.method == http.MethodPost {
		ctx = c.inFlight
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	call.last = exchange{endpoint: call.endpoint}
	params := stripe.Params{Context: context.WithValue(ctx, exchangeKey{}, &call.last)}

	path := call.endpoint.pathTo(call.id)
	body := call.body
	if call.endpoint.method == http.MethodPost {
		params.IdempotencyKey = (*string)(&call.key)
	} else if body != "" {
		path += "?" + body
		body = ""
	}
	const contentType = "application/x-www-form-urlencoded"
	request, err := c.backend.NewRequest(call.endpoint.method, path, string(c.config.Key), contentType, &params)
	if err == nil {
		if body != "" {
			// Set the body here: stripe-go would send it chunked, which not every proxy takes, and in a packet
			// of its own.
			request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(body)), nil }
			request.Body = io.NopCloser(strings.NewReader(body))
			request.ContentLength = int64(len(body))
		}
		err = c.receive(request, call)
	}
	if err == nil && call.last.status/100 == 2 && call.reply.valid() {
		return nil
	}
	return c.failure(call, err)
}

// receive has stripe-go make the request and read any error, but decodes a success itself:
// encoding/json would cost more than all the rest of the client.
func (c *Client) receive(request *http.Request, call *call) error {
	var stream stripe.APIStream
	if err := c.backend.DoStreaming(request, nil, &stream); err != nil || call.last.err != nil {
		return cmp.Or(call.last.err, err)
	}
	defer stream.LastResponse.Body.Close()
	return json.UnmarshalRead(stream.LastResponse.Body, call.reply, lenient)
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
