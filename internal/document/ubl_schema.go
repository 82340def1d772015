package document

import "encoding/xml"

// These types are the part of UBL 2.1 that biller writes. The schema prescribes the order of their fields.

type ublDocument struct {
	XMLName      xml.Name
	Namespace    string `xml:"xmlns,attr"`
	CACNamespace string `xml:"xmlns:cac,attr"`
	CBCNamespace string `xml:"xmlns:cbc,attr"`

	Customization  string           `xml:"cbc:CustomizationID"`
	Profile        string           `xml:"cbc:ProfileID,omitempty"`
	ID             string           `xml:"cbc:ID"`
	IssueDate      string           `xml:"cbc:IssueDate"`
	DueDate        string           `xml:"cbc:DueDate,omitempty"`
	InvoiceType    string           `xml:"cbc:InvoiceTypeCode,omitempty"`
	CreditNoteType string           `xml:"cbc:CreditNoteTypeCode,omitempty"`
	Note           string           `xml:"cbc:Note,omitempty"`
	Currency       string           `xml:"cbc:DocumentCurrencyCode"`
	TaxCurrency    string           `xml:"cbc:TaxCurrencyCode,omitempty"`
	BuyerReference string           `xml:"cbc:BuyerReference,omitempty"`
	Period         *ublPeriod       `xml:"cac:InvoicePeriod"`
	Corrects       *ublBilling      `xml:"cac:BillingReference"`
	Contract       *ublID           `xml:"cac:ContractDocumentReference"`
	Seller         ublParty         `xml:"cac:AccountingSupplierParty>cac:Party"`
	Buyer          ublParty         `xml:"cac:AccountingCustomerParty>cac:Party"`
	PaymentMeans   *ublPaymentMeans `xml:"cac:PaymentMeans"`
	Terms          string           `xml:"cac:PaymentTerms>cbc:Note"`
	TaxTotals      []ublTaxTotal    `xml:"cac:TaxTotal"`
	Totals         ublTotals        `xml:"cac:LegalMonetaryTotal"`
	InvoiceLines   []ublLine        `xml:"cac:InvoiceLine"`
	CreditLines    []ublLine        `xml:"cac:CreditNoteLine"`
}

type ublID struct {
	ID string `xml:"cbc:ID"`
}

type ublAmount struct {
	Currency string `xml:"currencyID,attr"`
	Value    string `xml:",chardata"`
}

type ublQuantity struct {
	Unit  string `xml:"unitCode,attr"`
	Value string `xml:",chardata"`
}

type ublPeriod struct {
	Start string `xml:"cbc:StartDate"`
	End   string `xml:"cbc:EndDate"`
}

type ublBilling struct {
	ID        string `xml:"cac:InvoiceDocumentReference>cbc:ID"`
	IssueDate string `xml:"cac:InvoiceDocumentReference>cbc:IssueDate,omitempty"`
}

type ublParty struct {
	Endpoint       *ublEndpoint   `xml:"cbc:EndpointID"`
	Identification *ublID         `xml:"cac:PartyIdentification"`
	Address        ublAddress     `xml:"cac:PostalAddress"`
	Tax            *ublPartyTax   `xml:"cac:PartyTaxScheme"`
	Legal          ublLegalEntity `xml:"cac:PartyLegalEntity"`
	Contact        *ublContact    `xml:"cac:Contact"`
}

type ublEndpoint struct {
	Scheme string `xml:"schemeID,attr"`
	Value  string `xml:",chardata"`
}

type ublAddress struct {
	Street     string `xml:"cbc:StreetName,omitempty"`
	MoreStreet string `xml:"cbc:AdditionalStreetName,omitempty"`
	City       string `xml:"cbc:CityName,omitempty"`
	PostalCode string `xml:"cbc:PostalZone,omitempty"`
	Region     string `xml:"cbc:CountrySubentity,omitempty"`
	Country    string `xml:"cac:Country>cbc:IdentificationCode"`
}

type ublPartyTax struct {
	ID     string `xml:"cbc:CompanyID"`
	Scheme string `xml:"cac:TaxScheme>cbc:ID"`
}

type ublLegalEntity struct {
	Name        string `xml:"cbc:RegistrationName"`
	ID          string `xml:"cbc:CompanyID,omitempty"`
	Information string `xml:"cbc:CompanyLegalForm,omitempty"`
}

type ublContact struct {
	Email string `xml:"cbc:ElectronicMail"`
}

type ublPaymentMeans struct {
	Code      string      `xml:"cbc:PaymentMeansCode"`
	Reference string      `xml:"cbc:PaymentID,omitempty"`
	Account   *ublAccount `xml:"cac:PayeeFinancialAccount"`
}

type ublAccount struct {
	IBAN string `xml:"cbc:ID"`
	Name string `xml:"cbc:Name,omitempty"`
	Bank *ublID `xml:"cac:FinancialInstitutionBranch"`
}

type ublTaxTotal struct {
	Tax      ublAmount       `xml:"cbc:TaxAmount"`
	Subtotal *ublTaxSubtotal `xml:"cac:TaxSubtotal"`
}

type ublTaxSubtotal struct {
	Net      ublAmount   `xml:"cbc:TaxableAmount"`
	Tax      ublAmount   `xml:"cbc:TaxAmount"`
	Category ublCategory `xml:"cac:TaxCategory"`
}

type ublCategory struct {
	ID         string `xml:"cbc:ID"`
	Percent    string `xml:"cbc:Percent,omitempty"`
	GroundCode string `xml:"cbc:TaxExemptionReasonCode,omitempty"`
	Ground     string `xml:"cbc:TaxExemptionReason,omitempty"`
	Scheme     string `xml:"cac:TaxScheme>cbc:ID"`
}

type ublTotals struct {
	Lines   ublAmount  `xml:"cbc:LineExtensionAmount"`
	Net     ublAmount  `xml:"cbc:TaxExclusiveAmount"`
	Total   ublAmount  `xml:"cbc:TaxInclusiveAmount"`
	Prepaid *ublAmount `xml:"cbc:PrepaidAmount"`
	Due     ublAmount  `xml:"cbc:PayableAmount"`
}

type ublLine struct {
	ID       int          `xml:"cbc:ID"`
	Note     string       `xml:"cbc:Note,omitempty"`
	Invoiced *ublQuantity `xml:"cbc:InvoicedQuantity"`
	Credited *ublQuantity `xml:"cbc:CreditedQuantity"`
	Net      ublAmount    `xml:"cbc:LineExtensionAmount"`
	Period   *ublPeriod   `xml:"cac:InvoicePeriod"`
	Flat     *ublCharge   `xml:"cac:AllowanceCharge"`
	Item     ublItem      `xml:"cac:Item"`
	Price    ublPrice     `xml:"cac:Price"`
}

type ublCharge struct {
	IsCharge bool      `xml:"cbc:ChargeIndicator"`
	Reason   string    `xml:"cbc:AllowanceChargeReason"`
	Amount   ublAmount `xml:"cbc:Amount"`
}

type ublItem struct {
	Name     string      `xml:"cbc:Name"`
	Category ublCategory `xml:"cac:ClassifiedTaxCategory"`
}

type ublPrice struct {
	Amount ublAmount    `xml:"cbc:PriceAmount"`
	Per    *ublQuantity `xml:"cbc:BaseQuantity"`
}
