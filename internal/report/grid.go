package report

import (
	"errors"
	"slices"
	"strings"
)

// shownRows is the most rows of a table that a person is shown. The other formats have them all.
const shownRows = 100

// Room is how much fits on a page.
type Room struct {
	Rows  int // of a table that grows with the book
	Width int // in characters
}

// Grid is a table laid out for a person.
type Grid struct {
	Title, Note string
	Empty       string // stands in for the rows if there are none
	Parts       []GridPart
	Footnote    string
	Truncated   bool
	Source      string // the table that has every row
}

// GridPart is as much of a grid as fits across a page.
type GridPart struct {
	Head   []string
	Rows   []GridRow
	Paired bool // the columns after the first come in twos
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

// IsZero reports whether the cell is the number 0.
func (c Cell) IsZero() bool { return c.isNumber() && c.n == 0 }

// allRows is the limit for a table that does not grow with the book.
const allRows = -1

var errRowLimit = errors.New("enough rows")

// firstRows reads up to limit rows, and reports whether there are more.
func firstRows(t Table, limit int) (rows [][]Cell, more bool, err error) {
	err = t.rows(func(row ...Cell) error {
		if len(rows) == limit {
			return errRowLimit
		}
		rows = append(rows, slices.Clone(row))
		return nil
	})
	if errors.Is(err, errRowLimit) {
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
		rows, g.Truncated, err = firstRows(t, limit)
		if len(rows) == 0 {
			return err
		}
		part := GridPart{Rows: make([]GridRow, len(rows))}
		for i, c := range t.columns {
			if names != nil && !slices.Contains(names, c.name) {
				continue
			}
			part.Head = append(part.Head, headingFor(c))
			for at, row := range rows {
				part.Rows[at].Cells = append(part.Rows[at].Cells, row[i])
			}
		}
		g.Parts = []GridPart{part}
		return nil
	}
}

// block is one currency's columns in a grid that sets currencies side by side.
type block struct {
	head []string
	rows [][]Cell // one for each label
}

func (b block) width() (width int) {
	for i, head := range b.head {
		widest := len(head)
		for _, row := range b.rows {
			widest = max(widest, len(row[i].String()))
		}
		width += widest + 2
	}
	return width
}

// sideBySide sets blocks to the right of their labels, in as few parts as the room allows.
// A label that begins with "=" is that of a sum.
func sideBySide(room Room, labels []string, blocks []block) (parts []GridPart) {
	left := 0 // the width that is still free in the last part
	for _, b := range blocks {
		if left < b.width() {
			part := GridPart{Head: []string{""}, Paired: len(b.head) == 2}
			left = room.Width
			for _, label := range labels {
				label, isSum := strings.CutPrefix(label, "=")
				part.Rows = append(part.Rows, GridRow{[]Cell{text(label)}, isSum})
				left = min(left, room.Width-len(label))
			}
			parts = append(parts, part)
		}
		part := &parts[len(parts)-1]
		part.Head = append(part.Head, b.head...)
		left -= b.width()
		for i, cells := range b.rows {
			part.Rows[i].Cells = append(part.Rows[i].Cells, cells...)
		}
	}
	return parts
}

// asStatement transposes a table that has one row for each currency, so that the currencies become columns.
// There is a label for each of the table's columns after the currency.
func asStatement(room Room, labels ...string) layout {
	return func(g *Grid, t Table) error {
		rows, _, err := firstRows(t, allRows)
		var blocks []block
		for _, row := range rows {
			blocks = append(blocks, block{[]string{row[0].String()}, slices.Collect(slices.Chunk(row[1:], 1))})
		}
		g.Parts = sideBySide(room, labels, blocks)
		return err
	}
}

// asPivot sets currencies side by side, and adds each up. The table's columns are a currency, a
// label, a count and an amount, and every currency has the same labels.
// The counts are headed by their column's name.
// Labels whose count and amount are zero in every currency get no row, and are named in a footnote instead.
func asPivot(room Room, total string) layout {
	return func(g *Grid, t Table) error {
		rows, _, err := firstRows(t, allRows)
		if len(rows) == 0 {
			return err
		}
		rows, used, unused := withoutUnusedLabels(rows)
		if len(unused) > 0 {
			g.Footnote = "None: " + strings.ToLower(strings.Join(unused, ", ")) + "."
		}
		var blocks []block
		for one := range slices.Chunk(rows, len(used)) {
			currencyCell := one[0][0]
			b := block{head: []string{headingFor(t.columns[2]), currencyCell.String()}}
			counted := count(0)
			sum := amount(currencyCell.currency(), 0)
			for _, row := range one {
				b.rows = append(b.rows, row[2:])
				counted.n += row[2].n
				sum.n += row[3].n
			}
			b.rows = append(b.rows, []Cell{counted, sum})
			blocks = append(blocks, b)
		}
		g.Parts = sideBySide(room, append(used, "="+total), blocks)
		return nil
	}
}

func withoutUnusedLabels(rows [][]Cell) (kept [][]Cell, used, unused []string) {
	isUsed := map[Cell]bool{}
	for _, row := range rows {
		isUsed[row[1]] = isUsed[row[1]] || !row[2].IsZero() || !row[3].IsZero()
	}
	for _, row := range rows[:len(isUsed)] {
		if isUsed[row[1]] {
			used = append(used, row[1].String())
		} else {
			unused = append(unused, row[1].String())
		}
	}
	return slices.DeleteFunc(rows, func(row []Cell) bool { return !isUsed[row[1]] }), used, unused
}

func headingFor(c column) string {
	switch c.name {
	case "id":
		return "ID"
	case "tax_id":
		return "Tax ID"
	case "age_days":
		return "Days"
	default:
		return titleOf(strings.TrimSuffix(c.label(), "_id"))
	}
}
