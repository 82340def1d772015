package stripeclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/collect"
)

// Send sends a create, a confirm or a cancel. Every try has the request's key and the same body.
//
// An error means that the run must stop. The answer is then still good, and unknown at worst,
// unless the error is ErrNotSent.
func (c *Client) Send(ctx context.Context, r *collect.Request) (collect.Answer, error) {
	intent := &intentJSON{}
	call := &call{id: r.IntentID, key: r.Key, reply: intent}
	call.endpoint, call.params = encode(r)
	if call.params == nil || r.Key == "" {
		return collect.Answer{}, notSent(fmt.Errorf("a %q request with the key %q is not finished", r.Verb, r.Key))
	}
	if r.Verb == collect.Confirm {
		if err := c.cap.take(r); err != nil {
			return collect.Answer{}, notSent(err)
		}
	}

	answer := collect.Answer{Outcome: collect.OutcomeUnknown}
	var failure *Failure
	err := c.do(ctx, call)
	if err == nil {
		answer = c.succeeded(r, call, intent)
	} else if errors.As(err, &failure) {
		answer = c.failed(r, call, failure)
		err = nil
	}
	answer.RequestID = c.clean(call.last.requestID())
	answer.Replayed = call.last.replayed()
	if r.Verb == collect.Confirm {
		c.cap.settle(r, answer.Outcome)
	}
	return answer, err
}

func encode(r *collect.Request) (endpoint, any) {
	switch r.Verb {
	case collect.Create:
		params := &stripe.PaymentIntentParams{
			Amount: stripe.Int64(int64(r.Amount)), Currency: stripe.String(string(r.Currency)),
			Customer: &r.Customer, Description: &r.Description, Metadata: r.Metadata.Entries(),
		}
		// As a rule no type is named: that would shut out the saved methods of every other.
		if r.MethodType != "" {
			params.PaymentMethodTypes = []*string{&r.MethodType}
		}
		return createIntent, params
	case collect.Confirm:
		params := &stripe.PaymentIntentConfirmParams{PaymentMethod: &r.Method, OffSession: stripe.Bool(true)}
		if r.Mandate != "" {
			params.Mandate = &r.Mandate
		}
		return confirmIntent, params
	case collect.Cancel:
		reason := string(stripe.PaymentIntentCancellationReasonAbandoned)
		return cancelIntent, &stripe.PaymentIntentCancelParams{CancellationReason: &reason}
	default:
		return endpoint{}, nil
	}
}

// succeeded reduces a 200, which is not yet a payment.
func (c *Client) succeeded(r *collect.Request, call *call, reply *intentJSON) collect.Answer {
	in := c.intent(reply)
	if !isAbout(r, &in) {
		return collect.Answer{Outcome: collect.OutcomeUnknown, Message: "the reply is about another intent"}
	}
	answer := collect.Answer{Outcome: collect.OutcomePending, Intent: in}
	switch {
	case in.Status == collect.StatusSucceeded:
		answer.Outcome = collect.OutcomePaid
	case r.Verb == collect.Cancel && in.Status == collect.StatusCanceled:
		answer.Outcome = collect.OutcomeRejected
	case r.Verb != collect.Confirm || in.Status == collect.StatusProcessing:
	case in.Status == collect.StatusRequiresAction:
		return declined(r, call, in, "")
	case in.Decline.Code != "":
		return declined(r, call, in, in.LatestCharge)
	default:
		answer.Outcome = collect.OutcomeUnknown
		answer.Message = "the intent's status is " + c.clean(string(in.Status))
	}
	return answer
}

func isAbout(r *collect.Request, in *collect.Intent) bool {
	if r.Verb == collect.Create {
		return in.Amount == r.Amount && in.Currency == r.Currency && in.Metadata.Key == r.Metadata.Key
	}
	return in.ID == r.IntentID
}

func (c *Client) failed(r *collect.Request, call *call, f *Failure) collect.Answer {
	answer := collect.Answer{Outcome: collect.OutcomeUnknown, Code: f.Code, Message: f.Error()}
	e := &f.stripe
	switch {
	case f.stored500():
		answer.Key = collect.KeyPoisoned
	case !f.definite() || e.Code == stripe.ErrorCodePaymentIntentUnexpectedState:
	case e.Type == stripe.ErrorTypeIdempotency:
		answer.Key = collect.KeySpent
	case r.Verb == collect.Confirm && (e.Type == stripe.ErrorTypeCard || e.Charge != ""):
		in := collect.Intent{ID: r.IntentID}
		if e.PaymentIntent != nil {
			in = c.intent(e.PaymentIntent)
		}
		in.Decline = c.decline(e)
		in.LatestCharge = cmp.Or(e.Charge, in.LatestCharge)
		return declined(r, call, in, e.Charge)
	case !call.doubted: // a refusal of this try says nothing of an earlier one
		answer.Outcome = collect.OutcomeRejected
		answer.Message = f.Message
		answer.RefusedType = f.refusedMethodType()
	}
	return answer
}

// declined believes only a decline that is known to be new. For any other, the intent has to be read.
func declined(r *collect.Request, call *call, in collect.Intent, charge string) collect.Answer {
	if call.last.replayed() || charge != "" && charge == r.LastCharge {
		const message = "the reply repeats an earlier decline"
		return collect.Answer{Outcome: collect.OutcomeUnknown, Key: collect.KeySpent, Message: message}
	}
	return collect.Answer{
		Outcome: collect.OutcomeDeclined,
		Intent:  in,
		Code:    in.Decline.Code,
		Message: in.Decline.Message,
	}
}
