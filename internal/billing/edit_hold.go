package billing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// PlaceHold holds an account until an operator releases it.
type PlaceHold struct {
	Reason string `json:"-"`
}

// Command implements Edit.
func (PlaceHold) Command() string { return "subscription hold" }

func (h PlaceHold) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	if a.Status != pricing.Canceled {
		a.hold(Hold{Reason: HoldOperator, Detail: h.Reason}, now)
	}
	return nil, nil
}

// Release ends the holds for one reason, which may be left out where there is only one. Once the last has
// ended, all that was held is issued past the guards for the next run to charge, or else skipped for good.
type Release struct {
	Reason HoldReason `json:"reason,omitempty"`
	Skip   bool       `json:"skip,omitempty"`

	// Agreed, if set, gives what the operator was shown for an account. A release that comes to more or less fails.
	Agreed func(account string) Total `json:"-"`
}

// Total is a number of invoices of one account, and what they come to.
type Total struct {
	Count  int
	Amount money.Minor
}

// TotalOf adds up invoices.
func TotalOf(invoices []*Invoice) Total {
	total := Total{Count: len(invoices)}
	for _, inv := range invoices {
		total.Amount += inv.AmountToCome()
	}
	return total
}

// ErrChangedMeanwhile refuses a release that is not the one that was agreed to.
var ErrChangedMeanwhile = errors.New("it changed while the total was worked out, so nothing was released: look again")

const (
	releasedByOperator = "released by an operator"
	skippedOnRelease   = "skipped on release of a hold"
)

// Command implements Edit.
func (Release) Command() string { return "subscription release" }

func (r Release) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	var held []*Invoice
	switch reasons := a.Holds.Reasons(); {
	case r.Reason != "" && !slices.Contains(reasons, r.Reason):
		return nil, fmt.Errorf("it has no %s hold", r.Reason)
	case len(reasons) == 0:
		return nil, errors.New("it is not held")
	case cmp.Or(r.Reason, a.Hold).WaitsForStripe():
		return nil, errors.New("it is held until Stripe Billing has ended it, and no release ends that: " +
			"see `biller import --from-stripe --take-over`")
	case len(reasons) > 1 && (r.Reason == "" || r.Skip):
		return nil, fmt.Errorf("it has %d holds (%s: %s): end them one at a time with --guard REASON, "+
			"and give any --skip with the last", len(reasons), a.Hold, a.Holds.Detail())
	case len(reasons) > 1:
		a.lift(heldFor(r.Reason), releasedByOperator, now)
	case r.Skip && a.Hold == HoldUsage:
		a.lift(anyHold, releasedByOperator, now)
		held = a.skipUsage(now)
	case r.Skip:
		a.lift(anyHold, releasedByOperator, now)
		held = a.skipHeld(now)
	default:
		a.lift(anyHold, releasedByOperator, now)
		held = a.billHeld(now)
	}
	if r.Agreed != nil && TotalOf(held) != r.Agreed(a.ID) {
		return nil, ErrChangedMeanwhile
	}
	return held, nil
}

// billHeld issues all that was held, at the prices that the operator has been shown.
func (a *Account) billHeld(now time.Time) []*Invoice {
	if a.Status == pricing.Canceled {
		return nil
	}
	issued := len(a.Invoices)
	a.openPastGuards(now)
	for _, inv := range a.Invoices[issued:] {
		a.acceptPrice(inv)
	}
	return a.toBeCollected()
}

// skipHeld gives up the periods that were held. An invoice that is not a period's has no days to skip,
// and is waived.
func (a *Account) skipHeld(now time.Time) []*Invoice {
	if a.Status == pricing.Canceled {
		return nil
	}
	held := a.toBeCollected()
	for _, inv := range held {
		inv.Note = skippedOnRelease
		if inv.isCycle() {
			a.closeAs(inv, collect.Skipped, now)
		} else {
			a.closeAs(inv, collect.Waived, now)
		}
	}
	for next := a.nextBegun(now); next != nil; next = a.nextBegun(now) {
		if next.Kind == Invoiced {
			next.skip(skippedOnRelease)
			held = append(held, a.standIn(next))
		}
		a.open(next, nil, now)
	}
	return held
}

// skipUsage gives up the usage of the invoice that was held, and shows it as an invoice that is not in the books.
// Windows that have ended since are left for the guard to judge.
func (a *Account) skipUsage(now time.Time) []*Invoice {
	on := min(a.dayOf(now), a.NextUnbilledDay())
	if next := a.nextUsageOn(a.openWindows()); next != 0 {
		on = min(on, next)
	}
	var amount money.Minor
	for _, c := range a.priceUsage(on) {
		amount += max(0, pricing.Sum(c.Lines))
	}
	a.forgiveUsage(on, now)
	if amount == 0 {
		return nil
	}
	inv := a.draft(collect.Usage, on.String(), a.Title()+", usage", now)
	inv.Total = amount
	inv.Collection = collect.New(amount, a.Currency, a.Customer, time.Time{})
	inv.State = collect.Skipped
	return []*Invoice{inv}
}

// toBeCollected returns the invoices that runs will go on trying to charge.
func (a *Account) toBeCollected() []*Invoice {
	return slices.DeleteFunc(a.Owed(), func(inv *Invoice) bool { return !inv.Collectable() || inv.Closing.Ends() })
}
