package stripesim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// SubscriptionStatus is the status of a subscription.
type SubscriptionStatus string

// The first four renew.
const (
	SubscriptionTrialing   SubscriptionStatus = "trialing"
	SubscriptionActive     SubscriptionStatus = "active"
	SubscriptionPastDue    SubscriptionStatus = "past_due"
	SubscriptionUnpaid     SubscriptionStatus = "unpaid"
	SubscriptionPaused     SubscriptionStatus = "paused"
	SubscriptionIncomplete SubscriptionStatus = "incomplete"
	SubscriptionExpired    SubscriptionStatus = "incomplete_expired"
	SubscriptionCanceled   SubscriptionStatus = "canceled"
)

// Subscription is a subscription of Stripe Billing, as it is added.
type Subscription struct {
	ID, Customer string
	Items        []Item
	Currency     string             // the first price's unless set
	Status       SubscriptionStatus // trialing or active unless set
	Metadata     map[string]string

	Start     time.Time // now unless set
	TrialEnd  time.Time
	Anchor    time.Time // TrialEnd, or else Start, unless set
	AnchorDay int       // billing_cycle_anchor_config.day_of_month, in place of Anchor

	CancelAtPeriodEnd bool
	CancelAt          time.Time

	Coupon      string
	CouponStart time.Time // of the items' coupons too; Start unless set
	TaxRates    []string

	DefaultMethod, DefaultSource string
	SendInvoice                  bool
	DaysUntilDue                 int    // with SendInvoice; 30 unless set
	PauseCollection              string // keep_as_draft, mark_uncollectible or void
	KeepsDrafts                  bool   // its renewals are not finalized
	TrialWithoutMethod           string // create_invoice, cancel or pause; create_invoice unless set

	// The rest is shown, and changes no invoice.
	Schedule, TestClock         string
	AutomaticTax, PendingUpdate bool
	AmountThreshold             int64
	ApplicationFeePercent       string
	TransferTo, OnBehalfOf      string
}

// Item is one price of a subscription.
type Item struct {
	Price          string
	Quantity       int64    // 1 unless set; a metered price has none
	TaxRates       []string // in place of the subscription's
	Coupon         string
	UsageThreshold int64 // shown, and changes no invoice
}

// billing is all that Stripe Billing keeps.
type billing struct {
	prices        map[string]*Price
	coupons       map[string]*Coupon
	payers        map[string]*payer
	taxRates      named[*taxRate]
	subscriptions named[*subscription]
	invoices      named[*invoice]
	events        table[*event]

	periodEnds periodEnds
	delay      time.Duration
	delaySet   time.Time
}

// subscription is copied for events and previews, so its items are replaced rather than changed in place.
type subscription struct {
	header
	terms    *Subscription // as it was added; what may change is below
	payer    *payer
	currency string
	items    []item
	rates    []*taxRate
	discount *discount
	method   string
	metadata metadata

	status                        SubscriptionStatus
	anchor, trialEnd              int64
	periodStart, periodEnd        int64
	cancelAt, canceledAt, endedAt int64
	atPeriodEnd                   bool
	comment                       string

	usage    []usageRecord
	latest   *invoice
	invoices *timeline[*invoice]
}

type item struct {
	name                string
	price               *Price
	quantity, threshold int64
	rates               []*taxRate
	discount            *discount
}

type usageRecord struct {
	item         string
	at, quantity int64
}

func (sub *subscription) id() string { return sub.terms.ID }

func (sub *subscription) ended() bool {
	return sub.status == SubscriptionCanceled || sub.status == SubscriptionExpired
}

func (sub *subscription) renews() bool {
	return !sub.ended() && sub.status != SubscriptionPaused && sub.status != SubscriptionIncomplete
}

// AddSubscription adds a subscription that has been running since its Start. Nothing is charged: its present period
// gets an invoice that is paid, or open if the Status says that it owes. A coupon for one invoice is still unspent.
func (s *Sim) AddSubscription(terms Subscription) error {
	s.lock()
	defer s.mu.Unlock()
	terms.Start = cmp.Or(terms.Start, s.now)
	terms.CouponStart = cmp.Or(terms.CouponStart, terms.Start)
	terms.DaysUntilDue = cmp.Or(terms.DaysUntilDue, 30)
	terms.TrialWithoutMethod = cmp.Or(terms.TrialWithoutMethod, "create_invoice")
	sub, err := s.newSubscription(&terms)
	if err != nil {
		return fmt.Errorf("subscription %q: %w", terms.ID, err)
	}
	sub.enterPresentPeriod(s.now.Unix())
	s.billing.subscriptions.add(sub)
	sub.payer.subscriptions.insert(sub)
	s.addOpeningInvoice(sub)
	s.awaitPeriodEnd(sub)
	return nil
}

func (s *Sim) newSubscription(terms *Subscription) (*subscription, error) {
	switch {
	case terms.ID == "" || s.billing.subscriptions.byID[terms.ID] != nil:
		return nil, errors.New("it needs an ID of its own")
	case len(terms.Items) == 0:
		return nil, errors.New("it needs an item")
	case terms.Start.After(s.now), !terms.CancelAt.IsZero() && !terms.CancelAt.After(s.now):
		return nil, errors.New("it cannot start in the future, nor be set to cancel in the past")
	}
	p, noCustomer := s.payer(terms.Customer)
	rates, noRate := s.findTaxRates(terms.TaxRates)
	d, noCoupon := s.newDiscount(terms.Coupon, terms.CouponStart, terms.ID, terms.Customer, terms.ID)
	items, badItem := s.newItems(terms)
	if err := errors.Join(noCustomer, noRate, noCoupon, badItem); err != nil {
		return nil, err
	}
	sub := &subscription{
		header: s.billing.subscriptions.next(terms.Start.Unix()), terms: terms, payer: p,
		currency: strings.ToLower(cmp.Or(terms.Currency, items[0].price.Currency)),
		items:    items, rates: rates, discount: d, method: terms.DefaultMethod,
		metadata: encodeMetadata(terms.Metadata), trialEnd: unixOrZero(terms.TrialEnd),
		invoices: &timeline[*invoice]{},
	}
	for _, it := range items {
		if err := sub.checkPrice(it.price); err != nil {
			return nil, err
		}
	}
	return sub, sub.setAnchor()
}

func (s *Sim) newItems(terms *Subscription) ([]item, error) {
	items := make([]item, len(terms.Items))
	for i, it := range terms.Items {
		name := fmt.Sprintf("si_%s_%d", strings.TrimPrefix(terms.ID, "sub_"), i+1)
		price, noPrice := s.findPrice(it.Price)
		rates, noRate := s.findTaxRates(it.TaxRates)
		d, noCoupon := s.newDiscount(it.Coupon, terms.CouponStart, name, terms.Customer, terms.ID)
		if err := errors.Join(noPrice, noRate, noCoupon); err != nil {
			return nil, err
		}
		items[i] = item{name, price, cmp.Or(it.Quantity, 1), it.UsageThreshold, rates, d}
	}
	return items, nil
}

func (s *Sim) findPrice(id string) (*Price, error) {
	if s.billing.prices[id] == nil {
		return nil, fmt.Errorf("there is no price %s", id)
	}
	return s.billing.prices[id], nil
}

func (s *Sim) findTaxRates(ids []string) ([]*taxRate, error) {
	var rates []*taxRate
	for _, id := range ids {
		rate, found := s.billing.taxRates.find(id)
		if !found {
			return nil, fmt.Errorf("there is no tax rate %s", id)
		}
		rates = append(rates, rate)
	}
	return rates, nil
}

func (sub *subscription) checkPrice(p *Price) error {
	first := sub.items[0].price
	sameInterval := p.Interval == first.Interval && p.IntervalCount == first.IntervalCount
	if !sameInterval || (p.Currency != sub.currency && p.CurrencyOptions[sub.currency] == "") {
		return fmt.Errorf("%s has another interval or currency than the subscription", p.ID)
	}
	return nil
}

// itemWith is the position of the item with this price, or -1.
func (sub *subscription) itemWith(price string) int {
	return slices.IndexFunc(sub.items, func(it item) bool { return it.price.ID == price })
}

func (sub *subscription) enterPresentPeriod(now int64) {
	sub.status = cmp.Or(sub.terms.Status, SubscriptionTrialing)
	sub.periodStart = sub.created
	if now >= sub.trialEnd {
		sub.status = cmp.Or(sub.terms.Status, SubscriptionActive)
		cycleStart, _ := sub.cycleAround(now)
		sub.periodStart = max(cycleStart, sub.created, sub.trialEnd)
	}
	sub.periodEnd = sub.endOfPeriod(sub.periodStart)
	switch sub.status {
	case SubscriptionCanceled:
		sub.cancelNow(now)
	case SubscriptionExpired:
		sub.endedAt = now
	default:
		sub.setCancellation(cancelRequest{unixOrZero(sub.terms.CancelAt), sub.terms.CancelAtPeriodEnd}, now)
	}
}

// cancelRequest says when a subscription is to end. The zero one undoes a cancellation.
type cancelRequest struct {
	at          int64
	atPeriodEnd bool
}

// setCancellation returns the prorations for the time that the present period loses or regains.
func (sub *subscription) setCancellation(r cancelRequest, now int64) []line {
	sub.atPeriodEnd = r.atPeriodEnd
	sub.cancelAt = r.at
	if r.atPeriodEnd {
		sub.cancelAt = sub.periodEnd
	}
	sub.canceledAt = 0
	if sub.cancelAt != 0 {
		sub.canceledAt = now
	}
	formerEnd := sub.periodEnd
	sub.periodEnd = sub.endOfPeriod(sub.periodStart)
	var prorations []line
	for _, it := range sub.items {
		prorations = append(prorations, sub.prorate(it, formerEnd, sub.periodEnd)...)
	}
	return prorations
}

// cancelNow makes no last invoice, so the usage so far and the pending prorations are lost.
func (sub *subscription) cancelNow(now int64) {
	sub.status = SubscriptionCanceled
	sub.atPeriodEnd = false
	sub.cancelAt = 0
	sub.canceledAt = now
	sub.endedAt = now
	sub.payer.pending = slices.DeleteFunc(sub.payer.pending, func(p pendingItem) bool {
		return p.proration && p.goesWith(sub)
	})
}

func unixOrZero(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Unix()
}

func timeOrZero(unix int64) time.Time {
	if unix == 0 {
		return time.Time{}
	}
	return time.Unix(unix, 0).UTC()
}
