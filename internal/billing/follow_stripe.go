package billing

import (
	"slices"
	"time"

	"biller/internal/pricing"
)

// FollowStripe brings a subscription that is moving from Stripe Billing into line with what Stripe shows.
// It is the only edit that ends a hold which waits for Stripe.
type FollowStripe struct {
	Terms       pricing.Terms
	StripeUntil time.Time  // the end of the last period that Stripe bills; zero if that is not known
	Hold        HoldReason // empty once the move is over
	Detail      string
}

var _ Edit = FollowStripe{}

// Command implements Edit.
func (FollowStripe) Command() string { return "import --from-stripe" }

func (f FollowStripe) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	if owed := a.OldestOwedPeriod(); owed != 0 && owed < f.Terms.NextBillingDate {
		f.Terms.NextBillingDate = a.NextBillingDate
		if f.Hold == "" {
			f.Hold = HoldStripeChanged
			f.Detail = "it owes the period from " + owed.String() + ", which Stripe has billed too"
		}
	}
	if f.Terms != a.Terms {
		// Nothing has been billed, so the terms hold from the first billed day, even if that is past.
		a.setTermsFrom(f.Terms, min(a.dayOf(now), a.FirstBilledDay(), f.Terms.FirstBilledDay()), now)
		a.reopenFromFirstDay(now)
	}
	if !f.StripeUntil.IsZero() {
		a.StripeUntil = f.StripeUntil
		a.ForeignSeenAt = later(a.ForeignSeenAt, f.StripeUntil.Add(-time.Second))
	}
	if f.Hold != "" {
		a.hold(Hold{Reason: f.Hold, Detail: f.Detail}, now)
	}
	a.lift(func(h Hold) bool { return h.Reason.isOfMove() && h.Reason != f.Hold }, f.Detail, now)
	return nil, nil
}

// MoveHold is the hold that a move from Stripe Billing has put on the account, if any.
func (a *Account) MoveHold() HoldReason {
	if i := slices.IndexFunc(a.Holds, func(h Hold) bool { return h.Reason.isOfMove() }); i >= 0 {
		return a.Holds[i].Reason
	}
	return ""
}

// WaitsForStripe reports whether a hold is part of a move that goes as planned, so that nobody need look at it.
func (r HoldReason) WaitsForStripe() bool { return r == HoldAtStripe || r == HoldTakenOver }

func (r HoldReason) isOfMove() bool { return slices.Contains(MoveHolds, r) }
