package billing

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// SelfNamed is an edit whose values are its request ID, unless it is given another. So a repeat does nothing more.
type SelfNamed interface{ RequestID() string }

// Credit issues a credit note for a part of an invoice, or for all that is left of it. It lowers what is owed, and
// what was paid already becomes credit.
type Credit struct {
	Target
	Amount      *money.Major `json:"amount,omitempty"` // with its tax
	Description string       `json:"description,omitempty"`
}

// Command implements Edit.
func (Credit) Command() string { return "invoice credit" }

// RequestID implements SelfNamed.
func (c Credit) RequestID() string { return "credit " + c.Invoice + " " + describeAmount(c.Amount) }

func describeAmount(amount *money.Major) string {
	if amount == nil {
		return "whole"
	}
	return string(*amount)
}

// readAmount reads an amount that was typed, which must be more than zero. Without one it is all that there is.
func readAmount(typed *money.Major, all money.Minor, currency money.Currency) (money.Minor, error) {
	if typed == nil {
		return all, nil
	}
	amount, err := typed.In(currency)
	if err != nil {
		return 0, fmt.Errorf("--amount in %s: %w", currency.Code(), err)
	}
	if amount <= 0 {
		return 0, errors.New("--amount must be more than 0")
	}
	return amount, nil
}

func (c Credit) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	inv := a.Invoice(c.Invoice)
	prorated := a.creditedByCorrections(inv)
	left := a.leftToCredit(inv)
	amount, err := readAmount(c.Amount, left, inv.Currency)
	switch {
	case err != nil:
		return nil, err
	case !pricing.IsPlainText(c.Description):
		return nil, errors.New("the description " + pricing.MustBePlainText)
	case !inv.stands():
		return nil, fmt.Errorf("%s is %s, and so has been credited already", inv.Label(), inv.State)
	case inv.Closing.Ends():
		return nil, errClosing(inv)
	case inv.AwaitsRevision():
		return nil, fmt.Errorf("%s is being repriced: credit it once the next run has finished that", inv.Label())
	case c.Amount == nil && prorated > 0 && inv.isOwed():
		const text = "a proration has credited %s of %s already: waive it to forgive all, or give an --amount"
		return nil, fmt.Errorf(text, inv.Currency.Format(prorated), inv.Label())
	case left <= 0:
		return nil, fmt.Errorf("nothing is left to credit of %s", inv.Label())
	case amount > left:
		return nil, fmt.Errorf("only %s is left to credit of %s", inv.Currency.Format(left), inv.Label())
	}
	a.issueCreditNote(inv, amount, ForCredit, cmp.Or(c.Description, "Credit"), now)
	a.settleWith(inv, amount, ByCreditNote, "Credit note for "+inv.ID(), now)
	return []*Invoice{inv}, nil
}

// Pay records a bank transfer for an invoice. What is more than it owes becomes credit.
type Pay struct {
	Target
	Amount    money.Major   `json:"amount"`
	On        calendar.Date `json:"on"`
	Reference string        `json:"reference"`
}

// Command implements Edit.
func (Pay) Command() string { return "invoice pay" }

// RequestID implements SelfNamed.
func (p Pay) RequestID() string {
	return fmt.Sprintf("pay %s %s %s %s", p.Invoice, p.Amount, p.On, digest(p.Reference, 8))
}

func (p Pay) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	inv := a.Invoice(p.Invoice)
	amount, err := readAmount(&p.Amount, 0, inv.Currency)
	if err := cmp.Or(err, a.checkTransfer(p.On, p.Reference, now)); err != nil {
		return nil, err
	}
	var owed money.Minor
	if inv.isOwed() && !inv.Closing.Ends() {
		owed = inv.Amount - inv.ToSettle
	}
	if amount > maxOverpayment*max(inv.Total, inv.Total+inv.Balance, inv.Currency.Minimum()) {
		const text = "%s is over %d times the total of %s: check the amount, or record it in parts"
		return nil, fmt.Errorf(text, inv.Currency.Format(amount), maxOverpayment, inv.Label())
	}
	paid := min(amount, owed)
	a.recordTransfer(inv, Transfer{
		Amount: amount, Credit: amount - paid, PaidOn: p.On, Reference: p.Reference,
		Tax: pricing.TaxOfCredit(paid, inv.Total-owed, inv.Tax, inv.Total, inv.Currency),
	}, now)
	if inv.isCycle() {
		a.endCutOver(inv, now)
	}
	a.settleWith(inv, amount, ByTransfer, "Transfer for "+inv.ID(), now)
	return []*Invoice{inv}, nil
}

// maxOverpayment keeps an amount that was typed in cents from becoming years of credit.
const maxOverpayment = 20

func (a *Account) checkTransfer(on calendar.Date, reference string, now time.Time) error {
	switch today := a.booksDay(now); {
	case reference == "" || !pricing.IsPlainText(reference):
		return errors.New("--reference must not be empty, and " + pricing.MustBePlainText)
	case on > today+1: // the bank's day may have begun before that of the books
		return fmt.Errorf("--on %s is still to come", on)
	case on < today-maxTransferAge:
		return fmt.Errorf("--on %s is over five years ago: check the date", on)
	}
	return nil
}

const maxTransferAge = 5 * 366

// recordTransfer books a transfer on its own day, unless that would change a month that is over.
func (a *Account) recordTransfer(inv *Invoice, t Transfer, now time.Time) {
	today := a.booksDay(now)
	t.AccountID = a.ID
	t.InvoiceName = inv.Name
	t.Revision = inv.Revision
	t.Currency = inv.Currency
	t.RecordedAt = now
	t.BookedOn = min(t.PaidOn, today)
	if t.PaidOn < calendar.MonthOf(today, a.booksZone()).From {
		t.BookedOn = today
	}
	a.HasCreditNotes = true
	a.Transfers = append(a.Transfers, t)
	a.recordAbout(TransferRecorded, inv, t.Amount, now).Detail = "on " + t.PaidOn.String()
}

// RefundByTransfer records money that the seller has paid back from its bank. Like a refund through Stripe, it pays
// out credit first, and the rest gets a credit note.
type RefundByTransfer struct {
	RefundTerms
	On        calendar.Date `json:"on,omitempty"` // today, unless it is given
	Reference string        `json:"reference"`
}

// Command implements Edit.
func (RefundByTransfer) Command() string { return "invoice refund" }

// RequestID implements SelfNamed.
func (r RefundByTransfer) RequestID() string {
	return r.RefundTerms.RequestID() + " " + digest(r.Reference, 8)
}

func (r RefundByTransfer) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	inv := a.Invoice(r.Invoice)
	on := cmp.Or(r.On, a.booksDay(now))
	if err := a.checkTransfer(on, r.Reference, now); err != nil {
		return nil, err
	}
	credit := r.creditToPayOut(a, now)
	var paid money.Minor
	switch {
	case inv.State == collect.Paid || inv.State == collect.PaidElsewhere:
		paid = max(0, a.leftToCredit(inv))
	case inv.State.Closed(): // transfers may have paid a part before the rest was given up
		paid = max(0, min(a.leftToCredit(inv), a.keptOf(inv)))
	}
	most := a.capAtReceived(credit + paid)
	whole := paid + min(credit, a.creditedByCorrections(inv))
	amount, err := r.amountOf(inv, most, min(most, max(credit, whole)))
	if err != nil {
		return nil, err
	}
	payout := min(amount, credit)
	tax := pricing.TaxOfCredit(amount-payout, inv.credited(), inv.Tax, inv.Total, inv.Currency)
	a.payOut(inv, payout, now)
	a.issueCreditNote(inv, amount-payout, ForRefund, "Refund", now)
	paidBack := Transfer{Amount: -amount, Tax: -tax, Credit: -payout, PaidOn: on, Reference: r.Reference}
	a.recordTransfer(inv, paidBack, now)
	return []*Invoice{inv}, nil
}
