package billing

import (
	"errors"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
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
	if !f.StripeUntil.IsZero() {
		a.StripeUntil = f.StripeUntil
		a.ForeignSeenAt = later(a.ForeignSeenAt, f.StripeUntil.Add(-time.Second))
	}
	// Whatever has been edited, biller leaves Stripe's days alone, unless it has credited them for a restart.
	if first := dayAtStripe(a.StripeUntil); first > a.PaidElsewhereUntil {
		f.Terms.NextBillingDate = max(f.Terms.NextBillingDate, first)
	}
	if f.Terms != a.Terms {
		// Nothing has been billed, so the terms hold from the first billed day, even if that is past.
		a.setTermsFrom(f.Terms, min(a.dayOf(now), a.FirstBilledDay(), f.Terms.FirstBilledDay()), now)
		a.reopenFromFirstDay(now)
	}
	a.lift(func(h Hold) bool { return h.Reason.isOfMove() && h.Reason != f.Hold }, f.Detail, now)
	if f.Hold != "" {
		a.hold(Hold{Reason: f.Hold, Detail: f.Detail}, now)
	}
	return nil, nil
}

// SkipStripesPeriods gives up any period that an edit has opened, and that Stripe has billed after all. It reports
// whether there was one. The schema wants that written before next_billing_date passes it.
func (f FollowStripe) SkipStripesPeriods(a *Account, now time.Time) (found bool) {
	first := dayAtStripe(f.StripeUntil)
	for _, inv := range a.Owed() {
		if inv.isCycle() && inv.Start < first && first > a.PaidElsewhereUntil {
			inv.Note = "Stripe Billing has billed it"
			a.closeAs(inv, collect.Skipped, now)
			found = true
		}
	}
	return found
}

// dayAtStripe is in UTC, by which Stripe Billing counts its cycles. It is zero for the zero time.
func dayAtStripe(t time.Time) calendar.Date {
	if t.IsZero() {
		return 0
	}
	return calendar.DateOf(t, time.UTC)
}

// isBilledByStripe reports whether the subscription is imported, and Stripe Billing has not been told to stop.
func (a *Account) isBilledByStripe() bool { return a.MoveHold() == HoldAtStripe }

// checkNotStripes refuses an edit that would seem to stop or settle what Stripe Billing goes on charging.
// While billing is halted, the edit and the take-over before it may both be ones that a restore lost.
func (a *Account) checkNotStripes(edit Edit) error {
	concernsStripes := SettlesBilledDays(edit)
	switch edit.(type) {
	case Cancel, Pause, Reprice, CloseUnpaid:
		concernsStripes = true
	}
	if concernsStripes && a.isBilledByStripe() && !a.pass.Halted() {
		return errors.New("it is billed by Stripe Billing, which would go on as before: do this there, or first run " +
			HoldAtStripe.Remedy(a.ID, ""))
	}
	return nil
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
