package stripeclient

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/collect"
	"biller/internal/money"
)

type intentJSON struct {
	ID                 string               `json:"id"`
	Status             collect.IntentStatus `json:"status"`
	Amount             money.Minor          `json:"amount"`
	Currency           money.Currency       `json:"currency"`
	Customer           string               `json:"customer"`
	Description        string               `json:"description"`
	PaymentMethod      string               `json:"payment_method"`
	LatestCharge       string               `json:"latest_charge"`
	LastPaymentError   *apiError            `json:"last_payment_error"`
	CancellationReason string               `json:"cancellation_reason"`
	Created            int64                `json:"created"`
	Metadata           metadata             `json:"metadata"`
}

// metadata has fields for the entries that every period's intent has, which spares each reply a map.
type metadata struct {
	Namespace    string            `json:"biller_namespace"`
	Subscription string            `json:"biller_subscription"`
	Start        string            `json:"biller_period_start"`
	End          string            `json:"biller_period_end"`
	Key          string            `json:"biller_key"`
	Others       map[string]string `json:",embed"` //nolint:staticcheck // json v2 has this option
}

func (m *metadata) entry(name string) string {
	if name == "biller_namespace" {
		return m.Namespace // as it is, since only an exact match makes a payment ours
	}
	return withoutNUL(m.rawEntry(name))
}

// withoutNUL drops the one character that PostgreSQL cannot store. biller never writes it, so what is left is the
// only thing that the text can mean.
func withoutNUL(text string) string { return strings.ReplaceAll(text, "\x00", "") }

func (m *metadata) rawEntry(name string) string {
	switch name {
	case "biller_subscription":
		return m.Subscription
	case "biller_period_start":
		return m.Start
	case "biller_period_end":
		return m.End
	case "biller_key":
		return m.Key
	default:
		return m.Others[name]
	}
}

func (in *intentJSON) valid() bool {
	return in.ID != "" && in.Status != "" && (in.Status != collect.StatusSucceeded || in.LatestCharge != "")
}

func (in *intentJSON) position() (id string, created int64) { return in.ID, in.Created }

func (c *Client) intent(in *intentJSON) collect.Intent {
	intent := collect.Intent{
		ID: in.ID, Status: in.Status, Amount: in.Amount, Currency: in.Currency, Customer: in.Customer,
		Method: in.PaymentMethod, LatestCharge: in.LatestCharge, Created: time.Unix(in.Created, 0),
		Description: withoutNUL(in.Description), Metadata: collect.ReadMetadata(in.Metadata.entry),
		AutoCanceled: in.CancellationReason == string(stripe.PaymentIntentCancellationReasonAutomatic),
	}
	if in.Status == collect.StatusRequiresAction {
		const message = "The customer has to authenticate the payment."
		intent.Decline = collect.Decline{
			Code:    collect.AuthenticationRequired,
			Message: message,
			Method:  in.PaymentMethod,
		}
	} else if in.LastPaymentError != nil {
		intent.Decline = c.decline(in.LastPaymentError)
		intent.Method = cmp.Or(intent.Method, intent.Decline.Method)
	}
	return intent
}

func (c *Client) decline(e *apiError) collect.Decline {
	return collect.Decline{
		Code:       c.clean(collect.DeclineCode(string(e.Code), e.DeclineCode)),
		Advice:     e.AdviceCode,
		Message:    c.clean(e.Message),
		Method:     e.PaymentMethod.ID,
		MethodType: e.PaymentMethod.Type,
		Card:       e.PaymentMethod.card(),
	}
}

// Intent reads an intent as it is now.
func (c *Client) Intent(ctx context.Context, id string) (collect.Intent, error) {
	reply := &intentJSON{}
	if err := c.do(ctx, &call{endpoint: readIntent, id: id, reply: reply}); err != nil {
		return collect.Intent{}, err
	}
	if reply.ID != id {
		return collect.Intent{}, &Failure{Endpoint: readIntent.String(), Message: "the reply is about another intent"}
	}
	return c.intent(reply), nil
}

// IntentsSince lists a namespace's intents made from since on, but for those in the gap, in no order. With each page,
// visit is told a time on Stripe's clock before which it has now been given them all. now can only hold that time back.
func (c *Client) IntentsSince(
	ctx context.Context, namespace string, since time.Time, gap Gap, now time.Time,
	visit func(page []collect.Intent, through time.Time) error,
) error {
	l := listing{endpoint: listIntents, from: since, gap: gap, now: now}
	return walk(ctx, c, l, func(page []*intentJSON, through time.Time) error {
		return visit(c.ours(namespace, page), through)
	})
}

// IntentsOf lists a namespace's intents for one customer, whatever their age.
func (c *Client) IntentsOf(ctx context.Context, namespace, customer string) (intents []collect.Intent, err error) {
	err = walk(ctx, c, listing{endpoint: listIntents, customer: customer}, func(page []*intentJSON, _ time.Time) error {
		intents = append(intents, c.ours(namespace, page)...)
		return nil
	})
	if isMissing(err) {
		return nil, nil
	}
	return intents, err
}

func (c *Client) ours(namespace string, page []*intentJSON) []collect.Intent {
	var intents []collect.Intent
	for _, in := range page {
		if in.Metadata.Namespace == namespace {
			intents = append(intents, c.intent(in))
		}
	}
	return intents
}
