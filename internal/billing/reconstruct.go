package billing

import (
	"cmp"
	"fmt"
	"slices"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// reconstruct issues the invoice that the intent was made for, from its amount and its metadata. It takes each
// waiting line that the intent billed, whether or not the amounts agree, so that none is billed again.
// previous is the invoice that the ledger has in its place, if any.
func (ad *adoption) reconstruct(previous *Invoice) *Invoice {
	inv := ad.unlinked.draft()
	expected := ad.describe(inv, previous)
	var withdrawn []*Line
	if previous != nil {
		withdrawn = ad.withdraw(previous, ad.at)
	}

	var lines []*Line
	if ad.intent.Metadata.Marks == "" {
		lines, inv.Balance = ad.linesOfUnmarked(expected, previous, withdrawn)
	} else {
		lines, inv.Balance = ad.linesOfMarks(), ad.intent.Metadata.Balance
	}
	rest := ad.billedAtStripe() - inv.Balance - sumOf(lines)
	lines = slices.Concat(ad.ownLines(inv, expected, rest), lines)
	isAsExpected := rest == pricing.Sum(expected) && ad.intent.Currency == ad.Currency
	inv.Reconstructed = !isAsExpected || slices.ContainsFunc(lines, func(l *Line) bool { return l.Unclaimed })
	if inv.Reconstructed && (previous != nil || !IsCustomerAccount(ad.ID)) {
		wanted := ad.withTax(pricing.Sum(expected)+sumOf(filter(lines, isKnownAdjustment)), inv.DueOn) + inv.Balance
		ad.differs(fmt.Sprintf("is not the %s that the ledger would have billed", ad.Currency.Format(max(0, wanted))))
	}

	ad.accountForCredit(inv.Balance)

	inv.takeLines(previous, lines)
	ad.assessAsMarked(inv)
	inv.Marks = ad.intent.Metadata.Marks
	ad.enter(inv, previous, ad.intent.Currency, ad.at)
	ad.placeInCalendar(inv)
	if previous != nil && inv.isCycle() && !isAsExpected {
		ad.reverseProrations(inv.Start, ad.at) // as the reprice that was lost did
	}
	return inv
}

// accountForCredit is for an intent that used more credit than the ledger has. The shortfall stays in the balance
// until the lost credit is entered again. If another intent has named that credit, it will then count as billed,
// and so is made good now.
func (ad *adoption) accountForCredit(used money.Minor) {
	if used >= min(0, ad.Balance) {
		return
	}
	isLostCredit := func(l *Line) bool { return l.Unclaimed && !l.VoidedAt.IsZero() && l.Amount < 0 }
	if firstOf(ad.Lines, isLostCredit) == nil {
		ad.differs("used credit that the ledger does not have")
		return
	}
	ad.setBalance(used)
}

// setBalance takes an adopted intent's word for what the balance was.
func (ad *adoption) setBalance(balance money.Minor) {
	const description = "Invoices that were lost"
	difference := balance - ad.Balance
	ad.moveBalance(BalanceEntry{At: ad.at, Amount: difference, Cause: LostByRestore, Description: description})
}

func isKnownAdjustment(l *Line) bool { return l.Kind.Waits() && !l.Unclaimed }

// describe gives the invoice its title and its day, and returns the lines of its own that the ledger would
// have billed. Those are none but for a cycle invoice whose days are as expected.
func (ad *adoption) describe(inv, previous *Invoice) (expected []pricing.Line) {
	inv.Title = ad.Title()
	if !inv.isCycle() {
		inv.DueOn = ad.dayOf(ad.at)
		inv.Title = cmp.Or(ad.intent.Description, inv.Title)
		return nil
	}
	if previous == nil {
		return ad.expectedLines(inv)
	}
	inv.Title = previous.Title
	if previous.End != inv.End {
		ad.differs(fmt.Sprintf("is not for the days until %s that the ledger has", previous.End))
		return nil
	}
	for _, l := range previous.Lines {
		if !l.Kind.Waits() {
			expected = append(expected, l.Line)
		}
	}
	return expected
}

func (ad *adoption) expectedLines(inv *Invoice) []pricing.Line {
	next := ad.upcoming()
	switch {
	case inv.End <= next.Start && ad.periodOn(inv.Start) == nil:
		// It is from before the first billed day, and only fills in history.
		terms := pricing.Tariff{Terms: ad.Terms}
		terms.Items, terms.Coupon = "", ""
		terms.Quantity, terms.Amount = 1, ad.priceAtStripe()
		return terms.Lines(inv.Start, inv.End, pricing.Cost{Base: terms.Amount})
	case next.Start != inv.Start || next.End != inv.End:
		ad.differs(fmt.Sprintf("is not the period from %s to %s", next.Start, next.End))
		return nil
	case next.Kind != Invoiced || ad.HasEnded():
		ad.differs("is for days that the ledger would not have billed")
	}
	if next.terms == nil {
		return nil
	}
	inv.Title = next.terms.Title()
	return next.terms.Lines(next.Start, next.End, next.price)
}

// billedAtStripe is what the lines and the balance of the intent's invoice came to.
func (ad *adoption) billedAtStripe() money.Minor {
	return ad.intent.Amount + ad.intent.Metadata.Settled - ad.intent.Metadata.Tax.TaxOnTop()
}

// priceAtStripe is the intent's amount less all that its metadata names.
func (ad *adoption) priceAtStripe() money.Minor {
	price := ad.billedAtStripe() - ad.intent.Metadata.Balance
	for _, mark := range ad.marks {
		price -= mark.Amount
	}
	return price
}

// ownLines makes the lines that come to amount: those that were expected, and one for any difference.
func (ad *adoption) ownLines(inv *Invoice, expected []pricing.Line, amount money.Minor) []*Line {
	lines := ad.newLines(expected, ad.at)
	difference := amount - pricing.Sum(expected)
	if difference == 0 {
		return lines
	}
	line := pricing.Line{
		Kind: pricing.Difference, Description: "Difference, reconstructed from " + ad.intent.ID, Quantity: "1",
		Amount: difference, PeriodStart: inv.Start, From: inv.Start, To: inv.End,
	}
	if expected == nil && inv.isCycle() {
		line.Kind = pricing.PriceLine
		line.Description = inv.Title + ", reconstructed from " + ad.intent.ID
		line.UnitPrice = difference
	}
	l := ad.newLine(line, ad.at)
	// The release before the upgrade did not list its lines, so this may be one that is entered again.
	l.Unclaimed = line.Kind == pricing.Difference && ad.intent.Metadata.Marks == "" && ad.at.Before(ad.pass.UpgradedAt)
	l.ReconstructedAt = ad.now
	return append(lines, l)
}

// linesOfMarks finds the waiting line for each mark, and reconstructs those that were lost.
func (ad *adoption) linesOfMarks() (lines []*Line) {
	for _, mark := range ad.marks {
		if mark.IsUsage() {
			lines = append(lines, ad.linesOfUsage(mark)...)
			continue
		}
		l := findMarked(ad.Waiting(), mark, lines)
		switch {
		case l == nil:
			l = ad.lineFrom(mark)
		case l.Amount != mark.Amount:
			// The request was entered again on another day, and so came to another amount.
			ad.voidLine(l, ad.now)
			l = ad.lineFrom(mark)
			l.Unclaimed = false
		}
		lines = append(lines, l)
	}
	return lines
}

// findMarked finds the line that a mark stands for, leaving out those that are taken.
func findMarked(lines []*Line, mark collect.Mark, taken []*Line) *Line {
	free := filter(lines, func(l *Line) bool { return !slices.Contains(taken, l) })
	sameRequest := func(l *Line) bool {
		return mark.Request != "" && l.Request == mark.Request && string(l.Kind) == mark.Kind
	}
	saysTheSame := func(l *Line) bool { return l.fingerprint() == mark.Fingerprint }
	return cmp.Or(
		firstOf(filter(free, sameRequest), saysTheSame),
		firstOf(free, saysTheSame),
		firstOf(free, sameRequest),
	)
}

// lineFrom reconstructs a line that was lost.
func (ad *adoption) lineFrom(mark collect.Mark) *Line {
	kind := pricing.OneOff
	if mark.PeriodStart != 0 {
		kind = pricing.Proration
	}
	if known := pricing.LineKind(mark.Kind); known == pricing.UnusedDays || known == pricing.NewCycle {
		kind = known
	}
	l := ad.newLine(pricing.Line{
		Kind: kind, Description: "A line that was lost, reconstructed from " + ad.intent.ID, Quantity: "1",
		Amount: mark.Amount, PeriodStart: mark.PeriodStart, From: mark.From, To: mark.To,
	}, ad.at)
	l.Request = mark.Request
	l.Fingerprint = mark.Fingerprint
	l.Unclaimed = true
	l.ReconstructedAt = ad.now
	return l
}

// linesOfUnmarked is for an intent that does not list its lines. It billed what the ledger's own invoice has,
// or else all that was waiting when it was made.
func (ad *adoption) linesOfUnmarked(
	expected []pricing.Line,
	previous *Invoice,
	withdrawn []*Line,
) ([]*Line, money.Minor) {
	if !ad.at.Before(ad.pass.UpgradedAt) {
		return nil, 0 // the account had never had a waiting line or a balance
	}
	if pricing.Sum(expected)+ad.Unbilled() == ad.intent.Amount {
		return ad.Waiting(), ad.Balance
	}
	if previous != nil {
		return withdrawn, previous.Balance
	}
	return ad.waitingBeforeIntent(), ad.Balance
}

func (ad *adoption) waitingBeforeIntent() []*Line {
	// Stripe's times are in whole seconds.
	return filter(ad.Waiting(), func(l *Line) bool { return l.CreatedAt.Unix() <= ad.at.Unix() })
}

// findEarlierLines returns the waiting lines that lost invoices before the adopted one billed, and the marks
// of those that were lost with them.
func (ad *adoption) findEarlierLines() (billed []*Line, lost []collect.Mark) {
	if ad.intent.Metadata.Marks == "" && ad.at.Before(ad.pass.UpgradedAt) {
		return ad.waitingBeforeIntent(), nil
	}
	known := mustParse(ad.EarlierMarks)
	invoiced := filter(ad.Lines, func(l *Line) bool { return l.invoice != nil && !l.invoice.isCycle() })
	for _, mark := range ad.earlier {
		if i := slices.Index(known, mark); i >= 0 {
			known = slices.Delete(known, i, i+1)
		} else if l := findMarked(ad.Waiting(), mark, billed); l != nil {
			billed = append(billed, l)
		} else if findMarked(invoiced, mark, nil) == nil {
			lost = append(lost, mark)
		}
	}
	if credit := ad.creditOfRestartInGap(); credit != nil && !slices.Contains(billed, credit) {
		billed = append(billed, credit)
	}
	return billed, lost
}

// creditOfRestartInGap finds the credit that waits for the first invoice of a restarted cycle, if that invoice is lost.
// No payment need name it: behind a debt, the adopted invoice may have been issued while that one was still owed.
func (ad *adoption) creditOfRestartInGap() *Line {
	gap := ad.NextUnbilledDay()
	return firstOf(ad.Waiting(), func(l *Line) bool {
		isOwn := slices.ContainsFunc(ad.marks, func(m collect.Mark) bool { return findMarked([]*Line{l}, m, nil) != nil })
		return l.Kind == pricing.UnusedDays && l.From == gap && gap < ad.unlinked.Start && !isOwn
	})
}

// findMadeAgain moves to billed the lost lines that a scheduled change has just made again.
func (ad *adoption) findMadeAgain(billed []*Line, lost []collect.Mark) ([]*Line, []collect.Mark) {
	var stillLost []collect.Mark
	for _, mark := range lost {
		if l := findMarked(ad.Waiting(), mark, billed); l != nil {
			billed = append(billed, l)
		} else {
			stillLost = append(stillLost, mark)
		}
	}
	return billed, stillLost
}

// placeInCalendar does what issuing the invoice did beside its lines.
func (ad *adoption) placeInCalendar(inv *Invoice) {
	switch inv.Kind {
	case collect.Cycle:
		ad.placePeriod(inv.Start, inv.End)
		ad.EarlierMarks = ""
	case collect.Usage:
		on, _ := calendar.ParseDate(inv.NamedBy)
		ad.LastUsageOn = max(ad.LastUsageOn, on)
	case collect.Final:
		on, _ := calendar.ParseDate(inv.NamedBy)
		ad.LastFinalOn = max(ad.LastFinalOn, on)
	default:
		restart := firstOf(inv.Lines, (*Line).isNewCycle)
		if last := ad.lastPeriod(); restart != nil && last != nil && last.Start == restart.From {
			ad.endLastPeriod(restart.To, ad.at)
		}
	}
}
