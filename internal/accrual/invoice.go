package accrual

import (
	"maps"
	"slices"

	"biller/internal/money"
)

// Invoice is all that concerns one invoice in a window, over all its revisions.
type Invoice struct {
	Source
	Revisions []Revision
	// Entries are its payments, its exchanges with the balance, and what it owed at each end of the window.
	Entries []Entry

	// MayLeaveRest is true where no document need account for all of what it owed. An invoice that is given up or
	// revised can take a carried amount with it. A restore loses records, and the first schema kept fewer.
	MayLeaveRest bool
}

// PostInvoice books an invoice.
func (j *Journal) PostInvoice(inv *Invoice) {
	if !inv.MayLeaveRest {
		inv.post(j)
		return
	}
	rest := money.Totals{}
	counting := *j
	counting.take = func(e Entry) {
		rest[e.Currency] += e.unexplained(Receivables)
		j.take(e)
	}
	inv.post(&counting)
	for _, currency := range slices.Sorted(maps.Keys(rest)) {
		source := Source{inv.AccountID, inv.InvoiceID, currency}
		j.Post(Entry{source, j.lastDay(), WrittenOff, WriteOffs, Receivables, rest[currency], Line{}})
	}
}

func (inv *Invoice) post(j *Journal) {
	for i := range inv.Revisions {
		inv.Revisions[i].post(j)
	}
	for _, e := range inv.Entries {
		j.Post(e)
	}
}

// change is what an entry adds to an account, on that account's normal side.
func (e *Entry) change(account Account) money.Minor {
	var debit money.Minor
	switch account {
	case e.Debit:
		debit = e.Amount
	case e.Credit:
		debit = -e.Amount
	default:
	}
	if account.IsLiability() {
		return -debit
	}
	return debit
}

// unexplained is what an entry adds to an account's opening and movements, less its closing.
func (e *Entry) unexplained(account Account) money.Minor {
	if e.Movement == Closing {
		return -e.change(account)
	}
	return e.change(account)
}
