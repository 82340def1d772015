package billing

import (
	"fmt"
	"time"

	"biller/internal/calendar"
	"biller/internal/pricing"
)

// Booked is what the books have of a subscription, as far as that limits an edit of its terms.
type Booked struct {
	BilledThrough      calendar.Date `db:"billed_through"`
	PaidElsewhereUntil calendar.Date `db:"paid_elsewhere_until"`
	HasLines           bool          `db:"has_lines"`
	OldestOwed         calendar.Date `db:"oldest_owed"` // the first day of the oldest period that is owed
}

// Admit returns the terms that a row of an import comes to, or a *pricing.FieldError that says why it cannot be
// taken. A file may be stale, so next_billing_date only moves forward, over days that are neither billed nor credited.
func (b Booked) Admit(was, edited pricing.Terms) (pricing.Terms, error) {
	if err := b.check(&was, &edited); err != nil {
		return edited, err
	}
	if edited.NextBillingDate <= max(was.NextBillingDate, b.BilledThrough, b.PaidElsewhereUntil) {
		edited.NextBillingDate = was.NextBillingDate
	}
	return edited, nil
}

// check refuses a new currency once anything is billed, and a next billing date that passes a debt.
func (b Booked) check(was, edited *pricing.Terms) error {
	if edited.Currency != was.Currency && (b.BilledThrough != 0 || b.HasLines) {
		problem := fmt.Sprintf("cannot change, since %q is billed in %s: cancel it and add another",
			was.ID, was.Currency.Code())
		return &pricing.FieldError{Column: "currency", Problem: problem}
	}
	if b.OldestOwed != 0 && edited.NextBillingDate > max(was.NextBillingDate, b.OldestOwed) {
		problem := fmt.Sprintf("cannot move, since %q still owes the period from %s: "+
			"if that was paid elsewhere, say so with `biller subscription mark-paid`", was.ID, b.OldestOwed)
		return &pricing.FieldError{Column: "next_billing_date", Problem: problem}
	}
	return nil
}

// MovesIntoThePast reports whether an edit has billing begin on earlier days that are over a day past,
// which another system may have billed.
func (b Booked) MovesIntoThePast(was, edited *pricing.Terms, now time.Time) bool {
	return b.BilledThrough == 0 && edited.FirstBilledDay() < was.FirstBilledDay() && edited.BillsPast(now)
}

func (a *Account) booked() Booked {
	return Booked{
		BilledThrough: a.BilledThrough, PaidElsewhereUntil: a.PaidElsewhereUntil,
		HasLines: a.LastLine > 0, OldestOwed: a.OldestOwedPeriod(),
	}
}

// setTerms puts the account on new terms from today on. Two edits are corrections, and reach back to the first
// unopened day: one made before any run has met the subscription, and one that ends a hold for its price.
func (a *Account) setTerms(terms pricing.Terms, now time.Time) {
	from := a.dayOf(now)
	if !a.Met || a.Hold == HoldPriceJump || a.Hold == HoldAmount {
		from = min(from, a.BilledThrough)
	}
	if terms != a.Terms {
		a.recordTerms(pricing.History{{Terms: terms, EffectiveOn: from, RecordedAt: now}}, now, now)
	}
}

// setTermsFrom puts terms in force from a day that may be past. Later edits keep their effect.
func (a *Account) setTermsFrom(terms pricing.Terms, from calendar.Date, now time.Time) {
	a.Met = true
	if terms != a.termsOn(from) {
		a.recordTerms(a.History.Redate(terms, from, now), now, now)
		a.redeemLostCoupon(from)
	}
}

// recordTerms adds entries to the history, and does what follows from the last. A change of status or of
// cancel_at counts from at. The schema's trigger does the same for an edit in plain SQL.
func (a *Account) recordTerms(entries pricing.History, at, now time.Time) {
	a.appendTerms(entries, at)
	a.lift(func(h Hold) bool { return !h.Reason.outlastsEdits() }, "its terms were edited", now)
}

// appendTerms is recordTerms with every hold left standing.
func (a *Account) appendTerms(entries pricing.History, at time.Time) {
	was := a.Terms
	if !a.TermsEdited {
		a.History = pricing.History{{Terms: was}}
		a.TermsEdited = true
	}
	a.History = append(a.History, entries...)
	last := entries[len(entries)-1]
	a.Terms = last.Terms
	a.TermsDatedOn = max(a.TermsDatedOn, last.EffectiveOn)

	if a.UsageFrom != 0 || a.hasMeteredTerms() {
		a.watchUsageFrom(max(entries[0].EffectiveOn, a.Start))
	}
	a.followStatus(&was, at)
	if zone, err := calendar.Zone(a.Timezone); err == nil {
		a.zone = zone
	}
	if a.Currency != was.Currency {
		a.LastBase = 0
		a.AcceptedBase = 0
	}
	if a.Customer != was.Customer || a.PaymentMethod != was.PaymentMethod || a.Mandate != was.Mandate {
		a.pass.dueAtOnce = true
	}
}

// followStatus notes when service stops and begins again.
func (a *Account) followStatus(was *pricing.Terms, at time.Time) {
	switch {
	case was.Status == pricing.Active && a.Status != pricing.Active:
		a.stop(at)
	case was.Status != pricing.Active && a.Status == pricing.Active:
		a.restart(at)
	}
	// Days after an end that has passed stay unbilled when that end is taken back.
	if was.CancelAt != 0 && (a.CancelAt == 0 || a.CancelAt > was.CancelAt) {
		a.wasOut(a.begins(was.CancelAt), at)
	}
}
