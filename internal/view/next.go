package view

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/pricing"
)

// describeNext fills s.Next with sentences that say what a run would do with the subscription.
func describeNext(s *Subscription, f billing.Forecast, now time.Time) {
	say := func(format string, args ...any) { s.Next = append(s.Next, fmt.Sprintf(format, args...)) }
	if s.Halt.Halted() {
		say("Nothing is charged while %s.", s.Halt.Err())
	}
	if f.Held() {
		s.NextCharge = nil
		s.NextInvoice = nil
		if s.Hold == nil {
			say("The next run will hold it (%s): %s.", f.Hold, f.Holds.Detail())
		} else {
			say("Nothing is charged while it is held.")
		}
		return
	}

	if slices.ContainsFunc(f.Events, func(e billing.Event) bool { return e.Type == billing.CanceledUnpaid }) {
		say("The next run cancels it for staying unpaid, and voids what it owes.")
		return
	}
	if at := f.CancelsUnpaidAt(); !at.IsZero() {
		say("If it stays unpaid, it is canceled from %s UTC.", Minute(later(at, now)))
	}

	due := f.Due()
	var sum billing.Sum
	for _, inv := range due {
		sum.Add(inv.Currency, inv.AmountToCome())
	}
	if sum.Count > 0 {
		say("The next run charges %s: %s.", Plural(sum.Count, NounFor(due)), sum.Amounts)
	}
	for _, inv := range f.Owed() {
		if wait := DescribeWait(inv, now); wait != "" && !slices.Contains(due, inv) {
			say("%s %s.", NameInvoice(inv), wait)
		}
	}
	isUnpaidPeriod := func(inv *billing.Invoice) bool {
		return inv.Kind == collect.Cycle && inv.State == collect.Unpaid
	}
	switch next := s.NextCharge; {
	case next != nil && s.NextInvoice.Kind == collect.Usage:
		say("%s for usage so far, on %s.", next.Currency.Format(next.Amount), s.NextInvoice.IssuedOn)
	case next != nil && next.Start == 0:
		say("%s on a final invoice, once it has ended.", next.Currency.Format(next.Amount))
	case slices.ContainsFunc(f.Invoices, isUnpaidPeriod):
		say("Periods that begin while one is unpaid are skipped.")
	case next != nil:
		say("%s on %s, for %s.", next.Currency.Format(next.Amount), next.Start, DescribeDays(next.Start, next.End))
	case f.Status == pricing.Paused:
		say("Periods that begin while it is paused are skipped.")
	default:
		say("No further period is billed.")
	}
}

// NounFor calls invoices periods if that is what they all are for.
func NounFor(invoices []*billing.Invoice) string {
	if slices.ContainsFunc(invoices, func(inv *billing.Invoice) bool { return inv.Kind != collect.Cycle }) {
		return "invoice"
	}
	return "period"
}

// DescribeWait says what an invoice that is owed is waiting for, unless that is only its turn.
func DescribeWait(inv *billing.Invoice, now time.Time) string {
	switch {
	case inv.Closing != "" && inv.State == collect.Pending:
		return "waits for the bank to settle its debit; what an operator asked for takes effect if that fails"
	case inv.Closing != "":
		return "waits for Stripe to cancel " + inv.IntentID
	case inv.IsPaidByTransfer() && !inv.State.Closed():
		return "waits for a transfer of " + inv.Currency.Format(inv.Amount) + ", due by " + inv.PayBy.String()
	case inv.NeedsAuthentication():
		return "waits for the customer to authenticate " + inv.IntentID + ", or for a new payment method"
	case inv.State == collect.Pending:
		return "waits for the bank to settle its debit"
	case inv.State == collect.Unknown:
		return "was sent and has no answer yet: the next run asks Stripe"
	case inv.State == collect.Returned:
		return "was taken back by the bank, and waits for retry, waive or mark-paid"
	case inv.State == collect.Open || inv.State.Closed() || inv.RetryAt.Equal(collect.AtOnce):
		return ""
	case !inv.RetryAt.IsZero():
		at := Minute(later(inv.RetryAt, now))
		return "is tried again at " + at + " UTC, or as soon as there is a new payment method"
	default:
		return "waits for a new payment method, or for retry, waive or mark-paid"
	}
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
