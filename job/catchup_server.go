package job

import (
	"context"
	"log/slog"
	"time"

	"biller/stripeclient"
)

const (
	// listEvery keeps what a charge has to list within one page, while a run goes at Stripe's pace.
	listEvery = time.Second
	// worthListing is how many attempts at payment would fill a page of a listing. Stripe rations reads by the number
	// of payments, so a server lists nothing for fewer.
	worthListing = 100
	// listAgainAfter is the pause after a failure.
	listAgainAfter = 30 * time.Second
)

// StayCaughtUp repeats the catch-up until ctx ends, whenever the ledger has recent payments enough to make one slow.
// Safety does not rest on it: each charge makes its own catch-up, from the cursor that the ledger has then.
func StayCaughtUp(ctx context.Context, log *slog.Logger, newJob func() (*Job, error)) {
	for wait := time.Duration(0); sleep(ctx, wait) == nil; {
		wait = listEvery
		j, err := newJob()
		if err == nil && j.Stripe.Key != "" {
			err = j.followPayments(ctx)
		}
		if err != nil && ctx.Err() == nil {
			log.Warn("catch up with Stripe", "error", err)
			wait = listAgainAfter
		}
	}
}

// followPayments lists until the latest busy stretch of time has been listed for good.
func (j *Job) followPayments(ctx context.Context) error {
	busy, err := j.Ledger.AttemptedNearCursor(ctx, worthListing, showsWithin)
	if err != nil || !busy {
		return err
	}
	p := purpose{command: "catch up", access: stripeclient.Read, onlyLists: true}
	return j.inSession(ctx, p, func(ctx context.Context, s *session) (err error) {
		for busy && err == nil {
			if err := s.listUnlessJustListed(ctx); err != nil {
				return err
			}
			if err := sleep(ctx, listEvery); err != nil {
				return err
			}
			busy, err = j.Ledger.AttemptedNearCursor(ctx, worthListing, showsWithin)
		}
		return err
	})
}

// listUnlessJustListed leaves the work to any charge, run or other server that has just done it.
func (s *session) listUnlessJustListed(ctx context.Context) error {
	state, err := s.run.State(ctx)
	if err != nil || s.Ledger.Now().Sub(state.Cursor) < listEvery {
		return err
	}
	// This commit comes before the listing reads its cursor. So if the database goes back to an older cursor meanwhile,
	// the run's counter goes back too, and the listing cannot save one that passes over lost payments.
	if err := s.run.TidyUnlinked(s.recording); err != nil {
		return err
	}
	return s.catchUp(ctx)
}
