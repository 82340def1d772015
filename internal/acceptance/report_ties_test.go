package acceptance

import (
	"strings"
	"sync/atomic"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// damage is SQL that breaks one row, and what the verdict then has to give as its reason.
type damage struct{ what, statement, reason string }

// wantEachDamageFound tries each on a copy of a ledger whose month is balanced.
func wantEachDamageFound(w *billertest.World, month string, damages ...damage) {
	w.T.Helper()
	if r := reportOn(w, "--month", month); r.Verdict != "balanced" {
		w.T.Fatalf("%s is %s before any damage: %s", month, r.Verdict, r.Reasons)
	}
	whole := w.Database
	defer w.Use(whole)
	for _, d := range damages {
		w.Use(whole)
		w.Use(w.Backup())
		w.Exec(`SET LOCAL session_replication_role = replica; ` + d.statement)
		r := reportOn(w, "--month", month)
		if r.Verdict != "exceptions_open" || !strings.Contains(strings.Join(r.Reasons, " "), d.reason) {
			w.T.Errorf("with %s, %s is %s: %s", d.what, month, r.Verdict, r.Reasons)
		}
	}
}

const (
	receivablesDoNotTie = "`receivables` does not tie"
	deferredDoesNotTie  = "`deferred_revenue` does not tie"
	unbilledDoesNotTie  = "`unbilled_revenue` does not tie"
)

func TestEachTieFindsADamagedRow(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Exec(`INSERT INTO prices (id, definition) VALUES ('units', '{"id":"units","name":"Units","currency":"usd",
		"interval":"day","interval_count":1,"meter":"units","aggregate":"sum","model":"per_unit","unit_amount":"1"}')`)
	w.Subscribe("metered", "items=units")
	w.Subscribe("paid", "interval_count=3")
	w.Subscribe("prorated")
	w.Subscribe("revised", "payment_method=pm_InsufficientFunds")
	w.Subscribe("waived", "payment_method=pm_InsufficientFunds")
	play(w, "2027-03-01", "at 2027-03-02")
	w.Exec(`INSERT INTO usage (id, subscription, meter, quantity, at)
		VALUES ('e', 'metered', 'units', 15, '2027-03-01 10:00Z')`)
	play(w, "reprice revised --amount 20", "biller invoice waive waived:2027-03-01",
		"change prorated --amount 60 --prorate", "2027-03-04", "at 2027-04-01")
	wantNoException(w, "--month", "2027-03")

	wantEachDamageFound(w, "2027-03",
		damage{"a line", `UPDATE lines SET amount_minor = 1 WHERE account_id = 'paid'`, deferredDoesNotTie},
		damage{"a payment lost", `DELETE FROM events WHERE type = 'period.paid'`, receivablesDoNotTie},
		damage{"a waiver's note lost", `DELETE FROM credit_notes WHERE cause = 'waived'`, receivablesDoNotTie},
		damage{"a revision", `UPDATE credit_notes SET total_minor = 1 WHERE cause = 'revised'`, receivablesDoNotTie},
		damage{"a balance", `UPDATE accounts SET balance_minor = -100`, "`credit_balances` does not tie"},
		damage{"a proration", `UPDATE lines SET amount_minor = 1 WHERE kind = 'proration'`, unbilledDoesNotTie},
		damage{"a proration lost", `DELETE FROM lines WHERE kind = 'proration'`, unbilledDoesNotTie},
		damage{"billed usage", `UPDATE usage_events SET quantity = 16`, unbilledDoesNotTie},
		damage{"a price", `UPDATE subscriptions SET amount = 1 WHERE id = 'paid'`, "MRR does not tie"},
		damage{"a line and its invoice", `
			UPDATE lines SET amount_minor = -amount_minor WHERE account_id = 'paid';
			UPDATE invoices SET total_minor = -total_minor, balance_minor = 2 * total_minor WHERE account_id = 'paid'`,
			"Deferred revenue closes below zero"},
	)
}

func TestCarriedAmountThatIsGivenUpIsWrittenOff(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=0.30", "interval=week", "payment_method=pm_InsufficientFunds")
	play(w, "2027-03-01", "2027-03-08", "biller invoice waive a:2027-03-08", "cancel a", "at 2027-04-01")
	wantReportRows(w, "2027-03", "receivables", "invoiced applied credited written_off closing",
		"0.60 0.00 -0.30 -0.30 0.00")
}

func TestInvoiceOfSchema1HasToTie(t *testing.T) {
	t.Parallel()
	w := upgraded(t)
	w.ExpectDamage = true
	wantRollForwardsTie(w, "2027-02")
	w.Exec(`SET LOCAL session_replication_role = replica;
		UPDATE events SET amount_minor = amount_minor + 1 WHERE type = 'period.paid'`)
	w.OK("report", "--month", "2027-02").Says(receivablesDoNotTie)
}

// The restored ledger waives in April what the lost one had collected in March.
func TestAdoptedInvoiceHasToTie(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.ExpectDamage = true
	for _, id := range []string{"marked", "waived"} {
		w.Subscribe(id, "payment_method=pm_InsufficientFunds")
	}
	w.Subscribe("lost", "start=2027-03-02")
	w.OK("run")
	backup := w.Backup()
	w.At("2027-03-02")
	for _, id := range []string{"marked", "waived"} {
		w.OK(sub("reprice " + id + " --amount 20")...)
	}
	w.Exec(`UPDATE subscriptions SET payment_method = 'pm_new'`)
	w.OK("run")
	w.Restore(backup)
	play(w, "at 2027-04-02", "biller invoice waive waived:2027-03-01", "mark-paid marked --period 2027-03-01")
	w.At("2027-04-03")
	w.Start("reconcile", "--month", "2027-03").Wait()
	wantRollForwardsTie(w, "2027-03", "2027-04")
	wantReportRows(w, "2027-03", "receivables", "collected", "-69.99")
	wantReportRows(w, "2027-04", "receivables", "closing", "0.00")

	w.Exec(`SET LOCAL session_replication_role = replica;
		UPDATE events SET amount_minor = 1 WHERE type = 'period.paid' AND subscription_id = 'lost'`)
	w.OK("report", "--month", "2027-03").Says(receivablesDoNotTie)
}

func TestWhatIsLearnedLateIsCaughtUpInTheNextMonth(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("disputed", "amount=1")
	w.Subscribe("returned", "amount=10", "payment_method=pm_sepa")
	w.Subscribe("unheard", "amount=100", "start=2027-03-31")
	play(w, "2027-03-01", "2027-03-20", "at 2027-03-31")
	_, err := w.Sim.Dispute(paymentOf(w, "disputed").Charge)
	w.Must(err)
	_, err = w.Sim.ReturnDebit(paymentOf(w, "returned").Charge)
	w.Must(err)
	var isCutOff atomic.Bool
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Endpoint == stripesim.Confirm || isCutOff.Load() {
			isCutOff.Store(true)
			return stripesim.LoseReply()
		}
		return stripesim.Fault{}
	})
	w.Start("run").Wait()
	w.Sim.SetFault(nil)

	w.At("2027-04-01")
	wantMarch := func() {
		t.Helper()
		wantReportRows(w, "2027-03", "receivables", "collected returned closing", "-11.00 0.00 100.00")
		wantReportRows(w, "2027-03", "revenue", "contra", "0.00")
	}
	wantMarch()
	w.OK("run", "--subscription", "unheard")
	wantNoException(w, "--month", "2027-03")
	wantMarch()
	wantReportRows(w, "2027-04", "receivables", "opening collected returned closing", "100.00 -100.00 10.00 10.00")
	wantReportRows(w, "2027-04", "revenue", "contra", "1.00")
	wantRollForwardsTie(w, "2027-03", "2027-04")
}

func TestReportNeedsNoSecondConnection(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	play(w, "2027-03-01", "at 2027-04-01")
	want := w.OK("report", "--month", "2027-03").Stdout
	w.PgBouncerWithPool(1)
	if got := w.OK("report", "--month", "2027-03").Stdout; got != want {
		t.Errorf("through a pool of one, the report is\n%s\nwant\n%s", got, want)
	}
}
