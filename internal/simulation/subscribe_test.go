package simulation

import (
	"fmt"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/job"
)

// subscribe adds a subscription of any kind.
func (s *simulation) subscribe(d dice) {
	t := d.terms(s.today())
	if len(s.ids)%8 == 0 {
		// These keep the bank supplied with debits to return.
		t.method = fmt.Sprint("pm_usBankAccount_", d.Uint32())
		t.interval, t.count = "week", 1
	}
	if len(s.ids)%16 == 1 {
		// These pay under a mandate often enough for a restore to lose some of their payments.
		t.method = d.mandatedMethod()
		t.interval, t.count = "week", 1
	}
	s.enrol(d, t)
}

// enrol adds a subscription, in SQL or by a command.
func (s *simulation) enrol(d dice, t terms) *subscription {
	s.signMandate(t.method)
	sub := &subscription{terms: t, first: t, id: fmt.Sprint("sub_", len(s.ids)+1)}
	add := func() error { return s.insert(sub.id, t) }
	if d.percent(50) {
		add = func() error { return s.add(t.forBiller(sub.id)) }
	}
	s.Must(add())
	s.ids = append(s.ids, sub.id)
	s.subscriptions[sub.id] = sub
	if s.backup != nil {
		s.backup.additions = append(s.backup.additions, add)
	}
	return sub
}

func (s *simulation) insert(id string, t terms) error {
	return s.TryExec(`
		INSERT INTO subscriptions (id, customer, payment_method, timezone, currency, amount, quantity,
			discount_percent, "interval", interval_count, start, trial_end, next_billing_date, anchor, discount_until,
			mandate)
		VALUES ($1, $2, $3, $4, $5, $6, $7, trim_scale(nullif($8::numeric, 0) / 100), $9, $10, $11,
			nullif($12, '')::date, nullif($13, '')::date, nullif($14, '')::date, nullif($15, '')::date,
			nullif($16, ''))`,
		id, t.customer, t.method, t.zone.String(), t.currency.code, t.currency.major(t.amount), t.quantity, t.discount,
		t.interval, t.count, t.start.String(), t.trialEnd.String(), t.paidUntil.String(), t.anchor.String(),
		t.discountUntil.String(), mandateOf(t.method))
}

func (s *simulation) add(terms []pricing.Terms) error {
	addition := job.Addition{Terms: terms, RequestID: "add", BillPast: true}
	_, err := s.operator.Add(s.T.Context(), addition)
	return err
}

func (t terms) forBiller(id string) []pricing.Terms {
	return []pricing.Terms{{
		ID: id, Customer: t.customer, PaymentMethod: t.method, Status: pricing.Active, Timezone: t.zone.String(),
		Currency: money.Currency(t.currency.code), Amount: money.Minor(t.amount), Quantity: t.quantity,
		Interval: calendar.Interval(t.interval), IntervalCount: t.count, Anchor: dateOf(t.anchor),
		Start: dateOf(t.start), TrialEnd: dateOf(t.trialEnd), NextBillingDate: dateOf(t.paidUntil),
		Discount: pricing.Percent(t.discount), DiscountUntil: dateOf(t.discountUntil), Mandate: mandateOf(t.method),
		TaxIncluded: true, CollectBy: pricing.Automatic,
	}}
}
