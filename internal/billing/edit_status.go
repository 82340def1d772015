package billing

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/pricing"
)

var errCanceled = errors.New("it is canceled: `biller subscription resume --undo-cancel` bills it again")

// Pause skips the days from the next period's first until Resume. What is owed already is still collected.
type Pause struct {
	At calendar.Date `json:"at,omitempty"` // a past day
}

// Command implements Edit.
func (Pause) Command() string { return "subscription pause" }

func (p Pause) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	if a.Status == pricing.Canceled {
		return nil, errCanceled
	}
	terms := a.Terms
	terms.Status = pricing.Paused
	return nil, a.setStatus(terms, p.At, now)
}

// Resume ends a pause. It takes back a cancellation, of either kind, only if asked to.
type Resume struct {
	At         calendar.Date `json:"at,omitempty"` // a past day
	UndoCancel bool          `json:"undo_cancel,omitempty"`
}

// Command implements Edit.
func (Resume) Command() string { return "subscription resume" }

func (r Resume) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	if r.UndoCancel && a.Status != pricing.Canceled && a.endsBy(a.dayOf(now)) {
		a.openUnlessHeld(a.CancelAt, now) // the period that cancel_at falls in must still end on that day
	}
	terms := a.Terms
	terms.Status = pricing.Active
	if r.UndoCancel {
		terms.CancelAt = 0
	} else if a.Status == pricing.Canceled || a.endsBy(a.dayOf(now)) {
		return nil, errCanceled
	}
	if err := a.setStatus(terms, r.At, now); err != nil {
		return nil, err
	}
	a.settleUndoneCancel(now)
	return nil, nil
}

// setStatus stops or starts service now, or from the beginning of a past day.
func (a *Account) setStatus(terms pricing.Terms, on calendar.Date, now time.Time) error {
	today := a.dayOf(now)
	if on > today {
		return fmt.Errorf("--at %s is still to come, and only a change of terms or a cancellation can be scheduled", on)
	}
	if on == 0 || on == today {
		a.setTerms(terms, now)
		return nil
	}
	if err := a.checkBackdating(on, now); err != nil {
		return err
	}
	if terms == a.Terms {
		return a.checkStatusHeldOn(on)
	}
	if month := calendar.MonthOf(today, a.zone); on < month.From && !a.pass.Halted() {
		return fmt.Errorf("--at %s is in a month that is over, whose books must not change: the earliest day is %s",
			on, month.From)
	}
	a.keepFormerService(now)
	a.recordTerms(pricing.History{{Terms: terms, EffectiveOn: today, RecordedAt: now}}, a.begins(on), now)
	return nil
}

// checkStatusHeldOn refuses to move a pause or a resumption that is recorded already to an earlier day.
func (a *Account) checkStatusHeldOn(on calendar.Date) error {
	// A status that changed within that very day counts as having held on it.
	dayEnds := a.begins(on + 1).Add(-time.Microsecond)
	wasStopped := slices.ContainsFunc(a.SkippedSpans, func(span calendar.Span) bool { return span.Holds(dayEnds) })
	if wasStopped == (a.Status != pricing.Active) {
		return nil
	}
	return fmt.Errorf("it is %s already, since a later day than %s, and that day cannot be moved: "+
		"settle the days between with `biller subscription adjust`", a.Status, on)
}

// Cancel ends a subscription: now, which voids all that is not paid, or on a day.
type Cancel struct {
	At      When `json:"at,omitzero"`
	Prorate bool `json:"prorate,omitempty"` // credit the billed days from then on
}

// Command implements Edit.
func (Cancel) Command() string { return "subscription cancel" }

func (c Cancel) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	if c.At != (When{}) {
		return c.onDay(a, a.dayMeant(c.At, now), now)
	}
	if c.Prorate {
		return nil, errors.New("--prorate needs --at: give today's date to credit the days from today on")
	}
	if a.Status != pricing.Canceled {
		// What has begun is voided on the record, and not left out of the books.
		for next := a.nextBegun(now); next != nil; next = a.nextBegun(now) {
			a.open(next, a.nextWaiting(), now)
		}
	}
	terms := a.Terms
	terms.Status = pricing.Canceled
	a.setTerms(terms, now)
	owed := a.Owed()
	a.void(now)
	return owed, nil
}

// onDay returns the periods from that day on that had been opened already. Those that are not paid are voided.
func (c Cancel) onDay(a *Account, on calendar.Date, now time.Time) ([]*Invoice, error) {
	switch {
	case a.Status == pricing.Canceled:
		return nil, errCanceled
	case a.CancelAt != 0 && a.CancelAt < on:
		return nil, fmt.Errorf("it ends on %s already, and a later day would bill more: "+
			"take that back first with `biller subscription resume --undo-cancel`", a.CancelAt)
	}
	terms := a.Terms
	terms.CancelAt = on
	if err := terms.Validate(); err != nil {
		return nil, err
	}
	if c.Prorate {
		if err := a.openCreditedBeforeRestore(now); err != nil {
			return nil, err
		}
		if err := a.checkCreditable(on); err != nil {
			return nil, err
		}
	}
	a.setTerms(terms, now)
	if c.Prorate && !a.Held() {
		a.applyScheduled(now) // so that a scheduled proration which is due is credited too
	}
	var later []*Invoice
	for _, inv := range a.Invoices {
		if inv.isCycle() && inv.Start >= on && (inv.isOwed() || inv.ChargeID != "") {
			later = append(later, inv)
		}
	}
	a.void(now)
	if c.Prorate {
		a.creditFrom(on, now)
	}
	return later, nil
}

// checkCreditable keeps a mistyped year from crediting every period since.
func (a *Account) checkCreditable(from calendar.Date) error {
	paidLater := a.findPeriod(func(p *Period) bool {
		return p.Start > from && p.Kind == Invoiced && a.cycleInvoice(p.Start) != nil &&
			a.cycleInvoice(p.Start).TookMoney()
	})
	if paidLater != nil && !a.pass.Halted() && paidLater.Start-from > creditableDays {
		const text = "--at %s is over %d days before the period from %s, which is paid: " +
			"check the date, and give any credit for earlier days with `biller subscription adjust`"
		return fmt.Errorf(text, from, creditableDays, paidLater.Start)
	}
	return a.checkProratable(from)
}

// creditableDays allows for a cancellation that is entered after the renewal that it should have prevented.
const creditableDays = 35
