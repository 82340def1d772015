package job

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/ledger"
	"biller/stripeclient"
)

// Reconciled says what a reconciliation read and found.
type Reconciled struct {
	RunID               string    `json:"run"`
	From                time.Time `json:"from"`
	Through             time.Time `json:"through,omitzero"` // zero unless it got to the end
	Charges             int64     `json:"charges"`          // of ours
	BalanceTransactions int64     `json:"balance_transactions"`
	Settled             int       `json:"settled"` // invoices whose outcome it learned
	Adopted             int       `json:"adopted"`
	Returned            int       `json:"returned"`
	Refunds             int       `json:"refunds"`                  // that were new, or had changed
	RefundsUnread       int       `json:"refunds_unread,omitempty"` // payments whose list was refused
	Opened              int       `json:"exceptions_opened"`
	Closed              int       `json:"exceptions_closed"`
	Open                int       `json:"exceptions_open"`
	Requests            int64     `json:"requests"`

	Halt ledger.Halt `json:"halt,omitzero"`
}

// reconciliation is one comparison of the ledger with Stripe.
type reconciliation struct {
	*session
	*Reconciled
	books *ledger.Reconciliation
	span  calendar.Span // an open end is the present

	caughtUp atomic.Bool // until then, the catch-up has the progress bar
}

// Reconcile compares the ledger with Stripe, both ways, and keeps what reports need. It cannot move
// money, and works while billing is halted. A window with no days goes on from where the last one ended.
func (j *Job) Reconcile(ctx context.Context, window calendar.Window) (*Reconciled, error) {
	r := &reconciliation{Reconciled: &Reconciled{}}
	var scope string
	if window.From != 0 {
		scope = window.String()
	}
	p := purpose{command: "reconcile", scope: scope, access: stripeclient.Read, summary: r.Reconciled}
	err := j.inSession(ctx, p, func(ctx context.Context, s *session) (err error) {
		r.session = s
		r.RunID = s.run.ID
		s.run.Observe = r.count
		r.span, err = r.spanOf(ctx, window)
		if err != nil {
			return err
		}
		r.From = r.span.From
		err = r.reconcile(ctx)
		r.Requests = s.stripe.Requests()
		return r.conclude(ctx, err)
	})
	return r.Reconciled, err
}

func (r *reconciliation) reconcile(ctx context.Context) (err error) {
	r.books, err = r.run.Reconcile(ctx, r.span)
	if err != nil {
		return err
	}
	through, err := r.fetch(ctx)
	if err != nil {
		return err
	}
	// What cannot be read stays unknown, and so becomes an exception.
	if err := r.recover(ctx, true); err != nil {
		return fmt.Errorf("recover unknown outcomes: %w", err)
	}
	asked, err := r.settleDoubts(ctx)
	if err != nil {
		return fmt.Errorf("read charges: %w", err)
	}
	if err := r.learnOutcomes(ctx); err != nil {
		return fmt.Errorf("look at pending and declined payments: %w", err)
	}
	if err := r.takeReturns(ctx); err != nil {
		return fmt.Errorf("record returned debits: %w", err)
	}
	if err := r.followRefunds(ctx); err != nil {
		return fmt.Errorf("follow refunds: %w", err)
	}
	if err := r.takeDisputes(ctx); err != nil {
		return fmt.Errorf("record disputes: %w", err)
	}
	if err := r.books.BarDisputedMethods(ctx); err != nil {
		return fmt.Errorf("bar disputed payment methods: %w", err)
	}
	if err := r.compare(ctx, asked); err != nil {
		return fmt.Errorf("compare: %w", err)
	}
	r.Through = through
	return r.books.Record(ctx, through)
}

func (r *reconciliation) spanOf(ctx context.Context, window calendar.Window) (calendar.Span, error) {
	if window.From != 0 {
		if window.CutOff().After(r.asOf) {
			return calendar.Span{From: window.Begin()}, nil
		}
		return calendar.Span{From: window.Begin(), To: window.CutOff()}, nil
	}
	until, err := r.Ledger.ReconciledUntil(ctx, r.state.ScannedFrom)
	if until.IsZero() {
		// From the day before a month begins, so that the month can be reported whole in any zone.
		first := calendar.MonthOf(calendar.DateOf(r.state.ScannedFrom, time.UTC), time.UTC).From - 1
		return calendar.Span{From: first.UTC()}, err
	}
	return calendar.Span{From: until.Add(-showsWithin)}, err
}

// learnOutcomes reads the intents of only those debts whose charges have changed.
func (r *reconciliation) learnOutcomes(ctx context.Context) error {
	ids, err := r.books.Outdated(ctx)
	if err != nil {
		return err
	}
	for page := range slices.Chunk(ids, idPage) {
		unread, err := r.poll(ctx, page, false, func(*billing.Account) {})
		if err != nil {
			return err
		}
		if unread > 0 {
			//nolint:staticcheck // Stripe is a name
			return fmt.Errorf("Stripe gave no answer about %d subscriptions", unread)
		}
	}
	return nil
}

// maxPayments bounds how many payments of one invoice a reconciliation finds returned, one after the other.
const maxPayments = 10

// takeReturns makes each invoice whose debit the bank took back owed again, as of when that happened. After a
// restore, Stripe may have the payment that followed, which is then adopted, and may have been returned in turn.
func (r *reconciliation) takeReturns(ctx context.Context) error {
	for range maxPayments {
		returns, err := r.books.BankReturns(ctx)
		if err != nil || len(returns) == 0 {
			return err
		}
		for _, back := range returns {
			if err := r.takeReturn(ctx, back); err != nil {
				return err
			}
		}
		if err := r.recover(ctx, true); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciliation) takeReturn(ctx context.Context, back ledger.BankReturn) error {
	var returned bool
	err := r.run.Edit(ctx, ledger.Work{
		Accounts: []string{back.AccountID},
		Pass:     *r.newPass(billing.ToEdit),
		Reach:    billing.Reach{Invoices: []string{back.Invoice}},
		Apply: func(a *billing.Account) error {
			returned = a.Return(back.ChargeID, back.Reason, back.MethodType, back.At, r.Ledger.Now())
			return nil
		},
	})
	if returned && err == nil {
		r.Returned++
	}
	return err
}

// takeDisputes sets each dispute against the credit that its invoice has given.
func (r *reconciliation) takeDisputes(ctx context.Context) error {
	payments, err := r.books.PaymentsWithDisputeNews(ctx)
	if err != nil {
		return err
	}
	for _, payment := range payments {
		err := r.run.Edit(ctx, ledger.Work{
			Accounts: []string{payment.AccountID},
			Pass:     *r.newPass(billing.ToEdit),
			Reach:    billing.ReachToPayBack(payment.Invoice),
			Apply: func(a *billing.Account) error {
				a.SawDisputed(a.Invoice(payment.Invoice), payment.Amount, r.Ledger.Now())
				return nil
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciliation) compare(ctx context.Context, asked []string) error {
	r.progress("comparing", 0, 0)
	open, err := r.Ledger.OpenExceptionsByKind(ctx)
	if err != nil {
		return err
	}
	since := calendar.DateOf(r.span.From.Add(-r.Rules.MaxBacklog), time.UTC)
	if open[ledger.LedgerInconsistent] > 0 {
		since = 0 // check everything, or an inconsistency from an earlier window would seem to be gone
	}
	violations, err := r.Ledger.Check(ctx, since)
	if err != nil {
		return err
	}
	r.Opened, r.Closed, err = r.books.Compare(ctx, asked, violations)
	return err
}

func (r *reconciliation) count(e billing.Event) {
	switch e.Type.General() {
	case billing.PeriodPaid, billing.PeriodDeclined:
		r.Settled++
	case billing.PeriodAdopted:
		r.Adopted++
	default:
	}
}

// conclude records a failure or counts the open exceptions, and returns the error that decides the exit code.
func (r *reconciliation) conclude(ctx context.Context, failure error) error {
	if failure != nil {
		r.Through = time.Time{}
		r.recordFailure(failure)
		return failure
	}
	open, err := r.Ledger.OpenExceptionsByKind(ctx)
	if err != nil {
		return err
	}
	for _, n := range open {
		r.Open += n
	}
	state, err := r.Ledger.State(ctx)
	r.Halt = state.Halt
	if err == nil && r.Open > 0 {
		return NeedsPerson{fmt.Errorf("exceptions are open (%d): `biller reconcile exceptions` lists them", r.Open)}
	}
	return err
}

// recordFailure makes reports on the span incomplete until it has been read again.
func (r *reconciliation) recordFailure(failure error) {
	ctx, cancel := context.WithTimeout(r.recording, 2*time.Second)
	defer cancel()
	end := r.span.To
	if end.IsZero() {
		// A minute early, so that the next reconciliation covers it even if Stripe's clock is a little behind.
		end = r.asOf.Add(-time.Minute)
	}
	if err := r.run.RecordUnread(ctx, calendar.Span{From: r.span.From, To: end}, failure); err != nil {
		r.log.Warn("record that the reconciliation failed", "error", err)
	}
}
