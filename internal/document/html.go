package document

import (
	"bytes"
	_ "embed"
	"html/template"
	"sync"
)

var (
	//go:embed document.html
	pageSource string
	//go:embed document.css
	pageStyle string
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("document").Parse(pageSource))
})

// renderHTML makes one page that needs nothing else.
func (w *Writer) renderHTML(d *Document) ([]byte, error) {
	picture, err := w.logos.get(d.Seller.Logo)
	if err != nil {
		return nil, err
	}
	page := struct {
		*layout
		Style template.CSS
		Logo  template.URL
	}{layout: layOut(d), Style: template.CSS(pageStyle)}
	if picture != nil {
		page.Logo = template.URL(picture.dataURL)
	}
	var file bytes.Buffer
	err = pageTemplate().Execute(&file, page)
	return file.Bytes(), err
}
