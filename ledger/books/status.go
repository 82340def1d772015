package books

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/ledger"
	"biller/ledger/internal/table"
)

// Status is the ledger's health at one instant. Reading it takes the same short time on a book of any size.
type Status struct {
	AsOf      time.Time   `json:"as_of"`
	Namespace string      `json:"namespace"`
	Account   string      `json:"account,omitempty"` // empty until the first run
	Live      bool        `json:"live"`
	Halted    bool        `json:"halted"`
	Halt      ledger.Halt `json:"halt,omitzero"`

	Runs           []RunRecord `json:"runs"`                     // the latest billing runs, newest first
	Running        int         `json:"running"`                  // runs of any kind that hold a lease
	LastSuccess    time.Time   `json:"last_success,omitzero"`    // of a run over the whole book
	LastReconciled time.Time   `json:"last_reconciled,omitzero"` // whether or not it found exceptions

	Due        Waiting                      `json:"due"`     // subscriptions
	Unknown    Waiting                      `json:"unknown"` // invoices, but for those that a live run is sending
	Unbilled   []Unbilled                   `json:"unbilled"`
	Owed       map[collect.State]Count      `json:"owed"`              // invoices that are collected through Stripe
	Transfers  Count                        `json:"awaiting_transfer"` // invoices, not yet overdue
	Overdue    Count                        `json:"overdue"`
	Holds      map[billing.HoldReason]Count `json:"holds"`
	Exceptions Count                        `json:"exceptions"` // that are open
	Today      []CapUse                     `json:"today"`
	Deliveries []ChannelStatus              `json:"deliveries,omitempty"` // of the channels that are in use

	FirstAttempts int `json:"first_attempts"` // the latest, as the decline storm guard sees them
	Declined      int `json:"first_attempts_declined"`

	today      calendar.Date
	usageGrace time.Duration
}

// Waiting is how many wait, and since when the oldest has.
type Waiting struct {
	Count
	Since time.Time `json:"since,omitzero"`
}

// Unbilled is what waits for an invoice in one currency.
type Unbilled struct {
	Currency     money.Currency `db:"currency"      json:"currency"`
	WaitingLines int            `db:"waiting_lines" json:"waiting_lines"`
	Waiting      money.Minor    `db:"waiting"       json:"waiting_minor"`
	Credit       money.Minor    `db:"credit"        json:"credit_minor"`  // that customers have, as a positive amount
	Carried      money.Minor    `db:"carried"       json:"carried_minor"` // too small to have been charged
}

// RunRecord is how a run went. Without an outcome it is still running, or was killed.
type RunRecord struct {
	ID       string         `db:"id"          json:"id"`
	Author   string         `db:"author"      json:"author"`
	Reason   string         `db:"reason"      json:"reason,omitempty"`
	Scope    string         `db:"scope"       json:"scope,omitempty"`
	Started  time.Time      `db:"started_at"  json:"started"`
	Finished time.Time      `db:"finished_at" json:"finished,omitzero"`
	Alive    bool           `db:"alive"       json:"alive"`
	Outcome  ledger.Outcome `db:"outcome"     json:"outcome,omitempty"`
	Error    string         `db:"error"       json:"error,omitempty"`
	Paid     int            `db:"paid"        json:"paid"`
	Declined int            `db:"declined"    json:"declined"`
}

// CapUse is what has been charged in one currency on this UTC day, or may yet be.
type CapUse struct {
	Currency money.Currency `db:"currency"       json:"currency"`
	Used     money.Minor    `db:"reserved_minor" json:"used_minor"`
	Cap      *money.Minor   `db:"cap_minor"      json:"cap_minor"` // nil for none
}

// never is the zero time.Time.
const never = `'0001-01-01 00:00+00'::timestamptz`

// Status reads the ledger's health from one snapshot. It works on a replica, and for a role that may only read.
func (b Books) Status(ctx context.Context) (*Status, error) {
	s := &Status{AsOf: b.ledger.Now().UTC(), today: b.today(), usageGrace: b.rules.UsageGrace}
	return s, b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		// A bitmap scan reads all of an index before its first row, and so ignores a LIMIT.
		if _, err := tx.Exec(`SELECT set_config('enable_bitmapscan', 'off', true), ` + table.ByKey); err != nil {
			return err
		}
		for _, read := range []func(*sqlx.Tx) error{
			s.readState, s.readRuns, s.readDue, s.readOwed, s.readUnknown,
			s.readHolds, s.readUnbilled, s.readToday, s.readReconciliation, s.readDeliveries,
		} {
			if err := read(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

// Held is the number of subscriptions that are held, and do not merely wait for Stripe Billing.
func (s *Status) Held() (all Count) {
	for reason, c := range s.Holds {
		if !reason.WaitsForStripe() {
			all = Count{all.N + c.N, all.Estimated || c.Estimated}
		}
	}
	return all
}

func (s *Status) readState(tx *sqlx.Tx) error {
	state, err := ledger.ReadState(tx)
	if err != nil {
		return err
	}
	s.Namespace = state.Namespace
	s.Account = state.Account
	s.Live = state.Live
	s.Halted = state.Halted()
	s.Halt = state.Halt
	return tx.QueryRow(`
		SELECT length(first_attempts), length(replace(first_attempts, $1, '')), cardinality(`+table.LiveRuns+`)
		FROM ledger`, table.AcceptedMark).Scan(&s.FirstAttempts, &s.Declined, &s.Running)
}

var runRecordColumns = table.ColumnsOf[RunRecord]().SelectFrom("runs", map[string]string{
	"id":       `id::text`,
	"alive":    `id = ANY (` + table.LiveRuns + `)`,
	"paid":     `coalesce((summary #>> '{paid,periods}')::bigint, 0)`,
	"declined": `coalesce((summary #>> '{declined,periods}')::bigint, 0)`,
})

// readRuns reads the latest runs over the whole book, and the latest that were narrowed, of which a server makes many.
// LastSuccess ignores those, since they are no proof that the whole book is being billed.
func (s *Status) readRuns(tx *sqlx.Tx) error {
	s.Runs = []RunRecord{}
	err := tx.Select(&s.Runs, `
		SELECT `+runRecordColumns+`
		FROM (
			(SELECT * FROM runs WHERE command = 'run' AND scope IS NULL ORDER BY recorded_at DESC LIMIT 5)
			UNION ALL
			(SELECT * FROM runs WHERE command = 'run' AND scope IS NOT NULL ORDER BY recorded_at DESC LIMIT 5)
		) runs
		ORDER BY recorded_at DESC`)
	if err != nil {
		return err
	}
	return tx.Get(&s.LastSuccess, `
		SELECT coalesce(
			(
				SELECT finished_at
				FROM runs
				WHERE command = 'run' AND scope IS NULL AND outcome = 'done'
				ORDER BY recorded_at DESC
				LIMIT 1
			),
			`+never+`
		)`)
}

func (s *Status) readReconciliation(tx *sqlx.Tx) error {
	open, err := tally[string](tx, "exceptions", `''`, `closed_at IS NULL`, `occurred_at`)
	if err != nil {
		return err
	}
	s.Exceptions = open[""]
	return tx.Get(&s.LastReconciled, `
		SELECT coalesce(
			(SELECT at FROM reconciliations WHERE failure IS NULL ORDER BY id DESC LIMIT 1), `+never+`
		)`)
}

// readDue counts the accounts that are due. Since ignores a due_at of the epoch, which means "at once" and does not
// say how late the account is. An account with a meter is due when its window ends, but is not late until the usage
// grace has passed, since no run may bill it before.
func (s *Status) readDue(tx *sqlx.Tx) error {
	due, err := tally[string](tx, "accounts", `''`,
		`last_attempt_failed = ANY ('{false,true}') AND due_at <= $1`, `last_attempt_failed, due_at`, s.AsOf)
	if err != nil {
		return err
	}
	s.Due.Count = due[""]
	return tx.Get(&s.Due.Since, `
		SELECT coalesce(min(oldest), `+never+`)
		FROM unnest('{false,true}'::boolean[]) AS lane,
			LATERAL (
				SELECT CASE
					WHEN usage_from IS NULL THEN due_at
					ELSE due_at + make_interval(secs => $2)
				END AS oldest
				FROM accounts
				WHERE last_attempt_failed = lane AND due_at > 'epoch' AND due_at <= $1
				ORDER BY due_at
				LIMIT $3
			) due
		WHERE oldest <= $1`, s.AsOf, int64(s.usageGrace/time.Second), countExactly)
}

// readOwed keeps transfer invoices out of the state open, in which an invoice waits for a run.
func (s *Status) readOwed(tx *sqlx.Tx) (err error) {
	const key = `CASE WHEN pay_by IS NULL THEN state WHEN pay_by < $1::date THEN 'overdue' ELSE 'transfer' END`
	s.Owed, err = tally[collect.State](tx, "invoices", key, `closed_at IS NULL`, `account_id`, s.today.String())
	s.Transfers = s.Owed["transfer"]
	s.Overdue = s.Owed["overdue"]
	delete(s.Owed, "transfer")
	delete(s.Owed, "overdue")
	return err
}

// readUnknown counts the unknown outcomes. It cannot use a sample, since a single old one matters. If too many
// invoices are owed to read them all, it also searches the oldest accounts whose last attempt failed, which is
// where a run leaves those that it has given up on.
func (s *Status) readUnknown(tx *sqlx.Tx) error {
	return tx.QueryRow(`
		WITH owed AS (
			SELECT account_id, name, state, changed_at
			FROM invoices
			WHERE closed_at IS NULL
			ORDER BY account_id
			LIMIT $1
		),
		suspects AS (
			SELECT id
			FROM accounts
			WHERE last_attempt_failed AND due_at IS NOT NULL AND (SELECT count(*) FROM owed) = $1
			ORDER BY due_at
			LIMIT $1 / 5
		),
		unknown AS (
			SELECT account_id, name, changed_at
			FROM owed
			WHERE state = 'unknown'
			UNION
			SELECT account_id, name, changed_at
			FROM invoices
			WHERE account_id = ANY (ARRAY(SELECT id FROM suspects)) AND closed_at IS NULL AND state = 'unknown'
		)
		SELECT count(*), coalesce(min(changed_at), `+never+`), (SELECT count(*) FROM owed) = $1
		FROM unknown
		WHERE $2 = 0
			OR (
				SELECT claimed_by IS NULL OR claimed_by <> ALL (`+table.LiveRuns+`)
				FROM accounts
				WHERE id = account_id
			)`,
		countExactly, s.Running).Scan(&s.Unknown.N, &s.Unknown.Since, &s.Unknown.Estimated)
}

func (s *Status) readHolds(tx *sqlx.Tx) (err error) {
	s.Holds, err = tally[billing.HoldReason](tx, "accounts", `hold`, `hold IS NOT NULL`, `hold`)
	return err
}

func (s *Status) readUnbilled(tx *sqlx.Tx) error {
	s.Unbilled = []Unbilled{}
	return tx.Select(&s.Unbilled, `
		SELECT
			coalesce(
				(SELECT currency FROM subscriptions WHERE id = account_id),
				(SELECT currency FROM accounts WHERE id = account_id)
			) AS currency,
			count(waiting) AS waiting_lines,
			coalesce(sum(waiting), 0) AS waiting, -sum(least(balance, 0)) AS credit,
			sum(greatest(balance, 0)) AS carried
		FROM (
			SELECT account_id, amount_minor, 0
			FROM lines
			WHERE `+table.LineWaits+`
			UNION ALL
			SELECT id, NULL, balance_minor
			FROM accounts
			WHERE balance_minor <> 0
		) AS unbilled (account_id, waiting, balance)
		GROUP BY 1
		ORDER BY 1`)
}

func (s *Status) readToday(tx *sqlx.Tx) error {
	s.Today = []CapUse{}
	return tx.Select(&s.Today, `
		SELECT currency, reserved_minor, cap_minor
		FROM daily_totals
		WHERE day = $1
		ORDER BY currency`, s.AsOf.Format(time.DateOnly))
}
