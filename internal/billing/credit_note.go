package billing

import (
	"cmp"
	"strconv"
	"time"

	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// CreditCause says why a credit note was issued.
type CreditCause string

// The causes.
const (
	ForWaiver   CreditCause = "waived"
	ForVoid     CreditCause = "voided" // the subscription was canceled, or the period skipped
	ForRevision CreditCause = "revised"
	ForRefund   CreditCause = "refunded"
	ForCredit   CreditCause = "credited" // by an operator: against what is due, or else to the balance
)

// CreditNoteIssued tells of a credit note. Its code is the cause, and its detail the note's ID.
const CreditNoteIssued EventType = "credit_note.issued"

// CreditNote takes back an invoice, or a part of it. Its amounts have the sign of the invoice's own.
type CreditNote struct {
	AccountID       string         `db:"account_id"`
	InvoiceName     string         `db:"invoice_name"`
	InvoiceRevision int            `db:"invoice_revision"`
	Position        int            `db:"position"` // among the invoice's, from 1
	Cause           CreditCause    `db:"cause"`
	Description     string         `db:"description"`
	Total           money.Minor    `db:"total_minor"`
	Tax             money.Minor    `db:"tax_minor"`
	Currency        money.Currency `db:"currency"`
	IssuedAt        time.Time      `db:"issued_at"`
	Number          string         `db:"number"` // the ledger gives it one if it has an Issuance
	Issuance
}

// ID is how users name a credit note that has no number: "sub_1:2027-03-01:credit-1".
func (n *CreditNote) ID() string {
	return InvoiceID(n.AccountID, n.InvoiceName, n.InvoiceRevision) + ":credit-" + strconv.Itoa(n.Position)
}

// credited adds up an invoice's credit notes.
func (inv *Invoice) credited() (sum money.Minor) {
	for _, note := range inv.CreditNotes {
		sum += note.Total
	}
	return sum
}

// creditedFor adds up those that have one cause.
func (inv *Invoice) creditedFor(cause CreditCause) (sum money.Minor) {
	for _, note := range inv.CreditNotes {
		if note.Cause == cause {
			sum += note.Total
		}
	}
	return sum
}

// uncredited is the part of an invoice's total that no credit note has taken back.
func (inv *Invoice) uncredited() money.Minor { return inv.Total - inv.credited() }

// givenBack is how much of an invoice's lines the customer has had back or been credited. A refund counts once,
// whether the ledger knows of it by its credit note, from Stripe, or both, and from when it is committed. Credit
// that it pays out does not count, since that was counted when it was given.
func (inv *Invoice) givenBack() money.Minor {
	refunded := max(inv.PaidBack-inv.paidOutByRefunds(), inv.creditedFor(ForRefund)+inv.promisedByRefunds())
	back := refunded + inv.creditedFor(ForCredit)
	if inv.usedCreditBeforeWriteOff() {
		back += inv.Amount
	}
	if back <= 0 || inv.Total <= 0 {
		return max(0, back)
	}
	return inv.Currency.Share(min(back, inv.Total), int64(inv.linesTotal()), int64(inv.Total))
}

// issueCreditNote takes an amount of an invoice back, with its share of the tax.
func (a *Account) issueCreditNote(inv *Invoice, amount money.Minor, cause CreditCause, why string, now time.Time) {
	if amount == 0 {
		return
	}
	note := &CreditNote{
		AccountID: a.ID, InvoiceName: inv.Name, InvoiceRevision: inv.Revision, Position: len(inv.CreditNotes) + 1,
		Cause: cause, Description: why, Currency: inv.Currency, IssuedAt: now,
		Total: amount, Tax: pricing.TaxOfCredit(amount, inv.credited(), inv.Tax, inv.Total, inv.Currency),
	}
	if inv.IsDocument() {
		note.Issuance = a.issuance(now)
	}
	a.HasCreditNotes = true
	a.CreditNotes = append(a.CreditNotes, note)
	inv.CreditNotes = append(inv.CreditNotes, note)
	// The closing of an invoice has an event already, which says all where there are no documents.
	if inv.IsDocument() || cause == ForRefund || cause == ForCredit {
		e := a.recordAbout(CreditNoteIssued, inv, amount, now)
		e.Code = string(cause)
		e.Detail = note.ID()
	}
}

// creditClosed issues the credit note for an invoice that has been given up. What was paid of it by transfer stays
// paid, unless its charges go on to another invoice.
func (a *Account) creditClosed(inv *Invoice, now time.Time) {
	cause := ForVoid
	if inv.State == collect.Waived {
		cause = ForWaiver
	}
	rest := inv.uncredited()
	switch {
	case inv.Note == tooSmallNote:
		rest = max(0, min(rest, inv.Amount)) // the credit that it used stays spent
	case a.handsOnCharges(inv):
		a.unwindSettlement(inv, now)
	default:
		rest -= min(a.keepTransfers(inv, now), max(0, rest))
	}
	a.issueCreditNote(inv, rest, cause, cmp.Or(inv.Note, "The invoice was "+string(inv.State)), now)
}
