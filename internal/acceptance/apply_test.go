package acceptance

import (
	"os"
	"strings"
	"testing"

	"biller/internal/billertest"
)

const examplePriceList = "../../testdata/apply/prices.yaml"

// applyText gives a price list to `biller apply` on standard input.
func applyText(w *billertest.World, content string, flags ...string) billertest.Result {
	w.T.Helper()
	p := w.Command(append([]string{"apply", "-"}, flags...)...)
	p.Stdin = strings.NewReader(content)
	w.Must(p.Start())
	return p.Wait()
}

// seatsAndCoupon has the price seats on line 2 and the coupon off on line 4. Each pair replaces a part of it.
func seatsAndCoupon(oldAndNew ...string) string {
	return strings.NewReplacer(oldAndNew...).Replace(`prices:
- {id: seats, name: Seats, currency: usd, interval: month, unit_amount: 8}
coupons:
- {id: off, name: Launch, amount_off: 10, currency: USD}
`)
}

func wantQueryToGive(w *billertest.World, query, want string) {
	w.T.Helper()
	if got := w.Value(query); got != want {
		w.T.Errorf("%s: got %q, want %q", query, got, want)
	}
}

func TestExamplePriceListAppliesOnce(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const written = `SELECT concat_ws(' ', (SELECT count(*) FROM prices), (SELECT count(*) FROM events), count(*))
		FROM runs WHERE command = 'apply' AND outcome = 'done'`
	w.OK("price", "list", "--json").Says(`{"prices":[],"coupons":[]}`)
	planned := w.OK("apply", examplePriceList, "--dry-run").Says("+ price api-calls", "tiers[1].flat_amount")
	wantQueryToGive(w, written, "0 0 0")

	applied := w.OK("apply", examplePriceList, "--author", "cfo")
	difference, _, _ := strings.Cut(planned.Stdout, "Would add 4")
	applied.Says(difference + "Added 4, changed 0")
	w.OK("apply", examplePriceList).Says("Nothing to change")
	w.OK("apply", examplePriceList, "--json").Says(`"unchanged":4,"changes":[]`)
	wantQueryToGive(w, written, "3 4 3")

	w.OK("prices", "list").Says("€8.00 each", "€0.002 each and €5.00 flat", "after 50 free", "3 periods")
	w.OK("events", "--type", "coupon.added").Says(`"code":"launch"`, `"author":"cfo"`, `"amount_off":{"to":"10"}`)
	w.OK("events", "--type", "price.added", "--format", "text").Says("price.added: seats", "unit_amount none → 8")

	applyText(w, seatsAndCoupon("Seats", `"<A & B>"`)).WantCode(0).Says("Added 1, changed 1")
	applyText(w, seatsAndCoupon("Seats", `"<A & B>"`)).WantCode(0).Says("Nothing to change")
	wantQueryToGive(w, `SELECT string_agg(id, ' ' ORDER BY id) FROM prices`, "api-calls seats sms")
}

func TestBilledPriceChangesOnlyItsName(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	applyText(w, seatsAndCoupon()).WantCode(0)
	w.Subscribe("a", "amount=0", "items=seats:5", "coupon=off")
	dearer := seatsAndCoupon(": 8", ": 9")
	applyText(w, dearer, "--dry-run").WantCode(0).Says("used by 1 subscription", "8 → 9")
	applyText(w, dearer).WantCode(0)
	w.OK("run")
	w.WantPayments("a 2027-03-01 3500 usd")

	changed := seatsAndCoupon(": 10", ": 20") + "- {id: new, percent_off: 5}\n"
	for _, flag := range []string{"--dry-run", "--dry-run=false"} {
		applyText(w, changed, flag).WantCode(2).Says(
			"line 2: price seats: unit_amount cannot change from 9 to 8, since the price has been billed: use a new ID",
			"line 4: coupon off: amount_off cannot change from 10 to 20")
	}
	applyText(w, changed+"seller: {}", "--json").WantCode(2).Says(`{"line":2,`, `{"line":4,`, `{"line":6,`)
	wantQueryToGive(w, `SELECT count(*) FROM coupons`, "1")
	wantQueryToGive(w, `SELECT count(*) FROM runs WHERE command = 'apply' AND outcome = 'refused'`, "1")

	applyText(w, seatsAndCoupon(": 8", ": 9.00", "Seats", "Users", "Launch", "Hello")).WantCode(0).Says("changed 2")
	w.OK("events", "--type", "price.changed,coupon.changed", "--format", "text").
		Says("name Seats → Users", "name Launch → Hello")
	w.OK("price", "list", "--json").Says(`"name":"Users"`, `"unit_amount":"9","billed":true`)
	play(w, "2027-04-01")
	w.WantPayments("a 2027-03-01 3500 usd", "a 2027-04-01 3500 usd")
}

func TestPriceInUseKeepsWhatItsSubscriptionsRelyOn(t *testing.T) {
	t.Parallel()
	for name, takeUp := range map[string]func(*billertest.World){
		"now": func(w *billertest.World) { w.Subscribe("a", "items=seats:2", "coupon=off") },
		"in dated terms": func(w *billertest.World) {
			w.Subscribe("a")
			w.OK("run")
			w.Exec(`UPDATE subscriptions SET items = 'seats', coupon = 'off'`)
			w.Exec(`UPDATE subscriptions SET items = NULL, coupon = NULL`)
		},
		"in a scheduled change": func(w *billertest.World) {
			w.Subscribe("a")
			play(w, "item set a --price seats --at 2027-05-01", "change a --coupon off --at 2027-06-01")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			other := seatsAndCoupon("usd", "eur", "USD", "eur", "month", "year, interval_count: 2, meter: m")
			applyText(w, other).WantCode(0)
			applyText(w, seatsAndCoupon()).WantCode(0)
			takeUp(w)
			applyText(w, other).WantCode(2).Says(`the subscription "a"`, "5 problems",
				"meter cannot change from none to m", "line 4: coupon off: currency cannot change from usd to eur")
			applyText(w, seatsAndCoupon(": 8", ": 9"), "--json").WantCode(0).Says(`"subscriptions":1`)
		})
	}
}

func TestApplyWaitsForARunThatIsBillingThePrice(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	applyText(w, seatsAndCoupon()).WantCode(0)
	run, err := w.DB.Begin()
	w.Must(err)
	_, err = run.Exec(`UPDATE prices SET billed = true`)
	w.Must(err)
	p := w.Command("apply", "-")
	p.Stdin = strings.NewReader(seatsAndCoupon(": 8", ": 9"))
	w.Must(p.Start())
	w.Await("apply to wait for the row", func() bool {
		return w.Value(`SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock'`) == "1"
	})
	w.Must(run.Commit())
	p.Wait().WantCode(2).Says("has been billed")
}

func TestMistakeInAPriceListAppliesNothingAndStaysText(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	applyText(w, seatsAndCoupon()+`"\e[2J": 1`).WantCode(2).Says(`line 5: \x1b[2J is an unknown field`)
	applyText(w, "").WantCode(2).Says("the file is empty")
	w.Exit(2, "apply", "missing.yaml").Says("missing.yaml")
	wantQueryToGive(w, `SELECT count(*) FROM prices`, "0")
}

func TestWorkerRoleAppliesAndFinanceOnlyLooks(t *testing.T) {
	t.Parallel()
	w := billertest.NewAlone(t)
	roles, err := os.ReadFile("../../deploy/roles.sql")
	w.Must(err)
	w.Exec(string(roles))
	w.Exec(`CREATE ROLE worker LOGIN IN ROLE biller_worker; CREATE ROLE finance LOGIN IN ROLE biller_finance`)
	w.Env["DATABASE_URL"] = urlAs(w, "worker")
	w.OK("apply", examplePriceList)
	applyText(w, seatsAndCoupon()).WantCode(0).Says("changed 1")

	w.Env["DATABASE_URL"] = urlAs(w, "finance")
	w.OK("price", "list").Says("seats")
	w.OK("apply", examplePriceList, "--dry-run").Says("usd → eur")
	w.Exit(2, "apply", examplePriceList).Says("permission denied")
}
