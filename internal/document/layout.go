package document

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/language/display"

	"biller/internal/pricing"
)

// layout is every word and figure of the page, in reading order. HTML and PDF only arrange it.
type layout struct {
	Title   string
	Number  string
	Issuer  string // stands in for the logo
	Facts   []fact
	Parties []addressBlock
	Heading row
	Rows    []row
	Sums    []fact
	Result  fact // what is due, or credited
	Notes   []string
	Closing closing
	Footer  string
}

type fact struct{ Label, Value string }

type addressBlock struct {
	Label string
	Name  string
	Lines []string
}

// row is a line of the table. All rows have as many figures as the heading.
type row struct {
	Text    string
	Detail  string
	Figures []string
}

// closing says how an invoice is paid, or what a credit note is for.
type closing struct {
	Label string
	Text  string
	Facts []fact
}

func layOut(d *Document) *layout {
	items := d.items()
	l := &layout{
		Title:   "Invoice",
		Number:  d.Number,
		Issuer:  d.Seller.Name,
		Facts:   d.facts(items),
		Parties: []addressBlock{addressOf("From", &d.Seller.Party), addressOf("To", d.buyer())},
		Heading: d.heading(),
		Sums:    d.sums(),
		Result:  fact{"Amount due", d.Currency.Format(d.Due())},
		Notes:   present(d.taxGround(), d.inclusionNote(), d.exchangeNote(), d.reconstructionNote()),
		Closing: closing{Label: "Payment", Text: d.terms(), Facts: d.transferFacts()},
		Footer:  d.Seller.Footer,
	}
	for i := range items {
		l.Rows = append(l.Rows, d.rowOf(&items[i]))
	}
	if d.Corrects != nil {
		l.Title = "Credit note"
		l.Result = fact{"Amount credited", d.Currency.Format(d.Total)}
		l.Closing = closing{Label: "Credit", Text: join("\n", d.terms(), labelled("Reason:", d.Reason))}
	}
	return l
}

// Name is what the document is called in a title bar, and at the top of its later pages.
func (l *layout) Name() string { return l.Title + " " + l.Number }

func (d *Document) facts(items []item) []fact {
	facts := []fact{{"Date of issue", longDate(d.IssuedOn)}, {"Date of supply", d.supply(items).String()}}
	if d.isPaidByTransfer() {
		facts = append(facts, fact{"Due date", longDate(d.PayBy)})
	}
	if d.Corrects != nil {
		facts = append(facts, fact{"Corrects invoice", d.Corrects.Number})
	}
	return known(append(facts, fact{"Customer", d.CustomerID}, fact{"Subscription", d.SubscriptionID}))
}

func (d *Document) transferFacts() []fact {
	if !d.isPaidByTransfer() {
		return nil
	}
	return known([]fact{{"IBAN", inFours(d.Seller.IBAN)}, {"BIC", d.Seller.BIC}, {"Reference", d.Number}})
}

// known leaves out the facts that have no value.
func known(facts []fact) []fact {
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

// inFours groups an IBAN as it is printed on paper.
func inFours(iban string) string {
	var groups []string
	for group := range slices.Chunk([]rune(strings.ReplaceAll(iban, " ", "")), 4) {
		groups = append(groups, string(group))
	}
	return strings.Join(groups, " ")
}

// postalCodeLast has the countries that write the postal code after the city.
var postalCodeLast = strings.Fields("AU CA GB IE IN NZ SG US ZA")

func addressOf(label string, p *pricing.Party) addressBlock {
	town := join(", ", join(" ", p.PostalCode, p.City), p.Region)
	if slices.Contains(postalCodeLast, p.Country) {
		town = join(" ", join(", ", p.City, p.Region), p.PostalCode)
	}
	idLabel := "Tax ID"
	if hasVAT(p.Country) && hasVATNumber(p) {
		idLabel = "VAT ID"
	}
	lines := present(p.Address, town, countryName(p.Country), labelled(idLabel, p.TaxID), p.Email)
	return addressBlock{Label: label, Name: p.Name, Lines: lines}
}

func countryName(code string) string {
	region, err := language.ParseRegion(code)
	if err != nil || !region.IsCountry() {
		return code
	}
	return cmp.Or(display.English.Regions().Name(region), code)
}

func (d *Document) heading() row {
	amount := "Amount"
	if d.includesTax() {
		amount = "Gross"
	}
	return row{Text: "Description", Figures: d.figures("Quantity", "Unit price", "Net", amount)}
}

// figures leaves out the column of net amounts where it would repeat the amounts.
func (d *Document) figures(quantity, unit, net, amount string) []string {
	if d.includesTax() {
		return []string{quantity, unit, net, amount}
	}
	return []string{quantity, unit, amount}
}

func (d *Document) rowOf(it *item) row {
	var quantity, unit string
	if it.unit != "" {
		unit = formatPrice(it.unit, d.Currency)
	}
	if it.unit != "" || it.quantity != "1" {
		quantity = it.quantity.Grouped()
	}
	details := slices.Concat([]string{it.days.String()}, d.priceNotes(it), []string{d.netPriceNote(it)})
	return row{
		Text:    it.name,
		Detail:  join(" · ", details...),
		Figures: d.figures(quantity, unit, d.Currency.Format(it.net), d.Currency.Format(it.amount)),
	}
}

func (d *Document) sums() []fact {
	sums := []fact{
		{"Net", d.Currency.Format(d.Net())},
		{d.taxLabel(), d.Currency.Format(d.Tax)},
		{"Total in " + d.Currency.Code(), d.Currency.Format(d.Total)},
	}
	if d.Balance != 0 {
		sums = append(sums, fact{d.balanceLabel(), d.Currency.Format(d.Balance)})
	}
	return sums
}
