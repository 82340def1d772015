package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"biller/internal/billertest"
)

const priceList = `
prices:
  - {id: seats, name: Seats, currency: usd, interval: month, unit_amount: "8"}
  - {id: seats-yearly, currency: usd, interval: year, unit_amount: "80"}
  - {id: seats-eur, currency: eur, interval: month, unit_amount: "8"}
  - {id: backups, currency: usd, interval: month, unit_amount: "6"}
  - {id: fonts, currency: usd, interval: month, model: graduated,
     tiers: [{up_to: 5, unit_amount: "7"}, {up_to: 10, unit_amount: "6.5"}, {unit_amount: "6"}]}
  - {id: api, name: API calls, currency: usd, interval: month, meter: calls, model: graduated,
     tiers: [{up_to: 1000, unit_amount: "0"}, {unit_amount: "0.002", flat_amount: "5"}]}
  - {id: calls, currency: usd, interval: month, meter: calls, unit_amount: "1"}
  - {id: dear-calls, currency: usd, interval: month, meter: calls, unit_amount: "2"}
  - {id: weekly-calls, currency: usd, interval: week, meter: calls, unit_amount: "1"}
  - {id: bulk-calls, currency: usd, interval: month, meter: calls, model: volume,
     tiers: [{up_to: 10, unit_amount: "3"}, {unit_amount: "1"}]}
  - {id: peak, currency: usd, interval: month, meter: peak, aggregate: max, unit_amount: "1"}
  - {id: stock, currency: usd, interval: month, meter: stock, aggregate: last, unit_amount: "1"}
  - {id: visits, currency: usd, interval: month, meter: visits, aggregate: count, unit_amount: "1"}
coupons:
  - {id: ten-off-twice, amount_off: "10", currency: usd, periods: 2}
  - {id: hundred-off, amount_off: "100", currency: usd}
  - {id: half, percent_off: 50}
  - {id: half-once, percent_off: 50, periods: 1}
  - {id: euro-off, amount_off: "1", currency: eur}
`

// pricedWorld has the price list, and a clock before any subscription begins.
func pricedWorld(t *testing.T) *billertest.World {
	w := billertest.New(t)
	w.At("2027-02-27")
	applyText(w, priceList).WantCode(0)
	return w
}

// playPriced is play with two more lines: "use ID QUANTITY TIME [METER]" records an event as an application would,
// and "sql …" runs a statement. In terms, commas part the items.
func playPriced(w *billertest.World, script ...string) {
	w.T.Helper()
	for _, line := range script {
		switch words := append(strings.Fields(line), "calls"); words[0] {
		case "use":
			w.Exec(fmt.Sprintf(`SET LOCAL biller.max_backlog = '1 year';
				INSERT INTO usage (id, subscription, quantity, at, meter)
				VALUES ('%s', 'a', %s, timestamp '%s' AT TIME ZONE 'UTC', '%s')`, words[1], words[2], words[3], words[4]))
		case "sql":
			w.Exec(strings.TrimPrefix(line, "sql "))
		default:
			play(w, line)
		}
	}
}

func playEachPriced(t *testing.T, scenarios map[string]scenario) {
	t.Parallel()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := pricedWorld(t)
			w.Subscribe("a", strings.Fields(s.terms)...)
			playPriced(w, s.script...)
			wantPaid(w, s.want...)
		})
	}
}

func TestItemsAreBilledInAdvanceOnOneInvoice(t *testing.T) {
	playEachPriced(t, map[string]scenario{
		"a fee, seats and tiers": {
			"amount=20 items=seats:5,fonts:6",
			[]string{"2027-03-01"},
			[]string{"2027-03-01 10150"},
		},
		"a short first period": {
			"amount=0 items=seats:5,backups start=2027-04-16 anchor=2027-04-01",
			[]string{"2027-04-16", "2027-05-01"},
			[]string{"2027-04-16 2300", "2027-05-01 4600"},
		},
		"more seats from the next period": {
			"amount=0 items=seats:5",
			[]string{"2027-03-01", "at 2027-03-10", "item set a --price seats --quantity 7", "item set a --price seats", "2027-04-01"},
			[]string{"2027-03-01 4000", "2027-04-01 5600"},
		},
		"prorated, up and down": {
			"amount=0 items=seats:5,backups start=2027-04-01",
			[]string{"2027-04-01", "at 2027-04-16", "item set a --price seats --quantity 7 --prorate",
				"item remove a --price backups --prorate", "2027-05-01"},
			[]string{"2027-04-01 4600", "2027-05-01 6100"},
		},
		"prorated now": {
			"amount=10 start=2027-04-01",
			[]string{"2027-04-01", "at 2027-04-16", "item set a --price backups --prorate --now --request-id r1",
				"item set a --price backups --prorate --now --request-id r1", "2027-04-16", "2027-05-01"},
			[]string{"2027-04-01 1000", "change/r1 300", "2027-05-01 1600"},
		},
		"a scheduled item leaves a later edit of another": {
			"amount=0 items=seats:5,backups",
			[]string{"2027-03-01", "item remove a --price backups --at period-end", "at 2027-03-10",
				"item set a --price seats --quantity 6", "2027-04-01"},
			[]string{"2027-03-01 4600", "2027-04-01 4800"},
		},
		"by plain SQL": {
			"amount=10",
			[]string{"2027-03-01", "at 2027-04-02", "sql UPDATE subscriptions SET items = 'seats:2'", "2027-05-01"},
			[]string{"2027-03-01 1000", "2027-04-01 1000", "2027-05-01 2600"},
		},
		"to a yearly plan with its own seats": {
			"amount=0 items=seats:5 start=2027-04-01",
			[]string{"2027-04-01", "at 2027-04-16", "change a --interval year --items seats-yearly:5 --restart", "2027-04-16"},
			[]string{"2027-04-01 4000", "2027-04-16 38000"},
		},
		"repriced to today's items": {
			"amount=0 items=seats:5 payment_method=pm_InsufficientFunds",
			[]string{"2027-03-01", "item set a --price seats --quantity 2", "reprice a", useGoodCard, "2027-03-02"},
			[]string{"2027-03-01 1600"},
		},
	})
}

func TestCouponsRunForTheirPeriodsAndNeverGoBelowZero(t *testing.T) {
	months := []string{"2027-03-01", "2027-04-01", "2027-05-01"}
	playEachPriced(t, map[string]scenario{
		"for two periods": {
			"amount=30 coupon=ten-off-twice", months,
			[]string{"2027-03-01 2000", "2027-04-01 2000", "2027-05-01 3000"},
		},
		"after the discount, for good": {
			"amount=0 items=seats:5 discount_percent=10 coupon=half", months,
			[]string{"2027-03-01 1800", "2027-04-01 1800", "2027-05-01 1800"},
		},
		"more than the price leaves no credit": {
			"amount=30 coupon=hundred-off",
			[]string{"2027-03-01", "at 2027-03-02", "change a --coupon=", "2027-04-01"},
			[]string{"2027-04-01 3000"},
		},
		"a skipped period does not count": {
			"amount=30 coupon=ten-off-twice",
			[]string{"2027-03-01", "pause a", "2027-04-01", "at 2027-05-01T00:00:00Z", "resume a", "2027-05-01", "2027-06-01"},
			[]string{"2027-03-01 2000", "2027-05-01 2000", "2027-06-01 3000"},
		},
		"a proration is discounted too": {
			"amount=0 items=seats:5 coupon=half-once start=2027-04-01",
			[]string{"2027-04-01", "at 2027-04-16", "item set a --price seats --quantity 10 --prorate", "2027-05-01"},
			[]string{"2027-04-01 2000", "2027-05-01 9000"},
		},
		"and an amount comes off only once": {
			"amount=30 coupon=ten-off-twice start=2027-04-16 anchor=2027-04-01",
			[]string{"2027-04-16", "change a --amount 60 --prorate", "2027-05-01"},
			[]string{"2027-04-16 500", "2027-05-01 6500"},
		},
	})
}

func TestItemOrCouponThatDoesNotFitIsRefusedAtEveryDoor(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	w.Subscribe("a", "items=seats")
	for _, c := range [][3]string{
		{"items", "chairs", "not in the price list"},
		{"items", "seats-eur", "is in EUR"},
		{"items", "seats-yearly", "seats-yearly"},
		{"items", "weekly-calls", "does not go evenly"},
		{"items", "calls:5", "takes its quantity from usage"},
		{"items", "calls dear-calls", "meter"},
		{"items", "seats:2 seats:3", "twice"},
		{"coupon", "spring", "not in the price list"},
		{"coupon", "euro-off", "is in EUR"},
		{"interval", "year", "seats"},
	} {
		column, value, reason := c[0], c[1], c[2]
		w.Exit(2, "subscription", "change", "a", "--dry-run", "--"+column, value).Says(reason)
		w.Exit(2, "subscription", "change", "a", "--at", "2027-06-01", "--"+column, value).Says(reason)
		w.Exit(2, append(sub("add b --customer cus_b --amount 0 --currency usd --interval month --start 2027-03-01 "+
			"--items seats --dry-run"), "--"+column, value)...).Says(reason)
		err := w.TryExec(`UPDATE subscriptions SET "`+column+`" = $1`, value)
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("SQL that sets %s to %s gives %v", column, value, err)
		}
	}
	w.Exit(2, sub("item remove a --price chairs")...).Says("chairs")
	play(w, "change a --coupon half-once", "2027-03-01", "at 2027-03-02", "change a --coupon=")
	w.Exit(2, sub("change a --coupon half-once")...).Says("has had all the periods")
}
