package billing

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// periodUsage is what the windows of one period have been billed.
type periodUsage struct {
	priced money.Minor   // before discounts
	until  calendar.Date // the latest end of those windows
}

func (u periodUsage) with(w *UsageWindow, more money.Minor) periodUsage {
	return periodUsage{u.priced + more, max(u.until, w.End)}
}

// usageByPeriod is keyed by each period's first day.
func (a *Account) usageByPeriod() map[calendar.Date]periodUsage {
	billed := map[calendar.Date]periodUsage{}
	for _, w := range a.Windows {
		if w.isBilled() {
			billed[w.PeriodStart] = billed[w.PeriodStart].with(w, w.Priced)
		}
	}
	return billed
}

// usageDiscounts are what comes off more usage in a window. A window counts the prorations that are dated before its
// end, and puts right what the period's earlier windows had of the coupon. So the order of billing does not matter.
func (a *Account) usageDiscounts(w *UsageWindow, had periodUsage, more money.Minor) []pricing.Line {
	tariff, _ := a.tariffOfUsage(w)
	return tariff.DiscountLines(w.PeriodStart, a.chargesWith(w, had), a.chargesWith(w, had.with(w, more)))
}

// discountsDue is what should have come off all the usage that a window's period has had.
func (a *Account) discountsDue(w *UsageWindow, had periodUsage) money.Minor {
	return pricing.Sum(a.usageDiscounts(w, periodUsage{}, had.priced))
}

// chargesWith are those of a window's period, if it has had some usage.
func (a *Account) chargesWith(w *UsageWindow, u periodUsage) pricing.Charges {
	tariff, fee := a.tariffOfUsage(w)
	return pricing.Charges{Fee: fee, Usage: u.priced, CouponToFee: a.couponToFee(tariff, fee, w.PeriodStart, u.until)}
}

// redivideCoupon makes a proration of a period. If that reaches back into windows that are billed, it also puts right
// what those have had of the coupon, since later windows take for granted that they counted the proration.
func (a *Account) redivideCoupon(p *Period, now time.Time, prorate func()) {
	w := a.lastBilledWindow(p)
	if w == nil {
		prorate()
		return
	}
	had := a.usageByPeriod()[p.Start]
	tariff, _ := a.tariffOfUsage(w)
	before := a.chargesWith(w, had)
	dueBefore := a.discountsDue(w, had)
	prorate()
	lines := tariff.DiscountLines(p.Start, before, a.chargesWith(w, had))
	// A change from the period's first day replaces its tariff, which those lines take for fixed.
	if rest := a.discountsDue(w, had) - dueBefore - pricing.Sum(lines); rest != 0 {
		lines = append(lines, pricing.DiscountOf("Discount", -rest))
	}
	for _, line := range lines {
		if a.wasBilledBeforeRestore(w) {
			line.Amount = a.uncountedPart(w, had, line.Amount)
		}
		line.Description = "Correction of: " + line.Description
		line.Amount += max(0, a.excessCredit(w, -line.Amount))
		a.addWaiting(w.claimLine(line), now)
	}
}

// uncountedPart is how much of a coupon's correction an adopted payment has not made. A proration that is entered
// again after a restore may have come before the payment or after it, which only the discounts that were billed show.
func (a *Account) uncountedPart(w *UsageWindow, had periodUsage, correction money.Minor) money.Minor {
	priced, discounts := a.usageOnRecord(w.PeriodStart)
	if priced != had.priced {
		// Some lines were given up, or lost and not named.
		// Only during a halt can the proration be one that the payment counted.
		if a.pass.Halted() {
			return 0
		}
		return correction
	}
	missing := a.discountsDue(w, had) - discounts
	return max(min(0, correction), min(missing, max(0, correction)))
}

// usageOnRecord adds up what a period's usage was priced at, and its discounts. That includes the usage whose
// lines a restore lost.
func (a *Account) usageOnRecord(start calendar.Date) (priced, discounts money.Minor) {
	lines := a.usageLinesOfPeriod(start)
	priced = pricedOf(lines)
	discounts = sumOf(lines) - priced
	for _, mark := range a.marksOfLostUsage() {
		if mark.PeriodStart == start {
			priced += mark.Usage.Priced
			discounts += mark.Amount - mark.Usage.Priced
		}
	}
	return priced, discounts
}

func (a *Account) usageLinesOfPeriod(start calendar.Date) []*Line {
	return filter(a.Lines, func(l *Line) bool { return l.Kind.IsUsage() && l.PeriodStart == start && l.stands() })
}

// marksOfLostUsage returns what later invoices say of the usage on invoices that the ledger does not have.
func (a *Account) marksOfLostUsage() (lost []collect.Mark) {
	var marks []collect.Mark
	for _, inv := range a.Invoices {
		marks = append(marks, mustParse(inv.Marks)...)
	}
	for _, mark := range marks {
		own := mark
		own.Earlier = false
		if mark.IsUsage() && !slices.Contains(marks, own) && !slices.Contains(lost, mark) {
			lost = append(lost, mark)
		}
	}
	return lost
}

// lastBilledWindow is the one of a period that ends last. It is nil if there is none.
func (a *Account) lastBilledWindow(p *Period) (last *UsageWindow) {
	for _, w := range a.Windows {
		if w.PeriodStart == p.Start && w.isBilled() && (last == nil || w.End > last.End) {
			last = w
		}
	}
	return last
}

func (a *Account) wasBilledBeforeRestore(w *UsageWindow) bool {
	isReconstructed := func(l *Line) bool { return l.invoice != nil && l.invoice.Reconstructed }
	return w.Adopted || slices.ContainsFunc(a.usageLines(w.PriceID, w.Start), isReconstructed)
}

// tariffOfUsage has the discount and the coupon of the period in which a window lies, whenever it is billed.
// The period's own price comes first in line for a coupon's amount.
func (a *Account) tariffOfUsage(w *UsageWindow) (tariff *pricing.Tariff, periodPrice money.Minor) {
	tariff = &pricing.Tariff{Terms: a.termsOn(w.PeriodStart), Catalog: a.Catalog}
	tariff.Coupon = ""
	if p := a.periodOn(w.PeriodStart); p != nil {
		tariff.Coupon = p.Coupon
	}
	inv := a.cycleInvoice(w.PeriodStart)
	if inv == nil {
		// A restore lost the period, which left no payment, and a later one has told of its usage.
		lost := a.pricedFrom(w.PeriodStart)
		return lost.terms, lost.price.Base
	}
	// A period that was adopted before the lost edits were entered again has the price and the coupon of older terms.
	// The present ones stand in for those if they explain what was paid.
	present := tariff
	if inv.Reconstructed {
		present = a.tariffOn(w.PeriodStart)
	}
	if cost := present.PriceOf(inv.Start, inv.End); cost.Net() == inv.price().Net() {
		return present, cost.Base
	}
	return tariff, inv.price().Base
}

// couponToFee is how much more of the coupon a period's fee takes than it was invoiced with, as of a window's end.
func (a *Account) couponToFee(tariff *pricing.Tariff, fee money.Minor, start, end calendar.Date) money.Minor {
	p, inv := a.periodOn(start), a.cycleInvoice(start)
	if p == nil || inv == nil {
		return 0
	}
	prorated := pricing.Prorated{Start: start, End: inv.End, Fee: fee, BilledUntil: inv.End}
	if wasCredited := p.UnbilledFrom != 0 || !p.CutAt.IsZero(); wasCredited && p.billedUntil() <= end {
		prorated.BilledUntil = min(p.billedUntil(), inv.End)
	}
	for field := range strings.FieldsSeq(p.ProratedBy) {
		// The history of an account that is rewound ends earlier.
		if place, _ := strconv.Atoi(field); place < len(a.History) && a.History[place].EffectiveOn < end {
			prorated.Changes = append(prorated.Changes, a.History[place])
		}
	}
	return tariff.CouponToFee(prorated)
}

// setProratedTerms is setTermsFrom for a change that is prorated. The period keeps a note of a new fee, since a
// proration that the coupon pays for leaves no line.
func (a *Account) setProratedTerms(terms pricing.Terms, from calendar.Date, now time.Time) {
	a.cutWindows(&terms, from)
	p := a.periodOn(from)
	if p == nil || a.billedOn(from) == nil || !a.isNewFee(terms, p, from) {
		a.setTermsFrom(terms, from, now)
		return
	}
	a.redivideCoupon(p, now, func() {
		place := max(1, len(a.History)) // a history begins with the terms that the subscription was added with
		p.ProratedBy = strings.TrimSpace(p.ProratedBy + " " + strconv.Itoa(place))
		a.setTermsFrom(terms, from, now)
	})
}

// isNewFee reports whether terms change a period's price or its discount from a day on.
func (a *Account) isNewFee(terms pricing.Terms, p *Period, from calendar.Date) bool {
	was := a.termsOn(from)
	gainsOrLosesDiscount := terms.Discount != 0 && terms.HasDiscountFrom(p.Start) != was.HasDiscountFrom(p.Start)
	return a.cyclePriceOn(terms, from) != a.cyclePriceOn(was, from) || terms.Discount != was.Discount ||
		gainsOrLosesDiscount || !a.isSameBeforeCoupon(terms, was, from)
}

// isSameBeforeCoupon compares what two terms make of the billed days from a day on. After a change of interval those
// days can be several cycles, and a discount may end between them.
func (a *Account) isSameBeforeCoupon(one, other pricing.Terms, from calendar.Date) bool {
	billed := a.billedOn(from)
	one.Coupon = ""
	other.Coupon = ""
	return billed.CostsTheSame(a.tariff(one, billed.Start), a.tariff(other, billed.Start), from, billed.end)
}
