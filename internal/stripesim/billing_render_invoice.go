package stripesim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"
)

func (inv *invoice) id() string { return inv.name }

func (inv *invoice) render(b []byte, v view) []byte {
	sub := inv.sub
	id, linesURL := `"id": `+text(inv.name)+",", "/v1/invoices/"+inv.name+"/lines"
	var paid, nextAttempt, dueDate int64
	var latest *charge
	if inv.name == "" {
		id, linesURL = "", "/v1/invoices/upcoming/lines?subscription="+sub.id()
	}
	if inv.status == "paid" {
		paid = inv.due
	}
	if inv.intent != nil {
		latest = inv.intent.now.charge
	}
	if created := timeOrZero(inv.created); sub.terms.SendInvoice {
		dueDate = created.AddDate(0, 0, sub.terms.DaysUntilDue).Unix()
	} else if inv.name == "" {
		nextAttempt = created.Add(time.Hour).Unix()
	}
	discounts, taxes := inv.totals()
	tax := sumOf(inv.lines, (*line).tax)
	lines, _ := v.into("lines")
	return fmt.Appendf(b, `{
  %s "object": "invoice", "amount_due": %d, "amount_paid": %d, "amount_remaining": %d, "amount_shipping": 0,
  "attempt_count": %d, "attempted": %t, "automatic_tax": {"enabled": %t, "liability": null, "status": null},
  "billing_reason": "%s", "charge": %s, "collection_method": "%s", "created": %d, "currency": "%s",
  "customer": %s, "default_tax_rates": %s, "discount": %s, "discounts": %s,
  "due_date": %s, "ending_balance": %s, "issuer": {"type": "self"},
  "lines": %s,
  "livemode": %t, "metadata": {}, "next_payment_attempt": %s, "paid": %t, "paid_out_of_band": false,
  "payment_intent": %s, "payment_settings": {}, "period_end": %d, "period_start": %d,
  "post_payment_credit_notes_amount": 0, "pre_payment_credit_notes_amount": 0, "starting_balance": %d,
  "status": "%s", "status_transitions": {}, "subscription": %s, "subtotal": %d, "tax": %s,
  "total": %d, "total_discount_amounts": %s, "total_excluding_tax": %d,
  "total_tax_amounts": %s
}`, id, inv.due, paid, inv.due-paid,
		latest.attempts(), inv.intent != nil || inv.status == "paid", sub.terms.AutomaticTax,
		inv.reason, link(v, "charge", latest), sub.collectionMethod(), inv.created, sub.currency,
		link(v, "customer", sub.payer), taxRatesJSON(v, sub.rates),
		discountField(v, inv.discount), discountsField(v, inv.discount),
		timestamp(dueDate), nullUnless(inv.status != "draft", "%d", inv.endingBalance),
		embeddedList(lines, inv.lines, linesURL, func(l *line, v view) string { return string(l.render(nil, v)) }),
		v.live, timestamp(nextAttempt), inv.status == "paid",
		link(v, "payment_intent", inv.intent), inv.periodEnd, inv.periodStart, inv.startingBalance,
		inv.status, link(v, "subscription", sub), inv.subtotal, nullUnless(len(taxes) > 0, "%d", tax),
		inv.total, discountAmountsJSON(v, "total_discount_amounts", discounts), inv.total-tax,
		taxAmountsJSON(v, "total_tax_amounts", taxes))
}

// totals adds up the lines by discount and by tax rate.
func (inv *invoice) totals() (discounts []discountAmount, taxes []taxAmount) {
	for _, l := range inv.lines {
		for _, d := range l.discounts {
			i := slices.IndexFunc(discounts, func(sum discountAmount) bool { return sum.discount == d.discount })
			if i < 0 {
				discounts = append(discounts, d)
				continue
			}
			discounts[i].amount += d.amount
		}
		for _, t := range l.taxes {
			i := slices.IndexFunc(taxes, func(sum taxAmount) bool { return sum.rate == t.rate })
			if i < 0 {
				taxes = append(taxes, t)
				continue
			}
			taxes[i].amount += t.amount
			taxes[i].taxable += t.taxable
		}
	}
	return discounts, taxes
}

func discountAmountsJSON(v view, field string, amounts []discountAmount) string {
	inner, _ := v.into(field)
	return array(amounts, func(d discountAmount) string {
		return fmt.Sprintf(`{"amount": %d, "discount": %s}`, d.amount, link(inner, "discount", d.discount))
	})
}

func taxAmountsJSON(v view, field string, amounts []taxAmount) string {
	inner, _ := v.into(field)
	return array(amounts, func(t taxAmount) string {
		return fmt.Sprintf(
			`{"amount": %d, "inclusive": %t, "tax_rate": %s, "taxability_reason": %s, "taxable_amount": %d}`,
			t.amount, t.rate.Inclusive, link(inner, "tax_rate", t.rate), text(t.exempt), t.taxable)
	})
}

func (l *line) id() string {
	return "il_" + cmp.Or(l.invoice.name, "tmp") + "_" + strconv.Itoa(int(l.row))
}

func (l *line) render(b []byte, v view) []byte {
	kind, price, owner := "subscription", []byte("null"), `"subscription": null`
	if l.invoiceItem {
		kind = "invoiceitem"
	}
	if l.item.price != nil {
		price = priceField(v, l.item.price)
		owner = fmt.Sprintf(`"subscription": %s, "subscription_item": %s`, text(l.invoice.sub.id()), text(l.item.name))
	}
	return fmt.Appendf(b, `{
  "id": %s, "object": "line_item", "amount": %d, "currency": "%s", "description": null,
  "discount_amounts": %s, "discountable": %t, "livemode": %t, "metadata": {},
  "period": {"end": %d, "start": %d}, "price": %s, "proration": %t, "quantity": %d, %s,
  "tax_amounts": %s, "tax_rates": %s, "type": "%s"
}`, text(l.id()), l.amount, l.invoice.sub.currency,
		discountAmountsJSON(v, "discount_amounts", l.discounts), l.discountable, v.live,
		l.end, l.start, price, l.proration, l.quantity, owner,
		taxAmountsJSON(v, "tax_amounts", l.taxes), taxRatesJSON(v, l.item.rates), kind)
}
