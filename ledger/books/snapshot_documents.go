package books

import (
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// TaxedAmount is what an invoice or a credit note comes to, and all that its tax follows from.
// The amounts are as the document states them, so a credit note's have the sign of its invoice's.
type TaxedAmount struct {
	pricing.Taxation
	IsCreditNote   bool           `db:"is_credit_note"`
	Currency       money.Currency `db:"currency"`
	SellerCurrency money.Currency `db:"seller_currency"` // empty if a restore has lost the seller
	Total          money.Minor    `db:"total"`
	Tax            money.Minor    `db:"tax"`
}

// AlikeDocuments are some documents that have the same amounts and the same tax.
type AlikeDocuments struct {
	TaxedAmount
	Count         int64       `db:"count"`
	Reconstructed bool        `db:"reconstructed"`
	InvoiceTotal  money.Minor `db:"invoice_total"`
	InvoiceTax    money.Minor `db:"invoice_tax"`
	Credited      money.Minor `db:"credited"` // by the invoice's earlier credit notes
}

// IssuedDocument is one line of the register.
type IssuedDocument struct {
	TaxedAmount
	Number    string        `db:"number"` // empty until the halt in which it was issued ends
	IssuedOn  calendar.Date `db:"issued_on"`
	AccountID string        `db:"account_id"`
	Name      string        `db:"name"`
	Revision  int           `db:"revision"`
	Corrects  string        `db:"corrects"` // the number of a credit note's invoice
	Customer  string        `db:"customer"`
	BuyerName string        `db:"buyer_name"`
	TaxID     string        `db:"tax_id"`
}

// withDocuments opens a query in which documents are the invoices and credit notes of the days [$1, $2).
// A credit note has its invoice's rate and buyer, and its exchange rate leads to the currency of that time.
const withDocuments = `
	WITH RECURSIVE documents AS NOT MATERIALIZED (
		SELECT i.*, false AS is_credit_note, number AS own_number, issued_on AS own_day,
			total_minor AS total, tax_minor AS tax, 0 AS credited
		FROM invoices i
		WHERE issued_on >= $1 AND issued_on < $2
		UNION ALL
		SELECT i.*, true, n.number, n.issued_on, n.total_minor, n.tax_minor,
			(
				SELECT coalesce(sum(total_minor), 0)::bigint
				FROM credit_notes
				WHERE (account_id, invoice_name, invoice_revision) = (i.account_id, i.name, i.revision)
					AND position < n.position
			)
		FROM credit_notes n
		JOIN invoices i ON (i.account_id, i.name, i.revision) = (n.account_id, n.invoice_name, n.invoice_revision)
		WHERE n.issued_on >= $1 AND n.issued_on < $2
	) `

// joinSeller takes the first version for an invoice that was adopted before the lost seller was applied again.
const joinSeller = `
	LEFT JOIN (
		SELECT version, definition ->> 'currency' AS currency FROM sellers OFFSET 0
	) seller ON seller.version = coalesce(d.seller_version, (SELECT min(version) FROM sellers))`

// exchangeRate is the one that a document d states. One without tax states none, and takes the rate of its invoice's
// day. The rates lead to the present seller's currency.
const exchangeRate = `
	CASE
		WHEN d.exchange_rate IS NOT NULL OR d.currency = seller.currency THEN d.exchange_rate
		WHEN seller.currency = (SELECT definition ->> 'currency' FROM sellers ORDER BY version DESC LIMIT 1) THEN (
			SELECT rate
			FROM exchange_rates
			WHERE currency = d.currency AND from_day <= d.issued_on
			ORDER BY from_day DESC
			LIMIT 1
		)
	END`

var selectTaxedAmount = table.ColumnsOf[pricing.Taxation]().Except("tax_name").
	SelectFrom("d", map[string]string{"exchange_rate": exchangeRate}) + `,
	d.is_credit_note, d.currency, coalesce(seller.currency, '') AS seller_currency, d.total, d.tax`

// AlikeDocuments visits the window's documents in groups, which on most ledgers are far fewer.
func (s *Snapshot) AlikeDocuments(visit func(*AlikeDocuments) error) error {
	const alike = `tax_treatment, tax_country, tax_region, tax_percent, tax_on_top, exchange_rate, is_credit_note,
		currency, seller_version, total, tax, reconstructed, total_minor, tax_minor, credited, issued_on`
	return table.StreamRows(s.tx, visit, withDocuments+`
		SELECT `+selectTaxedAmount+`, count, reconstructed, total_minor AS invoice_total, tax_minor AS invoice_tax,
			credited
		FROM (SELECT `+alike+`, count(*) FROM documents GROUP BY `+alike+byHashing+`) d`+joinSeller,
		s.From.String(), s.To.String())
}

var selectIssuedDocuments = withDocuments + `
	SELECT ` + selectTaxedAmount + `, coalesce(own_number, '') AS number, own_day AS issued_on,
		account_id, d.name, revision, coalesce(CASE WHEN is_credit_note THEN d.number END, '') AS corrects,
		coalesce(bought.customer, d.customer) AS customer, coalesce(bought.name, '') AS buyer_name,
		coalesce(bought.tax_id, '') AS tax_id
	FROM documents d` + joinSeller + `
	CROSS JOIN json_to_record(d.buyer::json) AS bought (customer text, name text, tax_id text)`

// Documents visits the invoices and credit notes that were issued on the window's days, by number.
func (s *Snapshot) Documents(visit func(*IssuedDocument) error) error {
	return table.StreamRows(s.tx, visit, selectIssuedDocuments+`
		ORDER BY split_part(own_number, '-', 1), length(own_number), own_number, account_id, d.name, revision, credited`,
		s.From.String(), s.To.String())
}

// ReverseCharged visits those that are reverse-charged, by the buyer's tax ID and then by currency.
func (s *Snapshot) ReverseCharged(visit func(*IssuedDocument) error) error {
	return table.StreamRows(s.tx, visit, selectIssuedDocuments+`
		WHERE tax_treatment = $3
		ORDER BY coalesce(bought.tax_id, '') COLLATE "C", tax_country, d.currency, seller.currency, own_day, own_number`,
		s.From.String(), s.To.String(), pricing.ReverseCharge)
}

// NumberStatus says what became of some numbers.
type NumberStatus string

// The statuses.
const (
	NumbersIssued  NumberStatus = "issued"
	NumbersAwaited NumberStatus = "awaiting_number" // issued during a halt
	NumbersLost    NumberStatus = "lost_in_restore" // a ledger that was lost gave them out
	NumbersMissing NumberStatus = "missing"         // this ledger gave them out, and has no document for them
)

// NumberRange is consecutive numbers of one series that have one status.
type NumberRange struct {
	Series string       `db:"series"`
	First  string       `db:"first"`
	Last   string       `db:"last"`
	Count  int64        `db:"count"`
	Status NumberStatus `db:"status"`
}

// numberOf returns SQL for the nth number of a series, as the schema's take_numbers writes it.
func numberOf(n string) string {
	return `series || '-' || lpad((` + n + `)::text, greatest(6, length((` + n + `)::text)), '0')`
}

// longestGap bounds the walk over a gap, since an adopted payment can bring any number with it.
const longestGap = "1000000"

// selectNumberRanges finds the runs of numbers in the window, and walks away from their ends until it meets a
// document of any day: numbers that are given out around midnight need not be in the order of their days.
// A restore sets a series' counter back, so the gaps between adopted invoices all lie beyond it.
var selectNumberRanges = withDocuments + `,
	runs AS MATERIALIZED (
		SELECT series, min(n) AS first, max(n) AS last, count(*)
		FROM (
			SELECT series, n, n - row_number() OVER (PARTITION BY series ORDER BY n) AS run
			FROM documents, LATERAL (
				SELECT split_part(own_number, '-', 1), split_part(own_number, '-', 2)::bigint
			) AS parts (series, n)
			WHERE own_number IS NOT NULL
		) numbered
		GROUP BY series, run
	),
	counted AS (
		SELECT runs.*, coalesce(s.last, 0) AS counter FROM runs LEFT JOIN number_series s ON s.name = series
	),
	walk (series, counter, n, step, steps) AS (
		SELECT series, counter, first, -1, 0 FROM counted
		UNION ALL
		SELECT series, counter, max(last), 1, 0 FROM counted GROUP BY 1, 2
		UNION ALL
		SELECT series, counter, n + step, step, steps + 1
		FROM walk
		WHERE CASE WHEN step < 0 THEN n > 1 ELSE n < counter END
			AND steps < ` + longestGap + `
			AND (SELECT true FROM invoices WHERE number = ` + numberOf("n + step") + `) IS NULL
			AND (SELECT true FROM credit_notes WHERE number = ` + numberOf("n + step") + `) IS NULL
	),
	ranges AS (
		SELECT series, first, last, count, 'issued' AS status FROM runs
		UNION ALL
		SELECT series, min(n), max(n), count(*), CASE WHEN n > counter THEN 'lost_in_restore' ELSE 'missing' END
		FROM (SELECT *, n - row_number() OVER (PARTITION BY series ORDER BY n) AS run FROM walk WHERE steps > 0) gaps
		GROUP BY series, run, n > counter
		UNION ALL
		SELECT NULL, NULL, NULL, count(*), 'awaiting_number' FROM documents WHERE own_number IS NULL HAVING count(*) > 0
	)
	SELECT coalesce(series, '') AS series, coalesce(` + numberOf("first") + `, '') AS first,
		coalesce(` + numberOf("last") + `, '') AS last, count, status
	FROM ranges
	ORDER BY ranges.series, ranges.first`

// NumberRanges accounts for the numbers of the window's documents, and for any gap next to one.
func (s *Snapshot) NumberRanges() (ranges []NumberRange, err error) {
	err = s.tx.Select(&ranges, selectNumberRanges, s.From.String(), s.To.String())
	return ranges, err
}
