package acceptance

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

const insertSeller = `INSERT INTO sellers (definition) VALUES ('{"name":"Acme GmbH","country":"DE","currency":"eur"}')`

// inEitherOrder runs a test with the lost edits entered before reconcile, and with them entered after it.
func inEitherOrder(t *testing.T, test func(t *testing.T, editsFirst bool)) {
	t.Parallel()
	for name, editsFirst := range map[string]bool{"before reconcile": true, "after reconcile": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, editsFirst)
		})
	}
}

func TestLostInvoiceTakesNoCreditThatALostPaymentUsed(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		const fee = "adjust a --amount 25 --now --request-id fee"
		w := billertest.New(t)
		w.Subscribe("a", "amount=30")
		play(w, "2027-03-01", "adjust a --amount -10 --now --request-id credit")
		backup := w.Backup()
		play(w, "2027-04-01", "at 2027-04-02", fee)
		restoreByRunbook(w, backup, editsFirst, fee)
		play(w, "2027-05-01")
		wantPaid(w, "2027-03-01 3000", "2027-04-01 2000", "change/fee 2500", "2027-05-01 3000")
	})
}

func TestCreditThatALostChargeUsedBeforeALostPeriodIsTakenOnce(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		const fee = "adjust a --amount 25 --now --request-id fee"
		w := billertest.New(t)
		w.Subscribe("a", "amount=30")
		play(w, "2027-03-01", "at 2027-03-20", "pause a", "adjust a --amount -10 --now --request-id credit")
		backup := w.Backup()
		// The fee is issued first and takes the credit, and the period is paid first.
		play(w, "2027-04-01", "at 2027-04-16", fee, "resume a", "2027-04-16")
		restoreByRunbook(w, backup, editsFirst, fee, "resume a --at 2027-04-16")
		play(w, "2027-05-01")
		wantPaid(w, "2027-03-01 3000", "2027-04-16 1500", "2027-05-01 3000", "change/fee 1500")
	})
}

func TestCreditThatLostDaysAfterAPauseUsedIsNotGivenAgain(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		w := billertest.New(t)
		w.Subscribe("a", "amount=30")
		// Periods that credit pays for are named once there has been a credit note, which the refund makes.
		play(w, "2027-03-01", "biller invoice refund a:2027-03-01 --amount 5 --request-id back")
		play(w, "at 2027-03-20", "pause a", "adjust a --amount -55")
		backup := w.Backup()
		play(w, "2027-04-01", "at 2027-04-16", "resume a", "2027-04-16", "2027-05-01", "2027-06-01")
		restoreByRunbook(w, backup, editsFirst, "resume a --at 2027-04-16")
		play(w, "2027-07-01")
		wantPaid(w, "2027-03-01 3000", "2027-06-01 2000", "2027-07-01 3000")
	})
}

func TestLostPeriodOfALostIntervalTakesItsCreditOnce(t *testing.T) {
	t.Parallel()
	const monthly = "change a --interval month"
	// The rest of March costs 30 after a day, and 24 after a week.
	for interval, inApril := range map[string]string{"day": "3000", "week": "2400"} {
		t.Run(interval, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "amount=31", "interval="+interval)
			play(w, "2027-03-01", "biller invoice credit a:2027-03-01 --amount 31 --request-id goodwill")
			backup := w.Backup()
			play(w, monthly, "2027-03-08", "2027-04-01")
			restoreByRunbook(w, backup, false, monthly+" --at 2027-03-01")
			play(w, "2027-05-01")
			wantPaid(w, "2027-03-01 3100", "2027-04-01 "+inApril, "2027-05-01 3100")
		})
	}
}

func TestLostCancellationCreditsAFreePeriodOnce(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		const fee = "adjust a --amount 50 --request-id fee"
		const cancel = "cancel a --at 2027-04-21 --prorate"
		w := billertest.New(t)
		w.Subscribe("a", "amount=30")
		play(w, "2027-03-01", "adjust a --amount -30")
		backup := w.Backup()
		play(w, "2027-04-01", "at 2027-04-10", fee, cancel, "2027-04-22")
		restoreByRunbook(w, backup, editsFirst, fee, cancel)
		play(w, "2027-04-23", "adjust a --amount 25", "2027-04-24")
		wantPaid(w, "2027-03-01 3000", "final/2027-04-21 4000", "final/2027-04-24 2500")
	})
}

func TestLostProrationOfAnUnpaidPeriodsFirstDayIsNotChargedTwice(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		const upgrade = "change a --amount 50 --prorate --now --request-id up --at 2027-03-08"
		w := billertest.New(t)
		w.Subscribe("a", "amount=30", "interval=week", "payment_method=pm_InsufficientFunds")
		w.At("2027-03-01")
		w.Start("run").Wait()
		backup := w.Backup()
		// The second period waits behind the first, and so leaves no trace at Stripe.
		play(w, "2027-03-08", upgrade, "2027-03-08")
		restoreByRunbook(w, backup, editsFirst, upgrade)
		play(w, "change a --payment-method pm_card_visa", "2027-03-15")
		wantPaid(w, "2027-03-01 3000", "2027-03-08 3000", "change/up 2000", "2027-03-15 5000")
	})
}

func TestAdoptedPeriodCountsForItsLostCoupon(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		w := billertest.New(t)
		w.At("2027-02-27")
		applyText(w, "coupons: [{id: twice, percent_off: 50, periods: 2}]").WantCode(0)
		w.Subscribe("a", "amount=20")
		play(w, "2027-03-01")
		backup := w.Backup()
		play(w, "at 2027-03-20", "change a --coupon twice", "2027-04-01")
		restoreByRunbook(w, backup, editsFirst, "change a --coupon twice --at 2027-03-20")
		play(w, "2027-05-01", "2027-06-01")
		wantPaid(w, "2027-03-01 2000", "2027-04-01 1000", "2027-05-01 1000", "2027-06-01 2000")
	})
}

func TestLostFreeDaysAfterAPauseCountForTheirCoupon(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		w := billertest.New(t)
		w.At("2027-02-27")
		applyText(w, "coupons: [{id: thrice, amount_off: 15, currency: usd, periods: 3}]").WantCode(0)
		w.Subscribe("a", "amount=20", "coupon=thrice")
		play(w, "2027-03-01", "at 2027-03-20", "pause a", "2027-04-02")
		backup := w.Backup()
		play(w, "at 2027-04-16", "resume a", "2027-04-16", "2027-05-01")
		restoreByRunbook(w, backup, editsFirst, "resume a --at 2027-04-16")
		play(w, "2027-06-01")
		wantPaid(w, "2027-03-01 500", "2027-05-01 500", "2027-06-01 2000")
	})
}

func TestCreditThatALostUsageInvoiceUsedIsNotChargedAgain(t *testing.T) {
	t.Parallel()
	const used = "use e2 20 2027-04-05"
	const endUsage = "change a --items= --prorate --at 2027-04-10"
	w := pricedWorld(t)
	w.Subscribe("a", "amount=20", "items=calls")
	playPriced(w, "2027-03-01", "at 2027-03-20", "use e1 4 2027-03-10", "adjust a --amount -30")
	backup := w.Backup()
	// April's invoice is free and leaves credit. One run then issues the usage invoice that takes it, and May's.
	playPriced(w, "2027-04-02", "at 2027-04-10", used, endUsage, "2027-05-02")
	paid := w.Payments()
	restoreByRunbook(w, backup, false, endUsage)
	playPriced(w, used, "2027-06-02")
	w.WantPayments(append(paid, "a 2027-06-01 2000 usd")...)
}

func TestLostChargeKeepsTheDayOfItsNumber(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		const charge = "biller charge cus_b --amount 20 --currency eur --description Goods --request-id goods"
		w := billertest.New(t)
		w.Exec(insertSeller)
		w.Subscribe("a", "amount=30")
		play(w, "2027-03-01")
		backup := w.Backup()
		play(w, "at 2027-03-05", charge, "at 2027-03-09")
		w.Restore(backup)
		play(w, "biller halt --reason restore")
		if !editsFirst {
			w.Start("reconcile").Wait()
		}
		w.Start(strings.Fields(charge)[1:]...).Wait()
		w.Start("reconcile").Wait()
		play(w, "biller resume")
		w.WantValue("2027-000002 2027-03-05", `SELECT number || ' ' || issued_on FROM invoices WHERE kind = 'one_off'`)
	})
}

func TestPeriodThatAnEditOpenedKeepsTheDayOfItsNumber(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		w := billertest.New(t)
		w.Exec(insertSeller)
		w.Subscribe("a", "amount=30", "currency=eur")
		play(w, "2027-03-01", "change a --amount 40 --at 2027-04-10")
		backup := w.Backup()
		play(w, "2027-04-01", "at 2027-04-12")
		restoreByRunbook(w, backup, editsFirst, "change a --plan Pro")
		play(w, "2027-05-01")
		w.WantValue("2027-04-01", `SELECT issued_on::text FROM invoices WHERE number = '2027-000002'`)
		w.WantPayments("a 2027-03-01 3000 eur", "a 2027-04-01 3000 eur", "a 2027-05-01 4000 eur")
	})
}

func TestDailyTotalFollowsAnInvoiceThatARunLowers(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=30")
	w.At("2027-03-01")
	w.Spoil(stripesim.Refuse(http.StatusServiceUnavailable), stripesim.Confirm, stripesim.Cancel)
	w.Start("run").Wait()
	w.Start("invoice", "credit", "a:2027-03-01", "--amount", "10").Wait()
	w.Sim.SetFault(nil)
	w.Sim.Advance(2 * time.Hour)
	w.OK("run")
	w.Check()
	wantPaid(w, "2027-03-01 2000")
}

func TestLostCreditThatPaidForUsageIsGivenOnce(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		w := pricedWorld(t)
		w.Subscribe("a", "amount=20", "items=calls")
		playPriced(w, march...)
		backup := w.Backup()
		play(w, payMarch("30"), "2027-04-01", "2027-05-01")
		restoreByRunbook(w, backup, editsFirst, payMarch("30"))
		play(w, "2027-06-01")
		wantPaid(w, "2027-03-01 2000", "2027-05-01 2000", "2027-06-01 2000")
	})
}

func TestLostCreditThatPaidWholePeriodsIsGivenOnce(t *testing.T) {
	const credit = "biller invoice credit " + marchInvoice
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		for name, c := range map[string]struct {
			lost []string
			want []string // after March
		}{
			"a credit note": {[]string{credit}, []string{"2027-05-01 3100", "2027-06-01 3100", "2027-07-01 3100"}},
			"a transfer":    {[]string{payMarch("70")}, []string{"2027-06-01 2300", "2027-07-01 3100"}},
			"with a line and a new price": {
				[]string{credit, "adjust a --amount -15 --request-id less", "change a --amount 20 --at 2027-03-10"},
				[]string{"2027-06-01 1400", "2027-07-01 2000"},
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				w := paidForMarch(t)
				w.At("2027-03-10")
				backup := w.Backup()
				play(w, c.lost...)
				play(w, "2027-04-01", "2027-05-01", "2027-06-01")
				restoreByRunbook(w, backup, editsFirst, c.lost...)
				play(w, "2027-07-01")
				wantPaid(w, append(c.want, "2027-03-01 3100")...)
				w.WantStates("a", "paid", "paid", "paid", "paid", "paid")
			})
		}
	})
}

func TestPeriodWithoutAPaymentCountsThoughItsResumptionWasLost(t *testing.T) {
	const resume = "resume a --at 2027-04-16"
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		for name, c := range map[string]struct {
			terms      string
			lost, want []string
		}{
			"for its coupon": {
				"amount=10 coupon=ten-off-twice", []string{resume}, []string{"2027-05-01 1000", "2027-06-01 1000"},
			},
			"for the credit that it used": {
				"amount=30", []string{payMarch("20"), resume},
				[]string{"2027-03-01 3000", "2027-05-01 2500", "2027-06-01 3000"},
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				w := pricedWorld(t)
				w.Subscribe("a", strings.Fields(c.terms)...)
				play(w, "2027-03-01", "pause a")
				backup := w.Backup()
				w.At("2027-04-16")
				play(w, c.lost...)
				play(w, "2027-04-16", "2027-05-01")
				restoreByRunbook(w, backup, editsFirst, c.lost...)
				play(w, "2027-06-01")
				wantPaid(w, c.want...)
				w.WantStates("a", "paid", "skipped", "paid", "paid", "paid")
			})
		}
	})
}
