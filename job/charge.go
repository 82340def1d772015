package job

import (
	"cmp"
	"context"

	"biller/internal/billing"
	"biller/internal/pricing"
)

// Charge is a one-off invoice that a caller asks for.
type Charge struct {
	billing.Charge
	Customer  string
	RequestID string
}

func (c *Charge) operation() (Operation, error) {
	if c.Customer == "" || !pricing.IsStripeID(c.Customer) {
		return Operation{}, billing.Refuse(
			"%q is not the ID of a Stripe customer, such as cus_NffrFeUfNV2Hib", c.Customer)
	}
	account := billing.CustomerAccount(c.Customer, c.Currency)
	return Operation{Accounts: []string{account}, Edit: c.Charge, RequestID: c.RequestID}, nil
}

// PreviewCharge returns the invoice that Charge would issue, or has issued under the request ID.
func (j *Job) PreviewCharge(ctx context.Context, c Charge) (*Result, error) {
	op, err := c.operation()
	if err != nil {
		return nil, err
	}
	results, err := j.Preview(ctx, op)
	if err != nil {
		return nil, err
	}
	return &results[0], nil
}

// Charge issues a one-off invoice and collects it at once, under every halt, cap and guard that a run obeys.
// It is safe to repeat. If the invoice was issued, it is returned beside any error, and runs go on with it.
func (j *Job) Charge(ctx context.Context, c Charge) (*Result, error) {
	preview, err := j.PreviewCharge(ctx, c)
	if err != nil || preview.Repeated && !preview.Invoices[0].Collectable() {
		return preview, err
	}
	if err := cmp.Or(j.Check(), j.requireDailyCap(c.Currency)); err != nil {
		return nil, err
	}
	op, _ := c.operation() // the preview has reported any error
	state, err := j.Ledger.State(ctx)
	if err != nil {
		return nil, err
	}
	if state.Halted() && !state.GoesOnReading() {
		// This may be a charge that a restore lost and that is being entered again. So the invoice is issued
		// even though billing is halted, and is left for the first run after `biller resume`.
		results, err := j.Operate(ctx, op)
		if err != nil {
			return nil, err
		}
		return &results[0], state.Err()
	}
	return j.issueAndCollect(ctx, op)
}

func (j *Job) issueAndCollect(ctx context.Context, op Operation) (*Result, error) {
	o := j.newOperation(op)
	o.results = &Results{}
	issued := false
	r := &run{Summary: newSummary(), among: op.Accounts}
	r.issue = func(ctx context.Context) error {
		err := r.run.Edit(ctx, o.work)
		issued = err == nil
		return err
	}
	scope := Scope{Customers: []string{billing.OwnerOf(op.Accounts[0])}}
	err := r.start(ctx, j, purpose{command: op.Edit.Command(), scope: scope.String()}, billing.NewRunBudget(0))
	if !issued {
		return nil, err
	}
	refreshErr := o.refresh(context.WithoutCancel(ctx), j.Ledger, o.results.last, op.Accounts)
	return &o.results.last[0], cmp.Or(err, refreshErr)
}
