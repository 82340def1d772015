package pricing

import (
	"slices"
	"strings"

	"biller/internal/money"
)

// Party is a seller or a buyer, as an invoice names them. Any field may be empty for a buyer.
type Party struct {
	Name       string `db:"name"        json:"name,omitempty"`
	Email      string `db:"email"       json:"email,omitempty"`
	Address    string `db:"address"     json:"address,omitempty"`
	PostalCode string `db:"postal_code" json:"postal_code,omitempty"`
	City       string `db:"city"        json:"city,omitempty"`
	Region     string `db:"region"      json:"region,omitempty"`  // as tax rates name it, such as CA
	Country    string `db:"country"     json:"country,omitempty"` // ISO 3166-1, such as DE
	TaxID      string `db:"tax_id"      json:"tax_id,omitempty"`
}

// Seller is the business that issues the invoices.
type Seller struct {
	Party
	Currency money.Currency `json:"currency"` // in which it owes its tax
	IBAN     string         `json:"iban,omitempty"`
	BIC      string         `json:"bic,omitempty"`
	Footer   string         `json:"footer,omitempty"` // such as its registration and its directors
	Logo     []byte         `json:"logo,omitempty"`   // PNG or JPEG
}

// Buyer is a customer's details.
type Buyer struct {
	Party
	TaxExempt bool `db:"tax_exempt" json:"tax_exempt,omitempty"`
}

var euStates = strings.Fields("AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IT LT LU LV MT NL PL PT RO SE SI SK")

// IsEUState reports whether a country is a member state of the European Union.
func IsEUState(country string) bool { return slices.Contains(euStates, country) }

// TaxCountry is the party's country or, if that is not known, the EU state of its VAT number.
func (p *Party) TaxCountry() string {
	if p.Country != "" || len(p.TaxID) < 2 {
		return p.Country
	}
	state := strings.Replace(p.TaxID[:2], "EL", "GR", 1) // Greece's numbers begin with EL
	if !IsEUState(state) {
		return ""
	}
	return state
}
