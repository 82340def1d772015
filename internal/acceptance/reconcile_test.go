package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

type exceptionJSON struct {
	ID, Kind, Detail, Reason string
	Subscription             string   `json:"subscription_id"`
	Amount                   int64    `json:"amount_minor"`
	AgeDays                  int      `json:"age_days"`
	StripeIDs                []string `json:"stripe_ids"`
	NextStep                 string   `json:"next_step"`
	ClosedBy                 string   `json:"closed_by"`
}

// reconcileOpen reconciles, and returns the exceptions that are then open. The exit code has to agree.
func reconcileOpen(w *billertest.World, args ...string) []exceptionJSON {
	w.T.Helper()
	var out struct{ Exceptions []exceptionJSON }
	result := w.Start(append([]string{"reconcile", "--json"}, args...)...).Wait()
	if result.Code != 3 {
		result.WantCode(0)
	}
	if result.JSON(&out); (len(out.Exceptions) > 0) != (result.Code == 3) {
		w.T.Fatalf("reconcile exited %d with the exceptions %+v", result.Code, out.Exceptions)
	}
	return out.Exceptions
}

func wantNoException(w *billertest.World, args ...string) {
	w.T.Helper()
	if open := reconcileOpen(w, args...); len(open) > 0 {
		w.T.Fatalf("these exceptions are open: %+v", open)
	}
}

// paymentOf is a subscription's latest attempt.
func paymentOf(w *billertest.World, id string) stripesim.Payment {
	w.T.Helper()
	for _, p := range slices.Backward(w.Sim.Attempts()) {
		if p.Subscription() == id {
			return p
		}
	}
	w.T.Fatalf("%s was never charged", id)
	return stripesim.Payment{}
}

// plantLike pays once more, on an intent of its own, with a payment's metadata and any changes to it.
func plantLike(w *billertest.World, p stripesim.Payment, changes ...string) (charge string) {
	for _, change := range changes {
		key, value, _ := strings.Cut(change, "=")
		p.Metadata["biller_"+key] = value
	}
	return w.Sim.Plant(stripesim.Planted{Amount: p.Amount, Currency: p.Currency, Customer: p.Customer, Metadata: p.Metadata}).LatestCharge
}

func refundOf(w *billertest.World, payment string, amount int64) string {
	w.T.Helper()
	id, err := w.Sim.Refund(payment, amount)
	w.Must(err)
	return id
}

func TestEachKindOfDifferenceIsFoundAndNothingElse(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.ExpectDamage = true
	for _, id := range strings.Fields("fine twice amount currency status phantom canceled ended broken early") {
		w.Subscribe(id)
	}
	w.OK("run")
	w.Subscribe("unknown")
	w.Sim.SetFault(stripesim.FirstN(100, stripesim.Confirm, stripesim.Stored500()))
	w.Exit(1, "run")
	w.Sim.SetFault(nil)

	w.At("2027-03-02")
	w.Exec(`UPDATE subscriptions SET status = 'canceled' WHERE id = 'canceled'`)
	w.Exec(`UPDATE subscriptions SET cancel_at = '2027-02-20' WHERE id = 'ended'`)
	w.At("2027-03-03")
	want := map[string]string{
		"paid_twice twice":                    plantLike(w, paymentOf(w, "twice")),
		"missing_in_ledger lost":              plantLike(w, paymentOf(w, "fine"), "subscription=lost"),
		"charged_after_cancellation canceled": plantLike(w, paymentOf(w, "canceled"), "period_start=2027-04-01", "period_end=2027-05-01"),
		"adopted_differently early":           plantLike(w, paymentOf(w, "early"), "period_start=2027-04-01", "period_end=2027-04-15"),
		"charged_after_cancellation ended":    paymentOf(w, "ended").Charge,
		"missing_at_stripe phantom":           "ch_phantom",
		"missing_in_ledger phantom":           paymentOf(w, "phantom").Charge,
		"outcome_unknown unknown":             w.Value(`SELECT intent_id FROM periods WHERE subscription_id = 'unknown'`),
		"ledger_inconsistent broken":          "",
	}
	for id, alteration := range map[string]stripesim.Alteration{"amount": {Amount: 3500}, "currency": {Currency: "eur"}, "status": {Status: stripesim.Failed}} {
		want[id+"_differs "+id] = paymentOf(w, id).Charge
		w.Must(w.Sim.AlterCharge(paymentOf(w, id).Charge, alteration))
	}
	w.Exec(`SET LOCAL session_replication_role = replica;
		UPDATE invoices SET charge_id = 'ch_phantom' WHERE account_id = 'phantom';
		UPDATE events SET charge_id = 'ch_phantom' WHERE subscription_id = 'phantom';
		UPDATE accounts SET due_at = NULL WHERE id = 'broken'`)

	w.At("2027-04-02T12:00:00Z") // hours from when any of them turns a day older
	posts := len(w.Sim.Requests(stripesim.Create, stripesim.Confirm, stripesim.Cancel))
	found := reconcileOpen(w, "--month", "2027-03")
	for _, e := range found {
		id, wanted := want[e.Kind+" "+e.Subscription]
		delete(want, e.Kind+" "+e.Subscription)
		if !wanted || id != "" && (e.StripeIDs[0] != id || e.Amount == 0 || e.AgeDays < 29) || e.NextStep == "" {
			t.Errorf("got %+v; wanted: %t, about %q", e, wanted, id)
		}
	}
	if len(want) > 0 {
		t.Errorf("not found: %v", want)
	}
	if again := reconcileOpen(w, "--month", "2027-03"); fmt.Sprint(again) != fmt.Sprint(found) {
		t.Errorf("a second reconcile has\n%+v\nafter\n%+v", again, found)
	}
	if later := reconcileOpen(w); fmt.Sprint(later) != fmt.Sprint(found) {
		t.Errorf("a reconcile of later days has\n%+v\nafter\n%+v", later, found)
	}
	if r := reportOn(w, "--month", "2027-03"); r.Verdict != "exceptions_open" || fmt.Sprint(r.Exceptions) != fmt.Sprint(found) {
		t.Errorf("the report is %s, with %+v", r.Verdict, r.Exceptions)
	}
	if len(w.Sim.Requests(stripesim.Create, stripesim.Confirm, stripesim.Cancel)) != posts {
		t.Error("reconcile sent Stripe something other than a read")
	}
	w.WantValue(fmt.Sprint(len(found)), `SELECT count(*) FROM events WHERE type = 'exception.opened'`)

	wantRemediesToClose(w, found)
}

// wantRemediesToClose does what each exception's next step says. Only money that never came needs a person's word.
func wantRemediesToClose(w *billertest.World, found []exceptionJSON) {
	w.T.Helper()
	for _, e := range found {
		switch {
		case e.Subscription == "lost":
			w.Subscribe("lost")
		case e.Kind == "adopted_differently":
			w.OK("subscription", "release", e.Subscription, "--reason", "checked")
		case e.Kind == "ledger_inconsistent":
			w.Exec(`UPDATE accounts SET due_at = 'epoch' WHERE id = $1`, e.Subscription)
		case strings.Contains(strings.ToLower(e.NextStep), "refund"):
			refundOf(w, e.StripeIDs[0], e.Amount)
		}
	}
	w.Exit(3, "reconcile")
	w.OK("resume")
	w.OK("run")
	var left []string
	for _, e := range reconcileOpen(w) {
		left = append(left, e.Kind)
	}
	if slices.Sort(left); fmt.Sprint(left) != "[missing_at_stripe status_differs]" {
		w.T.Errorf("these are still open: %v", left)
	}
}

func TestDuplicateClosesOnceEitherChargeIsRefundedAndOpensIfThatFails(t *testing.T) {
	t.Parallel()
	for _, refunded := range []string{"the duplicate", "the original"} {
		t.Run(refunded, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.ExpectDamage = true
			w.Subscribe("a")
			w.OK("run")
			charges := map[string]string{"the original": paymentOf(w, "a").Charge}
			charges["the duplicate"] = plantLike(w, paymentOf(w, "a"))
			first := reconcileOpen(w)
			if len(first) != 1 || !slices.Contains(first[0].StripeIDs, charges["the original"]) {
				t.Fatalf("got %+v, want one exception that names both charges", first)
			}
			w.At("2027-03-05")
			refundOf(w, charges[refunded], 1000)
			if open := reconcileOpen(w); len(open) != 1 {
				t.Fatalf("after a partial refund: %+v", open)
			}
			w.At("2027-03-06")
			refund := refundOf(w, charges[refunded], 0)
			wantNoException(w)
			w.At("2027-03-09")
			w.Must(w.Sim.FailRefund(refund))
			if open := reconcileOpen(w); len(open) != 1 || open[0].ID != first[0].ID {
				t.Fatalf("after the refund failed: %+v, want %s again", open, first[0].ID)
			}
		})
	}
}

func TestExceptionClosedWithAReasonStaysClosed(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.OK("run")
	w.Must(w.Sim.AlterCharge(paymentOf(w, "a").Charge, stripesim.Alteration{Amount: 2899}))
	id := reconcileOpen(w)[0].ID
	w.OK("reconcile", "exceptions").Says(id, "-$1.00", "biller reconcile close "+id)
	w.Exit(2, "reconcile", "close", id).Says("--reason")
	w.Exit(2, "reconcile", "close", id, "exc_typo", "--reason", "small").Says("exc_typo")
	w.OK("reconcile", "close", id, "--reason", "too small to chase", "--author", "kim").Says("Closed 1 exception")
	wantNoException(w)
	r := reportOn(w)
	if r.Verdict != "balanced" || len(r.Closed) != 1 || r.Closed[0].ClosedBy != "kim" || r.Closed[0].Reason != "too small to chase" {
		t.Errorf("the report is %s, and has as closed %+v", r.Verdict, r.Closed)
	}
	w.WantValue("kim", `SELECT author FROM events WHERE type = 'exception.closed'`)
}

func TestRefundsAndDisputesAreToldOnceWhenTheyHappened(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.OK("run")
	charge := paymentOf(w, "a").Charge
	w.At("2027-03-10")
	refund := refundOf(w, charge, 500)
	dispute, err := w.Sim.Dispute(charge)
	w.Must(err)
	w.At("2027-04-10")
	w.Must(w.Sim.FailRefund(refund))
	w.Must(w.Sim.WinDispute(dispute))
	w.At("2027-05-02")
	acceptFailedRefund(w, "--month", "2027-04")
	for _, racing := range []*billertest.Process{w.Start("reconcile", "--month", "2027-03"), w.Start("reconcile", "--from", "2027-03-01")} {
		racing.Wait().WantCode(0)
	}
	w.WantValue("payment.disputed 03-10 2999, payment.refunded 03-10 500, payment.dispute_reversed 04-10 2999, payment.refund_failed 04-10 500", `
		SELECT string_agg(concat_ws(' ', type, to_char(at AT TIME ZONE 'UTC', 'MM-DD'), amount_minor), ', ' ORDER BY at::date, type) FROM events
		WHERE type LIKE 'payment.%' AND (subscription_id, period_start, charge_id) = ('a', '2027-03-01', $1)`, charge)
	w.WantStates("a", "paid")
	w.OK("subscription", "show", "a").Says(refund, dispute)
}

// settleAndReturnDebit has a's debit settle in March and come back in April, and reconciles after each.
func settleAndReturnDebit(w *billertest.World) {
	w.T.Helper()
	w.At("2027-03-09")
	wantNoException(w)
	w.WantStates("a", "paid")

	w.At("2027-04-05")
	_, err := w.Sim.ReturnDebit(paymentOf(w, "a").Charge)
	w.Must(err)
	w.At("2027-04-06")
	wantNoException(w)
}

func TestReturnedDebitIsOwedAgainAndChargedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.ExpectDamage = true // the simulator takes the second payment for a duplicate
	w.Subscribe("a", "payment_method=pm_sepa", "currency=eur", "interval=year")
	w.OK("run")
	settleAndReturnDebit(w)
	w.OK("run")
	w.WantStates("a", "returned")
	w.WantPayments("a 2027-03-01 2999 eur")
	if got := reportOn(w, "--month", "2027-03").classes(); got != "eur collected 1 2999" {
		t.Errorf("March has %s, though the debit came back in April", got)
	}

	w.OK("subscription", "retry", "a")
	w.OK("run")
	w.At("2027-04-15")
	wantNoException(w, "--from", "2027-03-01")
	w.WantStates("a", "paid")
	w.WantPayments("a 2027-03-01 2999 eur", "a 2027-03-01 2999 eur")
}

func TestRepriceThatCameTooLateLapsesWithThePayment(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.ExpectDamage = true // the simulator takes the second payment for a duplicate
	w.Subscribe("a", "payment_method=pm_sepa", "currency=eur", "interval=year")
	w.CrashRun(1, stripesim.Confirm)
	w.Exit(2, "subscription", "reprice", "a", "--amount=50")
	settleAndReturnDebit(w)
	w.OK("subscription", "retry", "a")
	w.OK("run")
	w.At("2027-04-15")
	w.WantPayments("a 2027-03-01 2999 eur", "a 2027-03-01 2999 eur")
}

func TestReconcileSettlesWhatRunsLeftOpenWhileHalted(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("settles", "payment_method=pm_sepa")
	w.Subscribe("bounces", "payment_method=pm_sepa_fail")
	w.Subscribe("completed", "payment_method=pm_authenticationRequired")
	w.OK("run")
	backup := w.Backup()
	w.Subscribe("lost")
	w.OK("run")
	w.Restore(backup)
	w.Subscribe("lost")
	w.Subscribe("late")
	w.Must(w.Sim.CompleteIntent(paymentOf(w, "completed").Intent))
	w.OK("halt")

	w.At("2027-03-09")
	w.OK("reconcile").Says("adopted", "billing is halted")
	for id, state := range map[string]string{"settles": "paid", "bounces": "dunning", "completed": "paid", "lost": "paid"} {
		w.WantStates(id, state)
	}
	w.WantSettled(3)
}

func TestPaymentsInFlightRaiseNothing(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("before")
	w.OK("run")
	w.SubscribeMany(5)
	listing, charged, release := make(chan struct{}, 2), make(chan struct{}, 5), make(chan struct{})
	proceed := make(chan struct{})
	var delayed atomic.Bool
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Endpoint == stripesim.Charges || r.Endpoint == stripesim.BalanceTransactions {
			listing <- struct{}{}
			<-proceed
		}
		if r.Endpoint == stripesim.Confirm && !delayed.Swap(true) {
			charged <- struct{}{} // this one has not reached Stripe yet
			<-release
		}
		return stripesim.Fault{}
	})
	w.Sim.SetAfter(func(r stripesim.Request) {
		if r.Endpoint == stripesim.Confirm {
			charged <- struct{}{}
			<-release
		}
	})
	reconcile := w.Start("reconcile")
	<-listing
	run := w.Start("run")
	for range 5 {
		<-charged
	}
	w.Exec(`UPDATE subscriptions SET plan = 'Pro'`) // which ends the run's claims
	close(proceed)
	result := reconcile.Wait()
	close(release)
	result.WantCode(0).Says("5 charges", "No exception")
	run.Wait().WantCode(0)
	w.WantSettled(6)
}
