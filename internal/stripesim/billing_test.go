package stripesim_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/stripesim"
)

type (
	items   = []stripesim.Item
	updates = stripe.SubscriptionParams
)

// openBilling has the prices, coupons and tax rates of the examples in Stripe's documentation.
func openBilling(t *testing.T) account {
	a := open(t, stripesim.Config{})
	tiers := []stripesim.Tier{
		{UpTo: 5, UnitAmount: "500", FlatAmount: "1000"}, {UpTo: 10, UnitAmount: "400", FlatAmount: "2000"},
		{UpTo: 15, UnitAmount: "300", FlatAmount: "3000"}, {UpTo: 20, UnitAmount: "200", FlatAmount: "4000"},
		{UnitAmount: "100", FlatAmount: "5000"},
	}
	for _, p := range []stripesim.Price{
		{ID: "five", UnitAmount: "500"}, {ID: "ten", UnitAmount: "1000"}, {ID: "fraction", UnitAmount: "0.05"},
		{ID: "graduated", Tiers: tiers}, {ID: "volume", Tiers: tiers, Volume: true},
		{ID: "metered", Tiers: tiers, Metered: true}, {ID: "package", UnitAmount: "1000", DivideBy: 5},
	} {
		check(a.AddPrice(p))
	}
	check(a.AddCoupon(stripesim.Coupon{ID: "tenth", PercentOff: "10", Months: 2}))
	check(a.AddCoupon(stripesim.Coupon{ID: "once", AmountOff: 100}))
	check(a.AddTaxRate(stripesim.TaxRate{ID: "in5", Percentage: "5", Inclusive: true}))
	check(a.AddTaxRate(stripesim.TaxRate{ID: "in10", Percentage: "10", Inclusive: true}))
	check(a.AddTaxRate(stripesim.TaxRate{ID: "ex5", Percentage: "5"}))
	check(a.AddTaxRate(stripesim.TaxRate{ID: "ex7", Percentage: "7"}))
	return a
}

func (a account) subscribe(id string, sub stripesim.Subscription) {
	sub.ID, sub.Customer = id, "cus_"+id
	check(a.AddSubscription(sub))
}

func (a account) upcoming(id string) (*stripe.Invoice, error) {
	return a.api.Invoices.Upcoming(&stripe.InvoiceUpcomingParams{Subscription: &id})
}

func (a account) wantInvoices(want ...string) {
	a.t.Helper()
	var got []string
	for _, inv := range a.Invoices() {
		got = append(got, fmt.Sprintf("%s %d+%d+%d due %d %s",
			inv.Created.Format("01-02T15"), inv.InAdvance, inv.Usage, inv.Items, inv.AmountDue, inv.Status))
	}
	equal(a.t, "invoices", strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func TestUpcomingInvoicesMatchStripesWorkedExamples(t *testing.T) {
	a := openBilling(t)
	both := items{{Price: "five"}, {Price: "ten"}}
	check(a.SetCustomerDetails("cus_exempt", stripesim.CustomerDetails{TaxExempt: "exempt"}))
	for id, example := range map[string]struct {
		items             items
		coupon, rates     string
		lines, tax, total int64
	}{
		"graduated": {items{{Price: "graduated", Quantity: 12}}, "", "", 6, 0, 11100},
		"volume":    {items{{Price: "volume", Quantity: 12}}, "", "", 2, 0, 6600},
		"unused":    {items{{Price: "metered"}}, "", "", 2, 0, 1000},
		"fraction":  {items{{Price: "fraction", Quantity: 30}}, "", "", 1, 0, 2},
		"package":   {items{{Price: "package", Quantity: 6}}, "", "", 1, 0, 2000},
		"exclusive": {both, "tenth", "ex5", 2, 68, 1418},
		"inclusive": {both, "tenth", "in5", 2, 64, 1350},
		"mixed":     {both, "tenth", "in5 ex7", 2, 154, 1440},
		"rounding":  {items{{Price: "ten", Quantity: 100}, {Price: "five", Quantity: 10}}, "", "in10", 2, 9546, 105000},
		"exempt":    {items{{Price: "ten", Quantity: 10}}, "", "in10", 1, 0, 9091},
	} {
		a.subscribe(id, stripesim.Subscription{
			Items: example.items, Coupon: example.coupon, TaxRates: strings.Fields(example.rates),
		})
		inv := must(a.upcoming(id))
		equal(t, id, [3]int64{int64(len(inv.Lines.Data)), inv.Tax, inv.Total},
			[3]int64{example.lines, example.tax, example.total})
	}
}

func TestRenewalsKeepTheAnchorAndUseUpCouponsItemsAndCredit(t *testing.T) {
	a := openBilling(t)
	check(a.SetCustomerDetails("cus_a", stripesim.CustomerDetails{Balance: -200, Coupon: "once"}))
	a.subscribe("a", stripesim.Subscription{
		Items: items{{Price: "ten"}}, Start: time.Date(2027, 1, 31, 9, 0, 0, 0, time.UTC),
		Coupon: "tenth", CouponStart: start, DefaultSource: "card_own",
	})
	check(a.AddInvoiceItem(stripesim.InvoiceItem{Customer: "cus_a", Amount: 300}))
	a.SetClock(time.Date(2027, 6, 15, 9, 0, 0, 0, time.UTC)) // halfway through a period
	check(a.ChangeQuantity("a", "ten", 2, true))
	check(a.SetSubscriptionMethod("a", "pm_chargeDeclined"))
	a.Advance(20 * day)
	a.wantInvoices("03-31T09 900+0+270 due 970 paid", "04-30T09 900+0+0 due 900 paid",
		"05-31T09 900+0+0 due 900 paid", "06-30T09 2000+0+500 due 2500 open")
	first := a.Payments()[0]
	equal(t, "method", first.Method, "card_own")
	equal(t, "invoice", must(a.api.Charges.Get(first.Charge, nil)).Invoice.ID, a.Invoices()[0].ID)
	equal(t, "status", must(a.api.Subscriptions.Get("a", nil)).Status, "past_due")
	check(a.CompleteIntent(a.Invoices()[3].Intent))
	equal(t, "status", must(a.api.Subscriptions.Get("a", nil)).Status, "active")
}

func TestTrialIsFreeAndACancelDateProratesItsPeriod(t *testing.T) {
	a := openBilling(t)
	a.subscribe("a", stripesim.Subscription{
		Items: items{{Price: "ten"}, {Price: "metered"}}, TrialEnd: start.Add(9 * day), SendInvoice: true,
		CancelAt: time.Date(2027, 4, 25, 12, 0, 0, 0, time.UTC),
	})
	check(a.RecordUsage("a", "metered", 12))
	a.Advance(90 * day)
	a.wantInvoices("03-10T12 1000+0+0 due 1000 open", "04-10T12 500+1000+0 due 1500 open",
		"04-25T12 0+1000+0 due 1000 open")
	a.wantPayments(0)
}

func TestCancelAtPeriodEndBillsTheLastUsageEvenWhenStripeIsLate(t *testing.T) {
	a := openBilling(t)
	a.SetBillingDelay(time.Hour)
	a.subscribe("a", stripesim.Subscription{Items: items{{Price: "ten"}, {Price: "metered"}}})
	end := start.AddDate(0, 1, 0)
	check(a.RecordUsage("a", "metered", 12))
	cancel := &updates{CancelAtPeriodEnd: stripe.Bool(true), Metadata: map[string]string{"moved": "yes"}}
	cancel.SetIdempotencyKey("move")
	equal(t, "cancel_at", must(a.api.Subscriptions.Update("a", cancel)).CancelAt, end.Unix())
	check(a.SetCancelAtPeriodEnd("a", false))
	equal(t, "replay", must(a.api.Subscriptions.Update("a", cancel)).CancelAtPeriodEnd, true)

	filter := &stripe.EventListParams{Type: stripe.String("customer.subscription.*")}
	events := a.api.Events.List(filter).EventList().Data
	equal(t, "events", len(events), 2)
	equal(t, "the customer's key", events[0].Request.IdempotencyKey, "")
	equal(t, "the request's key", events[1].Request.IdempotencyKey, "move")
	equal(t, "previous", fmt.Sprint(events[1].Data.PreviousAttributes),
		"map[cancel_at:<nil> cancel_at_period_end:false canceled_at:<nil> "+
			"cancellation_details:map[reason:<nil>] metadata:map[moved:<nil>]]")

	check(a.SetCancelAtPeriodEnd("a", true))
	a.SetClock(end.Add(time.Minute))
	equal(t, "status", must(a.api.Subscriptions.Get("a", nil)).Status, "active")
	a.Advance(time.Hour)
	ended := must(a.api.Subscriptions.Get("a", nil))
	equal(t, "end", fmt.Sprint(ended.Status, ended.EndedAt, ended.CanceledAt, ended.Metadata),
		fmt.Sprint("canceled", end.Unix(), start.Unix(), cancel.Metadata))
	a.wantInvoices("04-01T12 0+11100+0 due 11100 paid")
	refused(t, errorOf(a.upcoming("a")), http.StatusNotFound, "invoice_upcoming_none")
	undo := &updates{CancelAtPeriodEnd: stripe.Bool(false)}
	refused(t, errorOf(a.api.Subscriptions.Update("a", undo)), http.StatusBadRequest, "")
	events = a.api.Events.List(nil).EventList().Data
	equal(t, "kept", fmt.Sprintf("%d %s", len(events), events[0].Type), "1 customer.subscription.deleted")
}

func TestBillingReadsPageExpandAndPredateTheAfterHook(t *testing.T) {
	a := openBilling(t)
	check(a.SetCustomerDetails("cus_b", stripesim.CustomerDetails{
		Address: stripesim.Address{Country: "DE"}, TaxIDs: []stripesim.TaxID{{Type: "eu_vat", Value: "DE123456789"}},
	}))
	a.subscribe("a", stripesim.Subscription{Items: items{{Price: "ten"}}, Status: stripesim.SubscriptionCanceled})
	a.subscribe("b", stripesim.Subscription{
		Items: items{{Price: "graduated", Quantity: 30}, {Price: "ten", Coupon: "once"}}, CancelAtPeriodEnd: true,
		Start: start.Add(-day), AnchorDay: 31, PauseCollection: "void", PendingUpdate: true, TransferTo: "acct_other",
	})
	a.subscribe("c", stripesim.Subscription{Items: items{{Price: "ten"}}})
	params := &stripe.SubscriptionListParams{Expand: stripe.StringSlice([]string{
		"data.customer.tax_ids", "data.latest_invoice",
	})}
	params.Limit = stripe.Int64(1)
	var listed []*stripe.Subscription
	for all := a.api.Subscriptions.List(params); all.Next(); {
		listed = append(listed, all.Subscription())
	}
	equal(t, "listed", len(listed), 2)
	equal(t, "tax ID", listed[1].Customer.TaxIDs.Data[0].Value, "DE123456789")
	equal(t, "latest invoice", listed[0].LatestInvoice.AmountPaid, 1000)
	equal(t, "unexpanded tiers", len(listed[1].Items.Data[0].Price.Tiers), 0)
	withTiers := &stripe.PriceParams{Expand: stripe.StringSlice([]string{"tiers", "product", "currency_options"})}
	equal(t, "tiers", len(must(a.api.Prices.Get("graduated", withTiers)).Tiers), 5)

	refused(t, errorOf(a.upcoming("b")), http.StatusNotFound, "invoice_upcoming_none")
	lines := a.api.Invoices.UpcomingLines(&stripe.InvoiceUpcomingLinesParams{
		Subscription: stripe.String("b"), SubscriptionCancelAtPeriodEnd: stripe.Bool(false),
	})
	var amounts []int64
	for lines.Next() {
		amounts = append(amounts, lines.InvoiceLineItem().Amount)
	}
	equal(t, "lines", fmt.Sprint(amounts), "[2500 1000 2000 2000 1500 3000 1000 4000 1000 5000 1000]")

	a.SetAfter(func(r stripesim.Request) { check(a.CancelSubscription(r.Subscription)) })
	equal(t, "status read", must(a.api.Subscriptions.Get("c", nil)).Status, "active")
	state, _ := a.Subscription("c")
	equal(t, "status since", state.Status, stripesim.SubscriptionCanceled)
}
