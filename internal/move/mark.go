package move

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"biller/internal/calendar"
)

// MarkKey names the entry of a subscription's metadata that says that biller has asked for its end.
const MarkKey = "biller_takes_over"

// KeyPrefix begins the idempotency key of each change that biller makes to a subscription. Stripe's events show the key.
const KeyPrefix = "biller-move-"

// MarkTerm is how long after the read that it rests on a mark can reach Stripe. A cancellation that was asked for
// later is not biller's, even if the mark is still there: Stripe keeps metadata when a cancellation is undone.
const MarkTerm = 10 * time.Minute

// Mark is written in the same request as the cancellation. Its text is part of the ledger's format.
type Mark struct {
	Namespace string
	ReadAt    Instant // when biller saw that the subscription would renew
	CancelAt  Instant // the later end that it had then, which the cancellation replaces
}

const markFormat = "namespace=%s read_at=%d cancel_at=%d"

func (m Mark) String() string { return fmt.Sprintf(markFormat, m.Namespace, m.ReadAt, m.CancelAt) }

// mark is zero if the subscription has none that can be read.
func (s *Subscription) mark() (m Mark) {
	if _, err := fmt.Sscanf(s.Metadata.Mark, markFormat, &m.Namespace, &m.ReadAt, &m.CancelAt); err != nil {
		return Mark{}
	}
	return m
}

// IsMarkedBy reports whether all that the subscription itself shows speaks for a cancellation by a ledger.
func (s *Subscription) IsMarkedBy(namespace string) bool {
	mark := s.mark()
	wasCutShort := s.HasEnded() && s.EndedAt < s.PeriodEnd
	wasAskedInTime := s.CanceledAt.Time().Before(mark.ReadAt.Time().Add(MarkTerm))
	return mark.Namespace == namespace && s.AtPeriodEnd && wasAskedInTime && !wasCutShort
}

// Change is what biller asks of a subscription at Stripe: how it is to end, and its mark, which may be empty.
type Change struct {
	AtPeriodEnd bool
	CancelAt    Instant
	Mark        string
}

// Stripe cannot make a change depend on what was read. So a customer may cancel between biller's read and its write,
// which then puts the mark on their cancellation. Only Stripe's events show that.

// Doubts returns the spans of time in which someone else may have canceled one of the cases in that way, oldest first.
func Doubts(cases []*Case) (spans []calendar.Span) {
	const slack = 5 * time.Second // between the clock that dates a reply and the one that dates an event
	for _, c := range cases {
		if c.isInDoubt() {
			read := c.Stripe.mark().ReadAt
			to := max(read, c.Stripe.CanceledAt)
			spans = append(spans, calendar.Span{From: read.Time().Add(-slack), To: to.Time().Add(slack)})
		}
	}
	slices.SortFunc(spans, func(a, b calendar.Span) int { return a.From.Compare(b.From) })
	var merged []calendar.Span
	for _, span := range spans {
		if last := len(merged) - 1; last < 0 || span.From.After(merged[last].To) {
			merged = append(merged, span)
		} else if span.To.After(merged[last].To) {
			merged[last].To = span.To
		}
	}
	return merged
}

// isInDoubt is false once the ledger has recorded the cancellation as its own.
func (c *Case) isInDoubt() bool {
	return c.isOurs() && !c.isSettled() && !c.Record.CanceledAt.Equal(c.Stripe.CanceledAt.Time())
}

// SawEvents takes the events of the spans that Doubts returned, newest first.
func SawEvents(cases []*Case, events []*Event) {
	slices.SortStableFunc(events, func(a, b *Event) int { return cmp.Compare(b.Created, a.Created) })
	latest := map[string]*Cancellation{}
	for _, e := range events {
		if after := &e.Data.After; e.isOthersCancellation() && latest[after.ID] == nil {
			latest[after.ID] = &after.Cancellation
		}
	}
	for _, c := range cases {
		if theirs := latest[c.ID]; theirs != nil && c.isInDoubt() && !c.wasKnownAtRead(theirs) {
			c.overwritten = theirs
		}
	}
}

// wasKnownAtRead is true where someone has only undone a cancellation, or has set the end that the mark keeps.
func (c *Case) wasKnownAtRead(theirs *Cancellation) bool {
	return !theirs.AtPeriodEnd && (theirs.CancelAt == 0 || theirs.CancelAt == c.Stripe.mark().CancelAt)
}

// isOthersCancellation reports whether someone other than biller has set, moved or undone the subscription's end.
// cancel_at also follows a period that is renewed or moved, so it does not count beside cancel_at_period_end.
func (e *Event) isOthersCancellation() bool {
	changed := func(field string) bool {
		_, has := e.Data.Before[field]
		return has
	}
	movedEnd := changed("cancel_at") && !e.Data.After.AtPeriodEnd
	return !strings.HasPrefix(e.Request.Key, KeyPrefix) &&
		(changed("cancel_at_period_end") || changed("canceled_at") || movedEnd)
}

// isOurs reports whether the subscription ends, or has ended, only so that biller can bill it.
func (c *Case) isOurs() bool {
	return c.Stripe != nil && c.Stripe.IsMarkedBy(c.Namespace) && c.overwritten == nil
}

// wantedEnd is when the subscription would end if biller had left it alone. It is zero for never.
func (c *Case) wantedEnd() Instant {
	switch s := c.Stripe; {
	case c.isOurs():
		return s.mark().CancelAt
	case s.AtPeriodEnd:
		return s.PeriodEnd
	default:
		return s.CancelAt
	}
}
