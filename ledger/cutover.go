package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

var foreignChargeColumns = table.ColumnsOf[billing.ForeignCharge]()

// storeForeignCharges keeps those of the customers who have a subscription that came from another system.
func storeForeignCharges(tx *sqlx.Tx, charges []*billing.ForeignCharge) error {
	slices.SortFunc(charges, func(a, b *billing.ForeignCharge) int { return cmp.Compare(a.ID, b.ID) })
	charges = slices.CompactFunc(charges, func(a, b *billing.ForeignCharge) bool { return a.ID == b.ID })
	return foreignChargeColumns.Insert(tx, "foreign_charges", `
		WHERE EXISTS (
			SELECT FROM subscriptions s
			JOIN accounts a USING (id)
			WHERE s.customer = batch.customer COLLATE "C" AND a.foreign_seen_at IS NOT NULL
			OFFSET 0
		)
		ON CONFLICT (id) DO UPDATE SET stands = excluded.stands`, charges)
}

// customerTotal is the price of the subscription s and of the same customer's others that are due with it. The limit
// keeps a customer who has thousands from costing a scan for each.
const customerTotal = `(
	SELECT sum(amount * quantity) * minor_units(s.currency)
	FROM (
		SELECT amount, quantity
		FROM subscriptions other
		WHERE other.customer = s.customer AND other.currency = s.currency AND other.status <> 'canceled'
			AND other.next_billing_date IS NOT DISTINCT FROM s.next_billing_date
		LIMIT 50
	) together
)`

func isCuttingOver(a *Account) bool { return a.CuttingOver }

// loadCustomerTotals is no part of loadAccounts, since only the check of a cut-over needs the totals.
func loadCustomerTotals(tx *sqlx.Tx, accounts []*Account, wanted func(*Account) bool) error {
	type total struct {
		ID     string      `db:"id"`
		Amount money.Minor `db:"amount"`
	}
	totals, err := table.SelectFor[total](tx, idsOf(accounts, wanted), `
		SELECT id, least(coalesce(`+customerTotal+`, 0), 1e18)::bigint AS amount
		FROM subscriptions s
		WHERE id = ANY ($1::text[])`)
	amounts := make(map[string]money.Minor, len(totals))
	for _, t := range totals {
		amounts[t.ID] = t.Amount
	}
	for _, a := range accounts {
		a.CustomerTotal = amounts[a.ID]
	}
	return err
}

// cutOverMargin is how far from the first day of the period i another system's charge for it may lie.
var cutOverMargin = fmt.Sprintf(`least(interval '%d seconds', (i.period_end - i.period_start) * interval '12 hours')`,
	int64(billing.CutOverMargin.Seconds()))

// coincidences pairs each period i that biller has collected with the charges f that another system made around its
// first day, or, since that system has retries, at any time in the first period that biller collected.
var coincidences = `
	FROM foreign_charges f
	JOIN subscriptions s ON s.customer = f.customer
	JOIN accounts a ON a.id = s.id AND f.created_at > a.foreign_seen_at
	JOIN invoices i ON i.account_id = s.id AND i.kind = 'cycle' AND i.currency = f.currency
	JOIN stripe_charges c ON c.id = coalesce(i.charge_id, i.last_charge COLLATE "C"),
		LATERAL (SELECT i.period_start::timestamp AT TIME ZONE s.timezone, ` + cutOverMargin + `) AS p (begins, margin)
	WHERE f.stands
		AND f.created_at >= begins - margin
		AND f.created_at < CASE
			WHEN NOT EXISTS (
				SELECT FROM invoices earlier
				WHERE earlier.account_id = s.id AND earlier.period_start < i.period_start AND earlier.charge_id IS NOT NULL
			)
			THEN (i.period_end::timestamp AT TIME ZONE s.timezone) - margin
			ELSE begins + margin
		END
		AND ` + chargeKeepsMoney

// coincidenceKey names one row of coincidences.
const coincidenceKey = `concat_ws(' ', f.id, i.name, i.account_id)`

type coincidence struct {
	Key       string      `db:"key"`
	AccountID string      `db:"account_id"`
	Invoice   string      `db:"name"`
	Amount    money.Minor `db:"amount_minor"` // of the other system's charge
}

// matchForeignCharges returns the keys of the coincidences in which the amount fits too. The rules judge that, as
// they do for a run, so that nothing here has to price a period.
func (r *Reconciliation) matchForeignCharges(ctx context.Context) (keys pq.StringArray, err error) {
	err = r.query(ctx, func(tx *sqlx.Tx) error {
		keys = pq.StringArray{}
		var all []coincidence
		err := tx.Select(&all, `SELECT `+coincidenceKey+` AS key, i.account_id, i.name, f.amount_minor `+coincidences)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
			return err
		}
		for page := range slices.Chunk(all, table.PageSize) {
			matched, err := matchAmounts(tx, page, calendar.DateOf(r.Now(), time.UTC))
			if err != nil {
				return err
			}
			keys = append(keys, matched...)
		}
		return nil
	})
	return keys, err
}

func matchAmounts(tx *sqlx.Tx, page []coincidence, today calendar.Date) (keys []string, err error) {
	var ids, invoices []string
	for _, c := range page {
		ids = append(ids, c.AccountID)
		invoices = append(invoices, c.Invoice)
	}
	slices.Sort(invoices)
	r := reach{Reach: billing.Reach{Since: today, Invoices: slices.Compact(invoices)}}
	accounts, err := loadAccounts(tx, r, `WHERE a.id = ANY ($1)`, pq.StringArray(ids))
	if err != nil {
		return nil, err
	}
	if err := loadCustomerTotals(tx, accounts, anyAccount); err != nil {
		return nil, err
	}
	byID := make(map[string]*Account, len(accounts))
	for _, a := range accounts {
		byID[a.ID] = a
	}
	for _, c := range page {
		a := byID[c.AccountID]
		if inv := a.Invoice(c.Invoice); inv != nil && a.MayCostElsewhere(inv, c.Amount) {
			keys = append(keys, c.Key)
		}
	}
	return keys, nil
}

// alsoChargedElsewhere selects the coincidences that matchForeignCharges found, whose keys come in $7.
var alsoChargedElsewhere = `
	SELECT 'charged_elsewhere', f.id, i.account_id, i.name, i.period_start, f.amount_minor, f.currency,
		c.id, ARRAY[f.id, c.id, c.intent_id], greatest(f.created_at, c.created_at),
		'Another system charged this customer the same amount at about the same time.'
	` + coincidences + `
		AND ` + coincidenceKey + ` IN (SELECT unnest($7::text[]))`

// acceptedCharges pairs each period i that was marked paid with the other system's charge f that had held it.
const acceptedCharges = `
	FROM foreign_charges f
	JOIN subscriptions s ON s.customer = f.customer
	JOIN accounts a ON a.id = s.id AND f.created_at <= a.foreign_seen_at
	JOIN events held ON held.subscription_id = s.id AND held.type = 'subscription.held' AND held.charge_id = f.id
	JOIN invoices i ON i.account_id = s.id AND i.period_start = held.period_start AND i.state = 'paid_elsewhere'`

// unbookedForeignCharges selects the accepted charges that may be debits under way as the span $1 begins. Once
// Stripe has booked a charge, a balance transaction tells of its failure. Until then only reading it again does.
const unbookedForeignCharges = `
	SELECT f.id, f.created_at
	` + acceptedCharges + `
	WHERE f.stands
		AND f.created_at > lower($1::tstzrange) - interval '60 days'
		AND NOT EXISTS (SELECT FROM balance_transactions t WHERE t.source_id COLLATE "C" = f.id)`

// unpaidElsewhere selects the accepted charges that no longer stand. If the other system has since taken the amount
// again within the period, nothing is missing.
var unpaidElsewhere = `
	SELECT 'unpaid_elsewhere', concat_ws(' ', f.id, i.account_id), i.account_id, i.name, i.period_start,
		i.amount_minor, i.currency, NULL, ARRAY[f.id], i.closed_at,
		'The period was marked paid, and the payment that another system took has failed or gone back.'
	` + acceptedCharges + `
	WHERE NOT f.stands
		AND NOT EXISTS (
			SELECT FROM foreign_charges again
			WHERE (again.customer, again.amount_minor, again.currency) = (f.customer, f.amount_minor, f.currency)
				AND again.stands
				AND again.created_at >= f.created_at
				AND again.created_at < (i.period_end::timestamp AT TIME ZONE s.timezone) - ` + cutOverMargin + `
		)`
