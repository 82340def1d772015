package ledger

import (
	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/pricing"
)

// ReadPastMeters fills in each reading from the events that had been recorded, and not voided, by its VoidedSince.
func ReadPastMeters(tx *sqlx.Tx, readings []*billing.MeterReading) error {
	return readEvents(tx, readings,
		`recorded_at < batch.voided_since AND (voided_at IS NULL OR voided_at >= batch.voided_since)`)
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
