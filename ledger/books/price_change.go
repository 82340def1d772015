package books

import (
	"encoding/json"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/notify"
	"biller/internal/pricing"
)

// readPriceChange finds the change of price that an event has made or scheduled, if there is one.
func readPriceChange(tx *sqlx.Tx, e *Entry, f *notify.Facts) error {
	var changes []billing.PriceChange
	var err error
	switch e.Type {
	case billing.ChangeScheduled:
		changes, err = selectPriceChanges(tx, `
			SELECT s.patch, s.effective_on
			FROM events e
			JOIN scheduled_changes s ON s.account_id = e.subscription_id AND s.created_at = e.at
			WHERE e.id = $1
			ORDER BY s.id DESC`, e.Cursor.ID)
	case billing.SubscriptionChanged:
		changes, err = selectUnscheduledChange(tx, e, f.Subscription.Terms)
	default:
	}
	if len(changes) > 0 && (e.Type == billing.SubscriptionChanged || changes[0].TouchesPrice()) {
		f.PriceChange = &changes[0]
	}
	return err
}

// selectUnscheduledChange leaves out an edit that only carried out scheduled changes, which have been told of. A run
// makes no other, and a command makes those that are due before its own.
func selectUnscheduledChange(tx *sqlx.Tx, e *Entry, terms pricing.Terms) ([]billing.PriceChange, error) {
	sides, err := selectPriceChanges(tx, `
		SELECT jsonb_object_agg(key, CASE key
			WHEN 'amount' THEN to_jsonb(trim_scale((value ->> side)::numeric)::text)
			WHEN 'items' THEN to_jsonb(coalesce(value ->> side, ''))
			ELSE value -> side
		END)::text AS patch, NULL::date AS effective_on
		FROM events e, jsonb_each(e.changes), unnest('{from,to}'::text[]) AS side
		WHERE e.id = $1 AND key = ANY ($2) AND NOT EXISTS (SELECT FROM runs WHERE id = e.run_id AND command = 'run')
		GROUP BY side
		ORDER BY side`, e.Cursor.ID, pq.StringArray(billing.PriceTerms))
	if err != nil || len(sides) == 0 {
		return nil, err
	}
	before, after := sides[0], sides[1]

	// The event is dated by the database's clock, and the end of a scheduled change by the command's.
	carriedOut, err := selectPriceChanges(tx, `
		SELECT s.patch, s.effective_on
		FROM events e
		JOIN subscriptions sub ON sub.id = e.subscription_id
		JOIN scheduled_changes s ON s.account_id = sub.id
		WHERE e.id = $1 AND s.ended_at BETWEEN e.at - interval '1 minute' AND e.at + interval '1 minute'
			AND s.effective_on <= (s.ended_at AT TIME ZONE sub.timezone)::date
		ORDER BY s.effective_on, s.id`, e.Cursor.ID)
	if err != nil || len(carriedOut) == 0 {
		return []billing.PriceChange{after}, err
	}
	for _, change := range append([]billing.PriceChange{before}, carriedOut...) {
		terms, _ = change.Patch.Over(terms) // one that no longer fits explains nothing
	}
	if after.IsIn(terms) {
		return nil, nil
	}
	return []billing.PriceChange{after}, nil
}

func selectPriceChanges(tx *sqlx.Tx, query string, args ...any) ([]billing.PriceChange, error) {
	var rows []struct {
		Patch string        `db:"patch"`
		On    calendar.Date `db:"effective_on"`
	}
	if err := tx.Select(&rows, query, args...); err != nil {
		return nil, err
	}
	changes := make([]billing.PriceChange, len(rows))
	for i, row := range rows {
		changes[i].On = row.On
		if err := json.Unmarshal([]byte(row.Patch), &changes[i].Patch); err != nil {
			return nil, err
		}
	}
	return changes, nil
}
