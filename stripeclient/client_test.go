package stripeclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/stripesim"
)

func TestKeyTravelsUnencryptedOnlyOnLoopback(t *testing.T) {
	for base, allowed := range map[string]bool{
		"": true, "https://proxy.example": true, "http://127.0.0.1:8080": true, "http://localhost:8080/v1/": true, "http://[::1]:8080": true,
		"http://proxy.example": false, "HTTP://proxy.example": false, "http://192.0.2.1": false,
		"http://localhost.example": false, "http://127.0.0.1.example": false, "http://127.0.0.1@proxy.example": false,
	} {
		config := DefaultConfig()
		config.Key, config.BaseURL = testKey, base
		err := config.Validate()
		if allowed && err != nil || !allowed && (!errors.As(err, &billing.Refusal{}) || !strings.Contains(err.Error(), "--allow-http")) {
			t.Errorf("%q gives %v", base, err)
		}
		if config.AllowHTTP = true; config.Validate() != nil {
			t.Errorf("%q is refused though HTTP is allowed", base)
		}
	}
}

func TestSettingsThatRetryGoWouldMisreadAreRefused(t *testing.T) {
	for name, change := range map[string]func(*Config){
		"no attempts, which is for ever": func(c *Config) { c.Attempts = 0 },
		"no jitter, which panics":        func(c *Config) { c.Backoff = 0 },
	} {
		config := DefaultConfig()
		config.Key = testKey
		if change(&config); config.Validate() == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestAllowlistPassesOnlyWhatTheCommandNeeds(t *testing.T) {
	cancel := confirmRequest("a", "pi_1", "")
	cancel.Verb = collect.Cancel
	for access, want := range map[Access]int{Read: 0, CancelIntents: 1, Charge: 3} {
		sim := stripesim.New(stripesim.Config{})
		c := connect(t, sim, access)
		for _, r := range []*collect.Request{createRequest("a"), confirmRequest("a", "pi_1", "pm_card"), cancel} {
			_, _ = c.Send(t.Context(), r) // what counts is whether it arrives
		}
		// Not even a request that claims to need nothing gets an endpoint that is not on the list.
		for _, e := range []endpoint{{http.MethodPost, "/v1/refunds", Read}, {http.MethodPost, "/v1/payment_intents/{id}", Read}, {http.MethodDelete, "/v1/customers/{id}", Read}} {
			if err := c.do(t.Context(), &call{endpoint: e, id: "pi_1", key: cancel.Key, reply: &intentJSON{}}); err == nil || !strings.Contains(err.Error(), "may not send") {
				t.Errorf("%s gives %v", e, err)
			}
		}
		if stats := sim.Stats(); stats.Total != want || access == CancelIntents && stats.Requests[stripesim.Cancel] != 1 {
			t.Errorf("access %d lets %v through, want %d requests", access, stats.Requests, want)
		}
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	for _, key := range []Secret{testKey, "opaque-0123456789", "hunter2"} {
		message := "Bearer " + string(key) + ", sk_live_theproxysown or pi_1_secret_2 \x1b[2J"
		body, _ := json.Marshal(map[string]map[string]string{"error": {"type": "invalid_request_error", "message": message}})
		for _, status := range []int{400, 401, 403, 502} {
			c := connect(t, replying(status, string(body), "Request-Id", string(key)), Charge, func(c *Config) { c.Key = key })
			answer, err := c.Send(t.Context(), createRequest("a"))
			configJSON, _ := json.Marshal(c.config)
			text := fmt.Sprintf("%+v %v %+v %#v %s", answer, err, c.config, c.config, configJSON)
			for _, secret := range []string{string(key), "theproxysown", "_secret_", "\x1b"} {
				if strings.Contains(text, secret) || !strings.Contains(text, "Bearer [secret]") {
					t.Errorf("after a %d, %q is in %s", status, secret, text)
				}
			}
		}
	}
}

func TestPlaceholderKeyIsNotCutOutOfIDsAndCodes(t *testing.T) {
	c, sim := simulated(t, func(c *Config) { c.Key = "x" })
	sim.SetCustomer("cus_1", stripesim.Customer{DefaultMethod: "pm_xExpiredCard"})
	method, _, err := c.DefaultMethod(t.Context(), "cus_1")
	if err != nil || method != "pm_xExpiredCard" {
		t.Fatalf("the default method is %q, %v", method, err)
	}
	if answer := send(t, c, created(t, c, "a", method), collect.OutcomeDeclined); answer.Code != "expired_card" {
		t.Errorf("the decline's code is %q", answer.Code)
	}
}

func TestDefaultMethodFallsBackOnTheDefaultSource(t *testing.T) {
	c, sim := simulated(t)
	for want, customer := range map[string]stripesim.Customer{
		"pm_1 true": {DefaultMethod: "pm_1", DefaultSource: "card_1"}, "card_1 true": {DefaultSource: "card_1"}, " true": {}, " false": {Deleted: true},
	} {
		sim.SetCustomer("cus_1", customer)
		if method, exists, err := c.DefaultMethod(t.Context(), "cus_1"); err != nil || fmt.Sprint(method, " ", exists) != want {
			t.Errorf("%+v gives %q, %v, %v", customer, method, exists, err)
		}
	}
	if _, _, err := connect(t, replying(404, "<html>Not Found</html>"), Read).DefaultMethod(t.Context(), "cus_1"); err == nil {
		t.Error("a proxy's 404 passes for a customer who does not exist")
	}
}

func TestListIsWholeOrFails(t *testing.T) {
	c, sim := simulated(t)
	now := sim.Now()
	for i := range 1500 {
		sim.Plant(stripesim.Planted{Amount: 1000, Metadata: createRequest(fmt.Sprint(i)).Metadata.Entries(), Time: now.Add(time.Duration(i-1500) * time.Second / 3)})
	}
	sim.PlantForeign(1000, "usd")
	list := func() (map[string]bool, error) {
		seen := map[string]bool{}
		return seen, c.IntentsSince(t.Context(), "biller", now.Add(-time.Hour), Gap{}, now, func(page []collect.Intent, _ time.Time) error {
			for _, in := range page {
				seen[in.ID] = true
			}
			return nil
		})
	}
	if seen, err := list(); len(seen) != 1500 || err != nil {
		t.Errorf("%d of 1500 intents were listed: %v", len(seen), err)
	}
	for _, fault := range []stripesim.Fault{stripesim.BadGateway(), stripesim.EmptyOK()} {
		var pages atomic.Int64
		sim.SetFault(func(stripesim.Request) stripesim.Fault {
			if pages.Add(1) == 1 {
				return stripesim.Fault{}
			}
			return fault
		})
		if seen, err := list(); err == nil {
			t.Errorf("a list whose second page failed ended well, with %d intents", len(seen))
		}
	}
}

func TestEachRunTakesItsShareAtTheSlowestPace(t *testing.T) {
	c, _ := simulated(t, func(c *Config) { c.Rate, c.Concurrency = 100, 40 })
	for _, want := range []struct{ runs, peerPace, rate, inFlight int }{{1, 100, 99, 40}, {4, 100, 24, 10}, {2, 50, 24, 10}, {50, 100, 1, 1}} {
		c.Share(want.runs, want.peerPace)
		if rate, inFlight := int(c.pacer.lane(confirmIntent).limiter.Limit()), int(slotSpace/c.pacer.slotSize); rate != want.rate || inFlight != want.inFlight {
			t.Errorf("%d a second and %d in flight, want %+v", rate, inFlight, want)
		}
	}
}
