package report

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/ledger/books"
)

func balanceEntry(cause billing.BalanceCause, amount money.Minor) *books.CreditEntry {
	return &books.CreditEntry{BalanceEntry: billing.BalanceEntry{Cause: cause, Amount: amount, InvoiceID: "a:1"}}
}

func TestOverpaymentIsSpentLastAndComesBackWithAFailedRefund(t *testing.T) {
	overpaid := balanceEntry(billing.ByTransfer, -50)
	overpaid.Overpaid = 50
	account := overpayment{used: map[creditUse]money.Minor{}}
	var got []creditMovement
	for _, e := range []*books.CreditEntry{
		overpaid,
		balanceEntry(billing.ByCreditNote, -30),
		balanceEntry(billing.AppliedToInvoice, 40),
		balanceEntry(billing.PaidOut, 40),
		balanceEntry(billing.PaidOut, -100), // the refund fails, with the part that had a credit note
		balanceEntry(billing.WrittenOff, 100),
	} {
		got = append(got, account.follow(e)...)
	}
	got = slices.DeleteFunc(got, func(m creditMovement) bool { return m.amount == 0 })
	const want = "[{overpaid 50} {applied -10} {paid_out_through_stripe -40} {paid_out_through_stripe 40} " +
		"{written_off -40}]"
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestCustomerCreditNeverExceedsWhatTheCustomerHas(t *testing.T) {
	causes := []billing.BalanceCause{
		billing.AppliedToInvoice, billing.CarriedOver, billing.WrittenOff, billing.ByCreditNote,
		billing.ByTransfer, billing.PaidOut, billing.LostByRestore,
	}
	rapid.Check(t, func(t *rapid.T) {
		account := overpayment{used: map[creditUse]money.Minor{}}
		var booked, overpaid, balance money.Minor
		for range rapid.IntRange(1, 20).Draw(t, "entries") {
			amount := rapid.Int64Range(-100, 100).Draw(t, "amount")
			e := balanceEntry(rapid.SampledFrom(causes).Draw(t, "cause"), money.Minor(amount))
			if e.Cause == billing.ByTransfer && amount < 0 {
				e.Overpaid = money.Minor(rapid.Int64Range(0, -amount).Draw(t, "overpaid"))
			}
			if e.Cause == billing.PaidOut && amount > 0 && rapid.Bool().Draw(t, "from the bank") {
				e.BookedOn = calendar.NewDate(2027, 3, 1)
			}
			for _, m := range account.follow(e) {
				booked += m.amount
			}
			overpaid += e.Overpaid
			balance += e.Amount
			if booked < 0 || booked > overpaid || booked > max(0, -balance) {
				t.Fatalf("the account holds %d of %d overpaid, with a balance of %d", booked, overpaid, balance)
			}
		}
	})
}
