package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"biller/internal/notify"
	"biller/ledger"
	"biller/ledger/books"
)

const (
	// batchRounds is how many deliveries a batch has for each that may be in flight.
	batchRounds = 4
	// downAfter is how many deliveries in a row must get no answer for a pass to end.
	downAfter = 5
	// Once told to stop, a batch waits sendGrace for what is in flight, and settleGrace in all for the database.
	sendGrace   = 2 * time.Second
	settleGrace = 5 * time.Second
)

// sendAll claims and sends batches until none is left, or the receiver is found to be down.
func (c *courier) sendAll(ctx context.Context) error {
	if c.Channel == ledger.Mail {
		defer c.Mailer.Rest()
		// Until its first run, a ledger does not know whether it is live, and so whom it may mail.
		state, err := c.Ledger.State(ctx)
		if err != nil || state.Account == "" && c.Mailer.Redirect == "" {
			return err
		}
	}
	c.unanswered = 0
	asOf := c.Ledger.Now()
	for {
		claim, err := c.Ledger.ClaimDeliveries(ctx, c.Channel, asOf, batchRounds*c.concurrency)
		if err != nil || len(claim.Deliveries) == 0 {
			return causeOr(ctx, err)
		}
		if err := c.sendBatch(ctx, claim); err != nil {
			return err
		}
		if c.isDown() {
			return c.lastError
		}
	}
}

// isDown is true once several deliveries in a row have had no answer. One alone may be at fault itself.
func (c *courier) isDown() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unanswered >= downAfter
}

// sendBatch has no transaction open while it sends. What it does not get to is given back as it was.
func (c *courier) sendBatch(ctx context.Context, claim *ledger.DeliveryClaim) error {
	settling, cancel := outlast(ctx, settleGrace)
	defer cancel()
	var ids []int64
	byID := map[int64]*ledger.Delivery{}
	for _, d := range claim.Deliveries {
		ids = append(ids, d.EventID)
		byID[d.EventID] = d
	}
	entries, err := books.Of(c.Ledger).EventsByID(ctx, ids)

	// Nothing may still be in flight when the claim lapses.
	starting, stopStarting := context.WithTimeout(ctx, ledger.DeliveryLease/2)
	defer stopStarting()
	sending, endSending := outlast(starting, sendGrace)
	defer endSending()
	var group errgroup.Group
	group.SetLimit(c.concurrency)
	for _, e := range entries {
		group.Go(func() error {
			if starting.Err() == nil {
				c.try(sending, byID[e.Cursor.ID], &e, claim.State)
			}
			if c.isDown() {
				stopStarting() // so that those which began after the first timeouts do not wait for their own
			}
			return nil
		})
	}
	_ = group.Wait()
	return errors.Join(err, c.Ledger.SettleDeliveries(settling, claim))
}

// try does not count a failure that comes of being told to stop.
func (c *courier) try(ctx context.Context, d *ledger.Delivery, e *books.Entry, state ledger.State) {
	err := Safely(func() error { return c.send(ctx, e, state) })
	if err == nil || ctx.Err() == nil {
		c.note(d, e, err, state)
	}
}

// note works out how a delivery stands after a try.
func (c *courier) note(d *ledger.Delivery, e *books.Entry, err error, state ledger.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		d.Problem, _, _ = strings.Cut(strings.ToValidUTF8(strings.ReplaceAll(err.Error(), "\x00", " "), "?"), "\n")
	}
	d.AwaitsResume = errors.Is(err, notify.ErrAwaitsNumber) && state.Halted()
	_, isDropped := errors.AsType[notify.Dropped](err)
	switch {
	case err == nil:
		d.State = ledger.DeliveryDone
		c.Sent++
		c.unanswered = 0
	case errors.Is(err, notify.ErrNoMail):
		d.State = ledger.DeliveryDone
	case isDropped:
		d.State = ledger.DeliveryDropped
		c.Dropped++
		c.log.Info("dropped", "event", e.Cursor.String(), "type", e.Type, "why", d.Problem)
	case d.AwaitsResume:
	default:
		c.noteFailure(d, err)
		c.log.Warn("not delivered", "event", e.Cursor.String(), "type", e.Type, "state", d.State, "error", err)
	}
}

func (c *courier) noteFailure(d *ledger.Delivery, err error) {
	if errors.Is(err, notify.ErrUnreachable) {
		c.lastError = err
		c.unanswered++
	} else {
		c.unanswered = 0
	}
	now := c.Ledger.Now()
	d.Attempts++
	if d.Attempts == 1 {
		d.FirstFailedAt = now
	}
	next := notify.NextTry(d.Attempts, d.FirstFailedAt, now)
	if next.IsZero() || errors.Is(err, notify.ErrRefused) {
		d.State = ledger.DeliveryFailed
		c.Failed++
		return
	}
	d.NextAt = next
	c.Retrying++
}

// post names a webhook by its event's cursor, which no other event has, even after a restore.
func (d *Deliverer) post(ctx context.Context, e *books.Entry, _ ledger.State) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return d.Webhook.Send(ctx, "evt_"+e.Cursor.String(), body)
}

func (d *Deliverer) mail(ctx context.Context, e *books.Entry, state ledger.State) error {
	facts, err := books.Of(d.Ledger).Under(d.Rules).MailFacts(ctx, e)
	if err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	facts.Live = state.Live
	return d.Mailer.Send(ctx, facts)
}
