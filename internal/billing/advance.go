package billing

import (
	"cmp"
	"slices"
	"time"

	"biller/internal/collect"
	"biller/internal/pricing"
)

// Step is the next request for an account.
type Step struct {
	collect.Request
	Invoice      *Invoice // that it is for, if any
	FirstAttempt bool     // a confirm that counts towards a decline storm

	unlinked *UnlinkedIntent
}

// Advance does all that can be done without Stripe, and leaves the next request in a.Step.
// The caller commits the account unless the step only reads, takes the step, reports how it
// went (one of the Saw methods, Answered, End or Withdraw), and calls Advance again until Done.
func (a *Account) Advance(now time.Time) {
	a.beginWork(now)
	a.Step = a.next(now)
	if a.Step.Verb == collect.Done {
		a.finish(now)
	}
}

func (a *Account) next(now time.Time) Step {
	if a.pass.ending != Finished || a.pass.Purpose == ToEdit {
		return Step{}
	}
	if step := a.nextRead(); step.Verb != collect.Done {
		return step
	}
	a.adoptUnlinked(now)
	a.noticeNewMethod(now)
	if a.pass.Purpose == ToPoll {
		return Step{}
	}
	if a.pass.Purpose == ToCollect || a.Status == pricing.Canceled {
		a.catchUpWithCalendar(now)
	} else {
		a.void(now)
	}
	if step := a.nextCancel(now); step.Verb != collect.Done || a.pass.Purpose == ToCancel {
		return step
	}
	return a.nextCharge(now)
}

// nextRead asks for whatever at Stripe could differ from what the ledger believes.
func (a *Account) nextRead() Step {
	if a.needsSearch() {
		return Step{Request: collect.Request{Verb: collect.ListIntents, Customer: a.Customer}}
	}
	for _, inv := range a.Invoices {
		// A bank debit takes days, so it is not asked after on every pass.
		mayHaveNews := inv.State != collect.Pending || a.due(a.NextPollAt)
		if inv.HasLiveIntent() && !inv.sends.Fresh && mayHaveNews {
			return Step{Request: collect.Request{Verb: collect.ReadIntent, IntentID: inv.IntentID}, Invoice: inv}
		}
	}
	for _, u := range a.Unlinked {
		if u.Resolution == Unresolved && u.seen == nil {
			return Step{Request: collect.Request{Verb: collect.ReadIntent, IntentID: u.ID}, unlinked: u}
		}
	}
	switch {
	case a.pass.Purpose == ToCancel:
		return Step{}
	case !a.pass.defaultKnown && a.awaitsDefaultMethod():
		return a.readCustomer()
	default:
		return a.nextCardRead()
	}
}

func (a *Account) readCustomer() Step {
	return Step{Request: collect.Request{Verb: collect.ReadCustomer, Customer: a.Customer}}
}

// nextCancel clears away the intents that must never succeed.
func (a *Account) nextCancel(now time.Time) Step {
	for _, inv := range a.Invoices {
		isForAnother := inv.HasLiveIntent() && inv.Customer != a.Customer
		if isForAnother && inv.Closing == "" && inv.State != collect.Pending && !a.Held() {
			a.replaceIntent(inv, now)
		}
		if !inv.AwaitsCancel() {
			continue
		}
		if !a.maySend(&inv.sends) {
			return Step{}
		}
		inv.FreezeCancel()
		return a.frozen(collect.Cancel, inv)
	}
	return a.nextUnlinkedCancel()
}

// nextCharge freezes the next request that brings a debt closer to being paid.
func (a *Account) nextCharge(now time.Time) Step {
	for inv := range a.heads {
		if a.Held() || a.pass.ending != Finished {
			break
		}
		if !a.due(a.sendAt(inv)) {
			continue
		}
		if step := a.charge(inv, now); step.Verb != collect.Done {
			return step
		}
	}
	return Step{}
}

func (a *Account) charge(inv *Invoice, now time.Time) Step {
	if a.needsSearch() {
		return a.nextRead()
	}
	if a.needsCutOverCheck(inv) {
		return a.listForeignCharges(inv)
	}
	if inv.hasNothingToSend() {
		a.closeIfTrivial(inv, now) // it has only waited for that check
		return a.nextCharge(now)
	}
	method := cmp.Or(a.statedMethod(inv), a.pass.defaultMethod)
	if !inv.RepeatsConfirm() {
		if method == "" && !a.pass.defaultKnown {
			return a.readCustomer()
		}
		if !a.mayTry(inv, method, now) {
			return Step{}
		}
	}
	if !a.maySend(&inv.sends) || !a.admit(inv) {
		return Step{}
	}
	a.pass.beforeFreeze = inv.Progress
	payer := collect.Payer{Customer: a.Customer, Method: method, Mandate: a.statedMandate(inv)}
	return a.frozen(inv.FreezeCharge(payer, now), inv)
}

// hasNothingToSend is true of an invoice that is too small to charge, and has no request or intent to see through.
func (inv *Invoice) hasNothingToSend() bool {
	return inv.Amount < inv.Currency.Minimum() && inv.IntentID == "" && !inv.Creating
}

func (a *Account) frozen(verb collect.Verb, inv *Invoice) Step {
	return Step{
		Request:      inv.Frozen(verb, inv.metadata(a.pass.Namespace), inv.description()),
		Invoice:      inv,
		FirstAttempt: verb == collect.Confirm && inv.Declines == 0 && !a.isFirstPayment(inv),
	}
}

// heads yields the invoices that may be sent: one cycle invoice, and every other. The newest of those come
// first, so that an old one which Stripe rejects does not keep back the one that a caller is waiting for.
func (a *Account) heads(yield func(*Invoice) bool) {
	if head := a.cycleHead(); head != nil && !yield(head) {
		return
	}
	for _, inv := range slices.Backward(a.Invoices) {
		if !inv.isCycle() && inv.isCharged() && !yield(inv) {
			return
		}
	}
}

// cycleHead is the one cycle invoice that may be sent. They go in order, but a confirm with no answer is seen
// through first: a debit that fails late would otherwise leave a later period unknown for good.
func (a *Account) cycleHead() *Invoice {
	if unknown := a.oldestCycle(func(inv *Invoice) bool { return inv.State == collect.Unknown }); unknown != nil {
		return unknown
	}
	return a.oldestCycle((*Invoice).isCharged)
}

// sendAt is when an invoice should next be sent, or zero if it waits for a new payment method.
func (a *Account) sendAt(inv *Invoice) time.Time {
	if inv.Declined() && inv.hasNothingToSend() {
		return collect.AtOnce // it waits only for the check of a cut-over, and needs no retry to be closed
	}
	return a.Dunning.SendAt(&inv.Collection, a.statedMethod(inv), a.begins(inv.DueOn))
}

// mayTry reports whether an invoice can be confirmed with a payment method, and records why not.
func (a *Account) mayTry(inv *Invoice, method string, now time.Time) bool {
	switch {
	case method == "":
		inv.Interrupt(now)
		a.hold(Hold{Reason: HoldRejected, Detail: a.pass.noMethod, InvoiceID: inv.ID()}, now)
	case !a.Dunning.Allows(&inv.Collection, method):
		a.exchange(inv, now, func(x *collect.Exchange) { x.DeclineUnsent(method) })
	default:
		return true
	}
	return false
}

func (a *Account) maySend(sends *collect.Sends) bool {
	if sends.Exhausted() {
		a.pass.ending = Unanswered
	}
	return a.pass.ending == Finished
}

// lapse ends the dunning of the invoices that have no retry left.
func (a *Account) lapse(now time.Time) {
	giveUp := func(inv *Invoice) {
		if since := a.unpaidAt(inv); a.due(since) && !a.Held() {
			a.keepFormerService(now)
			a.exchange(inv, now, func(x *collect.Exchange) { x.GiveUp(since) })
		}
	}
	if oldest := a.oldestCycle((*Invoice).isCharged); oldest != nil {
		giveUp(oldest)
	}
	for _, inv := range a.Invoices {
		if !inv.isCycle() {
			giveUp(inv)
		}
	}
}

func (a *Account) unpaidAt(inv *Invoice) time.Time {
	return a.Dunning.UnpaidAt(&inv.Collection, a.statedMethod(inv))
}
