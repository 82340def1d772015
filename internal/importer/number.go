package importer

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// DecimalMark is a set of the marks that may stand before a number's decimals.
type DecimalMark uint8

// The decimal marks. Zero leaves it to the file.
const (
	Point DecimalMark = 1 << iota
	Comma
)

const digits = "0123456789"

// number is a cell taken apart. Its value stays in text, so that nothing is rounded.
type number struct {
	unit             string // what stands beside the digits: "$", "EUR", "%"
	byPoint, byComma string // the plain decimal under each mark; empty where it cannot be read so
}

func (n number) marks() (m DecimalMark) {
	if n.byPoint != "" {
		m |= Point
	}
	if n.byComma != "" {
		m |= Comma
	}
	return m
}

var (
	errNumber   = errors.New("is not a number such as 29.99")
	errNegative = errors.New("must not be negative")

	numberParts = regexp.MustCompile(
		`^(\D*?) ?([.,]?\d(?:[\d.,'’ ]*\d)?)(?:[Ee]([+-]?\d{1,2}))?(?:[.,][-–])? ?(\D*)$`)
	// Thousands come in threes, or in India in twos before the last three.
	pointNumber = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:[,'’ ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d+))?$`)
	commaNumber = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:[.'’ ]\d{3})+)(?:,(\d+))?$`)
)

func parseNumber(c cell) (number, error) {
	if c.kind == numberCell {
		return c.number()
	}
	whole, fraction, pointed := strings.Cut(c.text, ".")
	if isDigits(whole) && !pointed {
		return number{byPoint: c.text, byComma: c.text}, nil
	}
	if isDigits(whole) && isDigits(fraction) && len(fraction) < 3 {
		return number{byPoint: c.text}, nil
	}
	parts := numberParts.FindStringSubmatch(norm.NFKC.String(c.text))
	if parts == nil {
		return number{}, errNumber
	}
	before, body, exponent, after := parts[1], parts[2], parts[3], parts[4]
	if strings.ContainsAny(before+after, "-−–(") {
		return number{}, errNegative
	}
	startsWithMark := body[0] == '.' || body[0] == ','
	if startsWithMark && strings.Trim(before, "$€£") != "" {
		// The point of "Rs.500" or "Fr.20" belongs to the currency's abbreviation, not to the number.
		before += body[:1]
		body = body[1:]
	}
	n := number{
		unit:    strings.TrimSpace(before + " " + after),
		byPoint: plain(pointNumber, body, exponent),
		byComma: plain(commaNumber, body, exponent),
	}
	if n.marks() == 0 {
		return n, errNumber
	}
	return n, nil
}

func isDigits(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}

func plain(form *regexp.Regexp, body, exponent string) string {
	parts := form.FindStringSubmatch(body)
	if parts == nil {
		return ""
	}
	whole := strings.Join(strings.FieldsFunc(parts[1], func(r rune) bool { return r < '0' || r > '9' }), "")
	places, _ := strconv.Atoi(exponent)
	if places > len(parts[2]) { // digits may be lost: 1.23E+06 is how a narrow column shows 1234567
		return ""
	}
	return shift(whole+"."+parts[2], places)
}

// shift multiplies a plain decimal by a power of ten.
func shift(decimal string, places int) string {
	whole, fraction, _ := strings.Cut(decimal, ".")
	all := whole + fraction
	point := len(whole) + places
	all = strings.Repeat("0", max(0, -point)) + all + strings.Repeat("0", max(0, point-len(all)))
	point = max(point, 0)
	whole = strings.TrimLeft(all[:point], "0")
	fraction = strings.TrimRight(all[point:], "0")
	if whole == "" {
		whole = "0"
	}
	if fraction == "" {
		return whole
	}
	return whole + "." + fraction
}

// number reads a numberCell. A program wrote it, so its decimal mark is always a point.
func (c cell) number() (n number, err error) {
	if strings.HasPrefix(c.text, "-") {
		return n, errNegative
	}
	value := c.text
	places := 0
	if at := strings.IndexAny(value, "eE"); at >= 0 {
		places, err = strconv.Atoi(value[at+1:])
		if err != nil || places < -99 || places > 99 {
			return n, errNumber
		}
		value = value[:at]
	}
	if c.format != nil {
		n.unit = c.format.sign
		if c.format.isDate {
			return n, errors.New(
				"has been turned into a date by a spreadsheet: type it again, in a cell formatted as a number")
		}
		if c.format.isPercent {
			n.unit = "%"
			places += 2
		}
	}
	n.byPoint = shift(value, places)
	n.byComma = n.byPoint
	return n, nil
}

// decimal chooses between a number's two readings, given how many decimals the value may have.
// Only a number such as 1.234, whose one mark is followed by three digits, has two that differ.
func (f *source) decimal(n number, decimals int) (string, error) {
	marks := n.marks()
	if f.options.DecimalMark != 0 {
		marks &= f.options.DecimalMark
		if marks == 0 {
			return "", errors.New("does not fit --decimal-mark")
		}
	} else if marks == Point|Comma && n.byPoint != n.byComma {
		marks = f.settle(n, decimals)
		if marks == 0 {
			return "", fmt.Errorf("could be %s or %s, and the file does not settle which: "+
				"pass --decimal-mark point or --decimal-mark comma", n.byPoint, n.byComma)
		}
	}
	if marks&Point != 0 {
		return n.byPoint, nil
	}
	return n.byComma, nil
}

// settle chooses the decimal mark of an ambiguous number from the file's other numbers, or returns 0 if it cannot.
// It does not follow them if that would give three decimals to a value that cannot have three:
// beside $29.99, a price of 12.000 pesos is more likely written in its own country's way than meant as 12.
func (f *source) settle(n number, decimals int) DecimalMark {
	asDecimals := Comma // the mark under which the last three digits are decimals
	if shift(n.byPoint, 3) == n.byComma {
		asDecimals = Point
	}
	switch marks := f.inferredFormats().marks; {
	case marks == Point|Comma && decimals == 3 && asDecimals == Point:
		return Point // the plain way to write dinars
	case marks == Point|Comma, marks == asDecimals && decimals < 3:
		return 0
	default:
		return marks
	}
}
