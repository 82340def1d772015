package httpapi

import (
	"context"
	"net/http"
	"time"

	"biller/ledger"
)

// longestWait is how long a request waits for its turn.
const longestWait = 10 * time.Second

// A lane bounds one kind of request, so that slow ones cannot starve quick ones.
type lane struct {
	ledger   *ledger.Ledger
	admitted limit // those that run, wait, or are being read or answered
	running  limit
	timeout  time.Duration

	// outlivesCaller is set where work goes on after its caller has hung up. A charge that was cut short would be
	// safe, but would wait for the next run.
	outlivesCaller bool
}

type lanes struct {
	lookups  *lane // tokens and entitlements
	reads    *lane
	usage    *lane
	edits    *lane
	payments *lane // whatever charges or refunds

	checking limit // requests whose token is being looked up
	pages    limit
}

func (s *Server) openLanes() (err error) {
	open := func(connections int) (l *ledger.Ledger) {
		if err == nil {
			l, err = s.Open(connections)
		}
		return l
	}
	// Each edit or payment needs a connection for its work, and now and then another for its lease.
	writer := open(14)
	s.lanes = lanes{
		lookups:  &lane{open(6), make(limit, 512), make(limit, 4), 5 * time.Second, false},
		reads:    &lane{open(4), make(limit, 128), make(limit, 4), 20 * time.Second, false},
		usage:    &lane{open(4), make(limit, 32), make(limit, 4), 30 * time.Second, true},
		edits:    &lane{writer, make(limit, 64), make(limit, 4), time.Minute, true},
		payments: &lane{writer, make(limit, 64), make(limit, 8), time.Minute, true},
		checking: make(limit, 1024),
		pages:    make(limit, 64),
	}
	return err
}

// limit is a counting semaphore.
type limit chan struct{}

func (l limit) tryTake() bool {
	select {
	case l <- struct{}{}:
		return true
	default:
		return false
	}
}

// take waits for a place, and reports whether it got one.
func (l limit) take(ctx context.Context) bool {
	if l.tryTake() {
		return true
	}
	select {
	case l <- struct{}{}:
		return true
	case <-time.After(longestWait):
		return false
	case <-ctx.Done():
		return false
	}
}

func (l limit) release() { <-l }

func overloaded() *Problem {
	return newProblem(http.StatusTooManyRequests, "overloaded", "too many requests are under way; this one did nothing")
}
