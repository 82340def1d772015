package billing

import (
	"errors"
	"fmt"
	"time"

	"biller/internal/money"
)

// These are the operators' actions. Each changes the account in a visit ToEdit, or returns an
// error that says why it cannot be done. A day of 0 stands for the oldest period that is owed.

// Change puts the account on new terms, for the periods opened from now on. With prorate, the
// difference for the days that are already billed and not yet over goes on the next period.
// The period that holds today must be loaded.
func (a *Account) Change(terms Terms, prorate bool, now time.Time) error {
	if err := terms.Validate(); err != nil {
		return err
	}
	if terms.Currency != a.Currency && (a.BilledThrough != 0 || a.LastAdjustment != 0) {
		return errors.New("the currency of a billed subscription cannot change: cancel it and add another")
	}
	if prorate {
		today := DateOf(now, a.zone)
		for _, p := range a.Periods {
			if from := max(today, p.Start); from < p.End && p.Base > 0 && p.State != Skipped && p.State != Voided && p.State != Waived {
				description := fmt.Sprintf("Change of terms for %s to %s", from, p.End-1)
				a.adjust(Proration, prorated(&a.Terms, &terms, p.Start, from, p.End), description, now)
			}
		}
	}
	a.Terms = terms
	a.zone, _ = Zone(terms.Timezone)
	return nil
}

// prorated is what the days [from, to) of the period that began on start cost more on the new terms.
func prorated(old, changed *Terms, start, from, to Date) money.Minor {
	cost := func(t *Terms) (net money.Minor, days int64) {
		begin, end := t.Cycle(from)
		price := t.Amount * money.Minor(t.Quantity)
		return price - t.Currency.Share(price, int64(t.discountOn(start)), int64(Whole)), int64(end - begin)
	}
	was, oldDays := cost(old)
	is, newDays := cost(changed)
	left := int64(to - from)
	if oldDays == newDays {
		return old.Currency.Share(is-was, left, newDays)
	}
	return old.Currency.Share(is, left, newDays) - old.Currency.Share(was, left, oldDays)
}

// Adjust puts a one-off charge, or if negative a credit, on the next period.
func (a *Account) Adjust(amount money.Minor, description string, now time.Time) error {
	switch {
	case amount == 0:
		return errors.New("an adjustment of zero changes nothing")
	case max(amount, -amount) > a.Currency.Maximum():
		return fmt.Errorf("%s is more than Stripe takes in one payment", a.Currency.Format(amount))
	case a.nextBeginning().IsZero():
		return errors.New("it has ended, so no period would take the adjustment")
	}
	a.adjust(OneOff, amount, description, now)
	return nil
}

// Retry makes a declined or returned period due at once, with any payment method.
func (a *Account) Retry(start Date, now time.Time) (*Period, error) {
	p, err := a.request("retry", start, now)
	if err != nil {
		return nil, err
	}
	if a.Hold == HoldRejected {
		a.lift("an operator asked for a retry", now)
	}
	if a.Held() {
		return nil, fmt.Errorf("it is held (%s): use `biller subscription release`", a.HoldDetail)
	}
	if p.State == Returned {
		a.replace(p, p.Base, p.Discount, now)
	}
	if p.State != Unknown {
		a.Barred, p.RetryAt = nil, AtOnce
	}
	return p, nil
}

// Reprice corrects a period that is not paid: to today's terms, or to amount before adjustments.
func (a *Account) Reprice(start Date, amount *money.Minor, now time.Time) (*Period, error) {
	p, err := a.request("reprice", start, now)
	if err != nil {
		return nil, err
	}
	base, discount := a.price(p.Start, p.End)
	if amount != nil {
		base, discount = *amount, 0
	}
	switch {
	case p.State == Returned:
		return nil, errors.New("its debit was returned, and a new price would charge it again: retry, waive or mark it paid")
	case base < 0 || base-discount+p.Adjustments > p.Currency.Maximum():
		return nil, fmt.Errorf("%s is not an amount that Stripe takes", p.Currency.Format(base-discount))
	case a.Hold == HoldRejected:
		a.lift("the period was repriced", now)
	}
	a.replace(p, base, discount, now)
	return p, nil
}

// Forgive closes a period as Waived or PaidElsewhere.
func (a *Account) Forgive(start Date, as State, now time.Time) (*Period, error) {
	p, err := a.request(string(as), start, now)
	if err != nil {
		return nil, err
	}
	a.closeAs(p, as, now)
	return p, nil
}

// request finds the period that an operator means, and records what they asked for.
func (a *Account) request(what string, start Date, now time.Time) (*Period, error) {
	p := a.owed(start)
	// A period that has begun can be acted on before a run has opened it.
	for p == nil && a.due(a.nextBeginning()) && (start == 0 || a.Frontier() <= start) {
		next := a.upcoming()
		if start != 0 && next.Start != start && !next.State.Closed() {
			return nil, fmt.Errorf("the period from %s has to be billed or closed first", next.Start)
		}
		if what == "retry" && !next.State.Closed() {
			return nil, errors.New("it has not been tried yet: the next run will")
		}
		a.add(next, now)
		p = a.owed(start)
	}
	switch {
	case p == nil && start == 0:
		return nil, errors.New("it owes nothing")
	case p == nil:
		return nil, fmt.Errorf("it owes nothing for a period that begins on %s", start)
	case p.State == Pending:
		return nil, fmt.Errorf("a bank debit for the period from %s is under way, and cannot be called back", p.Start)
	}
	a.record(PeriodRequested, p, now).Code = what
	return p, nil
}

func (a *Account) owed(start Date) *Period {
	var pending *Period
	for _, p := range a.Periods {
		switch {
		case p.State.Closed() || start != 0 && p.Start != start:
		case p.State != Pending:
			return p
		case pending == nil:
			pending = p
		}
	}
	return pending
}

// Defer holds the account until an operator releases it.
func (a *Account) Defer(reason string, now time.Time) { a.hold(HoldOperator, reason, now) }

// Release ends a hold, and returns the periods that were held. They are opened past every guard, at the
// prices that the operator has been shown, for the next run to charge; or else skipped for good.
func (a *Account) Release(skip bool, now time.Time) ([]*Period, error) {
	if !a.Held() {
		return nil, errors.New("it is not held")
	}
	a.lift("released by an operator", now)
	const note = "skipped on release of a hold"
	var skipped []*Period
	for _, p := range a.Periods {
		if skip && p.State == Open {
			p.Note, skipped = note, append(skipped, p)
			a.closeAs(p, Skipped, now)
		}
	}
	for a.due(a.nextBeginning()) {
		p := a.upcoming()
		if p.State == Open && skip {
			p.State, p.Note, skipped = Skipped, note, append(skipped, p)
		} else if p.State == Open {
			a.acceptPrice(p)
		}
		a.add(p, now)
	}
	if skip {
		return skipped, nil
	}
	return a.sendable(), nil
}

// Return makes a paid period owed again because the bank took the money back, and reports whether
// the charge was that of a loaded period.
func (a *Account) Return(charge, reason string, now time.Time) bool {
	for _, p := range a.Periods {
		if p.State == Paid && p.ChargeID == charge {
			p.FirstDeclinedAt = time.Time{}
			p.enter(Returned, now)
			a.record(PeriodReturned, p, now).Code = reason
			return true
		}
	}
	return false
}
