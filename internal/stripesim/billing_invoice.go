package stripesim

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
)

type invoice struct {
	header
	sub    *subscription
	name   string // empty for an upcoming one
	reason string
	status string
	lines  []*line
	intent *intent

	opening                bool  // it came with the subscription
	periodStart, periodEnd int64 // the period that has ended, as Stripe shows it
	nextEnd                int64 // the end of the period that it begins, if it begins one

	discount                       *discount // the subscription's or the customer's
	exempt                         string    // why no tax is due
	subtotal, total, due           int64
	startingBalance, endingBalance int64
}

type line struct {
	header
	invoice          *invoice
	item             item // zero for an invoice item that is no proration
	purpose          purpose
	quantity, amount int64
	start, end       int64

	invoiceItem, proration, discountable bool

	discounts []discountAmount
	taxes     []taxAmount
	total     int64 // after discounts and with tax
}

// purpose is what a line charges for.
type purpose int

const (
	forPendingItem purpose = iota
	forNextPeriod
	forUsage
)

type discountAmount struct {
	discount *discount
	amount   int64
}

type taxAmount struct {
	rate            *taxRate
	amount, taxable int64
	exempt          string
}

// upcoming is the invoice that the end of the period will bring, or nil. It changes nothing, so sub may be a copy
// with a change to preview, and prorations what that change would add.
func (s *Sim) upcoming(sub *subscription, prorations []line) *invoice {
	if !sub.renews() || s.trialStop(sub) != "" {
		return nil
	}
	inv := sub.newInvoice("subscription_cycle", sub.periodEnd)
	inv.periodStart = sub.periodStart
	if !sub.endsWithPeriod() {
		inv.nextEnd = sub.endOfPeriod(sub.periodEnd)
	}
	lines := slices.Concat(prorations, sub.pendingLines())
	for _, it := range sub.items {
		if it.price.Metered {
			lines = append(lines, sub.linesFor(it, forUsage, sub.used(it), sub.periodStart, sub.periodEnd)...)
		} else if inv.nextEnd != 0 {
			lines = append(lines, sub.linesInAdvance(it, sub.periodEnd, inv.nextEnd)...)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	inv.addUp(lines)
	s.applyBalance(inv)
	return inv
}

func (sub *subscription) newInvoice(reason string, at int64) *invoice {
	return &invoice{
		header: header{created: at}, sub: sub, reason: reason, status: "draft", periodStart: at, periodEnd: at,
		discount: sub.discountAt(at),
		exempt:   map[string]string{"exempt": "customer_exempt", "reverse": "reverse_charge"}[sub.payer.TaxExempt],
	}
}

func (sub *subscription) discountAt(at int64) *discount {
	return cmp.Or(sub.discount.unexpired(at), sub.payer.discount.unexpired(at))
}

// used aggregates an item's usage in the present period.
func (sub *subscription) used(it item) int64 {
	var used int64
	how := it.price.AggregateUsage
	for _, r := range sub.usage {
		switch {
		case r.item != it.name, r.at >= sub.periodEnd, r.at < sub.periodStart && how != "last_ever":
		case how == "max":
			used = max(used, r.quantity)
		case how == "last_ever", how == "last_during_period":
			used = r.quantity
		default:
			used += r.quantity
		}
	}
	return used
}

// linesFor charges a quantity in full, or nothing in a trial. Each line is rounded by itself.
func (sub *subscription) linesFor(it item, why purpose, quantity, start, end int64) []line {
	parts := []part{{quantity, new(big.Rat)}}
	if start >= sub.trialEnd {
		parts = it.price.parts(quantity, sub.currency)
	}
	lines := make([]line, len(parts))
	for i, p := range parts {
		lines[i] = line{
			item: it, purpose: why, discountable: true,
			quantity: p.quantity, amount: round(p.amount), start: start, end: end,
		}
	}
	return lines
}

// linesInAdvance prorates a period that is less than a cycle.
func (sub *subscription) linesInAdvance(it item, start, end int64) []line {
	cycleStart, cycleEnd := sub.cycleAround(start)
	if start < sub.trialEnd || (start == cycleStart && end == cycleEnd) {
		return sub.linesFor(it, forNextPeriod, it.quantity, start, end)
	}
	lines := sub.prorate(it, start, end)
	for i := range lines {
		lines[i].purpose = forNextPeriod
	}
	return lines
}

// prorate charges an item by the second, or credits it if from is after to. A proration takes no discount on its
// invoice, so a percentage is taken off here.
func (sub *subscription) prorate(it item, from, to int64) []line {
	start := min(from, to)
	if from == to || it.price.Metered || start < sub.trialEnd {
		return nil
	}
	amount := new(big.Rat)
	for _, p := range it.price.parts(it.quantity, sub.currency) {
		amount.Add(amount, p.amount)
	}
	for _, d := range []*discount{it.discount.unexpired(start), sub.discountAt(start)} {
		if d != nil && d.coupon.covers(it.price) {
			amount.Sub(amount, new(big.Rat).Mul(amount, percent(d.coupon.PercentOff)))
		}
	}
	cycleStart, cycleEnd := sub.cycleAround(start)
	amount.Mul(amount, big.NewRat(to-from, cycleEnd-cycleStart))
	return []line{{
		item: it, invoiceItem: true, proration: true,
		quantity: it.quantity, amount: round(amount), start: start, end: max(from, to),
	}}
}

func (c *Coupon) covers(p *Price) bool {
	return len(c.AppliesTo) == 0 || (p != nil && slices.Contains(c.AppliesTo, p.Product))
}

// addUp gives the invoice its lines, and applies the items' discounts, then its own, then tax.
func (inv *invoice) addUp(lines []line) {
	for i := range lines {
		l := &lines[i]
		l.row = uint32(len(lines) - i) // a list shows the highest row first
		l.invoice = inv
		l.total = l.amount
		inv.lines = append(inv.lines, l)
	}
	for _, it := range inv.sub.items {
		inv.applyDiscount(it.discount.unexpired(inv.created), func(l *line) bool { return l.item.name == it.name })
	}
	inv.subtotal = sumOf(inv.lines, func(l *line) int64 { return l.total })
	inv.applyDiscount(inv.discount, func(*line) bool { return true })
	for _, l := range inv.lines {
		l.applyTax()
		inv.total += l.total
	}
}

// applyDiscount takes a percentage off each line, or spreads an amount over the lines in proportion.
func (inv *invoice) applyDiscount(d *discount, within func(*line) bool) {
	if d == nil || (d.coupon.AmountOff > 0 && d.coupon.Currency != inv.sub.currency) {
		return
	}
	if inv.opening && (d.start > inv.created || d.unspent() == nil) {
		return
	}
	lines := slices.DeleteFunc(slices.Clone(inv.lines), func(l *line) bool {
		return !l.discountable || !within(l) || !d.coupon.covers(l.item.price)
	})
	rest := sumOf(lines, func(l *line) int64 { return l.total })
	toSpread := min(d.coupon.AmountOff, rest)
	for _, l := range lines {
		off := round(times(percent(d.coupon.PercentOff), l.total))
		if toSpread > 0 {
			off = round(times(big.NewRat(l.total, rest), toSpread))
			toSpread -= off
			rest -= l.total
		}
		l.discounts = append(l.discounts, discountAmount{d, off})
		l.total -= off
	}
}

func (l *line) rates() []*taxRate {
	if len(l.item.rates) > 0 {
		return l.item.rates
	}
	return l.invoice.sub.rates
}

// applyTax takes the inclusive taxes out of the line, and charges the exclusive ones on what remains. A customer who
// is exempt pays only what remains.
func (l *line) applyTax() {
	gross := big.NewRat(1, 1)
	for _, r := range l.rates() {
		if r.Inclusive {
			gross.Add(gross, percent(r.Percentage))
		}
	}
	included := func(r *taxRate) int64 { return round(times(new(big.Rat).Quo(percent(r.Percentage), gross), l.total)) }
	net := l.total
	for _, r := range l.rates() {
		if r.Inclusive {
			net -= included(r)
		}
	}
	for _, r := range l.rates() {
		tax := taxAmount{rate: r, taxable: net, exempt: l.invoice.exempt}
		switch {
		case tax.exempt != "":
			tax.taxable = 0
		case r.Inclusive:
			tax.amount = included(r)
		default:
			tax.amount = round(times(percent(r.Percentage), net))
		}
		l.taxes = append(l.taxes, tax)
	}
	l.total = net + l.tax()
}

func (l *line) tax() int64 { return sumOf(l.taxes, func(t taxAmount) int64 { return t.amount }) }

func sumOf[T any](all []T, amount func(T) int64) (sum int64) {
	for _, o := range all {
		sum += amount(o)
	}
	return sum
}

// applyBalance settles what is due. What cannot be charged, such as less than the minimum, stays on the balance.
func (s *Sim) applyBalance(inv *invoice) {
	currency := inv.sub.currency
	inv.startingBalance = inv.sub.payer.Balance
	owed := inv.total + inv.startingBalance
	step := cmp.Or(steps[currency], 1)
	inv.due = round(big.NewRat(owed, step)) * step
	if t := s.settlement(currency); t.convert(inv.due) < t.Minimum {
		inv.due = 0
	}
	inv.endingBalance = owed - inv.due
}

// issue finalizes an invoice, which uses up the pending items, the balance and any coupon for one invoice.
func (s *Sim) issue(sub *subscription, inv *invoice) {
	s.file(inv)
	p := sub.payer
	p.pending = slices.DeleteFunc(p.pending, func(item pendingItem) bool { return item.goesWith(sub) })
	if inv.discount == p.discount {
		p.discount = p.discount.unspent()
	}
	sub.discount = sub.discount.unspent()
	sub.items = slices.Clone(sub.items)
	for i, it := range sub.items {
		sub.items[i].discount = it.discount.unspent()
	}
	switch pause := sub.terms.PauseCollection; {
	case pause == "void":
		inv.status = "void"
	case pause == "mark_uncollectible":
		inv.status = "uncollectible"
	case pause == "" && sub.status != SubscriptionUnpaid && !sub.terms.KeepsDrafts:
		inv.status = "open"
		p.Balance = inv.endingBalance
	}
}

// file names an invoice after its subscription, so that two simulators agree on the name.
func (s *Sim) file(inv *invoice) {
	sub := inv.sub
	inv.header = s.billing.invoices.next(inv.created)
	inv.name = fmt.Sprintf("in_%s_%d", strings.TrimPrefix(sub.id(), "sub_"), len(sub.invoices.oldestFirst()))
	s.billing.invoices.add(inv)
	sub.invoices.insert(inv)
	sub.latest = inv
}

func (s *Sim) addOpeningInvoice(sub *subscription) {
	inv := sub.newInvoice("subscription_cycle", sub.periodStart)
	if sub.periodStart == sub.created {
		inv.reason = "subscription_create"
	}
	inv.opening = true
	var lines []line
	for _, it := range sub.items {
		if !it.price.Metered {
			lines = append(lines, sub.linesInAdvance(it, sub.periodStart, sub.periodEnd)...)
		}
	}
	inv.addUp(lines)
	inv.due = inv.total
	switch sub.status {
	case SubscriptionPastDue, SubscriptionUnpaid, SubscriptionIncomplete:
		inv.status = "open"
	case SubscriptionExpired:
		inv.status = "void"
	default:
		inv.status = "paid"
	}
	s.file(inv)
}

// invoicePendingItems issues an invoice for them at once.
func (s *Sim) invoicePendingItems(sub *subscription) *invoice {
	inv := sub.newInvoice("subscription_update", s.now.Unix())
	inv.addUp(sub.pendingLines())
	s.applyBalance(inv)
	s.issue(sub, inv)
	return inv
}
