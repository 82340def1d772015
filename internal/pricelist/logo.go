package pricelist

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"biller/internal/document"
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
		return document.CheckLogo(picture)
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
	case info.Size() > document.MaxLogoBytes:
		return nil, fmt.Errorf("has %d bytes, and may have %d KiB", info.Size(), document.MaxLogoBytes>>10)
	}
	picture, err := fs.ReadFile(folder, name)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	return picture, nil
}
