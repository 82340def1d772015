package move

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Quote is what a next invoice asks for the period that it begins. Usage so far is left out, as Stripe bills that.
type Quote struct {
	On       calendar.Date  `json:"on"`
	Until    calendar.Date  `json:"until,omitempty"` // the day after the last; zero if it has only usage
	Total    money.Minor    `json:"total_minor"`
	Tax      money.Minor    `json:"tax_minor"`
	Currency money.Currency `json:"currency"`
}

func (q *Quote) String() string {
	if q == nil {
		return "nothing"
	}
	text := q.Currency.Format(q.Total)
	if q.Tax != 0 {
		text += " with " + q.Currency.Format(q.Tax) + " of tax"
	}
	if q.Until == 0 {
		return fmt.Sprintf("%s on %s", text, q.On)
	}
	return fmt.Sprintf("%s for %s to %s", text, q.On, q.Until-1)
}

// quote has the billing rules themselves work out the first invoice on the offer's terms. It is nil if there is none.
func (o *Offer) quote(buyer pricing.Buyer, taxes pricing.TaxRules, rules billing.Rules, now time.Time) *Quote {
	a := &billing.Account{Terms: o.Terms, Catalog: o.Catalog}
	a.Taxes = billing.Taxes{TaxRules: taxes, Buyers: map[string]pricing.Buyer{o.Terms.Customer: buyer}}
	// Seen from before its first day, the next invoice is the first even where that day has come.
	before := o.Terms.NextBillingDate.UTC().Add(-time.Second)
	a.Begin(&billing.Pass{Rules: rules, AsOf: slices.MinFunc([]time.Time{now, before}, time.Time.Compare)})
	inv := a.Forecast().NextInvoice()
	if inv == nil {
		return nil
	}
	return &Quote{On: inv.Start, Until: inv.End, Total: inv.Total, Tax: inv.Tax, Currency: inv.Currency}
}

// quote takes the usage out of Stripe's totals. A subscription that has nothing else renews on its period's end.
func (inv *Invoice) quote(s *Subscription) *Quote {
	if inv == nil {
		return nil
	}
	q := &Quote{On: s.PeriodEnd.Day(), Total: inv.Total, Tax: inv.Tax, Currency: inv.Currency}
	for _, line := range inv.Lines.Data {
		if line.Price.Recurring.isMetered() {
			q.takeOut(&line)
		} else {
			q.On, q.Until = line.Period.Start.Day(), line.Period.End.Day()
		}
	}
	return q
}

func (q *Quote) takeOut(line *Line) {
	q.Total -= line.Amount
	for _, discount := range line.Discounts {
		q.Total += discount.Amount
	}
	for _, tax := range line.Taxes {
		q.Tax -= tax.Amount
		if !tax.Inclusive {
			q.Total -= tax.Amount
		}
	}
}

func (q *Quote) agreesWith(stripe *Quote) bool {
	if q == nil || stripe == nil {
		return q == stripe
	}
	ours := *q
	if stripe.Until == 0 {
		ours.Until = 0
	}
	return ours == *stripe
}

// NeedsUpcoming reports whether Compare has to be given Stripe's next invoice. Stripe has none for a subscription that
// has ended, or that its customer has canceled.
func (c *Case) NeedsUpcoming() bool {
	return c.offer != nil && (c.Stripe.Renews() || c.isOurs() && !c.Stripe.HasEnded())
}

// draftTerm is how long Stripe may take to finalize an invoice: an hour, or three days while webhooks fail.
const draftTerm = 73 * time.Hour

// UnpaidStatuses are those in which the subscription may have an invoice that Stripe has yet to collect.
func (s *Subscription) UnpaidStatuses(now time.Time) []string {
	if now.Sub(s.PeriodStart.Time()) > draftTerm {
		return []string{"open"}
	}
	return []string{"draft", "open"} // in this order, so that one which is finalized meanwhile is not missed
}

// Compare keeps the offer only if the two next invoices agree. upcoming is nil if Stripe would issue none.
func (c *Case) Compare(upcoming *Invoice, hasUnpaidInvoice bool) {
	isPending := func(line Line) bool { return line.Type != "subscription" || line.Proration }
	c.AtStripe = upcoming.quote(c.Stripe)
	switch {
	case hasUnpaidInvoice:
		c.Refuse(obstacle(PastDue, "it has an open or draft invoice, and Stripe stops collecting once it has ended"))
	case upcoming != nil && slices.ContainsFunc(upcoming.Lines.Data, isPending):
		c.Refuse(obstacle(PendingItems, "prorations or other items wait for its next invoice"))
	case !c.InBiller.agreesWith(c.AtStripe):
		c.Refuse(obstacle(Difference, "Stripe would bill %s, and biller %s", c.AtStripe, c.InBiller))
	}
}
