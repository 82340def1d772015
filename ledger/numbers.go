package ledger

import (
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
)

// A commit that numbers documents holds this lock shared, and one that ends a halt holds it alone. So no document
// can be left without a number by seeing a halt that is ending.
const numberingLock = `hashtext('biller numbers')`

// unnumbered is a document that is to get a number.
type unnumbered struct {
	number   *string
	issuedOn calendar.Date
}

// number gives the new documents their numbers, in the transaction that stores them. It is called for each attempt
// at that, since the numbers of one that failed have gone back.
//
// Nothing is numbered during a halt, nor in a commit that finds lost rows: a restore may have lost numbers.
func (c *changes) number(tx *sqlx.Tx) error {
	if err := c.dropTakenNumbers(tx); err != nil {
		return err
	}
	var documents []unnumbered
	for _, inv := range c.invoices.added {
		if inv.IsDocument() && !inv.KeepsNumber {
			inv.Number = ""
			documents = append(documents, unnumbered{&inv.Number, inv.IssuedOn})
		}
	}
	for _, note := range c.creditNotes {
		if note.IssuedOn != 0 {
			note.Number = ""
			documents = append(documents, unnumbered{&note.Number, note.IssuedOn})
		}
	}
	if len(documents) == 0 {
		return nil
	}
	halted, err := isHaltedForNumbers(tx)
	if err == nil && !halted && len(c.adopted) == 0 {
		err = takeNumbers(tx, documents)
	}
	if err != nil {
		return err
	}
	for _, a := range c.accounts {
		if a.Step.Verb == collect.Create {
			a.Step.Metadata.Number = a.Step.Invoice.Number
		}
	}
	return nil
}

func isHaltedForNumbers(tx *sqlx.Tx) (bool, error) {
	if _, err := tx.Exec(`SELECT pg_advisory_xact_lock_shared(` + numberingLock + `)`); err != nil {
		return false, err
	}
	state, err := ReadState(tx)
	return state.Halted(), err
}

// takeNumbers numbers documents in their order within each year.
func takeNumbers(tx *sqlx.Tx, documents []unnumbered) error {
	year := func(d unnumbered) int { return d.issuedOn.UTC().Year() }
	slices.SortStableFunc(documents, func(a, b unnumbered) int { return year(a) - year(b) })
	for len(documents) > 0 {
		n := 1
		for n < len(documents) && year(documents[n]) == year(documents[0]) {
			n++
		}
		var numbers []string
		if err := tx.Select(&numbers, `SELECT take_numbers($1, $2)`, documents[0].issuedOn.String(), n); err != nil {
			return err
		}
		for i, number := range numbers {
			*documents[i].number = number
		}
		documents = documents[n:]
	}
	return nil
}

// dropTakenNumbers is for a ledger that went on numbering after a restore that nobody had noticed. An adopted invoice
// whose number another document has got meanwhile gets a new one.
func (c *changes) dropTakenNumbers(tx *sqlx.Tx) error {
	var adopted []*billing.Invoice
	var numbers, taken pq.StringArray
	for _, a := range c.accounts {
		for _, inv := range a.Invoices {
			if inv.KeepsNumber {
				adopted = append(adopted, inv)
				numbers = append(numbers, inv.Number)
			}
		}
	}
	if len(adopted) == 0 {
		return nil
	}
	err := tx.Get(&taken, `
		SELECT ARRAY(
			SELECT number FROM invoices WHERE number = ANY ($1)
			UNION ALL
			SELECT number FROM credit_notes WHERE number = ANY ($1)
		)`, numbers)
	for _, inv := range adopted {
		if slices.Contains(taken, inv.Number) {
			inv.Number = ""
		}
		taken = append(taken, inv.Number)
	}
	return err
}

// beginSeries has the rest of the year's documents numbered in a new series. It is named by the database's own
// clock, which a rehearsal cannot set back. Two days allow for the zone of the books.
func beginSeries(tx *sqlx.Tx) error {
	_, err := tx.Exec(`
		UPDATE ledger
		SET restored_series = to_char(clock_timestamp(), 'YYYYMMDD"T"HH24MISSMS'),
			restored_in = extract(year FROM biller_now() + interval '2 days'),
			restored_at = biller_now()`)
	return err
}

// numberWaiting numbers, in their order, the documents that were issued during a halt. A run that has one of their
// accounts starts again, so that no intent is made without its number.
func numberWaiting(tx *sqlx.Tx) error {
	_, err := tx.Exec(`
		WITH waiting AS MATERIALIZED (
			SELECT *, row_number() OVER (PARTITION BY year ORDER BY issued_at, position, account_id, name, revision) AS place
			FROM (
				SELECT account_id, name, revision, 0 AS position, issued_at, date_trunc('year', issued_on)::date AS year
				FROM invoices
				WHERE issued_on IS NOT NULL AND number IS NULL
				UNION ALL
				SELECT account_id, invoice_name, invoice_revision, position, issued_at, date_trunc('year', issued_on)::date
				FROM credit_notes
				WHERE issued_on IS NOT NULL AND number IS NULL
			) documents
		),
		numbered AS MATERIALIZED (
			SELECT waiting.*, taken.number
			FROM (SELECT year, count(*)::integer AS n FROM waiting GROUP BY 1 ORDER BY 1) years
			CROSS JOIN take_numbers(years.year, years.n) WITH ORDINALITY AS taken (number, place)
			JOIN waiting ON (waiting.year, waiting.place) = (years.year, taken.place)
		),
		invoices_numbered AS (
			UPDATE invoices i
			SET number = n.number
			FROM numbered n
			WHERE n.position = 0 AND (i.account_id, i.name, i.revision) = (n.account_id, n.name, n.revision)
		),
		credit_notes_numbered AS (
			UPDATE credit_notes c
			SET number = n.number
			FROM numbered n
			WHERE (c.account_id, c.invoice_name, c.invoice_revision, c.position)
				= (n.account_id, n.name, n.revision, n.position)
		)
		UPDATE accounts SET version = version + 1, claimed_by = NULL WHERE id IN (SELECT account_id FROM waiting)`)
	return err
}
