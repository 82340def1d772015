package accrual

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/internal/property"
)

var newYear = calendar.NewDate(2027, time.January, 1)

// drawRevision draws an invoice of 2027 with tax and lines of either sign, and takes parts of it back.
func drawRevision(t *rapid.T) (r Revision, takenBack money.Minor) {
	r.Currency = rapid.SampledFrom([]money.Currency{"usd", "jpy", "isk"}).Draw(t, "currency")
	amount := func(least, most money.Minor, name string) money.Minor {
		step := r.Currency.Step()
		return money.Minor(rapid.Int64Range(int64(least/step), int64(most/step)).Draw(t, name)) * step
	}
	days := func(most int, name string) calendar.Date { return calendar.Date(rapid.IntRange(0, most).Draw(t, name)) }

	var sum money.Minor
	for range rapid.IntRange(1, 4).Draw(t, "lines") {
		l := Line{Kind: pricing.PriceLine, From: newYear + days(100, "from")}
		l.Amount = amount(-20_000, 900_000, "amount")
		l.To = l.From + 1 + days(365, "days")
		r.Lines = append(r.Lines, l)
		sum += l.Amount
	}
	taxation := pricing.Taxation{TaxPercent: "19", TaxOnTop: rapid.Bool().Draw(t, "on top")}
	r.TaxOnTop = taxation.TaxOnTop
	r.TaxPercent = taxation.TaxPercent
	r.Tax, r.Total = taxation.Split(sum, r.Currency)
	r.IssuedAt = (newYear + days(120, "issued")).UTC()

	var credited money.Minor
	at := r.IssuedAt
	for range rapid.IntRange(0, 3).Draw(t, "reversals") {
		at = at.AddDate(0, 0, int(days(90, "later")))
		back := Reversal{At: at, Movement: Disputed, Against: InTransit}
		back.Total = amount(0, max(0, r.Total-credited), "taken back")
		if rapid.Bool().Draw(t, "is a note") {
			back.Movement, back.IsNote = Refunded, true
			back.Tax = pricing.TaxOfCredit(back.Total, credited, r.Tax, r.Total, r.Currency)
			credited += back.Total
		}
		takenBack += back.Total
		r.Reversals = append(r.Reversals, back)
	}
	return r, takenBack
}

// monthOf posts what the ledger would know of a revision at a month's cut-off.
func monthOf(r Revision, month calendar.Window) *Totals {
	totals := NewTotals(month.To)
	all := r.Reversals
	r.Reversals = nil
	for _, back := range all {
		if back.At.Before(month.CutOff()) {
			r.Reversals = append(r.Reversals, back)
		}
	}
	if r.IssuedAt.Before(month.CutOff()) {
		NewJournal(month, month.CutOff(), func(e Entry) { totals.Add(e, 1) }).PostRevision(&r)
	}
	return totals
}

func TestAllThatStandsInvoicedIsEarnedOnceAndAsTheWaterfallSaid(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		r, takenBack := drawRevision(t)
		var booked money.Minor
		last := NewTotals(newYear)
		for i := range 18 {
			month := calendar.MonthOf(newYear.AddMonths(i), time.UTC)
			now := monthOf(r, month)
			opening, closing := now.Of(Deferred, Opening), now.Of(Deferred, Closing)
			moved := now.Of(Deferred, Invoiced, Earned, Refunded, Disputed)
			if opening != last.Of(Deferred, Closing) || opening+moved != closing {
				t.Fatalf("%s has %v, after %v", month, now.Figures, last.Figures)
			}
			isQuiet := r.IssuedAt.Before(month.Begin()) && now.Of(InTransit, Refunded, Disputed) == 0
			if isQuiet && now.Recognized() != last.Waterfall[0] {
				t.Fatalf("%s earned %d, and the waterfall had %d", month, now.Recognized(), last.Waterfall[0])
			}
			booked += now.Recognized() - now.Contra() + now.Of(Tax, Invoiced, Refunded, Disputed)
			last = now
		}
		if booked != r.Total-takenBack {
			t.Fatalf("revenue and tax come to %d, want %d", booked, r.Total-takenBack)
		}
	})
}

func TestEachDayEarnsAnEvenShare(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		days := rapid.Int64Range(1, 800).Draw(t, "days")
		amount := money.Minor(rapid.Int64Range(0, 1e15).Draw(t, "amount"))
		l := Line{Kind: pricing.PriceLine, From: newYear, To: newYear + calendar.Date(days), Amount: amount}
		day := newYear + calendar.Date(rapid.Int64Range(0, days-1).Draw(t, "day"))
		earned := l.EarnedBefore(day+1, "usd") - l.EarnedBefore(day, "usd")
		if even := amount / money.Minor(days); earned < even || earned > even+1 {
			t.Fatalf("the day earned %d, want %d or one more", earned, even)
		}
	})
}
