// Package calendar has dates, and the stretches of time that are made of them. It has no clock.
package calendar

import (
	"fmt"
	"math"
	"sync"
	"time"
	_ "time/tzdata" // the image has no zone files
	"unicode"
)

// Date is a day of the calendar, in no zone. Dates can be compared, added to and subtracted.
// The zero Date means that there is none.
type Date int32

// Never is later than any day.
const Never = Date(math.MaxInt32)

const unixEpoch = Date(719163) // 1970-01-01, counting 0001-01-01 as 1

// NewDate normalises as time.Date does: 32 January is 1 February.
func NewDate(year int, month time.Month, day int) Date {
	return unixEpoch + Date(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()/86400)
}

// DateOf is the date that a calendar in zone shows at t.
func DateOf(t time.Time, zone *time.Location) Date { return NewDate(t.In(zone).Date()) }

// ParseDate reads YYYY-MM-DD.
func ParseDate(text string) (Date, error) {
	t, err := time.Parse(time.DateOnly, text)
	if err != nil || t.Year() == 0 { // PostgreSQL has no year 0
		return 0, fmt.Errorf("%q is not a date such as 2027-03-31", text)
	}
	return DateOf(t, time.UTC), nil
}

// UTC is the midnight at which d begins in UTC.
func (d Date) UTC() time.Time { return time.Unix(int64(d-unixEpoch)*86400, 0).UTC() }

// Begin is the first instant of d in zone, also where a change of clocks skips or repeats midnight.
func (d Date) Begin(zone *time.Location) time.Time {
	year, month, day := d.UTC().Date()
	t := time.Date(year, month, day, 0, 0, 0, 0, zone)
	lastChange, nextChange := t.ZoneBounds()
	if DateOf(t, zone) < d { // the clocks skip midnight, so the day begins when they change
		return nextChange
	}
	before := lastChange.Add(-time.Second)
	if !lastChange.IsZero() && DateOf(before, zone) == d { // the day had begun before the clocks changed
		_, offset := before.Zone()
		return d.UTC().Add(-time.Duration(offset) * time.Second)
	}
	return t
}

// AddMonths keeps the day of the month, or takes the month's last day where it is too short.
func (d Date) AddMonths(n int) Date {
	year, month, day := d.UTC().Date()
	month += time.Month(n)
	return min(NewDate(year, month, day), NewDate(year, month+1, 0))
}

// String is YYYY-MM-DD, or empty for the zero Date.
func (d Date) String() string {
	if d == 0 {
		return ""
	}
	return d.UTC().Format(time.DateOnly)
}

// MarshalText implements encoding.TextMarshaler.
func (d Date) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Date) UnmarshalText(text []byte) (err error) {
	*d = 0
	if len(text) > 0 {
		*d, err = ParseDate(string(text))
	}
	return err
}

// Scan implements sql.Scanner. NULL is the zero Date.
func (d *Date) Scan(column any) error {
	switch value := column.(type) {
	case nil:
		*d = 0
	case time.Time:
		*d = NewDate(value.Date())
	default:
		return fmt.Errorf("a %T is not a date", column)
	}
	return nil
}

// zones caches each *time.Location by its name, since loading one parses a file.
var zones sync.Map

// Zone finds a zone by its IANA name.
func Zone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	// LoadLocation also accepts "", "Local", and lower-case files of the host's zone folder such as localtime and
	// posix/…. Those are not IANA names, and what the host supplies differs from pod to pod.
	looksLikeIANA := name != "" && name != "Local" && unicode.IsUpper(rune(name[0]))
	if err != nil || !looksLikeIANA {
		return nil, fmt.Errorf("%q is not an IANA time zone such as Europe/Paris", name)
	}
	zones.Store(name, zone)
	return zone, nil
}
