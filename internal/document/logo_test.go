package document

import (
	"bytes"
	"image"
	"image/color/palette"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"strings"
	"testing"
)

func encoded(encode func(io.Writer, image.Image) error, picture image.Image) []byte {
	var file bytes.Buffer
	_ = encode(&file, picture)
	return file.Bytes()
}

func asJPEG(w io.Writer, picture image.Image) error { return jpeg.Encode(w, picture, nil) }
func asGIF(w io.Writer, picture image.Image) error  { return gif.Encode(w, picture, nil) }

func TestLogoThatPassesTheCheckCanBeDrawn(t *testing.T) {
	area := image.Rect(0, 0, 300, 40)
	for name, file := range map[string][]byte{
		"transparent": sampleLogo(),
		"16 bits":     encoded(png.Encode, image.NewNRGBA64(area)),
		"palette":     encoded(png.Encode, image.NewPaletted(area, palette.WebSafe)),
		"JPEG":        encoded(asJPEG, image.NewRGBA(area)),
		"grey JPEG":   encoded(asJPEG, image.NewGray(area)),
	} {
		t.Run(name, func(t *testing.T) {
			if err := CheckLogo(file); err != nil {
				t.Fatal(err)
			}
			pdf := write(t, invoice(func(d *Document) { d.Seller.Logo = file }), PDF)
			wantAll(t, pdf, "/Subtype /Image")
			run(t, pdf, "qpdf", "--check", "in.pdf")
		})
	}
}

func TestUnusableLogoIsRefused(t *testing.T) {
	for want, file := range map[string][]byte{
		"not a PNG": encoded(asGIF, image.NewGray(image.Rect(0, 0, 4, 4))),
		"or a JPEG": []byte("<svg/>"),
		"damaged":   sampleLogo()[:200],
		"2001 × 1":  encoded(png.Encode, image.NewGray(image.Rect(0, 0, MaxLogoPixels+1, 1))),
		"256 KiB":   append(sampleLogo(), make([]byte, MaxLogoBytes)...),
	} {
		if err := CheckLogo(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
