package document

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"strings"

	"biller/internal/money"
	"biller/internal/pricing"
)

// ErrNoSellerTaxID is why a document that charges tax cannot be written as UBL for a seller without a tax ID.
var ErrNoSellerTaxID = errors.New("EN 16931 requires the seller's tax ID on a document that charges tax")

const (
	ublNamespace  = "urn:oasis:names:specification:ubl:schema:xsd:"
	en16931       = "urn:cen.eu:en16931:2017"
	peppolBIS3    = en16931 + "#compliant#urn:fdc:peppol.eu:2017:poacc:billing:3.0"
	peppolBilling = "urn:fdc:peppol.eu:2017:poacc:billing:01:1.0"

	ublDecimals = 2 // the most that an amount may have, in any currency
)

// Codes from the UN's lists.
const (
	commercialInvoice = "380"
	creditNote        = "381"

	meansUndefined     = "1"
	meansTransfer      = "30"
	meansOnlineService = "68"

	standardRated = "S"
	zeroRated     = "Z"
	reverseCharge = "AE"
	exempt        = "E"
	outOfScope    = "O"
)

func renderUBL(d *Document) ([]byte, error) {
	items := d.items()
	if err := d.checkForUBL(items); err != nil {
		return nil, err
	}
	body, err := xml.MarshalIndent(d.ubl(items), "", "  ")
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, "%s%s\n", xml.Header, body), nil
}

func (d *Document) checkForUBL(items []item) error {
	if d.Seller.TaxID == "" && !d.TaxPercent.IsZero() {
		return ErrNoSellerTaxID
	}
	amounts := []money.Minor{d.Tax, d.Total, d.Balance}
	for i := range items {
		amounts = append(amounts, items[i].net)
	}
	for _, amount := range amounts {
		if decimalsOf(money.DecimalOf(major(amount, d.Currency))) > ublDecimals {
			return fmt.Errorf("%s has more decimals than EN 16931 allows", d.Currency.Format(amount))
		}
	}
	return nil
}

func (d *Document) ubl(items []item) *ublDocument {
	category := d.ublCategory()
	u := &ublDocument{
		CACNamespace:   ublNamespace + "CommonAggregateComponents-2",
		CBCNamespace:   ublNamespace + "CommonBasicComponents-2",
		Customization:  en16931,
		ID:             d.Number,
		IssueDate:      d.IssuedOn.String(),
		Note:           d.ublNote(),
		Currency:       d.Currency.Code(),
		BuyerReference: d.CustomerID,
		Period:         d.supply(items).ubl(),
		Contract:       optionalID(d.SubscriptionID),
		Seller:         d.ublSeller(category.ID),
		Buyer:          d.ublBuyer(category.ID),
		PaymentMeans:   d.ublPaymentMeans(),
		Terms:          d.terms(),
		Totals:         d.ublTotals(),
	}
	if d.meetsPeppol() {
		u.Customization, u.Profile = peppolBIS3, peppolBilling
	}
	if d.isPaidByTransfer() {
		u.DueDate = d.PayBy.String()
	}
	d.addTax(u, category)

	lines := d.ublLines(items, category)
	if d.Corrects == nil {
		u.XMLName.Local, u.InvoiceType, u.InvoiceLines = "Invoice", commercialInvoice, lines
	} else {
		u.XMLName.Local, u.CreditNoteType, u.CreditLines = "CreditNote", creditNote, lines
		u.Corrects = &ublBilling{d.Corrects.Number, d.Corrects.IssuedOn.String()}
	}
	u.Namespace = ublNamespace + u.XMLName.Local + "-2"
	return u
}

// ublNote is a single note, because Peppol allows no more.
func (d *Document) ublNote() string {
	var balance string
	if d.Balance != 0 {
		balance = d.balanceLabel() + ": " + d.Currency.Format(d.Balance) + "."
	}
	note := join("\n", d.Reason, d.exchangeNote(), balance, d.reconstructionNote())
	if strings.Contains(note, "#") {
		// Readers take what stands between the first two signs as the note's subject. AAI is general information.
		return "#AAI#" + note
	}
	return note
}

// ublCategory is the category of all the lines. Every one but O demands the seller's tax ID, so a seller who has none
// and charges no tax gets O, with the ground in words.
func (d *Document) ublCategory() ublCategory {
	c := ublCategory{Percent: string(cmp.Or(d.TaxPercent, "0")), Ground: d.taxGround(), Scheme: "VAT"}
	hasTaxID := d.Seller.TaxID != ""
	switch {
	case !d.TaxPercent.IsZero():
		c.ID = standardRated
	case hasTaxID && d.Treatment == pricing.Taxed:
		c.ID = zeroRated
	case hasTaxID && d.Treatment == pricing.ReverseCharge:
		c.ID, c.GroundCode = reverseCharge, "VATEX-EU-AE"
	case hasTaxID && d.Treatment == pricing.Exempt:
		c.ID = exempt
	default:
		c.ID, c.GroundCode, c.Percent = outOfScope, "VATEX-EU-O", ""
	}
	return c
}

func (d *Document) addTax(u *ublDocument, category ublCategory) {
	tax := amountIn(d.Currency, d.Tax)
	u.TaxTotals = []ublTaxTotal{{tax, &ublTaxSubtotal{amountIn(d.Currency, d.Net()), tax, category}}}
	if atHome, isStated := d.taxAtHome(); isStated {
		u.TaxCurrency = d.Seller.Currency.Code()
		u.TaxTotals = append(u.TaxTotals, ublTaxTotal{Tax: amountIn(d.Seller.Currency, atHome)})
	}
}

// ublTotals states the balance as prepaid, since it changes what is due but not the tax.
func (d *Document) ublTotals() ublTotals {
	net := amountIn(d.Currency, d.Net())
	totals := ublTotals{Lines: net, Net: net, Total: amountIn(d.Currency, d.Total), Due: amountIn(d.Currency, d.Due())}
	if d.Balance != 0 {
		totals.Prepaid = new(amountIn(d.Currency, -d.Balance))
	}
	return totals
}

func (d *Document) ublPaymentMeans() *ublPaymentMeans {
	switch {
	case d.Corrects != nil || d.Due() <= 0:
		return &ublPaymentMeans{Code: meansUndefined}
	case !d.isPaidByTransfer():
		return &ublPaymentMeans{Code: meansOnlineService}
	case d.Seller.IBAN == "":
		return &ublPaymentMeans{Code: meansUndefined, Reference: d.Number}
	default:
		account := &ublAccount{strings.ReplaceAll(d.Seller.IBAN, " ", ""), d.Seller.Name, optionalID(d.Seller.BIC)}
		return &ublPaymentMeans{Code: meansTransfer, Reference: d.Number, Account: account}
	}
}

// amountIn leaves out the third decimal of currencies such as KWD, which Stripe keeps at zero.
func amountIn(currency money.Currency, amount money.Minor) ublAmount {
	decimals := min(ublDecimals, decimalsOf(money.Decimal(currency.Decimal(amount))))
	return ublAmount{currency.Code(), major(amount, currency).FloatString(decimals)}
}

func (s days) ubl() *ublPeriod {
	if s.first == 0 {
		return nil
	}
	return &ublPeriod{s.first.String(), s.last.String()}
}

func optionalID(id string) *ublID {
	if id == "" {
		return nil
	}
	return &ublID{id}
}
