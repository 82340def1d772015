package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// catalogNames are the IDs of some prices and coupons.
type catalogNames struct{ prices, coupons map[string]bool }

func newCatalogNames() catalogNames { return catalogNames{map[string]bool{}, map[string]bool{}} }

func (n catalogNames) add(items pricing.Items, coupon string) {
	for _, item := range items.List() {
		n.prices[item.PriceID] = true
	}
	if pricing.IsCatalogID(coupon) {
		n.coupons[coupon] = true
	}
}

// storedCatalog is a part of the price list as the ledger has it.
type storedCatalog struct {
	pricing.Catalog
	billedPrices, billedCoupons map[string]bool
}

func (n catalogNames) read(tx *sqlx.Tx) (c *storedCatalog, err error) {
	c = &storedCatalog{}
	c.Prices, c.billedPrices, err = readDefinitions[pricing.Price](tx, "prices", n.prices)
	if err != nil {
		return nil, err
	}
	c.Coupons, c.billedCoupons, err = readDefinitions[pricing.Coupon](tx, "coupons", n.coupons)
	return c, err
}

// CheckItems refuses new subscriptions whose items or coupon do not fit them.
func (l *Ledger) CheckItems(ctx context.Context, terms []pricing.Terms) error {
	names := newCatalogNames()
	for i := range terms {
		names.add(terms[i].Items, terms[i].Coupon)
	}
	return l.Read(ctx, func(tx *sqlx.Tx) error {
		catalog, err := names.read(tx)
		for i := 0; err == nil && i < len(terms); i++ {
			if problem := catalog.Check(&terms[i]); problem != nil {
				return billing.Refuse("subscription %q: %w", terms[i].ID, problem)
			}
		}
		return err
	})
}

// definitionRow is a row of prices or of coupons.
type definitionRow struct {
	ID         string `db:"id"`
	Definition string `db:"definition"`
	Billed     bool   `db:"billed"`
}

func definitionOf[T pricing.Price | pricing.Coupon](id string, entry *T) *definitionRow {
	definition, _ := json.Marshal(entry) // it is plain text and numbers
	return &definitionRow{ID: id, Definition: string(definition)}
}

func readDefinitions[T pricing.Price | pricing.Coupon](
	tx *sqlx.Tx, from string, ids map[string]bool,
) (entries map[string]*T, billed map[string]bool, err error) {
	rows, err := table.SelectFor[definitionRow](tx, slices.Collect(maps.Keys(ids)),
		`SELECT id, definition::text, billed FROM `+from+` WHERE id = ANY ($1)`)
	entries, billed = map[string]*T{}, map[string]bool{}
	for _, row := range rows {
		entries[row.ID] = new(T)
		billed[row.ID] = row.Billed
		if err := json.Unmarshal([]byte(row.Definition), entries[row.ID]); err != nil {
			return nil, nil, fmt.Errorf("the definition of %s in %s: %w", row.ID, from, err)
		}
	}
	return entries, billed, err
}

// loadCatalog gives the accounts the prices and coupons that any of them, or the edit at hand, names.
func (l *loader) loadCatalog() error {
	names := newCatalogNames()
	names.add(l.Items, l.Coupon)
	for i := range l.Catalog {
		names.add(l.Catalog[i].Items, l.Catalog[i].Coupon)
	}
	for _, a := range l.accounts {
		names.add(a.Items, a.Coupon)
		for i := range a.History {
			names.add(a.History[i].Items, a.History[i].Coupon)
		}
		for _, s := range a.Scheduled {
			names.add(s.Names())
		}
		for _, p := range a.Periods {
			names.add("", p.Coupon)
		}
		for _, w := range a.Windows {
			names.prices[w.PriceID] = true
		}
	}
	catalog, err := names.read(l.tx)
	if err != nil {
		return err
	}
	for _, a := range l.accounts {
		a.Catalog = catalog.Catalog
		a.stored.catalog = catalog
	}
	return l.loadRedemptions(catalog.Catalog)
}

func (l *loader) loadRedemptions(catalog pricing.Catalog) error {
	var limited pq.StringArray
	for id, coupon := range catalog.Coupons {
		if coupon.Periods > 0 {
			limited = append(limited, id)
		}
	}
	mayHaveAny := func(a *Account) bool { return limited != nil && a.BilledThrough != 0 }
	redemptions, err := table.SelectFor[billing.Redemption](l.tx, idsOf(l.accounts, mayHaveAny), `
		SELECT subscription_id, coupon, period_start
		FROM service_periods
		WHERE subscription_id = ANY ($1) AND coupon = ANY ($2) AND unbilled_from IS DISTINCT FROM period_start`, limited)
	for _, r := range redemptions {
		a := l.byID[r.SubscriptionID]
		a.Redemptions = append(a.Redemptions, *r)
	}
	return err
}

// firstBilled are the prices and coupons that a transaction bills for the first time, as it had loaded them.
type firstBilled struct {
	prices  map[string]*pricing.Price
	coupons map[string]*pricing.Coupon
}

func (f *firstBilled) add(a *Account) {
	if f.prices == nil {
		f.prices, f.coupons = map[string]*pricing.Price{}, map[string]*pricing.Coupon{}
	}
	for _, p := range a.BilledPrices {
		if !a.stored.catalog.billedPrices[p.ID] {
			f.prices[p.ID] = p
		}
	}
	for _, c := range a.BilledCoupons {
		if !a.stored.catalog.billedCoupons[c.ID] {
			f.coupons[c.ID] = c
		}
	}
}

func (f *firstBilled) write(tx *sqlx.Tx) error {
	if err := markBilled(tx, "prices", f.prices); err != nil {
		return err
	}
	return markBilled(tx, "coupons", f.coupons)
}

var errChangedWhileBilled = errors.New("was changed while it was being billed, so the next run bills it")

// markBilled keeps some entries from ever changing. It fails if `biller apply` has changed one since it was loaded,
// so that nothing is billed at the old amount.
func markBilled[T pricing.Price | pricing.Coupon](tx *sqlx.Tx, in string, loaded map[string]*T) error {
	for _, id := range slices.Sorted(maps.Keys(loaded)) {
		var definition []byte
		var stored T
		err := tx.Get(&definition, `UPDATE `+in+` SET billed = true WHERE id = $1 RETURNING definition`, id)
		if err == nil {
			err = json.Unmarshal(definition, &stored)
		}
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(&stored, loaded[id]) {
			return fmt.Errorf("%s %w", id, errChangedWhileBilled)
		}
	}
	return nil
}
