package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// CustomerChange is what an edit did to a customer, or would do.
type CustomerChange struct {
	Customer Customer `json:"customer"` // as it is afterwards
	Added    bool     `json:"added"`    // the table of customers did not have it
	Columns  []string `json:"changed_columns"`

	TaxBefore pricing.BuyerTax `json:"tax_before"`
	Tax       pricing.BuyerTax `json:"tax"`
	// LiveSubscriptions counts those that may yet be invoiced.
	LiveSubscriptions int `json:"live_subscriptions"`
}

// CustomerEditOptions say on which day of the books tax is explained, and whether to keep the result.
type CustomerEditOptions struct {
	Today  calendar.Date
	DryRun bool
}

// SetCustomer changes the details that a patch names, and adds the customer if need be. It is safe to repeat.
func (l *Ledger) SetCustomer(
	ctx context.Context, id string, patch pricing.BuyerPatch, options CustomerEditOptions,
) (*CustomerChange, error) {
	if problems := checkSendable(id, &patch); problems != nil {
		return nil, billing.Refuse("%w", &CustomerRefusedError{problems})
	}
	set := func(e *customerEdit) (pricing.Buyer, error) { return patch.Over(e.stored), nil }
	change, err := l.editCustomer(ctx, id, options, set)
	if errors.Is(err, errCustomerAddedMeanwhile) { // now there is a row to lock
		return l.editCustomer(ctx, id, options, set)
	}
	return change, err
}

// EraseCustomer clears a customer's details. While the customer may yet be invoiced, it keeps those that
// pricing.TaxRules.KeptWhileBilled names. Issued documents keep their own copy.
func (l *Ledger) EraseCustomer(ctx context.Context, id string, options CustomerEditOptions) (*CustomerChange, error) {
	if err := CheckCustomerID(id); err != nil {
		return nil, err
	}
	change, err := l.editCustomer(ctx, id, options, func(e *customerEdit) (kept pricing.Buyer, err error) {
		if !e.exists && e.subscriptions.All == 0 {
			return kept, billing.RefuseAs(billing.ErrNotFound, "there is no customer %q", id)
		}
		if e.subscriptions.Live > 0 {
			kept = e.taxes.KeptWhileBilled(&e.stored)
		}
		_, err = e.tx.Exec(`SELECT set_config('biller.erasing', 'on', true)`) // it names the event
		return kept, err
	})
	if err != nil {
		return nil, err
	}
	if change.Customer.Country != "" { // it may have been taken from the tax ID, and was not erased
		change.Columns = slices.DeleteFunc(change.Columns, func(column string) bool { return column == "country" })
	}
	return change, nil
}

// CheckCustomerID refuses what cannot be an ID. It does not quote it, since it may be a name or an address.
func CheckCustomerID(id string) error {
	if !isCustomerID(id) {
		return billing.Refuse("the ID %s", mustBeCustomerID)
	}
	return nil
}

// customerEdit is a customer as an edit finds it.
type customerEdit struct {
	tx            *sqlx.Tx
	stored        pricing.Buyer
	exists        bool
	taxes         pricing.TaxRules
	subscriptions struct{ All, Live int }
}

func (l *Ledger) editCustomer(
	ctx context.Context, id string, options CustomerEditOptions, edit func(*customerEdit) (pricing.Buyer, error),
) (change *CustomerChange, err error) {
	transact := l.writeIdempotent
	if options.DryRun {
		transact = l.Read
	}
	err = transact(ctx, func(tx *sqlx.Tx) error {
		e, err := beginCustomerEdit(tx, id, options.DryRun)
		if err != nil {
			return err
		}
		wanted, err := edit(e)
		if err != nil {
			return err
		}
		change, err = e.judge(Customer{id, wanted}, options.Today)
		switch {
		case err != nil || options.DryRun:
			return err
		case change.Added:
			return insertCustomers(tx, []Customer{change.Customer})
		case len(change.Columns) > 0:
			return updateCustomers(tx, []Customer{change.Customer})
		}
		return nil
	})
	return change, err
}

func beginCustomerEdit(tx *sqlx.Tx, id string, dryRun bool) (*customerEdit, error) {
	e := &customerEdit{tx: tx}
	stored, err := readCustomers(tx, []string{id}, !dryRun)
	if err != nil {
		return nil, err
	}
	e.stored, e.exists = stored[id]
	e.taxes, err = ReadRulesInForce(tx)
	if err != nil {
		return nil, err
	}
	return e, tx.Get(&e.subscriptions, `
		SELECT count(*) AS "all", count(*) FILTER (WHERE `+isLive+`) AS live
		FROM subscriptions s
		JOIN accounts a ON a.id = s.id
		WHERE s.customer = $1`, id)
}

// ReadRulesInForce returns the seller and the rates as a run has them, within a transaction of Read.
func ReadRulesInForce(tx *sqlx.Tx) (pricing.TaxRules, error) {
	taxes, err := readSeller(tx)
	if err == nil {
		err = readRates(tx, &taxes.TaxRules)
	}
	return taxes.TaxRules, err
}

func (e *customerEdit) judge(wanted Customer, today calendar.Date) (*CustomerChange, error) {
	rules, err := readCustomerRules(e.tx)
	if err != nil {
		return nil, err
	}
	judged, err := rules.judge(e.tx, []Customer{wanted})
	if err != nil {
		return nil, err
	}
	after := &judged[0]
	if problems := after.problems(); problems != nil {
		return nil, billing.Refuse("%w", &CustomerRefusedError{problems})
	}
	columns := e.stored.ChangedColumns(&after.Buyer)
	return &CustomerChange{
		Customer: after.Customer, Added: !e.exists && len(columns) > 0, Columns: columns,
		TaxBefore: e.taxes.Explain(&e.stored, today), Tax: e.taxes.Explain(&after.Buyer, today),
		LiveSubscriptions: e.subscriptions.Live,
	}, nil
}

// readCustomers has an entry for each customer that has a row, even an empty one.
func readCustomers(tx *sqlx.Tx, ids []string, lock bool) (map[string]pricing.Buyer, error) {
	query := `SELECT id, ` + table.Buyers.SelectFrom("c", nil) + ` FROM customers c WHERE id = ANY ($1::text[])`
	if lock {
		query += ` ORDER BY c.id FOR NO KEY UPDATE`
	}
	rows, err := table.SelectFor[Customer](tx, ids, query)
	stored := make(map[string]pricing.Buyer, len(rows))
	for _, row := range rows {
		stored[row.ID] = row.Buyer
	}
	return stored, err
}

var errCustomerAddedMeanwhile = errors.New("someone else added a customer at the same time, " +
	"so nothing was changed: try again")

func insertCustomers(tx *sqlx.Tx, customers []Customer) error {
	if len(customers) == 0 {
		return nil
	}
	_, err := tx.Exec(`
		INSERT INTO customers (id, created_at, `+table.Buyers.List()+`)
		SELECT id, (SELECT biller_now()), `+table.Buyers.List()+`
		FROM jsonb_populate_recordset(NULL::customers, $1::jsonb)`, customersAsJSON(customers))
	if sqlState(err) == "23505" {
		return errCustomerAddedMeanwhile
	}
	return err
}

func updateCustomers(tx *sqlx.Tx, customers []Customer) error {
	if len(customers) == 0 {
		return nil
	}
	_, err := tx.Exec(`
		UPDATE customers c
		SET `+table.Buyers.Assignments()+`
		FROM jsonb_populate_recordset(NULL::customers, $1::jsonb) batch
		WHERE c.id = batch.id`, customersAsJSON(customers))
	return err
}
