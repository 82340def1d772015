//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/link"
	"biller/internal/stripesim"
)

func TestChromiumCompletesBothKindsOfFix(t *testing.T) {
	address := "127.0.0.1:" + freePort(t)
	links := link.Signer{PublicURL: "http://" + address, Secret: strings.Repeat("k", 32)}
	w := billertest.New(t)
	w.Env["BILLER_PUBLIC_URL"] = links.PublicURL
	w.Env["BILLER_LINK_SECRET"] = links.Secret
	w.Env["STRIPE_PUBLISHABLE_KEY"] = "pk_test_browser"
	w.Env["STRIPE_JS_URL"] = w.Env["STRIPE_API_BASE"] + stripesim.ScriptPath
	w.Subscribe("a", "currency=eur", "plan=Pro")
	w.Subscribe("b", "currency=eur", "amount=1250", "plan=Enterprise_with_a_name_that_is_too_long_for_one_line")
	w.Exec(`
		INSERT INTO sellers (definition) VALUES ('{"name":"Acme GmbH","country":"DE","currency":"eur",
			"tax_id":"DE123456789","email":"billing@acme.example"}');
		INSERT INTO customers (id, name) VALUES ('cus_a', 'Globex SARL'), ('cus_b', 'Initech')`)
	w.OK("run")
	w.Sim.SetMethod("pm_a", stripesim.Method{DeclineCode: "insufficient_funds"})
	w.Sim.SetMethod("pm_b", stripesim.Method{DeclineCode: "authentication_required"})
	w.At("2027-04-01")
	w.OK("run")
	w.Start("serve", "--listen", address).AwaitLog(`"listening"`)
	until := w.Sim.Now().Add(time.Hour)
	b := openBrowser(t)

	b.open(links.URL("cus_a", until))
	b.sees("Payment failed")
	b.press("Change payment method")
	b.press("A card that pays")
	b.sees("Nothing is due")

	b.open(links.URL("cus_b", until))
	b.sees("Your bank wants you to confirm")
	b.press("Confirm €1,250.00")
	b.sees("This stands in for your bank")
	b.press("Refuse")
	b.sees("was not confirmed")
	b.press("Confirm €1,250.00")
	b.press("Approve")
	b.sees("Your payment is confirmed")

	b.wantNoViolations()
	w.OK("run")
	w.WantPayments("a 2027-03-01 2999 eur", "a 2027-04-01 2999 eur",
		"b 2027-03-01 125000 eur", "b 2027-04-01 125000 eur")
	if intents := len(w.Sim.Intents()); intents != 4 {
		t.Errorf("four invoices have %d intents", intents)
	}
}
