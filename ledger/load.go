package ledger

import (
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// selectAccounts selects accounts a with their terms. A customer's account has no subscription, and gets the
// default terms that billing.Account describes.
var selectAccounts = `SELECT ` + table.Terms.SelectBare("s", map[string]string{
	"id":               "a.id",
	"customer":         "coalesce(s.customer, a.customer)",
	"currency":         "coalesce(s.currency, a.currency)",
	"timezone":         "coalesce(s.timezone, 'UTC')",
	"status":           "coalesce(s.status, 'active')",
	"interval_count":   "coalesce(s.interval_count, 1)",
	"quantity":         "coalesce(s.quantity, 1)",
	"tax_included":     "coalesce(s.tax_included, true)",
	"collection":       "coalesce(s.collection, 'automatic')",
	"net_days":         "coalesce(s.net_days, 30)",
	"amount":           table.TermsExprs["amount"],
	"discount_percent": table.TermsExprs["discount_percent"],
}) + `, ` + accountColumns.SelectBare("a", map[string]string{
	"account_id": "NULL::text",
	"met":        "(a.met OR s.next_billing_date IS NOT NULL AND a.created_at < (SELECT last_whole_run())) IS TRUE",
	"claimed_by": "a.claimed_by::text",
	"last_run":   "a.last_run::text",
	"barred":     "array_to_string(a.barred, ' ')",
	"skipped_spans": `
		CASE
			WHEN a.skipped_spans IS NOT NULL THEN (
				SELECT string_agg(
					concat(` + toMicros("lower(span)") + `, ':', ` + toMicros("upper(span)") + `), ' '
				)
				FROM unnest(a.skipped_spans) span
			)
		END`,
	"resumed_at": `
		CASE
			WHEN a.resumed_at IS NOT NULL
				THEN (SELECT string_agg(` + toMicros("at") + `::text, ' ') FROM unnest(a.resumed_at) at)
		END`,
}) + ` FROM accounts a LEFT JOIN subscriptions s ON s.id = a.id `

// reach is how much of each account's past is loaded beyond what its open rows need. The zero reach suits a run,
// which loads nothing but the account's own row where nothing is open.
type reach struct {
	billing.Reach
	unclaimed   bool      // back to the reconstructed lines that an edit may repeat
	openedSince time.Time // back to the period before the first that was opened since then
}

// wholeHistory takes every row.
var wholeHistory = reach{Reach: billing.Reach{Since: calendar.NewDate(1900, 1, 1)}}

// ReadWholeAccounts loads accounts with every row that they have, within a transaction of Read.
func ReadWholeAccounts(tx *sqlx.Tx, ids ...string) ([]*Account, error) {
	accounts, err := loadAccounts(tx, wholeHistory, `WHERE a.id = ANY ($1) ORDER BY a.id`, pq.StringArray(ids))
	if err != nil {
		return nil, err
	}
	return accounts, loadDisputedMethods(tx, accounts, anyAccount)
}

// ReadAccountsToRewind loads what billing.Account.Rewind needs for a window, within a transaction of Read.
func ReadAccountsToRewind(tx *sqlx.Tx, ids []string, window calendar.Window) ([]*Account, error) {
	r := reach{Reach: billing.Reach{Since: window.From - 1}, openedSince: window.CutOff()}
	accounts, err := loadAccounts(tx, r, `WHERE a.id = ANY ($1) ORDER BY a.id`, pq.StringArray(ids))
	if err != nil {
		return nil, err
	}
	if err := loadFormerService(tx, accounts); err != nil {
		return nil, err
	}
	return accounts, loadRedemptionsAt(tx, accounts, window.CutOff())
}

// loadAccounts loads the accounts that a clause on accounts a selects.
func loadAccounts(tx *sqlx.Tx, r reach, clause string, args ...any) ([]*Account, error) {
	accounts, err := selectAccountRows(tx, clause, args...)
	if err != nil {
		return nil, err
	}
	l := &loader{tx: tx, reach: r, accounts: accounts, byID: make(map[string]*Account, len(accounts))}
	for _, a := range accounts {
		l.byID[a.ID] = a
	}
	for _, load := range []func() error{
		l.loadUnlinked, l.loadHolds, l.loadLateUsage, l.loadNamedEvents, l.findDepth,
		l.loadTerms, l.loadScheduled, l.loadPeriods, l.loadInvoices, l.loadLines, l.loadWindows, l.loadCatalog,
		l.loadCreditNotes, l.loadRefunds, l.loadTransfers,
	} {
		if err := load(); err != nil {
			return nil, err
		}
	}
	for _, a := range l.accounts {
		a.LinkLines()
		a.remember(a.stored.row)
		a.unsettleLate()
	}
	return l.accounts, loadTaxes(tx, l.accounts, r.Customer)
}

// selectAccountRows returns accounts that have only their terms and their own row.
func selectAccountRows(tx *sqlx.Tx, clause string, args ...any) (accounts []*Account, err error) {
	rows, err := tx.Query(selectAccounts+clause, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var terms pricing.Terms
	var row accountRow
	targets := append(table.Terms.Targets(&terms), accountColumns.Targets(&row)...)
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row.ID = terms.ID
		a := &Account{}
		a.Terms = terms
		a.Standing = row.Standing
		a.Service = parseService(row.SkippedSpans, row.ResumedAt)
		a.Dunning.Barred = collect.ParseBars(row.Barred)
		a.stored.row = row
		accounts = append(accounts, a)
	}
	return accounts, rows.Err()
}

// loader fills a batch of accounts, with one query a table at most.
type loader struct {
	reach
	tx       *sqlx.Tx
	accounts []*Account
	byID     map[string]*Account
	depth    map[string]calendar.Date // for the accounts whose past is needed: from which day
}

// deepen makes the account's history load from day at the latest. A zero day changes nothing.
func (l *loader) deepen(id string, day calendar.Date) {
	if known := l.depth[id]; day != 0 && (known == 0 || day < known) {
		l.depth[id] = day
	}
}

func (l *loader) loadHolds() error {
	holds, err := table.SelectFor[billing.Hold](l.tx, idsOf(l.accounts, (*Account).Held), `
		SELECT `+table.Holds.SelectFrom("h", nil)+` FROM holds h WHERE account_id = ANY ($1) ORDER BY at, detail`)
	for _, h := range holds {
		a := l.byID[h.AccountID]
		a.Holds = append(a.Holds, *h)
		a.Holds.Sort()
	}
	return err
}

// findDepth works out which accounts need their past, and from which day. Closing an invoice or voiding a line
// can reach back to the period that a proration is for.
func (l *loader) findDepth() error {
	l.depth = map[string]calendar.Date{}
	type need struct {
		AccountID string        `db:"account_id"`
		Day       calendar.Date `db:"day"`
	}
	hasRows := func(a *Account) bool { return a.LastLine > 0 || a.BilledThrough != 0 }
	needs, err := table.SelectFor[need](l.tx, idsOf(l.accounts, hasRows), `
		SELECT account_id,
			least(
				due_on,
				(
					SELECT min(period_start)
					FROM lines l
					WHERE l.account_id = i.account_id AND l.invoice_name = i.name AND `+table.LineWaited+`
				)
			) AS day
		FROM invoices i
		WHERE account_id = ANY ($1) AND closed_at IS NULL
		UNION ALL
		SELECT account_id, least(period_start, created_at::date)
		FROM lines
		WHERE account_id = ANY ($2) AND `+table.LineWaits+`
		UNION ALL
		SELECT account_id,
			least(
				period_start,
				created_at::date,
				(SELECT min(due_on) FROM invoices i WHERE i.account_id = l.account_id AND i.name = l.invoice_name)
			)
		FROM lines l
		WHERE $3 AND account_id = ANY ($1) AND `+table.LineWaited+` AND unclaimed
		UNION ALL
		SELECT subscription_id, min(period_start) - 1
		FROM service_periods
		WHERE $4 AND subscription_id = ANY ($1) AND opened_at >= $5
		GROUP BY 1`,
		pq.StringArray(idsOf(l.accounts, func(a *Account) bool { return a.Adjusted })),
		l.unclaimed, !l.openedSince.IsZero(), l.openedSince)
	for _, n := range needs {
		l.deepen(n.AccountID, n.Day)
	}
	for _, a := range l.accounts {
		l.deepenByRow(a)
	}
	return err
}

func (l *loader) deepenByRow(a *Account) {
	l.deepen(a.ID, l.Since)
	l.deepen(a.ID, a.ScheduledOn)
	l.deepenForUsage(a)
	for _, u := range a.Unlinked {
		if u.Resolution == billing.Unresolved {
			l.deepen(a.ID, u.Start)
			l.deepen(a.ID, max(wholeHistory.Since, a.BilledThrough-1))
		}
	}
	mayBillAgain := len(a.SkippedSpans) > 0 || len(a.ResumedAt) > 0 || a.CancelAt != 0
	if a.BilledThrough != 0 && (mayBillAgain || l.depth[a.ID] != 0) {
		l.deepen(a.ID, a.BilledThrough-1) // its last period
	}
	// Days that another system billed have no period to lead to the lines that credited them.
	if mayBillAgain && max(a.NextBillingDate, a.BilledThrough) < a.PaidElsewhereUntil {
		l.deepen(a.ID, a.NextBillingDate)
	}
}

// selectDeep runs a query that can join the table "deep (id, since)". That lists the wanted accounts whose history
// is needed, each with the first day to load.
func selectDeep[T any](
	l *loader, columns table.Columns[T], wanted func(*Account) bool, query string, args ...any,
) ([]*T, error) {
	var ids, days pq.StringArray
	for id, day := range l.depth {
		if wanted(l.byID[id]) {
			ids = append(ids, id)
			days = append(days, day.String())
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	query = `WITH deep (id, since) AS (SELECT * FROM unnest($1::text[], $2::date[])) ` + query
	return columns.Select(l.tx, query, append([]any{ids, days}, args...)...)
}

func (l *loader) loadTerms() error {
	needsHistory := func(a *Account) bool {
		return a.TermsEdited && (l.depth[a.ID] != 0 || a.TermsDatedOn > a.NextUnbilledDay())
	}
	entries, err := table.SelectFor[pricing.DatedTerms](l.tx, idsOf(l.accounts, needsHistory), `
		SELECT `+table.DatedTerms.SelectFrom("s", table.TermsExprs)+`
		FROM terms s
		WHERE id = ANY ($1::text[])
		ORDER BY s.id, number`)
	for _, entry := range entries {
		a := l.byID[entry.ID]
		a.History = append(a.History, *entry)
	}
	return err
}

func (l *loader) loadScheduled() error {
	mayHaveAny := func(a *Account) bool { return a.ScheduledOn != 0 || !l.openedSince.IsZero() }
	changes, err := selectDeep(l, table.ScheduledChanges, mayHaveAny, `
		SELECT `+table.ScheduledChanges.SelectBare("c", nil)+`
		FROM deep
		JOIN scheduled_changes c ON c.account_id = deep.id
		WHERE ended_at IS NULL OR ended_at >= since
		ORDER BY c.id`)
	for _, change := range changes {
		a := l.byID[change.AccountID]
		a.Scheduled = append(a.Scheduled, change)
	}
	return err
}

func (l *loader) loadPeriods() error {
	hasPeriods := func(a *Account) bool { return a.BilledThrough != 0 }
	periods, err := selectDeep(l, table.Periods, hasPeriods, `
		SELECT `+table.Periods.SelectBare("p", nil)+`
		FROM deep
		JOIN service_periods p ON p.subscription_id = deep.id
		WHERE period_end > since
		ORDER BY period_start`)
	for _, p := range periods {
		a := l.byID[p.SubscriptionID]
		a.Periods = append(a.Periods, p)
		l.deepen(a.ID, p.Start) // its prorations are on the invoices since then
	}
	for id, since := range l.depth {
		if a := l.byID[id]; a.NextBillingDate >= since && a.Adjusted {
			l.deepen(id, a.Start) // so are those of the days that another system billed
		}
	}
	return err
}

// invoiceIsNeeded is true of an invoice i of the table deep. The margin allows for any zone.
const invoiceIsNeeded = `
	(
		i.closed_at IS NULL
		OR i.due_on >= since - 2
		OR i.name = ANY ($3)
		OR i.name IN (
			SELECT invoice_name
			FROM unlinked_intents
			WHERE account_id = deep.id AND resolution = 'loose'
		)
	)`

func hasLines(a *Account) bool { return a.LastLine > 0 }

func (l *loader) loadInvoices() error {
	invoices, err := selectDeep(l, table.Invoices.With("PaidBack"), hasLines, `
		SELECT `+table.Invoices.SelectBare("i", nil)+`,
			CASE
				WHEN i.state = 'paid' THEN (
					SELECT -sum(charged_minor)::bigint
					FROM balance_transactions
					WHERE charge_id = i.charge_id AND category <> 'charge'
				)
			END
		FROM deep
		JOIN invoices i ON i.account_id = deep.id
		WHERE `+invoiceIsNeeded+`
		ORDER BY i.due_on, i.issued_at, i.revision`, pq.StringArray(l.Invoices))
	for _, inv := range invoices {
		a := l.byID[inv.AccountID]
		a.Invoices = append(a.Invoices, inv)
	}
	return err
}

func (l *loader) loadLines() error {
	lines, err := selectDeep(l, table.Lines, hasLines, `
		SELECT `+table.Lines.SelectBare("l", nil)+`
		FROM deep,
			LATERAL (
				SELECT ARRAY(SELECT name FROM invoices i WHERE i.account_id = deep.id AND `+invoiceIsNeeded+`)
				OFFSET 0
			) AS needed (names),
			lines l
		WHERE l.account_id = deep.id
			AND (l.invoice_name = ANY (names) OR l.invoice_name IS NULL AND (voided_at < since - 2) IS NOT TRUE)
		ORDER BY l.number`, pq.StringArray(l.Invoices))
	for _, line := range lines {
		a := l.byID[line.AccountID]
		a.Lines = append(a.Lines, line)
	}
	return err
}

func anyAccount(*Account) bool { return true }

func idsOf(accounts []*Account, wanted func(*Account) bool) []string {
	var ids []string
	for _, a := range accounts {
		if wanted(a) {
			ids = append(ids, a.ID)
		}
	}
	return ids
}
