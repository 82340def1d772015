package pricing

import (
	"fmt"

	"biller/internal/calendar"
	"biller/internal/money"
)

// BuyerColumns names a customer's details, in the order of Party.Texts. The last is not text.
var BuyerColumns = [...]string{
	"name", "email", "address", "postal_code", "city", "region", "country", "tax_id", "tax_exempt",
}

// PartyTexts is how many of the BuyerColumns are text.
const PartyTexts = len(BuyerColumns) - 1

// Texts points to the party's fields, in the order of BuyerColumns.
func (p *Party) Texts() [PartyTexts]*string {
	return [...]*string{&p.Name, &p.Email, &p.Address, &p.PostalCode, &p.City, &p.Region, &p.Country, &p.TaxID}
}

// ChangedColumns names the details in which another buyer differs.
func (b *Buyer) ChangedColumns(other *Buyer) []string {
	columns := []string{}
	theirs := other.Texts()
	for i, ours := range b.Texts() {
		if *ours != *theirs[i] {
			columns = append(columns, BuyerColumns[i])
		}
	}
	if b.TaxExempt != other.TaxExempt {
		columns = append(columns, "tax_exempt")
	}
	return columns
}

// BuyerPatch changes some of a customer's details. A nil field is left alone, and an empty one is cleared.
type BuyerPatch struct {
	Name       *string `json:"name,omitempty"`
	Email      *string `json:"email,omitempty"`
	Address    *string `json:"address,omitempty"`
	PostalCode *string `json:"postal_code,omitempty"`
	City       *string `json:"city,omitempty"`
	Region     *string `json:"region,omitempty"`
	Country    *string `json:"country,omitempty"`
	TaxID      *string `json:"tax_id,omitempty"`
	TaxExempt  *bool   `json:"tax_exempt,omitempty"`
}

// Texts points to the patch's fields, in the order of BuyerColumns.
func (p *BuyerPatch) Texts() [PartyTexts]**string {
	return [...]**string{&p.Name, &p.Email, &p.Address, &p.PostalCode, &p.City, &p.Region, &p.Country, &p.TaxID}
}

// Over returns the details with the patch laid over them.
func (p *BuyerPatch) Over(b Buyer) Buyer {
	texts := b.Texts()
	for i, given := range p.Texts() {
		if *given != nil {
			*texts[i] = **given
		}
	}
	if p.TaxExempt != nil {
		b.TaxExempt = *p.TaxExempt
	}
	return b
}

// BuyerTax is how a customer is taxed on some day, and why.
type BuyerTax struct {
	Treatment Treatment     `json:"treatment,omitempty"` // empty on a ledger that has no seller
	Country   string        `json:"country,omitempty"`
	Region    string        `json:"region,omitempty"`
	Percent   money.Decimal `json:"percent,omitempty"`
	Reason    string        `json:"reason"`
}

// SameAs reports whether two come to the same tax, for whatever reasons.
func (t BuyerTax) SameAs(other BuyerTax) bool {
	t.Reason = other.Reason
	return t == other
}

// Explain says how an invoice that is issued on a day would tax a buyer.
func (r *TaxRules) Explain(buyer *Buyer, on calendar.Date) BuyerTax {
	if r.Seller == nil {
		return BuyerTax{Reason: "the ledger has no seller"}
	}
	t := r.For(buyer, r.Seller.Currency, on, false)
	return BuyerTax{t.Treatment, t.TaxCountry, t.TaxRegion, t.TaxPercent, reasonFor(&t, buyer)}
}

func reasonFor(t *Taxation, buyer *Buyer) string {
	country := buyer.TaxCountry()
	switch {
	case t.Treatment == Exempt:
		return "the customer is marked as exempt"
	case t.Treatment == ReverseCharge:
		return fmt.Sprintf("the customer has a tax ID in %s, an EU state that is not the seller's", country)
	case t.Treatment == Untaxed && country == "":
		return "the customer's country is not known, and the seller's has no rate in force"
	case t.Treatment == Untaxed && buyer.Region != "":
		return fmt.Sprintf("no rate is in force for %s, or for the customer's region of it", country)
	case t.Treatment == Untaxed:
		return "no rate is in force for " + country
	case country == "":
		return "the customer's country is not known, so the seller's rate applies"
	case country != t.TaxCountry:
		return fmt.Sprintf("%s is an EU state with no rate in force, so the seller's rate applies", country)
	case t.TaxRegion != "":
		return "that is the rate of the customer's region"
	default:
		return "that is the rate of the customer's country"
	}
}

// KeptWhileBilled is what an erasure leaves of a customer who is still to be invoiced: the country, the exemption,
// and the region if it has a rate of its own. None of them tells who the customer is.
func (r *TaxRules) KeptWhileBilled(buyer *Buyer) Buyer {
	kept := Buyer{Party: Party{Country: buyer.TaxCountry()}, TaxExempt: buyer.TaxExempt}
	if rate := r.rateAt(kept.Country, buyer.Region, calendar.Never); rate != nil && rate.Region != "" {
		kept.Region = buyer.Region
	}
	return kept
}
