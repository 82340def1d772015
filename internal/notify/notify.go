// Package notify sends events out: as webhooks to an application, and as mail to customers. It decides what a message
// says and whether it is still true. What waits, and when it is tried again, is for its caller to keep.
package notify

import (
	"errors"
	"net/netip"
	"time"
)

// Why a message was not sent. Any other error is one that a later try may get past.
var (
	// ErrUnreachable means that the receiver is down or overloaded, so that other messages would fare no better.
	ErrUnreachable = errors.New("the receiver is not available")
	// ErrRefused means that no later try would do better.
	ErrRefused = errors.New("refused for good")
	// ErrAwaitsNumber means that its document has no number yet.
	ErrAwaitsNumber = errors.New("its document gets a number with `biller resume`")
	// ErrNoMail means that the event calls for none.
	ErrNoMail = errors.New("the event calls for no mail")
)

// Dropped is why a mail that the event called for is not to be sent.
type Dropped string

func (d Dropped) Error() string { return string(d) }

// Timeout is how long a receiver may take to answer.
const Timeout = 10 * time.Second

// RetryFor is how long after its first failure a message is still tried.
const RetryFor = 3 * 24 * time.Hour

var backoff = []time.Duration{
	time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 5 * time.Hour, 10 * time.Hour,
}

// NextTry is when to try again after a number of failures, or zero if it is time to give up.
func NextTry(failures int, first, now time.Time) time.Time {
	last := first.Add(RetryFor)
	if !now.Before(last) {
		return time.Time{}
	}
	next := now.Add(backoff[min(failures, len(backoff))-1])
	if next.After(last) {
		return last
	}
	return next
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
