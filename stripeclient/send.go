package stripeclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/billing"
)

// Send sends a create, a confirm or a cancel. Every try has the request's key and the same body.
//
// An error means that the run must stop. The answer is then still good, and unknown at worst,
// unless the error is ErrNotSent.
func (c *Client) Send(ctx context.Context, r *billing.Request) (billing.Answer, error) {
	intent := &intentJSON{}
	call := &call{id: r.IntentID, key: r.Key, reply: intent}
	if call.endpoint, call.params = encode(r); call.params == nil || r.Key == "" {
		return billing.Answer{}, notSent(fmt.Errorf("a %q request with the key %q is not finished", r.Verb, r.Key))
	}
	if r.Verb == billing.Confirm {
		if err := c.cap.take(r); err != nil {
			return billing.Answer{}, notSent(err)
		}
	}

	answer := billing.Answer{Outcome: billing.OutcomeUnknown}
	var failure *Failure
	err := c.do(ctx, call)
	if err == nil {
		answer = c.succeeded(r, call, intent)
	} else if errors.As(err, &failure) {
		answer, err = c.failed(r, call, failure), nil
	}
	answer.RequestID, answer.Replayed = c.clean(call.last.requestID()), call.last.replayed()
	if r.Verb == billing.Confirm {
		c.cap.settle(r, answer.Outcome)
	}
	return answer, err
}

func encode(r *billing.Request) (endpoint, any) {
	switch r.Verb {
	case billing.Create:
		// No payment_method_types: naming some would shut out the saved methods of every other kind.
		return createIntent, &stripe.PaymentIntentParams{
			Amount: stripe.Int64(int64(r.Amount)), Currency: stripe.String(string(r.Currency)),
			Customer: &r.Customer, Description: &r.Description, Metadata: metadataOf(r.Origin),
		}
	case billing.Confirm:
		return confirmIntent, &stripe.PaymentIntentConfirmParams{PaymentMethod: &r.Method, OffSession: stripe.Bool(true)}
	case billing.Cancel:
		return cancelIntent, &stripe.PaymentIntentCancelParams{CancellationReason: stripe.String(string(stripe.PaymentIntentCancellationReasonAbandoned))}
	default:
		return endpoint{}, nil
	}
}

// succeeded reduces a 200, which is not yet a payment.
func (c *Client) succeeded(r *billing.Request, call *call, reply *intentJSON) billing.Answer {
	in := c.intent(reply)
	if r.Verb == billing.Create && (in.Amount != r.Amount || in.Currency != r.Currency || in.Origin.Key != r.Origin.Key) ||
		r.Verb != billing.Create && in.ID != r.IntentID {
		return billing.Answer{Outcome: billing.OutcomeUnknown, Message: "the reply is about another intent"}
	}
	answer := billing.Answer{Outcome: billing.OutcomePending, Intent: in}
	switch {
	case in.Status == billing.IntentSucceeded:
		answer.Outcome = billing.OutcomePaid
	case r.Verb == billing.Cancel && in.Status == billing.IntentCanceled:
		answer.Outcome = billing.OutcomeRejected
	case r.Verb != billing.Confirm || in.Status == billing.IntentProcessing:
	case in.Status == billing.IntentRequiresAction:
		return declined(r, call, in, "")
	case in.Decline.Code != "":
		return declined(r, call, in, in.LatestCharge)
	default:
		answer.Outcome, answer.Message = billing.OutcomeUnknown, "the intent's status is "+c.clean(string(in.Status))
	}
	return answer
}

func (c *Client) failed(r *billing.Request, call *call, f *Failure) billing.Answer {
	answer := billing.Answer{Outcome: billing.OutcomeUnknown, Code: f.Code, Message: f.Error()}
	e := &f.stripe
	switch {
	case f.Status == http.StatusInternalServerError && e.Type == stripe.ErrorTypeAPI:
		answer.Key = billing.KeyPoisoned
	case !f.definite() || e.Code == stripe.ErrorCodePaymentIntentUnexpectedState:
	case e.Type == stripe.ErrorTypeIdempotency:
		answer.Key = billing.KeySpent
	case r.Verb == billing.Confirm && (e.Type == stripe.ErrorTypeCard || e.Charge != ""):
		in := billing.Intent{ID: r.IntentID}
		if e.PaymentIntent != nil {
			in = c.intent(e.PaymentIntent)
		}
		in.Decline, in.LatestCharge = c.decline(e), cmp.Or(e.Charge, in.LatestCharge)
		return declined(r, call, in, e.Charge)
	case !call.doubted: // a refusal of this try says nothing of an earlier one
		answer.Outcome, answer.Message = billing.OutcomeRejected, f.Message
	}
	return answer
}

// declined believes only a decline that is known to be new. For any other, the intent has to be read.
func declined(r *billing.Request, call *call, in billing.Intent, charge string) billing.Answer {
	if call.last.replayed() || charge != "" && charge == r.LastCharge {
		return billing.Answer{Outcome: billing.OutcomeUnknown, Key: billing.KeySpent, Message: "the reply repeats an earlier decline"}
	}
	return billing.Answer{Outcome: billing.OutcomeDeclined, Intent: in, Code: in.Decline.Code, Message: in.Decline.Message}
}
