package document

import (
	"fmt"
	"strings"
)

const (
	gutter         = 18.0
	logoWidth      = 170.0
	logoHeight     = 50.0
	maxFigureWidth = 80.0
	sumsLeft       = 300.0
	rowSpace       = 5.0
	maxFooterLines = 6 // a longer footer is set once, at the end
	footerBottom   = pageHeight - 36
)

// typesetter arranges a layout on pages.
type typesetter struct {
	flow
	*layout
	figureWidths []float64
	isInTable    bool
}

func typeset(l *layout, fonts *fonts, hasLogo bool) []*sheet {
	t := &typesetter{flow: flow{fonts: fonts, sheets: []*sheet{{}}, y: margin}, layout: l}
	t.beginPage = t.runningHead

	footer := t.left(l.Footer, smallStyle, margin, textWidth-90)
	var longFooter column
	if len(footer.lines) > maxFooterLines {
		longFooter, footer = footer, column{}
	}
	footerTop := footerBottom - max(footer.height(), smallStyle.height)
	t.bottom = footerTop - 24

	t.header(hasLogo)
	t.parties()
	t.facts()
	t.table()
	t.sums()
	t.notes()
	t.closing()
	t.y += gutter
	t.put(longFooter)
	t.footers(footer, footerTop)
	return t.sheets
}

func (t *typesetter) header(hasLogo bool) {
	const half = (textWidth - gutter) / 2
	title := t.figure(t.Title, titleStyle, rightEdge, half).above(t.figure(t.Number, numberStyle, rightEdge, half))
	if hasLogo {
		t.put(title)
	} else {
		t.put(t.left(t.Issuer, issuerStyle, margin, half), title)
	}
	t.y += 34
}

func (t *typesetter) runningHead() {
	t.put(t.figure(t.Name(), strongStyle, rightEdge, textWidth))
	t.y += gutter
	if t.isInTable {
		t.tableHeading()
	}
}

func (t *typesetter) parties() {
	var columns []column
	const width = sumsLeft - margin - gutter
	for i, party := range t.Parties {
		x := margin + float64(i)*(sumsLeft-margin)
		c := t.left(strings.ToUpper(party.Label), labelStyle, x, width)
		c = c.above(t.left(party.Name, strongStyle, x, width))
		c = c.above(t.left(strings.Join(party.Lines, "\n"), bodyStyle, x, width))
		columns = append(columns, c)
	}
	t.put(columns...)
	t.y += 14
}

func (t *typesetter) facts() {
	t.rule(margin, ruleColour, 8)
	for _, columns := range t.factRows(t.Facts, bodyStyle, margin, textWidth) {
		t.keepTogether(heightOf(columns...))
		t.put(columns...)
		t.y += 3
	}
	t.rule(margin, ruleColour, 6)
	t.y += 16
}

// factRows sets facts side by side, each as wide as it needs, in as many rows as that takes.
// Facts that fit in one row are spread over it.
func (t *typesetter) factRows(facts []fact, s style, left, width float64) (rows [][]column) {
	var used float64
	for _, f := range facts {
		needed := min(width, max(t.fonts.width(f.Label, smallStyle), t.fonts.width(f.Value, s)))
		if len(rows) == 0 || used+needed > width {
			rows = append(rows, nil)
			used = 0
		}
		c := t.left(f.Label, smallStyle, left+used, needed).above(t.left(f.Value, s, left+used, needed))
		rows[len(rows)-1] = append(rows[len(rows)-1], c)
		used += needed + gutter
	}
	if len(rows) == 1 {
		spare := (width - used + gutter) / float64(len(facts))
		for i := range rows[0] {
			rows[0][i].x += spare * float64(i)
		}
	}
	return rows
}

func (t *typesetter) table() {
	for i, heading := range t.Heading.Figures {
		width := t.fonts.width(strings.ToUpper(heading), labelStyle)
		for _, r := range t.Rows {
			width = max(width, t.fonts.width(r.Figures[i], bodyStyle))
		}
		t.figureWidths = append(t.figureWidths, min(width, maxFigureWidth))
	}
	t.keepTogether(5 * bodyStyle.height)
	t.tableHeading()
	t.isInTable = true
	for _, r := range t.Rows {
		columns := t.cells(r, bodyStyle)
		t.keepTogether(heightOf(columns...))
		t.put(columns...)
		t.rule(margin, ruleColour, rowSpace)
	}
	t.isInTable = false
}

func (t *typesetter) tableHeading() {
	heading := row{Text: strings.ToUpper(t.Heading.Text)}
	for _, text := range t.Heading.Figures {
		heading.Figures = append(heading.Figures, strings.ToUpper(text))
	}
	t.put(t.cells(heading, labelStyle)...)
	t.rule(margin, mainColour, 3)
	t.y += rowSpace - 3
}

// cells gives the description all the width that the figures leave.
func (t *typesetter) cells(r row, s style) []column {
	columns := make([]column, 1+len(r.Figures))
	x := rightEdge
	for i := len(r.Figures) - 1; i >= 0; i-- {
		columns[1+i] = t.figure(r.Figures[i], s, x, t.figureWidths[i])
		x -= t.figureWidths[i] + gutter
	}
	columns[0] = t.left(r.Text, s, margin, x-margin).above(t.left(r.Detail, smallStyle, margin, x-margin))
	return columns
}

func (t *typesetter) sums() {
	const space = 3.0
	var rows [][]column
	height := resultStyle.height + 4*space
	for _, sum := range t.Sums {
		columns := t.sumCells(sum, softStyle, bodyStyle)
		rows = append(rows, columns)
		height += space + heightOf(columns...)
	}
	t.keepTogether(height)
	for _, columns := range rows {
		t.y += space
		t.put(columns...)
	}
	t.rule(sumsLeft, mainColour, 2*space)
	t.put(t.sumCells(t.Result, resultStyle, resultStyle)...)
	t.y += 14
}

func (t *typesetter) sumCells(sum fact, label, value style) []column {
	const width = rightEdge - sumsLeft
	valueWidth := min(t.fonts.width(sum.Value, value), width/2)
	return []column{
		t.left(sum.Label, label, sumsLeft, width-valueWidth-8),
		t.figure(sum.Value, value, rightEdge, valueWidth),
	}
}

func (t *typesetter) notes() {
	t.put(t.left(strings.Join(t.Notes, "\n"), bodyStyle, margin, textWidth))
	t.y += 12
}

// closing is set in a shaded box, unless it is so long that it runs over pages.
func (t *typesetter) closing() {
	const padding, space = 12.0, 6.0
	const x, width = margin + padding, textWidth - 2*padding
	text := t.left(strings.ToUpper(t.Closing.Label), labelStyle, x, width)
	text = text.above(t.left(t.Closing.Text, bodyStyle, x, width))
	rows := t.factRows(t.Closing.Facts, strongStyle, x, width)
	height := text.height() + 2*padding - 4
	for _, columns := range rows {
		height += space + heightOf(columns...)
	}
	if t.keepTogether(height) {
		t.sheet().boxes = append(t.sheet().boxes, box{margin, t.y, textWidth, height, washColour})
	}
	t.y += padding - 3
	t.put(text)
	for _, columns := range rows {
		t.y += space
		t.put(columns...)
	}
}

// footers come last, when the number of pages is known.
func (t *typesetter) footers(footer column, top float64) {
	for i, s := range t.sheets {
		s.boxes = append(s.boxes, box{margin, top - 8, textWidth, ruleWeight, ruleColour})
		text := footer
		t.fill(s, &text, top, pageHeight)
		number := t.figure(fmt.Sprintf("Page %d of %d", i+1, len(t.sheets)), smallStyle, rightEdge, 80)
		t.fill(s, &number, top, pageHeight)
	}
}
