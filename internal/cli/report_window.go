package cli

import (
	"cmp"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"biller/internal/billing"
	"biller/internal/calendar"
)

// maxWindowDays is ten years: more than books are kept open for, and few enough to add up by the day.
const maxWindowDays = 3660

// windowFlags are the days that reconcile and report are about.
type windowFlags struct{ month, quarter, from, to string }

func (f *windowFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.month, "month", "", "the calendar `MONTH`, as 2027-03, last or this, in --timezone")
	cmd.Flags().StringVar(&f.quarter, "quarter", "", "the calendar `QUARTER`, as 2027-Q1, last or this")
	cmd.Flags().StringVar(&f.from, "from", "", "the first `DAY`, as 2027-03-01")
	cmd.Flags().StringVar(&f.to, "to", "", "the last `DAY`, which is included (default today)")
	cmd.MarkFlagsMutuallyExclusive("month", "quarter", "from")
	cmd.MarkFlagsMutuallyExclusive("month", "quarter", "to")
}

// resolve returns the zero Window if no flag is given.
func (f *windowFlags) resolve(now time.Time, zone *time.Location) (w calendar.Window, err error) {
	today := calendar.DateOf(now, zone)
	switch {
	case *f == windowFlags{}:
		return w, nil
	case f.month != "":
		w, err = parseMonth(f.month, calendar.MonthOf(today, zone))
	case f.quarter != "":
		w, err = parseQuarter(f.quarter, today, zone)
	default:
		w, err = f.days(today, zone)
	}
	switch {
	case err != nil:
		return w, err
	case w.From > today:
		return w, billing.Refuse("the window begins on %s, and today is %s", w.From, today)
	case w.To <= w.From:
		return w, billing.Refuse("--to %s is before --from %s", w.To-1, w.From)
	case w.From < calendar.NewDate(2000, 1, 1) || w.To-w.From > maxWindowDays:
		return w, billing.Refuse("a window is at most ten years long, and begins in 2000 or later")
	}
	return w, nil
}

func parseMonth(text string, this calendar.Window) (calendar.Window, error) {
	switch text {
	case "this":
		return this, nil
	case "last":
		return calendar.MonthOf(this.From-1, this.Zone), nil
	}
	first, err := calendar.ParseDate(text + "-01")
	if err != nil {
		return this, billing.Refuse("--month %q is not a month such as 2027-03, last or this", text)
	}
	return calendar.MonthOf(first, this.Zone), nil
}

var quarterPattern = regexp.MustCompile(`^([0-9]{4})-[Qq]([1-4])$`)

func parseQuarter(text string, today calendar.Date, zone *time.Location) (calendar.Window, error) {
	year, month, _ := today.UTC().Date()
	first := calendar.NewDate(year, month-(month-1)%3, 1)
	parts := quarterPattern.FindStringSubmatch(text)
	switch {
	case parts != nil:
		year, _ = strconv.Atoi(parts[1]) // the pattern has only digits
		quarter, _ := strconv.Atoi(parts[2])
		first = calendar.NewDate(year, time.Month(3*quarter-2), 1)
	case text == "last":
		first = first.AddMonths(-3)
	case text != "this":
		return calendar.Window{}, billing.Refuse("--quarter %q is not a quarter such as 2027-Q1, last or this", text)
	}
	return calendar.Window{From: first, To: first.AddMonths(3), Zone: zone}, nil
}

func (f *windowFlags) days(today calendar.Date, zone *time.Location) (w calendar.Window, err error) {
	if f.from == "" {
		return w, billing.Refuse("--to needs --from")
	}
	from, err := calendar.ParseDate(f.from)
	if err != nil {
		return w, billing.Refuse("--from: %w", err)
	}
	last, err := calendar.ParseDate(cmp.Or(f.to, today.String()))
	if err != nil {
		return w, billing.Refuse("--to: %w", err)
	}
	return calendar.Window{From: from, To: last + 1, Zone: zone}, nil
}
