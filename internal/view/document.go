package view

import (
	"bytes"
	"errors"
	"fmt"

	"biller/internal/billing"
	"biller/internal/document"
)

// Render writes a document, and says what to do about a document that cannot be written in a format.
func Render(writer *document.Writer, d *document.Document, f document.Format) ([]byte, error) {
	var content bytes.Buffer
	err := writer.Write(&content, d, f)
	switch {
	case err == nil:
		return content.Bytes(), nil
	case errors.Is(err, document.ErrNoGlyph):
		const text = "%s: %w: set BILLER_PDF_FONT to a TrueType font that has it, or use --format html"
		return nil, billing.Refuse(text, d.Number, err)
	case errors.Is(err, document.ErrScript), errors.Is(err, document.ErrNoSellerTaxID):
		return nil, billing.Refuse("%s: %w: use --format html", d.Number, err)
	default:
		return nil, fmt.Errorf("%s: %w", d.Number, err)
	}
}
