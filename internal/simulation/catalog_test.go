package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/lib/pq"
)

// This is the price list, and the model's own arithmetic for it. Quantities are in tenths of a unit.

var (
	models           = []string{"per_unit", "graduated", "volume", "package"}
	meters           = []string{"sum", "count", "max", "last"} // each is named for its aggregate
	listedCurrencies = []currency{{"usd", 100, 1, 50}, {"jpy", 1, 1, 50}}
)

// tier has its amounts in thousandths of a minor unit, so that most lines have to be rounded.
type tier struct{ upTo, unit, flat int64 }

var tiers = []tier{{4, 210_625, 100_000}, {12, 120_375, 0}, {0, 70_500, 55_500}}

const (
	unitAmount    = 133_125
	packageAmount = 420_500
	packageSize   = 3
	freeUnits     = 2
)

// price is for seats if it has no meter.
type price struct {
	meter, model, interval string
	currency               currency
}

func (p price) id() string {
	name := p.meter
	if name == "" {
		name = "seats"
	}
	return fmt.Sprintf("%s-%s-%s-%s", name, p.model, p.interval, p.currency.code)
}

// lines returns the exact amount of each line, in ten-thousandths of a minor unit.
func (p price) lines(tenths int64) (lines []int64) {
	switch p.model {
	case "per_unit":
		return []int64{tenths * unitAmount}
	case "package":
		begun := (max(0, tenths-10*freeUnits) + 10*packageSize - 1) / (10 * packageSize)
		return []int64{begun * 10 * packageAmount}
	}
	var below int64
	for _, t := range tiers {
		endsHere := t.upTo == 0 || tenths <= 10*t.upTo
		switch {
		case endsHere && p.model == "volume":
			return []int64{tenths*t.unit + 10*t.flat}
		case endsHere:
			return append(lines, (tenths-below)*t.unit+10*t.flat)
		}
		lines = append(lines, (10*t.upTo-below)*t.unit+10*t.flat)
		below = 10 * t.upTo
	}
	return lines
}

// cost is the price of a quantity for a part of the interval. Each line is rounded once.
func (p price) cost(tenths int64, part, whole day) (total int64) {
	for _, exact := range p.lines(tenths) {
		total += p.currency.round(big.NewRat(exact*int64(part), 10_000*int64(whole)))
	}
	return total
}

// mostUpTo is the most that a quantity or any smaller one costs. By volume, more can cost less.
func (p price) mostUpTo(tenths int64) int64 {
	most := p.cost(tenths, 1, 1)
	for _, t := range tiers {
		most = max(most, p.cost(min(tenths, 10*t.upTo), 1, 1))
	}
	return most
}

// decimal and withoutZeros write a definition as `biller apply` would store it.
func decimal(amount, per int64) string {
	exact := big.NewRat(amount, per)
	digits, _ := exact.FloatPrec()
	return exact.FloatString(digits)
}

func withoutZeros(fields map[string]any) map[string]any {
	maps.DeleteFunc(fields, func(_ string, value any) bool { return fmt.Sprint(value) == "0" })
	return fields
}

func (p price) definition() map[string]any {
	major := func(thousandths int64) string { return decimal(thousandths, 1000*p.currency.unit) }
	d := map[string]any{
		"id": p.id(), "name": p.id(), "currency": p.currency.code, "interval": p.interval, "interval_count": 1,
		"model": p.model,
	}
	if p.meter != "" {
		d["meter"] = p.meter
		d["aggregate"] = p.meter
	}
	switch p.model {
	case "per_unit":
		d["unit_amount"] = major(unitAmount)
	case "package":
		d["unit_amount"] = major(packageAmount)
		d["package_size"] = packageSize
		d["free_units"] = freeUnits
	default:
		var list []map[string]any
		for _, t := range tiers {
			list = append(list, withoutZeros(map[string]any{
				"up_to": t.upTo, "unit_amount": major(t.unit), "flat_amount": major(t.flat),
			}))
		}
		d["tiers"] = list
	}
	return d
}

// coupon is none if it is zero.
type coupon struct {
	amount  int64
	percent int64 // in hundredths
	periods int
}

// The largest amount is more than many periods cost, and so reaches their usage.
var coupons = []coupon{{amount: 3500, periods: 3}, {percent: 17_50}, {amount: 700}, {percent: 33_33, periods: 2}}

func (c coupon) id(in currency) string {
	if c == (coupon{}) {
		return ""
	}
	return fmt.Sprintf("off-%d-%d-%s", c.amount, c.percent, in.code)
}

func (c coupon) definition(in currency) map[string]any {
	d := withoutZeros(map[string]any{"id": c.id(in), "periods": c.periods})
	if c.amount == 0 {
		d["percent_off"] = json.Number(decimal(c.percent, 100))
		return d
	}
	d["amount_off"] = decimal(c.amount, in.unit)
	d["currency"] = in.code
	return d
}

func (s *simulation) publishPrices() {
	definitions := map[string][]string{}
	add := func(table string, definition map[string]any) {
		text, err := json.Marshal(definition)
		s.Must(err)
		definitions[table] = append(definitions[table], string(text))
	}
	for _, in := range listedCurrencies {
		for _, c := range coupons {
			add("coupons", c.definition(in))
		}
		for _, meter := range slices.Concat(meters, []string{""}) {
			for _, model := range models {
				for _, interval := range []string{"week", "month", "year"} {
					add("prices", price{meter, model, interval, in}.definition())
				}
			}
		}
	}
	for table, list := range definitions {
		s.Exec(`INSERT INTO `+table+` (id, definition) SELECT d ->> 'id', d FROM unnest($1::jsonb[]) d`, pq.Array(list))
	}
}
