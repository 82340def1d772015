package books

import (
	"fmt"

	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/ledger"
	"biller/ledger/internal/table"
)

// withUnissuedPeriods selects the subscriptions that may have had periods left to open at the cut-off, and those
// that have a stretch of skipped cycles in the window.
const withUnissuedPeriods = inWindow + `
	,
		candidates (id) AS (
			SELECT a.id
			FROM w, accounts a
			JOIN subscriptions s USING (id)
			WHERE coalesce(a.billed_through, s.start) < least(s.cancel_at, end_day)
				AND (a.billed_through IS NULL OR a.billed_through < end_day) -- which keeps most out of the join
			UNION
			SELECT id
			FROM w, accounts
			WHERE (
				SELECT bool_or(at >= begins - interval '2 days' AND at < cut_off)
				FROM unnest(resumed_at) at
			)
				AND resumed_at IS NOT NULL
			UNION
			SELECT subscription_id
			FROM w, service_periods
			WHERE period_start < end_day AND opened_at >= cut_off
			UNION
			SELECT subscription_id
			FROM w, service_periods
			WHERE first_cycle_end < period_end AND period_end > first_day AND first_cycle_end < end_day
			UNION
			SELECT account_id
			FROM w, scheduled_changes
			WHERE restart AND effective_on < end_day AND (ended_at IS NULL OR ended_at >= cut_off)
			UNION
			SELECT id
			FROM w, terms t
			WHERE recorded_at >= cut_off
				AND NOT EXISTS (
					SELECT FROM service_periods
					WHERE subscription_id = t.id AND period_end >= end_day AND opened_at < cut_off
				)
		)
	SELECT a.id, ` + holdAtCutOff + ` AS hold,
		CASE
			WHEN a.adjusted THEN (
				SELECT coalesce(sum(amount_minor), 0)
				FROM balance_entries
				WHERE account_id = a.id AND at < cut_off
			)
			ELSE 0
		END AS balance
	FROM w, candidates
	JOIN accounts a USING (id)
	WHERE (a.created_at >= cut_off AND is_over) IS NOT TRUE
	ORDER BY a.id`

type accountAtCutOff struct {
	ID      string             `db:"id"`
	Hold    billing.HoldReason `db:"hold"`
	Balance money.Minor        `db:"balance"`
}

// visitUnissued reads through a cursor, since each page of accounts needs queries of its own.
func (s *Snapshot) visitUnissued(visit func(*InvoiceAtCutOff) error) error {
	if _, err := s.tx.Exec(`DECLARE unissued NO SCROLL CURSOR FOR `+withUnissuedPeriods, s.args()...); err != nil {
		return err
	}
	if _, err := s.tx.Exec(`SAVEPOINT by_key; SELECT ` + table.ByKey); err != nil {
		return err
	}
	for {
		var page []accountAtCutOff
		if err := s.tx.Select(&page, fmt.Sprintf(`FETCH %d FROM unissued`, table.PageSize)); err != nil {
			return err
		}
		if len(page) == 0 {
			_, err := s.tx.Exec(`ROLLBACK TO by_key; CLOSE unissued`)
			return err
		}
		if err := s.visitPage(page, visit); err != nil {
			return err
		}
	}
}

func (s *Snapshot) visitPage(page []accountAtCutOff, visit func(*InvoiceAtCutOff) error) error {
	var ids pq.StringArray
	for _, account := range page {
		ids = append(ids, account.ID)
	}
	accounts, err := ledger.ReadAccountsToRewind(s.tx, ids, s.Window)
	if err != nil {
		return err
	}
	pass := billing.Pass{Rules: billing.DefaultRules(), AsOf: s.Now, UpgradedAt: s.State.UpgradedAt}
	for i, a := range accounts {
		if page[i].Hold == billing.HoldAtStripe {
			continue // its period is Stripe Billing's, and the ledger had yet to read the renewal
		}
		for _, p := range a.Rewind(s.Window, page[i].Balance).Unissued(pass) {
			err := visit(&InvoiceAtCutOff{
				Kind: collect.Cycle, SubscriptionID: a.ID, Customer: a.Customer,
				DueOn: p.Start, Start: p.Start, End: p.End, OfWindow: p.Start >= s.From,
				State: p.State, Hold: page[i].Hold, Currency: a.Currency, Parts: Parts{Amount: p.Amount},
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
