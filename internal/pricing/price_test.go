package pricing

import (
	"fmt"
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/property"
)

func tiered(model Model, tiers ...Tier) *Price {
	return &Price{ID: "p", Name: "P", Currency: "usd", Interval: calendar.Month, IntervalCount: 1, Model: model, Tiers: tiers}
}

func packaged(size, free int64, amount money.Decimal) *Price {
	p := tiered(Package)
	p.PackageSize, p.FreeUnits, p.UnitAmount = size, free, amount
	return p
}

// The figures are those of Stripe's pages on tiered pricing and on transforming quantities.
func TestStripesWorkedExamplesComeOutToTheCent(t *testing.T) {
	fonts := []Tier{{UpTo: 5, UnitAmount: "7"}, {UpTo: 10, UnitAmount: "6.5"}, {UnitAmount: "6"}}
	withFlat := []Tier{{5, "5", "10"}, {10, "4", "20"}, {15, "3", "30"}, {20, "2", "40"}, {0, "1", "50"}}
	for name, c := range map[string]struct {
		price *Price
		want  map[money.Decimal]money.Minor
	}{
		"volume":               {tiered(Volume, fonts...), map[money.Decimal]money.Minor{"1": 700, "5": 3500, "6": 3900, "20": 12000, "25": 15000}},
		"graduated":            {tiered(Graduated, fonts...), map[money.Decimal]money.Minor{"1": 700, "5": 3500, "6": 4150, "20": 12750, "25": 15750}},
		"volume with flat":     {tiered(Volume, withFlat...), map[money.Decimal]money.Minor{"12": 6600, "0": 1000}},
		"graduated with flat":  {tiered(Graduated, withFlat...), map[money.Decimal]money.Minor{"12": 11100, "0": 1000}},
		"a car by the hour":    {packaged(60, 0, "10"), map[money.Decimal]money.Minor{"150": 3000}},
		"users in groups of 5": {packaged(5, 0, "10"), map[money.Decimal]money.Minor{"1": 1000, "3": 1000, "5": 1000, "6": 2000, "7": 2000}},
	} {
		for quantity, want := range c.want {
			if got := Sum(c.price.Lines(quantity)); got != want {
				t.Errorf("%s: %s cost %d, want %d", name, quantity, got, want)
			}
		}
	}
}

func TestEachLineIsRoundedOnceHalfUp(t *testing.T) {
	halves := tiered(Graduated, Tier{UpTo: 1, UnitAmount: "0.005"}, Tier{UnitAmount: "0.000000000001", FlatAmount: "0.004"})
	for quantity, want := range map[money.Decimal]money.Minor{"0.999": 0, "1": 1, "1000000000": 1, "1000000001": 2} {
		if got := Sum(halves.Lines(quantity)); got != want {
			t.Errorf("%s cost %d, want %d", quantity, got, want)
		}
	}
	for quantity, want := range map[money.Decimal]money.Minor{"0": 0, "50": 0, "50.001": 400, "150": 400, "151": 800} {
		if got := Sum(packaged(100, 50, "4").Lines(quantity)); got != want {
			t.Errorf("%s in packages cost %d, want %d", quantity, got, want)
		}
	}
}

var anyUnitAmount = rapid.Custom(func(t *rapid.T) money.Decimal {
	return money.DecimalOf(big.NewRat(rapid.Int64Range(0, 99_999).Draw(t, "ten-thousandths"), 10_000))
})

var anyPrice = rapid.Custom(func(t *rapid.T) *Price {
	p := tiered(rapid.SampledFrom([]Model{PerUnit, Graduated, Volume, Package}).Draw(t, "model"))
	switch p.Model {
	case Package:
		return packaged(rapid.Int64Range(1, 30).Draw(t, "size"), rapid.Int64Range(0, 30).Draw(t, "free"), anyUnitAmount.Draw(t, "amount"))
	case PerUnit:
		p.UnitAmount = anyUnitAmount.Draw(t, "amount")
	default:
		var upTo int64
		for range rapid.IntRange(1, 5).Draw(t, "tiers") {
			upTo += rapid.Int64Range(1, 30).Draw(t, "width")
			p.Tiers = append(p.Tiers, Tier{upTo, anyUnitAmount.Draw(t, "unit"), anyUnitAmount.Draw(t, "flat")})
		}
		p.Tiers[len(p.Tiers)-1].UpTo = 0
	}
	return p
})

// unitByUnit prices a whole quantity the slow way, in major units.
func unitByUnit(p *Price, quantity int64) *big.Rat {
	tierOf := func(unit int64) int {
		for i, tier := range p.Tiers {
			if unit <= tier.UpTo {
				return i
			}
		}
		return len(p.Tiers) - 1
	}
	sum := new(big.Rat)
	switch p.Model {
	case Graduated:
		sum.Add(sum, p.Tiers[0].FlatAmount.Rat())
	case Volume:
		sum.Add(sum, p.Tiers[tierOf(quantity)].FlatAmount.Rat())
	default:
	}
	for unit := int64(1); unit <= quantity; unit++ {
		switch {
		case p.Model == Graduated:
			sum.Add(sum, p.Tiers[tierOf(unit)].UnitAmount.Rat())
			if tierOf(unit) != tierOf(unit-1) {
				sum.Add(sum, p.Tiers[tierOf(unit)].FlatAmount.Rat())
			}
		case p.Model == Volume:
			sum.Add(sum, p.Tiers[tierOf(quantity)].UnitAmount.Rat())
		case p.Model == PerUnit || unit > p.FreeUnits && (unit-p.FreeUnits-1)%p.PackageSize == 0:
			sum.Add(sum, p.UnitAmount.Rat())
		}
	}
	return sum
}

func TestLinesComeToThePriceOfEachUnitButForRounding(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		p := anyPrice.Draw(t, "price")
		if problems := p.Problems(); len(problems) > 0 {
			t.Fatal(problems)
		}
		quantity := rapid.Int64Range(0, 160).Draw(t, "quantity")
		lines := p.Lines(money.WholeDecimal(quantity))
		off := p.Currency.Exact(money.DecimalOf(unitByUnit(p, quantity)))
		off.Sub(off, big.NewRat(int64(Sum(lines)), 1))
		if off.Abs(off).Cmp(big.NewRat(int64(len(lines)), 2)) > 0 {
			t.Fatalf("%+v is off by %s cents", lines, off.FloatString(3))
		}
	})
}

func TestAPeriodsLinesAddUpAndNeverGoBelowZero(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		tariff := Tariff{Terms: monthly(money.Minor(rapid.Int64Range(0, 5000).Draw(t, "amount")), "2027-03-01")}
		tariff.Discount = Percent(rapid.Int64Range(0, int64(Whole)).Draw(t, "discount"))
		tariff.Coupon = "c"
		coupon := &Coupon{ID: "c", PercentOff: Percent(rapid.Int64Range(1, int64(Whole)).Draw(t, "percent"))}
		if rapid.Bool().Draw(t, "by amount") {
			coupon = &Coupon{ID: "c", AmountOff: money.WholeDecimal(rapid.Int64Range(1, 500).Draw(t, "off")), Currency: "usd"}
		}
		tariff.Catalog = Catalog{Prices: map[string]*Price{}, Coupons: map[string]*Coupon{"c": coupon}}
		for i := range rapid.IntRange(0, 3).Draw(t, "items") {
			id := fmt.Sprint("p", i)
			tariff.Catalog.Prices[id] = anyPrice.Draw(t, "price")
			tariff.Items = tariff.Items.With(Item{id, rapid.Int64Range(0, 99).Draw(t, "quantity")})
		}
		start := tariff.Start + calendar.Date(rapid.IntRange(0, 30).Draw(t, "day"))
		_, end := tariff.Cycle(start)
		cost := tariff.PriceOf(start, end)
		if lines := tariff.Lines(start, end, cost); Sum(lines) != cost.Net() || cost.Net() < 0 {
			t.Fatalf("%+v are the lines of %+v", lines, cost)
		}
	})
}

func TestABackdatedItemSurvivesALaterEditOfAnother(t *testing.T) {
	terms := monthly(0, "2027-03-01")
	with := func(items Items) Terms {
		terms.Items = items
		return terms
	}
	history := History{{Terms: with("seats:5")}, {Terms: with("seats:7"), EffectiveOn: property.Date("2027-04-10")}}
	entries := history.Redate(with("backups seats:5"), property.Date("2027-04-01"), property.Date("2027-04-20").UTC())
	if got := entries[len(entries)-1].Items; got != "backups seats:7" {
		t.Errorf("the items end as %q", got)
	}
}

func TestItemsAreReadInAnyOrderAndRefusedIfUnclear(t *testing.T) {
	for text, want := range map[string]Items{
		"seats:5 api-calls": "api-calls seats:5", " seats:01,b:0; a\t": "a b:0 seats", "": "",
	} {
		if got, err := ParseItems(text); got != want || err != nil {
			t.Errorf("%q is read as %q (%v), want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"seats: 5", "seats:-1", "seats:1.5", "seats:2 seats:3", "seats:1000000000", "sièges", ":5"} {
		if got, err := ParseItems(text); err == nil {
			t.Errorf("%q is read as %q", text, got)
		}
	}
}
