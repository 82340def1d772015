package billing

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
)

// ForeignCharge is a payment on the same Stripe account that another system took, or has begun to.
type ForeignCharge struct {
	ID       string         `db:"id"`
	Customer string         `db:"customer"`
	Amount   money.Minor    `db:"amount_minor"`
	Currency money.Currency `db:"currency"`
	Created  time.Time      `db:"created_at"`
	Stands   bool           `db:"stands"` // it has not failed, been returned, or been refunded in full
	Pending  bool           // it is a debit that has not settled
}

// CutOverMargin is how long before a period another system may have charged for it. It allows for other time
// zones, and for systems that charge a little early.
const CutOverMargin = 3 * day

// needsCutOverCheck reports whether the system that billed the subscription before may have charged for an invoice.
// That is asked before every try until the cut-over ends, since that system has retries of its own.
func (a *Account) needsCutOverCheck(inv *Invoice) bool {
	return a.CuttingOver && inv.isCycle() && !inv.IsPaidByTransfer() && !inv.cutOverChecked
}

// endCutOver takes a payment as proof that billing has moved, unless later periods have begun meanwhile.
func (a *Account) endCutOver(paid *Invoice, now time.Time) {
	if paid.isCycle() && paid.End > a.dayOf(now) {
		a.CuttingOver = false
	}
}

// foreignSpan is when another system would have charged for a period. Each instant belongs to one period.
func (a *Account) foreignSpan(inv *Invoice) calendar.Span {
	margin := min(CutOverMargin, time.Duration(inv.End-inv.Start)*day/2)
	return calendar.Span{From: a.begins(inv.Start).Add(-margin), To: a.begins(inv.End).Add(-margin)}
}

func (a *Account) listForeignCharges(inv *Invoice) Step {
	request := collect.Request{Verb: collect.ListCharges, Customer: a.Customer, Since: a.foreignSpan(inv).From}
	return Step{Request: request, Invoice: inv}
}

// SawForeignCharges takes the reply to a ListCharges step. A charge holds the account only once, so that a
// release gets past it.
func (a *Account) SawForeignCharges(charges []*ForeignCharge, now time.Time) {
	inv := a.Step.Invoice
	inv.cutOverChecked = true
	charges = slices.DeleteFunc(charges, func(c *ForeignCharge) bool {
		return !c.Created.After(a.ForeignSeenAt) || !a.mayBeFor(inv, c)
	})
	if len(charges) == 0 {
		return
	}
	first := slices.MinFunc(charges, func(x, y *ForeignCharge) int { return x.Created.Compare(y.Created) })
	a.ForeignSeenAt = first.Created
	detail := fmt.Sprintf("another system charged %s on %s (%s), which may be for %s",
		first.Currency.Format(first.Amount), a.dayOf(first.Created), first.ID, inv.Label())
	if first.Pending {
		detail += "; that debit may still fail, so let it settle first"
	}
	if first.Amount != inv.Amount {
		inv = a.reviseToOwnPrice(inv, a.usageChargedWith(inv, first.Amount), now)
	}
	recorded := len(a.Events)
	a.hold(Hold{Reason: HoldCutOver, Detail: detail, InvoiceID: inv.ID()}, now)

	// The event names the charge and the period, so that reconcile can watch a payment that an operator accepts.
	for i := recorded; i < len(a.Events); i++ {
		a.Events[i].ChargeID = first.ID
		a.Events[i].Start, a.Events[i].End = inv.Start, inv.End
	}
}

// usageChargedWith returns the lines of an invoice's usage that another system has billed too, by its own count.
// Those are the windows that have just ended, if its charge is more than the period's price explains.
func (a *Account) usageChargedWith(inv *Invoice, amount money.Minor) []*Line {
	if slices.Contains(a.pricesElsewhere(inv), amount) {
		return nil
	}
	return filter(inv.Lines, func(l *Line) bool { return l.Kind.IsUsage() && l.To == inv.Start })
}

// reviseToOwnPrice has an invoice's balance, and its other lines but for some usage, wait for the next one. The other
// system has not billed those, so they must not be closed with the period when an operator marks it paid.
func (a *Account) reviseToOwnPrice(previous *Invoice, usage []*Line, now time.Time) *Invoice {
	isPriceAlone := previous.linesTotal()+previous.Balance == previous.price().Net()+sumOf(usage)
	if isPriceAlone || previous.Settled > 0 || previous.Creates > 0 {
		return previous
	}
	var lines []*Line
	for _, l := range previous.Lines {
		if !l.Kind.Waits() {
			lines = append(lines, a.copyLine(l, now))
		}
	}
	for _, l := range a.withdraw(previous, now) {
		if slices.ContainsFunc(usage, l.correctsAsOne) {
			lines = append(lines, l)
		}
	}
	inv := a.draftCycle(previous.Start, previous.End, previous.Title)
	inv.takeLines(previous, lines)
	a.assess(inv, now)
	inv.Marks = a.marksFor(inv)
	a.enter(inv, previous, previous.Currency, now)
	a.recordInvoice(PeriodRepriced, inv, now)
	return inv
}

func (a *Account) mayBeFor(inv *Invoice, c *ForeignCharge) bool {
	isInTime := a.foreignSpan(inv).Holds(c.Created) || inv.End == a.CancelAt
	return c.Stands && c.Currency == inv.Currency && a.MayCostElsewhere(inv, c.Amount) && isInTime
}

// MayCostElsewhere reports whether another system might charge an amount for the period of an invoice. It allows for
// a system that knows nothing of the invoice's other lines, its discount or an early end, for one that adds usage,
// and for one that charges all of a customer's subscriptions at once. Runs and reconciliations both go by it.
func (a *Account) MayCostElsewhere(inv *Invoice, amount money.Minor) bool {
	terms := a.tariffOn(inv.Start)
	whole := terms.PriceOf(terms.Cycle(inv.Start))
	// Stripe Billing is known to have stopped, and charges its last usage as the period begins.
	mayHaveUsage := len(a.Catalog.Metered(terms.Items)) > 0 && amount > whole.Net() && a.StripeUntil.IsZero()
	return mayHaveUsage || amount == inv.Amount || slices.Contains(a.pricesElsewhere(inv), amount)
}

// pricesElsewhere are what another system might charge for the period of an invoice, without any usage.
func (a *Account) pricesElsewhere(inv *Invoice) []money.Minor {
	terms := a.tariffOn(inv.Start)
	whole := terms.PriceOf(terms.Cycle(inv.Start))
	amounts := []money.Minor{inv.price().Net(), whole.Net(), whole.Base, a.CustomerTotal}
	for _, net := range []money.Minor{inv.price().Net(), whole.Net()} {
		_, withTax := inv.Split(net, inv.Currency)
		amounts = append(amounts, withTax)
	}
	return amounts
}
