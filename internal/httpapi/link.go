package httpapi

import (
	"context"
	"errors"
	"time"

	"biller/internal/billing"
	"biller/internal/link"
	"biller/internal/pricing"
)

// Link opens one customer's page, for whoever has it.
type Link struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

type linkInput struct {
	Named
	Seconds int64 `query:"expires_in" minimum:"60" default:"3600" doc:"In seconds, and at most 30 days."`
}

func (c *call) createLink(_ context.Context, in *linkInput) (*reply[Link], error) {
	switch {
	case !c.Links.IsSet():
		return nil, c.misconfigured(errors.New("a link needs BILLER_PUBLIC_URL and BILLER_LINK_SECRET"))
	case !pricing.IsStripeID(in.ID):
		return nil, billing.Refuse("that is not the ID of a Stripe customer, such as cus_NffrFeUfNV2Hib")
	case in.Seconds > int64(link.Lifetime/time.Second):
		return nil, billing.Refuse("expires_in must be at most %d", link.Lifetime/time.Second)
	}
	until := c.ledger.Now().Add(time.Duration(in.Seconds) * time.Second).UTC().Truncate(time.Second)
	return replyWith(Link{c.Links.URL(in.ID, until), until}), nil
}
