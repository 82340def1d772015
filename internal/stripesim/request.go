package stripesim

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const maxBodyBytes = 1 << 20

// Request is one request as the hooks and the log see it. Its maps are shared:
// read them only.
type Request struct {
	Endpoint Endpoint
	Method   string
	Path     string
	APIKey   string
	Key      string            // the idempotency key
	Body     string            // as sent
	Params   url.Values        // of the query and the body
	Intent   string            // the one in the path; after a create, the new one
	Metadata map[string]string // that intent's, or a create's or an update's own
	Time     time.Time         // of arrival, on the simulator's clock

	Subscription string // Billing's, in the path or the parameters

	// The rest is known once the request has run.
	Status   int  // Stripe's answer, even if a fault kept it from the client; 0 if dropped
	Executed bool // it was not refused, replayed or put off
	Replayed bool
}

// call is a Request on its way through the simulator.
type call struct {
	Request
	route     *route // nil for an unknown URL
	id        string // the one in the path
	host      string
	number    int
	malformed error
}

func readCall(w http.ResponseWriter, r *http.Request) (*call, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		return nil, err
	}
	c := &call{Request: Request{
		Method: r.Method, Path: r.URL.Path, Body: string(body),
		APIKey: apiKey(r), Key: r.Header.Get("Idempotency-Key"),
	}}
	c.Params, c.malformed = url.ParseQuery(r.URL.RawQuery + "&" + c.Body)
	c.route, c.id = findRoute(c.Method, c.Path)
	if c.route != nil {
		c.Endpoint = c.route.endpoint
	}
	if c.Endpoint == Confirm || c.Endpoint == Cancel || c.Endpoint == Read {
		c.Intent = c.id
	}
	c.Subscription = c.Params.Get("subscription")
	if c.Endpoint == Subscriptions || c.Endpoint == UpdateSubscription {
		c.Subscription = c.id
	}
	return c, nil
}

func apiKey(r *http.Request) string {
	if user, _, ok := r.BasicAuth(); ok {
		return user
	}
	return strings.TrimSpace(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer"))
}

// param returns a copy, so that keeping it does not keep the whole body.
func (c *call) param(name string) string { return strings.Clone(c.Params.Get(name)) }

// list gathers name[], name[0], name[1] and so on.
func (c *call) list(name string) []string {
	var all []string
	for key, values := range c.Params {
		if strings.HasPrefix(key, name+"[") {
			all = append(all, values...)
		}
	}
	return all
}

func (c *call) metadata() map[string]string {
	m := map[string]string{}
	for name, values := range c.Params {
		// An empty value unsets its key.
		if key, ok := strings.CutPrefix(name, "metadata["); ok && values[0] != "" {
			m[strings.TrimSuffix(key, "]")] = values[0]
		}
	}
	return m
}

func (c *call) view() view {
	return view{live: !strings.Contains(c.APIKey, "_test_"), expand: c.list("expand")}
}
