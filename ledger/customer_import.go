package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/jmoiron/sqlx"

	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// CustomerRow is a row of a file. One that could not be read has only its Problems.
type CustomerRow struct {
	Line     int
	ID       string
	Patch    pricing.BuyerPatch
	Problems []ImportProblem
}

// CustomerImportResult says what an import of customers did, or would do. It has no detail of any.
type CustomerImportResult struct {
	Added          int            `json:"added"`
	Changed        int            `json:"changed"`
	Unchanged      int            `json:"unchanged"`
	ChangedColumns map[string]int `json:"changed_columns"` // how many of the changed rows change each
}

// ImportCustomers adds and updates customers, all or none. A refusal is an *ImportRefusedError, whose problems have no
// values. A dry run locks no customer.
func (l *Ledger) ImportCustomers(
	ctx context.Context, rows iter.Seq2[CustomerRow, error], dryRun bool,
) (*CustomerImportResult, error) {
	result := &CustomerImportResult{ChangedColumns: map[string]int{}}
	err := l.write(ctx, func(tx *sqlx.Tx) error {
		im := &customerImport{tx: tx, dryRun: dryRun, result: result}
		if err := im.run(rows); err != nil {
			return err
		}
		if len(im.problems) > 0 {
			slices.SortStableFunc(im.problems, func(a, b ImportProblem) int { return cmp.Compare(a.Line, b.Line) })
			return &ImportRefusedError{im.problems[:min(len(im.problems), MaxImportProblems)]}
		}
		if dryRun {
			return errDryRun
		}
		return nil
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return nil, err
	}
	return result, nil
}

// customerImport is a file on its way into customers, a page at a time.
type customerImport struct {
	tx       *sqlx.Tx
	dryRun   bool
	rules    customerRules
	problems []ImportProblem
	result   *CustomerImportResult
}

func (im *customerImport) run(rows iter.Seq2[CustomerRow, error]) error {
	if err := im.begin(); err != nil {
		return err
	}
	page := make([]CustomerRow, 0, table.PageSize)
	for row, err := range rows {
		if err != nil {
			return err
		}
		if im.admits(&row) {
			page = append(page, row)
		}
		if len(im.problems) >= MaxImportProblems {
			break
		}
		if len(page) < table.PageSize {
			continue
		}
		if err := im.take(page); err != nil {
			return err
		}
		page = page[:0]
	}
	return im.take(page)
}

// begin waits for any other import of customers, since two would lock the same rows in different orders.
func (im *customerImport) begin() (err error) {
	_, err = im.tx.Exec(`
		SELECT pg_advisory_xact_lock(hashtext('biller customer import')), ` + table.ByKey + `;
		CREATE TEMPORARY TABLE imported_customers (id text COLLATE "C" PRIMARY KEY, line integer, digest text)
			ON COMMIT DROP`)
	if err != nil {
		return err
	}
	im.rules, err = readCustomerRules(im.tx)
	return err
}

func (im *customerImport) admits(row *CustomerRow) bool {
	if row.Problems != nil {
		im.problems = append(im.problems, row.Problems...)
		return false
	}
	problems := checkSendable(row.ID, &row.Patch)
	im.refuse(row.Line, problems)
	return problems == nil
}

func (im *customerImport) refuse(line int, problems []pricing.FieldError) {
	for _, p := range problems {
		im.problems = append(im.problems, ImportProblem{Line: line, Column: p.Column, Reason: p.Problem})
	}
}

// take judges a page, and writes it unless the file is already known to be refused.
func (im *customerImport) take(page []CustomerRow) error {
	page, err := im.dropRepeats(page)
	if err != nil || len(page) == 0 {
		return err
	}
	var ids []string
	for _, row := range page {
		ids = append(ids, row.ID)
	}
	stored, err := readCustomers(im.tx, ids, !im.dryRun)
	if err != nil {
		return err
	}
	var wanted []Customer
	for _, row := range page {
		wanted = append(wanted, Customer{row.ID, row.Patch.Over(stored[row.ID])})
	}
	judged, err := im.rules.judge(im.tx, wanted)
	if err != nil {
		return err
	}
	for i := range judged {
		im.refuse(page[i].Line, judged[i].problems())
	}
	added, changed := im.result.count(judged, stored)
	if im.dryRun || len(im.problems) > 0 {
		return nil
	}
	if err := insertCustomers(im.tx, added); err != nil {
		return err
	}
	return updateCustomers(im.tx, changed)
}

// count returns the customers that have to be written.
func (r *CustomerImportResult) count(
	judged []judgedCustomer, stored map[string]pricing.Buyer,
) (added, changed []Customer) {
	for _, c := range judged {
		before, exists := stored[c.ID]
		switch {
		case !exists:
			r.Added++
			added = append(added, c.Customer)
		case before == c.Buyer:
			r.Unchanged++
		default:
			r.Changed++
			changed = append(changed, c.Customer)
			for _, column := range before.ChangedColumns(&c.Buyer) {
				r.ChangedColumns[column]++
			}
		}
	}
	return added, changed
}

// firstRow is where a file first names a customer, and a digest of what it says there.
type firstRow struct {
	ID     string `db:"id"`
	Line   int    `db:"line"`
	Digest string `db:"digest"`
}

var firstRowColumns = table.ColumnsOf[firstRow]()

// dropRepeats keeps each customer's first row in the file, and refuses a later one that says something else.
// The IDs of earlier pages are kept in the database, so that memory does not grow with the file.
func (im *customerImport) dropRepeats(page []CustomerRow) (kept []CustomerRow, err error) {
	var ids []string
	for _, row := range page {
		ids = append(ids, row.ID)
	}
	earlier, err := table.SelectFor[firstRow](im.tx, ids, `SELECT * FROM imported_customers WHERE id = ANY ($1)`)
	if err != nil {
		return nil, err
	}
	seen := map[string]*firstRow{}
	for _, first := range earlier {
		seen[first.ID] = first
	}
	var firsts []*firstRow
	for _, row := range page {
		this := &firstRow{row.ID, row.Line, digestOfPatch(&row.Patch)}
		switch first := seen[row.ID]; {
		case first == nil:
			seen[row.ID] = this
			firsts = append(firsts, this)
			kept = append(kept, row)
		case first.Digest != this.Digest:
			reason := fmt.Sprintf("is also on line %d, with other details: keep one of the rows", first.Line)
			im.problems = append(im.problems, ImportProblem{Line: row.Line, Column: "id", Reason: reason})
		}
	}
	return kept, firstRowColumns.Insert(im.tx, "imported_customers", "", firsts)
}

func digestOfPatch(patch *pricing.BuyerPatch) string {
	encoded, _ := json.Marshal(patch) // it is plain text
	digest := sha256.Sum256(encoded)
	return hex.EncodeToString(digest[:16])
}
