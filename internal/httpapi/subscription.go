package httpapi

import (
	"context"
	"slices"
	"strings"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/view"
	"biller/ledger/books"
)

type subscriptionQuery struct {
	Paging
	Customer string   `query:"customer"`
	Plan     string   `query:"plan"`
	Standing []string `query:"standing" doc:"Any of these, such as past-due or unpaid."`
}

// SubscriptionList is a page of subscriptions.
type SubscriptionList struct {
	Subscriptions []books.Listed `json:"subscriptions"`
	More
}

func (c *call) listSubscriptions(ctx context.Context, in *subscriptionQuery) (*reply[SubscriptionList], error) {
	for _, standing := range in.Standing {
		if !slices.Contains(books.Standings(), standing) {
			return nil, billing.Refuse("standing must be one of %s", strings.Join(books.Standings(), ", "))
		}
	}
	after, err := in.lastID()
	if err != nil {
		return nil, err
	}
	filter := books.ListFilter{Customers: only(in.Customer), Plans: only(in.Plan), Standings: in.Standing}
	rows, err := c.books.List(ctx, filter, after, in.toRead())
	page, more := cut(in.Paging, rows, func(s books.Listed) string { return s.ID })
	return replyWith(SubscriptionList{page, more}), err
}

// EntitledSubscription is what `subscription show` gives, with the entitlement.
type EntitledSubscription struct {
	view.Subscription
	Entitled    bool          `json:"entitled"`
	Reason      string        `json:"entitlement_reason"`
	PaidThrough calendar.Date `json:"paid_through,omitempty" doc:"The day after the last one that is paid for."`
}

func (c *call) getSubscription(ctx context.Context, in *Named) (*reply[EntitledSubscription], error) {
	// This comes first because it takes only a subscription's own ID, and not its customer's or a charge's.
	e, err := c.books.Entitlement(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	found, err := view.ReadSubscriptions(ctx, c.ledger, c.Rules, in.ID)
	if err != nil {
		return nil, err
	}
	return replyWith(EntitledSubscription{*found[0], e.Entitled, e.Reason, e.PaidThrough}), nil
}
