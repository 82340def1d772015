package ledger

import (
	"context"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// TaxEffectOf says whose next charge a list's seller and rates would change, so it is asked before Apply. It returns
// nil if they change nothing in the ledger, or would be refused. It reads one snapshot and takes no lock.
func (l *Ledger) TaxEffectOf(
	ctx context.Context, list PriceList, pass *billing.Pass,
) (effect *billing.TaxEffect, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		d, err := compareTaxes(tx, list.Taxes)
		if err != nil || len(d.changes) == 0 || len(d.problems) > 0 {
			return err
		}
		effect = billing.NewTaxEffect()
		walk := &effectWalk{planner{tx: tx, pass: pass}, d, effect}
		return walk.addConcerned()
	})
	return effect, err
}

// isLive is true of a subscription s, with its account a, that may yet be invoiced.
const isLive = `(
	s.status <> 'canceled' AND (s.cancel_at IS NULL OR s.cancel_at >= (SELECT biller_now()::date))
	OR a.due_at IS NOT NULL
	OR a.hold IS NOT NULL
)`

// effectWalk forecasts subscriptions a page at a time.
type effectWalk struct {
	pages  planner // it only loads them
	taxes  *taxDifference
	effect *billing.TaxEffect
}

// concerned says which customers and currencies the changes reach. The empty country stands for an unknown one.
func (d *taxDifference) concerned() (everyone bool, countries, currencies pq.StringArray) {
	was, is := d.before.Seller, d.after.Seller
	everyone = was == nil || was.Country != is.Country || was.Region != is.Region || was.Currency != is.Currency
	for _, rate := range d.rates {
		everyone = everyone || rate.Country == is.Country // other countries fall back on it
		countries = append(countries, rate.Country, "")
	}
	for _, rate := range d.exchangeRates {
		currencies = append(currencies, string(rate.Currency))
	}
	return everyone, countries, currencies
}

// addConcerned passes over the subscriptions whose price includes tax and is in the seller's currency: no rate can
// change their charge, or hold them.
func (w *effectWalk) addConcerned() error {
	everyone, countries, currencies := w.taxes.concerned()
	if !everyone && countries == nil && currencies == nil {
		return nil
	}
	home := w.taxes.after.Seller.Currency
	if was := w.taxes.before.Seller; was != nil && was.Currency != home {
		home = ""
	}
	if _, err := w.pages.tx.Exec(`SELECT ` + table.ByKey); err != nil {
		return err
	}
	for after := ""; ; {
		var ids []string
		err := w.pages.tx.Select(&ids, `
			SELECT s.id
			FROM subscriptions s
			JOIN accounts a ON a.id = s.id
			WHERE s.id > $1 AND `+isLive+`
				AND (
					NOT s.tax_included
					OR s.currency <> $2::text
					OR (SELECT bool_or(NOT tax_included) FROM terms t WHERE t.id = s.id)
					OR (
						SELECT bool_or(patch::jsonb ->> 'tax_included' = 'false')
						FROM scheduled_changes
						WHERE account_id = s.id AND ended_at IS NULL
					)
				)
				AND (
					$3
					OR s.currency = ANY ($4::text[])
					OR coalesce((SELECT country FROM customers c WHERE c.id = s.customer), '') = ANY ($5::text[])
				)
			ORDER BY s.id
			LIMIT $6`, after, home, everyone, currencies, countries, table.PageSize)
		if err != nil || len(ids) == 0 {
			return err
		}
		if err := w.add(ids); err != nil {
			return err
		}
		after = ids[len(ids)-1]
	}
}

// add goes around an account that cannot be loaded, so that one damaged row does not keep a rate from being applied.
func (w *effectWalk) add(ids []string) error {
	accounts, err := w.pages.load(`WHERE a.id = ANY ($1) ORDER BY a.id`, pq.StringArray(ids))
	switch {
	case err == nil:
		return w.forecast(accounts)
	case !isAboutRows(err):
		return err
	case len(ids) == 1:
		w.effect.Unreadable++
		return nil
	}
	for half := range halves(ids) {
		if err := w.add(half); err != nil {
			return err
		}
	}
	return nil
}

func (w *effectWalk) forecast(accounts []*Account) (err error) {
	if err := ReadMeters(w.pages.tx, accounts, true); err != nil {
		return err
	}
	taxes := billing.Taxes{TaxRules: w.taxes.after, Buyers: accounts[0].Taxes.Buyers}
	if w.taxes.before.Seller == nil { // the accounts came without their customers' details
		var customers []string
		for _, a := range accounts {
			customers = append(customers, a.Customer)
		}
		taxes.Buyers, err = readBuyers(w.pages.tx, customers)
		if err != nil {
			return err
		}
	}
	for _, a := range accounts {
		a.Taxes = taxes
		err := catchPanic(func() error {
			w.effect.Add(&a.Account, &w.taxes.before)
			return nil
		})
		if err != nil {
			w.effect.Unreadable++
		}
	}
	return nil
}
