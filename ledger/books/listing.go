package books

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger"
	"biller/ledger/internal/table"
)

// A subscription's standing is one stage, and any number of troubles.
var (
	stages  = []string{"active", "trialing", "scheduled", "paused", "ended", "canceled"}
	stageOf = `
		CASE
			WHEN s.status = 'canceled' THEN 'canceled'
			WHEN ` + hasCome("s.cancel_at") + ` THEN 'ended'
			WHEN s.status = 'paused' THEN 'paused'
			WHEN NOT ` + hasCome("s.start") + ` THEN 'scheduled'
			WHEN NOT ` + hasCome("s.trial_end") + ` THEN 'trialing'
			ELSE 'active'
		END`

	// Beside a hold, a trouble is a condition on any of the invoices that are owed.
	troubles = []struct{ name, condition string }{
		{"past-due", `state IN ('dunning', 'returned')`},
		{"unpaid", `state = 'unpaid'`},
		{"needs-authentication", `
			state IN ('dunning', 'unpaid') AND decline_code = '` + collect.AuthenticationRequired + `'`},
		{"overdue", `pay_by < $10::date`},
		{"pending", `state = 'pending'`},
		{"unknown", `state = 'unknown'`},
	}
)

const standingHeld = "held"

// hasCome returns SQL that is true if a date has begun by the instant $1. It converts to the subscription's zone
// only for dates so near that the zone matters.
func hasCome(date string) string {
	return fmt.Sprintf(
		`(%[1]s < %[2]s::date OR %[1]s <= %[2]s::date + 1 AND %[1]s <= (%[2]s AT TIME ZONE s.timezone)::date)`,
		date, `$1::timestamptz`)
}

// Standings lists the words for how a subscription stands.
func Standings() []string {
	names := append(slices.Clone(stages), standingHeld)
	for _, trouble := range troubles {
		names = append(names, trouble.name)
	}
	return names
}

// Listed is a subscription at a glance.
type Listed struct {
	pricing.Terms
	Standing      Words              `db:"standing"       json:"standing"`
	Hold          billing.HoldReason `db:"hold"           json:"hold_reason,omitempty"`
	Owed          money.Minor        `db:"owed_minor"     json:"owed_minor"`
	BilledThrough calendar.Date      `db:"billed_through" json:"billed_through,omitempty"`

	// Uninvoiced is owed too: it has fallen due during a hold, and has no invoice until the release.
	Uninvoiced money.Minor `db:"-" json:"uninvoiced_minor,omitempty"`
}

// Debt is all that the subscription owes, with or without an invoice.
func (s *Listed) Debt() money.Minor { return s.Owed + s.Uninvoiced }

// Words are stored with spaces between them.
type Words []string

// Scan implements sql.Scanner.
func (w *Words) Scan(column any) error {
	var text sql.NullString
	err := text.Scan(column)
	*w = strings.Fields(text.String)
	return err
}

// ListFilter narrows a listing. An empty field takes all, and one with several values takes any of them.
type ListFilter struct {
	IDs, Customers, Plans []string
	Standings             []string // of those that Standings lists
	Intervals             []calendar.Interval
	IntervalCount         *int
	Currency              *money.Currency
}

// List returns up to n subscriptions that follow an ID. A listing is read a page at a time, because a
// snapshot that stayed open for a slow reader would keep the vacuum from every table.
func (b Books) List(ctx context.Context, filter ListFilter, after string, n int) (page []Listed, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		if err := pageInOrder(tx, filter.IDs == nil && filter.Customers == nil); err != nil {
			return err
		}
		page, err = b.list(tx, filter, after, n)
		return err
	})
	return page, err
}

// pageInOrder makes the planner page through a whole table by its key's index. On statistics from before a large
// import or run, it would expect few rows, and sort all that are left for each page.
func pageInOrder(tx *sqlx.Tx, wholeTable bool) (err error) {
	if wholeTable {
		_, err = tx.Exec(`SET LOCAL enable_sort = off`)
	}
	return err
}

func (b Books) list(tx *sqlx.Tx, filter ListFilter, after string, n int) (page []Listed, err error) {
	var found []string
	for _, trouble := range troubles {
		found = append(found, `CASE WHEN bool_or(`+trouble.condition+`) THEN '`+trouble.name+`' END`)
	}
	err = tx.Select(&page, `
		SELECT `+table.SelectTerms+`, coalesce(a.hold, '') AS hold, a.billed_through,
			coalesce(owed.total, 0) AS owed_minor,
			concat_ws(
				' ', `+stageOf+`, CASE WHEN a.hold IS NOT NULL THEN '`+standingHeld+`' END, owed.troubles
			) AS standing
		FROM (
			SELECT *
			FROM subscriptions s
			WHERE s.id > $2
				AND ($3::text[] IS NULL OR s.id = ANY ($3))
				AND ($4::text[] IS NULL OR s.customer = ANY ($4))
				AND ($5::text[] IS NULL OR s.plan = ANY ($5))
				AND ($7::text[] IS NULL OR s.interval = ANY ($7))
				AND ($8::integer IS NULL OR s.interval_count = $8)
				AND ($9::text IS NULL OR s.currency = $9)
				AND (`+hasStanding(filter.Standings)+`)
			ORDER BY s.id
			LIMIT $6
		) s,
			LATERAL (SELECT hold, billed_through FROM accounts WHERE id = s.id LIMIT 1) a,
			LATERAL (
				SELECT sum(amount_minor) AS total, concat_ws(' ', `+strings.Join(found, ", ")+`) AS troubles
				FROM invoices
				WHERE account_id = s.id AND closed_at IS NULL
			) owed
		ORDER BY s.id`,
		b.ledger.Now(), after,
		pq.StringArray(filter.IDs), pq.StringArray(filter.Customers), pq.StringArray(filter.Plans), n,
		pq.Array(filter.Intervals), filter.IntervalCount, filter.Currency, b.today().String())
	if err != nil {
		return nil, err
	}
	return page, b.addUninvoiced(tx, page)
}

// addUninvoiced finds what each held subscription would be invoiced if it were released now.
func (b Books) addUninvoiced(tx *sqlx.Tx, page []Listed) error {
	held := map[string]*Listed{}
	for i := range page {
		if page[i].Hold != "" {
			held[page[i].ID] = &page[i]
		}
	}
	pass := &billing.Pass{Rules: billing.DefaultRules(), AsOf: b.ledger.Now()}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(held)), table.PageSize) {
		accounts, err := ledger.ReadOpenAccounts(tx, ids)
		if err != nil {
			return err
		}
		for _, a := range accounts {
			a.Begin(pass)
			held[a.ID].Uninvoiced = billing.TotalOf(a.ToBeIssued()).Amount
		}
	}
	return nil
}

// hasStanding is a condition on subscriptions s. Troubles are rare, and so are found from their own indexes.
func hasStanding(names []string) string {
	var conditions, sources []string
	for _, stage := range stages {
		if slices.Contains(names, stage) {
			conditions = append(conditions, stageOf+` = '`+stage+`'`)
		}
	}
	if slices.Contains(names, standingHeld) {
		sources = append(sources, `SELECT id FROM accounts WHERE hold IS NOT NULL AND id > $2`)
	}
	for _, trouble := range troubles {
		if slices.Contains(names, trouble.name) {
			sources = append(sources, `
				SELECT DISTINCT account_id
				FROM invoices
				WHERE closed_at IS NULL AND account_id > $2 AND `+trouble.condition)
		}
	}
	if len(sources) > 0 {
		conditions = append(conditions, `s.id IN (`+strings.Join(sources, ` UNION `)+`)`)
	}
	return cmp.Or(strings.Join(conditions, ` OR `), `true`)
}
