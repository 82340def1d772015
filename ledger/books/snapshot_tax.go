package books

import (
	"fmt"
	"strings"

	"biller/internal/money"
)

// taxSource is how a query on the balance transactions m gets their invoices' numbers and their tax.
type taxSource struct{ join, number, tax string }

// withoutTax spares a ledger that has no documents a look at each payment's invoice.
var withoutTax = taxSource{number: `''`, tax: `0`}

// withTax gives a transaction its invoice's share of tax. Refunds and disputes round the running sum of all those
// against their charge, since parts that were each rounded alone could leave a cent of tax behind.
var withTax = taxSource{
	join: `
		LEFT JOIN LATERAL (` + invoiceOfTransaction + `) taxed ON true
		CROSS JOIN LATERAL (
			SELECT CASE
				WHEN m.category = 'charge' OR m.charge_id IS NULL THEN 0
				ELSE (
					SELECT coalesce(sum(gross_minor), 0)::bigint
					FROM balance_transactions t
					WHERE t.charge_id = m.charge_id
						AND t.category <> 'charge'
						AND t.currency = m.currency
						AND (t.created_at, t.id) < (m.created_at, m.id)
				)
			END
			OFFSET 0
		) AS earlier (gross)`,
	number: `coalesce(taxed.number, '')`,
	tax: `
		CASE
			WHEN coalesce(taxed.tax_minor, 0) = 0 OR taxed.total_minor = 0 THEN 0
			WHEN earlier.gross = 0 THEN ` + taxIn("m.gross_minor") + `
			ELSE ` + taxIn("earlier.gross + m.gross_minor") + ` - ` + taxIn("earlier.gross") + `
		END`,
}

// invoiceOfTransaction selects the invoice that the charge of a balance transaction m was for. An invoice forgets a
// charge that failed or was returned, and may have been revised since. Then it is the revision that was in force
// when the charge was made, with a minute's allowance for Stripe's clock.
const invoiceOfTransaction = `
	SELECT number, tax_minor, total_minor
	FROM invoices
	WHERE charge_id = m.charge_id
	UNION ALL
	(
		SELECT number, tax_minor, total_minor
		FROM invoices i
		WHERE m.charge_id IS NOT NULL
			AND i.account_id = coalesce(
				m.subscription_id, concat(' ', split_part(m.invoice_id, ':', 1), ' ', m.charged_in)
			)
			AND i.name = split_part(m.invoice_id, ':', -1)
		ORDER BY
			CASE
				WHEN i.issued_at - interval '1 minute' <= coalesce(
					(SELECT created_at FROM stripe_charges WHERE id = m.charge_id), m.created_at
				)
					THEN -i.revision
				ELSE i.revision
			END
		LIMIT 1
	)
	LIMIT 1`

// taxIn returns SQL for the tax in an amount of m's currency, rounded as money.Currency.Share rounds.
func taxIn(amount string) string {
	const text = `round((%s)::numeric * taxed.tax_minor / (taxed.total_minor * %[2]s))::bigint * %[2]s`
	return fmt.Sprintf(text, amount, stepOf("m.currency"))
}

// stepOf returns SQL for money.Currency.Step.
func stepOf(currency string) string {
	var cases []string
	for _, c := range money.Currencies() {
		if c.Step() != 1 {
			cases = append(cases, fmt.Sprintf(`WHEN '%s' THEN %d`, string(c), c.Step()))
		}
	}
	return `CASE ` + currency + ` ` + strings.Join(cases, " ") + ` ELSE 1 END`
}

// taxSource looks for numbers too, since a restored ledger may have adopted documents and lost its seller.
func (s *Snapshot) taxSource() (taxSource, error) {
	var hasDocuments bool
	err := s.tx.Get(&hasDocuments, `
		SELECT EXISTS (SELECT FROM sellers) OR (SELECT min(number) FROM invoices) IS NOT NULL`)
	if hasDocuments {
		return withTax, err
	}
	return withoutTax, err
}
