package acceptance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func day(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

const sellerWithoutRates = `seller: {name: Acme GmbH, address: Hauptstr. 1, postal_code: "10115", city: Berlin,
  country: DE, currency: usd, tax_id: DE123456789, email: billing@acme.example}`

// stripeWorld has a price list at Stripe Billing.
func stripeWorld(t *testing.T) *billertest.World {
	t.Parallel()
	w := billertest.New(t)
	addStripeCatalog(w, w.Sim)
	return w
}

func addStripeCatalog(w *billertest.World, sim *stripesim.Sim) {
	tiers := []stripesim.Tier{{UpTo: 5, UnitAmount: "1000", FlatAmount: "500"}, {UnitAmount: "800"}}
	for _, price := range []stripesim.Price{
		{ID: "price_pro", ProductName: "Pro", UnitAmount: "3000"},
		{ID: "price_week", UnitAmount: "700", Interval: "week", IntervalCount: 2},
		{ID: "price_half", UnitAmount: "12000", IntervalCount: 6},
		{ID: "price_yen", UnitAmount: "2000", Currency: "jpy"},
		{ID: "price_seats", Tiers: tiers},
		{ID: "price_volume", Tiers: tiers, Volume: true},
		{ID: "price_packs", UnitAmount: "400", DivideBy: 100},
		{ID: "price_calls", UnitAmount: "0.5", Metered: true},
	} {
		w.Must(sim.AddPrice(price))
	}
	for _, coupon := range []stripesim.Coupon{
		{ID: "SPRING 20%", PercentOff: "20", Months: 3},
		{ID: "fiver", AmountOff: 500, Duration: "once"},
		{ID: "friend", PercentOff: "12.5", Duration: "forever"},
	} {
		w.Must(sim.AddCoupon(coupon))
	}
}

// atStripe adds a subscription to Stripe Billing. Unless it says otherwise, that is $30 a month since 15 January at
// 14:30, for a customer of its own, with a card that pays.
func atStripe(w *billertest.World, s stripesim.Subscription) {
	w.T.Helper()
	w.Must(w.Sim.AddSubscription(withDefaults(s)))
}

func withDefaults(s stripesim.Subscription) stripesim.Subscription {
	s.Customer = cmp.Or(s.Customer, "cus_"+s.ID)
	s.Start = cmp.Or(s.Start, day("2027-01-15T14:30:00Z"))
	s.DefaultMethod = cmp.Or(s.DefaultMethod, "pm_"+s.ID)
	if s.Items == nil {
		s.Items = items("price_pro", 1)
	}
	return s
}

func items(price string, quantity int64, others ...string) []stripesim.Item {
	all := []stripesim.Item{{Price: price, Quantity: quantity}}
	for _, other := range others {
		all = append(all, stripesim.Item{Price: other})
	}
	return all
}

// wantMoves runs `import --from-stripe`, and wants each subscription's outcome, with its reason if it has one.
func wantMoves(w *billertest.World, code int, want map[string]string, flags ...string) {
	w.T.Helper()
	var result struct {
		Subscriptions []struct{ ID, Outcome, Reason, Detail string }
	}
	w.Exit(code, append([]string{"import", "--from-stripe", "--json"}, flags...)...).JSON(&result)
	got := map[string]string{}
	for _, s := range result.Subscriptions {
		got[s.ID] = s.Outcome
		if s.Reason != "" {
			got[s.ID] += " " + s.Reason
		}
	}
	if !maps.Equal(got, want) {
		w.T.Fatalf("import --from-stripe %v gives %v, want %v\n%+v", flags, got, want, result)
	}
}

func takeOver(w *billertest.World) {
	w.T.Helper()
	w.OK("import", "--from-stripe")
	w.OK("import", "--from-stripe", "--take-over")
}

// wantTaken is what each system has charged, as "stripe sub_a 2027-03-15 3000" or "biller sub_a 2027-04-15 3000".
func wantTaken(w *billertest.World, want ...string) {
	w.T.Helper()
	var got []string
	for _, inv := range w.Sim.Invoices() {
		if inv.Intent != "" {
			got = append(got, fmt.Sprint("stripe ", inv.Subscription, " ", inv.Created.Format(time.DateOnly), " ", inv.Total))
		}
	}
	for _, p := range w.Sim.Payments() {
		if p.Subscription() != "" {
			got = append(got, fmt.Sprint("biller ", p.Subscription(), " ", p.Invoice(), " ", p.Amount))
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		w.T.Fatalf("the simulator saw %q, want %q", got, want)
	}
}

func TestImportFromStripeTakesWhatAgreesAndSaysWhyOthersStay(t *testing.T) {
	w := stripeWorld(t)
	w.Must(w.Sim.AddPrice(stripesim.Price{ID: "price_down", UnitAmount: "400", DivideBy: 100, RoundDown: true}))
	w.Must(w.Sim.AddPrice(stripesim.Price{ID: "price_odd", UnitAmount: "1004"}))
	w.Must(w.Sim.AddPrice(stripesim.Price{ID: "price_odd2", UnitAmount: "1004"}))
	w.Must(w.Sim.AddPrice(stripesim.Price{ID: "price_meter", UnitAmount: "1", Metered: true, Meter: "mtr_1"}))
	w.Must(w.Sim.AddTaxRate(stripesim.TaxRate{ID: "txr_de", Percentage: "19", Country: "DE"}))
	w.Must(w.Sim.SetCustomerDetails("cus_balance", stripesim.CustomerDetails{Balance: -200}))
	w.Must(w.Sim.SetCustomerDetails("cus_details", stripesim.CustomerDetails{Email: "a@b.example, c@d.example"}))
	w.Subscribe("older", "customer=cus_alike", "start=2027-01-15", "next_billing_date=2027-03-15")
	type sub = stripesim.Subscription
	want := map[string]string{}
	for outcome, subscriptions := range map[string][]sub{
		"imported": {
			{ID: "plain"}, {ID: "half", Items: items("price_half", 1)}, {ID: "yen", Items: items("price_yen", 3)},
			{ID: "tiers", Items: items("price_seats", 7, "price_calls"), Coupon: "friend"},
			{ID: "trial", Start: day("2027-02-25T10:00:00Z"), TrialEnd: day("2027-03-11T10:00:00Z")},
			{ID: "sent", SendInvoice: true, DaysUntilDue: 14},
		},
		"ending":              {{ID: "leaves", CancelAtPeriodEnd: true}},
		"stays difference":    {{ID: "cent", Items: items("price_odd", 1, "price_odd2"), Coupon: "friend"}},
		"stays past_due":      {{ID: "late", Status: stripesim.SubscriptionPastDue}},
		"stays schedule":      {{ID: "planned", Schedule: "sub_sched_1"}},
		"stays automatic_tax": {{ID: "auto", AutomaticTax: true}},
		"stays tax":           {{ID: "taxed", TaxRates: []string{"txr_de"}}},
		"stays paused":        {{ID: "paused", PauseCollection: "void"}},
		"stays pending_items": {{ID: "pending"}},
		"stays balance":       {{ID: "balance"}},
		"stays in_biller":     {{ID: "alike"}},

		"stays customer_details": {{ID: "details"}},
		"stays cannot_express": {
			{ID: "down", Items: items("price_down", 150)}, {ID: "connect", TransferTo: "acct_1"},
			{ID: "midway", CancelAt: day("2027-05-01T00:00:00Z")}, {ID: "meter", Items: items("price_meter", 0)},
			{ID: "usage", Items: items("price_pro", 1, "price_calls"), Coupon: "fiver"},
		},
	} {
		for _, s := range subscriptions {
			atStripe(w, s)
			want[s.ID] = outcome
		}
	}
	w.Must(w.Sim.AddInvoiceItem(stripesim.InvoiceItem{Customer: "cus_pending", Amount: 100}))
	w.Must(w.Sim.RecordUsage("tiers", "price_calls", 333))

	wantMoves(w, 0, want, "--dry-run")
	w.WantValue("1", `SELECT count(*) FROM subscriptions`)
	w.WantValue("0", `SELECT count(*) FROM runs`)
	wantMoves(w, 0, want)
	w.OK("import", "--from-stripe", "--subscription", "cent").Says("Stripe would bill", "17.56", "17.57")
	wantMoves(w, 0, map[string]string{"alike": "imported"}, "--customer", "cus_alike", "--allow-lookalikes", "--dry-run")
	w.WantValue("30.00 1 Pro pm_plain 2027-03-15", `
		SELECT concat_ws(' ', amount::numeric(9, 2), quantity, plan, payment_method, next_billing_date)
		FROM subscriptions WHERE id = 'plain'`)
	w.WantValue("transfer 14", `SELECT collection || ' ' || net_days FROM subscriptions WHERE id = 'sent'`)

	w.OK("status") // nobody is needed for these holds
	w.Exit(2, "subscription", "release", "plain").Says("no release ends that")
	runOn(w, "2027-03-16")
	w.WantValue("older", `SELECT string_agg(DISTINCT account_id, ' ') FROM invoices`)
	w.WantValue("2027-04-15", `SELECT next_billing_date::text FROM subscriptions WHERE id = 'plain'`)
	w.WantValue("ended", `SELECT reason FROM entitlements WHERE subscription_id = 'leaves'`)
	if n := w.Sim.Stats().Requests[stripesim.UpdateSubscription]; n > 0 {
		t.Errorf("%d subscriptions were changed at Stripe", n)
	}
}

func TestImportFromStripeBringsCustomersAndTaxRates(t *testing.T) {
	w := stripeWorld(t)
	applyText(w, sellerWithoutRates).WantCode(0)
	w.Must(w.Sim.AddTaxRate(stripesim.TaxRate{ID: "txr_de", Percentage: "19", Country: "DE"}))
	w.Must(w.Sim.SetCustomerDetails("cus_firm", stripesim.CustomerDetails{
		Name: "Acme\nSARL", Address: stripesim.Address{Country: "FR"}, TaxExempt: "reverse",
		TaxIDs: []stripesim.TaxID{{Type: "eu_vat", Value: "FR40303265045"}},
	}))
	atStripe(w, stripesim.Subscription{ID: "home", TaxRates: []string{"txr_de"}})
	atStripe(w, stripesim.Subscription{ID: "firm", TaxRates: []string{"txr_de"}})
	atStripe(w, stripesim.Subscription{ID: "untaxed"})

	want := map[string]string{"home": "imported", "firm": "imported", "untaxed": "stays tax"}
	wantMoves(w, 0, want, "--dry-run")
	wantMoves(w, 0, want)
	w.WantValue("Acme SARL FR40303265045", `SELECT name || ' ' || tax_id FROM customers WHERE id = 'cus_firm'`)
	w.OK("import", "--from-stripe", "--take-over").Says("65.70", "customer.subscription.deleted")
	runOn(w, "2027-03-16")
	wantTaken(w, "biller home 2027-03-15 3570", "biller firm 2027-03-15 3000", "stripe untaxed 2027-03-15 3000")
}

func TestFirstChargeWaitsForStripesEndAndUsageCountsFromIt(t *testing.T) {
	w := stripeWorld(t)
	atStripe(w, stripesim.Subscription{ID: "a", Items: items("price_pro", 1, "price_calls")})
	w.Sim.SetBillingDelay(2 * time.Hour)
	takeOver(w)
	use := func(when string, quantity int) {
		w.At(when)
		w.Exec(`INSERT INTO usage VALUES ($1, 'a', 'price_calls', $2, $3)`, when, quantity, when)
	}
	// The application tells both, until Stripe has ended it. Stripe dates usage by its own clock, which keeps running.
	w.At("2027-03-15T14:00:00Z")
	w.Must(w.Sim.RecordUsage("a", "price_calls", 8000))
	use("2027-03-15T14:29:59Z", 8000)
	w.OK("run", "--dry-run").Says("30.00")
	use("2027-03-15T14:30:00Z", 200)
	runOn(w, "2027-03-15T15:00:00Z")
	wantTaken(w)

	runOn(w, "2027-03-15T17:00:00Z", "2027-04-15")
	wantTaken(w, "stripe a 2027-03-15 4000", "biller a 2027-03-15 3000", "biller a 2027-04-15 3100")
	w.OK("reconcile", "--month", "2027-03")
	w.OK("report", "--month", "2027-03").Says("BALANCED")
}

func TestCustomerWhoCancelsAtStripeIsNeverRevived(t *testing.T) {
	w := stripeWorld(t)
	for _, id := range []string{"between", "after", "undone", "now", "stays"} {
		atStripe(w, stripesim.Subscription{ID: id})
	}
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Endpoint == stripesim.UpdateSubscription && r.Subscription == "between" && r.Params.Get("metadata[biller_takes_over]") != "" {
			w.Must(w.Sim.SetCancelAtPeriodEnd("between", true))
		}
		return stripesim.Fault{}
	})
	w.OK("import", "--from-stripe")
	backup := w.Backup()
	const taken = "taken_over"
	wantMoves(w, 0, map[string]string{"between": "ending", "after": taken, "undone": taken, "now": taken, "stays": taken},
		"--take-over")
	w.Sim.Advance(time.Minute)
	w.Must(w.Sim.SetCancelAtPeriodEnd("after", true))
	w.At("2027-03-05")
	w.Must(w.Sim.SetCancelAtPeriodEnd("undone", false))
	w.Must(w.Sim.SetCancelAtPeriodEnd("undone", true))
	w.Must(w.Sim.CancelSubscription("now"))
	runOn(w, "2027-03-16")
	wantTaken(w, "biller stays 2027-03-15 3000")

	w.Restore(backup) // which knows of no take-over
	w.Exit(3, "run")
	w.OK("resume", "--restored")
	runOn(w, "2027-04-16")
	wantTaken(w, "biller stays 2027-03-15 3000", "biller stays 2027-04-15 3000")
}

func TestEditAtStripeAfterTheTakeOverIsNotBilledOnOldTerms(t *testing.T) {
	w := stripeWorld(t)
	atStripe(w, stripesim.Subscription{ID: "more"})
	atStripe(w, stripesim.Subscription{ID: "card"})
	takeOver(w)
	w.Must(w.Sim.ChangeQuantity("more", "price_pro", 2, false))
	w.Must(w.Sim.SetSubscriptionMethod("card", "pm_new"))
	runOn(w, "2027-03-16")
	wantTaken(w, "biller card 2027-03-15 3000")
	if method := w.Sim.Payments()[0].Method; method != "pm_new" {
		t.Errorf("%s was charged", method)
	}
	w.Exit(3, "status").Says("stripe_changed")

	wantMoves(w, 0, map[string]string{"more": "moved", "card": "moved"})
	w.OK("run")
	wantTaken(w, "biller card 2027-03-15 3000", "biller more 2027-03-15 6000")
}

func TestGiveBackHoldsFirstAndLeavesWhatBillerHasChanged(t *testing.T) {
	w := stripeWorld(t)
	atStripe(w, stripesim.Subscription{ID: "back", CancelAt: day("2027-04-15T14:30:00Z")})
	atStripe(w, stripesim.Subscription{ID: "quit"})
	atStripe(w, stripesim.Subscription{ID: "ended", Start: day("2027-01-02T08:00:00Z")})
	takeOver(w)
	w.OK("subscription", "cancel", "quit")
	w.At("2027-03-03")
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Endpoint == stripesim.UpdateSubscription && r.Subscription == "back" {
			w.WantValue("at_stripe", `SELECT hold FROM accounts WHERE id = 'back'`)
		}
		return stripesim.Fault{}
	})
	wantMoves(w, 3, map[string]string{"back": "imported", "quit": "stuck edited_in_biller", "ended": "moved"},
		"--give-back")
	runOn(w, "2027-03-16", "2027-04-16")
	wantTaken(w, "stripe back 2027-03-15 3000", "biller ended 2027-03-02 3000", "biller ended 2027-04-02 3000")
}

func TestDoctorNamesWhatBothWouldBillOrNeither(t *testing.T) {
	w := stripeWorld(t)
	empty := w.Backup()
	atStripe(w, stripesim.Subscription{ID: "sub_moves"})
	takeOver(w)
	w.OK("doctor").Says("none of its 1 subscriptions")

	atStripe(w, stripesim.Subscription{ID: "sub_both"})
	w.Subscribe("sub_both", "start=2027-01-15", "next_billing_date=2027-03-15")
	w.Exit(2, "doctor").Says("sub_both", "both would bill it")

	w.Restore(empty)
	w.Exit(2, "doctor").Says("sub_moves", "neither would bill it")
	w.At("2027-03-16")
	wantMoves(w, 0, map[string]string{"sub_moves": "moved"}, "--subscription", "sub_moves")
	w.OK("run")
	wantTaken(w, "stripe sub_both 2027-03-15 3000", "biller sub_moves 2027-03-15 3000")
}

func TestMoveNeedsItsPermissionsAndStopsNoOtherBilling(t *testing.T) {
	w := stripeWorld(t)
	atStripe(w, stripesim.Subscription{ID: "a"})
	w.Subscribe("own", "start=2027-03-16")
	w.Exit(2, "import", "--from-stripe", "--take-over").Says("has not been imported")
	w.Exit(2, "import", "--from-stripe", "--bill-past").Says("is for a file")
	w.Exit(2, "import", "--from-stripe", "--customer", "").Says("not an ID")
	w.OK("import", "--from-stripe")

	w.Sim.Deny(billertest.Key, stripesim.Events)
	w.Exit(2, "import", "--from-stripe", "--take-over").Says("Events: read")
	w.Sim.RestoreKey(billertest.Key)
	w.OK("halt", "--reason", "a copy")
	w.Exit(3, "import", "--from-stripe", "--take-over").Says("halted")
	w.OK("resume")
	if state, _ := w.Sim.Subscription("a"); state.CancelAtPeriodEnd {
		t.Fatal("Stripe was told to stop")
	}

	w.OK("import", "--from-stripe", "--take-over")
	w.Sim.Deny(billertest.Key, stripesim.Subscriptions)
	w.At("2027-03-16")
	w.Exit(3, "run").Says("Stripe Billing")
	w.Exit(2, "doctor").Says("Subscriptions: read")
	wantTaken(w, "biller own 2027-03-16 2999")
}

func TestSubscriptionStaysWhileStripeHasYetToFinalizeItsRenewal(t *testing.T) {
	w := stripeWorld(t)
	atStripe(w, stripesim.Subscription{ID: "a", KeepsDrafts: true})
	w.OK("import", "--from-stripe")
	w.At("2027-03-15T15:00:00Z")
	wantMoves(w, 0, map[string]string{"a": "stays past_due"}, "--take-over")
}
