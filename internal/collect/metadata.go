package collect

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/keys"
)

// InvoiceKind says what an invoice is for, and so what names it.
type InvoiceKind string

// The kinds of invoice.
const (
	Cycle  InvoiceKind = "cycle"   // a period; named by its first day
	Usage  InvoiceKind = "usage"   // usage that no cycle invoice takes; named by a date
	Final  InvoiceKind = "final"   // what waited when the subscription ended; named by a date
	Change InvoiceKind = "change"  // a change or an adjustment that is billed at once; named by a request ID
	OneOff InvoiceKind = "one_off" // a charge to a customer; named by a request ID
)

// IntentMetadata marks an intent as biller's, and holds all that a restored ledger needs to adopt it.
// It is part of the ledger's format.
type IntentMetadata struct {
	Namespace  string
	Kind       InvoiceKind
	Owner      string        // the subscription, or for a one-off invoice the customer
	Start, End calendar.Date // of a cycle invoice
	NamedBy    string        // of any other
	Key        keys.Key

	// Marks are empty, and Balance is left out, where the account has never had a waiting line or a balance.
	Marks   Marks
	Balance money.Minor

	Number  string      // of an invoice that is a document
	Tax     TaxMark     // likewise
	Settled money.Minor // by credit notes and transfers, before the intent was made

	Unreadable bool // the namespace is all that could be read
}

// Mark stands for one waiting line that was billed, or for the lines of one window of usage.
type Mark struct {
	Earlier     bool // it was on an earlier invoice, which was closed without a charge
	Kind        string
	Amount      money.Minor
	Fingerprint string // of all that the line says
	Request     string // a digest of the request ID that made it, if there was one
	PeriodStart calendar.Date
	From, To    calendar.Date
	Usage       UsageMark
}

// IsUsage reports whether the mark is for a window of usage.
func (m Mark) IsUsage() bool { return m.Kind == UsageKind }

// Marks is a list of marks, as an intent's metadata has it.
type Marks string

// NoMarks says that an invoice billed no waiting line, where the empty list says nothing.
const NoMarks Marks = "none"

const earlierPrefix = "earlier_"

// JoinMarks writes each mark as its fields between commas, with semicolons between marks.
func JoinMarks(marks []Mark) Marks {
	if len(marks) == 0 {
		return NoMarks
	}
	entries := make([]string, len(marks))
	for i, m := range marks {
		kind := m.Kind
		if m.Earlier {
			kind = earlierPrefix + kind
		}
		entry := fmt.Sprintf("%s,%d,%s,%s,%s,%s,%s",
			kind, m.Amount, m.Fingerprint, m.Request, m.PeriodStart, m.From, m.To)
		if m.IsUsage() {
			entry += "," + m.Usage.String()
		}
		entries[i] = strings.TrimRight(entry, ",")
	}
	return Marks(strings.Join(entries, ";"))
}

// Parse reads what JoinMarks wrote.
func (list Marks) Parse() ([]Mark, error) {
	if list == "" || list == NoMarks {
		return nil, nil
	}
	var marks []Mark
	for entry := range strings.SplitSeq(string(list), ";") {
		mark, err := parseMark(entry)
		if err != nil {
			return nil, fmt.Errorf("the line %q: %w", entry, err)
		}
		marks = append(marks, mark)
	}
	return marks, nil
}

func parseMark(entry string) (Mark, error) {
	var fields [8]string
	if copy(fields[:], strings.SplitN(entry, ",", len(fields))) < 3 {
		return Mark{}, errors.New("it has too few fields")
	}
	amount, err := money.ParseDecimal(fields[1], 0)
	m := Mark{Amount: money.Minor(amount), Fingerprint: fields[2], Request: fields[3]}
	m.Kind, m.Earlier = strings.CutPrefix(fields[0], earlierPrefix)
	err = errors.Join(err,
		m.PeriodStart.UnmarshalText([]byte(fields[4])),
		m.From.UnmarshalText([]byte(fields[5])),
		m.To.UnmarshalText([]byte(fields[6])))
	hasDays := m.PeriodStart != 0 && m.From != 0 && m.From < m.To
	needsDays := m.IsUsage() || m.PeriodStart|m.From|m.To != 0
	if err == nil && needsDays && !hasDays {
		err = errors.New("its days are incomplete")
	}
	if err == nil && m.IsUsage() {
		m.Usage, err = parseUsageMark(fields[7])
	}
	return m, err
}

// The names of the entries.
const (
	namespaceEntry    = "biller_namespace"
	subscriptionEntry = "biller_subscription"
	startEntry        = "biller_period_start"
	endEntry          = "biller_period_end"
	keyEntry          = "biller_key"
	kindEntry         = "biller_kind"
	customerEntry     = "biller_customer"
	nameEntry         = "biller_name"
	linesEntry        = "biller_lines"
	balanceEntry      = "biller_balance"
	numberEntry       = "biller_number"
	taxEntry          = "biller_tax"
	settledEntry      = "biller_settled"
)

var customerID = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

var documentNumber = regexp.MustCompile(`^[0-9T]{4,30}-[0-9]{6,12}$`)

// entryLength is the most that Stripe keeps in one entry.
const entryLength = 500

// linesEntryName names the entries over which the marks are spread: biller_lines, biller_lines_2 and so on.
func linesEntryName(n int) string {
	if n == 1 {
		return linesEntry
	}
	return linesEntry + "_" + strconv.Itoa(n)
}

// Entries is the metadata as Stripe takes it.
func (m *IntentMetadata) Entries() map[string]string {
	entries := map[string]string{namespaceEntry: m.Namespace, keyEntry: string(m.Key)}
	if m.Kind == OneOff {
		entries[customerEntry] = m.Owner
	} else {
		entries[subscriptionEntry] = m.Owner
	}
	if m.Kind == Cycle {
		entries[startEntry] = m.Start.String()
		entries[endEntry] = m.End.String()
	} else {
		entries[kindEntry] = string(m.Kind)
		entries[nameEntry] = m.NamedBy
	}
	for n, rest := 1, string(m.Marks); rest != ""; n++ {
		length := min(len(rest), entryLength)
		entries[linesEntryName(n)] = rest[:length]
		rest = rest[length:]
	}
	if m.Marks != "" && m.Balance != 0 {
		entries[balanceEntry] = strconv.FormatInt(int64(m.Balance), 10)
	}
	if m.Number != "" {
		entries[numberEntry] = m.Number
	}
	if m.Tax != (TaxMark{}) {
		entries[taxEntry] = m.Tax.String()
	}
	if m.Settled != 0 {
		entries[settledEntry] = strconv.FormatInt(int64(m.Settled), 10)
	}
	return entries
}

// ReadMetadata reads what Entries wrote. The result is zero for a payment that is not biller's.
func ReadMetadata(entry func(name string) string) IntentMetadata {
	m := IntentMetadata{Namespace: entry(namespaceEntry), Key: keys.Key(entry(keyEntry))}
	if m.Namespace == "" {
		return IntentMetadata{}
	}
	if !m.readName(entry) || !m.readLines(entry) || !m.readDocument(entry) {
		return IntentMetadata{Namespace: m.Namespace, Unreadable: true}
	}
	return m
}

func (m *IntentMetadata) readName(entry func(name string) string) (ok bool) {
	m.Kind = InvoiceKind(entry(kindEntry))
	m.Owner = entry(subscriptionEntry)
	m.NamedBy = entry(nameEntry)
	switch m.Kind {
	case "":
		m.Kind = Cycle
		m.Start, _ = calendar.ParseDate(entry(startEntry))
		m.End, _ = calendar.ParseDate(entry(endEntry))
		ok = m.Start != 0 && m.Start < m.End
	case Usage, Final:
		_, err := calendar.ParseDate(m.NamedBy)
		ok = err == nil
	case Change:
		ok = m.NamedBy != ""
	case OneOff:
		m.Owner = entry(customerEntry)
		ok = m.NamedBy != "" && customerID.MatchString(m.Owner) && len(m.Owner) <= 255
	default:
	}
	return ok && m.Owner != "" && m.Owner == strings.TrimSpace(m.Owner)
}

func (m *IntentMetadata) readDocument(entry func(name string) string) (ok bool) {
	m.Number = entry(numberEntry)
	m.Tax, ok = parseTaxMark(entry(taxEntry))
	settled, err := money.ParseDecimal(cmp.Or(entry(settledEntry), "0"), 0)
	m.Settled = money.Minor(settled)
	return ok && err == nil && settled >= 0 && (m.Number == "" || documentNumber.MatchString(m.Number))
}

func (m *IntentMetadata) readLines(entry func(name string) string) (ok bool) {
	for n := 1; entry(linesEntryName(n)) != ""; n++ {
		m.Marks += Marks(entry(linesEntryName(n)))
	}
	if text := entry(balanceEntry); text != "" {
		balance, err := money.ParseDecimal(text, 0)
		if err != nil {
			return false
		}
		m.Balance = money.Minor(balance)
	}
	_, err := m.Marks.Parse()
	return err == nil
}
