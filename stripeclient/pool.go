package stripeclient

import (
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
)

// Pool lets the clients of one process use the same connections, and keep to one pace between them.
// Each still has its own access and its own cap. The zero Pool is ready for use.
type Pool struct {
	mu     sync.Mutex
	latest *route
}

// route is the way to Stripe for one key.
type route struct {
	// ShareID is the same for all clients that keep to one pace, and so use one share of Stripe's limits.
	ShareID string

	config  Config
	http    *http.Transport
	pacer   *pacer
	secrets *regexp.Regexp
	account atomic.Value // the ID of the key's account, once Stripe has given it
}

func newRoute(config Config) *route {
	return &route{
		ShareID: uuid.NewString(),
		config:  config,
		http:    newTransport(config),
		pacer:   newPacer(config),
		secrets: secretsBeside(config.Key),
	}
}

// routeFor starts afresh when the key has been rotated. Without a pool, each client has a route of its own.
func (p *Pool) routeFor(config Config) *route {
	if p == nil {
		return newRoute(config)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest == nil || p.latest.config != config {
		p.latest = newRoute(config)
	}
	return p.latest
}
