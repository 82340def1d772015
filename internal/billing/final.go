package billing

import (
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/pricing"
)

// nextFinalOn is the day that names the next final invoice, and on which it is due. It is zero if there is
// nothing to put on one. The first is named by cancel_at, and any other by its day of issue.
func (a *Account) nextFinalOn() calendar.Date {
	switch {
	case !a.hasRunOut() || a.Balance <= 0 && len(a.Waiting()) == 0:
		return 0
	case a.CancelAt > a.LastFinalOn:
		return a.CancelAt
	default:
		return max(a.LastFinalOn+1, a.dayOf(a.pass.AsOf))
	}
}

// hasRunOut reports whether cancel_at leaves no period to open. A subscription that is canceled has no final invoice.
func (a *Account) hasRunOut() bool {
	return a.Status != pricing.Canceled && a.endsBy(a.NextUnbilledDay())
}

func (a *Account) nextFinalAt() time.Time {
	if on := a.nextFinalOn(); on != 0 {
		return a.begins(on)
	}
	return time.Time{}
}

// issueFinal bills what still waits once cancel_at has come.
func (a *Account) issueFinal(now time.Time) {
	if a.Held() || !a.closeLastUsage(withGuards, now) || !a.due(a.nextFinalAt()) {
		return
	}
	lines := a.nextWaiting()
	if !a.guardInvoice(nil, sumOf(lines), a.dayOf(now), now) {
		a.issueFinalWith(lines, now)
	}
}

func (a *Account) issueFinalWith(lines []*Line, now time.Time) {
	a.LastFinalOn = a.nextFinalOn()
	a.issue(a.draft(collect.Final, a.LastFinalOn.String(), a.finalTitle(), now), lines, now)
}

func (a *Account) finalTitle() string { return a.Title() + ", final invoice" }
