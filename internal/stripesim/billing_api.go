package stripesim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const commentParam = "cancellation_details[comment]"

var (
	updateSubscriptionParams = []string{
		"cancel_at_period_end", "cancel_at", "metadata", "metadata[]", commentParam, "proration_behavior",
	}
	upcomingParams = []string{
		"subscription", "customer",
		"subscription_cancel_at_period_end", "subscription_cancel_at", "subscription_proration_behavior",
	}
	upcomingLinesParams = slices.Concat(upcomingParams, []string{"limit", "starting_after", "ending_before"})
)

// atOnce renders a handler's answer as soon as it has run. A reply is otherwise rendered as it leaves, and would
// show what the after hook has done since.
func atOnce(handle func(*Sim, *call) result) func(*Sim, *call) result {
	return func(s *Sim, c *call) result {
		reply := handle(s, c)
		if reply.status != http.StatusOK {
			return reply
		}
		return s.rendered(c, reply.body)
	}
}

func (s *Sim) rendered(c *call, body renderer) result {
	v := c.view()
	v.now = s.now.Unix()
	return ok(literal(body.render(nil, v)))
}

// checkChoice allows a parameter to be absent, or to have one of the values.
func (c *call) checkChoice(name string, values ...string) *apiError {
	if c.Params.Has(name) && !slices.Contains(values, c.Params.Get(name)) {
		return invalid("", name, "Invalid %s: must be one of %s", name, strings.Join(values, ", "))
	}
	return nil
}

func (s *Sim) readPrice(c *call) result {
	if p := s.billing.prices[c.id]; p != nil {
		return ok(p)
	}
	return notFound("price", c.id)
}

func (s *Sim) readCoupon(c *call) result {
	if coupon := s.billing.coupons[c.id]; coupon != nil {
		return ok(coupon)
	}
	return notFound("coupon", c.id)
}

func (s *Sim) readTaxRate(c *call) result { return read(c, &s.billing.taxRates, "tax rate") }
func (s *Sim) readInvoice(c *call) result { return read(c, &s.billing.invoices, "invoice") }
func (s *Sim) readSubscription(c *call) result {
	return read(c, &s.billing.subscriptions, "subscription")
}

func (s *Sim) listTaxRates(c *call) result {
	if e := cmp.Or(c.checkChoice("active", "true", "false"), c.checkChoice("inclusive", "true", "false")); e != nil {
		return e.result()
	}
	return list(c, &s.billing.taxRates, &s.billing.taxRates.timeline, func(r *taxRate) bool {
		return c.matches("active", strconv.FormatBool(!r.Archived)) &&
			c.matches("inclusive", strconv.FormatBool(r.Inclusive))
	})
}

func (s *Sim) listSubscriptions(c *call) result {
	if e := c.checkChoice("status", "active", "all", "canceled", "ended", "incomplete", "incomplete_expired",
		"past_due", "paused", "trialing", "unpaid"); e != nil {
		return e.result()
	}
	customer, price, status := c.Params.Get("customer"), c.Params.Get("price"), c.Params.Get("status")
	if price != "" && s.billing.prices[price] == nil {
		return noSuch("price", "price", price).result()
	}
	if _, exists := s.customer(customer); customer != "" && !exists {
		return noSuch("customer", "customer", customer).result()
	}
	from := &s.billing.subscriptions.timeline
	if customer != "" {
		from = &s.payerOrBlank(customer).subscriptions
	}
	return list(c, &s.billing.subscriptions, from, func(sub *subscription) bool {
		// Stripe lists a subscription on a test clock only under its customer.
		listed := customer != "" || sub.terms.TestClock == ""
		return listed && sub.matchesStatus(status) && (price == "" || sub.itemWith(price) >= 0)
	})
}

func (sub *subscription) matchesStatus(filter string) bool {
	switch filter {
	case "all":
		return true
	case "":
		return sub.status != SubscriptionCanceled
	case "ended":
		return sub.ended()
	}
	return string(sub.status) == filter
}

func (s *Sim) updateSubscription(c *call) result {
	sub, found := s.billing.subscriptions.find(c.id)
	if !found {
		return notFound("subscription", c.id)
	}
	cancel, e := s.parseCancellation(c, "", sub)
	merged := c.mergeMetadata(sub.metadata)
	e = cmp.Or(e, checkMetadata(merged), checkLength(commentParam, c.Params.Get(commentParam), 5000))
	if e != nil {
		return e.result()
	}
	var issued *invoice
	after := s.change(sub, c, func() {
		sub.metadata = encodeMetadata(merged)
		if c.Params.Has(commentParam) {
			sub.comment = c.param(commentParam)
		}
		if cancel == nil {
			return
		}
		prorations := sub.setCancellation(*cancel, s.now.Unix())
		behavior := c.Params.Get("proration_behavior")
		if behavior != "none" {
			sub.postpone(prorations)
		}
		if behavior == "always_invoice" && len(prorations) > 0 {
			issued = s.invoicePendingItems(sub)
		}
	})
	if issued != nil {
		s.collect(issued)
		return s.rendered(c, sub)
	}
	if len(c.list("expand")) > 0 {
		return s.rendered(c, after)
	}
	return ok(after) // stored under its key, the copy takes far less than its JSON
}

func (c *call) mergeMetadata(present metadata) map[string]string {
	merged := present.decode()
	maps.DeleteFunc(merged, func(key, _ string) bool {
		return c.Params.Has("metadata") || c.Params.Has("metadata["+key+"]")
	})
	maps.Copy(merged, c.metadata())
	return merged
}

// parseCancellation reads what an update asks, or a preview, whose parameters have a prefix. It is nil if the
// cancellation is to stay as it is.
func (s *Sim) parseCancellation(c *call, prefix string, sub *subscription) (*cancelRequest, *apiError) {
	flag, date, proration := prefix+"cancel_at_period_end", prefix+"cancel_at", prefix+"proration_behavior"
	asked := c.Params.Has(flag) || c.Params.Has(date)
	e := cmp.Or(c.checkChoice(flag, "true", "false"),
		c.checkChoice(proration, "always_invoice", "create_prorations", "none"))
	switch {
	case e != nil:
		return nil, e
	case sub.ended() && (asked || c.Params.Has(proration)):
		return nil, invalid("", "", "A canceled subscription can only update its cancellation_details and metadata.")
	case !asked:
		return nil, nil
	case c.Params.Has(flag) && c.Params.Has(date):
		return nil, invalid("", "", "Received both %s and %s parameters. Please pass in only one.", flag, date)
	case sub.terms.Schedule != "" && c.Method == http.MethodPost:
		return nil, invalid("", "", "The subscription is managed by the subscription schedule `%s`, "+
			"and updating any cancellation behavior directly is not allowed.", sub.terms.Schedule)
	case c.Params.Get(date) == "":
		return &cancelRequest{atPeriodEnd: c.Params.Get(flag) == "true"}, nil
	}
	at, err := strconv.ParseInt(c.Params.Get(date), 10, 64)
	if err != nil || at <= s.now.Unix() {
		return nil, invalid("", date, "Invalid timestamp: must be an integer Unix timestamp in the future.")
	}
	return &cancelRequest{at: at}, nil
}

func (s *Sim) listInvoices(c *call) result {
	if e := c.checkChoice("status", "draft", "open", "paid", "uncollectible", "void"); e != nil {
		return e.result()
	}
	from := &s.billing.invoices.timeline
	if id := c.Params.Get("subscription"); id != "" {
		sub, found := s.billing.subscriptions.find(id)
		if !found {
			return noSuch("subscription", "subscription", id).result()
		}
		from = sub.invoices
	}
	return list(c, &s.billing.invoices, from, func(inv *invoice) bool {
		return c.matches("status", inv.status) && c.matches("customer", inv.sub.payer.customerID)
	})
}

func (s *Sim) readUpcoming(c *call) result {
	inv, e := s.preview(c)
	if e != nil {
		return e.result()
	}
	return ok(inv)
}

func (s *Sim) listUpcomingLines(c *call) result {
	inv, e := s.preview(c)
	if e != nil {
		return e.result()
	}
	var lines named[*line]
	for _, l := range inv.lines {
		lines.add(l)
	}
	return list(c, &lines, &lines.timeline, nil)
}

func (s *Sim) preview(c *call) (*invoice, *apiError) {
	id := c.Params.Get("subscription")
	sub, found := s.billing.subscriptions.find(id)
	switch {
	case id == "":
		return nil, invalid("parameter_missing", "subscription", "The simulator previews only a given subscription.")
	case !found || !c.matches("customer", sub.payer.customerID):
		return nil, noSuch("subscription", "subscription", id).withStatus(http.StatusNotFound)
	}
	none := invalid("invoice_upcoming_none", "", "No upcoming invoices for customer: %s", sub.payer.customerID).
		withStatus(http.StatusNotFound)
	if sub.ended() {
		return nil, none
	}
	cancel, e := s.parseCancellation(c, "subscription_", sub)
	if e != nil {
		return nil, e
	}
	changed := *sub
	var prorations []line
	if cancel != nil {
		prorations = changed.setCancellation(*cancel, s.now.Unix())
	}
	if c.Params.Get("subscription_proration_behavior") == "none" {
		prorations = nil
	}
	inv := s.upcoming(&changed, prorations)
	if inv == nil {
		return nil, none
	}
	inv.reason = "upcoming"
	return inv, nil
}
