package acceptance

import (
	"fmt"
	"sync"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func TestAPIChargesOnTwoServersKeepWithinStripesRate(t *testing.T) {
	t.Parallel()
	w := billertest.New(t, func(c *stripesim.Config) { c.Limits.PerEndpoint = 15 })
	// After a pause of the simulator, all that is in flight arrives at once, and must fit in its burst of 15.
	w.Env["BILLER_CONCURRENCY"] = "4"
	servers := []*apiServer{serveAPI(w, "one", "--rate=15"), serveAPI(w, "two", "--rate=15")}
	var sending sync.WaitGroup
	for i := range 8 {
		sending.Go(func() {
			for order := range 6 {
				servers[i%2].post("/v1/charges", fmt.Sprint(order), chargeBody(fmt.Sprint("cus_", i), "900")).want(200)
			}
		})
	}
	sending.Wait()
	if stats := w.Sim.Stats(); stats.Throttled != 0 {
		t.Errorf("%d of %d requests were over the limit", stats.Throttled, stats.Total)
	}
}

func TestTwoServersMailOneReceiptForAChargeThatIsRaced(t *testing.T) {
	w, box := mailWorld(t)
	w.OK("run")
	box.want(w, "receipt")
	servers := []*apiServer{serveAPI(w, "one"), serveAPI(w, "two")}
	const body = `{"customer": "cus_a", "amount_minor": 900, "currency": "eur", "description": "Setup"}`
	var sending sync.WaitGroup
	for i := range 4 {
		sending.Go(func() { servers[i%2].post("/v1/charges", "o1", body) })
	}
	sending.Wait()
	w.Await("the servers to deliver", func() bool {
		return w.Value(`
			SELECT after_event = (SELECT max(id) FROM events) AND NOT EXISTS (SELECT FROM deliveries)
			FROM delivery_channels`) == "true"
	})
	box.want(w, "receipt")[0].says(w, "€9.00")
	wantCharged(w, 2999, 900)
}
