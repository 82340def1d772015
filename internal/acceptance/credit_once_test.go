package acceptance

import (
	"slices"
	"testing"
)

func TestNobodyIsChargedToTakeBackCreditThatWasWrittenOff(t *testing.T) {
	const declined = "amount=31 payment_method=pm_InsufficientFunds"
	credited := []string{"2027-03-01", "at 2027-03-22", "change a --amount 0 --prorate --now --request-id down"}
	then := func(steps ...string) []string {
		return slices.Concat(credited, steps, []string{"change a --amount 31", useGoodCard, "2027-03-22", "2027-04-01"})
	}
	playEach(t, map[string]scenario{
		"by a waiver": {declined, then("waive a --credit", "waive a"), []string{"2027-04-01 3100"}},
		"by a new price": {
			declined, then("waive a --credit", "reprice a --amount 21"), []string{"2027-03-01 2100", "2027-04-01 3100"},
		},
		"by a change back": {
			"amount=31", then("waive a --credit", "change a --amount 31 --prorate"),
			[]string{"2027-03-01 3100", "2027-04-01 3100"},
		},
		"but for the part that they used": {
			declined, then("adjust a --amount 4 --now --request-id fee", "waive a --credit", "waive a"),
			[]string{"2027-04-01 3500"},
		},
	})
}

func TestADisputeTakesTheCreditThatItsPaymentGave(t *testing.T) {
	t.Parallel()
	const downgrade = "change a --amount 0 --prorate"
	for name, c := range map[string]struct {
		script []string
		isWon  bool
		april  string
	}{
		"while it waits":   {[]string{downgrade}, false, "3100"},
		"and no other":     {[]string{downgrade, "adjust a --amount -5 --now --request-id gift"}, false, "2600"},
		"of a credit note": {[]string{"biller invoice credit " + marchInvoice + " --amount 10"}, false, "3100"},
		"until it is won":  {[]string{downgrade}, true, "2100"},
		"unless it is spent": {
			[]string{downgrade + " --now --request-id down", "adjust a --amount 10 --now --request-id fee"},
			false, "3100",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := paidForMarch(t)
			w.At("2027-03-22")
			play(w, c.script...)
			dispute, err := w.Sim.Dispute(paymentOf(w, "a").Charge)
			w.Must(err)
			play(w, "at 2027-03-23", "biller reconcile")
			if c.isWon {
				w.Must(w.Sim.WinDispute(dispute))
			}
			play(w, "at 2027-03-24", "biller reconcile", "change a --amount 31 --payment-method pm_other",
				"2027-04-01", "at 2027-04-02", "biller reconcile")
			wantPaid(w, "2027-03-01 3100", "2027-04-01 "+c.april)
			wantRollForwardsTie(w, "2027-03")
		})
	}
}

func TestADisputeLeavesNoCreditForTheDaysAfterACancellation(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	play(w, "at 2027-03-10", "cancel a --at 2027-03-22 --prorate", "2027-03-23")
	_, err := w.Sim.Dispute(paymentOf(w, "a").Charge)
	w.Must(err)
	play(w, "at 2027-03-24", "biller reconcile")
	wantRefundBooks(w, marchInvoice, "balance 0")
}

// A returned debit is owed again in full, so the credit is right for as long as the debt stands.
func TestTheCreditOfAReturnedDebitGoesWithItsDebt(t *testing.T) {
	t.Parallel()
	for command, want := range map[string][]string{
		"retry a": {"2027-03-01 3100", "2027-03-01 3100", "2027-04-01 2100"},
		"waive a": {"2027-03-01 3100", "2027-04-01 3100"},
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := paidForMarch(t, "payment_method=pm_usBankAccount")
			play(w, "2027-03-22", "change a --amount 0 --prorate --now --request-id down")
			_, err := w.Sim.ReturnDebit(paymentOf(w, "a").Charge)
			w.Must(err)
			play(w, "at 2027-03-23", "biller reconcile")
			w.Exit(2, refundMarch("--reference=one")...).Says("nothing is left")
			play(w, useGoodCard, command, "change a --amount 31", "2027-03-23", "2027-04-01")
			wantPaid(w, want...)
		})
	}
}

// March costs $1 a day, and the cancellation credits its last ten.
func TestDaysWhoseCreditWasNeverHadAreNotChargedAgain(t *testing.T) {
	const (
		cancel   = "cancel a --at 2027-03-22 --prorate"
		writeOff = "waive a --credit"
		imported = "amount=31 start=2026-01-01 next_billing_date=2027-04-01"
	)
	comesBack := func(steps ...string) []string {
		return slices.Concat([]string{"2027-03-01", "at 2027-03-10"}, steps,
			[]string{"at 2027-03-25", "resume a --undo-cancel", "2027-03-25", "2027-04-01"})
	}
	bothMonths := []string{"2027-03-01 3100", "2027-04-01 3100"}
	playEach(t, map[string]scenario{
		"written off while it waited":  {"amount=31", comesBack(cancel, writeOff, "2027-03-22"), bothMonths},
		"written off from the balance": {"amount=31", comesBack(cancel, "2027-03-22", writeOff), bothMonths},
		"voided with an upgrade": {
			"amount=31", comesBack("change a --amount 62 --prorate", cancel, "cancel a"),
			[]string{"2027-03-01 3100", "2027-04-01 6200"},
		},
		"but for the part that was used": {
			"amount=31", comesBack(cancel, "adjust a --amount 4", "2027-03-22", writeOff),
			[]string{"2027-03-01 3100", "2027-03-25 400", "2027-04-01 3100"},
		},
		"of two cancellations": {
			"amount=31", comesBack(cancel, "2027-03-22", "cancel a --at 2027-03-12 --prorate", writeOff), bothMonths,
		},
		"paid elsewhere, while it waited":  {imported, comesBack(cancel, writeOff, "2027-03-22"), bothMonths[1:]},
		"paid elsewhere, from the balance": {imported, comesBack(cancel, "2027-03-22", writeOff), bothMonths[1:]},
	})
}

func TestCancellationUndoneInSQLChargesNoDayThatWasPaidElsewhere(t *testing.T) {
	const imported = "amount=31 start=2026-01-01 next_billing_date=2027-04-01"
	comesBack := func(steps ...string) []string {
		return slices.Concat([]string{"2027-03-01", "at 2027-03-10", "cancel a --at 2027-03-22 --prorate"}, steps,
			[]string{"at 2027-03-25", "sql UPDATE subscriptions SET cancel_at = NULL", "2027-03-25", "2027-04-01"})
	}
	april := []string{"2027-04-01 3100"}
	playEachPriced(t, map[string]scenario{
		"written off while it waited":  {imported, comesBack("waive a --credit", "2027-03-22"), april},
		"written off from the balance": {imported, comesBack("2027-03-22", "waive a --credit"), april},
	})
}

// The cancellation moves 50 of the coupon from the fee to the usage, which has been paid for.
func TestCouponCorrectionThatWasWrittenOffIsNotChargedBack(t *testing.T) {
	playEachPriced(t, map[string]scenario{
		"while it waited": {
			"amount=100 items=calls coupon=hundred-off start=2027-04-01",
			[]string{
				"2027-04-01", "at 2027-04-16", "use e1 150 2027-04-10", "2027-05-01", "at 2027-05-03",
				"biller halt --reason test", "cancel a --at 2027-04-16 --prorate", "waive a --credit",
				"resume a --undo-cancel --at 2027-04-16", "biller resume", "use e2 10 2027-04-11", "2027-06-01",
			},
			[]string{"2027-05-01 15000", "2027-06-01 1000"},
		},
	})
}
