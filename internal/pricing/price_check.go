package pricing

import (
	"fmt"
	"regexp"
	"slices"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Limits of the price list.
const (
	MaxTiers      = 50
	MaxNameLength = 150 // which leaves room in a line's description for its tier and its days
)

// An ID of a price, a coupon or a meter goes into a list of items and into Stripe's metadata as it is.
var catalogID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// MustBeCatalogID says what IsCatalogID demands.
const MustBeCatalogID = "must be 1 to 64 letters, digits, dots, dashes and underscores, " +
	"and begin with a letter or digit"

// IsCatalogID reports whether text can name a price, a coupon or a meter.
func IsCatalogID(text string) bool { return catalogID.MatchString(text) }

// rule is something that must be true of a field.
type rule struct {
	holds          bool
	field, problem string
}

func firstBroken(rules ...rule) error {
	for _, r := range rules {
		if !r.holds {
			return &FieldError{r.field, r.problem}
		}
	}
	return nil
}

// allBroken returns the first rule that each field breaks.
func allBroken(rules ...rule) (problems []*FieldError) {
	for _, r := range rules {
		isOfField := func(e *FieldError) bool { return e.Column == r.field }
		if !r.holds && !slices.ContainsFunc(problems, isOfField) {
			problems = append(problems, &FieldError{r.field, r.problem})
		}
	}
	return problems
}

const (
	mustBeName     = "must be 1 to 150 characters, with no control character and no space at either end"
	mustBeCurrency = "must be the ISO 4217 code of a currency that Stripe takes"
	notNegative    = "must not be negative"
)

func isName(text string) bool {
	return text != "" && IsPlainText(text) && len([]rune(text)) <= MaxNameLength
}

func isCurrency(c money.Currency) bool {
	parsed, err := money.ParseCurrency(string(c))
	return err == nil && parsed == c
}

func isInterval(unit calendar.Interval) bool {
	return unit == calendar.Day || unit == calendar.Week || unit == calendar.Month || unit == calendar.Year
}

// Problems lists the fields that are wrong. A tier's is named as in "tiers[1].up_to".
func (p *Price) Problems() []*FieldError {
	aggregates := []Aggregate{SumOf, CountOf, MaxOf, LastOf}
	problems := allBroken(
		rule{IsCatalogID(p.ID), "id", MustBeCatalogID},
		rule{isName(p.Name), "name", mustBeName},
		rule{isCurrency(p.Currency), "currency", mustBeCurrency},
		rule{isInterval(p.Interval), "interval", "must be day, week, month or year"},
		rule{p.IntervalCount >= 1 && p.IntervalCount <= MaxIntervalCount,
			"interval_count", "must be between 1 and 1,000"},
		rule{!p.IsMetered() || IsCatalogID(p.Meter), "meter", MustBeCatalogID},
		rule{!p.IsMetered() || slices.Contains(aggregates, p.Aggregate),
			"aggregate", "must be sum, count, max or last"},
		rule{p.IsMetered() || p.Aggregate == "", "aggregate", "needs a meter"},
	)
	return slices.Concat(problems, p.modelProblems(), p.tierProblems())
}

func (p *Price) modelProblems() []*FieldError {
	isTiered := p.Model == Graduated || p.Model == Volume
	if !isTiered && p.Model != PerUnit && p.Model != Package {
		return []*FieldError{{"model", "must be per_unit, graduated, volume or package"}}
	}
	return allBroken(
		rule{isTiered || len(p.Tiers) == 0, "tiers", "are only for the models graduated and volume"},
		rule{isTiered || p.UnitAmount != "", "unit_amount", "is required"},
		rule{!isTiered || p.UnitAmount == "", "unit_amount", "belongs in each tier"},
		rule{!p.UnitAmount.IsNegative(), "unit_amount", notNegative},
		rule{!isTiered || len(p.Tiers) >= 1 && len(p.Tiers) <= MaxTiers, "tiers", "must list 1 to 50 tiers"},
		rule{p.Model != Package || p.PackageSize >= 1, "package_size", "must be 1 or more"},
		rule{p.Model == Package || p.PackageSize == 0, "package_size", "is only for the model package"},
		rule{p.Model == Package || p.FreeUnits == 0,
			"free_units", "is only for the model package: use a tier that costs 0"},
		rule{p.FreeUnits >= 0, "free_units", notNegative},
	)
}

func (p *Price) tierProblems() (problems []*FieldError) {
	var below int64
	for i, tier := range p.Tiers {
		isLast := i == len(p.Tiers)-1
		field := fmt.Sprintf("tiers[%d].", i)
		broken := allBroken(
			rule{isLast || tier.UpTo != 0, field + "up_to", "is required of every tier but the last"},
			rule{tier.UpTo == 0 || tier.UpTo > below, field + "up_to",
				fmt.Sprintf("must be more than %d: tiers go in ascending order", below)},
			rule{!isLast || tier.UpTo == 0,
				field + "up_to", "must be left out of the last tier, which takes all the rest"},
			rule{tier.UnitAmount != "" || tier.FlatAmount != "", field + "unit_amount", "or flat_amount is required"},
			rule{!tier.UnitAmount.IsNegative(), field + "unit_amount", notNegative},
			rule{!tier.FlatAmount.IsNegative(), field + "flat_amount", notNegative},
		)
		problems = append(problems, broken...)
		below = tier.UpTo
	}
	return problems
}

// Problems lists the fields that are wrong.
func (c *Coupon) Problems() []*FieldError {
	isAmount := c.AmountOff != ""
	_, amountErr := c.Currency.Parse(string(c.AmountOff))
	return allBroken(
		rule{IsCatalogID(c.ID), "id", MustBeCatalogID},
		rule{c.Name == "" || isName(c.Name), "name", mustBeName},
		rule{isAmount || c.PercentOff != 0, "amount_off", "or percent_off is required, and must be more than 0"},
		rule{!isAmount || c.PercentOff == 0, "percent_off", "cannot stand beside amount_off"},
		rule{isAmount || c.PercentOff > 0 && c.PercentOff <= Whole,
			"percent_off", "must be more than 0, and 100 at most"},
		rule{!isAmount || c.Currency != "", "currency", "is required with amount_off"},
		rule{c.Currency == "" || isCurrency(c.Currency), "currency", mustBeCurrency},
		rule{!isAmount || c.AmountOff.Rat().Sign() > 0, "amount_off", "must be more than 0"},
		rule{!isAmount || amountErr == nil,
			"amount_off", "is too large, or finer than Stripe can charge in this currency"},
		rule{c.Periods >= 0, "periods", "must be 1 or more, or left out for a coupon that is for good"},
	)
}
