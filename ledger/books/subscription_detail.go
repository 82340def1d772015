package books

import (
	"context"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/ledger"
)

// SubscriptionDetail is all that the ledger knows of one subscription.
type SubscriptionDetail struct {
	Listed  Listed
	Account *billing.Account // with its whole history; it is never saved
	Events  []Entry
	Sought  string // the name of the invoice whose charge or intent it was found by, if it was
}

// lookups find the accounts that an ID belongs to, cheapest first. Those with kinds scan a table, since more
// indexes on Stripe's IDs would slow every charge, and so run only for an ID that has one of those prefixes.
var lookups = []struct {
	kinds []string
	query string
}{
	{nil, `SELECT id, '' FROM subscriptions WHERE id = $1::text`},
	{nil, `SELECT id, '' FROM subscriptions WHERE customer = $1::text ORDER BY id`},
	{nil, `SELECT id, '' FROM accounts WHERE customer = $1::text`},
	{nil, `SELECT account_id, name FROM invoices WHERE charge_id = $1`},
	{nil, `
		SELECT account_id, invoice_name
		FROM unlinked_intents
		WHERE id = $1 AND EXISTS (SELECT FROM accounts WHERE id = account_id)`},
	{[]string{"pi", "ch", "py"}, `
		SELECT account_id, name
		FROM invoices
		WHERE closed_at IS NULL AND $1 IN (intent_id, last_charge)
		LIMIT 1`},
	{[]string{"pi"}, `SELECT account_id, name FROM invoices WHERE intent_id = $1 LIMIT 1`},
	{[]string{"ch", "py"}, `
		SELECT subscription_id, coalesce(period_start::text, '')
		FROM events
		WHERE charge_id = $1 AND subscription_id IS NOT NULL
		LIMIT 1`},
	{[]string{"cus"}, `SELECT DISTINCT account_id, '' FROM invoices WHERE customer = $1 ORDER BY 1`},
}

type match struct {
	Account string `db:"account"`
	Invoice string `db:"invoice"`
}

// SubscriptionDetails returns the subscriptions that the ID of a subscription, customer, charge or intent leads to.
// Each has begun the pass, with the usage so far.
func (b Books) SubscriptionDetails(
	ctx context.Context, id string, pass *billing.Pass,
) (details []*SubscriptionDetail, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		matches, err := lookUp(tx, id)
		if err != nil {
			return err
		}
		for _, m := range matches {
			d, err := b.subscriptionDetail(tx, m, pass)
			if err != nil {
				return err
			}
			details = append(details, d)
		}
		return nil
	})
	return details, err
}

func lookUp(tx *sqlx.Tx, id string) (matches []match, err error) {
	kind, _, _ := strings.Cut(id, "_")
	for _, lookup := range lookups {
		if lookup.kinds != nil && !slices.Contains(lookup.kinds, kind) {
			continue
		}
		err := tx.Select(&matches, `SELECT * FROM (`+lookup.query+`) AS found (account, invoice)`, id)
		if err != nil || len(matches) > 0 {
			return matches, err
		}
	}
	return nil, billing.Refuse("the ledger knows no subscription, customer, charge or payment intent %q", id)
}

func (b Books) subscriptionDetail(tx *sqlx.Tx, m match, pass *billing.Pass) (*SubscriptionDetail, error) {
	if billing.IsCustomerAccount(m.Account) {
		const text = "that leads to no subscription, only to one-off invoices: see `biller invoice list --customer %s`"
		return nil, billing.Refuse(text, billing.OwnerOf(m.Account))
	}
	listed, err := b.list(tx, ListFilter{IDs: []string{m.Account}}, "", 1)
	if err != nil {
		return nil, err
	}
	accounts, err := ledger.ReadWholeAccounts(tx, m.Account)
	if err != nil {
		return nil, err
	}
	if len(listed) == 0 || len(accounts) == 0 {
		return nil, billing.Refuse("that belongs to the subscription %q, which the ledger does not have", m.Account)
	}
	accounts[0].Begin(pass)
	if err := ledger.ReadMeters(tx, accounts, true); err != nil {
		return nil, err
	}
	events, err := selectEntries(tx, `WHERE e.subscription_id = $1 ORDER BY e.id`, m.Account)
	return &SubscriptionDetail{listed[0], &accounts[0].Account, events, m.Invoice}, err
}
