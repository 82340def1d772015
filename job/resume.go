package job

import (
	"cmp"
	"context"
	"fmt"

	"biller/internal/calendar"
	"biller/ledger"
)

// Resume ends a halt, and returns it. restored says that the ledger may have lost rows that left no trace at Stripe.
//
// Only a reconciliation learns of the disputes, refunds and returned debits that a restore has lost. So a ledger that
// has moved or lost rows is reconciled first, unless it has been. If that finds lost payments of which the operator
// has not been told, billing stays halted.
func (j *Job) Resume(ctx context.Context, restored bool, keptTokens []string) (ended ledger.Resumed, err error) {
	unreconciled := j.Ledger.RequireReconciled(ctx)
	if OutcomeOf(unreconciled) == ledger.Refused && j.Stripe.Key != "" {
		unreconciled = j.reconcileToResume(ctx)
	}
	if unreconciled != nil {
		return ended, unreconciled
	}
	return j.Ledger.Resume(ctx, restored, keptTokens...)
}

func (j *Job) reconcileToResume(ctx context.Context) error {
	before, err := j.Ledger.State(ctx)
	if err != nil {
		return err
	}
	reconciled, failure := j.Reconcile(ctx, calendar.Window{})
	if reconciled.Halt.Halted() && reconciled.Halt.Cause != before.Cause {
		return reconciled.Halt.Err()
	}
	// Exceptions that it has opened are for finance, and keep nobody from being billed.
	if err := j.Ledger.RequireReconciled(ctx); err != nil {
		return fmt.Errorf("reconcile before resuming: %w", cmp.Or(failure, err))
	}
	return nil
}
