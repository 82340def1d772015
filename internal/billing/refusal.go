package billing

import "fmt"

// Refusal is an error that running again will not cure: wrong usage, settings, key or input.
type Refusal struct{ error }

// Refuse makes a Refusal as fmt.Errorf makes an error.
func Refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

func (r Refusal) Unwrap() error { return r.error }
