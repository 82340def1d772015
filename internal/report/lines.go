package report

import (
	"slices"

	"biller/internal/billing"
	"biller/ledger/books"
)

// The columns have the names of Stripe's own itemized reports, so that the two can be joined.
var (
	balanceTransactionColumns = columns("balance_transaction_id", "created", "available_on", "reporting_category",
		"currency", "gross_minor", "fee_minor", "net_minor", "source_id")
	paymentColumns = columns("subscription_id", "service_start", "service_end", "customer_id",
		"payment_intent_id", "charge_id", "customer_facing_currency", "customer_facing_amount_minor",
		"reason", "invoice_id", "invoice_number", "tax_minor")
)

func (r *Report) appendBalanceTransaction(row []Cell, m *billing.BalanceTransaction) []Cell {
	c := m.Currency
	return append(row, text(m.ID), instant(r.local(m.Created)), date(m.AvailableOn), text(string(m.Category)),
		currency(c), amount(c, m.Gross), amount(c, m.Fee), amount(c, m.Gross-m.Fee), text(m.SourceID))
}

func (r *Report) linesTable() Table {
	return Table{"lines", "Lines", slices.Concat(balanceTransactionColumns, paymentColumns), func(emit emitter) error {
		var row []Cell
		return r.snapshot.OurBalanceTransactions(func(m *books.Line) error {
			row = r.appendBalanceTransaction(row[:0], &m.BalanceTransaction)
			row = append(row, text(m.SubscriptionID), date(m.Start), lastDay(m.End), text(m.Customer),
				text(m.IntentID), text(m.ChargeID), currency(m.ChargedIn), amount(m.ChargedIn, m.Charged),
				text(m.Reason), text(m.InvoiceID), text(m.InvoiceNumber), amount(m.Currency, m.Tax))
			return emit(row...)
		})
	}}
}

func (r *Report) otherLinesTable() Table {
	return Table{"other_lines", "Other lines", balanceTransactionColumns, func(emit emitter) error {
		return r.snapshot.OtherBalanceTransactions(func(m *billing.BalanceTransaction) error {
			return emit(r.appendBalanceTransaction(nil, m)...)
		})
	}}
}

func (r *Report) payoutsTable() Table {
	names := columns("payout_id", "created", "arrival_date", "reporting_category",
		"currency", "gross_minor", "fee_minor", "net_minor", "balance_transaction_id")
	return Table{"payouts", "Payouts", names, func(emit emitter) error {
		return r.snapshot.Payouts(func(m *billing.BalanceTransaction) error {
			row := r.appendBalanceTransaction(nil, m)
			// A payout's own ID comes first, and that of its balance transaction last.
			row[0] = stripeID(m.SourceID)
			row[len(row)-1] = text(m.ID)
			return emit(row...)
		})
	}}
}

// reversalsTable is the part of the lines that a person reads one by one.
func (r *Report) reversalsTable() Table {
	names := columns("created", "movement", "reason", "subscription_id", "service_start", "charge_id",
		"currency", "gross_minor", "fee_minor")
	return Table{"reversals", "Reversals", names, func(emit emitter) error {
		return r.snapshot.Reversals(func(m *billing.BalanceTransaction) error {
			what := m.Category
			if m.BankReturn && what == billing.CategoryDispute {
				what = "bank_return"
			}
			return emit(instant(r.local(m.Created)), term(what), term(m.Reason),
				text(m.SubscriptionID), date(m.Start), stripeID(m.ChargeID),
				currency(m.Currency), amount(m.Currency, m.Gross), amount(m.Currency, m.Fee))
		})
	}}
}
