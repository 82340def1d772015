package ledger

import (
	"cmp"
	"slices"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

type capKey struct {
	Day      calendar.Date  `db:"day"`
	Currency money.Currency `db:"currency"`
}

type dailyTotal struct {
	capKey
	Reserved money.Minor `db:"reserved_minor"`
	Cap      money.Minor `db:"cap_minor"` // −1 for none
}

var dailyTotalColumns = table.ColumnsOf[dailyTotal]()

// reserve brings the daily totals into line with the accounts' invoices, and withdraws each step for
// which its day's cap has no room. The totals stay locked until the commit, so this is exact across runs.
func (r *Run) reserve(tx *sqlx.Tx, accounts []*Account) error {
	wanted := reservationChanges(accounts)
	totals, err := r.addToTotals(tx, wanted)
	if err != nil || len(r.DailyCaps) == 0 {
		return err
	}

	var asking []*Account
	for _, a := range accounts {
		if a.needsReservation() {
			totals[reservationOf(&a.Step.Invoice.Collection)] -= a.Step.Amount
			asking = append(asking, a)
		}
	}
	for _, a := range asking {
		key := reservationOf(&a.Step.Invoice.Collection)
		if limit, capped := r.DailyCaps[key.Currency]; capped && totals[key]+a.Step.Amount > limit {
			a.Withdraw(billing.Capped, r.Now())
		} else {
			totals[key] += a.Step.Amount
		}
	}

	correction := reservationChanges(accounts)
	for key, amount := range wanted {
		correction[key] -= amount
		if correction[key] == 0 {
			delete(correction, key)
		}
	}
	_, err = r.addToTotals(tx, correction)
	return err
}

func reservationOf(c *collect.Collection) capKey { return capKey{c.ReservedOn, c.Currency} }

// needsReservation reports whether the account's step charges an invoice whose amount is not yet reserved under today's
// cap.
func (a *Account) needsReservation() bool {
	if !a.Step.Charges() {
		return false
	}
	inv := a.Step.Invoice
	return a.reservedOn(slices.Index(a.Invoices, inv)) != inv.ReservedOn
}

// reservedOn returns the stored day of reservation of a.Invoices[position], or zero if it has none.
func (a *Account) reservedOn(position int) calendar.Date {
	if position >= len(a.stored.invoices) {
		return 0
	}
	return a.stored.invoices[position].ReservedOn
}

// reservationChanges returns how much saving the accounts would add to each daily total.
func reservationChanges(accounts []*Account) map[capKey]money.Minor {
	changes := map[capKey]money.Minor{}
	for _, a := range accounts {
		for i, inv := range a.Invoices {
			was := a.reservedOn(i)
			// A credit note or a transfer can lower an amount that stays reserved on the same day.
			hasChanged := was != inv.ReservedOn || was != 0 && a.stored.invoices[i].Amount != inv.Amount
			if hasChanged && was != 0 {
				changes[capKey{was, inv.Currency}] -= a.stored.invoices[i].Amount
			}
			if hasChanged && inv.ReservedOn != 0 {
				changes[reservationOf(&inv.Collection)] += inv.Amount
			}
		}
	}
	return changes
}

// addToTotals returns the new totals of the days that it changed.
func (r *Run) addToTotals(tx *sqlx.Tx, changes map[capKey]money.Minor) (map[capKey]money.Minor, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	var rows []*dailyTotal
	for key, amount := range changes {
		limit, capped := r.DailyCaps[key.Currency]
		if !capped {
			limit = -1
		}
		rows = append(rows, &dailyTotal{key, amount, limit})
	}
	slices.SortFunc(rows, func(a, b *dailyTotal) int { // one order of locking for all runs
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Currency, b.Currency))
	})
	batch, args := dailyTotalColumns.Batch(rows)
	var stored []dailyTotal
	err := tx.Select(&stored, `
		INSERT INTO daily_totals AS total (day, currency, reserved_minor, cap_minor)
		SELECT day, currency, reserved_minor, nullif(cap_minor, -1)
		FROM `+batch+`
		ON CONFLICT (day, currency) DO UPDATE
		SET reserved_minor = total.reserved_minor + excluded.reserved_minor,
			cap_minor = coalesce(excluded.cap_minor, total.cap_minor)
		RETURNING day, currency, reserved_minor`, args...)
	totals := map[capKey]money.Minor{}
	for _, total := range stored {
		totals[total.capKey] = total.Reserved
	}
	return totals, err
}
