package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"biller/internal/calendar"
	"biller/internal/money"
)

type kind uint8

const (
	kindBlank kind = iota
	kindText
	kindTerm // a word of biller's or Stripe's vocabulary
	kindCurrency
	kindStripeID
	kindStripeIDs // several, separated by spaces
	kindCount
	kindAmount
	kindPercent // in hundredths
	kindDate
	kindTime
)

// Cell is one typed value. The zero Cell is blank.
type Cell struct {
	kind kind
	text string // for an amount, its currency
	n    int64
	at   time.Time
}

func word(kind kind, s string) Cell {
	if s == "" {
		return Cell{}
	}
	return Cell{kind: kind, text: s}
}

func text(s string) Cell             { return word(kindText, s) }
func term[T ~string](s T) Cell       { return word(kindTerm, string(s)) }
func currency(c money.Currency) Cell { return word(kindCurrency, string(c)) }
func stripeID(id string) Cell        { return word(kindStripeID, id) }
func stripeIDs(ids string) Cell      { return Cell{kind: kindStripeIDs, text: ids} }
func count(n int64) Cell             { return Cell{kind: kindCount, n: n} }
func instant(t time.Time) Cell       { return Cell{kind: kindTime, at: t} }

func amount(c money.Currency, m money.Minor) Cell {
	if c == "" {
		return Cell{}
	}
	return Cell{kind: kindAmount, text: string(c), n: int64(m)}
}

func date(d calendar.Date) Cell {
	if d == 0 {
		return Cell{}
	}
	return Cell{kind: kindDate, at: d.UTC()}
}

func (c Cell) currency() money.Currency { return money.Currency(c.text) }

func (c Cell) isNumber() bool {
	return c.kind == kindCount || c.kind == kindAmount || c.kind == kindPercent
}

// IsStripeID reports whether the cell names an object at Stripe.
func (c Cell) IsStripeID() bool { return c.kind == kindStripeID }

// plain is the cell for a program to read.
func (c Cell) plain() string {
	switch c.kind {
	case kindCount:
		return strconv.FormatInt(c.n, 10)
	case kindAmount:
		return c.currency().Decimal(money.Minor(c.n))
	case kindPercent:
		return fmt.Sprintf("%d.%02d", c.n/100, c.n%100)
	case kindDate:
		return c.at.Format(time.RFC3339)[:len(time.DateOnly)] // the one layout that package time writes quickly
	case kindTime:
		return c.at.Format(time.RFC3339)
	default:
		if isWord(c.text) {
			return c.text
		}
		return strings.Map(withoutControls, c.text)
	}
}

// isWord reports whether text is like an ID or a term, which no format has to escape. Most of a large report is.
func isWord(text string) bool {
	for i := range len(text) {
		b := text[i]
		isLetter := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
		isInnerSpace := b == ' ' && i > 0 && i < len(text)-1
		if !isLetter && (b < '-' || b > ':') && b != '_' && !isInnerSpace {
			return false
		}
	}
	return true
}

// withoutControls turns a control character into a space, so that a terminal has nothing to act on.
// The ledger's schema refuses such characters, but Stripe's metadata may have them.
func withoutControls(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

// String is the cell for a person to read.
func (c Cell) String() string {
	switch c.kind {
	case kindTerm:
		return titleOf(c.plain())
	case kindCurrency:
		return c.currency().Code()
	case kindCount:
		return grouped(c.n)
	case kindAmount:
		return c.currency().Grouped(money.Minor(c.n))
	case kindPercent:
		return c.plain() + "%"
	case kindTime:
		return c.at.Format("2006-01-02 15:04")
	default:
		return c.plain()
	}
}

// grouped writes a count as an amount of a currency that has no decimals.
func grouped(n int64) string { return money.Currency("jpy").Grouped(money.Minor(n)) }

// titleOf turns "paid_elsewhere" into "Paid elsewhere".
func titleOf(name string) string {
	name = strings.ReplaceAll(strings.ReplaceAll(name, "_stripe", " Stripe"), "_", " ")
	if name == "" || name == "biller" || name[0] < 'a' || name[0] > 'z' {
		return name
	}
	return strings.ToUpper(name[:1]) + name[1:]
}
