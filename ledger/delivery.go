package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// Channel is a way in which events leave the ledger.
type Channel string

// The channels.
const (
	Webhooks Channel = "webhook"
	Mail     Channel = "mail"
)

// Channels lists them all.
var Channels = []Channel{Webhooks, Mail}

// DeliveryState is how a delivery stands.
type DeliveryState string

// The states. One that is DeliveryDone has no row.
const (
	DeliveryWaiting DeliveryState = "waiting"
	DeliveryFailed  DeliveryState = "failed"
	DeliveryDropped DeliveryState = "dropped"
	DeliveryDone    DeliveryState = "done"
)

// Delivery is one event on its way through a channel.
type Delivery struct {
	EventID       int64         `db:"event_id"`
	State         DeliveryState `db:"state"`
	Attempts      int           `db:"attempts"`
	FirstFailedAt time.Time     `db:"first_failed_at"`
	NextAt        time.Time     `db:"next_at"`
	AwaitsResume  bool          `db:"awaits_resume"`
	Problem       string        `db:"problem"`
}

var deliveryColumns = table.ColumnsOf[Delivery]()

// DeliveryClaim is some deliveries that no other process takes for a while.
type DeliveryClaim struct {
	Deliveries []*Delivery
	State      State // the ledger's, as they were claimed

	channel Channel
	id      string
}

// DeliveryLease is how long a claim lasts, and so how long a killed process keeps its deliveries back.
const DeliveryLease = 2 * time.Minute

const (
	queuePage   = 10_000 // events in a transaction
	keepDropped = 30 * 24 * time.Hour
)

// MayDeliver refuses while the ledger is a copy or has lost rows: it would repeat what the original has sent.
func (s State) MayDeliver() error {
	if s.Moved || s.Cause == ByLostRows {
		return s.Err()
	}
	return nil
}

// OpenChannel returns the last event that a channel has read. One that is new passes over all that was recorded
// before the caller began, which was some time ago.
func (l *Ledger) OpenChannel(ctx context.Context, c Channel, ago time.Duration) (after int64, err error) {
	err = l.write(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			INSERT INTO delivery_channels (channel, after_event)
			SELECT $1, coalesce(
				(SELECT id FROM events WHERE recorded_at < now() - make_interval(secs => $2) ORDER BY id DESC LIMIT 1),
				0
			)
			WHERE NOT EXISTS (SELECT FROM delivery_channels WHERE channel = $1)
			ON CONFLICT DO NOTHING`, c, ago.Seconds())
		if err != nil {
			return err
		}
		return tx.Get(&after, `SELECT after_event FROM delivery_channels WHERE channel = $1`, c)
	})
	return after, err
}

// QueueDeliveries gives a channel the events up to horizon, before which none may still appear. If types is not nil,
// it takes only those, and of the changes to subscriptions only those of the price.
func (l *Ledger) QueueDeliveries(ctx context.Context, c Channel, horizon int64, types []billing.EventType) error {
	for after := int64(0); after < horizon; {
		err := l.write(ctx, func(tx *sqlx.Tx) error {
			err := tx.Get(&after, `SELECT after_event FROM delivery_channels WHERE channel = $1 FOR UPDATE`, c)
			if err != nil || after >= horizon {
				return err
			}
			until := min(horizon, after+queuePage)
			_, err = tx.Exec(`
				WITH queued AS (
					INSERT INTO deliveries (channel, event_id, queued_at)
					SELECT $1, id, (SELECT biller_now())
					FROM events
					WHERE id > $2 AND id <= $3
						AND ($4::text[] IS NULL OR type = ANY ($4) AND (changes IS NULL OR changes ?| $6))
					ON CONFLICT DO NOTHING
				),
				pruned AS (DELETE FROM deliveries WHERE channel = $1 AND state = 'dropped' AND queued_at < $5)
				UPDATE delivery_channels SET after_event = $3 WHERE channel = $1`,
				c, after, until, pq.Array(types), l.Now().Add(-keepDropped), pq.StringArray(billing.PriceTerms))
			after = until
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ClaimDeliveries takes up to n deliveries whose turn had come by asOf. Those that have not been tried go first, so
// that none waits behind one that always fails.
func (l *Ledger) ClaimDeliveries(ctx context.Context, c Channel, asOf time.Time, n int) (*DeliveryClaim, error) {
	claim := &DeliveryClaim{channel: c, id: uuid.NewString()}
	return claim, l.write(ctx, func(tx *sqlx.Tx) (err error) {
		claim.State, err = ReadState(tx)
		if err := errors.Join(err, claim.State.MayDeliver()); err != nil {
			return err
		}
		if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
			return err
		}
		return tx.Select(&claim.Deliveries, `
			WITH claimed AS (
				UPDATE deliveries
				SET claim = $4, claimed_until = now() + make_interval(secs => $5)
				WHERE channel = $1 AND event_id = ANY (ARRAY(
					SELECT event_id
					FROM deliveries
					WHERE channel = $1 AND state = 'waiting' AND next_at <= $2
						AND (claimed_until IS NULL OR claimed_until < now())
						AND NOT (awaits_resume AND $6)
					ORDER BY next_at, event_id
					LIMIT $3
					FOR UPDATE SKIP LOCKED
				))
				RETURNING *
			)
			SELECT `+deliveryColumns.SelectFrom("d", nil)+` FROM claimed d ORDER BY event_id`,
			c, asOf, n, claim.id, DeliveryLease.Seconds(), claim.State.Halted())
	})
}

// SettleDeliveries stores how a claim's deliveries stand now, and gives them back. It leaves alone any that another
// process has claimed since, unless it has been sent.
func (l *Ledger) SettleDeliveries(ctx context.Context, claim *DeliveryClaim) error {
	var done []int64
	var rest []*Delivery
	for _, d := range claim.Deliveries {
		if d.State == DeliveryDone {
			done = append(done, d.EventID)
		} else {
			rest = append(rest, d)
		}
	}
	return l.writeIdempotent(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
			return err
		}
		const remove = `DELETE FROM deliveries WHERE channel = $1 AND event_id = ANY ($2)`
		if _, err := tx.Exec(remove, claim.channel, pq.Int64Array(done)); err != nil {
			return err
		}
		for _, d := range rest {
			_, err := tx.Exec(`
				UPDATE deliveries
				SET state = $4, attempts = $5, first_failed_at = CASE WHEN $5 > 0 THEN $6::timestamptz END,
					next_at = $7, awaits_resume = $8, problem = nullif($9, ''), claim = NULL, claimed_until = NULL
				WHERE channel = $1 AND event_id = $2 AND claim = $3`,
				claim.channel, d.EventID, claim.id,
				d.State, d.Attempts, d.FirstFailedAt, d.NextAt, d.AwaitsResume, d.Problem)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// DeliverySelection names deliveries. An empty field takes all.
type DeliverySelection struct {
	Channels []Channel
	States   []DeliveryState
	Events   []int64
}

// IsSelected is the selection as a condition on deliveries d. Its parameters are $1 to $3, from Arguments.
const IsSelected = `($1::text[] IS NULL OR d.channel = ANY ($1)) AND ($2::text[] IS NULL OR d.state = ANY ($2))
	AND ($3::bigint[] IS NULL OR d.event_id = ANY ($3))`

// Arguments are the parameters of IsSelected.
func (s DeliverySelection) Arguments() []any {
	return []any{pq.Array(s.Channels), pq.Array(s.States), pq.Int64Array(s.Events)}
}

// RequeueDeliveries has deliveries tried at once, with their backoff begun anew. It returns how many there are.
func (l *Ledger) RequeueDeliveries(ctx context.Context, s DeliverySelection, dryRun bool) (int, error) {
	return l.changeDeliveries(ctx, s, dryRun, `
		UPDATE deliveries d
		SET state = 'waiting', attempts = 0, first_failed_at = NULL, next_at = 'epoch', queued_at = biller_now()`)
}

// DropDeliveries gives deliveries up, and returns how many there are.
func (l *Ledger) DropDeliveries(ctx context.Context, s DeliverySelection, dryRun bool) (int, error) {
	return l.changeDeliveries(ctx, s, dryRun, `
		UPDATE deliveries d
		SET state = 'dropped', problem = 'given up by ' || current_setting('biller.author'), claim = NULL,
			claimed_until = NULL, queued_at = biller_now()`)
}

func (l *Ledger) changeDeliveries(
	ctx context.Context, s DeliverySelection, dryRun bool, update string,
) (n int, err error) {
	if dryRun {
		err = l.Read(ctx, func(tx *sqlx.Tx) error {
			return tx.Get(&n, `SELECT count(*) FROM deliveries d WHERE `+IsSelected, s.Arguments()...)
		})
		return n, err
	}
	err = l.write(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&n, `
			WITH changed AS (`+update+` WHERE `+IsSelected+` RETURNING 1)
			SELECT count(*) FROM changed`, s.Arguments()...)
	})
	return n, err
}

// ForgetChannel removes a channel's place in the trail and its deliveries, and returns how many those are.
func (l *Ledger) ForgetChannel(ctx context.Context, c Channel, dryRun bool) (int, error) {
	if !dryRun {
		err := l.writeIdempotent(ctx, func(tx *sqlx.Tx) error {
			_, err := tx.Exec(`DELETE FROM delivery_channels WHERE channel = $1`, c)
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return l.changeDeliveries(ctx, DeliverySelection{Channels: []Channel{c}}, dryRun, `DELETE FROM deliveries d`)
}
