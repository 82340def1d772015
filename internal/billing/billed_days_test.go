package billing

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/internal/property"
)

// dollarADay has cycles of 30 days, so that no price of whole days is rounded.
func dollarADay() pricing.Terms {
	terms := monthly(3000, "2027-04-01")
	terms.Interval = calendar.Day
	terms.IntervalCount = 30
	return terms
}

// Periods tile, so no day is billed twice if no period stands billed for more days than it has.
func TestNoDayIsBilledTwice(t *testing.T) {
	t.Parallel()
	property.Check(t, func(t *rapid.T) {
		d := newDesk(t, dollarADay())
		all := d.serviceActions()
		all[""] = func(t *rapid.T) {
			if d.pass.Purpose != ToCollect {
				return
			}
			for _, p := range d.Periods {
				billed := d.billedForPeriod(p)
				if billed > 100*money.Minor(p.End-p.Start) || billed%100 != 0 {
					t.Fatalf("[%s, %s) stands billed at %d%s", p.Start, p.End, billed, d.books())
				}
			}
		}
		t.Repeat(all)
	})
}

func TestADayOfServiceIsBilledOnceARunHasMetIt(t *testing.T) {
	t.Parallel()
	property.Check(t, func(t *rapid.T) {
		d := newDesk(t, dollarADay())
		all := d.serviceActions()
		delete(all, "bank")
		all[""] = func(t *rapid.T) {
			hasJustRun := d.pass.Purpose == ToCollect && d.pass.AsOf.Equal(d.now)
			isInService := d.Status == pricing.Active && (d.CancelAt == 0 || d.today() < d.CancelAt)
			if !hasJustRun || !isInService {
				return
			}
			p := d.periodOn(d.today())
			if p == nil || d.billedForPeriod(p) < 100*money.Minor(d.today()+1-p.Start) {
				t.Fatalf("today is not billed%s", d.books())
			}
		}
		t.Repeat(all)
	})
}

// drawDatedEdit is an edit whose effect does not depend on which periods have been opened.
func (d *desk) drawDatedEdit(t *rapid.T) Edit {
	at := When{Day: d.today() + calendar.Date(rapid.IntRange(0, 40).Draw(t, "days from today"))}
	var patch pricing.Patch
	patch.Amount = d.major(3000 * money.Minor(rapid.IntRange(1, 4).Draw(t, "dollars a day")))
	edits := []Edit{
		Change{Patch: patch, At: at},
		Change{Patch: patch, At: at, Prorate: true},
		Change{Patch: patch, At: at, Restart: true},
		Pause{},
		Resume{UndoCancel: true},
		Cancel{At: at, Prorate: true},
	}
	return edits[rapid.IntRange(0, len(edits)-1).Draw(t, "edit")]
}

func TestALateRunBillsWhatPunctualOnesWouldHave(t *testing.T) {
	t.Parallel()
	property.Check(t, func(t *rapid.T) {
		punctual := newDesk(t, dollarADay())
		late := newDesk(t, dollarADay())
		punctual.run()
		late.run()
		// Each day's run comes after its edits.
		pass := func(days int) {
			for range days {
				punctual.now = punctual.now.Add(10 * time.Hour)
				punctual.run()
				punctual.now = punctual.now.Add(14 * time.Hour)
			}
			late.now = punctual.now
		}
		for range rapid.IntRange(1, 4).Draw(t, "edits") {
			pass(rapid.IntRange(1, 45).Draw(t, "days"))
			edit := punctual.drawDatedEdit(t)
			if punctual.apply(edit) == nil {
				late.must(edit)
			}
		}
		pass(45)
		punctual.run()
		late.run()
		if got, want := sumOf(late.billed()), sumOf(punctual.billed()); got != want {
			t.Fatalf("the late run billed %d%s\nand the punctual ones %d%s", got, late.books(), want, punctual.books())
		}
	})
}

func (d *desk) priceChange(amount money.Minor, prorate bool) Change {
	change := Change{Prorate: prorate}
	change.Amount = d.major(amount)
	return change
}

func TestProratedChangesBillEachDayAtItsOwnPrice(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		anyAmount := rapid.Int64Range(0, 100_000)
		d := newDesk(t, monthly(money.Minor(anyAmount.Draw(t, "amount")), "2027-03-01"))
		d.run()
		var exact, changes money.Minor // exact is in 31sts of a cent
		for range 31 {
			if rapid.IntRange(0, 5).Draw(t, "change") == 0 {
				changes++
				d.must(d.priceChange(money.Minor(anyAmount.Draw(t, "amount")), true))
			}
			exact += d.Amount
			d.now = d.now.Add(day)
		}
		billed := sumOf(d.billed())
		// Each proration rounds by up to half a cent.
		if off := 31*billed - exact; 2*max(off, -off) > 31*changes {
			t.Fatalf("March was billed %d, and its days come to %d/31", billed, exact)
		}
	})
}

func TestProrationIsMeasuredFromWhatWasBilled(t *testing.T) {
	type step struct {
		amount  money.Minor
		prorate bool
	}
	migrated := monthly(3000, "2026-01-01")
	migrated.NextBillingDate = property.Date("2027-05-01")
	trial := monthly(3000, "2027-04-01")
	trial.TrialEnd = property.Date("2027-05-01")
	for name, c := range map[string]struct {
		terms pricing.Terms
		steps []step
		want  money.Minor
	}{
		"an upgrade":                  {monthly(3000, "2027-04-01"), []step{{6000, true}}, 1500},
		"a downgrade":                 {monthly(3000, "2027-04-01"), []step{{1000, true}}, -1000},
		"half a cent, asked twice":    {monthly(3000, "2027-04-01"), []step{{3001, true}, {3001, true}}, 1},
		"there and back":              {monthly(3000, "2027-04-01"), []step{{6000, true}, {3000, true}}, 0},
		"back from a price unbilled":  {monthly(3000, "2027-04-01"), []step{{90000, false}, {3000, true}}, 0},
		"in days paid to the old one": {migrated, []step{{6000, true}}, 1500},
		"in a trial":                  {trial, []step{{6000, true}}, 0},
	} {
		d := newDesk(t, c.terms)
		d.on("2027-04-16").run()
		for _, s := range c.steps {
			d.must(d.priceChange(s.amount, s.prorate))
		}
		if d.Unbilled() != c.want {
			t.Errorf("%s: the next period takes %d, want %d", name, d.Unbilled(), c.want)
		}
	}
}

func TestRepriceDoesNotCountAProratedChangeTwice(t *testing.T) {
	d := newDesk(t, monthly(3000, "2027-04-01"))
	d.stripe.bank = declines
	d.run()
	d.must(d.priceChange(6000, true), Reprice{})
	d.run()
	if april := d.Invoice("2027-04-01"); april.Amount != 6000 || d.Unbilled() != 0 {
		t.Errorf("April costs %d, with %d more to come", april.Amount, d.Unbilled())
	}
}

func TestAResumedYearIsBilledFromThatDay(t *testing.T) {
	terms := monthly(365_00, "2025-03-02")
	terms.Interval = calendar.Year
	d := newDesk(t, terms)
	d.run()
	d.on("2026-02-01").must(Pause{})
	d.on("2026-03-02").run()
	d.on("2026-03-10").must(Resume{})
	d.run()
	if took := d.stripe.took(); took != 365_00+357_00 {
		t.Errorf("Stripe took %d%s", took, d.books())
	}
}
