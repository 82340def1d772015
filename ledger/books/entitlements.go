package books

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/ledger"
)

// Entitlement is whether a subscription is to be served today. The view entitlements holds the rule.
type Entitlement struct {
	Subscription string        `db:"subscription_id" json:"subscription"`
	Customer     string        `db:"customer"        json:"customer"`
	Entitled     bool          `db:"entitled"        json:"entitled"`
	Reason       string        `db:"reason"          json:"reason"`
	PaidThrough  calendar.Date `db:"paid_through"    json:"paid_through,omitempty"` // the day after the last
}

const selectEntitlements = `SELECT subscription_id, customer, entitled, reason, paid_through FROM entitlements `

func noSubscription(id string) error {
	return billing.RefuseAs(billing.ErrNotFound, "there is no subscription %q", id)
}

// Entitlement returns that of one subscription.
func (b Books) Entitlement(ctx context.Context, id string) (e Entitlement, err error) {
	// The key comes from a subquery that sets the clock, so the clock is set before the view has a row to judge.
	err = b.ledger.ReadRow(ctx, &e, selectEntitlements+`
		WHERE subscription_id = (SELECT $1::text WHERE set_config('biller.now', $2, true) IS NOT NULL)`,
		id, b.ledger.Now().UTC().Format(time.RFC3339Nano))
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return e, noSubscription(id)
	case err == nil && e.Subscription != id:
		return e, ledger.ErrWrongRow
	}
	return e, err
}

// Entitlements returns those of up to n subscriptions that follow an ID.
func (b Books) Entitlements(ctx context.Context, after string, n int) (page []Entitlement, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		if err := pageInOrder(tx, true); err != nil {
			return err
		}
		return tx.Select(&page, selectEntitlements+`WHERE subscription_id > $1 ORDER BY 1 LIMIT $2`, after, n)
	})
	return page, err
}

// CustomerEntitlements is Entitlements for one customer. entitled is true if any of the customer's subscriptions
// is, on this page or another.
func (b Books) CustomerEntitlements(
	ctx context.Context, customer, after string, n int,
) (page []Entitlement, entitled bool, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		err := tx.Get(&entitled, `SELECT EXISTS (SELECT FROM entitlements WHERE customer = $1 AND entitled)`, customer)
		if err != nil {
			return err
		}
		return tx.Select(&page, selectEntitlements+`
			WHERE customer = $1 AND subscription_id > $2 ORDER BY 1 LIMIT $3`, customer, after, n)
	})
	return page, entitled, err
}

// Subscription returns one subscription at a glance.
func (b Books) Subscription(ctx context.Context, id string) (Listed, error) {
	page, err := b.List(ctx, ListFilter{IDs: []string{id}}, "", 1)
	switch {
	case err != nil:
		return Listed{}, err
	case len(page) == 0:
		return Listed{}, noSubscription(id)
	}
	return page[0], nil
}
