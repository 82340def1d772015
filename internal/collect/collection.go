package collect

import (
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
)

// AtOnce is a due time that has passed by every clock.
var AtOnce = time.Unix(0, 0).UTC()

// Collection is an invoice's one PaymentIntent, and its dunning.
type Collection struct {
	State    State          `db:"state"`
	Amount   money.Minor    `db:"amount_minor"`
	Currency money.Currency `db:"currency"`

	// A request is frozen by committing its number beside the fields that it is built from.
	Customer   string        `db:"customer"`
	Creates    int           `db:"creates"`
	Creating   bool          `db:"creating"`    // create number Creates has no answer yet
	MethodType string        `db:"method_type"` // that the create names, once Stripe has refused a method for its type
	IntentID   string        `db:"intent_id"`
	Confirms   int           `db:"confirms"`
	Method     string        `db:"payment_method"` // of the latest confirm
	Mandate    string        `db:"mandate"`        // of the latest confirm
	LastCharge string        `db:"last_charge"`    // the intent's latest_charge, as last accounted for
	Poisonings int           `db:"poisonings"`     // confirms in a row that ended in a stored 500
	Cancels    int           `db:"cancels"`
	ChargeID   string        `db:"charge_id"`   // empty until Stripe has the money
	ReservedOn calendar.Date `db:"reserved_on"` // the UTC day whose cap Amount counts against

	Declines        int          `db:"declines"`
	FailedDebits    FailedDebits `db:"failed_debits"`
	DeclineCode     string       `db:"decline_code"`
	FirstDeclinedAt time.Time    `db:"first_declined_at"`
	RetryAt         time.Time    `db:"retry_at"` // when the next confirm key may be used
	UnpaidAt        time.Time    `db:"unpaid_at"`

	Closing   Closing   `db:"closing"`
	ChangedAt time.Time `db:"changed_at"` // when State last changed
	ClosedAt  time.Time `db:"closed_at"`
}

// Closing is what becomes of a collection once Stripe has canceled its intent: Replace, or a closed state.
// Until then the intent could still succeed.
type Closing string

// Replace means that the amount is still owed, and gets a new intent.
const Replace Closing = "open"

// Ends reports whether the collection is to be closed.
func (c Closing) Ends() bool { return State(c).Closed() }

// Sends is what one run has learned while it worked on an intent. It is never stored.
type Sends struct {
	Fresh      bool // nothing has been sent since the intent was read or made
	Count      int  // requests sent
	Unanswered bool // the last request has no answer, so it is left for another run
}

// maxSends is enough to get past a bad key or two, after which the next run can try.
const maxSends = 6

// Exhausted reports whether this run must send nothing more for the intent.
func (s *Sends) Exhausted() bool { return s.Unanswered || s.Count >= maxSends }

// New is a collection that has not been tried.
func New(amount money.Minor, currency money.Currency, customer string, now time.Time) Collection {
	return Collection{State: Open, Amount: amount, Currency: currency, Customer: customer, ChangedAt: now}
}

// Continue is the collection of a revision, which must have no intent. It keeps the counters, so that no
// key is used twice, and the dunning, unless the invoice was closed.
func (c Collection) Continue(amount money.Minor, currency money.Currency, now time.Time) Collection {
	if c.State.Closed() {
		c.FirstDeclinedAt = time.Time{}
		c.enter(Open, now)
	}
	c.Amount = amount
	c.Currency = currency
	c.Creating = false
	c.ReservedOn = 0
	c.ChangedAt = now
	return c
}

// AwaitTransfer ends any dunning, since nothing more is charged. The collection must have no intent.
func (c *Collection) AwaitTransfer(now time.Time) {
	c.DeclineCode = ""
	c.FirstDeclinedAt = time.Time{}
	c.RetryAt = time.Time{}
	c.UnpaidAt = time.Time{}
	c.fire(leftToTransfer, now)
}

// Declined reports whether the last verdict on the customer was a decline.
func (c *Collection) Declined() bool { return c.State == Dunning || c.State == Unpaid }

// NeedsAuthentication reports whether the customer has to complete the intent in person.
func (c *Collection) NeedsAuthentication() bool {
	return c.Declined() && c.DeclineCode == AuthenticationRequired
}

// Collectable reports whether runs go on trying to charge it.
func (c *Collection) Collectable() bool {
	return !c.State.Closed() && c.State != Pending && c.State != Returned
}

// HasLiveIntent reports whether it has an intent that could still take money.
func (c *Collection) HasLiveIntent() bool {
	return c.IntentID != "" && !c.State.Closed() && c.State != Returned
}

// TookMoney reports whether the customer has paid, or their bank has been asked to.
func (c *Collection) TookMoney() bool { return c.State == Paid || c.State == Pending }

// AwaitsCancel reports whether its intent is to be canceled. A bank debit runs its course first.
func (c *Collection) AwaitsCancel() bool { return c.Closing != "" && c.State != Pending }

// Voidable reports whether it is owed, and can be closed in a way that nobody has chosen yet.
func (c *Collection) Voidable() bool {
	return !c.State.Closed() && c.State != Pending && !c.Closing.Ends()
}

// RepeatsConfirm reports whether the next confirm is the frozen one again, under the same key.
func (c *Collection) RepeatsConfirm() bool { return c.State == Unknown && c.RetryAt.IsZero() }

// Payer is who is to pay, and how.
type Payer struct{ Customer, Method, Mandate string }

// FreezeCharge prepares the next request that brings the amount closer to being paid, and returns its verb.
// The collection must be committed before that request is sent.
func (c *Collection) FreezeCharge(payer Payer, now time.Time) Verb {
	c.ReservedOn = calendar.DateOf(now, time.UTC)
	switch {
	case c.Creating:
		return Create
	case c.IntentID == "":
		c.Creates++
		c.Creating = true
		c.Customer = payer.Customer
		return Create
	case c.RepeatsConfirm():
		return Confirm
	default:
		c.Confirms++
		c.Method = payer.Method
		c.Mandate = payer.Mandate
		c.fire(confirmFrozen, now)
		return Confirm
	}
}

// FreezeCancel prepares a cancel. Canceling twice is harmless, so every try has a key of its own.
func (c *Collection) FreezeCancel() { c.Cancels++ }

// Frozen builds the latest request of a kind, from nothing but what is stored.
func (c *Collection) Frozen(verb Verb, metadata IntentMetadata, description string) Request {
	r := Request{Verb: verb, Metadata: metadata, IntentID: c.IntentID, Amount: c.Amount, Currency: c.Currency}
	switch verb {
	case Create:
		r.Key = metadata.Key.Create(c.Creates)
		r.Customer = c.Customer
		r.Description = description
		r.MethodType = c.MethodType
	case Confirm:
		r.Key = metadata.Key.Confirm(c.IntentID, c.Confirms)
		r.Method = c.Method
		r.Mandate = c.Mandate
		r.LastCharge = c.LastCharge
	default:
		r.Key = metadata.Key.Cancel(c.IntentID, c.Cancels)
	}
	return r
}

// Interrupt ends an attempt that got no verdict on the customer, who is therefore due another.
func (c *Collection) Interrupt(now time.Time) {
	if c.State == Unknown || c.State == Pending {
		c.RetryAt = AtOnce
	}
	c.fire(interrupted, now)
}

// FinishClosing does what Closing asks. The collection must have no live intent.
func (c *Collection) FinishClosing(now time.Time) {
	c.dropIntent()
	if c.Closing.Ends() {
		c.fire(closedUnpaid, now)
		return
	}
	c.Closing = ""
	c.Creating = false
	c.fire(intentReplaced, now)
}

func (c *Collection) dropIntent() {
	c.IntentID = ""
	c.ChargeID = ""
	c.LastCharge = ""
}

// SettleFree records an amount of zero as paid.
func (c *Collection) SettleFree(now time.Time) { c.fire(nothingToCharge, now) }

// Return makes a payment owed again because the bank took it back. To ACH that is one more debit that failed.
func (c *Collection) Return(methodType string, now time.Time) {
	if methodType == achType {
		c.FailedDebits.add(c.Method)
	}
	c.FirstDeclinedAt = time.Time{}
	c.fire(bankReturned, now)
}

// Attach gives the collection an intent that was made for it by a part of the ledger's history that is lost.
func (c *Collection) Attach(in *Intent) {
	c.IntentID = in.ID
	c.Customer = in.Customer
	c.LastCharge = ""
	c.Creates = max(c.Creates, 1)
	c.Creating = false
}

// Adopt is Attach for an intent that has been confirmed. Observe then takes in what came of that.
func (c *Collection) Adopt(in *Intent, now time.Time) {
	c.Attach(in)
	c.Confirms = max(c.Confirms, 1)
	c.Method = in.Method
	if in.ChargedAt.Sub(in.Created) >= day {
		// Its latest charge may be any retry, and their number is lost, so it counts as the last that ACH allows.
		c.FailedDebits.raise(in.Method, achTries-1)
	}
	c.fire(paymentAdopted, now)
	c.ReservedOn = calendar.DateOf(in.Created, time.UTC)
}
