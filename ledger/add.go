package ledger

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// Add inserts subscriptions, all or none, with those of their requests that have an ID.
func (r *Run) Add(ctx context.Context, terms []pricing.Terms, requests []*billing.Request) error {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r *billing.Request) bool { return r.ID == "" })
	return refuseIfInvalid(r.commit(ctx, func(tx *sqlx.Tx) error {
		err := table.Terms.InsertAs(tx, "subscriptions", stagedValue, appendEach(nil, terms))
		if sqlState(err) == "23505" {
			return billing.RefuseAs(billing.ErrConflict,
				"there is a subscription with that ID already: use `biller subscription change`")
		} else if err != nil {
			return err
		}
		return table.Requests.Insert(tx, "requests", "", requests)
	}))
}

// CheckNew refuses requests to add a subscription that exists already. If they all repeat the requests that added
// those subscriptions, it reports them as repeated instead.
func (l *Ledger) CheckNew(ctx context.Context, requests []*billing.Request) (repeated bool, err error) {
	var ids []string
	for _, request := range requests {
		ids = append(ids, request.Owner)
	}
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		var taken []string
		err := tx.Select(&taken, `
			SELECT id
			FROM subscriptions
			WHERE id = ANY ($1::text[])
			LIMIT 1`, pq.StringArray(ids))
		if err != nil || len(taken) == 0 {
			return err
		}
		earlier, err := loadRequests(tx, ids, requests[0].ID, &reach{})
		if err != nil {
			return err
		}
		if len(earlier) < len(requests) {
			return billing.RefuseAs(billing.ErrConflict,
				"there is a subscription %q already: use `biller subscription change`", taken[0])
		}
		for _, request := range requests {
			if err := request.Repeats(earlier[request.Owner]); err != nil {
				return billing.Refuse("subscription %q: %w", request.Owner, err)
			}
		}
		repeated = true
		return nil
	})
	return repeated, err
}
