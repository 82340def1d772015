package billing

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Usage goes on the cycle invoice of the day on which its window ends, or on the final one. Where neither is issued
// on that day, it gets a usage invoice that is named by it.

// awaitsUsage reports whether the invoice of a day has to wait for the last events of a window.
func (a *Account) awaitsUsage(on calendar.Date) bool {
	return slices.ContainsFunc(a.openWindows(), func(w UsageWindow) bool {
		return !w.isBilled() && w.End <= on && !a.due(w.EndsAt.Add(a.pass.UsageGrace))
	})
}

// nextUsageOn is the day that names the next usage invoice, and on which it is due. It is zero if none is in sight.
// No two have the same day.
func (a *Account) nextUsageOn(open []UsageWindow) calendar.Date {
	i := slices.IndexFunc(open, func(w UsageWindow) bool { return !w.isBilled() })
	switch {
	case a.Status == pricing.Canceled:
		return 0
	case i >= 0 && (a.endsBy(open[i].End) || open[i].End == a.NextUnbilledDay()):
		return 0
	case i >= 0:
		return max(open[i].End, a.LastUsageOn+1)
	case a.isIdle() && (len(a.waitingUsage()) > 0 || costsAnything(a.priceUsage(calendar.Never))):
		return max(a.dayOf(a.pass.AsOf), a.LastUsageOn+1)
	default:
		return 0
	}
}

// isIdle reports whether a metered subscription is paused or unpaid, so that neither a cycle invoice nor a final one
// is in sight to take its corrections.
func (a *Account) isIdle() bool {
	return a.UsageFrom != 0 && a.outOfServiceAt(a.pass.AsOf) && !a.endsBy(a.dayOf(a.pass.AsOf))
}

func (a *Account) waitingUsage() []*Line {
	return filter(a.Waiting(), func(l *Line) bool { return l.Kind.IsUsage() })
}

// issueUsage issues the usage invoices that are due, and that come before a day.
func (a *Account) issueUsage(before calendar.Date, guarded guards, now time.Time) {
	for a.UsageFrom != 0 && (guarded == pastGuards || !a.Held()) {
		on := a.nextUsageOn(a.openWindows())
		if on == 0 || on >= before || !a.due(a.begins(on)) || guarded == withGuards && a.awaitsUsage(on) {
			return
		}
		charges := a.priceUsage(on)
		if guarded == withGuards && a.guardInvoice(charges, sumOf(a.waitingUsage()), on, now) {
			return
		}
		if !a.issueUsageWith(charges, on, now) {
			return
		}
	}
}

// issueUsageWith reports whether it got any further.
func (a *Account) issueUsageWith(charges []UsageCharge, on calendar.Date, now time.Time) bool {
	if !costsAnything(charges) && len(a.waitingUsage()) == 0 {
		a.closeFreeUsage(charges)
		return slices.ContainsFunc(charges, func(c UsageCharge) bool { return c.Before.Billings == 0 })
	}
	a.closeUsage(charges, now)
	a.LastUsageOn = on
	inv := a.draft(collect.Usage, on.String(), a.Title()+", usage", now)
	a.issue(inv, asManyAsFit(a.waitingUsage()), now)
	return true
}

// closeLastUsage has the usage of a subscription that has ended wait for its final invoice. It reports whether
// that invoice can go ahead.
func (a *Account) closeLastUsage(guarded guards, now time.Time) bool {
	if a.UsageFrom == 0 || !a.hasRunOut() || !a.due(a.begins(a.CancelAt)) {
		return true
	}
	charges := a.priceUsage(calendar.Never)
	switch {
	case guarded == withGuards && (a.awaitsUsage(a.CancelAt) || a.guardInvoice(charges, sumOf(a.Waiting()), a.dayOf(now), now)):
		return false
	case costsAnything(charges):
		a.closeUsage(charges, now)
	default:
		a.closeFreeUsage(charges)
	}
	return true
}

// forgiveUsage voids, on the record, what is still to be billed for the windows that end by a day.
// Credit stays.
func (a *Account) forgiveUsage(until calendar.Date, now time.Time) {
	for _, c := range a.priceUsage(until) {
		a.storeCharged(c)
		if c.Window.Priced == c.Before.Priced {
			continue
		}
		lines := a.newLines(c.Lines, now)
		if sumOf(lines) >= 0 {
			a.voidLines(lines, now)
		}
	}
}

// The guard against runaway usage holds an invoice that usage takes past both of these.
const (
	runawayTimesLastPaid = 10
	runawayTimesMinimum  = 1000
)

// isRunaway reports whether usage makes an invoice look like a fault of the meter. rest is what else it has.
// Where that alone is past the limit, as when a year renews, the usage is judged by itself.
func (a *Account) isRunaway(usage, rest money.Minor) bool {
	limit := max(runawayTimesLastPaid*a.lastPaid(), runawayTimesMinimum*a.Currency.Minimum())
	return usage > limit || rest <= limit && rest+usage > limit
}

// notePaid makes an invoice the measure of usage. A change or a last amount is no measure.
func (a *Account) notePaid(inv *Invoice) {
	if inv.isCycle() || inv.Kind == collect.Usage {
		a.LastPaid = max(0, inv.Total)
	}
}

// lastPaid goes by the price that another system billed, until biller has collected an invoice.
func (a *Account) lastPaid() money.Minor { return cmp.Or(a.LastPaid, a.LastBase) }

// guardUsage holds the account if usage has run away, and reports whether it did.
func (a *Account) guardUsage(charges []UsageCharge, others money.Minor, on calendar.Date, now time.Time) (held bool) {
	if len(charges) == 0 {
		return false
	}
	usage, rest := a.withTax(sumOfCharges(charges), on), a.withTax(others, on)
	if usage <= 0 || !a.isRunaway(usage, rest) {
		return false
	}
	largest := slices.MaxFunc(charges, func(x, y UsageCharge) int {
		return cmp.Compare(pricing.Sum(x.Lines), pricing.Sum(y.Lines))
	}).Window
	detail := fmt.Sprintf("usage of %s would take the invoice to %s, where the last one paid was %s: "+
		"%s has %s for %s",
		a.Currency.Format(usage), a.Currency.Format(usage+rest), a.Currency.Format(a.lastPaid()),
		largest.Meter, largest.Quantity.Grouped(), describeDays(largest.Start, largest.End))
	a.hold(Hold{Reason: HoldUsage, Detail: detail}, now)
	return true
}

// nextUsageAt is when there is next usage to bill that no cycle invoice takes, or a window to read again.
func (a *Account) nextUsageAt(open []UsageWindow) (at time.Time) {
	if on := a.nextUsageOn(open); on != 0 {
		at = a.begins(on)
	}
	for _, w := range open {
		if !w.isBilled() && (a.endsBy(w.End) || a.Status == pricing.Canceled) {
			at = earlier(at, a.begins(w.End))
		}
	}
	return at
}

// nextRereadAt is when the windows that may still get events are read again, where no cycle invoice would do that.
func (a *Account) nextRereadAt(open []UsageWindow) time.Time {
	awaitsEvents := slices.ContainsFunc(open, func(w UsageWindow) bool { return w.isBilled() })
	if !awaitsEvents || !a.HasEnded() && !a.isIdle() {
		return time.Time{}
	}
	return a.begins(a.dayOf(a.pass.AsOf) + 1)
}
