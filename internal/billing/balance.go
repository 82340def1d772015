package billing

import (
	"time"

	"biller/internal/money"
)

// BalanceCause says why an account's balance moved.
type BalanceCause string

// The causes.
const (
	AppliedToInvoice BalanceCause = "applied"
	CarriedOver      BalanceCause = "carried" // credit left over, an amount too small, or either handed back
	WrittenOff       BalanceCause = "written_off"
	ByCreditNote     BalanceCause = "credit_note"
	ByTransfer       BalanceCause = "transfer"
	PaidOut          BalanceCause = "paid_out" // or if negative given back, by a refund that failed
	LostByRestore    BalanceCause = "lost"     // an invoice that a restore lost had used it
)

// BalanceEntry is one movement of an account's balance, which is the sum of them all.
type BalanceEntry struct {
	AccountID   string         `db:"account_id"`
	At          time.Time      `db:"at"`
	Amount      money.Minor    `db:"amount_minor"`
	Currency    money.Currency `db:"currency"`
	Cause       BalanceCause   `db:"cause"`
	InvoiceID   string         `db:"invoice_id"`
	Description string         `db:"description"`
}

// moveBalance adds an entry. A negative amount is credit for the customer.
func (a *Account) moveBalance(entry BalanceEntry) {
	if entry.Amount == 0 {
		return
	}
	entry.AccountID = a.ID
	entry.Currency = a.Currency
	a.Balance += entry.Amount
	a.Adjusted = true
	a.BalanceEntries = append(a.BalanceEntries, entry)
	if entry.Cause == AppliedToInvoice || entry.Cause == ByCreditNote || entry.Cause == ByTransfer {
		return // the invoice, the credit note or the transfer has its own event
	}
	event := a.record(SubscriptionAdjusted, entry.At)
	event.Amount = entry.Amount
	event.Currency = entry.Currency
	event.Code = string(entry.Cause)
	event.Detail = entry.Description
}

// carry puts an amount that comes from an invoice into the balance.
func (a *Account) carry(inv *Invoice, amount money.Minor, why string, now time.Time) {
	if amount == 0 {
		return
	}
	description := why + " " + inv.DueOn.String()
	a.moveBalance(
		BalanceEntry{At: now, Amount: amount, Cause: CarriedOver, InvoiceID: inv.ID(), Description: description},
	)
}
