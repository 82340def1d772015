package importer

import (
	"encoding/json"
	"errors"
	"strings"

	"biller/internal/pricing"
)

// isList reports whether a cell holds a JSON array, as a value in a JSON file or as text in any other.
func (c cell) isList() bool { return strings.HasPrefix(c.text, "[") }

// readItems reads "seats:5 api-calls", or the same as a JSON array of strings. The ledger checks that they exist.
func readItems(c cell) (pricing.Items, error) {
	if !c.isList() {
		text, err := readText(c)
		if err != nil {
			return "", err
		}
		return pricing.ParseItems(text)
	}
	var items []string
	if err := json.Unmarshal([]byte(c.text), &items); err != nil {
		return "", errors.New(`must be a list such as "seats:5 api-calls" or ["seats:5", "api-calls"]`)
	}
	return pricing.ParseItems(strings.Join(items, " "))
}

func readCoupon(c cell) (string, error) {
	id, err := readText(c)
	if err == nil && id != "" && !pricing.IsCatalogID(id) {
		return "", errors.New("is not in the price list, and is no ID that it could have: write the ID of a coupon " +
			"or, to bill without it, pass over the column with --ignore")
	}
	return id, err
}

// dropExportsCoupon leaves a subscription's coupon alone where an export's row names none. The other system knows
// nothing of a coupon that was given in biller. A canceled row is never charged, so its coupon need not exist here.
func (r *Row) dropExportsCoupon() {
	hasNone := r.isBlank(colCoupon) || isEmpty(r.cells[colCoupon].text) || isNothing(r.cells[colCoupon].text)
	if hasNone || r.isCanceled() {
		r.fields[colCoupon] = nil
		r.cells[colCoupon] = cell{}
	}
}
