package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"biller/internal/billertest"
)

// reviewedWorld is pricedWorld with a daily price, and one that has a flat amount.
func reviewedWorld(t *testing.T) *billertest.World {
	w := pricedWorld(t)
	apply := w.Command("apply", "-")
	apply.Stdin = strings.NewReader(`
prices:
  - {id: daily, currency: usd, interval: day, meter: calls, unit_amount: "0.1"}
  - {id: flat, currency: usd, interval: month, meter: calls, model: graduated,
     tiers: [{up_to: 100, unit_amount: "0", flat_amount: "9"}, {unit_amount: "1"}]}
`)
	w.Must(apply.Start())
	apply.Wait().WantCode(0)
	return w
}

func TestMoreLostWindowsThanAPaymentCanNameAreNotBilledAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		credit, quantity string
		want             []string
	}{
		"too small to charge": {"", "1", []string{"2027-04-01 2030", "usage/2027-03-06 50", "usage/2027-03-11 50",
			"usage/2027-03-16 50", "usage/2027-03-21 50", "usage/2027-03-26 50"}},
		"paid by credit": {"-30", "10", []string{"2027-04-01 1800"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := reviewedWorld(t)
			w.Subscribe("a", "amount=20", "items=daily")
			play(w, "2027-03-01")
			if c.credit != "" {
				play(w, "adjust a --amount "+c.credit+" --now --request-id r1")
			}
			play(w, "at 2027-03-30")
			for day := 1; day <= 28; day++ {
				playPriced(w, fmt.Sprintf("use e%d %s 2027-03-%02d", day, c.quantity, day))
			}
			backup := w.Backup()
			play(w, "2027-03-30", "2027-04-01", "at 2027-04-02")
			w.Restore(backup)
			play(w, "biller halt")
			w.Start("reconcile").Wait()
			play(w, "biller resume", "2027-04-02", "2027-04-03", "2027-05-01")
			wantPaid(w, append(c.want, "2027-03-01 2000", "2027-05-01 2000")...)
		})
	}
}

func TestPeriodThatIsSkippedOnReleaseLeavesItsCoupon(t *testing.T) {
	playEachPriced(t, map[string]scenario{
		"though it had an invoice": {
			"amount=30 coupon=half-once payment_method=pm_InsufficientFunds",
			[]string{"2027-03-01", "hold a", "release a --skip", useGoodCard, "2027-04-01", "2027-05-01"},
			[]string{"2027-04-01 1500", "2027-05-01 3000"},
		},
	})
}

func TestSkippingRunawayUsageSaysHowMuchAndLeavesLaterWindows(t *testing.T) {
	t.Parallel()
	for terms, want := range map[string][]string{
		"interval=month": {"2027-03-01 2000", "2027-04-01 2000", "2027-05-01 2700"},
		"interval=year":  {"2027-03-01 2000", "usage/2027-05-01 700"},
	} {
		t.Run(terms, func(t *testing.T) {
			t.Parallel()
			w := pricedWorld(t)
			w.Subscribe("a", "amount=20", "items=calls", terms)
			playPriced(w, afterMarch("use big 5000 2027-03-05", "2027-04-01", "2027-05-02", "use e3 7 2027-04-20")...)
			w.OK(sub("release a --skip --dry-run --json")...).Says("501000")
			w.OK(sub("release a --skip")...).Says("to skip: $5,010.00")
			play(w, "2027-05-03")
			wantPaid(w, want...)
		})
	}
}

func TestUsageStaysFreeUntilACancellationIsTakenBack(t *testing.T) {
	t.Parallel()
	const undo = "resume a --undo-cancel"
	for name, s := range map[string]scenario{
		"months of a year": {
			"interval=year",
			[]string{"cancel a --at 2027-04-01", "2027-04-01", "at 2027-08-01", undo, "2027-08-01", "2027-09-01"},
			[]string{"final/2027-04-01 900", "usage/2027-09-01 900"},
		},
		"the rest of a month": {
			"interval=month",
			[]string{"cancel a", "2027-03-20", "use e1 150 2027-03-15", "at 2027-08-01", undo, "2027-08-01"},
			[]string{"2027-08-01 2000"},
		},
		"from the day that is named": {
			"interval=month",
			[]string{"cancel a --at 2027-03-12", "2027-03-20", "use e1 150 2027-03-13", "use e2 103 2027-03-16",
				"biller halt", undo + " --at 2027-03-15", "biller resume", "2027-04-01"},
			[]string{"final/2027-03-12 900", "2027-04-01 3200"},
		},
		"but not before a mistyped day was entered": {
			"interval=month",
			[]string{"use e1 103 2027-03-05", "cancel a --at 2027-03-02", undo, "2027-04-01"},
			[]string{"2027-04-01 3200"},
		},
		"nor if it never came": {
			"interval=month",
			[]string{"cancel a --at 2027-03-12", undo, "at 2027-03-20", "use e1 103 2027-03-13", "2027-04-01"},
			[]string{"2027-04-01 3200"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := reviewedWorld(t)
			w.Subscribe("a", "amount=20", "items=flat", s.terms)
			play(w, "2027-03-01", "at 2027-03-10")
			playPriced(w, s.script...)
			wantPaid(w, append(s.want, "2027-03-01 2000")...)
		})
	}
}

func TestProrationGivesACouponNoFurtherPeriod(t *testing.T) {
	playEachPriced(t, map[string]scenario{
		"given with it": {
			"amount=30",
			[]string{"2027-03-01", "change a --coupon half-once --prorate", "2027-04-01", "2027-05-01"},
			[]string{"2027-03-01 3000", "2027-04-01 1500", "2027-05-01 3000"},
		},
		"given before it": {
			"amount=0 items=seats:5 start=2027-04-01",
			[]string{"2027-04-01", "at 2027-04-05", "change a --coupon half-once", "at 2027-04-16",
				"item set a --price seats --quantity 6 --prorate", "2027-05-01", "2027-06-01"},
			[]string{"2027-04-01 4000", "2027-05-01 2800", "2027-06-01 4800"},
		},
	})
}

func TestVoidAfterARepriceCreditsNoMoreThanWasPaid(t *testing.T) {
	playEachPriced(t, map[string]scenario{
		"where that took the coupon away": {
			"amount=200 interval=year items=calls coupon=half payment_method=pm_InsufficientFunds",
			afterMarch("2027-04-01", "change a --coupon=", "reprice a", useGoodCard, "2027-04-02",
				"biller usage void a --event e1", "biller usage void a --event e2",
				"use e3 20 2027-04-01", "2027-05-01"),
			[]string{"2027-03-01 20000", "usage/2027-04-01 500", "usage/2027-05-01 1500"},
		},
	})
}

// Credit pays $10 of late usage, and the last 30 cents are written off. A void gives back the $10, and no more.
func TestVoidGivesBackTheCreditThatAWrittenOffInvoiceUsed(t *testing.T) {
	ended := []string{"2027-03-01", "at 2027-03-20", "use e1 10 2027-03-10", "2027-04-01", "at 2027-04-02"}
	const void, late = "biller usage void a --event e1", "use e2 10.3 2027-03-11"
	voidLate := []string{"biller usage void a --event e2", "2027-04-04", "adjust a --amount 50", "2027-04-05"}
	lastPays := func(amount string) []string {
		return []string{"2027-03-01 2000", "final/2027-04-01 1000", "final/2027-04-05 " + amount}
	}
	const terms = "amount=20 items=calls cancel_at=2027-04-01"
	playEachPriced(t, map[string]scenario{
		"from the balance": {
			terms, slices.Concat(ended, []string{void, "2027-04-02", late, "2027-04-03"}, voidLate), lastPays("4000"),
		},
		"from a line of its own": {
			terms, slices.Concat(ended, []string{"adjust a --amount -10", late, "2027-04-03", void}, voidLate),
			lastPays("3000"),
		},
	})
}

func TestLostCreditAmongManyLostWindowsCountsOnce(t *testing.T) {
	t.Parallel()
	const large, small = "adjust a --amount -30 --now --request-id r1", "adjust a --amount -1 --now --request-id r2"
	for name, c := range map[string]struct {
		kept, lost []string
		april      string
	}{
		"before them": {nil, []string{large, "2027-03-30"}, "2027-04-01 1800"},
		"after them":  {[]string{large}, []string{"2027-03-30", small}, "2027-04-01 1700"},
	} {
		for _, editsFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(name, editsFirst), func(t *testing.T) {
				t.Parallel()
				w := reviewedWorld(t)
				w.Subscribe("a", "amount=20", "items=daily")
				play(w, "2027-03-01", "at 2027-03-30")
				for day := 1; day <= 28; day++ {
					playPriced(w, fmt.Sprintf("use e%d 10 2027-03-%02d", day, day))
				}
				play(w, c.kept...)
				backup := w.Backup()
				play(w, append(c.lost, "2027-04-01", "at 2027-04-02")...)
				restoreByRunbook(w, backup, editsFirst, c.lost[len(c.kept)])
				play(w, "2027-04-02", "2027-04-03", "2027-05-01")
				wantPaid(w, "2027-03-01 2000", c.april, "2027-05-01 2000")
			})
		}
	}
}

func TestUsageFromABackdatedEndIsCredited(t *testing.T) {
	const (
		backdate = "sql UPDATE subscriptions SET cancel_at = '2027-03-20'"
		showIt   = "adjust a --amount 50" // so that the credit shows in a payment
	)
	playEachPriced(t, map[string]scenario{
		"by the command": {
			"amount=100 interval=year items=calls",
			afterMarch("2027-04-01", "cancel a --at 2027-03-20", showIt, "2027-04-02", "biller reconcile"),
			[]string{"2027-03-01 10000", "usage/2027-04-01 1000", "final/2027-03-20 4400"},
		},
		"in SQL, once the window is settled": {
			"amount=20 items=calls",
			afterMarch("2027-04-01", "2027-05-01", backdate, showIt, "2027-05-05"),
			[]string{"2027-03-01 2000", "2027-04-01 3000", "2027-05-01 2000", "final/2027-03-20 4400"},
		},
		"and billed again if that is taken back": {
			"amount=100 interval=year items=calls",
			afterMarch("2027-04-05", backdate, "2027-04-06", "resume a --undo-cancel", "use e3 2 2027-04-06",
				"2027-05-01"),
			[]string{"2027-03-01 10000", "usage/2027-04-01 1000", "usage/2027-05-01 200"},
		},
	})
}

func TestUsageGetsWhatTheProratedFeeLeavesOfACoupon(t *testing.T) {
	const coupon = " items=calls coupon=hundred-off start=2027-04-01"
	inApril := func(edit string) []string {
		return []string{"2027-04-01", "at 2027-04-16", "use e1 150 2027-04-10", edit, "2027-05-01"}
	}
	playEachPriced(t, map[string]scenario{
		// The fee takes 10 and then 50, the proration charges 30, and May costs 60.
		"after an upgrade": {
			"amount=20" + coupon, inApril("change a --amount 160 --prorate"), []string{"2027-05-01 20000"},
		},
		"that the coupon paid for": {
			"amount=20" + coupon, inApril("change a --amount 60 --prorate"), []string{"2027-05-01 9000"},
		},
		"after a downgrade": {
			"amount=100" + coupon, inApril("change a --amount 20 --prorate"), []string{"2027-05-01 11000"},
		},
		"after a cancellation": {
			"amount=100" + coupon, inApril("cancel a --at 2027-04-16 --prorate"), []string{"final/2027-04-16 10000"},
		},
		"but not after a change for the next period": {
			"amount=20" + coupon, inApril("change a --amount 60"), []string{"2027-05-01 7000"},
		},
		// From 1 October the fee takes half the coupon, which April's usage has had.
		"though an earlier window has had it": {
			"amount=0 interval=year" + coupon,
			[]string{"2027-04-01", "at 2027-04-16", "use e1 150 2027-04-10", "2027-05-01", "2027-10-01",
				"change a --amount 100 --prorate", "2027-11-01", "2027-12-01"},
			[]string{"usage/2027-05-01 5000", "usage/2027-11-01 5000"},
		},
	})
}

// Each comes to what it would have, had the edit been made on its day.
func TestABackdatedProrationDividesACouponAnew(t *testing.T) {
	const coupon = " items=calls coupon=hundred-off start=2027-04-01"
	billed := []string{"2027-04-01", "at 2027-04-16", "use e1 150 2027-04-10", "2027-05-01", "at 2027-05-03"}
	whileHalted := func(edit string) []string {
		return slices.Concat(billed, []string{"biller halt --reason test", edit, "biller resume", "2027-06-01"})
	}
	playEachPriced(t, map[string]scenario{
		// The fee takes 10 and then 30, which leaves the usage 60 of the 80 that it has had.
		"after an upgrade": {
			"amount=20" + coupon, whileHalted("change a --amount 60 --prorate --at 2027-04-16"),
			[]string{"2027-05-01 7000", "2027-06-01 2000"},
		},
		// The fee takes 50 and then 10, which leaves the usage 40. An adjustment shows what is credited.
		"after a downgrade": {
			"amount=100" + coupon,
			append(whileHalted("change a --amount 20 --prorate --at 2027-04-16"),
				"adjust a --amount 100 --now --request-id fee", "2027-06-02"),
			[]string{"2027-05-01 15000", "change/fee 6000"},
		},
		"after a cancellation": {
			"amount=100" + coupon,
			slices.Concat(billed, []string{
				"cancel a --at 2027-04-16 --prorate", "adjust a --amount 100", "2027-05-03",
			}),
			[]string{"2027-05-01 15000", "final/2027-04-16 5000"},
		},
		"and again when that is taken back": {
			"amount=100" + coupon,
			slices.Concat(billed, []string{
				"biller halt --reason test", "cancel a --at 2027-04-16 --prorate",
				"resume a --undo-cancel --at 2027-04-16", "biller resume", "use e2 10 2027-04-11", "2027-06-01",
			}),
			[]string{"2027-05-01 15000", "2027-06-01 1000"},
		},
	})
}

// The fee has had 20 of the coupon and the usage 80. The upgrade leaves the usage 60.
func TestACouponIsDividedAnewForUsageThatWasAdopted(t *testing.T) {
	t.Parallel()
	const upgrade = "change a --amount 60 --prorate --at 2027-04-16"
	backdated := []string{"biller halt --reason test", upgrade, "biller resume"}
	for name, c := range map[string]struct {
		before, lost, again, after []string
		want                       []string
	}{
		"by a new proration": {after: backdated, want: []string{"2027-05-01 7000", "2027-06-01 2000"}},
		"by a lost one that came after the payment": {
			lost: backdated, again: []string{upgrade}, want: []string{"2027-05-01 7000", "2027-06-01 2000"},
		},
		"and not by one that the payment had counted": {
			before: []string{upgrade}, again: []string{upgrade}, want: []string{"2027-05-01 9000"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := pricedWorld(t)
			w.Subscribe("a", "amount=20", "items=calls", "coupon=hundred-off", "start=2027-04-01")
			play(w, "2027-04-01")
			backup := w.Backup()
			playPriced(w, slices.Concat([]string{"at 2027-04-16", "use e1 150 2027-04-10"}, c.before,
				[]string{"2027-05-01", "at 2027-05-03"}, c.lost)...)
			restoreByRunbook(w, backup, false, c.again...)
			playPriced(w, slices.Concat(c.after, []string{"use e1 150 2027-04-10", "2027-06-01"})...)
			wantPaid(w, c.want...)
		})
	}
}

// The coupon pays for April's fee and usage, so only May's payment tells of them. The upgrade takes 20 of it.
func TestACouponIsDividedAnewForUsageWhoseLinesWereLost(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	w.Subscribe("a", "amount=20", "items=calls", "coupon=hundred-off", "start=2027-04-01")
	play(w, "2027-04-01")
	backup := w.Backup()
	playPriced(w, "at 2027-04-16", "use e1 80 2027-04-10", "2027-05-01", "at 2027-05-16", "use e2 150 2027-05-10",
		"2027-06-01", "at 2027-06-03")
	restoreByRunbook(w, backup, false, "change a --amount 60 --prorate --at 2027-04-16")
	playPriced(w, "use e1 80 2027-04-10", "use e2 150 2027-05-10", "2027-07-01")
	wantPaid(w, "2027-06-01 7000", "2027-07-01 2000")
}

func TestProrationOfADiscountsEndCorrectsTheDiscountsOfUsage(t *testing.T) {
	const yearly = "interval=year items=calls start=2027-04-01 discount_percent=50 "
	playEachPriced(t, map[string]scenario{
		"it comes to cover the period from its first day": {
			yearly + "amount=0 discount_until=2027-04-01",
			[]string{
				"2027-04-01", "at 2027-04-16", "use e1 150 2027-04-10", "2027-05-01", "biller halt --reason test",
				"change a --prorate --at 2027-04-01 --discount-until 2027-09-01", "biller resume",
				"at 2027-05-03", "use e2 200 2027-05-02", "2027-06-01",
			},
			[]string{"usage/2027-05-01 15000", "usage/2027-06-01 2500"},
		},
		// The fee has 25 of the coupon in the year's first half and 50 in the second, which leaves 25.
		"it ends half way, and the fee takes more of the coupon": {
			yearly + "amount=100 coupon=hundred-off",
			[]string{
				"2027-04-01", "2027-10-01", "change a --prorate --discount-until 2027-04-01",
				"at 2027-10-03", "use e1 100 2027-10-02", "2027-11-01",
			},
			[]string{"usage/2027-11-01 2500"},
		},
		// The fee has 30 of the coupon in the year's first half and 18 in the second, which leaves 52.
		"it comes to cover the months that the year has been changed to": {
			yearly + "amount=120 coupon=hundred-off discount_until=2027-05-01",
			[]string{
				"2027-04-01", "2027-10-01", "change a --prorate --interval month --amount 6",
				"change a --prorate --discount-until 2028-04-01",
				"at 2027-10-03", "use e1 200 2027-10-02", "2028-04-01",
			},
			[]string{"2028-04-01 4800"},
		},
	})
}
