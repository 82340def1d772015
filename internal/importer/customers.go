package importer

import (
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"

	"biller/internal/pricing"
)

// The columns of a customer. The details come first, in the order of pricing.BuyerColumns.
const (
	customerName column = iota
	customerEmail
	customerAddress
	customerPostalCode
	customerCity
	customerRegion
	customerCountry
	customerTaxID
	customerTaxExempt
	customerID
	customerColumnCount
)

var customerColumns = [customerColumnCount]columnSpec{
	customerName:  {name: "name", synonyms: "customer name, full name, legal name, billing name"},
	customerEmail: {name: "email", synonyms: "email address, customer email, billing email"},
	customerAddress: {name: "address", synonyms: "street, street address, address line 1, address 1, " +
		"billing address, billing address 1, billing address line 1"},
	customerPostalCode: {name: "postal_code", synonyms: "postcode, zip, zip code, address postal code, address zip, " +
		"billing postal code, billing postcode, billing zip"},
	customerCity:    {name: "city", synonyms: "town, address city, billing city"},
	customerRegion:  {name: "region", synonyms: "state, province, state province, address state, billing state"},
	customerCountry: {name: "country", synonyms: "country code, address country, billing country"},
	customerTaxID: {name: "tax_id", synonyms: "vat id, vat number, vat no, vat registration number, " +
		"eu vat number"},
	customerTaxExempt: {name: "tax_exempt"},
	customerID: {name: "id", synonyms: "customer, customer id, stripe customer, stripe customer id, stripe id",
		neededAs: "has the customer's ID at Stripe"},
}

var customers = newSchema(schema{
	row:           "a customer",
	rows:          "customers",
	command:       "biller customer import",
	headerExample: "id, name, email and country",
	mapExample:    "Company=name",
	columns:       customerColumns[:],
	isData:        hasCustomerID,
	isPersonal:    true,
})

// CustomerFile is a table of customers' details.
type CustomerFile struct {
	*source
	firstFilled map[*field]int // for each column that is not read, the first line on which it says something
}

// CustomerRow is one customer as a file states it. No problem quotes a value, since it may end up in a log.
type CustomerRow struct {
	Line     int
	ID       string
	Patch    pricing.BuyerPatch
	Problems []*Problem
}

// OpenCustomers finds the table of customers in a file. A fault of the file is a *Problem.
func OpenCustomers(content Content, options Options) (*CustomerFile, error) {
	s, err := openSource(content, options, customers)
	if err != nil {
		return nil, err
	}
	return &CustomerFile{s, map[*field]int{}}, nil
}

// Rows walks the file once. What is wrong with whole columns comes last, as a row that has only problems.
func (f *CustomerFile) Rows() iter.Seq2[CustomerRow, error] {
	return func(yield func(CustomerRow, error) bool) {
		count := 0
		for r, err := range f.records(&f.read) {
			count++
			row := CustomerRow{Line: r.line}
			if err == nil {
				err = f.readCustomer(r, &row)
			}
			if problem, ok := errors.AsType[*Problem](err); ok {
				row.Problems = append(row.Problems, problem)
				err = nil
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
		problems := append(f.layout.problems(), f.unreadProblems()...)
		if count == 0 {
			problems = append(problems, problemf(0, "the file has a header but no rows"))
		}
		if len(problems) > 0 {
			yield(CustomerRow{Problems: problems}, nil)
		}
	}
}

func (f *CustomerFile) readCustomer(r record, row *CustomerRow) error {
	var fields [customerColumnCount]*field
	var cells [customerColumnCount]cell
	if err := f.layout.place(r, fields[:], cells[:]); err != nil {
		return err
	}
	f.watchUnread(r)
	if fields[customerID] == nil {
		return problemf(r.line, "has no id: add it, or name its key with --map KEY=id")
	}
	for col, in := range fields {
		if in == nil {
			continue
		}
		if err := row.read(column(col), cells[col]); err != nil {
			row.Problems = append(row.Problems, &Problem{Line: r.line, Column: in.header, Reason: err.Error()})
		}
	}
	return nil
}

var (
	isNoTaxID     = oneOf("- – — n/a none")
	digitsAsFloat = regexp.MustCompile(`^\d+\.0$`)
)

func (row *CustomerRow) read(col column, c cell) (err error) {
	isAnswer := col == customerTaxExempt && c.isBoolean()
	if err := c.check(); err != nil && !isAnswer {
		return err
	}
	if len(c.text) > maxNameBytes {
		return errors.New("is too long: a detail has at most 255 characters")
	}
	if isBlankText(c.text) || col == customerTaxID && isNoTaxID(c.text) {
		c = cell{}
	}
	text := c.shown()
	switch col {
	case customerTaxExempt:
		exempt, err := readExemption(c.text)
		row.Patch.TaxExempt = &exempt
		return err
	case customerID:
		row.ID, err = readName(c)
		return err
	case customerPostalCode, customerTaxID:
		text, err = readText(c)
		if digitsAsFloat.MatchString(text) { // as pandas writes a column of numbers that has blanks
			text = strings.TrimSuffix(text, ".0")
		}
	default:
	}
	*row.Patch.Texts()[col] = new(strings.Clone(text))
	return err
}

// readExemption also takes Stripe's words.
func readExemption(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "exempt":
		return true, nil
	case "none":
		return false, nil
	case "reverse":
		return false, errors.New("must be yes or no: a reverse charge follows from the tax_id and the country")
	}
	return readYesOrNo(text, false)
}

// Header is what the file calls a column of a customer.
func (f *CustomerFile) Header(name string) string {
	wanted := customers.columnNamed(name)
	at := slices.IndexFunc(f.layout.fields, func(in *field) bool { return in.column == wanted })
	if wanted == noColumn || at < 0 {
		return name
	}
	return f.layout.fields[at].header
}
