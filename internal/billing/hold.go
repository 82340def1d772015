package billing

import (
	"strings"
	"time"
)

// HoldReason names who or what holds a subscription. A hold defers billing, and forgives nothing.
type HoldReason string

// The reasons. Those up to HoldRejected also end when the terms are edited, and are then judged anew.
const (
	HoldBacklog   HoldReason = "backlog"
	HoldPriceJump HoldReason = "price_jump"
	HoldAmount    HoldReason = "amount"
	HoldRejected  HoldReason = "rejected"
	HoldIntent    HoldReason = "intent"  // canceled or changed at Stripe by someone else
	HoldAdopted   HoldReason = "adopted" // what Stripe has differs from what the ledger would have billed
	HoldOperator  HoldReason = "operator"
)

// HoldReasons lists every reason.
var HoldReasons = []HoldReason{HoldBacklog, HoldPriceJump, HoldAmount, HoldRejected, HoldIntent, HoldAdopted, HoldOperator}

// needsPerson reports whether only a release can end the hold.
func (r HoldReason) needsPerson() bool {
	return r == HoldIntent || r == HoldAdopted || r == HoldOperator
}

// Remedy names the command that ends a hold.
func (r HoldReason) Remedy(id string) string {
	if strings.ContainsFunc(id, func(c rune) bool { return !strings.ContainsRune("_.:/@", c) && !isStripeID(string(c)) }) {
		id = "'" + strings.ReplaceAll(id, "'", `'\''`) + "'" // to be pasted into a shell
	}
	release := "`biller subscription release " + id + "`"
	switch r {
	case HoldBacklog:
		return release + " bills the missed periods, and with --skip forgives them"
	case HoldPriceJump, HoldAmount:
		return "correct the price, or accept it with " + release
	case HoldRejected:
		return "correct the customer or the payment method, or try again with " + release
	case HoldIntent, HoldAdopted:
		return "check the payment at Stripe and the subscription's terms, then " + release + ", with --skip if nothing is owed"
	default:
		return release
	}
}

// Held reports whether billing is deferred for this subscription.
func (s *Standing) Held() bool { return s.Hold != "" }

// hold keeps an earlier reason, unless that one could end by itself and this one cannot.
func (a *Account) hold(reason HoldReason, detail string, now time.Time) {
	if a.Held() && (a.Hold.needsPerson() || !reason.needsPerson()) {
		return
	}
	a.Hold, a.HoldDetail, a.HeldAt = reason, detail, now
	event := a.record(SubscriptionHeld, nil, now)
	event.Code, event.Detail = string(reason), detail
}

func (a *Account) lift(why string, now time.Time) {
	event := a.record(SubscriptionReleased, nil, now)
	event.Code, event.Detail = string(a.Hold), why
	a.Hold, a.HoldDetail, a.HeldAt = "", "", time.Time{}
}
