package ledger

import (
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// listSection is one kind of entry of a price list, on its way into its table.
type listSection struct {
	kind, table    string
	added, changed billing.EventType

	// fixedInUse are the fields by which an entry was found to fit the subscriptions that have it.
	fixedInUse []string
	// These are SQL for the array of IDs that a row of terms, and a scheduled change, name.
	namedByTerms, namedByPatch string

	wanted  []*definitionRow
	changes []*EntryChange
}

// sectionsOf has the tables in the order in which a run locks them to mark what it has billed.
func sectionsOf(list PriceList) []*listSection {
	prices := &listSection{
		kind: "price", table: "prices", added: billing.PriceAdded, changed: billing.PriceChanged,
		fixedInUse:   []string{"currency", "interval", "interval_count", "meter"},
		namedByTerms: `prices_of(items)`, namedByPatch: `prices_of_patch(patch)`,
	}
	for _, p := range list.Prices {
		prices.wanted = append(prices.wanted, definitionOf(p.ID, &p))
	}
	coupons := &listSection{
		kind: "coupon", table: "coupons", added: billing.CouponAdded, changed: billing.CouponChanged,
		fixedInUse:   []string{"currency"},
		namedByTerms: `ARRAY[coupon::text]`, namedByPatch: `ARRAY[patch::jsonb ->> 'coupon']`,
	}
	for _, c := range list.Coupons {
		coupons.wanted = append(coupons.wanted, definitionOf(c.ID, &c))
	}
	return []*listSection{prices, coupons}
}

// compare finds the entries that are new or differ, and what stands in the way of changing them.
func (s *listSection) compare(tx *sqlx.Tx, locking string) error {
	stored, err := s.readDefinitions(tx)
	if err != nil {
		return err
	}
	for _, row := range s.wanted {
		before, exists := stored[row.ID]
		c := &EntryChange{Kind: s.kind, ID: row.ID, Added: !exists, definition: row.Definition}
		c.Fields = compareFields(before, row.Definition)
		if len(c.Fields) > 0 {
			s.changes = append(s.changes, c)
		}
	}
	if err := s.readBilled(tx, locking); err != nil {
		return err
	}
	return s.countSubscriptions(tx)
}

func (s *listSection) readDefinitions(tx *sqlx.Tx) (map[string]string, error) {
	var ids []string
	for _, row := range s.wanted {
		ids = append(ids, row.ID)
	}
	rows, err := table.SelectFor[definitionRow](tx, ids,
		`SELECT id, definition::text FROM `+s.table+` WHERE id = ANY ($1)`)
	definitions := map[string]string{}
	for _, row := range rows {
		definitions[row.ID] = row.Definition
	}
	return definitions, err
}

// changedWhere returns the changes to existing entries that meet a condition, and their IDs.
func (s *listSection) changedWhere(meets func(*EntryChange) bool) (byID map[string]*EntryChange, ids []string) {
	byID = map[string]*EntryChange{}
	for _, c := range s.changes {
		if !c.Added && meets(c) {
			byID[c.ID] = c
			ids = append(ids, c.ID)
		}
	}
	return byID, ids
}

// readBilled reads the rows that change. Locking them waits for a run that is billing one for the first time.
func (s *listSection) readBilled(tx *sqlx.Tx, locking string) error {
	changes, ids := s.changedWhere(func(*EntryChange) bool { return true })
	rows, err := table.SelectFor[definitionRow](tx, ids,
		`SELECT id, billed FROM `+s.table+` WHERE id = ANY ($1) ORDER BY id `+locking)
	for _, row := range rows {
		changes[row.ID].Billed = row.Billed
	}
	return err
}

// countSubscriptions reads every subscription, so it does so only if an entry that has not been billed changes.
func (s *listSection) countSubscriptions(tx *sqlx.Tx) error {
	type usersRow struct {
		ID      string `db:"id"`
		Count   int    `db:"count"`
		Example string `db:"example"`
	}
	changes, ids := s.changedWhere(func(c *EntryChange) bool { return !c.Billed })
	rows, err := table.SelectFor[usersRow](tx, ids, `
		SELECT entry AS id, count(DISTINCT subscription) AS count, min(subscription) AS example
		FROM (
			SELECT id::text COLLATE "C", unnest(`+s.namedByTerms+`) COLLATE "C" FROM subscriptions
			UNION ALL
			SELECT id::text, unnest(`+s.namedByTerms+`) FROM terms
			UNION ALL
			SELECT account_id, unnest(`+s.namedByPatch+`) FROM scheduled_changes WHERE ended_at IS NULL
		) AS named (subscription, entry)
		WHERE entry = ANY ($1)
		GROUP BY entry`)
	for _, row := range rows {
		changes[row.ID].Subscriptions = row.Count
		changes[row.ID].subscription = row.Example
	}
	return err
}

// problemsOf lists the fields of a change that must stay as they are.
func (s *listSection) problemsOf(c *EntryChange) (problems []ApplyProblem) {
	for _, f := range c.Fields {
		var obstacle string
		switch {
		case c.Billed && f.Field != "name":
			obstacle = "the " + s.kind + " has been billed"
		case c.Subscriptions > 0 && slices.Contains(s.fixedInUse, f.Field):
			obstacle = fmt.Sprintf("the subscription %q has, has had or is about to have it", c.subscription)
		default:
			continue
		}
		reason := fmt.Sprintf("cannot change from %s to %s, since %s: use a new ID", f.Before(), f.After(), obstacle)
		problems = append(problems, ApplyProblem{s.kind, c.ID, f.Field, reason})
	}
	return problems
}
