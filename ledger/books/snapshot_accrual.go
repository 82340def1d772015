package books

import (
	"fmt"

	"biller/internal/accrual"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

// Entries visits the window's entries on an accrual basis. They are not stored: each follows from rows that never
// change and from the times at which those were recorded, so a closed month has the same entries later.
// It stops at the first error of visit.
func (s *Snapshot) Entries(visit func(accrual.Entry) error) error {
	return s.accrue(&accruer{isItemized: true}, func(e accrual.Entry, _ int64) error { return visit(e) })
}

// AlikeEntries visits the same entries in groups, each with its size, and need not say whose they are.
func (s *Snapshot) AlikeEntries(visit func(e accrual.Entry, times int64) error) error {
	return s.accrue(&accruer{}, visit)
}

func (s *Snapshot) accrue(a *accruer, visit func(accrual.Entry, int64) error) error {
	a.Snapshot = s
	a.journal = accrual.NewJournal(s.Window, s.Now, func(e accrual.Entry) {
		if a.err == nil {
			a.err = visit(e, a.times)
		}
	})
	steps := []struct {
		name string
		post func() error
	}{
		{"invoices", a.postRevisions},
		{"payments", a.postPayments},
		{"receivables", a.postOpenInvoices},
		{"waiting lines", a.postWaitingLines},
		{"usage", a.postUsage},
		{"balances", a.postBalances},
		{"tax", a.postTax},
		{"periods billed elsewhere", a.postElsewhere},
	}
	for _, step := range steps {
		a.times = 1
		if err := step.post(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return a.err
}

// accruer reads a snapshot into a journal.
type accruer struct {
	*Snapshot
	isItemized bool
	journal    *accrual.Journal
	times      int64 // how many rows are alike to the one that is being posted
	err        error // of the visit
}

// alike is what every row of selectAlike begins with.
type alike struct {
	AccountID string         `db:"account_id"`
	InvoiceID string         `db:"invoice_id"` // of the first revision
	Currency  money.Currency `db:"currency"`
	Times     int64          `db:"times"`
}

// selectAlike selects the columns of alike, and some more, from a query. Unless the entries are itemized, rows that
// differ only in whose they are come as one. A book has far fewer prices and days than it has invoices.
func (a *accruer) selectAlike(columns, query string) string {
	if a.isItemized {
		return `
			SELECT account_id, invoice_id, currency, 1 AS times, ` + columns + `
			FROM (` + query + `) facts
			ORDER BY account_id COLLATE "C", invoice_id COLLATE "C", ` + columns
	}
	return `
		SELECT '' AS account_id, '' AS invoice_id, currency, count(*) AS times, ` + columns + `
		FROM (` + query + `) facts
		GROUP BY currency, ` + columns + byHashing
}

// begin has what is posted next count for all the rows that one stands for, and returns their source.
func (a *accruer) begin(row *alike) accrual.Source {
	a.times = row.Times
	return accrual.Source{AccountID: row.AccountID, InvoiceID: row.InvoiceID, Currency: row.Currency}
}

// issuedAt is when the revision i counts as issued. A restored ledger may issue an invoice again and then adopt its
// earlier payment, which moves opened_at back, or dates a later revision before this one.
const issuedAt = `
	CASE
		WHEN i.superseded THEN (
			SELECT min(CASE WHEN i.revision = 1 THEN least(r.opened_at, r.issued_at) ELSE r.issued_at END)
			FROM invoices r
			WHERE (r.account_id, r.name) = (i.account_id, i.name) AND r.revision >= i.revision
		)
		WHEN i.revision = 1 THEN least(i.opened_at, i.issued_at)
		ELSE i.issued_at
	END`

// bothEnds is how much stood in an account at each end of the window.
type bothEnds struct {
	AccountID string         `db:"account_id"`
	Currency  money.Currency `db:"currency"`
	Opening   money.Minor    `db:"opening"`
	Closing   money.Minor    `db:"closing"`
}

func (a *accruer) postBothEnds(account accrual.Account, query string) error {
	return table.StreamRows(a.tx, func(row *bothEnds) error {
		source := accrual.Source{AccountID: row.AccountID, Currency: row.Currency}
		a.journal.Item(source, accrual.Opening, account, row.Opening, accrual.Line{})
		a.journal.Item(source, accrual.Closing, account, row.Closing, accrual.Line{})
		return a.err
	}, inWindow+query, a.args()...)
}

// postBalances works the opening out forwards from an account's first entry, and the closing backwards from the
// balance that it has now.
func (a *accruer) postBalances() error {
	return a.postBothEnds(accrual.CustomerCredit, `
		SELECT account_id, currency, -sum(before) AS opening, sum(after) - sum(balance) AS closing
		FROM (
			SELECT account_id, currency, 0 AS balance,
				CASE WHEN at < begins THEN amount_minor ELSE 0 END AS before,
				CASE WHEN at >= cut_off THEN amount_minor ELSE 0 END AS after
			FROM w, balance_entries
			UNION ALL
			SELECT a.id, coalesce(a.currency, s.currency), a.balance_minor, 0, 0
			FROM accounts a
			LEFT JOIN subscriptions s USING (id)
			WHERE a.balance_minor <> 0
		) parts
		GROUP BY 1, 2
		ORDER BY 1, 2`)
}

// postTax adds up the tax of all documents, since the ledger does not know what has been paid to the tax office.
func (a *accruer) postTax() error {
	return a.postBothEnds(accrual.Tax, `
		SELECT '' AS account_id, currency,
			coalesce(sum(tax_minor) FILTER (WHERE at < begins), 0) AS opening,
			coalesce(sum(tax_minor) FILTER (WHERE at < cut_off), 0) AS closing
		FROM w, (
			SELECT currency, tax_minor, `+issuedAt+` AS at FROM invoices i WHERE tax_minor <> 0
			UNION ALL
			SELECT currency, -tax_minor, issued_at FROM credit_notes WHERE tax_minor <> 0
		) documents
		GROUP BY 2
		ORDER BY 2`)
}
