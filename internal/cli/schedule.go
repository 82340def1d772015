package cli

import (
	"cmp"
	"context"

	"biller/job"
	"biller/ledger"
)

// runOnSchedule refuses wrong settings at the start. After that only a signal ends it.
func (a *app) runOnSchedule(ctx context.Context, o *runOptions) error {
	schedule, err := job.ParseSchedule(o.schedule, a.zone, a.now)
	if err != nil {
		return err
	}
	l, err := a.connect(shortStatements)
	if err != nil {
		return err
	}
	d, err := a.newDeliverer(l)
	if err != nil {
		return err
	}
	// A person who starts a schedule at a terminal wants to see its ticks, though not every payment.
	log := newLogger(a.logs, cmp.Or(a.logLevel, "info"))
	_, err = a.nextJob(ctx, l)
	if job.OutcomeOf(err) == ledger.Refused {
		return err
	}
	if err != nil {
		log.Warn("the database does not answer; each tick tries again", "error", err)
	}
	if o.listen != "" {
		if err := a.listen(o.listen, l, log); err != nil {
			return err
		}
	}
	return schedule.Each(ctx, log, func(ctx context.Context) error {
		defer a.exportAfterRun(ctx, &o.export, l)
		j, err := a.nextJob(ctx, l)
		if err != nil {
			return err
		}
		// The secrets' files and the templates may have changed, and a mistake in them must not stop billing.
		if fresh, err := a.newDeliverer(l); err != nil {
			log.Warn("deliveries keep their earlier settings", "error", err)
		} else {
			d = fresh
		}
		return a.runOnce(ctx, j, d, o)
	})
}

// nextJob returns the job for one tick. It checks again what can change while the process stays up: the key's
// file and the schema.
func (a *app) nextJob(ctx context.Context, l *ledger.Ledger) (j *job.Job, err error) {
	j = a.newJob(l)
	j.Stripe.Key, err = a.readKey()
	if err != nil {
		return nil, err
	}
	if err := j.Check(); err != nil {
		return nil, err
	}
	if err := l.CheckSchema(ctx); err != nil {
		return nil, err
	}
	state, err := l.State(ctx)
	if err != nil {
		return nil, err
	}
	return j, state.Fits("", j.Stripe.Key.Live())
}
