package billing

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/pricing"
)

// Resolution is what became of an unlinked intent.
type Resolution string

// The resolutions.
const (
	Unresolved Resolution = "loose"      // nothing yet
	Attached   Resolution = "attached"   // it is its invoice's intent now
	Replaced   Resolution = "canceled"   // it can never take money
	TakenBack  Resolution = "taken_back" // it was paid, and the bank returned the money
	Extra      Resolution = "extra"      // it took money for what another payment covers
	Unreadable Resolution = "unreadable" // its metadata does not say what it is for
)

// UnlinkedIntent is an intent of ours that is not, or no longer, the intent of an invoice.
type UnlinkedIntent struct {
	ID          string              `db:"id"`
	AccountID   string              `db:"account_id"`
	InvoiceName string              `db:"invoice_name"`
	Kind        collect.InvoiceKind `db:"kind"`
	NamedBy     string              `db:"named_by"`
	Start       calendar.Date       `db:"period_start"`
	End         calendar.Date       `db:"period_end"`
	Resolution  Resolution          `db:"resolution"`
	Cancels     int                 `db:"cancels"`
	ExtraSince  time.Time           `db:"extra_since"` // when it first seemed one too many
	GivenBack   bool                `db:"given_back"`  // it is Extra, and its money went back for that reason

	seen  *collect.Intent
	sends collect.Sends
}

// NewUnlinked describes an intent that a listing showed.
func NewUnlinked(in *collect.Intent) UnlinkedIntent {
	m := &in.Metadata
	if m.Unreadable {
		return UnlinkedIntent{ID: in.ID, Resolution: Unreadable}
	}
	account, name := InvoiceOf(m, in.Currency)
	return UnlinkedIntent{
		ID: in.ID, AccountID: account, InvoiceName: name, Kind: m.Kind, NamedBy: m.NamedBy, Start: m.Start, End: m.End,
		Resolution: Unresolved,
	}
}

// draft is the invoice that the intent was made for, as far as its name goes.
func (u *UnlinkedIntent) draft() *Invoice {
	return &Invoice{
		AccountID: u.AccountID, Name: u.InvoiceName, Kind: u.Kind, NamedBy: u.NamedBy,
		Start: u.Start, End: u.End, DueOn: u.Start,
	}
}

func (a *Account) unlinkedIntent(id string) *UnlinkedIntent {
	for _, u := range a.Unlinked {
		if u.ID == id {
			return u
		}
	}
	return nil
}

// retire remembers that an intent was an invoice's.
func (a *Account) retire(inv *Invoice, intent string, resolution Resolution) {
	u := a.unlinkedIntent(intent)
	if u == nil {
		u = &UnlinkedIntent{
			ID: intent, AccountID: a.ID, InvoiceName: inv.Name, Kind: inv.Kind, NamedBy: inv.NamedBy,
			Start: inv.Start, End: inv.End,
		}
		a.Unlinked = append(a.Unlinked, u)
	}
	u.Resolution = resolution
}

// searchMargin allows for a period whose zone has changed since an intent was made for it.
const searchMargin = 2

// SearchBefore is the first day for which a ledger that has scanned Stripe since then has seen every intent.
func SearchBefore(scannedFrom time.Time) calendar.Date {
	return calendar.DateOf(scannedFrom, time.UTC) + searchMargin
}

// needsSearch reports whether a decision is at hand about days that are older than the ledger's view of
// Stripe, or that view has proved incomplete.
func (a *Account) needsSearch() bool {
	if a.pass.keySpent {
		return true
	}
	if a.Searched || a.pass.Purpose == ToCancel || IsCustomerAccount(a.ID) {
		return false
	}
	before := SearchBefore(a.pass.ScannedFrom)
	hasOldDebt := slices.ContainsFunc(a.Invoices, func(inv *Invoice) bool {
		return inv.DueOn < before && inv.isCharged() && inv.Creates == 0
	})
	hasUnresolved := slices.ContainsFunc(a.Unlinked, func(u *UnlinkedIntent) bool { return u.Resolution == Unresolved })
	return hasOldDebt || hasUnresolved && a.NextUnbilledDay() < before
}

// SawIntents takes the reply to a ListIntents step, once the ledger has remembered what it showed.
func (a *Account) SawIntents(unresolved int, now time.Time) {
	a.Searched = true
	a.pass.keySpent = false
	if unresolved > 0 {
		a.End(Changed, now)
	}
}

// mustResolve reports whether an intent stands in the way. One for days that a hold keeps unopened can wait
// to be reused.
func (a *Account) mustResolve(u *UnlinkedIntent) bool {
	return u.Resolution == Unresolved && (!a.Held() || u.Start < a.BilledThrough || a.Status == pricing.Canceled)
}

// nextUnlinkedCancel reuses each unlinked intent that is just what its invoice needs, and cancels the others.
func (a *Account) nextUnlinkedCancel() Step {
	for _, u := range a.Unlinked {
		if !a.mustResolve(u) {
			continue
		}
		if inv := a.Invoice(u.InvoiceName); a.canReuse(u, inv) {
			u.Resolution = Attached
			inv.Attach(u.seen)
			inv.sends.Fresh = true
			continue
		}
		if !a.maySend(&u.sends) {
			return Step{}
		}
		u.Cancels++
		metadata := u.draft().metadata(a.pass.Namespace)
		key := metadata.Key.Cancel(u.ID, u.Cancels)
		return Step{
			Request:  collect.Request{Verb: collect.Cancel, Key: key, Metadata: metadata, IntentID: u.ID},
			unlinked: u,
		}
	}
	return Step{}
}

func (a *Account) canReuse(u *UnlinkedIntent, inv *Invoice) bool {
	needsIntent := inv != nil && inv.IntentID == "" && inv.isCharged()
	if !needsIntent || u.Cancels > 0 || u.seen.Customer != a.Customer {
		return false
	}
	m := &u.seen.Metadata
	isSameDocument := m.Number == inv.Number && m.Tax == inv.taxMark()
	return inv.agreesWith(u) && m.Marks == inv.Marks && m.Settled == inv.Settled && isSameDocument
}

// agreesWith reports whether an intent is for what the invoice was issued for.
func (inv *Invoice) agreesWith(u *UnlinkedIntent) bool {
	m := &u.seen.Metadata
	isSameAmount := inv.Amount+inv.Settled == u.seen.Amount+m.Settled && inv.Tax == m.Tax.Tax
	return inv.End == u.End && isSameAmount && inv.Currency == u.seen.Currency
}

func (u *UnlinkedIntent) answered(answer *collect.Answer) {
	u.seen = nil
	u.sends.Unanswered = true
	if answer.Intent.Status == collect.StatusCanceled {
		u.Resolution = Replaced
	}
}

// adoptUnlinked takes in what was done at Stripe by a part of this ledger's history that has been lost,
// in the order in which it was done.
func (a *Account) adoptUnlinked(now time.Time) {
	var unresolved []*UnlinkedIntent
	for _, u := range a.Unlinked {
		if u.Resolution == Unresolved {
			unresolved = append(unresolved, u)
		}
	}
	slices.SortStableFunc(unresolved, func(a, b *UnlinkedIntent) int { return a.seen.Created.Compare(b.seen.Created) })
	putCyclesInOrder(unresolved)
	putUsageInOrder(unresolved)
	for _, u := range unresolved {
		switch {
		case u.seen.Status == collect.StatusCanceled:
			a.noticeCanceled(u, now)
		case u.seen.Confirmed():
			a.adopt(u, now)
		}
	}
}

// putCyclesInOrder sorts the cycle invoices' intents by period among themselves. A debit that was tried
// again can be newer than the payment of the next period.
func putCyclesInOrder(intents []*UnlinkedIntent) {
	cycles := slices.DeleteFunc(slices.Clone(intents), func(u *UnlinkedIntent) bool { return u.Kind != collect.Cycle })
	slices.SortStableFunc(cycles, func(a, b *UnlinkedIntent) int { return int(a.Start - b.Start) })
	for i, u := range intents {
		if u.Kind == collect.Cycle {
			intents[i] = cycles[0]
			cycles = cycles[1:]
		}
	}
}

// putUsageInOrder moves each usage invoice's intent ahead of those of later periods. A run issues invoices by their
// days, which decides who gets the balance, and may send them in another order.
func putUsageInOrder(intents []*UnlinkedIntent) {
	for i, u := range intents {
		first := slices.IndexFunc(intents[:i], func(other *UnlinkedIntent) bool {
			return other.Kind == collect.Cycle && other.Start.String() > u.NamedBy
		})
		if u.Kind == collect.Usage && first >= 0 {
			copy(intents[first+1:], intents[first:i])
			intents[first] = u
		}
	}
}

// noticeCanceled holds the account if the lost history may have waived the invoice, or marked it paid.
func (a *Account) noticeCanceled(u *UnlinkedIntent, now time.Time) {
	u.Resolution = Replaced
	if u.Cancels > 0 || u.seen.AutoCanceled || a.isOvertaken(u) {
		return
	}
	if u.Kind != collect.Cycle && a.Invoice(u.InvoiceName) == nil {
		// No run would issue it again, so it is put before an operator to collect or to waive.
		ad := newAdoption(a, u, now)
		ad.keepNumber(ad.reconstruct(nil))
	}
	id := InvoiceID(a.ID, u.InvoiceName, 1)
	a.holdForIntent(id, fmt.Sprintf("%s, for %s, was canceled at Stripe, and not by this ledger", u.ID, id), now)
}

// isOvertaken reports whether the ledger knows what became of an intent's invoice after that intent.
func (a *Account) isOvertaken(u *UnlinkedIntent) bool {
	hasSuccessor := slices.ContainsFunc(a.Unlinked, func(other *UnlinkedIntent) bool {
		return other.InvoiceName == u.InvoiceName && other.Resolution == Unresolved && other.seen.Confirmed()
	})
	if inv := a.Invoice(u.InvoiceName); inv != nil {
		return hasSuccessor || inv.IntentID != "" || inv.State.Closed()
	}
	return hasSuccessor || u.Kind == collect.Cycle && u.Start < a.NextUnbilledDay()
}

// Return makes a paid invoice owed again because the bank took the money back, and reports whether the charge
// was that of a loaded invoice. A further payment that had seemed one too many is then adopted after all.
func (a *Account) Return(charge, reason, methodType string, at, now time.Time) bool {
	i := slices.IndexFunc(
		a.Invoices,
		func(inv *Invoice) bool { return inv.State == collect.Paid && inv.ChargeID == charge },
	)
	if i < 0 {
		return false
	}
	inv := a.Invoices[i]
	inv.Return(methodType, at)
	inv.NewEnd = 0 // a new price that came too late for the payment has lapsed
	a.recordInvoice(PeriodReturned, inv, at).learnedAt(now).Code = reason
	isForIt := func(u *UnlinkedIntent) bool { return u.InvoiceName == inv.Name }
	a.reconsiderExtras(isForIt, "the bank had returned the earlier payment", now)
	return true
}

// reconsiderExtras has the next pass adopt some payments that had seemed one too many.
func (a *Account) reconsiderExtras(isNeeded func(*UnlinkedIntent) bool, why string, now time.Time) {
	for _, u := range a.Unlinked {
		if u.Resolution == Extra && !u.GivenBack && isNeeded(u) {
			u.Resolution = Unresolved
			a.lift(func(h Hold) bool { return h.IntentID == u.ID }, why, now)
		}
	}
}

// isForUnbilledDays reports whether an intent pays only for days that a run would otherwise bill. One that also pays
// for billed days stays one too many, and so is to be refunded.
func (a *Account) isForUnbilledDays(u *UnlinkedIntent) bool {
	return u.Kind == collect.Cycle && u.Start >= a.NextUnbilledDay() && a.Invoice(u.InvoiceName) == nil
}
