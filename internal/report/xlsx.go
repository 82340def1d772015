package report

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// WriteXLSX writes one sheet for each table. A large sheet waits in a file in spillDir until the workbook is whole.
func (r *Report) WriteXLSX(w io.Writer, spillDir string) (err error) {
	book := newWorkbook(spillDir)
	defer func() { err = errors.Join(err, book.Close()) }()
	if err := book.prepare(r.Title()); err != nil {
		return err
	}
	for _, t := range r.Tables() {
		s := &sheet{workbook: book, table: t}
		if err := r.each(t, s.add); err != nil {
			return err
		}
		if err := s.finish(); err != nil {
			return err
		}
	}
	return book.save(w)
}

// save hands excelize an archive that writes straight to w. Left to itself, it would hold the whole file in memory.
func (b *workbook) save(w io.Writer) error {
	b.SetZipWriter(func(io.Writer) excelize.ZipWriter {
		archive := zip.NewWriter(w)
		archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
			return flate.NewWriter(w, flate.BestSpeed)
		})
		return archive
	})
	return b.Write(io.Discard)
}

type workbook struct {
	*excelize.File
	rowsPerSheet int
	headers      map[bool]int   // styles, by whether the column is of numbers
	styles       map[string]int // by number format
}

func newWorkbook(spillDir string) *workbook {
	return &workbook{
		File:         excelize.NewFile(excelize.Options{TmpDir: spillDir}),
		rowsPerSheet: excelize.TotalRows,
		headers:      map[bool]int{},
		styles:       map[string]int{},
	}
}

func (b *workbook) prepare(title string) (err error) {
	for _, number := range []bool{false, true} {
		b.headers[number], err = b.NewStyle(&excelize.Style{
			Font:      &excelize.Font{Family: "Calibri", Size: 11, Bold: true, Color: "FFFFFF"},
			Alignment: alignment(number),
			Fill:      excelize.Fill{Type: "pattern", Pattern: 1, Color: []string{"1F2A44"}},
		})
		if err != nil {
			return err
		}
	}
	return errors.Join(
		b.SetSheetName("Sheet1", "Summary"),
		b.SetDocProps(&excelize.DocProperties{Title: "Billing report, " + title, Creator: "biller"}),
	)
}

// cell gives a value its spreadsheet type and format. Text is written as a string, which a spreadsheet never evaluates.
func (b *workbook) cell(c Cell) (cell excelize.Cell, err error) {
	format := "@"
	switch c.kind {
	case kindBlank:
		return cell, nil
	case kindCount:
		format = "#,##0"
		cell.Value = c.n
	case kindAmount:
		format = strings.TrimSuffix("#,##0."+"000"[:c.currency().Decimals()], ".")
		cell.Value, err = strconv.ParseFloat(c.plain(), 64) // a spreadsheet has no other kind of number
	case kindPercent:
		format = "0.00"
		cell.Value, err = strconv.ParseFloat(c.plain(), 64)
	case kindDate:
		format = "yyyy-mm-dd"
		cell.Value = c.at
	case kindTime:
		format = "yyyy-mm-dd hh:mm:ss"
		// A spreadsheet's times have no zone, so write the time that the local clock showed.
		_, offset := c.at.Zone()
		cell.Value = c.at.UTC().Add(time.Duration(offset) * time.Second)
	default:
		cell.Value = c.String()
	}
	if b.styles[format] == 0 && err == nil {
		b.styles[format], err = b.NewStyle(&excelize.Style{CustomNumFmt: &format, Alignment: alignment(c.isNumber())})
	}
	cell.StyleID = b.styles[format]
	return cell, err
}

func alignment(number bool) *excelize.Alignment {
	if number {
		return &excelize.Alignment{Horizontal: "right"}
	}
	return &excelize.Alignment{Horizontal: "left", Indent: 1}
}

// sampleRows is how many rows decide a sheet's column widths, which have to be written first.
const sampleRows = 200

// sheet writes one table, on as many sheets as it takes.
type sheet struct {
	*workbook
	table  Table
	sample [][]Cell
	widths []int
	stream *excelize.StreamWriter
	parts  int
	row    int // the last one written
	values []any
}

func (s *sheet) add(row ...Cell) error {
	if s.stream != nil {
		return s.write(row)
	}
	s.sample = append(s.sample, append([]Cell(nil), row...))
	if len(s.sample) < sampleRows {
		return nil
	}
	return s.start()
}

func (s *sheet) finish() error {
	if s.stream == nil {
		if err := s.start(); err != nil {
			return err
		}
	}
	return s.stream.Flush()
}

func (s *sheet) start() error {
	for i, c := range s.table.columns {
		width := len(c.label())
		for _, row := range s.sample {
			width = max(width, len(row[i].String()))
			if row[i].kind == kindTime || row[i].kind == kindAmount {
				// Leave room for a time's seconds, or for a larger amount further down.
				width = max(width, len(row[i].String())+4)
			}
		}
		s.widths = append(s.widths, min(width+width/10+4, 200))
	}
	err := s.nextPart()
	for _, row := range s.sample {
		if err == nil {
			err = s.write(row)
		}
	}
	return err
}

func (s *sheet) nextPart() (err error) {
	name := s.table.Title
	s.parts++
	if s.parts > 1 {
		name += " " + strconv.Itoa(s.parts)
	}
	if _, err := s.NewSheet(name); err != nil {
		return err
	}
	err = errors.Join(
		s.SetSheetProps(name, &excelize.SheetPropsOptions{FitToPage: new(true)}),
		s.SetPageLayout(name, &excelize.PageLayoutOptions{
			Orientation: new("landscape"), FitToWidth: new(1), FitToHeight: new(0),
		}),
		s.SetHeaderFooter(name, &excelize.HeaderFooterOptions{OddHeader: "&L&A", OddFooter: "&RPage &P of &N"}),
		s.SetDefinedName(&excelize.DefinedName{
			Name: "_xlnm.Print_Titles", RefersTo: "'" + name + "'!$1:$1", Scope: name,
		}),
	)
	if err != nil {
		return err
	}
	s.stream, err = s.NewStreamWriter(name)
	if err != nil {
		return err
	}
	var header []any
	for i, c := range s.table.columns {
		number := c.isMoney || (len(s.sample) > 0 && s.sample[0][i].isNumber())
		header = append(header, excelize.Cell{StyleID: s.headers[number], Value: c.label()})
		err = errors.Join(err, s.stream.SetColWidth(i+1, i+1, float64(s.widths[i])))
	}
	s.row = 1
	frozenHeader := &excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}
	return errors.Join(err, s.stream.SetPanes(frozenHeader), s.stream.SetRow("A1", header))
}

func (s *sheet) write(row []Cell) error {
	if s.row == s.rowsPerSheet {
		if err := errors.Join(s.stream.Flush(), s.nextPart()); err != nil {
			return err
		}
	}
	s.values = s.values[:0]
	for _, c := range row {
		cell, err := s.cell(c)
		if err != nil {
			return err
		}
		s.values = append(s.values, cell)
	}
	s.row++
	return s.stream.SetRow("A"+strconv.Itoa(s.row), s.values)
}
