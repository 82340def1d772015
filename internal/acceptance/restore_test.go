package acceptance

import (
	"bytes"
	"fmt"
	"os/exec"
	"sync"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// postgresClient is the path of pg_dump or psql, which a PostgreSQL that the tests fetched may lack.
func postgresClient(w *billertest.World, name string) string {
	path, err := w.Server.Program(name)
	if err != nil {
		billertest.Lacks(w.T, name, "postgresql")
	}
	return path
}

func restoreDump(w *billertest.World, dump []byte) {
	w.T.Helper()
	useEmptyDatabase(w)
	psql := exec.Command(postgresClient(w, "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--single-transaction", w.Server.URL(w.Database))
	psql.Stdin = bytes.NewReader(dump)
	if output, err := psql.CombinedOutput(); err != nil {
		w.T.Fatalf("restore the dump: %v\n%s", err, output)
	}
}

func useEmptyDatabase(w *billertest.World) {
	database, err := w.Server.CreateDatabase(w.T.Context(), "")
	w.Must(err)
	w.Use(database)
}

// wantHaltForLostRows runs biller on a ledger that has lost payments, and then resumes billing.
func wantHaltForLostRows(w *billertest.World) {
	w.T.Helper()
	posts := w.Posts()
	w.Exit(3, "run").Says("has lost rows", "will not be charged again", "Cancellations", "biller resume")
	w.Exit(3, "run").Says("has lost rows")
	if sent := w.Posts() - posts; sent != 0 {
		w.T.Fatalf("%d requests were sent before an operator had looked", sent)
	}
	reconcileAndResume(w)
}

// reconcileAndResume ends the halt that follows a restore, whatever exceptions are open.
func reconcileAndResume(w *billertest.World) {
	w.T.Helper()
	w.Start("reconcile").Wait()
	w.OK("resume").Says("goes on")
}

func TestDumpTakenAtAnyPointOfARunChargesNobodyTwice(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(3)
	pgDump, source := postgresClient(w, "pg_dump"), w.Server.URL(w.Database)
	var mu sync.Mutex
	var dumps [][]byte
	w.Wire().OnCommit(func(c billertest.Commit) bool {
		if c.Done {
			mu.Lock()
			defer mu.Unlock()
			dump, err := exec.Command(pgDump, source).Output()
			if dumps = append(dumps, dump); err != nil {
				t.Error("pg_dump:", err)
			}
		}
		return false
	})
	w.OK("run")
	w.Use(w.Database)
	w.At("2027-04-01")
	w.OK("run")
	w.At("2027-04-04")

	mu.Lock()
	defer mu.Unlock()
	if len(dumps) < 6 {
		t.Fatalf("only %d commits were seen", len(dumps))
	}
	for _, dump := range dumps {
		restoreDump(w, dump)
		w.LapseLeases()
		wantHaltForLostRows(w)
		w.OK("run")
		w.WantSettled(6)
		w.WantNobodyDunned()
		w.Check()
	}
	w.At("2027-05-01")
	w.OK("run")
	w.WantSettled(9)
}

func TestThreeDayOldBackupIsAdoptedAndWhatIsNewWaitsForResume(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("daily", "interval=day")
	w.Subscribe("debit", "start=2027-03-02", "currency=eur", "payment_method=pm_sepa")
	w.Subscribe("declined", "start=2027-03-02", "payment_method=pm_InsufficientFunds")
	w.Subscribe("new", "start=2027-03-05")
	w.OK("run")
	backup := w.Backup()
	for range 2 {
		w.Sim.Advance(24 * time.Hour)
		w.OK("run")
	}

	w.At("2027-03-05")
	w.Restore(backup)
	wantHaltForLostRows(w)
	w.WantSettled(3)
	w.WantStates("debit", "pending")
	w.WantStates("declined", "dunning")
	w.WantValue("4", `SELECT count(*) FROM events WHERE type = 'period.adopted'`)

	w.OK("run")
	w.WantSettled(6)
	w.Sim.SetMethod("pm_InsufficientFunds", stripesim.Method{})
	w.At("2027-03-09")
	w.OK("run")
	w.WantSettled(12)
	if intents := len(w.Sim.Intents()); intents != 12 {
		t.Errorf("12 periods have %d intents", intents)
	}
}

func TestOperatorWhoHaltsAfterARestoreIsStillToldOfLostRows(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	backup := w.Backup()
	w.OK("run")
	w.Restore(backup)
	w.OK("halt", "--reason", "restored")
	w.Exit(3, "run").Says("restored")
	w.OK("resume")
	wantHaltForLostRows(w)
	w.OK("run")
	w.WantSettled(1)
}

func TestAdoptedPaymentThatDiffersHoldsItsSubscription(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	for _, id := range []string{"same", "price", "dates"} {
		w.Subscribe(id)
	}
	backup := w.Backup()
	w.Exec(`UPDATE subscriptions SET amount = 9.99 WHERE id = 'price'`)
	w.Exec(`UPDATE subscriptions SET "interval" = 'year' WHERE id = 'dates'`)
	w.OK("run")

	w.At("2027-03-04")
	w.Restore(backup)
	w.Exit(3, "run").Says("biller subscription release price", "$9.99", "biller subscription release dates", "2028-03-01")
	reconcileAndResume(w)
	w.WantValue("dates adopted 2028-03-01, price adopted 2027-04-01",
		`SELECT string_agg(concat_ws(' ', id, hold, billed_through), ', ' ORDER BY id) FROM accounts WHERE hold IS NOT NULL`)
	w.At("2027-04-01")
	w.OK("run")
	w.WantPayments("same 2027-03-01 2999 usd", "same 2027-04-01 2999 usd", "price 2027-03-01 999 usd", "dates 2027-03-01 2999 usd")
	w.WantSettled(4)
}

func TestRestoreInTheMiddleOfDunningKeepsToOneIntent(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]time.Duration{"keys still held": time.Minute, "keys expired": 72 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			for _, id := range []string{"recovered", "failing", "stolen"} {
				w.Subscribe(id)
				w.Sim.SetMethod("pm_"+id, stripesim.Method{DeclineCode: "insufficient_funds"})
			}
			w.OK("run")
			backup := w.Backup()
			w.Sim.SetMethod("pm_recovered", stripesim.Method{})
			w.Sim.SetMethod("pm_stolen", stripesim.Method{DeclineCode: "stolen_card"})
			w.At("2027-03-02")
			w.OK("run")

			w.Sim.Advance(wait)
			w.Restore(backup)
			posts := w.Posts()
			w.Exit(3, "run").Says("another database")
			reconcileAndResume(w)
			w.OK("run")
			w.WantSettled(1)
			w.WantValue("failing 2, recovered 1, stolen 2", `SELECT string_agg(subscription_id || ' ' || declines, ', ' ORDER BY subscription_id) FROM periods`)
			if sent := w.Posts() - posts; sent != 0 {
				t.Errorf("%d retries were made again", sent)
			}

			w.Sim.SetMethod("pm_failing", stripesim.Method{})
			w.Sim.SetMethod("pm_stolen", stripesim.Method{})
			w.At("2027-03-09")
			w.OK("run")
			w.WantPayments("recovered 2027-03-01 2999 usd", "failing 2027-03-01 2999 usd")
			if intents := len(w.Sim.Intents()); intents != 3 {
				t.Errorf("3 periods have %d intents", intents)
			}
		})
	}
}

func TestEmptyLedgerFilledAgainChargesNobodyTwice(t *testing.T) {
	t.Parallel()
	for name, runFirst := range map[string]bool{"filled first": false, "a run comes first": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			empty := w.Backup()
			w.SubscribeMany(150) // more than a page of Stripe's list
			w.OK("run")

			w.At("2027-03-04")
			w.Restore(empty)
			if runFirst {
				wantHaltForLostRows(w)
				w.OK("run")
				w.At("2027-03-05") // the cursor is past the payments now
			}
			w.SubscribeMany(150)
			wantHaltForLostRows(w)
			w.OK("run")
			w.WantSettled(150)
			w.At("2027-04-01")
			w.OK("run")
			w.WantSettled(300)
		})
	}
}

func TestEmptyLedgerFindsPaymentsOlderThanItLooksBack(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	empty := w.Backup()
	fill := func() {
		w.Subscribe("monthly")
		w.Subscribe("yearly", "interval=year")
	}
	fill()
	for month := 3; month <= 6; month++ {
		w.At(fmt.Sprintf("2027-%02d-01", month))
		w.OK("run")
	}

	w.At("2027-06-04")
	w.Restore(empty)
	fill()
	wantHaltForLostRows(w)
	w.OK("run")
	w.WantStates("monthly", "paid", "paid", "paid", "paid")
	w.WantValue("backlog", `SELECT hold FROM accounts WHERE id = 'yearly'`)

	// An operator who takes the year for unbilled lets it through. Its payment is found first.
	w.OK("subscription", "release", "yearly")
	wantHaltForLostRows(w)
	w.OK("run")
	w.WantSettled(5)
}

func TestLostRowsThatAreFoundInMidRunHaltBillingOnlyOnce(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("yearly", "interval=year")
	empty := w.Backup()
	w.OK("run")

	w.At("2027-06-04")
	w.Restore(empty)
	w.OK("run").Says("backlog")
	w.Env["BILLER_MAX_BACKLOG"] = "400d"
	w.Exec(`UPDATE subscriptions SET plan = 'an edit ends the hold'`)
	wantHaltForLostRows(w)
	w.OK("run")
	w.WantSettled(1)
}

func TestPromotedReplicaThatWasBehindChargesNobodyTwice(t *testing.T) {
	t.Parallel()
	// The replica is cut off at one request of a run, and takes over beneath that run at another.
	type point struct {
		n        int
		endpoint stripesim.Endpoint
	}
	for name, c := range map[string]struct{ behind, failover point }{
		"it lacks the run":     {point{1, stripesim.Account}, point{20, stripesim.Confirm}},
		"it lacks the intents": {point{1, stripesim.Create}, point{20, stripesim.Confirm}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.NewAlone(t)
			w.SubscribeMany(300)
			replica, err := w.Server.Replica(t.Context())
			w.Must(err)
			t.Cleanup(func() { w.Check(); w.ExpectDamage = true; _ = replica.Stop() })

			reached, thaw := w.Freeze(c.behind.n, c.behind.endpoint)
			pod := w.Start("run", "--concurrency=4")
			reached()
			w.Must(replica.LeaveBehind(t.Context()))
			reached, thawAgain := w.Freeze(c.failover.n, c.failover.endpoint)
			thaw()
			reached()
			w.Must(replica.TakeOver(t.Context()))
			pod.AwaitLog("gone back in time")
			sent := w.Posts()
			thawAgain()
			pod.Wait().WantCode(1).Says("gone back in time")
			if more := w.Posts() - sent; more != 0 {
				t.Errorf("the run sent %d more requests", more)
			}

			w.Sim.Advance(72 * time.Hour)
			w.LapseLeases()
			wantHaltForLostRows(w)
			w.OK("run")
			w.WantSettled(300)
			w.WantNobodyDunned()
		})
	}
}
