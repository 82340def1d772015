package job

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/ledger"
)

const (
	// fewDoubts is the most charges of one day that are asked for one by one without first trying a list.
	fewDoubts = 20
	// readsInFlight is enough to fill Stripe's rate limit.
	readsInFlight = 10
)

// fetch catches up as a run does, and stores the span's charges and balance transactions. The three lists
// go at once, since each has a rate limit of its own. It returns the time before which it has them all.
func (r *reconciliation) fetch(ctx context.Context) (time.Time, error) {
	var charges, transactions time.Time
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer r.caughtUp.Store(true)
		if err := r.catchUp(ctx); err != nil {
			return fmt.Errorf("catch up with Stripe: %w", err)
		}
		return nil
	})
	group.Go(func() (err error) {
		charges, err = r.fetchCharges(ctx, r.span)
		if err != nil {
			return fmt.Errorf("list charges: %w", err)
		}
		return nil
	})
	group.Go(func() (err error) {
		transactions, err = r.fetchBalanceTransactions(ctx)
		if err != nil {
			return fmt.Errorf("list balance transactions: %w", err)
		}
		return nil
	})
	err := group.Wait()
	return slices.MinFunc([]time.Time{charges, transactions}, time.Time.Compare), err
}

func (r *reconciliation) fetchCharges(ctx context.Context, span calendar.Span) (time.Time, error) {
	return r.stripe.Charges(ctx, r.state.Namespace, span, r.Ledger.Now(), func(page *billing.StripePage) error {
		r.fetched(&r.Charges, len(page.Charges))
		return r.books.Store(ctx, page)
	})
}

func (r *reconciliation) fetchBalanceTransactions(ctx context.Context) (time.Time, error) {
	store := func(page *billing.StripePage) error {
		r.fetched(&r.BalanceTransactions, len(page.BalanceTransactions))
		// fetchCharges stores the span's own charges, so only earlier ones are kept here.
		page.Charges = slices.DeleteFunc(page.Charges, func(c *billing.StripeCharge) bool {
			return !c.Created.Before(r.span.From)
		})
		page.ForeignCharges = slices.DeleteFunc(page.ForeignCharges, func(c *billing.ForeignCharge) bool {
			return !c.Created.Before(r.span.From)
		})
		return r.books.Store(ctx, page)
	}
	return r.stripe.BalanceTransactions(ctx, r.state.Namespace, r.span, r.Ledger.Now(), store)
}

func (r *reconciliation) fetched(counter *int64, n int) {
	atomic.AddInt64(counter, int64(n))
	if r.caughtUp.Load() {
		read := atomic.LoadInt64(&r.Charges) + atomic.LoadInt64(&r.BalanceTransactions)
		r.progress("reading Stripe", int(read), 2*r.books.Payments)
	}
}

// settleDoubts reads the charges that the span's lists left in doubt, and returns those that it had to
// ask for by ID. Many doubts mean debits that began outside the span, which a wider list finds more cheaply.
func (r *reconciliation) settleDoubts(ctx context.Context) (asked []string, err error) {
	doubts, err := r.books.Doubts(ctx)
	if err != nil {
		return nil, err
	}
	if wider := r.widerSpans(doubts); len(wider) > 0 {
		for _, span := range wider {
			if _, err := r.fetchCharges(ctx, span); err != nil {
				return nil, err
			}
		}
		doubts, err = r.books.Doubts(ctx)
		if err != nil {
			return nil, err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsInFlight)
	for i, doubt := range doubts {
		r.progress("reading charges", i, len(doubts))
		asked = append(asked, doubt.ChargeID)
		group.Go(func() error {
			page, err := r.stripe.ChargeByID(ctx, r.state.Namespace, doubt.ChargeID)
			if page == nil {
				return err
			}
			return r.books.Store(ctx, page)
		})
	}
	return asked, group.Wait()
}

// widerSpans returns the UTC days on which many doubts fall, but for those that have been listed already.
func (r *reconciliation) widerSpans(doubts []ledger.Doubt) (spans []calendar.Span) {
	perDay := map[calendar.Date]int{}
	for _, doubt := range doubts {
		perDay[calendar.DateOf(doubt.Since, time.UTC)]++
	}
	for day, n := range perDay {
		span := calendar.Span{From: day.UTC(), To: (day + 1).UTC()}
		listed := !span.From.Before(r.span.From) && (r.span.To.IsZero() || !span.To.After(r.span.To))
		if n > fewDoubts && !listed {
			spans = append(spans, span)
		}
	}
	return spans
}
