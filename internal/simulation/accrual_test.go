package simulation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/lib/pq"

	"biller/internal/calendar"
	"biller/internal/report"
	ledgerbooks "biller/ledger/books"
)

// accountRow is one currency's row of a table of amounts.
type accountRow struct {
	currency string
	amounts  map[string]int64 // by column, without "_minor"
}

// monthRead is a month's report on an accrual basis.
type monthRead struct {
	reasons string
	tables  map[string]json.RawMessage
	// lastEvent is the newest event that the ledger had when the month was read.
	lastEvent string
}

var rolledForward = []string{
	"receivables", "deferred_revenue", "unbilled_revenue", "credit_balances", "tax_owed", "billed_elsewhere",
}

func (s *simulation) lastEvent() string { return s.Value(`SELECT coalesce(max(id), 0) FROM events`) }

func (s *simulation) readMonth(month calendar.Window) monthRead {
	read := monthRead{lastEvent: s.lastEvent()}
	var file bytes.Buffer
	s.Must(ledgerbooks.Of(s.job.Ledger).ReadSnapshot(s.T.Context(), month, func(snapshot *ledgerbooks.Snapshot) error {
		r, err := report.New(snapshot, report.DefaultAccounts())
		if err != nil {
			return err
		}
		r.Basis = report.AccrualBasis
		read.reasons = strings.Join(r.Reasons, " ")
		return r.WriteJSON(&file)
	}))
	s.Must(json.Unmarshal(file.Bytes(), &read.tables))
	return read
}

func (s *simulation) rowsOf(read monthRead, table string) (rows []accountRow) {
	var objects []map[string]json.RawMessage
	s.Must(json.Unmarshal(read.tables[table], &objects))
	for _, object := range objects {
		row := accountRow{strings.ToLower(strings.Trim(string(object["currency"]), `"`)), map[string]int64{}}
		for field, value := range object {
			if column, isAmount := strings.CutSuffix(field, "_minor"); isAmount {
				var amount int64
				s.Must(json.Unmarshal(value, &amount))
				row.amounts[column] = amount
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// monthsSoFar begin a month before the simulation does, and end with the one that is not over.
func (s *simulation) monthsSoFar() (months []calendar.Window) {
	today := calendar.DateOf(s.Sim.Now(), time.UTC)
	for first := calendar.NewDate(2027, time.February, 1); first <= today; first = first.AddMonths(1) {
		months = append(months, calendar.MonthOf(first, time.UTC))
	}
	return months
}

// closeMonths reads each month that has ended since it last looked, once the minute for its last commits is over.
func (s *simulation) closeMonths() {
	months := s.monthsSoFar()
	for _, month := range months[len(s.closed) : len(months)-1] {
		if s.Sim.Now().Sub(month.CutOff()) >= time.Minute {
			s.closed = append(s.closed, s.readMonth(month))
		}
	}
}

// judgeAccruals holds every month's books against each other, and against the documents.
func (s *simulation) judgeAccruals() {
	closing := map[string]int64{}
	earned := map[string]int64{}
	var last monthRead
	for i, month := range s.monthsSoFar() {
		last = s.readMonth(month)
		if strings.Contains(last.reasons, "does not tie") || strings.Contains(last.reasons, "below zero") {
			s.T.Errorf("%s: %s", month, last.reasons)
		}
		s.judgeRollForwards(month, last, closing)
		s.judgeJournal(month, last)
		for _, row := range s.rowsOf(last, "revenue") {
			earned[row.currency] += row.amounts["recognized"] - row.amounts["contra"]
		}
		if i < len(s.closed) {
			s.wantMonthUnchanged(month, s.closed[i], last)
		}
	}
	s.wantAllInvoicedEarnedOrDeferred(earned, closing)
}

// judgeRollForwards takes the last month's closings, by table and currency, and leaves this month's.
func (s *simulation) judgeRollForwards(month calendar.Window, read monthRead, closing map[string]int64) {
	opening := map[string]int64{}
	next := map[string]int64{}
	for _, table := range rolledForward {
		for _, row := range s.rowsOf(read, table) {
			key := table + " " + row.currency
			opening[key], next[key] = row.amounts["opening"], row.amounts["closing"]
			var sum int64
			for _, amount := range row.amounts {
				sum += amount
			}
			if sum != 2*next[key] {
				s.T.Errorf("%s: %s does not add up: %v", month, key, row.amounts)
			}
			closing[key] += 0 // so that a currency which is new is compared too
		}
	}
	for key, closed := range closing {
		if opening[key] != closed {
			s.T.Errorf("%s: %s opens at %d, and had closed at %d", month, key, opening[key], closed)
		}
		closing[key] = next[key]
	}
}

// judgeJournal wants each entry to balance, and each account to move as its roll-forward does.
func (s *simulation) judgeJournal(month calendar.Window, read monthRead) {
	var postings []struct {
		Entry    string `json:"journal_no"`
		Account  string `json:"account"`
		Currency string `json:"currency"`
		Amount   int64  `json:"amount_minor"`
	}
	s.Must(json.Unmarshal(read.tables["journal"], &postings))
	byEntry, byAccount := map[string]int64{}, map[string]int64{}
	for _, p := range postings {
		byEntry[p.Entry] += p.Amount
		byAccount[p.Account+" "+strings.ToLower(p.Currency)] += p.Amount
	}
	for entry, sum := range byEntry {
		if sum != 0 {
			s.T.Errorf("the entry %s is out by %d", entry, sum)
		}
	}
	accounts := []struct {
		table, name string
		side        int64
	}{
		{"receivables", "receivables", 1}, {"unbilled_revenue", "unbilled_revenue", 1},
		{"deferred_revenue", "deferred_revenue", -1}, {"credit_balances", "customer_credit", -1},
		{"tax_owed", "tax", -1},
	}
	for _, account := range accounts {
		for _, row := range s.rowsOf(read, account.table) {
			moved := account.side * byAccount[account.name+" "+row.currency]
			if want := row.amounts["closing"] - row.amounts["opening"]; moved != want {
				s.T.Errorf("%s: the journal moves %s by %d %s, want %d", month, account.name, moved, row.currency, want)
			}
		}
	}
}

// backdatedAttempts selects the events after the ID $1 that count before the instant $2, and are about an intent.
const backdatedAttempts = `
	SELECT concat_ws(' ', type, invoice_id, at) FROM events e
	WHERE id > $1 AND at < $2 AND intent_id IS NOT NULL AND (type LIKE '%.adopted' OR (learned_at >= $2) IS NOT TRUE)`

// cameOfARestore is true of an adoption e, and of any event e that was recorded while billing was halted for lost
// rows, or between a restore and its resume. $3 has the IDs of the last events before each of those two.
const cameOfARestore = `
	(
		type LIKE '%.adopted' OR width_bucket(id - 1, $3::bigint[]) % 2 = 1 OR (
			SELECT type = 'billing.halted' AND code = 'lost_rows'
			FROM events
			WHERE id < e.id AND type IN ('billing.halted', 'billing.resumed')
			ORDER BY id DESC
			LIMIT 1
		)
	)`

// wantMonthUnchanged excuses only an attempt of that month which a restore lost, and brought back after it was read.
func (s *simulation) wantMonthUnchanged(month calendar.Window, closed, now monthRead) {
	tables := append([]string{"revenue", "waterfall", "mrr", "tax"}, rolledForward...)
	lost := s.list(backdatedAttempts+` AND `+cameOfARestore, closed.lastEvent, month.CutOff(), pq.Array(s.restoring))
	if len(lost) > 0 {
		tables = []string{"billed_elsewhere"}
	}
	backdated := s.list(backdatedAttempts, closed.lastEvent, month.CutOff())
	for _, table := range tables {
		if !bytes.Equal(closed.tables[table], now.tables[table]) {
			s.T.Errorf("%s of %s was\n%s\nand is now\n%s\nafter %q",
				table, month, closed.tables[table], now.tables[table], backdated)
		}
		s.tally["tables of closed months read again"]++
	}
}

// wantAllInvoicedEarnedOrDeferred goes by the documents, and by the disputes that Stripe has booked.
func (s *simulation) wantAllInvoicedEarnedOrDeferred(earned, closing map[string]int64) {
	for currency, sum := range earned {
		got := sum + closing["deferred_revenue "+currency] - closing["unbilled_revenue "+currency]
		got += closing["tax_owed "+currency]
		want := s.Value(`
			SELECT (SELECT coalesce(sum(total_minor), 0) FROM invoices WHERE currency = $1)
				- (SELECT coalesce(sum(total_minor), 0) FROM credit_notes WHERE currency = $1)
				+ (
					SELECT coalesce(sum(charged_minor), 0)
					FROM balance_transactions JOIN invoices USING (charge_id)
					WHERE charged_in = $1 AND category LIKE 'dispute%' AND NOT bank_return
				)`, currency)
		if fmt.Sprint(got) != want {
			s.T.Errorf("%d %s is earned, deferred or owed as tax, and %s stands invoiced", got, currency, want)
		}
	}
}
