package billing

import (
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// PriceAccepted tells that an operator has confirmed a price, so that the guard against jumps lets it pass.
const PriceAccepted EventType = "subscription.price_accepted"

// cyclePrice is the price of a whole cycle, before discounts.
type cyclePrice struct {
	base money.Minor
	days int
}

// dearestPrice is the highest price per day of some terms, and of the scheduled changes on top of them.
func (a *Account) dearestPrice(terms pricing.Terms, now time.Time) cyclePrice {
	dearest := a.cyclePriceOn(terms, a.periodEnd(now))
	for _, s := range a.ScheduledChanges() {
		next, err := s.Over(terms)
		if err != nil {
			continue // the run of that day holds the account
		}
		terms = next
		price := a.cyclePriceOn(terms, s.On)
		if dearest.base == 0 || priceJumps(dearest.base, dearest.days, price.base, price.days, 1) {
			dearest = price
		}
	}
	return dearest
}

// wouldJump reports whether a price is some times the last one, once the periods that are owed have been paid.
func (a *Account) wouldJump(price cyclePrice, times int64) bool {
	paid := Account{Standing: a.Standing}
	paid.pass.Pass = &Pass{Rules: Rules{PriceJump: times}}
	for _, inv := range a.Owed() {
		paid.acceptPrice(inv)
	}
	return paid.jumps(price.base, calendar.Date(price.days))
}

// JumpAhead is the price of a cycle for which the guard against jumps will hold the account, or else zero.
func (a *Account) JumpAhead(now time.Time) money.Minor {
	price := a.dearestPrice(a.Terms, now)
	if a.Status == pricing.Canceled || a.HasEnded() || !a.wouldJump(price, a.pass.PriceJump) {
		return 0
	}
	return price.base
}

// confirmPrice lets the price of new terms pass the guard, if the change says that it is meant. A --price-jump that
// is raised to let it through says so too, since runs would not have that setting.
func (c Change) confirmPrice(a *Account, terms pricing.Terms, now time.Time) {
	price := a.dearestPrice(terms, now)
	isLetThrough := a.wouldJump(price, DefaultRules().PriceJump) && !a.wouldJump(price, a.pass.PriceJump)
	isConfirmed := c.AcceptPrice || isLetThrough && c.DatedPatch != pricing.DatedPatch{}
	switch {
	case isConfirmed && price != cyclePrice{a.AcceptedBase, a.AcceptedDays}:
		a.AcceptedBase = price.base
		a.AcceptedDays = price.days
		e := a.record(PriceAccepted, now)
		e.Amount = price.base
		e.Currency = terms.Currency
		a.lift(heldFor(HoldPriceJump), "its price was accepted", now)
	case priceJumps(price.base, price.days, a.AcceptedBase, a.AcceptedDays, 2):
		a.AcceptedBase = 0 // the price that was accepted has been taken back
	}
}

// PricedPer names the interval that an edit's amount is the price of, as "month" or "2 weeks".
// It is empty if the edit has no such amount.
func (a *Account) PricedPer(edit Edit, now time.Time) string {
	switch e := edit.(type) {
	case Change:
		if e.Amount != nil {
			return new(e.cycleTerms(a, now)).Length().String()
		}
	case Reprice:
		if e.Amount != nil {
			return a.Length().String()
		}
	}
	return ""
}

// cycleTerms are terms with the interval that the account has once the change takes effect.
func (c Change) cycleTerms(a *Account, now time.Time) pricing.Terms {
	on := a.dayMeant(c.At, now)
	terms := a.termsOn(on)
	if !c.Unschedule {
		terms = a.scheduledTermsOn(on)
	}
	cycle := pricing.DatedPatch{Interval: c.Interval, IntervalCount: c.IntervalCount}
	terms, _ = cycle.Over(terms) // only an amount can be wrong
	return terms
}
