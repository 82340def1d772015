package report

import (
	"errors"
	"slices"
	"strings"
)

// shownRows is the most rows of a table that a person is shown. The other formats have them all.
const shownRows = 100

// currenciesAcross is how many currencies fit side by side on a page.
const currenciesAcross = 4

// Grid is a table laid out for a person.
type Grid struct {
	Title, Note string
	Empty       string // stands in for the rows if there are none
	Parts       []GridPart
	Truncated   bool
	Source      string // the table that has every row
}

// GridPart is as much of a grid as fits across a page.
type GridPart struct {
	Head []string
	Rows []GridRow
}

// GridRow is one row of a grid.
type GridRow struct {
	Cells []Cell
	IsSum bool
}

// IsNumeric reports whether a column is aligned to the right.
func (p GridPart) IsNumeric(column int) bool {
	return slices.ContainsFunc(p.Rows, func(row GridRow) bool { return row.Cells[column].isNumber() })
}

// IsZero reports whether the cell is a number, and nothing.
func (c Cell) IsZero() bool { return c.isNumber() && c.n == 0 }

var errEnough = errors.New("enough rows")

// firstRows reads up to limit rows, and reports whether there are more.
func firstRows(t Table, limit int) (rows [][]Cell, more bool, err error) {
	err = t.rows(func(row ...Cell) error {
		if len(rows) == limit {
			return errEnough
		}
		rows = append(rows, slices.Clone(row))
		return nil
	})
	if errors.Is(err, errEnough) {
		return rows, true, nil
	}
	return rows, false, err
}

// layout fills in a grid from a table.
type layout func(*Grid, Table) error

// asList shows the table's first rows as they are: all its columns, or the named ones.
func asList(limit int, names ...string) layout {
	return func(g *Grid, t Table) (err error) {
		var rows [][]Cell
		if rows, g.Truncated, err = firstRows(t, limit); len(rows) == 0 {
			return err
		}
		part := GridPart{Rows: make([]GridRow, len(rows))}
		for i, c := range t.columns {
			if names != nil && !slices.Contains(names, c.name) {
				continue
			}
			part.Head = append(part.Head, strings.Replace(titleOf(strings.TrimSuffix(c.name, "_id")), "Id", "ID", 1))
			for at, row := range rows {
				part.Rows[at].Cells = append(part.Rows[at].Cells, row[i])
			}
		}
		g.Parts = []GridPart{part}
		return nil
	}
}

// asStatement turns a table with a row a currency on its side. There is a label for each column after
// the currency, and one that begins with "=" is a sum of those above.
func asStatement(labels ...string) layout {
	return func(g *Grid, t Table) error {
		rows, _, err := firstRows(t, -1)
		for across := range slices.Chunk(rows, currenciesAcross) {
			part := GridPart{Head: []string{""}}
			for _, row := range across {
				part.Head = append(part.Head, row[0].String())
			}
			for i, label := range labels {
				label, isSum := strings.CutPrefix(label, "=")
				line := GridRow{Cells: []Cell{text(label)}, IsSum: isSum}
				for _, row := range across {
					line.Cells = append(line.Cells, row[i+1])
				}
				part.Rows = append(part.Rows, line)
			}
			g.Parts = append(g.Parts, part)
		}
		return err
	}
}

// asPivot sets currencies side by side, and adds each up. The table's columns are a currency, a
// label, a count and an amount, and it has the same number of labels for every currency.
func asPivot(labels int, total string) layout {
	return func(g *Grid, t Table) error {
		rows, _, err := firstRows(t, -1)
		for across := range slices.Chunk(rows, labels*currenciesAcross) {
			part := GridPart{Head: []string{""}}
			for _, row := range across[:labels] {
				part.Rows = append(part.Rows, GridRow{Cells: []Cell{row[1]}})
			}
			sum := GridRow{Cells: []Cell{text(total)}, IsSum: true}
			for one := range slices.Chunk(across, labels) {
				periods, money := count(0), amount(one[0][0].currency(), 0)
				for i, row := range one {
					part.Rows[i].Cells = append(part.Rows[i].Cells, row[2], row[3])
					periods.n, money.n = periods.n+row[2].n, money.n+row[3].n
				}
				part.Head, sum.Cells = append(part.Head, "Periods", one[0][0].String()), append(sum.Cells, periods, money)
			}
			part.Rows = append(part.Rows, sum)
			g.Parts = append(g.Parts, part)
		}
		return err
	}
}
