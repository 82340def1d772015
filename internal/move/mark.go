package move

import (
	"fmt"
	"time"
)

// MarkKey names the entry of a subscription's metadata that says that biller has asked for its end.
const MarkKey = "biller_takes_over"

// KeyPrefix begins the idempotency key of each change that biller makes to a subscription. Stripe's events show it.
const KeyPrefix = "biller-move-"

// MarkTerm is how long after the read that it rests on a mark is expected to reach Stripe. Stripe keeps metadata when
// a cancellation is undone, so one that was asked for later is biller's only if its event says so.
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

// IsMarkedBy reports whether the subscription ends with its period, and has a ledger's mark.
func (s *Subscription) IsMarkedBy(namespace string) bool {
	wasCutShort := s.HasEnded() && s.EndedAt < s.PeriodEnd
	return s.mark().Namespace == namespace && s.AtPeriodEnd && !wasCutShort
}

func (s *Subscription) wasCanceledWithinTerm() bool {
	return s.CanceledAt.Time().Before(s.mark().ReadAt.Time().Add(MarkTerm))
}

// Change is what biller asks of a subscription at Stripe: how it is to end, and its mark, which may be empty.
type Change struct {
	AtPeriodEnd bool
	CancelAt    Instant
	Mark        string
}

// isOurs reports whether the subscription ends, or has ended, only so that biller can bill it.
func (c *Case) isOurs() bool {
	s := c.Stripe
	if s == nil || !s.IsMarkedBy(c.Namespace) || c.overwritten != nil || c.Record.OverwroteAt.Equal(s.CanceledAt.Time()) {
		return false
	}
	return s.wasCanceledWithinTerm() || c.sawOwnEvent || c.isRecordedAsOurs()
}

// isAnotherLedgers reports whether a ledger other than this one has taken the subscription over.
func (c *Case) isAnotherLedgers() bool {
	s := c.Stripe
	other := s.mark().Namespace
	return other != "" && other != c.Namespace && s.IsMarkedBy(other) && s.wasCanceledWithinTerm()
}

func (c *Case) isRecordedAsOurs() bool { return c.Record.CanceledAt.Equal(c.Stripe.CanceledAt.Time()) }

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
