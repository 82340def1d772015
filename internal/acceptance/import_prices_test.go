package acceptance

import (
	"testing"

	"biller/internal/billertest"
)

func TestImportAsksWhetherStripesAmountIsForOneUnitOrForAll(t *testing.T) {
	t.Parallel()
	const (
		header = "id,Customer ID,Quantity,Amount,Currency,Interval,Start Date (UTC)," +
			"Current Period Start (UTC),Current Period End (UTC)"
		rest = ",usd,month,2026-06-14,2027-02-14,2027-03-14"
	)
	for reading, payments := range map[string][]string{
		"unit":  {"even 2027-03-14 9000 usd", "odd 2027-03-14 3000 usd", "one 2027-03-14 500 usd"},
		"total": {"even 2027-03-14 3000 usd", "odd 2027-03-14 1000 usd", "one 2027-03-14 500 usd"},
	} {
		t.Run(reading, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			file := importFile(t, header, "even,cus_a,3,30.00"+rest, "odd,cus_b,3,10.00"+rest, "one,cus_c,1,5.00"+rest)
			w.Exit(2, "import", final, file).
				Says("--amount-is unit to charge $90.00", "--amount-is total to charge $30.00", "has 2 problems")
			w.OK("import", final, file, "--amount-is", reading)
			w.OK("import", final, file, "--amount-is", reading).Says("left 3 unchanged")
			runOnEach(w, "2027-03-15")
			w.WantPayments(payments...)
		})
	}
}

func TestImportBillsNoExportThatMayHideACouponUntilItsTermsAreCalledFinal(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	for file, hidden := range map[string]string{
		"chargebee.csv": "add-ons, coupons", "recurly.csv": "coupons, tax",
	} {
		w.Exit(2, "import", sampleFile(file), "--amount-is", "unit").Says(hidden, final, "has 1 problem")
	}
	w.OK("import", sampleFile("woocommerce.csv"), "--dry-run")
	runOnEach(w, "2027-03-15")
	w.WantPayments()
}

func TestImportRefusesAPriceThatTheMonthlyRevenueContradicts(t *testing.T) {
	t.Parallel()
	file := func(revenueAndDiscount string) string {
		return importFile(t, chargebeeHeader+",subscriptions.mrr,discount_percent",
			"a,p,2,50.00,USD,Active,,2026-12-14,2027-03-14,2026-06-14,cus_a,"+revenueAndDiscount,
			"trial,p,1,50.00,USD,In Trial,2027-03-10,,,2027-02-24,cus_b,0.00,")
	}
	w := billertest.New(t)
	for _, revenue := range []string{"26.67", "0.00", "40.00"} {
		w.Exit(2, "import", final, file(revenue+",")).Says("is not the 33.33 a month", "has 1 problem")
	}
	w.OK("import", final, file("33.34,"), "--dry-run")
	w.OK("import", final, file("26.67,"), "--ignore", "subscriptions.mrr", "--dry-run")
	w.OK("import", final, file("26.67,20"))
	runOnEach(w, "2027-03-15")
	w.WantPayments("a 2027-03-14 8000 usd", "trial 2027-03-10 5000 usd")
}

func TestStripesExportNeedsNoFlagAndSaysWhatItDoesNotShow(t *testing.T) {
	t.Parallel()
	const (
		header = "id,Customer ID,Quantity,Amount,Currency,Interval,Status,Start Date (UTC)," +
			"Current Period Start (UTC),Current Period End (UTC)"
		row = "a,cus_a,1,5,usd,month,active,2026-06-14,2027-02-14,2027-03-14"
	)
	w := billertest.New(t)
	w.OK("import", sampleFile("stripe.csv"), "--amount-is", "unit", "--dry-run").
		Says("The file does not show schedules, paused collection")
	w.Exit(2, "import", importFile(t, header+",Tax Percent", row+",20")).Says(`"Tax Percent" holds "20"`)
	w.Exit(2, "import", importFile(t, header+",Coupon", row+",SPRING")).Says("not in the price list")
	w.OK("import", importFile(t, header, row)).Says("was exported without Coupon, ", "Cancel At Period End")
	runOnEach(w, "2027-03-15")
	w.WantPayments("a 2027-03-14 500 usd")
}
