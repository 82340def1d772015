package books

import (
	"biller/internal/accrual"
	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

// Each query here selects rows of payment, and says what it puts into Kind. $6 is the window's midnights.

// payment is an amount that moved between an invoice, the customer's balance and the outside.
type payment struct {
	alike
	Day    calendar.Date `db:"day"`
	Kind   string        `db:"kind"`
	Amount money.Minor   `db:"amount"`
}

// firstRevisionOf returns SQL that takes the revision off an invoice's ID. No invoice's name has a dot.
func firstRevisionOf(id string) string {
	return `CASE WHEN strpos(right(` + id + `, 8), '.') = 0 THEN ` + id + `
		ELSE regexp_replace(` + id + `, '\.\d+$', '') END`
}

var eventsOfSameInvoice = table.EventsOf("e.subscription_id", "e.period_start", "("+firstRevisionOf("e.invoice_id")+")")

// sourceOfEvent names what the event e is about. Events of schema 1 name no invoice.
var sourceOfEvent = `
	coalesce(e.subscription_id, concat(' ', e.customer, ' ', e.currency)) AS account_id,
	coalesce(` + firstRevisionOf("e.invoice_id") + `, e.subscription_id || ':' || e.period_start) AS invoice_id,
	e.currency`

// recordedAt is when the event e counts in the books: what the ledger learns of late is caught up then.
const recordedAt = `greatest(e.at, e.learned_at)`

const isPayment = `
	(
		e.type IN ` + table.PaidEvents + ` AND e.charge_id IS NOT NULL
		OR e.type IN ('period.paid_elsewhere', 'invoice.paid_elsewhere')
	)`

// paidOrReturned selects the events that moved an invoice's money, each with when that happened and when it was
// recorded. Their Kind is the invoice's new state. A debit that was returned before a run saw it paid counts as
// returned from then. A return undoes the payment that was recorded last before it, which after a restore need not be
// the one with the latest date. The three parts each have an index.
var paidOrReturned = `
	SELECT ` + sourceOfEvent + `, e.state AS kind, e.amount_minor AS amount, happened_at, counts_at
	FROM (
		SELECT e.*, at AS happened_at, at AS counts_at FROM events e WHERE ` + isPayment + ` AND learned_at IS NULL
		UNION ALL
		SELECT e.*, at, learned_at FROM events e WHERE ` + isPayment + ` AND learned_at IS NOT NULL
		UNION ALL
		SELECT e.*, greatest(e.at, paid.at), greatest(` + recordedAt + `, paid.recorded_at)
		FROM events e,
			LATERAL (
				SELECT (array_agg(at ORDER BY id DESC))[1] AS at, max(greatest(at, learned_at)) AS recorded_at
				FROM (` + eventsOfSameInvoice + `) paid
				WHERE paid.type IN ` + table.PaidEvents + ` AND paid.id < e.id
			) paid
		WHERE e.type IN ('period.returned', 'invoice.returned')
	) e`

var paymentsInWindow = `
	SELECT account_id, invoice_id, currency, ` + dayOf("counts_at") + ` AS day, kind, amount
	FROM (` + paidOrReturned + `) payments
	WHERE counts_at >= $1 AND counts_at < $2`

// balanceEntries have their cause as their Kind. What a credit note gives is booked from the note. Schema 1 did not
// say which invoice an amount was carried from, so there it goes through the write-offs, where that invoice leaves it.
var balanceEntries = `
	SELECT account_id, coalesce(` + firstRevisionOf("invoice_id") + `, ''), currency, ` + dayOf("at") + `,
		CASE WHEN invoice_id IS NULL AND cause = 'carried' THEN 'written_off' ELSE cause END, amount_minor
	FROM balance_entries
	WHERE at >= $1 AND at < $2 AND cause <> 'credit_note'`

var writeOffsInWindow = `
	SELECT account_id, invoice_id, currency, ` + dayOf("at") + `, '` + givenUpRest + `', amount
	FROM (` + writeOffs + `) rests
	WHERE at >= $1 AND at < $2`

// paymentEntries are by Kind. An entry of the balance debits the customer's credit, since one that gives credit is
// negative.
var paymentEntries = map[string]accrual.Entry{
	string(collect.Paid):          entryOf(accrual.Collected, accrual.InTransit, accrual.Receivables),
	string(collect.PaidElsewhere): entryOf(accrual.MarkedPaid, accrual.PaidElsewhere, accrual.Receivables),
	string(collect.Returned):      entryOf(accrual.Returned, accrual.Receivables, accrual.InTransit),
	givenUpRest:                   entryOf(accrual.WrittenOff, accrual.WriteOffs, accrual.Receivables),

	string(billing.ByTransfer):       entryOf(accrual.Transferred, accrual.CustomerCredit, accrual.InTransit),
	string(billing.PaidOut):          entryOf(accrual.PaidOut, accrual.CustomerCredit, accrual.InTransit),
	string(billing.WrittenOff):       entryOf(accrual.WrittenOff, accrual.CustomerCredit, accrual.WriteOffs),
	string(billing.LostByRestore):    entryOf(accrual.WrittenOff, accrual.CustomerCredit, accrual.WriteOffs),
	string(billing.AppliedToInvoice): entryOf(accrual.Applied, accrual.CustomerCredit, accrual.Receivables),
	string(billing.CarriedOver):      entryOf(accrual.Applied, accrual.CustomerCredit, accrual.Receivables),
}

func entryOf(movement accrual.Movement, debit, credit accrual.Account) accrual.Entry {
	return accrual.Entry{Movement: movement, Debit: debit, Credit: credit}
}

func (a *accruer) postPayments() error {
	query := paymentsInWindow + ` UNION ALL ` + balanceEntries + ` UNION ALL ` + writeOffsInWindow
	return table.StreamRows(a.tx, func(p *payment) error {
		e := paymentEntries[p.Kind]
		e.Source = a.begin(&p.alike)
		e.Day = p.Day
		e.Amount = p.Amount
		a.journal.Post(e)
		return a.err
	}, inWindow+a.selectAlike("day, kind, amount", query), a.args(a.midnights())...)
}

// owedAt returns SQL for what was owed at an instant, as the table of what is owed has it. Periods that begin after
// the window count too, if they had been issued. Payments and returns that the ledger had yet to learn of are undone.
// Schema 1 repriced an invoice in place, so in its time one owes what it is booked with. Kind is the end of the window.
func owedAt(end accrual.Movement, instant string) string {
	return `
		SELECT coalesce(nullif(subscription_id, ''), concat(' ', customer, ' ', currency)) AS account_id, invoice_id,
			currency, '` + string(end) + `' AS kind,
			CASE WHEN ` + instant + ` <= (SELECT upgraded_at FROM ledger) THEN issued_for ELSE amount END AS amount
		FROM (
			WITH w (begins, cut_off, first_day, end_day, is_over) AS NOT MATERIALIZED (
				SELECT $1::timestamptz, ` + instant + `::timestamptz, $3::date, 'infinity'::date, true
			) ` + issuedInvoices + `
		) owed
		WHERE state IN ('open', 'unknown', 'pending', 'dunning', 'unpaid', 'returned')
		UNION ALL
		SELECT account_id, invoice_id, currency, '` + string(end) + `',
			CASE WHEN kind = 'returned' THEN -amount ELSE amount END
		FROM (` + paidOrReturned + `) payments
		WHERE happened_at < ` + instant + ` AND counts_at >= ` + instant + `
		UNION ALL
		SELECT account_id, invoice_id, currency, '` + string(end) + `', amount
		FROM (` + closedSinceAdoption(instant) + `) later`
}

func (a *accruer) postOpenInvoices() error {
	query := owedAt(accrual.Opening, "$1") + ` UNION ALL ` + owedAt(accrual.Closing, "$2")
	return table.StreamRows(a.tx, func(p *payment) error {
		a.journal.Item(a.begin(&p.alike), accrual.Movement(p.Kind), accrual.Receivables, p.Amount, accrual.Line{})
		return a.err
	}, inWindow+a.selectAlike("kind, amount", query), a.args()...)
}
