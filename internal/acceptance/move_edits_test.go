package acceptance

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func addAtStripe(w *billertest.World, ids ...string) {
	for _, id := range ids {
		atStripe(w, stripesim.Subscription{ID: id})
	}
}

func TestBillerDoesNotSeemToStopOrSettleWhatStripeBills(t *testing.T) {
	w := stripeWorld(t)
	addAtStripe(w, "sub_a")
	w.OK("import", "--from-stripe")
	w.At("2027-03-15") // its period has begun by the calendar, and Stripe renews it this afternoon
	for _, edit := range []string{"cancel", "pause", "waive", "reprice --amount 10", "change --quantity 2 --prorate"} {
		w.Exit(2, strings.Fields("subscription "+edit+" sub_a")...).Says("billed by Stripe Billing")
	}
	for _, view := range []string{"subscription show sub_a", "report --month 2027-03"} {
		if out := w.OK(strings.Fields(view)...).Stdout; strings.Contains(out, "Owes") || strings.Contains(out, "At Stripe") {
			t.Errorf("%s has Stripe's period owed:\n%s", view, out)
		}
	}

	w.Exec(`UPDATE subscriptions SET status = 'canceled'`)
	w.OK("run")
	w.Exit(2, "doctor").Says("sub_a", "Stripe bills it as it was")
	w.OK("subscription", "resume", "sub_a", "--undo-cancel")
	runOn(w, "2027-03-16", "2027-04-16")
	wantTaken(w, "stripe sub_a 2027-03-15 3000", "stripe sub_a 2027-04-15 3000")
}

func TestNoEditInBillerBillsStripesDaysAgain(t *testing.T) {
	w := stripeWorld(t)
	addAtStripe(w, "early", "repriced", "revived", "restarted")
	takeOver(w)
	w.At("2027-03-05")
	w.Exit(2, "subscription", "change", "early", "--next-billing-date", "2027-03-05").Says("before 2027-03-15")
	w.Exec(`UPDATE subscriptions SET next_billing_date = '2027-02-15' WHERE id = 'early'`)
	w.OK("subscription", "change", "restarted", "--amount", "300", "--interval", "year", "--restart")
	w.Must(w.Sim.SetCancelAtPeriodEnd("repriced", false))
	w.Must(w.Sim.SetCancelAtPeriodEnd("revived", false))

	w.At("2027-03-15T16:00:00Z") // Stripe has renewed those two, and no run has seen that
	w.OK("subscription", "reprice", "repriced", "--amount", "10")
	w.OK("subscription", "cancel", "revived")
	w.OK("subscription", "resume", "revived", "--undo-cancel")
	runOn(w, "2027-03-16")
	w.OK("import", "--from-stripe", "--take-over")
	runOn(w, "2027-04-16")
	wantTaken(w, "biller early 2027-03-15 3000", "biller early 2027-04-15 3000",
		"biller restarted 2027-03-05 28929", // less the ten days that Stripe had billed
		"stripe repriced 2027-03-15 3000", "biller repriced 2027-04-15 3000",
		"stripe revived 2027-03-15 3000", "biller revived 2027-04-15 3000")
}

// beforeChange calls act before Stripe takes biller's first change to a subscription.
func beforeChange(w *billertest.World, id string, act func()) {
	once := sync.OnceFunc(act)
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Endpoint == stripesim.UpdateSubscription && r.Subscription == id {
			once()
		}
		return stripesim.Fault{}
	})
}

func TestTakeOverThatReachesStripeLateCancelsNobody(t *testing.T) {
	w := stripeWorld(t)
	addAtStripe(w, "a")
	w.OK("import", "--from-stripe")
	beforeChange(w, "a", func() { w.Sim.Advance(time.Hour) })
	wantMoves(w, 0, map[string]string{"a": "taken_over"}, "--take-over")
	runOn(w, "2027-03-16")
	wantTaken(w, "biller a 2027-03-15 3000")
}

func TestGiveBackRevivesNobody(t *testing.T) {
	w := stripeWorld(t)
	addAtStripe(w, "a")
	takeOver(w)
	w.At("2027-03-05")
	beforeChange(w, "a", func() { w.Must(w.Sim.SetCancelAtPeriodEnd("a", true)) })
	wantMoves(w, 0, map[string]string{"a": "ending"}, "--give-back")
	runOn(w, "2027-03-16")
	wantTaken(w)
}

func TestOverwrittenCancellationOutlastsStripesEvents(t *testing.T) {
	w := stripeWorld(t)
	atStripe(w, stripesim.Subscription{ID: "a", Items: items("price_half", 1)})
	w.OK("import", "--from-stripe")
	beforeChange(w, "a", func() {
		w.Must(w.Sim.SetCancelAtPeriodEnd("a", true))
		w.Sim.Deny(billertest.Key, stripesim.Events) // so the take-over stops short of putting that right
	})
	w.Exit(2, "import", "--from-stripe", "--take-over")
	w.Sim.RestoreKey(billertest.Key)
	runOn(w, "2027-03-09", "2027-07-16")
	wantTaken(w)
}

func TestRunsFollowAnEndThatIsSetOrUndoneAtStripe(t *testing.T) {
	w := stripeWorld(t)
	atStripe(w, stripesim.Subscription{ID: "undoes", CancelAtPeriodEnd: true})
	atStripe(w, stripesim.Subscription{ID: "stays", TrialEnd: day("2027-03-20T10:00:00Z")})
	w.OK("import", "--from-stripe")
	wantMoves(w, 0, map[string]string{"stays": "taken_over"}, "--take-over", "--limit", "1", "--dry-run")
	w.Must(w.Sim.SetCancelAtPeriodEnd("undoes", false))
	runOn(w, "2027-03-16")
	w.WantValue("paid_elsewhere", `SELECT reason FROM entitlements WHERE subscription_id = 'undoes'`)

	const reminders = `SELECT count(*) FROM events WHERE type = 'subscription.trial_ending'`
	w.WantValue("0", reminders) // Stripe sends its own
	w.OK("import", "--from-stripe", "--take-over")
	runOn(w, "2027-03-17")
	w.WantValue("1", reminders)
}

func TestSubscriptionsThatShareACustomerOrACouponIDKeepTheirOwn(t *testing.T) {
	w := stripeWorld(t)
	setEmail := func(email string) {
		w.Must(w.Sim.SetCustomerDetails("cus_a", stripesim.CustomerDetails{Email: email}))
	}
	setEmail("old@a.example")
	atStripe(w, stripesim.Subscription{ID: "a", Start: day("2027-01-16T10:00:00Z")})
	w.OK("import", "--from-stripe")
	setEmail("new@a.example")
	atStripe(w, stripesim.Subscription{ID: "second", Customer: "cus_a", Coupon: "fiver"})
	w.Must(w.Sim.AddCoupon(stripesim.Coupon{ID: "fiver.1", PercentOff: "50", Duration: "forever"}))
	atStripe(w, stripesim.Subscription{ID: "twin", Coupon: "fiver.1"})

	want := map[string]string{"a": "imported", "second": "imported", "twin": "stays difference"}
	wantMoves(w, 0, want, "--subscription", "a,second,twin")
	w.WantValue("new@a.example", `SELECT email FROM customers WHERE id = 'cus_a'`)
}

func TestSubscriptionThatTheLedgerRefusesStopsNoOtherMove(t *testing.T) {
	w := stripeWorld(t)
	addAtStripe(w, "a", "b", "c")
	w.Exec(`ALTER TABLE subscriptions ADD CHECK (id <> 'b')`)
	wantMoves(w, 1, map[string]string{"a": "imported", "b": "unfinished", "c": "imported"})
}

func TestEditInBillerWhileStripeIsReadIsKeptAndStopsNothing(t *testing.T) {
	w := stripeWorld(t)
	addAtStripe(w, "a", "b")
	w.OK("import", "--from-stripe")
	w.AtRequest(1, stripesim.UpcomingInvoices, func() { w.Exec(`UPDATE subscriptions SET quantity = 2 WHERE id = 'a'`) })
	wantMoves(w, 0, map[string]string{"a": "stays edited_in_biller", "b": "taken_over"}, "--take-over")
}

func TestTakeOverByAnotherLedgerIsNotTakenForACancellation(t *testing.T) {
	w := stripeWorld(t)
	mark := fmt.Sprintf("namespace=other read_at=%d cancel_at=0", billertest.Start.Unix())
	atStripe(w, stripesim.Subscription{
		ID: "a", CancelAtPeriodEnd: true, Metadata: map[string]string{"biller_takes_over": mark},
	})
	wantMoves(w, 3, map[string]string{"a": "stuck in_biller"})
}
