package move

import "biller/internal/pricing"

// Conflict is a way in which a subscription does not have exactly one system to bill it.
type Conflict string

// The conflicts.
const (
	BothBill     Conflict = "both would bill it"
	BothMayBill  Conflict = "biller bills its customer alike"
	NeitherBills Conflict = "neither would bill it"
	BillsAsItWas Conflict = "it was edited in biller, and Stripe bills it as it was"
)

// Conflicted is one of Stripe's subscriptions that has a conflict.
type Conflicted struct {
	ID       string   `json:"id"`
	Customer string   `json:"customer"`
	InBiller string   `json:"in_biller,omitempty"` // the ID that it has there
	Conflict Conflict `json:"problem"`
}

// FindConflict is nil if there is none. A hold that is not a move's only puts billing off, and so does not count.
func (c *Case) FindConflict(siblings []*Sibling) *Conflicted {
	s := c.Stripe
	if c.isNew() && c.isOurs() {
		return &Conflicted{c.ID, s.Customer.ID, "", NeitherBills}
	}
	billsAfter := c.Terms.Status != pricing.Canceled && (c.Terms.CancelAt == 0 || c.Terms.CancelAt > s.PeriodEnd.Day())
	switch {
	case !s.Renews():
		return nil
	case !c.isNew() && !c.Hold.WaitsForStripe() && billsAfter:
		return &Conflicted{c.ID, s.Customer.ID, c.ID, BothBill}
	case c.Hold.WaitsForStripe() && c.isEdited() && c.stripeDigest() == c.Record.StripeDigest:
		return &Conflicted{c.ID, s.Customer.ID, c.ID, BillsAsItWas}
	}
	for _, other := range siblings {
		if other.Resembles(s) {
			return &Conflicted{c.ID, s.Customer.ID, other.ID, BothMayBill}
		}
	}
	return nil
}
