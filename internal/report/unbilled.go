package report

import (
	"biller/internal/billing"
	"biller/ledger/books"
)

// The classes of what is not invoiced yet. A balance is credit or carried, and a line a charge or a credit.
const (
	waitingCharges = "waiting_charges"
	waitingCredits = "waiting_credits"
)

var unbilledClasses = []string{waitingCharges, waitingCredits, "carried", "credit"}

func unbilledClass(u *books.UnbilledAtCutOff) string {
	switch {
	case u.IsBalance:
		return u.Kind
	case u.Amount < 0:
		return waitingCredits
	default:
		return waitingCharges
	}
}

func (r *Report) unbilledTable() Table {
	names := columns("currency", "class", "items", "amount_minor")
	return Table{"unbilled", "Unbilled", names, func(emit emitter) error {
		byClass := sums{}
		err := r.snapshot.Unbilled(func(u *books.UnbilledAtCutOff) error {
			byClass.add(u.Currency, unbilledClass(u), 1, u.Amount)
			return nil
		})
		if err != nil {
			return err
		}
		return byClass.emit(unbilledClasses, emit)
	}}
}

func (r *Report) unbilledLinesTable() Table {
	names := columns("subscription_id", "class", "kind", "description", "service_start", "service_end",
		"currency", "amount_minor", "customer_id")
	return Table{"unbilled_lines", "Unbilled lines", names, func(emit emitter) error {
		return r.snapshot.Unbilled(func(u *books.UnbilledAtCutOff) error {
			return emit(text(billing.SubscriptionOf(u.AccountID)), term(unbilledClass(u)), term(u.Kind),
				text(u.Description), date(u.Start), lastDay(u.End), currency(u.Currency), amount(u.Currency, u.Amount),
				customerOf(u.AccountID))
		})
	}}
}
