package acceptance

import (
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func wantTries(w *billertest.World, want int) {
	w.T.Helper()
	if got := len(w.Sim.Attempts()); got != want {
		w.T.Errorf("Stripe saw %d tries, want %d", got, want)
	}
}

func TestUSBankAccountIsDebitedThreeTimesAtMost(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=pm_usBankAccount_fail")
	runOn(w, daily("2027-03-01", "2027-04-02")...)
	wantTries(w, 3)
	w.WantStates("a", "unpaid", "skipped")
}

func TestPermanentFailureInEitherCodeEndsTheRetries(t *testing.T) {
	t.Parallel()
	for name, method := range map[string]stripesim.Method{
		"as the code":         {Type: stripesim.SEPA, DeclineCode: "generic_decline", ErrorCode: "bank_account_closed"},
		"as the decline code": {Type: stripesim.SEPA, DeclineCode: "recipient_deceased", ErrorCode: "payment_failed"},
		"days later":          {Type: stripesim.SEPA, DeclineCode: "debit_disputed", Processing: 24 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Sim.SetMethod("pm_a", method)
			w.Subscribe("a")
			runOn(w, daily("2027-03-01", "2027-03-06")...)
			wantTries(w, 1)
		})
	}
}

func TestCardThatStripeUpdatesInPlaceIsCollected(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		code  string
		runs  []string
		tries int
	}{
		"expired, and updated the next day": {"expired_card", nil, 2},
		"expired, and updated after the last retry": {
			"expired_card", []string{"2027-03-02", "2027-03-04", "2027-03-08", "2027-03-15", "2027-03-22"}, 7,
		},
		"stolen, and not tried until it is replaced": {"stolen_card", []string{"2027-03-02", "2027-03-04"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Sim.SetMethod("pm_a", stripesim.Method{DeclineCode: c.code})
			w.Subscribe("a")
			runOn(w, append([]string{"2027-03-01"}, c.runs...)...)

			w.Sim.SetMethod("pm_a", stripesim.Method{Last4: "1881"})
			w.Sim.Advance(24 * time.Hour)
			w.At(w.Sim.Now().Format(time.RFC3339))
			w.OK("run")
			wantPaid(w, "2027-03-01 2999")
			wantTries(w, c.tries)
		})
	}
}

func TestKeyThatMayNotReadCardsStillBills(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Sim.Deny(billertest.Key, stripesim.PaymentMethods)
	w.Subscribe("lost", "payment_method=pm_LostCard")
	w.Subscribe("a", "start=2027-03-03")
	runOn(w, "2027-03-01", "2027-03-02", "2027-03-03")
	wantPaid(w, "2027-03-03 2999")
}

func TestFraudDisputeBarsTheCardOnAllOfTheCustomersSubscriptions(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.Subscribe("b", "customer=cus_a", "payment_method=pm_a", "start=2027-03-20")
	runOn(w, "2027-03-01")
	_, err := w.Sim.Dispute(w.Sim.Payments()[0].Charge)
	w.Must(err)
	play(w, "at 2027-03-10", "biller reconcile", "2027-03-20", "2027-04-01", "2027-04-02")
	wantTries(w, 1)

	play(w, "retry a", "biller reconcile --month 2027-03", "2027-04-03")
	wantPaid(w, "2027-03-01 2999", "2027-04-01 2999")
}

func TestMerchantsDebitLimitDunsNobody(t *testing.T) {
	t.Parallel()
	w := billertest.New(t, func(c *stripesim.Config) { c.WeeklyDebitLimit = 6000 })
	w.SubscribeMany(4, "payment_method=pm_usBankAccount")
	runOn(w, daily("2027-03-01", "2027-03-13")...)
	w.WantSettled(4)
	w.WantValue("0", `SELECT count(*) FROM events WHERE type = 'period.declined'`)
	w.WantValue("2", `SELECT count(DISTINCT subscription_id) FROM events WHERE type = 'period.postponed'`)
	wantTries(w, 2+2*7+2)
}

func TestMandateGoesWithEachPayment(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Sim.SetMethod("pm_a", stripesim.Method{Type: stripesim.ACSS, Mandate: "mandate_1"})
	w.Subscribe("a", "currency=cad")
	w.OK("run")
	play(w, "change a --mandate mandate_1", "2027-03-02", "2027-04-01")
	w.OK("charge", "cus_a", "--amount", "5", "--currency", "cad", "--description", "Set-up", "--request-id", "r",
		"--payment-method", "pm_a", "--mandate", "mandate_1")
	w.WantPayments("a 2027-03-01 2999 cad", "a 2027-04-01 2999 cad", "cus_a one_off/r 500 cad")
}

func TestMethodWhoseTypeIsSwitchedOffIsCharged(t *testing.T) {
	t.Parallel()
	w := billertest.New(t, func(c *stripesim.Config) { c.SwitchedOff = []stripesim.MethodType{stripesim.ACH} })
	w.Subscribe("a", "payment_method=pm_usBankAccount")
	w.Subscribe("b", "payment_method=pm_usBankAccount_fail")
	runOn(w, "2027-03-01", "2027-03-06")
	play(w, "change b --payment-method pm_card", "2027-03-07")
	w.WantPayments("a 2027-03-01 2999 usd", "b 2027-03-01 2999 usd")
	w.OK("reconcile")
}

func TestEachCurrencyHasItsOwnMaximum(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "currency=cop", "amount=1500000")
	w.Subscribe("b", "amount=1500000")
	w.OK("run")
	w.WantPayments("a 2027-03-01 150000000 cop")
	if shown := w.OK(sub("show b")...).Stdout; !strings.Contains(shown, "held (amount)") {
		t.Errorf("the payment in USD is not held:\n%s", shown)
	}
}

func TestDisputedCardStaysBarredWhateverIsAddedOrRetried(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	runOn(w, "2027-03-01")
	_, err := w.Sim.Dispute(w.Sim.Payments()[0].Charge)
	w.Must(err)
	play(w, "at 2027-03-10", "biller reconcile")

	w.Subscribe("later", "customer=cus_a", "payment_method=pm_a", "start=2027-03-10")
	w.OK(charge("cus_a", "r", "--payment-method", "pm_a")...)
	play(w, useBadCard, "2027-04-01", "retry a", "2027-04-02", "change a --payment-method pm_a", "2027-04-09")
	wantPaid(w, "2027-03-01 2999")
}

func TestNewBankAccountGetsItsOwnRetries(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=pm_InsufficientFunds")
	play(w, "2027-03-01", "2027-03-02", "change a --payment-method pm_usBankAccount_fail", "2027-03-03")
	w.Sim.SetMethod("pm_usBankAccount_fail", stripesim.Method{Type: stripesim.ACH})
	runOn(w, "2027-03-08", "2027-03-15")
	wantPaid(w, "2027-03-01 2999")
}

func TestRestoreGivesAUSBankAccountNoFurtherRetries(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=pm_usBankAccount_fail")
	runOn(w, "2027-03-01")
	backup := w.Backup()
	runOn(w, "2027-03-06", "2027-03-07", "2027-03-12", "2027-03-13", "2027-03-18")
	wantTries(w, 3)
	w.Restore(backup)
	play(w, "biller reconcile", "biller resume", "2027-03-19", "2027-03-20", "2027-03-22", "2027-03-26", "2027-03-31")
	wantTries(w, 3)
}

func TestDebitThatNoWeekHasRoomForIsHeld(t *testing.T) {
	t.Parallel()
	w := billertest.New(t, func(c *stripesim.Config) { c.WeeklyDebitLimit = 2000 })
	w.Subscribe("a", "payment_method=pm_usBankAccount")
	runOn(w, daily("2027-03-01", "2027-03-18")...)
	wantTries(w, 15)
	w.WantValue("rejected", `SELECT hold FROM accounts`)
}

func TestUpdatedCardIsCollectedAfterAnotherWasTried(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Sim.SetMethod("pm_a", stripesim.Method{DeclineCode: "stolen_card"})
	w.Subscribe("a")
	play(w, "2027-03-01", "change a --payment-method pm_LostCard", "2027-03-02")
	w.Sim.SetMethod("pm_a", stripesim.Method{Last4: "1881"})
	play(w, "change a --payment-method pm_a", "2027-03-04")
	wantPaid(w, "2027-03-01 2999")
}

func TestPlanAndShowKnowOfADisputedCard(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	runOn(w, "2027-03-01")
	_, err := w.Sim.Dispute(w.Sim.Payments()[0].Charge)
	w.Must(err)
	play(w, "at 2027-03-10", "biller reconcile", useBadCard, "2027-04-01", "change a --payment-method pm_a")
	w.OK("run", "--dry-run").Says("would charge 0")
	w.OK(sub("show a --json")...).Says(`"barred_payment_methods":["pm_a"]`)
}

func TestRestoredLedgerNeverChargesACardThatWasDisputedSinceTheBackup(t *testing.T) {
	t.Parallel()
	for name, paymentIsLost := range map[string]bool{"the dispute is lost": false, "so is the payment": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "start=2027-03-02")
			play(w, "2027-03-01", "biller reconcile")
			backup := w.Backup()
			play(w, "2027-03-02", "biller halt", "biller reconcile", "biller resume")
			if !paymentIsLost {
				backup = w.Backup()
			}
			w.At("2027-03-10")
			_, err := w.Sim.Dispute(w.Sim.Payments()[0].Charge)
			w.Must(err)
			play(w, "biller reconcile", "at 2027-04-02")

			w.Restore(backup)
			w.Exit(3, "run")
			w.OK("reconcile", "--month", "2027-02")
			w.Spoil(stripesim.Refuse(429), stripesim.Charges)
			w.Exit(1, "reconcile", "--attempts", "1")
			w.Exit(1, "resume", "--attempts", "1").Says("reconcile before resuming")
			w.Spoil(stripesim.Fault{})
			play(w, "biller resume", "2027-04-02")
			wantTries(w, 1)
		})
	}
}

func TestResumeThatFindsLostPaymentsTellsOfThemFirst(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	runOn(w, "2027-03-01")
	backup := w.Backup()
	runOn(w, "2027-04-01")
	w.Restore(backup)

	delete(w.Env, "STRIPE_API_KEY")
	w.Exit(2, "resume").Says("biller reconcile")
	w.Env["STRIPE_API_KEY"] = billertest.Key
	w.Exit(3, "resume").Says("has lost rows")
	play(w, "biller resume", "2027-05-01")
	w.WantSettled(3)
}

func TestKeyThatMayNotReconcileCanResumeAfterARestore(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Sim.Deny(billertest.Key, stripesim.Charges)
	w.Subscribe("a")
	runOn(w, "2027-03-01")
	w.Restore(w.Backup())
	w.Exit(2, "reconcile")
	play(w, "biller resume", "2027-04-01")
	w.WantSettled(2)
}

func TestRestoreThatLosesTheInvoiceKeepsAUSBankAccountToThreeTries(t *testing.T) {
	t.Parallel()
	days := []string{
		"2027-03-01", "2027-03-06", "2027-03-07", "2027-03-12", "2027-03-13", "2027-03-18", "2027-03-19",
		"2027-03-24", "2027-03-25", "2027-03-31",
	}
	for name, lost := range map[string]int{
		"the first is under way": 1, "the first has failed": 2, "the third is under way": 5, "all have failed": 6,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "payment_method=pm_usBankAccount_fail")
			backup := w.Backup()
			runOn(w, days[:lost]...)
			w.Restore(backup)
			reconcileAndResume(w)
			runOn(w, days[lost:]...)
			wantTries(w, 3)
		})
	}
}

func TestUSBankAccountThatComesBackHasNoMoreTries(t *testing.T) {
	t.Parallel()
	const useBank = "change a --payment-method pm_usBankAccount_fail"
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=pm_usBankAccount_fail")
	play(w, "2027-03-01", "2027-03-06", useBadCard, "2027-03-06", useBank, "2027-03-06", "2027-03-11", "2027-03-13",
		"2027-03-18", useBadCard, "2027-03-18", useBank, "2027-03-19", "2027-03-27", "2027-03-28")
	w.Exit(2, sub("retry a")...).Says("three times")
	wantTries(w, 3+2)
	w.WantStates("a", "unpaid")
}

func TestAReturnedDebitIsOneOfAUSBankAccountsThreeTries(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=pm_usBankAccount", "interval=year")
	for i, days := range [][2]string{
		{"2027-03-01", "2027-03-07"}, {"2027-03-08", "2027-03-14"}, {"2027-03-15", "2027-03-21"},
	} {
		if i > 0 {
			play(w, "retry a")
		}
		play(w, days[:]...)
		_, err := w.Sim.ReturnDebit(w.Sim.Payments()[i].Charge)
		w.Must(err)
		w.Sim.Advance(time.Hour)
		play(w, "biller reconcile")
	}
	w.Exit(2, sub("retry a")...).Says("three times")
	play(w, useGoodCard, "retry a", "2027-03-22")
	wantTries(w, 3+1)
	w.WantStates("a", "paid")
}
