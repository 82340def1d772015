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
	Report func(*Results) error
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

	CancelsIntent bool // the edit left an intent to be canceled at Stripe

	Transfers     []billing.Transfer // that the operation recorded
	AlreadyBilled []billing.Event    // for each line of the edit that a payment adopted after a restore has billed
	ToBeIssued    []*billing.Invoice // after a resume or a restart: what the next run bills
	JumpAhead     money.Minor        // after a change: the price for which a run will hold it
}

// Preview returns what an operation on a few accounts would do, and changes nothing.
func (j *Job) Preview(ctx context.Context, op Operation) ([]Result, error) {
	var results Results
	err := j.PreviewInto(ctx, op, &results)
	return results.last, err
}

// PreviewInto is Preview for any number of accounts.
func (j *Job) PreviewInto(ctx context.Context, op Operation, results *Results) error {
	o, err := j.prepare(ctx, op)
	if err != nil {
		return err
	}
	o.results = results
	return j.Ledger.Preview(ctx, o.work)
}

// Operate applies an edit, and then cancels at Stripe the intents that it has made obsolete. What the edit asked
// for is committed first, so if that second part fails, the next run completes it; the results are then
// returned beside the error.
//
// If Stripe shows that an invoice was paid before its intent could be canceled, the results have it as paid.
func (j *Job) Operate(ctx context.Context, op Operation) ([]Result, error) {
	var results Results
	err := j.OperateInto(ctx, op, &results)
	return results.last, err
}

// OperateInto is Operate for any number of accounts. It leaves results empty unless the edit is committed.
func (j *Job) OperateInto(ctx context.Context, op Operation, results *Results) error {
	o, err := j.prepare(ctx, op)
	if err != nil {
		return err
	}
	if err := j.adoptBefore(ctx, op.Edit); err != nil {
		return err
	}
	if err := j.Ledger.Preview(ctx, o.work); err != nil {
		return err
	}
	s := &session{Job: j, asOf: o.work.Pass.AsOf}
	var unreachable error
	if o.cancelsIntents {
		unreachable = s.connect(ctx)
		// A missing or wrong key refuses every edit but a cancellation: a subscription must not go on being
		// billed for want of a key.
		if _, isCancel := op.Edit.(billing.Cancel); OutcomeOf(unreachable) == ledger.Refused && !isCancel {
			return unreachable
		}
		if s.stripe != nil {
			defer s.stripe.Close()
		}
	}

	o.results = results
	return s.record(ctx, purpose{command: op.Edit.Command(), scope: o.fingerprint}, func(ctx context.Context) error {
		if err := s.run.Edit(ctx, o.work); err != nil {
			results.reset()
			return err
		}
		err := o.cancelIntents(ctx, s, unreachable)
		return cmp.Or(err, report(op.Report, results))
	})
}

func (o *operation) cancelIntents(ctx context.Context, s *session, unreachable error) error {
	if !o.cancelsIntents {
		return nil
	}
	err := s.leased(ctx, func(ctx context.Context, s *session) error {
		return s.finishPendingCancels(ctx, o.results, unreachable)
	})
	refreshErr := o.results.eachPage(func(page []Result) (changed bool, err error) {
		ids := accountsThatCancel(page)
		return len(ids) > 0, o.refresh(ctx, s.Ledger, page, ids)
	})
	return cmp.Or(err, refreshErr)
}

func accountsThatCancel(page []Result) (ids []string) {
	for _, r := range page {
		if r.CancelsIntent {
			ids = append(ids, r.Terms.ID)
		}
	}
	return ids
}

func report(to func(*Results) error, results *Results) error {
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

func (s *session) finishPendingCancels(ctx context.Context, results *Results, unreachable error) (err error) {
	s.state, err = s.Ledger.State(ctx)
	if err != nil {
		return err
	}
	pass := s.newPass(billing.ToCancel)
	unfinished := 0
	err = results.eachPage(func(page []Result) (changed bool, err error) {
		left, err := s.processNamed(ctx, accountsThatCancel(page), pass, true, func(*billing.Account) {})
		unfinished += left
		return false, err
	})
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
