package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/pricing"
)

// closeAs closes an invoice without payment. If it has an intent, that happens only once Stripe has
// canceled it: until then the intent could still succeed.
func (a *Account) closeAs(inv *Invoice, state collect.State, now time.Time) {
	a.requestClosing(inv, collect.Closing(state), now)
}

// replaceIntent gives an invoice a new intent in place of any that it has.
func (a *Account) replaceIntent(inv *Invoice, now time.Time) {
	a.requestClosing(inv, collect.Replace, now)
}

// reprice asks for a revision of a cycle invoice, with a new intent.
func (a *Account) reprice(inv *Invoice, end calendar.Date, price pricing.Cost, now time.Time) {
	inv.NewEnd = end
	inv.NewBase = price.Base
	inv.NewDiscount = price.Discount
	a.replaceIntent(inv, now)
}

func (a *Account) requestClosing(inv *Invoice, closing collect.Closing, now time.Time) {
	inv.Closing = closing
	if !inv.HasLiveIntent() {
		a.finishClosing(inv, now)
	}
}

func (a *Account) finishClosing(inv *Invoice, now time.Time) {
	if inv.State == collect.Returned {
		a.retire(inv, inv.IntentID, TakenBack)
	}
	isRevised := inv.AwaitsRevision()
	unpaidSince := inv.UnpaidAt
	inv.FinishClosing(now)
	switch {
	case inv.State.Closed():
		a.endArrears(inv, unpaidSince, now)
		a.closed(inv, now)
	case isRevised:
		a.revise(inv, now)
	case inv.ToSettle > 0:
		a.giveBack(inv)
		a.settle(inv, now)
	default:
		a.giveBack(inv)
		a.recordInvoice(PeriodReopened, inv, now)
	}
}

// closed does what follows for the account from an invoice that was closed without a charge.
func (a *Account) closed(inv *Invoice, now time.Time) {
	e := a.recordInvoice(closingEvents[inv.State], inv, now)
	e.Detail = inv.Note
	if inv.State == collect.Paid {
		e.Amount = a.received(inv)
	}
	if inv.State.Forgone() {
		a.creditClosed(inv, now)
	}
	nextHasItsMarks := inv.wasNeverToBeCharged() && a.cycleInvoice(inv.End) != nil
	if !nextHasItsMarks && (inv.isCycle() || inv.State == collect.Paid || inv.State == collect.Carried) {
		a.passMarksOn(inv)
	}
	switch {
	case inv.State == collect.Carried:
		a.carry(inv, inv.Amount, "Too small to charge on", now)
	case inv.State.Forgone() && inv.Note != tooSmallNote:
		a.forgo(inv, now)
	}
	if p := a.periodOn(inv.Start); p != nil && inv.State == collect.Skipped && inv.isCycle() {
		p.Coupon = "" // a skipped period is not one of the coupon's
	}
	if inv.State == collect.Voided && inv.isCycle() {
		a.leaveDaysUnbilled(inv, now)
	}
	if inv.State == collect.Voided {
		a.undoNewCycle(inv, now)
	}
	if !slices.ContainsFunc(a.Invoices, (*Invoice).isCharged) {
		a.lift(heldFor(HoldRejected), "the invoice was closed", now)
	}
}

// passMarksOn has the next cycle invoice tell of one that leaves no charge.
func (a *Account) passMarksOn(inv *Invoice) {
	isHandedOn := func(m collect.Mark) bool { return m.IsUsage() && !m.Earlier && a.handsOnCharges(inv) }
	a.keepMarks(slices.DeleteFunc(mustParse(inv.Marks), isHandedOn))
	a.markUncharged(inv)
}

// wasNeverToBeCharged is true of a period that was issued with too little to collect. It is closed at once, unless it
// waits for the check of a cut-over.
func (inv *Invoice) wasNeverToBeCharged() bool {
	return inv.isCycle() && inv.Revision == 1 && !inv.IsPaidByTransfer() &&
		inv.Total+inv.Balance < inv.Currency.Minimum()
}

// undoNewCycle gives a period its first length back if the invoice that made it longer was voided.
func (a *Account) undoNewCycle(inv *Invoice, now time.Time) {
	newCycle := firstOf(inv.Lines, (*Line).isNewCycle)
	if p := a.lastPeriod(); newCycle != nil && p != nil && p.Start == newCycle.PeriodStart {
		a.endLastPeriod(a.cycleInvoice(p.Start).End, now)
	}
}

// leaveDaysUnbilled lets a voided period's days be billed again if the cancellation is taken back.
func (a *Account) leaveDaysUnbilled(inv *Invoice, now time.Time) {
	p := a.periodOn(inv.Start)
	if p == nil {
		return
	}
	p.UnbilledFrom = p.Start
	p.UnbilledAt = now
	if !a.isCanceledFor(inv) {
		a.wasOut(now, now) // it was taken back while Stripe had yet to cancel the intent
	}
}

// void gives up what is not paid of a canceled subscription, or from its end date on.
// A bank debit under way runs its course.
func (a *Account) void(now time.Time) {
	for _, inv := range a.Invoices {
		if a.mustVoid(inv) {
			a.closeAs(inv, collect.Voided, now)
		}
	}
	if a.Status == pricing.Canceled {
		a.forgiveUsage(calendar.Never, now)
		a.voidWaiting(now)
		a.settleReversals(now)
		a.unschedule(now)
		// The cancellation may be taken back, and Stripe Billing must still have stopped before biller bills.
		ends := func(h Hold) bool { return h.Reason != HoldAdopted && !h.Reason.WaitsForStripe() }
		a.lift(ends, "the subscription was canceled", now)
	}
}

func (a *Account) mustVoid(inv *Invoice) bool { return inv.Voidable() && a.isCanceledFor(inv) }

func (a *Account) isCanceledFor(inv *Invoice) bool {
	return a.Status == pricing.Canceled || inv.isCycle() && a.endsBy(inv.Start)
}

// HasIntentsToCancel reports whether closing or repricing an invoice waits on Stripe.
func (a *Account) HasIntentsToCancel() bool {
	return slices.ContainsFunc(a.Invoices, func(inv *Invoice) bool {
		return inv.HasLiveIntent() && (inv.AwaitsCancel() || a.mustVoid(inv))
	})
}
