package accrual

import (
	"biller/internal/calendar"
	"biller/internal/money"
)

// Figure is one number of a roll-forward.
type Figure struct {
	Account  Account
	Movement Movement
}

// Posting is one side of a day's entries that have the same movement.
type Posting struct {
	Day calendar.Date
	Figure
}

// WaterfallMonths is how many months a waterfall tells apart. One more figure has all that is earned later.
const WaterfallMonths = 36

// Totals add up a window's entries in one currency.
type Totals struct {
	Figures  map[Figure]money.Minor  // on each account's normal side
	Postings map[Posting]money.Minor // a debit is positive

	// What is deferred at the cut-off, by the month in which it will be earned.
	Months                        [WaterfallMonths + 1]calendar.Date // the first day of each
	Waterfall, WaterfallElsewhere [WaterfallMonths + 1]money.Minor

	// Rounding is how far the closing deferred revenue may be from its exact value, since each line is rounded alone.
	Rounding money.Minor

	// StillToInvoice is what the charges that wait have yet to earn. A credit for their days may be deferred already.
	StillToInvoice money.Minor
}

// NewTotals returns empty totals for a window whose days are earned until one.
func NewTotals(until calendar.Date) *Totals {
	t := &Totals{
		Figures:  map[Figure]money.Minor{},
		Postings: map[Posting]money.Minor{},
	}
	first := calendar.MonthOf(until, nil).From
	for i := range t.Months {
		t.Months[i] = max(until, first.AddMonths(i))
	}
	return t
}

// Add counts an entry in, some number of times.
func (t *Totals) Add(e Entry, times int64) {
	n := money.Minor(times)
	for _, account := range [...]Account{e.Debit, e.Credit} {
		if account != "" {
			t.Figures[Figure{account, e.Movement}] += n * e.change(account)
		}
	}
	switch {
	case e.Debit != "" && e.Credit != "":
		t.Postings[Posting{e.Day, Figure{e.Debit, e.Movement}}] += n * e.Amount
		t.Postings[Posting{e.Day, Figure{e.Credit, e.Movement}}] -= n * e.Amount
	case e.Movement == Closing && e.Credit == Deferred:
		t.spread(&t.Waterfall, e, n)
		t.Rounding += n * e.Currency.Step()
	case e.Movement == Closing && e.Debit == Unbilled:
		t.StillToInvoice += n * max(0, e.Line.DeferredOn(t.Months[0], e.Currency))
	case e.Movement == Closing && e.Credit == DeferredElsewhere:
		t.spread(&t.WaterfallElsewhere, e, n)
	}
}

func (t *Totals) spread(waterfall *[WaterfallMonths + 1]money.Minor, e Entry, times money.Minor) {
	left := e.Amount
	for i := 0; i < WaterfallMonths && left != 0; i++ {
		later := e.Line.DeferredOn(t.Months[i+1], e.Currency)
		waterfall[i] += times * (left - later)
		left = later
	}
	waterfall[WaterfallMonths] += times * left
}

// Of adds up an account's movements.
func (t *Totals) Of(account Account, movements ...Movement) (sum money.Minor) {
	for _, movement := range movements {
		sum += t.Figures[Figure{account, movement}]
	}
	return sum
}

// Recognized is the revenue that the window earned, invoiced or not.
func (t *Totals) Recognized() money.Minor { return t.Of(Revenue, Earned, Accrued, Reversed) }

// Contra is the revenue that credit notes, refunds and disputes took back.
func (t *Totals) Contra() (sum money.Minor) {
	for movement, account := range contraAccounts {
		sum -= t.Of(account, movement)
	}
	return sum
}
