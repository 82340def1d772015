package customerpage

import (
	"cmp"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
)

// notice names what came of an action. Only the name is in the URL, so that nobody can put words on the page.
type notice string

const (
	cardSaved         notice = "saved"
	cardSavedForLater notice = "later"
	cardUnchanged     notice = "unchanged"
	confirmed         notice = "confirmed"
	notConfirmed      notice = "unconfirmed"
	cannotConfirm     notice = "unavailable"
)

var notices = map[notice]string{
	cardSaved:         "Your new payment method is saved.",
	cardSavedForLater: "Your new payment method is saved. We will use it shortly for anything that is still due.",
	cardUnchanged:     "Your payment method has not changed.",
	confirmed:         "Thank you. Your payment is confirmed.",
	notConfirmed:      "The payment was not confirmed. You can try again, or change your payment method.",
	cannotConfirm:     "That payment cannot be confirmed now. This is how your invoices stand.",
}

var statuses = map[collect.State]string{
	collect.Open:          "To be collected",
	collect.Unknown:       "Payment under way",
	collect.Pending:       "Payment under way",
	collect.Dunning:       "Payment failed",
	collect.Unpaid:        "Payment failed",
	collect.Returned:      "Your bank returned the payment. Please contact us.",
	collect.Paid:          "Paid",
	collect.PaidElsewhere: "Paid",
	collect.Waived:        "Waived",
	collect.Voided:        "Canceled",
	collect.Carried:       "Added to your balance",
	collect.Skipped:       "Canceled",
}

// statusOf never gives the reason for a decline, since Stripe asks that one such as a stolen card is not shown.
func statusOf(inv *billing.Invoice, now time.Time, zone *time.Location) string {
	switch {
	case inv.Superseded:
		return "Replaced"
	case inv.State.Closed(), inv.TookMoney():
		return statuses[inv.State]
	case inv.Closing.Ends():
		return "Being closed"
	case inv.IsPaidByTransfer():
		return "Due by bank transfer on " + shortDate(inv.PayBy)
	case inv.AwaitsAuthentication():
		return "Your bank wants you to confirm this payment"
	case inv.Declined() && inv.RetryAt.After(now):
		return "Payment failed. We will try again on " + shortDate(calendar.DateOf(inv.RetryAt, cmp.Or(zone, time.UTC)))
	default:
		return statuses[inv.State]
	}
}

func shortDate(day calendar.Date) string { return day.UTC().Format("2 Jan 2006") }
