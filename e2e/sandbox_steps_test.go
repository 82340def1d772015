//go:build e2e || sandbox

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/link"
	"biller/internal/stripesim"
)

// sandbox is a Stripe account in test mode. It is asked directly, so the verdict is not biller's own.
type sandbox struct {
	key, base string
	trial     time.Duration // of the subscription that is moved
}

func newSandbox(key, base string) (sandbox, error) {
	if !strings.HasPrefix(key, "sk_test_") && !strings.HasPrefix(key, "rk_test_") {
		return sandbox{}, errors.New("SANDBOX_STRIPE_API_KEY must be a test key, beginning sk_test_ or rk_test_")
	}
	return sandbox{key, base, 2 * time.Minute}, nil
}

// world has a new ledger with a namespace of its own, on the real clock.
func (s sandbox) world(t *testing.T) *billertest.World {
	w := billertest.New(t, func(c *stripesim.Config) { c.Start = time.Now() })
	empty, err := w.Server.CreateDatabase(t.Context(), "")
	w.Must(err)
	w.Env = map[string]string{"STRIPE_API_KEY": s.key, "STRIPE_API_BASE": s.base, "BILLER_CLOCK": ""}
	w.Use(empty)
	w.OK("migrate", "--namespace", "sandbox-"+strings.ToLower(rand.Text()))
	return w
}

// bill takes one card that pays and one that is declined through a run, a repeat, a restore and a reconciliation.
// The payment is refunded in part before the restore, and that command is repeated on both sides of it.
func (s sandbox) bill(t *testing.T) {
	w := s.world(t)
	customers := map[string]string{"pays": s.customer(w, "pm_card_visa"), "declined": s.customer(w, "pm_card_chargeCustomerFail")}
	for id, customer := range customers {
		w.Subscribe(id, "customer="+customer, "payment_method=", "start="+time.Now().UTC().Format(time.DateOnly))
	}
	wantOneIntentEach := func() {
		t.Helper()
		for id, status := range map[string]string{"pays": "succeeded", "declined": "requires_payment_method"} {
			var intents struct{ Data []struct{ Status string } }
			s.call(w, http.MethodGet, "/v1/payment_intents?customer="+customers[id], nil, &intents)
			if len(intents.Data) != 1 || intents.Data[0].Status != status {
				t.Fatalf("Stripe has the intents %v for %q, want one that is %s", intents.Data, id, status)
			}
		}
		w.WantStates("pays", "paid")
		w.WantStates("declined", "dunning")
	}
	t.Log("\n" + w.OK("doctor", "--customers").Stdout)
	backup := w.Backup()

	w.OK("run")
	w.OK("run")
	wantOneIntentEach()
	openPortal(w, customers["declined"])
	invoice := "pays:" + w.Value(`SELECT name FROM invoices WHERE account_id = 'pays'`)
	intent := w.Value(`SELECT intent_id FROM invoices WHERE account_id = 'pays'`)
	refundOnce := func() {
		t.Helper()
		w.OK("invoice", "refund", invoice, "--amount", "5")
		var refunds struct{ Data []struct{ Amount int64 } }
		s.call(w, http.MethodGet, "/v1/refunds?payment_intent="+intent, nil, &refunds)
		if len(refunds.Data) != 1 || refunds.Data[0].Amount != 500 {
			t.Fatalf("Stripe has the refunds %v, want one of 500", refunds.Data)
		}
		w.WantValue("500", `SELECT sum(total_minor) FROM credit_notes`)
	}
	refundOnce()
	refundOnce()

	w.Restore(backup)
	w.Exit(3, "run").Says("halted")
	w.OK("reconcile")
	w.OK("resume")
	w.OK("run")
	wantOneIntentEach()
	refundOnce()
	t.Log("\n" + w.OK("reconcile").Stdout)
}

// move takes one subscription from Stripe Billing, gives it back and takes it again. It then waits for the end of a
// short trial, and wants the first period paid once, to biller.
func (s sandbox) move(t *testing.T) {
	w := s.world(t)
	customer := s.customer(w, "pm_card_visa")
	var price, made struct{ ID string }
	s.call(w, http.MethodPost, "/v1/prices", url.Values{
		"currency": {"usd"}, "unit_amount": {"1250"}, "recurring[interval]": {"month"},
		"product_data[name]": {"biller's sandbox test"},
	}, &price)
	s.call(w, http.MethodPost, "/v1/subscriptions", url.Values{
		"customer": {customer}, "items[0][price]": {price.ID}, "items[0][quantity]": {"2"},
		"trial_end": {strconv.FormatInt(time.Now().Add(s.trial).Unix(), 10)},
	}, &made)
	var atStripe struct {
		Status string
		Stops  bool  `json:"cancel_at_period_end"`
		Asked  int64 `json:"canceled_at"`
	}
	for _, step := range []string{"--json=false", "--take-over", "--give-back", "--take-over"} {
		t.Log("\n" + w.OK("import", "--from-stripe", "--subscription", made.ID, step).Stdout)
		s.call(w, http.MethodGet, "/v1/subscriptions/"+made.ID, nil, &atStripe)
		if atStripe.Stops != (step == "--take-over") {
			t.Fatalf("after %s, cancel_at_period_end is %v", step, atStripe.Stops)
		}
	}
	// biller knows its own cancellation by canceled_at, which no other edit may move.
	asked := atStripe.Asked
	time.Sleep(time.Second)
	s.call(w, http.MethodPost, "/v1/subscriptions/"+made.ID, url.Values{"metadata[note]": {"edited"}}, &atStripe)
	if atStripe.Asked != asked {
		t.Fatalf("an edit has moved canceled_at from %d to %d", asked, atStripe.Asked)
	}
	for deadline := time.Now().Add(s.trial + 10*time.Minute); atStripe.Status != "canceled"; time.Sleep(s.trial / 10) {
		if time.Now().After(deadline) {
			t.Fatalf("the subscription is still %s", atStripe.Status)
		}
		w.OK("run")
		s.call(w, http.MethodGet, "/v1/subscriptions/"+made.ID, nil, &atStripe)
	}
	w.OK("run")
	var intents struct {
		Data []struct {
			Status string
			Amount int64
		}
	}
	s.call(w, http.MethodGet, "/v1/payment_intents?customer="+customer, nil, &intents)
	paid := 0
	for _, intent := range intents.Data {
		if intent.Status == "succeeded" && intent.Amount == 2500 {
			paid++
		}
	}
	if paid != 1 {
		t.Fatalf("Stripe has the intents %v, want one payment of 2500", intents.Data)
	}
	w.WantValue("paid", `SELECT string_agg(state, ' ') FROM invoices`)
}

// openPortal presses the button on a customer's page, and wants Stripe to answer with a session in its portal.
func openPortal(w *billertest.World, customer string) {
	links := link.Signer{PublicURL: "https://billing.acme.example", Secret: rand.Text() + rand.Text()}
	server := w.Command("serve", "--listen", "127.0.0.1:0", "--public-url", links.PublicURL)
	server.Env = append(server.Env, "BILLER_LINK_SECRET="+links.Secret)
	w.Must(server.Start())
	server.AwaitLog(`"listening"`)
	_, log := server.Output()
	links.PublicURL = "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(log)

	response, err := http.PostForm(links.URL(customer, time.Now().Add(time.Hour))+"/card", nil)
	w.Must(err)
	w.Must(response.Body.Close())
	w.Must(server.Process.Signal(os.Interrupt))
	log = server.Wait().WantCode(0).Stderr
	if !strings.HasPrefix(response.Header.Get("Refresh"), "0; url=http") {
		w.T.Fatalf("the page answered %s, and opened no portal:\n%s", response.Status, log)
	}
}

// customer makes one whose default is a test card, and deletes it afterwards.
func (s sandbox) customer(w *billertest.World, card string) string {
	var made struct{ ID string }
	s.call(w, http.MethodPost, "/v1/customers", url.Values{
		"description": {"biller's sandbox test"}, "payment_method": {card}, "invoice_settings[default_payment_method]": {card},
	}, &made)
	w.T.Cleanup(func() { s.call(w, http.MethodDelete, "/v1/customers/"+made.ID, nil, &made) })
	return made.ID
}

func (s sandbox) call(w *billertest.World, method, path string, form url.Values, into any) {
	w.T.Helper()
	request, err := http.NewRequest(method, s.base+path, strings.NewReader(form.Encode()))
	w.Must(err)
	request.Header = http.Header{"Authorization": {"Bearer " + s.key}, "Stripe-Version": {"2023-10-16"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	w.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	w.Must(err)
	if response.StatusCode != http.StatusOK {
		w.T.Fatalf("%s %s: %s\n%s", method, path, response.Status, body)
	}
	w.Must(json.Unmarshal(body, into))
}
