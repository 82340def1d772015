package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"biller/internal/calendar"
	"biller/internal/pricing"
)

// Row is one subscription as the file states it. Its cells are not parsed until Over, since a price
// depends on a currency, and a timestamp on a zone, that the file may leave out.
type Row struct {
	Line int
	ID   string

	file   *File
	fields [columnCount]*field // nil where the file lacks the column
	cells  [columnCount]cell
	period period // set once the cells are parsed

	extras  []extra  // what an export says in columns that biller has no name for
	renewal extra    // the day on which an export says that the subscription renews, if it says so
	refusal *Problem // why an export's row cannot be put into biller's columns
}

func (r *Row) isBlank(c column) bool { return isNull(c, r.cells[c].text) }

func (r *Row) isCanceled() bool { return statuses[statusWord(r.cells[colStatus].text)] == canceled }

// copy makes one column say what another does.
func (r *Row) copy(from, to column) { r.fields[to], r.cells[to] = r.fields[from], r.cells[from] }

var required = []column{colID, colCustomer, colAmount, colCurrency, colInterval, colStart}

// Over lays the row over the subscription's current terms, which are nil for a new one. A column
// that the file lacks is left alone. A blank cell restores the default, except that a blank status changes nothing.
func (r *Row) Over(current *pricing.Terms) (pricing.Terms, []*Problem) {
	terms := pricing.DefaultTerms()
	if current == nil && r.isTotalOrNote() {
		return terms, []*Problem{problemf(r.Line, "looks like a total or a note, not a subscription: remove it")}
	}
	if r.refusal != nil {
		return terms, []*Problem{r.refusal}
	}
	if current != nil {
		terms = *current
	} else if problem := r.checkComplete(); problem != nil {
		return terms, []*Problem{problem}
	}
	if problems := r.readAll(&terms); problems != nil {
		return terms, problems
	}
	if r.OnlyCancels() {
		terms = cancellation(terms, current)
	}
	if problem := r.settleInterval(&terms, current); problem != nil {
		return terms, []*Problem{problem}
	}
	if problem := r.settleRenewal(&terms); problem != nil {
		return terms, []*Problem{problem}
	}
	changesCurrency := current != nil && terms.Currency != current.Currency
	if changesCurrency && !r.has(colAmount) {
		return terms, []*Problem{r.problem(colCurrency, "a change of currency needs the amount as well")}
	}
	if bad, ok := errors.AsType[*pricing.FieldError](terms.Validate()); ok {
		return terms, []*Problem{r.problem(subscriptions.columnNamed(bad.Column), bad.Problem)}
	}
	if problem := r.settleUnitPrice(&terms); problem != nil {
		return terms, []*Problem{problem}
	}
	if problem := cmp.Or(r.checkPeriod(&terms), r.checkTotal(&terms), r.checkMonthlyRevenue(&terms)); problem != nil {
		return terms, []*Problem{problem}
	}
	return terms, nil
}

func (r *Row) readAll(t *pricing.Terms) (problems []*Problem) {
	for c := range columnCount {
		if r.fields[c] == nil {
			continue
		}
		err := r.read(c, t)
		// A cell that stands for two columns is reported once.
		isReported := func(p *Problem) bool { return p.Column == r.fields[c].header }
		if err != nil && !slices.ContainsFunc(problems, isReported) {
			problems = append(problems, r.problem(c, err.Error()))
		}
	}
	return problems
}

func (r *Row) has(c column) bool {
	return r.fields[c] != nil || (c == colAmount && r.fields[colAmountMinor] != nil)
}

func (r *Row) checkComplete() *Problem {
	var missing []string
	for _, c := range required {
		isShownByPeriod := c == colInterval && r.lacksInterval()
		if !r.has(c) && !isShownByPeriod {
			missing = append(missing, columns[c].name)
		}
	}
	if missing != nil {
		return r.problem(colID, fmt.Sprintf("is no known subscription, and a new one needs %s: "+
			"add what is missing, or name it with --map HEADER=COLUMN", strings.Join(missing, ", ")))
	}
	return nil
}

func (r *Row) isTotalOrNote() bool {
	if r.cells[colCustomer].text != "" {
		return false
	}
	isNote := r.ID == "" && r.has(colStart) && r.cells[colStart].text == ""
	return isNote || strings.HasPrefix(fold(r.ID), "total")
}

func (r *Row) problem(c column, reason string) *Problem {
	if c == colAmount && r.fields[colAmountMinor] != nil {
		c = colAmountMinor
	}
	p := &Problem{Line: r.Line, Column: columns[c].name, Value: r.cells[c].text, Reason: reason}
	if r.fields[c] != nil {
		p.Column = r.fields[c].header
	}
	return p
}

var errRequired = errors.New("is required")

func (r *Row) read(col column, t *pricing.Terms) (err error) {
	c := r.cells[col]
	isItemList := col == colItems && c.isList()
	isAnswer := col == colTaxIncluded && c.isBoolean()
	if err := c.check(); err != nil && !isItemList && !isAnswer {
		return err
	}
	if isNull(col, c.text) {
		c = cell{}
	}
	switch col {
	case colID:
		t.ID, err = readText(c)
	case colCustomer:
		t.Customer, err = readText(c)
	case colPaymentMethod:
		t.PaymentMethod, err = readText(c)
	case colMandate:
		t.Mandate, err = readText(c)
	case colItems:
		t.Items, err = readItems(c)
	case colCoupon:
		t.Coupon, err = readCoupon(c)
	case colTaxIncluded:
		t.TaxIncluded, err = readYesOrNo(c.text, pricing.DefaultTerms().TaxIncluded)
	case colCollection:
		t.CollectBy, err = readCollection(c.text)
	case colNetDays:
		t.NetDays, err = readNetDays(c.text)
	case colPlan:
		t.Plan = norm.NFC.String(c.shown())
	case colCurrency:
		t.Currency, err = readCurrency(c.text)
	case colAmount:
		t.Amount, err = r.file.readAmount(c, t.Currency)
		if err == nil && t.Amount != 0 {
			err = r.file.checkMajorUnits(c, r.fields[col], t.Currency)
		}
	case colAmountMinor:
		t.Amount, err = r.file.readMinor(c, t.Currency)
	case colQuantity:
		t.Quantity, err = r.file.readCount(c)
	case colDiscountPercent:
		t.Discount, err = r.file.readPercent(c, r.fields[col])
	case colIntervalCount:
		var count int64
		count, err = r.file.readCount(c)
		t.IntervalCount = int(count)
	case colInterval:
		if r.lacksInterval() { // settleInterval takes it from the period
			return nil
		}
		err = readInterval(c.text, t, !isNull(colIntervalCount, r.cells[colIntervalCount].text))
	case colTimezone:
		t.Timezone, err = readZone(c.text)
	case colStatus:
		t.Status, err = readStatus(c.text, t)
	case colPeriodStart:
		r.period.from, err = r.file.readDate(c, r.fields[col], t.Timezone)
	case colPeriodEnd:
		r.period.to, err = r.file.readDate(c, r.fields[col], t.Timezone)
	default:
		*dateIn(t, col), err = r.file.readDate(c, r.fields[col], t.Timezone)
	}
	return err
}

func dateIn(t *pricing.Terms, c column) *calendar.Date {
	dates := [...]*calendar.Date{&t.Start, &t.TrialEnd, &t.NextBillingDate, &t.Anchor, &t.DiscountUntil, &t.CancelAt}
	return dates[c-colStart]
}

var sheetError = regexp.MustCompile(`^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|ERROR!|##+)$`)

func (c cell) check() error {
	switch {
	case c.kind == brokenCell:
		return errors.New("is an error, or something other than text or a number")
	case strings.HasPrefix(c.text, "#") && sheetError.MatchString(c.text):
		return errors.New("is a spreadsheet's error: mend the formula")
	case strings.ContainsRune(c.text, utf8.RuneError):
		return errors.New("is not UTF-8: save the file as CSV UTF-8, or as XLSX")
	}
	return nil
}

// isNull knows how databases and people write "none". A quantity of "n/a" is not taken for 1.
func isNull(c column, text string) bool {
	switch text {
	case "-", "–", "—", "n/a", "N/A", "none", "None":
		return c.isDate() || c == colDiscountPercent || c == colPaymentMethod || c == colMandate ||
			c == colItems || c == colCoupon
	case "0", "0.0", "0000-00-00", "0000-00-00 00:00:00":
		return c.isDate()
	}
	return isBlankText(text)
}

// isBlankText knows what stands for a blank in any column.
func isBlankText(text string) bool {
	return text == "" || text == "NULL" || text == "null" || text == `\N`
}

var (
	scientific = regexp.MustCompile(`^\d([.,]\d+)?[Ee]\+\d+$`)
	errMangled = errors.New("has been turned into a number or a date by a spreadsheet, and may have lost digits: " +
		"export it again, with this column as text")
)

// readText reads an ID, which must survive exactly.
func readText(c cell) (string, error) {
	if c.isMangled() {
		return "", errMangled
	}
	// Exports write ="007" to keep a spreadsheet from dropping the leading zeros.
	if quoted, ok := strings.CutPrefix(c.text, `="`); ok && strings.HasSuffix(quoted, `"`) {
		return strings.TrimSuffix(quoted, `"`), nil
	}
	return c.shown(), nil
}

// isMangled reports whether a spreadsheet may have changed an ID by taking it for a number or a date.
func (c cell) isMangled() bool {
	if strings.Contains(c.text, "+") && scientific.MatchString(c.text) {
		return true
	}
	if c.format == nil {
		return false
	}
	isExactInteger := len(c.text) <= sheetDigits && strings.Trim(c.text, digits) == ""
	return c.format.isDate || c.format.isPercent || !isExactInteger
}

// shown is the cell's text with the leading zeros that its format adds.
func (c cell) shown() string {
	if c.format == nil {
		return c.text
	}
	return strings.Repeat("0", max(0, c.format.width-len(c.text))) + c.text
}

func readZone(name string) (string, error) {
	if name == "" || strings.EqualFold(name, "utc") {
		return time.UTC.String(), nil
	}
	// EST and MST are valid zones, but they have no summer time, which the people who write them do have.
	if _, err := calendar.Zone(name); err != nil || name == "EST" || name == "MST" {
		return "", errors.New("must be an IANA time zone such as Europe/Paris")
	}
	return name, nil
}
