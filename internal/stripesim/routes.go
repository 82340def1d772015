package stripesim

import (
	"net/http"
	"slices"
	"strings"
)

// Endpoint is a kind of request. Each has a rate limit of its own.
type Endpoint string

// The first five are on payment intents, and the sixth makes a refund. Each of the others covers the list and
// the single read of its resource. A request to an unknown URL has none.
const (
	Create              Endpoint = "create"
	Confirm             Endpoint = "confirm"
	Cancel              Endpoint = "cancel"
	Read                Endpoint = "read"
	List                Endpoint = "list"
	CreateRefund        Endpoint = "create_refund"
	Customers           Endpoint = "customers"
	PaymentMethods      Endpoint = "payment_methods"
	Account             Endpoint = "account"
	Balance             Endpoint = "balance"
	Charges             Endpoint = "charges"
	Refunds             Endpoint = "refunds"
	Disputes            Endpoint = "disputes"
	BalanceTransactions Endpoint = "balance_transactions"
	Payouts             Endpoint = "payouts"
	PortalSessions      Endpoint = "portal_sessions" // makes one

	Subscriptions      Endpoint = "subscriptions"
	UpdateSubscription Endpoint = "update_subscription"
	Prices             Endpoint = "prices"
	Coupons            Endpoint = "coupons"
	TaxRates           Endpoint = "tax_rates"
	Invoices           Endpoint = "invoices"
	UpcomingInvoices   Endpoint = "upcoming_invoices" // and their lines
	Events             Endpoint = "events"
)

type route struct {
	endpoint Endpoint
	returns  string // a key of expandable
	handle   func(*Sim, *call) result
	params   []string // "name[]" stands for any subscript
}

var (
	confirmParams = []string{
		"payment_method", "off_session", "return_url", "mandate", "receipt_email", "error_on_requires_action",
	}
	createParams = slices.Concat([]string{
		"amount", "currency", "customer", "description", "metadata[]", "confirm", "statement_descriptor_suffix",
		"payment_method_types[]", "automatic_payment_methods[enabled]", "automatic_payment_methods[allow_redirects]",
	}, confirmParams)
)

func listParams(filters ...string) []string {
	return append(filters, "limit", "starting_after", "ending_before",
		"created", "created[gt]", "created[gte]", "created[lt]", "created[lte]")
}

var routes = map[string]*route{
	"POST payment_intents":           {Create, "intent", (*Sim).createIntent, createParams},
	"POST payment_intents/*/confirm": {Confirm, "intent", (*Sim).confirmIntent, confirmParams},
	"POST payment_intents/*/cancel":  {Cancel, "intent", (*Sim).cancelIntent, []string{"cancellation_reason"}},
	"GET payment_intents/*":          {Read, "intent", (*Sim).readIntent, nil},
	"GET payment_intents":            {List, "intents", (*Sim).listIntents, listParams("customer")},

	"POST refunds": {
		CreateRefund, "refund", (*Sim).createRefund,
		[]string{"charge", "payment_intent", "amount", "metadata[]"},
	},

	"POST billing_portal/sessions": {PortalSessions, "", (*Sim).createPortalSession, portalParams},

	"GET customers/*":       {Customers, "customer", (*Sim).readCustomer, nil},
	"GET payment_methods/*": {PaymentMethods, "", (*Sim).readMethod, nil},
	"GET account":           {Account, "", (*Sim).readAccount, nil},
	"GET balance":           {Balance, "", (*Sim).readBalance, nil},

	"GET charges/*":  {Charges, "charge", (*Sim).readCharge, nil},
	"GET charges":    {Charges, "charges", (*Sim).listCharges, listParams("customer", "payment_intent")},
	"GET refunds/*":  {Refunds, "refund", (*Sim).readRefund, nil},
	"GET refunds":    {Refunds, "refunds", (*Sim).listRefunds, listParams("charge", "payment_intent")},
	"GET disputes/*": {Disputes, "dispute", (*Sim).readDispute, nil},
	"GET disputes":   {Disputes, "disputes", (*Sim).listDisputes, listParams("charge", "payment_intent")},

	"GET balance_transactions/*": {BalanceTransactions, "transaction", (*Sim).readTransaction, nil},
	"GET balance_transactions": {
		BalanceTransactions, "transactions", (*Sim).listTransactions,
		listParams("currency", "payout", "source", "type"),
	},
	"GET payouts/*": {Payouts, "payout", (*Sim).readPayout, nil},
	"GET payouts":   {Payouts, "payouts", (*Sim).listPayouts, listParams()},

	"POST subscriptions/*": {UpdateSubscription, "subscription", (*Sim).updateSubscription, updateSubscriptionParams},
	"GET subscriptions/*":  {Subscriptions, "subscription", atOnce((*Sim).readSubscription), nil},
	"GET subscriptions": {
		Subscriptions, "subscriptions", atOnce((*Sim).listSubscriptions), listParams("status", "customer", "price"),
	},

	"GET prices/*":    {Prices, "price", (*Sim).readPrice, nil},
	"GET coupons/*":   {Coupons, "coupon", (*Sim).readCoupon, nil},
	"GET tax_rates/*": {TaxRates, "", (*Sim).readTaxRate, nil},
	"GET tax_rates":   {TaxRates, "", (*Sim).listTaxRates, listParams("active", "inclusive")},
	"GET events":      {Events, "", (*Sim).listEvents, listParams("type", "types[]")},

	"GET invoices/upcoming":       {UpcomingInvoices, "invoice", atOnce((*Sim).readUpcoming), upcomingParams},
	"GET invoices/upcoming/lines": {UpcomingInvoices, "lines", atOnce((*Sim).listUpcomingLines), upcomingLinesParams},

	"GET invoices/*": {Invoices, "invoice", atOnce((*Sim).readInvoice), nil},
	"GET invoices": {
		Invoices, "invoices", atOnce((*Sim).listInvoices), listParams("subscription", "customer", "status"),
	},
}

func findRoute(method, path string) (r *route, id string) {
	rest, found := strings.CutPrefix(path, "/v1/")
	if !found {
		return nil, ""
	}
	if rest == "billing_portal/sessions" || strings.HasPrefix(rest, "invoices/upcoming") { // the second part is no ID
		return routes[method+" "+rest], ""
	}
	parts := strings.Split(rest, "/")
	if len(parts) > 1 {
		id = parts[1]
		parts[1] = "*"
	}
	return routes[method+" "+strings.Join(parts, "/")], id
}

func (r *route) accepts(param string) bool {
	name, _, subscripted := strings.Cut(param, "[")
	if subscripted && (name == "expand" || slices.Contains(r.params, name+"[]")) {
		return true
	}
	return slices.Contains(r.params, param)
}

// canUnset reports whether a parameter may be empty.
func canUnset(param string) bool {
	return strings.HasPrefix(param, "metadata[") ||
		slices.Contains([]string{"metadata", "cancel_at", "subscription_cancel_at", commentParam}, param)
}

// dispatch checks the call against its route and runs it. The caller holds mu.
func (s *Sim) dispatch(c *call) result {
	if c.route == nil {
		e := invalid("", "", "Unrecognized request URL (%s: %s).", c.Method, c.Path)
		e.status = http.StatusNotFound
		return e.result()
	}
	if c.malformed != nil {
		return invalid("", "", "Invalid request: %v.", c.malformed).result()
	}
	for name, values := range c.Params {
		if !c.route.accepts(name) {
			return invalid("parameter_unknown", name, "Received unknown parameter: %s", name).result()
		}
		if values[0] == "" && !canUnset(name) {
			return invalid("parameter_invalid_empty", name,
				"You passed an empty string for '%s', which cannot be unset.", name).result()
		}
	}
	for _, path := range c.list("expand") {
		if !canExpand(c.route.returns, path) {
			return invalid("", "", "This property cannot be expanded (%s).", path).result()
		}
	}
	return c.route.handle(s, c)
}
