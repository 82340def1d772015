package collect

import (
	"strconv"
	"time"

	"biller/internal/money"
	"biller/keys"
)

// RefundState is how far a refund has come.
type RefundState string

// The states.
const (
	RefundUnsent    RefundState = "unknown" // it is committed, and has no answer; it may or may not have been sent
	RefundStalled   RefundState = "stalled" // Stripe may yet carry it out, and no key guards against a second
	RefundPending   RefundState = "pending"
	RefundSucceeded RefundState = "succeeded" // it can still fail, up to 30 days later
	RefundFailed    RefundState = "failed"
)

// Unresolved reports whether Stripe may have made the refund without the ledger knowing.
func (s RefundState) Unresolved() bool { return s == RefundUnsent || s == RefundStalled }

// RefundRequest is finished: whoever sends it adds nothing.
type RefundRequest struct {
	Key      keys.Key
	IntentID string
	Amount   money.Minor
	Currency money.Currency // for the log; Stripe takes that of the payment
	Metadata RefundMetadata
}

// RefundMetadata marks a refund as biller's, and holds what a restored ledger needs to adopt it.
// It is part of the ledger's format.
type RefundMetadata struct {
	Namespace string
	Request   string
	Payout    money.Minor // the part that pays out credit
}

const (
	requestEntry = "biller_request"
	payoutEntry  = "biller_payout"
)

// Entries is the metadata as Stripe takes it.
func (m RefundMetadata) Entries() map[string]string {
	return map[string]string{
		namespaceEntry: m.Namespace, requestEntry: m.Request, payoutEntry: strconv.FormatInt(int64(m.Payout), 10),
	}
}

// ReadRefundMetadata reads what Entries wrote. The result is zero for a refund that is not biller's.
func ReadRefundMetadata(entry func(name string) string) RefundMetadata {
	payout, err := money.ParseDecimal(entry(payoutEntry), 0)
	if err != nil {
		return RefundMetadata{}
	}
	return RefundMetadata{entry(namespaceEntry), entry(requestEntry), money.Minor(payout)}
}

// StripeRefund is what biller needs to know of a Refund at Stripe.
type StripeRefund struct {
	ID       string
	IntentID string
	Amount   money.Minor
	State    RefundState // pending, succeeded or failed
	Failure  string
	Created  time.Time
	Metadata RefundMetadata
}

// RefundAnswer is Stripe's reply to a RefundRequest. The outcome is OutcomePending if Stripe made a refund, and Refund
// then has its state. It is OutcomeRejected if Stripe made none and never will, and OutcomeUnknown if that is open.
type RefundAnswer struct {
	Outcome   Outcome
	Refund    StripeRefund
	Key       KeyState
	Code      string
	Message   string
	RequestID string
}
