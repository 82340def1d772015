package cli

import (
	"context"
	"time"

	"biller/internal/billing"
	"biller/job"
	"biller/ledger"
)

// use says how a command uses the ledger.
type use struct {
	patience time.Duration // see ledger.Options
	dryRun   bool          // it changes nothing, so it may look at a live ledger at any time

	connections int // see ledger.Options
}

// shortStatements suits a command whose every statement is quick, so that a long silence means a stalled socket.
var shortStatements = use{patience: 20 * time.Second}

// wholeLedger suits a migration, which may rewrite years of history in one statement. A server that has gone is still
// noticed, by TCP's keep-alive.
var wholeLedger = use{patience: 24 * time.Hour}

func (a *app) ledgerOptions(u use) (ledger.Options, error) {
	if a.databaseURL == "" {
		return ledger.Options{}, billing.Refuse("set DATABASE_URL, or try `biller demo`, which needs no database")
	}
	if err := a.checkClock(); err != nil {
		return ledger.Options{}, err
	}
	return ledger.Options{
		URL:       a.databaseURL,
		Now:       a.now,
		Rehearsal: a.clock != "",
		Author:    a.author,
		Reason:    a.reason,
		Patience:  u.patience,

		Connections: u.connections,
	}, nil
}

// checkClock refuses --clock with a live key. It checks the key because a ledger does not know that it is live
// until its first run.
func (a *app) checkClock() error {
	if a.clock == "" || a.isDryRun {
		return nil
	}
	key, err := a.readKey()
	if err != nil || key == "" {
		return err
	}
	return job.CheckRehearsal(key)
}

// connect is openLedger without the checks, so it succeeds even while the database is down.
func (a *app) connect(u use) (*ledger.Ledger, error) {
	options, err := a.ledgerOptions(u)
	if err != nil {
		return nil, err
	}
	l, err := ledger.Connect(options)
	if err == nil {
		a.opened = append(a.opened, l)
	}
	return l, err
}

// openLedger opens a ledger that is closed when the command ends.
func (a *app) openLedger(ctx context.Context, u use) (*ledger.Ledger, error) {
	l, err := a.connect(u)
	if err != nil {
		return nil, err
	}
	if err := l.CheckSchema(ctx); err != nil {
		return nil, err
	}
	if !l.Rehearsal || u.dryRun {
		return l, nil
	}
	state, err := l.State(ctx)
	if err == nil && state.Live {
		err = billing.Refuse("--clock is for rehearsals, and this is a live ledger: only --dry-run takes it")
	}
	return l, err
}

// openJob opens the ledger, and reads the key if there is one.
func (a *app) openJob(ctx context.Context, u use) (*job.Job, error) {
	j := a.newJob(nil)
	var err error
	if !u.dryRun {
		j.Stripe.Key, err = a.readKey()
		if err != nil {
			return nil, err
		}
	}
	j.Ledger, err = a.openLedger(ctx, u)
	return j, err
}

// newJob returns a job without a Stripe key, which the caller sets.
func (a *app) newJob(l *ledger.Ledger) *job.Job {
	return &job.Job{
		Ledger:    l,
		Stripe:    a.stripe,
		Rules:     a.rules,
		DailyCaps: a.dailyCaps,
		Log:       a.log,
		Progress:  a.progress.report,
	}
}
