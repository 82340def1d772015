package pricing

import (
	"testing"

	"pgregory.net/rapid"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/property"
)

// firstPeriod is what stands billed once the first period is open, and the day on which it ends.
func firstPeriod(terms Terms) (*Billed, calendar.Date) {
	_, end := terms.Cycle(terms.Start)
	tariff := Tariff{Terms: terms}
	lines := tariff.Lines(terms.Start, end, tariff.PriceOf(terms.Start, end))
	return &Billed{Start: terms.Start, Currency: terms.Currency, Lines: lines}, end
}

func TestAProrationIsTheNewPriceCycleByCycleLessWhatWasBilled(t *testing.T) {
	april := func(amount money.Minor) Terms { return monthly(amount, "2027-04-01") }
	yearly := monthly(1200_00, "2027-01-01")
	yearly.Interval = calendar.Year
	halfOffUntilMarch := monthly(100_00, "2027-01-01")
	halfOffUntilMarch.Discount = 50_00
	halfOffUntilMarch.DiscountUntil = property.Date("2027-03-01")
	kronur, moreKronur := april(3000_00), april(3001_00)
	kronur.Currency, moreKronur.Currency = "isk", "isk"
	for name, c := range map[string]struct {
		was, terms Terms
		on         string
		want       money.Minor
	}{
		"half a month at twice the price": {april(3000), april(6000), "2027-04-16", 1500},
		"the first day counts":            {april(3000), april(6000), "2027-04-01", 3000},
		"the last day counts":             {april(3000), april(6000), "2027-04-30", 100},
		"half a cent is charged whole":    {april(3000), april(3001), "2027-04-16", 1},
		"half a cent is credited whole":   {april(3000), april(2999), "2027-04-16", -1},
		"half a króna is charged whole":   {kronur, moreKronur, "2027-04-16", 100},
		// 11 × $100 less 334/365 of $1,200.
		"a year to months":         {yearly, monthly(100_00, "2027-01-01"), "2027-02-01", 192},
		"a discount that runs out": {yearly, halfOffUntilMarch, "2027-02-01", 192 - 50_00},
	} {
		billed, end := firstPeriod(c.was)
		if got := billed.Prorate(&Tariff{Terms: c.terms}, property.Date(c.on), end); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}

func TestOnlyACreditIsCappedAtWhatWasNotPaidBack(t *testing.T) {
	free, dearer := monthly(0, "2027-04-01"), monthly(60_000, "2027-04-01")
	from := property.Date("2027-04-16")
	for paidBack, want := range map[money.Minor]money.Minor{0: -1500, 1500: -1500, 2000: -1000, 3000: 0, 4000: 0} {
		billed, end := firstPeriod(monthly(3000, "2027-04-01"))
		billed.PaidBack = paidBack
		unused, downgrade := billed.CreditUnused(from, end), billed.Prorate(&Tariff{Terms: free}, from, end)
		if unused != want || downgrade != want {
			t.Errorf("with %d paid back, the credits are %d and %d, want %d", paidBack, unused, downgrade, want)
		}
		if got := billed.Prorate(&Tariff{Terms: dearer}, from, end); got != 28_500 {
			t.Errorf("with %d paid back, an upgrade costs %d, want 28500", paidBack, got)
		}
	}
}

func TestDaysAreSettledOnceAndNeverCreditedBeyondTheirPeriod(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		anyAmount := rapid.Int64Range(0, 100_000)
		terms := monthly(money.Minor(anyAmount.Draw(t, "amount")), "2027-03-01")
		billed, end := firstPeriod(terms)
		from := terms.Start
		for range rapid.IntRange(1, 5).Draw(t, "changes") {
			from += calendar.Date(rapid.IntRange(0, 6).Draw(t, "days"))
			terms.Amount = money.Minor(anyAmount.Draw(t, "amount"))
			terms.Interval = property.AnyInterval.Draw(t, "interval")
			line := Line{Kind: Proration, Amount: billed.Prorate(&Tariff{Terms: terms}, from, end), From: from, To: end}
			billed.Lines = append(billed.Lines, line)
			if again := billed.Prorate(&Tariff{Terms: terms}, from, end); again != 0 {
				t.Fatalf("the same change again comes to %d", again)
			}
			if credit := billed.CreditUnused(from, end); credit > 0 || Sum(billed.Lines)+credit < 0 {
				t.Fatalf("%d stands billed, and the rest is credited as %d", Sum(billed.Lines), credit)
			}
		}
		if credit := billed.CreditUnused(billed.Start, end); credit != -Sum(billed.Lines) {
			t.Fatalf("%d stands billed, and the whole period is credited as %d", Sum(billed.Lines), credit)
		}
	})
}

func TestAShortPeriodIsPricedByDays(t *testing.T) {
	terms := monthly(3000, "2027-03-15")
	terms.Anchor = property.Date("2027-01-01")
	if billed, _ := firstPeriod(terms); Sum(billed.Lines) != 1645 {
		t.Errorf("17/31 of $30 is %d", Sum(billed.Lines))
	}
}
