package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/move"
	"biller/internal/pricing"
	"biller/ledger"
	"biller/stripeclient"
)

// mover reads subscriptions at Stripe Billing, and keeps the ledger in line with them. It is safe for concurrent use.
type mover struct {
	*session
	purpose         move.Purpose
	dryRun          bool // the session then has no run
	allowLookalikes bool
	newRates        []pricing.TaxRate // those that a dry run would have added

	prices  cache[move.Price]
	coupons cache[move.Coupon]

	// report is told what became of each subscription, once. It may be called from several goroutines.
	report func(move.Decision)
}

// batchSize is about four seconds of requests to one endpoint, so that little time passes between a read and a write.
func (m *mover) batchSize() int {
	const most = 100
	if rate := m.Stripe.EndpointRate(); rate > 0 {
		return min(most, 4*rate)
	}
	return most
}

func (m *mover) newCase(id string, s *move.Subscription) *move.Case {
	return &move.Case{ID: id, Purpose: m.purpose, Namespace: m.state.Namespace, Stripe: s}
}

// forEach makes requests for some cases, side by side, and returns the cases that got their answers. It reports the
// others as unfinished. An error is one that no other case would get past.
func (m *mover) forEach(
	ctx context.Context, cases []*move.Case, ask func(context.Context, *move.Case) error,
) (answered []*move.Case, err error) {
	failures := make([]*stripeclient.Failure, len(cases))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(m.Stripe.Concurrency)
	for i, c := range cases {
		group.Go(func() error {
			err := Safely(func() error { return ask(ctx, c) })
			if errors.As(err, &failures[i]) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, c := range cases {
		if failures[i] == nil {
			answered = append(answered, c)
		} else {
			m.giveUp(c, failures[i])
		}
	}
	return answered, nil
}

func (m *mover) giveUp(c *move.Case, why error) {
	c.Obstacle = &move.Obstacle{Detail: why.Error()}
	m.report(move.Decision{Case: c, Outcome: move.Unfinished})
}

func (m *mover) read(ctx context.Context, ids []string) ([]*move.Case, error) {
	cases := make([]*move.Case, len(ids))
	for i, id := range ids {
		cases[i] = m.newCase(id, nil)
	}
	return m.forEach(ctx, cases, func(ctx context.Context, c *move.Case) (err error) {
		c.Stripe, err = m.stripe.Subscription(ctx, c.ID, m.Ledger.Now())
		return err
	})
}

// decide gathers what the cases need from both sides. It writes nothing.
func (m *mover) decide(ctx context.Context, cases []*move.Case) (decisions []move.Decision, err error) {
	if err := m.Ledger.ReadBooked(ctx, cases); err != nil {
		return nil, err
	}
	list := func(span calendar.Span) ([]*move.Event, error) { return m.stripe.SubscriptionChanges(ctx, span) }
	if err := move.ResolveDoubts(cases, m.Ledger.Now(), list); err != nil {
		return nil, fmt.Errorf("look for cancellations by others: %w", err)
	}
	var toCompare, ready []*move.Case
	for _, c := range cases {
		if c.NeedsOffer() {
			toCompare = append(toCompare, c)
		} else {
			ready = append(ready, c)
		}
	}
	compared, err := m.compare(ctx, toCompare)
	move.RefuseClashes(compared)
	for _, c := range slices.Concat(ready, compared) {
		decisions = append(decisions, c.Decide(m.Ledger.Now()))
	}
	return decisions, err
}

// compare sets biller's next invoice beside Stripe's, and returns the cases that got their answers.
func (m *mover) compare(ctx context.Context, cases []*move.Case) ([]*move.Case, error) {
	if len(cases) == 0 {
		return nil, nil
	}
	var customers []string
	for _, c := range cases {
		c.MergeDetails()
		if !m.allowLookalikes {
			customers = append(customers, c.Stripe.Customer.ID)
		}
	}
	var stock move.Shelf
	siblings, err := m.Ledger.Siblings(ctx, customers)
	if err := cmp.Or(err, m.Ledger.JudgeDetails(ctx, cases), m.Ledger.Stock(ctx, &stock, cases)); err != nil {
		return nil, err
	}
	stock.Taxes.Rates = append(stock.Taxes.Rates, m.newRates...)
	return m.forEach(ctx, cases, func(ctx context.Context, c *move.Case) error {
		shelf := stock
		if err := m.fetchNamed(ctx, c.Stripe, &shelf); err != nil {
			return err
		}
		c.Express(&shelf, siblings, m.Rules, m.Ledger.Now())
		if !c.NeedsUpcoming() {
			return nil
		}
		return m.compareUpcoming(ctx, c)
	})
}

// fetchNamed puts on the shelf the prices and the coupon that a subscription has at Stripe.
func (m *mover) fetchNamed(ctx context.Context, s *move.Subscription, shelf *move.Shelf) (err error) {
	shelf.Prices = map[string]*move.Price{}
	for _, item := range s.Items.Data {
		shelf.Prices[item.Price.ID], err = m.prices.get(ctx, item.Price.ID, m.stripe.Price)
		if err != nil {
			return err
		}
	}
	if coupon, _ := s.Coupon(); coupon != nil {
		shelf.Coupon, err = m.coupons.get(ctx, coupon.ID, m.stripe.Coupon)
	}
	return err
}

func (m *mover) compareUpcoming(ctx context.Context, c *move.Case) error {
	upcoming, err := m.stripe.Upcoming(ctx, c.Stripe)
	if message, isRejection := stripeclient.Rejection(err); isRejection {
		c.Refuse(&move.Obstacle{Reason: move.Difference, Detail: "Stripe shows no next invoice: " + message})
		return nil
	}
	hasUnpaidInvoice := false
	if err == nil && c.Stripe.IsCharged() { // one that was sent can still be paid once the subscription has ended
		hasUnpaidInvoice, err = m.stripe.HasInvoice(ctx, c.ID, c.Stripe.UnpaidStatuses(m.Ledger.Now()))
	}
	if err == nil {
		c.Compare(upcoming, hasUnpaidInvoice)
	}
	return err
}

// record commits what was decided, and first the prices and coupons that it names.
func (m *mover) record(ctx context.Context, decisions []move.Decision) error {
	var updates []*move.Update
	prices, coupons := map[string]pricing.Price{}, map[string]pricing.Coupon{}
	for _, d := range decisions {
		if d.Update == nil || m.dryRun {
			continue
		}
		updates = append(updates, d.Update)
		for id, price := range d.Update.Catalog.Prices {
			prices[id] = *price
		}
		for id, coupon := range d.Update.Catalog.Coupons {
			coupons[id] = *coupon
		}
	}
	if len(prices)+len(coupons) > 0 {
		list := ledger.PriceList{Prices: slices.Collect(maps.Values(prices)), Coupons: slices.Collect(maps.Values(coupons))}
		if _, err := m.run.Apply(ctx, list); err != nil {
			return err
		}
	}
	if len(updates) == 0 {
		return nil
	}
	return m.run.RecordMoves(ctx, updates, billing.Pass{Rules: m.Rules, AsOf: m.Ledger.Now()})
}

// cache keeps what Stripe has answered, and asks once however many want the same at a time.
type cache[T any] struct {
	mu      sync.Mutex
	entries map[string]func() (*T, error)
}

// maxCached bounds a cache where each subscription has a price or a coupon of its own.
const maxCached = 5000

func (c *cache[T]) get(ctx context.Context, id string, fetch func(context.Context, string) (*T, error)) (*T, error) {
	c.mu.Lock()
	if c.entries == nil || len(c.entries) >= maxCached {
		c.entries = map[string]func() (*T, error){}
	}
	if c.entries[id] == nil {
		c.entries[id] = sync.OnceValues(func() (*T, error) { return fetch(ctx, id) })
	}
	answer := c.entries[id]
	c.mu.Unlock()

	value, err := answer()
	if err != nil {
		c.mu.Lock()
		delete(c.entries, id)
		c.mu.Unlock()
	}
	return value, err
}
