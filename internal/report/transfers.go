package report

import (
	"cmp"
	"maps"
	"slices"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/ledger/books"
)

// dayIn is a day in one currency, which is what a journal entry covers.
type dayIn struct {
	day      calendar.Date
	currency money.Currency
}

// transferSum adds up transfers that went one way. Those that were paid back are negative.
type transferSum struct{ amount, tax, credit money.Minor }

func (s transferSum) net() money.Minor { return s.amount - s.tax - s.credit }

// bankDay adds up a day's transfers in one currency.
type bankDay struct{ received, paidBack transferSum }

func (d *bankDay) add(t *books.Transfer) {
	sum := &d.received
	if t.Amount < 0 {
		sum = &d.paidBack
	}
	sum.amount += t.Amount
	sum.tax += t.Tax
	sum.credit += t.Credit
}

func (d *bankDay) postings() []posting {
	return []posting{
		{"bank", "Transfers received", d.received.amount},
		{"revenue", "Invoices paid by transfer", -d.received.net()},
		{"tax", "Tax in transfers received", -d.received.tax},
		{"customer_credit", "Overpayments", -d.received.credit},
		{"refunds", "Refunds by transfer", -d.paidBack.net()},
		{"tax", "Tax in refunds by transfer", -d.paidBack.tax},
		{"customer_credit", "Credit paid out by transfer", -d.paidBack.credit},
		{"bank", "Transfers paid back", d.paidBack.amount},
	}
}

func sumTransfers(snapshot *books.Snapshot) (map[dayIn]bankDay, error) {
	days := map[dayIn]bankDay{}
	err := snapshot.Transfers(func(t *books.Transfer) error {
		key := dayIn{t.BookedOn, t.Currency}
		day := days[key]
		day.add(t)
		days[key] = day
		return nil
	})
	return days, err
}

// transferTotal is the window's transfers in one currency. Both amounts are positive.
type transferTotal struct {
	Currency           money.Currency
	Received, PaidBack money.Minor
}

// Net is what the bank account gained.
func (t transferTotal) Net() money.Minor { return t.Received - t.PaidBack }

func (r *Report) transferTotals() ([]transferTotal, error) {
	days, err := r.transfers()
	totals := map[money.Currency]transferTotal{}
	for key, day := range days {
		total := totals[key.currency]
		total.Currency = key.currency
		total.Received += day.received.amount
		total.PaidBack -= day.paidBack.amount
		totals[key.currency] = total
	}
	return slices.SortedFunc(maps.Values(totals), func(a, b transferTotal) int {
		return cmp.Compare(a.Currency, b.Currency)
	}), err
}

// transferTotalsTable is the sum of the transfers, which a person reads beside Stripe's cash.
func (r *Report) transferTotalsTable() Table {
	names := columns("currency", "received_minor", "paid_back_minor", "net_minor")
	return Table{"transfers", "Transfers", names, func(emit emitter) error {
		all, err := r.transferTotals()
		return cmp.Or(err, emitEach(all, emit, func(t transferTotal) []Cell {
			return amounts(t.Currency, t.Received, t.PaidBack, t.Net())
		}))
	}}
}

func (r *Report) transfersTable() Table {
	names := columns("booked_on", "paid_on", "reference", "subscription_id", "customer_id", "invoice_id",
		"invoice_number", "currency", "amount_minor", "net_minor", "tax_minor", "credit_minor")
	return Table{"transfers", "Transfers", names, func(emit emitter) error {
		return r.snapshot.Transfers(func(t *books.Transfer) error {
			row := []Cell{
				date(t.BookedOn), date(t.PaidOn), text(t.Reference), text(billing.SubscriptionOf(t.AccountID)),
				text(t.Customer), text(t.InvoiceID), text(t.InvoiceNumber),
			}
			return emit(append(row, amounts(t.Currency, t.Amount, t.Amount-t.Tax-t.Credit, t.Tax, t.Credit)...)...)
		})
	}}
}
