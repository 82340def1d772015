package acceptance

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// billThroughTrouble takes a book through overlapping pods, a crash, a halt and a lost ledger.
// connect puts the proxy back in the way after the world has changed its database.
func billThroughTrouble(w *billertest.World, today string, connect func()) {
	w.SubscribeMany(400, "start="+today)
	w.Exec(`UPDATE subscriptions SET amount = 10 + right(id, 3)::int, payment_method = nullif(payment_method, 'pm_sub_00007')`)
	w.Subscribe("declined", "start="+today, "payment_method=pm_chargeDeclined")
	backup := w.Backup()

	w.CrashRun(30, stripesim.Confirm)
	w.OK("halt")
	w.Exit(3, "run")
	w.OK("resume")

	for _, pod := range []*billertest.Process{w.Start("run"), w.Start("run"), w.Start("run")} {
		pod.Wait().WantCode(0)
	}
	w.OK("run", "--dry-run")
	w.WantSettled(400)
	for _, p := range w.Sim.Payments() {
		if number, _ := strconv.Atoi(strings.TrimPrefix(p.Subscription(), "sub_")); p.Amount != int64(10+number)*100 || p.Customer != "cus_"+p.Subscription() {
			w.T.Fatalf("%s paid %d for %s", p.Customer, p.Amount, p.Subscription())
		}
	}
	w.WantValue("dunning 1", `SELECT state || ' ' || declines FROM periods WHERE subscription_id = 'declined'`)
	w.Check()

	w.Restore(backup)
	connect()
	wantHaltForLostRows(w)
	w.OK("run")
	w.WantSettled(400)
	if attempts := len(w.Sim.Attempts()); attempts != 401 {
		w.T.Errorf("banks were asked %d times for 401 periods", attempts)
	}
}

func TestBillingThroughPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	useEmptyDatabase(w)
	w.ExpectDamage = true // until there is a schema to check
	w.PgBouncer()
	for _, pod := range []*billertest.Process{w.Start("migrate"), w.Start("migrate"), w.Start("migrate"), w.Start("migrate")} {
		pod.Wait().WantCode(0)
	}
	w.ExpectDamage = false
	billThroughTrouble(w, "2027-03-01", w.PgBouncer)
}

func TestBillingThroughAnNginxThatRepeatsPosts(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]stripesim.Fault{"lost replies": stripesim.LoseReply(), "503s": stripesim.ExecuteThen(http.StatusServiceUnavailable)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Nginx("")
			today := w.GoLive(billertest.ProxyKey)
			w.Exit(2, "run").Says("daily cap")
			w.Env["BILLER_DAILY_CAP"] = "usd=100000"
			w.Env["BILLER_ATTEMPTS"] = "1" // so every repeat is nginx's
			w.FailEachKey(fault)
			billThroughTrouble(w, today, func() {})
			if replayed := w.Sim.Stats().Replayed; replayed < 400 {
				t.Errorf("nginx repeated only %d requests", replayed)
			}
		})
	}
}

func proxyRefusesForEver(t *testing.T) {
	w := billertest.New(t)
	direct := w.Env["STRIPE_API_BASE"]
	w.Nginx(`location ~ /confirm$ { return 429 "the spend cap is reached"; }`)
	w.SubscribeMany(300, "start="+w.GoLive(billertest.ProxyKey))
	w.Env["BILLER_DAILY_CAP"] = "usd=10000"
	w.Exit(1, "run", "--rate=25").Says("50 requests in a row", "HTTP 429")
	w.WantPayments()
	w.WantNobodyDunned()

	w.OK("run", "--stripe-api-base", direct)
	w.WantSettled(300)
}
