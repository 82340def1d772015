package books

import "biller/ledger/internal/table"

// givenUpRest is the Kind of what an invoice owed when it was closed, and no document accounts for.
const givenUpRest = "given_up"

// closingNotes take an invoice's debt away. The others give the customer credit, or money back.
const closingNotes = `cause IN ('waived', 'voided', 'revised')`

// entriesOfRevision adds up what the balance has paid of the revision i.
var entriesOfRevision = `
	(
		SELECT coalesce(sum(amount_minor), 0)::bigint
		FROM balance_entries
		WHERE account_id = i.account_id
			AND invoice_id = ` + table.IDOfInvoice + ` || CASE WHEN i.revision > 1 THEN '.' || i.revision ELSE '' END
			AND cause IN ('applied', 'carried')
	)`

// restsOfGivenUp selects what is left of a revision that was given up or replaced. Its credit note covers its lines,
// so no more can be left than an amount that was carried into it, and what other notes had taken of those lines.
// Anything beyond that is not written off, and so breaks the roll-forward. Where an adopted payment replaces a
// revision that had been marked paid, that amount is over.
var restsOfGivenUp = `
	SELECT i.account_id, i.name, i.currency, i.ended_at AS at,
		greatest(-explained, least(explained, rest))
			- CASE WHEN state = 'paid_elsewhere' THEN amount_minor ELSE 0 END AS amount
	FROM (
		SELECT *, closed_at AS ended_at
		FROM invoices
		WHERE state IN ('waived', 'voided', 'skipped') AND (closed_at <= (SELECT upgraded_at FROM ledger)) IS NOT TRUE
		UNION ALL
		SELECT i.*, n.issued_at
		FROM credit_notes n,
			LATERAL (
				SELECT *
				FROM invoices
				WHERE (account_id, name, revision) = (n.account_id, n.invoice_name, n.invoice_revision)
				OFFSET 0
			) i
		WHERE n.cause = 'revised' AND i.state <> 'voided'
	) i,
		LATERAL (
			SELECT coalesce(sum(total_minor) FILTER (WHERE ` + closingNotes + `), 0)::bigint,
				coalesce(sum(total_minor) FILTER (WHERE NOT ` + closingNotes + `), 0)::bigint
			FROM credit_notes
			WHERE (account_id, invoice_name, invoice_revision) = (i.account_id, i.name, i.revision)
		) AS notes (closing, other),
		LATERAL (
			SELECT i.total_minor - notes.closing - ` + entriesOfRevision + `, greatest(i.balance_minor, 0) + notes.other
			OFFSET 0
		) AS left_over (rest, explained)`

// restsOfSchema1 selects what an invoice of schema 1 gave up or handed on beside its lines: an amount that had been
// carried into it, one that was too small to charge, or the credit that its lines came to.
var restsOfSchema1 = `
	SELECT account_id, name, currency, closed_at,
		CASE
			WHEN state IN ('waived', 'voided', 'skipped') THEN -` + entriesOfRevision + `
			WHEN state = 'carried' THEN amount_minor
			ELSE least(0, total_minor - ` + entriesOfRevision + `)
		END
	FROM invoices i
	WHERE (SELECT upgraded_at FROM ledger) IS NOT NULL
		AND closed_at <= (SELECT upgraded_at FROM ledger)
		AND revision = 1
		AND (balance_minor <> 0 OR state = 'carried')`

// writeOffs selects the receivables that were written off, each with its time.
var writeOffs = `
	SELECT account_id, ` + table.IDOfInvoice + ` AS invoice_id, currency, at, amount
	FROM (` + restsOfGivenUp + ` UNION ALL ` + restsOfSchema1 + `) i`

// closedSinceAdoption returns SQL for what a restored ledger did to an invoice from an instant on, before it adopted
// an earlier payment for it. The audit trail has the invoice as that payment left it, and the books get there only
// with these later entries. Until then their amount is an open item.
func closedSinceAdoption(instant string) string {
	return `
		SELECT adopted.account_id, adopted.invoice_id, adopted.currency, later.amount
		FROM (
			SELECT ` + sourceOfEvent + `, max(learned_at) AS learned_at
			FROM events e
			WHERE type IN ('period.adopted', 'invoice.adopted')
				AND at < ` + instant + `
				AND learned_at >= ` + instant + `
			GROUP BY 1, 2, 3
		) adopted,
			LATERAL (
				SELECT at, amount_minor AS amount
				FROM balance_entries
				WHERE account_id = adopted.account_id
					AND ` + firstRevisionOf("invoice_id") + ` = adopted.invoice_id
					AND cause IN ('applied', 'carried')
				UNION ALL
				SELECT issued_at, total_minor
				FROM credit_notes
				WHERE (account_id, invoice_name) = (adopted.account_id, split_part(adopted.invoice_id, ':', -1))
					AND ` + closingNotes + `
				UNION ALL
				SELECT closed_at, amount_minor
				FROM invoices
				WHERE (account_id, name) = (adopted.account_id, split_part(adopted.invoice_id, ':', -1))
					AND state = 'paid_elsewhere'
				UNION ALL
				SELECT at, amount
				FROM (` + writeOffs + `) rests
				WHERE account_id = adopted.account_id AND invoice_id = adopted.invoice_id
				OFFSET 0
			) later
		WHERE later.at >= ` + instant + ` AND later.at <= adopted.learned_at`
}
