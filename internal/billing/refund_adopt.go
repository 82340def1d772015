package billing

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/collect"
	"biller/internal/money"
)

// SawRefunds takes in refunds of an invoice's payment as Stripe has them: this ledger's own, those that a restore has
// lost, and those that someone made in the Dashboard. The news may be stale, so a refund only ever moves forward.
// It returns how many were new or had changed.
func (a *Account) SawRefunds(inv *Invoice, seen []collect.StripeRefund, now time.Time) (learned int) {
	slices.SortStableFunc(seen, func(x, y collect.StripeRefund) int { return x.Created.Compare(y.Created) })
	for _, s := range seen {
		r := a.findRefund(func(r *Refund) bool { return r.StripeID == s.ID })
		if r == nil {
			r = a.acceptRefund(inv, s, now)
		}
		switch {
		case r.State == s.State || r.State == collect.RefundFailed:
			continue
		case r.State == collect.RefundSucceeded && s.State == collect.RefundPending:
			continue
		case s.State == collect.RefundFailed:
			a.failRefund(inv, r, r.Amount, s.Failure, now)
		case s.State == collect.RefundSucceeded:
			r.State = s.State
			a.recordRefund(RefundSucceeded, inv, r, now)
		default:
			r.State = s.State
			a.recordRefund(RefundPending, inv, r, now)
		}
		learned++
	}
	return learned
}

// acceptRefund finds or makes the ledger's refund for one that Stripe has, and issues its credit note.
func (a *Account) acceptRefund(inv *Invoice, s collect.StripeRefund, now time.Time) *Refund {
	isOurs := s.Metadata.Namespace == a.pass.Namespace && s.Metadata.Request != ""
	r := a.Refund(s.Metadata.Request)
	switch {
	case isOurs && r == nil:
		r = a.addRefund(inv, s.Metadata.Request, s.Amount, s.Created)
		a.adoptPayout(inv, r, min(s.Metadata.Payout, s.Amount), now)
	case isOurs && r.StripeID == "" && r.IntentID == s.IntentID && r.Amount == s.Amount:
		if r.State == collect.RefundFailed { // an earlier send was carried out after all
			a.payOut(inv, r.Payout, now)
		}
	default:
		r = a.addRefund(inv, s.ID, s.Amount, s.Created)
		a.payOutExcess(inv, r, now)
	}
	r.IntentID = s.IntentID // if the bank returned this payment, the invoice has another by now
	r.StripeID = s.ID
	r.State = collect.RefundUnsent
	r.Failure = ""
	credited := max(0, min(r.Amount-r.Payout, inv.uncredited()))
	a.issueCreditNote(inv, credited, ForRefund, "Refund", now)
	a.writeOffCarried(inv, r, min(r.Amount-r.Payout-credited, inv.Balance), now)
	return r
}

// writeOffCarried books the part of a refund that gives back an amount that was carried into its invoice, and so has
// no credit note.
func (a *Account) writeOffCarried(inv *Invoice, r *Refund, part money.Minor, now time.Time) {
	if part <= 0 {
		return
	}
	r.Payout += part
	a.payOut(inv, part, now)
	a.moveBalance(BalanceEntry{
		At: now, Amount: -part, Cause: WrittenOff, InvoiceID: inv.ID(),
		Description: "A refund of an amount that had been too small to charge",
	})
}

// payOutExcess is for a refund that was made at Stripe. Where it is more than is left of its invoice, the rest has
// been given as credit, which it pays out. Where that is spent, the loss is the seller's: nobody is charged for it.
func (a *Account) payOutExcess(inv *Invoice, r *Refund, now time.Time) {
	excess := r.Amount - a.uncorrected(inv)
	if excess > 0 {
		a.invoiceWaitingCorrections(inv, now)
	}
	credit := max(0, -a.Balance)
	r.Payout = max(excess, min(r.Amount, credit, inv.owedByFailedRefunds()))
	a.payOut(inv, r.Payout, now)
	a.moveBalance(BalanceEntry{
		At: now, Amount: min(0, credit-r.Payout), Cause: WrittenOff, InvoiceID: inv.ID(),
		Description: "A refund at Stripe of credit that had been used",
	})
}

// adoptPayout takes the credit that a lost refund paid out. Credit that was lost too is made up for by the balance,
// until it is entered again.
func (a *Account) adoptPayout(inv *Invoice, r *Refund, payout money.Minor, now time.Time) {
	if payout <= 0 {
		return
	}
	a.invoiceWaitingCredit(a.Waiting(), now)
	if payout > max(0, -a.Balance) {
		detail := fmt.Sprintf("a refund of %s paid out %s of credit that the ledger does not have",
			inv.ID(), inv.Currency.Format(payout))
		a.hold(Hold{Reason: HoldAdopted, Detail: detail, IntentID: inv.IntentID, InvoiceID: inv.ID()}, now)
	}
	r.Payout = payout
	a.payOut(inv, payout, now)
}

// owedByFailedRefunds is the credit that an invoice's failed refunds have left, and that no later one has paid out.
func (inv *Invoice) owedByFailedRefunds() (owed money.Minor) {
	for _, r := range inv.Refunds {
		if r.State == collect.RefundFailed && r.StripeID != "" {
			owed += r.Amount
		} else if r.State != collect.RefundFailed {
			owed = max(0, owed-r.Payout)
		}
	}
	return owed
}

// failRefund leaves the customer with credit for what they were owed. A credit note that was issued stands.
func (a *Account) failRefund(inv *Invoice, r *Refund, owed money.Minor, why string, now time.Time) {
	r.State = collect.RefundFailed
	r.Failure = why
	a.recordRefund(RefundFailed, inv, r, now)
	a.moveBalance(BalanceEntry{
		At: now, Amount: -owed, Cause: PaidOut, InvoiceID: inv.ID(), Description: "A refund that failed",
	})
}
