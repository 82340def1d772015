package billing

import (
	"slices"
	"time"

	"biller/internal/collect"
)

// finish ends a pass, and works out when the next one is due.
func (a *Account) finish(now time.Time) {
	a.Step = Step{}
	failed := false
	for inv := range a.heads {
		a.finishSending(inv, now)
		failed = failed || inv.State != collect.Open || inv.Creating
	}
	a.LastAttemptFailed = failed || a.pass.ending == Unanswered
	a.Met = a.Met || a.pass.Purpose == ToCollect
	windows := a.openWindows()
	a.noteOpenWindows(windows)
	a.DueAt = a.nextDue(windows)
	a.schedulePoll(now)
}

// finishSending records a confirm that has no answer, and gives back the room under the cap that no other needs.
func (a *Account) finishSending(inv *Invoice, now time.Time) {
	switch {
	case inv.State != collect.Unknown:
		inv.ReservedOn = 0
	case inv.sends.Unanswered:
		a.recordInvoice(PeriodUnknown, inv, now)
		inv.sends.Unanswered = false
		a.pass.ending = max(a.pass.ending, Unanswered)
	}
}

func (a *Account) nextDue(windows []UsageWindow) time.Time {
	switch {
	case a.pass.dueAtOnce || a.hasPendingCancels():
		return collect.AtOnce
	case a.Hold == HoldExchangeRate:
		return collect.AtOnce // so that the first run after `biller apply` ends it
	case a.Held() && !a.Met:
		return a.nextBeginning() // so that a run meets it, and later edits no longer reach back
	case a.Held():
		return a.nextOverdueAt()
	}
	at := earlier(a.nextInCalendar(windows), earlier(a.nextRereadAt(windows), a.nextOverdueAt()))
	for inv := range a.heads {
		at = earlier(at, earlier(a.sendAt(inv), a.unpaidAt(inv)))
	}
	return at
}

// nextInCalendar is when there is next a period to open, a change to make or an invoice to issue.
func (a *Account) nextInCalendar(windows []UsageWindow) time.Time {
	return earlier(earlier(a.nextBeginning(), a.nextScheduledAt()), earlier(a.nextFinalAt(), a.nextUsageAt(windows)))
}

// hasPendingCancels reports whether there is an intent to cancel or an invoice to void.
func (a *Account) hasPendingCancels() bool {
	return slices.ContainsFunc(a.Invoices, func(inv *Invoice) bool { return inv.AwaitsCancel() || a.mustVoid(inv) }) ||
		slices.ContainsFunc(a.Unlinked, a.mustResolve)
}

func (a *Account) schedulePoll(now time.Time) {
	pending := slices.ContainsFunc(a.Invoices, func(inv *Invoice) bool { return inv.State == collect.Pending })
	awaitsNews := pending
	expectsNewsSoon := pending || a.Hold == HoldRejected
	for inv := range a.heads {
		awaitsNews = awaitsNews || inv.HasLiveIntent() || a.awaitsDefault(inv) || a.awaitsNewCard(inv)
		expectsNewsSoon = expectsNewsSoon || inv.NeedsAuthentication()
	}
	switch {
	case !awaitsNews:
		a.NextPollAt = time.Time{}
		a.Polls = 0
		return
	case a.pass.changed || a.NextPollAt.IsZero():
		a.Polls = 0
	case a.pass.polled && a.due(a.NextPollAt):
		a.Polls++
	default:
		return
	}
	a.NextPollAt = pollAfter(now, a.Polls, expectsNewsSoon)
}

// pollAfter spaces the polls of one account so that even a debit that takes a month costs fewer
// than 200 reads: Stripe allows about 500 a payment. Where news is expected soon, every run polls at first.
func pollAfter(now time.Time, polls int, soon bool) time.Time {
	switch {
	case soon && polls < 24:
		return now.Add(-time.Hour) // in the past by any run's clock, yet in the order of the last poll
	case soon && polls < 48:
		return now.Truncate(time.Hour).Add(6 * time.Hour)
	case polls < 90:
		return collect.DaysAfter(now, 1)
	default:
		return collect.DaysAfter(now, 7)
	}
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
