package acceptance

import (
	"net/http"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// unheard gives a command whose request is recorded while Stripe takes no cancellation.
func unheard(w *billertest.World, command string) {
	w.T.Helper()
	w.Sim.SetFault(stripesim.FirstN(100, stripesim.Cancel, stripesim.Refuse(http.StatusServiceUnavailable)))
	w.Exit(1, sub(command+" --attempts 1")...)
	w.Sim.SetFault(nil)
}

// twoWeeksBehind is a world whose subscription a owes the weeks from 1 and 8 March, on a card that still declines.
func twoWeeksBehind(t *testing.T) *billertest.World {
	w := billertest.New(t)
	w.Subscribe("a", "interval=week")
	w.Sim.SetMethod("pm_a", stripesim.Method{DeclineCode: "insufficient_funds"})
	runOn(w, "2027-03-01", "2027-03-08")
	return w
}

func TestNextBillingDateDoesNotPassAnOwedPeriod(t *testing.T) {
	t.Parallel()
	w, _ := inDunning(t)
	w.Exit(2, sub("change a --next-billing-date 2027-04-01")...).Says("still owes the period from 2027-03-01", "mark-paid")
	w.OK(sub("mark-paid a")...)
	w.OK(sub("change a --next-billing-date 2027-05-01")...)
	runOn(w, "2027-03-02", "2027-05-01")
	w.WantPayments("a 2027-05-01 2999 usd")
}

func TestRecordedClosingIsNotOverwritten(t *testing.T) {
	t.Parallel()
	w, _ := inDunning(t)
	unheard(w, "mark-paid a")
	for _, command := range []string{"reprice a", "reprice a --amount 5", "waive a"} {
		w.Exit(2, sub(command)...).Says("being closed as paid_elsewhere")
	}
	runOn(w, "2027-03-02")
	w.WantStates("a", "paid_elsewhere")
	w.WantPayments()
}

func TestInvoiceThatACancellationVoidsIsNotRepriced(t *testing.T) {
	t.Parallel()
	w, _ := inDunning(t)
	w.Exec(`UPDATE subscriptions SET cancel_at = start`)
	w.Exit(2, sub("reprice a --amount 20")...).Says("cancellation voids")
	runOn(w, "2027-03-02")
	w.WantStates("a", "voided")
}

func TestRepriceTakesAPriceJumpOnlyAsAnExplicitAmount(t *testing.T) {
	t.Parallel()
	w, _ := inDunning(t)
	w.OK(sub("change a --amount 2999")...)
	w.Exit(2, sub("reprice a")...).Says("--amount 2999.00")
	runOn(w, "2027-03-02")
	w.At("2027-04-01")
	w.Exit(2, sub("reprice a")...).Says("10 times")
	w.OK(sub("reprice a --amount 2999")...)
	runOn(w, "2027-04-01")
	w.WantPayments("a 2027-03-01 2999 usd", "a 2027-04-01 299900 usd")
}

func TestProrationEndsWithThePriceThatItCameFrom(t *testing.T) {
	t.Parallel()
	const march, april = "a 2027-03-01 ", "a 2027-04-01 "
	for name, c := range map[string]struct{ commands, want []string }{
		"waived":        {[]string{"change a --amount 10 --prorate", "waive a"}, []string{april + "1000 usd"}},
		"skipped":       {[]string{"change a --amount 60 --prorate", "hold a", "release a --skip"}, []string{april + "6000 usd"}},
		"repriced":      {[]string{"change a --amount 60 --prorate", "reprice a"}, []string{march + "6000 usd", april + "6000 usd"}},
		"same price":    {[]string{"change a --amount 60 --prorate", "reprice a --amount 29.99"}, []string{march + "2999 usd", april + "6000 usd"}},
		"reversed once": {[]string{"change a --amount 60 --prorate", "reprice a --amount 50", "waive a"}, []string{april + "6000 usd"}},
		"marked paid":   {[]string{"change a --amount 60 --prorate", "mark-paid a"}, []string{april + "9001 usd"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := inDunning(t)
			for _, command := range c.commands {
				w.OK(sub(command)...)
			}
			runOn(w, "2027-03-02", "2027-04-01")
			w.WantPayments(c.want...)
		})
	}
}

func TestRunThatFinishesAWaiverReversesAProrationThatWasAlreadyBilled(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "interval=week", "amount=70")
	w.Sim.SetMethod("pm_a", stripesim.Method{DeclineCode: "insufficient_funds"})
	runOn(w, "2027-03-01")
	w.OK(sub("change a --amount 100 --prorate")...)
	runOn(w, "2027-03-08")
	w.Sim.SetMethod("pm_a", stripesim.Method{})
	unheard(w, "waive a")
	runOn(w, "2027-03-09", "2027-03-15")
	w.WantPayments("a 2027-03-08 13000 usd", "a 2027-03-15 7000 usd")
}

func TestRepeatOfAnUnfinishedRequestLeavesTheNextPeriodAlone(t *testing.T) {
	t.Parallel()
	for command, state := range map[string]string{"waive a": "waived", "mark-paid a": "paid_elsewhere"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := twoWeeksBehind(t)
			unheard(w, command)
			runOn(w, "2027-03-08T10:00:00Z")
			w.OK(sub(command)...).Says("2027-03-01", "is "+words(state), "still owe $29.99")
			w.WantStates("a", state, "dunning")
			w.OK(sub(command)...)
			w.WantStates("a", state, state)
		})
	}
}

func TestUnfinishedRequestIsNotMistakenForOneAboutANewDebt(t *testing.T) {
	t.Parallel()
	w, _ := inDunning(t)
	unheard(w, "waive a")
	runOn(w, "2027-03-02")
	w.At("2027-04-01")
	w.Exit(2, sub("waive a")...).Says("--period")
	w.OK(sub("waive a --period 2027-04-01")...)
	w.WantStates("a", "waived", "waived")
}

func TestNoHoldIsLostUnderAnother(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		operatorFirst bool
		first, last   string
	}{"hold after a finding": {false, "intent", "operator"}, "finding after a hold": {true, "operator", "intent"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, intent := inDunning(t)
			if c.operatorFirst {
				w.OK(sub("hold a --reason dispute")...)
			}
			w.Must(w.Sim.CancelIntent(intent, "requested_by_customer"))
			runOn(w, "2027-03-03")
			w.OK(sub("hold a --reason dispute")...).Says("dispute", intent)
			w.Exit(2, sub("release a")...).Says("2 holds", "--guard")
			w.Exit(2, sub("release --skip --guard "+c.first)...).Says("with the last")
			w.OK(sub("release --guard " + c.first)...).Says("still held (" + c.last)
			runOn(w, "2027-03-05")
			w.WantPayments()
			w.OK(sub("release a --guard " + c.last)...)
			runOn(w, "2027-03-06")
			w.WantPayments("a 2027-03-01 2999 usd")
		})
	}
}
