package pricelist

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg" // registers the format
	_ "image/png"  // registers the format
	"io/fs"
	"path"

	"biller/internal/pricing"
)

// logo reads the picture that a path names.
func (r *reader) logo(into *[]byte) field {
	return func(v value) error {
		var name string
		if err := detail(&name)(v); err != nil || name == "" {
			return err
		}
		name = path.Clean(name)
		if r.folder == nil || !fs.ValidPath(name) {
			return v.mustBe("the path of a PNG or JPEG in the file's folder or below it, such as logo.png")
		}
		picture, err := readLogo(r.folder, name)
		if err != nil {
			return err
		}
		*into = picture
		return checkLogo(picture)
	}
}

func readLogo(folder fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(folder, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("names %.80q, and there is no such file beside this one", name)
	case err != nil:
		return nil, fmt.Errorf("cannot be read: %w", err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("names %.80q, which is not a file", name)
	case info.Size() > pricing.MaxLogoBytes:
		return nil, fmt.Errorf("has %d bytes, and may have %d KB", info.Size(), pricing.MaxLogoBytes>>10)
	}
	picture, err := fs.ReadFile(folder, name)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	return picture, nil
}

// checkLogo decodes the whole picture, since every invoice that is issued with it must render for good.
func checkLogo(picture []byte) error {
	size, format, err := image.DecodeConfig(bytes.NewReader(picture))
	if err != nil || format != "png" && format != "jpeg" {
		return errors.New("is not a PNG or a JPEG")
	}
	if max(size.Width, size.Height) > pricing.MaxLogoPixels {
		return fmt.Errorf("has %d × %d pixels, and may have %d a side", size.Width, size.Height, pricing.MaxLogoPixels)
	}
	if _, _, err := image.Decode(bytes.NewReader(picture)); err != nil {
		return fmt.Errorf("is damaged: %w", err)
	}
	return nil
}
