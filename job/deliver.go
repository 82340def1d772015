package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"biller/internal/billing"
	"biller/internal/notify"
	"biller/ledger"
	"biller/ledger/books"
)

const (
	// horizonPatience is how long a pass waits for a transaction that may hold an earlier event.
	horizonPatience = 2 * time.Second
	// idleWait is the least time from the start of one pass to that of the next. downWait is the pause after one that
	// found its receiver or the ledger down.
	idleWait = time.Second
	downWait = 30 * time.Second
)

// Deliverer sends the event trail out as webhooks and mail, each at least once. Any number of processes may do so at
// a time. With neither a Webhook nor a Mailer, it does nothing and reads nothing.
type Deliverer struct {
	Ledger  *ledger.Ledger
	Rules   billing.Rules
	Log     *slog.Logger
	Webhook *notify.Webhook
	Mailer  *notify.Mailer
}

// Delivered is what came of one channel's deliveries.
type Delivered struct {
	Channel  ledger.Channel `json:"channel"`
	Sent     int            `json:"sent"`
	Retrying int            `json:"retrying"` // failed, and will be tried again
	Failed   int            `json:"failed"`   // for good
	Dropped  int            `json:"dropped"`
}

// IsSet reports whether there is a channel to deliver through.
func (d *Deliverer) IsSet() bool { return d.Webhook != nil || d.Mailer != nil }

// Deliver sends what waits. It is an error if anything that it tried did not get through.
func (d *Deliverer) Deliver(ctx context.Context) ([]Delivered, error) {
	couriers := d.couriers()
	results := make([]Delivered, len(couriers))
	errs := make([]error, len(couriers))
	var group sync.WaitGroup
	for i, c := range couriers {
		group.Go(func() {
			errs[i] = c.pass(ctx)
			results[i] = c.Delivered
			if n := c.Retrying + c.Failed; errs[i] == nil && n > 0 {
				errs[i] = fmt.Errorf("%s: %d did not get through: `biller deliver list` says why", c.Channel, n)
			}
		})
	}
	group.Wait()
	return results, errors.Join(errs...)
}

// Serve delivers until ctx ends, and returns within five seconds of that. It logs what goes wrong, and goes on.
func (d *Deliverer) Serve(ctx context.Context) {
	var group sync.WaitGroup
	for _, c := range d.couriers() {
		group.Go(func() { c.repeat(ctx, nil) })
	}
	group.Wait()
}

// Accompany delivers beside the job's next run, from when that has caught up with Stripe and so knows whether rows
// were lost. Call finish after the run: it sends what is left, for a time at most. Nothing here can fail the run.
func (d *Deliverer) Accompany(ctx context.Context, j *Job) (finish func(within time.Duration)) {
	couriers := d.couriers()
	for _, c := range couriers {
		// A new channel takes its place in the trail now, in case the run is killed. Its first pass tries again.
		opening, cancel := context.WithTimeout(ctx, 5*time.Second)
		_, _ = c.open(opening)
		cancel()
	}
	ctx, stop := context.WithCancel(ctx)
	runEnded := make(chan struct{})
	var group sync.WaitGroup
	begin := sync.OnceFunc(func() {
		for _, c := range couriers {
			group.Go(func() { c.repeat(ctx, runEnded) })
		}
	})
	j.caughtUp = begin
	return func(within time.Duration) {
		defer stop()
		timer := time.AfterFunc(within, func() {
			if d.IsSet() {
				d.Log.Warn("the time for deliveries is up, and the rest wait for the next run", "after", within)
			}
			stop()
		})
		defer timer.Stop()
		close(runEnded)
		begin()
		group.Wait()
		for _, c := range couriers {
			if c.Delivered != (Delivered{Channel: c.Channel}) {
				c.log.Info("delivered",
					"sent", c.Sent, "retrying", c.Retrying, "failed", c.Failed, "dropped", c.Dropped)
			}
		}
	}
}

// courier works on one channel, a pass at a time.
type courier struct {
	*Deliverer
	Delivered
	log         *slog.Logger
	began       time.Time
	concurrency int
	types       []billing.EventType // nil for all
	send        func(context.Context, *books.Entry, ledger.State) error

	mu         sync.Mutex // guards Delivered and these, while a batch is being sent
	unanswered int        // deliveries in a row
	lastError  error
}

func (d *Deliverer) couriers() (couriers []*courier) {
	if d.Webhook != nil {
		c := &courier{concurrency: notify.WebhookConcurrency, send: d.post}
		c.Channel = ledger.Webhooks
		couriers = append(couriers, c)
	}
	if d.Mailer != nil {
		c := &courier{concurrency: notify.MailConcurrency, send: d.mail, types: notify.MailedEvents()}
		c.Channel = ledger.Mail
		couriers = append(couriers, c)
	}
	for _, c := range couriers {
		c.Deliverer = d
		c.log = d.Log.With("channel", c.Channel)
		c.began = time.Now()
	}
	return couriers
}

// repeat makes passes until ctx ends, or until one that began after last was closed. It makes no last pass for a
// receiver that it has just found down.
func (c *courier) repeat(ctx context.Context, last <-chan struct{}) {
	for ctx.Err() == nil {
		isLast := isClosed(last)
		began := time.Now()
		err := c.pass(ctx)
		wait := idleWait - time.Since(began) // events have been gathering while it sent
		if err != nil && ctx.Err() == nil {
			c.log.Warn("deliveries wait", "error", err)
			if !errors.Is(err, errOpenTransaction) {
				wait = downWait
			}
		}
		if isLast {
			return
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		case <-last:
			if errors.Is(err, notify.ErrUnreachable) {
				return
			}
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// pass queues the new events, and sends all whose turn has come.
func (c *courier) pass(ctx context.Context) error {
	err := Safely(func() error {
		queueErr := c.queue(ctx)
		if queueErr != nil && !errors.Is(queueErr, errOpenTransaction) {
			return queueErr
		}
		if err := c.sendAll(ctx); err != nil {
			return err
		}
		return queueErr
	})
	if err != nil {
		return fmt.Errorf("%s: %w", c.Channel, err)
	}
	return nil
}

func (c *courier) open(ctx context.Context) (after int64, err error) {
	return c.Ledger.OpenChannel(ctx, c.Channel, time.Since(c.began))
}

var errOpenTransaction = errors.New("the latest events wait for an open transaction, which may hold an earlier one")

func (c *courier) queue(ctx context.Context) error {
	after, err := c.open(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	horizon, err := books.Of(c.Ledger).Horizon(ctx, books.Cursor{ID: after}, func(pids []int64) error {
		if time.Since(began) < horizonPatience {
			return nil
		}
		return fmt.Errorf("%w (PostgreSQL's processes %v)", errOpenTransaction, pids)
	})
	if err != nil || horizon.ID == after {
		return err
	}
	return c.Ledger.QueueDeliveries(ctx, c.Channel, horizon.ID, c.types)
}
