package acceptance

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// These tests refund a part of a payment, since Stripe itself would refuse a second refund of the whole.
var refundTen = refundMarch("--amount=10")

func wantTenRefundedOnce(w *billertest.World) {
	w.T.Helper()
	w.WantRefunds("a 2027-03-01 1000 succeeded")
	wantRefundBooks(w, marchInvoice, "succeeded 1000; refunded 1000; balance 0")
}

func TestRefundWithNoAnswerIsMadeOnceEvenAfterItsKeyHasExpired(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]stripesim.Fault{
		"lost reply": stripesim.LoseReply(), "lost request": stripesim.DropRequest(), "429": stripesim.Throttle(),
		"409": stripesim.Refuse(http.StatusConflict), "empty 200": stripesim.EmptyOK(),
		"503 after it ran": stripesim.ExecuteThen(http.StatusServiceUnavailable),
	} {
		for _, wait := range []time.Duration{0, 72 * time.Hour} {
			t.Run(fmt.Sprint(name, " ", wait), func(t *testing.T) {
				t.Parallel()
				w := paidForMarch(t)
				w.Spoil(fault, stripesim.CreateRefund)
				w.Exit(1, refundMarch("--amount=10", "--attempts=1")...).Says("no outcome yet")
				w.Sim.SetFault(nil)
				w.Sim.Advance(wait)
				repeatRefundOfTen(w, wait)
				wantTenRefundedOnce(w)
			})
		}
	}
}

// repeatRefundOfTen has to ask for a new send where the first left nothing at Stripe, and its key has expired.
func repeatRefundOfTen(w *billertest.World, waited time.Duration) {
	w.T.Helper()
	if waited > 0 && len(w.Sim.Refunds()) == 0 && w.Value(`SELECT count(*) FROM refunds`) == "1" {
		w.Exit(3, refundTen...).Says("key may have expired")
		w.OK(refundMarch("--amount=10", "--send-again")...)
	}
	w.OK(refundTen...)
}

func TestRefundWhoseStored500WasNeverSeenIsNotSentUnderAnExpiredKey(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.Sim.SetFault(stripesim.FirstN(1, stripesim.CreateRefund, stripesim.Stored500Later(5*24*time.Hour)))
	w.Exit(3, refundTen...)
	w.Exec(`UPDATE refunds SET state = 'unknown'`) // as if the command had died before it recorded the reply
	w.At("2027-03-03")
	w.Start(refundTen...).Wait()
	w.At("2027-03-07")
	w.OK(refundTen...)
	wantTenRefundedOnce(w)
}

func TestRefundAfterAStored500IsOnlyLookedForUntilStripeCarriesItOut(t *testing.T) {
	t.Parallel()
	for _, finish := range [][]string{refundTen, refundMarch("--amount=10", "--send-again"), {"reconcile"}} {
		w := paidForMarch(t)
		w.Sim.SetFault(stripesim.FirstN(1, stripesim.CreateRefund, stripesim.Stored500Later(5*24*time.Hour)))
		w.Exit(3, refundTen...).Says("is stalled", "only looks", "--send-again", "twice")
		w.OK("reconcile")
		w.At("2027-03-03")
		w.Exit(3, refundTen...)
		w.Exit(2, refundMarch("--amount=5")...).Says("has no outcome yet")
		w.OK("run")
		w.Exit(3, "reconcile").Says("'refund 2027-03-01 10' is stalled", "--send-again")
		w.At("2027-03-07")
		w.OK(finish...)
		w.OK("reconcile")
		wantTenRefundedOnce(w)
		if n := len(w.Sim.Requests(stripesim.CreateRefund)); n != 1 {
			t.Errorf("the refund was sent %d times", n)
		}
	}
}

func TestStalledRefundIsSentAgainOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.Sim.SetFault(stripesim.FirstN(1, stripesim.CreateRefund, stripesim.Stored500()))
	w.Exit(3, refundTen...)
	w.OK(refundMarch("--request-id=refund 2027-03-01 10", "--send-again")...)
	w.OK(refundMarch("--amount=10", "--send-again")...)
	wantTenRefundedOnce(w)
}

func TestRefundThatIsRefusedStillRecordsWhatStripeHas(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	play(w, "at 2027-03-10", "adjust a --amount -5")
	_, err := w.Sim.Refund(w.Sim.Payments()[0].Charge, 3000)
	w.Must(err)
	w.Exit(2, refundTen...).Says("only $1.00")
	wantRefundBooks(w, marchInvoice, "succeeded 3000; refunded 3000; balance 0")
	w.WantValue("1", `SELECT count(*) FROM invoices`)
}

func TestNewRefundFirstLearnsTheOutcomeOfAnEarlierOne(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.Sim.SetFault(stripesim.FirstN(1, stripesim.CreateRefund, stripesim.ExecuteThen(http.StatusBadGateway)))
	w.Exit(1, refundMarch("--amount=10", "--attempts=1")...)
	w.OK(refundMarch()...)
	w.WantRefunds("a 2027-03-01 1000 succeeded", "a 2027-03-01 2100 succeeded")
}

func TestSIGKILLAtEveryCommitAndRequestRefundsOnce(t *testing.T) {
	t.Parallel()
	killAtEveryMoment(t, killRefund, "a commit", "refunds", "create_refund")
}

func killRefund(t *testing.T, k *killer, wait time.Duration) {
	w := paidForMarch(t)
	w.OK("invoice", "credit", marchInvoice, "--amount=4")
	k.kill(w, 0, refundTen...)
	if len(w.Sim.Refunds()) > 0 {
		w.WantValue("1", `SELECT count(*) FROM refunds`)
	}
	w.Sim.Advance(wait)
	w.LapseLeases()
	repeatRefundOfTen(w, wait)
	w.WantRefunds("a 2027-03-01 1000 succeeded")
	wantRefundBooks(w, marchInvoice, "succeeded 1000 (400 paid out); credited 400; refunded 600; balance 0")
}

func TestTwoOperatorsAtOnceMakeOneRefund(t *testing.T) {
	t.Parallel()
	for name, ids := range map[string][]string{"the same ID": {"one", "one"}, "different IDs": {"one", "two"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := paidForMarch(t)
			// Both have listed no refund before either may commit one.
			_, thaw := w.Freeze(1, stripesim.Refunds)
			var operators []*billertest.Process
			for _, id := range ids {
				operators = append(operators, w.Start(refundMarch("--amount=20", "--request-id", id)...))
			}
			w.Await("both lists", func() bool { return len(w.Sim.Requests(stripesim.Refunds)) == 2 })
			thaw()
			codes := operators[0].Wait().Code + operators[1].Wait().Code
			if want := map[bool]int{true: 0, false: 2}[ids[0] == ids[1]]; codes != want {
				t.Errorf("the exit codes add up to %d, want %d", codes, want)
			}
			w.WantRefunds("a 2027-03-01 2000 succeeded")
			wantRefundBooks(w, marchInvoice, "succeeded 2000; refunded 2000; balance 0")
		})
	}
}

func TestSecondOperatorIsRefusedWhileARefundIsOnItsWay(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	arrived, goOn := make(chan struct{}, 1), make(chan struct{})
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Endpoint == stripesim.CreateRefund {
			arrived <- struct{}{}
			<-goOn
		}
		return stripesim.Fault{}
	})
	first := w.Start(refundTen...)
	w.Await("the first refund", func() bool { return len(arrived) > 0 })
	second := w.Start(refundMarch("--amount=10", "--request-id=other")...).Wait()
	close(goOn)
	second.WantCode(2).Says("has no outcome yet")
	first.Wait().WantCode(0)
	wantTenRefundedOnce(w)
}

func TestRefundThatARestoreLostIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	for name, repeatFirst := range map[string]bool{"repeated before reconcile": true, "repeated after it": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := paidForMarch(t)
			w.OK("invoice", "credit", marchInvoice, "--amount=4")
			backup := w.Backup()
			w.OK(refundTen...)
			w.At("2027-03-05")
			w.Restore(backup)

			const books = "succeeded 1000 (400 paid out); credited 400; refunded 600; balance 0"
			if repeatFirst {
				w.Exit(3, refundTen...).Says("has succeeded", "nothing was sent", "halted")
				wantRefundBooks(w, marchInvoice, books)
			}
			w.OK("reconcile")
			wantRefundBooks(w, marchInvoice, books)
			w.Exit(3, refundTen...)
			w.Exit(3, refundMarch("--amount=5")...).Says("nothing was sent")
			w.OK("resume")
			w.OK(refundTen...).Says("carried out before")
			w.WantRefunds("a 2027-03-01 1000 succeeded")
			wantRefundBooks(w, marchInvoice, books)
		})
	}
}

func TestRefundIsAdoptedWithThePaymentThatARestoreLost(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=31")
	backup := w.Backup()
	w.OK("run")
	w.OK(refundTen...)
	w.At("2027-03-05")
	w.Restore(backup)
	w.Exit(2, refundTen...).Says("no invoice")
	reconcileAndResume(w)
	wantTenRefundedOnce(w)
	w.OK(refundTen...).Says("carried out before")
	wantTenRefundedOnce(w)
}

func TestPayoutOfCreditThatARestoreLostComesRightInEitherOrder(t *testing.T) {
	t.Parallel()
	const cancel = "cancel a --at 2027-03-22 --prorate"
	for name, editFirst := range map[string]bool{"edit before reconcile": true, "edit after it": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := paidForMarch(t)
			backup := w.Backup()
			play(w, "at 2027-03-10", cancel)
			w.OK(refundTen...)
			w.At("2027-03-12")
			w.Restore(backup)
			if editFirst {
				play(w, cancel, "biller reconcile")
			} else {
				w.Exit(3, "reconcile").Says("paid out $10.00 of credit that the ledger does not have")
				play(w, cancel, "release a --yes")
			}
			play(w, "biller resume", "2027-03-25", "biller reconcile")
			w.OK(refundTen...)
			w.WantPayments("a 2027-03-01 3100 usd")
			w.WantRefunds("a 2027-03-01 1000 succeeded")
			wantRefundBooks(w, marchInvoice, "succeeded 1000 (1000 paid out); balance 0")
		})
	}
}

func TestSnapshotThatHasLostAPaymentPaysOutNoCreditThatWasSpent(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.OK("invoice", "credit", marchInvoice, "--amount=10")
	backup := w.Backup()
	play(w, "2027-04-01")
	w.Restore(backup)
	w.Exec(`UPDATE ledger SET lives_in = this_database()`) // as a disk snapshot has it
	w.Exit(3, refundMarch()...).Says("has lost rows")
	w.WantRefunds()
}

func TestStalledRefundThatARestoreLostIsNotSentAgain(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	backup := w.Backup()
	w.Sim.SetFault(stripesim.FirstN(1, stripesim.CreateRefund, stripesim.Stored500Later(5*24*time.Hour)))
	w.Exit(3, refundTen...)
	w.At("2027-03-03")
	restoreByRunbook(w, backup, true)
	w.Exit(2, refundTen...).Says("restored", "2027-03-10", "--send-again")
	w.At("2027-03-07")
	w.OK(refundTen...).Says("carried out before")
	wantTenRefundedOnce(w)

	w.OK(refundMarch("--amount=1", "--send-again")...)
	w.OK(refundMarch("--amount=11")...) // the payment has no room for two of these
	w.At("2027-03-11")
	w.OK(refundMarch("--amount=2")...)
	wantPaidBack(w, 2400)
}
