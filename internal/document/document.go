// Package document writes invoices and credit notes as HTML, as PDF and as UBL, all from one model.
// It has no clock and reads no database, so a document is the same bytes whenever it is written.
package document

import (
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Document is an invoice or a credit note, as it was issued. A credit note's amounts are positive where it
// gives credit.
type Document struct {
	Number   string
	IssuedOn calendar.Date
	Corrects *Reference // set for a credit note
	Reason   string     // why a credit note was issued

	Seller         *pricing.Seller
	Buyer          pricing.Buyer
	CustomerID     string
	SubscriptionID string // empty for a one-off charge

	Currency money.Currency
	Lines    []pricing.Line // net if the tax is on top, and otherwise including it
	pricing.Taxation
	Tax   money.Minor
	Total money.Minor // with the tax

	// These are an invoice's alone.
	Balance       money.Minor   // credit that was applied, if negative; or an earlier amount too small to charge
	PayBy         calendar.Date // set if it is paid by transfer; otherwise the saved payment method is charged
	Reconstructed bool          // from its payment, after a restore had lost it
}

// Reference names the invoice that a credit note corrects.
type Reference struct {
	Number   string
	IssuedOn calendar.Date
}

// Net is the total without the tax.
func (d *Document) Net() money.Minor { return d.Total - d.Tax }

// Due is what was to be paid when the invoice was issued. Where the total is negative, Balance takes it up as credit
// for later invoices, and nothing is due.
func (d *Document) Due() money.Minor { return d.Total + d.Balance }
