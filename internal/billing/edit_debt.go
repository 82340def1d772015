package billing

import (
	"errors"
	"fmt"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Target is the invoice that an operator means: by its name, by any day of its period, or if neither is
// given that of the oldest period that is owed.
type Target struct {
	Invoice string        `json:"invoice,omitempty"`
	Day     calendar.Date `json:"day,omitempty"`
}

func (t Target) target() Target { return t }

func (t Target) command(verb string) string {
	if t.Invoice != "" {
		return "invoice " + verb
	}
	return "subscription " + verb
}

// Retry makes a declined or returned invoice due at once, with any payment method.
type Retry struct{ Target }

// Command implements Edit.
func (r Retry) Command() string { return r.command("retry") }

func (r Retry) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	inv, err := a.request("retry", r.Target, now)
	if err != nil {
		return nil, err
	}
	a.lift(heldFor(HoldRejected), "an operator asked for a retry", now)
	switch head := a.cycleHead(); {
	case inv.IsPaidByTransfer():
		return nil, fmt.Errorf("%s is paid by transfer, and is never charged: see `biller invoice pay`", inv.Label())
	case a.Status == pricing.Canceled || inv.Closing.Ends():
		return nil, fmt.Errorf("%s is no longer to be collected", inv.Label())
	case inv.isCycle() && inv.State != collect.Returned && inv != head:
		return nil, fmt.Errorf("%s has to be paid or closed first", head.Label())
	case a.Held():
		return nil, fmt.Errorf("it is held (%s): %s", a.Holds.Detail(), a.Holds.Remedy())
	case inv.FailedDebits.Exhaust(a.statedMethod(inv)):
		return nil, fmt.Errorf("%s has been debited three times for %s, which is all that ACH allows: "+
			"it needs another payment method, or a transfer", a.statedMethod(inv), inv.Label())
	}
	if inv.State == collect.Returned {
		a.replaceIntent(inv, now)
	}
	if inv.State != collect.Unknown {
		a.liftBars(inv)
		inv.RetryAt = collect.AtOnce
	}
	return []*Invoice{inv}, nil
}

// Reprice corrects a period that is not paid: to today's terms, or to an amount before its other lines.
type Reprice struct {
	Target
	Amount *money.Major `json:"amount,omitempty"`
}

// Command implements Edit.
func (r Reprice) Command() string { return r.command("reprice") }

func (r Reprice) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	// A restart or a cancellation may have taken days from the period since its invoice was issued.
	endOf := func(inv *Invoice) calendar.Date { return a.periodOn(inv.Start).billedUntil() }
	priceOf := func(inv *Invoice) pricing.Cost {
		return a.tariff(a.Terms, inv.Start).PriceOf(inv.Start, endOf(inv))
	}
	if r.Amount != nil {
		amount, err := r.Amount.In(a.Currency)
		if err != nil {
			return nil, fmt.Errorf("--amount in %s: %w", a.Currency.Code(), err)
		}
		priceOf = func(*Invoice) pricing.Cost { return pricing.Cost{Base: amount} }
	}
	costsThat := func(inv *Invoice) bool { return inv.End == endOf(inv) && inv.price() == priceOf(inv) }
	if done, err := a.repeat("reprice", r.Target, costsThat, now); done != nil || err != nil {
		return done, err
	}
	inv, err := a.request("reprice", r.Target, now)
	if err != nil {
		return nil, err
	}
	price := priceOf(inv)
	if err := r.check(a, inv, price); err != nil {
		return nil, err
	}
	a.lift(heldFor(HoldRejected), "the period was repriced", now)
	if costsThat(inv) {
		inv.NewEnd = 0
		a.reverseProrations(inv.Start, now) // any other price does this once it takes effect
		a.replaceIntent(inv, now)
	} else {
		a.reprice(inv, endOf(inv), price, now)
	}
	return []*Invoice{a.Invoice(inv.Name)}, nil
}

func (r Reprice) check(a *Account, inv *Invoice, price pricing.Cost) error {
	// Until something has been paid, a jump is measured from the invoice's present price.
	days := int(inv.End - inv.Start)
	oldBase, oldDays := a.LastBase, a.LastDays
	if oldBase == 0 {
		oldBase, oldDays = inv.price().Base, days
	}
	switch {
	case inv.Closing.Ends():
		return errClosing(inv)
	case a.mustVoid(inv):
		return fmt.Errorf("the subscription's cancellation voids %s, so no new price would be charged", inv.Label())
	case inv.State == collect.Returned:
		return errors.New("its debit was returned, and a new price would charge it again: retry, waive or mark it paid")
	case price.Base < 0 || inv.amountAt(price) > inv.Currency.Maximum() && !inv.IsPaidByTransfer():
		return fmt.Errorf("%s is not an amount that Stripe takes", inv.Currency.Format(price.Net()))
	case r.Amount == nil && priceJumps(oldBase, oldDays, price.Base, days, a.pass.PriceJump):
		return fmt.Errorf("today's terms come to %s, which is %d times the last price per day, or more: "+
			"if that is meant, pass --amount %s",
			inv.Currency.Format(price.Net()), a.pass.PriceJump, inv.Currency.Decimal(price.Net()))
	}
	return nil
}

// CloseUnpaid closes an invoice as waived or as paid elsewhere.
type CloseUnpaid struct {
	Target
	As collect.State `json:"as"`
}

// Command implements Edit.
func (c CloseUnpaid) Command() string {
	if c.As == collect.PaidElsewhere {
		return c.command("mark-paid")
	}
	return c.command("waive")
}

func (c CloseUnpaid) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	isClosedSo := func(inv *Invoice) bool { return inv.State == c.As }
	if inv := a.Invoice(c.Invoice); inv != nil && isClosedSo(inv) {
		return []*Invoice{inv}, nil
	}
	if done, err := a.repeat(string(c.As), c.Target, isClosedSo, now); done != nil || err != nil {
		return done, err
	}
	inv, err := a.request(string(c.As), c.Target, now)
	if err != nil {
		return nil, err
	}
	if inv.Closing.Ends() && inv.Closing != collect.Closing(c.As) {
		return nil, errClosing(inv)
	}
	a.closeAs(inv, c.As, now)
	return []*Invoice{inv}, nil
}

func errClosing(inv *Invoice) error {
	return fmt.Errorf("%s is already being closed as %s, which the next run finishes", inv.Label(), inv.Closing)
}

// request finds the invoice that an operator means, and records what they asked for.
func (a *Account) request(what string, target Target, now time.Time) (*Invoice, error) {
	inv, err := a.findOwed(what, target, now)
	if err != nil {
		return nil, err
	}
	if inv.State == collect.Pending {
		return nil, fmt.Errorf("a bank debit for %s is under way, and cannot be called back", inv.Label())
	}
	a.recordInvoice(PeriodRequested, inv, now).Code = what
	return inv, nil
}

func (a *Account) findOwed(what string, target Target, now time.Time) (*Invoice, error) {
	if target.Invoice != "" {
		inv := a.Invoice(target.Invoice)
		if inv.State.Closed() {
			return nil, fmt.Errorf("%s is %s, and nothing is owed on it", inv.Label(), inv.State)
		}
		return inv, nil
	}
	// A period that has begun can be acted on before a run has opened it.
	on := target.Day
	for a.owedOn(on) == nil {
		next := a.nextBegun(now)
		switch {
		case next == nil || on != 0 && on < next.Start:
			return nil, a.errOwesNothing(on, now)
		case next.Kind == Invoiced && on >= next.End:
			return nil, fmt.Errorf("the period from %s has to be billed or closed first", next.Start)
		case next.Kind == Invoiced && what == "retry":
			return nil, fmt.Errorf("the period from %s has not been tried yet", next.Start)
		}
		a.openForEdit(next, now)
	}
	return a.owedOn(on), nil
}

// owedOn is the cycle invoice that is owed for a day, or the oldest one if the day is zero.
func (a *Account) owedOn(on calendar.Date) *Invoice {
	if on == 0 {
		return a.oldestCycle((*Invoice).isOwed)
	}
	if p := a.periodOn(on); p != nil {
		return a.oldestCycle(func(inv *Invoice) bool { return inv.isOwed() && inv.Start == p.Start })
	}
	return nil
}

func (a *Account) errOwesNothing(on calendar.Date, now time.Time) error {
	switch owed, p := a.Owed(), a.periodOn(on); {
	case p != nil && p.Kind == Invoiced:
		inv := a.cycleInvoice(p.Start)
		return fmt.Errorf("it owes nothing for %s, since %s is %s", on, inv.Label(), inv.State)
	case p != nil:
		return fmt.Errorf("it owes nothing for %s, since %s is %s", on, describeDays(p.Start, p.End), p.Kind)
	case on > a.dayOf(now):
		return fmt.Errorf("it owes nothing for %s yet, since that period has not begun: "+
			"for days that are paid ahead, use `biller subscription change --next-billing-date`, "+
			"and for days that are free, `--trial-end`", on)
	case on != 0:
		return fmt.Errorf("it owes nothing for %s", on)
	case len(owed) > 0:
		return fmt.Errorf("it owes nothing for a period, only %s: use `biller invoice` for that", owed[0].Label())
	default:
		return errors.New("it owes nothing")
	}
}
