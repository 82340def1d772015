package books

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jmoiron/sqlx"

	"biller/internal/pricing"
)

// PriceList is all the prices and coupons, each in the order of their IDs.
type PriceList struct {
	Prices  []ListedPrice  `json:"prices"`
	Coupons []ListedCoupon `json:"coupons"`
}

// ListedPrice is a price as it stands. Once it is billed, only its name can change.
type ListedPrice struct {
	pricing.Price
	Billed bool `json:"billed"`
}

// ListedCoupon is a coupon as it stands. Once it is billed, only its name can change.
type ListedCoupon struct {
	pricing.Coupon
	Billed bool `json:"billed"`
}

// PriceList returns the prices and coupons as they stand.
func (b Books) PriceList(ctx context.Context) (list PriceList, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		list.Prices, err = selectListed[ListedPrice](tx, "prices")
		if err != nil {
			return err
		}
		list.Coupons, err = selectListed[ListedCoupon](tx, "coupons")
		return err
	})
	return list, err
}

func selectListed[T ListedPrice | ListedCoupon](tx *sqlx.Tx, from string) ([]T, error) {
	var rows []string
	err := tx.Select(&rows, `
		SELECT (definition || jsonb_build_object('id', id, 'billed', billed))::text FROM `+from+` ORDER BY id`)
	if err != nil {
		return nil, err
	}
	entries := make([]T, len(rows))
	for i, row := range rows {
		if err := json.Unmarshal([]byte(row), &entries[i]); err != nil {
			return nil, fmt.Errorf("a definition in %s: %w", from, err)
		}
	}
	return entries, nil
}
