package billing

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// UsageCharge is what is still to be billed for a window: its price, less what has been billed for it.
type UsageCharge struct {
	Window UsageWindow // as it is once these lines are billed
	Before BilledUsage
	Price  *pricing.Price
	Lines  []pricing.Line
}

func sumOfCharges(charges []UsageCharge) (sum money.Minor) {
	for _, c := range charges {
		sum += pricing.Sum(c.Lines)
	}
	return sum
}

// costsAnything is false where all the lines are for free tiers.
func costsAnything(charges []UsageCharge) bool {
	return slices.ContainsFunc(charges, func(c UsageCharge) bool {
		return c.Window.Priced != c.Before.Priced || pricing.Sum(c.Lines) != 0
	})
}

// priceUsage prices the open windows that end by a day, and changes nothing.
func (a *Account) priceUsage(until calendar.Date) (charges []UsageCharge) {
	if a.UsageFrom == 0 {
		return nil
	}
	inPeriod := a.usageByPeriod()
	isCharged := map[calendar.Date]bool{} // by period
	for _, w := range a.openWindows() {
		reading, isKnown := a.reading(&w)
		price := a.Catalog.Prices[w.PriceID]
		if w.End > until || !isKnown || price == nil {
			continue
		}
		if w.Adopted && a.hasCaughtUp(&w) {
			w.Adopted = false
		} else if w.Adopted {
			reading = w.Reading
		}
		charge := a.chargeFor(w, price, reading, inPeriod[w.PeriodStart])
		if len(charge.Lines) > 0 && !isCharged[w.PeriodStart] {
			isCharged[w.PeriodStart] = true
			charge.spendCoupon(a.unspentCoupon(w.PeriodStart, inPeriod[w.PeriodStart]))
		}
		inPeriod[w.PeriodStart] = inPeriod[w.PeriodStart].with(&w, charge.Window.Priced-w.Priced)
		charges = append(charges, charge)
	}
	return charges
}

// chargeFor prices a window at a reading. had is what the usage of its period has been billed so far.
func (a *Account) chargeFor(w UsageWindow, price *pricing.Price, reading Reading, had periodUsage) UsageCharge {
	c := UsageCharge{Window: w, Before: w.BilledUsage, Price: price, Lines: price.Lines(reading.Quantity)}
	if a.endsBy(w.Start) && !w.Adopted {
		c.Lines = nil // not even a flat amount is due
	}
	c.Window.Reading = reading
	c.Window.Priced = pricing.Sum(c.Lines)
	more := c.Window.Priced - w.Priced
	if w.isBilled() && more == 0 {
		c.Lines = nil
		return c
	}
	if w.isBilled() {
		c.Lines = []pricing.Line{correction(price, w.Quantity, reading.Quantity, more)}
	}
	c.Window.Billings++

	c.Lines = append(c.Lines, a.usageDiscounts(&w, had, more)...)
	if excess := a.excessCredit(&w, -pricing.Sum(c.Lines)); excess > 0 {
		const text = "Less what was waived or paid back"
		heldBack := pricing.DiscountOf(text, -excess)
		c.Lines = append(c.Lines, heldBack)
	}
	for i := range c.Lines {
		c.Lines[i] = w.claimLine(c.Lines[i])
	}
	return c
}

func correction(price *pricing.Price, billed, used money.Decimal, amount money.Minor) pricing.Line {
	return pricing.Line{
		Description: fmt.Sprintf("%s: %s used, of which %s billed before",
			price.Name, used.Grouped(), billed.Grouped()),
		Quantity: used.Minus(billed),
		Amount:   amount,
	}
}

// claimLine makes a line one of the window's.
func (w *UsageWindow) claimLine(l pricing.Line) pricing.Line {
	if l.Kind == pricing.DiscountLine {
		l.Kind = pricing.UsageDiscount
	} else {
		l.Kind = pricing.Usage
	}
	l.PriceID = w.PriceID
	l.PeriodStart, l.From, l.To = w.PeriodStart, w.Start, w.End
	return l
}

// usageLines returns the lines of the window that begins on a day at a price, as far as they count as billed.
func (a *Account) usageLines(priceID string, start calendar.Date) []*Line {
	return filter(a.Lines, func(l *Line) bool { return l.isUsageOf(priceID, start) && l.stands() })
}

func (l *Line) isUsageOf(priceID string, start calendar.Date) bool {
	return l.Kind.IsUsage() && l.PriceID == priceID && l.From == start
}

// excessCredit is the part of a credit that is more than the customer owes for a window, or has paid and not had back.
// Where nothing was forgiven or paid back there is none: a coupon that the window frees goes to the period's others.
func (a *Account) excessCredit(w *UsageWindow, credit money.Minor) money.Minor {
	lines := a.usageLines(w.PriceID, w.Start)
	paidBack := a.paidBackOf(lines)
	// Lines are also missing where a restore lost an invoice that had nothing to charge, which forgave nothing.
	isGivenUp := func(l *Line) bool { return l.isUsageOf(w.PriceID, w.Start) && !l.stands() }
	wasForgiven := pricedOf(lines) < w.Priced && slices.ContainsFunc(a.Lines, isGivenUp)
	// A period that has been repriced since may have lost the coupon that these lines had.
	inv := a.cycleInvoice(w.PeriodStart)
	wasRepriced := inv != nil && inv.Revision > 1 && len(lines) > 0 && !inv.IssuedAt.Before(lines[0].CreatedAt)
	if !wasForgiven && !wasRepriced && paidBack == 0 {
		return 0
	}
	return credit - max(0, sumOf(lines)-paidBack)
}

// closeUsage stores the windows as billed, and has their lines wait for the invoice that is about to be issued.
func (a *Account) closeUsage(charges []UsageCharge, now time.Time) {
	for _, c := range charges {
		a.storeCharged(c)
		a.newLines(c.Lines, now)
	}
}

// closeFreeUsage is closeUsage for windows that cost nothing more, and that no invoice is issued to show.
func (a *Account) closeFreeUsage(charges []UsageCharge) {
	for _, c := range charges {
		a.storeCharged(c)
	}
}

func (a *Account) storeCharged(c UsageCharge) {
	c.Window.Settled = !a.pass.readAt.Before(c.Window.EndsAt.Add(settleAfter))
	a.storeWindow(c.Window)
	a.BilledPrices = append(a.BilledPrices, c.Price)
}

// settleUsage notes the readings of the billed windows that have nothing more to bill.
func (a *Account) settleUsage(now time.Time) {
	hasLines := func(c UsageCharge) bool { return len(c.Lines) > 0 }
	a.closeFreeUsage(slices.DeleteFunc(a.priceUsage(a.dayOf(now)+1), hasLines))
}

// UsageSoFar prices every window that is still to be billed or corrected, as it stands. The account must have been
// loaded with the readings of its running windows.
func (a *Account) UsageSoFar() []UsageCharge {
	isBilledInFull := func(c UsageCharge) bool { return len(c.Lines) == 0 }
	return slices.DeleteFunc(a.withPeriodsOpened().priceUsage(calendar.Never), isBilledInFull)
}
