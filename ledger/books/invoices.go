package books

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/ledger/internal/table"
)

// InvoiceFilter narrows a listing. An empty field takes all, and one with several values takes any of them.
type InvoiceFilter struct {
	Customers, Subscriptions []string
	States                   []collect.State
	Overdue                  bool             // only those that wait for a transfer past their due date
	After                    *billing.Invoice // only those that are listed after it
	Limit                    int

	// ByID lists them by account and name. No index has the order of age, so that sorts all that the filter takes.
	ByID bool
}

// order returns the columns that the invoices are listed by, and a condition on those that follow filter.After.
// The condition's parameters begin at $7.
func (f *InvoiceFilter) order() (columns, follows string, args []any) {
	after := cmp.Or(f.After, &billing.Invoice{})
	args = []any{after.AccountID, after.Name, after.Revision}
	if f.ByID {
		columns = `i.account_id, i.name, i.revision`
		return columns, `(i.account_id, i.name) >= ($7, $8) AND (` + columns + `) > ($7, $8, $9)`, args
	}
	columns = `i.issued_at, i.due_on, i.account_id, i.name, i.revision`
	follows = `$10::timestamptz IS NULL OR (` + columns + `) > ($10, nullif($11, '')::date, $7, $8, $9)`
	return columns, follows, append(args, nullIfZero(after.IssuedAt), after.DueOn.String())
}

// onlyOpen reports whether no closed invoice can pass. The open ones have an index of their own.
func (f *InvoiceFilter) onlyOpen() bool {
	return f.Overdue || len(f.States) > 0 && !slices.ContainsFunc(f.States, collect.State.Closed)
}

// Invoices visits invoices with their lines, oldest first or by ID, a page at a time.
func (b Books) Invoices(ctx context.Context, filter InvoiceFilter, visit func([]*billing.Invoice) error) error {
	order, follows, afterArgs := filter.order()
	args := append([]any{
		pq.StringArray(filter.Subscriptions), pq.Array(filter.States), pq.StringArray(filter.Customers),
		filter.Limit, filter.onlyOpen(), sql.NullString{String: b.today().String(), Valid: filter.Overdue},
	}, afterArgs...)
	return b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		// Only the rows' addresses are sorted: whole rows would take several times as long.
		_, err := tx.Exec(`
			DECLARE listed NO SCROLL CURSOR FOR
			SELECT `+table.Invoices.SelectFrom("i", nil)+`
			FROM (
				SELECT ctid
				FROM invoices i
				WHERE ($1::text[] IS NULL OR account_id = ANY ($1))
					AND ($2::text[] IS NULL OR state = ANY ($2))
					AND (
						$3::text[] IS NULL
						OR customer = ANY ($3) AND account_id = ANY (ARRAY(`+accountsOfCustomers+`))
					)
					AND (NOT $5 OR closed_at IS NULL)
					AND (`+follows+`)
					AND ($6::date IS NULL OR pay_by < $6)
				ORDER BY `+order+`
				LIMIT $4
			) found,
				LATERAL (SELECT * FROM invoices WHERE ctid = found.ctid OFFSET 0) i`, args...)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
			return err
		}
		for {
			var page []*billing.Invoice
			err := tx.Select(&page, fmt.Sprintf(`FETCH %d FROM listed`, table.PageSize))
			if err != nil || len(page) == 0 {
				return err
			}
			if err := loadLinesOf(tx, page); err != nil {
				return err
			}
			if err := visit(page); err != nil {
				return err
			}
		}
	})
}

// accountsOfCustomers selects the accounts that the customers $3 have, or have had.
const accountsOfCustomers = `
	SELECT id::text
	FROM subscriptions
	WHERE customer = ANY ($3)
	UNION
	SELECT id
	FROM accounts
	WHERE customer = ANY ($3)
	UNION
	SELECT id
	FROM terms
	WHERE customer = ANY ($3)`

func loadLinesOf(tx *sqlx.Tx, invoices []*billing.Invoice) error {
	type placedLine struct {
		billing.Line
		Position int `db:"position"`
	}
	var accounts, names pq.StringArray
	var revisions pq.Int64Array
	for _, inv := range invoices {
		accounts = append(accounts, inv.AccountID)
		names = append(names, inv.Name)
		revisions = append(revisions, int64(inv.Revision))
	}
	lines, err := table.SelectFor[placedLine](tx, accounts, `
		SELECT `+table.Lines.SelectFrom("l", nil)+`, position
		FROM unnest($1::text[], $2::text[], $3::int[]) WITH ORDINALITY AS i (account, name, revision, position)
		JOIN lines l ON (l.account_id, l.invoice_name, l.invoice_revision) = (i.account, i.name, i.revision)
		ORDER BY l.kind NOT IN ('price', 'discount'), l.number`, names, revisions)
	for _, l := range lines {
		inv := invoices[l.Position-1]
		inv.Lines = append(inv.Lines, &l.Line)
	}
	if err != nil {
		return err
	}
	return loadCorrectionsOf(tx, invoices, accounts)
}

// loadCorrectionsOf gives invoices their credit notes and their refunds.
func loadCorrectionsOf(tx *sqlx.Tx, invoices []*billing.Invoice, accounts []string) error {
	// An export has an invoice once more for each of its credit notes.
	byID := map[string][]*billing.Invoice{}
	for _, inv := range invoices {
		byID[inv.ID()] = append(byID[inv.ID()], inv)
		byID[inv.IntentID] = append(byID[inv.IntentID], inv)
	}
	notes, err := table.SelectFor[billing.CreditNote](tx, accounts, `
		SELECT `+table.CreditNotes.SelectFrom("n", nil)+` FROM credit_notes n WHERE account_id = ANY ($1) ORDER BY position`)
	if err != nil {
		return err
	}
	for _, n := range notes {
		for _, inv := range byID[billing.InvoiceID(n.AccountID, n.InvoiceName, n.InvoiceRevision)] {
			inv.CreditNotes = append(inv.CreditNotes, n)
		}
	}
	refunds, err := table.SelectFor[billing.Refund](tx, accounts, `
		SELECT `+table.Refunds.SelectFrom("r", nil)+` FROM refunds r WHERE account_id = ANY ($1) ORDER BY created_at`)
	for _, r := range refunds {
		for _, inv := range byID[r.IntentID] {
			inv.Refunds = append(inv.Refunds, r)
		}
	}
	return err
}

// InvoiceDetail is an invoice with its lines, and what has happened to it over all its revisions.
type InvoiceDetail struct {
	*billing.Invoice
	Events []Entry
}

// invoiceIDPattern splits what billing.InvoiceID wrote.
var invoiceIDPattern = regexp.MustCompile(`^(?s)(.+):([^:.]+)(?:\.([0-9]{1,9}))?$`)

func selectInvoice(tx *sqlx.Tx, id string) (found []*billing.Invoice, err error) {
	selection := `SELECT ` + table.Invoices.SelectFrom("i", nil) + ` FROM invoices i `
	parts := invoiceIDPattern.FindStringSubmatch(id)
	if parts == nil {
		err = tx.Select(&found, selection+`WHERE number = $1`, id)
		return found, err
	}
	revision, _ := strconv.Atoi(parts[3])
	err = tx.Select(&found, selection+`
		WHERE account_id = ANY (ARRAY(SELECT id FROM accounts WHERE customer = $1) || $1::text)
			AND name = $2
			AND revision = $3`,
		parts[1], parts[2], max(revision, 1))
	return found, err
}

// Invoice finds an invoice by its ID or its number.
func (b Books) Invoice(ctx context.Context, id string) (detail InvoiceDetail, err error) {
	unknown := billing.RefuseAs(billing.ErrNotFound,
		"there is no invoice %q: `biller invoice list` gives their IDs and numbers", id)
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		found, err := selectInvoice(tx, id)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return unknown
		}
		detail.Invoice = found[0]
		if err := loadLinesOf(tx, found); err != nil {
			return err
		}
		detail.Events, err = selectEntries(tx, `
			WHERE e.subscription_id = $1 AND e.period_start = nullif($2, '')::date
				OR e.period_start IS NULL AND e.invoice_id >= $3 AND e.invoice_id < $3 || '/'
			ORDER BY e.id`,
			billing.OwnerOf(detail.AccountID), detail.Start.String(),
			billing.InvoiceID(detail.AccountID, detail.Name, 1))
		return err
	})
	return detail, err
}
