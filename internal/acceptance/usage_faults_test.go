package acceptance

import (
	"slices"
	"testing"
)

func TestVoidThatIsEnteredInTheHaltIsCredited(t *testing.T) {
	t.Parallel()
	const void = "biller usage void a --event e1"
	const resend = "use e2 6 2027-03-30"
	for name, c := range map[string]struct {
		script []string
		may    string
	}{
		"before reconcile":           {[]string{resend, void, "biller reconcile", "biller resume"}, "2027-05-01 1600"},
		"after reconcile":            {[]string{"biller reconcile", resend, void, "biller resume"}, "2027-05-01 1600"},
		"before the lost events":     {[]string{"biller reconcile", void, "biller resume", resend}, "2027-05-01 1600"},
		"but not while any are lost": {[]string{"biller reconcile", void, "biller resume"}, "2027-05-01 2000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := pricedWorld(t)
			w.Subscribe("a", "amount=20", "items=calls")
			playPriced(w, march[:3]...)
			backup := w.Backup()
			playPriced(w, resend, "2027-04-01", "at 2027-04-05", void)
			w.Restore(backup)
			playPriced(w, slices.Concat([]string{"biller halt"}, c.script, []string{"2027-04-05", "2027-05-01"})...)
			wantPaid(w, "2027-03-01 2000", "2027-04-01 3000", c.may)
		})
	}
}

func TestLostCouponCoversTheUsageOfAnAdoptedPeriod(t *testing.T) {
	t.Parallel()
	for name, editsFirst := range map[string]bool{"before reconcile": true, "after reconcile": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := pricedWorld(t)
			w.Subscribe("a", "amount=20", "items=calls")
			play(w, "2027-03-01")
			backup := w.Backup()
			play(w, "at 2027-03-20", "change a --coupon half", "2027-04-02", "at 2027-04-05")
			restoreByRunbook(w, backup, editsFirst, "change a --coupon half --at 2027-03-20")
			playPriced(w, "use e1 8 2027-04-03", "2027-05-02")
			wantPaid(w, "2027-03-01 2000", "2027-04-01 1000", "2027-05-01 1400")
		})
	}
}

func TestUsageOfALostFreeInvoiceCanBeCredited(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	w.Subscribe("a", "amount=20", "items=calls")
	playPriced(w, afterMarch("adjust a --amount -30")...)
	backup := w.Backup()
	play(w, "2027-04-02", "2027-05-02")
	restoreByRunbook(w, backup, false)
	play(w, "biller usage void a --event e2", "2027-06-02")
	wantPaid(w, "2027-03-01 2000", "2027-05-01 2000", "2027-06-01 1400")
}

// The fee has 10 of the coupon for the first half of April and 50 for the second, which leaves the usage 40.
func TestLostUpgradeThatWasPaidAtOnceKeepsItsShareOfTheCoupon(t *testing.T) {
	inEitherOrder(t, func(t *testing.T, editsFirst bool) {
		const upgrade = "change a --amount 200 --prorate --now --accept-price --request-id up --at 2027-04-16"
		w := pricedWorld(t)
		w.Subscribe("a", "amount=20", "items=calls", "coupon=hundred-off", "start=2027-04-01")
		play(w, "2027-04-01")
		backup := w.Backup()
		play(w, "at 2027-04-16", upgrade, "2027-04-17")
		restoreByRunbook(w, backup, editsFirst, upgrade)
		playPriced(w, "use e1 150 2027-04-10", "2027-05-02")
		wantPaid(w, "change/up 5000", "2027-05-01 21000")
	})
}

func TestCouponCoversLateUsageOfALostFreePeriod(t *testing.T) {
	t.Parallel()
	const fee = "adjust a --amount 7"
	const used = "use e1 50 2027-04-18"
	w := pricedWorld(t)
	w.Subscribe("a", "amount=20", "items=calls", "coupon=hundred-off")
	play(w, "2027-03-01", "at 2027-03-20", "pause a", "2027-04-02")
	backup := w.Backup()
	playPriced(w, "at 2027-04-16", "resume a", "2027-04-16", "at 2027-04-20", fee, used, "2027-05-02")
	restoreByRunbook(w, backup, false, "resume a --at 2027-04-16", fee)
	playPriced(w, used, "use e2 43 2027-04-19", "2027-06-02")
	wantPaid(w, "2027-05-01 700", "2027-06-01 300")
}

// The fee has 20 of the coupon, March's usage 50 and April's 30. Only April's leaves a payment.
func TestCouponStillCoversTheUsageOfALostFreeInvoice(t *testing.T) {
	t.Parallel()
	inMarch, inApril := "use e1 50 2027-03-10", "use e2 70 2027-04-10"
	const first = "usage/2027-05-01 4000"
	for name, c := range map[string]struct{ resent, want []string }{
		"sent again at once": {[]string{inMarch, inApril}, []string{first, "usage/2027-06-01 4700"}},
		"sent again later":   {[]string{inApril, "2027-05-04", inMarch}, []string{first, "usage/2027-06-01 4700"}},
		"with April's voided": {
			[]string{inApril, "2027-05-04", "biller usage void a --event e2", "2027-05-04T12:00:00Z", inMarch},
			[]string{first},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := pricedWorld(t)
			w.Subscribe("a", "amount=20", "interval=year", "items=calls", "coupon=hundred-off")
			play(w, "2027-03-01")
			backup := w.Backup()
			playPriced(w, "at 2027-03-11", inMarch, "2027-04-01", "at 2027-04-11", inApril, "2027-05-01", "at 2027-05-03")
			restoreByRunbook(w, backup, false)
			playPriced(w, c.resent...)
			playPriced(w, "2027-05-05", "use e3 47 2027-05-05", "2027-06-01")
			wantPaid(w, c.want...)
		})
	}
}

func TestProrationFromAPeriodsFirstDayCorrectsTheDiscountsOfItsUsage(t *testing.T) {
	const yearly = "interval=year items=calls start=2027-04-01 "
	april := []string{"2027-04-01", "at 2027-04-16", "use e1 150 2027-04-10", "2027-05-01", "at 2027-05-03"}
	may := []string{"use e2 100 2027-05-02", "2027-06-01", "at 2027-06-03"}
	june := []string{"use e3 100 2027-06-02", "2027-07-01"}
	backdate := func(change string) []string {
		return []string{"biller halt --reason test", "change a --prorate --at 2027-04-01 " + change, "biller resume"}
	}
	playEachPriced(t, map[string]scenario{
		"a higher fee": {
			yearly + "amount=20 coupon=hundred-off",
			slices.Concat(april, backdate("--amount 60"), may, june),
			[]string{"usage/2027-05-01 7000", "usage/2027-06-01 14000", "usage/2027-07-01 10000"},
		},
		"a lower fee that is taken back": {
			yearly + "amount=60 coupon=hundred-off",
			slices.Concat(april, backdate("--amount 20"), may, backdate("--amount 60"), june),
			[]string{"usage/2027-05-01 11000", "usage/2027-06-01 6000", "usage/2027-07-01 14000"},
		},
		"a discount that is taken back": {
			yearly + "amount=0 coupon=half",
			slices.Concat(april, backdate("--discount-percent 50"), may, backdate("--discount-percent 0"), june),
			[]string{"usage/2027-05-01 7500", "usage/2027-07-01 10000"},
		},
	})
}
