package report

import (
	"slices"
	"strings"
	"time"

	"biller/ledger"
	"biller/ledger/books"
)

// nextSteps say what to do about each kind of exception. ID stands for the exception's.
var nextSteps = map[ledger.ExceptionKind]string{
	ledger.MissingAtStripe: "Search Stripe for the payment. If the money never came, " +
		"collect it with `biller subscription adjust`, then `biller reconcile close ID`.",
	ledger.MissingInLedger: "If the ledger lost the subscription, " +
		"import it again and the next reconcile adopts the payment. " +
		"Otherwise refund it in Stripe's dashboard.",
	ledger.PaidTwice: "Refund the first-named charge in Stripe's dashboard. " +
		"The next reconcile then closes this.",
	ledger.AmountDiffers: "Refund an excess in Stripe's dashboard, which closes this. " +
		"Put a shortfall on the next period with `biller subscription adjust`, then `biller reconcile close ID`.",
	ledger.CurrencyDiffers: "Refund the charge in Stripe's dashboard, which closes this, " +
		"and put the period's amount on the next one with `biller subscription adjust`.",
	ledger.StatusDiffers: "Check the charge at Stripe. If the money is not there, " +
		"collect it with `biller subscription adjust`, then `biller reconcile close ID`. " +
		"If it has come back, use `biller subscription mark-paid`.",
	ledger.ChargedAfterCancellation: "Refund the charge in Stripe's dashboard, which closes this. " +
		"If it was owed, `biller reconcile close ID`.",
	ledger.AdoptedDifferently: "Compare the payment with the subscription's terms, " +
		"and refund or adjust any difference. `biller subscription release` then closes this.",
	ledger.ChargedElsewhere: "Stop the other system. If both charges are for the same days, " +
		"refund either in Stripe's dashboard, which closes this. Otherwise `biller reconcile close ID`.",
	ledger.UnpaidElsewhere: "If the other system collects it after all, that closes this. If the period is still " +
		"owed, collect it with `biller subscription adjust`. Then, or if it is not, `biller reconcile close ID`.",
	ledger.OutcomeUnknown: "Let `biller run` go on: it repeats the same request on the same intent, " +
		"which cannot charge twice. Do not charge the customer by hand.",
	ledger.RefundUnresolved: "Repeat `biller invoice refund` with that --request-id, which by now only looks " +
		"for the refund. If Stripe's support says that it will not be made, " +
		"add --send-again. Do not refund it in the dashboard.",
	ledger.RefundFailed: "Pay the credit out with `biller invoice refund`, under a new --request-id or from the bank " +
		"with --reference, which closes this. To leave it for later invoices, `biller reconcile close ID`.",
	ledger.LedgerInconsistent: "Stop billing with `biller halt`, and find out who has changed biller's tables. " +
		"This closes once the check passes again.",
}

// Exception is an exception as it is shown.
type Exception struct {
	*books.Exception
	AgeDays  int64
	NextStep string // empty once it is closed
}

// Explain adds an exception's age and next step.
func Explain(e *books.Exception, now time.Time) Exception {
	x := Exception{Exception: e}
	if e.ClosedAt.IsZero() {
		x.NextStep = strings.ReplaceAll(nextSteps[e.Kind], " ID`", " "+e.ID+"`")
	} else {
		now = e.ClosedAt
	}
	x.AgeDays = int64(max(0, now.Sub(e.OccurredAt)) / (24 * time.Hour))
	return x
}

// Title is the exception's kind as a heading.
func (e Exception) Title() string { return titleOf(string(e.Kind)) }

// Money is the amount at stake, if there is one.
func (e Exception) Money() string {
	if e.Currency == "" {
		return ""
	}
	return e.Currency.Format(e.Amount)
}

func (e Exception) cells(zone *time.Location, more ...Cell) []Cell {
	return append([]Cell{
		text(e.ID), term(e.Kind), text(e.SubscriptionID), date(e.Start),
		currency(e.Currency), amount(e.Currency, e.Amount),
		instant(e.OccurredAt.In(zone)), count(e.AgeDays), stripeIDs(e.StripeIDs), text(e.Detail),
	}, append(more, text(e.InvoiceID))...)
}

func exceptionColumns(more ...string) []column {
	names := []string{
		"id", "kind", "subscription_id", "service_start", "currency", "amount_minor",
		"occurred", "age_days", "stripe_ids", "detail",
	}
	return columns(slices.Concat(names, more, []string{"invoice_id"})...)
}

func (r *Report) exceptionsTable() Table {
	return Table{"exceptions", "Exceptions", exceptionColumns("next_step"), func(emit emitter) error {
		return r.snapshot.OpenExceptions(func(stored *books.Exception) error {
			e := Explain(stored, r.snapshot.Now)
			return emit(e.cells(r.snapshot.Zone, text(e.NextStep))...)
		})
	}}
}

func (r *Report) closedExceptionsTable() Table {
	names := exceptionColumns("closed", "closed_by", "reason")
	return Table{"closed_exceptions", "Closed exceptions", names, func(emit emitter) error {
		return r.snapshot.ClosedExceptions(func(e *books.Exception) error {
			closure := []Cell{instant(r.local(e.ClosedAt)), text(e.ClosedBy), text(e.Reason)}
			return emit(Explain(e, r.snapshot.Now).cells(r.snapshot.Zone, closure...)...)
		})
	}}
}

// ExceptionsTable lists exceptions apart from any report, open and closed alike.
func ExceptionsTable(all []Exception, zone *time.Location) Table {
	names := exceptionColumns("next_step", "closed", "closed_by", "reason")
	return Table{"exceptions", "Exceptions", names, func(emit emitter) error {
		return emitEach(all, emit, func(e Exception) []Cell {
			var closed Cell
			if !e.ClosedAt.IsZero() {
				closed = instant(e.ClosedAt.In(zone))
			}
			return e.cells(zone, text(e.NextStep), closed, text(e.ClosedBy), text(e.Reason))
		})
	}}
}
