package stripesim_test

import (
	"context"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/stripesim"
)

func TestKeyReplaysTheOldSnapshotForADayAndThenRunsAfresh(t *testing.T) {
	a := open(t, stripesim.Config{})
	first := must(a.create("k", 2000))
	must(a.confirm(first.ID, "c", "pm_card_visa"))

	a.Advance(day - time.Second)
	replay := must(a.create("k", 2000))
	equal(t, "body", string(replay.LastResponse.RawJSON), string(first.LastResponse.RawJSON))
	equal(t, "header", replay.LastResponse.Header.Get("Idempotent-Replayed"), "true")
	equal(t, "date", replay.LastResponse.Header.Get("Date"), "Tue, 02 Mar 2027 11:59:59 GMT")

	a.Advance(time.Second)
	refused(t, errorOf(a.confirm(first.ID, "c", "pm_card_visa")), 400, "payment_intent_unexpected_state")
	must(a.confirm(must(a.create("k", 2000)).ID, "c", "pm_card_visa"))
	equal(t, "duplicates", len(a.Duplicates()), 1)
}

func TestKeyIsRefusedWithOtherParametersOrAnotherEndpoint(t *testing.T) {
	a := open(t, stripesim.Config{})
	id := must(a.create("k", 2000)).ID
	equal(t, "type", refused(t, errorOf(a.create("k", 2001)), 400, "").Type, stripe.ErrorTypeIdempotency)
	equal(t, "type", refused(t, errorOf(a.confirm(id, "k", "pm_card_visa")), 400, "").Type, stripe.ErrorTypeIdempotency)
}

func TestDeclineIsStoredAndValidationErrorIsNot(t *testing.T) {
	a := open(t, stripesim.Config{})
	refused(t, errorOf(a.create("k", 1)), 400, "amount_too_small")
	id := must(a.create("k", 2000)).ID

	refused(t, errorOf(a.confirm(id, "c", "pm_chargeDeclined")), 402, "card_declined")
	a.SetMethod("pm_chargeDeclined", stripesim.Method{})
	refused(t, errorOf(a.confirm(id, "c", "pm_chargeDeclined")), 402, "card_declined")
	must(a.confirm(id, "c2", "pm_chargeDeclined"))
	equal(t, "attempts", len(a.Attempts()), 2)
}

func TestEachFaultMovesTheMoneyThatItPromises(t *testing.T) {
	for name, c := range map[string]struct {
		fault          stripesim.Fault
		paid, paidNext int // at once, and an hour later
		poisoned       bool
	}{
		"503":            {fault: stripesim.Refuse(503)},
		"429":            {fault: stripesim.Throttle()},
		"502":            {fault: stripesim.BadGateway()},
		"empty":          {fault: stripesim.EmptyOK()},
		"dropped":        {fault: stripesim.DropRequest()},
		"lost reply":     {stripesim.LoseReply(), 1, 1, false},
		"503 after":      {stripesim.ExecuteThen(503), 1, 1, false},
		"hang":           {stripesim.Hang(), 1, 1, false},
		"twice":          {stripesim.DeliverTwice(), 1, 1, false},
		"new key":        {stripesim.RepeatUnderNewKey(), 1, 1, false},
		"500":            {stripesim.Stored500(), 0, 0, true},
		"500, executed":  {stripesim.Stored500Executed(), 1, 1, true},
		"500, then runs": {stripesim.Stored500Later(time.Hour), 0, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := open(t, stripesim.Config{})
			id := a.newIntent()
			a.SetFault(stripesim.FirstN(1, stripesim.Confirm, c.fault))
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			if name == "hang" {
				// The client's patience begins once the request has run, however late that is.
				a.SetAfter(func(stripesim.Request) { time.AfterFunc(time.Second, giveUp) })
			}
			if in, err := a.confirmUntil(ctx, id, "c", "pm_card_visa"); err == nil && in.ID != "" {
				t.Fatal("the client got a true answer")
			}
			a.wantPayments(c.paid)
			a.Advance(time.Hour)
			a.wantPayments(c.paidNext)

			in, err := a.confirm(id, "c", "pm_card_visa")
			if c.poisoned {
				equal(t, "should retry", refused(t, err, 500, "").LastResponse.Header.Get("Stripe-Should-Retry"), "false")
				a.wantPayments(c.paidNext)
				return
			}
			equal(t, "status", must(in, err).Status, "succeeded")
			a.wantPayments(1)
		})
	}
}

func TestKeyInUseIsAConflict(t *testing.T) {
	a := open(t, stripesim.Config{})
	a.SetFault(stripesim.FirstN(1, stripesim.Create, stripesim.DeliverTwice()))
	refused(t, errorOf(a.create("k", 2000)), 409, "idempotency_key_in_use")
	equal(t, "intents", len(a.Intents()), 1)
	equal(t, "requests", len(a.Requests(stripesim.Create)), 2)
}

func TestHooksSurroundTheChargeAndKnowItsMetadata(t *testing.T) {
	a := open(t, stripesim.Config{})
	id := a.newIntent()
	type sight struct {
		subscription, key string
		status, payments  int
	}
	seen := make(chan sight, 2)
	look := func(r stripesim.Request) {
		seen <- sight{r.Metadata["biller_subscription"], r.Key, r.Status, len(a.Payments())}
	}
	a.SetFault(func(r stripesim.Request) stripesim.Fault { look(r); return stripesim.Fault{} })
	a.SetAfter(look)
	must(a.confirm(id, "c", "pm_card_visa"))
	equal(t, "before", <-seen, sight{"sub_1", "c", 0, 0})
	equal(t, "after", <-seen, sight{"sub_1", "c", 200, 1})
}
