package acceptance

import (
	"strings"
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

func TestHaltWithoutARestoreLeavesAClosedMonthAsItWas(t *testing.T) {
	t.Parallel()
	const halt = "biller halt --reason audit"
	for name, c := range map[string]struct{ before, after []string }{
		"the payment came during the halt": {before: []string{halt}},
		"a run came between the two":       {after: []string{"2027-03-31T20:00:00Z", "at 2027-04-01", halt}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "amount=100", "start=2027-03-31", "payment_method=pm_InsufficientFunds")
			runOn(w, "2027-03-31")
			play(w, c.before...)
			w.At("2027-03-31T12:00:00Z")
			w.Must(w.Sim.CompleteIntent(w.Sim.Intents()[0].ID))
			play(w, c.after...)

			play(w, "at 2027-04-02", "biller reconcile")
			wantPaymentCaughtUpInApril(w)
		})
	}
}

func TestRetryThatASnapshotLostCountsInItsOwnMonth(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ beforeRetry, afterRestore []string }{
		"an operator halts billing": {afterRestore: []string{"biller halt --reason restore"}},
		"another lost payment halts it": {beforeRetry: []string{"add b --customer cus_b --amount 5 --currency eur " +
			"--interval month --start 2027-03-31 --payment-method pm_b"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "amount=100", "start=2027-03-30", "payment_method=pm_InsufficientFunds")
			play(w, "2027-03-30")
			backup := w.Backup()
			play(w, c.beforeRetry...)
			play(w, useGoodCard, "2027-03-31", "at 2027-04-02")
			w.Restore(backup)
			w.Exec(`UPDATE ledger SET lives_in = this_database()`) // as a disk snapshot has it
			play(w, c.afterRestore...)

			w.Start("reconcile").Wait()
			wantReportRows(w, "2027-03", "receivables", "collected closing", "-100.00 0.00")
		})
	}
}

func TestRestartThatNoRunHadMadeByTheCutOffIsOwedInItsMonth(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=31")
	play(w, "2027-03-01", "change a --interval week --restart --at 2027-03-31", "at 2027-04-01")
	wantReportRows(w, "2027-03", "owed", "service_start class amount", "2027-03-31 not_yet_attempted 30.00")
	closed := figuresOfMarch(w)
	runOn(w, "2027-04-02")
	wantMarchUnchanged(w, closed)
}

// closedMonth is one subscription, a, with the scripts that come before and after March's report is first read.
type closedMonth struct {
	terms         string // as for World.Subscribe, with spaces between
	before, after []string
}

func wantEachClosedMonthUnchanged(t *testing.T, cases map[string]closedMonth) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := pricedWorld(t)
			w.Subscribe("a", strings.Fields(c.terms)...)
			playPriced(w, c.before...)
			w.At("2027-04-01T00:05:00Z")
			closed := figuresOfMarch(w)
			for _, line := range c.after {
				playPriced(w, line)
				wantMarchUnchanged(w, closed)
			}
		})
	}
}

func TestEndOfACutOverLeavesAClosedMonthAsItWas(t *testing.T) {
	wantEachClosedMonthUnchanged(t, map[string]closedMonth{
		"credit covers a period that no run had opened": {
			"start=2026-01-31 next_billing_date=2027-03-31",
			[]string{"at 2027-03-20", "adjust a --amount -40"},
			[]string{"2027-04-01", "2027-04-30"},
		},
	})
}

func TestInterruptionThatIsRecordedLateLeavesAClosedMonthAsItWas(t *testing.T) {
	const halt, resume = "biller halt --reason audit", "biller resume"
	wantEachClosedMonthUnchanged(t, map[string]closedMonth{
		"a held period turns out to be unpaid since March": {
			"interval=week payment_method=pm_LostCard",
			[]string{"2027-03-01", "hold a"},
			[]string{"release a", "2027-04-01", useGoodCard, "2027-04-02"},
		},
		"no run saw it become unpaid, and it has usage": {
			"interval=week payment_method=pm_LostCard items=weekly-calls",
			[]string{"2027-03-01", "at 2027-03-31", "use e1 3 2027-03-30"},
			[]string{"2027-04-01", "waive a", "2027-04-02"},
		},
		"a pause is dated back where it is still March": {
			"start=2027-03-30 timezone=America/Los_Angeles",
			nil,
			[]string{"pause a --at 2027-03-29", "2027-04-01"},
		},
		"a pause and its end are dated back during a halt": {
			"interval=week",
			[]string{"2027-03-01", "hold a"},
			[]string{halt, "pause a --at 2027-03-10", "at 2027-04-02", "resume a --at 2027-03-25", resume, "release a"},
		},
		"the end of a pause is dated back during a halt": {
			"interval=week",
			[]string{"2027-03-01", "pause a", "2027-03-09"},
			[]string{halt, "resume a --at 2027-03-25", resume, "2027-04-01"},
		},
		"a pause is dated back while a period is unpaid": {
			"interval=week payment_method=pm_LostCard",
			[]string{"2027-03-01", "2027-03-23"},
			[]string{halt, "pause a --at 2027-03-31", resume, "2027-04-01"},
		},
	})
}

func TestInvoiceThatWasNeverSentIsOwedAsItWasAtTheCutOff(t *testing.T) {
	unsent := []string{"at 2027-03-02", "hold a", "release a"}
	wantEachClosedMonthUnchanged(t, map[string]closedMonth{
		"a revision has other days": {
			"", unsent, []string{"cancel a --at 2027-03-20 --prorate", "reprice a --amount 11"},
		},
		"it goes to another customer": {"", unsent, []string{"change a --customer cus_b", "2027-04-01"}},
	})
}

func TestLaterUseOfACouponLeavesAClosedMonthAsItWas(t *testing.T) {
	wantEachClosedMonthUnchanged(t, map[string]closedMonth{
		"its periods come to begin on other days": {
			"interval=week start=2027-03-24 coupon=ten-off-twice",
			nil,
			[]string{"change a --next-billing-date 2027-03-25 --bill-past", "2027-04-01"},
		},
		"a period that had it is skipped": {
			"interval=week start=2027-03-15 coupon=ten-off-twice payment_method=pm_InsufficientFunds",
			[]string{"2027-03-15", "hold a"},
			[]string{"release a --skip", "2027-04-06"},
		},
		"a period that had it is voided": {
			"interval=week start=2027-03-15 coupon=ten-off-twice payment_method=pm_InsufficientFunds",
			[]string{"2027-03-15", "hold a"},
			[]string{"cancel a", "resume a --undo-cancel", "2027-04-06"},
		},
		"a period that had it is repriced without it": {
			"interval=week start=2027-03-15 coupon=ten-off-twice payment_method=pm_InsufficientFunds",
			[]string{"2027-03-15", "hold a"},
			[]string{"sql UPDATE subscriptions SET coupon = NULL", "reprice a"},
		},
		"a period that was voided is billed again": {
			"interval=week start=2027-03-22 coupon=half-once payment_method=pm_InsufficientFunds",
			[]string{"2027-03-22", "cancel a", "resume a --undo-cancel", "adjust a --amount -5"},
			[]string{"2027-04-01"},
		},
	})
}

func TestCancellationThatIsTakenBackLeavesAClosedMonthAsItWas(t *testing.T) {
	undo := []string{"resume a --undo-cancel", "2027-04-01"}
	wantEachClosedMonthUnchanged(t, map[string]closedMonth{
		"it was canceled in a pause": {
			"interval=week", []string{"2027-03-01", "pause a", "2027-03-09", "cancel a"}, undo,
		},
		"it ended in a pause": {
			"interval=week cancel_at=2027-03-22", []string{"2027-03-01", "pause a", "2027-03-23"}, undo,
		},
	})
}
