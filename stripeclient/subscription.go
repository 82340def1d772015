package stripeclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/calendar"
	"biller/internal/move"
	"biller/keys"
)

// The endpoints of Stripe Billing. Only a move from it, and the checks that follow one, use them.
var (
	listSubscriptions  = endpoint{http.MethodGet, "/v1/subscriptions", Read}
	readSubscription   = endpoint{http.MethodGet, "/v1/subscriptions/{id}", Read}
	changeSubscription = endpoint{http.MethodPost, "/v1/subscriptions/{id}", HandOver}
	listEvents         = endpoint{http.MethodGet, "/v1/events", Read}
)

// HandOverProbes show, before any subscription is changed, that the key can see the change through.
var HandOverProbes = []Probe{
	{Permission: "Subscriptions: write", endpoint: changeSubscription, id: "sub_biller_doctor"},
	{Permission: "Events: read", endpoint: listEvents, params: firstOnly},
}

type subscriptionJSON struct{ move.Subscription }

func (s *subscriptionJSON) valid() bool {
	return s != nil && s.ID != "" && s.Status != "" && s.Customer.ID != "" && s.PeriodEnd != 0
}

func (s *subscriptionJSON) position() (id string, created int64) { return s.ID, int64(s.Created) }

type expandParams struct {
	Expand []string `form:"expand"`
}

// Subscription is nil if Stripe has none by that ID. Its ReadAt is now unless the reply is dated.
func (c *Client) Subscription(ctx context.Context, id string, now time.Time) (*move.Subscription, error) {
	reply := &subscriptionJSON{}
	params := &expandParams{[]string{"customer", "customer.tax_ids"}}
	call := &call{endpoint: readSubscription, id: id, params: params, reply: reply}
	err := c.do(ctx, call)
	switch {
	case isMissing(err):
		return nil, nil
	case err != nil:
		return nil, err
	case reply.ID != id:
		return nil, fmt.Errorf("%s: the reply is about another subscription than %s", readSubscription, id)
	}
	if date, err := http.ParseTime(call.last.header.Get("Date")); err == nil {
		now = date
	}
	reply.ReadAt = move.Instant(now.Unix())
	return &reply.Subscription, nil
}

// Subscriptions lists those of a customer and of a price, either of which may be empty. It includes the ones that
// have ended, and keeps no order.
func (c *Client) Subscriptions(
	ctx context.Context, customer, price string, visit func([]*move.Subscription) error,
) error {
	l := listing{
		endpoint: listSubscriptions, customer: customer, filter: listFilter{Status: "all", Price: price},
		expand: []string{"data.customer", "data.customer.tax_ids"},
	}
	err := walk(ctx, c, l, func(page []*subscriptionJSON, _ time.Time) error {
		subscriptions := make([]*move.Subscription, len(page))
		for i, s := range page {
			if !s.valid() {
				return fmt.Errorf("%s: the reply has something other than subscriptions", listSubscriptions)
			}
			subscriptions[i] = &s.Subscription
		}
		return visit(subscriptions)
	})
	return refuseIfNotPassed(err)
}

// ChangeSubscription sets or undoes a cancellation, together with its mark. The caller learns what came of it by
// reading the subscription again, so the reply is not kept.
func (c *Client) ChangeSubscription(ctx context.Context, id string, change *move.Change, key keys.Key) error {
	params := &stripe.SubscriptionParams{
		Metadata:          map[string]string{move.MarkKey: change.Mark},
		ProrationBehavior: stripe.String("none"),
	}
	if change.AtPeriodEnd || change.CancelAt == 0 {
		params.CancelAtPeriodEnd = &change.AtPeriodEnd
	} else {
		params.CancelAt = stripe.Int64(int64(change.CancelAt))
	}
	return c.do(ctx, &call{endpoint: changeSubscription, id: id, params: params, key: key, reply: &anyObject{}})
}

type eventJSON struct{ move.Event }

func (e *eventJSON) position() (id string, created int64) { return e.ID, int64(e.Created) }

// SubscriptionChanges lists the events of a span that changed a subscription. Those of one second come newest first.
// Stripe keeps them for 30 days.
func (c *Client) SubscriptionChanges(ctx context.Context, span calendar.Span) (events []*move.Event, err error) {
	l := listing{
		endpoint: listEvents, from: span.From, to: span.To, filter: listFilter{Type: "customer.subscription.updated"},
	}
	err = walk(ctx, c, l, func(page []*eventJSON, _ time.Time) error {
		for _, e := range page {
			events = append(events, &e.Event)
		}
		return nil
	})
	return events, err
}

// Rejection returns what Stripe said, if an error is its judgement of one request and not an outage.
func Rejection(err error) (message string, isRejection bool) {
	if f, ok := errors.AsType[*Failure](err); ok && f.definite() {
		return f.Message, true
	}
	return "", false
}
