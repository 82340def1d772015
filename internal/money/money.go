// Package money holds amounts as integers in Stripe's minor units. Nothing here is a float.
package money

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Minor is an amount as Stripe takes it: cents for USD, yen for JPY, hundredths for ISK.
type Minor int64

// Parse reads a plain decimal in major units, such as "29.99" or "-5". It never rounds: an amount
// that Stripe could not charge exactly is an error.
func (c Currency) Parse(text string) (Minor, error) {
	n, err := ParseDecimal(text, c.Exponent())
	if err != nil {
		return 0, err
	}
	if Minor(n)%c.Step() != 0 {
		return 0, fmt.Errorf("%q is not a multiple of %s, the least that Stripe can charge", text, c.Format(c.Step()))
	}
	return Minor(n), nil
}

// ParseDecimal reads a plain decimal as a whole number of 10^-places.
func ParseDecimal(text string, places int) (int64, error) {
	unsigned, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := whole + fraction
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return 0, fmt.Errorf("%q is not a number such as 29.99", text)
	}
	fraction = strings.TrimRight(fraction, "0")
	if len(fraction) > places {
		return 0, fmt.Errorf("%q has more than %d decimals", text, places)
	}
	n, err := strconv.ParseInt("0"+whole+fraction+strings.Repeat("0", places-len(fraction)), 10, 64)
	if err != nil || n > maxParsed {
		return 0, fmt.Errorf("%q is too large", text)
	}
	if negative {
		n = -n
	}
	return n, nil
}

// maxParsed leaves room to add a thousand of the largest amounts without overflow.
const maxParsed = 1e15

// Decimal writes an amount in major units with the currency's own decimals: "1234.50", "2000".
func (c Currency) Decimal(m Minor) string {
	u := c.unit()
	digits, negative := strings.CutPrefix(strconv.FormatInt(int64(m), 10), "-")
	digits = strings.Repeat("0", max(0, u.exponent+1-len(digits))) + digits
	point := len(digits) - u.exponent
	text, fraction := digits[:point], digits[point:]
	if u.decimals > 0 || strings.Trim(fraction, "0") != "" {
		text += "." + fraction
	}
	if negative {
		return "-" + text
	}
	return text
}

// Grouped is Decimal with thousands separators: "1,234.50".
func (c Currency) Grouped(m Minor) string { return groupThousands(c.Decimal(m)) }

func groupThousands(text string) string {
	whole, _, _ := strings.Cut(text, ".")
	for i := len(whole) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

var signs = map[Currency]string{"usd": "$", "eur": "€", "gbp": "£", "jpy": "¥"}

// Format writes an amount for people: "$1,234.50", "¥2,000", "CHF 9.90".
func (c Currency) Format(m Minor) string {
	if m < 0 {
		return "-" + c.Format(-m)
	}
	return c.withSign(c.Grouped(m))
}

func (c Currency) withSign(amount string) string {
	if sign, ok := signs[c]; ok {
		return sign + amount
	}
	return c.Code() + " " + amount
}

// Share is m × part ÷ whole, rounded half away from zero to what Stripe can charge.
func (c Currency) Share(m Minor, part, whole int64) Minor {
	if m < 0 {
		return -c.Share(-m, part, whole)
	}
	divisor := uint64(whole) * uint64(c.Step())
	high, low := bits.Mul64(uint64(m), uint64(part))
	steps, rest := bits.Div64(high, low, divisor)
	if 2*rest >= divisor {
		steps++
	}
	return Minor(steps) * c.Step()
}

// Totals keeps amounts apart by currency, since they must never be added together.
type Totals map[Currency]Minor

// String lists the totals in order of currency.
func (t Totals) String() string {
	var parts []string
	for _, c := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, c.Format(t[c]))
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, " + ")
}
