package billing

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/internal/property"
)

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// desk is one account with an operator at it, a clock, and stand-ins for the ledger and for Stripe.
type desk struct {
	*Account
	t        tester
	now      time.Time
	rules    Rules
	stripe   *fakeStripe
	entries  []BalanceEntry
	requests int
	usage    []UsageEvent

	oneOffs       []money.Minor // that were entered
	creditsWaived money.Minor   // the one-off credits that waive --credit took back
	paidElsewhere bool          // another system has billed some days, at a price that the desk does not know
	refused       *desk         // as the last refused edit left it, before the ledger rolled that back
}

// newDesk has no guards. Nothing has run yet.
func newDesk(t tester, terms pricing.Terms) *desk {
	rules := DefaultRules()
	rules.MaxBacklog = math.MaxInt64
	rules.PriceJump = 1 << 40
	d := &desk{
		Account: &Account{Terms: terms},
		t:       t,
		now:     terms.Start.UTC().Add(13 * time.Hour),
		rules:   rules,
		stripe:  &fakeStripe{intents: map[string]*collect.Intent{}, bank: pays},
	}
	d.Account = d.load(ToEdit)
	return d
}

func monthly(amount money.Minor, start string) pricing.Terms {
	terms := pricing.DefaultTerms()
	terms.ID = "a"
	terms.Customer = "cus_a"
	terms.PaymentMethod = "pm_a"
	terms.Amount = amount
	terms.Currency = "usd"
	terms.Interval = calendar.Month
	terms.Start = property.Date(start)
	return terms
}

func (d *desk) today() calendar.Date { return d.dayOf(d.now) }

func (d *desk) major(amount money.Minor) *money.Major {
	return new(money.NewMajor(d.Currency.Decimal(amount)))
}

// load is the account as the ledger would read it: with nothing that an earlier pass did not store.
func (d *desk) load(purpose Purpose) *Account {
	a := d.Clone()
	a.Request = nil
	for _, inv := range a.Invoices {
		inv.sends = collect.Sends{}
		inv.admitted = false
	}
	budget := NewRunBudget(0)
	budget.amounts[a.Currency] = math.MaxInt64 / 2
	a.Begin(&Pass{Rules: d.rules, Purpose: purpose, AsOf: d.now, Namespace: "biller", RunBudget: budget})
	d.readMeters(a)
	return a
}

func (d *desk) commit(a *Account) {
	d.Account = a
	d.entries = slices.Concat(d.entries, a.BalanceEntries)
	d.paidElsewhere = d.paidElsewhere || a.NextBillingDate != 0
}

// apply makes an edit under a new request ID.
func (d *desk) apply(edit Edit) error {
	d.t.Helper()
	d.requests++
	a := d.load(ToEdit)
	_, err := a.Apply(edit, fmt.Sprint("request-", d.requests), d.now)
	values, _ := json.Marshal(edit)
	d.t.Logf("%s: %s %s: %v", d.now.Format(time.DateTime), edit.Command(), values, err)
	if err != nil {
		d.refused = new(*d)
		d.refused.commit(a)
		return err
	}
	d.noteOneOffs(edit)
	a.Advance(d.now)
	d.commit(a)
	return nil
}

func (d *desk) noteOneOffs(edit Edit) {
	switch e := edit.(type) {
	case Adjust:
		amount, _ := e.Amount.In(d.Currency)
		d.oneOffs = append(d.oneOffs, amount)
	case WaiveCredit:
		d.creditsWaived -= sumOf(filter(d.Waiting(), func(l *Line) bool { return isOneOff(l) && l.Amount < 0 }))
	}
}

func isOneOff(l *Line) bool { return l.Kind == pricing.OneOff }

func (d *desk) must(edits ...Edit) {
	d.t.Helper()
	for _, edit := range edits {
		if err := d.apply(edit); err != nil {
			d.t.Fatalf("%s: %v", edit.Command(), err)
		}
	}
}

// on moves the clock to the middle of a day.
func (d *desk) on(date string) *desk {
	d.now = property.Date(date).UTC().Add(13 * time.Hour)
	return d
}

// run is one pass ToCollect, to its end.
func (d *desk) run() {
	d.t.Helper()
	a := d.load(ToCollect)
	for range 10_000 {
		a.Advance(d.now)
		switch a.Step.Verb {
		case collect.Done:
			d.commit(a)
			return
		case collect.ListIntents:
			a.SawIntents(0, d.now)
		case collect.ReadCustomer:
			a.SawCustomer("pm_default", true)
		case collect.ReadIntent:
			a.SawIntent(*d.stripe.intents[a.Step.IntentID], d.now)
		default:
			a.Answered(d.stripe.answer(&a.Step.Request), d.now)
		}
	}
	d.t.Fatalf("the pass does not end")
}

// billed returns the lines that wait, or are on an invoice that was not given up.
func (d *desk) billed() []*Line {
	lines := d.Waiting()
	for _, inv := range d.Invoices {
		if isStanding(inv) {
			lines = append(lines, inv.Lines...)
		}
	}
	return lines
}

func isStanding(inv *Invoice) bool {
	givenUp := []collect.State{collect.Waived, collect.Voided, collect.Skipped}
	return !inv.Superseded && !slices.Contains(givenUp, inv.State)
}

// billedForPeriod is a period's price and all that corrects it.
func (d *desk) billedForPeriod(p *Period) money.Minor {
	return sumOf(filter(d.billed(), func(l *Line) bool { return l.PeriodStart == p.Start }))
}

// books is the account in a few lines, for a failure's message.
func (d *desk) books() string {
	text := fmt.Sprintf("\non %s, %s, with a balance of %d", d.today(), d.Status, d.Balance)
	for _, p := range d.Periods {
		text += fmt.Sprintf("\nperiod [%s, %s) %s, unbilled from %q", p.Start, p.End, p.Kind, p.UnbilledFrom)
	}
	for _, inv := range d.Invoices {
		text += fmt.Sprintf("\ninvoice %s %s %d%+d %s", inv.ID(), inv.State, inv.Total, inv.Balance, inv.Closing)
	}
	for _, l := range d.Lines {
		const format = "\nline %s %d [%s, %s) on %q, voided %t"
		text += fmt.Sprintf(format, l.Kind, l.Amount, l.From, l.To, l.InvoiceName, !l.VoidedAt.IsZero())
	}
	return text
}

// bank is how the customer's bank answers a confirm.
type bank string

const (
	pays         bank = "pays"
	debits       bank = "debits"
	declines     bank = "insufficient_funds"
	declinesHard bank = "lost_card"
)

// fakeStripe answers every request, and at once.
type fakeStripe struct {
	intents map[string]*collect.Intent
	bank    bank
	charges int
}

func (s *fakeStripe) answer(r *collect.Request) collect.Answer {
	if r.Verb == collect.Create {
		id := fmt.Sprint("pi_", len(s.intents))
		s.intents[id] = &collect.Intent{ID: id, Amount: r.Amount, Currency: r.Currency, Metadata: r.Metadata}
		return collect.Answer{Outcome: collect.OutcomePending, Intent: *s.intents[id]}
	}
	in := s.intents[r.IntentID]
	if in.TookMoney() || in.Status == collect.StatusCanceled {
		panic(fmt.Sprintf("a %s of an intent that is %s", r.Verb, in.Status))
	}
	if r.Verb == collect.Cancel {
		in.Status = collect.StatusCanceled
		return collect.Answer{Intent: *in}
	}
	s.charges++
	in.LatestCharge = fmt.Sprint("ch_", s.charges)
	in.Method = r.Method
	outcome := charge(in, s.bank)
	return collect.Answer{Outcome: outcome, Intent: *in}
}

func charge(in *collect.Intent, b bank) collect.Outcome {
	switch b {
	case pays:
		in.Status = collect.StatusSucceeded
		return collect.OutcomePaid
	case debits:
		in.Status = collect.StatusProcessing
		return collect.OutcomePending
	default:
		in.Status = "requires_payment_method"
		in.Decline = collect.Decline{Code: string(b), Method: in.Method}
		return collect.OutcomeDeclined
	}
}

// endDebits has the bank answer the debits that are under way as it would a card.
func (s *fakeStripe) endDebits() {
	for _, in := range s.intents {
		if in.Status == collect.StatusProcessing {
			charge(in, s.bank)
		}
	}
}

// took is the money that was paid, or is on its way.
func (s *fakeStripe) took() (sum money.Minor) {
	for _, in := range s.intents {
		if in.TookMoney() {
			sum += in.Amount
		}
	}
	return sum
}
