package stripesim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// nullUnless is the formatted JSON if the field is set.
func nullUnless(set bool, format string, args ...any) string {
	if !set {
		return "null"
	}
	return fmt.Sprintf(format, args...)
}

// included is a field, with its comma, that is absent unless it is expanded.
func included(v view, field string, value func(inner view) string) string {
	inner, expanded := v.into(field)
	if !expanded {
		return ""
	}
	return `"` + field + `": ` + value(inner) + ","
}

func array[T any](all []T, element func(T) string) string {
	elements := make([]string, len(all))
	for i, o := range all {
		elements[i] = element(o)
	}
	return "[" + strings.Join(elements, ", ") + "]"
}

// embeddedList is the first page of a list that is a field of another object.
func embeddedList[T any](v view, all []T, url string, element func(T, view) string) string {
	inner, _ := v.into("data")
	data := array(all[:min(len(all), defaultPageSize)], func(o T) string { return element(o, inner) })
	return fmt.Sprintf(`{"object": "list", "data": %s, "has_more": %t, "total_count": %d, "url": %s}`,
		data, len(all) > defaultPageSize, len(all), text(url))
}

// amountFields is an amount as an integer, which is null for a fraction, and as a decimal.
func amountFields(name, amount string) string {
	whole := "null"
	if exact := decimal(amount); amount != "" && exact.IsInt() {
		whole = exact.RatString()
	}
	return fmt.Sprintf(`"%[1]s": %[2]s, "%[1]s_decimal": %[3]s`, name, whole, text(amount))
}

func (p *Price) render(b []byte, v view) []byte {
	scheme, mode, usage, rounding, tiers := "per_unit", "", "licensed", "up", ""
	if len(p.Tiers) > 0 {
		scheme, mode = "tiered", "graduated"
		tiers = included(v, "tiers", func(view) string { return array(p.Tiers, Tier.json) })
	}
	if p.Volume {
		mode = "volume"
	}
	if p.Metered {
		usage = "metered"
	}
	if p.RoundDown {
		rounding = "down"
	}
	return fmt.Appendf(b, `{
  "id": %s, "object": "price", "active": true, "billing_scheme": "%s", "created": 1700000000, "currency": "%s", %s
  "custom_unit_amount": null, "livemode": %t, "lookup_key": null, "metadata": {}, "nickname": %s, "product": %s,
  "recurring": {"aggregate_usage": %s, "interval": "%s", "interval_count": %d, "meter": %s,
    "trial_period_days": null, "usage_type": "%s"},
  "tax_behavior": "unspecified", %s "tiers_mode": %s, "type": "recurring", %s,
  "transform_quantity": %s
}`, text(p.ID), scheme, p.Currency, included(v, "currency_options", p.currencyOptions),
		v.live, text(p.Nickname), link(v, "product", productObject{p.Product, p.ProductName}),
		text(p.AggregateUsage), p.Interval, p.IntervalCount, text(p.Meter), usage,
		tiers, text(mode), amountFields("unit_amount", p.UnitAmount),
		nullUnless(p.DivideBy > 0, `{"divide_by": %d, "round": "%s"}`, p.DivideBy, rounding))
}

func (p *Price) currencyOptions(view) string {
	amounts := map[string]string{p.Currency: p.UnitAmount}
	maps.Copy(amounts, p.CurrencyOptions)
	var options []string
	for _, currency := range slices.Sorted(maps.Keys(amounts)) {
		options = append(options, fmt.Sprintf(`%s: {"custom_unit_amount": null, "tax_behavior": "unspecified", %s}`,
			text(currency), amountFields("unit_amount", amounts[currency])))
	}
	return "{" + strings.Join(options, ", ") + "}"
}

func (t Tier) json() string {
	return fmt.Sprintf(`{%s, %s, "up_to": %s}`, amountFields("flat_amount", t.FlatAmount),
		amountFields("unit_amount", t.UnitAmount), nullUnless(t.UpTo > 0, "%d", t.UpTo))
}

type productObject struct{ productID, name string }

func (p productObject) id() string { return p.productID }

func (p productObject) render(b []byte, v view) []byte {
	return fmt.Appendf(b, `{
  "id": %s, "object": "product", "active": true, "created": 1700000000, "description": null, "features": [],
  "images": [], "livemode": %t, "metadata": {}, "name": %s, "type": "service", "updated": 1700000000
}`, text(p.productID), v.live, text(p.name))
}

func (c *Coupon) render(b []byte, v view) []byte {
	appliesTo := included(v, "applies_to", func(view) string {
		return nullUnless(len(c.AppliesTo) > 0, `{"products": %s}`, array(c.AppliesTo, text))
	})
	return fmt.Appendf(b, `{
  "id": %s, "object": "coupon", "amount_off": %s, %s "created": 1700000000, "currency": %s,
  "duration": "%s", "duration_in_months": %s, "livemode": %t, "max_redemptions": null, "metadata": {},
  "name": %s, "percent_off": %s, "redeem_by": null, "times_redeemed": 0, "valid": true
}`, text(c.ID), nullUnless(c.AmountOff > 0, "%d", c.AmountOff), appliesTo, text(c.Currency),
		c.Duration, nullUnless(c.Months > 0, "%d", c.Months), v.live, text(c.Name), cmp.Or(c.PercentOff, "null"))
}

func (r *taxRate) id() string { return r.ID }

func (r *taxRate) render(b []byte, v view) []byte {
	return fmt.Appendf(b, `{
  "id": %s, "object": "tax_rate", "active": %t, "country": %s, "created": %d, "description": null,
  "display_name": %s, "effective_percentage": null, "inclusive": %t, "jurisdiction": null, "jurisdiction_level": null,
  "livemode": %t, "metadata": {}, "percentage": %s, "state": %s, "tax_type": null
}`, text(r.ID), !r.Archived, text(r.Country), r.created, text(r.DisplayName), r.Inclusive,
		v.live, r.Percentage, text(r.State))
}

func taxRatesJSON(v view, rates []*taxRate) string {
	return array(rates, func(r *taxRate) string { return string(r.render(nil, v)) })
}

func (d *discount) id() string { return d.name }

func (d *discount) render(b []byte, v view) []byte {
	if d == nil {
		return append(b, "null"...)
	}
	coupon, _ := v.into("coupon")
	return fmt.Appendf(b, `{
  "id": %s, "object": "discount", "checkout_session": null, "coupon": %s, "customer": %s, "end": %s,
  "invoice": null, "invoice_item": null, "promotion_code": null, "start": %d, "subscription": %s
}`, text(d.name), d.coupon.render(nil, coupon), text(d.customer), timestamp(d.end), d.start, text(d.subscription))
}

// discountField is the whole discount, as the field "discount" always is.
func discountField(v view, d *discount) []byte {
	inner, _ := v.into("discount")
	return d.render(nil, inner)
}

// discountsField is the same in the newer field "discounts", which has IDs unless it is expanded.
func discountsField(v view, d *discount) string {
	if d == nil {
		return "[]"
	}
	return "[" + link(v, "discounts", d) + "]"
}

func (p *payer) id() string { return p.customerID }

func (p *payer) render(b []byte, v view) []byte {
	customer, _ := p.sim.customer(p.customerID)
	if customer.Deleted {
		return fmt.Appendf(b, `{"id": %s, "object": "customer", "deleted": true}`, text(p.customerID))
	}
	settings, _ := v.into("invoice_settings")
	return fmt.Appendf(b, `{
  "id": %s, "object": "customer", "address": %s, "balance": %d, "created": 1700000000, "currency": null,
  "default_source": %s, "delinquent": false, "description": null, "discount": %s, "email": %s,
  "invoice_prefix": "SIM00000",
  "invoice_settings": {"custom_fields": null, "default_payment_method": %s, "footer": null, "rendering_options": null},
  "livemode": %t, "metadata": {}, "name": %s, "next_invoice_sequence": 1, "phone": null, "preferred_locales": [],
  "shipping": null, "tax_exempt": "%s", %s "test_clock": null
}`, text(p.customerID), p.Address.json(), p.Balance,
		text(customer.DefaultSource), discountField(v, p.discount.unexpired(v.now)), text(p.Email),
		p.methodLink(settings, customer.DefaultMethod), v.live, text(p.Name),
		cmp.Or(p.TaxExempt, "none"), included(v, "tax_ids", p.taxIDsJSON))
}

func (p *payer) methodLink(v view, id string) string {
	var method methodObject
	if id != "" {
		m := p.sim.method(id)
		method = methodObject{id, p.customerID, m.Type, m.Last4}
	}
	return link(v, "default_payment_method", method)
}

func (p *payer) taxIDsJSON(v view) string {
	return embeddedList(v, p.TaxIDs, "/v1/customers/"+p.customerID+"/tax_ids", func(t TaxID, v view) string {
		return fmt.Sprintf(`{"id": %s, "object": "tax_id", "country": %s, "created": 1700000000, "customer": %s,
  "livemode": %t, "type": %s, "value": %s, "verification": null}`,
			text("txi_"+p.customerID+"_"+strconv.Itoa(slices.Index(p.TaxIDs, t))), text(p.Address.Country),
			text(p.customerID), v.live, text(t.Type), text(t.Value))
	})
}

func (a Address) json() string {
	return nullUnless(a != Address{},
		`{"city": %s, "country": %s, "line1": %s, "line2": %s, "postal_code": %s, "state": %s}`,
		text(a.City), text(a.Country), text(a.Line1), text(a.Line2), text(a.PostalCode), text(a.State))
}

func (sub *subscription) collectionMethod() string {
	if sub.terms.SendInvoice {
		return "send_invoice"
	}
	return "charge_automatically"
}

func (sub *subscription) render(b []byte, v view) []byte {
	t := sub.terms
	d := sub.discount.unexpired(v.now)
	items, _ := v.into("items")
	return fmt.Appendf(b, `{
  "id": %s, "object": "subscription", "application": null, "application_fee_percent": %s,
  "automatic_tax": {"enabled": %t, "liability": null}, "billing_cycle_anchor": %d,
  "billing_cycle_anchor_config": %s,
  "billing_thresholds": %s,
  "cancel_at": %s, "cancel_at_period_end": %t, "canceled_at": %s,
  "cancellation_details": {"comment": %s, "feedback": null, "reason": %s},
  "collection_method": "%s", "created": %d, "currency": "%s", "current_period_end": %d, "current_period_start": %d,
  "customer": %s, "days_until_due": %s,
  "default_payment_method": %s, "default_source": %s, "default_tax_rates": %s,
  "description": null, "discount": %s, "discounts": %s, "ended_at": %s,
  "items": %s,
  "latest_invoice": %s, "livemode": %t, "metadata": %s, "on_behalf_of": %s,
  "pause_collection": %s, "pending_invoice_item_interval": null, "pending_setup_intent": null,
  "pending_update": %s,
  "schedule": %s, "start_date": %d, "status": "%s", "test_clock": %s,
  "transfer_data": %s,
  "trial_end": %s, "trial_settings": {"end_behavior": {"missing_payment_method": "%s"}}, "trial_start": %s
}`, text(t.ID), cmp.Or(t.ApplicationFeePercent, "null"),
		t.AutomaticTax, sub.anchor,
		nullUnless(t.AnchorDay > 0,
			`{"day_of_month": %d, "hour": null, "minute": null, "month": null, "second": null}`, t.AnchorDay),
		nullUnless(t.AmountThreshold > 0, `{"amount_gte": %d, "reset_billing_cycle_anchor": false}`, t.AmountThreshold),
		timestamp(sub.cancelAt), sub.atPeriodEnd, timestamp(sub.canceledAt),
		text(sub.comment), nullUnless(sub.canceledAt != 0, `"cancellation_requested"`),
		sub.collectionMethod(), sub.created, sub.currency, sub.periodEnd, sub.periodStart,
		link(v, "customer", sub.payer), nullUnless(t.SendInvoice, "%d", t.DaysUntilDue),
		sub.payer.methodLink(v, sub.method), text(t.DefaultSource), taxRatesJSON(v, sub.rates),
		discountField(v, d), discountsField(v, d), timestamp(sub.endedAt),
		embeddedList(items, sub.items, "/v1/subscription_items?subscription="+t.ID, sub.itemJSON),
		link(v, "latest_invoice", sub.latest), v.live, sub.metadata, text(t.OnBehalfOf),
		nullUnless(t.PauseCollection != "", `{"behavior": "%s", "resumes_at": null}`, t.PauseCollection),
		nullUnless(t.PendingUpdate, `{"billing_cycle_anchor": null, "expires_at": %d, "subscription_items": null,
    "trial_end": null, "trial_from_plan": null}`, sub.periodEnd),
		text(t.Schedule), sub.created, sub.status, text(t.TestClock),
		nullUnless(t.TransferTo != "", `{"amount_percent": null, "destination": %s}`, text(t.TransferTo)),
		timestamp(sub.trialEnd), t.TrialWithoutMethod, nullUnless(sub.trialEnd != 0, "%d", sub.created))
}

func (sub *subscription) itemJSON(it item, v view) string {
	var quantity string
	if !it.price.Metered {
		quantity = fmt.Sprintf(`"quantity": %d,`, it.quantity)
	}
	return fmt.Sprintf(`{
  "id": %s, "object": "subscription_item", "billing_thresholds": %s, "created": %d,
  "discounts": %s, "metadata": {}, "price": %s, %s
  "subscription": %s, "tax_rates": %s
}`, text(it.name), nullUnless(it.threshold > 0, `{"usage_gte": %d}`, it.threshold), sub.created,
		discountsField(v, it.discount.unexpired(v.now)), priceField(v, it.price), quantity,
		text(sub.id()), taxRatesJSON(v, it.rates))
}

func priceField(v view, p *Price) []byte {
	inner, _ := v.into("price")
	return p.render(nil, inner)
}
