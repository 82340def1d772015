package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"biller/internal/billertest"
)

// restoreHalted brings a backup back on a day, and halts billing as the runbook says.
func restoreHalted(w *billertest.World, backup, day string) {
	w.T.Helper()
	w.At(day)
	w.Restore(backup)
	w.OK("halt", "--reason", "restore")
}

func TestLostLineOfAPeriodThatWasBilledLateIsNotBilledAgain(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=30", "interval=week")
	runOn(w, "2027-03-01")
	backup := w.Backup()
	adjust := []string{"subscription", "adjust", "a", "--amount", "5", "--request-id", "extra"}
	w.At("2027-03-16")
	w.OK(adjust...)
	runOn(w, "2027-03-16")

	restoreHalted(w, backup, "2027-03-17")
	w.Exit(3, "reconcile")
	w.OK(adjust...)
	w.OK("subscription", "release", "a")
	w.OK("resume")
	runOn(w, "2027-03-22")
	w.WantPayments(
		"a 2027-03-01 3000 usd", "a 2027-03-08 3500 usd", "a 2027-03-15 3000 usd", "a 2027-03-22 3000 usd")
}

func TestLostProrationThatIsEnteredBeforeReconcileComesToTheSame(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit []string
		want []string
	}{
		"on a period's first day": {
			edit: []string{"change", "a", "--amount", "60", "--prorate", "--at", "2027-04-01"},
			want: []string{"a 2027-05-01 9000 usd"},
		},
		"of a cancellation": {
			edit: []string{"cancel", "a", "--prorate", "--at", "2027-04-16"},
			want: []string{"a final/2027-04-16 500 usd"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "amount=30")
			runOn(w, "2027-03-01")
			backup := w.Backup()
			runOn(w, "2027-04-01")
			edit := append([]string{"subscription"}, c.edit...)
			w.OK(edit...)

			restoreHalted(w, backup, "2027-04-02")
			w.OK(edit...)
			if c.edit[0] == "cancel" {
				w.OK("subscription", "adjust", "a", "--amount", "20") // so that the credit shows in a payment
			}
			w.OK("reconcile")
			w.OK("resume")
			runOn(w, "2027-05-01")
			w.WantPayments(append(c.want, "a 2027-03-01 3000 usd", "a 2027-04-01 3000 usd")...)
		})
	}
}

func TestAdoptedPaymentDoesNotCoverTheDaysAfterARestart(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=31")
	w.At("2027-03-11")
	w.OK("subscription", "change", "a", "--amount", "62", "--restart")
	backup := w.Backup()
	w.Exit(0, "run", "--limit", "1")

	restoreHalted(w, backup, "2027-03-12")
	w.OK("reconcile")
	w.OK("resume")
	runOn(w, "2027-03-12")
	w.WantPayments("a 2027-03-01 3100 usd", "a 2027-03-11 4100 usd")
}

func TestCreditThatLostPeriodsUsedUpIsNotGivenAgain(t *testing.T) {
	t.Parallel()
	credit := []string{"subscription", "adjust", "a", "--amount", "-40", "--now", "--request-id", "credit"}
	resume := []string{"subscription", "resume", "a", "--at", "2027-03-08"}
	for name, isCreditLost := range map[string]bool{"the credit was lost too": true, "the backup has it": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "amount=30", "interval=week")
			runOn(w, "2027-03-01")
			w.OK("subscription", "pause", "a")
			if !isCreditLost {
				w.OK(credit...)
			}
			backup := w.Backup()
			w.At("2027-03-08")
			w.OK(credit...)
			w.OK(resume...)
			runOn(w, "2027-03-15")

			restoreHalted(w, backup, "2027-03-16")
			w.Exit(3, "reconcile")
			w.OK(credit...)
			w.OK(resume...)
			w.OK("subscription", "release", "a")
			w.OK("resume")
			runOn(w, "2027-03-22")
			w.WantPayments("a 2027-03-01 3000 usd", "a 2027-03-15 2000 usd", "a 2027-03-22 3000 usd")
		})
	}
}

func TestLostProrationIsEnteredAgainUnderAnAdoptedPaymentsHold(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=20")
	runOn(w, "2027-03-01")
	backup := w.Backup()
	w.OK("subscription", "change", "a", "--amount", "31")
	runOn(w, "2027-04-01")
	w.At("2027-05-11")
	w.OK("subscription", "change", "a", "--amount", "62", "--prorate")

	restoreHalted(w, backup, "2027-05-12")
	w.Exit(3, "reconcile")
	w.OK("subscription", "change", "a", "--amount", "31", "--at", "2027-03-01")
	w.OK("subscription", "change", "a", "--amount", "62", "--prorate", "--at", "2027-05-11")
	w.OK("subscription", "release", "a")
	w.OK("resume")
	runOn(w, "2027-06-01")
	w.WantPayments(
		"a 2027-03-01 2000 usd", "a 2027-04-01 3100 usd", "a 2027-05-01 3100 usd", "a 2027-06-01 8300 usd")
}

func TestDaysThatAreBilledAgainAreNotProratedToo(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=31")
	runOn(w, "2027-03-01")
	w.OK("subscription", "cancel", "a", "--prorate", "--at", "2027-03-11")
	w.At("2027-03-21")
	w.OK("subscription", "resume", "a", "--undo-cancel")
	w.OK("subscription", "change", "a", "--amount", "62", "--prorate")
	runOn(w, "2027-03-21")
	// Eleven days at the new price, less the credit for 21 at the old.
	w.WantPayments("a 2027-03-01 3100 usd", "a 2027-03-21 100 usd")
}

func TestLostRestartOfAFreePeriodIsNoSecondPayment(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=0")
	runOn(w, "2027-03-01")
	backup := w.Backup()
	restart := []string{"subscription", "change", "a", "--amount", "30", "--restart", "--at", "2027-03-11"}
	adjust := []string{"subscription", "adjust", "a", "--amount", "5", "--request-id", "extra"}
	w.At("2027-03-11")
	w.OK(restart...)
	w.OK(adjust...)
	runOn(w, "2027-03-11")

	restoreHalted(w, backup, "2027-03-12")
	w.OK(restart...)
	w.OK(adjust...)
	w.OK("subscription", "release", "a")
	reconcileAndResume(w)
	runOn(w, "2027-04-11")
	w.WantPayments("a 2027-03-11 3500 usd", "a 2027-04-11 3000 usd")
	w.WantSettled(2)
}

func TestLostProrationOfAnUnopenedPeriodLeavesNoCent(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=109.06", "start=2027-03-04", "anchor=2027-03-01")
	runOn(w, "2027-03-01")
	backup := w.Backup()
	change := []string{"subscription", "change", "a", "--discount-percent", "33.33", "--prorate", "--at", "2027-03-04"}
	w.At("2027-03-04")
	w.OK(change...)
	runOn(w, "2027-03-04")

	restoreHalted(w, backup, "2027-03-05")
	w.OK(change...)
	w.OK("subscription", "release", "a")
	reconcileAndResume(w)
	runOn(w, "2027-04-01")
	w.WantPayments("a 2027-03-04 6568 usd", "a 2027-04-01 7271 usd")
}

func TestLostCreditIsNotWorkedOutAgainFromAPeriodThatARestartCut(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=62")
	runOn(w, "2027-03-01")
	backup := w.Backup()
	downgrade := []string{
		"subscription", "change", "a", "--amount", "31", "--prorate", "--now", "--request-id", "down",
		"--at", "2027-03-11",
	}
	restart := []string{"subscription", "change", "a", "--amount", "90", "--restart", "--at", "2027-03-21"}
	w.At("2027-03-11")
	w.OK(downgrade...)
	w.At("2027-03-21")
	w.OK(restart...)
	runOn(w, "2027-03-21")

	restoreHalted(w, backup, "2027-03-22")
	w.Exit(3, "reconcile")
	w.OK(downgrade...)
	w.OK(restart...)
	w.OK("subscription", "release", "a")
	w.OK("resume")
	runOn(w, "2027-04-21")
	w.WantPayments("a 2027-03-01 6200 usd", "a 2027-03-21 5800 usd", "a 2027-04-21 9000 usd")
}

// April's period begins on the 16th and costs nothing, so only May's payment tells of it.
func TestUsageInALostPauseStaysFree(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		terms string
		want  []string
	}{
		"with no fee":   {"amount=0 items=calls", []string{"2027-05-01 15000", "2027-06-01 700"}},
		"with a coupon": {"amount=20 items=calls coupon=hundred-off", []string{"2027-05-01 6000", "2027-06-01 700"}},
	} {
		for _, editsFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(name, editsFirst), func(t *testing.T) {
				t.Parallel()
				const paused, resumed = "use e1 40 2027-04-05", "use e2 150 2027-04-18"
				w := pricedWorld(t)
				w.Subscribe("a", strings.Fields(c.terms)...)
				play(w, "2027-03-01")
				backup := w.Backup()
				playPriced(w, "at 2027-03-20", "pause a", "2027-04-02", "at 2027-04-16", paused,
					"resume a", "2027-04-16", "at 2027-04-20", resumed, "2027-05-02")
				restoreByRunbook(w, backup, editsFirst, "pause a --at 2027-03-20", "resume a --at 2027-04-16")
				playPriced(w, paused, resumed, "use e3 7 2027-04-19", "2027-05-03", "2027-06-02")
				wantPaid(w, c.want...)
			})
		}
	}
}
