package simulation

import (
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/stripesim"
	"biller/job"
	"biller/ledger"
)

// These courses of events are too rare to leave to a seed.

// runs makes a run at each time, resuming any halt first, and returns the last one's error.
func runs(w *billertest.World, times ...string) (err error) {
	w.T.Helper()
	j := w.Job()
	for _, when := range times {
		w.At(when)
		_, err = j.Ledger.Resume(w.T.Context(), false)
		w.Must(err)
		_, err = j.Run(w.T.Context(), job.Scope{})
	}
	return err
}

// operate acts on the subscription "a".
func operate(w *billertest.World, edit billing.Edit) {
	w.T.Helper()
	_, err := w.Job().Operate(w.T.Context(), job.Operation{Accounts: []string{"a"}, Edit: edit})
	w.Must(err)
}

func TestLostDeclineOfAWaivedPeriodDoesNotHaltForEver(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=pm_chargeDeclined")
	backup := w.Backup()
	w.Must(runs(w, "2027-03-01"))

	w.Restore(backup)
	operate(w, billing.CloseUnpaid{As: collect.Waived})
	w.Must(runs(w, "2027-03-02", "2027-03-03"))
	if in := w.Sim.Intents(); len(in) != 1 || in[0].Status != stripesim.Canceled {
		t.Errorf("the intents are %+v, want the lost one canceled", in)
	}
	w.WantStates("a", "waived")
}

func TestDaysThatALostPaymentCoversAreNotBilledOnRelease(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "interval=week")
	operate(w, billing.PlaceHold{Reason: "wrong plan"})
	backup := w.Backup()
	w.Exec(`UPDATE subscriptions SET "interval" = 'month'`)
	operate(w, billing.Release{})
	w.Must(runs(w, "2027-03-01"))

	w.Restore(backup)
	w.At("2027-03-16")
	operate(w, billing.Release{}) // opens three weeks before any run has found the month's payment
	w.Must(runs(w, "2027-03-16", "2027-03-17"))
	operate(w, billing.Release{})
	w.Must(runs(w, "2027-03-18"))
	w.WantPayments("a 2027-03-01 2999 usd")
}

func TestUnknownOutcomeIsSettledThoughAnEarlierDebitHasFailed(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "interval=week")
	debit := stripesim.Method{Type: stripesim.SEPA, Processing: 8 * 24 * time.Hour, DeclineCode: "account_closed"}
	w.Sim.SetMethod("pm_a", debit)
	w.Must(runs(w, "2027-03-01"))
	w.Sim.SetFault(stripesim.FirstN(1, stripesim.Confirm, stripesim.Stored500()))
	if runs(w, "2027-03-08") == nil {
		t.Fatal("a run that left an outcome unknown reported success")
	}

	w.Must(runs(w, "2027-03-10"))
	w.WantStates("a", "dunning", "dunning")
	if attempts := len(w.Sim.Attempts()); attempts != 1 {
		t.Errorf("the closed account was debited %d times", attempts)
	}
}

func TestOpenPeriodFromTheEndDateOnIsNotCollected(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "interval=week")
	w.Sim.SetMethod("pm_a", stripesim.Method{DeclineCode: "insufficient_funds"})
	w.Subscribe("b", "payment_method=pm_a")
	w.Must(runs(w, "2027-03-01", "2027-03-08"))

	w.Exec(`UPDATE subscriptions SET cancel_at = CASE id WHEN 'a' THEN date '2027-03-08' ELSE '2027-03-01' END`)
	w.Sim.SetMethod("pm_a", stripesim.Method{})
	w.Must(runs(w, "2027-03-16"))
	w.WantPayments("a 2027-03-01 2999 usd")
	w.WantStates("a", "paid", "voided")
	w.WantStates("b", "voided")
}

func TestUnknownOutcomeKeepsItsAgeThroughNewConfirms(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.Sim.SetFault(stripesim.FirstN(2, stripesim.Confirm, stripesim.Stored500()))
	_ = runs(w, "2027-03-01", "2027-03-03")
	w.WantValue("unknown 2 2027-03-01",
		`SELECT concat_ws(' ', state, confirms, (changed_at AT TIME ZONE 'UTC')::date) FROM periods`)
}

// A run that had caught up before a quick failover has not seen what other runs lost in it.
func TestSpentCreateKeyLeadsToThePaymentThatSpentIt(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Must(runs(w, "2027-03-01"))
	w.Subscribe("a")
	backup := w.Backup()
	w.Exec(`UPDATE subscriptions SET amount = 35`)
	w.Must(runs(w, "2027-03-01"))

	w.Restore(backup)
	w.Exec(`UPDATE ledger SET cursor = '2027-03-01 12:00Z'`)
	if err := runs(w, "2027-03-01T12:00:00Z"); job.OutcomeOf(err) != ledger.NeedsPerson {
		t.Errorf("the run ended with %v, want a halt", err)
	}
	w.WantPayments("a 2027-03-01 3500 usd")
}
