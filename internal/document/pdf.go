package document

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"slices"

	"github.com/signintech/gopdf"
)

func (w *Writer) renderPDF(d *Document) ([]byte, error) {
	for _, field := range d.textFields() {
		if err := w.fonts.check(field.name, *field.text); err != nil {
			return nil, err
		}
	}
	picture, err := w.logos.get(d.Seller.Logo)
	if err != nil {
		return nil, err
	}
	l := layOut(d)

	p := &painter{fonts: w.fonts}
	p.pdf.Start(gopdf.Config{PageSize: gopdf.Rect{W: pageWidth, H: pageHeight}})
	p.pdf.SetCompressLevel(zlib.BestSpeed)
	p.pdf.SetInfo(gopdf.PdfInfo{Title: l.Name(), Author: l.Issuer, Producer: "biller"})
	for i, s := range typeset(l, w.fonts, picture != nil) {
		if err := p.paintSheet(s); err != nil {
			return nil, err
		}
		if i > 0 || picture == nil {
			continue
		}
		if err := p.paintLogo(picture); err != nil {
			return nil, fmt.Errorf("draw the logo: %w", err)
		}
	}
	return p.pdf.GetBytesPdfReturnErr()
}

// painter draws typeset pages with gopdf.
type painter struct {
	pdf      gopdf.GoPdf
	fonts    *fonts
	embedded []*font
}

func (p *painter) paintSheet(s *sheet) error {
	p.pdf.AddPage()
	for _, b := range s.boxes {
		p.pdf.SetFillColor(b.colour.red, b.colour.green, b.colour.blue)
		p.pdf.RectFromUpperLeftWithStyle(b.x, b.y, b.width, b.height, "F")
	}
	for _, text := range s.texts {
		if err := p.paintText(text); err != nil {
			return err
		}
	}
	return nil
}

// paintText draws a line in runs of characters that come from the same font.
func (p *painter) paintText(t placedText) error {
	p.pdf.SetTextColor(t.colour.red, t.colour.green, t.colour.blue)
	p.pdf.SetXY(t.x, t.baseline)
	var runFont *font
	runStart := 0
	for i, r := range t.text {
		found, _ := p.fonts.find(r, t.isBold)
		if found == nil {
			return &CharacterError{fmt.Sprintf("%q", t.text), r, ErrNoGlyph}
		}
		if found == runFont {
			continue
		}
		if err := p.paintRun(t.text[runStart:i], runFont, t.size); err != nil {
			return err
		}
		runFont, runStart = found, i
	}
	return p.paintRun(t.text[runStart:], runFont, t.size)
}

// paintRun embeds a font when it is first used, so an extra font changes no document that does not need it.
func (p *painter) paintRun(text string, f *font, size float64) error {
	if text == "" {
		return nil
	}
	if !slices.Contains(p.embedded, f) {
		if err := p.pdf.AddTTFFontFromFontContainer(f.family, &p.fonts.parsed); err != nil {
			return err
		}
		p.embedded = append(p.embedded, f)
	}
	if err := p.pdf.SetFontWithStyle(f.family, gopdf.Regular, size); err != nil {
		return err
	}
	return p.pdf.Text(text)
}

func (p *painter) paintLogo(l *logo) error {
	width, height := float64(l.pixels.X), float64(l.pixels.Y)
	scale := min(logoWidth/width, logoHeight/height)
	size := &gopdf.Rect{W: width * scale, H: height * scale}
	return p.pdf.ImageByHolder(logoReader{bytes.NewReader(l.forPDF)}, margin, margin, size)
}

// logoReader is a gopdf.ImageHolder. gopdf's own would hash the file for every document.
type logoReader struct{ *bytes.Reader }

func (logoReader) ID() string { return "logo" }
