package ledger

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"biller/internal/calendar"
	"biller/ledger/internal/table"
)

// Violation is a place where the ledger contradicts itself.
type Violation struct {
	Rule           string `db:"rule"            json:"rule"`
	SubscriptionID string `db:"subscription_id" json:"subscription,omitempty"`
	Detail         string `db:"detail"          json:"detail"`
}

// invariants repeat the schema's constraints, since those can be dropped or switched off, and add rules that no
// constraint can express. Each query selects a subscription and a detail. $1 is the first day to check; a query
// with no use for it tests it for NULL, so that all take the same parameters.
var invariants = []struct{ rule, query string }{
	{"periods_tile", `
		SELECT subscription_id,
			format('the period from %s follows one that ends on %s', period_start, previous_end)
		FROM (
			SELECT subscription_id, period_start,
				lag(period_end) OVER (PARTITION BY subscription_id ORDER BY period_start) AS previous_end
			FROM service_periods
			WHERE period_start >= $1
		) p
		WHERE period_start < previous_end
			OR period_start > previous_end
				AND NOT EXISTS (
					SELECT FROM events
					WHERE subscription_id = p.subscription_id
						AND type = 'period.adopted'
						AND period_end = previous_end
				)`},
	{"billed_through_is_the_last_period", `
		SELECT a.id, format('it is billed through %s, and its periods end on %s', a.billed_through, p.last)
		FROM accounts a
		LEFT JOIN (
			SELECT subscription_id, max(period_end) AS last
			FROM service_periods
			WHERE period_start >= $1
			GROUP BY 1
		) p ON p.subscription_id = a.id
		WHERE a.billed_through IS DISTINCT FROM p.last
			AND (
				p.last IS NOT NULL
				OR NOT EXISTS (
					SELECT FROM service_periods
					WHERE subscription_id = a.id AND period_end = a.billed_through
				)
			)`},
	{"period_has_its_invoice", `
		SELECT coalesce(p.subscription_id, i.account_id),
			format(
				'the period from %s and its invoice are not both there',
				coalesce(p.period_start, i.period_start)
			)
		FROM (SELECT * FROM service_periods WHERE period_start >= $1) p
		FULL JOIN (SELECT * FROM invoices WHERE due_on >= $1 AND kind = 'cycle' AND NOT superseded) i
			ON (i.account_id, i.period_start) = (p.subscription_id, p.period_start)
		WHERE p.kind IS NULL OR p.kind = 'invoiced' AND i.kind IS NULL`},
	{"lines_add_up", `
		SELECT i.account_id, format('the lines of the invoice %s do not make its amount', i.name)
		FROM invoices i
		LEFT JOIN (
			SELECT account_id, invoice_name, invoice_revision, sum(amount_minor) AS total
			FROM lines
			WHERE (service_start >= $1 OR ` + table.LineWaited + `)
			GROUP BY 1, 2, 3
		) l ON (l.account_id, l.invoice_name, l.invoice_revision) = (i.account_id, i.name, i.revision)
		WHERE i.due_on >= $1
			AND (
				total_minor <> coalesce(l.total, 0) + CASE WHEN tax_on_top THEN tax_minor ELSE 0 END
				OR amount_minor <> total_minor + balance_minor - settled_minor
				OR amount_minor < 0
			)`},
	{"balance_is_its_entries", `
		SELECT coalesce(a.id, e.account_id),
			format('its balance is %s, and its entries make %s', a.balance_minor, e.total)
		FROM (SELECT * FROM accounts WHERE balance_minor <> 0) a
		FULL JOIN (SELECT account_id, sum(amount_minor) AS total FROM balance_entries GROUP BY 1) e
			ON e.account_id = a.id
		WHERE $1::date IS NOT NULL AND coalesce(a.balance_minor, 0) <> coalesce(e.total, 0)`},
	{"hold_has_its_rows", `
		SELECT coalesce(a.id, h.account_id),
			format('it is held for %L, and has holds for %L', a.hold, h.reasons)
		FROM (SELECT * FROM accounts WHERE hold IS NOT NULL) a
		FULL JOIN (SELECT account_id, array_agg(reason) AS reasons FROM holds GROUP BY 1) h
			ON h.account_id = a.id
		WHERE $1::date IS NOT NULL AND (a.hold = ANY (h.reasons)) IS NOT TRUE`},
	{"only_payment_has_a_charge", `
		SELECT account_id,
			format(
				'the invoice %s is %s, with the intent %L and the charge %L', name, state, intent_id, charge_id
			)
		FROM invoices
		WHERE due_on >= $1
			AND (
				(charge_id IS NOT NULL) <> (state IN ('paid', 'returned') AND amount_minor > 0)
				OR intent_id IS NULL AND state IN ('unknown', 'pending')
				OR closed_at IS NOT NULL AND intent_id IS NOT NULL AND charge_id IS NULL
			)`},
	{"intent_has_one_period", `
		SELECT min(account_id), format('%s is the intent of %s invoices', intent_id, count(*))
		FROM invoices
		WHERE due_on >= $1 AND intent_id IS NOT NULL
		GROUP BY intent_id
		HAVING count(*) > 1`},
	{"payment_has_one_event", `
		SELECT i.account_id,
			format(
				'%s, for the invoice %s, is in the audit trail %s times', i.charge_id, i.name, coalesce(e.n, 0)
			)
		FROM invoices i
		LEFT JOIN (
			SELECT charge_id, count(*) AS n
			FROM events
			WHERE type IN ` + table.PaidEvents + ` AND (period_start < $1) IS NOT TRUE
			GROUP BY 1
		) e USING (charge_id)
		WHERE i.due_on >= $1 AND i.charge_id IS NOT NULL AND e.n IS DISTINCT FROM 1`},
	{"daily_total_is_its_periods", `
		SELECT '',
			format(
				'%s %s is counted against the cap of %s, whose invoices make %s', coalesce(t.reserved_minor, 0),
				currency, day, coalesce(i.total, 0)
			)
		FROM (SELECT * FROM daily_totals WHERE day >= $1) t
		FULL JOIN (
			SELECT reserved_on AS day, currency, sum(amount_minor) AS total
			FROM invoices
			WHERE reserved_on >= $1
			GROUP BY 1, 2
		) i USING (day, currency)
		WHERE coalesce(t.reserved_minor, 0) <> coalesce(i.total, 0)`},
	{"credit_notes_stay_within_their_invoice", `
		SELECT i.account_id, format('%s of the invoice %s is credited, whose total is %s', n.total, i.name, i.total_minor)
		FROM (
			SELECT account_id, invoice_name, invoice_revision, sum(total_minor) AS total, sum(tax_minor) AS tax
			FROM credit_notes
			GROUP BY 1, 2, 3
			HAVING max(issued_at) >= $1::date
		) n
		JOIN invoices i ON (i.account_id, i.name, i.revision) = (n.account_id, n.invoice_name, n.invoice_revision)
		WHERE abs(n.total) > abs(i.total_minor) OR n.total = i.total_minor AND n.tax <> i.tax_minor`},
	{"windows_never_overlap", `
		SELECT account_id, format('the window of %s from %s begins before the last has ended', meter, window_start)
		FROM (
			SELECT *, lag(ends_at) OVER (PARTITION BY account_id, meter ORDER BY window_start) AS previous_end
			FROM usage_windows
			WHERE window_start >= $1
		) w
		WHERE begins_at < previous_end`},
	{"settled_window_has_no_other_events", `
		SELECT account_id,
			format('%s from %s was billed for %s events, and has %s', meter, window_start, events, e.recorded)
		FROM usage_windows w
		JOIN subscriptions s ON s.id = w.account_id,
			LATERAL (
				SELECT count(*) AS recorded
				FROM usage_events
				WHERE subscription_id = w.account_id
					AND meter = w.meter
					AND at >= begins_at
					AND at < ends_at
					AND (s.cancel_at < window_end AND at >= s.cancel_at::timestamp AT TIME ZONE s.timezone) IS NOT TRUE
					AND voided_at IS NULL
			) e
		WHERE window_start >= $1
			AND settled
			AND NOT adopted
			AND events <> e.recorded
			AND NOT EXISTS (SELECT FROM late_usage WHERE subscription_id = w.account_id)`},
	{"subscription_is_scheduled", `
		SELECT coalesce(s.id, a.id), 'no run would ever come to it'
		FROM subscriptions s
		FULL JOIN accounts a ON a.id = s.id
		WHERE $1::date IS NOT NULL
			AND a.customer IS NULL
			AND (
				s.id IS NULL
				OR a.id IS NULL
				OR a.due_at IS NULL
					AND a.hold IS NULL
					AND s.status <> 'canceled'
					AND (
						s.cancel_at IS NULL
						OR s.cancel_at > coalesce(
							a.billed_through, greatest(s.start, s.trial_end, s.next_billing_date)
						)
					)
			)`},
	{"debt_is_scheduled", `
		SELECT a.id, format('no run would ever come to the invoice %s, which is %s', i.name, i.state)
		FROM invoices i
		JOIN accounts a ON a.id = i.account_id
		WHERE $1::date IS NOT NULL
			AND i.closed_at IS NULL
			AND a.hold IS NULL
			AND a.due_at IS NULL
			AND a.next_poll_at IS NULL
			AND i.state NOT IN ('unpaid', 'returned')
			AND NOT i.overdue
			AND NOT (
				i.kind = 'cycle'
				AND EXISTS (
					SELECT FROM invoices
					WHERE account_id = a.id AND closed_at IS NULL AND kind = 'cycle' AND state = 'unpaid'
				)
			)`},
}

// maxViolations is how many of each rule Check reports.
const maxViolations = 100

// Check tests the ledger's invariants, on the periods and invoices from a day on. Zero is all of them.
func (l *Ledger) Check(ctx context.Context, since calendar.Date) (violations []Violation, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		for _, invariant := range invariants {
			var found []Violation
			query := fmt.Sprintf(`
				SELECT $2::text AS rule, *
				FROM (%s) AS v (subscription_id, detail)
				LIMIT %d`, invariant.query, maxViolations)
			if err := tx.Select(&found, query, max(since, 1).String(), invariant.rule); err != nil {
				return fmt.Errorf("check %s: %w", invariant.rule, err)
			}
			violations = append(violations, found...)
		}
		return nil
	})
	return violations, err
}
