package acceptance

import (
	"strings"
	"testing"

	"biller/internal/stripesim"
)

func TestPageAuthenticatesTheInvoicesOwnIntent(t *testing.T) {
	w := declinedWorld(t, "authentication_required")
	v := visit(w)
	v.open("GET", v.home, nil).want(200, "Confirm $29.99")
	intent := v.authenticate()
	v.endAuthentication().want(200, "was not confirmed", "Confirm $29.99")
	if again := v.authenticate(); again != intent {
		t.Errorf("a second click got %q, and the first %q", again, intent)
	}

	w.Must(w.Sim.CompleteIntent(intent))
	v.endAuthentication().want(200, "is confirmed", "Nothing is due")
	v.endAuthentication().want(200, "is confirmed")
	w.OK("run")
	w.WantPayments("a 2027-03-01 2999 usd")
	wantIntentsAndAttempts(w, 1, 2)
	v.stop() // which fails if the log has a client secret
}

func TestPageAuthenticationThatOvertakesARetryPaysOnce(t *testing.T) {
	w := declinedWorld(t, "authentication_required")
	v := visit(w)
	intent := v.authenticate()
	w.OK(sub("change a --payment-method pm_good")...)
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Endpoint == stripesim.Confirm {
			_ = w.Sim.CompleteIntent(intent) // between the run's read and its confirm
		}
		return stripesim.Fault{}
	})
	w.Start("run").Wait()
	v.endAuthentication().want(200, "is confirmed")
	w.OK("run")
	w.WantPayments("a 2027-03-01 2999 usd")
	w.WantStates("a", "paid")
	wantIntentsAndAttempts(w, 1, 2)
}

func TestPageAuthenticationCannotPayWhatWasWaivedFirst(t *testing.T) {
	w := declinedWorld(t, "authentication_required")
	v := visit(w)
	intent := v.authenticate()
	w.OK(sub("waive a --reason goodwill")...)
	if w.Sim.CompleteIntent(intent) == nil || v.authenticate() != "" {
		t.Error("the waived invoice can still be paid")
	}
	v.endAuthentication().want(200, "Waived", "Nothing is due")
	w.WantPayments()
}

func TestPageAuthenticationThatComesBeforeAWaiverStands(t *testing.T) {
	w := declinedWorld(t, "authentication_required")
	v := visit(w)
	w.Must(w.Sim.CompleteIntent(v.authenticate()))
	w.Start(sub("waive a --reason goodwill")...).Wait()
	v.endAuthentication().want(200, "is confirmed")
	w.WantStates("a", "paid")
	w.WantPayments("a 2027-03-01 2999 usd")
}

func TestPageGivesOutNoIntentThatIsNoLongerWanted(t *testing.T) {
	for name, statement := range map[string]string{
		"canceled in SQL":           `UPDATE subscriptions SET status = 'canceled'`,
		"moved to another customer": `UPDATE subscriptions SET customer = 'cus_b'`,
	} {
		t.Run(name, func(t *testing.T) {
			w := declinedWorld(t, "authentication_required")
			w.Exec(statement)
			if visit(w).authenticate() != "" {
				t.Error("the browser was given the intent")
			}
		})
	}
}

func TestPageAuthenticationThatOvertakesTheCancelKeepsTheSubscription(t *testing.T) {
	for name, authenticates := range map[string]bool{"in time": true, "never": false} {
		t.Run(name, func(t *testing.T) {
			w := declinedWorld(t, "authentication_required", "interval=year")
			runOnEach(w, "2027-03-22")
			w.At("2027-04-02")
			intent := visit(w).authenticate()
			w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
				if authenticates && r.Endpoint == stripesim.Cancel {
					_ = w.Sim.CompleteIntent(intent)
				}
				return stripesim.Fault{}
			})
			w.Env["BILLER_CANCEL_AFTER_UNPAID"] = "10"
			w.OK("run", "--dry-run").Says("1 subscription would be canceled")
			w.Start("run").Wait()
			if authenticates {
				w.OK("run")
				w.WantPayments("a 2027-03-01 2999 usd")
				w.WantValue("active", `SELECT status FROM subscriptions`)
				return
			}
			w.WantValue("canceled", `SELECT status FROM subscriptions`)
			w.WantStates("a", "voided")
			wantIntentsAndAttempts(w, 1, 1)
		})
	}
}

func TestPageTellsTheTruthOfAnIntentThatWasWithdrawn(t *testing.T) {
	for command, status := range map[string]string{
		"subscription mark-paid a --reason transfer": "Paid",
		"subscription cancel a":                      "Canceled",
		"invoice credit a:2027-03-01":                "Nothing is due",
		"invoice credit a:2027-03-01 --amount 10":    "Payment failed",
	} {
		t.Run(command, func(t *testing.T) {
			w := declinedWorld(t, "authentication_required")
			v := visit(w)
			v.authenticate()
			w.OK(strings.Fields(command)...)
			v.endAuthentication().want(200, "cannot be confirmed now", status)
			w.WantPayments()
		})
	}
}
