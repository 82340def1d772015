package acceptance

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"biller/internal/billertest"
)

const (
	exampleTaxes = "../../testdata/apply/taxes.yaml"
	germanSeller = "seller: {name: Acme GmbH, country: de, currency: eur}\n"
	germanRate   = "tax_rates: [{country: DE, percent: 19, from: 2021-01-01}]\n"
)

func TestSellerAndRatesApplyOnceAndCanBeCorrected(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const written = `SELECT concat_ws(' ', (SELECT count(*) FROM sellers), (SELECT count(*) FROM tax_rates), count(*))
		FROM events`
	w.OK("apply", exampleTaxes, "--dry-run").Says("+ seller", "+ tax_rate NO 2021-01-01", "Would add 5")
	wantQueryToGive(w, written, "0 0 0")
	w.OK("apply", exampleTaxes).Says("+ exchange_rate usd 2027-03-01", "Added 5")
	w.OK("apply", exampleTaxes).Says("Nothing to change")
	wantQueryToGive(w, written, "1 3 5")
	w.OK("price", "list").Says("Acme GmbH", "8.875%", "0.92")
	w.OK("price", "list", "--json").Says(`"seller":{"name":"Acme GmbH"`, `"exchange_rates":[{"currency":"usd"`)

	applyText(w, germanSeller+"tax_rates: [{country: us, region: ny, percent: 9%, from: 2021-01-01}]").
		WantCode(0).Says("Berlin → none", "~ tax_rate US NY 2021-01-01", "8.875 → 9", "Added 0, changed 2")
	wantQueryToGive(w, written, "2 3 7")
	w.OK("events", "--type", "tax_rate.changed").Says(`"code":"US NY 2021-01-01"`, `"from":"8.875"`)
}

func TestWrongSellerOrRateIsRefusedByLine(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	seller := func(field string) string { return strings.Replace(germanSeller, "}", ",\n  "+field+"}", 1) }
	rate := func(fields string) string { return germanSeller + "tax_rates:\n- {from: 2021-01-01, " + fields + "}" }
	exchange := func(fields string) string {
		return germanSeller + "exchange_rates: [{from: 2021-01-01, " + fields + "}]"
	}
	for _, c := range []struct{ content, want string }{
		{germanRate, "line 1: tax_rate DE 2021-01-01: needs a seller"},
		{"seller: {country: DE, currency: eur}\n" + germanRate, "name is required\nbiller: nothing was applied"},
		{"seller: {name: Acme, currency: eur}", "line 1: seller: country is required"},
		{seller("iban: DE89370400440532013001"), "line 2: seller: iban must be an IBAN"},
		{seller("tax_id: FR40303265045"), "line 2: seller: tax_id does not have the shape"},
		{seller("email: Acme <a@acme.example>"), "line 2: seller: email must be one address"},
		{seller("logo: ../logo.png"), "line 2: seller: logo must be the path"},
		{seller("logo: main_test.go"), "logo is not a PNG or a JPEG"},
		{rate("country: false, percent: 25"), `for Norway, write "NO"`},
		{rate("country: EU, percent: 25"), "line 3: tax_rate: country must be an ISO"},
		{rate("country: DE, percent: 1.00001"), "at most 4 decimals"},
		{rate("country: DE"), "percent is required"},
		{rate("country: US, region: N_Y, percent: 4"), "region must be up to 40"},
		{exchange("currency: EUR, rate: 1"), "line 2: exchange_rate eur 2021-01-01: currency is the seller's own"},
		{exchange("currency: usd, rate: 0"), "rate must be more than 0"},
		{
			rate("country: UK, percent: 20}\n- {from: 2021-01-01, country: gb, percent: 5"),
			"line 4: tax_rate GB 2021-01-01: is given twice",
		},
	} {
		applyText(w, c.content).WantCode(2).Says(c.want)
	}
	wantQueryToGive(w, `SELECT count(*) FROM sellers`, "0")
}

func TestLogoIsStoredAndShownByItsDigest(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	folder := t.TempDir()
	file := filepath.Join(folder, "seller.yaml")
	w.Must(os.WriteFile(file, []byte(strings.Replace(germanSeller, "}", ", logo: ./logo.png}", 1)), 0o600))
	draw := func(width, cut int) {
		var picture bytes.Buffer
		w.Must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, width, 10))))
		w.Must(os.WriteFile(filepath.Join(folder, "logo.png"), picture.Bytes()[:picture.Len()-cut], 0o600))
	}
	w.Exit(2, "apply", file).Says("no such file beside this one")
	draw(2001, 0)
	w.Exit(2, "apply", file).Says("2001 × 10 pixels")
	draw(2000, 20)
	w.Exit(2, "apply", file).Says("logo is damaged")
	draw(2000, 0)
	w.OK("apply", file).Says(" bytes, sha256 ")
	w.OK("apply", file).Says("Nothing to change")
	draw(20, 0)
	w.OK("apply", file).Says("~ seller")
	wantQueryToGive(w, `SELECT count(*) FROM sellers WHERE definition ->> 'logo' LIKE 'iVBOR%'`, "2")
	wantQueryToGive(w, `SELECT count(*) FROM events WHERE changes::text LIKE '%iVBOR%'`, "0")
}

func TestApplySaysWhoseNextChargeChangesAndTheRunAgrees(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("included", "amount=100", "currency=eur")
	w.Subscribe("top", "amount=100", "currency=eur", "tax_included=false")
	w.Subscribe("business", "amount=100", "currency=eur", "tax_included=false")
	w.Subscribe("dollars", "amount=100")
	w.Subscribe("gone", "currency=eur", "tax_included=false", "status=canceled")
	w.OK("customer", "set", "cus_business", "--tax-id", "FR40303265045")

	applyText(w, germanSeller+germanRate, "--dry-run").WantCode(0).Says(
		"would change the next charge of 1 subscription", "top  2027-03-01  €100.00 → €119.00",
		"would be held for want of an exchange rate", "dollars  2027-03-01  $100.00")
	applyText(w, germanSeller+germanRate, "--json").WantCode(0).
		Says(`"changed":{"subscriptions":1,"from_minor":{"eur":10000},"to_minor":{"eur":11900}`)
	w.Start("run").Wait()
	wantQueryToGive(w, `SELECT hold FROM accounts WHERE id = 'dollars'`, "exchange_rate")

	w.At("2027-03-05")
	applyText(w, "exchange_rates: [{currency: usd, rate: 0.92, from: 2027-03-05}]").
		WantCode(0).Says("1 subscription, of $100.00 in all, will no longer lack an exchange rate")
	w.OK("run")
	w.WantPayments("business 2027-03-01 10000 eur", "dollars 2027-03-01 10000 usd",
		"included 2027-03-01 10000 eur", "top 2027-03-01 11900 eur")

	later := strings.NewReplacer("19", "20", "2021-01-01", "2027-04-02").Replace(germanRate)
	applyText(w, later, "--dry-run").WantCode(0).Says("no subscription's next charge")
	applyText(w, strings.Replace(later, "04-02", "04-01", 1), "--dry-run").
		WantCode(0).Says("top  2027-04-01  €119.00 → €120.00")
	applyText(w, strings.Replace(germanSeller, "eur", "chf", 1)).WantCode(2).Says("since an invoice has tax")
}

func TestRateOfAnotherCountryConcernsOnlyItsCustomers(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	applyText(w, germanSeller+germanRate).WantCode(0)
	w.SubscribeMany(2100, "amount=100", "currency=eur", "tax_included=false")
	w.Exec(`INSERT INTO customers (id, country)
		SELECT customer, CASE WHEN id > 'sub_00050' THEN 'FR' ELSE 'DE' END FROM subscriptions`)
	applyText(w, "tax_rates: [{country: FR, percent: 20, from: 2021-01-01}]", "--dry-run").
		WantCode(0).Says("2050 subscriptions, in all from €243,950.00 to €246,000.00", "and 2040 more")
}

func TestSellersNewCurrencyNeedsItsExchangeRatesAgain(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.OK("apply", exampleTaxes)
	inFrancs := strings.Replace(germanSeller, "eur", "chf", 1)
	applyText(w, inFrancs).WantCode(2).Says("the exchange rate usd 2027-03-01 is in the old one")
	applyText(w, inFrancs+"exchange_rates: [{currency: usd, rate: 0.88, from: 2027-03-01}]").WantCode(0)
}

func TestNextChargeCountsUsageAndScheduledTerms(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	applyText(w, germanSeller+"prices: [{id: calls, currency: eur, interval: month, meter: calls, unit_amount: 1}]").
		WantCode(0)
	w.Subscribe("metered", "amount=100", "currency=eur", "tax_included=false", "items=calls")
	w.Subscribe("scheduled", "amount=100", "currency=eur")
	w.OK("run")
	w.OK("subscription", "change", "scheduled", "--tax-included=false", "--at", "2027-04-01")
	w.At("2027-03-10")
	w.Exec(`INSERT INTO usage (id, subscription, meter, quantity, at)
		VALUES ('1', 'metered', 'calls', 100, '2027-03-09Z')`)
	applyText(w, germanRate).WantCode(0).Says("2 subscriptions", "€200.00 → €238.00", "€100.00 → €119.00")
}
