package money

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// Decimal is an exact number that may be finer than a minor unit: a unit price in major units, or a quantity.
// It is plain decimal text without zeros that do not count, so two are equal if their values are.
// The empty Decimal is one that was left out, and counts as zero.
type Decimal string

// The limits of a Decimal that a user gives.
const (
	DecimalPlaces = 12
	DecimalDigits = 18 // before the point
)

// NewDecimal reads plain decimal text, such as "0.002" or "-3". It never rounds.
func NewDecimal(text string) (Decimal, error) {
	unsigned, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	if digits := whole + fraction; digits == "" || strings.Trim(digits, "0123456789") != "" {
		return "", fmt.Errorf("%.40q is not a number such as 0.25", text)
	}
	whole = strings.TrimLeft(whole, "0")
	fraction = strings.TrimRight(fraction, "0")
	switch {
	case len(fraction) > DecimalPlaces:
		return "", fmt.Errorf("%.40q has more than %d decimals", text, DecimalPlaces)
	case len(whole) > DecimalDigits:
		return "", fmt.Errorf("%.40q is too large", text)
	case whole == "" && fraction == "":
		return "0", nil
	case whole == "":
		whole = "0"
	}
	if negative {
		whole = "-" + whole
	}
	return Decimal(strings.TrimSuffix(whole+"."+fraction, ".")), nil
}

// WholeDecimal is a whole number as a Decimal.
func WholeDecimal(n int64) Decimal { return Decimal(strconv.FormatInt(n, 10)) }

// DecimalOf writes a number that has no more than DecimalPlaces decimals.
func DecimalOf(exact *big.Rat) Decimal {
	return Decimal(strings.TrimSuffix(strings.TrimRight(exact.FloatString(DecimalPlaces), "0"), "."))
}

// Rat is the number, for exact arithmetic.
func (d Decimal) Rat() *big.Rat {
	exact, ok := new(big.Rat).SetString(string(d))
	if !ok {
		return new(big.Rat)
	}
	return exact
}

// IsZero reports whether it is zero or left out.
func (d Decimal) IsZero() bool { return d == "" || d == "0" }

// IsNegative reports whether it is below zero.
func (d Decimal) IsNegative() bool { return strings.HasPrefix(string(d), "-") }

// Compare returns -1, 0 or +1 as d is less than, equal to or more than other.
func (d Decimal) Compare(other Decimal) int { return d.Rat().Cmp(other.Rat()) }

// Minus is d less other.
func (d Decimal) Minus(other Decimal) Decimal {
	return DecimalOf(new(big.Rat).Sub(d.Rat(), other.Rat()))
}

// Grouped has thousands separators: "1,234.5".
func (d Decimal) Grouped() string { return groupThousands(string(d)) }

// Exact converts an amount in major units to minor ones, without rounding.
func (c Currency) Exact(major Decimal) *big.Rat {
	perMajor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(c.Exponent())), nil)
	exact := major.Rat()
	return exact.Mul(exact, new(big.Rat).SetInt(perMajor))
}

// maxRounded is beyond any price, and leaves room to add thousands of such amounts without overflow.
const maxRounded = 1e15

// Round rounds an amount in minor units half away from zero, to what Stripe can charge. Beyond any price, it saturates.
func (c Currency) Round(exact *big.Rat) Minor {
	steps := new(big.Rat).Quo(exact, big.NewRat(int64(c.Step()), 1))
	steps.Add(steps, big.NewRat(int64(exact.Sign()), 2))
	whole := new(big.Int).Quo(steps.Num(), steps.Denom())
	if whole.CmpAbs(big.NewInt(maxRounded/int64(c.Step()))) > 0 {
		return maxRounded * Minor(exact.Sign())
	}
	return Minor(whole.Int64()) * c.Step()
}

// FormatDecimal is Format for an amount in major units that may be finer than a minor one: "$0.002", "$8.00".
func (c Currency) FormatDecimal(major Decimal) string {
	whole, fraction, _ := strings.Cut(string(major), ".")
	fraction += strings.Repeat("0", max(0, c.Decimals()-len(fraction)))
	return c.withSign(groupThousands(strings.TrimSuffix(cmp.Or(whole, "0")+"."+fraction, ".")))
}
