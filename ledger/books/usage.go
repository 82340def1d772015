package books

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/ledger/internal/table"
)

// UsageFilter narrows a listing of one subscription's events. An empty field takes all.
type UsageFilter struct {
	Subscription string
	Meter        string
	From, To     calendar.Date // days in the subscription's zone, both included
	OmitVoided   bool
	LargestFirst bool
	Limit        int
}

// UsageEvents visits events a page at a time, oldest first unless the filter says otherwise.
// Their times are in the subscription's zone.
func (b Books) UsageEvents(ctx context.Context, filter UsageFilter, visit func([]billing.UsageEvent) error) error {
	return b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		zone, err := zoneOfSubscription(ctx, tx, filter.Subscription)
		if err != nil {
			return err
		}
		if err := declareUsageCursor(ctx, tx, filter, zone); err != nil {
			return err
		}
		for {
			var page []billing.UsageEvent
			err := tx.SelectContext(ctx, &page, fmt.Sprintf(`FETCH %d FROM listed`, table.PageSize))
			if err != nil || len(page) == 0 {
				return err
			}
			for i := range page {
				page[i].At = page[i].At.In(zone)
				page[i].VoidedAt = page[i].VoidedAt.In(zone)
			}
			if err := visit(page); err != nil {
				return err
			}
		}
	})
}

func zoneOfSubscription(ctx context.Context, tx *sqlx.Tx, id string) (*time.Location, error) {
	var name string
	err := tx.GetContext(ctx, &name, `SELECT timezone FROM subscriptions WHERE id = $1`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, billing.Refuse("there is no subscription %q", id)
	} else if err != nil {
		return nil, err
	}
	return calendar.Zone(name)
}

func declareUsageCursor(ctx context.Context, tx *sqlx.Tx, filter UsageFilter, zone *time.Location) error {
	order := "e.at, e.id"
	if filter.LargestFirst {
		order = "e.quantity DESC, " + order
	}
	from := sql.NullTime{Time: filter.From.Begin(zone), Valid: filter.From != 0}
	until := sql.NullTime{Time: (filter.To + 1).Begin(zone), Valid: filter.To != 0}
	_, err := tx.ExecContext(ctx, `
		DECLARE listed NO SCROLL CURSOR FOR
		SELECT `+table.UsageEvents.SelectFrom("e", nil)+`
		FROM usage_events e
		WHERE e.subscription_id = $1
			AND ($2 = '' OR e.meter = $2)
			AND ($3::timestamptz IS NULL OR e.at >= $3)
			AND ($4::timestamptz IS NULL OR e.at < $4)
			AND (NOT $5 OR e.voided_at IS NULL)
		ORDER BY `+order+`
		LIMIT $6`,
		filter.Subscription, filter.Meter, from, until, filter.OmitVoided, filter.Limit)
	return err
}
