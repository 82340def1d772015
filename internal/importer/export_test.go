package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"biller/internal/importer"
	"biller/internal/pricing"
)

func showCycle(t pricing.Terms) string { return fmt.Sprint(t.IntervalCount, " ", t.Interval) }

func TestTheCurrentPeriodIsCheckedAgainstTheInterval(t *testing.T) {
	const columns = "interval;interval_count;trial_end;current_period_start;current_period_end"
	checkReadings(t, columns, showCycle, []reading{
		{rows: "month;;;2027-02-28;2027-03-31 / month;6;;2027-02-01;2027-08-01", want: "1 month / 6 month"},
		{rows: "week;2;;2027-02-22;2027-03-08 / day;;;2027-03-01;2027-03-02", want: "2 week / 1 day"},
		{rows: "month;;2027-05-21;2026-11-21;2027-05-21", want: "1 month"},
		{rows: "year;;;2026-11-21;2027-04-01", want: "1 year"},
		{rows: "month;;;2027-02-01;2027-08-01", want: "!give it an interval_count of 6"},
		{rows: "month;;;2026-11-21;2027-05-21", want: "!give it an interval_count of 6"},
		{rows: "day;;;2027-03-01;2027-03-03", want: "!give it an interval_count of 2"},
		{rows: "year;;;2027-02-01;2027-03-01", want: "!would be billed every year"},
		{rows: "month;;;2027-02-01;2027-03-15", want: "!clear this cell"},
		{rows: "month;;;;2027-03-15", want: "1 month"},
		{rows: "month;;;2027-03-01;2027-02-01", want: "!is before the start"},
	})
}

func TestBillingBeginsAtThePeriodsEndUnlessTheRowSaysOtherwise(t *testing.T) {
	show := func(t pricing.Terms) string { return t.NextBillingDate.String() }
	checkReadings(t, "current_period_start;current_period_end;next_billing_date", show, []reading{
		{rows: "2027-02-21;2027-03-21; / 2027-02-21;2027-03-21;2027-02-21", want: "2027-03-21 / 2027-02-21"},
		{rows: "2027-02-21;2027-03-21;2027-03-01", want: "!is inside the current period"},
	})
}

func TestAPeriodsLastDayIsNotTakenForTheNextBillingDate(t *testing.T) {
	show := func(t pricing.Terms) string { return t.NextBillingDate.String() }
	checkReadings(t, "interval;start;period start;period end;next_billing_date", show, []reading{
		{rows: "month;2026-03-01;2027-02-01;2027-02-28;", want: "!such as 2027-03-01"},
		{rows: "month;2026-03-28;2027-02-01;2027-02-28;", want: "!such as 2027-03-01"},
		{rows: "month;2027-02-01;2027-02-01;2027-02-28;", want: "!such as 2027-03-01"},
		{rows: "month;2026-03-01;;2027-02-28 23:59:59;", want: "!such as 2027-03-01"},
		{rows: "month;2026-01-31;2027-04-30;2027-05-30;", want: "!such as 2027-05-31"},
		{rows: "week;2026-03-01;2027-03-01;2027-03-07;", want: "!such as 2027-03-08"},
		{rows: "day;2027-03-01;2027-03-01;2027-03-01;", want: "!such as 2027-03-02"},
		{rows: "year;2025-06-01;2026-06-01;2027-05-31;", want: "!such as 2027-06-01"},
		{rows: "month;2026-03-01;2027-02-01;2027-02-28;2027-03-01", want: "2027-03-01"},
		{rows: "month;2026-01-31;2027-01-31;2027-02-28;", want: "2027-02-28"},
		{rows: "month;2026-01-30;2027-04-30;2027-05-30;", want: "2027-05-30"},
		{rows: "month;2026-03-05;2026-10-04;2027-04-04;", want: "!interval_count of 6"},
		{rows: "month;2026-03-15;2027-02-14;2027-03-14;", want: "2027-03-14"},
	})
}

func TestACountBesideItsUnitNeedsNoFlag(t *testing.T) {
	for _, columns := range []string{
		"billing_period;billing_interval", "billing_period_unit;billing_period", "Interval Unit;Interval",
	} {
		checkReadings(t, columns, showCycle, []reading{{rows: "month;3", want: "3 month"}})
	}
}

func lines(all ...string) string { return strings.Join(all, "\n") }

func wantCycles(t *testing.T, content, want string) {
	t.Helper()
	r := read(t, content, importer.Options{TermsFinal: true})
	var got []string
	for _, terms := range r.terms {
		got = append(got, showCycle(terms))
	}
	if r.problems != nil || strings.Join(got, " / ") != want {
		t.Errorf("got %q with the problems %q, want %s", got, r.problems, want)
	}
}

func TestAStripeRowInTrialTakesItsCountFromItsPlanOrIsRefused(t *testing.T) {
	const (
		header = "id,Customer ID,Plan,Amount,Currency,Interval,Status,Start Date (UTC)," +
			"Current Period Start (UTC),Current Period End (UTC)"
		trial  = "a,cus_a,price_1,5,usd,month,trialing,2027-02-20,2027-02-20,2027-03-20"
		paying = "b,cus_b,price_1,5,usd,month,active,2026-02-10,2027-02-10,2027-03-10"
	)
	wantCycles(t, lines(header, trial, paying), "1 month / 1 month")
	wantCycles(t, lines(header+",interval_count", trial+",6"), "6 month")
	read(t, lines(header, trial), importer.Options{}).wantRefusal(t, "a row in trial", "interval_count")
	firstPeriod := strings.Replace(trial, "trialing", "active", 1)
	read(t, lines(header, firstPeriod), importer.Options{}).wantRefusal(t, "in its first period", "interval_count")
	wantCycles(t, lines(header, firstPeriod, paying), "1 month / 1 month")
	blind := importer.Options{Ignore: []string{"Current Period Start (UTC)"}}
	read(t, lines(header, paying), blind).wantRefusal(t, "export Current Period Start")
}

func TestAnExportWithNoIntervalTakesItFromThePlansPeriods(t *testing.T) {
	const header = "uuid,account_code,plan_code,unit_amount,currency,activated_at,trial_ends_at," +
		"current_period_started_at,current_period_ends_at"
	row := func(from, to string) string { return "a,cus_a,gold,5,USD,2025-01-10,," + from + "," + to }
	wantCycles(t, lines(header, row("2027-02-28", "2027-03-31"), row("2027-01-31", "2027-02-28")), "1 month / 1 month")
	wantCycles(t, lines(header, row("2026-06-01", "2027-06-01")), "1 year")
	for _, content := range []string{
		lines(header, row("2027-03-01", "2027-03-29")),
		lines(header, row("2027-02-10", "2027-03-10"), row("2026-06-01", "2027-06-01")),
	} {
		read(t, content, importer.Options{}).wantRefusal(t, "add an interval column")
	}
	stated, blank := row("2027-03-01", "2027-03-29")+",every 4 weeks", row("2027-02-10", "2027-03-10")+","
	wantCycles(t, lines(header+",interval", stated, strings.Replace(blank, "gold", "tin", 1)), "4 week / 1 month")
}

func TestAnExportsRowThatBillerCannotBillAsItsSystemDidIsRefused(t *testing.T) {
	const (
		woo     = "subscription_id,billing_period,billing_interval,order_total,order_currency,start_date,"
		wooRow  = "\n7,month,1,5,USD,2027-03-01,"
		recurly = "uuid,account_code,plan_code,unit_amount,currency,interval,activated_at,"
		recRow  = "\na,cus_a,gold,5,USD,month,2027-03-01,"
		bee     = "subscriptions.id,customers.id,subscriptions.plan_unit_price,subscriptions.currency_code," +
			"subscriptions.started_at,subscriptions.current_term_start,subscriptions.current_term_end"
	)
	for want, content := range map[string]string{
		"is not the customer's ID at Stripe":  woo + "customer_id" + wooRow + "12",
		"looks like a total":                  woo + "customer,payment_method\nTotal,,,5,,,,",
		"is not Stripe":                       woo + "customer,payment_method" + wooRow + "cus_a,paypal",
		"would multiply order_total":          woo + "customer,quantity" + wooRow + "cus_a,2",
		`"requires_manual_renewal" holds`:     woo + "customer,requires_manual_renewal" + wooRow + "cus_a,true",
		`value "": must be true or false`:     recurly + "auto_renew" + recRow,
		`value "None": must be true or false`: recurly + "auto_renew" + recRow + "None",
		"is not the 1 × 5.00":                 recurly + "total_recurring_amount" + recRow + "4",
		"needs an expires_at":                 recurly + "auto_renew" + recRow + "FALSE",
		`"add_on_amount" holds`:               recurly + "add_on_amount" + recRow + "15",
		`"remaining_billing_cycles" holds`:    recurly + "remaining_billing_cycles" + recRow + "1",
		"in major or in minor units":          bee + "\na,cus_a,2900,USD,2027-02-10,2027-02-10,2027-03-10",
	} {
		read(t, content, importer.Options{}).wantRefusal(t, want)
	}
}

func TestAPlanOfDaysOrWeeksIsNotTakenForMonths(t *testing.T) {
	const (
		header = "uuid,account_code,plan_code,unit_amount,currency,activated_at," +
			"current_period_started_at,current_period_ends_at"
		row = "a,cus_a,gold,5,USD,"
	)
	for name, dates := range map[string]string{
		"four weeks":                  "2026-12-16,2027-02-10,2027-03-10",
		"30 days":                     "2027-01-10,2027-04-10,2027-05-10",
		"13 weeks":                    "2026-12-31,2027-04-01,2027-07-01",
		"30 days from a moved anchor": "2026-08-03,2027-04-10,2027-05-10",
	} {
		t.Run(name, func(t *testing.T) {
			content := lines(header+",trial_ends_at", row+dates+",")
			read(t, content, importer.Options{}).wantRefusal(t, "add an interval column")
		})
	}
	const monthly = row + "2026-06-10,2027-04-10,2027-05-10"
	wantCycles(t, lines(header+",trial_ends_at", monthly+","), "1 month")
	read(t, lines(header, monthly), importer.Options{}).wantRefusal(t, "without the trials' ends")
}
