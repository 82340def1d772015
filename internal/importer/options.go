package importer

import (
	"fmt"
	"slices"
	"strings"
)

// Options settle what a file leaves open. Each is named for the flag that sets it.
type Options struct {
	Map         []string // HEADER=COLUMN
	Ignore      []string // headers
	Sheet       string
	DateOrder   DateOrder
	DecimalMark DecimalMark
	Timestamps  Timestamps
	Zone        Zone
	AmountIs    AmountIs
	TermsFinal  bool
}

// The names of each choice, in the order of its bits.
var (
	orderNames     = []string{"dmy", "mdy", "ymd"}
	markNames      = []string{"point", "comma"}
	timestampNames = []string{"instant", "date"}
	amountNames    = []string{"unit", "total"}
)

func choose[T ~uint8](choice *T, names []string, name string) error {
	at := slices.Index(names, strings.ToLower(name))
	if at < 0 {
		return fmt.Errorf("it is not one of %s", strings.Join(names, ", "))
	}
	*choice = 1 << at
	return nil
}

func chosen[T ~uint8](choice T, names []string) string {
	for i, name := range names {
		if choice == 1<<i {
			return name
		}
	}
	return ""
}

// Set implements pflag.Value.
func (o *DateOrder) Set(name string) error { return choose(o, orderNames, name) }

// Type implements pflag.Value.
func (o *DateOrder) Type() string { return strings.Join(orderNames, "|") }

func (o *DateOrder) String() string { return chosen(*o, orderNames) }

// Set implements pflag.Value.
func (m *DecimalMark) Set(name string) error { return choose(m, markNames, name) }

// Type implements pflag.Value.
func (m *DecimalMark) Type() string { return strings.Join(markNames, "|") }

func (m *DecimalMark) String() string { return chosen(*m, markNames) }

// Set implements pflag.Value.
func (t *Timestamps) Set(name string) error { return choose(t, timestampNames, name) }

// Type implements pflag.Value.
func (t *Timestamps) Type() string { return strings.Join(timestampNames, "|") }

func (t *Timestamps) String() string { return chosen(*t, timestampNames) }

// Set implements pflag.Value.
func (a *AmountIs) Set(name string) error { return choose(a, amountNames, name) }

// Type implements pflag.Value.
func (a *AmountIs) Type() string { return strings.Join(amountNames, "|") }

func (a *AmountIs) String() string { return chosen(*a, amountNames) }
