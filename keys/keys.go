// Package keys derives the idempotency keys that biller sends to Stripe.
//
// The derivation is part of the ledger's format: a key that changed between releases would let a
// repeated request run twice. The golden vectors in testdata pin it.
package keys

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
)

// Key is 32 hex digits.
type Key string

// ForPeriod names one period of one subscription. start is the period's first day, as YYYY-MM-DD.
//
// Price, plan, card, run and clock are left out on purpose: were any of them in, changing it
// between two tries would make the second look like a new payment.
func ForPeriod(namespace, subscription, start string) Key {
	return derive("biller/period/v1", namespace, subscription, start)
}

// ForInvoice names an invoice that is not a period's. owner is its subscription, or for a one-off invoice
// its customer, and name is a date or the caller's request ID. No serial number goes in, because a
// restored database hands those out again.
func ForInvoice(namespace, kind, owner, name string) Key {
	return derive("biller/invoice/v1", namespace, kind, owner, name)
}

// Create is the key of the invoice's nth request to create a PaymentIntent, counted from 1.
func (k Key) Create(n int) Key { return k.request("create", "", n) }

// Confirm is the key of the invoice's nth request to confirm, addressed to the given intent.
func (k Key) Confirm(intent string, n int) Key { return k.request("confirm", intent, n) }

// Cancel is the key of the nth request to cancel one of the invoice's intents.
func (k Key) Cancel(intent string, n int) Key { return k.request("cancel", intent, n) }

// Refund is the key of the nth request for a refund of one of the invoice's intents, under the caller's request ID.
func (k Key) Refund(intent, requestID string, n int) Key {
	return derive("biller/refund/v1", string(k), intent, requestID, strconv.Itoa(n))
}

// request includes the intent because a restored ledger counts from an earlier n again, and must
// not use for one intent a key that Stripe still holds for another.
func (k Key) request(verb, intent string, n int) Key {
	return derive("biller/request/v1", string(k), verb, intent, strconv.Itoa(n))
}

// derive puts its length before each field, so that ("ab", "c") and ("a", "bc") differ.
func derive(fields ...string) Key {
	framed := make([]byte, 0, 256)
	for _, field := range fields {
		framed = binary.BigEndian.AppendUint32(framed, uint32(len(field)))
		framed = append(framed, field...)
	}
	sum := sha256.Sum256(framed)
	return Key(hex.EncodeToString(sum[:16]))
}
