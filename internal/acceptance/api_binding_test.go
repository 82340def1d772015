package acceptance

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func TestServerRefusesAProxyThatHasTurnedToAnotherAccount(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	var upstream atomic.Pointer[stripesim.Sim]
	upstream.Store(w.Sim)
	proxy := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		upstream.Load().ServeHTTP(reply, r)
	}))
	defer proxy.Close()
	w.GoLive(billertest.ProxyKey)
	w.Env["STRIPE_API_BASE"] = proxy.URL
	w.Env["BILLER_DAILY_CAP"] = "none"
	s := serveAPI(w, "shop")
	s.post("/v1/charges", "o1", chargeBody("cus_a", "500")).want(200, "state=paid")

	other := stripesim.New(stripesim.Config{Account: "acct_other", Start: time.Now()})
	upstream.Store(other)
	s.post("/v1/charges", "o2", chargeBody("cus_a", "1200")).want(503)
	if intents := other.Intents(); len(intents) > 0 {
		t.Errorf("the other account has %d intents", len(intents))
	}
}
