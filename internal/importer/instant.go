package importer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"biller/internal/calendar"
)

// Zone is the time zone of the times that name none. The zero Zone leaves them ambiguous.
type Zone struct{ location *time.Location }

// Set implements pflag.Value.
func (z *Zone) Set(name string) error {
	known, err := readZone(name)
	if err != nil || name == "" {
		return errors.New("it is not an IANA time zone such as Europe/Paris, or UTC")
	}
	z.location, err = calendar.Zone(known)
	return err
}

// Type implements pflag.Value.
func (z *Zone) Type() string { return "ZONE" }

func (z *Zone) String() string {
	if z.location == nil {
		return ""
	}
	return z.location.String()
}

var (
	errInstant = errors.New("is not a time such as 2027-03-31T09:00:00Z")
	errNoZone  = errors.New("has no time zone: say which it is in with --zone, such as --zone UTC")
)

// readInstant reads a moment in time. A date alone is the beginning of that day.
func (f *source) readInstant(c cell, in *field) (time.Time, error) {
	if at, ok := parseRFC3339(c.text); ok {
		return at, nil
	}
	if at, ok := parseUnixTime(c); ok {
		return at, nil
	}
	s, err := parseTimeParts(c)
	if errors.Is(err, errDate) {
		return time.Time{}, errInstant
	} else if err != nil {
		return time.Time{}, err
	}
	day, err := f.day(s)
	if err != nil {
		return time.Time{}, err
	}
	wall := day.UTC().Add(s.clock + s.fraction)
	zone := f.options.Zone.location
	switch {
	case s.abbreviation != "":
		return inAbbreviatedZone(wall, s.abbreviation, zone)
	case s.zoned || in.inUTC:
		return wall.Add(-s.offset), nil
	case zone == nil:
		return time.Time{}, errNoZone
	case !s.timed:
		return day.Begin(zone), nil
	}
	return inZone(wall, zone)
}

// parseRFC3339 is the quick way for the form that programs write.
func parseRFC3339(text string) (time.Time, bool) {
	if len(text) < len("2027-03-31T09:00:00Z") || text[len(time.DateOnly)] != 'T' {
		return time.Time{}, false
	}
	at, err := time.Parse(time.RFC3339, text)
	return at.UTC(), err == nil
}

// parseUnixTime reads seconds, which may have decimals, and whole milliseconds, microseconds and nanoseconds.
// The number of digits tells them apart for any time from 2001 to 2286.
func parseUnixTime(c cell) (time.Time, bool) {
	const digitsOfSeconds = 10
	text := c.text
	if c.kind == numberCell {
		n, _ := c.number() // it is empty if it cannot be read
		text = n.byPoint
	}
	whole, decimals, hasDecimals := strings.Cut(strings.Replace(text, ",", ".", 1), ".")
	if !isDigits(whole) || hasDecimals && !isDigits(decimals) {
		return time.Time{}, false
	}
	switch len(whole) - digitsOfSeconds {
	case 0, 3, 6, 9:
		seconds, _ := strconv.ParseInt(whole[:digitsOfSeconds], 10, 64)
		return time.Unix(seconds, 0).Add(fractionOfSecond(whole[digitsOfSeconds:] + decimals)).UTC(), true
	}
	return time.Time{}, false
}

// parseTimeParts is parseDateParts, but keeps a spreadsheet's time to the millisecond, as the spreadsheet does.
func parseTimeParts(c cell) (parsedDate, error) {
	if c.format == nil || !c.format.isDate {
		return parseDateParts(c)
	}
	days, decimals, _ := strings.Cut(c.text, ".")
	s, err := parseSerial(days, c.format.epoch)
	const places, perPlace = 11, 24 * time.Hour / 1e11
	share, _ := strconv.ParseInt((decimals + strings.Repeat("0", places))[:places], 10, 64)
	s.clock = (time.Duration(share) * perPlace).Round(time.Millisecond)
	s.timed = s.clock != 0
	return s, err
}

// inZone finds when a zone's clocks show a time, which is given as if it were in UTC.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	switch instants := instantsOf(wall, zone); len(instants) {
	case 0:
		return time.Time{}, fmt.Errorf("is skipped when the clocks go forward in %s: write it with its offset", zone)
	case 1:
		return instants[0], nil
	}
	return time.Time{}, fmt.Errorf("comes twice when the clocks go back in %s: write it with its offset", zone)
}

// instantsOf tries the zone's offsets of the day before and the day after, which differ around a change of the clocks.
func instantsOf(wall time.Time, zone *time.Location) (instants []time.Time) {
	for _, shift := range [...]time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(shift).In(zone).Zone()
		at := wall.Add(-time.Duration(offset) * time.Second)
		_, actual := at.In(zone).Zone()
		if actual == offset && (len(instants) == 0 || !instants[0].Equal(at)) {
			instants = append(instants, at)
		}
	}
	return instants
}

// inAbbreviatedZone reads a time that ends in a name such as PDT. The zone may be nil. It settles a name that several
// zones share, if it uses that name itself.
func inAbbreviatedZone(wall time.Time, abbreviation string, zone *time.Location) (time.Time, error) {
	if zone != nil {
		for _, at := range instantsOf(wall, zone) {
			if own, _ := at.In(zone).Zone(); own == abbreviation {
				return at, nil
			}
		}
	}
	hours := zoneHours[abbreviation]
	if len(hours) > 1 {
		return time.Time{}, fmt.Errorf("is ambiguous, since several zones are called %s: "+
			"say which is meant with --zone, such as --zone America/Chicago", abbreviation)
	}
	return wall.Add(-time.Duration(hours[0] * float64(time.Hour))), nil
}
