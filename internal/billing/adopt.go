package billing

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// adoption takes in one intent that was confirmed by a part of the ledger's history that is lost. Stripe's
// amount and days stand. Wherever they are not what the ledger would have billed, a person has to look.
type adoption struct {
	*Account
	unlinked *UnlinkedIntent
	intent   *collect.Intent
	at       time.Time // when Stripe made the intent, which dates all that follows from it
	now      time.Time

	marks        []collect.Mark // of the lines that it billed
	earlier      []collect.Mark // of the lines that lost invoices before it billed
	earlierUsage []collect.Mark
	uncharged    []collect.Mark // of the periods before it that credit or a coupon paid for
}

func newAdoption(a *Account, u *UnlinkedIntent, now time.Time) *adoption {
	ad := &adoption{Account: a, unlinked: u, intent: u.seen, at: earlier(u.seen.Created, now), now: now}
	for _, mark := range mustParse(u.seen.Metadata.Marks) {
		switch {
		case mark.Kind == paidByCredit || mark.Kind == paidByCoupon:
			ad.uncharged = append(ad.uncharged, mark)
		case mark.Earlier && mark.IsUsage():
			ad.earlierUsage = append(ad.earlierUsage, mark)
		case mark.Earlier:
			ad.earlier = append(ad.earlier, mark)
		default:
			ad.marks = append(ad.marks, mark)
		}
	}
	return ad
}

func (a *Account) adopt(u *UnlinkedIntent, now time.Time) {
	ad := newAdoption(a, u, now)
	ad.applyChangesDueByThen()
	inv := a.Invoice(u.InvoiceName)
	if inv != nil && inv.State == collect.Returned {
		// An operator had it collected again.
		a.retire(inv, inv.IntentID, TakenBack)
		inv.Closing = collect.Replace
		inv.FinishClosing(later(ad.at, inv.ChangedAt))
	}
	switch {
	case inv == nil && ad.makeRoom():
		ad.takeOver(ad.reconstruct(nil))
	case inv != nil && inv.IntentID == "" && (ad.intent.TookMoney() || inv.isOwed()):
		ad.takeOver(ad.conform(inv))
	case !ad.intent.TookMoney():
		return // it has only been declined, and is canceled like any other unlinked intent
	case inv != nil && inv.HasLiveIntent() && inv.State != collect.Pending:
		ad.differs("was confirmed beside " + inv.IntentID)
		a.replaceIntent(inv, now)
		return // it is adopted once that one is canceled
	default:
		u.Resolution = Extra
		u.ExtraSince = cmp.Or(u.ExtraSince, now)
		ad.differs("covers what the ledger has billed otherwise")
	}
	// Billing halts only now: a halt for an intent that awaits a cancel would keep every run from sending that.
	if u.Cancels == 0 || ad.intent.TookMoney() {
		a.Adopted = u.ID
	}
	if u.Kind == collect.Cycle {
		ad.cover()
	}
}

// differs holds the account for this payment.
func (ad *adoption) differs(how string) {
	u := ad.unlinked
	id := InvoiceID(ad.ID, u.InvoiceName, 1)
	what := "on " + id
	if u.Kind == collect.Cycle {
		what = fmt.Sprintf("from %s to %s", u.Start, u.End)
	}
	detail := fmt.Sprintf("%s, for %s %s, %s", u.ID, ad.intent.Currency.Format(ad.intent.Amount), what, how)
	ad.hold(Hold{Reason: HoldAdopted, Detail: detail, IntentID: u.ID, InvoiceID: id}, ad.now)
}

// applyChangesDueByThen makes the scheduled changes that the lost history had made before the payment.
func (ad *adoption) applyChangesDueByThen() {
	then := *ad.pass.Pass
	then.AsOf = ad.at
	defer func(present *Pass) { ad.pass.Pass = present }(ad.pass.Pass)
	ad.pass.Pass = &then
	ad.applyScheduled(ad.at)
}

// makeRoom accounts for the days before those of a cycle invoice, and reports whether its own days are free.
func (ad *adoption) makeRoom() bool {
	u := ad.unlinked
	if u.Kind != collect.Cycle {
		return true
	}
	ad.endSkippedDaysAtMark()
	if ad.NextUnbilledDay() < u.Start || len(ad.earlier) > 0 || len(ad.earlierUsage) > 0 {
		ad.fillGap()
	}
	return !slices.ContainsFunc(
		ad.Periods,
		func(p *Period) bool { return p.overlaps(u.Start, u.End) && !ad.givesWay(p) },
	)
}

// givesWay reports whether the lost history ended a period on the day on which the adopted one begins.
func (ad *adoption) givesWay(p *Period) bool {
	start := ad.unlinked.Start
	if p != ad.lastPeriod() || start < p.Start {
		return false
	}
	creditsItsRest := slices.ContainsFunc(ad.marksOfAllLost(), func(m collect.Mark) bool {
		return m.Kind == string(pricing.UnusedDays) && m.PeriodStart == p.Start && m.From <= start
	})
	// A period that was given up, free or paid back has nothing to credit when its cycle is restarted.
	billed := ad.billedOn(start)
	hasNothingToCredit := start > p.Start && p.Kind == Invoiced && billed != nil && billed.unusedDays(start).Amount == 0
	return !ad.cycleInvoice(p.Start).stands() || hasNothingToCredit || p.isUnbilledOn(start) || creditsItsRest
}

// marksOfAllLost are those of this intent and of the ones that are still to be adopted. Behind a debt, an invoice can
// be issued before the one ahead of it is closed without a payment, so that a later one tells of that.
func (ad *adoption) marksOfAllLost() (marks []collect.Mark) {
	for _, u := range ad.Unlinked {
		if u.Resolution == Unresolved {
			marks = append(marks, mustParse(u.seen.Metadata.Marks)...)
		}
	}
	return marks
}

// fillGap accounts for the lost invoices before the adopted one that left no payment, and opens their periods.
// Periods are paid in order, so one that would have something to collect was settled in some other way, and must
// not be billed.
func (ad *adoption) fillGap() {
	start := ad.unlinked.Start
	billed, lost := ad.findEarlierLines()
	usedCredit := ad.hasLostUseOfCredit()
	if usedCredit {
		// The lost periods are known, so the lost lines go on them, and only the other credit is lacking.
		for _, mark := range lost {
			billed = append(billed, ad.lineFrom(mark))
		}
		lost = nil
	}
	named, usageWasLost := ad.adoptEarlierUsage()
	isCutShort := usageWasLost && ad.roomOfEarlierMarks()+usageMarkRoom > maxEarlierMarks
	isExplained := true
	var lent money.Minor
	for ad.NextUnbilledDay() < start {
		ad.applyChangesDueByThen()
		billed, lost = ad.findMadeAgain(billed, lost)
		next := ad.nextInGap()
		waiting := filter(billed, (*Line).Waits)
		switch {
		case ad.unchargedOn(next.Start).Kind == paidByCredit:
			lent += ad.lendCredit(next, waiting)
		case next.Kind != Invoiced:
			next.End = min(next.End, ad.nextNamedDay(next.Start))
		case next.End <= start && ad.CollectBy == pricing.ByTransfer:
			// Its invoice left no trace at Stripe, and is issued again.
		case next.End > start || ad.leftToCharge(next, waiting) >= ad.Currency.Minimum():
			ad.differs(fmt.Sprintf("follows days from %s that have no payment", next.Start))
			next = ad.unpriced(start, SkippedDays, "lost, with no payment at Stripe")
			isExplained = false
		case ad.resumedIn(&next.Period) != 0:
			ad.differs(fmt.Sprintf("follows days from %s that seem to have been paused", next.Start))
			next = ad.unpriced(ad.resumedIn(&next.Period), SkippedDays, "lost, with no payment at Stripe")
		}
		if inv := ad.open(next, waiting, ad.at); inv != nil && inv.isOwed() {
			inv.cutOverChecked = true // by the lost history, which went on to later periods
			ad.closeIfTrivial(inv, ad.at)
		}
	}
	isExplained = isExplained && (len(lost) == 0 || isCutShort)
	for _, l := range filter(billed, (*Line).Waits) {
		ad.voidLine(l, ad.at)
		isExplained = false
	}
	for _, mark := range lost {
		ad.lineFrom(mark).VoidedAt = ad.at
		named += mark.Amount
	}
	// Where the end of a pause was lost, periods that were billed to the balance have just been skipped.
	hasLostResume := ad.upcoming().Kind != Invoiced
	balanceThen := ad.intent.Metadata.Balance + ad.creditTakenAhead()
	switch {
	case usedCredit && isExplained:
		lent += ad.withTax(named, start) // the usage on those periods' invoices
		if hasLostResume {
			lent = max(lent, balanceThen-ad.Balance)
		}
	case !isExplained || hasLostResume:
		ad.setBalance(balanceThen)
	case isCutShort:
		// The intent had no room for older lines. Those are billed or entered again, so only the named ones count now.
		ad.setBalance(ad.Balance + named)
	case usageWasLost:
		// What an earlier intent had no room for may still stand in the balance.
		ad.setBalance(min(ad.intent.Metadata.Balance, ad.Balance+max(0, named)))
	}
	if usedCredit {
		ad.oweCredit(lent)
	}
}

// creditTakenAhead is how much of the ledger's credit went to other lost invoices, which were paid within a day of this
// one and are still to be adopted. An edit's invoice takes credit when it is issued, and the next run may open a period
// and collect that first.
func (ad *adoption) creditTakenAhead() (taken money.Minor) {
	for _, u := range ad.Unlinked {
		isToCome := u.Resolution == Unresolved && u.Kind != collect.Cycle && ad.Invoice(u.InvoiceName) == nil
		if isToCome && u.seen.Confirmed() && u.seen.Created.Sub(ad.at) < 24*time.Hour {
			taken += min(0, u.seen.Metadata.Balance)
		}
	}
	return max(taken, min(0, ad.Balance-ad.intent.Metadata.Balance))
}

func (ad *adoption) roomOfEarlierMarks() int {
	return len(ad.earlier) + len(ad.uncharged) + usageMarkRoom*len(ad.earlierUsage)
}

// conform returns the invoice if it says what the intent does, and otherwise a revision that does.
func (ad *adoption) conform(inv *Invoice) *Invoice {
	u := ad.unlinked
	oldest := ad.oldestCycle((*Invoice).isCharged)
	switch {
	case inv.State.Closed():
		ad.differs("is for an invoice that the ledger has as " + string(inv.State))
	case inv.isCycle() && oldest != nil && oldest.Start < inv.Start:
		ad.differs("follows a period that the ledger has as still owed")
	}
	if inv.Number == "" && ad.intent.Metadata.Number != "" && inv.taxMark() != ad.intent.Metadata.Tax {
		return ad.reconstruct(inv) // it was issued again on another day, and the number is that of the first document
	}
	marks := ad.intent.Metadata.Marks
	if inv.isOwed() && !inv.IsPaidByTransfer() && inv.agreesWith(u) && (marks == "" || marks == inv.Marks) {
		return inv
	}
	return ad.reconstruct(inv)
}

// takeOver makes the intent the invoice's, and takes in what came of it.
func (ad *adoption) takeOver(inv *Invoice) {
	ad.unlinked.Resolution = Attached
	inv.Note = ""
	ad.adoptSettlement(inv)
	ad.keepNumber(inv)
	inv.OpenedAt = earlier(inv.OpenedAt, ad.at)
	if p := ad.periodOn(inv.Start); p != nil {
		p.OpenedAt = earlier(p.OpenedAt, ad.at)
	}
	inv.Adopt(ad.intent, ad.at)
	ad.recordInvoice(PeriodAdopted, inv, ad.at).learnedAt(ad.now)

	intent := *ad.intent
	if intent.ChargedAt.IsZero() {
		intent.ChargedAt = ad.at
	}
	ad.observeLost(inv, &intent, ad.now)
}

// keepNumber gives an invoice the number under which the customer may have it already.
func (ad *adoption) keepNumber(inv *Invoice) {
	if number := ad.intent.Metadata.Number; inv.Number == "" && number != "" {
		inv.Number = number
		inv.KeepsNumber = true
	}
}

// cover keeps any other period from being charged for the days of an adopted intent.
func (ad *adoption) cover() {
	u := ad.unlinked
	note := "covered by " + u.ID
	end := u.End
	own, inv := ad.periodOn(u.Start), ad.cycleInvoice(u.Start)
	if own != nil && inv != nil && inv.End == u.End && !own.CutAt.IsZero() {
		end = min(end, own.End) // its later days have been credited, and are billed anew
	}
	for _, p := range ad.Periods {
		inv := ad.cycleInvoice(p.Start)
		if p.overlaps(u.Start, end) && inv != nil && inv.IntentID != u.ID && inv.Voidable() {
			inv.Note = note
			ad.closeAs(inv, collect.PaidElsewhere, ad.now)
		}
	}
	if end > ad.NextUnbilledDay() {
		ad.open(ad.unpriced(end, DaysPaidElsewhere, note), nil, ad.now)
	}
}

// placePeriod puts the days of an adopted cycle invoice into the calendar.
func (ad *adoption) placePeriod(start, end calendar.Date) {
	p := ad.periodOn(start)
	if p == nil || p == ad.lastPeriod() {
		ad.addPeriod(&Period{SubscriptionID: ad.ID, Start: start, End: end, Kind: Invoiced}, ad.at)
		ad.redeem(ad.periodOn(start), ad.tariffOn(start))
	}
}
