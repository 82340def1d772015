package stripeclient

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrBreaker stops a run that is getting no answers, rather than leave the whole book unknown.
var ErrBreaker = errors.New("stopped, since 50 requests in a row got no definite answer")

const (
	breakerCount = 50
	// Under a 429 that never ends the pace drops, and 50 requests would take minutes to use up their
	// tries. So single tries count too, once they have been failing for longer than a blip.
	breakerBlip = 10 * time.Second
)

// breaker watches one endpoint: a proxy may well refuse confirms while it passes everything else.
type breaker struct {
	mu       sync.Mutex
	requests int
	tries    int
	since    time.Time
}

// tryEnded returns the try's error, or ErrBreaker.
func (b *breaker) tryEnded(f *Failure) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case f == nil:
		b.requests, b.tries = 0, 0
		return nil
	case f.definite():
		b.requests, b.tries = 0, 0
		return f
	case b.tries == 0:
		b.since = time.Now()
	}
	if b.tries++; b.tries >= breakerCount && time.Since(b.since) > breakerBlip {
		return tripped(f)
	}
	return f
}

// requestEnded returns the request's error, or ErrBreaker.
func (b *breaker) requestEnded(err error) error {
	var f *Failure
	if !errors.As(err, &f) || f.definite() {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.requests++; b.requests >= breakerCount {
		return tripped(f)
	}
	return err
}

// tripped does not wrap f: callers take a *Failure for something that concerns one request only.
func tripped(f *Failure) error { return fmt.Errorf("%w; the last was %s", ErrBreaker, f.Error()) }
