package document

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// item is a line with the figures that every format derives from it.
type item struct {
	name     string
	days     days
	quantity money.Decimal // negative where a priced line gives credit
	unit     money.Decimal // in major units, as it was agreed; empty if the line has only an amount
	flat     money.Decimal // likewise
	amount   money.Minor   // as on the line, so with the tax if that is included
	net      money.Minor
}

// days are the first and the last day of a supply. The zero days are none.
type days struct{ first, last calendar.Date }

// items has one item for each line. A document without lines gets one of zero, since EN 16931 demands a line.
func (d *Document) items() []item {
	if len(d.Lines) == 0 {
		return []item{{name: "No charges", quantity: "1"}}
	}
	items := make([]item, len(d.Lines))
	for i, net := range d.netAmounts() {
		items[i] = itemOf(&d.Lines[i], d.Currency)
		items[i].net = net
	}
	return items
}

func itemOf(l *pricing.Line, currency money.Currency) item {
	it := item{
		name:     cmp.Or(l.Description, "Item"),
		quantity: cmp.Or(l.Quantity, "1"),
		unit:     l.UnitAmount,
		flat:     l.FlatAmount,
		amount:   l.Amount,
	}
	if it.unit == "" && l.UnitPrice != 0 {
		it.unit = money.DecimalOf(major(l.UnitPrice, currency))
	}
	if l.From != 0 {
		it.days = days{l.From, max(l.From, l.To-1)}
	}
	if it.amount < 0 && it.listAmount().Sign() > 0 {
		it.quantity = negated(it.quantity)
		it.flat = negated(it.flat)
	}
	return it
}

// listAmount is what the quantity and the prices come to, in major units, before any proration and rounding.
func (it *item) listAmount() *big.Rat {
	exact := it.unit.Rat()
	exact.Mul(exact, it.quantity.Rat())
	return exact.Add(exact, it.flat.Rat())
}

// includesTax reports whether the amounts of the lines have tax in them.
func (d *Document) includesTax() bool { return !d.TaxOnTop && !d.TaxPercent.IsZero() }

// withoutTax takes the tax out of an amount that includes it.
func (d *Document) withoutTax(gross *big.Rat) *big.Rat {
	factor := d.TaxPercent.Rat()
	factor.Quo(factor, big.NewRat(100, 1))
	factor.Add(factor, big.NewRat(1, 1))
	return factor.Quo(gross, factor)
}

// netAmounts are the amounts of the lines without tax. They add up to exactly Net.
//
// Where tax is included, each line is rounded on its own, and what is then missing or too much goes to the lines with
// the largest remainders. Scaling by Net ÷ Total instead would go far wrong where charges and credits nearly cancel.
func (d *Document) netAmounts() []money.Minor {
	nets := make([]money.Minor, len(d.Lines))
	remainders := make([]*big.Rat, len(d.Lines))
	missing := d.Net()
	for i := range d.Lines {
		nets[i] = d.Lines[i].Amount
		if d.includesTax() {
			exact := d.withoutTax(big.NewRat(int64(nets[i]), 1))
			nets[i] = d.Currency.Round(exact)
			remainders[i] = exact.Sub(exact, big.NewRat(int64(nets[i]), 1))
		}
		missing -= nets[i]
	}
	if missing == 0 {
		return nets
	}

	takers := d.linesWithAmounts()
	direction := cmp.Compare(missing, 0)
	slices.SortStableFunc(takers, func(a, b int) int { return direction * remainders[b].Cmp(remainders[a]) })
	step := d.Currency.Step() * money.Minor(direction)
	for _, i := range takers {
		if missing/step > 0 {
			nets[i] += step
			missing -= step
		}
	}
	nets[takers[0]] += missing // a credit note's tax is rounded with those before it, and can leave a step more
	return nets
}

// linesWithAmounts lists the lines that are not free, so that a free one stays so. If all are, it lists the first.
func (d *Document) linesWithAmounts() (indexes []int) {
	for i := range d.Lines {
		if d.Lines[i].Amount != 0 {
			indexes = append(indexes, i)
		}
	}
	if len(indexes) == 0 {
		return []int{0}
	}
	return indexes
}

// supply spans the days of all the items. An invoice whose items have none is for its day of issue.
func (d *Document) supply(items []item) (all days) {
	for i := range items {
		if some := items[i].days; some.first != 0 {
			all.first = min(cmp.Or(all.first, some.first), some.first)
			all.last = max(all.last, some.last)
		}
	}
	if all.first == 0 && d.Corrects == nil {
		return days{d.IssuedOn, d.IssuedOn}
	}
	return all
}

// major is an amount in major units.
func major(amount money.Minor, currency money.Currency) *big.Rat {
	perMajor := currency.Exact("1")
	return perMajor.Quo(big.NewRat(int64(amount), 1), perMajor)
}

func negated(number money.Decimal) money.Decimal {
	if number.IsZero() {
		return number
	}
	return money.Decimal("0").Minus(number)
}

func magnitude(number money.Decimal) money.Decimal {
	if number.IsNegative() {
		return negated(number)
	}
	return number
}

func decimalsOf(number money.Decimal) int {
	_, fraction, _ := strings.Cut(string(number), ".")
	return len(fraction)
}
