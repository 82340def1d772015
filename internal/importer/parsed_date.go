package importer

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
)

var (
	errDate   = errors.New("is not a date such as 2027-03-31")
	errSerial = errors.New("looks like a spreadsheet's number for a day: format the column as dates and save it again")
)

// isSerialWithTime reports whether the text is a spreadsheet's count of days with a fraction, such as 46447.375.
func isSerialWithTime(text string) bool {
	days, fraction, _ := strings.Cut(text, ".")
	return len(days) == 5 && isDigits(days) && isDigits(fraction)
}

func parseDateParts(c cell) (s parsedDate, err error) {
	text := c.text
	switch {
	case c.format != nil && c.format.isDate:
		return parseSerial(text, c.format.epoch)
	case isDigits(text):
		return parseDigits(c)
	case isSerialWithTime(text):
		return s, errSerial
	case strings.Contains(text, ":"):
		text, err = s.cutClock(text)
		if err != nil {
			return s, err
		}
	}
	if err := s.parseDay(text); err != nil {
		return s, err
	}
	if s.orders() == 0 {
		return s, errors.New("is not a day of the calendar")
	}
	return s, nil
}

// parseDigits reads 20270331, and Unix time in seconds or milliseconds as Stripe's API and JavaScript give it.
func parseDigits(c cell) (parsedDate, error) {
	n, _ := strconv.ParseInt(c.text, 10, 64)
	switch len(c.text) {
	case 5:
		if c.format != nil {
			return parseSerial(c.text, c.format.epoch)
		}
		return parsedDate{}, errSerial
	case 8:
		day := calendarDay(c.text[:4], c.text[4:6], c.text[6:])
		plausibleYear := c.text >= "1970" && c.text < "2100"
		if day != 0 && plausibleYear {
			return parsedDate{readings: [3]calendar.Date{day}}, nil
		}
	case 10:
		return parsedDateAt(time.Unix(n, 0), true), nil
	case 13:
		return parsedDateAt(time.UnixMilli(n), true), nil
	}
	return parsedDate{}, errDate
}

func parsedDateAt(t time.Time, zoned bool) parsedDate {
	day := calendar.DateOf(t, time.UTC)
	return parsedDate{readings: [3]calendar.Date{day}, timed: true, zoned: zoned, clock: t.Sub(day.UTC())}
}

// parseSerial reads a spreadsheet's count of days, whose fraction is the time of day.
func parseSerial(text string, epoch calendar.Date) (parsedDate, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	days, err := strconv.Atoi(whole)
	millionths, fractionErr := money.ParseDecimal("0."+fraction[:min(len(fraction), 6)], 6)
	if err != nil || fractionErr != nil || days < 1 || days > 3_000_000 {
		return parsedDate{}, errDate
	}
	clock := (24 * time.Hour / 1_000_000 * time.Duration(millionths)).Round(time.Second)
	s := parsedDateAt((epoch + calendar.Date(days)).UTC().Add(clock), false)
	s.timed = s.clock != 0
	return s, nil
}

// clockForm matches a date with a time of day.
var clockForm = regexp.MustCompile(`(?i)^(.+?)(?:T|,? +| at )` + // 1: the date
	`([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?` + // 2 to 5: hours, minutes, seconds and their decimals
	`[\s\x{202f}]*([ap]m)?` + // 6: am or pm
	` *(Z|[a-z]{3,4})? *` + // 7: the zone
	`(?:([+-])([01]?\d):?([0-5]\d)?)?(?: UTC)?$`) // 8 to 10: the offset's sign, hours and minutes

// cutClock reads the time of day, and returns the date before it.
func (s *parsedDate) cutClock(text string) (string, error) {
	parts := clockForm.FindStringSubmatch(text)
	if parts == nil {
		return "", errors.New("is not a date such as 2027-03-31, or a time such as 2027-03-31T09:00:00+01:00")
	}
	of := func(i int, unit time.Duration) time.Duration {
		n, _ := strconv.Atoi(parts[i]) // a part that is left out is 0
		return time.Duration(n) * unit
	}
	s.timed = true
	s.fraction = fractionOfSecond(parts[5])
	s.zoned = parts[7] != "" || parts[8] != ""
	s.clock = of(2, time.Hour) + of(3, time.Minute) + of(4, time.Second)
	if half := parts[6]; half != "" {
		s.clock %= 12 * time.Hour
		if strings.EqualFold(half, "pm") {
			s.clock += 12 * time.Hour
		}
	}
	s.offset = of(9, time.Hour) + of(10, time.Minute)
	if parts[8] == "-" {
		s.offset = -s.offset
	}
	switch name := strings.ToUpper(parts[7]); {
	case name == "", name == "Z", name == "UTC", name == "GMT":
	case parts[8] != "" || zoneHours[name] == nil:
		return "", errors.New("has a time zone that biller does not know: write its offset, such as +01:00")
	default:
		s.abbreviation = name
	}
	return parts[1], nil
}

// fractionOfSecond reads the digits after a second's decimal mark.
func fractionOfSecond(decimals string) time.Duration {
	nanoseconds, _ := strconv.Atoi((decimals + "000000000")[:9])
	return time.Duration(nanoseconds)
}

func (s *parsedDate) parseDay(text string) error {
	if len(text) == len(time.DateOnly) && text[4] == '-' && text[7] == '-' {
		s.readings[0] = calendarDay(text[:4], text[5:7], text[8:])
		return nil
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune("-/., \u00a0年月日", r) }
	words := strings.FieldsFunc(strings.ToLower(text), isSeparator)
	if len(words) == 4 && slices.ContainsFunc(weekdays, abbreviatedBy(words[0])) {
		words = words[1:]
	}
	if len(words) != 3 {
		return errDate
	}
	a, b, c := words[0], words[1], words[2]
	switch {
	case len(a) == 4 && isDigits(a):
		s.readings[0] = calendarDay(a, monthNumber(b), c)
	case monthNumber(a) != a:
		s.readings[0] = calendarDay(c, monthNumber(a), b)
	case monthNumber(b) != b:
		s.readings[0] = calendarDay(c, monthNumber(b), a)
	default:
		s.readings = [3]calendar.Date{calendarDay(c, b, a), calendarDay(c, a, b), calendarDay(a, b, c)}
		s.needsOrder = true
	}
	return nil
}

var (
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
	months   = strings.Fields("january february march april may june july august september october november december")
)

func abbreviatedBy(word string) func(string) bool {
	return func(name string) bool { return len(word) >= 3 && strings.HasPrefix(name, word) }
}

// monthNumber turns a month's name into its number, and leaves any other word as it is.
func monthNumber(word string) string {
	if at := slices.IndexFunc(months, abbreviatedBy(word)); at >= 0 {
		return strconv.Itoa(at + 1)
	}
	return word
}

// calendarDay is zero unless there is such a day.
func calendarDay(year, month, day string) calendar.Date {
	for _, ordinal := range [...]string{"st", "nd", "rd", "th"} {
		day = strings.TrimSuffix(day, ordinal)
	}
	allDigits := isDigits(year) && isDigits(month) && isDigits(day)
	if !allDigits || (len(year) != 2 && len(year) != 4) {
		return 0
	}
	y, _ := strconv.Atoi(year)
	m, _ := strconv.Atoi(month)
	d, _ := strconv.Atoi(day)
	if len(year) == 2 {
		y = 1970 + (y+30)%100 // from 1970 to 2069
	}
	if y < 1000 || m < 1 || m > 12 || d < 1 || d > 31 {
		return 0
	}
	date := calendar.NewDate(y, time.Month(m), d)
	if d > 28 && date.UTC().Day() != d {
		return 0
	}
	return date
}
