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
func (d Decimal) Compare(other Decimal) int { return d.scaled().Cmp(other.scaled()) }

// Plus is d and other together.
func (d Decimal) Plus(other Decimal) Decimal {
	sum := d.scaled()
	return fromScaled(sum.Add(sum, other.scaled()))
}

// Minus is d less other.
func (d Decimal) Minus(other Decimal) Decimal {
	difference := d.scaled()
	return fromScaled(difference.Sub(difference, other.scaled()))
}

var (
	powersOfTen         = [DecimalPlaces + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12}
	decimalScale        = big.NewInt(powersOfTen[DecimalPlaces])
	decimalScaleSquared = new(big.Int).Mul(decimalScale, decimalScale)
)

// scaled is the number times decimalScale, which is a whole one.
func (d Decimal) scaled() *big.Int {
	whole, fraction, _ := strings.Cut(string(d), ".")
	fraction = fraction[:min(len(fraction), DecimalPlaces)]
	n := new(big.Int)
	if small, err := strconv.ParseInt(cmp.Or(whole+fraction, "0"), 10, 64); err == nil {
		n.SetInt64(small)
	} else if _, ok := n.SetString(whole+fraction, 10); !ok {
		return new(big.Int)
	}
	return n.Mul(n, big.NewInt(powersOfTen[DecimalPlaces-len(fraction)]))
}

func fromScaled(n *big.Int) Decimal {
	var whole, rest big.Int
	if whole.QuoRem(n, decimalScale, &rest); rest.Sign() == 0 {
		return Decimal(whole.String())
	}
	return DecimalOf(new(big.Rat).SetFrac(n, decimalScale))
}

// Grouped has thousands separators: "1,234.5".
func (d Decimal) Grouped() string { return groupThousands(string(d)) }

// Exact converts an amount in major units to minor ones, without rounding.
func (c Currency) Exact(major Decimal) *big.Rat {
	exact := major.Rat()
	return exact.Mul(exact, big.NewRat(powersOfTen[c.Exponent()], 1))
}

// maxRounded is beyond any price, and leaves room to add thousands of such amounts without overflow.
const maxRounded = 1e15

// Round rounds an amount in minor units half away from zero, to what Stripe can charge. Beyond any price, it saturates.
func (c Currency) Round(exact *big.Rat) Minor { return c.roundQuotient(exact.Num(), exact.Denom()) }

// roundQuotient is Round for a fraction that need not be in its lowest terms. The divisor is positive.
func (c Currency) roundQuotient(dividend, divisor *big.Int) Minor {
	var perStep, steps, rest big.Int
	perStep.Mul(divisor, big.NewInt(int64(c.Step())))
	steps.QuoRem(dividend, &perStep, &rest)
	if steps.CmpAbs(big.NewInt(maxRounded/int64(c.Step()))) >= 0 {
		return maxRounded * Minor(dividend.Sign())
	}
	whole := steps.Int64()
	if rest.Lsh(&rest, 1).CmpAbs(&perStep) >= 0 {
		whole += int64(dividend.Sign())
	}
	return Minor(whole) * c.Step()
}

// Cost and Scale are on the path of every invoice. They work in whole numbers, since big.Rat would reduce each step.

// Cost is (unit × quantity + flat) × part ÷ whole, rounded once. unit and flat are in major units.
func (c Currency) Cost(unit, quantity, flat Decimal, part, whole int64) Minor {
	var exact, flatPart, divisor big.Int
	exact.Mul(unit.scaled(), quantity.scaled())
	exact.Add(&exact, flatPart.Mul(flat.scaled(), decimalScale))
	exact.Mul(&exact, big.NewInt(part*powersOfTen[c.Exponent()]))
	return c.roundQuotient(&exact, divisor.Mul(decimalScaleSquared, big.NewInt(whole)))
}

// Scale is m × by ÷ over, rounded once. over is positive.
func (c Currency) Scale(m Minor, by, over Decimal) Minor {
	exact := by.scaled()
	return c.roundQuotient(exact.Mul(exact, big.NewInt(int64(m))), over.scaled())
}

// FormatDecimal is Format for an amount in major units that may be finer than a minor one: "$0.002", "$8.00".
func (c Currency) FormatDecimal(major Decimal) string {
	whole, fraction, _ := strings.Cut(string(major), ".")
	fraction += strings.Repeat("0", max(0, c.Decimals()-len(fraction)))
	return c.withSign(groupThousands(strings.TrimSuffix(cmp.Or(whole, "0")+"."+fraction, ".")))
}
