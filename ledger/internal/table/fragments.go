package table

import "fmt"

// LineWaits is true of a line that no invoice has taken, and that still stands.
const LineWaits = `invoice_name IS NULL AND voided_at IS NULL`

// PaidEvents are the types of event that say that an invoice was paid.
const PaidEvents = `('period.paid', 'invoice.paid')`

// InvoiceID is billing.InvoiceID of a first revision, in SQL.
func InvoiceID(account, name string) string {
	return fmt.Sprintf(`
		CASE WHEN starts_with(%[1]s, ' ') THEN split_part(%[1]s, ' ', 2) ELSE %[1]s END || ':' || %[2]s`, account, name)
}

// SubscriptionOf is billing.SubscriptionOf, in SQL.
func SubscriptionOf(account string) string {
	return fmt.Sprintf(`CASE WHEN NOT starts_with(%[1]s, ' ') THEN %[1]s END`, account)
}

// EventsOf selects the events that give the state of an invoice, over all its revisions. The arguments are its
// subscription, its period's first day, which is null if it has none, and the ID of its first revision.
func EventsOf(subscription, start, id string) string {
	return `
		SELECT *
		FROM (
			SELECT *
			FROM events
			WHERE subscription_id = ` + subscription + ` AND period_start = ` + start + `
			UNION ALL
			SELECT *
			FROM events
			WHERE ` + start + ` IS NULL
				AND period_start IS NULL
				AND invoice_id >= ` + id + `
				AND invoice_id < ` + id + ` || '/'
		) e
		WHERE state IS NOT NULL`
}

// The ID of the first revision of the invoice i, and its events.
var (
	IDOfInvoice     = InvoiceID("i.account_id", "i.name")
	EventsOfInvoice = EventsOf("i.account_id", "i.period_start", "("+IDOfInvoice+")")
)

// LineWaited is the condition of the index on the lines that are not a period's own price.
const LineWaited = `kind NOT IN ('price', 'discount')`

// CouponUses selects each period that has counted for a coupon, with the time for which it did. until is null if it
// still does.
const CouponUses = `
	SELECT subscription_id, period_start, coupon, since, until
	FROM former_coupons
	WHERE coupon IS NOT NULL
	UNION ALL
	SELECT subscription_id, period_start, coupon,
		greatest(
			opened_at,
			(
				SELECT max(until)
				FROM former_coupons f
				WHERE (f.subscription_id, f.period_start) = (p.subscription_id, p.period_start)
			)
		),
		NULL
	FROM service_periods p
	WHERE coupon IS NOT NULL AND unbilled_from IS DISTINCT FROM period_start`

// ByKey is a select list that makes the planner use index lookups for the rest of the transaction. The tables of a
// first run grow faster than their statistics, and a scan for each batch would make the run quadratic.
const ByKey = `set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`

// LiveRuns is an array of the runs whose claims are to be respected.
const LiveRuns = `ARRAY(SELECT run_id FROM leases WHERE expires_at > clock_timestamp())`

// The column ledger.first_attempts has one of these for each of the latest first attempts.
const (
	DeclinedMark = "x"
	AcceptedMark = "."
)
