package job

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/ledger"
)

// followRefunds lists the refunds of each payment of which Stripe may know more than the ledger, and takes them in.
// A key or a proxy that does not allow the list still reconciles all else, and those payments wait for one that does.
func (r *reconciliation) followRefunds(ctx context.Context) error {
	payments, err := r.books.PaymentsWithRefundNews(ctx)
	if err != nil {
		return err
	}
	done := 0
	for batch := range slices.Chunk(payments, readsInFlight) {
		r.progress("reading refunds", done, len(payments))
		seen, err := r.listRefunds(ctx, batch)
		if errors.As(err, &billing.Refusal{}) {
			r.RefundsUnread = len(payments) - done
			r.log.Warn("refunds cannot be listed", "payments", r.RefundsUnread, "error", err)
			return nil
		} else if err != nil {
			return err
		}
		for i, payment := range batch {
			if err := r.takeRefunds(ctx, payment, seen[i]); err != nil {
				return err
			}
		}
		done += len(batch)
	}
	return nil
}

func (r *reconciliation) listRefunds(
	ctx context.Context, payments []ledger.RefundedPayment,
) ([][]collect.StripeRefund, error) {
	seen := make([][]collect.StripeRefund, len(payments))
	group, ctx := errgroup.WithContext(ctx)
	for i, payment := range payments {
		group.Go(func() (err error) {
			seen[i], err = r.stripe.Refunds(ctx, payment.IntentID)
			return err
		})
	}
	return seen, group.Wait()
}

func (r *reconciliation) takeRefunds(
	ctx context.Context, payment ledger.RefundedPayment, seen []collect.StripeRefund,
) error {
	if len(seen) == 0 {
		return nil
	}
	var learned int
	err := r.run.Edit(ctx, ledger.Work{
		Accounts: []string{payment.AccountID},
		Pass:     *r.newPass(billing.ToEdit),
		Reach:    billing.ReachToPayBack(payment.Invoice),
		Apply: func(a *billing.Account) error {
			learned = a.SawRefunds(a.Invoice(payment.Invoice), seen, r.Ledger.Now())
			return nil
		},
	})
	if err == nil {
		r.Refunds += learned
	}
	return err
}
