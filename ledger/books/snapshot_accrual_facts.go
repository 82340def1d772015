package books

import (
	"biller/internal/accrual"
	"biller/ledger/internal/table"
)

// Each query here selects rows of invoiceFact. Its second column is the factSource, and its fourth orders the rows.

// noLine fills the last columns of a fact that is not a line.
const noLine = `false, 0, NULL::date, NULL::date`

// reversalsAtStripe selects what went back through Stripe with no credit note: disputes, and the refunds that were
// found before the upgrade, which alone have no event of their own. A returned debit is owed again instead.
const reversalsAtStripe = `
	SELECT i.account_id, i.name, i.revision, i.currency, m.id, m.created_at, m.category, -m.charged_minor AS amount
	FROM w, balance_transactions m
	JOIN invoices i ON i.charge_id = m.charge_id AND i.currency = m.charged_in
	WHERE m.charge_id IS NOT NULL
		AND m.category <> 'charge'
		AND m.created_at < cut_off
		AND (
			m.category IN ('dispute', 'dispute_reversal') AND NOT m.bank_return
			OR m.category IN ('refund', 'refund_failure') AND EXISTS (
				SELECT FROM refunds r
				WHERE r.stripe_id = m.source_id COLLATE "C"
					AND r.created_at <= (SELECT upgraded_at FROM ledger)
					AND NOT EXISTS (
						SELECT FROM events
						WHERE subscription_id = r.account_id AND type LIKE 'refund.%' AND detail = r.stripe_id
					)
					AND NOT starts_with(r.account_id, ' ')
			)
		)`

// givenUpWithoutNote selects the invoices that schema 1 gave up, which had no credit notes.
const givenUpWithoutNote = `
	SELECT account_id, name, revision, currency, closed_at, total_minor
	FROM w, invoices i
	WHERE (SELECT upgraded_at FROM ledger) IS NOT NULL -- which spares other ledgers the scan
		AND state IN ('waived', 'voided', 'skipped')
		AND closed_at <= (SELECT upgraded_at FROM ledger)
		AND closed_at < cut_off
		AND NOT EXISTS (
			SELECT FROM credit_notes n
			WHERE (n.account_id, n.invoice_name, n.invoice_revision) = (i.account_id, i.name, i.revision)
		)`

// isCurrent is true of a revision i that was issued, or whose period has days, from the window on.
const isCurrent = `(i.period_end > $6 OR i.issued_at >= begins)`

// movedInvoices selects the invoices that have another line with such days, or are taken back in the window.
// Those that were disputed earlier come too, for their tax.
const movedInvoices = `
	SELECT account_id, invoice_name AS name FROM w, lines WHERE ` + table.LineWaited + ` AND service_end > $6
	UNION
	SELECT account_id, invoice_name FROM w, credit_notes WHERE issued_at >= begins AND issued_at < cut_off
	UNION
	SELECT account_id, name FROM w, given_up WHERE closed_at >= begins
	UNION
	SELECT account_id, name FROM reversals`

// selectLine makes a fact of a revision i and its line l, whose kind is the fact's.
var selectLine = `
	SELECT ` + table.IDOfInvoice + `, 1, i.revision, l.number::bigint, i.account_id, i.currency, ` + issuedAt + `,
		coalesce(l.kind, ''), i.total_minor, (i.opened_at <= (SELECT upgraded_at FROM ledger)) IS TRUE, i.tax_minor,
		i.tax_on_top, coalesce(l.amount_minor, 0), l.service_start, l.service_end`

const lineIsOfRevision = `(l.account_id, l.invoice_name, l.invoice_revision) = (i.account_id, i.name, i.revision)`

// lineFacts has the lines of the revisions that are current or moved. A revision's own lines have its days and its
// time of issue, which keeps the past out of the join.
var lineFacts = selectLine + `
	FROM w
	CROSS JOIN invoices i
	LEFT JOIN lines l ON ` + lineIsOfRevision + `
		AND (l.service_end > $6 OR l.created_at >= $1 OR l.` + table.LineWaited + `)
	WHERE ` + isCurrent + ` AND ` + issuedAt + ` < cut_off
	UNION ALL ` + selectLine + `
	FROM w
	CROSS JOIN (` + movedInvoices + `) moved
	JOIN invoices i ON (i.account_id, i.name) = (moved.account_id, moved.name)
	LEFT JOIN lines l ON ` + lineIsOfRevision + `
	WHERE ` + isCurrent + ` IS NOT TRUE AND ` + issuedAt + ` < cut_off`

// reversalFacts have a credit note's cause, or Stripe's category, as their Kind.
var reversalFacts = `
	SELECT ` + table.InvoiceID("account_id", "invoice_name") + `, 2, invoice_revision, position, account_id, currency,
		issued_at, cause, total_minor, cause IN ('waived', 'voided', 'revised'), tax_minor, ` + noLine + `
	FROM w, credit_notes
	WHERE issued_at < cut_off
	UNION ALL
	SELECT ` + table.IDOfInvoice + `, 2, revision, 0, account_id, currency,
		closed_at, 'voided', total_minor, true, 0, ` + noLine + `
	FROM given_up i
	UNION ALL
	SELECT ` + table.IDOfInvoice + `, 3, revision, row_number() OVER (ORDER BY created_at, id), account_id, currency,
		created_at, category, amount, false, 0, ` + noLine + `
	FROM reversals i`

// prorationFacts have the prorations of each period whose invoice was refunded or credited, as they were made and
// as they were voided.
var prorationFacts = `
	SELECT ` + table.IDOfInvoice + `, 7, i.revision, 2::bigint * l.number + (change.sign < 0)::int, i.account_id,
		i.currency, change.at, l.kind, 0, false, 0, false, change.sign * l.amount_minor, l.service_start, l.service_end
	FROM w
	CROSS JOIN invoices i
	JOIN lines l ON l.account_id = i.account_id AND l.period_start >= i.period_start AND l.period_start < i.period_end,
		LATERAL (VALUES (l.created_at, 1), (l.voided_at, -1)) AS change (at, sign)
	WHERE i.kind = 'cycle'
		AND l.` + table.LineWaited + `
		AND l.kind NOT IN ('usage', 'usage_discount', 'difference')
		AND change.at < cut_off
		AND (i.account_id, i.name, i.revision) IN (
			SELECT account_id, invoice_name, invoice_revision
			FROM credit_notes
			WHERE cause IN ('refunded', 'credited')
		)`

// firstRevisionOf returns SQL that takes the revision off an invoice's ID. No invoice's name has a dot.
func firstRevisionOf(id string) string {
	return `CASE WHEN strpos(right(` + id + `, 8), '.') = 0 THEN ` + id + `
		ELSE regexp_replace(` + id + `, '\.\d+$', '') END`
}

// eventFacts have the verb of the event's type as their Kind, where money moved. A debit that was returned before a
// run saw it paid counts as returned from then. Events of schema 1 name no invoice.
var eventFacts = `
	SELECT coalesce(` + firstRevisionOf("e.invoice_id") + `, e.subscription_id || ':' || e.period_start), 4, 0, e.id,
		coalesce(e.subscription_id, concat(' ', e.customer, ' ', e.currency)), coalesce(e.currency, ''), booked.at,
		CASE
			WHEN booked.at < begins OR booked.at >= cut_off OR e.state = 'paid' AND e.charge_id IS NULL THEN ''
			ELSE split_part(e.type, '.', 2)
		END,
		e.amount_minor,
		e.invoice_id IS NULL OR split_part(e.type, '.', 2) NOT IN ('paid', 'returned', 'paid_elsewhere'),
		0, ` + noLine + `
	FROM w, events e,
		LATERAL (
			SELECT CASE
				WHEN e.state = 'returned' THEN greatest(e.at, (
					SELECT max(at)
					FROM (` + eventsOfSameInvoice + `) paid
					WHERE paid.type IN ` + table.PaidEvents + ` AND paid.id < e.id
				))
				ELSE e.at
			END
		) AS booked (at)
	WHERE e.at < cut_off
		AND (
			e.type IN ('period.returned', 'invoice.returned', 'period.adopted', 'invoice.adopted')
			OR e.at >= begins AND e.type IN (
				'period.paid', 'period.paid_elsewhere', 'period.waived', 'period.voided', 'period.skipped',
				'period.repriced', 'invoice.paid', 'invoice.paid_elsewhere', 'invoice.waived', 'invoice.voided'
			)
		)`

var eventsOfSameInvoice = table.EventsOf("e.subscription_id", "e.period_start", "("+firstRevisionOf("e.invoice_id")+")")

// balanceFacts have the entry's cause as their Kind. What a credit note gives is booked from the note.
var balanceFacts = `
	SELECT coalesce(` + firstRevisionOf("invoice_id") + `, ''), 5, 0, id, account_id, currency,
		at, cause, amount_minor, false, 0, ` + noLine + `
	FROM w, balance_entries
	WHERE at >= begins AND at < cut_off AND cause <> 'credit_note'`

// openItemFacts returns SQL for what was owed at an instant, as the table of what is owed has it. Periods that
// begin after the window count too, if they had been issued. Kind is the end of the window.
func openItemFacts(end accrual.Movement, instant string) string {
	return `
		SELECT invoice_id, 6, 0, ` + instant + `::timestamptz::date - $3::date,
			coalesce(nullif(subscription_id, ''), concat(' ', customer, ' ', currency)), currency,
			` + instant + `, '` + string(end) + `', amount, false, 0, ` + noLine + `
		FROM (
			WITH w (begins, cut_off, first_day, end_day, is_over) AS NOT MATERIALIZED (
				SELECT $1::timestamptz, ` + instant + `::timestamptz, $3::date, 'infinity'::date, true
			) ` + issuedInvoices + `
		) owed
		WHERE state IN ('open', 'unknown', 'pending', 'dunning', 'unpaid', 'returned')`
}

// invoiceFacts selects all that the window's entries need to know of invoices, one invoice after the other.
// $6 is the first day that the window earns.
var invoiceFacts = inWindow + `,
		reversals AS (` + reversalsAtStripe + `),
		given_up AS (` + givenUpWithoutNote + `)
	SELECT invoice_id, source, revision, account_id, currency, at, kind, amount, may_leave_rest, tax,
		tax_on_top, line_amount, service_start, service_end
	FROM (
		` + lineFacts + `
		UNION ALL ` + reversalFacts + `
		UNION ALL ` + prorationFacts + `
		UNION ALL ` + eventFacts + `
		UNION ALL ` + balanceFacts + `
		UNION ALL ` + openItemFacts(accrual.Opening, "$1") + `
		UNION ALL ` + openItemFacts(accrual.Closing, "$2") + `
	) AS facts (
		invoice_id, source, revision, place, account_id, currency, at, kind, amount, may_leave_rest, tax,
		tax_on_top, line_amount, service_start, service_end
	)
	ORDER BY invoice_id COLLATE "C", source, revision, place`
