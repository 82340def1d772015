package view

import (
	"context"
	"time"

	"biller/internal/billing"
	"biller/ledger"
	"biller/ledger/books"
)

// ReadSubscriptions finds the subscriptions that some IDs lead to, and works out what happens next to each.
func ReadSubscriptions(
	ctx context.Context, l *ledger.Ledger, rules billing.Rules, ids ...string,
) (subscriptions []*Subscription, err error) {
	state, err := l.State(ctx)
	if err != nil {
		return nil, err
	}
	pass := &billing.Pass{Rules: rules, AsOf: l.Now()}
	if state.Halted() {
		pass.CancelAfterUnpaid = 0
	}
	for _, id := range ids {
		details, err := books.Of(l).Under(rules).SubscriptionDetails(ctx, id, pass)
		if err != nil {
			return nil, err
		}
		for _, d := range details {
			forecast := d.Account.Forecast()
			s := ofSubscription(d, forecast, state, rules.BooksZone)
			describeNext(s, forecast, pass.AsOf)
			subscriptions = append(subscriptions, s)
		}
	}
	return subscriptions, nil
}

// CheckInForce refuses an invoice that a revision has replaced, and names the revision.
func CheckInForce(inv *billing.Invoice) error {
	if !inv.Superseded {
		return nil
	}
	replacement := OfInvoice(inv, time.UTC).ReplacedBy
	return billing.RefuseAs(billing.ErrConflict, "%s has been replaced by %s", inv.ID(), replacement)
}
