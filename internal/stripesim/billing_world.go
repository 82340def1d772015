package stripesim

import (
	"fmt"
	"slices"
	"time"
)

// act changes a subscription that has not ended, as its customer or the application would. If do fails, it must
// have changed nothing.
func (s *Sim) act(id string, do func(*subscription) error) (err error) {
	s.lock()
	defer s.mu.Unlock()
	sub, found := s.billing.subscriptions.find(id)
	if !found || sub.ended() {
		return fmt.Errorf("%s is not a running subscription", id)
	}
	s.change(sub, nil, func() { err = do(sub) })
	return err
}

// CancelSubscription ends a subscription now, without a last invoice.
func (s *Sim) CancelSubscription(id string) error {
	return s.act(id, func(sub *subscription) error {
		sub.cancelNow(s.now.Unix())
		return nil
	})
}

// SetCancelAtPeriodEnd cancels a subscription at the end of its period, or undoes a cancellation.
func (s *Sim) SetCancelAtPeriodEnd(id string, cancel bool) error {
	return s.act(id, func(sub *subscription) error {
		sub.postpone(sub.setCancellation(cancelRequest{atPeriodEnd: cancel}, s.now.Unix()))
		return nil
	})
}

// SetSubscriptionMethod sets a subscription's default_payment_method, or clears it.
func (s *Sim) SetSubscriptionMethod(id, method string) error {
	return s.act(id, func(sub *subscription) error {
		sub.method = method
		return nil
	})
}

// ApplyCoupon replaces a subscription's discount from now on. An empty coupon removes it.
func (s *Sim) ApplyCoupon(id, coupon string) error {
	return s.act(id, func(sub *subscription) error {
		d, err := s.newDiscount(coupon, s.now, id, sub.payer.customerID, id)
		if err != nil {
			return err
		}
		sub.discount = d
		return nil
	})
}

// ChangeQuantity changes the quantity of the item with this price. Prorations wait for the next invoice.
func (s *Sim) ChangeQuantity(id, price string, quantity int64, prorate bool) error {
	return s.changeItem(id, price, prorate, func(_ *subscription, it *item) error {
		if it.price.Metered || quantity < 0 {
			return fmt.Errorf("%s cannot have the quantity %d", price, quantity)
		}
		it.quantity = quantity
		return nil
	})
}

// ChangePrice moves an item, with its quantity or usage, to a price of the same interval and usage type.
func (s *Sim) ChangePrice(id, from, to string, prorate bool) error {
	return s.changeItem(id, from, prorate, func(sub *subscription, it *item) error {
		price, err := s.findPrice(to)
		if err != nil {
			return err
		}
		if price.Metered != it.price.Metered {
			return fmt.Errorf("only one of %s and %s is metered", from, to)
		}
		it.price = price
		return sub.checkPrice(price)
	})
}

func (s *Sim) changeItem(id, price string, prorate bool, edit func(*subscription, *item) error) error {
	return s.act(id, func(sub *subscription) error {
		i := sub.itemWith(price)
		if i < 0 {
			return fmt.Errorf("%s has no item with the price %s", id, price)
		}
		items := slices.Clone(sub.items)
		if err := edit(sub, &items[i]); err != nil {
			return err
		}
		if prorate {
			from := min(s.now.Unix(), sub.periodEnd)
			sub.postpone(sub.prorate(sub.items[i], sub.periodEnd, from))
			sub.postpone(sub.prorate(items[i], from, sub.periodEnd))
		}
		sub.items = items
		return nil
	})
}

// RecordUsage reports usage of a metered price, dated now.
func (s *Sim) RecordUsage(id, price string, quantity int64) error {
	return s.act(id, func(sub *subscription) error {
		i := sub.itemWith(price)
		if i < 0 || !sub.items[i].price.Metered {
			return fmt.Errorf("%s has no metered item with the price %s", id, price)
		}
		sub.usage = append(sub.usage, usageRecord{sub.items[i].name, s.now.Unix(), quantity})
		return nil
	})
}

// SubscriptionState is a subscription as it stands. A time that Stripe shows as null is zero.
type SubscriptionState struct {
	Status                        SubscriptionStatus
	PeriodStart, PeriodEnd        time.Time
	CancelAtPeriodEnd             bool
	CancelAt, CanceledAt, EndedAt time.Time
	Comment                       string // of the cancellation
	Metadata                      map[string]string
}

// Subscription returns one subscription.
func (s *Sim) Subscription(id string) (SubscriptionState, bool) {
	s.lock()
	defer s.mu.Unlock()
	sub, found := s.billing.subscriptions.find(id)
	if !found {
		return SubscriptionState{}, false
	}
	return SubscriptionState{
		Status: sub.status, PeriodStart: timeOrZero(sub.periodStart), PeriodEnd: timeOrZero(sub.periodEnd),
		CancelAtPeriodEnd: sub.atPeriodEnd, CancelAt: timeOrZero(sub.cancelAt), CanceledAt: timeOrZero(sub.canceledAt),
		EndedAt: timeOrZero(sub.endedAt), Comment: sub.comment, Metadata: sub.metadata.decode(),
	}, true
}

// Invoice is an invoice that Billing made. Total = InAdvance + Usage + Items, each after discounts and with tax.
type Invoice struct {
	ID, Subscription, Customer, Currency string
	Created                              time.Time // the end of the period whose usage it bills
	PeriodStart, PeriodEnd               time.Time // the period that it begins; zero if it begins none

	InAdvance, Usage int64
	Items            int64 // pending invoice items and prorations
	Discount, Tax    int64
	Total            int64
	AmountDue        int64 // after the customer's balance

	Status string // draft, open, paid, uncollectible or void
	Paid   bool
	Intent string // if it was charged
}

// Invoices returns Billing's invoices, oldest first, without those that came with AddSubscription.
func (s *Sim) Invoices() []Invoice {
	s.lock()
	defer s.mu.Unlock()
	var all []Invoice
	for _, inv := range s.billing.invoices.oldestFirst() {
		if !inv.opening {
			all = append(all, inv.record())
		}
	}
	return all
}

func (inv *invoice) record() Invoice {
	r := Invoice{
		ID: inv.name, Subscription: inv.sub.id(), Customer: inv.sub.payer.customerID, Currency: inv.sub.currency,
		Created: timeOrZero(inv.created), Total: inv.total, AmountDue: inv.due,
		Status: inv.status, Paid: inv.status == "paid", Intent: idOf(inv.intent),
	}
	if inv.nextEnd != 0 {
		r.PeriodStart = r.Created
		r.PeriodEnd = timeOrZero(inv.nextEnd)
	}
	for _, l := range inv.lines {
		switch l.purpose {
		case forNextPeriod:
			r.InAdvance += l.total
		case forUsage:
			r.Usage += l.total
		case forPendingItem:
			r.Items += l.total
		}
		r.Discount += sumOf(l.discounts, func(d discountAmount) int64 { return d.amount })
		r.Tax += l.tax()
	}
	return r
}
