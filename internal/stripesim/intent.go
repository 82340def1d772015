package stripesim

import (
	"fmt"
)

// Status is the status of an intent or of a charge.
type Status string

// Intents have the first six statuses, and charges the last three.
const (
	RequiresPaymentMethod Status = "requires_payment_method"
	RequiresConfirmation  Status = "requires_confirmation"
	RequiresAction        Status = "requires_action"
	Processing            Status = "processing"
	Canceled              Status = "canceled"
	Succeeded             Status = "succeeded"
	Pending               Status = "pending"
	Failed                Status = "failed"
)

type intent struct {
	header
	amount                          int64
	currency, customer, description string
	metadata                        metadata
	options                         *intentOptions // nil for the defaults
	invoice                         *invoice       // nil unless Billing made it
	now                             *snapshot
}

// intentOptions are the parameters that few intents have.
type intentOptions struct {
	types       []string // empty for automatic payment methods
	noRedirects bool
	suffix      string
}

// snapshot is an intent at one moment. It never changes, so that a replay shows
// what the first reply showed.
type snapshot struct {
	*intent
	status       Status
	method       string
	charge       *charge // the latest
	declined     bool    // the latest charge failed, and is shown as the last_payment_error
	cancellation *cancellation
}

type cancellation struct {
	at     int64
	reason string
}

func (in *intent) id() string { return in.idWith("pi_") }

// open reports whether the intent can be confirmed, or canceled by the API.
func (in *intent) open() bool {
	status := in.now.status
	return status == RequiresPaymentMethod || status == RequiresConfirmation || status == RequiresAction
}

func (in *intent) become(next snapshot) {
	next.intent = in
	in.now = &next
}

func (s *Sim) addIntent(in *intent) {
	in.header = s.intents.next(s)
	in.become(snapshot{status: RequiresPaymentMethod})
	s.indexIntent(in)
}

func (s *Sim) indexIntent(in *intent) {
	s.intents.add(in)
	if s.byCustomer[in.customer] == nil {
		s.byCustomer[in.customer] = &timeline[*intent]{}
	}
	s.byCustomer[in.customer].insert(in)
}

func (s *Sim) cancel(in *intent, reason string) {
	in.become(snapshot{status: Canceled, charge: in.now.charge, cancellation: &cancellation{s.now.Unix(), reason}})
}

func (in *intent) render(b []byte, v view) []byte { return in.now.render(b, v) }

func (at *snapshot) render(b []byte, v view) []byte {
	var (
		received   int64
		canceled   cancellation
		options    intentOptions
		failure    = "null"
		nextAction = "null"
	)
	if at.status == Succeeded {
		received = at.amount
	}
	if at.status == RequiresAction {
		nextAction = `{"type": "use_stripe_sdk", "use_stripe_sdk": {"type": "three_d_secure_redirect"}}`
	}
	if at.declined {
		failure = string(at.charge.declineError().renderObject(nil, v))
	}
	if at.cancellation != nil {
		canceled = *at.cancellation
	}
	if at.options != nil {
		options = *at.options
	}
	id := at.id()
	automatic, types := options.methodChoice()
	return fmt.Appendf(b, intentTemplate,
		id, at.amount, received, automatic, timestamp(canceled.at), text(canceled.reason),
		id, at.created, at.currency, text(at.customer), text(at.description),
		link(v, "invoice", at.invoice), failure, link(v, "latest_charge", at.charge),
		v.live, at.metadata, nextAction, text(at.method), types, text(options.suffix), at.status)
}

// methodChoice is the JSON of automatic_payment_methods and of the elements of
// payment_method_types.
func (o intentOptions) methodChoice() (automatic, types string) {
	const all = `"card", "sepa_debit", "us_bank_account"`
	switch {
	case len(o.types) > 0:
		types = text(o.types[0])
		for _, t := range o.types[1:] {
			types += ", " + text(t)
		}
		return "null", types
	case o.noRedirects:
		return `{"allow_redirects": "never", "enabled": true}`, all
	}
	return `{"allow_redirects": "always", "enabled": true}`, all
}

const intentTemplate = `{
  "id": "%s",
  "object": "payment_intent",
  "amount": %d,
  "amount_capturable": 0,
  "amount_details": {"tip": {}},
  "amount_received": %d,
  "application": null,
  "application_fee_amount": null,
  "automatic_payment_methods": %s,
  "canceled_at": %s,
  "cancellation_reason": %s,
  "capture_method": "automatic",
  "client_secret": "%s_secret_SimulatedNeverToBeLogged0",
  "confirmation_method": "automatic",
  "created": %d,
  "currency": "%s",
  "customer": %s,
  "description": %s,
  "invoice": %s,
  "last_payment_error": %s,
  "latest_charge": %s,
  "livemode": %t,
  "metadata": %s,
  "next_action": %s,
  "on_behalf_of": null,
  "payment_method": %s,
  "payment_method_configuration_details": null,
  "payment_method_options": {
    "card": {"installments": null, "mandate_options": null, "network": null, "request_three_d_secure": "automatic"}
  },
  "payment_method_types": [%s],
  "processing": null,
  "receipt_email": null,
  "review": null,
  "setup_future_usage": null,
  "shipping": null,
  "source": null,
  "statement_descriptor": null,
  "statement_descriptor_suffix": %s,
  "status": "%s",
  "transfer_data": null,
  "transfer_group": null
}`
