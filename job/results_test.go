package job

import (
	"encoding/gob"
	"os"
	"reflect"
	"slices"
	"syscall"
	"testing"

	"biller/internal/money"
)

// A scratch file keeps exported fields alone, so any other would be lost from all but the last page of results.
func TestResultsLoseNothingInAScratchFile(t *testing.T) {
	forAccountsOnly := []string{ // the rules of an account read these, and nothing that shows a result does
		"Invoice.sends", "Invoice.admitted", "Invoice.cardRead", "Invoice.cutOverChecked", "Line.invoice",
	}
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch kind := typ.Kind(); {
		case typ.Implements(reflect.TypeFor[gob.GobEncoder]()):
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map:
			check(typ.Elem())
		case kind == reflect.Struct:
			for field := range typ.Fields() {
				name := typ.Name() + "." + field.Name
				if field.IsExported() {
					check(field.Type)
				} else if !slices.Contains(forAccountsOnly, name) {
					t.Errorf("%s is not exported", name)
				}
			}
		case kind == reflect.Interface, kind == reflect.Func:
			t.Errorf("a %s cannot be kept", typ)
		}
	}
	check(reflect.TypeFor[Result]())
}

// fillingFile is on a disk that has room for one write.
type fillingFile struct{ *os.File }

func (f fillingFile) WriteAt(p []byte, at int64) (int, error) {
	if at > 0 {
		return 0, syscall.ENOSPC
	}
	return f.File.WriteAt(p, at)
}

// Pages are written again after the edit is committed, with what Stripe has answered since.
func TestResultsOutlastADiskThatFillsUp(t *testing.T) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	results := &Results{NewScratch: func() (Scratch, error) {
		file, err := os.CreateTemp(t.TempDir(), "")
		return fillingFile{file}, err
	}}
	defer results.Close()
	for i := range 2*resultsPage + 1 {
		must(results.add(Result{Owed: money.Minor(i)}))
	}
	must(results.eachPage(func(page []Result) (changed bool, err error) {
		page[0].HasEnded = true
		return true, nil
	}))
	seen := 0
	must(results.Each(func(r Result) error {
		if r.Owed != money.Minor(seen) || r.HasEnded != (seen%resultsPage == 0) {
			t.Errorf("result %d is %+v", seen, r)
		}
		seen++
		return nil
	}))
	if seen != 2*resultsPage+1 {
		t.Errorf("%d results are left", seen)
	}
}
