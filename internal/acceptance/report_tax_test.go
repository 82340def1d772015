package acceptance

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/stripesim"
	"biller/job"
)

// booksWorld has a German seller who charges 19%, so that €119 has €19 of tax.
func booksWorld(t *testing.T, configure ...func(*stripesim.Config)) *billertest.World {
	w := billertest.New(t, configure...)
	w.Exec(`
		INSERT INTO sellers (definition) VALUES ('{"name":"Acme GmbH","country":"DE","currency":"eur"}');
		INSERT INTO tax_rates (country, from_day, percent) VALUES ('DE', '2021-01-01', 19);
		INSERT INTO exchange_rates VALUES ('gbp', '2021-01-01', 1.17)`)
	return w
}

func subscribeAt119(w *billertest.World, id string, changes ...string) {
	w.Subscribe(id, append([]string{"amount=119", "currency=eur"}, changes...)...)
}

const byTransfer = "collection=transfer"

// recordTransfer records one that arrived today.
func recordTransfer(w *billertest.World, invoice, amount string) {
	w.T.Helper()
	today := w.Sim.Now().UTC().Format("2006-01-02")
	w.OK("invoice", "pay", invoice, "--amount", amount, "--on", today, "--reference", "=statement "+today)
}

func refundFromBank(w *billertest.World, subscription, invoice string, amount money.Major) {
	w.T.Helper()
	terms := billing.RefundTerms{Target: billing.Target{Invoice: invoice}, Amount: &amount}
	edit := billing.RefundByTransfer{RefundTerms: terms, Reference: "paid back"}
	operation := job.Operation{Accounts: []string{subscription}, Edit: edit, RequestID: edit.RequestID()}
	_, err := w.Job().Operate(w.T.Context(), operation)
	w.Must(err)
}

// wantJournal checks that each entry balances, and what each account moved by in euro cents. A debit is positive.
// Stripe's fees are counted into clearing, so that the figures do not depend on the simulator's prices.
func wantJournal(w *billertest.World, month string, want map[string]int64) {
	w.T.Helper()
	journal := csvRows(w, "--month", month, "--table", "journal")
	for entry, sum := range sumBy(w, journal, "amount", "journal_no") {
		if sum != 0 {
			w.T.Errorf("the entry %s is out by %d", entry, sum)
		}
	}
	got := map[string]int64{}
	for account, sum := range sumBy(w, journal, "amount", "account") {
		got[strings.NewReplacer("eur ", "", "fees", "clearing").Replace(account)] += sum
	}
	maps.DeleteFunc(got, func(_ string, sum int64) bool { return sum == 0 })
	if !maps.Equal(got, want) {
		w.T.Errorf("the journal of %s moves\n%v, want\n%v", month, got, want)
	}
}

// wantReportRows compares some columns of a month's table.
func wantReportRows(w *billertest.World, month, table, columns string, want ...string) {
	w.T.Helper()
	var got []string
	for _, row := range csvRows(w, "--month", month, "--table", table) {
		var cells []string
		for name := range strings.FieldsSeq(columns) {
			cells = append(cells, row[name])
		}
		got = append(got, strings.TrimSpace(strings.Join(cells, " ")))
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		w.T.Errorf("%s of %s has\n%q, want\n%q", table, month, got, want)
	}
}

func wantMarchUnchanged(w *billertest.World, closed map[string]string) {
	w.T.Helper()
	for table, rows := range figuresOfMarch(w) {
		if rows != closed[table] {
			w.T.Errorf("March's %s was\n%s\nand is now\n%s", table, closed[table], rows)
		}
	}
}

func TestPaymentRefundedInPartsLeavesNoTax(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	w.Subscribe("a", "amount=10", "currency=eur")
	w.OK("run")
	for day, part := range []int64{333, 333, 334} {
		w.At(fmt.Sprintf("2027-04-0%d", day+2))
		refundOf(w, paymentOf(w, "a").Charge, part)
	}
	w.At("2027-04-09")
	wantNoException(w)
	wantJournal(w, "2027-03", map[string]int64{"clearing": 1000, "revenue": -840, "tax": -160})
	wantJournal(w, "2027-04", map[string]int64{"clearing": -1000, "refunds": 840, "tax": 160})
	// Alone, each part would round to 0.53.
	wantReportRows(w, "2027-04", "lines", "invoice_number tax",
		"2027-000001 -0.53", "2027-000001 -0.54", "2027-000001 -0.53")
	w.OK("report", "--month", "2027-03", "--table", "journal", "--accounts", "tax=1776").Says(",1776,tax,")
}

func TestTaxIsInTheSettlementCurrencyAndFollowsDisputes(t *testing.T) {
	t.Parallel()
	w := booksWorld(t, func(c *stripesim.Config) {
		c.Settlements = map[string]stripesim.Settlement{"gbp": {Currency: "eur", RateMillionths: 1_170_000}}
	})
	w.Subscribe("pounds", "amount=100", "currency=gbp", "tax_included=false", "interval=year")
	w.OK("run")
	w.At("2027-04-02")
	dispute, err := w.Sim.Dispute(paymentOf(w, "pounds").Charge)
	w.Must(err)
	w.At("2027-05-02")
	w.Must(w.Sim.WinDispute(dispute))
	w.At("2027-05-03")
	wantNoException(w)
	wantJournal(w, "2027-03", map[string]int64{"clearing": 13923, "revenue": -11700, "tax": -2223})
	wantJournal(w, "2027-04", map[string]int64{"clearing": -13923, "disputes": 11700, "tax": 2223})
	wantJournal(w, "2027-05", map[string]int64{"clearing": 13923, "disputes": -11700, "tax": -2223})
}

func TestReturnedDebitKeepsItsTaxOnceATransferHasPaidTheInvoice(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "a", "payment_method=pm_sepa", "interval=year")
	runOn(w, "2027-03-01", "2027-03-20")
	w.At("2027-04-01")
	wantNoException(w)
	closed := figuresOfMarch(w)

	_, err := w.Sim.ReturnDebit(paymentOf(w, "a").Charge)
	w.Must(err)
	runOn(w, "2027-04-02")
	wantNoException(w)
	recordTransfer(w, "a:2027-03-01", "119")
	wantMarchUnchanged(w, closed)
	wantJournal(w, "2027-04", map[string]int64{"clearing": -11900, "disputes": 10000, "bank": 11900, "revenue": -10000})
}

func TestOverpaymentWaitsInCustomerCreditUntilItIsUsedOrPaidOut(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "uses", byTransfer)
	subscribeAt119(w, "wants_it_back", byTransfer, "interval=year")
	runOn(w, "2027-03-01")
	w.At("2027-03-10")
	recordTransfer(w, "uses:2027-03-01", "178.50")
	recordTransfer(w, "wants_it_back:2027-03-01", "139")
	runOn(w, "2027-04-01")
	wantJournal(w, "2027-03", map[string]int64{
		"bank": 31750, "revenue": -20000, "tax": -3800, "customer_credit": -7950,
	})
	wantReportRows(w, "2027-03", "transfers", "reference invoice_id amount net tax credit",
		"'=statement 2027-03-10 uses:2027-03-01 178.50 100.00 19.00 59.50",
		"'=statement 2027-03-10 wants_it_back:2027-03-01 139.00 100.00 19.00 20.00")
	w.OK("report", "--month", "2027-03").Says("Bank transfers", "317.50")
	w.OK("report", "--month", "2027-03", "--format", "html").Says("<b>€317.50</b> by bank transfer")
	closed := figuresOfMarch(w)

	// This pays out the €20 that were overpaid and a credit note of €11.90, and refunds €23.80 more.
	w.At("2027-04-05")
	w.OK("invoice", "credit", "wants_it_back:2027-03-01", "--amount", "11.90")
	refundFromBank(w, "wants_it_back", "2027-03-01", "55.70")
	wantJournal(w, "2027-04", map[string]int64{
		"bank": -5570, "customer_credit": 7950, "revenue": -5000, "refunds": 3000, "tax": -950 + 570,
	})
	wantReportRows(w, "2027-04", "customer_credit", "movement amount tax",
		"applied -59.50 -9.50", "paid_out_by_transfer -31.90 0.00", "not_an_overpayment 11.90 1.90")
	wantMarchUnchanged(w, closed)

	// An invoice that is waived hands its credit back.
	w.At("2027-05-02")
	w.OK("invoice", "waive", "uses:2027-04-01", "--reason", "goodwill")
	wantJournal(w, "2027-05", map[string]int64{"customer_credit": -5950, "revenue": 5000, "tax": 950})
}

func TestSettledPartsAreCountedAsTheyStoodAtTheCutOff(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	const declines = "payment_method=pm_InsufficientFunds"
	for id, terms := range map[string][]string{
		"card": nil, "whole": {byTransfer}, "part": {byTransfer, "net_days=10"}, "forgiven": {byTransfer},
		"in_time": {byTransfer, "net_days=60"}, "lowered": {declines}, "dunning": {declines, "start=2027-03-29"},
		"repriced": {byTransfer, "net_days=0"},
	} {
		subscribeAt119(w, id, terms...)
	}
	runOn(w, "2027-03-01")
	w.At("2027-03-02")
	w.OK("invoice", "credit", "whole:2027-03-01", "--amount", "19")
	w.OK("invoice", "credit", "forgiven:2027-03-01")
	w.OK("invoice", "credit", "lowered:2027-03-01", "--amount", "9")
	recordTransfer(w, "whole:2027-03-01", "100")
	recordTransfer(w, "part:2027-03-01", "50")
	w.OK(sub("change lowered --payment-method pm_new")...)
	runOn(w, "2027-03-03", "2027-03-29")
	w.At("2027-03-30")
	w.OK("invoice", "credit", "whole:2027-03-01", "--amount", "5") // it is paid, so this is credit
	recordTransfer(w, "dunning:2027-03-29", "20")

	const classes = "eur collected 2 22900, eur paid_by_transfer 1 17000, eur credited 1 14700, " +
		"eur awaiting_transfer 3 30700, eur in_dunning 1 9900" // eight times €119
	for _, day := range []string{"2027-03-31", "2027-04-01"} {
		w.At(day)
		wantNoException(w)
		if got := reportOn(w, "--month", "2027-03").classes(); got != classes {
			t.Errorf("on %s March has\n%s, want\n%s", day, got, classes)
		}
	}
	wantReportRows(w, "2027-03", "tie", "collected moved_outside_window not_collected charged",
		"229.00 0.00 0.00 229.00")
	wantReportRows(w, "2027-03", "owed", "subscription_id class reason age_days amount due_on",
		"in_time awaiting_transfer  0 119.00 2027-04-30", "part awaiting_transfer overdue 20 69.00 2027-03-11",
		"repriced awaiting_transfer overdue 30 119.00 2027-03-01",
		"dunning in_dunning insufficient_funds 2 99.00 2027-03-29")
	wantReportRows(w, "2027-03", "ageing", "age amount",
		"not yet due 119.00", "0-30 days 287.00", "31-60 days 0.00", "61-90 days 0.00", "over 90 days 0.00")
	closed := figuresOfMarch(w)

	w.At("2027-04-02")
	w.OK("invoice", "credit", "part:2027-03-01", "--amount", "9")
	w.OK("invoice", "credit", "card:2027-03-01", "--amount", "9")
	w.OK("invoice", "pay", "in_time:2027-03-01", "--amount", "30", "--on", "2027-03-31", "--reference", "found late")
	w.OK(sub("reprice repriced --period 2027-03-01 --amount 238 --reason more")...)
	wantMarchUnchanged(w, closed)
	w.At("2027-04-03")
	recordTransfer(w, "part:2027-03-01", "70")
	recordTransfer(w, "dunning:2027-03-29", "99")
	w.OK("invoice", "waive", "in_time:2027-03-01", "--reason", "gone")
	runOn(w, "2027-04-04", "2027-05-01")
	wantNoException(w)
	wantMarchUnchanged(w, closed)
}

func TestInvoiceThatHadNoEventByTheCutOffKeepsItsAmount(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "a", "payment_method=pm_InsufficientFunds", "interval=week", "start=2027-03-24")
	runOn(w, "2027-03-24", "2027-03-31") // the second week's invoice waits behind the first, unsent
	w.At("2027-04-01")
	recordTransfer(w, "a:2027-03-31", "19")
	const want = "eur in_dunning 1 11900, eur not_yet_attempted 1 11900"
	if got := reportOn(w, "--month", "2027-03").classes(); got != want {
		t.Errorf("March has %s, want %s", got, want)
	}
}
