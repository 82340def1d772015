package billing

import (
	"math/big"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/internal/property"
)

// readMeters stands in for the ledger's query, with a note of late usage for every event.
func (d *desk) readMeters(a *Account) {
	for _, e := range d.usage {
		a.Unsettle(calendar.Span{From: e.At, To: e.At})
	}
	for _, r := range a.NeededReadings(true) {
		r.Reading = aggregate(d.usage, r.Aggregate, calendar.Span{From: r.From, To: r.To})
	}
}

func aggregate(events []UsageEvent, how pricing.Aggregate, window calendar.Span) Reading {
	r := Reading{Quantity: "0"}
	var latest time.Time
	for _, e := range events {
		if !window.Holds(e.At) || !e.VoidedAt.IsZero() {
			continue
		}
		r.Events++
		isLarger := e.Quantity.Compare(r.Quantity) > 0
		switch {
		case how == pricing.SumOf:
			r.Quantity = money.DecimalOf(new(big.Rat).Add(r.Quantity.Rat(), e.Quantity.Rat()))
		case how == pricing.CountOf:
			r.Quantity = money.WholeDecimal(r.Events)
		case how == pricing.MaxOf && isLarger, how == pricing.LastOf && (e.At.After(latest) || e.At.Equal(latest) && isLarger):
			r.Quantity, latest = e.Quantity, e.At
		}
	}
	return r
}

var anyMeteredPrice = rapid.Custom(func(t *rapid.T) *pricing.Price {
	amount := func() money.Decimal {
		return money.DecimalOf(big.NewRat(rapid.Int64Range(0, 3000).Draw(t, "thousandths"), 1000))
	}
	p := &pricing.Price{
		ID: "p", Name: "P", Currency: "usd", Interval: calendar.Month, IntervalCount: 1, Meter: "m",
		Aggregate: rapid.SampledFrom([]pricing.Aggregate{"sum", "count", "max", "last"}).Draw(t, "aggregate"),
		Model:     rapid.SampledFrom([]pricing.Model{"per_unit", "graduated", "volume", "package"}).Draw(t, "model"),
	}
	switch p.Model {
	case pricing.Package:
		p.PackageSize, p.FreeUnits, p.UnitAmount = 4, 3, amount()
	case pricing.PerUnit:
		p.UnitAmount = amount()
	default:
		for _, upTo := range []int64{2, 9, 0} {
			p.Tiers = append(p.Tiers, pricing.Tier{UpTo: upTo, UnitAmount: amount(), FlatAmount: amount()})
		}
	}
	return p
})

var anyCoupon = rapid.SampledFrom([]*pricing.Coupon{
	nil,
	{ID: "c", PercentOff: 33_33},
	{ID: "c", PercentOff: pricing.Whole, Periods: 1},
	{ID: "c", AmountOff: "7.77", Currency: "usd"},
	{ID: "c", AmountOff: "20", Currency: "usd", Periods: 2},
})

// Two desks have the same subscription, for the first three months of 2027. One gets each event at once. The other
// gets them in any order, on any later day, beside wrong ones that are voided.
func TestUsageComesToTheSameHoweverLateAndInHoweverManySteps(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		terms := monthly(money.Minor(rapid.Int64Range(0, 1000).Draw(t, "amount")), "2027-01-01")
		terms.Interval = rapid.SampledFrom([]calendar.Interval{calendar.Month, calendar.Year}).Draw(t, "interval")
		terms.CancelAt = property.Date("2027-04-01") - calendar.Date(rapid.IntRange(0, 20).Draw(t, "days early"))
		terms.Discount = rapid.SampledFrom([]pricing.Percent{0, 12_50}).Draw(t, "discount")
		terms.Items = "p"
		catalog := pricing.Catalog{Prices: map[string]*pricing.Price{"p": anyMeteredPrice.Draw(t, "price")}}
		if coupon := anyCoupon.Draw(t, "coupon"); coupon != nil {
			terms.Coupon = coupon.ID
			catalog.Coupons = map[string]*pricing.Coupon{coupon.ID: coupon}
		}
		punctual, late := newDesk(t, terms), newDesk(t, terms)
		for _, d := range []*desk{punctual, late} {
			d.Catalog = catalog
			d.UsageFrom = terms.Start
		}

		type arrival struct {
			UsageEvent
			on, voidedOn calendar.Date
		}
		var arrivals []arrival
		for range rapid.IntRange(0, 12).Draw(t, "events") {
			used := terms.Start + calendar.Date(rapid.IntRange(0, 8).Draw(t, "tens of days")*10)
			quantity := money.DecimalOf(big.NewRat(rapid.Int64Range(0, 32).Draw(t, "quarters"), 4))
			e := arrival{UsageEvent: UsageEvent{Quantity: quantity, At: used.UTC()}}
			e.on = used + calendar.Date(rapid.IntRange(0, 70).Draw(t, "days late"))
			if rapid.IntRange(0, 3).Draw(t, "right") == 0 {
				e.voidedOn = e.on + calendar.Date(rapid.IntRange(1, 40).Draw(t, "days until voided"))
			} else {
				punctual.usage = append(punctual.usage, e.UsageEvent)
			}
			arrivals = append(arrivals, e)
		}
		for today := terms.Start; today < terms.Start+200; today += 1 + today%6 {
			late.usage = nil
			for _, e := range arrivals {
				if e.voidedOn != 0 && e.voidedOn <= today {
					e.VoidedAt = e.voidedOn.UTC()
				}
				if e.on <= today {
					late.usage = append(late.usage, e.UsageEvent)
				}
			}
			punctual.on(today.String()).run()
			late.on(today.String()).run()
		}
		if slices.ContainsFunc(late.Invoices, func(inv *Invoice) bool { return inv.State == collect.Waived }) {
			t.Skip("a step was too small for a final invoice, and was written off")
		}
		if got, want := sumOfIssued(late), sumOfIssued(punctual); got != want {
			t.Fatalf("late, it comes to %d:%s\nand at once to %d:%s", got, late.books(), want, punctual.books())
		}
		for _, inv := range punctual.Invoices {
			if inv.Total < 0 || inv.Total != sumOf(inv.Lines) {
				t.Fatalf("%s has a total of %d:%s", inv.ID(), inv.Total, punctual.books())
			}
		}
	})
}

// sumOfIssued counts an invoice that was too small to charge as well.
func sumOfIssued(d *desk) (sum money.Minor) {
	for _, inv := range d.Invoices {
		sum += inv.Total
	}
	return sum
}
