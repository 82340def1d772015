package ledger

import (
	"slices"
	"strings"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/pricing"
)

// ImportResult says what an import did, or would do.
type ImportResult struct {
	Added       int `json:"added"`
	Changed     int `json:"changed"`
	Unchanged   int `json:"unchanged"`
	LeftOut     int `json:"left_out"`     // rows that could only update, and whose subscription is not known
	PausesEnded int `json:"pauses_ended"` // paused subscriptions that it makes active

	ChangedColumns map[string]int                     `json:"changed_columns"` // how many rows change each
	FirstChanges   []ImportChange                     `json:"first_changes"`
	LargestPrices  map[money.Currency][]ImportedPrice `json:"largest_prices"` // of the rows added or changed
	NextRun        *billing.Plan                      `json:"next_run,omitempty"`
}

// ImportChange is one value that an import replaces.
type ImportChange struct {
	ID     string `json:"id"`
	Column string `json:"column"`
	From   string `json:"from"`
	To     string `json:"to"`
}

// ImportedPrice is amount × quantity, where a misplaced decimal mark would show.
type ImportedPrice struct {
	ID    string      `json:"id"`
	Line  int         `json:"line"`
	Price money.Minor `json:"price_minor"`
}

const (
	changesShown = 10
	pricesShown  = 3 // per currency
)

func newImportResult() *ImportResult {
	return &ImportResult{
		ChangedColumns: map[string]int{},
		FirstChanges:   []ImportChange{},
		LargestPrices:  map[money.Currency][]ImportedPrice{},
	}
}

// note takes examples from a row that is added or changed. The same row may come again.
func (r *ImportResult) note(s *stagedRow, was *pricing.Terms) {
	for column := range strings.FieldsSeq(s.Changes) {
		if len(r.FirstChanges) == changesShown {
			break
		}
		change := ImportChange{s.ID, column, valueOf(was, column), valueOf(&s.Terms, column)}
		if !slices.Contains(r.FirstChanges, change) {
			r.FirstChanges = append(r.FirstChanges, change)
		}
	}
	price := s.Amount * money.Minor(s.Quantity)
	largest := r.LargestPrices[s.Currency]
	at := len(largest)
	for at > 0 && largest[at-1].Price < price {
		at--
	}
	if at < pricesShown && !slices.ContainsFunc(largest, func(p ImportedPrice) bool { return p.ID == s.ID }) {
		largest = slices.Insert(largest, at, ImportedPrice{s.ID, s.Line, price})
		r.LargestPrices[s.Currency] = largest[:min(len(largest), pricesShown)]
	}
}

func (r *ImportResult) count(added bool, changes string, rows int) {
	switch {
	case added:
		r.Added += rows
	case changes == "":
		r.Unchanged += rows
	default:
		r.Changed += rows
		for column := range strings.FieldsSeq(changes) {
			r.ChangedColumns[column] += rows
		}
	}
}
