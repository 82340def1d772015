package acceptance

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"biller/internal/billertest"
	"biller/internal/stripesim"
	"biller/job"
)

// wantPaymentCaughtUpInApril is for a ledger whose only invoice, of 100, was paid on the last day of March.
func wantPaymentCaughtUpInApril(w *billertest.World) {
	w.T.Helper()
	wantReportRows(w, "2027-03", "receivables", "collected closing", "0.00 100.00")
	wantReportRows(w, "2027-04", "receivables", "opening collected closing", "100.00 -100.00 0.00")
	wantRollForwardsTie(w, "2027-03", "2027-04")
}

func TestPaymentThatSomeoneElseConfirmedLeavesAClosedMonthAsItWas(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=100", "start=2027-03-31", "payment_method=pm_InsufficientFunds")
	runOn(w, "2027-03-31")
	w.Must(w.Sim.CompleteIntent(w.Sim.Intents()[0].ID))

	w.At("2027-04-01")
	w.OK("reconcile")
	wantPaymentCaughtUpInApril(w)
}

func TestRunThatStallsOverTheCutOffLeavesAClosedMonthAsItWas(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=100", "start=2027-03-31")
	w.At("2027-03-31")
	obstacle, err := w.DB.Begin()
	w.Must(err)
	w.AtRequest(1, stripesim.Confirm, func() {
		if _, err := obstacle.Exec(`SELECT FROM runs FOR NO KEY UPDATE`); err != nil {
			t.Error(err)
		}
	})
	j := w.Job()
	var running errgroup.Group
	running.Go(func() error {
		_, err := j.Run(t.Context(), job.Scope{})
		return err
	})
	w.Await("the commit of the payment to wait", func() bool {
		return w.Value(`SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock'`) == "1"
	})

	w.At("2027-04-01")
	w.Must(obstacle.Rollback())
	w.Must(running.Wait())
	w.WantSettled(1)
	wantPaymentCaughtUpInApril(w)
}
