//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"biller/internal/stripesim"
)

func TestSandboxTestTakesOnlyATestKey(t *testing.T) {
	for _, key := range []string{"", "sk_live_1", "rk_live_1", "sk_live_test_1", "pk_test_1", "token"} {
		if _, err := newSandbox(key, "http://127.0.0.1"); err == nil {
			t.Errorf("%q was taken", key)
		}
	}
}

func TestSandboxTestPassesOnTheSimulator(t *testing.T) {
	sim := stripesim.New(stripesim.Config{})
	sim.SetMethod("pm_card_chargeCustomerFail", stripesim.Method{DeclineCode: "generic_decline"})
	mux := http.NewServeMux()
	mux.Handle("/", sim)
	mux.HandleFunc("POST /v1/customers", func(w http.ResponseWriter, r *http.Request) {
		card := r.FormValue("invoice_settings[default_payment_method]")
		sim.SetCustomer("cus_"+card, stripesim.Customer{DefaultMethod: card})
		fmt.Fprintf(w, `{"id": %q}`, "cus_"+card)
	})
	mux.HandleFunc("DELETE /v1/customers/{id}", func(w http.ResponseWriter, r *http.Request) {
		sim.DeleteCustomer(r.PathValue("id"))
		fmt.Fprint(w, `{"deleted": true}`)
	})
	mux.HandleFunc("POST /v1/prices", func(w http.ResponseWriter, r *http.Request) {
		must(t, sim.AddPrice(stripesim.Price{ID: "price_1", UnitAmount: r.FormValue("unit_amount")}))
		fmt.Fprint(w, `{"id": "price_1"}`)
	})
	mux.HandleFunc("POST /v1/subscriptions", func(w http.ResponseWriter, r *http.Request) {
		trialEnd, err := strconv.ParseInt(r.FormValue("trial_end"), 10, 64)
		must(t, err)
		must(t, sim.AddSubscription(stripesim.Subscription{
			ID: "sub_1", Customer: r.FormValue("customer"), TrialEnd: time.Unix(trialEnd, 0),
			Items: []stripesim.Item{{Price: r.FormValue("items[0][price]"), Quantity: 2}},
		}))
		fmt.Fprint(w, `{"id": "sub_1"}`)
	})
	stripe := httptest.NewServer(mux)
	t.Cleanup(stripe.Close)

	s, err := newSandbox("sk_test_rehearsal", stripe.URL)
	must(t, err)
	s.trial = 10 * time.Second
	t.Run("bill", s.bill)
	t.Run("move", s.move)
}
