package billing

import (
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// PriceTerms are the columns that set what a period costs before discounts, as the event of a change names them.
var PriceTerms = []string{"amount", "quantity", "items", "currency", "interval", "interval_count"}

// PriceChange is an edit of those terms, made or scheduled.
type PriceChange struct {
	Patch pricing.DatedPatch
	On    calendar.Date // zero unless it was scheduled
}

// RecurringPrice is what a whole cycle costs, before discounts, usage and any tax on top.
type RecurringPrice struct {
	Amount money.Minor
	Per    pricing.Length
}

// TouchesPrice reports whether the change names any of PriceTerms.
func (c *PriceChange) TouchesPrice() bool {
	p := &c.Patch
	namesItems := p.Items != nil || p.SetItem != nil || p.RemoveItem != nil
	return namesItems || p.Amount != nil || p.Quantity != nil || p.Interval != nil || p.IntervalCount != nil
}

// IsIn reports whether terms have the price that the change sets.
func (c *PriceChange) IsIn(terms pricing.Terms) bool {
	changed, err := c.Patch.Over(terms)
	return err == nil && changed.Amount == terms.Amount && changed.Quantity == terms.Quantity &&
		changed.Items == terms.Items && changed.Length() == terms.Length()
}

// PriceAfter returns the price once a change holds. It is false if the change was replaced or taken back since, or
// if the subscription ends first.
func (a *Account) PriceAfter(c *PriceChange) (RecurringPrice, bool) {
	on := max(c.On, a.dayOf(a.pass.AsOf))
	terms := a.scheduledTermsOn(on)
	from, to := terms.Cycle(max(on, terms.FirstBilledDay()))
	price := RecurringPrice{a.tariff(terms, from).PriceOf(from, to).Base, terms.Length()}
	return price, c.IsIn(terms) && !a.endsBy(on)
}
