package ledger

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/ledger/internal/table"
)

// findings names the columns that each query below selects, one row for each difference. Their parameters are the
// reconciliation's span ($1), when it began ($2), and the charges that were asked for by ID ($3).
const findings = `findings (
	kind, subject, account_id, invoice_name, period_start, amount_minor, currency, charge_id, stripe_ids,
	occurred_at, detail
)`

// formatAmount returns SQL that formats an amount in minor units as "29.99 USD".
func formatAmount(minor, currency string) string {
	return fmt.Sprintf(
		`round((%[1]s)::numeric / minor_units(%[2]s), log(minor_units(%[2]s))::int) || ' ' || upper(%[2]s)`,
		minor, currency)
}

// chargeKeepsMoney is true of the charge c while the customer is, or is about to be, out of pocket by it.
const chargeKeepsMoney = `(c.status <> 'failed' AND c.refunded_minor < c.amount_minor AND NOT ` + takenBack + `)`

// chargeIsInScope is true of a charge c that this reconciliation has read. It is also true of every charge of an
// invoice that has an exception, since a refund of any of them may resolve it.
const chargeIsInScope = `
	(c.read_at >= $2 OR (c.account_id, c.invoice_name) IN (SELECT account_id, invoice_name FROM exceptions))`

// mismatchedCharges selects the charges whose status, currency or amount at Stripe differs from their invoice's. A
// status counts only if it was read after the ledger was, since a live run may have seen a newer one.
var mismatchedCharges = `
	SELECT d.kind, c.id, i.account_id, i.name, i.period_start, d.amount, d.currency, c.id,
		ARRAY[c.id, c.intent_id], c.created_at,
		format(
			'The ledger has %s as %s; Stripe has %s as %s.', ` + formatAmount("i.amount_minor", "i.currency") + `,
			i.state, ` + formatAmount("c.amount_minor", "c.currency") + `, c.status
		)
	FROM stripe_charges c
	JOIN invoices i ON i.charge_id = c.id,
		LATERAL (
			SELECT 'status_differs', i.amount_minor, i.currency
			WHERE CASE i.state
				WHEN 'returned' THEN ` + chargeKeepsMoney + `
				ELSE c.status <> 'succeeded'
					AND (
						c.id = ANY ($3::text[])
						OR c.id IN (SELECT charge_id FROM exceptions WHERE kind = 'status_differs')
					)
			END
			UNION ALL
			SELECT 'currency_differs', c.amount_minor, c.currency
			WHERE c.currency <> i.currency AND ` + chargeKeepsMoney + `
			UNION ALL
			SELECT 'amount_differs', c.amount_minor - i.amount_minor, c.currency
			WHERE c.currency = i.currency
				AND (c.amount_minor < i.amount_minor OR c.amount_minor - c.refunded_minor > i.amount_minor)
		) AS d (kind, amount, currency)
	WHERE (
		c.status <> 'succeeded'
		OR i.state <> 'paid'
		OR c.amount_minor <> i.amount_minor
		OR c.currency <> i.currency
	)
		AND ` + chargeIsInScope

// notAtStripe are the payments whose charge Stripe was asked for, and did not have.
const notAtStripe = `
	SELECT 'missing_at_stripe', i.charge_id, i.account_id, i.name, i.period_start, i.amount_minor,
		i.currency, i.charge_id, ARRAY[i.charge_id, i.intent_id], i.changed_at,
		'The ledger has this invoice as paid, and Stripe has no such charge of ours.'
	FROM invoices i
	WHERE i.state = 'paid'
		AND i.charge_id IN (
			SELECT unnest($3::text[]) COLLATE "C"
			UNION
			SELECT charge_id
			FROM exceptions
			WHERE closed_at IS NULL AND kind = 'missing_at_stripe'
		)
		AND NOT EXISTS (SELECT FROM stripe_charges c WHERE c.id = i.charge_id AND c.read_at >= $2)`

// notInLedger are the charges that took money on an intent that their invoice does not have. An intent is
// committed before it is confirmed, so a payment in flight is never among them.
//
// A second payment is no difference once the first has been refunded, or returned by the bank.
const notInLedger = `
	SELECT CASE WHEN twice THEN 'paid_twice' ELSE 'missing_in_ledger' END, c.id, c.account_id,
		c.invoice_name, c.period_start, c.amount_minor - c.refunded_minor, c.currency, c.id,
		ARRAY[c.id, c.intent_id, CASE WHEN twice THEN coalesce(first.id, i.charge_id) END], c.created_at,
		CASE
			WHEN twice AND c.period_start IS NULL
				THEN format('This invoice was also paid by %s.', coalesce(first.id, i.charge_id))
			WHEN twice
				THEN format(
					'These days were also paid by %s.', coalesce(first.id, i.charge_id, 'another period')
				)
			WHEN i.state IS NOT NULL
				THEN format(
					'Stripe has this charge as %s; the ledger has the invoice as %s, without it.', c.status,
					i.state
				)
			WHEN EXISTS (SELECT FROM accounts WHERE id = c.account_id)
				THEN 'Stripe has this charge; the ledger has no such invoice.'
			ELSE 'Stripe has this charge; the ledger has no such subscription.'
		END
	FROM (
		SELECT *
		FROM stripe_charges c
		WHERE c.status <> 'failed'
			AND ` + chargeIsInScope + `
			AND NOT EXISTS (SELECT FROM invoices i WHERE i.charge_id = c.id)
		OFFSET 0
	) c
	LEFT JOIN invoices i ON (i.account_id, i.name, i.superseded_as) = (c.account_id, c.invoice_name, 0)
	LEFT JOIN stripe_charges own ON own.id = i.charge_id
	LEFT JOIN unlinked_intents u ON u.id = c.intent_id
	LEFT JOIN LATERAL (
		SELECT id
		FROM stripe_charges other
		WHERE (other.account_id, other.invoice_name) = (c.account_id, c.invoice_name)
			AND (other.id = i.charge_id OR (other.created_at, other.id) < (c.created_at, c.id))
			AND (SELECT ` + chargeKeepsMoney + ` FROM (SELECT other.*) c)
		ORDER BY other.id IS DISTINCT FROM i.charge_id, other.created_at
		LIMIT 1
	) first ON true,
		LATERAL (
			SELECT first.id IS NOT NULL
				OR own.id IS NULL
					AND (
						i.state = 'paid' AND i.charge_id <> ALL ($3::text[])
						OR i.charge_id IS NULL AND u.resolution = 'extra'
					) IS TRUE
		) AS t (twice)
	WHERE ` + chargeKeepsMoney + `
		AND (i.intent_id IS DISTINCT FROM c.intent_id OR i.charge_id IS NOT NULL)
		AND (twice OR own.id IS NULL OR i.state <> 'paid')
		AND (twice OR u.resolution IS DISTINCT FROM 'taken_back')`

// afterCancellation are the charges for days after a subscription's end, and those made once it was canceled.
const afterCancellation = `
	SELECT 'charged_after_cancellation', c.id, c.account_id, c.invoice_name, c.period_start,
		c.amount_minor - c.refunded_minor, c.currency, c.id, ARRAY[c.id, c.intent_id], c.created_at,
		CASE
			WHEN c.period_start >= s.cancel_at
				THEN format('The subscription ends on %s, and this charge is for later days.', s.cancel_at)
			ELSE 'The subscription was canceled before this charge was made.'
		END
	FROM subscriptions s
	JOIN stripe_charges c ON c.account_id = s.id
	WHERE (s.status = 'canceled' OR s.cancel_at IS NOT NULL)
		AND ` + chargeIsInScope + `
		AND CASE
			WHEN c.period_start >= s.cancel_at THEN true
			WHEN s.status = 'canceled' THEN (
				SELECT c.created_at >= date_trunc('second', canceled.at)
					AND NOT EXISTS (
						SELECT FROM events
						WHERE subscription_id = s.id
							AND id < canceled.id
							AND intent_id = c.intent_id
							AND state IN ('paid', 'pending')
					)
				FROM events canceled
				WHERE subscription_id = s.id
					AND (type = 'subscription.created' OR changes -> 'status' ->> 'to' = 'canceled')
				ORDER BY id DESC
				LIMIT 1
			)
		END
		AND ` + chargeKeepsMoney

// adoptedDifferently are the payments that the ledger took from Stripe though it would have billed something else.
const adoptedDifferently = `
	SELECT 'adopted_differently', c.id, i.account_id, i.name, i.period_start, c.amount_minor, c.currency,
		c.id, ARRAY[c.id, c.intent_id], c.created_at, h.detail || '.'
	FROM holds h
	JOIN invoices i ON i.account_id = h.account_id AND i.intent_id = h.intent_id
	JOIN stripe_charges c ON c.id = coalesce(i.charge_id, i.last_charge COLLATE "C")
	WHERE h.reason = 'adopted' AND ` + chargeKeepsMoney

// stillUnknown selects the confirms that have no answer, and that no live run is waiting for. While any billing run
// is alive, a confirm counts only once it has been given up: an edit ends a run's claim, but the run's request may
// still be in flight.
var stillUnknown = `
	SELECT 'outcome_unknown', i.intent_id, i.account_id, i.name, i.period_start, i.amount_minor, i.currency,
		NULL, ARRAY[i.intent_id], i.changed_at,
		'The payment was sent, and Stripe shows neither a charge nor a decline for it.'
	FROM invoices i
	JOIN accounts a ON a.id = i.account_id
	WHERE i.closed_at IS NULL
		AND i.state = 'unknown'
		AND (
			NOT EXISTS (
				SELECT FROM runs
				WHERE command IN ('run', 'charge') AND id = ANY (` + table.LiveRuns + `)
			)
			OR EXISTS (
				` + table.EventsOfInvoice + `
				AND type IN ('period.unknown', 'invoice.unknown')
				AND at >= i.changed_at
			)
				AND (a.claimed_by = ANY (` + table.LiveRuns + `)) IS NOT TRUE
			OR i.intent_id IN (
				SELECT stripe_ids[1]
				FROM exceptions
				WHERE closed_at IS NULL AND kind = 'outcome_unknown'
			)
		)`

// brokenInvariants selects the violations that Check found, which come as arrays in $4 to $6. They are dated inside
// the span, so that the span's report lists them.
const brokenInvariants = `
	SELECT 'ledger_inconsistent', concat_ws(' ', rule, subscription, detail), nullif(subscription, ''),
		NULL, NULL::date, 0, NULL, NULL, '{}'::text[],
		least(biller_now(), upper($1::tstzrange) - interval '1 second'),
		format('The check %s fails: %s.', rule, detail)
	FROM unnest($4::text[], $5::text[], $6::text[]) AS v (rule, subscription, detail)`

// compare opens an exception for each difference, and closes those whose cause is gone. Being one
// statement, it sees the ledger at one instant.
var compare = `
	WITH ` + findings + ` AS (
		` + mismatchedCharges + `
		UNION ALL
		` + notAtStripe + `
		UNION ALL
		` + notInLedger + `
		UNION ALL
		` + afterCancellation + `
		UNION ALL
		` + adoptedDifferently + `
		UNION ALL
		` + alsoChargedElsewhere + `
		UNION ALL
		` + unpaidElsewhere + `
		UNION ALL
		` + stillUnknown + `
		UNION ALL
		` + unresolvedRefunds + `
		UNION ALL
		` + failedRefunds + `
		UNION ALL
		` + brokenInvariants + `
	),
	found AS (
		SELECT DISTINCT ON (1) 'exc_' || left(
			encode(sha256(convert_to(kind || ' ' || subject, 'UTF8')), 'hex'), 12
		) COLLATE "C" AS id,
			*
		FROM findings
		WHERE kind <> 'adopted_differently'
			OR charge_id NOT IN (SELECT charge_id FROM findings WHERE kind = 'charged_after_cancellation')
	),
	opened AS (
		INSERT INTO exceptions AS e (
			id, kind, account_id, subscription_id, invoice_name, period_start, amount_minor, currency,
			charge_id, stripe_ids, detail, occurred_at, found_at
		)
		SELECT id, kind, account_id, ` + table.SubscriptionOf("account_id") + `, invoice_name, period_start,
			amount_minor, currency, charge_id, array_remove(stripe_ids, NULL), detail, occurred_at, biller_now()
		FROM found
		ON CONFLICT (id) DO UPDATE
		SET amount_minor = excluded.amount_minor, detail = excluded.detail,
			occurred_at = least(e.occurred_at, excluded.occurred_at), closed_at = NULL, reason = NULL
		WHERE e.closed_by IS NULL
		RETURNING *
	),
	gone AS (
		UPDATE exceptions
		SET closed_at = biller_now(), reason = 'Its cause is gone.'
		WHERE id IN (SELECT id FROM exceptions WHERE closed_at IS NULL EXCEPT SELECT id FROM found)
		RETURNING *
	),
	changed AS (
		SELECT *
		FROM opened
		WHERE NOT EXISTS (SELECT FROM exceptions was WHERE was.id = opened.id AND was.closed_at IS NULL)
		UNION ALL
		SELECT *
		FROM gone
	),
	told AS (` + auditChangedExceptions + `)
	SELECT count(*) - count(closed_at), count(closed_at)
	FROM changed`

// Compare brings the exceptions into line with what has been stored. asked are the charges that were
// read one by one, after Doubts had named them.
func (r *Reconciliation) Compare(
	ctx context.Context, asked []string, violations []Violation,
) (opened, closed int, err error) {
	// The arrays are empty and not nil, which would be sent as NULL.
	askedIDs := append(pq.StringArray{}, asked...)
	rules, subscriptions, details := pq.StringArray{}, pq.StringArray{}, pq.StringArray{}
	for _, v := range violations {
		rules = append(rules, v.Rule)
		subscriptions = append(subscriptions, v.SubscriptionID)
		details = append(details, v.Detail)
	}
	// Analyze first: the tables may have been empty a minute ago, and stale statistics would give a bad plan.
	err = r.repeatable(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`ANALYZE (SKIP_LOCKED) stripe_charges, exceptions`)
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	matched, err := r.matchForeignCharges(ctx)
	if err != nil {
		return 0, 0, err
	}
	err = r.repeatable(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(`LOCK exceptions IN SHARE ROW EXCLUSIVE MODE`); err != nil {
			return err
		}
		row := tx.QueryRow(compare, r.spanArg(), r.began, askedIDs, rules, subscriptions, details, matched)
		return row.Scan(&opened, &closed)
	})
	return opened, closed, err
}
