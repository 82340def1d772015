package ledger

import (
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// changes is what one transaction writes of a batch of accounts, whose rows it has locked.
type changes struct {
	accounts []*Account
	rows     []accountRow // one for each account, as it will be stored

	changedRows    []*accountRow
	terms          []*pricing.Terms
	history        []*pricing.DatedTerms
	periods        difference[billing.Period]
	invoices       difference[billing.Invoice]
	lines          difference[billing.Line]
	scheduled      difference[billing.ScheduledChange]
	unlinked       difference[billing.UnlinkedIntent]
	creditNotes    []*billing.CreditNote
	refunds        difference[billing.Refund]
	transfers      []*billing.Transfer
	usage          usageChanges
	firstBilled    firstBilled
	holdsReplaced  []string // the accounts whose holds are replaced
	holds          []*billing.Hold
	balance        []*billing.BalanceEntry
	formerService  []*formerServiceRow
	requests       []*billing.Request
	events         []*billing.Event
	adopted        []string
	liftedDisputes []string
}

// difference is the rows of one table that are to be written.
type difference[Row any] struct{ added, changed []*Row }

func compareRows[Row any, State comparable](d *difference[Row], rows []*Row, stored []State, stateOf func(*Row) State) {
	for i, row := range rows {
		switch {
		case i >= len(stored):
			d.added = append(d.added, row)
		case stateOf(row) != stored[i]:
			d.changed = append(d.changed, row)
		}
	}
}

// changesTo compares accounts with how they were stored. claim fills in who has each from now on.
func changesTo(accounts []*Account, claim func(*Account, *accountRow)) *changes {
	c := &changes{accounts: accounts, rows: make([]accountRow, len(accounts))}
	for i, a := range accounts {
		row := &c.rows[i]
		*row = a.rowOf()
		claim(a, row)
		if *row != a.stored.row {
			c.changedRows = append(c.changedRows, row)
		}
		c.add(a)
	}
	return c
}

func (c *changes) add(a *Account) {
	if a.Terms != a.stored.terms {
		c.terms = append(c.terms, &a.Terms)
	}
	compareRows(&c.periods, a.Periods, a.stored.periods, stateOfPeriod)
	compareRows(&c.invoices, a.Invoices, a.stored.invoices, stateOfInvoice)
	compareRows(&c.lines, a.Lines, a.stored.lines, stateOfLine)
	compareRows(&c.scheduled, a.Scheduled, a.stored.scheduled, stateOfChange)
	compareRows(&c.unlinked, a.Unlinked, a.stored.unlinked, stateOfUnlinked)
	compareRows(&c.refunds, a.Refunds, a.stored.refunds, stateOfRefund)
	c.creditNotes = append(c.creditNotes, a.CreditNotes[a.stored.creditNotes:]...)
	c.transfers = appendEach(c.transfers, a.Transfers)
	c.usage.add(a)
	c.firstBilled.add(a)
	if !slices.Equal(a.Holds, a.stored.holds) {
		c.holdsReplaced = append(c.holdsReplaced, a.ID)
		c.holds = appendEach(c.holds, a.Holds)
	}
	if a.Request != nil && !a.stored.hasRequest {
		c.requests = append(c.requests, a.Request)
	}
	c.history = appendEach(c.history, a.History[a.stored.history:])
	c.balance = appendEach(c.balance, a.BalanceEntries)
	c.formerService = append(c.formerService, formerServiceRows(a)...)
	c.events = appendEach(c.events, a.Events)
	c.liftedDisputes = append(c.liftedDisputes, a.LiftedDisputes...)
	if a.Adopted != "" {
		c.adopted = append(c.adopted, a.Adopted)
	}
}

func appendEach[T any](pointers []*T, items []T) []*T {
	for i := range items {
		pointers = append(pointers, &items[i])
	}
	return pointers
}

// Each update names only the columns that can change.
var (
	invoiceKey      = []string{"account_id", "name", "revision"}
	progressColumns = table.Invoices.Only(slices.Concat(invoiceKey, table.ColumnsOf[billing.Progress]().Names())...).
			Except("currency")
	lineStateColumns = table.Lines.Only(
		"account_id", "number", "invoice_name", "invoice_revision", "voided_at", "unclaimed", "written_off_minor")
)

// accountColumnsSetApart are the key, and the columns that updateAccounts has to convert from text.
var accountColumnsSetApart = []string{"account_id", "claimed_by", "last_run", "barred", "skipped_spans", "resumed_at"}

var (
	updateAccounts = `
		UPDATE accounts
		SET
			` + accountColumns.Assignments(accountColumnsSetApart...) + `,
			claimed_by = batch.claimed_by::uuid, last_run = batch.last_run::uuid,
			barred = string_to_array(batch.barred, ' '),
			skipped_spans = CASE
				WHEN batch.skipped_spans IS NOT NULL THEN (
					SELECT range_agg(
						tstzrange(
							` + fromMicros(`split_part(span, ':', 1)`) + `,
							` + fromMicros(`split_part(span, ':', 2)`) + `
						)
					)
					FROM string_to_table(batch.skipped_spans, ' ') span
				)
			END,
			resumed_at = CASE
				WHEN batch.resumed_at IS NOT NULL
					THEN ARRAY(SELECT ` + fromMicros("at") + ` FROM string_to_table(batch.resumed_at, ' ') at)
			END
		FROM %s
		WHERE accounts.id = batch.account_id`
	// The ctid subquery forces a lookup by key. In a join, the planner would mistake a value that the whole batch
	// shares for a selective filter, and scan for it.
	updateInvoices = `
		UPDATE invoices
		SET ` + progressColumns.Assignments(invoiceKey...) + `
		FROM %s
		WHERE invoices.ctid = (
			SELECT ctid
			FROM invoices i
			WHERE (i.account_id, i.name, i.revision) = (batch.account_id, batch.name, batch.revision)
		)`
	updatePeriods = `
		UPDATE service_periods
		SET ` + table.Periods.Assignments("subscription_id", "period_start") + `
		FROM %s
		WHERE service_periods.ctid = (
			SELECT ctid
			FROM service_periods p
			WHERE (p.subscription_id, p.period_start) = (batch.subscription_id, batch.period_start)
		)`
	updateLines = `
		UPDATE lines
		SET ` + lineStateColumns.Assignments("account_id", "number") + `
		FROM %s
		WHERE (lines.account_id, lines.number) = (batch.account_id, batch.number)`
	updateScheduled = `UPDATE scheduled_changes c SET ended_at = batch.ended_at
		FROM %s WHERE (c.account_id, c.id) = (batch.account_id, batch.id)`
	updateRefunds = `
		UPDATE refunds r
		SET ` + table.ColumnsOf[billing.RefundProgress]().Assignments() + `
		FROM %s
		WHERE (r.account_id, r.request) = (batch.account_id, batch.request)`
	updateTerms = `
		UPDATE subscriptions
		SET ` + table.Terms.Assignments("id", "amount", "discount_percent") + `,
			amount = ` + majorUnits + `, discount_percent = trim_scale(batch.discount_percent / 100.0)
		FROM %s
		WHERE subscriptions.id = batch.id`
)

// majorUnits converts batch.amount from minor units to the major units that subscriptions stores.
const majorUnits = `round(batch.amount::numeric / minor_units(batch.currency),
	CASE WHEN minor_units(batch.currency) = 1 THEN 0 ELSE 2 END)`

const keepResolution = `
	ON CONFLICT (id) DO UPDATE
	SET resolution = excluded.resolution, cancels = excluded.cancels, extra_since = excluded.extra_since`

// write changes rows before it adds any, so that a period makes room for the next, and an invoice for its revision.
// Terms come first, so that the schema judges them by the books as they were.
func (c *changes) write(tx *sqlx.Tx) error {
	for _, write := range []func() error{
		func() error { return table.Terms.Update(tx, updateTerms, c.terms) },
		func() error { return table.DatedTerms.InsertAs(tx, "terms", stagedValue, c.history) },
		func() error { return accountColumns.Update(tx, updateAccounts, c.changedRows) },
		func() error { return table.Periods.Update(tx, updatePeriods, c.periods.changed) },
		func() error { return table.Periods.Insert(tx, "service_periods", "", c.periods.added) },
		func() error { return c.number(tx) },
		func() error { return progressColumns.Update(tx, updateInvoices, c.invoices.changed) },
		func() error { return table.Invoices.Insert(tx, "invoices", "", c.invoices.added) },
		func() error { return lineStateColumns.Update(tx, updateLines, c.lines.changed) },
		func() error { return table.Lines.Insert(tx, "lines", "", c.lines.added) },
		func() error { return table.ScheduledChanges.Update(tx, updateScheduled, c.scheduled.changed) },
		func() error {
			return table.ScheduledChanges.Except("id").Insert(tx, "scheduled_changes", "", c.scheduled.added)
		},
		func() error {
			intents := slices.Concat(c.unlinked.added, c.unlinked.changed)
			return table.UnlinkedIntents.Insert(tx, "unlinked_intents", keepResolution, intents)
		},
		func() error { return table.CreditNotes.Insert(tx, "credit_notes", "", c.creditNotes) },
		func() error { return table.Refunds.Update(tx, updateRefunds, c.refunds.changed) },
		func() error { return table.Refunds.Insert(tx, "refunds", "", c.refunds.added) },
		func() error { return table.Transfers.Insert(tx, "transfers", "", c.transfers) },
		func() error { return c.usage.write(tx) },
		func() error { return c.firstBilled.write(tx) },
		func() error { return c.replaceHolds(tx) },
		func() error { return liftDisputes(tx, c.liftedDisputes) },
		func() error { return table.BalanceEntries.Insert(tx, "balance_entries", "", c.balance) },
		func() error { return formerServiceColumns.Insert(tx, "former_service", "", c.formerService) },
		func() error { return table.Requests.Insert(tx, "requests", "", c.requests) },
		func() error { return table.Events.Insert(tx, "events", "", c.events) },
	} {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

func (c *changes) replaceHolds(tx *sqlx.Tx) error {
	if len(c.holdsReplaced) == 0 {
		return nil
	}
	if _, err := tx.Exec(`DELETE FROM holds WHERE account_id = ANY ($1)`, pq.StringArray(c.holdsReplaced)); err != nil {
		return err
	}
	return table.Holds.Insert(tx, "holds", "", c.holds)
}

// committed tells the accounts, and the run's observer, that the changes are in the ledger.
func (c *changes) committed(r *Run) {
	for _, e := range c.events {
		r.Observe(*e)
	}
	for i, a := range c.accounts {
		a.remember(c.rows[i])
		a.stored.lateUsage = nil
		a.Committed()
	}
}
