package billing

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/keys"
)

// Invoice is what gets paid. Once it is issued only its Progress changes; a correction is a revision.
// The amount to collect is Total + Balance - Settled.
type Invoice struct {
	AccountID string              `db:"account_id"`
	Name      string              `db:"name"`     // within the account, and the same for every revision
	Revision  int                 `db:"revision"` // from 1
	Kind      collect.InvoiceKind `db:"kind"`
	NamedBy   string              `db:"named_by"` // the date or request ID in the key of one that is not a cycle's
	Title     string              `db:"title"`

	Start calendar.Date `db:"period_start"` // of a cycle invoice
	End   calendar.Date `db:"period_end"`
	DueOn calendar.Date `db:"due_on"` // the period's first day, or else the day of issue

	Total         money.Minor   `db:"total_minor"` // of its lines, and any tax on top
	Tax           money.Minor   `db:"tax_minor"`
	Balance       money.Minor   `db:"balance_minor"` // taken from the account's, or if Total is negative added to it
	Marks         collect.Marks `db:"marks"`         // frozen for the metadata of its intents
	Reconstructed bool          `db:"reconstructed"` // from a payment at Stripe, after a restore lost it
	IssuedAt      time.Time     `db:"issued_at"`

	pricing.Taxation
	Issuance
	Buyer string        `db:"buyer"`  // of a document: a BuyerAtIssue, as JSON
	PayBy calendar.Date `db:"pay_by"` // set if it is paid by transfer

	Progress
	Lines       []*Line
	CreditNotes []*CreditNote
	Refunds     []*Refund
	KeepsNumber bool        // its Number is that of an adopted payment, and not for the ledger to give
	PaidBack    money.Minor // by refunds and disputes; loaded for an edit only

	// What this pass has done for it.
	sends          collect.Sends
	admitted       bool // the run's budget has room for it
	cardRead       bool
	cutOverChecked bool
}

// Progress is the part of an invoice that changes.
type Progress struct {
	collect.Collection
	Note       string    `db:"note"`       // why it was closed
	Superseded bool      `db:"superseded"` // by a revision
	OpenedAt   time.Time `db:"opened_at"`  // when its first revision was issued

	ChosenMethod string `db:"chosen_method"` // for this invoice alone

	// The ledger numbers a document in the commit that issues it or, during a halt, in the one that ends that.
	Number string `db:"number"`

	Settled  money.Minor `db:"settled_minor"`   // by credit notes and transfers
	ToSettle money.Minor `db:"to_settle_minor"` // likewise, once Stripe has canceled the intent
	Overdue  bool        `db:"overdue"`

	Disputed       money.Minor `db:"disputed_minor"`        // of its payment, as a reconciliation last took in
	DisputedCredit money.Minor `db:"disputed_credit_minor"` // what that took from the balance

	// What a revision is to have, once Stripe has canceled the intent. NewEnd is zero if none is wanted.
	NewEnd      calendar.Date `db:"new_end"`
	NewBase     money.Minor   `db:"new_base_minor"`
	NewDiscount money.Minor   `db:"new_discount_minor"`
}

// InvoiceName names an invoice within its account. A request ID may be any text, so its digest stands in.
func InvoiceName(kind collect.InvoiceKind, namedBy string) string {
	switch kind {
	case collect.Cycle:
		return namedBy
	case collect.Usage, collect.Final:
		return string(kind) + "-" + namedBy
	case collect.Change:
		return "change-" + digest(namedBy, 8)
	default:
		return "charge-" + digest(namedBy, 8)
	}
}

// InvoiceOf finds the account and the invoice that a payment in a currency is for.
func InvoiceOf(m *collect.IntentMetadata, currency money.Currency) (account, name string) {
	switch m.Kind {
	case collect.Cycle:
		return m.Owner, m.Start.String()
	case collect.OneOff:
		return CustomerAccount(m.Owner, currency), InvoiceName(m.Kind, m.NamedBy)
	default:
		return m.Owner, InvoiceName(m.Kind, m.NamedBy)
	}
}

func digest(text string, bytes int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:bytes])
}

// InvoiceID is how users name an invoice: "sub_1:2027-03-01", and "sub_1:2027-03-01.2" for its revision.
func InvoiceID(account, name string, revision int) string {
	id := OwnerOf(account) + ":" + name
	if revision > 1 {
		id += "." + strconv.Itoa(revision)
	}
	return id
}

// ID is empty for a stand-in, which shows days that have no invoice.
func (inv *Invoice) ID() string {
	if inv.Name == "" {
		return ""
	}
	return InvoiceID(inv.AccountID, inv.Name, inv.Revision)
}

// Key is the key from which those of the invoice's requests are derived.
func (inv *Invoice) Key(namespace string) keys.Key {
	if inv.isCycle() {
		return keys.ForPeriod(namespace, inv.AccountID, inv.Start.String())
	}
	return keys.ForInvoice(namespace, string(inv.Kind), OwnerOf(inv.AccountID), inv.NamedBy)
}

func (inv *Invoice) metadata(namespace string) collect.IntentMetadata {
	return collect.IntentMetadata{
		Namespace: namespace, Kind: inv.Kind, Owner: OwnerOf(inv.AccountID), Start: inv.Start, End: inv.End,
		NamedBy: inv.NamedBy, Key: inv.Key(namespace), Marks: inv.Marks, Balance: inv.Balance,
		Number: inv.Number, Tax: inv.taxMark(), Settled: inv.Settled,
	}
}

// description is that of the invoice's intents, and so part of the ledger's format.
func (inv *Invoice) description() string {
	if inv.isCycle() {
		return inv.Title + ", " + describeDays(inv.Start, inv.End)
	}
	return inv.Title
}

func describeDays(from, to calendar.Date) string { return from.String() + " to " + (to - 1).String() }

// Label names the invoice in a sentence.
func (inv *Invoice) Label() string {
	if inv.isCycle() {
		return "the period from " + inv.Start.String()
	}
	return "the invoice " + inv.ID()
}

func (inv *Invoice) isCycle() bool { return inv.Kind == collect.Cycle }

// stands reports whether there is an invoice, and its lines count as billed.
func (inv *Invoice) stands() bool { return inv != nil && !inv.Superseded && !inv.State.Forgone() }

// usedCreditBeforeWriteOff reports whether credit paid for an invoice, but for a rest that was too small to charge.
// Only that rest was given up, so its lines can still be corrected.
func (inv *Invoice) usedCreditBeforeWriteOff() bool {
	if inv == nil || inv.Note != tooSmallNote {
		return false
	}
	isCredit := func(lines []*Line) bool { return sumOf(lines) < 0 }
	return inv.Balance < 0 || slices.ContainsFunc(inGroups(inv.Lines), isCredit)
}

// ownLines are those of a cycle invoice's own days.
func (inv *Invoice) ownLines() []*Line {
	return filter(inv.Lines, func(l *Line) bool { return !l.Kind.Waits() })
}

// price is that of a cycle invoice's own days.
func (inv *Invoice) price() (price pricing.Cost) {
	for _, line := range inv.Lines {
		switch line.Kind {
		case pricing.PriceLine, pricing.Difference:
			price.Base += line.Amount
		case pricing.DiscountLine:
			price.Discount -= line.Amount
		default:
		}
	}
	return price
}

// AwaitsRevision reports whether it gets a new price once its intent is canceled.
func (inv *Invoice) AwaitsRevision() bool { return inv.Closing == collect.Replace && inv.NewEnd != 0 }

// AmountToCome is the amount to collect, at the new price if it is waiting for one.
func (inv *Invoice) AmountToCome() money.Minor {
	switch {
	case inv.AwaitsRevision():
		return inv.amountAt(pricing.Cost{Base: inv.NewBase, Discount: inv.NewDiscount})
	case inv.Closing == collect.Replace:
		return inv.Amount - inv.ToSettle
	default:
		return inv.Amount
	}
}

// amountAt is what a revision of a cycle invoice would collect at another price.
func (inv *Invoice) amountAt(price pricing.Cost) money.Minor {
	_, total := inv.Split(inv.linesTotal()-inv.price().Net()+price.Net(), inv.Currency)
	return max(0, total+inv.Balance-inv.ToSettle-inv.settledBeyondCreditNotes())
}

// Invoice finds the latest revision of a loaded invoice by its name.
func (a *Account) Invoice(name string) *Invoice {
	for _, inv := range slices.Backward(a.Invoices) {
		if inv.Name == name && !inv.Superseded {
			return inv
		}
	}
	return nil
}

func (a *Account) cycleInvoice(start calendar.Date) *Invoice { return a.Invoice(start.String()) }

// Owed returns the invoices that are not closed, oldest first.
func (a *Account) Owed() []*Invoice {
	var owed []*Invoice
	for _, inv := range a.Invoices {
		if !inv.State.Closed() {
			owed = append(owed, inv)
		}
	}
	slices.SortStableFunc(owed, func(a, b *Invoice) int { return int(a.DueOn - b.DueOn) })
	return owed
}

// oldestCycle is the oldest cycle invoice that meets a condition.
func (a *Account) oldestCycle(wanted func(*Invoice) bool) (oldest *Invoice) {
	for _, inv := range a.Invoices {
		if inv.isCycle() && wanted(inv) && (oldest == nil || inv.Start < oldest.Start) {
			oldest = inv
		}
	}
	return oldest
}

// OldestOwedPeriod is the first day of the oldest period that is owed, or zero.
func (a *Account) OldestOwedPeriod() calendar.Date {
	if inv := a.oldestCycle((*Invoice).isOwed); inv != nil {
		return inv.Start
	}
	return 0
}

func (inv *Invoice) isOwed() bool { return !inv.State.Closed() }
