package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"biller/internal/money"
)

// Accounts are the codes of the journal's accounts, by role.
type Accounts map[string]string

// DefaultAccounts follow the usual numbering: assets from 1000, liabilities from 2000, income from 4000, costs
// from 6000.
func DefaultAccounts() Accounts {
	return Accounts{
		"bank": "1000", "clearing": "1200",
		"tax": "2200", "customer_credit": "2300",
		"revenue": "4000", "refunds": "4100", "disputes": "4200", "other_products": "4900",
		"fees":     "6100",
		"suspense": "9999",

		// Only the accrual basis has these.
		"receivables": "1100", "unbilled_revenue": "1150", "in_transit": "1250", "paid_elsewhere": "1290",
		"deferred_revenue": "2400", "credit_notes": "4300", "write_offs": "6200",
	}
}

// With returns the accounts with some codes replaced.
func (a Accounts) With(codes map[string]string) (Accounts, error) {
	a = maps.Clone(a)
	for role, code := range codes {
		role, code = strings.TrimSpace(role), strings.TrimSpace(code)
		if a[role] == "" {
			return nil, fmt.Errorf("%q is not one of %s", role, strings.Join(slices.Sorted(maps.Keys(a)), ", "))
		}
		if code == "" {
			return nil, fmt.Errorf("%s has no code", role)
		}
		a[role] = code
	}
	return a, nil
}

// posting is one line of an entry. A debit is positive.
type posting struct {
	role, description string
	amount            money.Minor
}

// postings make a day's entry. Every balance transaction of the account goes through clearing, so that its
// balance follows Stripe's.
func (c *cash) postings() []posting {
	return []posting{
		{"clearing", "Stripe balance activity", c.activity()},
		{"revenue", "Subscriptions collected", c.tax[headCollected] - c.gross[headCollected]},
		{"tax", "Tax collected", -c.tax[headCollected]},
		{"refunds", "Subscription refunds", c.tax[headRefunded] - c.gross[headRefunded]},
		{"tax", "Tax in refunds", -c.tax[headRefunded]},
		{"disputes", "Disputes and bank returns", c.tax[headDisputed] - c.gross[headDisputed]},
		{"tax", "Tax in disputes and bank returns", -c.tax[headDisputed]},
		{"fees", "Stripe fees on subscriptions", c.ourFees()},
		{"fees", "Stripe fees on the account", -c.net(headAccountFees) + c.fee[headPaidOut]},
		{"other_products", "Other products, net of fees", -c.net(headOtherProducts)},
		{"suspense", "Other Stripe activity, to be classified", -c.net(headOther)},
		{"bank", "Stripe payouts", -c.gross[headPaidOut]},
		{"clearing", "Stripe payouts", c.net(headPaidOut)},
	}
}

// entry is what one source of money did on a day in one currency. Its postings add up to zero.
type entry struct {
	dayIn
	source   string
	postings []posting
}

// entries are in order of day and currency, and within those Stripe's comes first.
func (r *Report) entries() (all []entry, err error) {
	if r.Basis == AccrualBasis {
		return r.accrualEntries()
	}
	activity, activityErr := r.snapshot.TaxedActivity()
	transfers, transfersErr := r.transfers()
	credit, err := r.sumCredit()
	if err := cmp.Or(activityErr, transfersErr, err); err != nil {
		return nil, err
	}
	for _, c := range sumCash(activity, byDay) {
		all = append(all, entry{dayIn{c.day, c.currency}, "STRIPE", c.postings()})
	}
	for key, day := range transfers {
		all = append(all, entry{key, "BANK", day.postings()})
	}
	for key, day := range credit {
		all = append(all, entry{key, "CREDIT", day.postings()})
	}
	slices.SortStableFunc(all, byDayAndCurrency)
	return all, nil
}

func byDayAndCurrency(a, b entry) int {
	return cmp.Or(cmp.Compare(a.day, b.day), cmp.Compare(a.currency, b.currency))
}

// journalTable has the entries' postings. amount repeats debit and credit as one signed figure,
// since some accounting packages take the one form and some the other.
func (r *Report) journalTable() Table {
	names := columns("journal_no", "date", "account_code", "account", "description", "currency",
		"debit_minor", "credit_minor", "amount_minor")
	return Table{"journal", "Journal", names, func(emit emitter) error {
		entries, err := r.entries()
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := r.emitEntry(e, emit); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (r *Report) emitEntry(e entry, emit emitter) error {
	c := e.currency
	number := e.source + "-" + e.day.UTC().Format("20060102") + "-" + c.Code()
	postings := slices.DeleteFunc(e.postings, func(p posting) bool { return p.amount == 0 })
	return emitEach(postings, emit, func(p posting) []Cell {
		debit, credit := amount(c, p.amount), Cell{}
		if p.amount < 0 {
			debit, credit = Cell{}, amount(c, -p.amount)
		}
		return []Cell{
			text(number), date(e.day), text(r.accounts[p.role]), term(p.role), text(p.description),
			text(c.Code()), debit, credit, amount(c, p.amount),
		}
	})
}
