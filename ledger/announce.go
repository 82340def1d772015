package ledger

import (
	"context"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// announcePage is how many subscriptions share a commit. An edit of one of them waits for it.
const announcePage = 500

// Announce writes the events that the calendar has brought, for the named subscriptions or for all if among is nil.
// With nothing due, it costs one look at an index.
func (r *Run) Announce(ctx context.Context, among []string, pass *billing.Pass) error {
	var after billing.Announced
	for {
		var page []billing.Announced
		err := r.query(ctx, func(tx *sqlx.Tx) error {
			page = nil
			return tx.Select(&page, `
				SELECT subscription_id, due_at
				FROM announcements
				WHERE due_at <= $1
					AND (due_at, subscription_id) > ($2, $3)
					AND ($4::text[] IS NULL OR subscription_id = ANY ($4))
				ORDER BY due_at, subscription_id
				LIMIT $5`, pass.AsOf, after.DueAt, after.SubscriptionID, pq.StringArray(among), announcePage)
		})
		if err != nil || len(page) == 0 {
			return err
		}
		var ids []string
		for _, due := range page {
			ids = append(ids, due.SubscriptionID)
		}
		if err := r.announceByHalves(ctx, ids, pass); err != nil {
			return err
		}
		after = page[len(page)-1]
	}
}

// announceByHalves sets aside a subscription that has a fault of its own, and goes on with the others.
func (r *Run) announceByHalves(ctx context.Context, ids []string, pass *billing.Pass) error {
	err := r.commit(ctx, func(tx *sqlx.Tx) error { return announce(tx, ids, pass) })
	if !isAboutRows(err) {
		return err
	}
	if len(ids) == 1 {
		r.SetAside(billing.NewFault(ids[0], err))
		return nil
	}
	for half := range halves(ids) {
		if err := r.announceByHalves(ctx, half, pass); err != nil {
			return err
		}
	}
	return nil
}

var announcedColumns = table.ColumnsOf[billing.Announced]()

// announce locks no account. An edit that it has not seen waits for the row of announcements, and makes it due again.
func announce(tx *sqlx.Tx, ids []string, pass *billing.Pass) error {
	due, err := table.SelectFor[billing.Announced](tx, ids, `
		SELECT `+announcedColumns.SelectFrom("n", nil)+`
		FROM announcements n
		WHERE subscription_id = ANY ($1) AND due_at <= $2
		FOR UPDATE SKIP LOCKED`, pass.AsOf)
	if err != nil || len(due) == 0 {
		return err
	}
	accounts, err := ReadOpenAccounts(tx, ids)
	if err != nil {
		return err
	}
	byID := map[string]*Account{}
	for _, a := range accounts {
		a.Begin(pass)
		a.Events = nil
		byID[a.ID] = a
	}
	if err := ReadMeters(tx, accounts, false); err != nil {
		return err
	}
	var events []*billing.Event
	for _, told := range due {
		a := byID[told.SubscriptionID]
		if a == nil {
			continue // it has been deleted since
		}
		a.Announce(told)
		for i := range a.Events {
			events = append(events, &a.Events[i])
		}
	}
	if err := table.Events.Insert(tx, "events", "", events); err != nil {
		return err
	}
	return announcedColumns.Update(tx, `
		UPDATE announcements n
		SET `+announcedColumns.Assignments("subscription_id")+`
		FROM %s
		WHERE n.subscription_id = batch.subscription_id`, due)
}
