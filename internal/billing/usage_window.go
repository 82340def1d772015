package billing

import (
	"cmp"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// UsageWindow is the days [Start, End) of one meter, which are priced together. It lies within one period.
//
// Until it is billed, a window follows from the periods and the terms. Then it is stored, with the instants at which
// it began and ended, so that no later edit or change of zone can put an event into two windows or into none.
type UsageWindow struct {
	AccountID   string        `db:"account_id"`
	Meter       string        `db:"meter"`
	Start       calendar.Date `db:"window_start"`
	End         calendar.Date `db:"window_end"`
	PriceID     string        `db:"price_id"`
	PeriodStart calendar.Date `db:"period_start"`
	BeginsAt    time.Time     `db:"begins_at"`
	EndsAt      time.Time     `db:"ends_at"`
	BilledUsage
}

// BilledUsage is the part of a window that changes.
type BilledUsage struct {
	Billings int `db:"billings"` // how often it has been billed: once, and once more for each correction
	Reading
	Priced money.Minor `db:"priced_minor"` // what has been billed for it in all, before discounts

	// Adopted is true from a restore until the window again holds as much as was billed.
	Adopted bool `db:"adopted"`
	// Settled spares runs from reading the window again. An event that comes for it after all unsettles it.
	Settled bool `db:"settled"`
}

func (w *UsageWindow) isBilled() bool { return w.Billings > 0 }

func (w *UsageWindow) holds(d calendar.Date) bool { return w.Start <= d && d < w.End }

// countsUntil is when a window's events stop counting. One that is stored keeps its bounds if cancel_at is then moved
// back into it, and usage is free from that day all the same.
func (a *Account) countsUntil(w *UsageWindow) time.Time {
	if !a.endsBy(w.End - 1) {
		return w.EndsAt
	}
	return later(w.BeginsAt, earlier(w.EndsAt, a.begins(a.CancelAt)))
}

// storedWindow finds a stored window by its meter and its first day.
func (a *Account) storedWindow(meter string, start calendar.Date) *UsageWindow {
	for _, w := range a.Windows {
		if w.Meter == meter && w.Start == start {
			return w
		}
	}
	return nil
}

// storeWindow adds a window, or updates the stored one.
func (a *Account) storeWindow(w UsageWindow) {
	a.watchUsageFrom(w.Start)
	if stored := a.storedWindow(w.Meter, w.Start); stored != nil {
		*stored = w
		return
	}
	a.Windows = append(a.Windows, &w)
}

// watchUsageFrom has the ledger load the account's windows from a day on.
func (a *Account) watchUsageFrom(d calendar.Date) { a.UsageFrom = min(d, cmp.Or(a.UsageFrom, d)) }

// openWindows returns the windows that are not settled, stored or not, in the order in which they end.
func (a *Account) openWindows() (windows []UsageWindow) {
	if !a.hasMeters() {
		return nil
	}
	var all []UsageWindow
	for _, w := range a.Windows {
		all = append(all, *w)
	}
	for _, p := range a.Periods {
		for _, meter := range a.metersOf(p) {
			all = a.fillWindows(all, p, meter)
		}
	}
	windows = slices.DeleteFunc(all, func(w UsageWindow) bool { return w.Settled })
	slices.SortFunc(windows, func(x, y UsageWindow) int {
		return cmp.Or(cmp.Compare(x.End, y.End), cmp.Compare(x.Meter, y.Meter))
	})
	return windows
}

// usageEnd is the day after the last of a period whose usage is billed. Days that are not billed have free usage.
func (a *Account) usageEnd(p *Period) calendar.Date {
	inv := a.cycleInvoice(p.Start)
	givesUpDays := func(state collect.State) bool { return state == collect.Skipped || state == collect.Voided }
	if p.Kind != Invoiced || inv == nil || givesUpDays(inv.State) || givesUpDays(collect.State(inv.Closing)) {
		return p.Start
	}
	end := a.endOfService(p.billedUntil())
	if a.Status == pricing.Canceled {
		end = min(end, a.dayOf(a.History.CanceledAt())+1)
	}
	return end
}

// metersOf lists the meters that have a price on any day of a period.
func (a *Account) metersOf(p *Period) (meters []string) {
	end := a.usageEnd(p)
	for _, d := range append([]calendar.Date{p.Start}, a.History.DaysAfter(p.Start)...) {
		if d >= end {
			break
		}
		for _, price := range a.Catalog.Metered(a.termsOn(d).Items) {
			meters = append(meters, price.Meter)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(meters)))
}

// fillWindows adds windows for the days of a period that none holds yet. Each has the price of its first day, so a
// meter that gets a price within the period begins a window then, and one that changes or loses it does not end one.
func (a *Account) fillWindows(windows []UsageWindow, p *Period, meter string) []UsageWindow {
	end := a.usageEnd(p)
	for d := p.Start; d < end; {
		before, after := neighbours(windows, meter, d)
		if before != nil && before.holds(d) {
			d = before.End
			continue
		}
		limit := end
		if after != nil {
			limit = min(end, after.Start)
		}
		if from, to := a.undoneEnd(d); to != 0 && from <= d {
			d = to
			continue
		} else if to != 0 {
			limit = min(limit, from)
		}
		terms := a.termsOn(d)
		price := a.Catalog.PriceOfMeter(terms.Items, meter)
		if price == nil {
			d = slices.Min(append(a.History.DaysAfter(d), limit))
			continue
		}
		w := UsageWindow{
			AccountID: a.ID, Meter: meter, Start: d, End: price.WindowEnd(&terms, d, limit),
			PriceID: price.ID, PeriodStart: p.Start,
		}
		a.placeInTime(&w, before, after)
		windows = append(windows, w)
		d = w.End
	}
	return windows
}

// undoneEnd finds the first days [from, to), from a day on, that lie between an end of the subscription and the day
// on which that was taken back. Their usage stays free. Both are zero if there are none.
func (a *Account) undoneEnd(d calendar.Date) (from, to calendar.Date) {
	consider := func(ended calendar.Date, undoneAt time.Time) {
		back := a.dayOf(undoneAt)
		if resumed := a.backInServiceOn(ended); resumed != 0 {
			back = min(back, resumed)
		}
		if back > max(d, ended) && (to == 0 || ended < from) {
			from, to = ended, back
		}
	}
	var enteredOn calendar.Date // a past cancel_at that is put right at once has ended nothing
	for i := 1; i < len(a.History); i++ {
		was, edit := &a.History[i-1], &a.History[i]
		if was.Status == pricing.Canceled && edit.Status != pricing.Canceled {
			consider(max(a.Start, a.dayOf(a.History[:i].CanceledAt())+1), edit.RecordedAt)
		}
		if was.CancelAt != 0 && (edit.CancelAt == 0 || edit.CancelAt > was.CancelAt) {
			consider(max(was.CancelAt, enteredOn), edit.RecordedAt)
		}
		if edit.CancelAt != was.CancelAt {
			enteredOn = a.dayOf(edit.RecordedAt)
		}
	}
	return from, to
}

// neighbours finds a meter's last window that begins by a day, and its first that begins later.
func neighbours(windows []UsageWindow, meter string, d calendar.Date) (before, after *UsageWindow) {
	for i := range windows {
		switch w := &windows[i]; {
		case w.Meter != meter:
		case w.Start <= d && (before == nil || w.Start > before.Start):
			before = w
		case w.Start > d && (after == nil || w.Start < after.Start):
			after = w
		}
	}
	return before, after
}

// placeInTime has a window begin where the one before it ended, whatever has become of the zone since.
func (a *Account) placeInTime(w, before, after *UsageWindow) {
	w.BeginsAt = a.begins(w.Start)
	if zone, err := calendar.Zone(a.History.ZoneOn(w.Start, a.Timezone)); err == nil {
		w.BeginsAt = w.Start.Begin(zone)
	}
	if before != nil && (before.End == w.Start || before.EndsAt.After(w.BeginsAt)) {
		w.BeginsAt = before.EndsAt
	}
	w.BeginsAt = later(w.BeginsAt, a.StripeUntil) // Stripe's periods end at any time of day
	w.EndsAt = a.begins(w.End)
	if after != nil && (after.Start == w.End || after.BeginsAt.Before(w.EndsAt)) {
		w.EndsAt = after.BeginsAt
	}
	w.EndsAt = later(w.EndsAt, w.BeginsAt)
}

// cutWindows ends, on a day, each running window whose price the new terms do not have. It is part of a proration.
func (a *Account) cutWindows(terms *pricing.Terms, on calendar.Date) {
	for _, w := range a.openWindows() {
		_, stays := terms.Items.Find(w.PriceID)
		if !stays && w.Start < on && on < w.End && a.storedWindow(w.Meter, w.Start) == nil {
			w.End = on
			w.EndsAt = later(w.BeginsAt, a.begins(on))
			a.storeWindow(w)
		}
	}
}

// noteOpenWindows moves UsageFrom up to the oldest window that is open, so that runs load no older ones.
func (a *Account) noteOpenWindows(open []UsageWindow) {
	if !a.hasMeters() {
		a.UsageFrom = 0
		return
	}
	a.UsageFrom = max(a.BilledThrough, a.Start)
	for _, w := range open {
		a.watchUsageFrom(w.Start)
	}
}

// hasMeters reports whether the account may have a window. The schema sets UsageFrom for any items, metered or not.
func (a *Account) hasMeters() bool {
	return a.UsageFrom != 0 && (len(a.Windows) > 0 || a.hasMeteredTerms())
}

// hasMeteredTerms reports whether any of the terms that were loaded has a metered price.
func (a *Account) hasMeteredTerms() bool {
	isMetered := func(t pricing.DatedTerms) bool { return a.Catalog.HasMeter(t.Items) }
	return a.Catalog.HasMeter(a.Items) || slices.ContainsFunc(a.History, isMetered)
}
