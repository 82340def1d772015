// Package job holds the work that needs both the ledger and Stripe: a billing run, a reconciliation
// and an operator's action. Start with Job.Run.
package job

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/ledger"
	"biller/stripeclient"
)

// Job is everything that stays the same from one run to the next. A run leaves nothing in it.
type Job struct {
	Ledger *ledger.Ledger
	Stripe stripeclient.Config
	Rules  billing.Rules
	Log    *slog.Logger

	// DailyCaps is nil if none were given, which a live key does not allow. Empty is an explicit none.
	DailyCaps money.Totals

	// Progress, if set, is told how far a stage of the work has come. total is 0 if it is not known.
	Progress func(stage string, done, total int)

	stallAfter time.Duration // if set, replaces the watchdog's limit
	caughtUp   func()        // if set, is called once a run knows whether the ledger has lost rows
}

func (j *Job) progress(stage string, done, total int) {
	if j.Progress != nil {
		j.Progress(stage, done, total)
	}
}

// NeedsPerson marks an error that will come again until someone has looked at its cause.
type NeedsPerson struct{ Err error }

func (e NeedsPerson) Error() string { return e.Err.Error() }
func (e NeedsPerson) Unwrap() error { return e.Err }

// OutcomeOf says what to do after an error.
func OutcomeOf(err error) ledger.Outcome {
	var halted *ledger.HaltedError
	switch {
	case err == nil:
		return ledger.Done
	case errors.As(err, &halted), errors.As(err, &NeedsPerson{}):
		return ledger.NeedsPerson
	case errors.As(err, &billing.Refusal{}):
		return ledger.Refused
	default:
		return ledger.Unfinished
	}
}

// Safely turns a panic into an error, so that it ends one run and not the process.
func Safely(fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return fn()
}
