package books

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/ledger"
	"biller/ledger/internal/table"
)

// arrearsBySubscription selects when each subscription had an unpaid period. A period stays unpaid until its next
// event with a state, unless that is only a try without an answer.
const arrearsBySubscription = `
	SELECT subscription_id AS id, json_agg(json_build_object('From', at, 'To', until)) AS spans
	FROM (
		SELECT DISTINCT subscription_id, period_start FROM events WHERE type = 'period.unpaid'
	) went_unpaid,
		LATERAL (
			SELECT state, at, min(at) OVER (ORDER BY id DESC ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS until
			FROM events e
			WHERE (e.subscription_id, e.period_start) = (went_unpaid.subscription_id, went_unpaid.period_start)
				AND state <> 'unknown'
		) states
	WHERE state = 'unpaid'
	GROUP BY 1`

// ratesBySubscription selects the rates of tax on each subscription's cycle invoices. Most have had one rate
// throughout, and only the others are read invoice by invoice. A ledger without a seller reads none.
const ratesBySubscription = `
	SELECT account_id AS id,
		CASE
			WHEN lowest = highest
				THEN json_build_array(json_build_object('IssuedAt', first_issued_at, 'Percent', highest::text))
			ELSE (
				SELECT json_agg(
					json_build_object('IssuedAt', issued_at, 'Percent', coalesce(tax_percent, 0)::text)
					ORDER BY issued_at, due_on, revision
				)
				FROM invoices
				WHERE account_id = taxed.account_id AND kind = 'cycle' AND issued_on IS NOT NULL
			)
		END AS rates
	FROM (
		SELECT account_id, min(issued_at) AS first_issued_at,
			min(coalesce(tax_percent, 0)) AS lowest, max(tax_percent) AS highest
		FROM invoices
		WHERE kind = 'cycle' AND issued_on IS NOT NULL AND EXISTS (SELECT FROM sellers)
		GROUP BY 1
	) taxed
	WHERE highest > 0`

const couponsBySubscription = `
	SELECT subscription_id AS id,
		json_agg(json_build_object(
			'Coupon', coupon, 'Start', period_start, 'OpenedAt', opened_at,
			'VoidedAt', CASE WHEN unbilled_from = period_start THEN unbilled_at END
		)) AS uses
	FROM service_periods
	WHERE coupon IS NOT NULL AND coupon IN (SELECT id FROM coupons WHERE definition ->> 'periods' IS NOT NULL)
	GROUP BY 1`

// migratedBuyer is what the tax of a migrated subscription s follows from before its first invoice. Once there is
// that invoice it decides, so that later edits of the customer leave those months alone.
const migratedBuyer = `
	CASE WHEN s.next_billing_date IS NOT NULL AND EXISTS (SELECT FROM sellers) THEN coalesce(
		(
			SELECT json_build_object(
				'country', tax_country, 'region', tax_region, 'tax_exempt', coalesce(tax_percent, 0) = 0)
			FROM invoices
			WHERE account_id = s.id AND kind = 'cycle'
			ORDER BY issued_at, due_on, revision
			LIMIT 1
		),
		(
			SELECT json_build_object('country', country, 'region', region, 'tax_id', tax_id, 'tax_exempt', tax_exempt)
			FROM customers
			WHERE id = s.owner
		),
		'{}'
	) END`

// selectTimelines has a row for each version of a subscription, under each customer that it has ever had.
var selectTimelines = `
	SELECT s.owner, coalesce(a.created_at, s.start) AS added_at,
		` + table.DatedTerms.Except("payment_method", "mandate", "timezone", "collection", "net_days").
	SelectFrom("s", table.TermsExprs) + `,
		arrears.spans, taxed.rates, redeemed.uses, ` + migratedBuyer + ` AS buyer
	FROM (
		SELECT customer AS owner, 0 AS number, NULL::date AS effective_on, NULL::timestamptz AS recorded_at, s.*
		FROM subscriptions s
		WHERE NOT EXISTS (SELECT FROM terms WHERE id = s.id)
		UNION ALL
		SELECT owners.customer, t.*
		FROM terms t
		JOIN (SELECT DISTINCT id, customer FROM terms) owners USING (id)
	) s
	JOIN accounts a ON a.id = s.id
	LEFT JOIN (` + arrearsBySubscription + `) arrears ON arrears.id = s.id
	LEFT JOIN (` + ratesBySubscription + `) taxed ON taxed.id = s.id
	LEFT JOIN (` + couponsBySubscription + `) redeemed ON redeemed.id = s.id
	ORDER BY s.owner, s.id, s.number`

type timelineRow struct {
	pricing.DatedTerms
	Owner   string    `db:"owner"`
	AddedAt time.Time `db:"added_at"`
	Spans   []byte    `db:"spans"`
	Rates   []byte    `db:"rates"`
	Uses    []byte    `db:"uses"`
	Buyer   []byte    `db:"buyer"`
}

func (row *timelineRow) timeline(catalog pricing.Catalog, taxes *pricing.TaxRules) (*billing.Timeline, error) {
	t := &billing.Timeline{AddedAt: row.AddedAt, Catalog: catalog, TaxRules: taxes}
	err := errors.Join(
		decodeJSON(row.Spans, &t.Arrears), decodeJSON(row.Rates, &t.TaxRates),
		decodeJSON(row.Uses, &t.Coupons), decodeJSON(row.Buyer, &t.MigratedBuyer))
	if err != nil {
		return nil, fmt.Errorf("the past of %q: %w", row.ID, err)
	}
	return t, nil
}

// decodeJSON reads a column that may be NULL.
func decodeJSON[T any](column []byte, into *T) error {
	if column == nil {
		return nil
	}
	return json.Unmarshal(column, into)
}

// Timelines visits each customer, in order, with every subscription that has ever been theirs.
func (s *Snapshot) Timelines(visit func(customer string, subscriptions []*billing.Timeline) error) error {
	catalog, err := s.catalog()
	if err != nil {
		return err
	}
	taxes, err := ledger.ReadTaxRules(s.tx)
	if err != nil {
		return err
	}
	var customer, id string
	var timelines []*billing.Timeline
	err = table.StreamRows(s.tx, func(row *timelineRow) error {
		if row.Owner != customer && timelines != nil {
			if err := visit(customer, timelines); err != nil {
				return err
			}
			timelines = nil
		}
		if timelines == nil || row.ID != id {
			t, err := row.timeline(catalog, &taxes)
			if err != nil {
				return err
			}
			timelines = append(timelines, t)
		}
		customer, id = row.Owner, row.ID
		last := timelines[len(timelines)-1]
		last.History = append(last.History, row.DatedTerms)
		return nil
	}, selectTimelines)
	if err != nil || timelines == nil {
		return err
	}
	return visit(customer, timelines)
}

func (s *Snapshot) catalog() (c pricing.Catalog, err error) {
	var prices, coupons []byte
	err = s.tx.QueryRow(`
		SELECT (SELECT coalesce(json_object_agg(id, definition), '{}') FROM prices),
			(SELECT coalesce(json_object_agg(id, definition), '{}') FROM coupons)`).Scan(&prices, &coupons)
	if err != nil {
		return c, err
	}
	err = errors.Join(json.Unmarshal(prices, &c.Prices), json.Unmarshal(coupons, &c.Coupons))
	return c, err
}
