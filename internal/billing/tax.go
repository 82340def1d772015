package billing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Taxes are what the ledger knows of its seller, its rates and some customers. They are shared by many accounts.
// The zero Taxes are those of a ledger that has no seller, and so neither tax nor documents.
type Taxes struct {
	pricing.TaxRules
	SellerVersion int
	Buyers        map[string]pricing.Buyer // by customer
}

// Issuance is what a document keeps of the day on which it was issued. It is zero on a ledger that has no seller.
type Issuance struct {
	SellerVersion int           `db:"seller_version"`
	IssuedOn      calendar.Date `db:"issued_on"` // in the zone of the books
}

func (a *Account) issuance(now time.Time) Issuance {
	if a.Taxes.Seller == nil {
		return Issuance{}
	}
	return Issuance{a.Taxes.SellerVersion, a.booksDay(now)}
}

func (a *Account) booksZone() *time.Location { return cmp.Or(a.pass.BooksZone, time.UTC) }

func (a *Account) booksDay(t time.Time) calendar.Date { return calendar.DateOf(t, a.booksZone()) }

// taxationOn says how an invoice that is issued now is taxed, given the day whose terms it goes by.
func (a *Account) taxationOn(d calendar.Date, now time.Time) pricing.Taxation {
	if a.Taxes.Seller == nil {
		return pricing.Taxation{}
	}
	buyer := a.Taxes.Buyers[a.Customer]
	return a.Taxes.For(&buyer, a.Currency, a.booksDay(now), !a.termsOn(d).TaxIncluded)
}

// withTax is the total of an invoice for a day whose lines come to an amount.
func (a *Account) withTax(lines money.Minor, d calendar.Date) money.Minor {
	taxation := a.taxationOn(d, a.pass.AsOf)
	_, total := taxation.Split(lines, a.Currency)
	return total
}

// assess gives a draft that has its lines its tax and total, and what its document keeps.
func (a *Account) assess(inv *Invoice, now time.Time) {
	inv.Taxation = a.taxationOn(inv.DueOn, now)
	inv.Issuance = a.issuance(now)
	if inv.IsDocument() {
		inv.Buyer = a.buyerAtIssue(a.Customer)
		a.taxAsCorrected(inv)
	}
	inv.Tax, inv.Total = inv.Split(sumOf(inv.Lines), a.Currency)
	if a.CollectBy == pricing.ByTransfer {
		inv.PayBy = a.booksDay(now) + calendar.Date(a.NetDays)
	}
}

// BuyerAtIssue is the customer as a document names them.
type BuyerAtIssue struct {
	Customer string `json:"customer"`
	pricing.Buyer
}

func (a *Account) buyerAtIssue(customer string) string {
	text, _ := json.Marshal(BuyerAtIssue{customer, a.Taxes.Buyers[customer]}) // it is plain text
	return string(text)
}

// IsDocumentFor reports whether the invoice is a document that is made out to a customer. A debt that has moved to
// another customer with its subscription still names the first.
func (inv *Invoice) IsDocumentFor(customer string) bool {
	var buyer BuyerAtIssue
	return inv.Number != "" && json.Unmarshal([]byte(inv.Buyer), &buyer) == nil && buyer.Customer == customer
}

// linesTotal is what an invoice's lines come to: its net where the tax is on top, and otherwise its total.
func (inv *Invoice) linesTotal() money.Minor {
	if inv.TaxOnTop {
		return inv.Total - inv.Tax
	}
	return inv.Total
}

// IsDocument reports whether the invoice has a number, or is to get one.
func (inv *Invoice) IsDocument() bool { return inv.IssuedOn != 0 }

// checkExchangeRate refuses tax that could not be stated in the seller's currency.
func (a *Account) checkExchangeRate(t pricing.Taxation, tax money.Minor) error {
	if tax == 0 || !a.Taxes.LacksExchangeRate(&t, a.Currency) {
		return nil
	}
	const text = "its tax has to be stated in %s too, and there is no exchange rate for %s: add one with `biller apply`"
	return fmt.Errorf(text, a.Taxes.Seller.Currency.Code(), a.Currency.Code())
}

// guardExchangeRate holds the account if an invoice could not be issued for want of a rate, and reports whether it did.
func (a *Account) guardExchangeRate(lines money.Minor, d calendar.Date, now time.Time) (held bool) {
	taxation := a.taxationOn(d, now)
	tax, _ := taxation.Split(lines, a.Currency)
	err := a.checkExchangeRate(taxation, tax)
	if err != nil {
		a.hold(Hold{Reason: HoldExchangeRate, Detail: err.Error()}, now)
	}
	return err != nil
}

// noticeExchangeRate ends that hold once its cause has gone. Every run looks.
func (a *Account) noticeExchangeRate(now time.Time) {
	if a.Hold != HoldExchangeRate {
		return
	}
	if taxation := a.taxationOn(a.dayOf(now), now); !a.Taxes.LacksExchangeRate(&taxation, a.Currency) {
		a.lift(heldFor(HoldExchangeRate), "no exchange rate is missing any more", now)
	}
}

// taxMark is what a restored ledger needs to give an invoice its tax again.
func (inv *Invoice) taxMark() collect.TaxMark {
	if !inv.IsDocument() {
		return collect.TaxMark{}
	}
	return collect.TaxMark{
		IssuedOn: inv.IssuedOn, Tax: inv.Tax, OnTop: inv.TaxOnTop, Treatment: string(inv.Treatment),
		Country: inv.TaxCountry, Region: inv.TaxRegion, Percent: inv.TaxPercent, ExchangeRate: inv.ExchangeRate,
	}
}

// assessAsMarked gives a reconstructed invoice the tax and the number that its intent tells of. The seller and the
// buyer are today's, since the intent does not have those.
func (ad *adoption) assessAsMarked(inv *Invoice) {
	mark := ad.intent.Metadata.Tax
	inv.Total = sumOf(inv.Lines) + mark.TaxOnTop()
	if mark == (collect.TaxMark{}) {
		return
	}
	inv.Tax = mark.Tax
	inv.Taxation = pricing.Taxation{
		Treatment: pricing.Treatment(mark.Treatment), TaxCountry: mark.Country, TaxRegion: mark.Region,
		TaxPercent: mark.Percent, TaxOnTop: mark.OnTop, ExchangeRate: mark.ExchangeRate,
	}
	if today := ad.taxationOn(inv.DueOn, ad.at); today.TaxCountry == mark.Country {
		inv.TaxName = today.TaxName
	}
	inv.Issuance = Issuance{ad.Taxes.SellerVersion, mark.IssuedOn}
	inv.Buyer = ad.buyerAtIssue(ad.intent.Customer)
}
