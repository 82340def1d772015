package accrual

import (
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Line is an amount, and the days [From, To) that it is for, if any.
type Line struct {
	Kind     pricing.LineKind
	From, To calendar.Date
	Amount   money.Minor
}

// EarnedBefore is how much of the line the days before one have earned. The running sum is what is rounded, so
// the months add up to the line. Usage is billed in arrears, and so is earned by the time that it has a line.
func (l Line) EarnedBefore(day calendar.Date, currency money.Currency) money.Minor {
	switch {
	case day >= l.To || l.Kind.IsUsage():
		return l.Amount
	case day <= l.From:
		return 0
	default:
		return currency.Share(l.Amount, int64(day-l.From), int64(l.To-l.From))
	}
}

// DeferredOn is what a day and the later ones have yet to earn.
func (l Line) DeferredOn(day calendar.Date, currency money.Currency) money.Minor {
	return l.Amount - l.EarnedBefore(day, currency)
}

// scale returns lines that come to part where these come to whole. Both have the same sign.
func scale(lines []Line, part, whole money.Minor, currency money.Currency) []Line {
	if part == whole || whole == 0 {
		return lines
	}
	scaled := make([]Line, len(lines))
	var sum, given money.Minor
	for i, l := range lines {
		sum += l.Amount
		l.Amount = currency.Share(sum, int64(max(part, -part)), int64(max(whole, -whole))) - given
		given += l.Amount
		scaled[i] = l
	}
	return scaled
}

func deferredOn(lines []Line, day calendar.Date, currency money.Currency) (sum money.Minor) {
	for _, l := range lines {
		sum += l.DeferredOn(day, currency)
	}
	return sum
}
