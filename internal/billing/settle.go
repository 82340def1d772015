package billing

import (
	"fmt"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
)

// A credit note or a transfer first becomes credit in the account's balance. What the invoice still owes is then
// settled from there, once Stripe has canceled any intent. So if the intent turns out to be paid, the customer simply
// has the credit.

// What settling and transfers add to the audit trail.
const (
	PeriodReduced    EventType = "period.reduced" // less is owed, after a credit note or a transfer
	PeriodOverdue    EventType = "period.overdue"
	TransferRecorded EventType = "transfer.recorded" // its amount is negative if it was paid back
)

// Transfer is money that came to the seller's bank for an invoice, or if negative was paid back from there.
type Transfer struct {
	AccountID   string         `db:"account_id"`
	InvoiceName string         `db:"invoice_name"`
	Revision    int            `db:"revision"` // of the invoice, when it was recorded
	Amount      money.Minor    `db:"amount_minor"`
	Tax         money.Minor    `db:"tax_minor"`    // in the part that is not credit
	Credit      money.Minor    `db:"credit_minor"` // the part that was overpaid, or if negative was credit paid out
	Currency    money.Currency `db:"currency"`
	PaidOn      calendar.Date  `db:"paid_on"`
	BookedOn    calendar.Date  `db:"booked_on"` // PaidOn, unless that is in a month that was over
	Reference   string         `db:"reference"`
	RecordedAt  time.Time      `db:"recorded_at"`
}

// IsPaidByTransfer reports whether the invoice waits for the customer to pay, and never gets an intent.
func (inv *Invoice) IsPaidByTransfer() bool { return inv.PayBy != 0 }

// isCharged reports whether runs go on trying to charge it.
func (inv *Invoice) isCharged() bool { return inv.Collectable() && !inv.IsPaidByTransfer() }

// transferredFor is what transfers have paid of this revision of an invoice, whether or not they have settled it yet.
func (a *Account) transferredFor(inv *Invoice) money.Minor {
	isForThis := func(t *Transfer) bool { return t.InvoiceName == inv.Name && t.Revision == inv.Revision }
	return a.sumTransfers(isForThis).paid
}

// received is what transfers have settled of an invoice. A restore may have lost them, and left only what they settled.
func (a *Account) received(inv *Invoice) money.Minor {
	return max(inv.settledBeyondCreditNotes(), min(inv.Settled, a.transferredFor(inv)))
}

// settledBeyondCreditNotes is negative where credit notes have given more than they settled.
func (inv *Invoice) settledBeyondCreditNotes() money.Minor {
	return inv.Settled - inv.creditedFor(ForCredit)
}

// settleWith gives the account credit, and settles as much of an invoice with it as is owed.
func (a *Account) settleWith(inv *Invoice, amount money.Minor, cause BalanceCause, why string, now time.Time) {
	a.moveBalance(BalanceEntry{At: now, Amount: -amount, Cause: cause, InvoiceID: inv.ID(), Description: why})
	if !inv.isOwed() || inv.Closing.Ends() {
		return
	}
	inv.ToSettle = min(inv.ToSettle+amount, inv.Amount)
	if inv.State == collect.Returned && inv.ToSettle < inv.Amount {
		return // a new intent would debit the customer again unasked, so it waits for a retry
	}
	a.replaceIntent(inv, now)
}

// settle lowers the amount of an invoice that has no intent. A later invoice may have used the credit meanwhile.
func (a *Account) settle(inv *Invoice, now time.Time) {
	a.lower(inv, min(inv.ToSettle, inv.Amount, max(0, -a.Balance)), now)
	inv.ToSettle = 0
	if inv.Amount > 0 {
		a.recordInvoice(PeriodReduced, inv, now)
	}
	a.closeIfTrivial(inv, now)
}

func (a *Account) lower(inv *Invoice, by money.Minor, now time.Time) {
	a.applyBalance(inv, -by, now)
	inv.Settled += by
	inv.Amount -= by
}

// unwindSettlement is for an invoice whose charges go on to another. Its transfers are credit again. Its credit notes
// lapse with it, so the credit that they gave beyond settling it is taken back.
func (a *Account) unwindSettlement(inv *Invoice, now time.Time) {
	a.carry(inv, -inv.settledBeyondCreditNotes(), "Credit notes and transfers for", now)
}

// keepTransfers is for an invoice that is given up, and returns how much of it stays paid. What its transfers and
// credit notes have left in the balance is taken back, unless a later invoice has used it.
func (a *Account) keepTransfers(inv *Invoice, now time.Time) money.Minor {
	transferred := a.transferredFor(inv)
	unsettled := max(0, min(transferred-inv.settledBeyondCreditNotes(), -a.Balance))
	// Transfers for an earlier revision are in the credit that this one used, all of which it is about to hand on.
	inherited := max(0, min(a.transfersOf(inv).paid-transferred, -inv.Balance))
	a.carry(inv, unsettled+inherited, "Credit notes and transfers for", now)
	return max(0, inv.settledBeyondCreditNotes()+unsettled) + inherited
}

// adoptSettlement has an invoice settled as far as its intent says. What the ledger lacks of that stays in the
// balance until the credit note or the transfer is entered again.
func (ad *adoption) adoptSettlement(inv *Invoice) {
	more := ad.intent.Metadata.Settled - inv.Settled
	if more > max(0, -ad.Balance) {
		ad.differs(fmt.Sprintf("follows %s of credit notes or transfers that the ledger does not have",
			ad.intent.Currency.Format(more)))
	}
	ad.lower(inv, more, ad.at)
	inv.ToSettle = 0
}

// overdueAt is when an invoice that is paid by transfer becomes overdue. It is zero if it never does, or has.
func (a *Account) overdueAt(inv *Invoice) time.Time {
	if !inv.IsPaidByTransfer() || !inv.isOwed() || inv.Overdue {
		return time.Time{}
	}
	return (inv.PayBy + 1).Begin(a.booksZone())
}

// noticeOverdue tells of each invoice once.
func (a *Account) noticeOverdue(now time.Time) {
	for _, inv := range a.Invoices {
		if a.due(a.overdueAt(inv)) {
			inv.Overdue = true
			a.recordInvoice(PeriodOverdue, inv, now)
		}
	}
}

func (a *Account) nextOverdueAt() (at time.Time) {
	for _, inv := range a.Invoices {
		at = earlier(at, a.overdueAt(inv))
	}
	return at
}
