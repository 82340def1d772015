package books

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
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
			SELECT state, known.at,
				min(known.at) OVER (ORDER BY id DESC ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS until
			FROM events e, LATERAL (SELECT ` + recordedAt + `) AS known (at)
			WHERE (e.subscription_id, e.period_start) = (went_unpaid.subscription_id, went_unpaid.period_start)
				AND state <> 'unknown'
		) states
	WHERE state = 'unpaid'
	GROUP BY 1`

// rateAsText returns SQL for a rate of tax and the time from which invoices had it, as parseRates reads it.
func rateAsText(since, percent string) string {
	return `concat((date_part('epoch', ` + since + `) * 1e6)::bigint, ' ', coalesce(` + percent + `, 0))`
}

// isPricedByTerms is false of an invoice whose amount may be an operator's or an adopted payment's. Schema 1 took
// either without a revision.
const isPricedByTerms = `
	revision = 1 AND NOT superseded AND NOT reconstructed
	AND (issued_at <= (SELECT upgraded_at FROM ledger)) IS NOT TRUE`

// invoicedBySubscription selects what each subscription's cycle invoices tell of it, in one scan: their rates of tax,
// and the last one that was issued by $2 for the day $1. That is for_day: its time of issue, its period's two ends
// in days from $1, and what its lines come to. Only a subscription that went back to an earlier rate is read again.
var invoicedBySubscription = `
	SELECT account_id AS id, min(first_issued_at) AS first_issued_at, max(for_day) AS for_day,
		CASE
			WHEN bool_or(overlaps_earlier) THEN (
				SELECT string_agg(
					` + rateAsText("issued_at", "tax_percent") + `, ',' ORDER BY issued_at, due_on, revision
				)
				FROM invoices
				WHERE account_id = spans.account_id AND kind = 'cycle'
			)
			ELSE string_agg(` + rateAsText("first_issued_at", "tax_percent") + `, ',')
		END AS rates
	FROM (
		SELECT *, first_issued_at <= lag(last_issued_at) OVER (PARTITION BY account_id ORDER BY first_issued_at)
			AS overlaps_earlier
		FROM (
			SELECT account_id, tax_percent, min(issued_at) AS first_issued_at, max(issued_at) AS last_issued_at,
				max(ARRAY[
					(date_part('epoch', issued_at) * 1e6)::bigint, period_start - $1::date,
					CASE WHEN ` + isPricedByTerms + ` THEN period_end - $1::date ELSE 0 END,
					total_minor - CASE WHEN tax_on_top THEN tax_minor ELSE 0 END
				]) FILTER (WHERE period_end > $1 AND period_start <= $1 AND issued_at < $2) AS for_day
			FROM invoices
			WHERE kind = 'cycle'
			GROUP BY 1, 2
		) by_rate
	) spans
	GROUP BY 1`

// invoicedPrice is the period's own price: what the lines that had waited leave of its invoice's total.
const invoicedPrice = `
	for_day[4] - CASE
		WHEN a.adjusted THEN (
			SELECT coalesce(sum(amount_minor), 0)::bigint
			FROM lines
			WHERE account_id = s.id AND ` + table.LineWaited + `
				AND invoice_name = to_char($1::date + for_day[2]::int, 'YYYY-MM-DD')
		)
		ELSE 0
	END`

const couponsBySubscription = `
	SELECT subscription_id AS id,
		json_agg(json_build_object('Coupon', coupon, 'Start', period_start, 'From', since, 'To', until)) AS uses
	FROM (` + table.CouponUses + `) uses
	WHERE coupon IN (SELECT id FROM coupons WHERE definition ->> 'periods' IS NOT NULL)
	GROUP BY 1`

// awaitedInvoice is true if one of the cut-offs in $3 may have found a subscription s in service and without an
// invoice. No day ends, in any zone, before it has begun in UTC.
const awaitedInvoice = `
	(
		first_issued_at IS NULL
		OR width_bucket(first_issued_at, $3::timestamptz[])
			> width_bucket(greatest(a.created_at, s.start::timestamptz, s.trial_end::timestamptz), $3::timestamptz[])
	)`

// firstBuyer is what the tax of a subscription s follows from before its first invoice. Once there is that invoice it
// decides, so that later edits of the customer leave those months alone.
const firstBuyer = `
	CASE WHEN EXISTS (SELECT FROM sellers) AND ` + awaitedInvoice + ` THEN coalesce(
		(
			SELECT json_build_object(
				'country', tax_country, 'region', tax_region, 'tax_exempt', coalesce(tax_percent, 0) = 0)
			FROM invoices
			WHERE account_id = s.id AND kind = 'cycle' AND revision = 1
			ORDER BY name
			LIMIT 1
		),
		(
			SELECT json_build_object('country', country, 'region', region, 'tax_id', tax_id, 'tax_exempt', tax_exempt)
			FROM customers
			WHERE id = s.owner
		),
		'{}'
	) END`

var timelineColumns = table.ColumnsOf[timelineRow]().
	Except("payment_method", "mandate", "timezone", "collection", "net_days")

// selectTimelines has a row for each version of a subscription, under each customer that it has ever had.
var selectTimelines = `
	SELECT ` + timelineColumns.SelectBare("s", map[string]string{
	"amount": table.TermsExprs["amount"], "discount_percent": table.TermsExprs["discount_percent"],
	"added_at": "coalesce(a.created_at, s.start)", "spans": "spans::text", "rates": "rates", "uses": "uses::text",
	"buyer": firstBuyer + "::text", "invoiced_at": "for_day[1]", "invoiced_from": "for_day[2]",
	"invoiced_to": "for_day[3]", "invoiced_price": invoicedPrice,
}) + `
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
	LEFT JOIN (` + invoicedBySubscription + `) invoiced ON invoiced.id = s.id
	LEFT JOIN (` + couponsBySubscription + `) redeemed ON redeemed.id = s.id
	ORDER BY s.owner, s.id, s.number`

type timelineRow struct {
	pricing.DatedTerms
	Owner   string    `db:"owner"`
	AddedAt time.Time `db:"added_at"`
	Spans   string    `db:"spans"`
	Rates   string    `db:"rates"`
	Uses    string    `db:"uses"`
	Buyer   string    `db:"buyer"`

	InvoicedAt    int64       `db:"invoiced_at"` // in microseconds
	InvoicedFrom  int32       `db:"invoiced_from"`
	InvoicedTo    int32       `db:"invoiced_to"` // zero if there is no invoice to go by
	InvoicedPrice money.Minor `db:"invoiced_price"`
}

func (row *timelineRow) timeline(prices *billing.MonthlyPrices, day calendar.Date) (*billing.Timeline, error) {
	t := &billing.Timeline{AddedAt: row.AddedAt, Prices: prices}
	if row.InvoicedTo != 0 {
		t.Invoiced = billing.InvoicedPeriod{
			IssuedAt: time.UnixMicro(row.InvoicedAt), Price: row.InvoicedPrice,
			Start: day + calendar.Date(row.InvoicedFrom), End: day + calendar.Date(row.InvoicedTo),
		}
	}
	var err error
	t.TaxRates, err = parseRates(row.Rates)
	err = errors.Join(err, decodeJSON(row.Spans, &t.Arrears), decodeJSON(row.Uses, &t.Coupons))
	return t, err
}

func parseRates(text string) (rates []billing.InvoicedRate, err error) {
	for rate := range strings.FieldsFuncSeq(text, isComma) {
		since, percent, _ := strings.Cut(rate, " ")
		microseconds, err := strconv.ParseInt(since, 10, 64)
		if err != nil {
			return nil, err
		}
		issuedAt := time.UnixMicro(microseconds)
		rates = append(rates, billing.InvoicedRate{IssuedAt: issuedAt, Percent: money.Decimal(percent)})
	}
	slices.SortStableFunc(rates, func(a, b billing.InvoicedRate) int { return a.IssuedAt.Compare(b.IssuedAt) })
	return rates, nil
}

func isComma(r rune) bool { return r == ',' }

// decodeJSON reads a column that may be empty.
func decodeJSON[T any](column string, into *T) error {
	if column == "" {
		return nil
	}
	return json.Unmarshal([]byte(column), into)
}

// Timelines visits each customer, in order, with every subscription that has ever been theirs. They can tell the MRR
// at each of the cut-offs, and have the invoice for the window's closing day.
func (s *Snapshot) Timelines(
	closingDay calendar.Date, cutOffs []time.Time, visit func(customer string, subscriptions []*billing.Timeline) error,
) error {
	catalog, catalogErr := ledger.ReadCatalog(s.tx)
	taxes, err := ledger.ReadTaxRules(s.tx)
	if err := cmp.Or(catalogErr, err); err != nil {
		return err
	}
	cutOffs = slices.SortedFunc(slices.Values(cutOffs), time.Time.Compare)
	prices := billing.NewMonthlyPrices(catalog, &taxes)
	var customer, id string
	var timelines []*billing.Timeline
	err = timelineColumns.Stream(s.tx, func(row *timelineRow) error {
		if row.Owner != customer && timelines != nil {
			if err := visit(customer, timelines); err != nil {
				return err
			}
			timelines = nil
		}
		if timelines == nil || row.ID != id {
			t, err := row.timeline(prices, closingDay)
			if err != nil {
				return fmt.Errorf("the past of %q: %w", row.ID, err)
			}
			timelines = append(timelines, t)
		}
		customer, id = row.Owner, row.ID
		last := timelines[len(timelines)-1]
		last.History = append(last.History, row.DatedTerms)
		return decodeJSON(row.Buyer, &last.FirstBuyer)
	}, selectTimelines, closingDay.String(), s.CutOff(), pq.Array(cutOffs))
	if err != nil || timelines == nil {
		return err
	}
	return visit(customer, timelines)
}
