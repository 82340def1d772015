package ledger

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// Account is a billing.Account that remembers how it was stored, so that only changes are written.
type Account struct {
	billing.Account
	stored    storedAccount
	abandoned bool
}

// storedAccount is the account as the database has it. For each child row it keeps the part that can change, at the
// same index as the row has in the account's own list.
type storedAccount struct {
	terms       pricing.Terms
	row         accountRow
	history     int
	hasRequest  bool
	holds       billing.Holds
	periods     []billing.Period
	invoices    []billing.Progress
	lines       []lineState
	scheduled   []time.Time
	unlinked    []unlinkedState
	windows     []billing.BilledUsage
	creditNotes int
	refunds     []billing.RefundProgress
	lateUsage   []*lateUsage
	catalog     *storedCatalog
}

type lineState struct {
	waits, unclaimed bool
	writtenOff       money.Minor
}

type unlinkedState struct {
	resolution billing.Resolution
	cancels    int
}

func stateOfPeriod(p *billing.Period) billing.Period           { return *p }
func stateOfInvoice(inv *billing.Invoice) billing.Progress     { return inv.Progress }
func stateOfChange(s *billing.ScheduledChange) time.Time       { return s.EndedAt }
func stateOfWindow(w *billing.UsageWindow) billing.BilledUsage { return w.BilledUsage }
func stateOfRefund(r *billing.Refund) billing.RefundProgress   { return r.RefundProgress }
func stateOfLine(l *billing.Line) lineState {
	return lineState{l.Waits(), l.Unclaimed, l.WrittenOff}
}
func stateOfUnlinked(u *billing.UnlinkedIntent) unlinkedState {
	return unlinkedState{u.Resolution, u.Cancels}
}

// remember records the account's present state as the stored one, and clears what is written only once.
func (a *Account) remember(row accountRow) {
	s := &a.stored
	s.terms = a.Terms
	s.row = row
	s.history = len(a.History)
	s.hasRequest = a.Request != nil
	s.holds = slices.Clone(a.Holds)
	s.periods = statesOf(s.periods, a.Periods, stateOfPeriod)
	s.invoices = statesOf(s.invoices, a.Invoices, stateOfInvoice)
	s.lines = statesOf(s.lines, a.Lines, stateOfLine)
	s.scheduled = statesOf(s.scheduled, a.Scheduled, stateOfChange)
	s.unlinked = statesOf(s.unlinked, a.Unlinked, stateOfUnlinked)
	s.windows = statesOf(s.windows, a.Windows, stateOfWindow)
	s.creditNotes = len(a.CreditNotes)
	s.refunds = statesOf(s.refunds, a.Refunds, stateOfRefund)
	for _, inv := range a.Invoices {
		inv.KeepsNumber = false
	}
	a.StoredTransfers = append(a.StoredTransfers, a.Transfers...)
	a.Transfers = nil
	a.BilledPrices = nil
	a.BilledCoupons = nil
	a.VoidedUsage = nil
	a.Events = nil
	a.BalanceEntries = nil
	a.FormerService = nil
	a.Adopted = ""
	a.LiftedDisputes = nil
}

func statesOf[Row, State any](buffer []State, rows []*Row, stateOf func(*Row) State) []State {
	buffer = buffer[:0]
	for _, row := range rows {
		buffer = append(buffer, stateOf(row))
	}
	return buffer
}

// accountRow holds the columns of accounts that Go writes. Its lists are strings, separated by spaces.
type accountRow struct {
	ID           string `db:"account_id"`
	Version      int64  `db:"version"`
	ClaimedBy    string `db:"claimed_by"`
	LastRun      string `db:"last_run"`
	Barred       string `db:"barred"`
	SkippedSpans string `db:"skipped_spans"` // each as from:to in Unix microseconds, where a bound may be empty
	ResumedAt    string `db:"resumed_at"`    // in Unix microseconds
	billing.Standing
}

var accountColumns = table.ColumnsOf[accountRow]()

// rowOf returns the account's row as it should now be stored. The version and the claim are left as they were.
func (a *Account) rowOf() accountRow {
	row := a.stored.row
	row.Standing = a.Standing
	row.Barred = a.Dunning.Barred.String()
	row.SkippedSpans, row.ResumedAt = formatService(&a.Service)
	return row
}

func formatService(service *billing.Service) (skippedSpans, resumedAt string) {
	var spans, instants []string
	for _, span := range service.SkippedSpans {
		spans = append(spans, formatMicros(span.From)+":"+formatMicros(span.To))
	}
	for _, at := range service.ResumedAt {
		instants = append(instants, formatMicros(at))
	}
	return strings.Join(spans, " "), strings.Join(instants, " ")
}

func parseService(skippedSpans, resumedAt string) (service billing.Service) {
	for span := range strings.FieldsSeq(skippedSpans) {
		from, to, _ := strings.Cut(span, ":")
		service.SkippedSpans = append(service.SkippedSpans, calendar.Span{From: parseMicros(from), To: parseMicros(to)})
	}
	for at := range strings.FieldsSeq(resumedAt) {
		service.ResumedAt = append(service.ResumedAt, parseMicros(at))
	}
	return service
}

func formatMicros(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(t.UnixMicro(), 10)
}

// parseMicros returns the zero time, an open bound, for the empty text. PostgreSQL sends nothing else that is not a
// number.
func parseMicros(text string) time.Time {
	micros, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}

func toMicros(instant string) string { return `(extract(epoch FROM ` + instant + `) * 1e6)::bigint` }

func fromMicros(text string) string {
	return `timestamptz 'epoch' + nullif(` + text + `, '')::bigint * interval '1 microsecond'`
}
