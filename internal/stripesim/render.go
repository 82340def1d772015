package stripesim

import (
	"encoding/json"
	"strconv"
	"strings"
)

// renderer appends its JSON to b. The caller holds the simulator's lock.
type renderer interface {
	render(b []byte, v view) []byte
}

// literal is finished JSON, and page a proxy's HTML.
type (
	literal string
	page    string
)

func (l literal) render(b []byte, _ view) []byte { return append(b, l...) }
func (p page) render(b []byte, _ view) []byte    { return append(b, p...) }

// view is how one request sees objects.
type view struct {
	live   bool
	now    int64
	expand []string
}

// into is the view from inside a field, and whether that field is expanded.
func (v view) into(field string) (inner view, expanded bool) {
	inner = view{live: v.live, now: v.now}
	for _, path := range v.expand {
		if first, rest, deeper := strings.Cut(path, "."); first == field {
			expanded = true
			if deeper {
				inner.expand = append(inner.expand, rest)
			}
		}
	}
	return inner, expanded
}

type identified interface {
	renderer
	id() string
}

// link is the JSON of a field that refers to o: null, its ID, or all of it.
func link[T interface {
	identified
	comparable
}](v view, field string, o T) string {
	var none T
	if o == none {
		return "null"
	}
	if inner, expanded := v.into(field); expanded {
		return string(o.render(nil, inner))
	}
	return text(o.id())
}

// expandable gives, for each kind of object, the kind behind each field that
// expand[] may name.
var expandable = map[string]map[string]string{
	"intent": {"latest_charge": "charge", "invoice": "invoice"},
	"charge": {
		"balance_transaction": "transaction", "failure_balance_transaction": "transaction",
		"payment_intent": "intent", "invoice": "invoice",
	},
	"refund": {
		"balance_transaction": "transaction", "failure_balance_transaction": "transaction",
		"payment_intent": "intent", "charge": "charge",
	},
	"source": {
		"balance_transaction": "transaction", "failure_balance_transaction": "transaction",
		"payment_intent": "intent", "charge": "charge",
	},
	"dispute":      {"payment_intent": "intent", "charge": "charge"},
	"transaction":  {"source": "source"},
	"payout":       {"balance_transaction": "transaction"},
	"customer":     {"invoice_settings": "settings", "tax_ids": "", "discount": "discount"},
	"settings":     {"default_payment_method": ""},
	"intents":      {"data": "intent"},
	"charges":      {"data": "charge"},
	"refunds":      {"data": "refund"},
	"disputes":     {"data": "dispute"},
	"transactions": {"data": "transaction"},
	"payouts":      {"data": "payout"},

	"subscription": {
		"customer": "customer", "latest_invoice": "invoice", "default_payment_method": "", "items": "items",
		"discount": "discount", "discounts": "discount",
	},
	"invoice": {
		"customer": "customer", "subscription": "subscription", "payment_intent": "intent", "charge": "charge",
		"lines": "lines", "discount": "discount", "discounts": "discount",
		"total_discount_amounts": "discount amount", "total_tax_amounts": "tax amount",
	},
	"item":            {"price": "price", "discounts": "discount"},
	"line":            {"price": "price", "discount_amounts": "discount amount", "tax_amounts": "tax amount"},
	"price":           {"tiers": "", "product": "", "currency_options": ""},
	"discount":        {"coupon": "coupon"},
	"coupon":          {"applies_to": ""},
	"discount amount": {"discount": "discount"},
	"tax amount":      {"tax_rate": ""},
	"subscriptions":   {"data": "subscription"},
	"items":           {"data": "item"},
	"invoices":        {"data": "invoice"},
	"lines":           {"data": "line"},
}

func canExpand(kind, path string) bool {
	const maxDepth = 4
	for field := range strings.SplitSeq(path, ".") {
		inner, known := expandable[kind][field]
		if !known {
			return false
		}
		kind = inner
	}
	return strings.Count(path, ".") < maxDepth
}

// text is s as JSON, where Stripe has null for the empty string.
func text(s string) string {
	if s == "" {
		return "null"
	}
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted)
}

func timestamp(unix int64) string {
	if unix == 0 {
		return "null"
	}
	return strconv.FormatInt(unix, 10)
}

// metadata is kept as JSON, at a fraction of a map's size and ready to be sent.
type metadata string

func encodeMetadata(m map[string]string) metadata {
	if len(m) == 0 {
		return "{}"
	}
	encoded, _ := json.Marshal(m) // strings always encode
	return metadata(encoded)
}

func (m metadata) decode() (decoded map[string]string) {
	_ = json.Unmarshal([]byte(m), &decoded) // encodeMetadata wrote it
	return decoded
}
