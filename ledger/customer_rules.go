package ledger

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// Customer is a customer of Stripe, with the details that the ledger has.
type Customer struct {
	ID string `db:"id" json:"id"`
	pricing.Buyer
}

const (
	mustBeOneLine    = "must be printable text of up to 255 characters"
	mustBeCustomerID = "must be a customer's ID at Stripe, such as cus_NffrFeUfNV2Hib"
)

// customerRefusals words each CHECK of customers. None may quote a value, since a refusal can end up in a log.
var customerRefusals = map[string]pricing.FieldError{
	"customer_name_is_one_line":        {Column: "name", Problem: mustBeOneLine},
	"customer_address_is_one_line":     {Column: "address", Problem: mustBeOneLine},
	"customer_postal_code_is_one_line": {Column: "postal_code", Problem: mustBeOneLine},
	"customer_city_is_one_line":        {Column: "city", Problem: mustBeOneLine},
	"customer_region_is_one_line":      {Column: "region", Problem: mustBeOneLine},
	"customer_email_is_one_address": {
		Column: "email", Problem: "must be one address such as billing@acme.example, without a name",
	},
	"customer_country_is_known": {
		Column: "country", Problem: "must be an ISO 3166-1 code of two letters, such as DE",
	},
	"customer_postal_code_is_whole": {
		Column: "postal_code", Problem: "is too short for its country: a spreadsheet may have dropped a leading zero",
	},
	"customer_tax_id_fits_country": {
		Column: "tax_id", Problem: "does not have the shape of its country's tax IDs, or has another country's prefix",
	},
}

// customerRules is SQL for the names of the CHECKs that a row of customers breaks. It is made of the schema's own
// expressions. Writing the rows would try those too, but would stop at the first, and put the row in PostgreSQL's log.
type customerRules string

func readCustomerRules(tx *sqlx.Tx) (rules customerRules, err error) {
	err = tx.Get(&rules, `
		SELECT string_agg(
			format('CASE WHEN (%s) IS FALSE THEN %L END', pg_get_expr(conbin, conrelid), conname), ', ' ORDER BY conname
		)
		FROM pg_constraint
		WHERE conrelid = 'customers'::regclass AND contype = 'c'`)
	return rules, err
}

// judgedCustomer is a customer as the schema would store it.
type judgedCustomer struct {
	Customer
	Broken pq.StringArray `db:"broken"`
}

// judge tidies and checks customers, and keeps their order. It writes nothing.
func (rules customerRules) judge(tx *sqlx.Tx, customers []Customer) (judged []judgedCustomer, err error) {
	err = tx.Select(&judged, `
		SELECT id, `+table.Buyers.SelectFrom("c", nil)+`, array_remove(ARRAY[`+string(rules)+`], NULL) AS broken
		FROM (
			SELECT place, tidied.*
			FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS given (details, place),
				tidy_details(jsonb_populate_record(NULL::customers, details)) tidied
		) c
		ORDER BY place`, customersAsJSON(customers))
	return judged, err
}

// customersAsJSON has the keys that the table has as columns.
func customersAsJSON(customers []Customer) string {
	encoded, _ := json.Marshal(customers) // they are plain text
	return string(encoded)
}

func (c *judgedCustomer) problems() (problems []pricing.FieldError) {
	for _, name := range c.Broken {
		problem, isWorded := customerRefusals[name]
		if !isWorded {
			problem.Problem = "breaks the rule " + name
		}
		isEcho := problem.Column == "tax_id" && slices.Contains(c.Broken, "customer_country_is_known")
		if !isEcho {
			problems = append(problems, problem)
		}
	}
	return problems
}

// checkSendable finds what PostgreSQL would fail on before any CHECK could judge it.
func checkSendable(id string, patch *pricing.BuyerPatch) (problems []pricing.FieldError) {
	if !isCustomerID(id) {
		problems = append(problems, pricing.FieldError{Column: "id", Problem: mustBeCustomerID})
	}
	for i, text := range patch.Texts() {
		if *text != nil && !isStorable(**text) {
			problems = append(problems, pricing.FieldError{Column: pricing.BuyerColumns[i], Problem: mustBeOneLine})
		}
	}
	return problems
}

func isCustomerID(id string) bool { return id != "" && pricing.IsStripeID(id) }

// CustomerRefusedError lists why a customer's details were not taken. It comes inside a billing.Refusal.
type CustomerRefusedError struct{ Problems []pricing.FieldError }

func (e *CustomerRefusedError) Error() string {
	var reasons []string
	for _, p := range e.Problems {
		reasons = append(reasons, strings.TrimSpace(p.Error()))
	}
	return "nothing was changed: " + strings.Join(reasons, "; ")
}
