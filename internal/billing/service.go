package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
)

// Service is when a subscription was out of service, and when service began again.
type Service struct {
	SkippedSpans []calendar.Span // it was paused, canceled, ended or unpaid; a period that begins then is skipped
	ResumedAt    []time.Time     // the rest of the cycle is billed from such a day, unless it stands billed
}

func (s *Service) cloneService() Service {
	return Service{slices.Clone(s.SkippedSpans), slices.Clone(s.ResumedAt)}
}

// FormerService is a Service as it was known until something was dated back into it.
type FormerService struct {
	Service    // the arrears of that time are among its spans
	ReplacedAt time.Time
}

// keepFormerService comes before an interruption or its end is dated back, so that Rewind can take that back.
func (a *Account) keepFormerService(now time.Time) {
	former := FormerService{Service: a.cloneService(), ReplacedAt: now}
	for _, inv := range a.Invoices {
		if inv.isCycle() && !inv.UnpaidAt.IsZero() {
			former.stop(inv.UnpaidAt)
		}
	}
	a.FormerService = append(a.FormerService, former)
}

// stop takes it out of service until further notice.
func (s *Service) stop(at time.Time) {
	s.SkippedSpans = append(s.SkippedSpans, calendar.Span{From: at})
}

// restart ends what stop began.
func (s *Service) restart(at time.Time) {
	var spans []calendar.Span
	for _, span := range s.SkippedSpans {
		if span.To.IsZero() {
			span.To = at
		}
		if span.From.Before(span.To) {
			spans = append(spans, span)
		}
	}
	s.SkippedSpans = spans
	s.ResumedAt = append(s.ResumedAt, at)
}

// wasOut records an interruption that has ended. It is empty if it was called off before it began.
func (s *Service) wasOut(from, to time.Time) {
	if from.Before(to) {
		s.SkippedSpans = append(s.SkippedSpans, calendar.Span{From: from, To: to})
	}
	s.ResumedAt = append(s.ResumedAt, to)
}

// stoppedAt reports whether t is in an interruption that has not ended.
func (s *Service) stoppedAt(t time.Time) bool {
	return slices.ContainsFunc(
		s.SkippedSpans,
		func(span calendar.Span) bool { return span.To.IsZero() && span.Holds(t) },
	)
}

// judgedAt is the instant that decides whether a day began in service. That is its beginning, unless an interruption
// was dated from that day in an earlier zone, where the day began later.
func (a *Account) judgedAt(d calendar.Date) time.Time {
	at := a.begins(d)
	for _, entry := range a.History {
		if entry.Timezone == a.Timezone {
			continue
		}
		zone, err := calendar.Zone(entry.Timezone)
		isDatedThere := func(span calendar.Span) bool { return span.From.Equal(d.Begin(zone)) }
		if err == nil && slices.ContainsFunc(a.SkippedSpans, isDatedThere) {
			at = later(at, d.Begin(zone))
		}
	}
	return at
}

// interruptionAt finds why a period that begins at t is skipped, if it is.
func (a *Account) interruptionAt(t time.Time) (span calendar.Span, note string, found bool) {
	for _, inv := range a.Invoices {
		arrears := calendar.Span{From: inv.UnpaidAt}
		if inv.isCycle() && !inv.UnpaidAt.IsZero() && arrears.Holds(t) {
			return arrears, "an earlier period was unpaid", true
		}
	}
	for _, span := range a.SkippedSpans {
		if span.Holds(t) {
			return span, "paused, canceled or unpaid when it began", true
		}
	}
	return calendar.Span{}, "", false
}

func (a *Account) outOfServiceAt(t time.Time) bool {
	_, _, found := a.interruptionAt(t)
	return found
}

// resumeDay is the first day on which service began again, from an instant on. It is zero if there is none.
// To end a pause while a period is unpaid, or the other way round, does not count.
func (a *Account) resumeDay(since time.Time) calendar.Date {
	var first time.Time
	for _, at := range a.ResumedAt {
		if !at.Before(since) && !a.outOfServiceAt(at) {
			first = earlier(first, at)
		}
	}
	if first.IsZero() {
		return 0
	}
	return a.dayOf(first)
}
