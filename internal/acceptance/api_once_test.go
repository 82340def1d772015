package acceptance

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func TestAPIRepeatHasOneEffect(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	s := serveAPI(w, "shop")
	id := s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")).want(200, "state=paid", "repeated=").field("id")
	s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")).want(200, "state=paid", "repeated=true")
	s.post("/v1/charges", "o1", chargeBody("cus_a", "1300")).want(409, "code=conflict")
	s.post("/v1/charges", "", chargeBody("cus_a", "1200")).want(422, "errors.0.location=header.Idempotency-Key")
	s.post("/v1/charges?dry_run=true", "o2", chargeBody("cus_a", "900")).want(200, "dry_run=true")
	s.post("/v1/charges?dryrun=true", "o2", chargeBody("cus_a", "900")).want(422)
	w.OK("charge", "cus_a", "--amount", "12.00", "--currency", "usd", "--description", "Setup",
		"--payment-method", "pm_card", "--request-id", "o1").Says("carried out before")
	wantCharged(w, 1200)

	for range 2 {
		s.post("/v1/invoices/"+id+"/refund", "r1", `{"amount_minor": 200}`).want(200, "refund.state=succeeded")
	}
	s.post("/v1/invoices/"+id+"/refund", "r1", `{"amount_minor": 300}`).want(409)
	if refunds := w.Sim.Refunds(); len(refunds) != 1 || refunds[0].Amount != 200 {
		t.Errorf("the simulator made the refunds %v", refunds)
	}
	s.get("/v1/events?type=invoice.paid").want(200, "events.#=1", "events.0.author=shop")
}

func TestAPIRaceAcrossServersHasOneEffect(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	servers := []*apiServer{serveAPI(w, "one"), serveAPI(w, "two")}
	race := func(path, key, body string) {
		var racing sync.WaitGroup
		for i := range 6 {
			racing.Go(func() {
				// The outcome of a payment that another server is sending can be unknown for a moment.
				if answer := servers[i%2].post(path, key, body); answer.field("code") != "unavailable" {
					answer.want(200)
				}
			})
		}
		racing.Wait()
		servers[0].post(path, key, body).want(200)
	}
	race("/v1/charges", "o1", chargeBody("cus_a", "1200"))
	race("/v1/subscriptions", "s1", signUpBody("a", collectByCard))
	race("/v1/subscriptions/a/adjust", "a1", `{"amount_minor": 500, "description": "Setup", "now": true}`)
	race("/v1/invoices/a:2027-03-01/refund", "r1", `{"amount_minor": 100}`)
	w.OK("run")
	wantCharged(w, 1200, 3100, 500)
	w.WantRefunds("a 2027-03-01 100 succeeded")
}

func TestAPIChargeOutlivesItsCallerAndItsServer(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	s := serveAPI(w, "shop")
	reached, thaw := w.Freeze(1, stripesim.Create)
	ctx, hangUp := context.WithCancel(t.Context())
	var sending sync.WaitGroup
	sending.Go(func() { s.send(ctx, "POST", "/v1/charges", "o1", chargeBody("cus_a", "1200")) })
	reached()
	hangUp()
	sending.Wait()
	thaw()
	w.Await("the payment", func() bool { return w.Value(`SELECT state FROM invoices`) == "paid" })
	s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")).want(200, "state=paid", "repeated=true")

	w.AtRequest(1, stripesim.Confirm, func() { _ = s.process.Process.Kill() })
	if answer := s.post("/v1/charges", "o2", chargeBody("cus_a", "700")); answer.status != 0 {
		t.Fatalf("a killed server answered %s", answer.body)
	}
	w.LapseLeases()
	serveAPI(w, "next").post("/v1/charges", "o2", chargeBody("cus_a", "700")).want(200, "state=paid")
	wantCharged(w, 1200, 700)
}

func TestAPIRequestsSentAgainAfterARestoreHaveOneEffect(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.OK("run")
	backup := w.Backup()
	sendAll := func(s *apiServer) []apiAnswer {
		return []apiAnswer{
			s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")),
			s.post("/v1/subscriptions", "s1", signUpBody("a", collectByCard+`, "bill_past": true`)),
			s.post("/v1/invoices/a:2027-03-01/refund", "r1", `{"amount_minor": 100}`),
		}
	}
	s := serveAPI(w, "shop")
	for _, answer := range sendAll(s) {
		answer.want(200)
	}
	s.stop()

	w.At("2027-03-03") // Stripe has forgotten its keys
	w.Restore(backup)
	s = serveAPI(w, "shop")
	for _, answer := range sendAll(s) {
		answer.want(503, "code=halted")
	}
	w.OK("resume", "--restored", "--keep-token", "shop")
	for _, answer := range sendAll(s) {
		answer.want(200)
	}
	s.post("/v1/charges", "o1", chargeBody("cus_a", "1300")).want(409)
	w.OK("run")
	wantCharged(w, 1200, 3100)
	w.WantRefunds("a 2027-03-01 100 succeeded")
}

func TestAPIChargeObeysHaltCapAndGuard(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	s := serveAPI(w, "shop", "--daily-cap", "usd=50")
	w.OK("halt", "--reason", "audit")
	s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")).
		want(503, "code=halted", "invoice.state=open", "detail~is issued")
	s.post("/v1/subscriptions", "s1", signUpBody("a", collectByCard)).want(503, "code=halted", "subscription.id=a")
	wantCharged(w)

	w.OK("resume")
	s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")).want(200, "state=paid")
	s.post("/v1/subscriptions", "s1", signUpBody("a", collectByCard)).want(200, "invoices.0.state=paid")
	s.post("/v1/charges", "o2", chargeBody("cus_b", "1000")).want(503, "code=daily_cap", "invoice.due_minor=1000")
	s.post("/v1/charges", "o3", chargeBody("cus_c", "6000")).want(200, "state=open", "hold.reason=amount")
	wantCharged(w, 1200, 3100)
}

func TestAPIOutagesAndWrongKeysAreNotTheCallersFault(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	s := serveAPI(w, "shop")
	w.Sim.RevokeKey(billertest.Key)
	s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")).want(503, "code=misconfigured", "invoice=")
	w.Sim.RestoreKey(billertest.Key)

	w.Exec(`ALTER TABLE tokens RENAME TO away`)
	s.get("/v1/events").want(503, "code=unavailable")
	w.Exec(`ALTER TABLE away RENAME TO tokens`)
	s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")).want(200, "state=paid")
	s.stop()
}

func TestAPIShedsChargesAndStillAnswersReads(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	s := serveAPI(w, "shop")
	reached, thaw := w.Freeze(1, stripesim.Create)
	var shed, paid atomic.Int64
	var sending sync.WaitGroup
	for i := range 80 {
		sending.Go(func() {
			answer := s.post("/v1/charges", "o1", chargeBody("cus_"+strconv.Itoa(i), "100"))
			if answer.status == 200 {
				paid.Add(1)
				return
			}
			answer.want(429, "code=overloaded")
			shed.Add(1)
		})
	}
	reached()
	w.Await("the overload", func() bool { return shed.Load() >= 16 })
	s.get("/v1/subscriptions/a/entitlement").want(200)
	s.get("/v1/subscriptions/a").want(200)
	s.post("/v1/subscriptions/a/pause", "p1", "").want(200)
	w.WantValue("true", `SELECT count(*) <= 29 FROM pg_stat_activity WHERE datname = current_database()`)
	thaw()
	sending.Wait()
	w.WantSettled(int(paid.Load()))
}

func TestAPIDrainsOnSIGTERM(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	s := serveAPI(w, "shop")
	reached, thaw := w.Freeze(1, stripesim.Create)
	var sending sync.WaitGroup
	sending.Go(func() { s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")).want(200, "state=paid") })
	reached()
	w.Must(s.process.Process.Signal(syscall.SIGTERM))
	w.Await("the port to close", func() bool { return s.get("/healthz").status == 0 })
	thaw()
	sending.Wait()
	s.process.Wait().WantCode(0)
	wantCharged(w, 1200)
}

func TestAPIRepeatedSignUpHasTheSubscriptionAsItStands(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	s := serveAPI(w, "shop")
	body := signUpBody("a", `"payment_method": "pm_card"`)
	s.post("/v1/subscriptions", "s1", body).want(200, "status=active")
	s.post("/v1/subscriptions/a/cancel", "c1", "").want(200)
	s.post("/v1/subscriptions", "s1", body).want(200, "repeated=true", "status=canceled")
}
