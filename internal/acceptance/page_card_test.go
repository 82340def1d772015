package acceptance

import (
	"net/url"
	"sync"
	"testing"

	"biller/internal/link"
	"biller/internal/stripesim"
)

const namedMethod = `SELECT payment_method FROM subscriptions WHERE id = 'a'`

func TestPageCardIsTriedOnceHoweverOftenTheCustomerComesBack(t *testing.T) {
	w := declinedWorld(t, "insufficient_funds")
	v := visit(w)
	returning := v.chooseCard("chargeDeclined")
	run := w.Start("run")
	var clicks sync.WaitGroup
	for range 3 {
		clicks.Go(func() { v.comeBack(returning) })
	}
	clicks.Wait()
	run.Wait().WantCode(0)
	v.comeBack(returning).want(200, "Payment failed")
	w.OK("run")
	wantIntentsAndAttempts(w, 1, 2)
	w.WantValue("pm_chargeDeclined_0", namedMethod)

	w.OK(sub("change a --payment-method pm_operators")...)
	v.comeBack(returning).want(200)
	w.WantValue("pm_operators", namedMethod)
}

func TestPageVisitWithNoChangeTriesNothingAndKeepsTheNamedMethod(t *testing.T) {
	w := declinedWorld(t, "insufficient_funds")
	v := visit(w)
	v.openPortal()
	asked := w.Sim.Requests(stripesim.PortalSessions)[0].Params
	v.open("GET", asked.Get("return_url"), nil).want(200, "Amount due")
	done, err := url.Parse(asked.Get("flow_data[after_completion][redirect][return_url]"))
	w.Must(err)
	v.comeBack(done.Query()).want(200, "has not changed", "We will try again on 2 Mar 2027")
	w.OK("run")
	wantIntentsAndAttempts(w, 1, 1)
	w.WantValue("pm_a", namedMethod)
}

func TestPageCardPaysWhatFollowsTheDefaultAndOneOffInvoices(t *testing.T) {
	w := declinedWorld(t, "insufficient_funds", "payment_method=")
	for _, currency := range []string{"usd", "eur"} {
		w.Start("charge", "cus_a", "--amount", "5", "--currency", currency, "--description", "Setup",
			"--payment-method", "pm_a", "--request-id", currency).Wait()
	}
	v := visit(w)
	v.comeBack(v.chooseCard("visa")).want(200, "Nothing is due")
	w.WantPayments("a 2027-03-01 2999 usd", "cus_a one_off/usd 500 usd", "cus_a one_off/eur 500 eur")
	wantIntentsAndAttempts(w, 3, 6)
	w.WantValue("", namedMethod)
}

func TestPageReloadAfterThePaymentChargesNothingMore(t *testing.T) {
	w := declinedWorld(t, "insufficient_funds")
	v := visit(w)
	returning := v.chooseCard("visa")
	v.comeBack(returning).want(200, "Nothing is due")
	v.stop()
	w.At("2027-03-02T08:00:00Z")
	v = visitor{serveAPI(w, "shop-2"), pageLinks.URL("cus_a", w.Sim.Now().Add(link.Lifetime))}
	v.comeBack(returning).want(200, "Nothing is due")
	w.WantPayments("a 2027-03-01 2999 usd")
	wantIntentsAndAttempts(w, 1, 2)
}

func TestPageCardEndsTheHoldOfARejectedMethod(t *testing.T) {
	w := declinedWorld(t, "", "payment_method=pm_missing")
	w.WantValue("rejected", `SELECT hold FROM accounts`)
	v := visit(w)
	v.comeBack(v.chooseCard("visa")).want(200, "Nothing is due")
	w.WantPayments("a 2027-03-01 2999 usd")
}

func TestPageCardLeavesAGuardsHoldStanding(t *testing.T) {
	w := declinedWorld(t, "")
	w.Exec(`UPDATE subscriptions SET amount = 2999`)
	w.At("2027-04-03")
	w.Start("run").Wait()
	v := visit(w)
	v.comeBack(v.chooseCard("visa")).want(200, "is saved")
	w.WantValue("pm_visa_0", namedMethod)
	w.WantValue("price_jump", `SELECT hold FROM accounts`)
	w.WantValue("0", `SELECT count(*) FROM events WHERE type = 'subscription.released'`)
	w.WantPayments("a 2027-03-01 2999 usd")

	w.OK(sub("change a --amount 39.99")...)
	runOnEach(w, "2027-04-04", "2027-05-01")
	w.WantPayments("a 2027-03-01 2999 usd", "a 2027-04-01 3999 usd", "a 2027-05-01 3999 usd")
}

func TestPageObeysHaltsHoldsAndCaps(t *testing.T) {
	for name, stop := range map[string]struct{ begin, end, serveFlags []string }{
		"halt": {begin: []string{"halt", "--reason", "x"}, end: []string{"resume"}},
		"hold": {begin: sub("hold a --reason x"), end: sub("release a")},
		"cap":  {begin: []string{"run"}, end: []string{"status"}, serveFlags: []string{"--daily-cap", "usd=0"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := declinedWorld(t, "authentication_required")
			w.OK(stop.begin...)
			v := visit(w, stop.serveFlags...)
			if v.authenticate() != "" {
				t.Error("the browser was given the intent")
			}
			v.comeBack(v.chooseCard("visa")).want(200, "is saved", "Amount due")
			wantIntentsAndAttempts(w, 1, 1)

			w.OK(stop.end...)
			w.OK("run")
			w.WantPayments("a 2027-03-01 2999 usd")
		})
	}
}

func TestPageLimitsHowOftenOneCustomerActs(t *testing.T) {
	w := declinedWorld(t, "")
	v := visit(w)
	for range 12 {
		v.open("POST", v.home+"/authenticate", firstInvoice).want(200)
	}
	v.open("POST", v.home+"/card", nil).want(429)
	v.open("GET", v.home, nil).want(200)
}

func TestPageOldTabLeavesWhatWasSetSince(t *testing.T) {
	w := declinedWorld(t, "insufficient_funds")
	v := visit(w)
	first := v.chooseCard("chargeDeclined")
	v.comeBack(first).want(200, "Payment failed")
	second := v.chooseCard("visa")
	v.comeBack(second).want(200, "Nothing is due")

	w.OK(sub("change a --payment-method pm_operators")...)
	w.Subscribe("b", "customer=cus_a", "payment_method=pm_company")
	v.comeBack(second).want(200)
	v.comeBack(first).want(200)
	w.WantValue("pm_operators pm_company", `SELECT string_agg(payment_method, ' ' ORDER BY id) FROM subscriptions`)

	v.comeBack(v.chooseCard("visa")).want(200)
	w.WantValue("pm_visa_2", namedMethod)
}

func TestPageCardTakesOverFromADebitThatFailsLater(t *testing.T) {
	w := declinedWorld(t, "")
	w.OK("charge", "cus_a", "--amount", "5", "--currency", "usd", "--description", "Setup",
		"--payment-method", "pm_usBankAccount_insufficientFunds", "--request-id", "setup")
	v := visit(w)
	v.comeBack(v.chooseCard("visa")).want(200, "Payment under way")
	w.Must(w.Sim.FailDebit(w.Sim.Intents()[1].ID, "insufficient_funds"))
	runOnEach(w, "2027-03-02", "2027-03-03")
	if last := w.Sim.Attempts()[2]; last.Method != "pm_visa_0" {
		t.Errorf("the retry went to %s", last.Method)
	}
}

func TestPageCardIsSentWithoutTheOldDefaultsMandate(t *testing.T) {
	w := declinedWorld(t, "insufficient_funds", "payment_method=", "mandate=mandate_old")
	v := visit(w)
	v.comeBack(v.chooseCard("visa")).want(200, "Nothing is due")
	confirms := w.Sim.Requests(stripesim.Confirm)
	if mandate := confirms[len(confirms)-1].Params.Get("mandate"); mandate != "" {
		t.Errorf("the new card was sent with %s", mandate)
	}
}
