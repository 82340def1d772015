package job

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"io"

	"biller/ledger"
)

// resultsPage is how many results are in memory at once. It is whole pages of an edit, since an invoice gets its
// number when its page is written, and only then may its result go to the file.
const resultsPage = 2 * ledger.EditPage

// Scratch is a file that is gone once it is closed.
type Scratch interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// Results are those of an operation, in the order of their accounts. Nobody may see them before the operation is
// committed, and a whole book's would not fit in memory, so all but the last page wait in a file.
type Results struct {
	// NewScratch makes that file when it is needed. If it is nil, they all stay in memory. So does a page that the
	// file cannot take: a folder that is full or read-only must not fail an edit, least of all one that is committed.
	NewScratch func() (Scratch, error)

	file  Scratch
	size  int64
	filed []filedPage
	last  []Result
}

// filedPage is where an encoded page is.
type filedPage struct {
	in           io.ReaderAt
	offset, size int64
}

// ResultsOf wraps results that are in memory already.
func ResultsOf(results []Result) *Results { return &Results{last: results} }

// Len is how many there are.
func (rs *Results) Len() int { return len(rs.filed)*resultsPage + len(rs.last) }

// Close removes the file.
func (rs *Results) Close() {
	if rs.file != nil {
		_ = rs.file.Close() // nothing is read from it again
	}
}

// Each visits the results in order, until visit fails.
func (rs *Results) Each(visit func(Result) error) error {
	return rs.eachPage(func(page []Result) (changed bool, err error) {
		for _, r := range page {
			if err := visit(r); err != nil {
				return false, err
			}
		}
		return false, nil
	})
}

// eachPage keeps what visit has changed in a page.
func (rs *Results) eachPage(visit func(page []Result) (changed bool, err error)) error {
	for i, at := range rs.filed {
		page, err := rs.read(at)
		if err != nil {
			return err
		}
		changed, err := visit(page)
		if err == nil && changed {
			at, err = rs.write(page)
		}
		if err != nil {
			return err
		}
		rs.filed[i] = at
	}
	_, err := visit(rs.last)
	return err
}

func (rs *Results) reset() {
	rs.size = 0
	rs.filed = nil
	rs.last = nil
}

func (rs *Results) add(r Result) error {
	if len(rs.last) == resultsPage && rs.NewScratch != nil {
		at, err := rs.write(rs.last)
		if err != nil {
			return err
		}
		rs.filed = append(rs.filed, at)
		rs.last = rs.last[:0]
	}
	rs.last = append(rs.last, r)
	return nil
}

func (rs *Results) write(page []Result) (at filedPage, err error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(page); err != nil {
		return at, fmt.Errorf("encode the results: %w", err)
	}
	size := int64(encoded.Len())
	if !rs.appendToFile(encoded.Bytes()) {
		return filedPage{in: bytes.NewReader(encoded.Bytes()), size: size}, nil
	}
	at = filedPage{in: rs.file, offset: rs.size, size: size}
	rs.size += size
	return at, nil
}

func (rs *Results) appendToFile(encoded []byte) (written bool) {
	if rs.file == nil {
		file, err := rs.NewScratch()
		if err != nil {
			return false
		}
		rs.file = file
	}
	_, err := rs.file.WriteAt(encoded, rs.size)
	return err == nil
}

func (rs *Results) read(at filedPage) (page []Result, err error) {
	if err := gob.NewDecoder(io.NewSectionReader(at.in, at.offset, at.size)).Decode(&page); err != nil {
		return nil, fmt.Errorf("read the results back from a scratch file: %w", err)
	}
	return page, nil
}
