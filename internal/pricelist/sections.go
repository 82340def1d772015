package pricelist

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"

	"biller/internal/pricing"
)

// readSections reads the top of the file. Each section has a line here, and a function that names its fields.
func (r *reader) readSections(root *yaml.Node) {
	top := r.newEntry("", root.Line)
	if root.Kind == yaml.MappingNode && len(root.Content) == 0 {
		top.refuse(root.Line, "", isEmpty)
	}
	top.readMapping(root, "", fields{
		"prices":         section("price", &r.Prices, readPrice),
		"coupons":        section("coupon", &r.Coupons, readCoupon),
		"seller":         r.readSeller,
		"tax_rates":      section("tax_rate", &r.TaxRates, readTaxRate),
		"exchange_rates": section("exchange_rate", &r.ExchangeRates, readExchangeRate),
	})
	top.report()
}

// section reads a list of entries, and keeps those that are right.
func section[T any](kind string, into *[]T, read func(*entry, *yaml.Node) T) field {
	return list(func(item value) {
		e := item.entry.newEntry(kind, item.line)
		definition := read(e, item.Node)
		e.claimID()
		e.report()
		if len(e.problems) == 0 {
			*into = append(*into, definition)
		}
	})
}

func readPrice(e *entry, node *yaml.Node) pricing.Price {
	p := pricing.Price{IntervalCount: 1}
	isMapping := e.readMapping(node, "", fields{
		"id":             text(&e.id),
		"name":           text(&p.Name),
		"currency":       currency(&p.Currency),
		"interval":       text(&p.Interval),
		"interval_count": whole(&p.IntervalCount),
		"meter":          text(&p.Meter),
		"aggregate":      text(&p.Aggregate),
		"model":          text(&p.Model),
		"unit_amount":    decimal(&p.UnitAmount),
		"tiers":          list(func(item value) { p.Tiers = append(p.Tiers, readTier(item)) }),
		"package_size":   positive(&p.PackageSize, ""),
		"free_units":     whole(&p.FreeUnits),
	})
	p.ID = e.id
	p.Name = cmp.Or(p.Name, e.validID())
	if !e.has("tiers") && !e.has("package_size") {
		p.Model = cmp.Or(p.Model, pricing.PerUnit)
	}
	if p.IsMetered() {
		p.Aggregate = cmp.Or(p.Aggregate, pricing.SumOf)
	}
	if isMapping {
		e.judge(p.Problems())
	}
	return p
}

func readTier(item value) (t pricing.Tier) {
	item.entry.readMapping(item.Node, item.path, fields{
		"up_to":       upTo(&t.UpTo),
		"unit_amount": decimal(&t.UnitAmount),
		"flat_amount": decimal(&t.FlatAmount),
	})
	return t
}

// upTo takes "inf", as Stripe writes the last tier, for a bound that is left out.
func upTo(into *int64) field {
	return func(v value) error {
		if strings.EqualFold(strings.TrimPrefix(v.Value, "."), "inf") {
			return nil
		}
		return positive(into, ", or left out of the last tier")(v)
	}
}

func readCoupon(e *entry, node *yaml.Node) (c pricing.Coupon) {
	isMapping := e.readMapping(node, "", fields{
		"id":          text(&e.id),
		"name":        text(&c.Name),
		"amount_off":  decimal(&c.AmountOff),
		"percent_off": percent(&c.PercentOff),
		"currency":    currency(&c.Currency),
		"periods":     positive(&c.Periods, ", or left out for a coupon that is for good"),
	})
	c.ID = e.id
	c.Name = cmp.Or(c.Name, e.validID())
	if isMapping {
		e.judge(c.Problems())
	}
	return c
}

// claimID refuses an ID that an earlier entry of the section has.
func (e *entry) claimID() {
	name := entryName{e.kind, e.id}
	first := e.entries[name]
	switch {
	case e.id == "":
	case first != nil:
		field, reason := e.usedTwice(first)
		e.refuse(e.lineOf(field), field, reason)
	default:
		e.entries[name] = e
	}
}
