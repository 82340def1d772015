package stripesim

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// result is an answer that is not rendered yet. Stored under a key, it takes a
// few words where its JSON would take a kilobyte.
type result struct {
	status int
	body   renderer
}

func ok(body renderer) result { return result{http.StatusOK, body} }

// ServeHTTP answers one request to Stripe's API, or for a stand-in for one of its pages.
func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, pagesPrefix) {
		s.pages().ServeHTTP(w, r)
		return
	}
	c, err := readCall(w, r)
	if err != nil {
		s.write(w, &call{}, invalid("", "", "Invalid request: %v.", err).result())
		return
	}
	c.host = r.Host
	var fault Fault
	if hook := s.arrive(c); hook != nil {
		fault = hook(c.Request)
	}
	c, reply := s.suffer(c, fault)
	switch fault.kind {
	case hang:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case dropRequest, loseReply:
		panic(http.ErrAbortHandler) // net/http closes the connection and logs nothing
	case replaceReply:
		c.Replayed = false
		reply = fault.reply
	default:
	}
	s.write(w, c, reply)
}

// arrive counts the call and returns the fault hook.
func (s *Sim) arrive(c *call) func(Request) Fault {
	s.lock()
	defer s.mu.Unlock()
	s.stats.Total++
	s.stats.Requests[c.Endpoint]++
	c.Time = s.now
	c.number = s.stats.Total
	if s.fault == nil && s.after == nil && !s.config.LogRequests {
		return nil // nobody will read the metadata
	}
	if in, found := s.intents.find(c.Intent); found {
		c.Metadata = in.metadata.decode()
	} else if c.Endpoint == Create || c.Endpoint == CreateRefund || c.Endpoint == UpdateSubscription {
		c.Metadata = c.metadata()
	}
	return s.fault
}

// suffer applies a fault: it delivers the call once, twice or not at all, and
// returns the delivery whose answer goes back to the client.
func (s *Sim) suffer(c *call, f Fault) (*call, result) {
	switch f.kind {
	case refuse, dropRequest:
		s.depart(c, f.reply)
		return c, f.reply
	case deliverTwice:
		twin := s.resend(c)
		var reply result
		first := s.deliver(c, f, func() { reply = s.deliver(twin, Fault{}, nil) })
		if reply.body == nil { // the first did not run, so there was nothing to overlap
			s.depart(twin, first)
			return c, first
		}
		return twin, reply
	case repeatUnderNewKey:
		twin := s.resend(c)
		twin.Key = "gateway-" + strconv.Itoa(twin.number)
		s.deliver(c, f, nil)
		return twin, s.deliver(twin, f, nil)
	default:
		return c, s.deliver(c, f, nil)
	}
}

func (s *Sim) resend(c *call) *call {
	twin := *c
	s.arrive(&twin)
	return &twin
}

// deliver takes a call through Stripe. It takes effect halfway through its
// latency, whether or not the client still waits, and holds its key throughout.
func (s *Sim) deliver(c *call, f Fault, meanwhile func()) result {
	use, reply := s.admit(c)
	if reply.body == nil {
		half := s.latency(c) / 2
		time.Sleep(half)
		if meanwhile != nil {
			meanwhile()
		}
		s.lock()
		reply = s.execute(c, f)
		s.mu.Unlock()
		time.Sleep(half)
		s.release(use, reply)
	}
	s.depart(c, reply)
	return reply
}

func (s *Sim) latency(c *call) time.Duration {
	switch {
	case s.config.Latency == nil:
		return 0
	case c.Endpoint == Create && c.Params.Get("confirm") == "true":
		return s.config.Latency(Confirm) // the bank is what takes the time
	}
	return s.config.Latency(c.Endpoint)
}

// admit either answers the call at once, or lets it run. A call that runs counts as in flight, and holds
// its idempotency key, until release.
func (s *Sim) admit(c *call) (use *keyUse, reply result) {
	s.lock()
	defer s.mu.Unlock()
	if e := s.gate.refusal(c); e != nil {
		return nil, e.result()
	}
	if c.Method == http.MethodPost && c.Key != "" {
		use, reply = s.idempotency.begin(c, s.now)
		if use == nil {
			return nil, reply
		}
		if s.config.LogRequests {
			use.request = &Request{Path: c.Path, Params: c.Params}
		}
	}
	s.gate.inFlight++
	s.stats.PeakInFlight = max(s.stats.PeakInFlight, s.gate.inFlight)
	return use, result{}
}

func (s *Sim) release(use *keyUse, reply result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gate.inFlight--
	if use != nil {
		s.idempotency.finish(use, reply)
	}
}

// depart logs the call and shows it to the after hook.
func (s *Sim) depart(c *call, reply result) {
	c.Status = reply.status
	s.mu.Lock()
	if c.Status == http.StatusTooManyRequests {
		s.stats.Throttled++
	}
	if c.Replayed {
		s.stats.Replayed++
	}
	if s.config.LogRequests {
		s.log = append(s.log, c.Request)
	}
	hook := s.after
	s.mu.Unlock()
	if hook != nil {
		hook(c.Request)
	}
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *Sim) write(w http.ResponseWriter, c *call, reply result) {
	buffer := buffers.Get().(*[]byte)
	v := c.view()
	defer buffers.Put(buffer)
	s.lock()
	v.now = s.now.Unix()
	*buffer = reply.body.render((*buffer)[:0], v)
	s.mu.Unlock()

	h := w.Header()
	h.Set("Date", time.Unix(v.now, 0).UTC().Format(http.TimeFormat))
	h.Set("Content-Length", strconv.Itoa(len(*buffer)))
	if _, fromProxy := reply.body.(page); fromProxy {
		h.Set("Content-Type", "text/html")
	} else {
		s.setStripeHeaders(h, c, reply)
	}
	w.WriteHeader(reply.status)
	_, _ = w.Write(*buffer) // this fails only if the client has left
}

func (s *Sim) requestID(c *call) string { return fmt.Sprintf("req_%08x%06x", s.salt, c.number) }

func (s *Sim) setStripeHeaders(h http.Header, c *call, reply result) {
	h.Set("Content-Type", "application/json")
	h.Set("Request-Id", s.requestID(c))
	h.Set("Stripe-Version", "2023-10-16")
	if c.Key != "" {
		h.Set("Idempotency-Key", c.Key)
	}
	if c.Replayed {
		h.Set("Idempotent-Replayed", "true")
	}
	e, failed := reply.body.(*apiError)
	switch {
	case !failed:
	case e.limiter != "":
		h.Set("Stripe-Rate-Limited-Reason", e.limiter)
	case e.status == http.StatusConflict, e.status == http.StatusTooManyRequests:
		h.Set("Stripe-Should-Retry", "true")
	case e.status <= http.StatusInternalServerError:
		h.Set("Stripe-Should-Retry", "false")
	}
}
