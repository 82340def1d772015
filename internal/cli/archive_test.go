package cli

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"testing"
)

func TestArchiveInBatchesIsWhatOneWriterMakes(t *testing.T) {
	for name, c := range map[string]struct {
		files int
		at    int64
		tmp   string
	}{
		"empty":                        {0, 0, ""},
		"a few":                        {1200, 0, ""},
		"too many for the short end":   {70_000, 0, ""},
		"it passes 4 GiB in the midst": {1200, math.MaxUint32 - 40_000, ""},
		"no folder for a scratch file": {25_000, 0, "missing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("TMPDIR", filepath.Join(t.TempDir(), c.tmp))
			add := func(w *zip.Writer, from, to int) error {
				for i := from; i < to; i++ {
					file, err := w.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i, ".pdf")})
					if err != nil {
						return err
					}
					fmt.Fprint(file, "invoice ", i)
				}
				return nil
			}
			must := func(err error) {
				if err != nil {
					t.Fatal(err)
				}
			}
			var want, got bytes.Buffer
			whole := zip.NewWriter(&want)
			whole.SetOffset(c.at)
			must(add(whole, 0, c.files))
			must(whole.Close())

			a := &archive{out: &got, written: c.at}
			defer a.close()
			for from := 0; from < c.files; from += 500 {
				must(a.addBatch(func(w *zip.Writer) error { return add(w, from, min(from+500, c.files)) }))
			}
			must(a.finish())

			// A short end may give either the numbers that fit in it, or only the marks of those that do not.
			const shortEnd = 22
			same := want.Len() == got.Len() && bytes.HasPrefix(got.Bytes(), want.Bytes()[:want.Len()-shortEnd])
			if !same {
				t.Fatalf("%d bytes differ from one writer's %d", got.Len(), want.Len())
			}
			read, err := zip.NewReader(shifted{bytes.NewReader(got.Bytes()), c.at}, c.at+int64(got.Len()))
			must(err)
			if len(read.File) != c.files {
				t.Errorf("it has %d files", len(read.File))
			}
		})
	}
}

// shifted is a file whose first bytes are left out.
type shifted struct {
	rest io.ReaderAt
	by   int64
}

func (s shifted) ReadAt(p []byte, at int64) (int, error) { return s.rest.ReadAt(p, at-s.by) }
