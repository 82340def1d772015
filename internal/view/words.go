package view

import (
	"fmt"
	"strconv"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
)

// Plural writes "1 period" and "2 periods".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Minute is a time in UTC, to the Minute.
func Minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }

// NameInvoice names a period's invoice by its days, and any other by its ID.
func NameInvoice(inv *billing.Invoice) string {
	if inv.Kind == collect.Cycle {
		return DescribeDays(inv.Start, inv.End)
	}
	return "The invoice " + inv.ID()
}

// DescribeDays names a period by its first and last day.
func DescribeDays(start, end calendar.Date) string {
	return start.String() + " to " + (end - 1).String()
}

// DescribeOvertaken says that an invoice took money before an edit could close it.
func DescribeOvertaken(inv *billing.Invoice) string {
	if inv.State == collect.Pending {
		return fmt.Sprintf("%s turned out to have a bank debit under way (%s), which cannot be called back: "+
			"this takes effect only if it fails", inv.Label(), inv.IntentID)
	}
	return fmt.Sprintf("%s turned out to be paid already (%s, %s): `biller invoice refund` gives it back",
		inv.Label(), inv.Currency.Format(inv.Amount), inv.ChargeID)
}
