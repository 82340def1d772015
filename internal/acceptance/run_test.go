package acceptance

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/stripesim"
	"biller/job"
)

func TestSecondRunChargesNothing(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.Subscribe("later", "start=2027-03-02")
	w.OK("run").Says("$29.99")
	w.OK("run")
	w.WantPayments("a 2027-03-01 2999 usd")
	w.WantSettled(1)
	if posts := len(w.Sim.Requests(stripesim.Create, stripesim.Confirm)); posts != 2 {
		t.Errorf("%d requests for one charge, want a create and a confirm", posts)
	}
}

func TestTwoLikeSubscriptionsOfOneCustomerAreBothCharged(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "customer=cus_1", "payment_method=")
	w.Subscribe("b", "customer=cus_1", "payment_method=")
	w.OK("run")
	w.WantPayments("a 2027-03-01 2999 usd", "b 2027-03-01 2999 usd")
}

func TestRetriesRepeatTheKeyAndTheBody(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault    stripesim.Fault
		failures int
	}{
		"503":     {stripesim.ExecuteThen(http.StatusServiceUnavailable), 3},
		"timeout": {stripesim.Hang(), 1},
	} {
		for _, endpoint := range []stripesim.Endpoint{stripesim.Create, stripesim.Confirm} {
			t.Run(name+" on "+string(endpoint), func(t *testing.T) {
				t.Parallel()
				w := billertest.New(t)
				w.Subscribe("a")
				w.Sim.SetFault(stripesim.FirstN(c.failures, endpoint, c.fault))
				// The timeout is long enough that only a request which hangs can meet it.
				w.OK("run", "--attempts=4", "--request-timeout=10s")
				w.WantPayments("a 2027-03-01 2999 usd")
				w.WantSettled(1)
				wantRepeats(t, w.Sim.Requests(endpoint), c.failures+1)
			})
		}
	}
}

func wantRepeats(t *testing.T, requests []stripesim.Request, n int) {
	t.Helper()
	if len(requests) != n {
		t.Fatalf("%d tries, want %d", len(requests), n)
	}
	for _, r := range requests {
		if r.Key == "" || r.Key != requests[0].Key || r.Body != requests[0].Body {
			t.Errorf("a retry sent %s %s after %s %s", r.Key, r.Body, requests[0].Key, requests[0].Body)
		}
	}
}

func TestConfiguredTriesAreMadeAndTheOutcomeStaysUnknown(t *testing.T) {
	t.Parallel()
	for _, attempts := range []int{1, 3} {
		w := billertest.New(t)
		w.Subscribe("a")
		w.Env["BILLER_ATTEMPTS"] = fmt.Sprint(attempts)
		w.Sim.SetFault(stripesim.FirstN(100, stripesim.Confirm, stripesim.Refuse(http.StatusServiceUnavailable)))
		w.Exit(1, "run").Says("unknown")
		wantRepeats(t, w.Sim.Requests(stripesim.Confirm), attempts)
		w.WantStates("a", "unknown")

		w.Sim.SetFault(nil)
		w.Exec(`UPDATE subscriptions SET amount = 50, payment_method = 'pm_other'`)
		w.OK("run")
		wantRepeats(t, w.Sim.Requests(stripesim.Confirm), attempts+1)
		w.WantPayments("a 2027-03-01 2999 usd")
	}
}

func TestRepeatedDeliveryChargesOnce(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]stripesim.Fault{"twice at once": stripesim.DeliverTwice(), "under a new key": stripesim.RepeatUnderNewKey()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.SubscribeMany(10)
			w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
				if r.Method == http.MethodPost {
					return fault
				}
				return stripesim.Fault{}
			})
			w.OK("run")
			w.WantSettled(10)
			w.At("2027-04-01")
			w.OK("run")
			w.WantSettled(20)
		})
	}
}

func TestFourProcessesAtOnceChargeEachOnce(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(2000)
	var pods []*billertest.Process
	for range 4 {
		pods = append(pods, w.Start("run", "--json"))
	}
	paid := 0
	for _, pod := range pods {
		var summary job.Summary
		pod.Wait().WantCode(0).JSON(&summary)
		paid += summary.Paid.Count
	}
	w.WantSettled(2000)
	if confirms := len(w.Sim.Requests(stripesim.Confirm)); paid != 2000 || confirms != 2000 {
		t.Errorf("the pods report %d paid after %d confirms, want 2000 of each", paid, confirms)
	}
}

func TestSchedulerChargesTheNextPeriodUnderNewKeys(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "interval=day")
	billertest.Binary(t)
	w.At("2027-03-01T23:59:55Z")
	scheduler := w.Start("run", "--schedule", "@every 1s")
	w.Await("the second payment", func() bool {
		_, log := scheduler.Output()
		return len(w.Sim.Payments()) == 2 && strings.Contains(log[strings.LastIndex(log, `"planned"`)+1:], "next run")
	})
	w.Must(scheduler.Process.Signal(syscall.SIGTERM))
	scheduler.Wait()

	w.WantPayments("a 2027-03-01 2999 usd", "a 2027-03-02 2999 usd")
	keys := map[string]bool{}
	for _, r := range w.Sim.Requests(stripesim.Create, stripesim.Confirm) {
		keys[r.Key] = true
	}
	if len(keys) != 4 {
		t.Errorf("two periods used %d keys, want 4", len(keys))
	}
}

func TestEveryCurrencyIsSentInStripesUnits(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	var want []string
	for _, c := range money.Currencies() {
		w.Subscribe(string(c), "amount=2000", "currency="+c.Code())
		wire := "200000"
		if slices.Contains(strings.Fields("bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf"), string(c)) {
			wire = "2000"
		} else if slices.Contains(strings.Fields("bhd jod kwd omr tnd"), string(c)) {
			wire = "2000000"
		}
		want = append(want, fmt.Sprintf("%s 2027-03-01 %s %s", c, wire, c))
	}
	w.OK("run").Says("¥2,000", "ISK 2,000", "KWD 2,000.000")
	w.WantPayments(want...)
}

func TestOutageIsCaughtUpInOrderWithTheAnchorUnmoved(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("day", "interval=day")
	w.Subscribe("week", "interval=week", "start=2027-02-25")
	w.Subscribe("year", "interval=year", "start=2026-03-03", "next_billing_date=2027-03-03")
	w.OK("run")
	w.At("2027-03-04")
	w.OK("run")
	w.WantPayments("day 2027-03-01 2999 usd", "day 2027-03-02 2999 usd", "day 2027-03-03 2999 usd", "day 2027-03-04 2999 usd",
		"week 2027-02-25 2999 usd", "week 2027-03-04 2999 usd", "year 2027-03-03 2999 usd")
	last := ""
	for _, p := range w.Sim.Payments() {
		if p.Subscription() == "day" {
			if p.PeriodStart() < last {
				t.Errorf("%s was charged after %s", p.PeriodStart(), last)
			}
			last = p.PeriodStart()
		}
	}
}

func TestPeriodBeginsAtMidnightInItsOwnZone(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("tokyo", "timezone=Asia/Tokyo", "start=2027-03-02")
	w.At("2027-03-01T13:00:00Z")
	for hour := 13; hour < 27; hour++ {
		w.OK("run")
		if got, want := len(w.Sim.Payments()), min(1, max(0, hour-14)); got != want {
			t.Fatalf("%d payments at %s, want %d", got, w.Sim.Now(), want)
		}
		w.Sim.Advance(time.Hour)
	}
}

func TestDryRunPrintsThePlanAndTouchesNothing(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "quantity=3", "discount_percent=10")
	w.Subscribe("b", "currency=jpy", "amount=2000")
	w.Subscribe("old", "start=2026-12-01")
	w.Exec(`ALTER DATABASE ` + w.Database + ` SET default_transaction_read_only = on`)
	delete(w.Env, "STRIPE_API_KEY")

	w.OK("run", "--dry-run").Says("2 periods: ¥2,000 + $80.97", "backlog", "4 periods: $119.96")
	var plan billing.Plan
	w.OK("run", "--dry-run", "--format=json").JSON(&plan)
	if runs := w.Value(`SELECT count(*) FROM runs`); runs != "0" || w.Sim.Stats().Total != 0 {
		t.Errorf("a dry run left %s runs and made %d requests", runs, w.Sim.Stats().Total)
	}

	w.Exec(`ALTER DATABASE ` + w.Database + ` RESET default_transaction_read_only`)
	w.Env["STRIPE_API_KEY"] = billertest.Key
	var summary job.Summary
	w.OK("run", "--json").JSON(&summary)
	if summary.Paid.Amounts.String() != plan.Send.Amounts.String() || summary.Held != plan.Held[billing.HoldBacklog] {
		t.Errorf("the run did %+v, after the plan %+v", summary, plan)
	}
	w.WantPayments("a 2027-03-01 8097 usd", "b 2027-03-01 2000 jpy")
}

func TestAdHocRunsKeepToTheirScopeAndAreRecorded(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.Subscribe("b")
	w.Subscribe("c")
	w.Subscribe("oldest", "start=2027-02-27", "interval=day")
	w.Env["BILLER_SCHEDULE"] = "0 0 1 1 *"

	w.OK("run", "--once", "--subscription", "b", "--reason", "the customer asked", "--author", "on-call")
	w.WantPayments("b 2027-03-01 2999 usd")
	if got := w.Value(`SELECT concat_ws('|', author, reason, scope, outcome) FROM runs`); got != "on-call|the customer asked|--subscription b|done" {
		t.Errorf("the run is recorded as %q", got)
	}
	w.OK("run", "--once", "--customer", "cus_c")
	w.OK("run", "--once", "--limit", "1")
	w.WantPayments("b 2027-03-01 2999 usd", "c 2027-03-01 2999 usd", "oldest 2027-02-27 2999 usd")

	w.Exit(2, "run", "--once", "--subscription", "nobody").Says(`no subscription "nobody"`)
	w.Exit(2, "run", "--once", "--subscription", "")
	w.Exit(2, "run", "--once", "--limit", "0")
	w.WantSettled(3)
}

func TestLimitIsMetExactly(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(5, "start=2027-02-27", "interval=day")
	w.Subscribe("large", "start=2027-02-27", "interval=day", "amount=900")
	w.OK("run", "--limit", "7")
	w.WantSettled(7)
	w.OK("run", "--limit", "4")
	w.WantSettled(11)
}

func TestWrongSettingsExit2AndSendNothing(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	good := w.Env
	for _, c := range []struct{ env, args, says string }{
		{"DATABASE_URL=", "", "DATABASE_URL"},
		{"DATABASE_URL=postgres://u:sk_test_billertest0123456789%zz@h/d", "", "percent-encoded"},
		{"DATABASE_URL=" + w.Server.URL("absent"), "", "does not exist"},
		{"DATABASE_URL=" + w.Server.URL("postgres"), "", "biller migrate"},
		{"STRIPE_API_KEY=", "", "STRIPE_API_KEY"},
		{"STRIPE_API_KEY=pk_test_0123", "", "publishable"},
		{"STRIPE_API_KEY=sk_live_0123", "--daily-cap=none", "rehearsals"},
		{"STRIPE_API_KEY=sk_live_0123", "--clock=", "daily cap"},
		{"STRIPE_API_BASE=ftp://127.0.0.1", "", "not a URL"},
		{"BILLER_ATTEMPTS=many", "", "BILLER_ATTEMPTS"},
		{"BILLER_RATE=-1", "", "--rate"},
		{"BILLER_DAILY_CAP=usd=50,000", "", "thousands"},
		{"BILLER_TIMEZONE=Mars/Olympus", "", "--timezone"},
		{"BILLER_SCHEDULE=0 0 30 2 *", "", "never fires"},
		{"BILLER_SCHEDULE=CRON_TZ=UTC", "", "not a cron expression"},
		{"UNUSED=", "--no-such-flag", "unknown flag"},
	} {
		name, value, _ := strings.Cut(c.env, "=")
		w.Env = map[string]string{name: value}
		for k, v := range good {
			if k != name {
				w.Env[k] = v
			}
		}
		w.Exit(2, append([]string{"run"}, strings.Fields(c.args)...)...).Says(c.says)
	}
	if n := w.Sim.Stats().Total; n != 0 {
		t.Errorf("%d requests reached Stripe", n)
	}
}

func TestMigrateIsSafeToRaceAndKeepsItsNamespace(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	empty, err := w.Server.CreateDatabase(t.Context(), "")
	w.Must(err)
	w.Use(empty)
	var pods []*billertest.Process
	for range 4 {
		pods = append(pods, w.Start("migrate", "--namespace", "eu"))
	}
	for _, pod := range pods {
		pod.Wait().WantCode(0)
	}
	w.OK("migrate").Says("up to date")
	w.Exit(2, "migrate", "--namespace", "us").Says("never changes")

	w.Subscribe("a")
	w.OK("run")
	if got := w.Sim.Payments()[0].Metadata["biller_namespace"]; got != "eu" {
		t.Errorf("the payment is in the namespace %q", got)
	}

	w.Exec(`INSERT INTO biller_migrations (version_id, is_applied) VALUES (99, true)`)
	w.Exit(2, "run").Says("newer biller")
	w.Exit(2, "migrate").Says("newer biller")
	w.Exec(`DELETE FROM biller_migrations WHERE version_id = 99`)
}
