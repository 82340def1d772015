package billing

import (
	"errors"
	"fmt"
)

// Refusal is an error that running again will not cure: wrong usage, settings, key or input.
type Refusal struct{ error }

// Refuse makes a Refusal as fmt.Errorf makes an error.
func Refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

func (r Refusal) Unwrap() error { return r.error }

// The kinds of refusal that a caller can tell apart with errors.Is. Any other is about the values of a request.
var (
	ErrNotFound = errors.New("the ledger does not have it")
	ErrConflict = errors.New("its ID is taken")
	ErrSetting  = errors.New("a setting is wrong")
)

// RefuseAs is Refuse for a refusal of one of those kinds. The kind adds nothing to the text.
func RefuseAs(kind error, format string, args ...any) error {
	return Refusal{ofKind{fmt.Errorf(format, args...), kind}}
}

type ofKind struct {
	error
	kind error
}

func (e ofKind) Unwrap() []error { return []error{e.error, e.kind} }
