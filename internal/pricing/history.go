package pricing

import (
	"slices"
	"time"

	"biller/internal/calendar"
)

// DatedTerms are terms that hold from a day on.
type DatedTerms struct {
	Terms
	EffectiveOn calendar.Date `db:"effective_on"` // zero is from the beginning
	RecordedAt  time.Time     `db:"recorded_at"`  // zero for the terms that the subscription was added with
}

// History is a subscription's terms in the order in which they were recorded. Each entry replaces all earlier
// ones from its day on, and the last has the present terms. It is empty if they have never been edited.
type History []DatedTerms

// On returns the terms in force on a day: the dated ones of that time, and the others as they are in latest.
func (h History) On(day calendar.Date, latest Terms) Terms {
	for _, entry := range slices.Backward(h) {
		if entry.EffectiveOn <= day && entry.Currency == latest.Currency {
			return latest.withDated(&entry.Terms)
		}
	}
	return latest
}

// ZoneOn is the time zone in which a day began.
func (h History) ZoneOn(day calendar.Date, latest string) string {
	for _, entry := range slices.Backward(h) {
		if entry.EffectiveOn < day {
			return entry.Timezone
		}
	}
	return latest
}

// CanceledAt is when the subscription last came to be canceled. It is zero if it was added so, or is not canceled.
func (h History) CanceledAt() (at time.Time) {
	for _, entry := range slices.Backward(h) {
		if entry.Status != Canceled {
			break
		}
		at = entry.RecordedAt
	}
	return at
}

// Redate returns the entries that put changed in force from a day on. Where a later edit has set one of the
// terms that change, that edit still counts from its own day, so the order of entering edits does not matter.
func (h History) Redate(changed Terms, from calendar.Date, now time.Time) History {
	entries := History{{changed, from, now}}
	before := h.On(from, changed)
	for _, day := range h.DaysAfter(from) {
		after := h.On(day, changed)
		changed.takeEdits(&before, &after)
		entries = append(entries, DatedTerms{changed, day, now})
		before = after
	}
	return entries
}

// DaysAfter lists, in order, the later days from which an edit holds.
func (h History) DaysAfter(from calendar.Date) []calendar.Date {
	var days []calendar.Date
	for _, entry := range h {
		if entry.EffectiveOn > from {
			days = append(days, entry.EffectiveOn)
		}
	}
	slices.Sort(days)
	return slices.Compact(days)
}

// Replay makes some of the history's edits again, on other terms.
func (h History) Replay(terms Terms, wanted func(*DatedTerms) bool) Terms {
	for i := 1; i < len(h); i++ {
		if wanted(&h[i]) {
			terms.takeEdits(&h[i-1].Terms, &h[i].Terms)
		}
	}
	return terms
}

// Before is the history as it was known before an instant.
func (h History) Before(t time.Time) History {
	return slices.DeleteFunc(slices.Clone(h), func(entry DatedTerms) bool { return !entry.RecordedAt.Before(t) })
}

func (t Terms) withDated(dated *Terms) Terms {
	latest := t
	t.takeEdits(&latest, dated)
	return t
}

// takeEdits gives t each dated term that differs between before and after.
func (t *Terms) takeEdits(before, after *Terms) {
	takeEdit(&t.Amount, before.Amount, after.Amount)
	takeEdit(&t.Quantity, before.Quantity, after.Quantity)
	takeEdit(&t.Discount, before.Discount, after.Discount)
	takeEdit(&t.DiscountUntil, before.DiscountUntil, after.DiscountUntil)
	takeEdit(&t.Interval, before.Interval, after.Interval)
	takeEdit(&t.IntervalCount, before.IntervalCount, after.IntervalCount)
	takeEdit(&t.Anchor, before.Anchor, after.Anchor)
	takeEdit(&t.Plan, before.Plan, after.Plan)
	takeEdit(&t.TaxIncluded, before.TaxIncluded, after.TaxIncluded)
	takeEdit(&t.Coupon, before.Coupon, after.Coupon)
	t.Items = t.Items.withEdits(before.Items, after.Items)
}

func takeEdit[T comparable](field *T, before, after T) {
	if before != after {
		*field = after
	}
}
