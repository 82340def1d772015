package report

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"io"
	"io/fs"
	"strconv"

	"github.com/xuri/excelize/v2"
)

// WriteXLSX writes one sheet for each table, and further ones for a table that has more rows than a sheet holds.
func (r *Report) WriteXLSX(w io.Writer) (err error) {
	book := newWorkbook(w)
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
	return book.save()
}

// workbook has excelize write all but the sheets themselves, which go straight into the archive. excelize's own stream
// keeps up to 32 MB of each sheet in memory until the workbook is saved.
type workbook struct {
	*excelize.File
	archive      *archive
	rowsPerSheet int
	headers      map[bool]int   // styles, by whether the column is of numbers
	styles       map[string]int // by number format
}

func newWorkbook(w io.Writer) *workbook {
	a := &archive{zip: zip.NewWriter(w), written: map[string]bool{}}
	a.zip.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(w, flate.BestSpeed)
	})
	return &workbook{
		File:         excelize.NewFile(),
		archive:      a,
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

// addSheet returns where to write a new sheet's XML, until the next is added. Its first row is printed on each page.
func (b *workbook) addSheet(name string) (io.Writer, error) {
	index, err := b.NewSheet(name)
	if err != nil {
		return nil, err
	}
	titles := &excelize.DefinedName{Name: "_xlnm.Print_Titles", RefersTo: "'" + name + "'!$1:$1", Scope: name}
	if err := b.SetDefinedName(titles); err != nil {
		return nil, err
	}
	return b.archive.Create("xl/worksheets/sheet" + strconv.Itoa(index+1) + ".xml")
}

// styleOf returns the style that has a cell's number format.
func (b *workbook) styleOf(c Cell) (style int, err error) {
	format := numberFormat(c)
	style, isKnown := b.styles[format]
	if !isKnown {
		style, err = b.NewStyle(&excelize.Style{CustomNumFmt: new(format), Alignment: alignment(c.isNumber())})
		b.styles[format] = style
	}
	return style, err
}

func numberFormat(c Cell) string {
	switch c.kind {
	case kindCount:
		return "#,##0"
	case kindAmount:
		return [...]string{"#,##0", "#,##0.0", "#,##0.00", "#,##0.000"}[c.currency().Decimals()]
	case kindPercent:
		return "0.00"
	case kindDate:
		return "yyyy-mm-dd"
	case kindTime:
		return "yyyy-mm-dd hh:mm:ss"
	default:
		return "@"
	}
}

func alignment(number bool) *excelize.Alignment {
	if number {
		return &excelize.Alignment{Horizontal: "right"}
	}
	return &excelize.Alignment{Horizontal: "left", Indent: 1}
}

func (b *workbook) save() error {
	b.SetZipWriter(func(io.Writer) excelize.ZipWriter { return b.archive })
	return b.Write(io.Discard)
}

// archive keeps the first file of each name, and so drops the empty sheets that excelize writes at the end.
type archive struct {
	zip     *zip.Writer
	written map[string]bool
}

func (a *archive) Create(name string) (io.Writer, error) {
	if a.written[name] {
		return io.Discard, nil
	}
	a.written[name] = true
	return a.zip.Create(name)
}

func (a *archive) AddFS(files fs.FS) error { return a.zip.AddFS(files) }

func (a *archive) Close() error { return a.zip.Close() }
