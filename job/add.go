package job

import (
	"cmp"
	"context"
	"errors"
	"time"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/ledger"
)

// Addition is a request to add subscriptions.
type Addition struct {
	Terms     []pricing.Terms
	RequestID string // if set, a repeat adds nothing and is no error
	BillPast  bool   // billing may begin over a day ago
	DryRun    bool

	Report func(*Results) error // as an Operation's, and is called for a dry run and a repeat too
}

// Add records new subscriptions, all or none.
func (j *Job) Add(ctx context.Context, addition Addition) ([]Result, error) {
	var results []Result
	var requests []*billing.Request
	for _, terms := range addition.Terms {
		results = append(results, Result{Terms: terms})
		request, err := billing.NewRequest(terms.ID, addition.RequestID, billing.Add{Terms: terms}, j.Ledger.Now())
		if err != nil {
			return nil, billing.Refuse("subscription %q: %w", terms.ID, err)
		}
		requests = append(requests, request)
	}
	p, repeated, err := j.recognise(ctx, &addition, requests)
	if err != nil {
		return nil, err
	}
	for i := range results {
		results[i].Repeated = repeated
		if err := addition.check(&results[i].Terms, j.Ledger.Now()); err != nil && !repeated {
			return nil, billing.Refuse("subscription %q: %w", results[i].Terms.ID, err)
		}
	}
	if err := j.Ledger.CheckItems(ctx, addition.Terms); err != nil {
		return nil, err
	}
	for i := 0; repeated && i < len(results); i++ {
		if err := j.readAdded(ctx, &results[i]); err != nil {
			return nil, err
		}
	}
	if addition.DryRun {
		return results, report(addition.Report, ResultsOf(results))
	}
	s := &session{Job: j}
	return results, s.record(ctx, p, func(ctx context.Context) error {
		if !repeated {
			if err := s.add(ctx, &addition, requests, results); err != nil {
				return err
			}
		}
		return report(addition.Report, ResultsOf(results))
	})
}

// add inserts the subscriptions. If the same request has just done so elsewhere, this one is its repeat.
func (s *session) add(ctx context.Context, addition *Addition, requests []*billing.Request, results []Result) error {
	err := s.run.Add(ctx, addition.Terms, requests)
	if !errors.Is(err, billing.ErrConflict) || addition.RequestID == "" {
		return err
	}
	repeated, checkErr := s.Ledger.CheckNew(ctx, requests)
	if !repeated {
		return cmp.Or(checkErr, err)
	}
	for i := range results {
		results[i].Repeated = true
	}
	return nil
}

// CollectFirst follows Add with a run for that one subscription, and gives the result its first invoice if that is
// issued. It is safe to repeat. The result is brought up to date even if the run ends with an error.
func (j *Job) CollectFirst(ctx context.Context, added *Result) error {
	if added.Repeated {
		err := j.readFirstInvoice(ctx, added)
		if err != nil || len(added.Invoices) > 0 && !added.Invoices[0].Collectable() {
			return err
		}
	}
	_, err := j.Run(ctx, Scope{Subscriptions: []string{added.Terms.ID}})
	return cmp.Or(err, j.readFirstInvoice(context.WithoutCancel(ctx), added))
}

// readAdded gives a repeat the subscription as it stands now, which may have been edited or canceled since.
func (j *Job) readAdded(ctx context.Context, added *Result) error {
	err := j.readFirstInvoice(ctx, added)
	added.Invoices = nil // only a caller that collects is given it
	return err
}

func (j *Job) readFirstInvoice(ctx context.Context, added *Result) error {
	name := added.Terms.FirstBilledDay().String()
	return j.Ledger.Preview(ctx, ledger.Work{
		Accounts: []string{added.Terms.ID},
		Pass:     billing.Pass{Rules: j.Rules, AsOf: j.Ledger.Now()},
		Reach:    billing.Reach{Invoices: []string{name}},
		Apply: func(a *billing.Account) error {
			added.describe(a)
			if inv := a.Invoice(name); inv != nil {
				added.Invoices = []*billing.Invoice{inv}
			}
			return nil
		},
	})
}

// recognise refuses a subscription that exists, unless the addition repeats a request or an unfinished command.
func (j *Job) recognise(
	ctx context.Context, addition *Addition, requests []*billing.Request,
) (p purpose, repeated bool, err error) {
	var ids []string
	var add billing.Add // the subscriptions differ in their IDs alone
	for _, terms := range addition.Terms {
		ids = append(ids, terms.ID)
		add.Terms = terms
	}
	p.command = add.Command()
	p.scope, err = billing.Fingerprint(add, ids)
	if err != nil {
		return p, false, billing.Refuse("%w", err)
	}
	repeated, err = j.Ledger.CheckNew(ctx, requests)
	if OutcomeOf(err) != ledger.Refused || addition.RequestID != "" {
		return p, repeated, err
	}
	committedAt, readErr := j.Ledger.LeftUnfinished(ctx, p.command, p.scope, ids)
	if committedAt.IsZero() {
		return p, false, cmp.Or(readErr, err)
	}
	return p, true, nil
}

func (addition *Addition) check(terms *pricing.Terms, now time.Time) error {
	if err := terms.Validate(); err != nil {
		return err
	}
	// Only an active subscription can bill the past: periods that begin before it is made active are skipped.
	if !addition.BillPast && terms.Status == pricing.Active && terms.BillsPast(now) {
		return billing.ErrBillsPast(terms)
	}
	return nil
}
