package ledger

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/ledger/internal/table"
)

// lateUsage is a note that some of a subscription's older events have changed.
type lateUsage struct {
	SubscriptionID string    `db:"subscription_id"`
	ID             int64     `db:"id"` // zero for an event that is being voided
	Earliest       time.Time `db:"earliest"`
	Latest         time.Time `db:"latest"`
}

var lateUsageKeys = table.ColumnsOf[lateUsage]().Only("subscription_id", "id")

func isMetered(a *Account) bool { return a.UsageFrom != 0 }

// loadLateUsage comes before any reading. So the events of each note that it sees are in those readings, and a note
// that is committed later stays for the next pass.
func (l *loader) loadLateUsage() error {
	notes, err := table.SelectFor[lateUsage](l.tx, idsOf(l.accounts, isMetered), `
		SELECT subscription_id, id, earliest, latest FROM late_usage WHERE subscription_id = ANY ($1)`)
	for _, note := range notes {
		a := l.byID[note.SubscriptionID]
		a.stored.lateUsage = append(a.stored.lateUsage, note)
	}
	return err
}

// loadNamedEvents loads the events that an edit is to void.
func (l *loader) loadNamedEvents() error {
	named := func(*Account) bool { return l.UsageEvents != nil }
	events, err := table.SelectFor[billing.UsageEvent](l.tx, idsOf(l.accounts, named), `
		SELECT `+table.UsageEvents.SelectFrom("e", nil)+`
		FROM usage_events e
		WHERE subscription_id = ANY ($1) AND id = ANY ($2)`, pq.StringArray(l.UsageEvents))
	for _, e := range events {
		a := l.byID[e.SubscriptionID]
		if a.UsageEvents == nil {
			a.UsageEvents = map[string]*billing.UsageEvent{}
		}
		a.UsageEvents[e.ID] = e
		a.stored.lateUsage = append(a.stored.lateUsage, &lateUsage{SubscriptionID: a.ID, Earliest: e.At, Latest: e.At})
	}
	return err
}

// deepenForUsage reaches back to the open windows, and to those that late events may be in.
func (l *loader) deepenForUsage(a *Account) {
	if !isMetered(a) {
		return
	}
	l.deepen(a.ID, a.UsageFrom)
	for _, note := range a.stored.lateUsage {
		l.deepen(a.ID, calendar.DateOf(note.Earliest, time.UTC)-2) // in every zone
	}
	for _, u := range a.Unlinked {
		if u.Resolution == billing.Unresolved {
			l.deepen(a.ID, wholeHistory.Since) // it may have corrected any window
		}
	}
}

// loadWindows loads the windows of the periods that are loaded, and the one before, at whose end they begin.
func (l *loader) loadWindows() error {
	windows, err := selectDeep(l, table.UsageWindows, isMetered, `
		SELECT `+table.UsageWindows.SelectBare("w", nil)+`
		FROM deep
		JOIN usage_windows w ON w.account_id = deep.id
		WHERE window_end >= since - 2
		ORDER BY window_start, meter`)
	for _, w := range windows {
		a := l.byID[w.AccountID]
		a.Windows = append(a.Windows, w)
	}
	return err
}

// unsettleLate is a change to the account, which is written in the commit that removes the notes.
func (a *Account) unsettleLate() {
	for _, note := range a.stored.lateUsage {
		a.Unsettle(calendar.Span{From: note.Earliest, To: note.Latest})
	}
}

// readingRow is a reading that is needed, with its place in the batch.
type readingRow struct {
	Place int `db:"place"`
	billing.MeterReading
}

var readingColumns = table.ColumnsOf[readingRow]().Except("quantity", "events")

// ReadMeters gives accounts whose pass has begun the readings that they need.
func ReadMeters(tx *sqlx.Tx, accounts []*Account, running bool) error {
	var needed []*billing.MeterReading
	for _, a := range accounts {
		needed = append(needed, a.NeededReadings(running)...)
	}
	return fillReadings(tx, needed)
}

// fillReadings has a statement of its own for the few readings that count voided events, which the index leaves out.
func fillReadings(tx *sqlx.Tx, needed []*billing.MeterReading) error {
	var plain, withVoided []*billing.MeterReading
	for _, reading := range needed {
		if reading.VoidedSince.IsZero() {
			plain = append(plain, reading)
		} else {
			withVoided = append(withVoided, reading)
		}
	}
	if err := readEvents(tx, plain, `voided_at IS NULL`); err != nil {
		return err
	}
	return readEvents(tx, withVoided, `(voided_at IS NULL OR voided_at >= batch.voided_since)`)
}

// readEvents fills in readings from the events that meet a condition.
func readEvents(tx *sqlx.Tx, needed []*billing.MeterReading, condition string) error {
	if len(needed) == 0 {
		return nil
	}
	rows := make([]*readingRow, len(needed))
	for i, reading := range needed {
		rows[i] = &readingRow{i, *reading}
	}
	eventsOfWindow := `
		FROM usage_events
		WHERE subscription_id = batch.account_id
			AND meter = batch.meter
			AND at >= batch.begins_at
			AND at < batch.ends_at
			AND ` + condition
	// Each window is scanned by one half of the union, which works out only the figure that its price needs.
	batch, args := readingColumns.Batch(rows)
	return table.StreamRows(tx, func(row *readingRow) error {
		needed[row.Place].Reading = row.Reading
		return nil
	}, `
		SELECT place, events,
			trim_scale(coalesce(
				CASE batch.aggregate
					WHEN 'count' THEN events
					WHEN 'last' THEN (SELECT quantity `+eventsOfWindow+` ORDER BY at DESC, quantity DESC LIMIT 1)
					ELSE amount
				END,
				0
			))::text AS quantity
		FROM `+batch+`,
			LATERAL (
				SELECT count(*) AS events, sum(quantity) AS amount `+eventsOfWindow+` AND batch.aggregate = 'sum'
				HAVING batch.aggregate = 'sum'
				UNION ALL
				SELECT count(*), max(quantity) `+eventsOfWindow+` AND batch.aggregate <> 'sum'
				HAVING batch.aggregate <> 'sum'
			) e`,
		args...)
}

// withLateUsage selects the subscriptions that have late events for a window that is billed.
const withLateUsage = `
	SELECT subscription_id
	FROM late_usage l
	WHERE EXISTS (
		SELECT FROM usage_windows
		WHERE account_id = l.subscription_id AND ends_at > l.earliest AND begins_at <= l.latest
	)`

// WakeForLateUsage makes the subscriptions due that have late usage, since one that has ended or is paused would
// otherwise never be. One that is locked keeps its note, and is woken by the next run.
func (r *Run) WakeForLateUsage(ctx context.Context, asOf time.Time) error {
	return r.wake(ctx, `SELECT DISTINCT subscription_id FROM (`+withLateUsage+`) late`, asOf)
}

// wake makes due the accounts that a query selects.
func (r *Run) wake(ctx context.Context, query string, asOf time.Time) error {
	ids, err := r.selectIDs(ctx, query)
	if err != nil || len(ids) == 0 {
		return err
	}
	return r.commit(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			UPDATE accounts
			SET due_at = $2
			WHERE id IN (
				SELECT id
				FROM accounts
				WHERE id = ANY ($1) AND (due_at <= $2) IS NOT TRUE
				FOR NO KEY UPDATE SKIP LOCKED
			)`, pq.StringArray(ids), asOf)
		return err
	})
}

// usageChanges is what one transaction writes about usage.
type usageChanges struct {
	windows difference[billing.UsageWindow]
	heeded  []*lateUsage
	voided  []*billing.UsageEvent
}

func (c *usageChanges) add(a *Account) {
	compareRows(&c.windows, a.Windows, a.stored.windows, stateOfWindow)
	for _, note := range a.stored.lateUsage {
		if note.ID != 0 {
			c.heeded = append(c.heeded, note)
		}
	}
	for _, id := range a.VoidedUsage {
		c.voided = append(c.voided, a.UsageEvents[id])
	}
}

var (
	windowKey          = []string{"account_id", "window_start", "meter"}
	billedUsageColumns = table.UsageWindows.Only(
		append(table.ColumnsOf[billing.BilledUsage]().Names(), windowKey...)...,
	)
	updateWindows = `
		UPDATE usage_windows
		SET ` + billedUsageColumns.Assignments(windowKey...) + `
		FROM %s
		WHERE usage_windows.ctid = (
			SELECT ctid
			FROM usage_windows w
			WHERE (w.account_id, w.window_start, w.meter) = (batch.account_id, batch.window_start, batch.meter)
		)`
)

func (c *usageChanges) write(tx *sqlx.Tx) error {
	if err := billedUsageColumns.Update(tx, updateWindows, c.windows.changed); err != nil {
		return err
	}
	if err := table.UsageWindows.Insert(tx, "usage_windows", "", c.windows.added); err != nil {
		return err
	}
	err := lateUsageKeys.Update(tx, `
		DELETE FROM late_usage l USING %s
		WHERE (l.subscription_id, l.id) = (batch.subscription_id, batch.id)`, c.heeded)
	if err != nil {
		return err
	}
	return table.UsageEvents.Only("id", "subscription_id").Update(tx, `
		UPDATE usage_events e
		SET voided_at = biller_now()
		FROM %s
		WHERE (e.subscription_id, e.id) = (batch.subscription_id, batch.id)`, c.voided)
}
