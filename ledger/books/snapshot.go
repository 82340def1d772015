package books

import (
	"context"
	"database/sql"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/calendar"
	"biller/ledger"
	"biller/ledger/internal/table"
)

// Snapshot is one window of the ledger as it stood at one instant, so that all its tables agree.
// It writes nothing, not even a temporary table. Its methods must not be called from within each other's visits.
type Snapshot struct {
	calendar.Window
	State ledger.State
	Now   time.Time

	tx           *sqlx.Tx
	readExported func(snapshot string, fn func(*sqlx.Tx) error) error
}

// forLargeBooks lets a hash table of a million subscriptions stay in memory. It does without PostgreSQL's parallel
// workers, each of which would build such a table of its own: passes run side by side instead.
const forLargeBooks = `
	SELECT set_config('work_mem', '64MB', true), set_config('hash_mem_multiplier', '6', true),
		set_config('max_parallel_workers_per_gather', '0', true)`

// byHashing ends a GROUP BY that has few groups. The planner multiplies its columns' distinct values, expects as many
// groups as rows, and would sort them all. It cannot sort an xid.
const byHashing = `, '0'::xid`

// ReadSnapshot gives fn the snapshot of a window.
func (b Books) ReadSnapshot(ctx context.Context, window calendar.Window, fn func(*Snapshot) error) error {
	return b.ledger.Read(ctx, func(tx *sqlx.Tx) (err error) {
		s := &Snapshot{Window: window, Now: b.ledger.Now(), tx: tx}
		s.readExported = func(snapshot string, fn func(*sqlx.Tx) error) error {
			return b.ledger.ReadExported(ctx, snapshot, fn)
		}
		if _, err := tx.Exec(forLargeBooks); err != nil {
			return err
		}
		s.State, err = ledger.ReadState(tx)
		if err != nil {
			return err
		}
		return fn(s)
	})
}

// Over reports whether the window's cut-off has passed.
func (s *Snapshot) Over() bool { return !s.Now.Before(s.CutOff()) }

// inWindow opens a query in which w is the window: its instants, its days, and whether it is over.
const inWindow = `
	WITH w (begins, cut_off, first_day, end_day, is_over) AS NOT MATERIALIZED (
		SELECT $1::timestamptz, $2::timestamptz, $3::date, $4::date, $5::boolean
	) `

func (s *Snapshot) args(more ...any) []any {
	return append([]any{s.Begin(), s.CutOff(), s.From.String(), s.To.String(), s.Over()}, more...)
}

// midnights begin the window's days. They come from here, since PostgreSQL's idea of the zone may differ.
func (s *Snapshot) midnights() (all pq.StringArray) {
	for day := s.From; day < s.To; day++ {
		all = append(all, day.Begin(s.Zone).Format(time.RFC3339))
	}
	return all
}

// dayOf returns SQL for the day of an instant, given the midnights in $6. Any before the window is the day before it.
func dayOf(instant string) string {
	return `$3::date + width_bucket(` + instant + `, $6::timestamptz[]) - 1`
}

// Coverage says how much of a window has been reconciled.
type Coverage struct {
	ReadAt  time.Time       // when Stripe was last read for any of it; zero if never
	Gaps    []calendar.Span // of the window, or of the window so far
	Failure string          // of a reconciliation that no later one has made good
}

// staleAfter is how long a window that is not over counts as reconciled after its last reconciliation, provided
// that nothing is paid meanwhile.
const staleAfter = 25 * time.Hour

// Coverage reads what the reconciliations have covered.
func (s *Snapshot) Coverage() (c Coverage, err error) {
	var readAt sql.NullTime
	var paidSince bool
	err = s.tx.QueryRow(inWindow+`
		,
			tried AS (
				SELECT r.*, span * tstzrange(begins, cut_off) AS part
				FROM reconciliations r, w
				WHERE span && tstzrange(begins, cut_off)
			)
		SELECT (SELECT max(at) FROM tried WHERE failure IS NULL),
			coalesce(
				(
					SELECT failure
					FROM tried f
					WHERE failure IS NOT NULL
						AND (
							SELECT range_agg(span) @> f.part
							FROM tried
							WHERE failure IS NULL AND id > f.id
						) IS NOT TRUE
					ORDER BY id DESC
					LIMIT 1
				),
				''
			),
			NOT is_over
				AND EXISTS (
					SELECT FROM events e
					WHERE id > (SELECT max(last_event) FROM tried)
						AND type IN `+table.PaidEvents+`
						AND charge_id IS NOT NULL
						AND NOT EXISTS (
							SELECT FROM stripe_charges c
							WHERE c.id = e.charge_id COLLATE "C" AND status = 'succeeded'
						)
				)
		FROM w`,
		s.args()...).Scan(&readAt, &c.Failure, &paidSince)
	if err != nil {
		return c, err
	}
	c.ReadAt = readAt.Time
	err = s.tx.Select(&c.Gaps, inWindow+`
		SELECT lower(gap) AS "from", upper(gap) AS "to"
		FROM w,
			unnest(
				tstzmultirange(tstzrange(begins, cut_off)) - coalesce(
					(SELECT range_agg(span) FROM reconciliations WHERE failure IS NULL), '{}'
				)
			) gap`, s.args()...)
	if err != nil || s.Over() || len(c.Gaps) == 0 {
		return c, err
	}
	rest := &c.Gaps[len(c.Gaps)-1]
	rest.To = s.Now
	if readAt.Valid && !paidSince && s.Now.Sub(rest.From) < staleAfter {
		c.Gaps = c.Gaps[:len(c.Gaps)-1]
	}
	return c, nil
}

// concernsWindow is true of an exception e that arose before the cut-off, or is about a period that began before it.
const concernsWindow = `(e.occurred_at < cut_off OR e.period_start < end_day)`

// CountOpenExceptions counts what OpenExceptions visits.
func (s *Snapshot) CountOpenExceptions() (n int, err error) {
	err = s.tx.Get(&n, inWindow+`
		SELECT count(*)
		FROM exceptions e, w
		WHERE closed_at IS NULL AND `+concernsWindow, s.args()...)
	return n, err
}

// OpenExceptions visits, oldest first, those of this window and earlier ones that are open now.
func (s *Snapshot) OpenExceptions(visit func(*Exception) error) error {
	return table.StreamRows(s.tx, visit, inWindow+selectExceptions+`
		, w
		WHERE e.closed_at IS NULL AND `+concernsWindow+`
		ORDER BY e.occurred_at, e.id`, s.args()...)
}

// ClosedExceptions visits, oldest first, those that were open at some time from the window on.
func (s *Snapshot) ClosedExceptions(visit func(*Exception) error) error {
	return table.StreamRows(s.tx, visit, inWindow+selectExceptions+`
		, w
		WHERE e.closed_at >= begins AND `+concernsWindow+`
		ORDER BY e.occurred_at, e.id`, s.args()...)
}
