package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"biller/internal/calendar"
)

// DateOrder is a set of the orders in which a date's numbers may stand.
type DateOrder uint8

// The orders. Zero leaves it to the file.
const (
	DayFirst DateOrder = 1 << iota
	MonthFirst
	YearFirst
)

// Timestamps says what a time with an offset stands for.
type Timestamps uint8

// The readings of a timestamp. Zero takes it for an instant, but asks about a midnight that falls on
// another day in the subscription's zone, since that is also how programs write a plain date.
const (
	Instants Timestamps = 1 << iota // the day on which it falls in the subscription's zone
	Dates                           // the day that is written
)

func (f *File) readDate(c cell, in *field, zoneName string) (calendar.Date, error) {
	if c.text == "" {
		return 0, nil
	}
	s, err := parseDateParts(c)
	if err != nil {
		return 0, err
	}
	written, err := f.day(s)
	isInstant := s.timed && (s.zoned || in.inUTC) && f.options.Timestamps != Dates
	if err != nil || !isInstant {
		return written, err
	}
	zone, err := calendar.Zone(zoneName)
	if err != nil {
		return written, nil //nolint:nilerr // reported in its own column
	}
	local, err := s.dayIn(zone, written)
	if err != nil {
		return 0, err
	}
	mayBePlainDate := s.clock == 0 && f.options.Timestamps == 0
	if local != written && mayBePlainDate {
		return 0, fmt.Errorf("is midnight of %s, which in %s is %s: "+
			"pass --timestamps date for the first, or --timestamps instant for the second", written, zoneName, local)
	}
	return local, nil
}

// day chooses among a date's readings. It follows --date-order if that is given, and otherwise the date
// itself or, if that is ambiguous, the file's other dates.
func (f *source) day(s parsedDate) (calendar.Date, error) {
	if !s.needsOrder {
		return s.readings[0], nil
	}
	orders := f.options.DateOrder
	if orders == 0 {
		if day, ok := s.only(s.orders()); ok {
			return day, nil
		}
		orders = f.inferredFormats().orders
	}
	if day, ok := s.only(orders); ok {
		return day, nil
	}
	if f.options.DateOrder != 0 {
		return 0, errors.New("does not fit --date-order")
	}
	var choices []string
	for i, day := range s.readings {
		orderAllowed := orders == 0 || orders&(1<<i) != 0
		if day != 0 && orderAllowed {
			choice := fmt.Sprintf("%s (--date-order %s)", day.UTC().Format("2 January 2006"), orderNames[i])
			choices = append(choices, choice)
		}
	}
	either := strings.Join(choices, " or ")
	if orders == 0 {
		return 0, fmt.Errorf("could be %s, and the file mixes these orders: write its dates one way", either)
	}
	return 0, fmt.Errorf("could be %s, and the file does not settle which: pass the flag that fits", either)
}

// parsedDate is a date taken apart, with its time of day if it has one.
type parsedDate struct {
	readings [3]calendar.Date // one for each DateOrder, and zero where that order gives no date
	// needsOrder marks a date that is all numbers and does not begin with a four-digit year, such as 03/04/27.
	// Any other date has only readings[0].
	needsOrder bool

	timed, zoned  bool
	clock, offset time.Duration
	fraction      time.Duration // of a second, which the clock leaves out
	abbreviation  string        // of a zone, in place of the offset
}

func (s parsedDate) orders() (orders DateOrder) {
	for i, day := range s.readings {
		if day != 0 {
			orders |= 1 << i
		}
	}
	return orders
}

// only is the day on which all of these orders that give a date agree.
func (s parsedDate) only(orders DateOrder) (calendar.Date, bool) {
	days := make([]calendar.Date, 0, len(s.readings))
	for i, day := range s.readings {
		if day != 0 && orders&(1<<i) != 0 {
			days = append(days, day)
		}
	}
	if len(slices.Compact(days)) != 1 {
		return 0, false
	}
	return days[0], true
}
