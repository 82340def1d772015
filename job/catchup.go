package job

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"biller/internal/collect"
	"biller/ledger"
	"biller/stripeclient"
)

const (
	// showsWithin is the longest that an intent, a charge or a balance transaction takes to show in a list.
	showsWithin = 10 * time.Minute
	// madeWithin is how far before the cursor the listing of new intents starts, for those that Stripe was making.
	madeWithin = 2 * time.Second
	// maxLag is how far a long run lets the cursor fall behind, so that the next run has little to list.
	maxLag = 5 * time.Minute
	// saveEvery is how many intents may share a commit.
	saveEvery = 2000
)

// catchUp lists the intents made since the ledger's cursor, and remembers those of ours that the
// ledger does not have. The cursor is stored in the ledger, so a restore from backup moves it back too,
// and the next catch-up lists exactly the intents that the restore lost.
func (s *session) catchUp(ctx context.Context) error {
	return s.listSinceCursor(ctx, listedForNow, func(seen int) { s.progress("catching up", seen, 0) })
}

func (s *session) listSinceCursor(
	ctx context.Context, leaveOut func(ledger.State, time.Time) stripeclient.Gap, progress func(seen int),
) error {
	state, err := s.run.State(ctx)
	if err != nil {
		return err
	}
	s.cursor = state.Cursor
	now := s.Ledger.Now()
	gap := leaveOut(state, now)
	var unsaved []collect.Intent
	seen := 0
	reached := s.cursor
	savedAt := time.Now()
	save := func() error {
		if len(unsaved) == 0 && !reached.After(s.cursor) {
			return nil
		}
		if _, err := s.remember(unsaved, reached); err != nil {
			return err
		}
		unsaved = unsaved[:0]
		s.cursor = reached
		savedAt = time.Now()
		return nil
	}
	var saveErr error
	onPage := func(page []collect.Intent, through time.Time) error {
		unsaved = append(unsaved, page...)
		seen += len(page)
		reached = through
		if gap != (stripeclient.Gap{}) && reached.After(now) {
			reached = now // or the next listing would pass over the start of the gap
		}
		progress(seen)
		if len(unsaved) >= saveEvery || time.Since(savedAt) > time.Second {
			saveErr = save()
		}
		return saveErr
	}
	err = s.stripe.IntentsSince(ctx, state.Namespace, s.cursor.Add(-showsWithin), gap, now, onPage)
	if saveErr != nil {
		return saveErr
	}
	return cmp.Or(save(), err) // what was listed before a failure need not be listed again
}

// listedForNow is the time that a listing can leave out. Each second of Stripe's is listed twice: when it is new,
// and when it is so old that all its intents must show. The seconds that are between the two can wait.
//
// Nothing is left out by a clock that is behind the cursor, since it cannot tell how old an intent is. Nor is
// anything during a halt or just after a restore, when lost payments are to be expected.
func listedForNow(state ledger.State, now time.Time) stripeclient.Gap {
	gap := stripeclient.Gap{From: now.Add(-showsWithin), To: state.Cursor.Add(-madeWithin)}
	mayBeRestored := state.Halted() || state.RestoredAt.After(gap.From)
	if !gap.From.Before(gap.To) || now.Before(gap.To) || mayBeRestored {
		return stripeclient.Gap{}
	}
	return gap
}

// noGap suits a listing that no charge waits for. It moves the cursor by Stripe's clock, even if ours is behind.
func noGap(ledger.State, time.Time) stripeclient.Gap { return stripeclient.Gap{} }

// remember stores the intents that the ledger lacks, and moves its cursor unless that is zero.
func (s *session) remember(intents []collect.Intent, cursor time.Time) (unresolved int, err error) {
	if len(intents) == 0 && cursor.IsZero() {
		return 0, nil
	}
	unresolved, halt, err := s.run.Remember(s.recording, intents, cursor)
	if err != nil {
		return 0, fmt.Errorf("remember Stripe's intents: %w", err)
	}
	s.stopIfHalted(halt)
	return unresolved, nil
}

// keepUp repeats the catch-up until ctx ends, whenever the run's own intents have left the cursor behind.
// Safety rests on the catch-up at the start of the run, so a failure here only leaves the next run more to list.
func (s *session) keepUp(ctx context.Context) {
	s.spawn(func() error {
		wait := time.Second
		for sleep(ctx, wait) == nil {
			wait = time.Second
			lag := time.Unix(s.lastCreated.Load(), 0).Sub(s.cursor)
			if lag < maxLag {
				continue
			}
			if err := s.listSinceCursor(ctx, noGap, func(int) {}); err != nil && ctx.Err() == nil {
				s.log.Warn("catch up with Stripe", "error", err)
				wait = maxLag
			}
		}
		return nil
	})
}
