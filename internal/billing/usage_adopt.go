package billing

import (
	"fmt"
	"slices"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// usageMark stands for the lines that an invoice has for one window.
func (a *Account) usageMark(lines []*Line) collect.Mark {
	l := lines[0]
	mark := collect.Mark{
		Kind: collect.UsageKind, Amount: sumOf(lines), PeriodStart: l.PeriodStart, From: l.From, To: l.To,
		Usage: collect.UsageMark{PriceID: l.PriceID, Priced: pricedOf(lines)},
	}
	for _, w := range a.Windows {
		if l.isUsageOf(w.PriceID, w.Start) {
			mark.Usage.Meter = w.Meter
			mark.Usage.BeginsAt, mark.Usage.EndsAt = w.BeginsAt.Unix(), w.EndsAt.Unix()
			mark.Usage.Billings, mark.Usage.Quantity, mark.Usage.Events = w.Billings, w.Quantity, w.Events
		}
	}
	return mark
}

// pricedOf is what a window's lines come to before discounts.
func pricedOf(lines []*Line) money.Minor {
	return sumOf(filter(lines, func(l *Line) bool { return l.Kind == pricing.Usage }))
}

// windowOf is the window that a mark tells of, as the ledger has it, or else as it was before it was first billed.
func (ad *adoption) windowOf(mark collect.Mark) UsageWindow {
	if w := ad.storedWindow(mark.Usage.Meter, mark.From); w != nil {
		return *w
	}
	span := mark.Usage.Span()
	return UsageWindow{
		AccountID: ad.ID, Meter: mark.Usage.Meter, Start: mark.From, End: mark.To, PriceID: mark.Usage.PriceID,
		PeriodStart: mark.PeriodStart, BeginsAt: span.From, EndsAt: span.To,
		BilledUsage: BilledUsage{Reading: Reading{Quantity: "0"}},
	}
}

// linesOfUsage returns the lines that a mark of usage stands for, and has its window count them as billed. It takes
// the window's lines that wait, and reconstructs the rest.
func (ad *adoption) linesOfUsage(mark collect.Mark) []*Line {
	w := ad.windowOf(mark)
	lines := filter(ad.Waiting(), func(l *Line) bool { return l.isUsageOf(w.PriceID, w.Start) })
	amount, priced := mark.Amount-sumOf(lines), mark.Usage.Priced-pricedOf(lines)
	if len(lines) > 0 && amount == 0 && priced == 0 {
		return lines
	}
	lines = append(lines, ad.newLines(ad.lostUsage(w, mark, amount, priced), ad.at)...)
	ad.adoptWindow(w, mark, priced)
	return lines
}

// lostUsage prices a window at the quantity that was billed. If that is not what the intent says, as when the price
// or the coupon was lost too, the intent stands.
func (ad *adoption) lostUsage(w UsageWindow, mark collect.Mark, amount, priced money.Minor) []pricing.Line {
	if price := ad.Catalog.Prices[w.PriceID]; price != nil {
		reading := Reading{mark.Usage.Quantity, mark.Usage.Events}
		c := ad.chargeFor(w, price, reading, ad.usageByPeriod()[w.PeriodStart])
		if pricing.Sum(c.Lines) == amount && c.Window.Priced-w.Priced == priced {
			return c.Lines
		}
	}
	description := fmt.Sprintf("Usage of %s, reconstructed from %s", w.Meter, ad.intent.ID)
	lines := []pricing.Line{
		w.claimLine(pricing.Line{
			Description: description, Quantity: mark.Usage.Quantity.Minus(w.Quantity), Amount: priced,
		}),
	}
	if amount != priced {
		discount := pricing.DiscountOf("Discount", priced-amount)
		lines = append(lines, w.claimLine(discount))
	}
	return lines
}

// adoptWindow adds what a lost invoice billed to a window. It adds, and does not replace: should the ledger have
// billed the same usage on another invoice, the next one then credits it.
func (ad *adoption) adoptWindow(w UsageWindow, mark collect.Mark, priced money.Minor) {
	isOther := func(other *UsageWindow) bool {
		overlaps := other.Meter == w.Meter && other.Start < mark.To && mark.From < other.End
		return overlaps && (other.Start != mark.From || other.End != mark.To || other.PriceID != mark.Usage.PriceID)
	}
	if slices.ContainsFunc(ad.Windows, isOther) {
		ad.differs(fmt.Sprintf("bills %s for %s, which the ledger has billed by other days or at another price",
			w.Meter, describeDays(mark.From, mark.To)))
	}
	if mark.Usage.Billings >= w.Billings {
		w.Billings = mark.Usage.Billings
		w.Reading = Reading{mark.Usage.Quantity, mark.Usage.Events}
	}
	w.Priced += priced
	w.Adopted = true
	w.Settled = false
	ad.storeWindow(w)
	if price := ad.Catalog.Prices[w.PriceID]; price != nil {
		ad.BilledPrices = append(ad.BilledPrices, price)
	}
}

// adoptEarlierUsage accounts for the usage of lost invoices that left no payment, and reports whether there was any.
// charged is what that usage came to.
func (ad *adoption) adoptEarlierUsage() (charged money.Minor, wasLost bool) {
	for _, mark := range ad.earlierUsage {
		if w := ad.windowOf(mark); mark.Usage.Billings > w.Billings {
			ad.adoptWindow(w, mark, mark.Usage.Priced)
			charged += mark.Amount
			wasLost = true
		}
	}
	return charged, wasLost
}

// unspentCoupon is how much less of a period's coupon its billed usage has had than is due for it. Only a restore
// leaves any: a lost invoice had used that part and left no payment, so its usage is still to be billed again.
func (a *Account) unspentCoupon(start calendar.Date, had periodUsage) money.Minor {
	p, inv := a.periodOn(start), a.cycleInvoice(start)
	if p == nil || p.Coupon == "" || inv == nil || inv.Revision > 1 {
		return 0
	}
	wasAdopted := func(w *UsageWindow) bool { return w.PeriodStart == start && a.wasBilledBeforeRestore(w) }
	if !slices.ContainsFunc(a.Windows, wasAdopted) {
		return 0
	}
	w := a.lastBilledWindow(p)
	priced, discounts := a.usageOnRecord(start)
	// Usage that was given up or paid back has had less on purpose.
	if w == nil || priced != had.priced || a.paidBackOf(a.usageLinesOfPeriod(start)) > 0 {
		return 0
	}
	return max(0, discounts-a.discountsDue(w, had))
}

// spendCoupon takes what is unspent of a coupon off a charge.
func (c *UsageCharge) spendCoupon(unspent money.Minor) {
	if unspent > 0 {
		line := pricing.DiscountOf("Rest of the coupon", unspent)
		c.Lines = append(c.Lines, c.Window.claimLine(line))
	}
}
