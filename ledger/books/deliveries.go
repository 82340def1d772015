package books

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/ledger"
	"biller/ledger/internal/table"
)

// EventsByID returns the events that have these IDs, oldest first.
func (b Books) EventsByID(ctx context.Context, ids []int64) (entries []Entry, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		entries, err = selectEntries(tx, `WHERE e.id = ANY ($1) ORDER BY e.id`, pq.Int64Array(ids))
		return err
	})
	return entries, err
}

// ListedDelivery is a delivery that waits, has failed or was dropped.
type ListedDelivery struct {
	Event        Cursor               `db:"cursor"          json:"event"`
	Channel      ledger.Channel       `db:"channel"         json:"channel"`
	State        ledger.DeliveryState `db:"state"           json:"state"`
	Type         billing.EventType    `db:"type"            json:"type"`
	Subscription string               `db:"subscription_id" json:"subscription,omitempty"`
	Customer     string               `db:"customer"        json:"customer,omitempty"`
	Attempts     int                  `db:"attempts"        json:"attempts"`
	NextAt       time.Time            `db:"next_at"         json:"next_at,omitzero"` // zero if it is not backing off
	Problem      string               `db:"problem"         json:"problem,omitempty"`
}

// Deliveries visits up to limit deliveries, oldest first. The value that visit is given is reused.
func (b Books) Deliveries(
	ctx context.Context, s ledger.DeliverySelection, limit int, visit func(*ListedDelivery) error,
) error {
	return b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		return table.StreamRows(tx, visit, `
			SELECT e.id AS "cursor.id", e.recorded_at AS "cursor.recorded_at", d.channel, d.state, e.type, d.attempts,
				coalesce(e.subscription_id, '') AS subscription_id, coalesce(e.customer, '') AS customer,
				CASE WHEN d.state = 'waiting' AND d.next_at > 'epoch' THEN d.next_at ELSE `+never+` END AS next_at,
				coalesce(d.problem, '') AS problem
			FROM deliveries d
			JOIN events e ON e.id = d.event_id
			WHERE `+ledger.IsSelected+`
			ORDER BY d.event_id, d.channel
			LIMIT $4`, append(s.Arguments(), limit)...)
	})
}

// ChannelStatus is how a channel's deliveries stand. Each count stops at countExactly.
type ChannelStatus struct {
	Channel ledger.Channel `db:"channel" json:"channel"`
	Unread  int            `db:"unread"  json:"unread"` // events that it has not looked at yet
	Waiting int            `db:"waiting" json:"waiting"`
	Failed  int            `db:"failed"  json:"failed"`
	Dropped int            `db:"dropped" json:"dropped"`
	Since   time.Time      `db:"since"   json:"since,omitzero"` // of the oldest that is unread or waits
}

// Channels returns the channels that have been used.
func (b Books) Channels(ctx context.Context) (channels []ChannelStatus, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		channels, err = readChannels(tx)
		return err
	})
	return channels, err
}

func (s *Status) readDeliveries(tx *sqlx.Tx) (err error) {
	s.Deliveries, err = readChannels(tx)
	return err
}

func readChannels(tx *sqlx.Tx) (channels []ChannelStatus, err error) {
	count := func(state string) string {
		return `(SELECT count(*) FROM (
			SELECT FROM deliveries WHERE channel = c.channel AND state = '` + state + `' LIMIT $1
		) first) AS ` + state
	}
	err = tx.Select(&channels, `
		SELECT channel, `+count("waiting")+`, `+count("failed")+`, `+count("dropped")+`,
			(SELECT count(*) FROM (SELECT FROM events WHERE id > after_event ORDER BY id LIMIT $1) first) AS unread,
			coalesce(
				least(
					(SELECT min(queued_at) FROM deliveries WHERE channel = c.channel AND state = 'waiting'),
					-- An adopted payment is dated long before it is recorded.
					(SELECT biller_now() - (now() - recorded_at) FROM events WHERE id > after_event ORDER BY id LIMIT 1)
				),
				`+never+`
			) AS since
		FROM delivery_channels c
		ORDER BY channel DESC`, countExactly)
	return channels, err
}
