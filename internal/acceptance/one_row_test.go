package acceptance

import (
	"database/sql"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
	"biller/internal/view"
	"biller/job"
	"biller/ledger"
)

func TestCurrencyWithoutACapWaitsAlone(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	today := w.GoLive("sk_live_0123456789")
	w.SubscribeMany(100, "start="+today)
	w.Subscribe("canadian", "start="+today, "currency=cad")
	w.Env["BILLER_DAILY_CAP"] = "usd=5000"

	w.Exit(3, "run", "--limit=1") // the row that waits takes no place in the plan
	w.WantSettled(1)
	var summary job.Summary
	w.Exit(3, "run", "--json").Says("--daily-cap has no amount for CAD", "canadian").JSON(&summary)
	w.WantSettled(100)
	if summary.Uncapped != 1 {
		t.Errorf("%d subscriptions are reported as waiting for a cap, want 1", summary.Uncapped)
	}
	w.OK("run", "--dry-run").Says("would charge 0", "CAD 29.99")
	w.Exit(3, "run")

	w.OK("run", "--daily-cap=usd=5000,cad=100")
	w.WantSettled(101)
}

func TestPaymentOverTheDailyCapIsHeldUntilThePriceOrTheCapChanges(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("small", "amount=10")
	w.Subscribe("mistyped", "amount=2999")
	w.Subscribe("large", "amount=1500")
	w.Env["BILLER_DAILY_CAP"] = "usd=1000"
	w.OK("run", "--dry-run").Says("2 subscriptions would be held")
	w.OK("run").Says("$1,500.00 is more than the daily cap of $1,000.00", "raise --daily-cap", "release large")
	w.WantPayments("small 2027-03-01 1000 usd")

	w.At("2027-03-02")
	w.OK("subscription", "change", "mistyped", "--amount=29.99")
	w.OK("subscription", "release", "large") // which does not lift the cap
	w.OK("run", "--dry-run").Says("1 subscription would be held")
	w.OK("run").Says("more than the daily cap")
	w.WantPayments("small 2027-03-01 1000 usd", "mistyped 2027-03-01 2999 usd")

	w.OK("subscription", "release", "large")
	w.OK("run", "--daily-cap=usd=2000")
	w.WantPayments("small 2027-03-01 1000 usd", "mistyped 2027-03-01 2999 usd", "large 2027-03-01 150000 usd")
}

func TestDailyCapOfZeroHoldsNobody(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.Exit(3, "run", "--daily-cap=usd=0")
	w.WantPayments()
	w.OK("run")
	w.WantSettled(1)
}

// declineSixInTen edits every row, since edited rows go first and the declines are to be spread evenly.
const declineSixInTen = `
	UPDATE subscriptions
	SET payment_method = CASE WHEN right(id, 1) < '6' THEN 'pm_chargeDeclined' ELSE 'pm_good' END`

func TestFirstPaymentsOfNewSubscriptionsAreNoStorm(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(400, "start=2027-02-15", "trial_end=2027-03-01")
	w.Exec(declineSixInTen)
	w.OK("run")
	w.WantSettled(160)

	// Their renewals count like any other.
	w.Exec(`UPDATE subscriptions SET payment_method = 'pm_chargeDeclined'`)
	w.At("2027-04-01")
	w.Exit(3, "run").Says("first attempts were declined")
}

func TestDeclineStormThresholdIsASetting(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(400, "start=2027-02-01", "next_billing_date=2027-03-01")
	w.Exec(declineSixInTen)
	w.Exit(2, "run", "--decline-storm=0").Says("from 1 to 100")
	w.Exit(3, "run", "--decline-storm=10", "--limit=50").Says("over 10% of the last 200")
	w.OK("resume")
	w.OK("run", "--decline-storm=90")
	w.WantSettled(160)
}

func TestDecadesOfPausedDaysAreOneRowEach(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(30, "interval=day", "start=1970-01-01", "status=paused")
	w.Subscribe("never_paused", "interval=day", "start=1970-01-01")
	w.Subscribe("a")
	w.OK("run").Says("backlog")
	w.WantPayments("a 2027-03-01 2999 usd")
	w.WantValue("31", `SELECT count(*) FROM service_periods`)
}

// holdRow leaves a transaction of the application's open, after one statement.
func holdRow(w *billertest.World, statement string) *sql.Tx {
	tx, err := w.DB.BeginTx(w.T.Context(), nil)
	w.Must(err)
	_, err = tx.Exec(statement)
	w.Must(err)
	return tx
}

// These sit out the time for which a run waits for a locked subscription.
func TestSubscriptionThatTheApplicationHasLockedWaitsAlone(t *testing.T) {
	t.Parallel()
	const edit = `UPDATE subscriptions SET plan = 'Pro' WHERE id = 'sub_00001'`
	lockInMidRun := func(w *billertest.World) (*billertest.Process, *sql.Tx) {
		w.SubscribeMany(30)
		reached, thaw := w.Freeze(1, stripesim.Create)
		pod := w.Start("run")
		reached()
		tx := holdRow(w, edit)
		thaw()
		return pod, tx
	}
	wantOnlyOneLeft := func(w *billertest.World, pod *billertest.Process, tx *sql.Tx, paid int) {
		pod.Wait().WantCode(1).Says("1 subscriptions could not be finished", "locked", "sub_00001")
		w.WantSettled(paid)
		w.Must(tx.Rollback())
		w.OK("run")
		w.WantSettled(paid + 1)
	}
	billertest.SideBySide(t, map[string]func(*testing.T){
		"before the run": func(t *testing.T) {
			w := billertest.New(t)
			w.SubscribeMany(30)
			tx := holdRow(w, edit)
			wantOnlyOneLeft(w, w.Start("run"), tx, 29)
		},
		"in mid-run": func(t *testing.T) {
			w := billertest.New(t)
			pod, tx := lockInMidRun(w)
			wantOnlyOneLeft(w, pod, tx, 29)
		},
		"and gives up while the run lasts": func(t *testing.T) {
			w := billertest.New(t)
			pod, tx := lockInMidRun(w)
			w.Await("the others to be charged", func() bool { return len(w.Sim.Payments()) == 29 })
			w.Must(tx.Rollback())
			pod.Wait().WantCode(0)
			w.WantSettled(30)
		},
		"on the day of a scheduled change": func(t *testing.T) {
			w := billertest.New(t)
			w.SubscribeMany(30)
			w.OK("run")
			w.OK("subscription", "change", "sub_00001", "--amount=40", "--at=2027-04-01")
			w.At("2027-04-01")
			tx := holdRow(w, `SELECT FROM subscriptions WHERE id = 'sub_00001' FOR UPDATE`)
			wantOnlyOneLeft(w, w.Start("run"), tx, 59)
		},
	})
}

func TestSubscriptionThatAnotherPodPaidMeanwhileIsNotReportedAsLocked(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.Subscribe("b")
	var creates atomic.Int64
	answer := []chan struct{}{make(chan struct{}), make(chan struct{})}
	w.Sim.SetAfter(func(r stripesim.Request) {
		if r.Endpoint == stripesim.Create {
			select {
			case <-answer[min(creates.Add(1), 2)-1]:
			case <-t.Context().Done():
			}
		}
	})
	first := w.Start("run", "--subscription=a", "--request-timeout=5m")
	w.Await("the first pod to charge a", func() bool { return creates.Load() == 1 })
	tx := holdRow(w, `UPDATE subscriptions SET plan = 'Pro' WHERE id = 'b'`)
	second := w.Start("run", "--request-timeout=5m")
	second.AwaitLog("waiting for subscriptions")
	w.Must(tx.Rollback())
	w.Await("the second pod to charge b", func() bool { return creates.Load() == 2 })

	time.Sleep(ledger.LeaseTerm + 4*time.Second) // as long as it waits for a
	close(answer[0])
	first.Wait().WantCode(0)
	close(answer[1])
	second.Wait().WantCode(0)
	w.WantSettled(2)
}

func TestRowThatTheDatabaseRefusesFailsAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		refused string
		paid    int
	}{
		"its invoice": {"true", 99},
		"its intent":  {"intent_id IS NOT NULL", 99},
		"its payment": {"state = 'paid'", 100},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.SubscribeMany(100)
			const refuse = `ALTER TABLE invoices ADD CONSTRAINT odd CHECK (NOT (account_id = 'sub_00042' AND %s))`
			w.Exec(fmt.Sprintf(refuse, c.refused))
			for range 2 {
				w.Exit(3, "run").Says("sub_00042", "violates check constraint")
				w.WantWrittenDown()
				if paid := len(w.Sim.Payments()); paid != c.paid {
					t.Fatalf("%d payments, want %d", paid, c.paid)
				}
			}
			w.Exec(`ALTER TABLE invoices DROP CONSTRAINT odd`)
			w.OK("run")
			w.WantSettled(100)
		})
	}
}

func TestRowOnWhichTheRulesPanicFailsAlone(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(20)
	w.Exec(`UPDATE accounts SET adjusted = true, earlier_marks = 'damaged' WHERE id = 'sub_00007'`)
	w.OK("run", "--dry-run").Says("would charge 19", "sub_00007", "panic")
	w.Exit(3, "run").Says("sub_00007", "panic")
	w.WantSettled(19)
	w.Exec(`UPDATE accounts SET earlier_marks = NULL`)
	w.OK("run")
	w.WantSettled(20)
}

func TestRowThatCannotBeLoadedFailsAlone(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]string{
		"Go cannot read it":         `next_poll_at = 'infinity'`,
		"PostgreSQL cannot cast it": `resumed_at = '{infinity}'`,
		"it has no place in line":   `due_at = '-infinity'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.SubscribeMany(20)
			w.Exec(`UPDATE accounts SET ` + damage + ` WHERE id = 'sub_00007'`)
			w.OK("run", "--dry-run").Says("would charge 19")
			w.Start("run", "--limit=10").Wait()
			w.WantSettled(10)
			w.Exit(3, "run").Says("sub_00007", "set aside")
			w.WantSettled(19)
			w.Exec(`UPDATE accounts SET next_poll_at = NULL, resumed_at = NULL, due_at = 'epoch'`)
			w.OK("run")
			w.WantSettled(20)
		})
	}
}

// plantPeriod makes an intent with biller's metadata, for a period that ends on 1 April.
func plantPeriod(w *billertest.World, subscription, start string, unconfirmed bool) {
	w.Sim.Plant(stripesim.Planted{
		Amount: 2999, Customer: "cus_a", Description: "nul\x00", Unconfirmed: unconfirmed,
		Metadata: map[string]string{
			"biller_namespace": "biller", "biller_subscription": subscription,
			"biller_period_start": start, "biller_period_end": "2027-04-01",
		},
	})
}

func TestNULInAnIntentsMetadataStopsNobody(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(3)
	plantPeriod(w, "no\x00body", "2027-03-01", true)
	w.OK("run")
	w.WantSettled(3)
	w.OK("reconcile")
}

func TestLostPaymentWithANULInItsMetadataIsAdopted(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	plantPeriod(w, "a\x00", "2027-03-01", false)
	play(w, "biller reconcile", "biller resume", "2027-03-02")
	wantTries(w, 1)
	w.WantStates("a", "paid")
}

func TestIntentOfTheYear0HaltsOnlyUntilSomeoneHasLooked(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	plantPeriod(w, "a", "0000-03-01", true)
	w.Exit(3, "run").Says("cannot read")
	play(w, "biller resume", "2027-03-01")
	w.WantSettled(1)
}

func TestOddTextFromStripeStopsNobody(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(10)
	w.Sim.SetMethod("pm_sub_00003", stripesim.Method{DeclineCode: "nul\x00 and \xff"})
	w.OK("run")
	w.WantSettled(9)
	w.WantStates("sub_00003", "dunning")
}

func TestOneOffChargeOverTheDailyCapIsHeld(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	var held view.Invoice
	w.OK(charge("cus_a", "r", "--daily-cap=usd=100", "--json")...).Says("more than the daily cap").JSON(&held)
	w.OK("run")
	w.WantPayments()
	w.OK("invoice", "release", held.ID)
	w.OK("run", "--daily-cap=usd=200")
	w.WantSettled(1)
}
