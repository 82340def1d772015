package billing

import (
	"slices"
	"strings"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// draftCycle is the invoice of the period [start, end), before it has lines.
func (a *Account) draftCycle(start, end calendar.Date, title string) *Invoice {
	return &Invoice{
		AccountID: a.ID, Name: start.String(), Kind: collect.Cycle, Title: title, Start: start, End: end, DueOn: start,
	}
}

// draft is an invoice that is not a period's, before it has lines.
func (a *Account) draft(kind collect.InvoiceKind, namedBy, title string, now time.Time) *Invoice {
	return &Invoice{
		AccountID: a.ID,
		Name:      InvoiceName(kind, namedBy),
		Kind:      kind,
		NamedBy:   namedBy,
		Title:     title,
		DueOn:     a.dayOf(now),
	}
}

// newLines numbers the lines that an invoice is issued with.
func (a *Account) newLines(lines []pricing.Line, now time.Time) []*Line {
	numbered := make([]*Line, len(lines))
	for i, line := range lines {
		numbered[i] = a.newLine(line, now)
	}
	return numbered
}

// issue gives a draft its lines and the account's balance, and closes it if there is nothing to send.
func (a *Account) issue(inv *Invoice, lines []*Line, now time.Time) {
	a.issueToCollect(inv, nil, lines, now)
	a.closeIfTrivial(inv, now)
}

// issueNamedByLines issues a change invoice that no request asked for. It is named by what its lines say, since a
// restore hands their numbers out again. Any earlier invoice for such lines must be loaded, as those of a period are.
func (a *Account) issueNamedByLines(title string, lines []*Line, now time.Time) {
	var fingerprints []string
	for _, l := range lines {
		fingerprints = append(fingerprints, l.fingerprint())
	}
	slices.Sort(fingerprints)
	name := digest(strings.Join(fingerprints, " "), 8)
	for a.Invoice(InvoiceName(collect.Change, "lines "+name)) != nil {
		name = digest(name, 8) // the same lines have been billed before
	}
	a.issue(a.draft(collect.Change, "lines "+name, title, now), lines, now)
}

// issueToCollect leaves the invoice open, whatever its amount. previous is the invoice that it revises, if any.
func (a *Account) issueToCollect(inv, previous *Invoice, lines []*Line, now time.Time) {
	inv.takeLines(previous, a.issueCorrectionsApart(inv, lines, now))
	a.assess(inv, now)
	inv.Balance = max(a.Balance, -inv.Total)
	inv.Marks = a.marksFor(inv)
	a.enter(inv, previous, a.Currency, now)
	if !inv.isCycle() || inv.IsPaidByTransfer() {
		a.recordInvoice(InvoiceIssued, inv, now)
	}
}

func (inv *Invoice) takeLines(previous *Invoice, lines []*Line) {
	inv.Revision = 1
	if previous != nil {
		inv.Revision = previous.Revision + 1
	}
	inv.Lines = lines
	for _, l := range lines {
		l.InvoiceName = inv.Name
		l.InvoiceRevision = inv.Revision
		l.invoice = inv
	}
}

// enter puts an invoice that has its lines and its balance into the books.
func (a *Account) enter(inv, previous *Invoice, currency money.Currency, now time.Time) {
	amount := inv.Total + inv.Balance
	inv.IssuedAt = now
	if previous == nil {
		inv.Collection = collect.New(amount, currency, a.Customer, now)
		inv.OpenedAt = now
	} else {
		inv.Collection = previous.Continue(amount, currency, now)
		inv.OpenedAt = earlier(previous.OpenedAt, now)
		inv.sends.Count = previous.sends.Count
		a.supersede(previous, now)
	}
	if inv.IsPaidByTransfer() && inv.Declined() {
		a.endArrears(inv, inv.UnpaidAt, now)
		inv.AwaitTransfer(now)
	}
	a.Invoices = append(a.Invoices, inv)

	// Where the lines come to a credit, the invoice adds to the balance more than it takes.
	var leftOver money.Minor
	if amount == 0 {
		leftOver = min(0, inv.Total+max(0, a.Balance))
	}
	a.applyBalance(inv, inv.Balance+leftOver, now)
	a.carry(inv, leftOver, "Credit left over from", now)
}

func (a *Account) applyBalance(inv *Invoice, amount money.Minor, now time.Time) {
	if amount != 0 {
		a.moveBalance(BalanceEntry{At: now, Amount: -amount, Cause: AppliedToInvoice, InvoiceID: inv.ID()})
	}
}

// supersede credits an invoice whole, because a revision takes its place.
func (a *Account) supersede(inv *Invoice, now time.Time) {
	if inv.stands() {
		a.issueCreditNote(inv, inv.uncredited(), ForRevision, "The invoice was replaced by another", now)
	}
	inv.Superseded = true
	if inv.isOwed() {
		inv.Closing = collect.Closing(collect.Voided)
		inv.FinishClosing(now)
	}
}

// closeIfTrivial closes an invoice that there is no point in sending.
func (a *Account) closeIfTrivial(inv *Invoice, now time.Time) {
	switch {
	case a.needsCutOverCheck(inv) && inv.price().Net() >= inv.Currency.Minimum():
		// Credit has paid for it, and must not be spent on a period that the other system has charged.
	case inv.Amount == 0:
		unpaidSince := inv.UnpaidAt
		inv.SettleFree(now)
		a.endArrears(inv, unpaidSince, now)
		a.acceptPrice(inv)
		if a.received(inv) > 0 {
			a.notePaid(inv)
		}
		a.closed(inv, now)
	case inv.Amount < inv.Currency.Minimum() && !inv.IsPaidByTransfer():
		a.closeTooSmall(inv, now)
	}
}

// closeTooSmall leaves the amount for a later invoice, or writes it off if none is to come.
func (a *Account) closeTooSmall(inv *Invoice, now time.Time) {
	a.giveBack(inv)
	if inv.Kind == collect.Final || inv.Kind == collect.OneOff {
		inv.Note = tooSmallNote
		a.closeAs(inv, collect.Waived, now)
		return
	}
	a.closeAs(inv, collect.Carried, now)
}

const tooSmallNote = "too small to charge, and written off"

// marksFor lists an invoice's waiting lines for its intents' metadata. A cycle invoice also takes along those
// of earlier ones that left no charge at Stripe, so that a restored ledger learns of them too.
func (a *Account) marksFor(inv *Invoice) collect.Marks {
	waitsBefore := func(other *Invoice) bool {
		return other.End == inv.Start && other.isOwed() && other.wasNeverToBeCharged()
	}
	if i := slices.IndexFunc(a.Invoices, waitsBefore); i >= 0 && inv.Revision == 1 {
		a.passMarksOn(a.Invoices[i])
	}
	if !a.Adjusted && a.EarlierMarks == "" && inv.isCycle() {
		return ""
	}
	var marks []collect.Mark
	if inv.isCycle() {
		marks = mustParse(a.EarlierMarks)
		a.EarlierMarks = ""
	}
	for _, l := range inv.Lines {
		if l.Kind.Waits() && !l.Kind.IsUsage() {
			marks = append(marks, l.mark())
		}
	}
	for _, lines := range inGroups(inv.Lines) {
		if lines[0].Kind.IsUsage() {
			marks = append(marks, a.usageMark(lines))
		}
	}
	return collect.JoinMarks(marks)
}

// maxEarlierMarks is what Stripe's metadata has room for beside an invoice's own.
const maxEarlierMarks = 20

// keepMarks has the next cycle invoice tell of some marks, since the invoice that had them leaves no charge.
func (a *Account) keepMarks(marks []collect.Mark) {
	marks = slices.DeleteFunc(marks, func(m collect.Mark) bool { return m.IsUsage() && m.Usage.Priced|m.Amount == 0 })
	if len(marks) == 0 {
		return
	}
	marks = slices.Concat(mustParse(a.EarlierMarks), marks)
	first := len(marks)
	for room := maxEarlierMarks; first > 0 && room >= roomOf(marks[first-1]); room -= roomOf(marks[first]) {
		first--
		marks[first].Earlier = true
	}
	a.EarlierMarks = collect.JoinMarks(marks[first:])
}

func roomOf(m collect.Mark) int {
	if m.IsUsage() {
		return usageMarkRoom
	}
	return 1
}

// mustParse reads marks that this package wrote, or that were checked when they came from Stripe.
func mustParse(list collect.Marks) []collect.Mark {
	marks, err := list.Parse()
	if err != nil {
		panic(err)
	}
	return marks
}

// withdraw takes back what an invoice holds, so that a revision can have it: its waiting lines, which it
// returns as copies, and its part of the balance. An invoice that was given up has handed those on already.
func (a *Account) withdraw(inv *Invoice, now time.Time) (lines []*Line) {
	if !inv.stands() {
		return nil
	}
	a.giveBack(inv)
	a.applyBalance(inv, -inv.Balance, now)
	a.unwindSettlement(inv, now)
	if inv.State == collect.Carried {
		a.applyBalance(inv, inv.Amount, now)
	}
	if inv.isOwed() {
		a.keepMarks(slices.DeleteFunc(mustParse(inv.Marks), func(m collect.Mark) bool { return !m.Earlier }))
	}
	for _, l := range inv.Lines {
		if l.Kind.Waits() {
			lines = append(lines, a.copyLine(l, now))
		}
	}
	return lines
}

// revise replaces a cycle invoice that has no intent with one at the price that was asked for.
func (a *Account) revise(previous *Invoice, now time.Time) {
	end := previous.NewEnd
	if p := a.periodOn(previous.Start); p == a.lastPeriod() {
		a.endLastPeriod(end, now)
	} else {
		end = min(end, p.End)
	}
	a.periodOn(previous.Start).ProratedBy = "" // its prorations are reversed below
	price := pricing.Cost{Base: previous.NewBase, Discount: previous.NewDiscount}
	tariff := a.tariff(a.Terms, previous.Start)
	if price == tariff.PriceOf(previous.Start, end) {
		a.redeem(a.periodOn(previous.Start), tariff)
	}
	lines := a.newLines(tariff.Lines(previous.Start, end, price), now)
	lines = append(lines, a.withdraw(previous, now)...)

	inv := a.draftCycle(previous.Start, end, a.Title())
	a.issueToCollect(inv, previous, lines, now)
	a.recordInvoice(PeriodRepriced, inv, now)
	a.reverseProrations(inv.Start, now)
	a.closeIfTrivial(inv, now)
}
