package document

// The page is A4.
const (
	pageWidth   = 595.0
	pageHeight  = 842.0
	margin      = 50.0
	rightEdge   = pageWidth - margin
	textWidth   = rightEdge - margin
	ruleWeight  = 0.6
	baselineCut = 0.72 // how far down its line the baseline of a text is
)

// sheet is what is to be drawn on one page.
type sheet struct {
	boxes []box
	texts []placedText
}

// box is a filled rectangle. A rule is a thin one.
type box struct {
	x, y, width, height float64
	colour              colour
}

type placedText struct {
	x, baseline float64
	textLine
}

// column is lines of text that stand below each other.
type column struct {
	x       float64 // the left edge, or the right one if isRight
	isRight bool
	lines   []textLine
}

func (c *column) height() (height float64) {
	for _, line := range c.lines {
		height += line.height
	}
	return height
}

func heightOf(columns ...column) (height float64) {
	for i := range columns {
		height = max(height, columns[i].height())
	}
	return height
}

// flow fills pages from top to bottom.
type flow struct {
	fonts  *fonts
	sheets []*sheet
	y      float64
	bottom float64 // where the footer begins

	beginPage func() // puts what is repeated at the top of a new page
}

func (f *flow) sheet() *sheet { return f.sheets[len(f.sheets)-1] }

func (f *flow) turnPage() {
	f.sheets = append(f.sheets, &sheet{})
	f.y = margin
	f.beginPage()
}

// keepTogether turns the page unless a height fits on it, and reports whether it then does. What would fill more than
// half a page is left to run over, so that no page stays nearly empty.
func (f *flow) keepTogether(height float64) bool {
	if f.y+height > f.bottom && height <= pageHeight/2 {
		f.turnPage()
	}
	return f.y+height <= f.bottom
}

// put sets columns side by side, and goes on with them on new pages where they are too long.
func (f *flow) put(columns ...column) {
	for {
		top := f.y
		isDone := true
		for i := range columns {
			f.y = max(f.y, f.fill(f.sheet(), &columns[i], top, f.bottom))
			isDone = isDone && len(columns[i].lines) == 0
		}
		if isDone {
			return
		}
		f.turnPage()
	}
}

// fill takes as many lines off a column as fit between two heights, and returns where they end.
func (f *flow) fill(s *sheet, c *column, y, bottom float64) float64 {
	for len(c.lines) > 0 && y+c.lines[0].height <= bottom {
		line := c.lines[0]
		x := c.x
		if c.isRight {
			x -= f.fonts.width(line.text, line.style)
		}
		s.texts = append(s.texts, placedText{x, y + line.height*baselineCut, line})
		y += line.height
		c.lines = c.lines[1:]
	}
	return y
}

// rule draws a line from x to the right edge, with a space above and below it.
func (f *flow) rule(x float64, c colour, space float64) {
	f.y += space
	f.sheet().boxes = append(f.sheet().boxes, box{x, f.y, rightEdge - x, ruleWeight, c})
	f.y += space
}

// left wraps text into a column that begins at x.
func (f *flow) left(text string, s style, x, width float64) column {
	return column{x: x, lines: f.fonts.wrap(text, s, width)}
}

// figure sets a figure so that it ends at x.
func (f *flow) figure(text string, s style, x, width float64) column {
	return column{x: x, isRight: true, lines: f.fonts.shrink(text, s, width)}
}

// above continues a column with the lines of another.
func (c column) above(below column) column {
	c.lines = append(c.lines, below.lines...)
	return c
}
