package collect

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
)

// UsageKind is the kind of a mark that stands for all of an invoice's lines for one window of usage.
const UsageKind = "usage"

// UsageMark is what such a mark says beside its amount and its days.
type UsageMark struct {
	PriceID          string
	Meter            string
	BeginsAt, EndsAt int64       // in Unix seconds
	Priced           money.Minor // the mark's amount before discounts

	// The window as a whole, once this was billed.
	Billings int
	Quantity money.Decimal
	Events   int64
}

// Span is when the window began and ended.
func (u UsageMark) Span() calendar.Span {
	return calendar.Span{From: time.Unix(u.BeginsAt, 0).UTC(), To: time.Unix(u.EndsAt, 0).UTC()}
}

func (u UsageMark) String() string {
	const format = "%s,%s,%d,%d,%d,%d,%s,%d"
	return fmt.Sprintf(format, u.PriceID, u.Meter, u.BeginsAt, u.EndsAt, u.Priced, u.Billings, u.Quantity, u.Events)
}

var usageFields = regexp.MustCompile(
	`^([\w.-]{1,64}),([\w.-]{1,64}),(\d{1,11}),(\d{1,11}),(-?\d{1,18}),(\d{1,9}),(\d{1,40}(?:\.\d{1,12})?),(\d{1,18})$`)

func parseUsageMark(text string) (UsageMark, error) {
	fields := usageFields.FindStringSubmatch(text)
	if fields == nil {
		return UsageMark{}, errors.New("its usage cannot be read")
	}
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(fields[i], 10, 64) // the pattern has checked it
		return n
	}
	u := UsageMark{
		PriceID: fields[1], Meter: fields[2], BeginsAt: number(3), EndsAt: number(4), Priced: money.Minor(number(5)),
		Billings: int(number(6)), Quantity: money.Decimal(fields[7]), Events: number(8),
	}
	if u.EndsAt < u.BeginsAt || u.Billings == 0 {
		return UsageMark{}, errors.New("its window is impossible")
	}
	return u, nil
}
