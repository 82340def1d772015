package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"biller/internal/billing"
	"biller/ledger"
	"biller/stripeclient"
)

// Once told to stop, a session waits requestGrace for the requests in flight, and commitGrace in all for
// the database. Both are under the 30 s after which Kubernetes kills a pod.
const (
	requestGrace = 18 * time.Second
	commitGrace  = 22 * time.Second
)

// session is one recorded, leased use of the ledger and Stripe together.
type session struct {
	*Job
	run    *ledger.Run
	stripe *stripeclient.Client
	state  ledger.State
	log    *slog.Logger
	asOf   time.Time

	// stop ends the context that the session's work was given. Its cause is what the session returns.
	stop context.CancelCauseFunc
	// charging ends with that context, and also when billing is halted. Reading may go on after a halt.
	charging    context.Context
	endCharging context.CancelCauseFunc
	// recording outlasts both, so that the answers to requests already sent are still committed.
	recording context.Context

	// On Stripe's clock: how far the catch-up has come, and when the session last made an intent.
	cursor      time.Time
	lastCreated atomic.Int64

	heartbeat  heartbeat
	watchdog   watchdog
	background sync.WaitGroup
}

// purpose is what a session is for.
type purpose struct {
	command string
	scope   string
	access  stripeclient.Access
	summary any            // is recorded with the run, as JSON, once the work is over
	started func(*session) // if set, is called once the run is recorded, even if its work cannot begin

	// onlyLists is set for work that claims no account and sends next to nothing. It takes no lease, since that
	// would take a whole share of Stripe's limits from the runs.
	onlyLists bool
}

// inSession checks that the key fits the ledger, and records work as a run.
func (j *Job) inSession(ctx context.Context, p purpose, work func(context.Context, *session) error) error {
	s := &session{Job: j, asOf: j.Ledger.Now()}
	var err error
	s.stripe, err = stripeclient.New(j.Stripe, p.access)
	if err != nil {
		return err
	}
	defer s.stripe.Close()
	bind, unreachable := s.identify(ctx, p.access)
	if OutcomeOf(unreachable) == ledger.Refused {
		return unreachable // before any write
	}
	return s.record(ctx, p, func(ctx context.Context) error {
		if unreachable != nil {
			return unreachable
		}
		if err := bind(); err != nil {
			return err
		}
		if p.onlyLists {
			s.charging, s.endCharging = context.WithCancelCause(ctx)
			defer s.endCharging(nil)
			return work(ctx, s)
		}
		return s.leased(ctx, work)
	})
}

// identify refuses a key that is not the ledger's. bind ties a new ledger to the key's account,
// and halts billing if the ledger has moved to another database.
func (s *session) identify(ctx context.Context, access stripeclient.Access) (bind func() error, err error) {
	live := s.Stripe.Key.Live()
	s.state, err = s.Ledger.State(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	if err := cmp.Or(s.state.Fits("", live), s.checkClock()); err != nil {
		return nil, err
	}
	if err := s.state.Err(); err != nil && access == stripeclient.Charge && !s.state.GoesOnReading() {
		return nil, err
	}
	haltIfMoved := func() error { return s.run.HaltIfMoved(ctx, s.state) }
	// Stripe's keys never change their account. One that is revoked fails the catch-up, with which charging begins.
	if known := s.stripe.KnownAccount(); known != "" && known == s.state.Account && access == stripeclient.Charge {
		return haltIfMoved, nil
	}
	account, stripeNow, err := s.stripe.Account(ctx, s.asOf)
	if OutcomeOf(err) == ledger.Unfinished {
		return nil, fmt.Errorf("no answer from Stripe, so nothing was sent; try again once it answers: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("ask Stripe whose key this is: %w", err)
	}
	bind = func() (err error) {
		if s.state.Account == "" {
			s.state, err = s.Ledger.Bind(ctx, account, live, stripeNow.Add(-s.Rules.MaxBacklog))
			return err
		}
		return haltIfMoved()
	}
	return bind, s.state.Fits(account, live)
}

// record puts a row in the ledger for work, and says there how it ended.
func (s *session) record(ctx context.Context, p purpose, work func(context.Context) error) (err error) {
	s.run, err = s.Ledger.Start(ctx, p.command, p.scope)
	if err != nil {
		return err
	}
	s.log = s.Log.With("run", s.run.ID)
	s.run.DailyCaps = s.DailyCaps
	s.run.StormPercent = s.Rules.StormPercent
	s.run.ObserveFault = s.logFault
	if p.started != nil {
		p.started(s)
	}
	var endRecording func()
	s.recording, endRecording = outlast(ctx, commitGrace)
	defer endRecording()

	err = Safely(func() error { return work(ctx) })

	closing, cancel := s.closing(err)
	defer cancel()
	summary, finishErr := json.Marshal(p.summary)
	if finishErr == nil {
		finishErr = s.run.Finish(closing, OutcomeOf(err), err, summary)
	}
	if err == nil && finishErr != nil {
		return fmt.Errorf("record the end of the run: %w", finishErr)
	}
	return err
}

// closing returns the context for a session's final writes to the ledger. After an outage it has a short
// timeout, since the retries have already given the database time to come back.
func (s *session) closing(err error) (context.Context, context.CancelFunc) {
	if OutcomeOf(err) == ledger.Unfinished && !errors.Is(err, stripeclient.ErrRunCap) {
		return context.WithTimeout(s.recording, 2*time.Second)
	}
	return context.WithCancel(s.recording)
}

// leased takes a lease, and keeps it alive with a heartbeat while work runs.
func (s *session) leased(ctx context.Context, work func(context.Context, *session) error) error {
	share := s.run.ID
	if s.stripe != nil {
		share = s.stripe.ShareID
	}
	if err := s.run.Lease(ctx, share); err != nil {
		return fmt.Errorf("take a lease: %w", err)
	}
	ctx, s.stop = context.WithCancelCause(ctx)
	s.charging, s.endCharging = context.WithCancelCause(ctx)
	// The lease is kept to the last, so that no other run takes what is still in flight.
	beating, endBeating := context.WithCancel(s.recording)
	defer s.background.Wait()
	defer endBeating()
	defer s.stop(nil)

	if s.stripe != nil {
		s.stripe.Gate = s.heartbeat.await
		inFlight, end := outlast(ctx, requestGrace)
		defer end()
		context.AfterFunc(inFlight, s.stripe.Abort)
	}
	s.background.Go(func() { s.explainWait(beating) })
	if err := s.startHeartbeat(ctx, beating); err != nil {
		return err
	}
	err := work(ctx, s)
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, context.Canceled) {
		return cause
	}
	return cmp.Or(err, s.faultError())
}

func (s *session) logFault(fault billing.Fault) {
	s.log.Error("set aside", "subscription", fault.Owner, "error", fault.Problem, "trace", fault.Trace)
}

// faultError is nil unless accounts have been set aside. Their faults will most likely come again in the next run.
func (s *session) faultError() error {
	n, first := s.run.Faults()
	if n == 0 {
		return nil
	}
	const text = "%d subscriptions were set aside for errors of their own, which the log has; the first is %q: %s"
	return NeedsPerson{fmt.Errorf(text, n, first.Owner, first.Problem)}
}

// explainWait says why the session is stopping, if that is taking a while.
func (s *session) explainWait(beating context.Context) {
	<-s.charging.Done()
	if sleep(beating, heartbeatEvery) == nil {
		s.log.Warn("sending nothing more, and finishing what is under way", "why", context.Cause(s.charging))
	}
}

// spawn runs fn beside the session's work, which it stops if it fails.
func (s *session) spawn(fn func() error) {
	s.background.Go(func() {
		if err := Safely(fn); err != nil {
			s.stop(err)
		}
	})
}

// newPass describes the session's work on accounts.
func (s *session) newPass(purpose billing.Purpose) *billing.Pass {
	return &billing.Pass{
		Rules: s.Rules, Purpose: purpose, AsOf: s.asOf,
		Namespace: s.state.Namespace, ScannedFrom: s.state.ScannedFrom, UpgradedAt: s.state.UpgradedAt,
	}
}

// stopIfHalted ends all charging if billing is halted.
func (s *session) stopIfHalted(h ledger.Halt) {
	if h.Halted() {
		s.endCharging(h.Err())
	}
}
