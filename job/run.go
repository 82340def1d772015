package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/ledger"
	"biller/stripeclient"
)

// Scope narrows a run. The zero Scope is the whole book.
type Scope struct {
	Subscriptions []string
	Customers     []string
	Limit         int // invoices to send at most
}

func (sc Scope) String() string {
	var flags []string
	for _, id := range sc.Subscriptions {
		flags = append(flags, "--subscription "+id)
	}
	for _, id := range sc.Customers {
		flags = append(flags, "--customer "+id)
	}
	if sc.Limit > 0 {
		flags = append(flags, fmt.Sprint("--limit ", sc.Limit))
	}
	return strings.Join(flags, " ")
}

// resolve returns the subscriptions in scope, or nil for all.
func (sc Scope) resolve(ctx context.Context, l *ledger.Ledger) ([]string, error) {
	if sc.Subscriptions == nil && sc.Customers == nil {
		return nil, nil
	}
	return l.Resolve(ctx, sc.Subscriptions, sc.Customers)
}

// run is one billing run. Nothing of it outlives Job.Run.
type run struct {
	*session
	*Summary
	among      []string // the accounts in scope, or nil for all
	limit      int
	collecting *billing.Pass
	deferred   deferredAccounts
	moveErr    error // why subscriptions could not be read at Stripe Billing

	// issue, if set, adds what the run is to collect, once the ledger has caught up with Stripe.
	issue func(context.Context) error
}

// Run bills everything that is due. It is safe to repeat, overlap or kill.
// The summary says what was done even if there is an error.
func (j *Job) Run(ctx context.Context, scope Scope) (*Summary, error) {
	return j.runWithin(ctx, scope, billing.NewRunBudget(scope.Limit))
}

func (j *Job) runWithin(ctx context.Context, scope Scope, budget *billing.RunBudget) (*Summary, error) {
	r := &run{Summary: newSummary(), limit: scope.Limit}
	err := j.Check()
	if err != nil {
		return r.Summary, err
	}
	r.among, err = scope.resolve(ctx, j.Ledger)
	if err != nil {
		return r.Summary, err
	}
	return r.Summary, r.start(ctx, j, purpose{command: "run", scope: scope.String()}, budget)
}

// start records the run, and carries it out.
func (r *run) start(ctx context.Context, j *Job, p purpose, budget *billing.RunBudget) error {
	started := time.Now()
	p.access = stripeclient.Charge
	p.summary = r.Summary
	p.started = func(s *session) {
		r.session = s
		r.RunID = s.run.ID
		r.AsOf = s.asOf
		s.run.Observe = r.count
	}
	err := j.inSession(ctx, p, func(ctx context.Context, s *session) error {
		r.collecting = s.newPass(billing.ToCollect)
		r.collecting.RunBudget = budget
		r.collecting.DailyCaps = j.dailyCaps(j.Stripe.Key.Live())
		err := r.bill(ctx)
		r.Requests = s.stripe.Requests()
		r.Seconds = time.Since(started).Round(time.Millisecond).Seconds()
		return r.conclude(err)
	})
	r.Outcome = OutcomeOf(err)
	if err != nil {
		r.Error = err.Error()
	}
	return err
}

func (r *run) bill(ctx context.Context) error {
	if err := r.catchUp(ctx); err != nil {
		return fmt.Errorf("catch up with Stripe: %w", err)
	}
	if err := r.followMoves(ctx, true, 0); err != nil {
		return fmt.Errorf("look for subscriptions that Stripe Billing has ended: %w", err)
	}
	if err := r.recover(ctx, false); err != nil {
		return fmt.Errorf("recover unknown outcomes: %w", err)
	}
	if r.issue != nil {
		if err := r.issue(ctx); err != nil {
			return err
		}
	}
	if err := r.run.WakeForLateUsage(ctx, r.asOf); err != nil {
		return fmt.Errorf("look for late usage: %w", err)
	}
	if err := r.run.WakeLongUnpaid(ctx, r.collecting); err != nil {
		return fmt.Errorf("look for subscriptions that stay unpaid: %w", err)
	}
	if r.caughtUp != nil {
		r.caughtUp()
	}
	r.keepUp(ctx)
	err := r.charge()
	halted, ok := errors.AsType[*ledger.HaltedError](context.Cause(r.charging))
	if ok && halted.GoesOnReading() {
		// Adopt everything now: a payment left for the run after `resume` to adopt would halt billing again.
		return errors.Join(halted, r.recover(ctx, true))
	}
	return err
}

func (r *run) charge() error {
	if err := r.planAndCollect(r.charging, r.among); err != nil {
		return err
	}
	if err := r.pollWaiting(r.charging); err != nil {
		return fmt.Errorf("look at pending and declined payments: %w", err)
	}
	if err := r.collectDeferred(r.charging); err != nil {
		return err
	}
	if err := r.run.Announce(r.charging, r.among, r.collecting); err != nil {
		return fmt.Errorf("announce ends, trials and renewals: %w", causeOr(r.charging, err))
	}
	return r.followMoves(r.charging, false, maxPolls)
}

// Check refuses settings with which no run could work.
func (j *Job) Check() error {
	if err := cmp.Or(j.Stripe.Validate(), j.checkClock()); err != nil {
		return err
	}
	if j.Stripe.Key.Live() && j.DailyCaps == nil {
		return billing.RefuseAs(billing.ErrSetting, "a live key needs a daily cap: "+
			"set --daily-cap (BILLER_DAILY_CAP) to amounts such as usd=50000,eur=20000, or to none")
	}
	return nil
}

// requireDailyCap refuses a currency that a live key's cap leaves out.
func (j *Job) requireDailyCap(currency money.Currency) error {
	if j.dailyCaps(j.Stripe.Key.Live()).Omit(currency) {
		return billing.Refuse("payments in %s are due, and --daily-cap has no amount for it", currency.Code())
	}
	return nil
}

func (j *Job) dailyCaps(live bool) billing.DailyCaps {
	return billing.DailyCaps{Amounts: j.DailyCaps, Live: live}
}

func (j *Job) checkClock() error {
	if !j.Ledger.Rehearsal {
		return nil
	}
	return CheckRehearsal(j.Stripe.Key)
}

// CheckRehearsal refuses a key that must not be used with a clock that is set.
func CheckRehearsal(key stripeclient.Secret) error {
	if key.Live() {
		return billing.RefuseAs(billing.ErrSetting,
			"--clock (BILLER_CLOCK) is for rehearsals, and STRIPE_API_KEY is a live key: "+
				"one without _test_ counts as live")
	}
	return nil
}

// DryRun returns the plan that Run would carry out, from the ledger alone. It writes nothing.
func (j *Job) DryRun(ctx context.Context, scope Scope) (*billing.Plan, error) {
	among, err := scope.resolve(ctx, j.Ledger)
	if err != nil {
		return nil, err
	}
	state, err := j.Ledger.State(ctx)
	if err != nil {
		return nil, err
	}
	// A dry run has no key, so it goes by the ledger's mode.
	pass := &billing.Pass{Rules: j.Rules, AsOf: j.Ledger.Now(), DailyCaps: j.dailyCaps(state.Live)}
	if state.Halted() {
		pass.CancelAfterUnpaid = 0
	}
	return j.Ledger.Plan(ctx, among, pass, scope.Limit)
}

// ErrDailyCap means that something is due, and waits for room under the daily cap.
var ErrDailyCap = errors.New("the daily cap is reached")

// conclude completes the summary, and returns the error that decides the exit code. If the Stripe client
// refused to go beyond the plan, it halts billing.
func (r *run) conclude(err error) error {
	r.deferred.tally(r.Summary)
	r.Failed, _ = r.run.Faults()
	ctx, cancel := r.closing(err)
	defer cancel()
	if errors.Is(err, stripeclient.ErrRunCap) {
		reason := err.Error() + ". That means a fault in biller: compare `biller run --dry-run` with `biller events`"
		_, haltErr := r.Ledger.Halt(ctx, ledger.ByRunCap, reason)
		err = NeedsPerson{errors.Join(err, haltErr)}
	}
	if OutcomeOf(err) == ledger.NeedsPerson {
		if state, stateErr := r.Ledger.State(ctx); stateErr == nil && state.Halted() {
			err = state.Err()
		}
	}

	unknown, countErr := r.run.Unknown(ctx, r.among)
	r.Unknown = unknown
	switch {
	case err != nil || countErr != nil:
		return cmp.Or(err, countErr)
	case r.Failed > 0:
		return r.faultError()
	case r.moveErr != nil:
		return r.moveErr
	case r.Uncapped > 0:
		const text = "--daily-cap has no amount for %s, so %d subscriptions wait until it has"
		return NeedsPerson{fmt.Errorf(text, r.deferred.uncappedCurrencies(), r.Uncapped)}
	case r.Capped > 0:
		const text = "%w, and %d subscriptions wait for tomorrow (UTC) or a higher --daily-cap"
		return NeedsPerson{fmt.Errorf(text, ErrDailyCap, r.Capped)}
	case r.Unknown > 0:
		return fmt.Errorf("the outcome of %d payments is still unknown; the next run asks Stripe again", r.Unknown)
	case r.Unfinished > 0:
		return fmt.Errorf("%d subscriptions could not be finished; the next run goes on with them", r.Unfinished)
	}
	return nil
}
