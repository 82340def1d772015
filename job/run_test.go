package job_test

import (
	"errors"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
	"biller/job"
	"biller/ledger"
)

func TestMain(m *testing.M) { billertest.Main(m) }

func TestRunawayStopsAtTheRunCapAndHaltsBilling(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(100, "amount=10")
	j := w.Job()
	w.AtRequest(1, stripesim.Create, func() {
		err := w.TryExec(`INSERT INTO subscriptions (id, customer, payment_method, amount, currency, "interval", start)
			SELECT 'unplanned_' || i, 'cus_1', 'pm_1', 10, 'usd', 'month', '2027-03-01' FROM generate_series(1, 400) i`)
		if err != nil {
			t.Error(err)
		}
	})
	_, err := j.RunAway(t.Context())
	if job.OutcomeOf(err) != ledger.NeedsPerson || !strings.Contains(err.Error(), "1.10 times its plan") {
		t.Fatalf("the run ended with %v", err)
	}
	paid := len(w.Sim.Payments())
	if paid == 0 || paid > 110 {
		t.Errorf("%d payments after a plan of 100", paid)
	}
	w.WantSettled(paid)

	var halted *ledger.HaltedError
	if _, err := j.Run(t.Context(), job.Scope{}); !errors.As(err, &halted) || halted.Cause != ledger.ByRunCap {
		t.Fatalf("the next run ended with %v", err)
	}
	_, err = j.Ledger.Resume(t.Context(), false)
	w.Must(err)
	_, err = j.Run(t.Context(), job.Scope{})
	w.Must(err)
	w.WantSettled(500)
}
