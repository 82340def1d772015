package move

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"biller/internal/calendar"
)

// Stripe cannot make a change depend on what was read. So a customer may cancel between biller's read and its write.
// A take-over then puts the mark on their cancellation, and a give-back undoes it. Only Stripe's events show that.

// eventSlack lies between the clock that dates a reply and the one that dates an event.
const eventSlack = 5 * time.Second

// ResolveDoubts finds out whose each cancellation is, where the subscription and the ledger leave that open.
// list returns the events of a span, and has those of one second newest first.
func ResolveDoubts(cases []*Case, now time.Time, list func(calendar.Span) ([]*Event, error)) error {
	if err := readEvents(cases, (*Case).lateSpan, list); err != nil {
		return err
	}
	return readEvents(cases, func(c *Case) calendar.Span { return c.writeSpan(now) }, list)
}

// lateSpan has the event of a cancellation that came too late for its mark. That is mostly a customer's, but the
// request may have been biller's own, from a process that was suspended. It is zero for any other case.
func (c *Case) lateSpan() calendar.Span {
	s := c.Stripe
	if s == nil || c.isSettled() || !s.IsMarkedBy(c.Namespace) || s.wasCanceledWithinTerm() || c.isRecordedAsOurs() {
		return calendar.Span{}
	}
	return withSlack(s.CanceledAt.Time(), s.CanceledAt.Time())
}

// writeSpan runs from biller's read to its write. It is zero unless there has been a write that is still in doubt.
func (c *Case) writeSpan(now time.Time) calendar.Span {
	switch s := c.Stripe; {
	case s == nil || c.isSettled():
		return calendar.Span{}
	case c.wasGivenBack() && !s.HasEnded():
		return withSlack(c.Record.GivenBackAt, now.Add(MarkTerm))
	case s.IsMarkedBy(c.Namespace) && (s.wasCanceledWithinTerm() || c.sawOwnEvent) && !c.isRecordedAsOurs():
		read := s.mark().ReadAt
		return withSlack(read.Time(), max(read, s.CanceledAt).Time())
	default:
		return calendar.Span{}
	}
}

// wasGivenBack reports whether a give-back has reached Stripe, and has yet to be checked.
func (c *Case) wasGivenBack() bool {
	return !c.Record.GivenBackAt.IsZero() && c.Stripe.Metadata.Mark == ""
}

func withSlack(from, to time.Time) calendar.Span {
	return calendar.Span{From: from.Add(-eventSlack), To: to.Add(eventSlack)}
}

// readEvents shows each case the events of its own span, and lists no time twice.
func readEvents(cases []*Case, spanOf func(*Case) calendar.Span, list func(calendar.Span) ([]*Event, error)) error {
	var spans []calendar.Span
	for _, c := range cases {
		if span := spanOf(c); !span.From.IsZero() {
			spans = append(spans, span)
		}
	}
	bySubscription := map[string][]*Event{}
	for _, span := range merge(spans) {
		events, err := list(span)
		if err != nil {
			return err
		}
		for _, e := range events {
			bySubscription[e.Data.After.ID] = append(bySubscription[e.Data.After.ID], e)
		}
	}
	for _, c := range cases {
		span := spanOf(c)
		c.sawEvents(slices.DeleteFunc(bySubscription[c.ID], func(e *Event) bool { return !span.Holds(e.Created.Time()) }))
	}
	return nil
}

func merge(spans []calendar.Span) (merged []calendar.Span) {
	slices.SortFunc(spans, func(a, b calendar.Span) int { return a.From.Compare(b.From) })
	for _, span := range spans {
		if last := len(merged) - 1; last < 0 || span.From.After(merged[last].To) {
			merged = append(merged, span)
		} else if span.To.After(merged[last].To) {
			merged[last].To = span.To
		}
	}
	return merged
}

func (c *Case) sawEvents(events []*Event) {
	for _, e := range events {
		if e.isBillers() && e.Data.After.AtPeriodEnd && e.Data.After.CanceledAt == c.Stripe.CanceledAt {
			c.sawOwnEvent = true
		}
	}
	slices.SortStableFunc(events, func(a, b *Event) int { return cmp.Compare(b.Created, a.Created) })
	latest := slices.IndexFunc(events, (*Event).isOthersCancellation)
	if latest >= 0 && c.hasOverwritten(&events[latest].Data.After.Cancellation) {
		c.overwritten = &events[latest].Data.After.Cancellation
	}
}

// hasOverwritten reports whether biller's write has lost an end that someone else had just asked for.
func (c *Case) hasOverwritten(theirs *Cancellation) bool {
	s := c.Stripe
	endsOtherThan := func(kept Instant) bool {
		return theirs.AtPeriodEnd || theirs.CancelAt != 0 && theirs.CancelAt != kept
	}
	if c.wasGivenBack() {
		return s.Renews() && endsOtherThan(s.CancelAt)
	}
	return (s.wasCanceledWithinTerm() || c.sawOwnEvent) && endsOtherThan(s.mark().CancelAt)
}

// recordVerdict keeps what the events have shown, since Stripe drops them after 30 days. An event can take a moment
// to be listed, so a cancellation stays in doubt until its own has been seen, or the subscription has ended.
func (c *Case) recordVerdict(r *Record) {
	s := c.Stripe
	r.CanceledAt = time.Time{}
	if c.isOurs() && (c.sawOwnEvent || c.isRecordedAsOurs() || s.HasEnded()) {
		r.CanceledAt = s.CanceledAt.Time()
	}
	if c.overwritten != nil && s.IsMarkedBy(c.Namespace) {
		r.OverwroteAt = s.CanceledAt.Time()
	}
	if c.wasGivenBack() && c.overwritten == nil {
		r.GivenBackAt = time.Time{}
	}
}

func (e *Event) isBillers() bool { return strings.HasPrefix(e.Request.Key, KeyPrefix) }

// isOthersCancellation reports whether someone other than biller has set, moved or undone the subscription's end.
// cancel_at also follows a period that is renewed or moved, so it does not count beside cancel_at_period_end.
func (e *Event) isOthersCancellation() bool {
	changed := func(field string) bool {
		_, has := e.Data.Before[field]
		return has
	}
	movedEnd := changed("cancel_at") && !e.Data.After.AtPeriodEnd
	return !e.isBillers() && (changed("cancel_at_period_end") || changed("canceled_at") || movedEnd)
}
