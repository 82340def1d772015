package books

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"biller/internal/accrual"
	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// In these queries $6 is the window's midnights, and $7 the first day that it earns.

// reversalsAtStripe selects what went back through Stripe with no credit note: disputes, and the refunds that were
// found before the upgrade, which alone have no event of their own. A returned debit is owed again instead.
// Each counts from when the ledger learned of it.
const reversalsAtStripe = `
	SELECT i.account_id, i.name, i.revision, m.id, m.created_at, greatest(m.created_at, m.learned_at) AS at,
		m.category, -m.charged_minor AS amount
	FROM w, balance_transactions m
	JOIN invoices i ON i.charge_id = m.charge_id AND i.currency = m.charged_in
	WHERE m.charge_id IS NOT NULL
		AND m.category <> 'charge'
		AND greatest(m.created_at, m.learned_at) < cut_off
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
	SELECT account_id, name, revision, closed_at, total_minor
	FROM w, invoices i
	WHERE (SELECT upgraded_at FROM ledger) IS NOT NULL -- which spares other ledgers the scan
		AND state IN ('waived', 'voided', 'skipped')
		AND closed_at <= (SELECT upgraded_at FROM ledger)
		AND closed_at < cut_off
		AND NOT EXISTS (
			SELECT FROM credit_notes n
			WHERE (n.account_id, n.invoice_name, n.invoice_revision) = (i.account_id, i.name, i.revision)
		)`

// takenBack selects every reversal before the cut-off. Its cause is a credit note's, or Stripe's category.
const takenBack = `
	SELECT account_id, invoice_name AS name, invoice_revision AS revision, true AS is_note, position::bigint,
		issued_at AS at, cause, total_minor AS total, tax_minor AS tax
	FROM w, credit_notes
	WHERE issued_at < cut_off
	UNION ALL
	SELECT account_id, name, revision, true, 0, closed_at, 'voided', total_minor, 0
	FROM (` + givenUpWithoutNote + `) given_up
	UNION ALL
	SELECT account_id, name, revision, false, row_number() OVER (ORDER BY created_at, id), at, category, amount, 0
	FROM (` + reversalsAtStripe + `) at_stripe`

// lineAsText returns SQL for the line l with an amount, as parseLines reads it.
func lineAsText(amount string) string {
	return `concat(l.kind, ' ', ` + amount + `, ' ', l.service_start - $3::date, ' ', l.service_end - $3::date)`
}

// givenUpWithLine joins the invoice i of a line l, if that has been given up or replaced.
const givenUpWithLine = `
	LEFT JOIN invoices i ON ` + lineIsOfRevision + ` AND (i.superseded OR i.state IN ('waived', 'voided', 'skipped'))`

// prorationsOfReversed selects the other lines for the days of a revision r, as they were made and as they were voided
// or given up. For a period's invoice those are its prorations. For a proration's they include the period's price.
var prorationsOfReversed = `
	SELECT json_agg(
		json_build_object('At', change.at, 'Line', ` + lineAsText("change.sign * l.amount_minor") + `)
		ORDER BY l.number, change.sign DESC
	)
	FROM w, invoices o
	JOIN lines l USING (account_id) ` + givenUpWithLine + `,
		LATERAL (VALUES (l.created_at, 1), (coalesce(l.voided_at, i.closed_at), -1)) AS change (at, sign)
	WHERE (o.account_id, o.name, o.revision) = (r.account_id, r.name, r.revision)
		AND (l.invoice_name, l.invoice_revision) IS DISTINCT FROM (r.name, r.revision)
		AND CASE
			WHEN o.kind = 'cycle' THEN
				l.period_start >= o.period_start AND l.period_start < o.period_end AND l.` + table.LineWaited + `
			ELSE l.period_start IN (
				SELECT period_start
				FROM lines
				WHERE (account_id, invoice_name, invoice_revision) = (r.account_id, r.name, r.revision)
					AND ` + isForDays + `
			)
		END
		AND l.` + isForDays + `
		AND change.at < cut_off`

// isForDays is true of a line of a period that is earned by the day.
const isForDays = `kind NOT IN ('usage', 'usage_discount', 'difference')`

// subjectOfLine names the window of usage, or else the period, that the line l is for. It is null for a one-off.
const subjectOfLine = `
	CASE
		WHEN l.kind IN ('usage', 'usage_discount') THEN concat(l.service_start, ' ', l.price_id)
		ELSE l.period_start::text
	END`

// reversalsOfOther selects what credit notes and disputes have taken back of the standing invoice of a line l, as
// changes of that line. Of two disputes that were learned at once, that of the invoice with the later name is second.
const reversalsOfOther = `
	SELECT at, div(2 * l.amount_minor * (least(sum - amount, total) - least(sum, total)) + half, 2 * total)::bigint
	FROM (
		SELECT back.at, back.amount, o.total_minor AS total, sum(back.amount) OVER running AS sum,
			-sign(l.amount_minor::numeric) * sign(back.amount::numeric) * o.total_minor AS half
		FROM invoices o,
			LATERAL (
				SELECT issued_at, total_minor
				FROM credit_notes n
				WHERE (n.account_id, n.invoice_name, n.invoice_revision) = (o.account_id, o.name, o.revision)
				UNION ALL
				SELECT s.at + CASE WHEN o.name > r.name THEN interval '1 microsecond' ELSE interval '0' END, s.amount
				FROM (` + reversalsAtStripe + `) s
				WHERE (s.account_id, s.name, s.revision) = (o.account_id, o.name, o.revision)
			) AS back (at, amount)
		WHERE (o.account_id, o.name, o.revision) = (l.account_id, l.invoice_name, l.invoice_revision)
			AND o.total_minor > 0
			AND NOT o.superseded
			AND o.state NOT IN ('waived', 'voided', 'skipped')
		WINDOW running AS (ORDER BY back.at, back.amount DESC ROWS UNBOUNDED PRECEDING)
	) taken`

// correctionsOfDisputed selects the lines that share a subject with those of a revision r, as they were made and as
// they were voided, given up or taken back with their own invoices.
var correctionsOfDisputed = `
	SELECT json_agg(
		json_build_object(
			'At', change.at, 'Subject', ` + subjectOfLine + `, 'Line', ` + lineAsText("change.amount") + `
		)
		ORDER BY change.at, l.number, change.amount
	)
	FROM w, lines l ` + givenUpWithLine + `,
		LATERAL (
			VALUES (l.created_at, l.amount_minor), (coalesce(l.voided_at, i.closed_at), -l.amount_minor)
			UNION ALL ` + reversalsOfOther + `
		) AS change (at, amount)
	WHERE l.account_id = r.account_id
		AND (l.invoice_name, l.invoice_revision) IS DISTINCT FROM (r.name, r.revision)
		AND ` + subjectOfLine + ` IN (
			SELECT ` + subjectOfLine + `
			FROM lines l
			WHERE (l.account_id, l.invoice_name, l.invoice_revision) = (r.account_id, r.name, r.revision)
		)
		AND change.at < cut_off`

// reversed selects a revisionHistory for each revision that has one.
var reversed = `
	SELECT (SELECT ctid FROM invoices WHERE (account_id, name, revision) = (r.account_id, r.name, r.revision)) AS place,
		json_build_object(
			'Reversals', json_agg(
				json_build_object('At', at, 'IsNote', is_note, 'Cause', cause, 'Total', total, 'Tax', tax)
				ORDER BY is_note DESC, position
			),
			'Prorations', CASE
				WHEN bool_or(cause IN ('refunded', 'credited'))
					AND (SELECT true FROM lines WHERE account_id = r.account_id AND ` + table.LineWaited + ` LIMIT 1)
					THEN (` + prorationsOfReversed + `)
			END,
			'Corrections', CASE WHEN bool_or(cause = 'dispute') THEN (` + correctionsOfDisputed + `) END
		)::text AS history
	FROM taken_back r
	GROUP BY account_id, name, revision
	OFFSET 0`

// isCurrent is true of a revision i that was issued, or whose period has days, from the window on.
const isCurrent = `(i.period_end > $7 OR i.issued_at >= $1)`

// movedInvoices selects the invoices that have another line with such days, or are taken back in the window.
// Those that were disputed earlier come too, for their tax, and those whose credit notes may be spread over other days.
const movedInvoices = `
	SELECT account_id, invoice_name AS name FROM lines WHERE ` + table.LineWaited + ` AND service_end > $7
	UNION
	SELECT account_id, name FROM taken_back WHERE at >= $1 OR NOT is_note OR cause IN ('refunded', 'credited')`

const lineIsOfRevision = `(l.account_id, l.invoice_name, l.invoice_revision) = (i.account_id, i.name, i.revision)`

// selectLine has the place of the revision's row as its key, since that sorts far faster than its names.
var selectLine = `
	SELECT i.ctid AS place, l.number, i.account_id, i.name, i.currency, ` + dayOf(issuedAt) + ` AS day,
		i.total_minor AS total, i.tax_minor AS tax, i.tax_on_top, i.tax_percent,
		CASE WHEN l.number IS NOT NULL THEN ` + lineAsText("l.amount_minor") + ` END AS line`

// currentLines are those of the current revisions. A revision's own lines have its days and its time of issue, which
// keeps the past out of the join.
var currentLines = selectLine + `
	FROM invoices i
	LEFT JOIN lines l ON ` + lineIsOfRevision + `
		AND (l.service_end > $7 OR l.created_at >= $1 OR l.` + table.LineWaited + `)
	WHERE ` + isCurrent + ` AND ` + issuedAt + ` < $2`

// movedLines are those of the other revisions of the invoices that moved.
var movedLines = selectLine + `
	FROM (` + movedInvoices + `) moved,
		LATERAL (SELECT ctid, * FROM invoices WHERE (account_id, name) = (moved.account_id, moved.name) OFFSET 0) i
	LEFT JOIN LATERAL (SELECT * FROM lines l WHERE ` + lineIsOfRevision + ` OFFSET 0) l ON true
	WHERE ` + isCurrent + ` IS NOT TRUE AND ` + issuedAt + ` < $2`

// byRevision returns SQL that puts each revision's lines into one row, in their order.
func byRevision(lines string) string {
	return `
		SELECT place, min(account_id) AS account_id, min(name) AS name, min(currency COLLATE "C") AS currency,
			min(day) AS day, min(total) AS total, min(tax) AS tax, bool_or(tax_on_top) AS tax_on_top,
			trim_scale(coalesce(min(tax_percent), 0)) AS tax_percent, coalesce(string_agg(line, ','), '') AS lines
		FROM (` + lines + ` ORDER BY place, number) l
		GROUP BY place`
}

// revisions selects each revision that has anything to do with the window.
var revisions = `
	SELECT account_id, ` + table.IDOfInvoice + ` AS invoice_id, currency, day, total, tax, tax_on_top, tax_percent,
		lines, coalesce(history, '') AS history
	FROM (` + byRevision(currentLines) + ` UNION ALL ` + byRevision(movedLines) + `) i
	LEFT JOIN (` + reversed + `) reversed USING (place)`

type revisionRow struct {
	alike
	Day      calendar.Date `db:"day"` // of issue; the day before the window stands for any earlier one
	Total    money.Minor   `db:"total"`
	Tax      money.Minor   `db:"tax"`
	TaxOnTop bool          `db:"tax_on_top"`
	Percent  money.Decimal `db:"tax_percent"`
	Lines    string        `db:"lines"`
	History  string        `db:"history"`
}

// revisionHistory is what was taken back of a revision, and the other lines that bear on that.
type revisionHistory struct {
	Reversals []struct {
		accrual.Reversal
		Cause string
	}
	Prorations []struct {
		At   time.Time
		Line string
	}
	Corrections []struct {
		At            time.Time
		Subject, Line string
	}
}

func (a *accruer) postRevisions() error {
	firstDay, _ := a.journal.EarnedDays()
	query := inWindow + `, taken_back AS (` + takenBack + `)` +
		a.selectAlike("day, total, tax, tax_on_top, tax_percent, lines, history", revisions)
	return table.StreamRows(a.tx, func(row *revisionRow) error {
		r := accrual.Revision{
			Source: a.begin(&row.alike), IssuedAt: row.Day.Begin(a.Zone),
			Total: row.Total, Tax: row.Tax, TaxOnTop: row.TaxOnTop, TaxPercent: row.Percent,
		}
		var err error
		r.Lines, err = a.parseLines(row.Lines)
		if err := errors.Join(err, a.addHistory(&r, row.History)); err != nil {
			return err
		}
		a.journal.PostRevision(&r)
		return a.err
	}, query, a.args(a.midnights(), firstDay.String())...)
}

// parseLines reads lines that have commas between them. Their days count from the window's first.
func (a *accruer) parseLines(text string) (lines []accrual.Line, err error) {
	for one := range strings.FieldsFuncSeq(text, isComma) {
		fields := strings.Split(one, " ")
		amount, amountErr := strconv.ParseInt(fields[1], 10, 64)
		from, fromErr := a.parseDay(fields[2])
		to, toErr := a.parseDay(fields[3])
		if err := errors.Join(amountErr, fromErr, toErr); err != nil {
			return nil, fmt.Errorf("the line %q: %w", one, err)
		}
		kind := pricing.LineKind(fields[0])
		lines = append(lines, accrual.Line{Kind: kind, From: from, To: to, Amount: money.Minor(amount)})
	}
	return lines, nil
}

func (a *accruer) parseDay(text string) (calendar.Date, error) {
	if text == "" {
		return 0, nil
	}
	days, err := strconv.ParseInt(text, 10, 32)
	return a.From + calendar.Date(days), err
}

func (a *accruer) addHistory(r *accrual.Revision, column string) error {
	if column == "" {
		return nil
	}
	var history revisionHistory
	if err := decodeJSON(column, &history); err != nil {
		return err
	}
	for _, back := range history.Reversals {
		back.Movement, back.Against = accountsOfReversal(back.Cause)
		r.Reversals = append(r.Reversals, back.Reversal)
	}
	for _, p := range history.Prorations {
		lines, err := a.parseLines(p.Line)
		if err != nil {
			return err
		}
		r.Prorations = append(r.Prorations, accrual.Proration{At: p.At, Line: lines[0]})
	}
	for _, c := range history.Corrections {
		lines, err := a.parseLines(c.Line)
		if err != nil {
			return err
		}
		r.Corrections = append(r.Corrections, accrual.Correction{At: c.At, Subject: c.Subject, Line: lines[0]})
	}
	return nil
}

func accountsOfReversal(cause string) (accrual.Movement, accrual.Account) {
	switch cause {
	case string(billing.ForRefund), string(billing.CategoryRefund), string(billing.CategoryRefundFailure):
		return accrual.Refunded, accrual.InTransit
	case string(billing.CategoryDispute), string(billing.CategoryDisputeReversal):
		return accrual.Disputed, accrual.InTransit
	case string(billing.ForCredit):
		return accrual.Credited, accrual.CustomerCredit
	default:
		return accrual.Credited, accrual.Receivables
	}
}
