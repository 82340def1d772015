package billing

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Line is a line of an invoice, or one that waits for an invoice. Its number is its ID within the account.
type Line struct {
	AccountID string `db:"account_id"`
	Number    int    `db:"number"`
	pricing.Line
	Reverses    int       `db:"reverses"`    // the line that it takes back
	Request     string    `db:"request"`     // a digest of the request ID that made it
	Fingerprint string    `db:"fingerprint"` // of the lost line that it was reconstructed from
	CreatedAt   time.Time `db:"created_at"`

	// A line waits until it has an invoice or is voided.
	InvoiceName     string    `db:"invoice_name"`
	InvoiceRevision int       `db:"invoice_revision"`
	VoidedAt        time.Time `db:"voided_at"`

	WrittenOff money.Minor `db:"written_off_minor"` // of the credit that it gave, with the tax

	// Unclaimed is true of a reconstructed line until the edit that made it is entered again.
	Unclaimed       bool      `db:"unclaimed"`
	ReconstructedAt time.Time `db:"reconstructed_at"`

	invoice *Invoice
}

// Waits reports whether the line is for an invoice that is still to come.
func (l *Line) Waits() bool { return l.InvoiceName == "" && l.VoidedAt.IsZero() }

// stands reports whether the line counts as billed.
func (l *Line) stands() bool {
	return l.Waits() || l.invoice.stands() || l.invoice.usedCreditBeforeWriteOff()
}

// prorates reports whether the line corrects what its period's own invoice billed.
func (l *Line) prorates() bool { return l.Kind.Waits() && !l.Kind.IsUsage() && l.PeriodStart != 0 }

// correctsAsOne reports whether two lines that waited are for the same thing, so that one may take the other back:
// a period's prorations, a window's usage, or any one-offs.
func (l *Line) correctsAsOne(other *Line) bool {
	if l.Kind.IsUsage() || other.Kind.IsUsage() {
		return l.Kind.IsUsage() && other.isUsageOf(l.PriceID, l.From)
	}
	return l.PeriodStart == other.PeriodStart
}

func (l *Line) isNewCycle() bool { return l.Kind == pricing.NewCycle }

// fingerprint is the same for a line that is entered again. Only a one-off's description is the user's own.
func (l *Line) fingerprint() string {
	if l.Fingerprint != "" {
		return l.Fingerprint
	}
	description := ""
	if l.Kind == pricing.OneOff {
		description = l.Description
	}
	return digest(fmt.Sprintf("%s,%d,%s,%s,%s", l.Kind, l.Amount, l.From, l.To, description), 6)
}

func (l *Line) mark() collect.Mark {
	return collect.Mark{
		Kind: string(l.Kind), Amount: l.Amount, Fingerprint: l.fingerprint(), Request: l.Request,
		PeriodStart: l.PeriodStart, From: l.From, To: l.To,
	}
}

func sumOf(lines []*Line) (sum money.Minor) {
	for _, l := range lines {
		sum += l.Amount
	}
	return sum
}

func filter(lines []*Line, wanted func(*Line) bool) (kept []*Line) {
	for _, l := range lines {
		if wanted(l) {
			kept = append(kept, l)
		}
	}
	return kept
}

// LinkLines gives each loaded invoice its lines, its credit notes and its refunds.
func (a *Account) LinkLines() {
	type revision struct {
		name   string
		number int
	}
	if len(a.Lines) == 0 {
		return
	}
	invoices := make(map[revision]*Invoice, len(a.Invoices))
	for _, inv := range a.Invoices {
		inv.Lines, inv.CreditNotes, inv.Refunds = nil, nil, nil
		invoices[revision{inv.Name, inv.Revision}] = inv
	}
	for _, l := range a.Lines {
		l.invoice = invoices[revision{l.InvoiceName, l.InvoiceRevision}]
		if l.invoice != nil {
			l.invoice.Lines = append(l.invoice.Lines, l)
		}
	}
	for _, note := range a.CreditNotes {
		if inv := invoices[revision{note.InvoiceName, note.InvoiceRevision}]; inv != nil {
			inv.CreditNotes = append(inv.CreditNotes, note)
		}
	}
	for _, r := range a.Refunds {
		if inv := a.Invoice(r.InvoiceName); inv != nil {
			inv.Refunds = append(inv.Refunds, r)
		}
	}
}

// Waiting returns the lines that wait for an invoice, oldest first.
func (a *Account) Waiting() []*Line { return filter(a.Lines, (*Line).Waits) }

// Unbilled is what the next invoice has beyond its own price: the waiting lines and the balance.
func (a *Account) Unbilled() money.Minor { return sumOf(a.Waiting()) + a.Balance }

// maxWaitingLines is how many an invoice takes. Each needs room in its intent's metadata.
const maxWaitingLines = 200

// nextWaiting returns the waiting lines that the next invoice takes.
func (a *Account) nextWaiting() []*Line {
	return asManyAsFit(a.Waiting())
}

// usageMarkRoom is how many lines' room the one mark for a window's usage takes.
const usageMarkRoom = 3

// asManyAsFit returns the first of some lines, and never parts those of a window.
func asManyAsFit(lines []*Line) []*Line {
	room := maxWaitingLines
	for i, l := range lines {
		switch {
		case !l.Kind.IsUsage():
			room--
		case i == 0 || !l.correctsAsOne(lines[i-1]):
			room -= usageMarkRoom
		}
		if room < 0 {
			return lines[:i]
		}
	}
	return lines
}

// newLine numbers a line, which then waits.
func (a *Account) newLine(line pricing.Line, now time.Time) *Line {
	a.LastLine++
	a.Met = true
	a.Adjusted = a.Adjusted || line.Kind.Waits()
	l := &Line{AccountID: a.ID, Number: a.LastLine, Line: line, CreatedAt: now}
	a.Lines = append(a.Lines, l)
	return l
}

// copyLine makes a waiting line that is known as the same one.
func (a *Account) copyLine(original *Line, now time.Time) *Line {
	l := a.newLine(original.Line, now)
	l.Reverses = original.Reverses
	l.Request = original.Request
	l.Fingerprint = original.Fingerprint
	l.Unclaimed = original.Unclaimed
	l.ReconstructedAt = original.ReconstructedAt
	original.Unclaimed = false
	return l
}

// addWaiting makes a line wait for an invoice. It returns nil if there is nothing to bill: the amount is zero,
// or a payment that was adopted after a restore has billed this very line.
func (a *Account) addWaiting(line pricing.Line, now time.Time) *Line {
	if line.Amount == 0 {
		return nil
	}
	line.Quantity = "1"
	if a.claim(line, now) {
		a.recordLine(LineAlreadyBilled, line, now)
		return nil
	}
	l := a.newLine(line, now)
	l.Request = a.pass.request
	a.recordLine(SubscriptionAdjusted, line, now)
	a.undoWriteOff(l, now)
	return l
}

func firstOf(lines []*Line, wanted func(*Line) bool) *Line {
	if i := slices.IndexFunc(lines, wanted); i >= 0 {
		return lines[i]
	}
	return nil
}

// voidLines takes waiting lines back. The trail leaves out the tiers that were free.
func (a *Account) voidLines(lines []*Line, now time.Time) {
	for _, l := range lines {
		if l.Amount == 0 {
			l.VoidedAt = now
		} else {
			a.voidLine(l, now)
		}
	}
}

// voidLine takes a waiting line back.
func (a *Account) voidLine(l *Line, now time.Time) {
	l.VoidedAt = now
	a.recordLine(LineVoided, l.Line, now)
}
