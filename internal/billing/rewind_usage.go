package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// PastWindow is a window of usage as it stood at a cut-off.
type PastWindow struct {
	UsageWindow
	BilledAt time.Time `db:"billed_at"` // when it last got a line before the cut-off; zero if it had none

	// The caller has the ledger fill these in. Each counts the events that stood at its VoidedSince.
	AtCutOff, AtBilling MeterReading
}

// UsageWindows returns the windows that had begun by the cut-off and that end after a day. billed are those that
// had lines by then. The others follow from the periods and the terms of that time, whatever was stored since.
func (p Past) UsageWindows(billed []*PastWindow, endAfter calendar.Date, pass Pass) (windows []*PastWindow) {
	p.Begin(&pass)
	cutOff := p.window.CutOff()
	for _, inv := range p.Invoices {
		inv.Closing = ""
		if !inv.ChangedAt.Before(cutOff) {
			inv.State = collect.Open // it had not been given up yet
		}
	}
	p.Windows = nil
	for _, w := range billed {
		p.Windows = append(p.Windows, &w.UsageWindow)
	}
	p.watchUsageFrom(endAfter)

	for _, open := range p.openWindows() {
		price := p.Catalog.Prices[open.PriceID]
		if price == nil || open.End <= endAfter || !open.BeginsAt.Before(cutOff) {
			continue
		}
		w := &PastWindow{UsageWindow: open}
		isThis := func(b *PastWindow) bool { return b.Meter == open.Meter && b.Start == open.Start }
		if i := slices.IndexFunc(billed, isThis); i >= 0 {
			w = billed[i]
		}
		w.AtCutOff = MeterReading{
			AccountID: p.ID, Meter: w.Meter, Aggregate: price.Aggregate,
			From: w.BeginsAt, To: earlier(p.countsUntil(&w.UsageWindow), cutOff), VoidedSince: cutOff,
		}
		w.AtBilling = w.AtCutOff
		w.AtBilling.VoidedSince = w.BilledAt.Add(time.Microsecond)
		windows = append(windows, w)
	}
	return windows
}

// UnbilledUsage returns, for each window, the price of the usage that no line had billed, after discounts.
// An adopted window has none, since the events that were sent again would pass for late ones.
func (p Past) UnbilledUsage(windows []*PastWindow) []money.Minor {
	priceAt := func(w *PastWindow, r Reading) money.Minor {
		return pricing.Sum(p.Catalog.Prices[w.PriceID].Lines(r.Quantity))
	}
	billed := make([]money.Minor, len(windows))
	inPeriod := map[calendar.Date]periodUsage{}
	for i, w := range windows {
		if !w.BilledAt.IsZero() {
			billed[i] = priceAt(w, w.AtBilling.Reading)
			inPeriod[w.PeriodStart] = inPeriod[w.PeriodStart].with(&w.UsageWindow, billed[i])
		}
	}
	unbilled := make([]money.Minor, len(windows))
	for i, w := range windows {
		if w.Adopted || w.BilledAt.IsZero() && w.AtCutOff.Events == 0 {
			continue
		}
		more := priceAt(w, w.AtCutOff.Reading) - billed[i]
		discounts := p.usageDiscounts(&w.UsageWindow, inPeriod[w.PeriodStart], more)
		inPeriod[w.PeriodStart] = inPeriod[w.PeriodStart].with(&w.UsageWindow, more)
		unbilled[i] = more + pricing.Sum(discounts)
	}
	return unbilled
}
