package move

import (
	"fmt"
	"slices"

	"biller/internal/pricing"
)

// Reason is why a subscription stays at Stripe. Scripts depend on these names.
type Reason string

// The reasons.
const (
	Difference    Reason = "difference"
	PastDue       Reason = "past_due"
	Paused        Reason = "paused"
	Schedule      Reason = "schedule"
	AutomaticTax  Reason = "automatic_tax"
	Tax           Reason = "tax"
	PendingItems  Reason = "pending_items"
	Balance       Reason = "balance"
	NoMethod      Reason = "no_payment_method"
	Details       Reason = "customer_details"
	Inexpressible Reason = "cannot_express"
	InBiller      Reason = "in_biller"
	Edited        Reason = "edited_in_biller"
	Missing       Reason = "missing"
	Revived       Reason = "revived"
)

// Obstacle is a reason, and what it comes to for one subscription.
type Obstacle struct {
	Reason Reason `json:"reason"`
	Detail string `json:"detail"`
}

func obstacle(reason Reason, format string, args ...any) *Obstacle {
	return &Obstacle{reason, fmt.Sprintf(format, args...)}
}

// condition is an obstacle that may or may not stand.
type condition struct {
	stands bool
	reason Reason
	detail string
}

func firstStanding(conditions ...condition) *Obstacle {
	for _, c := range conditions {
		if c.stands {
			return &Obstacle{c.reason, c.detail}
		}
	}
	return nil
}

// standingObstacle is about how the customer pays, which can change from day to day.
func (s *Subscription) standingObstacle() *Obstacle {
	hasMethod := s.ownMethod() != "" || s.Customer.InvoiceSettings.PaymentMethod != "" || s.Customer.Source != ""
	isInArrears := slices.Contains([]string{"past_due", "unpaid", "incomplete"}, s.Status)
	isKnown := s.Status == "active" || s.Status == "trialing" || s.HasEnded()
	endsAsTrial := s.Status == "trialing" && s.IsCharged() && !hasMethod
	return firstStanding(
		condition{isInArrears, PastDue, "it is " + s.Status + ", and Stripe stops collecting once it has ended"},
		condition{s.Status == "paused", Paused, "it is paused"},
		condition{!isKnown, Inexpressible, "its status is " + s.Status},
		condition{endsAsTrial, NoMethod, "its trial has no payment method yet"},
	)
}

// featureObstacle is about what the subscription uses of Stripe Billing.
func (s *Subscription) featureObstacle() *Obstacle {
	anyItem := func(has func(Item) bool) bool { return slices.ContainsFunc(s.Items.Data, has) }
	hasThresholds := bool(s.Thresholds) || anyItem(func(item Item) bool { return bool(item.Thresholds) })
	hasOwnDiscounts := anyItem(func(item Item) bool { return len(item.Discounts) > 0 })
	usesConnect := bool(s.ApplicationFee || s.Transfer || s.OnBehalfOf)
	hasOddItems := len(s.Items.Data) == 0 || len(s.Items.Data) > pricing.MaxItems || s.Items.HasMore
	return firstStanding(
		condition{bool(s.Schedule), Schedule, "a schedule manages it"},
		condition{s.AutomaticTax.Enabled, AutomaticTax, "Stripe Tax works out its tax"},
		condition{bool(s.PauseCollection), Paused, "its collection is paused"},
		condition{bool(s.PendingUpdate), PendingItems, "an update waits for its payment"},
		condition{s.Customer.Balance != 0, Balance,
			"its customer has a balance of " + s.Currency.Format(s.Customer.Balance) + " at Stripe"},
		condition{hasThresholds, Inexpressible, "it has billing thresholds"},
		condition{usesConnect, Inexpressible, "it pays a connected account"},
		condition{len(s.Discounts) > 1 || hasOwnDiscounts, Inexpressible, "it has several discounts, or one on an item"},
		condition{hasOddItems, Inexpressible, "it has no item, or more than biller can read"},
	)
}
