package document

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	_ "image/jpeg" // for image.Decode
	"image/png"
	"sync"
)

// The limits of a logo, which every document carries.
const (
	MaxLogoBytes  = 256 << 10
	MaxLogoPixels = 2000 // in width, and in height
)

// CheckLogo says why a file cannot be a seller's logo, if it cannot. The error's words follow "the logo".
func CheckLogo(file []byte) error {
	_, _, err := decodeLogo(file)
	return err
}

func decodeLogo(file []byte) (picture image.Image, format string, err error) {
	if len(file) > MaxLogoBytes {
		return nil, "", fmt.Errorf("is larger than %d KiB", MaxLogoBytes>>10)
	}
	size, format, err := image.DecodeConfig(bytes.NewReader(file))
	if format != "png" && format != "jpeg" {
		return nil, "", errors.New("is not a PNG or a JPEG")
	}
	if err != nil {
		return nil, "", fmt.Errorf("is damaged: %w", err)
	}
	if min(size.Width, size.Height) < 1 || max(size.Width, size.Height) > MaxLogoPixels {
		return nil, "", fmt.Errorf("has %d × %d pixels, and may have from 1 to %d each way",
			size.Width, size.Height, MaxLogoPixels)
	}
	picture, _, err = image.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, "", fmt.Errorf("is damaged: %w", err)
	}
	return picture, format, nil
}

// logo is a seller's logo, ready for both kinds of page.
type logo struct {
	pixels  image.Point
	dataURL string
	forPDF  []byte
}

func prepareLogo(file []byte) (*logo, error) {
	picture, format, err := decodeLogo(file)
	if err != nil {
		return nil, fmt.Errorf("the logo %w", err)
	}
	l := &logo{
		pixels:  picture.Bounds().Size(),
		dataURL: "data:image/" + format + ";base64," + base64.StdEncoding.EncodeToString(file),
		forPDF:  bytes.Clone(file),
	}
	if format != "jpeg" || picture.ColorModel() != color.YCbCrModel {
		l.forPDF, err = opaquePNG(picture)
	}
	return l, err
}

// opaquePNG lays a picture on white. gopdf copies such a PNG as it is, but would unpack a transparent one for every
// document, and refuses one that is interlaced or has 16 bits.
func opaquePNG(picture image.Image) ([]byte, error) {
	bounds := picture.Bounds()
	opaque := image.NewRGBA(bounds)
	draw.Draw(opaque, bounds, image.White, image.Point{}, draw.Src)
	draw.Draw(opaque, bounds, picture, bounds.Min, draw.Over)
	var file bytes.Buffer
	err := png.Encode(&file, opaque)
	return file.Bytes(), err
}

// maxCachedLogos is ample, since an export meets another logo only where the seller changed it.
const maxCachedLogos = 16

// logoCache prepares each logo once. The zero logoCache is ready for use.
type logoCache struct {
	mutex  sync.Mutex
	byFile map[string]*logo
}

// get returns nil for a seller without a logo.
func (c *logoCache) get(file []byte) (*logo, error) {
	if len(file) == 0 {
		return nil, nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if l, isCached := c.byFile[string(file)]; isCached {
		return l, nil
	}
	l, err := prepareLogo(file)
	if err != nil {
		return nil, err
	}
	if c.byFile == nil || len(c.byFile) == maxCachedLogos {
		c.byFile = map[string]*logo{}
	}
	c.byFile[string(file)] = l
	return l, nil
}
