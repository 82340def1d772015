package billing

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/pricing"
)

// ScheduledChange is a change of terms that waits for its day.
type ScheduledChange struct {
	ID        int64         `db:"id"` // zero until it is stored
	AccountID string        `db:"account_id"`
	On        calendar.Date `db:"effective_on"`
	Patch     string        `db:"patch"` // a pricing.DatedPatch, as JSON
	Prorate   bool          `db:"prorate"`
	Restart   bool          `db:"restart"`
	Request   string        `db:"request"` // a digest of its request ID, for the lines that it makes
	CreatedAt time.Time     `db:"created_at"`
	EndedAt   time.Time     `db:"ended_at"` // when it took effect, or was taken back
}

// Waits reports whether the change is still to take effect.
func (s *ScheduledChange) Waits() bool { return s.EndedAt.IsZero() }

// Over lays the change over terms.
func (s *ScheduledChange) Over(terms pricing.Terms) (pricing.Terms, error) {
	var patch pricing.DatedPatch
	if err := json.Unmarshal([]byte(s.Patch), &patch); err != nil {
		return terms, err
	}
	terms, err := patch.Over(terms)
	if err != nil {
		return terms, err
	}
	return terms, terms.Validate()
}

// Names lists the prices and the coupon that the change speaks of.
func (s *ScheduledChange) Names() (pricing.Items, string) {
	var patch pricing.DatedPatch
	_ = json.Unmarshal([]byte(s.Patch), &patch) // Over reports a patch that cannot be read
	return patch.Names()
}

// ScheduledChanges returns those that wait, in the order in which they take effect.
func (a *Account) ScheduledChanges() []*ScheduledChange {
	waiting := slices.DeleteFunc(slices.Clone(a.Scheduled), func(s *ScheduledChange) bool { return !s.Waits() })
	slices.SortStableFunc(waiting, func(a, b *ScheduledChange) int { return int(a.On - b.On) })
	return waiting
}

// scheduledTermsOn are the terms that a day will have, once the changes that are scheduled by then have been made.
func (a *Account) scheduledTermsOn(on calendar.Date) pricing.Terms {
	terms := a.termsOn(on)
	for _, s := range a.ScheduledChanges() {
		next, err := s.Over(terms)
		if err == nil && s.On <= on {
			terms = next
		}
	}
	return terms
}

// schedule adds a change, unless the same one is the last that waits for that day.
func (a *Account) schedule(change ScheduledChange, now time.Time) {
	var last ScheduledChange
	for _, s := range a.Scheduled {
		if s.Waits() && s.On == change.On {
			last = *s
		}
	}
	if last.Patch == change.Patch && last.Prorate == change.Prorate && last.Restart == change.Restart {
		return
	}
	change.AccountID = a.ID
	change.Request = a.pass.request
	change.CreatedAt = now
	a.Scheduled = append(a.Scheduled, &change)
	a.noteNextScheduled()
	a.record(ChangeScheduled, now).Detail = "from " + change.On.String() + ": " + change.Patch
}

// unschedule takes back every change that waits.
func (a *Account) unschedule(now time.Time) {
	for _, s := range a.Scheduled {
		if s.Waits() {
			s.EndedAt = now
			a.record(ChangeUnscheduled, now).Detail = "from " + s.On.String() + ": " + s.Patch
		}
	}
	a.ScheduledOn = 0
}

func (a *Account) noteNextScheduled() {
	a.ScheduledOn = 0
	if waiting := a.ScheduledChanges(); len(waiting) > 0 {
		a.ScheduledOn = waiting[0].On
	}
}

func (a *Account) nextScheduledAt() time.Time {
	if a.ScheduledOn == 0 {
		return time.Time{}
	}
	return a.begins(a.ScheduledOn)
}

// applyScheduled makes the changes whose day has come. One waits for the periods that begin before it to be
// opened, so that a run which is late bills what a punctual one would have. One that only sets terms does not wait
// for a person to end a hold, or it would undo the edits made meanwhile.
func (a *Account) applyScheduled(now time.Time) {
	for a.due(a.nextScheduledAt()) {
		s := a.ScheduledChanges()[0]
		if s.On > a.NextUnbilledDay() && !a.HasEnded() && (s.Prorate || s.Restart || !a.Hold.outlastsEdits()) {
			return
		}
		s.EndedAt = now
		a.noteNextScheduled()
		if err := a.applyChange(s, now); err != nil {
			detail := "the change that was scheduled for " + s.On.String() + " could not be made: " + err.Error()
			a.hold(Hold{Reason: HoldOperator, Detail: detail}, now)
		}
	}
}

func (a *Account) applyChange(s *ScheduledChange, now time.Time) error {
	terms, err := s.Over(a.termsOn(s.On))
	if err != nil {
		return err
	}
	terms = a.History.Replay(terms, func(edit *pricing.DatedTerms) bool { return a.cameAfter(s, edit) })
	if err := a.Catalog.Check(&terms); err != nil {
		return err
	}
	request := a.pass.request
	defer func() { a.pass.request = request }()
	a.pass.request = s.Request
	switch {
	case s.Restart:
		return a.restartCycle(terms, s.On, now)
	case s.Prorate:
		if err := a.checkSameTaxBasis(&terms, s.On); err != nil {
			return err
		}
		a.addWaiting(a.proration(&terms, s.On), now)
		a.setProratedTerms(terms, s.On, now)
	default:
		a.setTermsFrom(terms, s.On, now)
	}
	return nil
}

// cameAfter reports whether an edit was made on a change's day, before any run had made that change.
func (a *Account) cameAfter(s *ScheduledChange, edit *pricing.DatedTerms) bool {
	isScheduledToo := slices.ContainsFunc(a.Scheduled, func(other *ScheduledChange) bool {
		return other.EndedAt.Equal(edit.RecordedAt)
	})
	return edit.EffectiveOn == s.On && !edit.RecordedAt.Before(a.begins(s.On)) && !isScheduledToo
}

// restartCycle ends the period that holds a day, credits its unused days, and has a cycle begin on that day.
// The next run opens it.
func (a *Account) restartCycle(terms pricing.Terms, on calendar.Date, now time.Time) error {
	terms.Anchor = on
	p := a.periodOn(on)
	switch {
	case p == nil || p.Kind == DaysPaidElsewhere:
		a.setTermsFrom(terms, on, now)
		a.creditPaidElsewhere(on, now)
		return nil
	case on == p.Start || a.endsBy(on) || p.isUnbilledOn(on):
	case a.NextBillingDate > p.End:
		return fmt.Errorf("its next billing date is %s, so no cycle can begin on %s", a.NextBillingDate, on)
	default:
		var credit *Line
		if billed := a.billedOn(on); billed != nil {
			credit = a.addWaiting(billed.unusedDays(on), now)
		}
		if p == a.lastPeriod() {
			a.endLastPeriod(on, now)
		} else if credit != nil {
			return fmt.Errorf("the periods after %s are billed, so no cycle can begin on that day", on)
		}
	}
	a.setTermsFrom(terms, on, now)
	return nil
}
