package books

import (
	"fmt"

	"biller/internal/accrual"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

// Accrue posts the window's entries on an accrual basis. They are not stored: each follows from rows that never
// change and from the times at which those were recorded, so a closed month has the same entries later.
// It stops at the first error of visit.
func (s *Snapshot) Accrue(visit func(accrual.Entry) error) error {
	a := &accruer{Snapshot: s}
	a.journal = accrual.NewJournal(s.Window, s.Now, func(e accrual.Entry) {
		if a.err == nil {
			a.err = visit(e)
		}
	})
	steps := []struct {
		name string
		post func() error
	}{
		{"invoices", a.postInvoices},
		{"waiting lines", a.postWaitingLines},
		{"usage", a.postUsage},
		{"balances", a.postBalances},
		{"tax", a.postTax},
		{"periods billed elsewhere", a.postElsewhere},
	}
	for _, step := range steps {
		if err := step.post(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return a.err
}

// accruer reads a snapshot into a journal.
type accruer struct {
	*Snapshot
	journal *accrual.Journal
	err     error // of the visit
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
