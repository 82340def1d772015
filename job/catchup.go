package job

import (
	"context"
	"fmt"
	"time"

	"biller/internal/billing"
)

const (
	// overlap is read again each time, since an intent can take a while to show in a list.
	overlap = 10 * time.Minute
	// catchUpEvery keeps the cursor close behind a long run, so that the next has little to list.
	catchUpEvery = 10 * time.Minute
)

// catchUp lists the intents made since the ledger's cursor, and remembers those of ours that the
// ledger does not have. A restore winds the cursor back over exactly what it lost.
func (s *session) catchUp(ctx context.Context) error {
	state, err := s.run.State(ctx)
	if err != nil {
		return err
	}
	seen, cursor := 0, state.Cursor
	return s.stripe.IntentsSince(ctx, state.Namespace, cursor.Add(-overlap), s.Ledger.Now(), func(page []billing.Intent, through time.Time) error {
		if len(page) == 0 && !through.After(cursor) {
			return nil
		}
		seen, cursor = seen+len(page), through
		s.progress("catching up", seen, 0)
		_, err := s.remember(page, through)
		return err
	})
}

func (s *session) remember(intents []billing.Intent, cursor time.Time) (loose int, err error) {
	if len(intents) == 0 && cursor.IsZero() {
		return 0, nil
	}
	loose, halt, err := s.run.Remember(s.recording, intents, cursor)
	if err != nil {
		return 0, fmt.Errorf("remember Stripe's intents: %w", err)
	}
	s.notice(halt)
	return loose, nil
}

// keepUp repeats the catch-up until ctx ends. The first one has made the run safe, so a failure here only costs the next run time.
func (s *session) keepUp(ctx context.Context) {
	s.spawn(func() error {
		for sleep(ctx, catchUpEvery) == nil {
			if err := s.catchUp(ctx); err != nil && ctx.Err() == nil {
				s.log.Warn("catch up with Stripe", "error", err)
			}
		}
		return nil
	})
}
