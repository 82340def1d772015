package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"golang.org/x/sync/errgroup"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// ImportRow is a row of a file.
type ImportRow struct {
	Line int
	ID   string
	// UpdateOnly leaves the row out if its subscription is not known. It is still compared with the other rows.
	UpdateOnly bool
	// Over applies the row to the current terms, and returns the result. current is nil for a new subscription.
	Over func(current *pricing.Terms) (pricing.Terms, []ImportProblem)
}

// ImportOptions switch off the guards against a stale file, and say whether to keep the result.
type ImportOptions struct {
	BillPast        bool
	UndoCancel      bool
	AllowLookalikes bool

	// DryRun rolls the import back, once it has planned this pass over the book that would result.
	DryRun *billing.Pass
}

// ImportProblem is a reason to refuse a file. Line and Column are zero where it concerns no one place.
type ImportProblem struct {
	Line   int
	Column string
	Value  string
	Reason string
}

// MaxImportProblems is how many problems an import looks for before it gives up.
const MaxImportProblems = 1000

// ImportRefusedError lists why nothing was imported, in the order of the file.
type ImportRefusedError struct{ Problems []ImportProblem }

// Error gives the number of problems.
func (e *ImportRefusedError) Error() string {
	return fmt.Sprintf("nothing was imported: the file has %d problems", len(e.Problems))
}

// Unwrap makes it a billing.Refusal.
func (e *ImportRefusedError) Unwrap() error { return billing.Refuse("%s", e.Error()) }

var errDryRun = errors.New("a dry run is rolled back")

// Import adds and updates subscriptions, all or none. The rows are checked and staged a page at a
// time, and only then merged, so the book is locked for no longer than the merge takes.
func (l *Ledger) Import(
	ctx context.Context, rows iter.Seq2[ImportRow, error], options ImportOptions,
) (*ImportResult, error) {
	result := newImportResult()
	err := l.write(ctx, func(tx *sqlx.Tx) (err error) {
		im := &staging{tx: tx, ImportOptions: options, now: l.Now(), result: result}
		if err := im.load(ctx, rows); err != nil {
			return err
		}
		if err := im.merge(ctx); err != nil || options.DryRun == nil {
			return err
		}
		result.NextRun, err = makePlan(tx, nil, options.DryRun, 0)
		return cmp.Or(err, errDryRun)
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return nil, refuseIfInvalid(err)
	}
	return result, nil
}

// staging is an import on its way into the temporary table imported.
type staging struct {
	ImportOptions
	tx       *sqlx.Tx
	now      time.Time
	zones    map[string]bool // those that this PostgreSQL knows
	problems []ImportProblem
	result   *ImportResult

	leavesOut bool // some row is staged only for the checks across rows

	judged  []*stagedRow // the last page, not yet sent
	sending errgroup.Group
}

// stagedRow is a row of imported.
type stagedRow struct {
	pricing.Terms
	Line    int    `db:"line"`
	Seen    int64  `db:"seen"`     // the xmin of the subscription that it was laid over; 0 for a new one
	Changes string `db:"changes"`  // the columns that differ from that one, separated by spaces
	LeftOut bool   `db:"left_out"` // it is staged only for the checks across rows
}

var stagedColumns = table.ColumnsOf[stagedRow]("discount_percent")

// load stages the rows, or refuses them.
func (im *staging) load(ctx context.Context, rows iter.Seq2[ImportRow, error]) error {
	if err := im.begin(ctx); err != nil {
		return err
	}
	defer func() { _ = im.sending.Wait() }() // an early return has an error of its own to report
	page := make([]ImportRow, 0, table.PageSize)
	for row, err := range rows {
		if err != nil {
			return err
		}
		page = append(page, row)
		if len(page) < table.PageSize {
			continue
		}
		if err := im.stage(ctx, page); err != nil || len(im.problems) >= MaxImportProblems {
			return cmp.Or(err, im.refusal())
		}
		page = page[:0]
	}
	if err := im.stage(ctx, page); err != nil {
		return err
	}
	if err := im.sending.Wait(); err != nil {
		return err
	}
	if err := im.checkItems(im.judged); err != nil {
		return err
	}
	if err := im.send(im.judged); err != nil {
		return err
	}
	if err := im.checkAcrossRows(ctx); err != nil {
		return err
	}
	if err := im.dropLeftOut(ctx); err != nil {
		return err
	}
	return im.refusal()
}

func (im *staging) dropLeftOut(ctx context.Context) error {
	if !im.leavesOut {
		return nil
	}
	return im.tx.GetContext(ctx, &im.result.LeftOut, `
		WITH dropped AS (DELETE FROM imported WHERE left_out RETURNING 1)
		SELECT count(*) FROM dropped`)
}

// begin waits for any other import, whose rows this one must see to judge its own.
func (im *staging) begin(ctx context.Context) error {
	var zones []string
	if err := im.tx.SelectContext(ctx, &zones, `SELECT name FROM timezones`); err != nil {
		return err
	}
	im.zones = map[string]bool{}
	for _, zone := range zones {
		im.zones[zone] = true
	}
	definitions := stagedColumns.Join(func(c table.Column) string {
		if c.SQLType == "text" {
			return `"` + c.Name + `" text COLLATE "C"`
		}
		return `"` + c.Name + `" ` + c.SQLType
	})
	_, err := im.tx.ExecContext(ctx, `
		SELECT pg_advisory_xact_lock(hashtext('biller import')),
			set_config('work_mem', '64MB', true); CREATE TEMPORARY TABLE imported (`+definitions+`)
				ON COMMIT DROP`)
	return err
}

// stage validates a page while the previous one is being sent to the database.
func (im *staging) stage(ctx context.Context, page []ImportRow) error {
	if err := im.sending.Wait(); err != nil {
		return err
	}
	if err := im.checkItems(im.judged); err != nil {
		return err
	}
	known, err := im.lookUp(ctx, page)
	if err != nil {
		return err
	}
	before := im.judged
	im.sending.Go(func() error { return im.send(before) })
	im.judged = make([]*stagedRow, 0, len(page))
	for _, row := range page {
		if s := im.judge(row, known[row.ID]); s != nil {
			im.judged = append(im.judged, s)
		}
	}
	return nil
}

func (im *staging) send(rows []*stagedRow) error {
	return stagedColumns.Insert(im.tx, "imported", "", rows)
}

// knownTerms is a subscription as an import finds it.
type knownTerms struct {
	pricing.Terms
	billing.Booked
	Seen int64 `db:"seen"`
}

func (im *staging) lookUp(ctx context.Context, page []ImportRow) (map[string]*knownTerms, error) {
	ids := make([]string, 0, len(page))
	for _, row := range page {
		if isStorable(row.ID) {
			ids = append(ids, row.ID)
		}
	}
	var found []*knownTerms
	// OFFSET 0 forces one index lookup for each ID, whatever the statistics say.
	err := im.tx.SelectContext(ctx, &found, `
		SELECT found.*
		FROM unnest($1::text[]) wanted (id),
			LATERAL (
				SELECT `+table.SelectTerms+`, s.xmin::text::bigint AS seen, a.billed_through,
					a.paid_elsewhere_until, a.last_line > 0 AS has_lines,
					(
						SELECT min(period_start)
						FROM invoices
						WHERE a.billed_through IS NOT NULL AND account_id = s.id AND closed_at IS NULL
					) AS oldest_owed
				FROM subscriptions s
				JOIN accounts a ON a.id = s.id
				WHERE s.id = wanted.id
				OFFSET 0
			) found`, pq.StringArray(ids))
	known := make(map[string]*knownTerms, len(found))
	for _, k := range found {
		known[k.ID] = k
	}
	return known, err
}

func (im *staging) refusal() error {
	if len(im.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(im.problems, func(a, b ImportProblem) int { return cmp.Compare(a.Line, b.Line) })
	return &ImportRefusedError{im.problems[:min(len(im.problems), MaxImportProblems)]}
}
