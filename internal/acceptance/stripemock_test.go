package acceptance

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stripe/stripe-mock/embedded"
	"github.com/stripe/stripe-mock/server"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// stripeMock is Stripe's own checker of requests, for the API version that stripe-go pins. It keeps no state.
func stripeMock(w *billertest.World) http.HandlerFunc {
	fixtures, err := server.LoadFixtures(embedded.OpenAPIFixtures, "")
	w.Must(err)
	spec, err := server.LoadSpec(embedded.OpenAPISpec, "")
	w.Must(err)
	const strictVersion, verbose = true, false
	mock, err := server.NewStubServer(fixtures, spec, strictVersion, verbose)
	w.Must(err)
	return mock.HandleRequest
}

// declaredEndpoints reads the client's source, so that a new endpoint cannot go unchecked.
func declaredEndpoints(w *billertest.World) (endpoints []string) {
	files, err := filepath.Glob("../../stripeclient/*.go")
	w.Must(err)
	declaration := regexp.MustCompile(`= endpoint\{http\.Method(\w+), "([^"]+)"`)
	for _, file := range files {
		source, err := os.ReadFile(file)
		w.Must(err)
		for _, match := range declaration.FindAllStringSubmatch(string(source), -1) {
			endpoints = append(endpoints, strings.ToUpper(match[1])+" "+match[2])
		}
	}
	if len(endpoints) == 0 {
		w.T.Fatal("no endpoint was found in the client's source")
	}
	return endpoints
}

func TestStripeMockAcceptsEveryKindOfRequest(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	mock := stripeMock(w)
	var accepted sync.Map
	objectID := regexp.MustCompile(`(/v1/\w+/)[^/]+_[^/]+`)
	// The simulator answers each request, and stripe-mock judges a copy.
	both := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		replay := func() *http.Request {
			again := r.Clone(r.Context())
			again.Body = io.NopCloser(bytes.NewReader(body))
			return again
		}
		verdict := httptest.NewRecorder()
		if mock(verdict, replay()); verdict.Code == http.StatusOK {
			accepted.Store(r.Method+" "+objectID.ReplaceAllString(r.URL.Path, "$1{id}"), true)
		} else if len(body) > 0 || r.URL.Path != "/v1/payment_intents" || r.Method != http.MethodPost { // doctor's create is empty on purpose
			t.Errorf("stripe-mock refuses %s %s %s: %s", r.Method, r.URL, body, verdict.Body)
		}
		w.Sim.ServeHTTP(reply, replay())
	}))
	defer both.Close()
	w.Env["STRIPE_API_BASE"] = both.URL

	sendEveryKindOfRequest(w)
	for _, endpoint := range declaredEndpoints(w) {
		if _, ok := accepted.Load(endpoint); !ok {
			t.Errorf("stripe-mock was not shown %s", endpoint)
		}
	}
}

func sendEveryKindOfMoveRequest(w *billertest.World) {
	var tiers []stripesim.Tier // so many that the upcoming invoice has a second page of lines
	for i := range int64(12) {
		tiers = append(tiers, stripesim.Tier{UpTo: (i + 1) % 12, UnitAmount: "100"})
	}
	w.Must(w.Sim.AddPrice(stripesim.Price{ID: "price_tiers", Tiers: tiers}))
	w.Must(w.Sim.AddCoupon(stripesim.Coupon{ID: "ten_off", PercentOff: "10", Duration: "forever"}))
	atStripe(w, stripesim.Subscription{
		ID: "sub_a", Items: []stripesim.Item{{Price: "price_tiers", Quantity: 12}}, Coupon: "ten_off",
		CancelAt: day("2027-09-15T14:30:00Z"),
	})
	w.OK("import", "--from-stripe", "--price", "price_tiers")
	w.OK("import", "--from-stripe", "--take-over")
	w.Must(w.Sim.ChangeQuantity("sub_a", "price_tiers", 13, false))
	w.OK("import", "--from-stripe", "--customer", "cus_sub_a")
	w.OK("import", "--from-stripe", "--give-back")

	fresh, err := w.Server.CreateDatabase(w.T.Context(), "")
	w.Must(err)
	defer w.Use(w.Database)
	w.Use(fresh) // only a ledger that bills nothing yet takes Stripe's tax rates
	w.OK("migrate")
	applyText(w, sellerWithoutRates).WantCode(0)
	w.OK("import", "--from-stripe", "--dry-run")
}

func sendEveryKindOfRequest(w *billertest.World) {
	w.Subscribe("default", "payment_method=", "plan=Café & more")
	w.Subscribe("debit", "payment_method=pm_sepa", "currency=eur")
	w.Subscribe("declined", "payment_method=pm_chargeDeclined", "currency=jpy", "amount=2000")
	w.Subscribe("old", "start=2027-01-26") // the customer's own intents are listed first
	for range 101 {
		w.Sim.PlantForeign(1000, "usd") // so that lists have a second page
	}
	w.OK("run")
	w.At("2027-03-02")
	w.OK("subscription", "waive", "declined", "--reason", "goodwill")
	w.OK("run")
	w.OK("invoice", "refund", "default:2027-03-01", "--amount", "5")
	setUpPage(w)
	visit(w).openPortal()
	w.OK("reconcile", "--month", "2027-03")
	w.OK("reconcile", "--from", "2027-03-02", "--to", "2027-03-03") // the pending debit is older, and is read by its ID
	sendEveryKindOfMoveRequest(w)
	w.Start("doctor", "--customers").Wait() // its verdict on this book is beside the point

	var byCustomer, paged bool
	for _, r := range w.Sim.Requests(stripesim.List) {
		byCustomer, paged = byCustomer || r.Params.Has("customer"), paged || r.Params.Has("starting_after")
	}
	if !byCustomer || !paged {
		w.T.Errorf("a list by customer was sent: %v; a second page: %v", byCustomer, paged)
	}
}
