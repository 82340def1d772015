package report

import (
	"maps"
	"slices"

	"biller/internal/money"
)

// keyFigure is one line of the first page: a column of a table, added up by currency.
type keyFigure struct {
	label  string
	table  Table
	column string
}

// keyFigures are what a controller signs. A figure that is zero in every currency is left out.
func (r *Report) keyFigures(room Room) (Grid, error) {
	figures := []keyFigure{
		{"Invoiced less credit notes, without tax", r.taxTable(), "net"},
		{"Tax on that", r.taxTable(), "tax"},
		{"Revenue recognized", r.revenueTable(), "recognized"},
		{"Contra revenue", r.revenueTable(), "contra"},
		{"Collected through Stripe, as settled", r.totalsTable(), "collected"},
		{"The same after refunds, disputes and fees", r.totalsTable(), "net"},
		{"Bank transfers, net", r.transferTotalsTable(), "net"},
		{"Owed at the cut-off", r.ageingTable(), "amount"},
		{"Receivables at the cut-off", r.rollForwardTable(receivables), "closing"},
		{"Deferred revenue at the cut-off", r.revenueTable(), "deferred_closing"},
		{"Unbilled revenue at the cut-off", r.revenueTable(), "unbilled"},
		{"Customers' credit at the cut-off", r.rollForwardTable(creditBalances), "closing"},
	}
	var labels []string
	var lines []map[money.Currency]Cell
	used := map[money.Currency]Cell{}
	for _, f := range figures {
		line, err := f.byCurrency()
		if err != nil {
			return Grid{}, err
		}
		if hasAmount(line) {
			labels = append(labels, f.label)
			lines = append(lines, line)
			maps.Copy(used, line)
		}
	}
	var blocks []block
	for _, c := range slices.Sorted(maps.Keys(used)) {
		b := block{head: []string{c.Code()}}
		for _, line := range lines {
			b.rows = append(b.rows, []Cell{line[c]})
		}
		blocks = append(blocks, b)
	}
	return Grid{Parts: sideBySide(room, labels, blocks), Empty: "Nothing was invoiced, collected or owed."}, nil
}

func (f keyFigure) byCurrency() (map[money.Currency]Cell, error) {
	at := slices.IndexFunc(f.table.columns, func(c column) bool { return c.name == f.column })
	byCurrency := map[money.Currency]Cell{}
	err := f.table.rows(func(row ...Cell) error {
		sum := row[at]
		sum.n += byCurrency[sum.currency()].n
		byCurrency[sum.currency()] = sum
		return nil
	})
	return byCurrency, err
}

func hasAmount(line map[money.Currency]Cell) bool {
	for _, cell := range line {
		if cell.n != 0 {
			return true
		}
	}
	return false
}
