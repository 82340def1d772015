package billing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"biller/internal/collect"
	"biller/internal/money"
)

// A refund has no confirm step to protect it, and Stripe makes as many as it is asked for. So it is committed before
// it is sent, a payment has one unresolved refund at most, and the payment's refunds are listed before every send.

// What refunds add to the audit trail. Stripe's own booking of one is "payment.refunded".
const (
	RefundRequested EventType = "refund.requested"
	RefundPending   EventType = "refund.pending"
	RefundSucceeded EventType = "refund.succeeded"
	RefundFailed    EventType = "refund.failed"
)

// Refund is money that goes back through Stripe. Payout is the part that pays out credit, and the rest gets a credit
// note once Stripe has accepted it.
type Refund struct {
	AccountID   string         `db:"account_id"`
	Request     string         `db:"request"` // its request ID; for one that was made at Stripe, Stripe's ID
	InvoiceName string         `db:"invoice_name"`
	IntentID    string         `db:"intent_id"`
	Amount      money.Minor    `db:"amount_minor"`
	Currency    money.Currency `db:"currency"`
	CreatedAt   time.Time      `db:"created_at"`
	RefundProgress
}

// RefundProgress is the part of a refund that changes.
type RefundProgress struct {
	State    collect.RefundState `db:"state"`
	Payout   money.Minor         `db:"payout_minor"`
	Sends    int                 `db:"sends"`    // the number in its key
	KeyedAt  time.Time           `db:"keyed_at"` // when that key was committed, which Stripe cannot have seen earlier
	StripeID string              `db:"stripe_id"`
	Failure  string              `db:"failure"`
}

// RefundTerms are what an operator asks to be paid back.
type RefundTerms struct {
	Target
	Amount     *money.Major `json:"amount,omitempty"`      // all that is left, unless it is given
	KeepCredit bool         `json:"keep_credit,omitempty"` // pay out none of the account's credit
}

// Command implements Command.
func (RefundTerms) Command() string { return "invoice refund" }

// RequestID implements SelfNamed.
func (t RefundTerms) RequestID() string {
	return "refund " + t.Invoice + " " + describeAmount(t.Amount)
}

// creditToPayOut is the account's credit, with any that still waits for an invoice.
func (t RefundTerms) creditToPayOut(a *Account, now time.Time) money.Minor {
	if t.KeepCredit {
		return 0
	}
	a.invoiceWaitingCredit(a.Waiting(), now)
	return max(0, -a.Balance)
}

// invoiceWaitingCredit puts lines that come to a credit on an invoice, which taxes them and makes them balance.
func (a *Account) invoiceWaitingCredit(waiting []*Line, now time.Time) {
	if lines := asManyAsFit(waiting); sumOf(lines) < 0 {
		a.issueNamedByLines("Credit", lines, now)
	}
}

// amountOf reads the amount, which may be up to most, and is whole if it was not given.
func (t RefundTerms) amountOf(inv *Invoice, most, whole money.Minor) (money.Minor, error) {
	amount, err := readAmount(t.Amount, whole, inv.Currency)
	switch {
	case err != nil:
		return 0, err
	case most <= 0:
		return 0, fmt.Errorf("nothing is left to refund of %s", inv.Label())
	case amount > most:
		return 0, fmt.Errorf("only %s is left to refund of %s", inv.Currency.Format(most), inv.Label())
	}
	return amount, nil
}

func (a *Account) payOut(inv *Invoice, amount money.Minor, now time.Time) {
	payout := BalanceEntry{At: now, Amount: amount, Cause: PaidOut, InvoiceID: inv.ID(), Description: "Credit paid out"}
	a.moveBalance(payout)
}

// Refund finds a refund by its request ID.
func (a *Account) Refund(requestID string) *Refund {
	return a.findRefund(func(r *Refund) bool { return r.Request == requestID })
}

func (a *Account) findRefund(wanted func(*Refund) bool) *Refund {
	if i := slices.IndexFunc(a.Refunds, wanted); i >= 0 {
		return a.Refunds[i]
	}
	return nil
}

// refunded adds up the refunds of an invoice's payment that have not failed.
func (inv *Invoice) refunded() (sum money.Minor) {
	for _, r := range inv.Refunds {
		if r.IntentID == inv.IntentID && r.State != collect.RefundFailed {
			sum += r.Amount
		}
	}
	return sum
}

// paidOutByRefunds is the credit that Stripe has paid out from an invoice's payment.
func (inv *Invoice) paidOutByRefunds() (sum money.Minor) {
	for _, r := range inv.Refunds {
		if r.IntentID == inv.IntentID && r.StripeID != "" && r.State != collect.RefundFailed {
			sum += r.Payout
		}
	}
	return sum
}

// promisedByRefunds is what an invoice's unresolved refunds will get credit notes for.
func (inv *Invoice) promisedByRefunds() (sum money.Minor) {
	for _, r := range inv.Refunds {
		if r.State.Unresolved() {
			sum += r.Amount - r.Payout
		}
	}
	return sum
}

// keyLife is how long Stripe is sure to know a key: a day, less an hour for the tries of one command.
const keyLife = 23 * time.Hour

// RequestRefund records a refund, unless its request ID has one already. The caller has just told SawRefunds what
// Stripe has, commits the account, and sends the refund if its state is RefundUnsent.
func (a *Account) RequestRefund(t RefundTerms, requestID string, sendAgain bool, now time.Time) (*Refund, error) {
	inv := a.Invoice(t.Invoice)
	r := a.Refund(requestID)
	if r != nil {
		if err := t.repeats(r, inv); err != nil {
			return nil, err
		}
		if r.State == collect.RefundUnsent && now.Sub(r.KeyedAt) > keyLife {
			r.State = collect.RefundStalled // a reply that was lost may have been a stored 500
		}
		if r.State == collect.RefundStalled && sendAgain {
			r.State = collect.RefundUnsent
			r.Sends++
			r.KeyedAt = now
		}
		if r.State != collect.RefundFailed || r.StripeID != "" {
			return r, nil
		}
		// Stripe refused it and made nothing, so it may be asked again.
	}
	if err := a.checkRefundable(inv); err != nil {
		return nil, err
	}
	if r == nil {
		if err := a.claimRequestID(t, requestID, now); err != nil {
			return nil, err
		}
	}
	issued := len(a.Invoices)
	credit := t.creditToPayOut(a, now)
	if err := a.checkIssued(a.Invoices[issued:]); err != nil {
		return nil, err
	}
	most := min(inv.Amount-inv.refunded(), credit+a.uncorrected(inv)+a.carriedLeft(inv))
	most = a.capAtReceived(min(most, a.keptOf(inv)))
	amount, err := t.amountOf(inv, most, most)
	if err != nil {
		return nil, err
	}
	if !sendAgain {
		if err := a.checkNoLostRefund(inv, amount, now); err != nil {
			return nil, err
		}
	}
	if r == nil {
		r = a.addRefund(inv, requestID, amount, now)
	} else if amount != r.Amount || r.IntentID != inv.IntentID {
		return nil, errors.New("the payment has changed since Stripe refused this refund: give it its own --request-id")
	}
	r.RefundProgress = RefundProgress{
		State: collect.RefundUnsent, Payout: min(amount, credit), Sends: r.Sends + 1, KeyedAt: now,
	}
	a.payOut(inv, r.Payout, now)
	a.recordRefund(RefundRequested, inv, r, now)
	return r, nil
}

// lostRefundWait is how long after a restore Stripe is given to carry out a refund that had stalled.
const lostRefundWait = 7 * day

// ErrMayRepeatLostRefund refuses a refund that nothing tells from one that stalled, and that a restore then lost.
var ErrMayRepeatLostRefund = errors.New("this ledger was restored, and may have lost a refund that has stalled")

// checkNoLostRefund passes a refund for which the payment has no room twice, since Stripe would refuse the second.
func (a *Account) checkNoLostRefund(inv *Invoice, amount money.Minor, now time.Time) error {
	until := a.pass.RestoredAt.Add(lostRefundWait)
	if inv.ClosedAt.After(a.pass.RestoredAt) || !now.Before(until) || 2*amount > inv.Amount-inv.refunded() {
		return nil
	}
	return fmt.Errorf("%w: repeat this after %s, or with --send-again if it was not asked for before the restore",
		ErrMayRepeatLostRefund, until.UTC().Format(time.RFC3339))
}

// claimRequestID keeps a new refund and any other command from sharing a request ID. The same ID must not pay a
// customer back once through Stripe and once from the bank.
func (a *Account) claimRequestID(t RefundTerms, requestID string, now time.Time) error {
	request, err := NewRequest(a.ID, requestID, t, now)
	if err != nil {
		return err
	}
	if a.Request != nil {
		return request.Repeats(a.Request)
	}
	a.Request = request
	return nil
}

func (t RefundTerms) repeats(r *Refund, inv *Invoice) error {
	amount, err := readAmount(t.Amount, r.Amount, inv.Currency)
	if err == nil && (r.InvoiceName != inv.Name || amount != r.Amount) {
		const text = "the request ID %q was used for a refund of %s of %s: give this one its own"
		return RefuseAs(ErrConflict,
			text, r.Request, r.Currency.Format(r.Amount), InvoiceID(r.AccountID, r.InvoiceName, 1))
	}
	return err
}

func (a *Account) checkRefundable(inv *Invoice) error {
	other := a.findRefund(func(r *Refund) bool { return r.IntentID == inv.IntentID && r.State.Unresolved() })
	switch {
	case inv.State != collect.Paid && inv.State != collect.PaidElsewhere:
		return fmt.Errorf("%s is %s, and only a payment can be refunded: see `biller invoice credit` and `waive`",
			inv.Label(), inv.State)
	case inv.ChargeID == "":
		return fmt.Errorf("%s was not paid through Stripe: name an invoice that was, "+
			"or pay it back from the bank and record that with --reference", inv.Label())
	case other != nil:
		return fmt.Errorf("an earlier refund of %s (request ID %q) has no outcome yet: repeat that command first",
			other.Currency.Format(other.Amount), other.Request)
	}
	return nil
}

func (a *Account) addRefund(inv *Invoice, requestID string, amount money.Minor, now time.Time) *Refund {
	r := &Refund{
		AccountID: a.ID, Request: requestID, InvoiceName: inv.Name, IntentID: inv.IntentID,
		Amount: amount, Currency: inv.Currency, CreatedAt: now,
	}
	a.HasCreditNotes = true
	a.Refunds = append(a.Refunds, r)
	inv.Refunds = append(inv.Refunds, r)
	return r
}

// RefundRequest is the frozen request of a refund, built from nothing but what is stored.
func (a *Account) RefundRequest(r *Refund, namespace string) collect.RefundRequest {
	return collect.RefundRequest{
		Key:      a.Invoice(r.InvoiceName).Key(namespace).Refund(r.IntentID, r.Request, r.Sends),
		IntentID: r.IntentID,
		Amount:   r.Amount,
		Currency: r.Currency,
		Metadata: collect.RefundMetadata{Namespace: namespace, Request: r.Request, Payout: r.Payout},
	}
}

// RefundAnswered takes the reply to a refund's request number sends. One with no outcome changes nothing.
func (a *Account) RefundAnswered(r *Refund, sends int, answer collect.RefundAnswer, now time.Time) {
	inv := a.Invoice(r.InvoiceName)
	switch {
	case answer.Refund.ID != "":
		a.SawRefunds(inv, []collect.StripeRefund{answer.Refund}, now)
	case r.State != collect.RefundUnsent || r.Sends != sends:
		// Someone else has got further with it.
	case answer.Key != collect.KeyUsable:
		r.State = collect.RefundStalled
	case answer.Outcome == collect.OutcomeRejected:
		a.failRefund(inv, r, r.Payout, cmp.Or(answer.Message, answer.Code), now)
	}
}

func (a *Account) recordRefund(kind EventType, inv *Invoice, r *Refund, now time.Time) {
	e := a.recordAbout(kind, inv, r.Amount, now)
	e.IntentID = r.IntentID
	e.Code = r.Failure
	e.Detail = r.StripeID
}
