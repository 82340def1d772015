package document

import (
	"cmp"
	"strings"

	"biller/internal/pricing"
)

// ublSeller always has an identifier, as EN 16931 demands: the VAT number, or else the best that there is.
func (d *Document) ublSeller(category string) ublParty {
	seller := &d.Seller.Party
	p := ublPartyOf(seller, category)
	p.Legal.Information = d.Seller.Footer
	if p.Tax != nil {
		return p
	}
	p.Identification = &ublID{cmp.Or(seller.TaxID, seller.Email, seller.Name)}
	if seller.TaxID != "" && !hasVATNumber(seller) {
		p.Tax = &ublPartyTax{seller.TaxID, "TAX"}
	}
	return p
}

// ublBuyer has a tax ID that cannot stand as a VAT number as the buyer's registration.
func (d *Document) ublBuyer(category string) ublParty {
	p := ublPartyOf(d.buyer(), category)
	p.Identification = optionalID(d.CustomerID)
	if p.Tax == nil {
		p.Legal.ID = d.Buyer.TaxID
	}
	return p
}

func ublPartyOf(party *pricing.Party, category string) ublParty {
	street, more, _ := strings.Cut(party.Address, "\n")
	p := ublParty{
		Endpoint: peppolEndpoint(party),
		Address: ublAddress{
			Street:     street,
			MoreStreet: join(", ", strings.Split(more, "\n")...),
			City:       party.City,
			PostalCode: party.PostalCode,
			Region:     party.Region,
			Country:    party.Country,
		},
		Legal: ublLegalEntity{Name: party.Name},
	}
	if hasVATNumber(party) && category != outOfScope { // O forbids VAT numbers
		p.Tax = &ublPartyTax{party.TaxID, "VAT"}
	}
	if party.Email != "" {
		p.Contact = &ublContact{party.Email}
		p.Endpoint = cmp.Or(p.Endpoint, &ublEndpoint{"EM", party.Email})
	}
	return p
}

// vatCountry is the country whose code a tax ID begins with, if it begins with one.
func vatCountry(taxID string) string {
	switch prefix := taxID[:min(2, len(taxID))]; prefix {
	case "EL":
		return "GR"
	case "XI": // Northern Ireland
		return "GB"
	default:
		return prefix
	}
}

// hasVATNumber reports whether a party's tax ID begins with a country's code, as EN 16931 wants of a VAT number.
func hasVATNumber(p *pricing.Party) bool {
	country := vatCountry(p.TaxID)
	return p.TaxID != "" && (country == p.Country || hasVAT(country) && hasVAT(p.Country))
}

// peppolSchemes are the codes under which Peppol addresses a business by its VAT number. Denmark, Finland, Italy and
// Sweden use other numbers.
var peppolSchemes = map[string]string{
	"AT": "9914", "BE": "0208", "BG": "9926", "CH": "9927", "CY": "9928", "CZ": "9929", "DE": "9930", "EE": "9931",
	"ES": "9920", "FR": "9957", "GB": "9932", "GR": "9933", "HR": "9934", "HU": "9910", "IE": "9935", "LT": "9937",
	"LU": "9938", "LV": "9939", "MT": "9943", "NL": "9944", "PL": "9945", "PT": "9946", "RO": "9947", "SI": "9949",
	"SK": "9950",
}

// peppolEndpoint is nil for a party that cannot be addressed by its tax ID.
func peppolEndpoint(p *pricing.Party) *ublEndpoint {
	scheme := peppolSchemes[vatCountry(p.TaxID)]
	if scheme == "" || !hasVATNumber(p) {
		return nil
	}
	// Belgium registers a firm under its enterprise number, which is the VAT number without the prefix.
	return &ublEndpoint{scheme, strings.TrimPrefix(p.TaxID, "BE")}
}

// meetsPeppol reports whether the document has all that Peppol BIS 3 asks beyond EN 16931.
func (d *Document) meetsPeppol() bool {
	seller, buyer := &d.Seller.Party, d.buyer()
	hasEndpoints := peppolEndpoint(seller) != nil && peppolEndpoint(buyer) != nil
	hasAddress := seller.Address != "" && seller.City != "" && seller.PostalCode != ""
	return hasEndpoints && hasAddress && d.CustomerID != "" && !hasNationalRules(seller, buyer)
}

// hasNationalRules reports whether Peppol asks these parties for what biller does not know: a telephone number within
// Germany, a kind of payment within the Netherlands, and the tax office's mark from Greece.
func hasNationalRules(seller, buyer *pricing.Party) bool {
	isWithin := func(country string) bool { return seller.Country == country && buyer.Country == country }
	return isWithin("DE") || isWithin("NL") || seller.Country == "GR" || vatCountry(seller.TaxID) == "GR"
}
