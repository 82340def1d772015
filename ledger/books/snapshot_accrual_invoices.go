package books

import (
	"slices"
	"time"

	"biller/internal/accrual"
	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// factSource is the query that a fact comes from. An invoice's facts come in this order.
type factSource int

const (
	fromLine factSource = iota + 1
	fromCreditNote
	fromStripe
	fromEvent
	fromBalance
	fromOpenItems
	fromProration
)

// invoiceFact is one row of invoiceFacts. Each of the queries says what it puts into Kind.
type invoiceFact struct {
	InvoiceID    string         `db:"invoice_id"` // of the first revision
	Source       factSource     `db:"source"`
	Revision     int            `db:"revision"`
	AccountID    string         `db:"account_id"`
	Currency     money.Currency `db:"currency"`
	At           time.Time      `db:"at"`
	Kind         string         `db:"kind"`
	Amount       money.Minor    `db:"amount"`
	MayLeaveRest bool           `db:"may_leave_rest"`
	Tax          money.Minor    `db:"tax"`

	TaxOnTop   bool          `db:"tax_on_top"`
	LineAmount money.Minor   `db:"line_amount"`
	From       calendar.Date `db:"service_start"`
	To         calendar.Date `db:"service_end"`
}

func (a *accruer) postInvoices() error {
	var inv accrual.Invoice
	firstDay, _ := a.journal.EarnedDays()
	err := table.StreamRows(a.tx, func(f *invoiceFact) error {
		if f.InvoiceID != inv.InvoiceID {
			a.journal.PostInvoice(&inv)
			inv = accrual.Invoice{Source: f.source(), Revisions: inv.Revisions[:0], Entries: inv.Entries[:0]}
		}
		a.addFact(&inv, f)
		return a.err
	}, invoiceFacts, a.args(firstDay.String())...)
	if err != nil {
		return err
	}
	a.journal.PostInvoice(&inv)
	return a.err
}

func (f *invoiceFact) source() accrual.Source {
	return accrual.Source{AccountID: f.AccountID, InvoiceID: f.InvoiceID, Currency: f.Currency}
}

func (a *accruer) addFact(inv *accrual.Invoice, f *invoiceFact) {
	inv.MayLeaveRest = inv.MayLeaveRest || f.MayLeaveRest
	switch f.Source {
	case fromLine:
		addLine(inv, f)
	case fromCreditNote, fromStripe:
		addReversal(inv, f)
	case fromEvent:
		a.addEntry(inv, f, eventEntries[collect.State(f.Kind)])
	case fromBalance:
		a.addEntry(inv, f, balanceEntry(f))
	case fromOpenItems:
		end := accrual.Movement(f.Kind)
		inv.Entries = append(inv.Entries, a.journal.OpenItem(f.source(), end, accrual.Receivables, f.Amount))
	case fromProration:
		addProration(inv, f)
	}
}

func addLine(inv *accrual.Invoice, f *invoiceFact) {
	if len(inv.Revisions) == 0 || inv.Revisions[len(inv.Revisions)-1].Number != f.Revision {
		inv.Revisions = append(inv.Revisions, accrual.Revision{
			Source: f.source(), Number: f.Revision, IssuedAt: f.At, Total: f.Amount, Tax: f.Tax, TaxOnTop: f.TaxOnTop,
		})
	}
	r := &inv.Revisions[len(inv.Revisions)-1]
	r.Lines = append(r.Lines, f.line())
}

func (f *invoiceFact) line() accrual.Line {
	return accrual.Line{Kind: pricing.LineKind(f.Kind), From: f.From, To: f.To, Amount: f.LineAmount}
}

// revisionIn returns the revision that a fact is about, or nil if all of that is in the past.
func (f *invoiceFact) revisionIn(inv *accrual.Invoice) *accrual.Revision {
	i := slices.IndexFunc(inv.Revisions, func(r accrual.Revision) bool { return r.Number == f.Revision })
	if i < 0 {
		return nil
	}
	return &inv.Revisions[i]
}

func addProration(inv *accrual.Invoice, f *invoiceFact) {
	if revision := f.revisionIn(inv); revision != nil {
		revision.Prorations = append(revision.Prorations, accrual.Proration{At: f.At, Line: f.line()})
	}
}

func addReversal(inv *accrual.Invoice, f *invoiceFact) {
	revision := f.revisionIn(inv)
	if revision == nil {
		return
	}
	r := accrual.Reversal{At: f.At, Total: f.Amount, Tax: f.Tax, IsNote: f.Source == fromCreditNote}
	switch f.Kind {
	case string(billing.ForRefund), string(billing.CategoryRefund), string(billing.CategoryRefundFailure):
		r.Movement, r.Against = accrual.Refunded, accrual.InTransit
	case string(billing.CategoryDispute), string(billing.CategoryDisputeReversal):
		r.Movement, r.Against = accrual.Disputed, accrual.InTransit
	case string(billing.ForCredit):
		r.Movement, r.Against = accrual.Credited, accrual.CustomerCredit
	default:
		r.Movement, r.Against = accrual.Credited, accrual.Receivables
	}
	revision.Reversals = append(revision.Reversals, r)
}

// eventEntries are the entries of the events that move money.
var eventEntries = map[collect.State]accrual.Entry{
	collect.Paid:          {Movement: accrual.Collected, Debit: accrual.InTransit, Credit: accrual.Receivables},
	collect.PaidElsewhere: {Movement: accrual.MarkedPaid, Debit: accrual.PaidElsewhere, Credit: accrual.Receivables},
	collect.Returned:      {Movement: accrual.Returned, Debit: accrual.Receivables, Credit: accrual.InTransit},
}

// balanceEntry debits the customer's credit, since an entry that gives credit is negative. Schema 1 did not say
// which invoice an amount was carried from, so there it goes through the write-offs, where that invoice leaves it.
func balanceEntry(f *invoiceFact) accrual.Entry {
	e := accrual.Entry{Debit: accrual.CustomerCredit}
	switch cause := billing.BalanceCause(f.Kind); {
	case cause == billing.ByTransfer:
		e.Movement, e.Credit = accrual.Transferred, accrual.InTransit
	case cause == billing.PaidOut:
		e.Movement, e.Credit = accrual.PaidOut, accrual.InTransit
	case cause == billing.WrittenOff || cause == billing.LostByRestore || f.InvoiceID == "":
		e.Movement, e.Credit = accrual.WrittenOff, accrual.WriteOffs
	default:
		e.Movement, e.Credit = accrual.Applied, accrual.Receivables
	}
	return e
}

func (a *accruer) addEntry(inv *accrual.Invoice, f *invoiceFact, e accrual.Entry) {
	if e.Movement == "" {
		return
	}
	e.Source = f.source()
	e.Day = a.journal.Day(f.At)
	e.Amount = f.Amount
	inv.Entries = append(inv.Entries, e)
}
