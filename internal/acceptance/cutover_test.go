package acceptance

import (
	"slices"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// migrated adds a subscription that another system has billed up to 1 March.
func migrated(w *billertest.World, id string, changes ...string) {
	w.Subscribe(id, append([]string{"start=2026-01-01", "next_billing_date=2027-03-01"}, changes...)...)
}

// oldSystemCharges makes a payment that is not biller's, some hours from now.
func oldSystemCharges(w *billertest.World, customer string, amount int64, hours int) stripesim.Intent {
	at := w.Sim.Now().Add(time.Duration(hours) * time.Hour)
	return w.Sim.Plant(stripesim.Planted{Customer: customer, Amount: amount, Time: at})
}

// wantCollected compares the payments that biller made.
func wantCollected(w *billertest.World, want string) {
	w.T.Helper()
	var got []string
	for _, in := range w.Sim.Intents() {
		if id := in.Metadata["biller_subscription"]; id != "" && in.Status == stripesim.Succeeded {
			got = append(got, id+" "+in.Metadata["biller_period_start"])
		}
	}
	slices.Sort(got)
	if strings.Join(got, ", ") != want {
		w.T.Errorf("biller collected %q, want %q", got, want)
	}
}

func TestPeriodThatTheOldSystemHasJustChargedIsHeld(t *testing.T) {
	t.Parallel()
	for name, denied := range map[string][]stripesim.Endpoint{
		"with the documented key":              nil,
		"with a key that may not read charges": {stripesim.Charges},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Sim.Deny(billertest.Key, denied...)
			for _, id := range []string{"paid", "coincidence", "shop", "last_month"} {
				migrated(w, id)
			}
			oldSystemCharges(w, "cus_paid", 2999, -5)
			oldSystemCharges(w, "cus_coincidence", 2999, -50)
			oldSystemCharges(w, "cus_shop", 1250, -5)
			oldSystemCharges(w, "cus_last_month", 2999, -28*24)
			w.OK("run")
			wantCollected(w, "last_month 2027-03-01, shop 2027-03-01")

			play(w, "mark-paid paid", "release paid", "release coincidence", "2027-03-02")
			wantCollected(w, "coincidence 2027-03-01, last_month 2027-03-01, shop 2027-03-01")
			if denied == nil {
				w.OK("reconcile", "--month", "2027-02")
				w.OK("reconcile")
			}
		})
	}
}

func TestOldSystemThatWinsARaceOfRetriesIsNoticed(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	migrated(w, "a")
	w.Sim.SetMethod("pm_a", stripesim.Method{DeclineCode: "insufficient_funds"})
	runOn(w, "2027-03-01", "2027-03-02", "2027-03-04")

	w.Sim.SetMethod("pm_a", stripesim.Method{})
	w.At("2027-03-08")
	oldSystemCharges(w, "cus_a", 2999, -24)
	w.OK("run")
	wantCollected(w, "")
}

func TestReconcileFindsTheOldSystemsChargeThatCameSecond(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	migrated(w, "a")
	w.Subscribe("new")
	runOn(w, "2027-03-01")
	w.At("2027-03-06")
	second := oldSystemCharges(w, "cus_a", 2999, -1)
	oldSystemCharges(w, "cus_new", 2999, -1)
	w.Exit(3, "reconcile")
	w.WantValue("charged_elsewhere a", `SELECT string_agg(kind || ' ' || subscription_id, ', ') FROM exceptions`)

	w.At("2027-03-07")
	w.Exit(3, "reconcile")
	w.At("2027-03-09")
	_, err := w.Sim.Refund(second.ID, 2999)
	w.Must(err)
	w.At("2027-03-10")
	w.OK("reconcile")
}

func TestCutOverHoldsEachPeriodOfABacklogThatTheOldSystemCharged(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	migrated(w, "both")
	migrated(w, "april")
	oldSystemCharges(w, "cus_both", 2999, -1)
	w.At("2027-04-02")
	oldSystemCharges(w, "cus_both", 2999, -25)
	oldSystemCharges(w, "cus_april", 2999, -25)
	play(w, "2027-04-02", "mark-paid both", "release both", "2027-04-03")
	wantCollected(w, "april 2027-03-01")
}

func TestCutOverKnowsTheAmountsThatAnotherSystemWouldCharge(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	migrated(w, "ending", "cancel_at=2027-03-20")
	oldSystemCharges(w, "cus_ending", 2999, -1)
	migrated(w, "a", "amount=10")
	migrated(w, "b", "amount=20", "customer=cus_a")
	oldSystemCharges(w, "cus_a", 3000, -1)
	w.OK("run")
	wantCollected(w, "")
}

func TestCutOverIsCheckedBeforeAConfirmIsRepeated(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	migrated(w, "a")
	w.Spoil(stripesim.Refuse(429), stripesim.Confirm)
	w.Exit(1, "run", "--attempts", "1")
	w.Spoil(stripesim.Fault{})
	w.At("2027-03-02")
	oldSystemCharges(w, "cus_a", 2999, -12)
	play(w, "2027-03-02", "mark-paid a", "release a", "2027-03-03")
	wantCollected(w, "")
}

func TestReconcileWatchesAllOfTheFirstPeriodThatBillerCollected(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	migrated(w, "a")
	oldSystemCharges(w, "cus_a", 2999, -1)
	play(w, "2027-03-01", "mark-paid a", "release a", "2027-04-01", "at 2027-04-07")
	oldSystemCharges(w, "cus_a", 2999, -1)
	w.Exit(3, "reconcile")
	w.WantValue("charged_elsewhere 2027-04-01", `SELECT string_agg(kind || ' ' || period_start, ', ') FROM exceptions`)
}

func TestRunAndReconcileKnowTheSameAmountsOfAnotherSystem(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		amount  int64
		matches bool
	}{
		"the invoice":                   {2100, true},
		"the period's discounted price": {1600, true},
		"a cycle's discounted price":    {2480, true},
		"a cycle's full price":          {3100, true},
		"something else":                {1250, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			for _, id := range []string{"before", "after"} {
				migrated(w, id, "amount=31", "discount_percent=20", "cancel_at=2027-03-21")
				play(w, "adjust "+id+" --amount 5")
			}
			oldSystemCharges(w, "cus_before", c.amount, -1)
			play(w, "2027-03-01", "at 2027-03-06", "change after --amount 40", "at 2027-03-12")
			oldSystemCharges(w, "cus_after", c.amount, -1)
			w.At("2027-05-01")
			if !c.matches {
				w.OK("reconcile")
				wantCollected(w, "after 2027-03-01, before 2027-03-01")
				return
			}
			w.Exit(3, "reconcile")
			wantCollected(w, "after 2027-03-01")
			w.WantValue("charged_elsewhere after", openExceptions)
		})
	}
}

const openExceptions = `SELECT string_agg(kind || ' ' || subscription_id, ', ') FROM exceptions WHERE closed_at IS NULL`

func TestReconcileNoticesThatAnAcceptedPaymentOfTheOldSystemIsGone(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	debits := map[string]string{}
	for _, id := range []string{"fails", "returned", "settles", "released"} {
		migrated(w, id)
		debits[id] = w.Sim.Plant(stripesim.Planted{Customer: "cus_" + id, Amount: 2999, Method: "pm_usBankAccount"}).ID
	}
	play(w, "2027-03-01T10:00:00Z", "mark-paid fails returned settles", "release --guard cut_over")
	play(w, "2027-03-02", "biller reconcile", "at 2027-03-03")
	w.OK(sub("show fails")...).Says("another system charged $29.99")

	w.Must(w.Sim.FailDebit(debits["fails"], "insufficient_funds"))
	w.Must(w.Sim.FailDebit(debits["released"], "insufficient_funds"))
	w.At("2027-03-10")
	w.Exit(3, "reconcile")
	w.WantValue("unpaid_elsewhere fails", openExceptions)
	w.Start("reconcile", "exceptions").Wait().Says("$29.99", "biller subscription adjust")

	w.At("2027-03-12")
	oldSystemCharges(w, "cus_fails", 2999, -1)
	w.OK("reconcile")

	w.At("2027-03-14")
	_, err := w.Sim.ReturnDebit(debits["returned"])
	w.Must(err)
	w.At("2027-03-15")
	w.Exit(3, "reconcile")
	w.WantValue("unpaid_elsewhere returned", openExceptions)
}

func TestOtherLinesOutliveAPeriodThatTheOldSystemHasCharged(t *testing.T) {
	t.Parallel()
	for adjustment, april := range map[string]int64{"-29.99": 0, "-29.80": 0, "-10": 1999, "10": 3999} {
		t.Run(adjustment, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			migrated(w, "a")
			oldSystemCharges(w, "cus_a", 2999, -1)
			play(w, "adjust a --amount="+adjustment, "2027-03-01", "mark-paid a", "release a", "2027-04-01")
			var paid int64
			for _, in := range w.Sim.Intents() {
				if in.Metadata["biller_subscription"] == "a" {
					paid += in.Amount
				}
			}
			if paid != april {
				t.Errorf("biller asked for %d, want %d", paid, april)
			}
		})
	}
}

func TestCreditPaysAFirstPeriodThatTheOldSystemHasLeftAlone(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	migrated(w, "a")
	play(w, "adjust a --amount=-40", "2027-03-01")
	w.WantStates("a", "paid")
	runOn(w, "2027-04-01")
	wantPaid(w, "2027-04-01 1998")
}

func TestCreditThatAWaivedPeriodLeftOverIsHandedOnOnce(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	migrated(w, "a", "amount=30")
	// The period costs nothing, and stays open for the check of the cut-over.
	play(w, "adjust a --amount -50", "waive a", "2027-04-01", "2027-05-01")
	wantPaid(w, "2027-05-01 1000")
}

func TestLostCreditOfAPeriodThatWaitedForTheCheckIsGivenOnce(t *testing.T) {
	t.Parallel()
	const credit = "adjust a --amount -40 --now --request-id credit"
	w := billertest.New(t)
	migrated(w, "a", "amount=30", "interval=week", "start=2027-02-01", "payment_method=pm_InsufficientFunds")
	play(w, "2027-03-01")
	backup := w.Backup()
	play(w, credit, "2027-03-15", useGoodCard, "2027-03-15")
	restoreByRunbook(w, backup, false, credit, useGoodCard)
	play(w, "2027-03-22")
	wantPaid(w, "2027-03-01 3000", "2027-03-15 2000", "2027-03-22 3000")
}

func TestPeriodThatIsRepricedToNothingInACutOverIsNotSent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ method, day, amount, state string }{
		"free":                      {"pm_InsufficientFunds", "2027-03-01", "0", "paid"},
		"paid by credit":            {"pm_InsufficientFunds", "2027-03-01", "10", "paid"},
		"too small with its credit": {"pm_InsufficientFunds", "2027-03-01", "10.20", "carried"},
		"after a hard decline":      {"pm_LostCard", "2027-03-01", "10", "paid"},
		"once it is unpaid":         {"pm_LostCard", "2027-03-25", "10", "paid"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			migrated(w, "a", "amount=30", "payment_method="+c.method)
			play(w, "adjust a --amount -10", "2027-03-01", c.day, "reprice a --amount "+c.amount, c.day)
			w.WantStates("a", c.state)
			if creates := len(w.Sim.Requests(stripesim.Create)); creates != 1 {
				t.Errorf("Stripe was asked for %d intents, want only the one that was declined", creates)
			}
		})
	}
}

// The old system goes on for two renewals. With the second it bills March's usage, of which it counted 48.
func TestUsageThatTheOldSystemBilledIsNotBilledAgain(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	migrated(w, "a", "amount=30", "items=calls")
	accept := func(day string, amount int64) {
		w.At(day)
		oldSystemCharges(w, "cus_a", amount, -1)
		w.Start("run").Wait()
		play(w, "mark-paid a", "release a")
	}
	accept("2027-03-01", 3000)
	playPriced(w, "at 2027-03-11", "use e1 50 2027-03-10")
	accept("2027-04-01", 7800)
	playPriced(w, "at 2027-04-11", "use e2 5 2027-04-10", "2027-05-01")
	w.WantPayments("  3000 usd", "  7800 usd", "a 2027-05-01 3500 usd") // the first two are the old system's
}
