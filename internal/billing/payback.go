package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
)

// Money goes back in three ways: by a refund through Stripe, by a dispute, and from the seller's bank. Together they
// may take no more than came in, for one invoice or for the whole account.

// ReachToPayBack is what a refund or a credit note has to see: every payment of the account.
func ReachToPayBack(invoice string) Reach {
	return Reach{Since: calendar.NewDate(1970, 1, 1), Invoices: []string{invoice}}
}

// transferSums add up an invoice's transfers. All are positive.
type transferSums struct {
	paid     money.Minor // of what was owed
	overpaid money.Minor
	paidBack money.Minor
}

// sumTransfers adds up the transfers that meet a condition, stored or new.
func (a *Account) sumTransfers(wanted func(*Transfer) bool) (sums transferSums) {
	for _, t := range slices.Concat(a.StoredTransfers, a.Transfers) {
		switch {
		case !wanted(&t):
		case t.Amount < 0:
			sums.paidBack -= t.Amount
		default:
			sums.paid += t.Amount - t.Credit
			sums.overpaid += t.Credit
		}
	}
	return sums
}

// transfersOf adds up those for any revision of an invoice.
func (a *Account) transfersOf(inv *Invoice) transferSums {
	return a.sumTransfers(func(t *Transfer) bool { return t.InvoiceName == inv.Name })
}

// backThroughStripe is what refunds and disputes have taken of an invoice's payment, or are about to.
func (inv *Invoice) backThroughStripe() money.Minor { return max(inv.refunded(), inv.PaidBack) }

// leftToCredit is the part of an invoice's total that has been neither credited nor paid back. To pay back what was
// overpaid takes nothing from it.
func (a *Account) leftToCredit(inv *Invoice) money.Minor {
	transfers := a.transfersOf(inv)
	wentBack := max(0, inv.backThroughStripe()+transfers.paidBack-transfers.overpaid)
	return min(a.uncorrected(inv)-inv.promisedByRefunds(), inv.Total-wentBack)
}

// keptOf is what was paid for an invoice and has not gone back.
func (a *Account) keptOf(inv *Invoice) money.Minor {
	transfers := a.transfersOf(inv)
	kept := transfers.paid + transfers.overpaid - transfers.paidBack
	if inv.State == collect.Paid || inv.State == collect.PaidElsewhere {
		kept += inv.Amount - inv.backThroughStripe()
	}
	return kept
}

// capAtReceived lowers an amount to what the account has paid and not had back. What another system took is not
// known, so an account that came from one has no such cap.
func (a *Account) capAtReceived(amount money.Minor) money.Minor {
	if max(a.NextBillingDate, a.PaidElsewhereUntil) > max(a.Start, a.TrialEnd) {
		return amount
	}
	var kept money.Minor
	for _, inv := range a.Invoices {
		if !inv.Superseded {
			kept += a.keptOf(inv)
		}
	}
	return min(amount, kept)
}

// creditedByCorrections is what later lines have given back of an invoice, with the tax: the prorations of its
// periods, and the corrections of its usage. They count against the other invoices for the same days first.
func (a *Account) creditedByCorrections(inv *Invoice) money.Minor {
	var credited money.Minor
	for rest := filter(inv.Lines, func(l *Line) bool { return l.PeriodStart != 0 }); len(rest) > 0; {
		first := rest[0]
		own := sumOf(filter(rest, first.correctsAsOne))
		rest = slices.DeleteFunc(rest, first.correctsAsOne)
		others := filter(a.billedWith(first), func(l *Line) bool { return l.invoice != inv })
		credited += max(0, min(own, a.paidBackOf(others)-sumOf(others)))
	}
	_, total := inv.Split(credited, inv.Currency)
	return total
}

// invoiceWaitingCorrections brings into the balance the credit that waits for an invoice's periods and usage.
func (a *Account) invoiceWaitingCorrections(inv *Invoice, now time.Time) {
	correctsInvoice := func(l *Line) bool {
		return l.PeriodStart != 0 && slices.ContainsFunc(inv.Lines, l.correctsAsOne)
	}
	a.invoiceWaitingCredit(filter(a.Waiting(), correctsInvoice), now)
}

// billedWith returns all that stands billed for a line's window of usage, or else for the days of its period.
func (a *Account) billedWith(l *Line) []*Line {
	if l.Kind.IsUsage() {
		return a.usageLines(l.PriceID, l.From)
	}
	lines := a.prorationsOf(l.PeriodStart)
	if inv := a.cycleInvoice(l.PeriodStart); inv.stands() {
		lines = append(lines, inv.ownLines()...)
	}
	return lines
}

// uncorrected is the part of an invoice's total that neither a credit note nor a later line has taken back.
func (a *Account) uncorrected(inv *Invoice) money.Minor {
	return max(0, inv.uncredited()-a.creditedByCorrections(inv))
}

// carriedLeft is what was too small to charge on earlier invoices and was paid with this one, less what refunds have
// taken of it. They take it last: by a credit note for more than was uncorrected, or else as a payout.
func (a *Account) carriedLeft(inv *Invoice) money.Minor {
	taken := max(0, a.creditedByCorrections(inv)-inv.uncredited())
	if inv.uncredited() == 0 {
		taken += inv.paidOutByRefunds()
	}
	return max(0, inv.Balance-taken)
}
