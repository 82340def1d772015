package acceptance

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

var moveSeeds = flag.Int("move-seeds", 1, "how many seeds the move from Stripe Billing is tried with")

// twins is a book that moves to biller under faults, beside a copy that stays at a Stripe which biller never sees.
// Customers do the same in both, so the copy says what each of them should pay.
type twins struct {
	*billertest.World
	control *stripesim.Sim
	// isSerial has a command under faults send one request at a time, so that the seed decides which meets each fault.
	isSerial bool

	mu     sync.Mutex // the simulator's hooks run side by side
	random *rand.Rand
	book   []stripesim.Subscription
	usage  []usageEvent
	backup string
}

type usageEvent struct {
	subscription string
	at           time.Time
}

// The operator works at noon, half a minute before most of the book renews. Metered subscriptions renew before any
// usage of the day, since biller's later windows end at midnight.
const (
	operatorsHour = 12 * time.Hour
	renewalHour   = operatorsHour + 30*time.Second
	meteredHour   = 6 * time.Hour
	usageADay     = 400
)

func TestSeededMoveFromStripePaysEachPeriodOnceAtStripesAmount(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*moveSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			tw := newTwins(t, seed)
			const faultyDays, days = 36, 36 + 92
			first := billertest.Start.Truncate(24 * time.Hour)
			for i := range days {
				today := first.AddDate(0, 0, i)
				tw.setClocks(today.Add(9 * time.Hour))
				tw.recordUsage()
				switch {
				case i < faultyDays:
					tw.liveThroughFaultyDay(today)
				case i == faultyDays:
					tw.takeOverTheRest()
				case (days-1-i)%7 == 0:
					tw.setClocks(today.Add(20 * time.Hour))
					tw.runAndImport()
				}
			}
			tw.judge()
		})
	}
}

func newTwins(t *testing.T, seed uint64) *twins {
	tw := &twins{
		World: billertest.New(t), control: stripesim.New(stripesim.Config{Start: billertest.Start}),
		random: rand.New(rand.NewPCG(seed, 16)), isSerial: seed%2 == 0,
	}
	tw.Env["BILLER_ATTEMPTS"] = "1" // a fault then reaches the command, and costs no wait
	applyText(tw.World, `seller: {name: Acme Inc, address: 1 Main St, postal_code: "10001", city: New York, country: US,
  currency: usd, email: billing@acme.example}`).WantCode(0)
	for i := range 48 {
		tw.book = append(tw.book, tw.anySubscription(i))
	}
	for _, sim := range tw.sims() {
		addStripeCatalog(tw.World, sim)
		tw.Must(sim.AddTaxRate(stripesim.TaxRate{ID: "txr_gb", Percentage: "20", Country: "GB"}))
		for _, s := range tw.book {
			if s.TaxRates != nil {
				tw.Must(sim.SetCustomerDetails(s.Customer, stripesim.CustomerDetails{Address: stripesim.Address{Country: "GB"}}))
			}
			tw.Must(sim.AddSubscription(s))
		}
	}
	tw.backup = tw.Backup()
	return tw
}

func (tw *twins) sims() []*stripesim.Sim { return []*stripesim.Sim{tw.Sim, tw.control} }

func (tw *twins) anySubscription(i int) stripesim.Subscription {
	start := time.Date(2027, time.January, 1+tw.random.IntN(59), 0, 0, 0, 0, time.UTC)
	s := stripesim.Subscription{ID: fmt.Sprintf("sub_%02d", i), Start: start.Add(renewalHour)}
	quantity := 1 + tw.random.Int64N(9)
	s.Items = items("price_pro", quantity)
	switch i % 12 {
	case 0:
		s.Items = items("price_week", quantity)
	case 1:
		s.Items = items("price_seats", quantity, "price_pro")
	case 2:
		s.Items = items("price_volume", quantity)
	case 3:
		s.Items = items("price_packs", 70*quantity)
	case 4:
		s.Items = items("price_pro", quantity, "price_calls")
		s.Start = start.Add(meteredHour)
	case 5:
		s.Coupon = "SPRING 20%"
	case 6:
		s.Coupon = []string{"fiver", "friend"}[tw.random.IntN(2)]
	case 7:
		s.TaxRates = []string{"txr_gb"}
	case 8:
		s.TrialEnd = s.Start.AddDate(0, 0, 70)
	case 9:
		s.Start = time.Date(2027, time.January, 1+tw.random.IntN(28), 0, 0, 0, 0, time.UTC).Add(renewalHour)
		s.CancelAt = s.Start.AddDate(0, 5, 0)
	case 10:
		s.SendInvoice = true
	default:
		s.Items = items("price_yen", quantity)
		s.Start = time.Date(2027, time.January, 31, 0, 0, 0, 0, time.UTC).Add(renewalHour)
	}
	return withDefaults(s)
}

func (tw *twins) setClocks(t time.Time) {
	for _, sim := range tw.sims() {
		sim.SetClock(t)
	}
}

func (tw *twins) liveThroughFaultyDay(today time.Time) {
	tw.anyCustomerActs()
	tw.setClocks(today.Add(operatorsHour))
	switch tw.random.IntN(9) {
	case 0, 1:
		tw.underFaults("import", "--from-stripe")
	case 2, 3, 4, 5:
		tw.underFaults("import", "--from-stripe", "--take-over")
	case 6:
		tw.underFaults("import", "--from-stripe", "--give-back", "--limit", "10")
	case 7:
		tw.backup = tw.Backup()
	default:
		tw.restore()
	}
	if today.Day() == 1 {
		tw.OK("import", "--from-stripe")
	}
	tw.setClocks(today.Add(20 * time.Hour))
	if tw.random.IntN(2) == 0 {
		tw.enterUsage()
		tw.OK("run")
	}
}

// runAndImport imports only when a hold asks for it, so that runs meet what was edited at Stripe.
func (tw *twins) runAndImport() {
	tw.enterUsage()
	tw.OK("run")
	if tw.Value(`SELECT count(*) FROM holds WHERE reason = 'stripe_changed'`) != "0" {
		tw.OK("import", "--from-stripe")
		tw.OK("run")
	}
}

// takeOverTheRest ends the faulty days. Customers go on acting at Stripe after it.
func (tw *twins) takeOverTheRest() {
	tw.OK("import", "--from-stripe")
	tw.OK("import", "--from-stripe", "--take-over")
	for range len(tw.book) / 3 {
		tw.anyCustomerActs()
	}
}

func (tw *twins) anyCustomerActs() {
	id := tw.book[tw.random.IntN(len(tw.book))].ID
	tw.customerActs(id, tw.ownStream())
}

// ownStream is for choices whose number can vary, which would otherwise shift all that come after them.
func (tw *twins) ownStream() *rand.Rand { return rand.New(rand.NewPCG(tw.random.Uint64(), 0)) }

// customerActs does something to a subscription that Stripe still has, a moment after whatever came before.
func (tw *twins) customerActs(id string, random *rand.Rand) {
	tw.setClocks(tw.Sim.Now().Add(2 * time.Second))
	i := slices.IndexFunc(tw.book, func(s stripesim.Subscription) bool { return s.ID == id })
	if state, _ := tw.Sim.Subscription(id); i < 0 || state.Status == stripesim.SubscriptionCanceled {
		return
	}
	act, item := random.IntN(8), &tw.book[i].Items[0]
	if act >= 5 {
		item.Quantity++
	}
	for _, sim := range tw.sims() {
		switch act {
		case 0, 1:
			tw.Must(sim.SetCancelAtPeriodEnd(id, true))
		case 2:
			tw.Must(sim.SetCancelAtPeriodEnd(id, false))
		case 3:
			tw.Must(sim.CancelSubscription(id))
		case 4:
			tw.Must(sim.SetSubscriptionMethod(id, "pm_other_"+id))
		default:
			tw.Must(sim.ChangeQuantity(id, item.Price, item.Quantity, false))
		}
	}
}

// underFaults runs a command while requests and replies are lost, customers act, periods end and the process is killed.
func (tw *twins) underFaults(args ...string) {
	p := tw.Command(args...)
	if tw.isSerial {
		p.Env = append(p.Env, "BILLER_CONCURRENCY=1")
	}
	random := tw.ownStream()
	faults := []stripesim.Fault{
		stripesim.LoseReply(), stripesim.DropRequest(), stripesim.Stored500Executed(), stripesim.BadGateway(),
	}
	killAt, requests, isOver := 5+random.IntN(250), 0, false
	tw.Sim.SetFault(func(r stripesim.Request) (fault stripesim.Fault) {
		tw.mu.Lock()
		defer tw.mu.Unlock()
		if requests++; requests == killAt {
			_ = p.Process.Kill() // it may have ended
		}
		if r.Subscription == "" || isOver {
			return fault
		}
		isTakeOver := r.Params.Get("cancel_at_period_end") == "true"
		switch chance := random.IntN(100); {
		case isTakeOver && chance < 6:
			tw.customerActs(r.Subscription, random)
		case isTakeOver && chance < 30:
			tw.setClocks(slices.MaxFunc([]time.Time{r.Time, r.Time.Truncate(time.Hour).Add(time.Minute)}, time.Time.Compare))
		case chance >= 90:
			fault = faults[random.IntN(len(faults))]
		}
		return fault
	})
	tw.mu.Lock()
	tw.Must(p.Start())
	tw.mu.Unlock()
	result := p.Wait()
	tw.mu.Lock()
	isOver = true // a request of a killed process may still arrive
	tw.mu.Unlock()
	tw.LapseLeases()
	tw.T.Log(tw.Sim.Now(), args, "exit", result.Code)
}

// restore follows the runbook.
func (tw *twins) restore() {
	tw.T.Log(tw.Sim.Now(), "restore")
	tw.Restore(tw.backup)
	tw.OK("halt", "--reason", "restore")
	tw.OK("import", "--from-stripe")
	tw.enterUsage()
	tw.Start("reconcile").Wait()
	tw.OK("resume", "--restored")
}

// recordUsage tells Stripe until it has ended a subscription. biller is told of all usage, before and after.
func (tw *twins) recordUsage() {
	for _, s := range tw.book {
		inControl, _ := tw.control.Subscription(s.ID)
		if s.Items[len(s.Items)-1].Price != "price_calls" || inControl.Status == stripesim.SubscriptionCanceled {
			continue
		}
		tw.Must(tw.control.RecordUsage(s.ID, "price_calls", usageADay))
		if state, _ := tw.Sim.Subscription(s.ID); state.Status != stripesim.SubscriptionCanceled {
			tw.Must(tw.Sim.RecordUsage(s.ID, "price_calls", usageADay))
		}
		tw.usage = append(tw.usage, usageEvent{s.ID, tw.Sim.Now().Truncate(time.Hour)})
	}
}

// enterUsage sends all events again, and minds no refusal: the ledger may not have the subscription yet.
func (tw *twins) enterUsage() {
	var subscriptions, times []string
	for _, e := range tw.usage {
		subscriptions = append(subscriptions, e.subscription)
		times = append(times, e.at.Format(time.RFC3339))
	}
	tw.Exec(`
		SELECT FROM string_to_array($1, ' ') s, string_to_array($2, ' ') t,
			record_usage(t, s, array_fill('price_calls'::text, ARRAY[cardinality(s)]),
				array_fill($3::numeric, ARRAY[cardinality(s)]), t::timestamptz[], '1 year')`,
		strings.Join(subscriptions, " "), strings.Join(times, " "), usageADay)
}

// judge compares, by subscription and day, what the two systems took with what Stripe alone would have.
func (tw *twins) judge() {
	billed := func(sim *stripesim.Sim) map[string]int64 {
		amounts := map[string]int64{}
		for _, inv := range sim.Invoices() {
			amounts[inv.Subscription+" "+inv.Created.Format(time.DateOnly)] += inv.Total
		}
		return amounts
	}
	want, got := billed(tw.control), billed(tw.Sim)
	byBiller := 0
	for _, p := range tw.Sim.Payments() {
		if p.Subscription() != "" {
			got[p.Subscription()+" "+p.Invoice()] += p.Amount
			byBiller++
		}
	}
	// Stripe sees nothing of an invoice that is paid by transfer.
	sent := tw.Value(`
		SELECT string_agg(concat_ws(' ', account_id, name, total_minor), ',') FROM invoices WHERE pay_by IS NOT NULL`)
	for invoice := range strings.SplitSeq(sent, ",") {
		var id, on string
		var total int64
		if _, err := fmt.Sscan(invoice, &id, &on, &total); err == nil {
			got[id+" "+on] += total
		}
	}
	all := slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got)))
	for _, key := range slices.Compact(slices.Sorted(slices.Values(all))) {
		if got[key] != want[key] {
			holds := tw.Value(`SELECT string_agg(detail, '; ') FROM holds WHERE account_id = $1`, key[:6])
			tw.T.Errorf("%s: %d was billed, where Stripe alone would have billed %d. %s", key, got[key], want[key], holds)
		}
	}
	if byBiller < len(tw.book) {
		tw.T.Errorf("biller took only %d payments, which proves little", byBiller)
	}
	tw.T.Logf("%d invoices agree, of which biller charged %d", len(want), byBiller)
}
