package billing

import (
	"slices"
	"strings"
	"time"

	"biller/internal/pricing"
)

// HoldReason names who or what holds an account. A hold defers billing, and forgives nothing.
type HoldReason string

// These are the guards' holds. They also end when the terms are edited, and the next run then judges anew.
const (
	HoldBacklog   HoldReason = "backlog"
	HoldPriceJump HoldReason = "price_jump"
	HoldAmount    HoldReason = "amount"
	HoldUsage     HoldReason = "usage"
	HoldRejected  HoldReason = "rejected"

	HoldExchangeRate HoldReason = "exchange_rate" // it ends by itself once there is one
)

// Only a release ends these, and several can stand together.
const (
	HoldIntent   HoldReason = "intent"   // canceled or changed at Stripe by someone else
	HoldAdopted  HoldReason = "adopted"  // what Stripe has differs from what the ledger would have billed
	HoldCutOver  HoldReason = "cut_over" // another system may have charged for the same period
	HoldOperator HoldReason = "operator"
)

// A subscription that moves from Stripe Billing has one of these until Stripe has ended it. No release ends the first two.
const (
	HoldAtStripe      HoldReason = "at_stripe"      // it is imported, and Stripe goes on billing it
	HoldTakenOver     HoldReason = "taken_over"     // Stripe stops at the end of the period
	HoldStripeChanged HoldReason = "stripe_changed" // Stripe has ended it, on other terms than the ledger has
)

// MoveHolds lists those three.
var MoveHolds = []HoldReason{HoldAtStripe, HoldTakenOver, HoldStripeChanged}

// HoldReasons lists every reason.
var HoldReasons = []HoldReason{
	HoldBacklog, HoldPriceJump, HoldAmount, HoldUsage, HoldRejected, HoldExchangeRate,
	HoldIntent, HoldAdopted, HoldCutOver, HoldOperator, HoldAtStripe, HoldTakenOver, HoldStripeChanged,
}

// byGravity lists the reasons that outlast an edit of the terms, the gravest first.
var byGravity = []HoldReason{
	HoldAdopted, HoldIntent, HoldCutOver, HoldStripeChanged, HoldOperator, HoldAtStripe, HoldTakenOver,
}

func (r HoldReason) outlastsEdits() bool { return slices.Contains(byGravity, r) }

// Remedy names the command that ends a hold. A customer's account has no subscription, and goes by an invoice.
func (r HoldReason) Remedy(subscription, invoice string) string {
	if subscription == "" {
		return "check the customer and the payment at Stripe, then `biller invoice release " + forShell(invoice) + "`"
	}
	release := "`biller subscription release " + forShell(subscription) + "`"
	switch r {
	case HoldBacklog:
		return release + " bills the missed periods, and with --skip forgives them"
	case HoldAmount:
		return "correct the price or, if it is right and over the daily cap, raise --daily-cap and then " + release
	case HoldPriceJump:
		return "correct the price, or accept it with " + release
	case HoldUsage:
		return "look at `biller usage show " + forShell(subscription) + "`, and void wrong events with " +
			"`biller usage void`; or bill it with " + release + ", or with --skip forgive that usage"
	case HoldExchangeRate:
		return "add the rate with `biller apply`, and the next run bills it"
	case HoldRejected:
		return "correct the customer or the payment method, or try again with " + release
	case HoldIntent, HoldAdopted:
		return "check the payment at Stripe and the subscription's terms, then " + release +
			", with --skip if nothing is owed"
	case HoldCutOver:
		return "stop the other system; if its payment was for this period, `biller subscription mark-paid " +
			forShell(subscription) + "`; then " + release
	case HoldAtStripe:
		return "`biller import --from-stripe --take-over --subscription " + forShell(subscription) + "`"
	case HoldTakenOver:
		return "nothing: the first run after Stripe has ended it does"
	case HoldStripeChanged:
		return "`biller import --from-stripe --subscription " + forShell(subscription) + "` takes Stripe's last " +
			"terms or says why it cannot; then set them by hand, and " + release
	default:
		return release
	}
}

// forShell quotes an ID if a shell would otherwise act on it.
func forShell(id string) string {
	isSpecial := func(c rune) bool { return !strings.ContainsRune("_.:/@", c) && !pricing.IsStripeID(string(c)) }
	if strings.ContainsFunc(id, isSpecial) {
		return "'" + strings.ReplaceAll(id, "'", `'\''`) + "'"
	}
	return id
}

// Hold is one cause for which an account is not billed.
type Hold struct {
	AccountID string     `db:"account_id"`
	Reason    HoldReason `db:"reason"`
	Detail    string     `db:"detail"`
	IntentID  string     `db:"intent_id"`  // of an adopted payment, each of which has a hold of its own
	InvoiceID string     `db:"invoice_id"` // that it arose from, if any
	At        time.Time  `db:"at"`
}

// Holds are an account's, the gravest first.
type Holds []Hold

// Sort puts the gravest first.
func (holds Holds) Sort() {
	slices.SortStableFunc(holds, func(a, b Hold) int {
		return slices.Index(byGravity, a.Reason) - slices.Index(byGravity, b.Reason)
	})
}

// Reasons lists each reason once.
func (holds Holds) Reasons() (reasons []HoldReason) {
	for _, h := range holds {
		reasons = append(reasons, h.Reason)
	}
	return slices.Compact(reasons)
}

// Detail tells of them all.
func (holds Holds) Detail() string {
	var text strings.Builder
	for i, h := range holds {
		if i > 0 {
			text.WriteString("; also held (" + string(h.Reason) + "): ")
		}
		text.WriteString(h.Detail)
	}
	return text.String()
}

// Since is when the oldest began.
func (holds Holds) Since() (since time.Time) {
	for _, h := range holds {
		since = earlier(since, h.At)
	}
	return since
}

// Remedy names the command that ends the gravest.
func (holds Holds) Remedy() string {
	return holds[0].Reason.Remedy(SubscriptionOf(holds[0].AccountID), holds[0].InvoiceID)
}

// Held reports whether billing is deferred for this account.
func (s *Standing) Held() bool { return s.Hold != "" }

// hold keeps every hold that outlasts edits. One that could end by itself gives way to those.
func (a *Account) hold(h Hold, now time.Time) {
	isKnown := slices.ContainsFunc(a.Holds, func(had Hold) bool {
		return had.Reason == h.Reason && had.IntentID == h.IntentID
	})
	if isKnown || a.Held() && !h.Reason.outlastsEdits() {
		return
	}
	if !a.Hold.outlastsEdits() {
		a.Holds = nil
	}
	h.AccountID = a.ID
	h.At = now
	a.Holds = append(slices.Clone(a.Holds), h)
	a.Holds.Sort()
	a.Hold = a.Holds[0].Reason
	a.recordHold(SubscriptionHeld, h, h.Detail, now)
}

// lift ends the holds that meet a condition. If others stand, the trail's last word is that the account is held.
func (a *Account) lift(ends func(Hold) bool, why string, now time.Time) {
	var kept Holds
	for _, h := range a.Holds {
		if ends(h) {
			a.recordHold(SubscriptionReleased, h, why, now)
		} else {
			kept = append(kept, h)
		}
	}
	if len(kept) == len(a.Holds) {
		return
	}
	a.Holds = kept
	a.Hold = ""
	if len(kept) > 0 {
		a.Hold = kept[0].Reason
		a.recordHold(SubscriptionHeld, kept[0], kept.Detail(), now)
	}
}

func anyHold(Hold) bool { return true }

func heldFor(reason HoldReason) func(Hold) bool {
	return func(h Hold) bool { return h.Reason == reason }
}
