package report

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// A sheet's header stays in view, and it is printed across one page, under its name.
const (
	sheetBegins = xml.Header + `<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">` +
		`<sheetPr><pageSetUpPr fitToPage="1"/></sheetPr><sheetViews><sheetView workbookViewId="0">` +
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>`
	sheetEnds = `</sheetData><pageSetup orientation="landscape" fitToWidth="1" fitToHeight="0"/><headerFooter>` +
		`<oddHeader>&amp;L&amp;A</oddHeader><oddFooter>&amp;RPage &amp;P of &amp;N</oddFooter>` +
		`</headerFooter></worksheet>`
)

// sampleRows is how many rows decide a sheet's column widths, which have to be written first.
const sampleRows = 200

// sheet writes one table, on as many sheets as it takes.
type sheet struct {
	*workbook
	table   Table
	sample  [][]Cell
	out     io.Writer
	pending bytes.Buffer
	parts   int
	row     int // the last one written
}

func (s *sheet) add(row ...Cell) error {
	if s.out != nil {
		return s.write(row)
	}
	s.sample = append(s.sample, slices.Clone(row))
	if len(s.sample) < sampleRows {
		return nil
	}
	return s.start()
}

func (s *sheet) finish() error {
	if s.out == nil {
		if err := s.start(); err != nil {
			return err
		}
	}
	return s.endPart()
}

func (s *sheet) start() error {
	err := s.beginPart()
	for _, row := range s.sample {
		if err == nil {
			err = s.write(row)
		}
	}
	return err
}

func (s *sheet) widthOf(column int) int {
	width := len(s.table.columns[column].label())
	for _, row := range s.sample {
		c := row[column]
		width = max(width, len(c.String()))
		if c.kind == kindTime || c.kind == kindAmount {
			// Leave room for a time's seconds, or for a larger amount further down.
			width = max(width, len(c.String())+4)
		}
	}
	return min(width+width/10+4, 200)
}

func (s *sheet) beginPart() (err error) {
	name := s.table.Title
	s.parts++
	if s.parts > 1 {
		name += " " + strconv.Itoa(s.parts)
	}
	s.out, err = s.addSheet(name)
	if err != nil {
		return err
	}
	s.pending.WriteString(sheetBegins + `<cols>`)
	for i := range s.table.columns {
		fmt.Fprintf(&s.pending, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, s.widthOf(i))
	}
	s.pending.WriteString(`</cols><sheetData><row r="1">`)
	for i, c := range s.table.columns {
		isNumber := c.isMoney || len(s.sample) > 0 && s.sample[0][i].isNumber()
		s.writeCell(text(c.label()), s.headers[isNumber])
	}
	s.pending.WriteString(`</row>`)
	s.row = 1
	return nil
}

func (s *sheet) endPart() error {
	s.pending.WriteString(sheetEnds)
	return s.flush()
}

func (s *sheet) flush() error {
	_, err := s.pending.WriteTo(s.out)
	return err
}

func (s *sheet) write(row []Cell) error {
	if s.row == s.rowsPerSheet {
		if err := s.endPart(); err != nil {
			return err
		}
		if err := s.beginPart(); err != nil {
			return err
		}
	}
	s.row++
	s.pending.WriteString(`<row r="`)
	s.writeInt(int64(s.row))
	s.pending.WriteString(`">`)
	for _, c := range row {
		style, err := s.styleOf(c)
		if err != nil {
			return err
		}
		s.writeCell(c, style)
	}
	s.pending.WriteString(`</row>`)
	if s.pending.Len() < 64<<10 {
		return nil
	}
	return s.flush()
}

// writeCell gives a value its spreadsheet type. Text is written as a string, which a spreadsheet never evaluates.
// A cell has no address, and follows the one before it.
func (s *sheet) writeCell(c Cell, style int) {
	if c.kind == kindBlank {
		s.pending.WriteString(`<c/>`)
		return
	}
	s.pending.WriteString(`<c s="`)
	s.writeInt(int64(style))
	switch {
	case c.isNumber():
		s.pending.WriteString(`"><v>`)
		s.pending.WriteString(c.plain())
		s.pending.WriteString(`</v></c>`)
	case c.kind == kindDate || c.kind == kindTime:
		s.pending.WriteString(`"><v>`)
		s.pending.Write(strconv.AppendFloat(s.pending.AvailableBuffer(), serialDay(c.at), 'f', -1, 64))
		s.pending.WriteString(`</v></c>`)
	default:
		s.pending.WriteString(`" t="inlineStr"><is>`)
		s.writeText(c.String())
		s.pending.WriteString(`</t></is></c>`)
	}
}

func (s *sheet) writeInt(n int64) {
	s.pending.Write(strconv.AppendInt(s.pending.AvailableBuffer(), n, 10))
}

// serialDay counts days from 30 December 1899. A spreadsheet's times have no zone, so it goes by the local clock.
func serialDay(t time.Time) float64 {
	const unixEpoch, secondsADay = 25569, 86400
	_, offset := t.Zone()
	return unixEpoch + float64(t.Unix()+int64(offset))/secondsADay
}

// characterCode is what a spreadsheet would read as the code of one character.
var characterCode = regexp.MustCompile(`_(x[0-9A-Fa-f]{4}_)`)

func (s *sheet) writeText(text string) {
	if isWord(text) && len(text) <= excelize.TotalCellChars && !strings.Contains(text, "_x") {
		s.pending.WriteString(`<t>`)
		s.pending.WriteString(text)
		return
	}
	characters := []rune(text)
	text = string(characters[:min(len(characters), excelize.TotalCellChars)])
	s.pending.WriteString(`<t xml:space="preserve">`)
	_ = xml.EscapeText(&s.pending, []byte(characterCode.ReplaceAllString(text, "_x005F_$1"))) // a buffer takes all
}
