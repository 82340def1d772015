package report

import (
	"cmp"
	"slices"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/ledger/books"
)

// The account customer_credit holds overpayments: cash that has not been counted as revenue. A customer's balance
// also has other credit, from prorations and credit notes, whose cash is in revenue already. That other credit is
// spent first, so an overpayment leaves the account only when the balance falls below it.

// creditMove says why the account customer_credit moved.
type creditMove string

const (
	// These two are part of a transfer's own entry.
	creditOverpaid creditMove = "overpaid"
	creditPaidOut  creditMove = "paid_out_by_transfer"

	creditApplied    creditMove = "applied"
	creditRefunded   creditMove = "paid_out_through_stripe" // which Stripe's entry has booked as a refund
	creditWasRevenue creditMove = "not_an_overpayment"      // what a transfer paid out of the other credit
	creditWrittenOff creditMove = "written_off"
)

// creditMovement is one change of the account customer_credit. A positive amount is more owed to the customer.
type creditMovement struct {
	move   creditMove
	amount money.Minor
}

// creditUse is what took a part of an overpayment, and may hand it back.
type creditUse struct {
	move      creditMove
	invoiceID string
}

// overpayment follows one account's overpayments through the entries of its balance.
type overpayment struct {
	accountID string
	balance   money.Minor // negative is credit
	held      money.Minor // in customer_credit
	used      map[creditUse]money.Minor
}

// follow takes the account's next entry, and returns how it moves customer_credit.
func (o *overpayment) follow(e *books.CreditEntry) []creditMovement {
	use := creditUse{moveOf(e), e.InvoiceID}
	before := o.held + e.Overpaid
	var handedBack money.Minor
	if e.Amount < 0 && e.Cause != billing.ByCreditNote && e.Cause != billing.ByTransfer {
		handedBack = min(-e.Amount, o.used[use])
	}
	o.balance += e.Amount
	o.held = min(before+handedBack, max(0, -o.balance))
	change := o.held - before

	if use.move == creditPaidOut {
		return []creditMovement{{creditPaidOut, -e.Amount}, {creditWasRevenue, e.Amount + change}}
	}
	if change != 0 {
		o.used[use] -= change
	}
	return []creditMovement{{creditOverpaid, e.Overpaid}, {use.move, change}}
}

func moveOf(e *books.CreditEntry) creditMove {
	switch {
	case e.Cause == billing.PaidOut && e.BookedOn != 0:
		return creditPaidOut
	case e.Cause == billing.PaidOut:
		return creditRefunded
	case e.Cause == billing.WrittenOff:
		return creditWrittenOff
	default:
		return creditApplied
	}
}

// creditLine is a movement of the window, with what it concerns.
type creditLine struct {
	creditMovement
	dayIn
	accountID, invoiceID string
	tax                  money.Minor // the part of the amount that moves to or from the account tax
}

// creditLines visits the window's movements, account by account.
func (r *Report) creditLines(visit func(creditLine) error) error {
	var account overpayment
	return r.snapshot.CreditEntries(func(e *books.CreditEntry) error {
		if e.AccountID != account.accountID {
			account = overpayment{accountID: e.AccountID, used: map[creditUse]money.Minor{}}
		}
		day := cmp.Or(e.BookedOn, calendar.DateOf(e.At, r.snapshot.Zone))
		for _, m := range account.follow(e) {
			if m.amount == 0 || day < r.From || day > r.To {
				continue
			}
			line := creditLine{m, dayIn{day, e.Currency}, e.AccountID, e.InvoiceID, 0}
			if m.move != creditOverpaid && m.move != creditPaidOut {
				line.tax = e.TaxIn(m.amount)
			}
			if err := visit(line); err != nil {
				return err
			}
		}
		return nil
	})
}

// creditPostings say which account takes the other side of each movement that is not part of a transfer's entry.
var creditPostings = []struct {
	move              creditMove
	role, description string
}{
	{creditApplied, "revenue", "Overpayments applied to invoices"},
	{creditRefunded, "refunds", "Overpayments paid out through Stripe"},
	{creditWasRevenue, "refunds", "Credit paid out that was not an overpayment"},
	{creditWrittenOff, "revenue", "Overpayments written off"},
}

// creditDay adds up a day's movements in one currency.
type creditDay map[creditMove]struct{ amount, tax money.Minor }

func (d creditDay) postings() (all []posting) {
	for _, p := range creditPostings {
		sum := d[p.move]
		all = slices.Concat(all, []posting{
			{"customer_credit", p.description, -sum.amount},
			{p.role, p.description, sum.amount - sum.tax},
			{"tax", p.description, sum.tax},
		})
	}
	return all
}

func (r *Report) sumCredit() (map[dayIn]creditDay, error) {
	days := map[dayIn]creditDay{}
	err := r.creditLines(func(l creditLine) error {
		if days[l.dayIn] == nil {
			days[l.dayIn] = creditDay{}
		}
		sum := days[l.dayIn][l.move]
		sum.amount += l.amount
		sum.tax += l.tax
		days[l.dayIn][l.move] = sum
		return nil
	})
	return days, err
}

func (r *Report) customerCreditTable() Table {
	names := columns("date", "movement", "subscription_id", "customer_id", "invoice_id",
		"currency", "amount_minor", "tax_minor")
	return Table{"customer_credit", "Customer credit", names, func(emit emitter) error {
		return r.creditLines(func(l creditLine) error {
			c := l.currency
			return emit(date(l.day), term(l.move), text(billing.SubscriptionOf(l.accountID)), customerOf(l.accountID),
				text(l.invoiceID), currency(c), amount(c, l.amount), amount(c, l.tax))
		})
	}}
}

// customerOf names the customer of an account of one-off invoices. It is blank for a subscription.
func customerOf(accountID string) Cell {
	if !billing.IsCustomerAccount(accountID) {
		return Cell{}
	}
	return text(billing.OwnerOf(accountID))
}
