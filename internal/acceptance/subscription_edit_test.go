package acceptance

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/billing"
	"biller/internal/stripesim"
	"biller/job"
)

// sub turns "waive a --period 2027-03-01" into the arguments of that subscription command.
func sub(line string, more ...string) []string {
	return append(append([]string{"subscription"}, strings.Fields(line)...), more...)
}

// runOn runs billing on each day in turn.
func runOn(w *billertest.World, days ...string) {
	w.T.Helper()
	j := w.Job()
	for _, day := range days {
		w.At(day)
		_, err := j.Run(w.T.Context(), job.Scope{})
		w.Must(err)
	}
}

// inDunning is a world whose subscription a was declined on 1 March, on a card that has since been put right.
func inDunning(t *testing.T) (w *billertest.World, intent string) {
	w = billertest.New(t)
	w.Subscribe("a")
	w.Sim.SetMethod("pm_a", stripesim.Method{DeclineCode: "insufficient_funds"})
	runOn(w, "2027-03-01")
	w.WantStates("a", "dunning")
	w.Sim.SetMethod("pm_a", stripesim.Method{})
	return w, w.Sim.Intents()[0].ID
}

func wantIntent(w *billertest.World, id string, want stripesim.Status) {
	w.T.Helper()
	if intent, _ := w.Sim.Intent(id); intent.Status != want {
		w.T.Fatalf("%s is %s at Stripe, want %s", id, intent.Status, want)
	}
}

func idsFile(w *billertest.World, content string) string {
	path := filepath.Join(w.T.TempDir(), "ids.txt")
	w.Must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestClosedPeriodIsCanceledAtStripeAndNeverRetried(t *testing.T) {
	t.Parallel()
	for command, state := range map[string]string{"mark-paid a": "paid_elsewhere", "waive a --period 2027-03-20": "waived", "cancel a": "voided", "cancel a --at 2027-03-01": "voided"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w, intent := inDunning(t)
			w.OK(sub(command + " --dry-run")...).Says("nothing was changed")
			wantIntent(w, intent, stripesim.RequiresPaymentMethod)
			w.OK(sub(command)...).Says("is " + words(state))
			wantIntent(w, intent, stripesim.Canceled)
			runOn(w, "2027-03-02", "2027-03-23")
			w.WantStates("a", state)
			w.WantPayments()
		})
	}
}

func TestPeriodThatTurnsOutToBePaidStaysPaid(t *testing.T) {
	t.Parallel()
	for command, code := range map[string]int{"waive a": 2, "mark-paid a": 2, "reprice a --amount 5": 2, "cancel a": 0} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w, intent := inDunning(t)
			w.Must(w.Sim.CompleteIntent(intent))
			w.Exit(code, sub(command)...).Says("turned out to be paid", w.Sim.Payments()[0].Charge)
			runOn(w, "2027-03-05")
			w.WantStates("a", "paid")
			w.WantPayments("a 2027-03-01 2999 usd")
		})
	}
}

func TestWaiverThatStripeDidNotHearIsFinishedByTheNextRun(t *testing.T) {
	t.Parallel()
	w, intent := inDunning(t)
	w.Sim.SetFault(stripesim.FirstN(100, stripesim.Cancel, stripesim.Refuse(http.StatusServiceUnavailable)))
	w.Exit(1, sub("waive a --attempts 1")...).Says("once Stripe has canceled", "the next run")
	w.WantStates("a", "dunning")
	w.Sim.SetFault(nil)
	runOn(w, "2027-03-02")
	w.WantStates("a", "waived")
	wantIntent(w, intent, stripesim.Canceled)
	w.WantPayments()
}

func TestWithoutAKeyOnlyACancellationIsTaken(t *testing.T) {
	t.Parallel()
	w, intent := inDunning(t)
	delete(w.Env, "STRIPE_API_KEY")
	w.Exit(2, sub("waive a")...).Says("STRIPE_API_KEY")
	w.OK(sub("adjust a --amount 1")...)
	w.Exit(1, sub("cancel a")...).Says("to be voided")
	runOn(w, "2027-03-02")
	w.WantStates("a", "voided")
	wantIntent(w, intent, stripesim.Canceled)
}

func TestRepricedPeriodIsChargedOnceAtItsNewPrice(t *testing.T) {
	t.Parallel()
	w, intent := inDunning(t)
	w.OK(sub("change a --amount 19.99")...)
	w.OK(sub("reprice a")...).Says("$19.99")
	wantIntent(w, intent, stripesim.Canceled)
	w.OK(sub("reprice a --amount 15")...).Says("$15.00")
	w.OK(sub("retry a")...)
	runOn(w, "2027-03-01T10:00:00Z", "2027-04-01")
	w.WantPayments("a 2027-03-01 1500 usd", "a 2027-04-01 1999 usd")
	w.Exit(2, sub("reprice a --amount 1")...).Says("owes nothing")
}

func TestAddLeavesAWholeBookToImport(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	add := sub("add --customer cus_1 --amount 5 --currency usd --interval month --start 2027-03-01")
	for i := range 20_001 {
		add = append(add, strconv.Itoa(i))
	}
	w.Exit(2, add...).Says("20000", "biller import")
	w.WantValue("0", `SELECT count(*) FROM subscriptions`)
}

func TestAddRefusesAPastStartUnlessItIsMeant(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const terms = " --customer cus_1 --amount 2000 --currency JPY --interval month --start 2027-02-15"
	w.Env["BILLER_BILL_PAST"], w.Env["BILLER_QUANTITY"], w.Env["BILLER_TIMEZONE"] = "true", "9", "Asia/Tokyo"
	w.Exit(2, sub("add a"+terms)...).Says("--bill-past")
	w.OK(sub("add a --bill-past"+terms)...).Says("¥2,000 a month", "UTC")
	w.OK(sub("add b --next-billing-date 2027-03-15 --timezone Europe/Paris --discount-percent 12.5" + terms)...)
	w.OK(sub("add c --trial-end 2027-03-20" + terms)...)
	w.OK(sub("add never --dry-run --bill-past" + terms)...)
	w.Exit(2, sub("add a --bill-past"+terms)...).Says("already")
	w.Exit(2, sub("change c --trial-end=")...).Says("--bill-past")
	runOn(w, "2027-03-01", "2027-03-15")
	w.WantPayments("a 2027-02-15 2000 jpy", "a 2027-03-15 2000 jpy", "b 2027-03-15 1750 jpy")
}

func TestCancellationIsNotUndoneByAccident(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("now")
	w.Subscribe("later")
	runOn(w, "2027-03-01")
	w.OK(sub("cancel now")...)
	w.OK(sub("cancel later --at period-end")...).Says("2027-04-01")
	w.OK(sub("resume later")...).Says("still ends on 2027-04-01")
	runOn(w, "2027-04-02")
	for _, command := range []string{"resume now", "pause now", "cancel now --at 2028-01-01", "resume later", "cancel later --at 2028-01-01"} {
		w.Exit(2, sub(command)...).Says("--undo-cancel")
	}
	w.OK(sub("resume now later --undo-cancel")...)
	runOn(w, "2027-04-03", "2027-05-01")
	w.WantStates("now", "paid", "skipped", "paid", "paid")
	w.WantStates("later", "paid", "skipped", "paid", "paid")
	w.WantPayments( // 29/30 of April
		"now 2027-03-01 2999 usd", "now 2027-04-02 2899 usd", "now 2027-05-01 2999 usd",
		"later 2027-03-01 2999 usd", "later 2027-04-02 2899 usd", "later 2027-05-01 2999 usd")
	w.WantSettled(6)
}

func TestFileOfIDsChangesAllOrNone(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("0042")
	w.Subscribe("b")
	w.Subscribe("yen", "currency=jpy", "amount=2000")
	w.Exit(2, sub("adjust --amount -5 --ids", idsFile(w, "b\n42\n"))...).Says(`no subscription "42"`)
	w.Exit(2, sub("adjust --amount -5 b yen")...).Says("cannot be both")
	w.Exit(2, sub("pause --ids", idsFile(w, "\r\n"))...).Says("no ID")

	saved := idsFile(w, "\ufeff0042\r\n\r\n b \r\nb\r\n")
	w.OK(sub("adjust --amount -5 --ids", saved)...)
	w.Exit(2, sub("adjust --amount -5 --ids", saved)...).Says("--again")
	w.OK(sub("adjust b --amount -5 --again")...).Says("$10.00 of credit")
	runOn(w, "2027-03-01")
	w.WantPayments("0042 2027-03-01 2499 usd", "b 2027-03-01 1999 usd", "yen 2027-03-01 2000 jpy")
}

func TestWrongUsageExitsTwoAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	for command, cause := range map[string]string{
		"frobnicate":                  "unknown command",
		"waive":                       "name a subscription",
		"waive a --period=":           "not a date",
		"waive a --period 2027-04-01": "has to be billed or closed first",
		"cancel a --at=":              "not a date",
		"retry a":                     "not been tried",
		"reprice a --amount=":         "not a number",
		"reprice a --amount -1":       "not an amount",
		"adjust a --amount 1,50":      "not a number",
		"adjust a --amount 0.001":     "decimals",
		"change a":                    "say what to change",
		"change a --quantity 0":       "quantity must be",
		"change a --currency jpy":     "needs its --amount",
		"change a --timezone Paris":   "IANA",
		"release a":                   "not held",
		"release":                     "--guard",
		"release --guard typo":        "backlog",
		"release a --bill --skip":     "bill",
	} {
		w.Exit(2, sub(command)...).Says(cause)
	}
	if n := w.Value(`SELECT count(*) FROM events`); n != "1" {
		t.Errorf("%s events, want only the subscription's creation", n)
	}
}

func TestReleaseShowsTheTotalThenBillsOrSkips(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(3, "start=2027-01-01", "amount=10")
	w.Subscribe("mine")
	w.OK(sub("hold mine --reason disputed")...).Says("disputed", "biller subscription release mine")
	runOn(w, "2027-03-01")
	w.WantPayments()

	w.OK(sub("release --guard backlog --dry-run")...).Says("3 subscriptions to release, with 9 periods to bill: $90.00")
	w.OK(sub("release sub_00001 --skip")...).Says("3 periods to skip: $30.00")
	var released struct{ Total billing.Sum }
	w.OK(sub("release --guard backlog --bill --json")...).JSON(&released)
	if released.Total.Count != 6 || released.Total.Amounts["usd"] != 6000 {
		t.Errorf("released %+v, want 6 periods for $60", released.Total)
	}
	w.OK(sub("release --guard price-jump")...).Says("0 subscriptions")
	runOn(w, "2027-03-01", "2027-04-01")
	w.WantStates("sub_00001", "skipped", "paid")
	w.WantValue("2027-01-01 2027-04-01",
		`SELECT period_start || ' ' || period_end FROM periods WHERE state = 'skipped'`)
	w.WantSettled(9)

	w.OK(sub("release mine")...).Says("2 periods to bill: $59.98")
	runOn(w, "2027-04-01")
	w.WantSettled(11)
}

func TestReleaseBillsNoMoreThanWasShown(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.OK(sub("hold a")...)
	j := w.Job()
	release := job.Operation{Accounts: []string{"a"}, Edit: billing.Release{}}
	shown, err := j.Preview(t.Context(), release)
	w.Must(err)

	w.Exec(`UPDATE subscriptions SET amount = 2999`)
	agreed := func(string) billing.Total { return billing.TotalOf(shown[0].Invoices) }
	release.Edit = billing.Release{Agreed: agreed}
	if _, err := j.Operate(t.Context(), release); !errors.Is(err, billing.ErrChangedMeanwhile) {
		t.Fatalf("release returned %v", err)
	}
	runOn(w, "2027-03-01")
	w.WantPayments()
}

func TestReleaseWithSkipAlsoSkipsADeclinedPeriod(t *testing.T) {
	t.Parallel()
	w, intent := inDunning(t)
	w.Must(w.Sim.CancelIntent(intent, "requested_by_customer"))
	runOn(w, "2027-03-02")
	w.OK(sub("release --guard intent --skip")...).Says("1 period to skip")
	runOn(w, "2027-03-04", "2027-04-01")
	w.WantPayments("a 2027-04-01 2999 usd")
}

func TestMistypedPriceLeavesNoProrationBehind(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=31")
	runOn(w, "2027-03-01", "2027-03-31")
	w.Exit(2, sub("change a --amount 3100 --prorate")...).Says("--price-jump")
	w.OK(sub("change a --amount 3100 --prorate --price-jump 101 --dry-run")...).Says("$99.00 of charges")
	runOn(w, "2027-04-01")
	w.WantPayments("a 2027-03-01 3100 usd", "a 2027-04-01 3100 usd")
}

func TestWaiverTakesOnePeriodAndTheOthersAreStillCollected(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "interval=day", "payment_method=pm_LostCard")
	runOn(w, "2027-03-03")
	w.Exit(2, sub("retry a --period 2027-03-02")...).Says("2027-03-01 has to be paid or closed first")
	w.OK(sub("waive a --period 2027-03-02")...).Says("Other periods still owe $59.98")
	w.OK(sub("change a --payment-method pm_new")...)
	runOn(w, "2027-03-03")
	w.WantPayments("a 2027-03-01 2999 usd", "a 2027-03-03 2999 usd")
}

func TestWaiverBesideARunLeavesTheLastWordToStripe(t *testing.T) {
	t.Parallel()
	for frozenAfter, want := range map[stripesim.Endpoint]struct {
		exit, payments int
		state          string
	}{stripesim.Create: {0, 0, "waived"}, stripesim.Confirm: {2, 1, "paid"}} {
		w := billertest.New(t)
		w.Subscribe("a")
		reached, thaw := w.Freeze(1, frozenAfter)
		run := w.Start("run")
		reached()
		w.Exit(want.exit, sub("waive a")...).Says("is " + want.state)
		thaw()
		run.Wait().WantCode(0)
		runOn(w, "2027-03-02")
		w.WantStates("a", want.state)
		w.WantSettled(want.payments)
	}
}

func TestWaiverFindsADebitThatTheLedgerHadNotHeardOfAndStandsIfItFails(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=pm_usBankAccount")
	w.Subscribe("b", "payment_method=pm_usBankAccount_fail")
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Endpoint == stripesim.Confirm || r.Endpoint == stripesim.Read {
			return stripesim.ExecuteThen(http.StatusServiceUnavailable)
		}
		return stripesim.Fault{}
	})
	w.Exit(1, "run", "--attempts=1")
	w.Sim.SetFault(nil)
	w.Exit(2, sub("waive a")...).Says("turned out to have a bank debit under way")
	w.Exit(2, sub("waive b")...).Says("only if it fails")
	w.Exec(`UPDATE subscriptions SET payment_method = 'pm_pays' WHERE id = 'b'`)
	runOn(w, "2027-03-02", "2027-03-06", "2027-03-08")
	w.WantPayments("a 2027-03-01 2999 usd")
	w.WantStates("b", "waived")
}
