package httpapi

import (
	"context"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/view"
	"biller/job"
)

type editInput[Body any] struct {
	Named
	Once
	Body Body
}

// optionalInput is editInput where the body may be left out.
type optionalInput[Body any] struct {
	Named
	Once
	Body *Body
}

// SubscriptionResult is a subscription after an edit.
type SubscriptionResult struct {
	view.Result
	DryRun bool `json:"dry_run,omitempty"`
}

// operate carries out an edit of one account. An edit that is recorded has a result beside any error.
func (c *call) operate(ctx context.Context, account string, once Once, edit billing.Edit) (*job.Result, error) {
	j, err := c.job(once.Reason)
	if err != nil {
		return nil, err
	}
	operate := j.Operate
	if once.DryRun {
		operate = j.Preview
	}
	results, err := operate(ctx, job.Operation{Accounts: []string{account}, Edit: edit, RequestID: once.Key})
	if len(results) == 0 || err != nil && once.DryRun {
		return nil, err
	}
	if err == nil && needsUnpaid(edit) && len(results[0].Overtaken) > 0 {
		err = billing.RefuseAs(billing.ErrConflict, "%s", view.DescribeOvertaken(results[0].Overtaken[0]))
	}
	return &results[0], err
}

// needsUnpaid reports whether an edit has failed if its invoice turns out to be paid.
func needsUnpaid(edit billing.Edit) bool {
	switch edit.(type) {
	case billing.Change, billing.Retry:
		return true
	default:
		return false
	}
}

func (c *call) editSubscription(
	ctx context.Context, id string, once Once, edit billing.Edit,
) (*reply[SubscriptionResult], error) {
	if billing.IsCustomerAccount(id) {
		return nil, billing.RefuseAs(billing.ErrNotFound, "there is no subscription %q", id)
	}
	result, err := c.operate(ctx, id, once, edit)
	if result == nil {
		return nil, err
	}
	return c.answerSubscription(*result, once.DryRun, err)
}

// answerSubscription puts the result into the problem if there is one, since it is recorded all the same.
func (c *call) answerSubscription(r job.Result, dryRun bool, err error) (*reply[SubscriptionResult], error) {
	result := SubscriptionResult{view.OfResult(r, c.zone()), dryRun}
	if err == nil {
		return replyWith(result), nil
	}
	problem := c.problemOf(err)
	problem.Detail = "the subscription is recorded as this answer has it, but " + problem.Detail
	problem.Subscription = &result
	return nil, problem
}

// PauseRequest pauses a subscription.
type PauseRequest struct {
	At calendar.Date `json:"at,omitempty" doc:"The past day on which it happened."`
}

func (c *call) pause(ctx context.Context, in *optionalInput[PauseRequest]) (*reply[SubscriptionResult], error) {
	return c.editSubscription(ctx, in.ID, in.Once, billing.Pause{At: orEmpty(in.Body).At})
}

// ResumeRequest ends a pause.
type ResumeRequest struct {
	At         calendar.Date `json:"at,omitempty" doc:"The past day on which it happened."`
	UndoCancel bool          `json:"undo_cancel,omitempty" doc:"Also take back a cancellation."`
}

func (c *call) resume(ctx context.Context, in *optionalInput[ResumeRequest]) (*reply[SubscriptionResult], error) {
	body := orEmpty(in.Body)
	return c.editSubscription(ctx, in.ID, in.Once, billing.Resume{At: body.At, UndoCancel: body.UndoCancel})
}

// CancelRequest ends a subscription.
type CancelRequest struct {
	At      when `json:"at,omitempty" doc:"A date, or period-end. Without it, it ends now and its debts are voided."`
	Prorate bool `json:"prorate,omitempty" doc:"With at, credit the billed days from then on."`
}

func (c *call) cancel(ctx context.Context, in *optionalInput[CancelRequest]) (*reply[SubscriptionResult], error) {
	body := orEmpty(in.Body)
	return c.editSubscription(ctx, in.ID, in.Once, billing.Cancel{At: billing.When(body.At), Prorate: body.Prorate})
}

// AdjustRequest is a one-off charge or credit.
type AdjustRequest struct {
	Amount      money.Minor `json:"amount_minor" doc:"Negative for a credit."`
	Description string      `json:"description,omitempty"`
	Now         bool        `json:"now,omitempty" doc:"Issue an invoice for it now, which the next run collects."`
}

func (c *call) adjust(ctx context.Context, in *editInput[AdjustRequest]) (*reply[SubscriptionResult], error) {
	s, err := c.books.Subscription(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	return c.editSubscription(ctx, in.ID, in.Once, billing.Adjust{
		Amount: major(in.Body.Amount, s.Currency), Description: in.Body.Description, InvoiceNow: in.Body.Now,
	})
}
