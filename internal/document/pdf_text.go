package document

import (
	"strings"
	"unicode"
)

// Lengths on a PDF page are in points, measured from the top left corner of the page.

type colour struct{ red, green, blue uint8 }

// The colours are those of document.css.
var (
	inkColour  = colour{0x1b, 0x23, 0x33}
	softColour = colour{0x5b, 0x65, 0x78}
	ruleColour = colour{0xe1, 0xe5, 0xec}
	washColour = colour{0xf5, 0xf7, 0xfa}
	mainColour = colour{0x33, 0x50, 0x9e}
)

type style struct {
	size   float64
	height float64 // of a line
	colour colour
	isBold bool
}

var (
	titleStyle  = style{24, 30, mainColour, true}
	issuerStyle = style{15, 24, inkColour, true}
	numberStyle = style{11, 16, inkColour, false}
	resultStyle = style{11.5, 18, mainColour, true}
	labelStyle  = style{7, 14, mainColour, true}
	bodyStyle   = style{9, 13.5, inkColour, false}
	strongStyle = style{9, 13.5, inkColour, true}
	softStyle   = style{9, 13.5, softColour, false}
	smallStyle  = style{7.5, 11, softColour, false}
)

// textLine is text that fits on one line.
type textLine struct {
	text string
	style
}

func (f *fonts) width(text string, s style) (width float64) {
	for _, r := range text {
		_, advance := f.find(r, s.isBold)
		width += advance
	}
	return width * s.size
}

// wrap breaks text into lines of at most a width. Empty text has none.
func (f *fonts) wrap(text string, s style, width float64) (lines []textLine) {
	if text == "" {
		return nil
	}
	for paragraph := range strings.SplitSeq(composed(text), "\n") {
		if paragraph == "" {
			lines = append(lines, textLine{"", s})
		}
		for paragraph != "" {
			end := f.lineEnd(paragraph, s, width)
			lines = append(lines, textLine{strings.TrimRight(paragraph[:end], " "), s})
			paragraph = strings.TrimLeft(paragraph[end:], " ")
		}
	}
	return lines
}

// lineEnd finds where the first line of a paragraph ends: at a space if there is one, and after a character at least.
func (f *fonts) lineEnd(paragraph string, s style, width float64) int {
	const tolerance = 0.01 // lets text fit a column that was measured from it
	var used float64
	lastSpace := 0
	for i, r := range paragraph {
		if r == ' ' {
			lastSpace = i
		}
		_, advance := f.find(r, s.isBold)
		used += advance * s.size
		if used <= width+tolerance || i == 0 || unicode.Is(unicode.Mn, r) {
			continue
		}
		if lastSpace > 0 {
			return lastSpace
		}
		return i
	}
	return len(paragraph)
}

// shrink sets a figure on one line, in smaller type if need be. A figure that wrapped would read as two.
func (f *fonts) shrink(figure string, s style, width float64) []textLine {
	if needed := f.width(figure, s); needed > width {
		s.size *= width / needed
	}
	return []textLine{{figure, s}}
}
