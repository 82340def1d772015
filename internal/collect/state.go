// Package collect is the payment protocol: it takes one amount from one customer, once, through one
// PaymentIntent, and duns them if that fails. It knows amounts and no prices, has no clock and does no I/O.
//
// Start with the table of transitions in this file, and then read Collection.
package collect

import (
	"fmt"
	"slices"
	"time"
)

// State is how far an invoice has been collected.
type State string

// An invoice in one of these states is still owed.
const (
	Open     State = "open"     // not yet tried, or waiting for an earlier invoice
	Unknown  State = "unknown"  // a confirm is written down, and its answer is not
	Pending  State = "pending"  // a bank debit is under way
	Dunning  State = "dunning"  // declined, and inside the retry schedule
	Unpaid   State = "unpaid"   // declined, and past the schedule
	Returned State = "returned" // paid, then taken back by the bank; never charged again unasked
)

// An invoice in one of these states is closed.
const (
	Paid          State = "paid"
	PaidElsewhere State = "paid_elsewhere"
	Waived        State = "waived"
	Voided        State = "voided"  // the subscription was canceled first, or a revision replaced it
	Carried       State = "carried" // too small to charge, and added to the account's balance
	Skipped       State = "skipped" // its days are not billed after all
)

// States lists every state, the owed ones first.
var States = []State{
	Open, Unknown, Pending, Dunning, Unpaid, Returned, Paid, PaidElsewhere, Waived, Voided, Carried, Skipped,
}

// Closed reports whether nothing more is owed in this state.
func (s State) Closed() bool {
	switch s {
	case Paid, PaidElsewhere, Waived, Voided, Carried, Skipped:
		return true
	default:
		return false
	}
}

// Forgone reports whether an invoice in this state is closed with its lines given up.
func (s State) Forgone() bool { return s == Waived || s == Voided || s == Skipped }

// trigger is something that moves a collection from one state to another.
type trigger string

const (
	confirmFrozen   trigger = "a confirm is committed"
	succeeded       trigger = "the intent succeeded"
	processing      trigger = "a debit began"
	declined        trigger = "the payment was declined"
	interrupted     trigger = "the attempt ended with no verdict on the customer"
	scheduleOver    trigger = "the retry schedule ran out"
	bankReturned    trigger = "the bank took the payment back"
	intentReplaced  trigger = "its intent is gone, and it is still owed"
	closedUnpaid    trigger = "it was closed without a payment"
	paymentAdopted  trigger = "Stripe has an attempt that the ledger had lost"
	leftToTransfer  trigger = "it is to be paid by transfer"
	nothingToCharge trigger = "its amount is zero"
)

// Two targets stand for a state that depends on the collection.
const (
	// resting is Unpaid if the retry schedule has run out, Dunning after any decline, and otherwise Open.
	resting State = "(resting)"
	// asRequested is the state that Closing names.
	asRequested State = "(as requested)"
)

// transitions is the whole state machine. A state changes in no other way.
var transitions = map[trigger]struct {
	from []State
	to   State
}{
	confirmFrozen:   {[]State{Open, Unknown, Dunning, Unpaid}, Unknown},
	succeeded:       {[]State{Open, Unknown, Pending, Dunning, Unpaid}, Paid},
	processing:      {[]State{Open, Unknown, Dunning, Unpaid}, Pending},
	declined:        {[]State{Open, Unknown, Pending, Dunning, Unpaid}, resting},
	interrupted:     {[]State{Open, Unknown, Pending, Dunning, Unpaid}, resting},
	scheduleOver:    {[]State{Dunning}, Unpaid},
	bankReturned:    {[]State{Paid}, Returned},
	intentReplaced:  {[]State{Open, Dunning, Unpaid, Returned}, resting},
	closedUnpaid:    {[]State{Open, Dunning, Unpaid, Returned}, asRequested},
	leftToTransfer:  {[]State{Open, Dunning, Unpaid}, Open},
	nothingToCharge: {[]State{Open, Dunning, Unpaid}, Paid},
	paymentAdopted:  {[]State{Open, Dunning, Unpaid, Paid, PaidElsewhere, Waived, Voided, Carried, Skipped}, Unknown},
}

// fire makes a transition. One that the table lacks is a fault in biller, and ends the run before
// the account is committed.
func (c *Collection) fire(t trigger, now time.Time) {
	transition := transitions[t]
	if !slices.Contains(transition.from, c.State) {
		panic(fmt.Sprintf("%q cannot happen to an invoice that is %s", t, c.State))
	}
	switch transition.to {
	case resting:
		c.enter(c.restingState(), now)
	case asRequested:
		c.enter(State(c.Closing), now)
	default:
		c.enter(transition.to, now)
	}
}

func (c *Collection) restingState() State {
	switch {
	case !c.UnpaidAt.IsZero():
		return Unpaid
	case !c.FirstDeclinedAt.IsZero():
		return Dunning
	default:
		return Open
	}
}

// enter sets the state, and clears the fields that have no meaning in it.
func (c *Collection) enter(state State, now time.Time) {
	if c.State != state {
		c.ChangedAt = now
	}
	c.State = state
	c.ClosedAt = time.Time{}
	if state.Closed() {
		c.ClosedAt = now
		c.Closing = ""
		c.Creating = false
	}
	if state != Unknown {
		c.Poisonings = 0
	}
	if state != Unknown && state != Pending && state != Paid {
		c.ReservedOn = 0
	}
	if state.Closed() || state == Pending {
		c.UnpaidAt = time.Time{}
	}
	if state.Closed() || state == Pending || state == Unknown {
		c.RetryAt = time.Time{}
	}
}
