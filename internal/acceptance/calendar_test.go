package acceptance

import (
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func TestShortMonthDoesNotMoveTheBillingDay(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "start=2028-01-30")
	runOn(w, "2028-01-30", "2028-02-28")
	w.WantSettled(1)
	runOn(w, "2028-02-29", "2028-03-29")
	w.WantValue("2028-03-30", `SELECT period_end::text FROM periods WHERE period_start = '2028-02-29'`)
	w.WantPayments("a 2028-01-30 2999 usd", "a 2028-02-29 2999 usd")
}

func TestPeriodIsChargedAtItsFirstInstantWhereMidnightIsOdd(t *testing.T) {
	t.Parallel()
	for zone, c := range map[string]struct{ start, first string }{
		"America/Santiago": {"2027-09-05", "2027-09-05T04:00:00Z"}, // the day begins at 01:00
		"America/Havana":   {"2027-11-07", "2027-11-07T04:00:00Z"}, // midnight comes twice
	} {
		w := billertest.New(t)
		w.Subscribe("a", "start="+c.start, "timezone="+zone)
		first, err := time.Parse(time.RFC3339, c.first)
		w.Must(err)
		runOn(w, first.Add(-10*time.Minute).Format(time.RFC3339))
		w.WantPayments()
		runOn(w, c.first)
		w.WantSettled(1)
		runOn(w, first.Add(time.Hour).Format(time.RFC3339))
		w.WantSettled(1)
	}
}

func TestTrialEndsInAProratedPeriodUpToTheAnchor(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=10", "quantity=3", "trial_end=2027-03-15", "anchor=2027-01-01", "discount_percent=50", "discount_until=2027-05-01")
	runOn(w, "2027-03-01", "2027-03-14")
	w.WantPayments()
	runOn(w, "2027-03-15", "2027-04-01", "2027-05-01")
	// $30 × 17/31 is $16.45, and half of that rounds to a discount of $8.23.
	w.WantPayments("a 2027-03-15 822 usd", "a 2027-04-01 1500 usd", "a 2027-05-01 3000 usd")
}

func TestChangeTakesEffectNextPeriodUnlessProrated(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	for _, id := range []string{"plain", "prorated", "yearly"} {
		w.Subscribe(id, "amount=31")
	}
	runOn(w, "2027-03-01", "2027-03-22")
	w.OK(sub("change plain --amount 62")...)
	w.OK(sub("change prorated --quantity 2 --prorate")...).Says("$10.00 of charges")
	w.OK(sub("change yearly --interval year --amount 300 --anchor 2027-04-01")...)
	runOn(w, "2027-03-23", "2027-04-01", "2027-05-01")
	w.WantPayments(
		"plain 2027-03-01 3100 usd", "plain 2027-04-01 6200 usd", "plain 2027-05-01 6200 usd",
		"prorated 2027-03-01 3100 usd", "prorated 2027-04-01 7200 usd", "prorated 2027-05-01 6200 usd",
		"yearly 2027-03-01 3100 usd", "yearly 2027-04-01 30000 usd")
}

func TestPauseSkipsThePeriodsThatBeginInItWheneverRunsCome(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "interval=week")
	w.OK(sub("pause a")...) // the first week has begun, and no run has opened it
	w.At("2027-03-16")
	w.OK(sub("resume a")...)
	runOn(w, "2027-03-22")
	w.WantStates("a", "paid", "skipped", "paid", "paid")
	w.WantPayments("a 2027-03-01 2999 usd", "a 2027-03-16 2571 usd", "a 2027-03-22 2999 usd") // 6/7 of a week
	w.WantSettled(3)
}

func TestEarlierDebtOutlivesACancellationAtADate(t *testing.T) {
	t.Parallel()
	w, _ := inDunning(t)
	w.OK(sub("cancel a --at 2027-03-02")...)
	runOn(w, "2027-03-04", "2027-04-01", "2027-05-01")
	w.WantPayments("a 2027-03-01 2999 usd")
	w.OK(sub("adjust a --amount 5")...).Says("final invoice")
	runOn(w, "2027-05-01", "2027-06-01")
	w.WantPayments("a 2027-03-01 2999 usd", "a final/2027-03-02 500 usd")
}

func TestCancellationVoidsAPeriodThatNoRunHasOpened(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	delete(w.Env, "STRIPE_API_KEY")
	w.OK(sub("cancel a")...).Says("$29.99, is voided")
	runOn(w, "2027-03-01", "2027-04-01")
	w.WantStates("a", "voided")
	w.WantPayments()
}

func TestTotalTooSmallToChargeIsCarried(t *testing.T) {
	t.Parallel()
	w := billertest.New(t, func(c *stripesim.Config) {
		c.Settlements = map[string]stripesim.Settlement{"eur": {Minimum: 100}}
	})
	w.Subscribe("known", "amount=0.20")
	w.Subscribe("told", "amount=0.60", "currency=eur") // only Stripe knows that this is too small
	w.Subscribe("free", "amount=0")
	runOn(w, "2027-03-01", "2027-04-01", "2027-05-01")
	w.WantPayments("known 2027-05-01 60 usd", "told 2027-04-01 120 eur")
	w.WantStates("told", "carried", "paid", "carried")
	w.WantStates("free", "paid", "paid", "paid")
}

func TestDaysOutOfServiceStayUnbilledInAZoneFurtherEast(t *testing.T) {
	const moveEast, undo = "change a --timezone Asia/Tokyo", "resume a --undo-cancel"
	playEach(t, map[string]scenario{
		"they were credited": {
			"amount=31",
			[]string{"2027-03-01", "at 2027-03-11", "cancel a --at 2027-03-11 --prorate", "at 2027-03-21", undo,
				moveEast, "2027-03-21", "2027-04-01"},
			[]string{"2027-03-01 3100", "2027-04-01 2100"},
		},
		"they follow an end that was taken back": {
			"amount=30 cancel_at=2027-04-01",
			[]string{"2027-03-01", "at 2027-04-21", undo, moveEast, "2027-04-21"},
			[]string{"2027-03-01 3000", "2027-04-21 1000"},
		},
		"a pause was dated back to the first of them": {
			"amount=30",
			[]string{"2027-03-01", "at 2027-04-02", "pause a --at 2027-04-01", moveEast, "2027-04-02"},
			[]string{"2027-03-01 3000"},
		},
	})
}
