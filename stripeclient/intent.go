package stripeclient

import (
	"cmp"
	"context"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/keys"
)

type intentJSON struct {
	ID                 string               `json:"id"`
	Status             billing.IntentStatus `json:"status"`
	Amount             money.Minor          `json:"amount"`
	Currency           money.Currency       `json:"currency"`
	Customer           string               `json:"customer"`
	PaymentMethod      string               `json:"payment_method"`
	LatestCharge       string               `json:"latest_charge"`
	LastPaymentError   *apiError            `json:"last_payment_error"`
	CancellationReason string               `json:"cancellation_reason"`
	Created            int64                `json:"created"`
	Metadata           metadata             `json:"metadata"`
}

// metadata is part of the ledger's format: a restored ledger knows its own payments by it.
type metadata struct {
	Namespace    string `json:"biller_namespace"`
	Subscription string `json:"biller_subscription"`
	Start        string `json:"biller_period_start"`
	End          string `json:"biller_period_end"`
	Key          string `json:"biller_key"`
}

func metadataOf(o billing.Origin) map[string]string {
	return map[string]string{
		"biller_namespace": o.Namespace, "biller_subscription": o.SubscriptionID,
		"biller_period_start": o.Start.String(), "biller_period_end": o.End.String(), "biller_key": string(o.Key),
	}
}

// origin is zero for a payment that is not biller's.
func (m metadata) origin() billing.Origin {
	if m.Namespace == "" || m.Subscription == "" {
		return billing.Origin{}
	}
	start, startErr := billing.ParseDate(m.Start)
	end, endErr := billing.ParseDate(m.End)
	if startErr != nil || endErr != nil || start >= end {
		return billing.Origin{}
	}
	return billing.Origin{Namespace: m.Namespace, SubscriptionID: m.Subscription, Start: start, End: end, Key: keys.Key(m.Key)}
}

func (in *intentJSON) valid() bool {
	return in.ID != "" && in.Status != "" && (in.Status != billing.IntentSucceeded || in.LatestCharge != "")
}

func (in *intentJSON) position() (id string, created int64) { return in.ID, in.Created }

func (c *Client) intent(in *intentJSON) billing.Intent {
	intent := billing.Intent{
		ID: in.ID, Status: in.Status, Amount: in.Amount, Currency: in.Currency, Customer: in.Customer,
		Method: in.PaymentMethod, LatestCharge: in.LatestCharge, Created: time.Unix(in.Created, 0), Origin: in.Metadata.origin(),
		AutoCanceled: in.CancellationReason == string(stripe.PaymentIntentCancellationReasonAutomatic),
	}
	if in.Status == billing.IntentRequiresAction {
		intent.Decline = billing.Decline{Code: billing.AuthenticationRequired, Message: "The customer has to authenticate the payment.", Method: in.PaymentMethod}
	} else if in.LastPaymentError != nil {
		intent.Decline = c.decline(in.LastPaymentError)
		intent.Method = cmp.Or(intent.Method, intent.Decline.Method)
	}
	return intent
}

func (c *Client) decline(e *apiError) billing.Decline {
	code := cmp.Or(e.DeclineCode, string(e.Code))
	if string(e.Code) == billing.AuthenticationRequired {
		code = billing.AuthenticationRequired
	}
	return billing.Decline{Code: c.clean(code), Advice: e.AdviceCode, Message: c.clean(e.Message), Method: e.PaymentMethod.ID}
}

// Intent reads an intent as it is now.
func (c *Client) Intent(ctx context.Context, id string) (billing.Intent, error) {
	reply := &intentJSON{}
	if err := c.do(ctx, &call{endpoint: readIntent, id: id, reply: reply}); err != nil {
		return billing.Intent{}, err
	}
	if reply.ID != id {
		return billing.Intent{}, &Failure{Endpoint: readIntent.String(), Message: "the reply is about another intent"}
	}
	return c.intent(reply), nil
}

// IntentsSince lists a namespace's intents made from since on, in no order. With each page, visit is
// told a time on Stripe's clock before which it has now been given them all. now can only hold that time back.
func (c *Client) IntentsSince(ctx context.Context, namespace string, since, now time.Time, visit func(page []billing.Intent, through time.Time) error) error {
	return walk(ctx, c, listing{endpoint: listIntents, from: since, now: now}, func(page []*intentJSON, through time.Time) error {
		return visit(c.ours(namespace, page), through)
	})
}

// IntentsOf lists a namespace's intents for one customer, whatever their age.
func (c *Client) IntentsOf(ctx context.Context, namespace, customer string) (intents []billing.Intent, err error) {
	err = walk(ctx, c, listing{endpoint: listIntents, customer: customer}, func(page []*intentJSON, _ time.Time) error {
		intents = append(intents, c.ours(namespace, page)...)
		return nil
	})
	if isMissing(err) {
		return nil, nil
	}
	return intents, err
}

func (c *Client) ours(namespace string, page []*intentJSON) []billing.Intent {
	var intents []billing.Intent
	for _, in := range page {
		if in.Metadata.origin().Namespace == namespace {
			intents = append(intents, c.intent(in))
		}
	}
	return intents
}
