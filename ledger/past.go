package ledger

import (
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// ReadPastMeters fills in each reading from the events that had been recorded, and not voided, by its VoidedSince.
func ReadPastMeters(tx *sqlx.Tx, readings []*billing.MeterReading) error {
	return readEvents(tx, readings,
		`recorded_at < batch.voided_since AND (voided_at IS NULL OR voided_at >= batch.voided_since)`)
}

// loadRedemptionsAt replaces the accounts' redemptions with those that counted at a cut-off, of any coupon.
func loadRedemptionsAt(tx *sqlx.Tx, accounts []*Account, cutOff time.Time) error {
	namesCoupon := func(a *Account) bool { return len(a.Catalog.Coupons) > 0 }
	redemptions, err := table.SelectFor[billing.Redemption](tx, idsOf(accounts, namesCoupon), `
		SELECT subscription_id, coupon, period_start
		FROM (`+table.CouponUses+`) uses
		WHERE subscription_id = ANY ($1) AND since < $2 AND (until < $2) IS NOT TRUE`, cutOff)
	byID := map[string][]billing.Redemption{}
	for _, r := range redemptions {
		byID[r.SubscriptionID] = append(byID[r.SubscriptionID], *r)
	}
	for _, a := range accounts {
		a.Redemptions = byID[a.ID]
	}
	return err
}

// ReadCatalog reads the whole price list.
func ReadCatalog(tx *sqlx.Tx) (pricing.Catalog, error) {
	var entries []struct {
		Price  pricing.Items `db:"price"`
		Coupon string        `db:"coupon"`
	}
	err := tx.Select(&entries, `SELECT id AS price, '' AS coupon FROM prices UNION ALL SELECT '', id FROM coupons`)
	if err != nil {
		return pricing.Catalog{}, err
	}
	names := newCatalogNames()
	for _, entry := range entries {
		names.add(entry.Price, entry.Coupon)
	}
	stored, err := names.read(tx)
	if err != nil {
		return pricing.Catalog{}, err
	}
	return stored.Catalog, nil
}
