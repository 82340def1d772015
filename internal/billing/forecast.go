package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/pricing"
)

// Forecast is a copy of an account as a run would have it, just before it sends anything.
type Forecast struct{ *Account }

// Forecast opens periods and applies the guards as a pass ToCollect would, on a copy.
func (a *Account) Forecast() Forecast {
	f := Forecast{a.Clone()}
	f.pass.isForecast = true
	if a.pass.Purpose != ToCollect { // a run has asked Stripe by now; anyone else expects it to stop as told
		f.lift(heldFor(HoldTakenOver), "", a.pass.AsOf)
	}
	f.catchUpWithCalendar(a.pass.AsOf)
	return f
}

// Due returns the invoices that a run would send, if each were paid.
func (f Forecast) Due() (due []*Invoice) {
	if f.Held() {
		return nil
	}
	owed := f.Owed()
	if head := f.cycleHead(); head != nil {
		owed = slices.Insert(slices.DeleteFunc(owed, func(inv *Invoice) bool { return inv == head }), 0, head)
	}
	cyclesWait := false
	for _, inv := range owed {
		switch {
		case !inv.isCharged() || inv.Closing.Ends() || inv.isCycle() && cyclesWait:
		case f.due(f.sendAt(inv)):
			due = append(due, inv)
		case inv.isCycle():
			cyclesWait = true
		}
	}
	return due
}

// maxFreeWindows is how many windows in a row a forecast passes that cost nothing: a year of daily ones.
const maxFreeWindows = 366

// NextInvoice is the next that is to be issued, as things stand, with the usage so far. It is nil if there is none.
func (f Forecast) NextInvoice() *Invoice {
	a := f.Clone()
	future := *a.pass.Pass
	a.pass.Pass = &future
	issued := len(a.Invoices)
	// A trial, days paid elsewhere, scheduled changes and free usage may come first.
	for range len(a.Scheduled) + 3 + maxFreeWindows {
		windows := a.openWindows()
		future.AsOf = a.nextInCalendar(windows)
		hasUsage := slices.ContainsFunc(windows, func(w UsageWindow) bool { return !w.isBilled() })
		hasMoreToBill := a.nextFinalOn() != 0 || a.nextUsageOn(windows) != 0 || hasUsage
		isStopped := a.Status != pricing.Active || a.outOfServiceAt(future.AsOf)
		if future.AsOf.IsZero() || a.Status == pricing.Canceled || isStopped && !hasMoreToBill {
			return nil
		}
		a.openPastGuards(future.AsOf)
		isDue := func(inv *Invoice) bool { return inv.Kind != collect.Change } // and not a credit that goes before
		if i := slices.IndexFunc(a.Invoices[issued:], isDue); i >= 0 {
			next := a.Invoices[issued+i]
			next.State = collect.Open
			return next
		}
	}
	return nil
}

// openPastGuards issues all that has fallen due, whatever holds the account and whatever a guard would say.
func (a *Account) openPastGuards(now time.Time) {
	a.settleUndoneCancel(now)
	for next := a.nextBegun(now); next != nil; next = a.nextBegun(now) {
		a.issueUsage(next.Start, pastGuards, now)
		a.openWithUsage(next, now)
	}
	a.issueUsage(calendar.Never, pastGuards, now)
	a.closeLastUsage(pastGuards, now)
	if a.due(a.nextFinalAt()) {
		a.issueFinalWith(a.nextWaiting(), now)
	}
}
