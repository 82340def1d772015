package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger"
	"biller/stripeclient"
)

// Operation is one edit of some accounts, all or none.
type Operation struct {
	Accounts  []string
	Edit      billing.Edit
	RequestID string // if set, a repeat returns the first result

	// Report, if set, is given the results before the operation is recorded as done. If it fails, the operation
	// counts as unfinished, so that the same command is known for a repeat.
	Report func([]Result) error
}

// Result is one account after an operation.
type Result struct {
	Terms     pricing.Terms
	Holds     billing.Holds
	Scheduled []*billing.ScheduledChange
	Unbilled  money.Minor        // the waiting lines and the balance
	Forgone   money.Minor        // the charges that waited for an invoice, and that the operation gave up
	HasEnded  bool               // no period is left to open
	Owed      money.Minor        // on all its invoices
	Invoices  []*billing.Invoice // those that the operation concerned, as they stand now
	Overtaken []*billing.Invoice // those of them whose intent had taken money by the time it was to be canceled
	Repeated  bool               // the same request had been carried out before, and nothing was done

	Transfers     []billing.Transfer // that the operation recorded
	AlreadyBilled []billing.Event    // for each line of the edit that a payment adopted after a restore has billed
	ToBeIssued    []*billing.Invoice // after a resume or a restart: what the next run bills
	JumpAhead     money.Minor        // after a change: the price for which a run will hold it
}

// TotalsOf is what each result's invoices come to, by account.
func TotalsOf(results []Result) map[string]billing.Total {
	totals := make(map[string]billing.Total, len(results))
	for _, r := range results {
		totals[r.Terms.ID] = billing.TotalOf(r.Invoices)
	}
	return totals
}

// Preview returns what an operation would do, and changes nothing.
func (j *Job) Preview(ctx context.Context, op Operation) ([]Result, error) {
	o, err := j.prepare(ctx, op)
	if err != nil {
		return nil, err
	}
	err = j.Ledger.Preview(ctx, o.work)
	return o.results, err
}

// Operate applies an edit, and then cancels at Stripe the intents that it has made obsolete. What the edit asked
// for is committed first, so if that second part fails, the next run completes it; the results are then
// returned beside the error.
//
// If Stripe shows that an invoice was paid before its intent could be canceled, the results have it as paid.
func (j *Job) Operate(ctx context.Context, op Operation) ([]Result, error) {
	o, err := j.prepare(ctx, op)
	if err != nil {
		return nil, err
	}
	if err := j.adoptBefore(ctx, op.Edit); err != nil {
		return nil, err
	}
	if err := j.Ledger.Preview(ctx, o.work); err != nil {
		return nil, err
	}
	s := &session{Job: j, asOf: o.work.Pass.AsOf}
	var unreachable error
	if len(o.pendingCancels) > 0 {
		unreachable = s.connect(ctx)
		// A missing or wrong key refuses every edit but a cancellation: a subscription must not go on being
		// billed for want of a key.
		if _, isCancel := op.Edit.(billing.Cancel); OutcomeOf(unreachable) == ledger.Refused && !isCancel {
			return nil, unreachable
		}
		if s.stripe != nil {
			defer s.stripe.Close()
		}
	}

	var results []Result
	err = s.record(ctx, purpose{command: op.Edit.Command(), scope: o.fingerprint}, func(ctx context.Context) error {
		if err := s.run.Edit(ctx, o.work); err != nil {
			return err
		}
		results = o.results
		err := o.cancelIntents(ctx, s, unreachable)
		return cmp.Or(err, report(op.Report, results))
	})
	return results, err
}

func (o *operation) cancelIntents(ctx context.Context, s *session, unreachable error) error {
	if len(o.pendingCancels) == 0 {
		return nil
	}
	err := s.leased(ctx, func(ctx context.Context, s *session) error {
		return s.finishPendingCancels(ctx, o.pendingCancels, unreachable)
	})
	return cmp.Or(err, o.refresh(ctx, s.Ledger, o.pendingCancels))
}

func report(to func([]Result) error, results []Result) error {
	if to == nil {
		return nil
	}
	if err := to(results); err != nil {
		return fmt.Errorf("the change is made, and running the command again is safe, but its output is lost: %w", err)
	}
	return nil
}

// cancelPatience is how long an edit waits for a look at Stripe if, like a cancellation, it has to work without one.
const cancelPatience = 10 * time.Second

// adoptBefore takes in the payments that a restore may have lost, if the edit depends on what has been paid.
// Without them a proration would settle a period that is missing, a cancellation would void one that is paid, and an
// invoice that is issued at once would take credit that is spent, or give an old number a new day of issue.
func (j *Job) adoptBefore(ctx context.Context, edit billing.Edit) error {
	if billing.SettlesBilledDays(edit) {
		if err := j.adoptIfHalted(ctx, edit.Command()); err != nil {
			return fmt.Errorf("while billing is halted, a proration first looks at Stripe for lost payments: %w", err)
		}
		return nil
	}
	_, cancels := edit.(billing.Cancel)
	_, charges := edit.(billing.Charge)
	adjust, _ := edit.(billing.Adjust)
	if (cancels || charges || adjust.InvoiceNow) && j.Stripe.Key != "" {
		ctx, cancel := context.WithTimeout(ctx, cancelPatience)
		defer cancel()
		if err := j.adoptIfHalted(ctx, edit.Command()); err != nil {
			j.Log.Warn("look for lost payments", "error", err)
		}
	}
	return nil
}

func (j *Job) adoptIfHalted(ctx context.Context, command string) error {
	state, err := j.Ledger.State(ctx)
	if err != nil || !state.Halted() || state.Account == "" {
		return err
	}
	p := purpose{command: command, access: stripeclient.Read}
	return j.inSession(ctx, p, func(ctx context.Context, s *session) error {
		if err := s.catchUp(ctx); err != nil {
			return err
		}
		return s.recover(ctx, true)
	})
}

// connect gives the session a client that can cancel intents, if the key is the ledger's.
func (s *session) connect(ctx context.Context) (err error) {
	s.stripe, err = stripeclient.New(s.Stripe, stripeclient.CancelIntents)
	if err != nil {
		return fmt.Errorf("an open payment has to be canceled at Stripe: %w", err)
	}
	_, err = s.identify(ctx, stripeclient.CancelIntents)
	if err != nil {
		s.stripe.Close()
		s.stripe = nil
	}
	return err
}

func (s *session) finishPendingCancels(ctx context.Context, ids []string, unreachable error) (err error) {
	s.state, err = s.Ledger.State(ctx)
	if err != nil {
		return err
	}
	unfinished, err := s.processNamed(ctx, ids, s.newPass(billing.ToCancel), true, func(*billing.Account) {})
	if err == nil && unfinished == 0 {
		return nil
	}
	const text = "the request is recorded, but Stripe has not confirmed that the open payment is canceled; " +
		"the next run sees to it"
	if cause := cmp.Or(err, unreachable); cause != nil {
		return fmt.Errorf("%s (%s)", text, cause.Error())
	}
	return errors.New(text)
}

// operation collects what an edit does to each account.
type operation struct {
	Operation
	work        ledger.Work
	fingerprint string
	committedAt time.Time // of the same command, if that never reported success

	pricedPer      string // the interval that the edit's amount is for, in the accounts so far
	results        []Result
	pendingCancels []string // accounts that have intents to cancel
}

// prepare is newOperation for a command that may repeat an unfinished one.
func (j *Job) prepare(ctx context.Context, op Operation) (o *operation, err error) {
	if named, ok := op.Edit.(billing.SelfNamed); ok && op.RequestID == "" {
		op.RequestID = named.RequestID()
	}
	o = j.newOperation(op)
	o.fingerprint, err = billing.Fingerprint(op.Edit, op.Accounts)
	if err != nil {
		return nil, billing.Refuse("%w", err)
	}
	if op.RequestID == "" {
		o.committedAt, err = j.Ledger.LeftUnfinished(ctx, op.Edit.Command(), o.fingerprint, op.Accounts)
	}
	return o, err
}

func (j *Job) newOperation(op Operation) *operation {
	o := &operation{Operation: op}
	_, isCharge := op.Edit.(billing.Charge)
	o.work = ledger.Work{
		Accounts:  op.Accounts,
		Pass:      billing.Pass{Rules: j.Rules, AsOf: j.Ledger.Now()},
		Reach:     billing.ReachOf(op.Edit, op.RequestID),
		RequestID: op.RequestID,
		MayCreate: isCharge,
		Begin:     o.reset,
		Apply:     o.apply,
	}
	return o
}

func (o *operation) reset() {
	o.results = nil
	o.pendingCancels = nil
}

func (o *operation) apply(a *billing.Account) error {
	if err := o.checkAmountFits(a); err != nil {
		return err
	}
	waiting := a.Waiting()
	applied, err := o.applyOnce(a)
	if err != nil {
		return err
	}
	result := Result{Invoices: applied.Invoices, Repeated: applied.Repeated, Forgone: forgone(a, waiting)}
	result.describe(a)
	result.Transfers = a.Transfers
	for _, e := range a.Events {
		if e.Type == billing.LineAlreadyBilled {
			result.AlreadyBilled = append(result.AlreadyBilled, e)
		}
	}
	switch edit := o.Edit.(type) {
	case billing.Resume:
		result.ToBeIssued = a.ToBeIssued()
	case billing.Change:
		result.JumpAhead = a.JumpAhead(o.work.Pass.AsOf)
		if edit.Restart {
			result.ToBeIssued = a.ToBeIssued()
		}
	}
	o.results = append(o.results, result)
	if a.HasIntentsToCancel() && (len(applied.Invoices) > 0 || applied.Repeated || a.Status == pricing.Canceled) {
		o.pendingCancels = append(o.pendingCancels, a.ID)
	}
	return nil
}

// checkAmountFits refuses one --amount for accounts that would read it differently: 5 dollars and 5 yen cannot both
// be meant, nor can 14 a month and 14 a year.
func (o *operation) checkAmountFits(a *billing.Account) error {
	per := a.PricedPer(o.Edit, o.work.Pass.AsOf)
	switch {
	case len(o.results) == 0:
		o.pricedPer = per
	case billing.TypesAmountFor(o.Edit) && o.results[0].Terms.Currency != a.Currency:
		const text = "it is billed in %s and others in %s, and --amount cannot be both"
		return fmt.Errorf(text, a.Currency.Code(), o.results[0].Terms.Currency.Code())
	case per != o.pricedPer:
		const text = "it is billed every %s and others every %s, and --amount cannot be the price of both: " +
			"`biller subscription list --interval` tells them apart"
		return fmt.Errorf(text, per, o.pricedPer)
	}
	return nil
}

func (o *operation) applyOnce(a *billing.Account) (billing.Applied, error) {
	now := o.work.Pass.AsOf
	if !o.committedAt.IsZero() {
		repeated, err := a.IsRepeat(o.Edit, o.committedAt, now)
		if repeated || err != nil {
			return billing.Applied{Repeated: repeated}, err
		}
	}
	return a.Apply(o.Edit, o.RequestID, now)
}

// forgone adds up what an edit has just given up: those of the lines that waited before it that are now voided,
// and any amount too small to charge that it wrote off.
func forgone(a *billing.Account, waited []*billing.Line) (sum money.Minor) {
	for _, line := range waited {
		if !line.VoidedAt.IsZero() {
			sum += line.Amount
		}
	}
	for _, entry := range a.BalanceEntries {
		if entry.Cause == billing.WrittenOff && entry.Amount < 0 {
			sum -= entry.Amount
		}
	}
	return sum
}

// describe fills in how the account stands.
func (r *Result) describe(a *billing.Account) {
	r.Terms = a.Terms
	r.Holds = a.Holds
	r.Scheduled = a.ScheduledChanges()
	r.Unbilled = a.Unbilled()
	r.HasEnded = a.HasEnded()
	r.Owed = 0
	for _, inv := range a.Owed() {
		r.Owed += inv.Amount
	}
}

// refresh reloads the results for the given accounts, which Stripe's answers may have changed since the edit.
func (o *operation) refresh(ctx context.Context, l *ledger.Ledger, ids []string) error {
	work := ledger.Work{Accounts: ids, Pass: o.work.Pass}
	byID := map[string]*Result{}
	for i, r := range o.results {
		byID[r.Terms.ID] = &o.results[i]
		for _, inv := range r.Invoices {
			work.Reach.Since = min(inv.DueOn, cmp.Or(work.Reach.Since, inv.DueOn))
		}
	}
	work.Apply = func(a *billing.Account) error {
		result := byID[a.ID]
		fresh := *result
		fresh.describe(a)
		fresh.Invoices = nil
		for _, was := range result.Invoices {
			inv := cmp.Or(a.Invoice(was.Name), was)
			fresh.Invoices = append(fresh.Invoices, inv)
			if inv.IntentID != "" && inv.IntentID == was.IntentID && inv.TookMoney() && !was.TookMoney() {
				fresh.Overtaken = append(fresh.Overtaken, inv)
			}
		}
		*result = fresh
		return nil
	}
	return l.Preview(ctx, work)
}
