package billing

import (
	"testing"

	"pgregory.net/rapid"

	"biller/internal/money"
	"biller/internal/property"
)

func at(date string) When { return When{Day: property.Date(date)} }

// billedApril has run on 1 April, the first day of a cycle of 30 days at $1 a day.
func billedApril(t *testing.T, b bank) *desk {
	d := newDesk(t, dollarADay())
	d.stripe.bank = b
	d.run()
	return d
}

func (d *desk) wantBilled(want money.Minor) {
	d.t.Helper()
	if got := sumOf(d.billed()); got != want {
		d.t.Fatalf("%d stands billed, want %d%s", got, want, d.books())
	}
}

func TestStoppingAndRestartingInventsNoCredit(t *testing.T) {
	t.Parallel()
	property.Check(t, func(t *rapid.T) {
		d := newDesk(t, dollarADay())
		d.stripe.bank = declines
		all := d.serviceActions()
		all[""] = func(t *rapid.T) { creditIsCovered(t, d) }
		t.Repeat(all)
	})
}

func TestCancelingLeavesNoCreditForDaysThatWereNeverPaid(t *testing.T) {
	d := billedApril(t, debits)
	d.on("2027-04-02").must(Change{Restart: true})
	d.run()
	d.stripe.bank = declines
	d.stripe.endDebits()
	d.must(Cancel{})
	d.run()
	d.wantBilled(0)
}

func TestCancelingLeavesNoCreditForDaysThatAVoidedPeriodsCreditPaidFor(t *testing.T) {
	d := billedApril(t, declines)
	d.must(Cancel{At: at("2027-05-01")})
	d.on("2027-04-02").must(Change{Restart: true})
	d.run()
	d.on("2027-04-03").must(Cancel{At: at("2027-04-03"), Prorate: true}, Cancel{})
	d.run()
	if d.Unbilled() != 0 {
		t.Errorf("a customer who paid nothing is left with %d%s", d.Unbilled(), d.books())
	}
}

func TestAnAmountThatWasWrittenOffIsNotCredited(t *testing.T) {
	d := newDesk(t, monthly(40, "2027-04-01"))
	d.run()
	d.must(Cancel{At: at("2027-04-01"), Prorate: true}, Cancel{})
	if d.Unbilled() != 0 {
		t.Errorf("a customer who paid nothing is left with %d%s", d.Unbilled(), d.books())
	}
}

func TestARestartThatWaitsOnStripeBillsNoDayTwice(t *testing.T) {
	terms := dollarADay()
	terms.Anchor = property.Date("2027-04-03")
	d := newDesk(t, terms)
	d.stripe.bank = declines
	d.run()
	d.must(Change{Restart: true})
	d.on("2027-04-03").run()
	d.wantBilled(3000)
}

func TestALateRunSkipsTheDaysUntilACancellationWasTakenBack(t *testing.T) {
	d := billedApril(t, pays)
	d.must(Cancel{At: at("2027-05-02")})
	d.on("2027-05-17").must(Resume{UndoCancel: true})
	d.run()
	d.wantBilled(3000 + 100 + 1400)
}

func TestALateRunProratesNoDaysThatACancellationCredited(t *testing.T) {
	d := billedApril(t, pays)
	upgrade := d.priceChange(6000, true)
	upgrade.At = at("2027-04-03")
	d.must(upgrade)
	d.on("2027-04-03").must(Cancel{At: at("2027-04-03"), Prorate: true})
	d.on("2027-05-01").must(Resume{UndoCancel: true})
	d.run()
	d.wantBilled(200 + 6000)
}

func TestAScheduledRestartIsMadeThoughALaterEndWasCredited(t *testing.T) {
	d := billedApril(t, pays)
	restart := d.priceChange(6000, false)
	restart.Restart = true
	restart.At = at("2027-04-03")
	d.must(restart, Cancel{At: at("2027-04-19"), Prorate: true})
	d.on("2027-04-03").run()
	d.on("2027-04-19").run()
	d.wantBilled(2*100 + 16*200)
}

func TestDaysBetweenTwoCancellationsAreBilled(t *testing.T) {
	d := billedApril(t, pays)
	d.on("2027-04-02").must(Cancel{At: at("2027-04-02"), Prorate: true})
	d.on("2027-04-05").must(Resume{UndoCancel: true}, Cancel{At: at("2027-04-25"), Prorate: true})
	d.run()
	d.wantBilled(100 + 2000)
}

func TestTheDaysOfAVoidedNewCycleAreBilledWhenServiceGoesOn(t *testing.T) {
	terms := dollarADay()
	terms.Anchor = property.Date("2027-04-11")
	d := newDesk(t, terms)
	d.run()
	d.must(Change{Restart: true}, Cancel{}, Resume{UndoCancel: true})
	d.on("2027-04-11").run()
	d.wantBilled(3000)
}

func TestAnEditOverridesAScheduledChangeThatNoRunHasMade(t *testing.T) {
	d := billedApril(t, pays)
	dearer := d.priceChange(6000, false)
	dearer.At = at("2027-04-03")
	d.must(dearer)
	d.on("2027-04-05").must(d.priceChange(3000, false))
	d.on("2027-05-01").run()
	d.wantBilled(3000 + 3000)
}
