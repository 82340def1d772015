package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
)

// voidWaiting gives up the charges that wait on a canceled subscription. Its credit stays in the books.
func (a *Account) voidWaiting(now time.Time) {
	hasCredit := a.Balance < 0 || a.mayGetCreditBack()
	for _, lines := range inGroups(a.Waiting()) {
		// A charge that takes back an earlier credit stays for as long as that credit does. A period that was given up
		// has no revenue for a credit to stand against, so there it stays even if the credit is spent.
		start := lines[0].PeriodStart
		stays := hasCredit || sumOf(lines) > 0 && a.wasGivenUp(start) && a.creditsWentToBalance(start)
		takesCreditBack := lines[0].prorates() && sumOf(a.prorationsOf(start)) <= 0 && stays
		if lines[0].Kind.IsUsage() {
			takesCreditBack = sumOf(a.usageLines(lines[0].PriceID, lines[0].From)) <= 0 && hasCredit
		}
		if sumOf(lines) < 0 || takesCreditBack {
			continue
		}
		a.voidLines(lines, now)
		if lines[0].prorates() && hasCredit {
			// The period's prorations as a whole are forgiven no further than down to zero.
			unforgiven := max(0, -sumOf(a.prorationsOf(start)))
			a.handOn(lines[len(lines)-1], unforgiven, now)
			a.pass.unforgiven += unforgiven
		}
	}
	// An amount that was too small to charge is still set against any credit that waits.
	if left := min(a.Balance, a.Unbilled()); left > 0 {
		const description = "Too small to charge, and written off"
		a.moveBalance(BalanceEntry{At: now, Amount: -left, Cause: WrittenOff, Description: description})
	}
}

// Unforgiven is the part of the charges that this pass has voided which is still set against their period's credit.
func (a *Account) Unforgiven() money.Minor { return a.pass.unforgiven }

// mayGetCreditBack reports whether an invoice that is owed has used credit, which it hands back if it is voided.
func (a *Account) mayGetCreditBack() bool {
	return slices.ContainsFunc(a.Owed(), func(inv *Invoice) bool { return inv.Balance < 0 })
}

// creditsWentToBalance reports whether a period's credits are all on invoices that asked for no payment. Any other
// invoice can still be voided, as when its debit fails, and then hands its credit on.
func (a *Account) creditsWentToBalance(start calendar.Date) bool {
	return !slices.ContainsFunc(a.prorationsOf(start), func(l *Line) bool {
		return l.Amount < 0 && !l.Waits() && (l.invoice.Amount != 0 || l.invoice.isOwed())
	})
}

// settleReversals invoices the prorations that take credit back from a canceled subscription. No other invoice is to
// come, and until one does the books have the credit, and its tax, as given. What the balance cannot pay is written
// off first, so that nobody is charged.
func (a *Account) settleReversals(now time.Time) {
	for _, lines := range inGroups(a.Waiting()) {
		if !lines[0].prorates() || sumOf(lines) <= 0 {
			continue
		}
		trial := &Invoice{DueOn: a.dayOf(now), Lines: lines}
		a.assess(trial, now)
		if a.checkExchangeRate(trial.Taxation, trial.Tax) != nil {
			continue
		}
		if !a.mayGetCreditBack() && a.creditsWentToBalance(lines[0].PeriodStart) {
			a.raiseCreditTo(trial.Total, now)
		}
		if trial.Total <= -a.Balance {
			a.issueNamedByLines("Correction", lines, now)
		}
	}
}

// raiseCreditTo has the balance hold an amount of credit, by writing off what is missing. Credit that waits for other
// periods comes first, since their days may be what the missing credit was spent on.
func (a *Account) raiseCreditTo(amount money.Minor, now time.Time) {
	for _, lines := range inGroups(filter(a.Waiting(), (*Line).prorates)) {
		if amount > -a.Balance {
			a.invoiceWaitingCredit(lines, now)
		}
	}
	const description = "Credit that was spent before it was taken back, written off"
	missing := max(0, amount+a.Balance)
	a.moveBalance(BalanceEntry{At: now, Amount: -missing, Cause: WrittenOff, Description: description})
}
