package stripesim

import (
	"encoding/json"
	"time"
)

// savedAccount is what Save writes. Files of it are kept in testdata, so no field may be renamed.
// Objects are in the order in which they were made, and refer to each other by ID.
type savedAccount struct {
	Account      string
	Clock        time.Time
	Salt         uint32 // with an object's place in its list, this gives its ID
	Customers    map[string]Customer
	Methods      map[string]Method
	Intents      []savedIntent
	Charges      []savedCharge
	Refunds      []savedRefund
	Disputes     []savedDispute
	Transactions []savedTransaction
	Payouts      []savedPayout
	Debits       []savedDebit
	Keys         []savedKey
}

type savedHeader struct {
	ID      string
	Created int64
}

type savedIntent struct {
	savedHeader
	Amount                          int64
	Currency, Customer, Description string
	Metadata                        json.RawMessage
	Types                           []string `json:",omitzero"`
	NoRedirects                     bool     `json:",omitzero"`
	Suffix                          string   `json:",omitzero"`
	savedSnapshot
}

type savedSnapshot struct {
	Status                       Status
	Method, Charge, CancelReason string `json:",omitzero"`
	Declined                     bool   `json:",omitzero"`
	CanceledAt                   int64  `json:",omitzero"`
}

// savedBooking names an object's balance transaction, and the one that undid it.
type savedBooking struct {
	Booked, Reversed string `json:",omitzero"`
}

type savedCharge struct {
	savedHeader
	Intent, Method   string
	Type             MethodType
	Status           Status
	Previous         string   `json:",omitzero"`
	Failure          *failure `json:",omitzero"`
	PaidAt, Refunded int64    `json:",omitzero"`
	Disputed         bool     `json:",omitzero"`
	savedBooking
}

type savedRefund struct {
	savedHeader
	Charge   string
	Amount   int64
	Metadata map[string]string `json:",omitempty"`
	savedBooking
}

type savedDispute struct {
	savedHeader
	Charge, Reason, Status string
	savedBooking
}

type savedTransaction struct {
	savedHeader
	Type, Category, Currency string
	Amount, Fee              int64
	RateMillionths           int64  `json:",omitzero"`
	Source, Charge, Payout   string `json:",omitzero"`
	Unlisted                 bool   `json:",omitzero"` // AlterCharge took it off the balance
}

type savedPayout struct {
	savedHeader
	Automatic bool
	Booked    string
}

// savedDebit is how and when a pending charge ends.
type savedDebit struct {
	Charge  string
	Due     time.Time
	Failure failure `json:",omitzero"`
}

// savedKey is an idempotency key, with its first request and the stored reply.
type savedKey struct {
	Key, Path string
	Body      string // with its parameters sorted
	Expires   time.Time
	Status    int
	Intent    string        `json:",omitzero"` // none for a stored 500
	Reply     savedSnapshot `json:",omitzero"` // that intent as the reply showed it
	Refund    string        `json:",omitzero"` // the one that the request made
}
