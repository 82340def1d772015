package books

import (
	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// Transfer is a bank transfer, with its invoice as it was when the transfer was recorded.
type Transfer struct {
	billing.Transfer
	InvoiceID     string `db:"invoice_id"` // of the first revision
	InvoiceNumber string `db:"invoice_number"`
	Customer      string `db:"customer"`
}

// Transfers visits those that were booked in the window, in order of day.
func (s *Snapshot) Transfers(visit func(*Transfer) error) error {
	return table.StreamRows(s.tx, visit, inWindow+`
		SELECT `+table.Transfers.SelectFrom("t", nil)+`,
			`+table.InvoiceID("t.account_id", "t.invoice_name")+` AS invoice_id,
			coalesce(i.number, '') AS invoice_number,
			coalesce(
				(
					SELECT customer
					FROM events
					WHERE subscription_id = t.account_id AND type = 'transfer.recorded' AND at = t.recorded_at
					LIMIT 1
				),
				i.customer,
				''
			) AS customer
		FROM w, transfers t
		LEFT JOIN LATERAL (
			SELECT number, customer
			FROM invoices
			WHERE (account_id, name) = (t.account_id, t.invoice_name)
			ORDER BY CASE WHEN issued_at <= t.recorded_at THEN -revision ELSE revision END
			LIMIT 1
		) i ON true
		WHERE t.booked_on >= first_day AND t.booked_on < end_day
		ORDER BY t.booked_on, t.id`, s.args()...)
}

// CreditEntry is a movement of an account's balance, with the transfer and the invoice that it concerns.
type CreditEntry struct {
	billing.BalanceEntry
	BookedOn calendar.Date `db:"booked_on"` // of its transfer; zero if it has none
	Overpaid money.Minor   `db:"overpaid"`  // by that transfer

	// These are left out for an entry from before the window.
	InvoiceTax   money.Minor `db:"invoice_tax"`
	InvoiceTotal money.Minor `db:"invoice_total"`
}

// TaxIn is the share of tax that the entry's invoice has in an amount.
func (e *CreditEntry) TaxIn(amount money.Minor) money.Minor {
	return pricing.TaxOfCredit(amount, 0, e.InvoiceTax, e.InvoiceTotal, e.Currency)
}

// CreditEntries visits the whole history of the balance of each account that had been overpaid, or had credit paid
// out from the bank, by the window's end. An account's entries come together, in the order in which they were made.
//
// Every transfer that came in has one entry, so the two are paired by their order.
func (s *Snapshot) CreditEntries(visit func(*CreditEntry) error) error {
	return table.StreamRows(s.tx, visit, inWindow+`
		SELECT b.account_id, b.at, b.amount_minor, b.currency, b.cause, coalesce(b.invoice_id, '') AS invoice_id,
			coalesce(b.booked_on, paid_out.booked_on) AS booked_on, coalesce(b.overpaid, 0) AS overpaid,
			coalesce(i.tax_minor, 0) AS invoice_tax, coalesce(i.total_minor, 0) AS invoice_total
		FROM w
		CROSS JOIN LATERAL (
			SELECT DISTINCT account_id FROM transfers WHERE credit_minor <> 0 AND booked_on < end_day
		) a
		CROSS JOIN LATERAL (
			SELECT entry.*, came_in.booked_on, came_in.credit_minor AS overpaid
			FROM (
				SELECT *, row_number() OVER (PARTITION BY cause ORDER BY id) AS nth
				FROM balance_entries
				WHERE account_id = a.account_id
			) entry
			LEFT JOIN (
				SELECT booked_on, credit_minor, row_number() OVER (ORDER BY id) AS nth
				FROM transfers
				WHERE account_id = a.account_id AND amount_minor > 0
			) came_in ON entry.cause = 'transfer' AND came_in.nth = entry.nth
			OFFSET 0
		) b
		LEFT JOIN LATERAL (
			SELECT booked_on
			FROM transfers t
			WHERE b.cause = 'paid_out'
				AND t.amount_minor < 0
				AND (t.account_id, t.recorded_at, t.credit_minor) = (b.account_id, b.at, -b.amount_minor)
			LIMIT 1
		) paid_out ON true
		LEFT JOIN LATERAL (
			SELECT tax_minor, total_minor
			FROM invoices
			WHERE b.at >= begins - interval '2 days'
				AND account_id = b.account_id
				AND name = split_part(split_part(b.invoice_id, ':', -1), '.', 1)
				AND revision::text = coalesce(nullif(split_part(split_part(b.invoice_id, ':', -1), '.', 2), ''), '1')
			LIMIT 1
		) i ON true
		ORDER BY b.account_id, b.id`, s.args()...)
}
