package report

import (
	"cmp"
	"maps"
	"slices"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger/books"
)

// taxSum adds up documents. Credit notes are subtracted.
type taxSum struct {
	invoices, creditNotes int64
	net, tax              money.Minor
	sellerNet, sellerTax  convertedSum
}

// convertedSum is in the seller's currency. It is unknown once it has a document without an exchange rate.
type convertedSum struct {
	sum       money.Minor
	isUnknown bool
}

// add converts each document alone, as the document itself does.
func (c *convertedSum) add(d *books.TaxedAmount, m, times money.Minor) {
	switch {
	case m == 0:
	case d.SellerCurrency == "" || d.Currency != d.SellerCurrency && d.ExchangeRate == "":
		c.isUnknown = true
	default:
		c.sum += times * d.Convert(m, d.Currency, d.SellerCurrency)
	}
}

func (c *convertedSum) cell(in money.Currency) Cell {
	if c.isUnknown {
		return Cell{}
	}
	return amount(in, c.sum)
}

// signOf is what a document's amounts are multiplied by in a sum.
func signOf(d *books.TaxedAmount) money.Minor {
	if d.IsCreditNote {
		return -1
	}
	return 1
}

func (s *taxSum) add(d *books.TaxedAmount, documents int64) {
	if d.IsCreditNote {
		s.creditNotes += documents
	} else {
		s.invoices += documents
	}
	times := signOf(d) * money.Minor(documents)
	s.net += times * (d.Total - d.Tax)
	s.tax += times * d.Tax
	s.sellerNet.add(d, d.Total-d.Tax, times)
	s.sellerTax.add(d, d.Tax, times)
}

// taxRate is what one row of the tax table is about.
type taxRate struct {
	currency, sellerCurrency money.Currency
	country, region          string
	percent                  money.Decimal
	treatment                pricing.Treatment
}

func taxRateOf(d *books.TaxedAmount) taxRate {
	return taxRate{d.Currency, d.SellerCurrency, d.TaxCountry, d.TaxRegion, cmp.Or(d.TaxPercent, "0"), d.Treatment}
}

func (a taxRate) compare(b taxRate) int {
	return cmp.Or(cmp.Compare(a.currency, b.currency), cmp.Compare(a.country, b.country),
		cmp.Compare(a.region, b.region), b.percent.Compare(a.percent), cmp.Compare(a.treatment, b.treatment),
		cmp.Compare(a.sellerCurrency, b.sellerCurrency))
}

// taxTally is the window's documents by rate, and their numbers.
type taxTally struct {
	byRate  map[taxRate]*taxSum
	numbers []books.NumberRange

	// mistaxed counts the documents whose tax is not what their rate gives.
	mistaxed int64
}

func tallyTax(snapshot *books.Snapshot) (*taxTally, error) {
	t := &taxTally{byRate: map[taxRate]*taxSum{}}
	err := snapshot.AlikeDocuments(func(d *books.AlikeDocuments) error {
		rate := taxRateOf(&d.TaxedAmount)
		if t.byRate[rate] == nil {
			t.byRate[rate] = &taxSum{}
		}
		t.byRate[rate].add(&d.TaxedAmount, d.Count)
		if taxByRate(d) != d.Tax {
			t.mistaxed += d.Count
		}
		return nil
	})
	if err != nil || len(t.byRate) == 0 {
		return t, err
	}
	t.numbers, err = snapshot.NumberRanges()
	return t, err
}

// taxByRate works a document's tax out again. An invoice that was reconstructed from a payment has the tax that the
// payment told of, even if its amount was changed at Stripe.
func taxByRate(d *books.AlikeDocuments) money.Minor {
	if d.IsCreditNote {
		return pricing.TaxOfCredit(d.Total, d.Credited, d.InvoiceTax, d.InvoiceTotal, d.Currency)
	}
	if d.Reconstructed {
		return d.Tax
	}
	lines := d.Total
	if d.TaxOnTop {
		lines -= d.Tax
	}
	tax, _ := d.Split(lines, d.Currency)
	return tax
}

// differences are the ways in which the documents do not tie.
func (t *taxTally) differences() (found []string) {
	if t.mistaxed > 0 {
		found = append(found, "Documents whose tax is not what their rate gives: "+grouped(t.mistaxed)+
			". The table `documents` has each amount and rate.")
	}
	var missing int64
	for _, numbers := range t.numbers {
		if numbers.Status == books.NumbersMissing {
			missing += numbers.Count
		}
	}
	if missing > 0 {
		found = append(found, "Numbers that were given out and have no document: "+grouped(missing)+
			". The table `document_numbers` names them.")
	}
	return found
}

func (r *Report) taxTable() Table {
	names := columns("currency", "country", "region", "percent", "treatment", "invoices", "credit_notes",
		"net_minor", "tax_minor", "seller_currency", "seller_net_minor", "seller_tax_minor")
	return Table{"tax", "Tax", names, func(emit emitter) error {
		rates := slices.SortedFunc(maps.Keys(r.tax.byRate), taxRate.compare)
		return emitEach(rates, emit, func(k taxRate) []Cell {
			s := r.tax.byRate[k]
			return []Cell{
				currency(k.currency), text(k.country), text(k.region), text(string(k.percent)), term(k.treatment),
				count(s.invoices), count(s.creditNotes), amount(k.currency, s.net), amount(k.currency, s.tax),
				currency(k.sellerCurrency), s.sellerNet.cell(k.sellerCurrency), s.sellerTax.cell(k.sellerCurrency),
			}
		})
	}}
}

// reverseChargedSales are those to one tax ID in one currency.
type reverseChargedSales struct {
	taxSum
	rate        taxRate
	taxID, name string // the name is that of the latest document
}

func (s *reverseChargedSales) row() []Cell {
	return []Cell{
		text(s.taxID), text(s.rate.country), text(s.name), count(s.invoices), count(s.creditNotes),
		currency(s.rate.currency), amount(s.rate.currency, s.net),
		currency(s.rate.sellerCurrency), s.sellerNet.cell(s.rate.sellerCurrency),
	}
}

func (r *Report) reverseChargeTable() Table {
	names := columns("tax_id", "country", "name", "invoices", "credit_notes", "currency", "net_minor",
		"seller_currency", "seller_net_minor")
	return Table{"reverse_charge", "Reverse charge", names, func(emit emitter) error {
		if !r.tax.hasReverseCharge() {
			return nil
		}
		var sales *reverseChargedSales
		err := r.snapshot.ReverseCharged(func(d *books.IssuedDocument) error {
			rate := taxRateOf(&d.TaxedAmount)
			if sales != nil && (sales.taxID != d.TaxID || sales.rate != rate) {
				if err := emit(sales.row()...); err != nil {
					return err
				}
				sales = nil
			}
			if sales == nil {
				sales = &reverseChargedSales{rate: rate, taxID: d.TaxID}
			}
			sales.name = d.BuyerName
			sales.add(&d.TaxedAmount, 1)
			return nil
		})
		if err != nil || sales == nil {
			return err
		}
		return emit(sales.row()...)
	}}
}

func (t *taxTally) hasReverseCharge() bool {
	for rate := range t.byRate {
		if rate.treatment == pricing.ReverseCharge {
			return true
		}
	}
	return false
}

func (r *Report) documentNumbersTable() Table {
	names := columns("series", "first", "last", "numbers", "status")
	return Table{"document_numbers", "Document numbers", names, func(emit emitter) error {
		return emitEach(r.tax.numbers, emit, func(n books.NumberRange) []Cell {
			return []Cell{text(n.Series), text(n.First), text(n.Last), count(n.Count), term(n.Status)}
		})
	}}
}

func (r *Report) documentsTable() Table {
	names := columns("number", "type", "issued_on", "invoice_id", "corrects", "customer_id", "name", "tax_id",
		"country", "region", "percent", "treatment", "currency", "net_minor", "tax_minor", "total_minor",
		"exchange_rate", "seller_currency", "seller_net_minor", "seller_tax_minor")
	return Table{"documents", "Documents", names, func(emit emitter) error {
		if len(r.tax.byRate) == 0 {
			return nil
		}
		return r.snapshot.Documents(func(d *books.IssuedDocument) error { return emit(documentRow(d)...) })
	}}
}

func documentRow(d *books.IssuedDocument) []Cell {
	documentType := "invoice"
	if d.IsCreditNote {
		documentType = "credit_note"
	}
	var s taxSum
	s.add(&d.TaxedAmount, 1)
	rate := taxRateOf(&d.TaxedAmount)
	return []Cell{
		text(d.Number), term(documentType), date(d.IssuedOn), text(billing.InvoiceID(d.AccountID, d.Name, d.Revision)),
		text(d.Corrects), text(d.Customer), text(d.BuyerName), text(d.TaxID),
		text(rate.country), text(rate.region), text(string(rate.percent)), term(rate.treatment),
		currency(d.Currency), amount(d.Currency, s.net), amount(d.Currency, s.tax), amount(d.Currency, s.net+s.tax),
		text(string(d.ExchangeRate)), currency(d.SellerCurrency),
		s.sellerNet.cell(d.SellerCurrency), s.sellerTax.cell(d.SellerCurrency),
	}
}

func (r *Report) taxViews(room Room) []view {
	return []view{
		{
			table: r.taxTable(),
			layout: asList(allRows,
				"currency", "country", "region", "percent", "treatment", "net", "tax", "seller_currency", "seller_tax"),
			note:  "Invoices less credit notes, by their day of issue. The table `documents` has each.",
			empty: "No numbered document was issued in the window.",
		},
		{
			table:  r.reverseChargeTable(),
			layout: asList(room.Rows, "tax_id", "name", "invoices", "credit_notes", "currency", "net"),
			title:  "Reverse-charged sales",
		},
		{table: r.documentNumbersTable(), layout: asList(room.Rows), title: "Numbers of invoices and credit notes"},
	}
}
