package importer

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"biller/internal/money"
)

// The columns of a usage event.
const (
	eventID column = iota
	eventSubscription
	eventMeter
	eventQuantity
	eventAt
	eventColumnCount
)

// eventColumns leaves out "Created", which is often when a row was written and not when the meter was used.
var eventColumns = [eventColumnCount]columnSpec{
	eventID: {"id", "event id, usage id, usage event id, identifier, idempotency key, transaction id, request id",
		"identifies an event"},
	eventSubscription: {"subscription", "subscription id, sub id, subscription number, external subscription id",
		"identifies the subscription"},
	eventMeter:    {"meter", "meter name, meter id, metric, metric name, event name", "names the meter"},
	eventQuantity: {"quantity", "qty, value, units", "says how much was used"},
	eventAt: {"at", "timestamp, time, date, date time, event time, event timestamp, occurred at, used at",
		"says when it was used"},
}

var usageEvents = newSchema(schema{
	row:           "an event",
	rows:          "events",
	command:       "biller usage import",
	headerExample: "id, subscription, meter, quantity and at",
	mapExample:    "Calls=quantity",
	columns:       eventColumns[:],
	isData:        looksLikeEvent,
})

// looksLikeEvent reports whether a record is as full as an event's, and has a date in it.
func looksLikeEvent(r record) bool {
	filled := slices.DeleteFunc(slices.Clone(r.cells), func(c cell) bool { return c.text == "" })
	return len(filled) >= len(eventColumns) && slices.ContainsFunc(filled, func(c cell) bool {
		_, err := parseDateParts(c)
		return err == nil
	})
}

// UsageFile is a table of usage events.
type UsageFile struct{ *source }

// UsageRow is one event as a file states it. If it has a Problem, only its Line and perhaps its ID are of use.
type UsageRow struct {
	Line                    int
	ID, Subscription, Meter string
	Quantity                money.Decimal
	At                      time.Time
	Problem                 *Problem
}

// OpenUsage finds the table of usage events in a file. A fault of the file is a *Problem.
func OpenUsage(content Content, options Options) (*UsageFile, error) {
	s, err := openSource(content, options, usageEvents)
	if err != nil {
		return nil, err
	}
	f := &UsageFile{s}
	f.inferFormatsBy(f.survey)
	return f, nil
}

// Rows walks the file once. An error ends the walk. It is a *Problem if it is a fault of the file as a whole, after
// which nobody can say what events the file was meant to hold.
func (f *UsageFile) Rows() iter.Seq2[UsageRow, error] {
	return func(yield func(UsageRow, error) bool) {
		for r, err := range f.records(&f.read) {
			if err != nil && (r.line == 0 || r.hidesRows) {
				yield(UsageRow{}, err)
				return
			}
			row := UsageRow{Line: r.line}
			if err == nil {
				err = f.readEvent(r, &row)
			}
			if err != nil {
				row.Problem, _ = errors.AsType[*Problem](err) // a record that has a line has no other kind of error
			}
			if !yield(row, nil) {
				return
			}
		}
		if problems := f.layout.problems(); len(problems) > 0 {
			yield(UsageRow{}, problems[0])
		}
	}
}

// readEvent returns the first of the record's problems.
func (f *UsageFile) readEvent(r record, row *UsageRow) error {
	var fields [eventColumnCount]*field
	var cells [eventColumnCount]cell
	if err := f.layout.place(r, fields[:], cells[:]); err != nil {
		return err
	}
	for col, in := range fields {
		if in == nil {
			return problemf(r.line, "has no %[1]s: add it, or name its key with --map KEY=%[1]s",
				eventColumns[col].name)
		}
		if err := f.readCell(column(col), cells[col], in, row); err != nil {
			return &Problem{Line: r.line, Column: in.header, Value: strings.Clone(cells[col].text), Reason: err.Error()}
		}
	}
	return nil
}

func (f *UsageFile) readCell(col column, c cell, in *field, row *UsageRow) (err error) {
	if err := c.check(); err != nil || isBlankText(c.text) {
		return cmp.Or(err, errRequired)
	}
	switch col {
	case eventID:
		row.ID, err = readName(c)
	case eventSubscription:
		row.Subscription, err = readName(c)
	case eventMeter:
		row.Meter, err = readName(c)
	case eventQuantity:
		row.Quantity, err = f.readQuantity(c)
	default:
		row.At, err = f.readInstant(c, in)
	}
	return err
}

// maxNameBytes is more than any ID may have. It bounds the memory that a page of events takes.
const maxNameBytes = 1024

// readName reads an ID, and copies it so that the rest of its record need not stay in memory.
func readName(c cell) (string, error) {
	if len(c.text) > maxNameBytes {
		return "", errors.New("is too long: an ID has at most 255 characters")
	}
	name, err := readText(c)
	return strings.Clone(name), err
}

var errQuantity = errors.New("is not a plain number such as 3 or 0.25")

func (f *UsageFile) readQuantity(c cell) (money.Decimal, error) {
	n, err := parseNumber(c)
	switch {
	case errors.Is(err, errNegative):
		return "", errors.New("is negative: to take an event back, void it")
	case errors.Is(err, errNumber), n.unit != "":
		return "", errQuantity
	case err != nil:
		return "", err
	}
	decimal, err := f.decimal(n, money.DecimalPlaces)
	if err != nil {
		return "", err
	}
	quantity, err := money.NewDecimal(strings.Clone(decimal))
	if err != nil {
		return "", errors.New("must have at most 18 digits and 12 decimals: round it where it is made")
	}
	return quantity, nil
}

func (f *UsageFile) survey(h *inferredFormats) {
	l := f.freshLayout()
	for r, err := range f.records(new(atomic.Int64)) {
		var fields [eventColumnCount]*field
		var cells [eventColumnCount]cell
		if err != nil || l.place(r, fields[:], cells[:]) != nil { // Rows reports it
			continue
		}
		if cells[eventQuantity].kind == textCell {
			h.learnNumber(cells[eventQuantity])
		}
		if _, isPlain := parseRFC3339(cells[eventAt].text); !isPlain {
			h.learnDate(cells[eventAt])
		}
	}
}
