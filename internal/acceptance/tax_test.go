package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/view"
)

// seller is in Germany, and keeps its books in dollars.
const seller = `
seller: {name: Acme GmbH, address: Hauptstr. 1, postal_code: "10115", city: Berlin, country: DE, currency: usd,
         tax_id: DE123456789, email: billing@acme.example, iban: DE89370400440532013000}
tax_rates: [{country: DE, percent: 19, from: 2021-01-01}, {country: DE, percent: 25, from: 2027-06-01}]
`

func sellerWorld(t *testing.T) *billertest.World {
	w := pricedWorld(t)
	applyText(w, seller).WantCode(0)
	return w
}

func playEachTaxed(t *testing.T, scenarios map[string]scenario) {
	t.Parallel()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := sellerWorld(t)
			w.Subscribe("a", strings.Fields(s.terms)...)
			playPriced(w, s.script...)
			wantPaid(w, s.want...)
			wantNumbersWithoutGap(w)
		})
	}
}

// wantNumbersWithoutGap demands that every document has a number, and that each series counts from 1.
func wantNumbersWithoutGap(w *billertest.World) {
	w.T.Helper()
	wrong := w.Value(`
		SELECT string_agg(coalesce(number, 'none'), ' ') FROM (
			SELECT number, row_number() OVER (PARTITION BY split_part(number, '-', 1) ORDER BY number) AS place
			FROM (SELECT number FROM invoices UNION ALL SELECT number FROM credit_notes) documents) numbered
		WHERE split_part(number, '-', 2)::integer IS DISTINCT FROM place`)
	if wrong != "" {
		w.T.Errorf("these numbers are out of place: %.500s", wrong)
	}
}

func showInvoice(w *billertest.World, id string) (inv view.Invoice) {
	w.T.Helper()
	w.OK("invoice", "show", id, "--json").JSON(&inv)
	return inv
}

// wantInvoice compares "number state net+tax due", and then each credit note's "number net+tax".
func wantInvoice(w *billertest.World, id string, want ...string) {
	w.T.Helper()
	inv := showInvoice(w, id)
	got := []string{fmt.Sprintf("%s %s %d+%d %d", inv.Number, inv.State, inv.Net, inv.Tax, inv.Due)}
	for _, note := range inv.CreditNotes {
		got = append(got, fmt.Sprintf("%s %d+%d", note.Number, note.Net, note.Tax))
	}
	if !slices.Equal(got, want) {
		w.T.Errorf("%s is %q, want %q", id, got, want)
	}
}

const plusTax = "amount=100 tax_included=false"

func TestTaxIsChargedAsTheTermsSay(t *testing.T) {
	const customer = "sql INSERT INTO customers (id, country, tax_id, tax_exempt) VALUES ('cus_a', "
	playEachTaxed(t, map[string]scenario{
		"included, it changes no charge": {"amount=9.99", []string{"2027-03-01"}, []string{"2027-03-01 999"}},
		"on top, at the rate of the day of issue": {
			plusTax + " start=2027-05-31", []string{"at 2027-05-31", "2027-06-01"}, []string{"2027-05-31 12500"},
		},
		"reverse-charged": {plusTax, []string{customer + "'FR', 'FR12345678901', false)", "2027-03-01"}, []string{"2027-03-01 10000"}},
		"exempt":          {plusTax, []string{customer + "'DE', NULL, true)", "2027-03-01"}, []string{"2027-03-01 10000"}},
		"abroad":          {plusTax, []string{customer + "'US', NULL, false)", "2027-03-01"}, []string{"2027-03-01 10000"}},
		"on usage and after the coupon": {
			plusTax + " items=calls coupon=ten-off-twice", afterMarch("2027-04-01"), []string{"2027-03-01 10710", "2027-04-01 11900"},
		},
		"credit is taxed once": {
			plusTax, []string{"adjust a --amount=-150", "2027-03-01", "2027-04-01"}, []string{"2027-04-01 5950"},
		},
		"and so is what was too small": {
			"amount=0.30 tax_included=false", []string{"2027-03-01", "2027-04-01"}, []string{"2027-04-01 72"},
		},
		"on a revision": {
			plusTax + " payment_method=pm_InsufficientFunds",
			[]string{"2027-03-01", "reprice a --amount 50", useGoodCard, "2027-03-02"}, []string{"2027-03-01 5950"},
		},
	})
}

func TestThePlanAndTheCapCountTax(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", strings.Fields(plusTax)...)
	w.At("2027-03-01")
	w.OK("run", "--dry-run").Says("$119.00")
	w.OK("run", "--daily-cap", "usd=110")
	w.OK(sub("show a")...).Says("$119.00 is more than the daily cap")
	w.OK("charge", "cus_b", "--amount", "10", "--currency", "usd", "--description", "Setup", "--request-id", "r1",
		"--payment-method", "pm_b", "--tax-included=false")
	w.WantPayments("cus_b one_off/r1 1190 usd")
}

func TestForeignTaxWaitsForItsExchangeRate(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "currency=gbp", "amount=119")
	runOn(w, "2027-03-01")
	w.OK(sub("show a")...).Says("no exchange rate for GBP")
	w.Exit(2, sub("release a")...).Says("no exchange rate")
	w.Exit(2, sub("adjust a --amount 5 --now --request-id r1")...).Says("no exchange rate")
	w.WantPayments()

	applyText(w, `exchange_rates: [{currency: gbp, rate: 1.25, from: 2027-03-01}]`).WantCode(0)
	runOn(w, "2027-03-02")
	w.WantPayments("a 2027-03-01 11900 gbp")
	if inv := showInvoice(w, "2027-000001"); inv.ExchangeRate != "1.25" || inv.Tax != 1900 {
		t.Errorf("the invoice is %+v", inv)
	}
}

func TestWhatIsGivenUpGetsACreditNote(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=9.99", "payment_method=pm_InsufficientFunds")
	play(w, "2027-03-01", "reprice a --amount 5", "biller invoice credit 2027-000002 --amount 0.03", "waive a",
		"2027-04-01", "cancel a")
	wantInvoice(w, "a:2027-03-01", "2027-000001 voided 839+160 0", "2027-000003 839+160")
	wantInvoice(w, "a:2027-03-01.2", "2027-000002 waived 420+80 0", "2027-000004 3+0", "2027-000005 417+80")
	wantInvoice(w, "a:2027-04-01", "2027-000006 voided 839+160 0", "2027-000007 839+160")
}

func TestACreditNoteLowersWhatIsOwedOrBecomesCredit(t *testing.T) {
	const declined = "amount=100 payment_method=pm_InsufficientFunds"
	const credit = "biller invoice credit a:2027-03-01 --amount 30"
	playEachTaxed(t, map[string]scenario{
		"of a paid invoice, once": {
			"amount=100", []string{"2027-03-01", credit, credit, "2027-04-01"}, []string{"2027-03-01 10000", "2027-04-01 7000"},
		},
		"of one in dunning": {
			declined, []string{"2027-03-01", credit, useGoodCard, "2027-03-02", "2027-04-01"},
			[]string{"2027-03-01 7000", "2027-04-01 10000"},
		},
		"in full": {
			declined, []string{"2027-03-01", "biller invoice credit a:2027-03-01", useGoodCard, "2027-03-02", "2027-04-01"},
			[]string{"2027-04-01 10000"},
		},
		"it lapses with a waiver": {
			declined, []string{"2027-03-01", credit, "waive a", useGoodCard, "2027-04-01"}, []string{"2027-04-01 10000"},
		},
		"what it gave is not prorated again": {
			"amount=100", []string{"2027-03-01", "biller invoice credit a:2027-03-01 --amount 90", "at 2027-03-02",
				"change a --amount 0 --prorate", "change a --amount 150 --at 2027-04-01", "2027-04-01"},
			[]string{"2027-03-01 10000", "2027-04-01 5000"},
		},
	})
}

func TestTransfersSettleAnInvoiceThatIsNeverCharged(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=100", "tax_included=false", "collection=transfer", "net_days=14", "payment_method=")
	pay := func(amount, reference string) {
		w.OK("invoice", "pay", "2027-000001", "--amount", amount, "--on", "2027-03-10", "--reference", reference)
	}
	play(w, "2027-03-01", "2027-03-15")
	pay("19", "line 1")
	pay("19.00", "line 1")
	wantInvoice(w, "a:2027-03-01", "2027-000001 open 10000+1900 10000")
	if out := w.OK(sub("list --standing overdue --format ids")...).Stdout; out != "" {
		t.Errorf("%s is overdue on its last day", out)
	}

	play(w, "2027-03-16", "2027-03-17", "2027-04-01")
	w.OK(sub("list --standing overdue --format ids")...).Says("a")
	if n := w.Value(`SELECT count(*) FROM events WHERE type = 'period.overdue'`); n != "1" {
		t.Errorf("it is overdue %s times", n)
	}
	pay("110", "line 2")
	wantInvoice(w, "a:2027-03-01", "2027-000001 paid 10000+1900 0")
	runOn(w, "2027-05-01")
	wantInvoice(w, "a:2027-05-01", "2027-000003 open 10000+1900 10900")
	w.Exit(2, "invoice", "retry", "2027-000003").Says("paid by transfer")
	if intents := w.Sim.Intents(); len(intents) > 0 {
		t.Errorf("Stripe has %d intents", len(intents))
	}
}

func TestATransferForACardInvoiceCancelsItsIntent(t *testing.T) {
	const declined = "amount=100 payment_method=pm_InsufficientFunds"
	pay := func(amount string) string {
		return "biller invoice pay a:2027-03-01 --on 2027-03-01 --reference r --amount " + amount
	}
	playEachTaxed(t, map[string]scenario{
		"whole": {declined, []string{"2027-03-01", pay("100"), useGoodCard, "2027-04-01"}, []string{"2027-04-01 10000"}},
		"in part": {
			declined, []string{"2027-03-01", pay("60"), useGoodCard, "2027-03-02"}, []string{"2027-03-01 4000"},
		},
		"a part outlives a reprice": {
			declined, []string{"2027-03-01", pay("60"), "reprice a --amount 80", useGoodCard, "2027-03-02"}, []string{"2027-03-01 2000"},
		},
		"after the card has paid": {
			"amount=100", []string{"2027-03-01", pay("60"), "2027-04-01"}, []string{"2027-03-01 10000", "2027-04-01 4000"},
		},
		"beside a debit that is under way": {
			"amount=100 payment_method=pm_sepa", []string{"2027-03-01", pay("60"), "2027-03-20", "change a --payment-method pm_a", "2027-04-01"},
			[]string{"2027-03-01 10000", "2027-04-01 4000"},
		},
	})
}
