package ledger

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/pricing"
)

// PriceList is some valid prices, coupons and rates, each with an ID of its own, and perhaps a seller.
type PriceList struct {
	Prices  []pricing.Price
	Coupons []pricing.Coupon
	Taxes   pricing.TaxRules
}

// ApplyResult is the difference between a price list and the ledger's.
type ApplyResult struct {
	Added     int           `json:"added"`
	Changed   int           `json:"changed"`
	Unchanged int           `json:"unchanged"`
	Changes   []EntryChange `json:"changes"`
}

// EntryChange is an entry of a list that is added or changed.
type EntryChange struct {
	Kind   string        `json:"kind"` // "price", "coupon", "seller", "tax_rate" or "exchange_rate"
	ID     string        `json:"id"`
	Added  bool          `json:"added"`
	Billed bool          `json:"billed"`
	Fields []FieldChange `json:"fields"`
	// Subscriptions counts those that have, have had or are about to have an entry that has not been billed.
	Subscriptions int `json:"subscriptions"`

	definition   string
	subscription string // one of those that are counted
}

// ApplyProblem is a change that a field may not have.
type ApplyProblem struct{ Kind, ID, Field, Reason string }

// ApplyRefusedError lists why nothing was applied. It comes inside a billing.Refusal.
type ApplyRefusedError struct{ Problems []ApplyProblem }

func (e *ApplyRefusedError) Error() string {
	p := e.Problems[0]
	return fmt.Sprintf("nothing was applied: %s %s: %s %s", p.Kind, p.ID, p.Field, p.Reason)
}

// Apply adds and updates the entries of a list, all or nothing. It leaves alone those that the list omits.
func (r *Run) Apply(ctx context.Context, list PriceList) (result *ApplyResult, err error) {
	err = r.commit(ctx, func(tx *sqlx.Tx) error {
		// Writers of subscriptions take this lock shared, so none takes up a price while it is being changed.
		if _, err := tx.Exec(`SELECT pg_advisory_xact_lock(hashtext('biller catalog'))`); err != nil {
			return err
		}
		sections := sectionsOf(list)
		taxes, err := compareTaxes(tx, list.Taxes)
		if err != nil {
			return err
		}
		result, err = compareSections(tx, taxes, sections, `FOR UPDATE`)
		if err != nil {
			return err
		}
		if err := taxes.write(tx); err != nil {
			return err
		}
		for _, s := range sections {
			if err := s.write(tx); err != nil {
				return err
			}
		}
		return nil
	})
	return result, err
}

// PlanApply returns what Apply would do, or refuse. It writes nothing and takes no lock.
func (l *Ledger) PlanApply(ctx context.Context, list PriceList) (result *ApplyResult, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		taxes, err := compareTaxes(tx, list.Taxes)
		if err != nil {
			return err
		}
		result, err = compareSections(tx, taxes, sectionsOf(list), "")
		return err
	})
	return result, err
}

// compareSections finds the changes of each section, and refuses them all if any may not be made.
func compareSections(
	tx *sqlx.Tx, taxes *taxDifference, sections []*listSection, locking string,
) (*ApplyResult, error) {
	result := &ApplyResult{Changes: []EntryChange{}, Unchanged: taxes.unchanged}
	for _, c := range taxes.changes {
		result.add(c)
	}
	problems := taxes.problems
	for _, s := range sections {
		if err := s.compare(tx, locking); err != nil {
			return nil, fmt.Errorf("compare the %s: %w", s.table, err)
		}
		result.Unchanged += len(s.wanted) - len(s.changes)
		for _, c := range s.changes {
			result.add(c)
			problems = append(problems, s.problemsOf(c)...)
		}
	}
	if len(problems) > 0 {
		return nil, billing.Refuse("%w", &ApplyRefusedError{problems})
	}
	return result, nil
}

func (r *ApplyResult) add(c *EntryChange) {
	r.Changes = append(r.Changes, *c)
	if c.Added {
		r.Added++
	} else {
		r.Changed++
	}
}

// write stores the section's changes, each with its event. An event takes its author and reason from the run.
func (s *listSection) write(tx *sqlx.Tx) error {
	if len(s.changes) == 0 {
		return nil
	}
	var ids, definitions, types, differences pq.StringArray
	for _, c := range s.changes {
		eventType := s.changed
		if c.Added {
			eventType = s.added
		}
		ids = append(ids, c.ID)
		definitions = append(definitions, c.definition)
		types = append(types, string(eventType))
		differences = append(differences, eventChanges(c.Fields))
	}
	_, err := tx.Exec(`
		WITH batch AS (
			SELECT *
			FROM unnest($1::text[], $2::jsonb[], $3::text[], $4::jsonb[])
				WITH ORDINALITY AS b (id, definition, type, changes, place)
		),
		stored AS (
			INSERT INTO `+s.table+` (id, definition)
			SELECT id, definition FROM batch
			ON CONFLICT (id) DO UPDATE SET definition = excluded.definition
		)
		INSERT INTO events (type, at, code, changes)
		SELECT type, biller_now(), id, changes FROM batch ORDER BY place`,
		ids, definitions, types, differences)
	return err
}

// eventChanges writes a difference as the events of a subscription have theirs: {"name": {"from": …, "to": …}}.
func eventChanges(fields []FieldChange) string {
	byName := map[string]ValueChange{}
	for _, f := range fields {
		byName[f.Field] = f.ValueChange
	}
	encoded, _ := json.Marshal(byName) // its values were read from JSON
	return string(encoded)
}
