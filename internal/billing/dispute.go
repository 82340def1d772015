package billing

import (
	"time"

	"biller/internal/money"
)

// SawDisputed takes in how much of an invoice's payment stands disputed. Where that is more than is left of the
// invoice, the rest has been given as credit, which the customer has now had in cash and so loses. Where that is spent,
// the loss is the seller's: nobody is charged for it. A dispute that is won gives the credit back.
func (a *Account) SawDisputed(inv *Invoice, disputed money.Minor, now time.Time) {
	given := a.creditedByCorrections(inv) + inv.creditedFor(ForCredit)
	excess := max(0, min(given, disputed-a.uncorrected(inv)))
	change := excess - inv.DisputedCredit
	description := "Credit given back, since a dispute was won"
	if change > 0 {
		a.invoiceWaitingCorrections(inv, now)
		change = min(change, max(0, -a.Balance))
		description = "Credit that a dispute has paid out"
	}
	inv.Disputed = disputed
	inv.DisputedCredit += change
	// It is no payout in the books, which have all of the dispute's cash against the invoice.
	a.moveBalance(
		BalanceEntry{At: now, Amount: change, Cause: WrittenOff, InvoiceID: inv.ID(), Description: description},
	)
}
