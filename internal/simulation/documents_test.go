package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jmoiron/sqlx"

	"biller/internal/stripesim"
)

// These are the demands on the documents of all accounts. The amounts that are read here are judged, and the models
// take none of them.

// document is an invoice or a credit note.
type document struct {
	Account, Name, Number, Issued, Currency string
	Position                                int // of a credit note
	Total, Tax                              int64
	Lines, Credited, CreditedTax            int64 // of an invoice

	// If the invoice has nothing but prorations of one period: the day that began, or was invoiced if that is earlier.
	// In a zone ahead of the books' it can be.
	Corrects string
}

const selectDocuments = `
	WITH l AS (
		SELECT account_id, invoice_name AS name, invoice_revision AS revision, sum(amount_minor) AS lines,
			CASE WHEN bool_and(kind IN ('proration', 'unused_days', 'new_cycle')) AND min(period_start) = max(period_start)
				THEN min(period_start) END AS corrects
		FROM lines GROUP BY 1, 2, 3
	), c AS (
		SELECT account_id, invoice_name AS name, invoice_revision AS revision,
			sum(total_minor) AS credited, sum(tax_minor) AS tax
		FROM credit_notes GROUP BY 1, 2, 3
	)
	SELECT account_id AS account, name, coalesce(number, '') AS number, coalesce(issued_on::text, '') AS issued,
		currency, 0 AS position, total_minor AS total, coalesce(tax_minor, 0) AS tax, coalesce(lines, 0) AS lines,
		coalesce(credited, 0) AS credited, coalesce(c.tax, 0) AS creditedtax,
		coalesce(
			least(
				corrects,
				(SELECT min(issued_on) FROM invoices c WHERE c.account_id = l.account_id AND c.period_start = corrects)
			)::text,
			''
		) AS corrects
	FROM invoices LEFT JOIN l USING (account_id, name, revision) LEFT JOIN c USING (account_id, name, revision)
	UNION ALL
	SELECT account_id, invoice_name, coalesce(number, ''), coalesce(issued_on::text, ''),
		currency, position, total_minor, tax_minor, 0, 0, 0, ''
	FROM credit_notes`

func (d document) String() string {
	return fmt.Sprintf("%s:%s (credit note %d) of %s, for %d with %d of tax",
		d.Account, d.Name, d.Position, d.Issued, d.Total, d.Tax)
}

// judgeDocuments sees each ledger before a restore replaces it, so it knows every number that was ever shown.
func (s *simulation) judgeDocuments(healed bool) {
	var documents []document
	s.Must(sqlx.NewDb(s.DB, "postgres").Select(&documents, selectDocuments))
	var problems []string
	inThisLedger := map[string]bool{}
	for _, d := range documents {
		if d.Position == 0 {
			problems = append(problems, s.faultsOfTax(d)...)
		}
		first, wasShown := s.shown[d.Number]
		switch {
		case d.Number == "" && healed:
			problems = append(problems, fmt.Sprintf("%s has no number", d))
		case d.Number == "":
		case inThisLedger[d.Number] || wasShown && first != d.String():
			problems = append(problems, fmt.Sprintf("%s is the number of %s and of %s", d.Number, first, d))
		default:
			s.shown[d.Number] = d.String()
			inThisLedger[d.Number] = true
			s.tally["credit notes"] += oneIf(healed && d.Position > 0)
		}
	}
	problems = slices.Concat(problems, s.gaps(), s.faultsOfNumbersAtStripe())
	if len(problems) > 0 {
		s.T.Errorf("the documents:\n\t%s", strings.Join(problems[:min(5, len(problems))], "\n\t"))
	}
	if healed {
		s.tally["numbers"] = len(s.shown)
		s.tally["numbers lost by a restore"] = len(s.shown) - len(inThisLedger)
	}
}

func (s *simulation) faultsOfTax(inv document) (problems []string) {
	c := currencies[slices.IndexFunc(currencies, func(c currency) bool { return c.code == inv.Currency })]
	onTop := slices.ContainsFunc(s.traders, func(t *trader) bool { return t.id == inv.Account && t.onTop })
	tax, total := c.taxed(inv.Lines, s.perMille(inv.Account, parseDay(inv.Issued)), onTop)
	if inv.Corrects != "" && inv.Tax != tax {
		// What it takes back may have been billed before the rate rose, and keeps that tax.
		tax, total = c.taxed(inv.Lines, s.perMille(inv.Account, parseDay(inv.Corrects)), onTop)
	}
	if inv.Tax != tax || inv.Total != total {
		const text = "%s should be for %d with %d of tax\n%s"
		problems = append(problems, fmt.Sprintf(text, inv, total, tax, s.linesOf(inv.Account)))
	}
	isWithin := func(part, whole int64) bool { return min(0, whole) <= part && part <= max(0, whole) }
	leavesTax := inv.Credited == inv.Total && inv.CreditedTax != inv.Tax
	if !isWithin(inv.Credited, inv.Total) || !isWithin(inv.CreditedTax, inv.Tax) || leavesTax {
		const text = "%s is credited by %d with %d of tax"
		problems = append(problems, fmt.Sprintf(text, inv, inv.Credited, inv.CreditedTax))
	}
	return problems
}

// gaps wants each number to follow one that this ledger has, or that a lost one had.
func (s *simulation) gaps() (problems []string) {
	for number := range s.shown {
		series, digits, _ := strings.Cut(number, "-")
		n, _ := strconv.Atoi(digits)
		if before := fmt.Sprintf("%s-%06d", series, n-1); n != 1 && s.shown[before] == "" {
			problems = append(problems, fmt.Sprintf("no document has ever had %s", before))
		}
	}
	return problems
}

func (s *simulation) faultsOfNumbersAtStripe() (problems []string) {
	invoices := map[string]string{}
	for _, intent := range s.Sim.Intents() {
		about := stripesim.Payment{Metadata: intent.Metadata}
		number := intent.Metadata["biller_number"]
		invoice := about.Owner() + " " + about.Invoice()
		switch {
		case about.Owner() == "": // the old system's
		case !strings.Contains(s.shown[number], about.Owner()):
			const text = "%s, for %s, has the number %q, which the ledger gave to %q"
			problems = append(problems, fmt.Sprintf(text, intent.ID, invoice, number, s.shown[number]))
		case invoices[number] != "" && invoices[number] != invoice:
			problems = append(problems, fmt.Sprintf("Stripe has %s on %s and on %s", number, invoices[number], invoice))
		}
		invoices[number] = invoice
	}
	return problems
}
