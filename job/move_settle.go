package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"biller/internal/move"
	"biller/keys"
	"biller/ledger"
	"biller/stripeclient"
)

const (
	// batchesInFlight keeps several endpoints busy at once, since a batch asks them one after another.
	batchesInFlight = 3
	// maxMoveRounds allows for a change, its read-back, and a renewal or an edit in between.
	maxMoveRounds = 5
)

var errKeptChanging = errors.New("it kept changing while it was read, or Stripe did not take the change")

// settleAll settles subscriptions by their IDs, a few batches at a time.
func (m *mover) settleAll(ctx context.Context, ids []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(batchesInFlight)
	for batch := range slices.Chunk(ids, m.batchSize()) {
		group.Go(func() error { return Safely(func() error { return m.settle(ctx, batch, nil) }) })
	}
	return group.Wait()
}

// settle goes round until the ledger and Stripe agree on a batch: read, decide, commit, and only then tell Stripe.
// What was told is read back by the next round, so no reply is relied on. listed stands in for the first read.
func (m *mover) settle(ctx context.Context, ids []string, listed []*move.Case) (err error) {
	for round := 1; len(ids)+len(listed) > 0; round++ {
		ids, err = m.settleOnce(ctx, ids, listed, round == maxMoveRounds)
		if err != nil {
			return err
		}
		listed = nil
	}
	return nil
}

// settleOnce returns the subscriptions that need another round.
func (m *mover) settleOnce(ctx context.Context, ids []string, listed []*move.Case, isLast bool) ([]string, error) {
	// No change leaves later than half a mark's term after the read that it rests on.
	whileFresh, cancel := context.WithTimeout(ctx, move.MarkTerm/2)
	defer cancel()
	cases, err := m.read(ctx, ids)
	if err != nil {
		return nil, err
	}
	decisions, err := m.decide(ctx, append(cases, listed...))
	if err != nil {
		return nil, err
	}
	decisions, err = m.recordOrGiveUp(ctx, decisions)
	wasOvertaken := errors.Is(err, ledger.ErrMoveOvertaken)
	if err != nil && !wasOvertaken {
		return nil, err
	}

	var again []*move.Case
	changes := map[string]*move.Change{}
	for _, d := range decisions {
		switch isSettled := m.dryRun || d.Change == nil && !wasOvertaken; {
		case isSettled:
			m.report(d)
		case isLast:
			m.giveUp(d.Case, errKeptChanging)
		default:
			again = append(again, d.Case)
			changes[d.ID] = d.Change
		}
	}
	if wasOvertaken {
		return idsOfCases(again), nil
	}
	again, err = m.forEach(ctx, again, func(_ context.Context, c *move.Case) error {
		return m.tell(whileFresh, c.ID, changes[c.ID])
	})
	return idsOfCases(again), err
}

// recordOrGiveUp returns the decisions that stand. One that the ledger refuses is given up, and stops no other.
func (m *mover) recordOrGiveUp(ctx context.Context, decisions []move.Decision) ([]move.Decision, error) {
	err := m.record(ctx, decisions)
	switch {
	case OutcomeOf(err) != ledger.Refused || errors.Is(err, ledger.ErrMoveOvertaken):
		return decisions, err
	case len(decisions) == 1:
		m.giveUp(decisions[0].Case, err)
		return nil, nil
	}
	half := len(decisions) / 2
	first, firstErr := m.recordOrGiveUp(ctx, decisions[:half])
	second, secondErr := m.recordOrGiveUp(ctx, decisions[half:])
	return slices.Concat(first, second), cmp.Or(firstErr, secondErr)
}

// tell returns nil where the outcome is unknown, since the read-back shows it.
func (m *mover) tell(ctx context.Context, id string, change *move.Change) error {
	err := m.stripe.ChangeSubscription(ctx, id, change, keys.Key(move.KeyPrefix+rand.Text()))
	_, isFailure := errors.AsType[*stripeclient.Failure](err)
	if isFailure || errors.Is(err, context.DeadlineExceeded) {
		m.log.Warn("change a subscription at Stripe", "subscription", id, "error", err)
		return nil
	}
	return err
}

func idsOfCases(cases []*move.Case) (ids []string) {
	for _, c := range cases {
		ids = append(ids, c.ID)
	}
	return ids
}

// followMoves reads the subscriptions that wait for Stripe Billing, and releases those that it has ended for biller.
// It is called for the ones whose period has ended before anything is planned, and for the others after the charges.
// A failure keeps only those subscriptions waiting, and so is kept for the end of the run.
func (r *run) followMoves(ctx context.Context, periodEnded bool, limit int) error {
	ids, err := r.run.MovesToCheck(ctx, r.asOf, r.among, periodEnded, limit)
	if err != nil || len(ids) == 0 || r.moveErr != nil {
		return causeOr(ctx, err)
	}
	var done, unfinished atomic.Int64
	m := &mover{session: r.session, purpose: move.ToFollow}
	m.report = func(d move.Decision) {
		r.progress("reading Stripe Billing", int(done.Add(1)), len(ids))
		if d.Outcome == move.Unfinished {
			unfinished.Add(1)
			r.log.Warn("follow a subscription at Stripe Billing", "subscription", d.ID, "error", d.Obstacle.Detail)
		}
	}
	err = m.settleAll(ctx, ids)
	r.Unfinished += int(unfinished.Load())
	if err != nil {
		r.moveErr = fmt.Errorf("subscriptions that move from Stripe Billing wait, as they cannot be read: %w", err)
	}
	if OutcomeOf(err) == ledger.Refused {
		r.moveErr = NeedsPerson{r.moveErr}
	}
	return context.Cause(ctx)
}
