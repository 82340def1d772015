package books

import (
	"biller/internal/accrual"
	"biller/internal/pricing"
	"biller/ledger"
	"biller/ledger/internal/table"
)

// importedTerms are the terms that a subscription came with, or a correction of those.
type importedTerms struct {
	pricing.Terms
	AtOpening bool `db:"at_opening"`
	AtCutOff  bool `db:"at_cut_off"`
}

// selectImportedTerms selects those that were known at either end of the window, and that say that another system
// has billed days from $6 on.
var selectImportedTerms = inWindow + `,
		versions AS (
			SELECT ` + table.SelectTerms + `, coalesce(a.created_at, '-infinity') AS since,
				'infinity'::timestamptz AS until
			FROM subscriptions s
			JOIN accounts a ON a.id = s.id
			WHERE NOT a.terms_edited AND s.next_billing_date > $6
			UNION ALL
			SELECT ` + table.SelectTerms + `, coalesce(s.recorded_at, a.created_at, '-infinity'),
				coalesce(lead(s.recorded_at) OVER (PARTITION BY s.id ORDER BY s.number), 'infinity')
			FROM terms s
			JOIN accounts a ON a.id = s.id
			WHERE s.effective_on IS NULL
		)
	SELECT ` + table.Terms.Join(func(c table.Column) string { return `v."` + c.Name + `"` }) + `, at_opening, at_cut_off
	FROM w, versions v,
		LATERAL (
			SELECT since < begins AND until >= begins, since < cut_off AND until >= cut_off
		) AS ends (at_opening, at_cut_off)
	WHERE v.next_billing_date > $6 AND (at_opening OR at_cut_off)
	ORDER BY v.id, since`

// postElsewhere prices the days before next_billing_date, since the other system's invoices are not known.
func (a *accruer) postElsewhere() error {
	catalog, err := ledger.ReadCatalog(a.tx)
	if err != nil {
		return err
	}
	firstDay, _ := a.journal.EarnedDays()
	return table.StreamRows(a.tx, func(t *importedTerms) error {
		tariff := pricing.Tariff{Terms: t.Terms, Catalog: catalog}
		source := accrual.Source{AccountID: t.ID, Currency: t.Currency}
		cycleStart, _ := tariff.Cycle(firstDay)
		for _, l := range tariff.PaidElsewhere(max(cycleStart, t.Start, t.TrialEnd), t.NextBillingDate) {
			line := accrual.Line{Kind: l.Kind, From: l.From, To: l.To, Amount: l.Amount}
			a.journal.PostElsewhere(source, line, t.AtOpening, t.AtCutOff)
		}
		return a.err
	}, selectImportedTerms, a.args(firstDay.String())...)
}
