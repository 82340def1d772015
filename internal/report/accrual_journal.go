package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"biller/internal/accrual"
	"biller/internal/money"
)

// Basis says when the journal books revenue and tax.
type Basis string

// The bases.
const (
	CashBasis    Basis = "cash"    // when they are paid
	AccrualBasis Basis = "accrual" // revenue when it is earned, and tax when it is invoiced
)

// ParseBasis reads a basis.
func ParseBasis(name string) (Basis, error) {
	if basis := Basis(name); basis == CashBasis || basis == AccrualBasis {
		return basis, nil
	}
	return "", fmt.Errorf("%q is not one of %s, %s", name, CashBasis, AccrualBasis)
}

// accrualEntries are in order of day and currency. Cash meets customers' accounts in the account in_transit, since
// Stripe may book a payment on another day than the ledger does, and in another currency.
func (r *Report) accrualEntries() (all []entry, err error) {
	days, cashErr := r.cash(byDay)
	transfers, err := r.transfers()
	if err := cmp.Or(cashErr, err); err != nil {
		return nil, err
	}
	for c, totals := range r.accruals {
		all = append(all, entriesOf(c, totals)...)
	}
	for _, c := range days {
		all = append(all, entry{dayIn{c.day, c.currency}, "STRIPE", throughTransit(c.postings())})
	}
	for key, day := range transfers {
		all = append(all, entry{key, "BANK", day.accrualPostings()})
	}
	slices.SortStableFunc(all, byDayAndCurrency)
	return all, nil
}

// throughTransit takes the postings of Stripe's entry, without tax, out of the accounts of revenue.
func throughTransit(postings []posting) []posting {
	for i, p := range postings {
		if p.role == "revenue" || p.role == "refunds" || p.role == "disputes" {
			postings[i].role = string(accrual.InTransit)
		}
	}
	return postings
}

func (d *bankDay) accrualPostings() []posting {
	return []posting{
		{"bank", "Transfers received", d.received.amount},
		{string(accrual.InTransit), "Transfers received", -d.received.amount},
		{string(accrual.InTransit), "Transfers paid back", -d.paidBack.amount},
		{"bank", "Transfers paid back", d.paidBack.amount},
	}
}

// entriesOf makes an entry of each day's postings.
func entriesOf(c money.Currency, totals *accrual.Totals) (entries []entry) {
	inOrder := func(a, b accrual.Posting) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Movement, b.Movement), cmp.Compare(a.Account, b.Account))
	}
	for _, p := range slices.SortedFunc(maps.Keys(totals.Postings), inOrder) {
		if len(entries) == 0 || entries[len(entries)-1].day != p.Day {
			entries = append(entries, entry{dayIn: dayIn{p.Day, c}, source: "ACCRUAL"})
		}
		day := &entries[len(entries)-1]
		day.postings = append(day.postings, posting{string(p.Account), titleOf(string(p.Movement)), totals.Postings[p]})
	}
	return entries
}
