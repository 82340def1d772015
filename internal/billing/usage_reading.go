package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// UsageEvent is one use of a meter. Its ID is unique within its subscription, for good.
type UsageEvent struct {
	ID             string        `db:"id"              json:"id"`
	SubscriptionID string        `db:"subscription_id" json:"subscription"`
	Meter          string        `db:"meter"           json:"meter"`
	Quantity       money.Decimal `db:"quantity"        json:"quantity"`
	At             time.Time     `db:"at"              json:"at"`
	VoidedAt       time.Time     `db:"voided_at"       json:"voided_at,omitzero"`
}

// Reading is what the events of a window come to.
type Reading struct {
	Quantity money.Decimal `db:"quantity"`
	Events   int64         `db:"events"`
}

// MeterReading is a reading that the rules need. They say of what, and the ledger fills in the rest.
type MeterReading struct {
	AccountID string            `db:"account_id"`
	Meter     string            `db:"meter"`
	Aggregate pricing.Aggregate `db:"aggregate"`
	From      time.Time         `db:"begins_at"`
	To        time.Time         `db:"ends_at"`
	// VoidedSince, unless it is zero, has the events count too that were voided from then on.
	VoidedSince time.Time `db:"voided_since"`
	Reading
}

// settleAfter is how long after its end a window is still read at every pass. The schema leaves a note for an event
// that is over a day old when it is recorded, and none for the others, which keeps recording quick. The two further
// days are for the transaction that records one of those to commit.
const settleAfter = 3 * day

// NeededReadings returns the readings that the pass may bill, for the ledger to fill in after Begin. Those of
// the windows that are still running are needed only to show them, and to cancel.
func (a *Account) NeededReadings(running bool) []*MeterReading {
	a.pass.readAt = a.pass.AsOf
	a.pass.readings = nil
	if !a.hasMeters() && a.ScheduledOn == 0 || a.pass.Purpose == ToPoll {
		return nil
	}
	for _, w := range a.withPeriodsOpened().openWindows() {
		price := a.Catalog.Prices[w.PriceID]
		if price != nil && (running || a.due(w.EndsAt) || a.Status == pricing.Canceled) {
			r := &MeterReading{
				AccountID: a.ID, Meter: w.Meter, Aggregate: price.Aggregate, From: w.BeginsAt, To: a.countsUntil(&w),
			}
			a.pass.readings = append(a.pass.readings, r)
			if w.Adopted {
				withVoided := *r
				withVoided.To = w.EndsAt
				withVoided.VoidedSince = a.lastBilledAt(&w)
				a.pass.readings = append(a.pass.readings, &withVoided)
			}
		}
	}
	return a.pass.readings
}

// withPeriodsOpened is a copy that has every period that has begun, and that has billed no more usage.
func (a *Account) withPeriodsOpened() *Account {
	c := a.Clone()
	now := a.pass.AsOf
	c.lapse(now)
	c.settleUndoneCancel(now)
	for next := c.nextBegun(now); next != nil; next = c.nextBegun(now) {
		c.open(next, nil, now)
	}
	return c
}

// reading is what a window holds. It is not known if an edit has just given the window other bounds. The window then
// waits for the next pass.
func (a *Account) reading(w *UsageWindow) (reading Reading, isKnown bool) {
	readAt, until := a.pass.readAt, a.countsUntil(w)
	for _, r := range a.pass.readings {
		bothRun := r.To.After(readAt) && until.After(readAt)
		if r.isFrom(w) && r.VoidedSince.IsZero() && (r.To.Equal(until) || bothRun) {
			return r.Reading, true
		}
	}
	isToCome := !readAt.IsZero() && w.BeginsAt.After(readAt)
	return Reading{Quantity: "0"}, isToCome
}

func (r *MeterReading) isFrom(w *UsageWindow) bool {
	return r.Meter == w.Meter && r.From.Equal(w.BeginsAt)
}

// Unsettle has the windows read again that a span of time touches, since their events have changed.
func (a *Account) Unsettle(events calendar.Span) {
	for _, w := range a.Windows {
		if w.EndsAt.After(events.From) && !w.BeginsAt.After(events.To) {
			w.Settled = false
			a.watchUsageFrom(w.Start)
		}
	}
}

// lastBilledAt is when a window's latest lines were made. For one that has none, it is when the window began.
func (a *Account) lastBilledAt(w *UsageWindow) time.Time {
	at := w.BeginsAt
	for _, l := range a.usageLines(w.PriceID, w.Start) {
		at = later(at, l.CreatedAt)
	}
	return at
}

// hasCaughtUp reports whether an adopted window again has all that was billed for it. An event that has been voided
// since is not missing. If it did not count, the window would wait for ever, and the void would never be credited.
func (a *Account) hasCaughtUp(w *UsageWindow) bool {
	return slices.ContainsFunc(a.pass.readings, func(r *MeterReading) bool {
		return r.isFrom(w) && w.isCoveredBy(r.Reading, r.Aggregate)
	})
}

func (w *UsageWindow) isCoveredBy(now Reading, aggregate pricing.Aggregate) bool {
	if aggregate == pricing.LastOf {
		return now.Events > w.Events || now == w.Reading
	}
	return now.Quantity.Compare(w.Quantity) >= 0
}
