package simulation

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billertest"
	"biller/internal/calendar"
	"biller/internal/report"
	ledgerbooks "biller/ledger/books"
)

// These are the demands on each month's report of tax and of recurring revenue.

type mrrRow struct {
	Currency     string
	Opening      int64 `json:"opening_minor"`
	New          int64 `json:"new_minor"`
	Reactivation int64 `json:"reactivation_minor"`
	Expansion    int64 `json:"expansion_minor"`
	Contraction  int64 `json:"contraction_minor"`
	Churn        int64 `json:"churn_minor"`
	Closing      int64 `json:"closing_minor"`
}

type taxRow struct {
	Currency string
	Net      int64 `json:"net_minor"`
	Tax      int64 `json:"tax_minor"`
}

type monthlyMRRRow struct {
	Month string
	mrrRow
}

type taxAndMRR struct {
	Reasons        []string
	Tax, Documents []taxRow
	Numbers        []struct{ Status string } `json:"document_numbers"`
	MRR            []mrrRow
	Plans          []mrrRow        `json:"mrr_plans"`
	Lines          []mrrRow        `json:"mrr_lines"`
	History        []monthlyMRRRow `json:"mrr_history"`
}

func (s *simulation) taxAndMRROf(month calendar.Window) (read taxAndMRR) {
	var text bytes.Buffer
	write := func(snapshot *ledgerbooks.Snapshot) error {
		r, err := report.New(snapshot, report.DefaultAccounts())
		if err != nil {
			return err
		}
		return r.WriteJSON(&text)
	}
	s.Must(ledgerbooks.Of(s.job.Ledger).ReadSnapshot(s.T.Context(), month, write))
	s.Must(json.Unmarshal(text.Bytes(), &read))
	return read
}

func (s *simulation) judgeTaxAndMRR() {
	var documents []document
	s.Must(sqlx.NewDb(s.DB, "postgres").Select(&documents, selectDocuments))
	closed := map[string]int64{}
	var earlier []monthlyMRRRow
	month := calendar.MonthOf(calendar.DateOf(billertest.Start, time.UTC), time.UTC)
	for month.Begin().Before(s.Sim.Now()) {
		r := s.taxAndMRROf(month)
		s.judgeTaxOf(month.String(), &r, documents)
		closed = s.judgeMRROf(month.String(), &r, closed)
		for _, row := range earlier {
			isInHistory := row.Month >= calendar.MonthOf(month.From.AddMonths(-12), time.UTC).String()
			if isInHistory && row.Opening+row.Closing > 0 && !slices.Contains(r.History, row) {
				s.T.Errorf("the history of %s lacks %+v", month, row)
			}
		}
		for _, row := range r.MRR {
			earlier = append(earlier, monthlyMRRRow{month.String(), row})
			s.tally["months with churn"] += oneIf(row.Churn > 0)
			s.tally["months with reactivation"] += oneIf(row.Reactivation > 0)
		}
		month = calendar.MonthOf(month.To, time.UTC)
	}
	if s.tally["months with churn"] == 0 {
		s.T.Error("no month had churn, though every subscription has ended")
	}
}

// judgeMRROf returns what each currency closed with.
func (s *simulation) judgeMRROf(month string, r *taxAndMRR, closed map[string]int64) map[string]int64 {
	for _, m := range r.MRR {
		addsUp := m.Opening+m.New+m.Reactivation+m.Expansion-m.Contraction-m.Churn == m.Closing
		if !addsUp || min(m.New, m.Reactivation, m.Expansion, m.Contraction, m.Churn) < 0 {
			s.T.Errorf("the MRR of %s does not add up: %+v", month, m)
		}
	}
	opening, closing := endsOfMRR(r.MRR)
	if !maps.Equal(opening, closed) {
		s.T.Errorf("the MRR of %s opens with %v, after a close of %v", month, opening, closed)
	}
	for name, rows := range map[string][]mrrRow{"plans": r.Plans, "lines": r.Lines} {
		from, to := endsOfMRR(rows)
		if !maps.Equal(from, opening) || !maps.Equal(to, closing) {
			s.T.Errorf("the %s of %s go from %v to %v, and MRR from %v to %v", name, month, from, to, opening, closing)
		}
	}
	return closing
}

func endsOfMRR(rows []mrrRow) (opening, closing map[string]int64) {
	opening, closing = map[string]int64{}, map[string]int64{}
	for _, row := range rows {
		if row.Opening != 0 {
			opening[row.Currency] += row.Opening
		}
		if row.Closing != 0 {
			closing[row.Currency] += row.Closing
		}
	}
	return opening, closing
}

func (s *simulation) judgeTaxOf(month string, r *taxAndMRR, documents []document) {
	var issued []taxRow
	for _, d := range where(documents, func(d document) bool { return strings.HasPrefix(d.Issued, month) }) {
		sign := 1 - 2*int64(oneIf(d.Position > 0))
		issued = append(issued, taxRow{d.Currency, sign * (d.Total - d.Tax), sign * d.Tax})
	}
	want := sumOfTax(issued)
	if !maps.Equal(sumOfTax(r.Tax), want) || !maps.Equal(sumOfTax(r.Documents), want) {
		const text = "%s has the tax %v and the register %v, and its documents come to %v"
		s.T.Errorf(text, month, sumOfTax(r.Tax), sumOfTax(r.Documents), want)
	}
	for _, numbers := range r.Numbers {
		if numbers.Status != "issued" && numbers.Status != "lost_in_restore" {
			s.T.Errorf("%s has numbers that are %s", month, numbers.Status)
		}
	}
	for _, reason := range r.Reasons {
		if strings.HasPrefix(reason, "Documents whose tax") || strings.HasPrefix(reason, "MRR") {
			s.T.Errorf("%s does not tie: %s", month, reason)
		}
	}
}

func sumOfTax(rows []taxRow) map[string]taxRow {
	sums := map[string]taxRow{}
	for _, row := range rows {
		sum := sums[row.Currency]
		sums[row.Currency] = taxRow{row.Currency, sum.Net + row.Net, sum.Tax + row.Tax}
	}
	return sums
}
