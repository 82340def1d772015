package httpapi

import (
	"github.com/danielgtaylor/huma/v2"

	"biller/ledger"
)

const (
	read   = ledger.ScopeRead
	write  = ledger.ScopeWrite
	usage  = ledger.ScopeUsage
	refund = ledger.ScopeRefund
)

func (s *Server) addRoutes(api huma.API) {
	s.addSubscriptionRoutes(api)
	s.addInvoiceRoutes(api)
	s.addCustomerRoutes(api)

	add(s, api, route{"recordUsage", "POST /v1/usage", usage, s.usage,
		"Record up to 1,000 usage events"}, (*call).recordUsage, allowBatch)
	add(s, api, route{"listEntitlements", "GET /v1/entitlements", read, s.reads,
		"List the entitlement of every subscription"}, (*call).listEntitlements)
	add(s, api, route{"listEvents", "GET /v1/events", read, s.reads,
		"Follow the audit trail, oldest first"}, (*call).listEvents)
}

func (s *Server) addSubscriptionRoutes(api huma.API) {
	add(s, api, route{"listSubscriptions", "GET /v1/subscriptions", read, s.reads,
		"List subscriptions by ID"}, (*call).listSubscriptions)
	add(s, api, route{"addSubscription", "POST /v1/subscriptions", write, s.payments,
		"Add a subscription, and perhaps collect its first invoice"}, (*call).addSubscription)
	add(s, api, route{"getSubscription", "GET /v1/subscriptions/{id}", read, s.reads,
		"Get a subscription with its history"}, (*call).getSubscription)
	add(s, api, route{"getEntitlement", "GET /v1/subscriptions/{id}/entitlement", read, s.lookups,
		"Ask whether a subscription is to be served"}, (*call).getEntitlement)
	add(s, api, route{"getUsage", "GET /v1/subscriptions/{id}/usage", read, s.reads,
		"Get the usage so far, and the next invoice"}, (*call).getUsage)
	add(s, api, route{"changeSubscription", "POST /v1/subscriptions/{id}/change", write, s.edits,
		"Change the terms"}, (*call).change)
	add(s, api, route{"previewChange", "POST /v1/subscriptions/{id}/preview", read, s.reads,
		"Say what a change would do"}, (*call).previewChange)
	add(s, api, route{"setItem", "POST /v1/subscriptions/{id}/items/set", write, s.edits,
		"Add an item, or change its quantity"}, (*call).setItem)
	add(s, api, route{"removeItem", "POST /v1/subscriptions/{id}/items/remove", write, s.edits,
		"Remove an item"}, (*call).removeItem)
	add(s, api, route{"pauseSubscription", "POST /v1/subscriptions/{id}/pause", write, s.edits,
		"Skip periods until it is resumed"}, (*call).pause)
	add(s, api, route{"resumeSubscription", "POST /v1/subscriptions/{id}/resume", write, s.edits,
		"End a pause, or take a cancellation back"}, (*call).resume)
	add(s, api, route{"cancelSubscription", "POST /v1/subscriptions/{id}/cancel", write, s.edits,
		"End a subscription, now or at a date"}, (*call).cancel)
	add(s, api, route{"adjustSubscription", "POST /v1/subscriptions/{id}/adjust", write, s.edits,
		"Put a charge or a credit on the next invoice"}, (*call).adjust)
}

func (s *Server) addInvoiceRoutes(api huma.API) {
	add(s, api, route{"charge", "POST /v1/charges", write, s.payments,
		"Issue a one-off invoice, and collect it at once"}, (*call).charge)
	add(s, api, route{"listInvoices", "GET /v1/invoices", read, s.reads,
		"List invoices by subscription and name, or one owner's oldest first"}, (*call).listInvoices)
	add(s, api, route{"getInvoice", "GET /v1/invoices/{id}", read, s.reads,
		"Get an invoice by its ID or number"}, (*call).getInvoice)
	add(s, api, route{"getDocument", "GET /v1/invoices/{id}/document", read, s.reads,
		"Get an invoice or a credit note as PDF, HTML or UBL"}, (*call).getDocument, describeDocument)
	add(s, api, route{"retryInvoice", "POST /v1/invoices/{id}/retry", write, s.edits,
		"Have the next run try a declined invoice again"}, (*call).retry)
	add(s, api, route{"creditInvoice", "POST /v1/invoices/{id}/credit", write, s.edits,
		"Issue a credit note"}, (*call).credit)
	add(s, api, route{"payInvoice", "POST /v1/invoices/{id}/pay", write, s.edits,
		"Record a bank transfer"}, (*call).pay)
	add(s, api, route{"refundInvoice", "POST /v1/invoices/{id}/refund", refund, s.payments,
		"Pay money back through Stripe"}, (*call).refund)
}

func (s *Server) addCustomerRoutes(api huma.API) {
	add(s, api, route{"listCustomers", "GET /v1/customers", read, s.reads,
		"List customers by ID"}, (*call).listCustomers)
	add(s, api, route{"getCustomer", "GET /v1/customers/{id}", read, s.reads,
		"Get a customer's details, tax and subscriptions"}, (*call).getCustomer)
	add(s, api, route{"setCustomer", "POST /v1/customers/{id}", write, s.edits,
		"Add a customer's details, or change some"}, (*call).setCustomer)
	add(s, api, route{"eraseCustomer", "POST /v1/customers/{id}/erase", write, s.edits,
		"Clear a customer's details for good"}, (*call).eraseCustomer)
	add(s, api, route{"getCustomerEntitlements", "GET /v1/customers/{id}/entitlements", read, s.lookups,
		"Ask whether any of a customer's subscriptions is to be served"}, (*call).getCustomerEntitlements)
	add(s, api, route{"createLink", "POST /v1/customers/{id}/link", write, s.reads,
		"Sign a link to a customer's page"}, (*call).createLink)
}
