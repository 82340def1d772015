package acceptance

import (
	"slices"
	"testing"

	"biller/internal/view"
)

// march records ten calls in March, and leaves the clock on its last day.
var march = []string{"2027-03-01", "at 2027-03-31", "use e1 4 2027-03-01", "use e2 6 2027-03-30"}

func afterMarch(script ...string) []string { return slices.Concat(march, script) }

func TestUsageIsBilledInArrears(t *testing.T) {
	playEachPriced(t, map[string]scenario{
		"by tier, on the next cycle invoice": {
			"amount=20 items=api",
			[]string{"2027-03-01", "at 2027-03-20", "use e1 1500 2027-03-10", "use e1 1500 2027-03-10", "2027-04-01", "2027-05-01"},
			[]string{"2027-03-01 2000", "2027-04-01 2600", "2027-05-01 2000"},
		},
		"by each aggregate": {
			"amount=0 items=peak,stock,visits",
			[]string{"2027-03-01", "at 2027-03-20", "use p1 300 2027-03-02 peak", "use p2 100 2027-03-03 peak",
				"use s2 20 2027-03-03 stock", "use s1 50 2027-03-02 stock", "use v1 9 2027-03-02 visits",
				"use v2 0 2027-03-02 visits", "2027-04-01"},
			[]string{"2027-04-01 32200"},
		},
		"after the grace": {
			"amount=20 items=calls",
			afterMarch("2027-04-01T00:30:00Z", "use e3 1 2027-03-31T23:59:59.999", "use e4 7 2027-04-01", "2027-04-01T01:00:01Z"),
			[]string{"2027-03-01 2000", "2027-04-01 3100"},
		},
		"monthly on a yearly plan": {
			"amount=100 interval=year items=calls",
			afterMarch("2027-04-01", "2027-05-01", "use e3 3 2027-05-01", "2027-06-02"),
			[]string{"2027-03-01 10000", "usage/2027-04-01 1000", "usage/2027-06-01 300"},
		},
		"in a pause, whose own days are free": {
			"amount=20 items=calls",
			afterMarch("pause a", "2027-04-01", "at 2027-04-10", "use e3 50 2027-04-05", "use e4 2 2027-03-05", "2027-04-10",
				"at 2027-04-16", "resume a", "2027-04-16", "use e5 3 2027-04-16", "2027-05-01"),
			[]string{"2027-03-01 2000", "usage/2027-04-01 1000", "usage/2027-04-10 200", "2027-04-16 1000", "2027-05-01 2300"},
		},
		"but not a trial's": {
			"amount=20 items=calls trial_end=2027-03-15",
			afterMarch("2027-03-31", "2027-04-15"),
			[]string{"2027-03-15 2000", "2027-04-15 2600"},
		},
		"on the final invoice, and later on another": {
			"amount=31 items=calls",
			afterMarch("cancel a --at 2027-04-01", "2027-04-01", "use e3 1 2027-03-31T20:00", "use e4 9 2027-04-01T01:00",
				"2027-04-02", "2027-04-10", "at 2027-04-20", "use e5 2 2027-03-15", "2027-04-20"),
			[]string{"2027-03-01 3100", "final/2027-04-01 1000", "final/2027-04-02 100", "final/2027-04-20 200"},
		},
		"though the period that took it is voided": {
			"amount=20 items=calls",
			afterMarch(useBadCard, "2027-04-01", "cancel a --at 2027-04-01", useGoodCard, "2027-04-02"),
			[]string{"2027-03-01 2000", "final/2027-04-01 1000"},
		},
		"and not after a cancellation without a date": {
			"amount=20 items=calls",
			afterMarch("cancel a", "use e3 2 2027-03-05", "2027-04-01", "at 2027-04-16", "resume a --undo-cancel", "2027-04-16", "2027-05-01"),
			[]string{"2027-03-01 2000", "2027-04-16 1000", "2027-05-01 2000"},
		},
		"with its own period's coupon": {
			"amount=20 items=calls coupon=half-once",
			afterMarch("2027-04-01", "at 2027-04-10", "use e3 2 2027-03-05", "use e4 2 2027-04-05", "2027-05-01"),
			[]string{"2027-03-01 1000", "2027-04-01 2500", "2027-05-01 2300"},
		},
		"and what is left of an amount": {
			"amount=4 items=calls coupon=ten-off-twice",
			afterMarch("2027-04-01"),
			[]string{"2027-04-01 400"},
		},
	})
}

func TestUsageIsCountedOnceAcrossChanges(t *testing.T) {
	swap := func(flags string) []string {
		return []string{"2027-03-01", "at 2027-03-16", "use e1 4 2027-03-02", "change a --items dear-calls" + flags,
			"2027-03-16", "at 2027-03-20", "use e2 6 2027-03-16", "2027-04-01", "use e3 1 2027-04-01", "2027-05-01"}
	}
	playEachPriced(t, map[string]scenario{
		"a new price waits for the next window": {
			"amount=0 items=calls", swap(""),
			[]string{"2027-04-01 1000", "2027-05-01 200"},
		},
		"unless it is prorated": {
			"amount=0 items=calls", swap(" --prorate"),
			[]string{"usage/2027-03-16 400", "2027-04-01 1200", "2027-05-01 200"},
		},
		"a new meter counts from its day": {
			"amount=20",
			[]string{"2027-03-01", "at 2027-03-16", "sql UPDATE subscriptions SET items = 'calls'", "use e1 4 2027-03-15",
				"use e2 6 2027-03-16", "at 2027-03-20", "item remove a --price calls", "2027-04-01", "use e3 1 2027-04-01", "2027-05-01"},
			[]string{"2027-03-01 2000", "2027-04-01 2600", "2027-05-01 2000"},
		},
		"a restart ends the window": {
			"amount=31 items=calls",
			[]string{"2027-03-01", "at 2027-03-16", "use e1 4 2027-03-15", "use e2 6 2027-03-16", "change a --restart",
				"2027-03-16", "2027-04-16"},
			[]string{"2027-03-01 3100", "2027-03-16 1900", "2027-04-16 3700"},
		},
		"a move west": {
			"amount=0 items=calls",
			afterMarch("2027-04-01", "use e3 1 2027-04-01T02:00", "change a --timezone America/Los_Angeles", "2027-05-02"),
			[]string{"2027-04-01 1000", "2027-05-01 100"},
		},
		"a move east": {
			"amount=0 items=calls",
			afterMarch("at 2027-04-01", "use e3 1 2027-03-31T22:00", "2027-04-01", "change a --timezone Asia/Tokyo", "2027-05-02"),
			[]string{"2027-04-01 1100"},
		},
	})
}

func TestLateAndVoidedUsageIsPutRightOnTheNextInvoice(t *testing.T) {
	const void = "biller usage void a --event e2"
	playEachPriced(t, map[string]scenario{
		"late usage that reaches a cheaper tier": {
			"amount=20 items=bulk-calls",
			afterMarch("2027-04-01", "2027-05-01", "2027-06-01", "use e3 2 2027-03-05", "2027-06-02", "2027-07-01"),
			[]string{"2027-03-01 2000", "2027-04-01 5000", "2027-05-01 2000", "2027-06-01 2000", "2027-07-01 200"},
		},
		"voided before it is billed": {
			"amount=20 items=calls", afterMarch(void, void, "use e2 6 2027-03-30", "2027-04-01"),
			[]string{"2027-03-01 2000", "2027-04-01 2400"},
		},
		"voided long after": {
			"amount=20 items=calls", afterMarch("2027-04-01", "2027-05-01", void, "2027-06-01"),
			[]string{"2027-03-01 2000", "2027-04-01 3000", "2027-05-01 2000", "2027-06-01 1400"},
		},
		"what was waived is not credited": {
			"amount=20 items=calls", afterMarch(useBadCard, "2027-04-01", "waive a", void, useGoodCard, "2027-05-01"),
			[]string{"2027-03-01 2000", "2027-05-01 2000"},
		},
		"nor if it is waived afterwards": {
			"amount=100 interval=year items=calls",
			afterMarch(useBadCard, "2027-04-01", void, "2027-05-01", "biller invoice waive a:usage-2027-04-01", useGoodCard,
				"use e3 9 2027-05-01", "2027-06-01"),
			[]string{"2027-03-01 10000", "usage/2027-06-01 900"},
		},
	})
}

func TestRunawayUsageIsHeld(t *testing.T) {
	runaway := func(remedy ...string) []string {
		return slices.Concat(afterMarch("use big 5000 2027-03-05", "2027-04-01", "2027-04-02"), remedy, []string{"2027-04-03"})
	}
	const terms = "amount=20 items=calls"
	playEachPriced(t, map[string]scenario{
		"until someone looks": {terms, runaway(), []string{"2027-03-01 2000"}},
		"and voids it":        {terms, runaway("biller usage void a --event big"), []string{"2027-03-01 2000", "2027-04-01 3000"}},
		"or bills it":         {terms, runaway("release a"), []string{"2027-03-01 2000", "2027-04-01 503000"}},
		"or forgives it":      {terms, runaway("release a --skip"), []string{"2027-03-01 2000", "2027-04-01 2000"}},
		"also at the end":     {terms + " cancel_at=2027-04-01", runaway(), []string{"2027-03-01 2000"}},
		"but not within ten times the last invoice": {
			"amount=600 items=calls", runaway(), []string{"2027-03-01 60000", "2027-04-01 561000"},
		},
		"nor under a thousand minimum charges": {
			terms, afterMarch("use big 470 2027-03-05", "2027-04-01"), []string{"2027-03-01 2000", "2027-04-01 50000"},
		},
	})
}

func TestUsageSoFarIsShownAsItWillBeBilled(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	w.Subscribe("a", "amount=20", "items=seats:5 api", "coupon=ten-off-twice")
	playPriced(w, "2027-03-01", "at 2027-03-20", "use e1 1500 2027-03-10")

	w.OK("usage", "show", "a").Says("1,500 (sum of 1 event)", "API calls, over 1,000: 500 × $0.002 + $5.00", "$56.00")
	w.OK(sub("show a")...).Says("Seats: 5 × $8.00", "Next invoice, on 2027-04-01, as it stands: $56.00")
	var shown struct {
		Usage []view.UsageWindow
		Next  view.Invoice `json:"next_invoice"`
	}
	w.OK("usage", "show", "a", "--json").JSON(&shown)
	if len(shown.Usage) != 1 || len(shown.Usage[0].Lines) != 2 || shown.Usage[0].Amount != 600 || shown.Next.Total != 5600 {
		t.Errorf("usage show gives %+v", shown)
	}

	play(w, "at 2027-04-01")
	w.OK("run", "--dry-run").Says("$56.00")
	playPriced(w, "2027-04-01", "cancel a --at 2027-04-02", "2027-04-02", "2027-04-10", "use e2 500 2027-03-20")
	w.OK("run", "--dry-run").Says("$1.00")
	runOn(w, "2027-04-10")
	wantPaid(w, "2027-03-01 5000", "2027-04-01 5600", "final/2027-04-02 100")
}

func TestUsageThatALostPaymentBilledIsNotBilledAgain(t *testing.T) {
	t.Parallel()
	resend := []string{"use e2 6 2027-03-30"}
	for name, c := range map[string]struct {
		terms         string
		halted, later []string
		may           string
	}{
		"sent again during the halt":   {"items=calls", resend, nil, "2027-05-01 2000"},
		"sent again afterwards":        {"items=calls", nil, resend, "2027-05-01 2000"},
		"never sent again":             {"items=calls", nil, nil, "2027-05-01 2000"},
		"sent again with a late event": {"items=calls", resend, []string{"use e3 1 2027-03-30"}, "2027-05-01 2100"},
		"and then voided":              {"items=calls", resend, []string{"biller usage void a --event e2"}, "2027-05-01 1400"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := pricedWorld(t)
			w.Subscribe("a", "amount=20", c.terms)
			playPriced(w, march[:3]...)
			backup := w.Backup()
			playPriced(w, march[3], "2027-04-01", "at 2027-04-05")
			w.Restore(backup)
			play(w, "biller halt", "biller reconcile")
			playPriced(w, slices.Concat(c.halted, []string{"biller resume", "2027-04-05"}, c.later, []string{"2027-05-01"})...)
			wantPaid(w, "2027-03-01 2000", "2027-04-01 3000", c.may)
		})
	}
}
