package collect

import (
	"fmt"
	"regexp"

	"biller/internal/calendar"
	"biller/internal/money"
)

// TaxMark is what an intent's metadata says of a numbered invoice's day of issue and its tax. It is zero for any other.
type TaxMark struct {
	IssuedOn     calendar.Date
	Tax          money.Minor
	OnTop        bool
	Treatment    string
	Percent      money.Decimal
	ExchangeRate money.Decimal
	Country      string
	Region       string
}

// TaxOnTop is the part of the invoice's total that is in none of its lines.
func (m TaxMark) TaxOnTop() money.Minor {
	if m.OnTop {
		return m.Tax
	}
	return 0
}

func (m TaxMark) String() string {
	basis := "included"
	if m.OnTop {
		basis = "on_top"
	}
	const format = "%s,%d,%s,%s,%s,%s,%s,%s"
	return fmt.Sprintf(format, m.IssuedOn, m.Tax, basis, m.Treatment, m.Percent, m.ExchangeRate, m.Country, m.Region)
}

const optionalDecimal = `(\d{1,18}(?:\.\d{1,12})?)?`

var taxFields = regexp.MustCompile(`^([\d-]{10}),(-?\d+),(included|on_top),(standard|reverse_charge|exempt|none),` +
	optionalDecimal + `,` + optionalDecimal + `,([A-Z]{2}),(\PC*)$`)

func parseTaxMark(text string) (m TaxMark, ok bool) {
	fields := taxFields.FindStringSubmatch(text)
	if fields == nil {
		return m, text == ""
	}
	issuedOn, dateErr := calendar.ParseDate(fields[1])
	tax, taxErr := money.ParseDecimal(fields[2], 0)
	return TaxMark{
		IssuedOn: issuedOn, Tax: money.Minor(tax), OnTop: fields[3] == "on_top", Treatment: fields[4],
		Percent: money.Decimal(fields[5]), ExchangeRate: money.Decimal(fields[6]),
		Country: fields[7], Region: fields[8],
	}, dateErr == nil && taxErr == nil
}
