package books

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// Cursor is a place in the audit trail, just after one event. The zero Cursor is its beginning.
// A restored database hands IDs out again, so an ID alone could name another event, and pass over some.
type Cursor struct {
	ID         int64     `db:"id"`
	RecordedAt time.Time `db:"recorded_at"`
}

// String returns the text that UnmarshalText reads: the ID and the Unix microseconds, or "0" for the beginning.
func (c Cursor) String() string {
	if c.ID == 0 {
		return "0"
	}
	return strconv.FormatInt(c.ID, 10) + "-" + strconv.FormatInt(c.RecordedAt.UnixMicro(), 10)
}

// MarshalText implements encoding.TextMarshaler.
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads a cursor. The empty text is the beginning, which suits a reader that has saved none yet.
func (c *Cursor) UnmarshalText(text []byte) error {
	*c = Cursor{}
	if len(text) == 0 || string(text) == "0" {
		return nil
	}
	id, micros, _ := strings.Cut(string(text), "-")
	n, idErr := strconv.ParseUint(id, 10, 63)
	at, atErr := strconv.ParseUint(micros, 10, 57)
	if idErr != nil || atErr != nil {
		return fmt.Errorf("%q is not the cursor of an event, such as 1207-1803891600000000", text)
	}
	*c = Cursor{int64(n), time.UnixMicro(int64(at))}
	return nil
}

// Entry is an event as the trail has it.
type Entry struct {
	Cursor Cursor `db:"cursor" json:"cursor"`
	billing.Event
	Changes json.RawMessage `db:"changes" json:"changes,omitempty"`
	Run     string          `db:"run"     json:"run,omitempty"`
	Author  string          `db:"author"  json:"author,omitempty"`
	Role    string          `db:"role"    json:"role,omitempty"` // the database login, which no setting replaces
	Reason  string          `db:"reason"  json:"reason,omitempty"`
}

func selectEntries(tx *sqlx.Tx, clause string, args ...any) (entries []Entry, err error) {
	err = tx.Select(&entries, `
		SELECT e.id AS "cursor.id", e.recorded_at AS "cursor.recorded_at",
			`+table.Events.SelectFrom("e", nil)+`, coalesce(convert_to(e.changes::text, 'UTF8'), '') AS changes,
			coalesce(e.run_id::text, '') AS run, coalesce(e.author, r.author, '') AS author,
			coalesce(e.reason, r.reason, '') AS reason, coalesce(e.role, '') AS role
		FROM events e
		LEFT JOIN runs r ON r.id = e.run_id `+clause, args...)
	return entries, err
}

// EventFilter narrows the trail. An empty field takes all.
type EventFilter struct {
	Subscriptions []string
	Customers     []string
	Types         []string
	Authors       []string
	Roles         []string
	Reasons       []string
	From, Before  time.Time // when it happened
}

// Locate returns the place from which a reader at c goes on. That is c itself unless a restore has taken
// its event away; then it is the last event that can have come before it.
func (b Books) Locate(ctx context.Context, c Cursor) (found Cursor, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		return lastEvent(tx, &found, `id <= $1 AND recorded_at <= $2`, c.ID, c.RecordedAt)
	})
	return found, err
}

// lastEvent leaves into as it is if no event meets the condition.
func lastEvent(tx *sqlx.Tx, into *Cursor, condition string, args ...any) error {
	err := tx.Get(into, `SELECT id, recorded_at FROM events WHERE `+condition+` ORDER BY id DESC LIMIT 1`, args...)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

// indexedByCustomer is true of the events of the customers $6 that the index events_by_customer has.
const indexedByCustomer = `customer = ANY ($6) AND type NOT IN ('subscription.created', 'period.paid')`

// eventsOfCustomers selects the events of the customers $6, and some more, through indexes. The two commonest types
// are not indexed by customer. Those are found through the subscriptions that the customers have, or have had.
const eventsOfCustomers = `
	SELECT id
	FROM events
	WHERE ` + indexedByCustomer + `
	UNION ALL
	SELECT id
	FROM events
	WHERE subscription_id = ANY (ARRAY(
		SELECT id::text
		FROM subscriptions
		WHERE customer = ANY ($6)
		UNION
		SELECT subscription_id
		FROM events
		WHERE ` + indexedByCustomer + `
		UNION
		SELECT subscription_id
		FROM events
		WHERE changes ? 'customer' AND changes #>> '{customer,from}' = ANY ($6)
	))`

// Events returns up to n events in (after, until], oldest first.
func (b Books) Events(
	ctx context.Context, after, until Cursor, filter EventFilter, n int,
) (entries []Entry, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		if err := pageInOrder(tx, filter.Subscriptions == nil && filter.Customers == nil); err != nil {
			return err
		}
		entries, err = selectEntries(tx, `
			WHERE e.id > $1
				AND e.id <= $2
				AND ($3::text[] IS NULL OR e.subscription_id = ANY ($3))
				AND ($4::text[] IS NULL OR e.type = ANY ($4))
				AND ($6::text[] IS NULL OR e.customer = ANY ($6) AND e.id = ANY (ARRAY(`+eventsOfCustomers+`)))
				AND ($7::text[] IS NULL OR coalesce(e.author, r.author) = ANY ($7))
				AND ($8::text[] IS NULL OR e.role = ANY ($8))
				AND ($9::text[] IS NULL OR coalesce(e.reason, r.reason) = ANY ($9))
				AND ($10::timestamptz IS NULL OR e.at >= $10)
				AND ($11::timestamptz IS NULL OR e.at < $11)
			ORDER BY e.id
			LIMIT $5`,
			after.ID, until.ID, pq.StringArray(filter.Subscriptions), pq.StringArray(filter.Types), n,
			pq.StringArray(filter.Customers), pq.StringArray(filter.Authors), pq.StringArray(filter.Roles),
			pq.StringArray(filter.Reasons), nullIfZero(filter.From), nullIfZero(filter.Before))
		return err
	})
	return entries, err
}

func nullIfZero(t time.Time) sql.NullTime { return sql.NullTime{Time: t, Valid: !t.IsZero()} }

// LeftUnbilled returns the events for the days that the release before the upgrade had given up. They are not
// billed unless an operator asks.
func (b Books) LeftUnbilled(ctx context.Context) (entries []Entry, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		entries, err = selectEntries(tx, `WHERE e.type = $1 ORDER BY e.id`, billing.LeftUnbilled)
		return err
	})
	return entries, err
}
