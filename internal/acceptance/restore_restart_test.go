package acceptance

import (
	"testing"

	"biller/internal/billertest"
)

// lostRestart is a subscription of 3.10 a month, whose restart credits 2.10.
type lostRestart struct {
	amount  string   // of a week, from then on
	settle  []string // what closes the first week's invoice, if it is not too small to charge
	lastRun string   // before the restore
	want    []string
}

func (c lostRestart) command() string {
	return "change a --interval week --restart --at 2027-03-11 --amount " + c.amount
}

// play ends when reconcile has found the lost payments. The first week waits behind a declined invoice, and leaves no
// payment.
func (c lostRestart) play(w *billertest.World) {
	c.restore(w, c.playLost(w))
	w.Exit(3, "reconcile")
}

func (c lostRestart) playLost(w *billertest.World) (backup string) {
	w.Subscribe("a", "amount=3.10", "payment_method=pm_InsufficientFunds")
	play(w, "2027-03-01")
	backup = w.Backup()
	play(w, "at 2027-03-11", c.command(), "2027-03-11", "2027-03-18", "at 2027-03-19")
	play(w, c.settle...)
	play(w, useGoodCard, "2027-03-19", c.lastRun)
	return backup
}

func (c lostRestart) restore(w *billertest.World, backup string) {
	restoreHalted(w, backup, c.lastRun+"T20:00:00Z")
}

var markFirstWeekPaid = []string{"mark-paid a --period 2027-03-11"}

func TestPaymentForTheDaysAfterALostRestartIsNotTakenAgain(t *testing.T) {
	t.Parallel()
	atFullPrice := []string{"2027-03-01 310", "2027-03-18 500", "2027-03-25 500", "2027-04-01 500"}
	withCarry := []string{"2027-03-01 310", "2027-03-18 250", "2027-03-25 230", "2027-04-01 230"}
	for name, c := range map[string]lostRestart{
		"no payment names its credit": {"5", markFirstWeekPaid, "2027-03-20", atFullPrice},
		"the next payment does":       {"2.30", nil, "2027-03-20", withCarry},
		"a later payment does":        {"5", markFirstWeekPaid, "2027-03-25", atFullPrice},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			c.play(w)
			play(w, c.command(), useGoodCard)
			w.Start("reconcile").Wait()
			play(w, "release a", "biller reconcile", "biller resume", "2027-04-01")
			wantPaid(w, c.want...)
		})
	}
}

func TestPaymentThatWasRefundedAsOneTooManyPaysForNoDaysLater(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.ExpectDamage = true // the week is paid, refunded and paid again
	c := lostRestart{amount: "5", settle: markFirstWeekPaid, lastRun: "2027-03-20"}
	c.play(w)
	_, err := w.Sim.Refund(w.Sim.Payments()[1].Charge, 500)
	w.Must(err)
	w.Start("reconcile").Wait()
	play(w, c.command(), useGoodCard, "release a", "biller reconcile", "biller resume", "2027-03-21")
	w.WantValue("paid", `SELECT state FROM invoices WHERE name = '2027-03-18' AND charge_id <> $1`,
		w.Sim.Payments()[1].Charge)
}

func TestPaymentAfterALostRestartIsNotTakenAgainThoughItHadBeenRefunded(t *testing.T) {
	t.Parallel()
	c := lostRestart{amount: "5", settle: markFirstWeekPaid, lastRun: "2027-03-20"}
	for name, steps := range map[string][]string{
		"the restart comes first": {c.command()},
		"the release comes first": {"release a", c.command()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			backup := c.playLost(w)
			_, err := w.Sim.Refund(w.Sim.Payments()[1].Charge, 500)
			w.Must(err)
			c.restore(w, backup)
			w.OK("reconcile")
			play(w, steps...)
			play(w, useGoodCard)
			w.Start("reconcile").Wait()
			w.Start(sub("release a")...).Wait()
			play(w, "biller reconcile", "biller resume", "2027-03-25")
			wantPaid(w, "2027-03-01 310", "2027-03-18 500", "2027-03-25 500")
		})
	}
}

func TestNewRestartIsBilledInFullBesideAPaymentThatIsOneTooMany(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.ExpectDamage = true // the payment for the week from 18 March waits to be refunded
	c := lostRestart{amount: "5", settle: markFirstWeekPaid, lastRun: "2027-03-20"}
	c.play(w)
	play(w, useGoodCard, "release a", "biller resume", "2027-03-21", "change a --amount 20 --restart",
		"2027-03-21T10:00:00Z")
	wantPaid(w, "2027-03-01 310", "2027-03-18 500", "2027-03-21 1890")
}
