package job

import (
	"encoding/gob"
	"reflect"
	"slices"
	"testing"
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
