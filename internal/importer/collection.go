package importer

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"biller/internal/pricing"
)

// isBoolean reports whether a cell is a true or false of JSON or of a spreadsheet, which only some columns take.
func (c cell) isBoolean() bool {
	return c.kind == brokenCell && (c.text == "true" || c.text == "false")
}

func readYesOrNo(text string, ifBlank bool) (bool, error) {
	switch {
	case text == "":
		return ifBlank, nil
	case isYes(text):
		return true, nil
	case isNo(text):
		return false, nil
	}
	return false, errors.New("must be yes or no")
}

// collections has Stripe's words too.
var collections = map[string]pricing.Collection{
	"automatic": pricing.Automatic, "chargeautomatically": pricing.Automatic,
	"transfer": pricing.ByTransfer, "sendinvoice": pricing.ByTransfer,
}

func readCollection(text string) (pricing.Collection, error) {
	if text == "" {
		return pricing.DefaultTerms().CollectBy, nil
	}
	if collection, ok := collections[fold(text)]; ok {
		return collection, nil
	}
	return "", errors.New("must be automatic or transfer")
}

// readNetDays takes "30", "Net 30", and "30.0" as programs write it.
func readNetDays(text string) (int, error) {
	if text == "" {
		return pricing.DefaultTerms().NetDays, nil
	}
	number := strings.TrimSpace(strings.TrimPrefix(strings.ToLower(text), "net"))
	days, err := strconv.Atoi(strings.TrimSuffix(number, ".0"))
	if err != nil {
		return 0, errors.New("must be a whole number of days, such as 30")
	}
	return days, nil
}

// likelyColumn names the column that a refused header could be read as. It is empty if none suggests itself.
func (f *field) likelyColumn() string {
	isCollection := func(s sample) bool { return collections[fold(s.text)] != "" }
	switch {
	case f.key == "collectionmethod", slices.ContainsFunc(f.unread.evidence(), isCollection):
		return columns[colCollection].name
	case f.key == "daysuntildue", f.key == "netterms", f.key == "nettermdays":
		return columns[colNetDays].name
	}
	return ""
}
