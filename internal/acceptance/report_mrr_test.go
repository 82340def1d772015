package acceptance

import (
	"strings"
	"testing"

	"biller/internal/billertest"
)

const mrrFigures = "currency opening new reactivation expansion contraction churn closing"

func TestMRRIsTheMonthlyPriceAfterDiscountsAndWithoutTax(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	applyText(w, `
prices:
  - {id: seats, currency: eur, interval: month, unit_amount: "11.90"}
  - {id: calls, currency: eur, interval: month, meter: calls, model: graduated,
     tiers: [{unit_amount: "1", flat_amount: "5"}]}
coupons:
  - {id: half, percent_off: 50, periods: 2}
`).WantCode(0)
	subscribeAt119(w, "coupon", "coupon=half")
	subscribeAt119(w, "discount", "discount_percent=10", "discount_until=2027-04-01")
	subscribeAt119(w, "items", "items=seats:3 calls")
	subscribeAt119(w, "on_top", "tax_included=false")
	subscribeAt119(w, "trial", "trial_end=2027-04-01")
	subscribeAt119(w, "weekly", "interval=week", "collection=transfer")
	subscribeAt119(w, "yearly", "interval=year")
	play(w, "2027-03-01", "2027-04-01", "2027-05-01")

	// A week's 100.00 is 100 × 365 ÷ 84 a month.
	const lines = "subscription_id movement closing"
	wantReportRows(w, "2027-03", "mrr_lines", lines, "coupon new 50.00", "discount new 90.00", "items new 130.00",
		"on_top new 119.00", "weekly new 434.52", "yearly new 8.33")
	wantReportRows(w, "2027-03", "mrr", mrrFigures, "eur 0.00 831.85 0.00 0.00 0.00 0.00 831.85")
	wantReportRows(w, "2027-04", "mrr", mrrFigures, "eur 831.85 100.00 0.00 10.00 0.00 0.00 941.85")
	wantReportRows(w, "2027-05", "mrr", mrrFigures, "eur 941.85 0.00 0.00 50.00 0.00 0.00 991.85")
}

func TestMRRMovesByCustomerAndAClosedMonthStays(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const markup = "<b>Pro</b>"
	w.Subscribe("grows", "amount=10", "plan=Basic")
	w.Subscribe("shrinks", "amount=50", "plan="+markup)
	w.Subscribe("pauses", "amount=20", "plan=Basic")
	w.Subscribe("ends", "amount=40", "plan=Basic", "cancel_at=2027-04-01")
	w.Subscribe("swaps", "amount=30", "plan=Basic", "cancel_at=2027-04-01")
	w.Subscribe("swaps2", "amount=30", "plan="+markup, "start=2027-04-01", "customer=cus_swaps")
	w.Subscribe("yen", "amount=3000", "currency=jpy", "customer=cus_grows")
	play(w, "2027-03-01", "2027-04-01", "at 2027-04-10")
	closed := figuresOfMarch(w)
	play(w, "change grows --amount 15 --plan "+markup, "change shrinks --amount 45", "pause pauses")
	w.Subscribe("moved", "amount=120", "interval=year", "start=2026-01-01", "next_billing_date=2028-01-01")
	play(w, "2027-05-01", "resume pauses", "2027-05-02")

	wantMarchUnchanged(w, closed)
	wantReportRows(w, "2027-04", "mrr", mrrFigures,
		"jpy 3000 0 0 0 0 0 3000", "usd 150.00 10.00 0.00 5.00 5.00 60.00 100.00")
	wantReportRows(w, "2027-04", "retention",
		"opening_customers churned_customers closing_customers customer_churn_percent mrr_churn_percent "+
			"net_retention_percent", "1 0 1 0.00 0.00 100.00", "5 2 4 40.00 43.33 60.00")
	wantReportRows(w, "2027-04", "mrr_plans", "plan opening new expansion contraction churn switched closing",
		"3000 0 0 0 0 0 3000", markup+" 50.00 0.00 5.00 5.00 0.00 40.00 90.00",
		"0.00 10.00 0.00 0.00 0.00 0.00 10.00", "Basic 100.00 0.00 0.00 0.00 60.00 -40.00 0.00")
	wantReportRows(w, "2027-05", "mrr", mrrFigures,
		"jpy 3000 0 0 0 0 0 3000", "usd 100.00 0.00 20.00 0.00 0.00 0.00 120.00")
	if page := w.OK("report", "--format", "html").Stdout; strings.Contains(page, markup) {
		t.Error("a plan's name is markup in the page")
	}

	// Of March's 150.00, 110.00 are left a year later.
	w.At("2028-03-15")
	wantReportRows(w, "2028-03", "retention", "yearly_net_retention_percent", "100.00", "73.33")

	// The customer who left in April 2027 is known again, long after the history has lost sight of that.
	w.At("2028-09-01")
	w.Subscribe("again", "amount=7", "start=2028-09-01", "customer=cus_ends")
	wantReportRows(w, "2028-09", "mrr", "new reactivation", "0 0", "0.00 7.00")
	if history := csvRows(w, "--table", "mrr_history"); len(history) != 26 || history[0]["month"] != "2027-09" {
		t.Errorf("the history of two currencies is %v", history)
	}
}

func TestMRRIncludesDunningAndEndsAtUnpaid(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=10", "start=2027-03-20", "payment_method=pm_LostCard")
	play(w, "2027-03-20", "2027-04-15", "2027-05-03")
	w.WantValue("unpaid", `SELECT state FROM invoices WHERE name = '2027-03-20'`)
	play(w, "change a --payment-method pm_good", "2027-05-04")
	wantReportRows(w, "2027-03", "mrr", mrrFigures, "usd 0.00 10.00 0.00 0.00 0.00 0.00 10.00")
	wantReportRows(w, "2027-04", "mrr", mrrFigures, "usd 10.00 0.00 0.00 0.00 0.00 10.00 0.00")
	wantReportRows(w, "2027-05", "mrr", mrrFigures, "usd 0.00 0.00 10.00 0.00 0.00 0.00 10.00")
}

func TestMRRFollowsASubscriptionToAnotherCustomer(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=10")
	play(w, "2027-03-01", "at 2027-04-02")
	w.Exec(`UPDATE subscriptions SET customer = 'cus_b'`)
	wantReportRows(w, "2027-04", "mrr_lines", "customer_id movement opening closing",
		"cus_a churn 10.00 0.00", "cus_b new 0.00 10.00")
}

func TestMRROfAMigratedSubscriptionIsWithoutTaxBeforeItsFirstInvoice(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	for _, id := range []string{"exempt", "home", "reverse"} {
		subscribeAt119(w, id, "start=2026-01-01", "next_billing_date=2027-04-01")
	}
	play(w, "biller customer set cus_exempt --tax-exempt",
		"biller customer set cus_reverse --country FR --tax-id FR12345678901", "2027-03-01", "at 2027-03-31")
	wantMarch := func() {
		wantReportRows(w, "2027-03", "mrr_lines", "subscription_id closing",
			"exempt 119.00", "home 100.00", "reverse 119.00")
	}
	wantMarch()
	play(w, "2027-04-01", "biller customer set cus_home --country US")
	wantMarch()
	wantReportRows(w, "2027-04", "mrr", mrrFigures, "eur 338.00 0.00 0.00 0.00 0.00 0.00 338.00")
}

func TestMRROfAHeldSubscriptionIsWithoutTaxBeforeItsFirstInvoice(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "a")
	play(w, "hold a --reason contract", "2027-03-01", "at 2027-04-02")
	wantReportRows(w, "2027-03", "mrr_lines", "closing", "100.00")
	play(w, "release a --reason signed", "2027-04-02", "biller customer set cus_a --country US")
	wantReportRows(w, "2027-04", "mrr", mrrFigures, "eur 100.00 0.00 0.00 0.00 0.00 0.00 100.00")
}

func TestMRRFollowsARateOfTaxThatComesBack(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "a")
	play(w, "2027-03-01", "biller customer set cus_a --country US", "2027-04-01",
		"biller customer set cus_a --country DE", "2027-05-01")
	for month, want := range map[string]string{"2027-03": "100.00", "2027-04": "119.00", "2027-05": "100.00"} {
		wantReportRows(w, month, "mrr_lines", "closing invoiced", want+" "+want)
	}
}
