package acceptance

import (
	"maps"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

const revenueColumns = "deferred_opening recognized contra deferred_closing unbilled"

func januaryWorld(t *testing.T, day int) *billertest.World {
	return billertest.New(t, func(c *stripesim.Config) {
		c.Start = time.Date(2027, time.January, day, 9, 0, 0, 0, time.UTC)
	})
}

// wantRollForwardsTie reads the reasons, so that it needs no reconciliation.
func wantRollForwardsTie(w *billertest.World, months ...string) {
	w.T.Helper()
	for _, month := range months {
		var head struct{ Reasons []string }
		w.OK("report", "--month", month, "--json").JSON(&head)
		if reasons := strings.Join(head.Reasons, " "); strings.Contains(reasons, "does not tie") {
			w.T.Errorf("%s: %s", month, reasons)
		}
	}
}

// wantAccrualJournal checks what each account moved by. A debit is positive, and fees are counted into clearing.
func wantAccrualJournal(w *billertest.World, month string, want map[string]int64) {
	w.T.Helper()
	journal := csvRows(w, "--month", month, "--table", "journal", "--basis", "accrual")
	got := map[string]int64{}
	for account, sum := range sumBy(w, journal, "amount", "account") {
		got[strings.NewReplacer("eur ", "", "usd ", "", "fees", "clearing").Replace(account)] += sum
	}
	maps.DeleteFunc(got, func(_ string, sum int64) bool { return sum == 0 })
	if !maps.Equal(got, want) {
		w.T.Errorf("the journal of %s moves\n%v, want\n%v", month, got, want)
	}
}

func TestRevenueIsEarnedByTheDay(t *testing.T) {
	t.Parallel()
	w := januaryWorld(t, 15)
	w.Subscribe("a", "amount=31", "start=2027-01-15", "cancel_at=2027-02-15")
	w.OK("run")
	wantReportRows(w, "2027-01", "revenue", revenueColumns, "0.00 1.00 0.00 30.00 0.00")
	w.At("2027-03-01")
	wantReportRows(w, "2027-01", "revenue", revenueColumns, "0.00 17.00 0.00 14.00 0.00")
	wantReportRows(w, "2027-01", "waterfall", "month amount", "2027-02 14.00")
	wantReportRows(w, "2027-02", "revenue", revenueColumns, "14.00 14.00 0.00 0.00 0.00")
	wantReportRows(w, "2027-02", "accrual_lines", "movement debit credit amount invoice_id",
		"opening  deferred_revenue 14.00 a:2027-01-15", "earned deferred_revenue revenue 14.00 a:2027-01-15")
}

func TestRevenueRefundedIsContraForWhatWasEarned(t *testing.T) {
	t.Parallel()
	w := januaryWorld(t, 1)
	w.Subscribe("a", "amount=90", "start=2027-01-01", "interval_count=3")
	w.OK("run")
	w.At("2027-02-01")
	w.OK("invoice", "refund", "a:2027-01-01", "--amount", "9")
	w.At("2027-04-01")
	wantNoException(w)
	wantReportRows(w, "2027-01", "revenue", revenueColumns, "0.00 31.00 0.00 59.00 0.00")
	wantReportRows(w, "2027-01", "waterfall", "month amount", "2027-02 28.00", "2027-03 31.00")
	wantReportRows(w, "2027-02", "revenue", revenueColumns, "59.00 25.20 3.10 27.90 0.00")
	wantReportRows(w, "2027-03", "revenue", revenueColumns, "27.90 27.90 0.00 0.00 0.00")
	wantAccrualJournal(w, "2027-01", map[string]int64{"clearing": 9000, "revenue": -3100, "deferred_revenue": -5900})
	wantAccrualJournal(w, "2027-02",
		map[string]int64{"clearing": -900, "revenue": -2520, "refunds": 310, "deferred_revenue": 3110})
	w.OK("report", "--month", "2027-02").Says("BALANCED", "REVENUE", "Contra revenue", "25.20")
	w.OK("report", "--month", "2027-02", "--format", "html").Says("Deferred revenue", "25.20")
	w.OK("report", "--month", "2027-02", "--table", "journal", "--basis", "accrual",
		"--accounts", "deferred_revenue=2990").Says(",2990,deferred_revenue,")
	w.Exit(2, "report", "--basis", "modified").Says("cash, accrual")
}

func TestRevenueOfAProrationIsUnbilledUntilItsInvoice(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.At("2027-04-01")
	w.Subscribe("a", "amount=90", "start=2027-04-01")
	w.OK("run")
	w.At("2027-04-21")
	w.OK(sub("change a --amount 120 --prorate")...)
	runOn(w, "2027-05-01")
	w.At("2027-06-01")
	wantReportRows(w, "2027-04", "revenue", revenueColumns, "0.00 100.00 0.00 0.00 10.00")
	wantReportRows(w, "2027-05", "revenue", revenueColumns, "0.00 120.00 0.00 0.00 0.00")
	wantRollForwardsTie(w, "2027-04", "2027-05")
}

func TestRevenueOfUsageIsEarnedWhenItIsUsed(t *testing.T) {
	t.Parallel()
	w := januaryWorld(t, 14)
	w.Exec(`INSERT INTO prices (id, definition) VALUES ('units', '{"id":"units","name":"Units","currency":"usd",
		"interval":"month","interval_count":1,"meter":"units","aggregate":"sum",
		"model":"per_unit","unit_amount":"1"}')`)
	w.Subscribe("a", "amount=0", "start=2027-01-14", "items=units")
	use := func(id string, quantity int, on string) {
		w.Exec(`INSERT INTO usage (id, subscription, meter, quantity, at) VALUES ($1, 'a', 'units', $2, $3)`,
			id, quantity, on+"T08:00:00Z")
	}
	w.OK("run")
	w.At("2027-01-25")
	use("e1", 15, "2027-01-25")
	w.At("2027-02-04")
	use("e2", 17, "2027-02-04")
	wantReportRows(w, "2027-01", "revenue", revenueColumns, "0.00 15.00 0.00 0.00 15.00")
	runOn(w, "2027-02-14")
	w.At("2027-03-02")
	use("late", 4, "2027-02-10")
	w.At("2027-04-01")
	wantReportRows(w, "2027-01", "revenue", revenueColumns, "0.00 15.00 0.00 0.00 15.00")
	wantReportRows(w, "2027-02", "revenue", revenueColumns, "0.00 17.00 0.00 0.00 0.00")
	wantReportRows(w, "2027-03", "revenue", revenueColumns, "0.00 4.00 0.00 0.00 4.00")
}

func TestRevenueLeavesOutTaxAndFollowsADispute(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	w.Subscribe("a", "amount=109.48", "currency=eur", "interval_count=3") // 92.00 for 92 days, and 17.48 of tax
	w.OK("run")
	w.At("2027-04-01")
	dispute, err := w.Sim.Dispute(paymentOf(w, "a").Charge)
	w.Must(err)
	w.At("2027-04-01T12:00:00Z")
	wantNoException(w)
	w.At("2027-05-01")
	w.Must(w.Sim.WinDispute(dispute))
	w.At("2027-05-01T12:00:00Z")
	wantNoException(w)
	w.At("2027-06-01")
	wantReportRows(w, "2027-03", "revenue", revenueColumns, "0.00 31.00 0.00 61.00 0.00")
	wantReportRows(w, "2027-04", "revenue", revenueColumns, "61.00 0.00 31.00 0.00 0.00")
	wantReportRows(w, "2027-04", "tax_owed", "opening disputed closing", "17.48 -17.48 0.00")
	wantReportRows(w, "2027-05", "revenue", revenueColumns, "0.00 31.00 -61.00 0.00 0.00")
	wantRollForwardsTie(w, "2027-03", "2027-04", "2027-05")
}

func TestRevenueThatAnotherSystemBilledStandsApart(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=365", "interval=year", "start=2025-06-01", "next_billing_date=2027-06-01")
	runOn(w, "2027-03-01", "2027-06-01")
	const columns = "opening taken_over earned closing"
	wantReportRows(w, "2027-03", "billed_elsewhere", columns, "0.00 92.00 -31.00 61.00")
	wantReportRows(w, "2027-04", "billed_elsewhere", columns, "61.00 0.00 -30.00 31.00")
	wantReportRows(w, "2027-03", "waterfall", "month amount billed_elsewhere",
		"2027-04 0.00 30.00", "2027-05 0.00 31.00")
	wantReportRows(w, "2027-03", "revenue", revenueColumns, "0.00 0.00 0.00 0.00 0.00")
	wantAccrualJournal(w, "2027-03", map[string]int64{})
}

func TestRevenueOfAClosedMonthOutlivesARestore(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "earlier")
	subscribeAt119(w, "lost", "start=2027-03-31")
	runOn(w, "2027-03-30")
	backup := w.Backup()
	runOn(w, "2027-03-31")
	w.At("2027-04-01")
	defer w.Use(w.Database) // for the final checks, since the copy is dropped first
	for _, database := range []string{w.Database, backup} {
		w.Use(database)
		w.Start("reconcile").Wait() // which halts the restored ledger, once it has adopted the payment
		wantReportRows(w, "2027-03", "revenue", revenueColumns, "0.00 103.33 0.00 96.67 0.00")
		wantReportRows(w, "2027-03", "receivables", "invoiced collected written_off closing",
			"238.00 -238.00 0.00 0.00")
		wantReportRows(w, "2027-03", "tax_owed", "invoiced closing", "38.00 38.00")
	}
}

func TestRevenueFollowsInvoicesThatAreClosedWithoutACard(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	for _, id := range []string{"waived", "marked", "overpaid"} {
		subscribeAt119(w, id, byTransfer)
	}
	w.OK("run")
	w.At("2027-04-01")
	w.OK("invoice", "waive", "waived:2027-03-01")
	w.OK(sub("mark-paid marked --period 2027-03-01")...)
	recordTransfer(w, "overpaid:2027-03-01", "120")
	wantAccrualJournal(w, "2027-03", map[string]int64{"receivables": 35700, "revenue": -30000, "tax": -5700})
	wantAccrualJournal(w, "2027-04", map[string]int64{
		"receivables": -35700, "credit_notes": 10000, "tax": 1900, "paid_elsewhere": 11900,
		"bank": 12000, "customer_credit": -100,
	})
	wantRollForwardsTie(w, "2027-03", "2027-04")
}

func TestRevenueTiesOnAnUpgradedLedger(t *testing.T) {
	t.Parallel()
	w := upgraded(t)
	runOn(w, "2027-04-11", "2027-05-01")
	wantRollForwardsTie(w, "2027-01", "2027-02", "2027-03", "2027-04", "2027-05")
}

func TestRevenueTiesForASkippedPeriodThatIsBilledAfterAll(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=7", "interval=week", "start=2027-03-22", "payment_method=pm_InsufficientFunds")
	runOn(w, "2027-03-22")
	w.OK(sub("pause a")...)
	runOn(w, "2027-03-29")
	w.At("2027-03-29T12:00:00Z")
	w.OK(sub("resume a")...)
	w.OK("run") // the new invoice waits behind the declined one, and so has no event
	w.At("2027-04-01")
	wantReportRows(w, "2027-03", "owed", "service_start amount", "2027-03-22 7.00", "2027-03-29 7.00")
	wantReportRows(w, "2027-03", "receivables", "invoiced written_off closing", "14.00 0.00 14.00")
}

func TestRevenueOfDaysThatAProrationCreditedIsNotTakenBackTwice(t *testing.T) {
	t.Parallel()
	for name, script := range map[string][]string{
		"refund": {"biller invoice refund a:2027-03-01"},
		"credit": {"biller invoice credit a:2027-03-01"},
		"in two parts": {
			"biller invoice credit a:2027-03-01 --amount 11.90", "at 2027-04-20", "biller invoice credit a:2027-03-01",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := booksWorld(t)
			subscribeAt119(w, "a", "amount=109.48", "interval_count=3") // 92.00 for 92 days, and its tax
			play(w, "2027-03-01", "at 2027-04-01", "cancel a --at 2027-04-01 --prorate", "2027-04-02", "at 2027-04-10")
			play(w, script...)
			w.At("2027-06-01")
			wantReportRows(w, "2027-03", "revenue", revenueColumns, "0.00 31.00 0.00 61.00 0.00")
			wantReportRows(w, "2027-04", "revenue", revenueColumns, "61.00 0.00 31.00 0.00 0.00")
			wantReportRows(w, "2027-05", "revenue", revenueColumns, "0.00 0.00 0.00 0.00 0.00")
			wantRollForwardsTie(w, "2027-04", "2027-05")
		})
	}
}

func TestDeferredRevenueThatRoundsBelowZeroIsNoException(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=100", "interval=year")
	play(w, "2027-03-01", "at 2027-03-05", "cancel a --at 2027-03-05 --prorate", "2027-03-06", "at 2028-03-05")
	wantReportRows(w, "2027-04", "deferred_revenue", "closing", "-0.01")
	wantReconciledAs(w, "2027-04", "balanced", "agree")
	wantReportRows(w, "2027-06", "deferred_revenue", "opening closing", "-0.01 0.00")
}

// The cancellation credits 61.00 and 11.59 of tax, which leaves a dispute 31.00 and 5.89 to take back.
func TestDisputeDoesNotTakeBackTheTaxThatAProrationCredited(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "a", "amount=109.48", "interval_count=3") // 92.00 for 92 days, and 17.48 of tax
	play(w, "2027-03-01", "at 2027-04-01", "cancel a --at 2027-04-01 --prorate", "2027-04-02", "at 2027-04-10")
	dispute, err := w.Sim.Dispute(paymentOf(w, "a").Charge)
	w.Must(err)
	play(w, "at 2027-04-11", "biller reconcile", "at 2027-06-10")
	w.Must(w.Sim.WinDispute(dispute))
	play(w, "at 2027-06-11", "biller reconcile", "at 2027-07-01")

	const taxColumns = "opening invoiced disputed closing"
	wantReportRows(w, "2027-04", "tax_owed", taxColumns, "17.48 -11.59 -5.89 0.00")
	wantReportRows(w, "2027-04", "revenue", revenueColumns+" written_off", "61.00 0.00 103.59 0.00 0.00 -72.59")
	wantReportRows(w, "2027-05", "revenue", revenueColumns, "0.00 0.00 0.00 0.00 0.00")
	wantReportRows(w, "2027-06", "tax_owed", taxColumns, "0.00 0.00 5.89 5.89")
	wantRollForwardsTie(w, "2027-04", "2027-05", "2027-06")
}

func TestDisputeDoesNotTakeBackTheTaxOfWhatWasCorrected(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		terms  string
		script []string
	}{
		"voided usage": {"amount=0 items=calls cancel_at=2027-04-01", []string{
			"at 2027-03-12", "use e1 119 2027-03-10", "use e2 238 2027-03-11", "2027-04-01T12:00:00Z",
			"biller usage void a --event e1",
		}},
		"an upgrade that was taken back in part": {"amount=0", []string{
			"at 2027-03-02", "change a --amount 368.90 --prorate --now --request-id up", "2027-03-02",
			"at 2027-03-22", "cancel a --at 2027-03-22 --prorate",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := sellerWorld(t)
			w.Subscribe("a", strings.Fields(c.terms)...)
			playPriced(w, append([]string{"2027-03-01"}, c.script...)...)
			play(w, "2027-04-05")
			_, err := w.Sim.Dispute(paymentOf(w, "a").Charge)
			w.Must(err)
			play(w, "at 2027-04-06", "biller reconcile", "at 2027-05-01")
			wantReportRows(w, "2027-04", "tax_owed", "disputed closing", "-38.00 0.00")
			wantRollForwardsTie(w, "2027-04")
		})
	}
}

// The period has 19.00 of tax and the upgrade 19.00, of which the cancellation credits a part.
func TestTwoDisputesForOnePeriodTakeBackItsTaxOnce(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=119")
	play(w, "2027-03-01", "change a --amount 238 --prorate --now --request-id up", "2027-03-01",
		"at 2027-03-22", "cancel a --at 2027-03-22 --prorate", "2027-03-22", "at 2027-03-25")
	for _, payment := range w.Sim.Payments() {
		_, err := w.Sim.Dispute(payment.Charge)
		w.Must(err)
	}
	play(w, "at 2027-03-26", "biller reconcile", "at 2027-04-02")
	wantReportRows(w, "2027-03", "tax_owed", "invoiced disputed closing", "25.74 -25.74 0.00")
	wantRollForwardsTie(w, "2027-03")
}
