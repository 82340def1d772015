package stripesim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// CustomerDetails is what Billing knows of a customer. How it pays is in [Customer].
type CustomerDetails struct {
	Name, Email string
	Address     Address
	TaxExempt   string // none, exempt or reverse; none unless set
	TaxIDs      []TaxID
	Balance     int64 // negative for a credit
	Coupon      string
	CouponStart time.Time // now unless set
}

// Address is a postal address.
type Address struct{ Line1, Line2, City, State, PostalCode, Country string }

// TaxID is a customer's tax number, of a Type such as eu_vat.
type TaxID struct{ Type, Value string }

// payer is a customer as Billing keeps it.
type payer struct {
	CustomerDetails
	sim           *Sim
	customerID    string
	discount      *discount
	pending       []pendingItem
	subscriptions timeline[*subscription]
}

// pendingItem is an invoice item that waits for an invoice.
type pendingItem struct {
	line
	subscription string // empty if any of the customer's may take it
	currency     string
}

func (p pendingItem) goesWith(sub *subscription) bool {
	return p.currency == sub.currency && (p.subscription == "" || p.subscription == sub.id())
}

// discount is a coupon that has been applied. It never changes.
type discount struct {
	coupon                       *Coupon
	name, customer, subscription string
	start, end                   int64 // only a repeating one has an end
}

// unexpired is d, or nil from the instant when it ends.
func (d *discount) unexpired(at int64) *discount {
	if d == nil || (d.end != 0 && at >= d.end) {
		return nil
	}
	return d
}

// unspent is what an invoice leaves of d.
func (d *discount) unspent() *discount {
	if d == nil || d.coupon.Duration == "once" {
		return nil
	}
	return d
}

// newDiscount applies a coupon to its owner, which is the customer, the subscription or one of its items.
// Without a coupon, there is no discount.
func (s *Sim) newDiscount(coupon string, start time.Time, owner, customer, subscription string) (*discount, error) {
	if coupon == "" {
		return nil, nil
	}
	c := s.billing.coupons[coupon]
	if c == nil {
		return nil, fmt.Errorf("there is no coupon %s", coupon)
	}
	d := &discount{
		coupon: c, name: "di_" + owner + "_" + coupon,
		customer: customer, subscription: subscription, start: start.Unix(),
	}
	if c.Months > 0 {
		d.end = addMonths(d.start, c.Months)
	}
	return d, nil
}

func (s *Sim) payer(id string) (*payer, error) {
	if e := s.checkCustomer(id); e != nil || id == "" {
		return nil, fmt.Errorf("there is no customer %q", id)
	}
	s.billing.payers[id] = s.payerOrBlank(id)
	return s.billing.payers[id], nil
}

// payerOrBlank keeps nothing for a customer that Billing does not know.
func (s *Sim) payerOrBlank(id string) *payer {
	if p := s.billing.payers[id]; p != nil {
		return p
	}
	return &payer{sim: s, customerID: id}
}

// SetCustomerDetails replaces all of a customer's details, with its balance and its discount.
func (s *Sim) SetCustomerDetails(id string, details CustomerDetails) error {
	s.lock()
	defer s.mu.Unlock()
	p, err := s.payer(id)
	if err != nil {
		return err
	}
	d, err := s.newDiscount(details.Coupon, cmp.Or(details.CouponStart, s.now), id, id, "")
	if err != nil {
		return err
	}
	p.CustomerDetails = details
	p.discount = d
	return nil
}

// InvoiceItem is an amount for a customer's next invoice.
type InvoiceItem struct {
	Customer     string
	Subscription string // if set, only its invoice takes the item
	Amount       int64  // negative for a credit
	Currency     string // usd unless set
}

// AddInvoiceItem adds a pending invoice item.
func (s *Sim) AddInvoiceItem(item InvoiceItem) error {
	s.lock()
	defer s.mu.Unlock()
	p, err := s.payer(item.Customer)
	if err != nil {
		return err
	}
	l := line{
		invoiceItem: true, discountable: item.Amount > 0,
		quantity: 1, amount: item.Amount, start: s.now.Unix(), end: s.now.Unix(),
	}
	p.pending = append(p.pending, pendingItem{l, item.Subscription, strings.ToLower(cmp.Or(item.Currency, "usd"))})
	return nil
}

// postpone keeps prorations for the subscription's next invoice.
func (sub *subscription) postpone(prorations []line) {
	for _, l := range prorations {
		sub.payer.pending = append(sub.payer.pending, pendingItem{l, sub.id(), sub.currency})
	}
}

// pendingLines are the invoice items that the subscription's next invoice takes, newest first.
func (sub *subscription) pendingLines() []line {
	var lines []line
	for _, p := range slices.Backward(sub.payer.pending) {
		if p.goesWith(sub) {
			lines = append(lines, p.line)
		}
	}
	return lines
}

// cancelSubscriptionsOf is what deleting a customer does to its subscriptions.
func (s *Sim) cancelSubscriptionsOf(customer string) {
	for _, sub := range s.payerOrBlank(customer).subscriptions.oldestFirst() {
		if !sub.ended() {
			s.change(sub, nil, func() { sub.cancelNow(s.now.Unix()) })
		}
	}
}
