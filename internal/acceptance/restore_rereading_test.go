package acceptance

import (
	"net/http"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/calendar"
	"biller/internal/stripesim"
)

func TestEachLostDebitThatWasReturnedIsInTheBooksAgain(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=100", "payment_method=pm_usBankAccount")
	runOn(w, "2027-03-01", "2027-03-06")
	backup := w.Backup()
	for i, days := range [][]string{{"2027-03-08", "2027-03-14"}, {"2027-03-16", "2027-03-22"}} {
		_, err := w.Sim.ReturnDebit(w.Sim.Attempts()[i].Charge)
		w.Must(err)
		play(w, "at "+days[0], "biller reconcile", "retry a", days[0]+"T10:00:00Z", days[1])
	}

	restoreHalted(w, backup, "2027-03-24")
	w.OK("reconcile")
	wantReportRows(w, "2027-03", "receivables", "collected returned closing", "-300.00 200.00 0.00")
	w.Exit(2, sub("release a")...).Says("not held")
}

func TestLostDebitsThatAreFoundInTheNextMonthLeaveBothMonthsTied(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		beforeBackup []string
		returns      int
	}{
		"the first was pending":                    {nil, 1},
		"the first was pending, and both returned": {nil, 2},
		"the first was paid":                       {[]string{"2027-03-06"}, 1},
		"the first was paid, and both returned":    {[]string{"2027-03-06"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "amount=100", "payment_method=pm_usBankAccount", "interval=year")
			runOn(w, "2027-03-01")
			runOn(w, c.beforeBackup...)
			backup := w.Backup()
			play(w, "2027-03-07", "at 2027-03-08")
			_, err := w.Sim.ReturnDebit(w.Sim.Attempts()[0].Charge)
			w.Must(err)
			play(w, "biller reconcile", "retry a", "2027-03-08T10:00:00Z", "2027-03-14", "at 2027-03-16")
			if c.returns == 2 {
				_, err = w.Sim.ReturnDebit(w.Sim.Attempts()[1].Charge)
				w.Must(err)
			}

			restoreHalted(w, backup, "2027-04-02")
			w.Start("reconcile").Wait()
			wantRollForwardsTie(w, "2027-03", "2027-04")
			owed := map[int]string{1: "0.00", 2: "100.00"}[c.returns]
			wantReportRows(w, "2027-04", "receivables", "closing", owed)
		})
	}
}

func TestLostPaymentsAreAdoptedHoweverLongTheyTakeToRead(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "interval=day")
	runOn(w, "2027-03-01")
	backup := w.Backup()
	runOn(w, "2027-03-31")
	restoreHalted(w, backup, "2027-03-31T12:00:00Z")
	w.Sim.SetAfter(func(r stripesim.Request) {
		if r.Method == http.MethodGet {
			w.Sim.Advance(20 * time.Second)
		}
	})

	reconciled, err := w.Job().Reconcile(t.Context(), calendar.Window{})
	if err != nil || reconciled.Adopted != 30 {
		t.Errorf("it adopted %d payments, want 30: %v", reconciled.Adopted, err)
	}
}

func TestLostPaymentAfterAReturnedDebitIsNotTakenAgainThoughItWasRefunded(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=100", "payment_method=pm_usBankAccount")
	runOn(w, "2027-03-01", "2027-03-06")
	backup := w.Backup()
	_, err := w.Sim.ReturnDebit(w.Sim.Attempts()[0].Charge)
	w.Must(err)
	play(w, "at 2027-03-08", "biller reconcile", useGoodCard, "retry a", "2027-03-08T10:00:00Z", "at 2027-03-09")
	_, err = w.Sim.Refund(w.Sim.Attempts()[1].Charge, 10000)
	w.Must(err)

	restoreHalted(w, backup, "2027-03-10")
	w.Start("reconcile").Wait()
	play(w, useGoodCard, "biller resume --restored")
	w.Start(sub("release a")...).Wait()
	w.Start(sub("retry a")...).Wait()
	play(w, "2027-03-11", "biller reconcile")
	if attempts := w.Sim.Attempts(); len(attempts) != 2 {
		t.Errorf("got %d attempts, want the returned debit and the refunded payment: %v", len(attempts), attempts)
	}
	w.WantValue(w.Sim.Attempts()[1].Charge, `SELECT charge_id FROM invoices WHERE state = 'paid'`)
}

func TestUpgradeKnowsSinceWhenAPaymentSeemedOneTooMany(t *testing.T) {
	t.Parallel()
	w := upgraded(t)
	w.WantValue("stray_extra 2027-03-10 09:06:10", `
		SELECT string_agg(account_id || to_char(extra_since AT TIME ZONE 'UTC', ' YYYY-MM-DD HH24:MI:SS'), ', ')
		FROM unlinked_intents`)
}
