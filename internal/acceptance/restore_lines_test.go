package acceptance

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// restoreByRunbook restores a backup, and enters the lost edits again before or after it reconciles.
func restoreByRunbook(w *billertest.World, backup string, editsFirst bool, edits ...string) {
	w.T.Helper()
	w.Restore(backup)
	play(w, "biller migrate", "biller halt --reason restore")
	if editsFirst {
		play(w, edits...)
	}
	w.Start("reconcile").Wait()
	if !editsFirst {
		play(w, edits...)
	}
	play(w, "release --guard adopted", "biller resume")
}

func TestLostEditsComeToTheSameMoneyInEitherOrder(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kept, lost, again []string
		want              []string // after March's $30, and with a run on 1 June
	}{
		"a kept line that a lost payment billed": {
			kept:  []string{"adjust a --amount 200"},
			lost:  []string{"at 2027-03-20", "change a --amount 35", "2027-04-01"},
			again: []string{"change a --amount 35 --at 2027-03-20"},
			want:  []string{"2027-04-01 23500", "2027-05-01 3500", "2027-06-01 3500"},
		},
		"a lost line": {
			lost:  []string{"adjust a --amount 200", "2027-04-01", "at 2027-04-02", "adjust a --amount 7"},
			again: []string{"adjust a --amount 200", "adjust a --amount 7"},
			want:  []string{"2027-04-01 23000", "2027-05-01 3700", "2027-06-01 3000"},
		},
		"lost prorations": {
			lost: []string{"at 2027-03-12", "change a --amount 61 --prorate", "at 2027-03-22", "change a --amount 92 --prorate",
				"2027-04-01", "at 2027-04-16", "change a --amount 122 --prorate"},
			again: []string{"change a --amount 61 --prorate --at 2027-03-12", "change a --amount 92 --prorate --at 2027-03-22",
				"change a --amount 122 --prorate --at 2027-04-16"},
			want: []string{"2027-04-01 12200", "2027-05-01 13700", "2027-06-01 12200"},
		},
		"a lost credit that paid for a whole period": {
			lost:  []string{"adjust a --amount -35", "2027-04-01", "2027-05-01"},
			again: []string{"adjust a --amount -35"},
			want:  []string{"2027-05-01 2500", "2027-06-01 3000"},
		},
		"lost invoices of their own": {
			lost: []string{"at 2027-03-22", "change a --amount 61 --prorate --now --request-id up",
				"adjust a --amount 9 --now --request-id fee", "2027-03-22"},
			again: []string{"change a --amount 61 --prorate --now --request-id up --at 2027-03-22",
				"adjust a --amount 9 --now --request-id fee"},
			want: []string{"change/up 1000", "change/fee 900", "2027-04-01 6100", "2027-05-01 6100", "2027-06-01 6100"},
		},
		"a lost restart": {
			lost:  []string{"at 2027-03-22", "change a --amount 300 --interval year --restart", "2027-03-22"},
			again: []string{"change a --amount 300 --interval year --restart --at 2027-03-22"},
			want:  []string{"2027-03-22 29032"},
		},
		"a lost pause": {
			lost:  []string{"at 2027-03-20", "pause a", "2027-04-01", "at 2027-04-16", "resume a", "2027-04-16"},
			again: []string{"pause a --at 2027-03-20", "resume a --at 2027-04-16"},
			want:  []string{"2027-04-16 1500", "2027-05-01 3000", "2027-06-01 3000"},
		},
		"a lost end, and its final invoice": {
			kept:  []string{"adjust a --amount 200"},
			lost:  []string{"adjust a --amount 7", "cancel a --at 2027-04-01", "2027-04-01"},
			again: []string{"cancel a --at 2027-04-01", "adjust a --amount 7"},
			want:  []string{"final/2027-04-01 20700"},
		},
	} {
		for order, editsFirst := range map[string]bool{"edits first": true, "reconcile first": false} {
			t.Run(name+", "+order, func(t *testing.T) {
				t.Parallel()
				w := billertest.New(t)
				w.Subscribe("a", "amount=30")
				play(w, "2027-03-01")
				play(w, c.kept...)
				backup := w.Backup()
				play(w, c.lost...)
				play(w, "at 2027-05-02")
				restoreByRunbook(w, backup, editsFirst, c.again...)
				play(w, "2027-05-02", "2027-06-01", "biller reconcile")
				wantPaid(w, append(c.want, "2027-03-01 3000")...)
			})
		}
	}
}

func TestLostLineIsKnownByItsRequestIDAfterTheHalt(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=30")
	play(w, "2027-03-01")
	backup := w.Backup()
	const adjust = "adjust a --amount 200 --request-id order-1"
	const charge = "charge cus_b --amount 12 --currency usd --description Setup --request-id order-2"
	play(w, adjust, "biller "+charge, "2027-04-01", "at 2027-04-03")
	restoreByRunbook(w, backup, false)
	w.OK("invoice", "show", "a:2027-04-01").Says("reconstructed", "$200.00")

	w.At("2027-04-20")
	w.Exit(2, sub("adjust a --amount 201 --request-id order-1")...).Says("for something else")
	w.Exit(2, strings.Fields(strings.Replace(charge, "12", "13", 1))...).Says("for something else")
	w.Exit(2, strings.Fields(strings.Replace(charge, "usd", "eur", 1))...).Says("a charge in USD")
	w.OK(strings.Fields(charge)...).Says("is paid")
	play(w, adjust, "adjust a --amount 200", "2027-05-01")
	w.WantPayments("a 2027-03-01 3000 usd", "a 2027-04-01 23000 usd", "a 2027-05-01 23000 usd", "cus_b one_off/order-2 1200 usd")
}

func TestDebitThatWasReturnedAndPaidAgainIsPaidOnceAfterARestore(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=pm_usBankAccount")
	var backups []string
	step := func(script ...string) {
		backups = append(backups, w.Backup())
		play(w, script...)
	}
	step("2027-03-01")
	step("2027-03-06")
	_, err := w.Sim.ReturnDebit(w.Sim.Payments()[0].Charge)
	w.Must(err)
	step("at 2027-03-08", "biller reconcile")
	step("retry a", "2027-03-08T10:00:00Z", "2027-03-14")

	for _, backup := range backups {
		w.Restore(backup)
		play(w, "at 2027-03-15", "biller halt", "biller reconcile", "biller resume", "2027-03-15")
		w.WantStates("a", "paid")
		w.Exit(2, sub("retry a")...).Says("owes nothing")
		w.OK("status")
		w.Check()
	}
	wantAttempts(w, "03-01 03-08")
}

func TestClosedMonthReadsAsItDidAfterARestore(t *testing.T) {
	t.Parallel()
	for name, firstToFind := range map[string]string{"reconcile finds them": "reconcile", "a run finds them": "run"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.SubscribeMany(20, "start=2027-03-31")
			w.Subscribe("recovers", "start=2027-03-30")
			w.Subscribe("declined", "start=2027-03-31", "payment_method=pm_InsufficientFunds")
			w.Sim.SetMethod("pm_recovers", stripesim.Method{DeclineCode: "insufficient_funds"})
			play(w, "2027-03-30")
			backup := w.Backup()
			w.Sim.SetMethod("pm_recovers", stripesim.Method{})
			play(w, "2027-03-31", "biller charge cus_b --amount 12 --currency usd --description Setup --request-id r",
				"at 2027-04-01T01:00:00Z", "biller reconcile")
			closed := figuresOfMarch(w)

			w.Restore(backup)
			w.At("2027-04-01")
			w.Start(firstToFind).Wait()
			play(w, "biller reconcile", "biller resume")
			restored := figuresOfMarch(w)
			for _, table := range slices.Sorted(maps.Keys(closed)) {
				if restored[table] != closed[table] {
					t.Errorf("March's %s was\n%s\nand is now\n%s", table, closed[table], restored[table])
				}
			}
		})
	}
}

func TestEachAdoptedPaymentThatDiffersHasItsHoldAndItsException(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=30")
	backup := w.Backup()
	play(w, "change a --amount 31", "2027-03-01", "change a --amount 32", "2027-04-01", "at 2027-04-03")
	w.Restore(backup)
	w.Exit(3, "reconcile")
	w.OK(sub("show a")...).Says("for $31.00 from 2027-03-01", "for $32.00 from 2027-04-01")
	w.WantValue("2 2", `SELECT (SELECT count(*) FROM holds) || ' ' || count(*) FROM exceptions WHERE kind = 'adopted_differently'`)
	play(w, "release a", "biller reconcile")
}

func TestCopyOfTheLedgerChargesNobodyUntilItIsResumed(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	play(w, "2027-03-01")
	backup := w.Backup()
	play(w, "cancel a", "at 2027-04-01")
	w.Restore(backup)
	w.Exit(3, "status").Says("another database")
	w.Exit(3, "run").Says("another database", "biller resume")
	w.Exit(3, "charge", "cus_b", "--amount=5", "--currency=usd", "--description=x", "--request-id=r").Says("is owed")
	w.WantSettled(1)
	play(w, "cancel a", "biller reconcile", "biller resume", "2027-04-01")
	w.WantPayments("a 2027-03-01 2999 usd", "cus_b one_off/r 500 usd")
}

func TestIntentOfOursThatCannotBeReadHaltsBillingOnce(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.Sim.Plant(stripesim.Planted{Amount: 2999, Metadata: map[string]string{
		"biller_namespace": "biller", "biller_subscription": "a", "biller_period_start": "1 March",
	}})
	w.Exit(3, "run").Says("cannot read", w.Sim.Intents()[0].ID)
	if posts := w.Posts(); posts != 0 {
		t.Fatalf("%d requests were sent", posts)
	}
	play(w, "mark-paid a", "biller resume", "2027-03-01")
}

func TestScheduledProrationAmongLostPeriodsIsCreditedOnce(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=30")
	play(w, "2027-03-01", "adjust a --amount -50", "change a --amount 20 --prorate --at 2027-04-16")
	backup := w.Backup()
	play(w, "2027-04-01", "2027-04-16", "2027-05-01", "2027-06-01") // credit pays for April and May
	restoreByRunbook(w, backup, false)
	play(w, "2027-07-01")
	wantPaid(w, "2027-03-01 3000", "2027-06-01 1500", "2027-07-01 2000")
}
