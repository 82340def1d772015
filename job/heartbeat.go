package job

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"biller/ledger"
)

const (
	heartbeatEvery = 500 * time.Millisecond
	// heartbeatStale is how long a run goes on sending without word from the ledger, and so bounds how
	// long a halt takes to reach it.
	heartbeatStale = 1500 * time.Millisecond
)

// heartbeat is what the ledger last told a run.
type heartbeat struct {
	// at is when it said that the run may go on. It is on the wall clock, which unlike the monotonic one keeps
	// running while a machine is suspended.
	at     atomic.Int64
	shares atomic.Int64 // into which Stripe's limits are divided
}

// errOutOfTouch ends a run whose database is fast enough to renew the lease, but too slow for the heartbeat
// ever to be fresh. Such a run would otherwise wait for ever.
var errOutOfTouch = fmt.Errorf(
	"this run is out of touch with the database, which takes over %s to answer, and so could miss a halt",
	heartbeatStale)

// await holds a request back while the run is out of touch with the ledger: a run that wakes from a
// freeze, or whose database has stalled, may no longer have what it claimed.
func (h *heartbeat) await(ctx context.Context) error {
	began := time.Now()
	for time.Since(time.Unix(0, h.at.Load())) > heartbeatStale {
		if time.Since(began) > ledger.LeaseTerm {
			return errOutOfTouch
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// startHeartbeat renews the lease until beating ends or the run stalls. It returns once the run may use its share
// of Stripe's limits.
func (s *session) startHeartbeat(ctx, beating context.Context) error {
	pace := 100
	beat := func() (shares int, err error) {
		asked := time.Now()
		heartbeat, err := s.run.Renew(beating, pace)
		if err != nil {
			return 0, fmt.Errorf("renew the lease: %w", err)
		}
		s.stopIfHalted(heartbeat.Halt)
		if s.stripe != nil {
			pace = s.stripe.Share(heartbeat.Shares, heartbeat.Pace)
		}
		s.heartbeat.shares.Store(int64(heartbeat.Shares))
		s.heartbeat.at.Store(asked.UnixNano())
		return heartbeat.Shares, nil
	}

	shares, err := beat()
	if err != nil {
		return err
	}
	s.spawn(func() error {
		for sleep(beating, heartbeatEvery) == nil {
			if s.stalled() {
				s.log.Error(errStalled.Error())
				return errStalled
			}
			if _, err := beat(); err != nil {
				return err
			}
		}
		return nil
	})
	if shares > 1 && s.stripe != nil && s.Stripe.Pool == nil {
		// The other runs lower their share meanwhile. A server does not keep its callers waiting for that: it has
		// only a few requests to send in that time, and its pool paces them.
		return sleep(ctx, heartbeatEvery+100*time.Millisecond)
	}
	return nil
}
