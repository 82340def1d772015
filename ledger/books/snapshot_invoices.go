package books

import (
	"cmp"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

// InvoiceAtCutOff is an invoice, or a period that has none, as it stood at a window's cut-off.
//
// Nothing that happens after the cut-off changes it. So a period that a run has opened since is not
// read from its row, but worked out again from the account as it then was.
type InvoiceAtCutOff struct {
	InvoiceID      string              `db:"invoice_id"` // of its first revision; empty if it had not been issued
	Kind           collect.InvoiceKind `db:"kind"`
	SubscriptionID string              `db:"subscription_id"`
	Customer       string              `db:"customer"`
	DueOn          calendar.Date       `db:"due_on"`
	Start          calendar.Date       `db:"period_start"`
	End            calendar.Date       `db:"period_end"`
	OfWindow       bool                `db:"of_window"` // and not of an earlier one
	State          collect.State       `db:"state"`
	Hold           billing.HoldReason  `db:"hold"`
	DeclineCode    string              `db:"decline_code"`
	Currency       money.Currency      `db:"currency"`
	PayBy          calendar.Date       `db:"pay_by"` // set if it is paid by transfer
	IssuedFor      money.Minor         `db:"issued_for"`
	Parts
}

// FellDueOn is the day from which the invoice is aged.
func (i *InvoiceAtCutOff) FellDueOn() calendar.Date { return cmp.Or(i.PayBy, i.DueOn) }

// Parts add up to what an invoice was issued for.
type Parts struct {
	Amount      money.Minor `db:"amount"`      // what was left, and so is what its state applies to
	Transferred money.Minor `db:"transferred"` // paid by transfers
	Credited    money.Minor `db:"credited"`    // taken off by credit notes while it was owed
}

// ClosedSum adds up the invoices and periods of one state and currency that have the same parts.
type ClosedSum struct {
	State    collect.State  `db:"state"`
	Currency money.Currency `db:"currency"`
	Count    int64          `db:"count"`
	Parts
}

// These are conditions on an invoice i. A period's invoice belongs to the window that holds the period's first day,
// and any other to the window in which it was issued. The two-day margins allow for any zone, and let the index
// help.
const (
	invoiceIsOfWindow = `
		(
			NOT i.superseded
			AND i.due_on >= first_day - 2
			AND i.due_on < end_day + 2
			AND CASE
				WHEN i.kind = 'cycle' THEN i.due_on >= first_day AND i.due_on < end_day
				ELSE i.opened_at >= begins AND i.opened_at < cut_off
			END
		)`
	invoiceIsOfWindowOrEarlier = `
		(NOT i.superseded AND i.opened_at < cut_off AND (i.kind <> 'cycle' OR i.due_on < end_day))`
	// closedByCutOff is true if it was closed at the cut-off, and still is as it was then.
	closedByCutOff = `(i.closed_at IS NOT NULL AND i.closed_at < cut_off)`
)

// transferredOf returns SQL for how much transfers had paid by the cut-off of an amount that had settled a revision
// of an invoice. Credit notes settled the rest. Transfers for an earlier revision are in this one's balance.
func transferredOf(settled, revision string) string {
	return `
		CASE
			WHEN ` + settled + ` = 0 THEN 0
			ELSE (
				SELECT least(` + settled + `, coalesce(sum(t.amount_minor - t.credit_minor), 0))::bigint
				FROM transfers t
				WHERE (t.account_id, t.invoice_name) = (` + revision + `.account_id, ` + revision + `.name)
					AND t.amount_minor > 0
					AND t.recorded_at < cut_off
					AND (t.recorded_at >= ` + revision + `.issued_at OR ` + revision + `.revision = 1)
			)
		END`
}

// ClosedSums adds up most of the window's invoices and periods: all that Unsettled does not visit.
func (s *Snapshot) ClosedSums() (sums []ClosedSum, err error) {
	err = s.tx.Select(&sums, inWindow+`
		SELECT state, currency, count(*), sum(amount_minor) AS amount, sum(transferred) AS transferred,
			sum(settled_minor - transferred) AS credited
		FROM (
			SELECT state, currency, amount_minor, settled_minor,
				`+transferredOf("i.settled_minor", "i")+` AS transferred
			FROM invoices i, w
			WHERE `+invoiceIsOfWindow+` AND `+closedByCutOff+`
			OFFSET 0
		) closed
		GROUP BY 1, 2, amount_minor = 0, settled_minor = 0, transferred = 0
		UNION ALL
		SELECT kind, currency, count(*), coalesce(sum(skipped_minor), 0), 0, 0
		FROM service_periods, w
		WHERE period_start >= first_day
			AND period_start < end_day
			AND kind <> 'invoiced'
			AND opened_at < cut_off
		GROUP BY 1, 2`,
		s.args()...)
	return sums, err
}

// Unsettled visits what may have been owed at the cut-off, from this window or an earlier one, and the periods
// that ClosedSums cannot see.
func (s *Snapshot) Unsettled(visit func(*InvoiceAtCutOff) error) error {
	if err := table.StreamRows(s.tx, visit, inWindow+issuedInvoices, s.args()...); err != nil {
		return err
	}
	return s.visitUnissued(visit)
}

const lastByCutOff = ` AND at < cut_off ORDER BY id DESC LIMIT 1`

// holdAtCutOff selects the reason for which the account a was held, or an empty one.
const holdAtCutOff = `
	coalesce(
		CASE
			WHEN NOT is_over THEN a.hold
			ELSE (
				SELECT CASE WHEN type LIKE '%.held' THEN code END
				FROM (
					SELECT *
					FROM events
					WHERE subscription_id = a.id
					UNION ALL
					SELECT *
					FROM events
					WHERE invoice_id >= a.customer || ':'
						AND invoice_id < a.customer || ';'
						AND period_start IS NULL
				) e
				WHERE type IN (
					'subscription.held', 'subscription.released', 'customer.held', 'customer.released'
				)` + lastByCutOff + `
			)
		END,
		''
	)`

// revisionAtCutOff selects the revision of the invoice i that was in force at the cut-off.
const revisionAtCutOff = `
	SELECT i.account_id, i.name, i.revision, i.issued_at, i.period_end, i.pay_by, i.settled_minor,
		i.total_minor + i.balance_minor AS issued_for
	WHERE i.revision = 1
	UNION ALL
	(
		SELECT account_id, name, revision, issued_at, period_end, pay_by, settled_minor, total_minor + balance_minor
		FROM invoices
		WHERE i.revision > 1 AND (account_id, name) = (i.account_id, i.name)
		ORDER BY CASE WHEN issued_at < cut_off THEN -revision ELSE revision END
		LIMIT 1
	)`

// eventsSinceOpened are those of the invoice i. A period that was skipped may be billed from its first day after all,
// and the event of that skipping is not its invoice's.
var eventsSinceOpened = table.EventsOfInvoice + `
	AND (state <> 'skipped' OR invoice_id IS NOT NULL OR at >= i.opened_at)`

// amountAtCutOff is what was left to collect of the invoice i, given its revision r and its last event e by then.
// The event of an invoice that was paid with no charge has what transfers paid, and nothing was left of it.
// One with no event yet stood as it was issued. Schema 1 repriced an invoice in place, so there its next event tells.
var amountAtCutOff = `
	CASE
		WHEN NOT is_over THEN i.amount_minor
		WHEN e.state = 'paid' AND e.charge_id IS NULL THEN 0
		ELSE coalesce(
			e.amount_minor,
			(
				SELECT amount_minor
				FROM (` + eventsSinceOpened + ` ORDER BY id LIMIT 1) next
				WHERE next.invoice_id IS NULL
			),
			r.issued_for
		)
	END`

// settledAtCutOff is what credit notes and transfers had taken off it. Events of schema 1 name no invoice, and
// nothing was settled in their time.
const settledAtCutOff = `
	CASE
		WHEN NOT is_over THEN i.settled_minor
		WHEN e.invoice_id IS NULL THEN 0
		ELSE greatest(0, least(r.settled_minor, r.issued_for - owed.amount))
	END`

// customerAtCutOff selects whose subscription that of the invoice i was, if its terms have ever been edited. The
// invoice's own customer may have changed since, when it was first sent.
const customerAtCutOff = `
	SELECT customer
	FROM terms
	WHERE is_over AND id = i.account_id AND (recorded_at >= cut_off) IS NOT TRUE
	ORDER BY number DESC
	LIMIT 1`

// issuedInvoices selects the invoices that were not settled at the cut-off. Once the window is over, their state
// comes from the audit trail. Issuing a period's invoice and sending it leave no event, so for an invoice with none
// by the cut-off, a charge at Stripe shows that it had been sent.
var issuedInvoices = `
	SELECT ` + table.IDOfInvoice + ` AS invoice_id, i.kind,
		coalesce(` + table.SubscriptionOf("i.account_id") + `, '') AS subscription_id,
		coalesce(e.customer, (` + customerAtCutOff + `), i.customer) AS customer, i.due_on, i.period_start,
		coalesce(e.period_end, r.period_end) AS period_end, ` + invoiceIsOfWindow + ` AS of_window, was.state,
		coalesce(e.currency, i.currency) AS currency,
		r.pay_by, r.issued_for, owed.amount, paid.transferred, taken.settled - paid.transferred AS credited,
		CASE
			WHEN was.state = 'open' THEN (SELECT ` + holdAtCutOff + ` FROM accounts a WHERE a.id = i.account_id)
			ELSE ''
		END AS hold,
		CASE
			WHEN was.state IN ('dunning', 'unpaid', 'returned')
				THEN coalesce(
					(
						SELECT code
						FROM (
							` + table.EventsOfInvoice + `
							AND type IN (
								'period.declined', 'period.returned', 'invoice.declined', 'invoice.returned'
							)` + lastByCutOff + `
						) e
					),
					''
				)
			ELSE ''
		END AS decline_code
	FROM w
	CROSS JOIN invoices i
	LEFT JOIN LATERAL (SELECT * FROM (` + eventsSinceOpened + lastByCutOff + `) e WHERE is_over) e ON true,
		LATERAL (
			SELECT CASE
				WHEN NOT is_over THEN i.state
				WHEN e.state IS NOT NULL THEN e.state
				WHEN EXISTS (
					SELECT FROM stripe_charges c
					WHERE (c.account_id, c.invoice_name) = (i.account_id, i.name) AND c.created_at < cut_off
				)
					THEN 'unknown'
				ELSE 'open'
			END
			OFFSET 0
		) AS was (state),
		LATERAL (` + revisionAtCutOff + `) r,
		LATERAL (SELECT ` + amountAtCutOff + ` OFFSET 0) AS owed (amount),
		LATERAL (SELECT ` + settledAtCutOff + `) AS taken (settled),
		LATERAL (SELECT ` + transferredOf("taken.settled", "r") + ` OFFSET 0) AS paid (transferred)
	WHERE ` + invoiceIsOfWindowOrEarlier + ` AND NOT ` + closedByCutOff + `
	ORDER BY i.due_on, i.account_id, i.name`

// Declines are the invoices that were first declined for one reason, and in dunning at some time in the window.
type Declines struct {
	Currency        money.Currency `db:"currency"`
	Code            string         `db:"code"`
	Attempts        int64          `db:"attempts"` // declined within the window
	Invoices        int64          `db:"invoices"`
	Amount          money.Minor    `db:"amount"`
	Recovered       int64          `db:"recovered"` // paid within the window
	RecoveredAmount money.Minor    `db:"recovered_amount"`
}

// Declines covers each invoice that was declined in the window, or paid in it after an earlier decline.
func (s *Snapshot) Declines() (all []Declines, err error) {
	err = s.tx.Select(&all, inWindow+`
		SELECT d.currency, d.code, sum(d.attempts) AS attempts, count(*) AS invoices,
			sum(d.amount) AS amount, count(paid.amount_minor) AS recovered,
			coalesce(sum(paid.amount_minor), 0) AS recovered_amount
		FROM w,
			invoices i,
			LATERAL (
				SELECT min(id) AS id, min(currency) AS currency, (array_agg(code ORDER BY id))[1] AS code,
					(array_agg(amount_minor ORDER BY id))[1] AS amount,
					count(*) FILTER (WHERE at >= begins) AS attempts
				FROM (
					`+table.EventsOfInvoice+`
					AND type IN ('period.declined', 'invoice.declined')
					AND at < cut_off
				) e
			) d
		LEFT JOIN LATERAL (
			`+table.EventsOfInvoice+`
				AND type IN `+table.PaidEvents+`
				AND id > d.id
				AND at >= begins
				AND at < cut_off
			ORDER BY id
			LIMIT 1
		) paid ON true
		WHERE (i.declines > 0 OR i.decline_code IS NOT NULL)
			AND NOT i.superseded
			AND i.opened_at < cut_off
			AND (i.closed_at IS NULL OR i.closed_at >= begins)
			AND (d.attempts > 0 OR paid.id IS NOT NULL)
		GROUP BY 1, 2
		ORDER BY 1, 4 DESC, 2`, s.args()...)
	return all, err
}

// UnbilledAtCutOff is a line that was waiting for an invoice at the cut-off, or an account's balance then.
type UnbilledAtCutOff struct {
	AccountID   string         `db:"account_id"`
	IsBalance   bool           `db:"is_balance"`
	Kind        string         `db:"kind"` // a line's; for a balance, credit or carried
	Description string         `db:"description"`
	Start       calendar.Date  `db:"service_start"`
	End         calendar.Date  `db:"service_end"`
	Currency    money.Currency `db:"currency"`
	Amount      money.Minor    `db:"amount"`
}

// Unbilled visits what no invoice had taken at the cut-off, by subscription.
func (s *Snapshot) Unbilled(visit func(*UnbilledAtCutOff) error) error {
	return table.StreamRows(s.tx, visit, inWindow+`
		SELECT account_id, number IS NULL AS is_balance, kind, description, service_start, service_end,
			currency, amount
		FROM (
			SELECT l.account_id, l.number, l.kind, l.description, l.service_start,
				l.service_end, s.currency::text, l.amount_minor AS amount
			FROM w, lines l
			JOIN subscriptions s ON s.id = l.account_id
			WHERE `+table.LineWaited+`
				AND l.created_at < cut_off
				AND (l.voided_at < cut_off) IS NOT TRUE
				AND (
					SELECT i.issued_at < cut_off FROM invoices i WHERE `+lineIsOfRevision+`
				) IS NOT TRUE
			UNION ALL
			SELECT account_id, NULL, CASE WHEN sum(amount_minor) < 0 THEN 'credit' ELSE 'carried' END, '',
				NULL, NULL, currency, sum(amount_minor)
			FROM w, balance_entries
			WHERE at < cut_off
			GROUP BY account_id, currency
			HAVING sum(amount_minor) <> 0
		) unbilled
		ORDER BY account_id, number`, s.args()...)
}
