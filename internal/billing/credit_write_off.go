package billing

import (
	"slices"
	"time"

	"biller/internal/money"
	"biller/internal/pricing"
)

// Credit that an operator writes off was never had, though the line that gave it stands. So that line keeps a note of
// it, and a later charge that takes the line back is paid from the write-off first.

// writeOffBalance clears the balance. Its credit is taken to be that of the newest lines.
func (a *Account) writeOffBalance(now time.Time) {
	left := max(0, -a.Balance)
	for _, l := range slices.Backward(a.Lines) {
		if a.mayBeInBalance(l) {
			_, credit := l.invoice.Split(-l.Amount, a.Currency)
			part := min(left, credit-l.WrittenOff)
			l.WrittenOff += part
			left -= part
		}
	}
	const description = "Credit written off by an operator"
	a.moveBalance(BalanceEntry{At: now, Amount: -a.Balance, Cause: WrittenOff, Description: description})
}

// mayBeInBalance reports whether a line gave credit that no invoice since has used up.
func (a *Account) mayBeInBalance(l *Line) bool {
	usedAllCredit := func(inv *Invoice) bool {
		return inv.stands() && inv.Total+inv.Balance > 0 && inv.IssuedAt.After(l.invoice.IssuedAt)
	}
	return l.Amount < 0 && l.invoice.stands() && l.invoice.Total < 0 && !slices.ContainsFunc(a.Invoices, usedAllCredit)
}

// undoWriteOff gives back, up to a new charge, the credit that was written off for the same period or window.
func (a *Account) undoWriteOff(charge *Line, now time.Time) {
	if charge.Amount <= 0 || charge.PeriodStart == 0 {
		return
	}
	wasWrittenOff := func(l *Line) bool { return l.WrittenOff > 0 && l.invoice.stands() && l.correctsAsOne(charge) }
	credits := filter(a.Lines, wasWrittenOff)
	if len(credits) == 0 {
		return
	}
	_, withTax := credits[0].invoice.Split(charge.Amount, a.Currency)
	a.giveBackWrittenOff(credits, withTax, now)
}

// undoWriteOffForDaysServed is for a cancellation that is taken back. A new period is about to bill the credited days
// from then on, so no more of their credit stays written off than the share of the days that were missed.
func (a *Account) undoWriteOffForDaysServed(now time.Time) {
	wasWrittenOff := func(l *Line) bool { return l.Kind == pricing.UnusedDays && l.WrittenOff > 0 && l.stands() }
	for _, writtenOff := range inGroups(filter(a.Lines, wasWrittenOff)) {
		oldest := writtenOff[0]
		credits := a.standingCredits(&Period{Start: oldest.PeriodStart, End: oldest.To})
		if len(credits) == 0 || a.resumeDay(oldest.CreatedAt) == 0 {
			continue
		}
		from, to := credits[len(credits)-1].From, credits[0].To // each cancellation is earlier than the last
		back := a.backInServiceOn(from)
		if back < a.NextUnbilledDay() || back >= to || a.endsBy(back) {
			continue
		}
		_, credit := oldest.invoice.Split(-sumOf(credits), a.Currency)
		excess := -a.Currency.Share(credit, int64(back-from), int64(to-from))
		for _, l := range writtenOff {
			excess += l.WrittenOff
		}
		a.giveBackWrittenOff(writtenOff, max(0, excess), now)
	}
}

// giveBackWrittenOff puts up to an amount of what was written off of some credits into the balance again.
func (a *Account) giveBackWrittenOff(credits []*Line, left money.Minor, now time.Time) {
	for _, l := range credits {
		part := min(left, l.WrittenOff)
		l.WrittenOff -= part
		left -= part
		a.moveBalance(BalanceEntry{
			At: now, Amount: -part, Cause: WrittenOff, InvoiceID: l.invoice.ID(),
			Description: "Credit that was written off, for the charge that takes it back",
		})
	}
}
