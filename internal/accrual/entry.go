// Package accrual keeps the books on an accrual basis: it turns what the ledger has recorded into double entries.
// It has no clock and does no I/O.
//
// A window's entries are its movements, and the items that were open at each of its ends. The movements come from
// documents and payments, and the open items from how things stood, so the one is a check on the other.
package accrual

import (
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Account is the role of an account in the journal.
type Account string

// The accounts that are rolled forward from month to month.
const (
	Receivables    Account = "receivables"
	Deferred       Account = "deferred_revenue"
	Unbilled       Account = "unbilled_revenue"
	CustomerCredit Account = "customer_credit"
	Tax            Account = "tax"

	// DeferredElsewhere is a memorandum of what another system billed. It is in no journal.
	DeferredElsewhere Account = "billed_elsewhere"
)

// The accounts that take the other sides.
const (
	Revenue       Account = "revenue"
	Refunds       Account = "refunds"
	Disputes      Account = "disputes"
	CreditNotes   Account = "credit_notes"
	WriteOffs     Account = "write_offs"
	InTransit     Account = "in_transit" // between a customer's account and Stripe's balance or the bank
	PaidElsewhere Account = "paid_elsewhere"
)

// Movement says why an entry was made.
type Movement string

// The movements. Opening and Closing are open items, which have one side only.
const (
	Opening Movement = "opening"
	Closing Movement = "closing"

	Invoiced    Movement = "invoiced"
	Earned      Movement = "earned"
	Credited    Movement = "credited"
	Refunded    Movement = "refunded"
	Disputed    Movement = "disputed"
	Collected   Movement = "collected"
	Returned    Movement = "returned"
	MarkedPaid  Movement = "marked_paid"
	Applied     Movement = "applied" // between an invoice and the customer's balance, either way
	Transferred Movement = "transferred"
	PaidOut     Movement = "paid_out"
	WrittenOff  Movement = "written_off"
	Accrued     Movement = "accrued"
	Reversed    Movement = "reversed"
	TakenOver   Movement = "taken_over"
)

// Source is what an entry is about.
type Source struct {
	AccountID string
	InvoiceID string
	Currency  money.Currency
}

// Entry moves an amount, which may be negative, from one account to another.
type Entry struct {
	Source
	Day           calendar.Date
	Movement      Movement
	Debit, Credit Account
	Amount        money.Minor
	Line          Line // where it is about one
}

// Journal takes the entries of one window.
type Journal struct {
	window        calendar.Window
	begin, cutOff time.Time
	from, to      calendar.Date // the days that are earned
	take          func(Entry)
}

// NewJournal returns a journal that hands each entry to take. A window that is not over earns its days up to today.
func NewJournal(window calendar.Window, now time.Time, take func(Entry)) *Journal {
	tomorrow := calendar.DateOf(now, window.Zone) + 1
	return &Journal{
		window: window, begin: window.Begin(), cutOff: window.CutOff(),
		from: min(window.From, tomorrow), to: min(window.To, tomorrow),
		take: take,
	}
}

// EarnedDays are the days [from, to) that the window earns.
func (j *Journal) EarnedDays() (from, to calendar.Date) { return j.from, j.to }

// Day is the day of the books that holds an instant.
func (j *Journal) Day(at time.Time) calendar.Date { return calendar.DateOf(at, j.window.Zone) }

// LastDay dates what is booked once for the whole window.
func (j *Journal) LastDay() calendar.Date { return max(j.window.From, j.to-1) }

// Post makes an entry, unless it is for nothing.
func (j *Journal) Post(e Entry) {
	if e.Amount != 0 {
		j.take(e)
	}
}

// IsLiability reports whether the account's balance is normally a credit.
func (a Account) IsLiability() bool { return a != Receivables && a != Unbilled }

// Item posts an item that was open at one end of the window, and may be about a line. A positive amount is on the
// account's normal side.
func (j *Journal) Item(source Source, end Movement, account Account, amount money.Minor, line Line) {
	e := Entry{Source: source, Day: j.LastDay(), Movement: end, Debit: account, Amount: amount, Line: line}
	if end == Opening {
		e.Day = j.window.From
	}
	if account.IsLiability() {
		e.Debit, e.Credit = "", account
	}
	j.Post(e)
}

// change is what an entry adds to an account, on that account's normal side.
func (e *Entry) change(account Account) money.Minor {
	var debit money.Minor
	switch account {
	case e.Debit:
		debit = e.Amount
	case e.Credit:
		debit = -e.Amount
	default:
	}
	if account.IsLiability() {
		return -debit
	}
	return debit
}
