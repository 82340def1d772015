package simulation

import (
	"fmt"
	"strings"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/job"
)

// Traders are the subscriptions that have tax on top, credit notes, transfers and refunds. Their terms never change.

// manner is how a trader pays.
type manner int

const (
	byCard manner = iota
	byTransfer
	byFailingCard // it is declined now and then, and a part is paid by transfer
)

type trader struct {
	*subscription
	class  taxClass
	manner manner
	onTop  bool

	transferred int64
	forgiven    int64            // by credit notes, and by refunds that pay out no credit
	taken       map[string]int64 // of each invoice, by credit notes, refunds and transfers against a card
	adjusted    int64
	unentered   []func() error // what a restore lost, and that waits for its invoice to be issued again
}

func (s *simulation) subscribeTraders(d dice) {
	for n, t := range []*trader{
		{class: atHome, manner: byCard, onTop: true},
		{class: atHome, manner: byCard},
		{class: reverseCharged, manner: byCard, onTop: true},
		{class: atHome, manner: byTransfer, onTop: true},
		{class: exempt, manner: byTransfer, onTop: true},
		{class: atHome, manner: byFailingCard, onTop: true},
		{class: abroad, manner: byFailingCard, onTop: true},
	} {
		first := terms{
			customer: fmt.Sprint("cus_plain_", d.Uint32()), method: d.goodCard(), status: "active",
			zone: pick(d, zones...), currency: pick(d, currencies[:5]...), amount: int64(d.between(4000, 9000)),
			quantity: 1, interval: "week", count: 1, start: s.today() + d.days(0, 6),
		}
		t.subscription = &subscription{terms: first, first: first, id: fmt.Sprint("trader_", n+1, "_", t.class.name)}
		t.taken = map[string]int64{}
		s.Exec(`INSERT INTO customers (id, name, country, tax_id, tax_exempt) VALUES ($1, $2, $3, nullif($4, ''), $5)`,
			t.customer, t.id, t.class.country, t.class.taxID, t.class.exempt)
		addition := first.forBiller(t.id)
		addition[0].TaxIncluded = !t.onTop
		if t.manner == byTransfer {
			addition[0].CollectBy = pricing.ByTransfer
		}
		s.Must(s.add(addition))
		s.note(t.subscription, fmt.Sprintf("%+v", addition))
		s.traders = append(s.traders, t)
	}
}

// tradingHours is all that happens to the traders between two runs.
func (s *simulation) tradingHours() {
	s.catchUpTraders()
	for _, t := range s.traders {
		d := newDice(s.trading.Uint64(), 0)
		if len(t.unentered) == 0 {
			s.trade(d, t)
		}
	}
	s.refundingHours(newDice(s.trading.Uint64(), 0))
	s.release(s.list(held + ` AND id LIKE 'trader%'`))
}

func (s *simulation) trade(d dice, t *trader) {
	if recent := s.invoicesOf(t, "true"); len(recent) > 0 && d.percent(12) {
		s.credit(t, pick(d, recent[max(0, len(recent)-2):]...), t.smallPart(d))
	}
	switch t.manner {
	case byCard:
	case byTransfer:
		if open := s.invoicesOf(t, "closed_at IS NULL"); len(open) > 0 && d.percent(60) {
			due := s.amountDue(t, open[0])
			s.transfer(t, open[0], pick(d, due, due, 1+due/2, 1+due/3, due+t.smallPart(d)))
			s.tally["transfers in parts"] += oneIf(s.amountDue(t, open[0]) > 0)
		}
	case byFailingCard:
		s.failOrMendCard(d, t)
	}
}

// failOrMendCard has a card declined until a part of the debt has come by transfer, and now and then for longer.
func (s *simulation) failOrMendCard(d dice, t *trader) {
	declined := s.invoicesOf(t, "state IN ('dunning', 'unpaid')")
	if len(declined) == 0 {
		if strings.Contains(t.method, "visa") && d.percent(30) {
			s.setPayer(t.subscription, t.customer, fmt.Sprint("pm_InsufficientFunds_", d.Uint32()))
		}
		return
	}
	if part := t.smallPart(d); t.take(declined[0], part) {
		s.transfer(t, declined[0], part)
		s.tally["transfers against a declined card"]++
	}
	if d.percent(70) {
		s.setPayer(t.subscription, t.customer, d.goodCard())
	}
}

// smallPart is so small that the credit which such parts leave never pays for a whole period.
func (t *trader) smallPart(d dice) int64 { return 1 + d.Int64N(t.amount/10) }

// take reports whether an invoice has room for an amount, so that no command has a reason to refuse it.
func (t *trader) take(invoice string, amount int64) bool {
	end, price := t.period(parseDay(invoice))
	if end-parseDay(invoice) < 7 || t.taken[invoice]+amount > price/2 {
		return false
	}
	t.taken[invoice] += amount
	return true
}

func (s *simulation) invoicesOf(t *trader, condition string) []string {
	return s.list(`SELECT name FROM invoices WHERE account_id = $1 AND NOT superseded AND `+condition, t.id)
}

// amountDue is what a customer reads off an invoice. The model judges the sum of what they then pay.
func (s *simulation) amountDue(t *trader, invoice string) (due int64) {
	s.Must(s.DB.QueryRow(`SELECT coalesce(sum(amount_minor), 0) FROM invoices
		WHERE account_id = $1 AND name = $2 AND closed_at IS NULL`, t.id, invoice).Scan(&due))
	return due
}

func (t *trader) typed(amount int64) money.Major { return money.NewMajor(t.currency.major(amount)) }

func (s *simulation) credit(t *trader, invoice string, amount int64) bool {
	if !t.take(invoice, amount) {
		return false
	}
	s.tally["credits of an owed invoice"] += oneIf(s.amountDue(t, invoice) > 0)
	s.enter(t, billing.Credit{Target: billing.Target{Invoice: invoice}, Amount: new(t.typed(amount))})
	t.forgiven += amount
	return true
}

func (s *simulation) transfer(t *trader, invoice string, amount int64) {
	target := billing.Target{Invoice: invoice}
	s.enter(t, billing.Pay{Target: target, Amount: t.typed(amount), On: dateOf(s.today()), Reference: "statement"})
	t.transferred += amount
}

// enter runs a command that must not be refused. After a restore it may have to wait for its invoice.
func (s *simulation) enter(t *trader, edit billing.Edit) {
	done := s.command(t.subscription, command{edit: edit})
	if done == nil {
		s.T.Errorf("%s: %s %+v was refused:\n%s", t.id, edit.Command(), edit, s.story(t.id))
		return
	}
	done.repeat = nil
	again := done.again
	done.again = func() error {
		s.tally[edit.Command()+" entered again"]++
		t.unentered = append(t.unentered, func() error { return s.enterLate(done, again) })
		t.enterWhatWaits()
		return nil
	}
}

// enterLate notes a command that went in after the next backup, since that one's restore loses it too.
func (s *simulation) enterLate(first *act, again func() error) error {
	err := again()
	if err == nil && s.backup != nil {
		s.acts = append(s.acts, &act{sub: first.sub, at: s.now(), text: "late: " + first.text, again: first.again})
	}
	return err
}

func (t *trader) enterWhatWaits() {
	for len(t.unentered) > 0 && t.unentered[0]() == nil {
		t.unentered = t.unentered[1:]
	}
}

func (s *simulation) catchUpTraders() {
	for _, t := range s.traders {
		t.enterWhatWaits()
	}
}

// healTraders has everyone pay what they are asked for.
func (s *simulation) healTraders() {
	s.catchUpTraders()
	for _, t := range s.traders {
		if !strings.Contains(t.method, "visa") {
			s.setPayer(t.subscription, t.customer, s.trading.goodCard())
		}
		if t.manner == byTransfer {
			for _, invoice := range s.invoicesOf(t, "closed_at IS NULL") {
				s.transfer(t, invoice, s.amountDue(t, invoice))
			}
		}
	}
}

// windUpTraders gives each a charge that is larger than any credit.
func (s *simulation) windUpTraders() {
	for _, t := range s.traders {
		t.adjusted = 50_000
		edit := billing.Adjust{Amount: t.typed(t.adjusted), InvoiceNow: true}
		_, _, err := s.operate(job.Operation{Accounts: []string{t.id}, Edit: edit, RequestID: s.newRequestID()})
		s.Must(err)
	}
}
