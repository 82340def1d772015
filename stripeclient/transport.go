package stripeclient

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Access is the most that a client may do. Each level up to Charge includes the ones before it.
type Access int

// The levels of access.
const (
	Read Access = iota
	CancelIntents
	Charge
	Refund   // it reads and refunds, and can do nothing to an intent
	Portal   // it reads, and opens Stripe's portal for a customer
	HandOver // it reads, and sets or undoes the end of a subscription at Stripe Billing
)

func (a Access) includes(needed Access) bool {
	if a > Charge {
		return needed == Read || needed == a
	}
	return a >= needed
}

// endpoint is a part of Stripe's API, with its own rate limit.
type endpoint struct {
	method string
	path   string // {id} stands for an object's ID
	needs  Access
}

var (
	readAccount   = endpoint{http.MethodGet, "/v1/account", Read}
	readCustomer  = endpoint{http.MethodGet, "/v1/customers/{id}", Read}
	readIntent    = endpoint{http.MethodGet, "/v1/payment_intents/{id}", Read}
	listIntents   = endpoint{http.MethodGet, "/v1/payment_intents", Read}
	cancelIntent  = endpoint{http.MethodPost, "/v1/payment_intents/{id}/cancel", CancelIntents}
	createIntent  = endpoint{http.MethodPost, "/v1/payment_intents", Charge}
	confirmIntent = endpoint{http.MethodPost, "/v1/payment_intents/{id}/confirm", Charge}
)

func (e endpoint) String() string { return e.method + " " + e.path }

func (e endpoint) pathTo(id string) string {
	return strings.Replace(e.path, "{id}", url.PathEscape(id), 1)
}

// exchange is what the transport saw of one try. stripe-go drops it when the body is not Stripe's.
type exchange struct {
	endpoint endpoint
	status   int
	header   http.Header
	err      error // why no reply came
}

type exchangeKey struct{}

func (x *exchange) replayed() bool    { return x.header.Get("Idempotent-Replayed") == "true" }
func (x *exchange) requestID() string { return x.header.Get("Request-Id") }

// date is the time at Stripe, or at a proxy that answers for it, but no later than now.
// Either clock alone could be ahead of the one that dates Stripe's objects.
func (x *exchange) date(now time.Time) time.Time {
	date, err := http.ParseTime(x.header.Get("Date"))
	if err != nil {
		return time.Time{}
	}
	if date.Before(now) {
		return date
	}
	return now
}

// allowlist passes only what the client's access allows, whatever the code above it asks for.
type allowlist struct {
	access Access
	next   http.RoundTripper
}

// maxReply is many times a full page of any list.
const maxReply = 32 << 20

// RoundTrip puts its error in the exchange and returns an empty reply in its place, since
// stripe-go's streaming call panics without one.
func (a allowlist) RoundTrip(request *http.Request) (*http.Response, error) {
	x := request.Context().Value(exchangeKey{}).(*exchange)
	var response *http.Response
	if a.allows(request) {
		response, x.err = a.next.RoundTrip(request)
	} else {
		x.err = fmt.Errorf("this command may not send %s", x.endpoint)
	}
	if x.err != nil {
		return &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody}, nil //nolint:nilerr // see above
	}
	response.Header.Del("Location") // a redirect is never followed: it would take the key elsewhere
	x.status = response.StatusCode
	x.header = response.Header
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.LimitReader(response.Body, maxReply), response.Body}
	return response, nil
}

// writers are all the endpoints that change anything.
var writers = []endpoint{
	createIntent, confirmIntent, cancelIntent, createRefund, createPortalSession, changeSubscription,
}

// allows judges the request itself, not what the caller says that it is.
func (a allowlist) allows(request *http.Request) bool {
	if request.Method == http.MethodGet {
		return true
	}
	for _, e := range writers {
		before, after, hasID := strings.Cut(e.path, "{id}")
		path, found := strings.CutSuffix(request.URL.EscapedPath(), after)
		if hasID {
			path = path[:strings.LastIndexByte(path, '/')+1]
		}
		if found && strings.HasSuffix(path, before) && request.Method == e.method {
			return a.access.includes(e.needs)
		}
	}
	return false
}

func newTransport(config Config) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: config.Concurrency,
		IdleConnTimeout:     30 * time.Second,
	}
}
