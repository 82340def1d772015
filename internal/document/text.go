package document

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"biller/internal/pricing"
)

// textField is a piece of a document's text, with the name that an error calls it by.
type textField struct {
	name string
	text *string
}

// textFields lists all the text of a document that biller did not word itself.
func (d *Document) textFields() []textField {
	fields := []textField{
		{"the number", &d.Number},
		{"the reason", &d.Reason},
		{"the customer's ID", &d.CustomerID},
		{"the subscription's ID", &d.SubscriptionID},
		{"the name of the tax", &d.TaxName},
		{"the country of the tax", &d.TaxCountry},
		{"the region of the tax", &d.TaxRegion},
		{"the seller's IBAN", &d.Seller.IBAN},
		{"the seller's BIC", &d.Seller.BIC},
		{"the seller's footer", &d.Seller.Footer},
	}
	fields = append(fields, partyFields("the seller's", &d.Seller.Party)...)
	fields = append(fields, partyFields("the buyer's", &d.Buyer.Party)...)
	if d.Corrects != nil {
		fields = append(fields, textField{"the number of the corrected invoice", &d.Corrects.Number})
	}
	for i := range d.Lines {
		fields = append(fields, textField{fmt.Sprintf("the description of line %d", i+1), &d.Lines[i].Description})
	}
	return fields
}

func partyFields(whose string, p *pricing.Party) []textField {
	return []textField{
		{whose + " name", &p.Name},
		{whose + " email", &p.Email},
		{whose + " address", &p.Address},
		{whose + " postal code", &p.PostalCode},
		{whose + " city", &p.City},
		{whose + " region", &p.Region},
		{whose + " country", &p.Country},
		{whose + " tax ID", &p.TaxID},
	}
}

// cleaned returns a copy of the document whose text is legal in all three formats.
func (d *Document) cleaned() *Document {
	c := *d
	c.Seller = new(*d.Seller)
	c.Lines = slices.Clone(d.Lines)
	if d.Corrects != nil {
		c.Corrects = new(*d.Corrects)
	}
	for _, field := range c.textFields() {
		*field.text = cleanText(*field.text)
	}
	return &c
}

var whiteSpace = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n", "\u2029", "\n", "\t", " ")

// cleanText spells out control characters as [U+0001], and bytes that are not UTF-8 as [0xFF]. XML cannot hold them,
// and an error would leave an issued document unwritable for good.
func cleanText(text string) string {
	var clean strings.Builder
	for text = whiteSpace.Replace(text); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&clean, "[0x%02X]", text[0])
		case unicode.IsControl(r) && r != '\n', r == 0xFFFE, r == 0xFFFF:
			fmt.Fprintf(&clean, "[%U]", r)
		default:
			clean.WriteRune(r)
		}
		text = text[size:]
	}
	return strings.TrimSpace(clean.String())
}

// present leaves out the texts that are empty.
func present(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// join joins the texts that are not empty.
func join(separator string, texts ...string) string {
	return strings.Join(present(texts...), separator)
}

// labelled puts a label before a text, unless the text is empty.
func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + " " + text
}
