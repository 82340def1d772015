package stripesim

import (
	"fmt"
	"strings"
)

const defaultMethodPrefix = "pm_default_"

// Customer is what Stripe knows of a customer. The zero Customer exists and has
// no way to pay.
type Customer struct {
	DefaultMethod string // invoice_settings.default_payment_method
	DefaultSource string
	Deleted       bool // a read shows it as deleted, and payments are refused
}

// SetCustomer creates or replaces a customer.
func (s *Sim) SetCustomer(id string, c Customer) {
	s.lock()
	defer s.mu.Unlock()
	s.customers[id] = c
	if c.Deleted {
		s.cancelSubscriptionsOf(id)
	}
}

// DeleteCustomer deletes a customer and cancels its subscriptions. Its past payments stay.
func (s *Sim) DeleteCustomer(id string) { s.SetCustomer(id, Customer{Deleted: true}) }

func (s *Sim) customer(id string) (c Customer, exists bool) {
	if c, set := s.customers[id]; set {
		return c, true
	}
	rest, wellFormed := strings.CutPrefix(id, "cus_")
	switch words := strings.ToLower(rest); {
	case !wellFormed || s.config.OnlyKnownCustomers || strings.Contains(words, "missing"):
		return Customer{}, false
	case strings.Contains(words, "nomethod"):
		return Customer{}, true
	}
	return Customer{DefaultMethod: defaultMethodPrefix + rest}, true
}

// checkCustomer allows an intent without a customer, as Stripe does.
func (s *Sim) checkCustomer(id string) *apiError {
	if c, exists := s.customer(id); id != "" && (!exists || c.Deleted) {
		return noSuch("customer", "customer", id)
	}
	return nil
}

func (s *Sim) readCustomer(c *call) result {
	if _, exists := s.customer(c.id); !exists {
		return notFound("customer", c.id)
	}
	return s.rendered(c, s.payerOrBlank(c.id))
}

func (s *Sim) readAccount(*call) result {
	return ok(literal(fmt.Sprintf(`{
  "id": %s, "object": "account", "business_profile": {"name": "Simulated account"}, "charges_enabled": true,
  "capabilities": {
    "card_payments": "active", "sepa_debit_payments": "active", "us_bank_account_ach_payments": "active"
  },
  "country": "US", "default_currency": "usd", "details_submitted": true, "email": null, "payouts_enabled": true,
  "settings": {"dashboard": {"display_name": "Simulated account", "timezone": "Etc/UTC"}}, "type": "standard"
}`, text(s.config.Account))))
}
