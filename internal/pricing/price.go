package pricing

import (
	"cmp"
	"fmt"
	"math/big"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Model is how a quantity comes to an amount.
type Model string

// The models.
const (
	PerUnit   Model = "per_unit"
	Graduated Model = "graduated" // each unit costs what its own tier says
	Volume    Model = "volume"    // every unit costs what the tier of the whole quantity says
	Package   Model = "package"   // a package that is begun is paid whole
)

// Aggregate is how the events of a window come to a quantity.
type Aggregate string

// The aggregates.
const (
	SumOf   Aggregate = "sum"
	CountOf Aggregate = "count"
	MaxOf   Aggregate = "max"
	LastOf  Aggregate = "last" // of events at the same instant, the largest
)

// Price is an entry of the price list. One without a meter is billed in advance, for an item's quantity.
// A metered one is billed in arrears, for what was used. Amounts are in major units.
type Price struct {
	ID            string            `json:"id"`
	Name          string            `json:"name"`
	Currency      money.Currency    `json:"currency"`
	Interval      calendar.Interval `json:"interval"`
	IntervalCount int               `json:"interval_count"`
	Meter         string            `json:"meter,omitempty"`
	Aggregate     Aggregate         `json:"aggregate,omitempty"`
	Model         Model             `json:"model"`
	UnitAmount    money.Decimal     `json:"unit_amount,omitempty"` // of a unit, or of a package
	Tiers         []Tier            `json:"tiers,omitempty"`
	PackageSize   int64             `json:"package_size,omitempty"`
	FreeUnits     int64             `json:"free_units,omitempty"`
}

// Tier is the units above the tier before it, up to and including UpTo. The last has no UpTo.
type Tier struct {
	UpTo       int64         `json:"up_to,omitempty"`
	UnitAmount money.Decimal `json:"unit_amount,omitempty"`
	FlatAmount money.Decimal `json:"flat_amount,omitempty"`
}

// IsMetered reports whether the price is for usage.
func (p *Price) IsMetered() bool { return p.Meter != "" }

// Lines prices a quantity whole, with a line for each tier that it reaches. They have no days yet.
func (p *Price) Lines(quantity money.Decimal) []Line {
	return p.linesOfPart(quantity, 1, 1)
}

// linesOfPart prices a quantity for a part of the price's interval. Each line is rounded once.
func (p *Price) linesOfPart(quantity money.Decimal, part, whole int64) []Line {
	lines := p.divide(quantity)
	for i := range lines {
		l := &lines[i]
		l.Amount = p.Currency.Cost(l.UnitAmount, l.Quantity, l.FlatAmount, part, whole)
		l.Kind = PriceLine
		l.PriceID = p.ID
	}
	return lines
}

// divide says how many units cost how much each.
func (p *Price) divide(quantity money.Decimal) []Line {
	switch p.Model {
	case Graduated:
		return p.graduate(quantity)
	case Volume:
		return []Line{p.tierLine(p.tierOf(quantity), quantity)}
	case Package:
		return []Line{p.packageLine(quantity)}
	default:
		return []Line{{Description: p.Name, Quantity: quantity, UnitAmount: p.UnitAmount}}
	}
}

// tierOf finds the tier that a quantity ends in. Zero is in the first.
func (p *Price) tierOf(quantity money.Decimal) int {
	last := len(p.Tiers) - 1
	for i, tier := range p.Tiers[:last] {
		if quantity.Compare(money.WholeDecimal(tier.UpTo)) <= 0 {
			return i
		}
	}
	return last
}

func (p *Price) graduate(quantity money.Decimal) (lines []Line) {
	reached := p.tierOf(quantity)
	var below int64
	for i, tier := range p.Tiers[:reached] {
		lines = append(lines, p.tierLine(i, money.WholeDecimal(tier.UpTo-below)))
		below = tier.UpTo
	}
	return append(lines, p.tierLine(reached, quantity.Minus(money.WholeDecimal(below))))
}

func (p *Price) tierLine(i int, units money.Decimal) Line {
	tier := p.Tiers[i]
	return Line{
		Description: p.Name + p.describeTier(i), Quantity: units,
		UnitAmount: cmp.Or(tier.UnitAmount, "0"), FlatAmount: tier.FlatAmount,
	}
}

func (p *Price) describeTier(i int) string {
	upTo := money.WholeDecimal(p.Tiers[i].UpTo).Grouped()
	if i == 0 && len(p.Tiers) == 1 {
		return ""
	}
	if i == 0 {
		return ", up to " + upTo
	}
	over := ", over " + money.WholeDecimal(p.Tiers[i-1].UpTo).Grouped()
	if i == len(p.Tiers)-1 {
		return over
	}
	return over + " and up to " + upTo
}

func (p *Price) packageLine(quantity money.Decimal) Line {
	packages := quantity.Minus(money.WholeDecimal(p.FreeUnits)).Rat()
	packages.Quo(packages, big.NewRat(p.PackageSize, 1))
	begun := new(big.Int)
	if packages.Sign() > 0 {
		// Rounding up is rounding the negative down, which Div does.
		begun.Neg(begun.Div(new(big.Int).Neg(packages.Num()), packages.Denom()))
	}
	description := fmt.Sprintf("%s: %s, in packages of %s",
		p.Name, quantity.Grouped(), money.WholeDecimal(p.PackageSize).Grouped())
	if p.FreeUnits > 0 {
		description += " after " + money.WholeDecimal(p.FreeUnits).Grouped() + " free"
	}
	return Line{Description: description, Quantity: money.Decimal(begun.String()), UnitAmount: p.UnitAmount}
}
