package document

import (
	"errors"
	"fmt"
	"io"

	"biller/internal/pricing"
)

// Format is a kind of file that a document is written as.
type Format string

// The formats.
const (
	HTML Format = "html"
	PDF  Format = "pdf"
	UBL  Format = "ubl"
)

// ParseFormat reads the name of a format.
func ParseFormat(name string) (Format, error) {
	switch f := Format(name); f {
	case HTML, PDF, UBL:
		return f, nil
	default:
		return "", fmt.Errorf("%q is not a format: use pdf, html or ubl", name)
	}
}

// Extension is how the name of such a file ends, with the dot.
func (f Format) Extension() string {
	if f == UBL {
		return ".xml"
	}
	return "." + string(f)
}

// MediaType is the Content-Type of such a file.
func (f Format) MediaType() string {
	switch f {
	case HTML:
		return "text/html; charset=utf-8"
	case PDF:
		return "application/pdf"
	default:
		return "application/xml"
	}
}

// Writer writes documents. It keeps the fonts and the logos that it has parsed, so make one and share it.
// It is safe for concurrent use.
type Writer struct {
	fonts *fonts
	logos logoCache
}

// NewWriter makes a Writer. extraFont is empty, or a TrueType font for the characters that DejaVu Sans lacks.
func NewWriter(extraFont []byte) (*Writer, error) {
	f, err := loadFonts(extraFont)
	if err != nil {
		return nil, err
	}
	return &Writer{fonts: f}, nil
}

// Write writes a document in a format. If the document cannot be written, out gets nothing.
func (w *Writer) Write(out io.Writer, d *Document, f Format) error {
	file, err := w.render(d, f)
	if err != nil {
		return err
	}
	_, err = out.Write(file)
	return err
}

func (w *Writer) render(d *Document, f Format) ([]byte, error) {
	if err := d.check(); err != nil {
		return nil, err
	}
	d = d.cleaned()
	switch f {
	case HTML:
		return w.renderHTML(d)
	case PDF:
		return w.renderPDF(d)
	case UBL:
		return renderUBL(d)
	default:
		return nil, fmt.Errorf("%q is not a format", f)
	}
}

// check refuses a document whose figures contradict each other.
func (d *Document) check() error {
	if d.Seller == nil {
		return errors.New("the document has no seller")
	}
	want := d.Total
	if d.TaxOnTop {
		want = d.Net()
	}
	if sum := pricing.Sum(d.Lines); sum != want {
		return fmt.Errorf("the lines come to %s instead of %s", d.Currency.Format(sum), d.Currency.Format(want))
	}
	if d.Tax != 0 && d.TaxPercent.IsZero() {
		return fmt.Errorf("the document has %s of tax but no rate", d.Currency.Format(d.Tax))
	}
	return nil
}
