package acceptance

import (
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func TestSnapshotBeneathALiveServerChargesNobodyTwice(t *testing.T) {
	t.Parallel()
	w := billertest.NewAlone(t)
	s := serveAPI(w, "shop")
	s.post("/v1/charges", "o1", chargeBody("cus_a", "500")).want(200, "state=paid")
	snapshot, err := w.Server.Replica(t.Context())
	w.Must(err)
	t.Cleanup(func() { w.Check(); w.ExpectDamage = true; _ = snapshot.Stop() })
	w.Must(snapshot.LeaveBehind(t.Context()))
	s.post("/v1/charges", "o2", chargeBody("cus_a", "1200")).want(200, "state=paid")
	s.post("/v1/charges", "o3", chargeBody("cus_a", "300")).want(200, "state=paid") // its listing passes o2

	w.Must(snapshot.TakeOver(t.Context()))
	w.Sim.Advance(25 * time.Hour) // Stripe has forgotten its keys
	w.Await("the server to reconnect", func() bool {
		return s.post("/v1/charges", "o4", chargeBody("cus_b", "700")).field("code") == "halted"
	})
	s.post("/v1/charges", "o2", chargeBody("cus_a", "1200")).want(503, "code=halted", "invoice.state=paid")
	wantCharged(w, 500, 1200, 300)
}

func TestLostPaymentThatShowsLateIsFoundOnceItIsTenMinutesOld(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.OK("run")
	lost := w.Sim.Intents()[0].Metadata
	lost["biller_subscription"] = "lost"
	at := func(minutes int) time.Time { return billertest.Start.Add(time.Duration(minutes) * time.Minute) }

	w.Sim.SetClock(at(9))
	w.OK("run")
	w.Sim.Plant(stripesim.Planted{Amount: 2999, Customer: "cus_lost", Metadata: lost, Time: at(5)})
	w.Sim.SetClock(at(14))
	w.OK("run")
	w.Sim.SetClock(at(16))
	w.Exit(3, "run").Says("has lost rows")
}

func TestRestoredLedgerFindsALostPaymentAsSoonAsItShows(t *testing.T) {
	t.Parallel()
	for _, last := range []string{"reconcile", "run"} {
		t.Run(last, func(t *testing.T) {
			t.Parallel()
			w := paidForMarch(t)
			lost := w.Sim.Intents()[0].Metadata
			lost["biller_subscription"] = "lost"
			w.At("2027-03-01T09:06:00Z")
			play(w, "biller halt", "biller reconcile")
			if last == "run" {
				w.OK("resume", "--restored")
			}
			madeAt := billertest.Start.Add(5 * time.Minute)
			w.Sim.Plant(stripesim.Planted{Amount: 2999, Customer: "cus_lost", Metadata: lost, Time: madeAt})
			w.At("2027-03-01T09:08:00Z")
			w.Exit(3, last).Says("has lost rows")
		})
	}
}

func TestChargeAfterALargeRunListsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(250)
	w.OK("run")
	w.Sim.Advance(time.Minute)
	s := serveAPI(w, "shop")
	w.Await("the server to catch up", func() bool {
		return w.Value(`SELECT cursor > $1 FROM ledger`, billertest.Start.Add(50*time.Second)) == "true"
	})
	s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")).want(200, "state=paid")

	requests := w.Sim.Requests()
	laterPages, accountReads := 0, 0
	for _, r := range requests {
		if r.Params.Has("starting_after") {
			laterPages++
		}
		if r.Endpoint == stripesim.Account {
			accountReads++
		}
	}
	// The server has read the run's three pages once, and the run and the server have each asked for the account.
	if laterPages != 2 || accountReads != 2 {
		t.Errorf("%d pages after a first one, and %d reads of the account", laterPages, accountReads)
	}
}
