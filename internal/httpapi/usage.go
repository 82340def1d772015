package httpapi

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/view"
	"biller/ledger"
)

// allowBatch makes room for 1,000 events whose IDs are as long as they can be.
func allowBatch(op *huma.Operation) { op.MaxBodyBytes = 1 << 20 }

// UsageRequest is a batch of events.
type UsageRequest struct {
	Events []UsageEventRequest `json:"events" maxItems:"1000"`
}

// UsageEventRequest is one event.
type UsageEventRequest struct {
	ID           string        `json:"id" doc:"Unique within its subscription, for good."`
	Subscription string        `json:"subscription"`
	Meter        string        `json:"meter"`
	Quantity     money.Decimal `json:"quantity" doc:"A decimal number, such as 3 or 0.25."`
	At           time.Time     `json:"at"`
}

// UsageReceipt says what became of a batch. Events that are refused do not keep the others from being recorded.
type UsageReceipt struct {
	Accepted   int            `json:"accepted"`
	Duplicates int            `json:"duplicates"`
	Refused    int            `json:"refused"`
	Problems   []UsageProblem `json:"problems" doc:"One for each event that is refused."`
}

// UsageProblem is why an event is refused.
type UsageProblem struct {
	Index  int    `json:"index" doc:"In the batch, from 0."`
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

type usageInput struct{ Body UsageRequest }

func (c *call) recordUsage(ctx context.Context, in *usageInput) (*reply[UsageReceipt], error) {
	events := view.Each(in.Body.Events, func(e UsageEventRequest) billing.UsageEvent {
		return billing.UsageEvent{
			ID: e.ID, SubscriptionID: e.Subscription, Meter: e.Meter, Quantity: e.Quantity, At: e.At,
		}
	})
	receipt, err := c.ledger.RecordUsage(ctx, events, c.Rules.MaxBacklog)
	if err != nil {
		return nil, err
	}
	problems := view.Each(receipt.Refused, func(r ledger.UsageRefusal) UsageProblem {
		return UsageProblem{r.Index, events[r.Index].ID, r.Reason}
	})
	return replyWith(UsageReceipt{receipt.Accepted, receipt.Duplicates, len(problems), problems}), nil
}

func (c *call) getUsage(ctx context.Context, in *Named) (*reply[view.UsageSoFar], error) {
	s, err := c.getSubscription(ctx, in)
	if err != nil {
		return nil, err
	}
	return replyWith(view.OfUsageSoFar(&s.Body.Subscription)), nil
}
