package acceptance

import (
	"testing"

	"biller/internal/billertest"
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
