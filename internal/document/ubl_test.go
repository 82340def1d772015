package document

import (
	"cmp"
	"encoding/xml"
	"errors"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"biller/internal/money"
	"biller/internal/property"
)

// received is an e-invoice as its receiver reads it.
type received struct {
	Buyer       string         `xml:"AccountingCustomerParty>Party>PartyLegalEntity>RegistrationName"`
	Tax         money.Decimal  `xml:"TaxTotal>TaxSubtotal>TaxAmount"`
	Net         money.Decimal  `xml:"LegalMonetaryTotal>TaxExclusiveAmount"`
	Total       money.Decimal  `xml:"LegalMonetaryTotal>TaxInclusiveAmount"`
	Prepaid     money.Decimal  `xml:"LegalMonetaryTotal>PrepaidAmount"`
	Due         money.Decimal  `xml:"LegalMonetaryTotal>PayableAmount"`
	Lines       []receivedLine `xml:"InvoiceLine"`
	CreditLines []receivedLine `xml:"CreditNoteLine"`
}

type receivedLine struct {
	Invoiced money.Decimal `xml:"InvoicedQuantity"`
	Credited money.Decimal `xml:"CreditedQuantity"`
	Net      money.Decimal `xml:"LineExtensionAmount"`
	IsCharge bool          `xml:"AllowanceCharge>ChargeIndicator"`
	Flat     money.Decimal `xml:"AllowanceCharge>Amount"`
	Price    money.Decimal `xml:"Price>PriceAmount"`
	Per      money.Decimal `xml:"Price>BaseQuantity"`
}

func (l *receivedLine) agrees() bool {
	per := cmp.Or(l.Per, "1").Rat()
	if l.Price.IsNegative() || per.Sign() <= 0 || decimalsOf(l.Net) > 2 {
		return false
	}
	flat := l.Flat.Rat()
	if !l.IsCharge {
		flat.Neg(flat)
	}
	off := cmp.Or(l.Invoiced, l.Credited).Rat()
	off.Mul(off, l.Price.Rat())
	off.Quo(off, per)
	off.Add(off, flat)
	off.Sub(off, l.Net.Rat())
	return off.Abs(off).Cmp(big.NewRat(1, 200)) <= 0
}

func TestFiguresOfAnEInvoiceAgree(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		d := anyDocument(t)
		file, err := tryWrite(d, UBL)
		var got received
		if err := cmp.Or(err, xml.Unmarshal([]byte(file), &got)); err != nil {
			t.Fatal(err)
		}
		rest := got.Net
		for _, l := range append(got.Lines, got.CreditLines...) {
			rest = rest.Minus(l.Net)
			if !l.agrees() {
				t.Fatalf("price and quantity do not come to the amount: %+v", l)
			}
		}
		isRight := rest.IsZero() &&
			got.Total.Compare(money.Decimal(d.Currency.Decimal(d.Total))) == 0 &&
			got.Total.Minus(got.Tax).Compare(got.Net) == 0 &&
			got.Total.Minus(got.Prepaid).Compare(got.Due) == 0
		if !isRight {
			t.Fatalf("the sums disagree: %+v", got)
		}
	})
}

var decoration = regexp.MustCompile(`\n *|c[ab]c:`)

// bareUBL leaves out indentation and prefixes.
func bareUBL(t *testing.T, d *Document) string {
	t.Helper()
	return decoration.ReplaceAllString(write(t, d, UBL), "")
}

func TestEInvoiceHasTheFieldsOfItsKind(t *testing.T) {
	all := samples()
	for name, parts := range map[string][]string{
		"showcase": {
			"<CustomizationID>urn:cen.eu:en16931:2017<", "<DueDate>2027-04-15<", "<EndDate>2027-04-30<",
			"<ID>S</ID><Percent>19<", "<PaymentMeansCode>30<", "<PaymentID>2027-000142<", "<ID>DE89370400440532013000<",
			`"EUR">0.0015</PriceAmount>`, `"EUR">25</Amount>`, `"EUR">50.00</PrepaidAmount>`,
		},
		"zero-rated":      {"<ID>Z</ID><Percent>0<"},
		"reverse":         {"<ID>AE</ID>", "Reverse charge", "poacc:billing:3.0<", `"9957">FR40303265045<`},
		"reverse-no-id":   {"<ID>O</ID>", "Reverse charge", "<ID>billing@acme.example<"},
		"exempt":          {"<ID>E</ID><Percent>0</Percent><TaxExemptionReason>Exempt"},
		"untaxed":         {"<ID>O</ID><TaxExemptionReasonCode>", "<ID>DE123456789<", "<CompanyID>12-3456789<"},
		"foreign":         {"<TaxCurrencyCode>EUR<", `"EUR">60.93</TaxAmount>`},
		"negative":        {">-30</InvoicedQuantity>", ">0.00</PayableAmount>"},
		"jpy":             {`"JPY">34800<`},
		"no-details":      {"<RegistrationName>cus_globex<"},
		"american-seller": {"<CompanyID>12-3456789</CompanyID><TaxScheme><ID>TAX<"},
		"credit-part": {
			"<CreditNote ", "<CreditNoteTypeCode>381<", "<InvoiceDocumentReference><ID>2027-000142<",
			"<Note>#AAI#Outage",
		},
	} {
		t.Run(name, func(t *testing.T) { wantAll(t, bareUBL(t, all[name]), parts...) })
	}
}

func TestEInvoiceOutsideTheScopeOfVATHasNoVATNumbers(t *testing.T) {
	for _, name := range []string{"untaxed", "untaxed-no-id", "reverse-no-id"} {
		if file := bareUBL(t, samples()[name]); strings.Contains(file, "PartyTaxScheme") {
			t.Errorf("%s has a VAT number:\n%s", name, file)
		}
	}
}

func TestEInvoiceThatCouldNotConformIsRefused(t *testing.T) {
	if _, err := tryWrite(invoice(noSellerID), UBL); !errors.Is(err, ErrNoSellerTaxID) {
		t.Errorf("got %v, want ErrNoSellerTaxID", err)
	}
	if _, err := tryWrite(invoice(in("kwd", "3"), only(1005)), UBL); err == nil {
		t.Error("a third decimal was rounded away")
	}
}

func TestUsersTextStaysTextInUBL(t *testing.T) {
	var got received
	if err := xml.Unmarshal([]byte(write(t, invoice(hostileText), UBL)), &got); err != nil {
		t.Fatal(err)
	}
	if got.Buyer != hostileSpelledOut {
		t.Errorf("got %q, want %q", got.Buyer, hostileSpelledOut)
	}
}
