// Package books holds the SQL that only reads: reports, listings, the status and the audit trail.
package books

import (
	"cmp"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/ledger"
)

// Books answers questions about a ledger, each from one snapshot. A read-only role is enough for it.
type Books struct {
	ledger *ledger.Ledger
	rules  billing.Rules
}

// Of returns the books of a ledger.
func Of(l *ledger.Ledger) Books { return Books{l, billing.DefaultRules()} }

// Under returns the books as judged by the rules that runs follow, which say what is overdue and what is late.
func (b Books) Under(rules billing.Rules) Books { return Books{b.ledger, rules} }

// today is the day against which due dates are held.
func (b Books) today() calendar.Date {
	return calendar.DateOf(b.ledger.Now(), cmp.Or(b.rules.BooksZone, time.UTC))
}
