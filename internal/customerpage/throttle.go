package customerpage

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	maxActions       = 4  // at a time, for all customers
	actionsPerMinute = 12 // for one customer
)

var errTooMany = errors.New("too many actions")

// throttle keeps whoever has a link from using up the requests to Stripe that billing needs.
type throttle struct {
	running chan struct{}

	mu     sync.Mutex
	since  time.Time
	counts map[string]int // by customer, in the minute from since
}

func newThrottle() *throttle { return &throttle{running: make(chan struct{}, maxActions)} }

// take waits for a turn.
func (t *throttle) take(ctx context.Context, customer string) (release func(), err error) {
	if t.count(customer) > actionsPerMinute {
		return nil, errTooMany
	}
	select {
	case t.running <- struct{}{}:
		return func() { <-t.running }, nil
	case <-ctx.Done():
		return nil, errTooMany
	}
}

func (t *throttle) count(customer string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.since) > time.Minute {
		t.since = time.Now()
		t.counts = map[string]int{}
	}
	t.counts[customer]++
	return t.counts[customer]
}
