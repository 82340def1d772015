package ledger

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// The kinds of entry that tax follows from.
const (
	sellerKind       = "seller"
	taxRateKind      = "tax_rate"
	exchangeRateKind = "exchange_rate"
)

var taxEvents = map[string]struct{ added, changed billing.EventType }{
	sellerKind:       {billing.SellerAdded, billing.SellerChanged},
	taxRateKind:      {billing.TaxRateAdded, billing.TaxRateChanged},
	exchangeRateKind: {billing.ExchangeRateAdded, billing.ExchangeRateChanged},
}

// ReadTaxRules returns the seller, with its logo, and every rate there has been, within a transaction of Read.
func ReadTaxRules(tx *sqlx.Tx) (rules pricing.TaxRules, err error) {
	var definition string
	err = tx.Get(&definition, `SELECT definition::text FROM sellers ORDER BY version DESC LIMIT 1`)
	if errors.Is(err, sql.ErrNoRows) {
		definition = "null"
	} else if err != nil {
		return rules, err
	}
	if err := json.Unmarshal([]byte(definition), &rules.Seller); err != nil {
		return rules, fmt.Errorf("the seller: %w", err)
	}
	err = tx.Select(&rules.Rates, `
		SELECT `+table.TaxRates.SelectFrom("r", nil)+` FROM tax_rates r ORDER BY country, region, from_day`)
	if err != nil {
		return rules, err
	}
	err = tx.Select(&rules.ExchangeRates, `
		SELECT `+table.ExchangeRates.SelectFrom("r", nil)+` FROM exchange_rates r ORDER BY currency, from_day`)
	return rules, err
}

// taxDifference is how a list's seller and rates differ from the ledger's.
type taxDifference struct {
	before, after pricing.TaxRules
	changes       []*EntryChange
	unchanged     int
	problems      []ApplyProblem

	// These are what is to be written.
	seller        *pricing.Seller
	rates         []*pricing.TaxRate
	exchangeRates []*pricing.ExchangeRate
}

func compareTaxes(tx *sqlx.Tx, wanted pricing.TaxRules) (d *taxDifference, err error) {
	d = &taxDifference{}
	if wanted.Seller == nil && len(wanted.Rates)+len(wanted.ExchangeRates) == 0 {
		return d, nil
	}
	d.before, err = ReadTaxRules(tx)
	if err != nil {
		return nil, err
	}
	d.after = pricing.TaxRules{
		Seller:        d.before.Seller,
		Rates:         slices.Clone(d.before.Rates),
		ExchangeRates: slices.Clone(d.before.ExchangeRates),
	}
	if wanted.Seller != nil {
		if err := d.compareSeller(tx, *wanted.Seller); err != nil {
			return nil, err
		}
		if err := d.checkCurrency(tx, wanted.ExchangeRates); err != nil {
			return nil, err
		}
	}
	d.compareRates(wanted.Rates)
	d.compareExchangeRates(wanted.ExchangeRates)
	return d, nil
}

// compareEntry notes how an entry differs from the stored one, which may be nil, and reports whether it does.
func compareEntry[T any](d *taxDifference, kind, id string, stored, wanted *T) (differs bool) {
	before, _ := json.Marshal(stored) // these types are plain text
	after, _ := json.Marshal(wanted)
	fields := compareFields(string(before), string(after))
	if len(fields) == 0 {
		d.unchanged++
		return false
	}
	d.changes = append(d.changes, &EntryChange{Kind: kind, ID: id, Added: stored == nil, Fields: fields})
	return true
}

func (d *taxDifference) refuse(kind, id, field, reason string) {
	d.problems = append(d.problems, ApplyProblem{kind, id, field, reason})
}

// compareSeller has the schema tidy and judge the seller's details, as it would a customer's.
func (d *taxDifference) compareSeller(tx *sqlx.Tx, seller pricing.Seller) error {
	rules, err := readCustomerRules(tx)
	if err != nil {
		return err
	}
	judged, err := rules.judge(tx, []Customer{{Buyer: pricing.Buyer{Party: seller.Party}}})
	if err != nil {
		return err
	}
	for _, problem := range judged[0].problems() {
		d.refuse(sellerKind, "", problem.Column, problem.Problem)
	}
	seller.Party = judged[0].Party
	d.after.Seller = &seller
	var stored *pricing.ShownSeller
	if d.before.Seller != nil {
		stored = d.before.Seller.Shown()
	}
	if compareEntry(d, sellerKind, "", stored, seller.Shown()) {
		d.seller = &seller
	}
	return nil
}

// checkCurrency refuses a new currency of the seller while anything is stated in the old one.
func (d *taxDifference) checkCurrency(tx *sqlx.Tx, restated []pricing.ExchangeRate) error {
	if d.before.Seller == nil || d.before.Seller.Currency == d.after.Seller.Currency {
		return nil
	}
	cannot := fmt.Sprintf("cannot change from %s to %s", d.before.Seller.Currency, d.after.Seller.Currency)
	var hasTax bool
	if err := tx.Get(&hasTax, `SELECT EXISTS (SELECT FROM invoices WHERE tax_minor <> 0)`); err != nil {
		return err
	}
	if hasTax {
		d.refuse(sellerKind, "", "currency", cannot+", since an invoice has tax")
		return nil
	}
	places := placesOf(restated, (*pricing.ExchangeRate).ID)
	for _, rate := range d.before.ExchangeRates {
		if _, isRestated := places[rate.ID()]; !isRestated && rate.Currency != d.after.Seller.Currency {
			const reason = "%s, since the exchange rate %s is in the old one: give each rate again in this file"
			d.refuse(sellerKind, "", "currency", fmt.Sprintf(reason, cannot, rate.ID()))
			break
		}
	}
	return nil
}

func placesOf[T any](entries []T, id func(*T) string) map[string]int {
	places := make(map[string]int, len(entries))
	for i := range entries {
		places[id(&entries[i])] = i
	}
	return places
}

const needsSeller = "needs a seller, and the ledger has none: add the section seller to the file"

func (d *taxDifference) compareRates(wanted []pricing.TaxRate) {
	if len(wanted) > 0 && d.after.Seller == nil {
		d.refuse(taxRateKind, wanted[0].ID(), "", needsSeller)
	}
	places := placesOf(d.before.Rates, (*pricing.TaxRate).ID)
	for _, rate := range wanted {
		var stored *pricing.TaxRate
		if place, exists := places[rate.ID()]; exists {
			stored = &d.before.Rates[place]
			rate.Region = stored.Region // in another case, it is still the same region
			d.after.Rates[place] = rate
		} else {
			d.after.Rates = append(d.after.Rates, rate)
		}
		if compareEntry(d, taxRateKind, rate.ID(), stored, &rate) {
			d.rates = append(d.rates, &rate)
		}
	}
}

func (d *taxDifference) compareExchangeRates(wanted []pricing.ExchangeRate) {
	if len(wanted) > 0 && d.after.Seller == nil {
		d.refuse(exchangeRateKind, wanted[0].ID(), "", needsSeller)
	}
	places := placesOf(d.before.ExchangeRates, (*pricing.ExchangeRate).ID)
	for _, rate := range wanted {
		if d.after.Seller != nil && rate.Currency == d.after.Seller.Currency {
			d.refuse(exchangeRateKind, rate.ID(), "currency", "is the seller's own, which needs no rate")
		}
		var stored *pricing.ExchangeRate
		if place, exists := places[rate.ID()]; exists {
			stored = &d.before.ExchangeRates[place]
			d.after.ExchangeRates[place] = rate
		} else {
			d.after.ExchangeRates = append(d.after.ExchangeRates, rate)
		}
		if compareEntry(d, exchangeRateKind, rate.ID(), stored, &rate) {
			d.exchangeRates = append(d.exchangeRates, &rate)
		}
	}
}

// write stores the changes, each with its event.
func (d *taxDifference) write(tx *sqlx.Tx) error {
	if len(d.changes) == 0 {
		return nil
	}
	if d.seller != nil {
		definition, _ := json.Marshal(d.seller) // it is plain text and bytes
		if _, err := tx.Exec(`INSERT INTO sellers (definition) VALUES ($1)`, string(definition)); err != nil {
			return err
		}
	}
	err := table.TaxRates.Insert(tx, "tax_rates", `
		ON CONFLICT (country, upper(coalesce(region, '')), from_day)
		DO UPDATE SET percent = excluded.percent, name = excluded.name`, d.rates)
	if err != nil {
		return err
	}
	err = table.ExchangeRates.Insert(tx, "exchange_rates", `
		ON CONFLICT (currency, from_day) DO UPDATE SET rate = excluded.rate`, d.exchangeRates)
	if err != nil {
		return err
	}
	return d.writeEvents(tx)
}

func (d *taxDifference) writeEvents(tx *sqlx.Tx) error {
	var ids, types, differences pq.StringArray
	for _, c := range d.changes {
		eventType := taxEvents[c.Kind].changed
		if c.Added {
			eventType = taxEvents[c.Kind].added
		}
		ids = append(ids, c.ID)
		types = append(types, string(eventType))
		differences = append(differences, eventChanges(c.Fields))
	}
	_, err := tx.Exec(`
		INSERT INTO events (type, at, code, changes)
		SELECT type, biller_now(), nullif(id, ''), changes
		FROM unnest($1::text[], $2::text[], $3::jsonb[]) WITH ORDINALITY AS b (id, type, changes, place)
		ORDER BY place`, ids, types, differences)
	return err
}
