// Package report turns one window of the ledger into tables, and those into files.
//
// Each table is defined once, and every format writes the same rows. A table that grows with the
// book is streamed from the database, and a table that is not asked for is never computed.
package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"biller/internal/calendar"
	"biller/ledger/books"
)

// Verdict says whether a window can be signed.
type Verdict string

// The verdicts.
const (
	Balanced       Verdict = "balanced"
	ExceptionsOpen Verdict = "exceptions_open"
	Incomplete     Verdict = "incomplete"
)

// Title is the verdict as a heading.
func (v Verdict) Title() string { return titleOf(string(v)) }

// Head is what a reader needs before any figure.
type Head struct {
	Verdict        Verdict       `json:"verdict"`
	Reasons        []string      `json:"reasons"`
	OpenExceptions int           `json:"exceptions_open"`
	Account        string        `json:"account"`
	Mode           string        `json:"mode"`
	From           calendar.Date `json:"from"`
	To             calendar.Date `json:"to"` // the last day
	Timezone       string        `json:"timezone"`
	CutOff         time.Time     `json:"cut_off"`
	Over           bool          `json:"window_is_over"`
	DataAsOf       time.Time     `json:"data_as_of,omitzero"` // when Stripe was last read
	GeneratedAt    time.Time     `json:"generated_at"`
}

// Report is one window's report. It can be used only while its snapshot is open.
type Report struct {
	Head
	snapshot *books.Snapshot
	accounts Accounts
	tax      *taxTally
	mrr      mrrTally
	accruals accrualTotals

	// Basis is that of the journal. The zero Basis is cash.
	Basis Basis

	// Progress, if set, is told how many rows of a table have been written.
	Progress func(stage string, done, total int)

	sums *sharedSums
}

// New returns the report on a snapshot, with its verdict. The tables that grow with the book are computed when they
// are read.
func New(snapshot *books.Snapshot, accounts Accounts) (*Report, error) {
	r, err := newUntied(snapshot, accounts)
	if err != nil {
		return nil, err
	}
	return r, r.tie(allTies, r.sums.passes()...)
}

// newUntied returns a report whose verdict goes only by what has been reconciled.
func newUntied(snapshot *books.Snapshot, accounts Accounts) (*Report, error) {
	r := &Report{snapshot: snapshot, accounts: accounts}
	r.sums = r.newSharedSums()
	coverage, err := snapshot.Coverage()
	if err != nil {
		return nil, fmt.Errorf("read what has been reconciled: %w", err)
	}
	r.Head = Head{
		Account:     snapshot.State.Account,
		From:        snapshot.From,
		To:          snapshot.To - 1,
		Timezone:    snapshot.Zone.String(),
		Over:        snapshot.Over(),
		CutOff:      r.local(snapshot.CutOff()),
		DataAsOf:    r.local(coverage.ReadAt),
		GeneratedAt: r.local(snapshot.Now),
	}
	if r.Account != "" {
		r.Mode = map[bool]string{true: "live", false: "test"}[snapshot.State.Live]
	}
	r.OpenExceptions, err = snapshot.CountOpenExceptions()
	if err != nil {
		return nil, err
	}
	r.judge(coverage)
	return r, nil
}

func (r *Report) local(t time.Time) time.Time { return t.In(r.snapshot.Zone).Truncate(time.Second) }

func (r *Report) judge(c books.Coverage) {
	r.Verdict = Balanced
	if r.OpenExceptions > 0 {
		r.Verdict = ExceptionsOpen
	}
	if c.Failure != "" {
		r.Reasons = append(r.Reasons, "Reading Stripe failed: "+strings.TrimSuffix(c.Failure, ".")+".")
	}
	for _, gap := range c.Gaps {
		r.Reasons = append(r.Reasons, "Not reconciled from "+r.moment(gap.From)+" to "+r.moment(gap.To)+".")
	}
	if len(r.Reasons) > 0 {
		r.Verdict = Incomplete
		r.Reasons = append(r.Reasons,
			"The cash figures may be too low. Run `"+r.reconcileCommand()+"` and report again.")
	}
	switch {
	case r.OpenExceptions == 1:
		r.Reasons = append(r.Reasons, "1 difference between the ledger and Stripe is open.")
	case r.OpenExceptions > 1:
		r.Reasons = append(r.Reasons,
			grouped(int64(r.OpenExceptions))+" differences between the ledger and Stripe are open.")
	case r.Verdict == Balanced:
		r.Reasons = append(r.Reasons,
			"The ledger and Stripe agree on every payment, both ways, and no exception is open.")
	}
	if !r.Over {
		r.Reasons = append(r.Reasons, "The window is not over: these are its figures so far.")
	}
}

func (r *Report) reconcileCommand() string {
	command := "biller reconcile --from " + r.From.String() + " --to " + r.To.String()
	if r.snapshot.IsMonth() {
		command = "biller reconcile --month " + r.snapshot.String()
	}
	if r.Timezone != "UTC" {
		command += " --timezone " + r.Timezone
	}
	return command
}

func (r *Report) moment(t time.Time) string { return r.local(t).Format("2006-01-02 15:04") }

// Tables are all the report's tables, in the order in which they are read.
func (r *Report) Tables() []Table {
	tables := []Table{
		r.summaryTable(), r.completenessTable(),
		r.totalsTable(), r.bridgeTable(), r.activityTable(), r.payoutsTable(), r.tieTable(), r.settlementTable(),
		r.exceptionsTable(), r.closedExceptionsTable(),
		r.ageingTable(), r.owedTable(), r.unbilledTable(), r.unbilledLinesTable(), r.declinesTable(),
		r.dailyTable(), r.linesTable(), r.otherLinesTable(), r.journalTable(),
		r.transfersTable(), r.customerCreditTable(),
	}
	return slices.Concat(tables, r.taxTables(), r.mrrTables(), r.accrualTables())
}

func (r *Report) taxTables() []Table {
	return []Table{r.taxTable(), r.reverseChargeTable(), r.documentNumbersTable(), r.documentsTable()}
}

func (r *Report) mrrTables() []Table {
	return []Table{
		r.mrrTable(), r.retentionTable(), r.mrrHistoryTable(),
		r.mrrPlansTable(), r.mrrPlanHistoryTable(), r.mrrLinesTable(),
	}
}

func (r *Report) accrualTables() []Table {
	return []Table{
		r.revenueTable(), r.rollForwardTable(receivables), r.rollForwardTable(deferredRevenue),
		r.rollForwardTable(unbilledRevenue), r.rollForwardTable(creditBalances), r.rollForwardTable(taxOwed),
		r.waterfallTable(), r.rollForwardTable(billedElsewhere), r.accrualLinesTable(),
	}
}

// TableNames lists the names of Tables.
func TableNames() (names []string) {
	for _, t := range new(Report).Tables() {
		names = append(names, t.Name)
	}
	return names
}

// each reads a table's rows, and reports progress.
func (r *Report) each(t Table, emit emitter) error {
	total, err := r.expectedRows(t)
	if err != nil {
		return err
	}
	done := 0
	err = t.rows(func(row ...Cell) error {
		done++
		if r.Progress != nil && done%1000 == 0 {
			r.Progress("writing "+t.Name, done, total)
		}
		return emit(row...)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", t.Name, err)
	}
	return nil
}

// expectedRows is 0 but for the lines, which are most of the work on a large book.
func (r *Report) expectedRows(t Table) (rows int, err error) {
	if r.Progress == nil || t.Name != "lines" {
		return 0, nil
	}
	totals, err := r.ourCash(byCurrency)
	for _, c := range totals {
		rows += int(c.transactions)
	}
	return rows, err
}
