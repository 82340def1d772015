package stripeclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/money"
)

var (
	listRefunds  = endpoint{http.MethodGet, "/v1/refunds", Read}
	createRefund = endpoint{http.MethodPost, "/v1/refunds", Refund}
)

// maxRefundPages bounds the list of one payment's refunds.
const maxRefundPages = 1000

type refundJSON struct {
	ID            string              `json:"id"`
	Intent        string              `json:"payment_intent"`
	Amount        money.Minor         `json:"amount"`
	Status        stripe.RefundStatus `json:"status"`
	FailureReason string              `json:"failure_reason"`
	Created       int64               `json:"created"`
	Metadata      metadata            `json:"metadata"`
}

func (r *refundJSON) valid() bool { return r != nil && r.ID != "" && r.Status != "" && r.Amount > 0 }

func (r *refundJSON) position() (id string, created int64) { return r.ID, r.Created }

// refund takes a status that it does not know, such as requires_action, for pending.
func (c *Client) refund(r *refundJSON) collect.StripeRefund {
	refund := collect.StripeRefund{
		ID: r.ID, IntentID: r.Intent, Amount: r.Amount, State: collect.RefundPending,
		Created: time.Unix(r.Created, 0), Metadata: collect.ReadRefundMetadata(r.Metadata.entry),
	}
	switch r.Status {
	case stripe.RefundStatusSucceeded:
		refund.State = collect.RefundSucceeded
	case stripe.RefundStatusFailed, stripe.RefundStatusCanceled:
		refund.State = collect.RefundFailed
		refund.Failure = cmp.Or(c.clean(r.FailureReason), string(r.Status))
	default:
	}
	return refund
}

type refundListParams struct {
	Limit         int    `form:"limit"`
	Intent        string `form:"payment_intent"`
	StartingAfter string `form:"starting_after"`
}

// Refunds lists all the refunds of an intent, oldest first. An intent that Stripe does not know has none.
// The error is a billing.Refusal if the key or a proxy does not allow the list.
func (c *Client) Refunds(ctx context.Context, intentID string) ([]collect.StripeRefund, error) {
	if intentID == "" {
		return nil, errors.New("refunds can only be listed for an intent")
	}
	var all []collect.StripeRefund
	params := &refundListParams{Limit: pageLimit, Intent: intentID}
	for range maxRefundPages {
		var page pageJSON[*refundJSON]
		err := c.do(ctx, &call{endpoint: listRefunds, params: params, reply: &page})
		if isMissing(err) && len(all) == 0 {
			return nil, nil
		} else if err != nil {
			return nil, refuseIfNotPassed(err)
		}
		for _, r := range page.Data {
			if !r.valid() || r.Intent != intentID {
				return nil, fmt.Errorf("%s: the reply has something other than refunds of %s", listRefunds, intentID)
			}
			all = append(all, c.refund(r))
			params.StartingAfter = r.ID
		}
		if !*page.HasMore {
			slices.Reverse(all)
			return all, nil
		}
	}
	return nil, fmt.Errorf("%s: the refunds of %s do not end", listRefunds, intentID)
}

// refuseIfNotPassed makes a refusal of the answers that a proxy gives for an endpoint that is not on its list.
func refuseIfNotPassed(err error) error {
	var f *Failure
	if errors.As(err, &f) && !f.Missing() && f.Forbids() {
		return billing.RefuseAs(billing.ErrSetting, "a proxy does not pass the endpoint: %s", f.Error())
	}
	return err
}

// SendRefund asks for a refund. Every try has the request's key and the same body.
//
// An error means that the command must stop. The answer is then still good, and unknown at worst.
func (c *Client) SendRefund(ctx context.Context, r collect.RefundRequest) (collect.RefundAnswer, error) {
	answer := collect.RefundAnswer{Outcome: collect.OutcomeUnknown}
	if r.Key == "" || r.IntentID == "" || r.Amount <= 0 {
		return answer, notSent(fmt.Errorf("a refund with the key %q is not finished", r.Key))
	}
	reply := &refundJSON{}
	params := &stripe.RefundParams{
		PaymentIntent: &r.IntentID, Amount: stripe.Int64(int64(r.Amount)), Metadata: r.Metadata.Entries(),
	}
	call := &call{endpoint: createRefund, params: params, key: r.Key, reply: reply}

	var failure *Failure
	err := c.do(ctx, call)
	switch {
	case err == nil:
		answer = refundMade(r, c.refund(reply))
	case errors.As(err, &failure):
		answer = refundNotMade(call, failure)
		err = nil
	}
	if call.poisoned && answer.Refund.ID == "" {
		answer.Key = collect.KeyPoisoned
	}
	answer.RequestID = c.clean(call.last.requestID())
	return answer, err
}

func refundMade(r collect.RefundRequest, made collect.StripeRefund) collect.RefundAnswer {
	if made.IntentID != r.IntentID || made.Amount != r.Amount || made.Metadata != r.Metadata {
		return collect.RefundAnswer{Outcome: collect.OutcomeUnknown, Message: "the reply is about another refund"}
	}
	return collect.RefundAnswer{Outcome: collect.OutcomePending, Refund: made}
}

func refundNotMade(call *call, f *Failure) collect.RefundAnswer {
	answer := collect.RefundAnswer{Outcome: collect.OutcomeUnknown, Code: f.Code, Message: f.Error()}
	switch {
	case !f.definite():
	case f.stripe.Type == stripe.ErrorTypeIdempotency:
		answer.Key = collect.KeySpent
	case !call.doubted: // a refusal of this try says nothing of an earlier one
		answer.Outcome = collect.OutcomeRejected
		answer.Message = f.Message
	}
	return answer
}
