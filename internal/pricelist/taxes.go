package pricelist

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// readSeller is the field of the one section that is not a list.
func (r *reader) readSeller(v value) error {
	e := r.newEntry("seller", v.line)
	var s pricing.Seller
	isMapping := e.readMapping(v.Node, "", fields{
		"name":        detail(&s.Name),
		"email":       detail(&s.Email),
		"address":     address(&s.Address),
		"postal_code": detail(&s.PostalCode),
		"city":        detail(&s.City),
		"region":      detail(&s.Region),
		"country":     country(&s.Country),
		"tax_id":      detail(&s.TaxID),
		"currency":    currency(&s.Currency),
		"iban":        bankCode(&s.IBAN),
		"bic":         bankCode(&s.BIC),
		"footer":      detail(&s.Footer),
		"logo":        r.logo(&s.Logo),
	})
	if isMapping {
		e.judge(s.Problems())
	}
	e.report()
	r.entries[e.entryName] = e
	r.HasWrongSeller = len(e.problems) > 0
	if !r.HasWrongSeller {
		r.Seller = &s
	}
	return nil
}

func readTaxRate(e *entry, node *yaml.Node) (rate pricing.TaxRate) {
	isMapping := e.readMapping(node, "", fields{
		"country": country(&rate.Country),
		"region":  detail(&rate.Region),
		"from":    day(&rate.From),
		"percent": taxPercent(&rate.Percent),
		"name":    detail(&rate.Name),
	})
	rate.Region = strings.Join(strings.Fields(norm.NFKC.String(rate.Region)), " ")
	if isMapping {
		e.judge(rate.Problems())
	}
	e.nameRate(rate.ID())
	return rate
}

func readExchangeRate(e *entry, node *yaml.Node) (rate pricing.ExchangeRate) {
	isMapping := e.readMapping(node, "", fields{
		"currency": currency(&rate.Currency),
		"from":     day(&rate.From),
		"rate":     decimal(&rate.Rate),
	})
	if isMapping {
		e.judge(rate.Problems())
	}
	e.nameRate(rate.ID())
	return rate
}

// nameRate gives a rate that is right the ID that its fields make. A wrong one goes by its line alone.
func (e *entry) nameRate(id string) {
	if len(e.problems) == 0 {
		e.id = id
	}
}

// detail is text that may be empty, as a template leaves it.
func detail(into *string) field {
	return func(v value) error {
		if v.Kind == yaml.ScalarNode && v.Value == "" {
			return nil
		}
		err := text(into)(v)
		*into = norm.NFC.String(strings.TrimSpace(*into))
		return err
	}
}

// address joins the lines of a block with commas, as the schema does for a customer.
func address(into *string) field {
	return func(v value) error {
		err := detail(into)(v)
		*into = strings.NewReplacer(",\n", ", ", "\n", ", ").Replace(*into)
		return err
	}
}

// bankCode takes an IBAN or a BIC in any case, and in the groups in which it is printed.
func bankCode(into *string) field {
	return func(v value) error {
		err := detail(into)(v)
		*into = strings.ToUpper(strings.Join(strings.Fields(*into), ""))
		return err
	}
}

// country reads a bare NO as Norway. A program that follows YAML 1.1 may already have made false of it.
func country(into *string) field {
	return func(v value) error {
		if strings.EqualFold(v.Value, "false") {
			return errors.New(`is false, which is what some programs make of NO: for Norway, write "NO" in quotes`)
		}
		if !isWritten(v.Node) {
			return v.mustBe("a code such as DE")
		}
		*into = pricing.CountryCode(v.Value)
		return nil
	}
}

// day also takes a midnight in UTC, which is how programs write a date of YAML into JSON.
func day(into *calendar.Date) field {
	return func(v value) (err error) {
		written := strings.TrimSuffix(strings.TrimSuffix(v.Value, "T00:00:00Z"), "T00:00:00.000Z")
		*into, err = calendar.ParseDate(written)
		if err != nil || !isWritten(v.Node) {
			return v.mustBe("a day such as 2027-03-01")
		}
		return nil
	}
}

func taxPercent(into *money.Decimal) field {
	return func(v value) (err error) {
		*into, err = money.NewDecimal(strings.TrimSpace(strings.TrimSuffix(v.Value, "%")))
		if err != nil || !isWritten(v.Node) {
			return v.mustBe("a number such as 19 or 8.875, with at most 4 decimals")
		}
		return nil
	}
}

// usedTwice is why an entry is refused whose ID an earlier one has, and the field that is at fault.
func (e *entry) usedTwice(first *entry) (field, reason string) {
	if e.hasOwnID() {
		return "id", fmt.Sprintf("is used twice: it is also on line %d", first.lineOf("id"))
	}
	return "", fmt.Sprintf("is given twice: it is also on line %d", first.lineOf(""))
}
