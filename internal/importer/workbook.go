package importer

import (
	"archive/zip"
	"encoding/xml"
	"fmt"
	"io"
	"iter"
	"path"
	"strings"
	"sync/atomic"
)

// workbook is an XLSX file. It is not read with excelize, whose row iterator tells neither a cell's
// type nor its format (15% comes as 0.15), and takes damaged XML for the end of the sheet.
type workbook struct {
	archive *zip.Reader
	sheets  []sheet
	formats []*numberFormat // by style
	strings *sharedStrings
}

type sheet struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
	part  string
}

// maxIndexBytes bounds the parts that are held in memory whole.
const maxIndexBytes = 32 << 20

func damaged(err error) *Problem {
	return problemf(0,
		"the file is no XLSX workbook, or is damaged or cut short (%v): save it again as .xlsx or CSV", err)
}

func (f *source) openWorkbook(content Content, names names) (table, error) {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return table{}, damaged(err)
	}
	room := uint64(MaxFileBytes)
	for _, part := range archive.File { // archive/zip holds each part to the size that it declares
		if part.UncompressedSize64 > room {
			return table{}, problemf(0, "the workbook unpacks to over the limit of %d GB: split it", MaxFileBytes>>30)
		}
		room -= part.UncompressedSize64
	}
	scratch, err := NewScratch()
	if err != nil {
		return table{}, err
	}
	f.release = scratch.Close
	w := &workbook{archive: archive, strings: &sharedStrings{file: scratch, ends: []uint32{0}}}
	if err := w.readIndex(); err != nil {
		return table{}, damaged(err)
	}
	return w.findTable(f.options.Sheet, names)
}

func (w *workbook) readIndex() error {
	var book struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []sheet `xml:"sheets>sheet"`
	}
	var links struct {
		All []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	if err := w.unmarshal("xl/workbook.xml", &book); err != nil {
		return err
	}
	if err := w.unmarshal("xl/_rels/workbook.xml.rels", &links); err != nil {
		return err
	}
	var styles styleSheet
	parts := map[string]string{}
	for _, link := range links.All {
		part, absolute := strings.CutPrefix(link.Target, "/")
		if !absolute {
			part = path.Join("xl", part)
		}
		var err error
		switch path.Base(link.Type) {
		case "worksheet":
			parts[link.ID] = part
		case "styles":
			err = w.unmarshal(part, &styles)
		case "sharedStrings":
			err = w.strings.load(w, part)
		}
		if err != nil {
			return err
		}
	}
	w.formats = styles.formats(book.Properties.Date1904)
	for _, s := range book.Sheets {
		s.part = parts[s.ID]
		if s.part != "" {
			w.sheets = append(w.sheets, s)
		}
	}
	return nil
}

// find looks a part up as the format prescribes, without regard to case.
func (w *workbook) find(name string) (*zip.File, error) {
	for _, part := range w.archive.File {
		if strings.EqualFold(strings.ReplaceAll(part.Name, `\`, "/"), name) {
			return part, nil
		}
	}
	return nil, fmt.Errorf("its part %q is missing", name)
}

func (w *workbook) open(name string) (io.ReadCloser, error) {
	part, err := w.find(name)
	if err != nil {
		return nil, err
	}
	return part.Open()
}

func (w *workbook) unmarshal(name string, into any) error {
	part, err := w.open(name)
	if err != nil {
		return err
	}
	defer part.Close()
	return xml.NewDecoder(io.LimitReader(part, maxIndexBytes)).Decode(into)
}

// isCandidate reports whether this is the sheet that --sheet names or, without that flag, a visible one.
func (s sheet) isCandidate(wanted string) bool {
	if wanted != "" {
		return strings.EqualFold(s.Name, wanted)
	}
	return !strings.Contains(strings.ToLower(s.State), "hidden")
}

// findTable takes the one visible sheet that has the table. It does not choose between two.
func (w *workbook) findTable(wanted string, names names) (best table, err error) {
	var all, fitting []string
	for _, s := range w.sheets {
		all = append(all, s.Name)
		if !s.isCandidate(wanted) {
			continue
		}
		t, err := w.table(s, names)
		if err != nil {
			return t, err
		}
		if _, err := newLayout(names, t.header); err == nil && t.known > 1 {
			fitting = append(fitting, s.Name)
		}
		if t.known > best.known || best.records == nil {
			best = t
		}
	}
	switch {
	case best.records == nil:
		return best, problemf(0, "no sheet to read: name one of %q with --sheet", all)
	case len(fitting) > 1:
		return best, problemf(0, "the sheets %q all hold %s: choose one with --sheet", fitting, names.schema.rows)
	}
	return best, best.checkHeader(names.schema)
}

func (w *workbook) table(s sheet, names names) (table, error) {
	t := table{records: func(read *atomic.Int64) iter.Seq2[record, error] { return w.records(s, read) }}
	part, err := w.find(s.part)
	if err != nil {
		return t, damaged(err)
	}
	t.size = part.FileInfo().Size()
	err = t.findHeader(names)
	return t, err
}
