package stripeclient

import (
	"context"
	"net/http"
	"time"

	"github.com/stripe/stripe-go/v76"
	"github.com/stripe/stripe-go/v76/form"

	"biller/keys"
)

// Probe is a request that shows whether the key, and any proxy, lets an endpoint through.
type Probe struct {
	Permission string // as Stripe's form for a restricted key names it
	// StandIn marks an endpoint that biller never calls. biller reads its objects inside the replies of another
	// endpoint, and that needs the same permission.
	StandIn bool

	endpoint endpoint
	id       string
	params   any
}

func (p Probe) String() string { return p.endpoint.String() }

var (
	listDisputes = endpoint{http.MethodGet, "/v1/disputes", Read}
	listPayouts  = endpoint{http.MethodGet, "/v1/payouts", Read}
	firstOnly    = &listParams{Limit: 1}
)

// Probes cannot create or move anything. Each that writes either lacks the amount, without which
// there is no intent, or names an intent that cannot exist: Stripe's IDs have no such words in them.
var Probes = []Probe{
	{Permission: "Accounts: read", endpoint: readAccount},
	{Permission: "Customers: read", endpoint: readCustomer, id: "cus_biller_doctor"},
	{Permission: "PaymentIntents: write", endpoint: listIntents, params: firstOnly},
	{Permission: "PaymentIntents: write", endpoint: readIntent, id: "pi_biller_doctor"},
	{Permission: "PaymentIntents: write", endpoint: createIntent},
	{Permission: "PaymentIntents: write", endpoint: confirmIntent, id: "pi_biller_doctor"},
	{Permission: "PaymentIntents: write", endpoint: cancelIntent, id: "pi_biller_doctor"},
	{Permission: "Charges and refunds: read", endpoint: listCharges, params: firstOnly},
	{Permission: "Charges and refunds: read", endpoint: readCharge, id: "ch_biller_doctor"},
	{
		Permission: "Balance, and Balance transaction sources: read",
		endpoint:   listTransactions, params: &listParams{Limit: pageLimit, Expand: withSources},
	},
	{Permission: "Disputes: read", endpoint: listDisputes, params: firstOnly, StandIn: true},
	{Permission: "Payouts: read", endpoint: listPayouts, params: firstOnly, StandIn: true},
}

// The probes of refunds, which billing can do without. RefundProbe names an intent that cannot exist, and needs a
// client with the access Refund.
var (
	ListRefundsProbe = Probe{Permission: "Charges and refunds: read", endpoint: listRefunds, params: firstOnly}
	RefundProbe      = Probe{
		Permission: "Charges and refunds: write",
		endpoint:   createRefund, params: &stripe.RefundParams{PaymentIntent: stripe.String("pi_biller_doctor")},
	}
)

// ProbeReply is what came of a probe.
type ProbeReply struct {
	Failure *Failure  // nil if Stripe took the request, or rejected one that was meant to fail
	Date    time.Time // on Stripe's clock, if it was given
}

type anyObject struct {
	Object string `json:"object"`
}

func (o *anyObject) valid() bool { return o.Object != "" }

// Probe tries once, since a fault that a retry would hide is worth knowing of.
func (c *Client) Probe(ctx context.Context, p Probe, key keys.Key) ProbeReply {
	defer context.AfterFunc(ctx, c.Abort)()
	call := &call{endpoint: p.endpoint, id: p.id, key: key, reply: &anyObject{}}
	if p.params != nil {
		var values form.Values
		form.AppendTo(&values, p.params)
		call.body = values.Encode()
	}
	var reply ProbeReply
	meantToFail := p.id != "" || p.endpoint.method == http.MethodPost
	if f := c.roundTrip(ctx, call); f != nil {
		failedAsMeant := meantToFail && f.definite() && f.refusal() == nil
		if !failedAsMeant {
			reply.Failure = f
		}
	}
	reply.Date, _ = http.ParseTime(call.last.header.Get("Date"))
	return reply
}
