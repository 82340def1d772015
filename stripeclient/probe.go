package stripeclient

import (
	"context"
	"net/http"
	"time"

	"biller/keys"
)

// Probe is a request that shows whether the key, and any proxy, lets an endpoint through.
type Probe struct {
	Permission string // as the form for a restricted key has it
	NeededBy   string
	endpoint   endpoint
	id         string
	query      string
}

func (p Probe) String() string { return p.endpoint.String() }

var readMethod = endpoint{http.MethodGet, "/v1/payment_methods/{id}", Read}

// Probes cannot create or move anything. Each that writes either lacks the amount, without which
// there is no intent, or names an intent that cannot exist: Stripe's IDs have no such word in them.
var Probes = []Probe{
	{"Accounts: read", "every command that uses the key", readAccount, "", ""},
	{"Customers: read", "run", readCustomer, "cus_biller_doctor", ""},
	{"PaymentIntents: write", "run", listIntents, "", "limit=1"},
	{"PaymentIntents: write", "run", readIntent, "pi_biller_doctor", ""},
	{"PaymentIntents: write", "run", createIntent, "", ""},
	{"PaymentIntents: write", "run", confirmIntent, "pi_biller_doctor", ""},
	{"PaymentIntents: write", "run", cancelIntent, "pi_biller_doctor", ""},
}

// ProbeReply is what came of a probe.
type ProbeReply struct {
	Failure *Failure  // nil if Stripe itself judged the request, however it did
	Date    time.Time // on Stripe's clock, if it was given
}

type anyObject struct {
	lean
	Object string `json:"object"`
}

func (o *anyObject) valid() bool { return o.Object != "" }

// Probe tries once, since a fault that a retry would hide is worth knowing of.
func (c *Client) Probe(ctx context.Context, p Probe, key keys.Key) ProbeReply {
	defer context.AfterFunc(ctx, c.Abort)()
	call := &call{endpoint: p.endpoint, id: p.id, body: p.query, key: key, reply: &anyObject{}}
	var reply ProbeReply
	if f := c.roundTrip(ctx, call); f != nil && (!f.definite() || f.refusal() != nil) {
		reply.Failure = f
	}
	reply.Date, _ = http.ParseTime(call.last.header.Get("Date"))
	return reply
}

type methodJSON struct {
	lean
	ID       string `json:"id"`
	Customer string `json:"customer"`
}

func (m *methodJSON) valid() bool { return m.ID != "" }

// MethodOwner is the customer to whom a payment method is attached, if any.
func (c *Client) MethodOwner(ctx context.Context, method string) (customer string, exists bool, err error) {
	reply := &methodJSON{}
	if err = c.do(ctx, &call{endpoint: readMethod, id: method, reply: reply}); isMissing(err) {
		return "", false, nil
	}
	return c.clean(reply.Customer), err == nil, err
}
