package billing

import (
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Category is a balance transaction's reporting_category. Stripe has many more than these, and adds new ones.
type Category string

// The categories that biller gives a meaning to.
const (
	CategoryCharge          Category = "charge"
	CategoryChargeFailure   Category = "charge_failure"
	CategoryRefund          Category = "refund"
	CategoryRefundFailure   Category = "refund_failure"
	CategoryDispute         Category = "dispute"
	CategoryDisputeReversal Category = "dispute_reversal"
	CategoryFee             Category = "fee"
	CategoryPayout          Category = "payout"
	CategoryPayoutReversal  Category = "payout_reversal"
)

// PaymentCategories are those of a payment and of what can befall it, each followed by its opposite.
var PaymentCategories = []Category{
	CategoryCharge,
	CategoryChargeFailure,
	CategoryRefund,
	CategoryRefundFailure,
	CategoryDispute,
	CategoryDisputeReversal,
}

// What a reconciliation adds to the audit trail. These events carry no state, since they change none.
const (
	PaymentRefunded        EventType = "payment.refunded"
	PaymentRefundFailed    EventType = "payment.refund_failed"
	PaymentDisputed        EventType = "payment.disputed"
	PaymentDisputeReversed EventType = "payment.dispute_reversed"
	ExceptionOpened        EventType = "exception.opened"
	ExceptionClosed        EventType = "exception.closed"
)

// StripePage is what one page of a list at Stripe has for a reconciliation.
type StripePage struct {
	BalanceTransactions []*BalanceTransaction
	Charges             []*StripeCharge
	ForeignCharges      []*ForeignCharge
}

// StripeCharge is one attempt to pay an intent of ours, as Stripe has it.
type StripeCharge struct {
	ID          string        `db:"id"`
	IntentID    string        `db:"intent_id"`
	AccountID   string        `db:"account_id"`
	InvoiceName string        `db:"invoice_name"`
	Start       calendar.Date `db:"period_start"` // of a cycle invoice
	End         calendar.Date
	Status      string         `db:"status"` // succeeded, pending or failed
	Amount      money.Minor    `db:"amount_minor"`
	Refunded    money.Minor    `db:"refunded_minor"`
	Currency    money.Currency `db:"currency"`
	Created     time.Time      `db:"created_at"`
}

// BalanceTransaction is one change of the Stripe balance.
type BalanceTransaction struct {
	ID          string         `db:"id"`
	Created     time.Time      `db:"created_at"`
	AvailableOn calendar.Date  `db:"available_on"` // for a payout, the day when it should reach the bank
	Category    Category       `db:"category"`
	Currency    money.Currency `db:"currency"` // of settlement
	Gross       money.Minor    `db:"gross_minor"`
	Fee         money.Minor    `db:"fee_minor"`
	SourceID    string         `db:"source_id"` // the charge, refund, dispute or payout
	Reason      string         `db:"reason"`

	// These are set only if it concerns a payment of ours.
	InvoiceID      string         `db:"invoice_id"` // of the first revision
	SubscriptionID string         `db:"subscription_id"`
	Start          calendar.Date  `db:"period_start"`
	End            calendar.Date  `db:"period_end"`
	Customer       string         `db:"customer"`
	IntentID       string         `db:"intent_id"`
	ChargeID       string         `db:"charge_id"`
	Charged        money.Minor    `db:"charged_minor"` // Gross as the customer saw it
	ChargedIn      money.Currency `db:"charged_in"`
	BankReturn     bool           `db:"bank_return"` // the customer's bank took a debit back
	MethodType     string         `db:"method_type"` // of a bank return
}
