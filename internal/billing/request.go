package billing

import (
	"time"

	"biller/internal/money"
	"biller/keys"
)

// Verb is a kind of request to Stripe.
type Verb string

// The verbs. The last three change something at Stripe, and are committed before they are sent.
const (
	Done         Verb = ""
	ListIntents  Verb = "list_intents"
	ReadIntent   Verb = "read_intent"
	ReadCustomer Verb = "read_customer"
	Create       Verb = "create"
	Confirm      Verb = "confirm"
	Cancel       Verb = "cancel"
)

// Request is finished: whoever sends it adds nothing, least of all a key.
type Request struct {
	Verb     Verb
	Key      keys.Key
	Origin   Origin
	IntentID string
	Customer string

	Amount      money.Minor
	Currency    money.Currency
	Description string
	Method      string
	LastCharge  string // a decline of this charge is old news, and no answer to a confirm
}

// Origin is the metadata that marks an intent as biller's. It is part of the ledger's format.
type Origin struct {
	Namespace      string
	SubscriptionID string
	Start, End     Date
	Key            keys.Key
}

// Step is the next request for an account.
type Step struct {
	Request
	FirstAttempt bool // a confirm of a period that has never been declined

	period *Period
	stray  *Stray
}

// Reads reports whether the step may be taken without committing the account first.
func (s *Step) Reads() bool {
	return s.Verb == ListIntents || s.Verb == ReadIntent || s.Verb == ReadCustomer
}

// Charges reports whether the step is part of taking money.
func (s *Step) Charges() bool { return s.Verb == Create || s.Verb == Confirm }

// Outcome is how a request ended.
type Outcome string

// The outcomes.
const (
	OutcomePaid     Outcome = "paid"
	OutcomePending  Outcome = "pending" // Stripe took the request, and the payment is not over
	OutcomeDeclined Outcome = "declined"
	OutcomeRejected Outcome = "rejected" // it can never work as it is
	OutcomeUnknown  Outcome = "unknown"
)

// KeyState says whether a request with an unknown outcome can be settled by repeating it.
type KeyState int

// The states of a key.
const (
	KeyUsable   KeyState = iota
	KeyPoisoned          // Stripe stored a 500 under it, and may yet carry the request out
	KeySpent             // it belongs to an older request, which a restore made the ledger forget
)

// Answer is Stripe's reply to a request, free of secrets.
type Answer struct {
	Outcome   Outcome
	Intent    Intent // as far as the reply showed it
	Replayed  bool   // Intent is an old snapshot
	Key       KeyState
	Code      string
	Message   string
	RequestID string
}

// IntentStatus is a PaymentIntent's status.
type IntentStatus string

// The statuses that decide anything. In the others, an intent waits to be confirmed.
const (
	IntentSucceeded      IntentStatus = "succeeded"
	IntentProcessing     IntentStatus = "processing"
	IntentCanceled       IntentStatus = "canceled"
	IntentRequiresAction IntentStatus = "requires_action"
)

// Intent is what biller needs to know of a PaymentIntent.
type Intent struct {
	ID           string
	Status       IntentStatus
	Amount       money.Minor
	Currency     money.Currency
	Customer     string
	Method       string
	LatestCharge string
	Decline      Decline // of the latest attempt
	AutoCanceled bool    // by Stripe itself, after too many declines
	Created      time.Time
	Origin       Origin
}

// Confirmed reports whether anyone has tried to take money with the intent.
func (in *Intent) Confirmed() bool {
	return in.LatestCharge != "" || in.tookMoney() || in.Status == IntentRequiresAction
}

func (in *Intent) tookMoney() bool {
	return in.Status == IntentSucceeded || in.Status == IntentProcessing
}

func (a *Account) origin(start, end Date) Origin {
	namespace := a.visit.Namespace
	return Origin{namespace, a.ID, start, end, keys.ForPeriod(namespace, a.ID, start.String())}
}

// frozen builds the period's latest request of a kind, from nothing but what is stored with the period.
func (a *Account) frozen(verb Verb, p *Period) Step {
	r := Request{Verb: verb, Origin: a.origin(p.Start, p.End), IntentID: p.IntentID, Amount: p.Total, Currency: p.Currency}
	switch verb {
	case Create:
		r.Key, r.Customer, r.Description = r.Origin.Key.Create(p.Creates), p.Customer, p.description()
	case Confirm:
		r.Key, r.Method, r.LastCharge = r.Origin.Key.Confirm(p.IntentID, p.Confirms), p.Method, p.LastCharge
	default:
		r.Key = r.Origin.Key.Cancel(p.IntentID, p.Cancels)
	}
	return Step{Request: r, FirstAttempt: verb == Confirm && p.Declines == 0, period: p}
}

func (p *Period) description() string {
	name := p.Plan
	if name == "" {
		name = "Subscription"
	}
	return name + ", " + p.Start.String() + " to " + (p.End - 1).String()
}
