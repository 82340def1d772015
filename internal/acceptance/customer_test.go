package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/pricing"
)

// pipeInto gives a file to a command on standard input.
func pipeInto(w *billertest.World, content string, args ...string) billertest.Result {
	w.T.Helper()
	p := w.Command(append(args, "-")...)
	p.Stdin = strings.NewReader(content)
	w.Must(p.Start())
	return p.Wait()
}

func TestCustomerSetChangesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "currency=eur")
	w.Subscribe("b")
	w.OK("customer", "show", "cus_a").Says("none, since the ledger has no seller")
	w.OK("apply", exampleTaxes)
	w.OK("customer", "show", "cus_a").Says("19% (DE), since the customer's country is not known")
	w.OK("customer", "set", "cus_a", "--name", "Acme", "--dry-run").Says("Would change name of cus_a")
	wantQueryToGive(w, `SELECT count(*) FROM customers`, "0")

	w.OK("customer", "set", "cus_a", "--name", " Acme  SARL", "--country", "fr", "--tax-id", "40 303.265.045").
		Says("Acme SARL", "FR40303265045", "reverse charge, since", "Before, it was 19% (DE)")
	w.OK("customer", "set", "cus_a", "--country", "FR").Says("Nothing to change")
	w.Exit(2, "customer", "set", "cus_a", "--country", "IT", "--email", "a@acme.example\nBcc: b@acme.example").
		Says("email must be one address", "tax_id does not have the shape")
	w.OK("customer", "set", "cus_a", "--tax-id", "").Says("Changed tax_id", "FR is an EU state with no rate")
	w.OK("customer", "set", "cus_c", "--tax-exempt", "--json").Says(`"added":true`, `"treatment":"exempt"`)
	w.OK("customer", "show", "cus_a", "--json").Says(`"name":"Acme SARL"`, `"subscriptions":[{"id":"a"`)
	w.OK("customer", "list", "--format", "ids").Says("cus_a\ncus_b\ncus_c\n")
	w.OK("customer", "list", "--format", "jsonl").Says(`{"id":"cus_b","subscriptions":1}`)
	w.OK("customer", "list").Says("Acme SARL")
	w.OK("events", "--customer", "cus_a", "--type", "customer.changed").Says(`"detail":"name, country, tax_id"`)

	w.Exit(2, "customer", "set", "cus_a").Says("name a detail")
	w.Exit(2, "customer", "set", "cus_a", "--name", "\xff").Says("name must be printable")
	w.Exit(2, "customer", "show", "cus_z").Says("no customer")
	w.Exit(2, "customer", "erase", "cus_z").Says("no customer")
	w.OK("charge", "cus_new", "--amount", "5", "--currency", "eur", "--description", "Setup", "--request-id", "1")
	w.OK("customer", "show", "cus_new")
}

func TestTaxIDIsTidiedOrRefusedByItsCountry(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const refused = "refused"
	for _, c := range [][3]string{
		{"de", "de 123.456.789", "DE123456789"}, {"AT", "u12345678", "ATU12345678"}, {"EL", "123456789", "EL123456789"},
		{"GR", "GR123456789", "EL123456789"}, {"NL", "123456789b01", "NL123456789B01"},
		{"uk", "123 4567 89", "GB123456789"},
		{"GB", "XI123456789", "XI123456789"}, {"CH", "CHE-123.456.789 MWST", "CHE123456789MWST"},
		{"NO", "123 456 789 MVA", "NO123456789MVA"}, {"US", "12-3456789", "12-3456789"},
		{"IE", "1234567FA", "IE1234567FA"},
		{"MX", "ESA930602UV1", "ESA930602UV1"}, {"", "it12345678901", "IT12345678901"}, {"", "123456789", "123456789"},
		{"DE", " ", ""},
		{"DE", "DE12345678", refused}, {"FR", "DE123456789", refused}, {"FR", "FR123456789", refused},
		{"US", "DE123456789", refused}, {"", "FR1234", refused}, {"", "GR1234", refused}, {"IT", "n/a", refused},
		{"DE", "000000000", refused}, {"US", "pending", refused}, {"IE", "XI123456789", refused}, {"DE", "-", refused},
	} {
		got := refused
		w.Exec(`DELETE FROM customers`)
		if w.TryExec(`INSERT INTO customers (id, country, tax_id) VALUES ('cus_a', $1, $2)`, c[0], c[1]) == nil {
			got = w.Value(`SELECT tax_id FROM customers`)
		}
		if got != c[2] {
			t.Errorf("%q in %q: got %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func TestSchemaAndRulesKnowTheSameCountries(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	codesWhere := func(condition string) string {
		return w.Value(`SELECT string_agg(code, ' ')
			FROM generate_series(65, 90) a, generate_series(65, 90) b, concat(chr(a), chr(b)) code WHERE ` + condition)
	}
	countries := codesWhere(`is_country(code)`)
	states := codesWhere(`has_eu_prefix(code) AND vat_prefix(code) IS NOT NULL`)
	for code := range strings.FieldsSeq(codesWhere(`true`)) {
		if pricing.IsCountry(code) != strings.Contains(countries, code) {
			t.Errorf("they disagree on whether %s is a country", code)
		}
		if pricing.IsEUState(code) != strings.Contains(states, code) {
			t.Errorf("they disagree on whether %s is in the EU", code)
		}
	}
}

func TestCustomerImportTakesAllOrNothing(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const file = "Customer ID;Name;ZIP;Country;VAT Number;Phone\n" +
		"cus_a;Acme GmbH;01067;de;123456789;1\ncus_b;;;NO;n/a;2\n"
	pipeInto(w, file, "customer", "import", "--dry-run").WantCode(0).Says("Would add 2", "Ignored columns: Phone")
	wrong := pipeInto(w, file+"cus_c;Secret AG;1067;DE;DE1;3\ncus_a;Secret AG;;;;\nSecret AG;\nSecret AG;;;;;\n",
		"customer", "import").WantCode(2).Says(`line 4, column "ZIP": is too short`, `line 4, column "VAT Number"`,
		`line 5, column "Customer ID": is also on line 2`, "line 6: the header has 6", `line 7, column "Customer ID"`)
	if strings.Contains(wrong.Stderr, "Secret") {
		t.Errorf("the refusal quotes a detail:\n%s", wrong.Stderr)
	}
	wantQueryToGive(w, `SELECT count(*) FROM customers`, "0")
	pipeInto(w, file, "customer", "import").WantCode(0).Says("Added 2 customers")
	pipeInto(w, file, "customer", "import", "--json").WantCode(0).Says(`"unchanged":2`)

	const exempt = `{"id": "cus_a", "name": null, "VAT exempt": true}`
	pipeInto(w, exempt, "customer", "import").WantCode(2).Says("may bear on tax", "--map 'VAT exempt=tax_exempt'")
	pipeInto(w, exempt, "customer", "import", "--map", "VAT exempt=tax_exempt").
		WantCode(0).Says("name in 1, tax_exempt in 1")
	wantQueryToGive(w, `SELECT concat_ws(' ', name, postal_code, tax_id, tax_exempt) FROM customers WHERE id = 'cus_a'`,
		"01067 DE123456789 t")

	var long strings.Builder
	for i := range 2500 {
		fmt.Fprintf(&long, "cus_%d,FR\n", i)
	}
	pipeInto(w, "id,country\n"+long.String()+"cus_0,IT\n", "customer", "import").WantCode(2).Says("line 2502")
	wantQueryToGive(w, `SELECT count(*) FROM customers`, "2")
}

func TestErasedDetailsRemainOnlyInIssuedDocuments(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	termination := filepath.Join(t.TempDir(), "termination")
	w.OK("apply", exampleTaxes)
	w.Subscribe("a", "amount=100", "currency=eur", "tax_included=false")
	pipeInto(w, "id,name,city\ncus_a,Zyxwv Old SARL,Zyxwville\n", "customer", "import").WantCode(0)
	pipeInto(w, "id,email\ncus_a,zyxwv\n", "customer", "import").WantCode(2)
	w.OK("customer", "set", "cus_a", "--name", "Zyxwv SARL", "--email", "zyxwv@acme.example",
		"--tax-id", "FR40303265045", "--termination-log", termination)
	logs := w.OK("run", "--log-level", "debug").Stderr
	logs += w.OK("charge", "cus_a", "--amount", "5", "--currency", "eur", "--description", "x",
		"--request-id", "1").Stderr

	w.OK("customer", "erase", "cus_a", "--dry-run").Says("Would erase", "from reverse charge to 19% (DE)")
	wantQueryToGive(w, `SELECT name FROM customers`, "Zyxwv SARL")
	w.OK("customer", "erase", "cus_a").Says("Kept for the tax of 1 live subscription: country")
	w.OK("subscription", "cancel", "a")
	w.OK("customer", "erase", "cus_a").Says("Erased country of cus_a")
	w.OK("customer", "erase", "cus_a").Says("Nothing to erase")
	wantQueryToGive(w, `SELECT count(*) FROM events WHERE type = 'customer.erased'`, "2")
	wantQueryToGive(w, `SELECT count(*) FROM invoices WHERE buyer::text LIKE '%Zyxwv SARL%'`, "2")

	program, err := w.Server.Program("pg_dump")
	if err != nil {
		t.Skip(err)
	}
	dump, err := w.Server.Command(t.Context(), program, w.Env["DATABASE_URL"]).Output()
	w.Must(err)
	message, err := os.ReadFile(termination)
	w.Must(err)
	buyer := w.Value(`SELECT min(buyer::text) FROM invoices`)
	for line := range strings.Lines(strings.ReplaceAll(string(dump), buyer, "") + logs + string(message)) {
		if strings.Contains(strings.ToLower(line), "zyxwv") || strings.Contains(line, "40303265045") {
			t.Errorf("an erased detail remains in: %s", line)
		}
	}
}

func TestErasureKeepsWhatALiveSubscriptionIsTaxedBy(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.OK("apply", exampleTaxes)
	w.Subscribe("a", "amount=100", "tax_included=false")
	w.Subscribe("b", "amount=100", "tax_included=false")
	w.OK("customer", "set", "cus_a", "--name", "Acme Inc.", "--country", "US", "--region", "n.y.")
	w.OK("customer", "set", "cus_b", "--country", "DE", "--region", "Berlin", "--tax-exempt")
	w.OK("customer", "erase", "cus_a").Says(": region, country.")
	w.OK("customer", "erase", "cus_b").Says(": country, tax_exempt.")
	w.OK("run")
	w.WantPayments("a 2027-03-01 10888 usd", "b 2027-03-01 10000 usd")
}

func TestApplicationWritesCustomersInPlainSQL(t *testing.T) {
	t.Parallel()
	w := billertest.NewAlone(t)
	roles, err := os.ReadFile("../../deploy/roles.sql")
	w.Must(err)
	w.Exec(string(roles))
	w.Exec(`SET LOCAL ROLE biller_app;
		INSERT INTO customers (id, name, email, address, country)
		VALUES ('cus_a', '', ' Billing@ACME.example', E'Hauptstr. 1\r\nHof 2', 'de');
		INSERT INTO customers (id, tax_id) VALUES ('cus_a', '123 456 789')
		ON CONFLICT (id) DO UPDATE SET tax_id = excluded.tax_id;
		UPDATE customers SET name = name`)
	wantQueryToGive(w, `SELECT concat_ws('|', name, email, address, tax_id) FROM customers`,
		"Billing@acme.example|Hauptstr. 1, Hof 2|DE123456789")
	wantQueryToGive(w, `SELECT string_agg(detail, '; ' ORDER BY id) FROM events`, "email, address, country; tax_id")

	w.Exec(`CREATE ROLE worker LOGIN IN ROLE biller_worker; CREATE ROLE finance LOGIN IN ROLE biller_finance`)
	w.Env["DATABASE_URL"] = urlAs(w, "worker")
	w.OK("apply", exampleTaxes)
	pipeInto(w, "id,name\ncus_a,Acme GmbH\n", "customer", "import").WantCode(0)
	w.Env["DATABASE_URL"] = urlAs(w, "finance")
	w.OK("customer", "erase", "cus_a", "--dry-run")
	w.Exit(2, "customer", "erase", "cus_a").Says("permission denied")
}

func TestImportReadsHowASubscriptionIsTaxedAndCollected(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const file = "id,customer,amount,currency,interval,start,tax_included,Collection Method,net_days\n" +
		"a,cus_a,10,eur,month,2027-03-01,No,send_invoice,14\n"
	const stored = `SELECT concat_ws(' ', tax_included, collection, net_days) FROM subscriptions`
	pipeInto(w, file, "import").WantCode(2).Says("--map 'Collection Method=collection' reads it")
	pipeInto(w, file, "import", "--map", "Collection Method=collection").WantCode(0)
	wantQueryToGive(w, stored, "f transfer 14")
	w.Start("doctor", "--customers").Wait().Says("0 of 0 subscriptions have a customer and a payment method")

	pipeInto(w, "id,tax_included,collection\na,maybe,cash\n", "import").
		WantCode(2).Says("must be yes or no", "must be automatic or transfer")
	pipeInto(w, "id,net_days\na,366\n", "import").WantCode(2).Says("between 0 and 365")
	pipeInto(w, `{"id": "a", "tax_included": true, "net_days": null}`, "import").WantCode(0)
	wantQueryToGive(w, stored, "t transfer 30")
}
