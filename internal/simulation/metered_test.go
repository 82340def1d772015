package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"biller/internal/billing"
	"biller/internal/pricing"
	"biller/job"
)

// These are the subscriptions that have items, a coupon and usage, and the edits that they get.

// habit is what a metered subscription does beside changing its items and its coupon.
type habit int

const (
	pauses habit = iota
	travels
	declines // its items and its coupon are left alone, since arrears can begin a period on any day
	leaves
	habits
)

type metered struct {
	*subscription
	habit      habit
	plans      []plan
	events     []*event
	fixed      map[boundary]*time.Location // those that a later change of zone has not moved
	canceledOn day                         // when cancel_at was set
	adjusted   int64

	usedUntil time.Time // the application has sent the events before it, but for late ones
	sent      mail      // since the backup
	unsent    mail      // what a restore lost, and the application has yet to send again
}

// subscribeMetered adds one whose kind follows from its number, so that each seed has them all.
func (s *simulation) subscribeMetered(d dice) {
	n := len(s.metered)
	t := terms{
		customer: fmt.Sprint("cus_plain_", d.Uint32()), method: d.goodCard(), status: "active", zone: pick(d, zones...),
		currency: pick(d, listedCurrencies...), amount: int64(d.between(900, 2000)), quantity: 1,
		interval: []string{"week", "week", "month", "week", "year"}[n%5], count: 1, start: s.today() + d.days(0, 5),
		discount: pick[int64](d, 0, 0, 12_50),
	}
	first := plan{seatPrice: price{"", models[n/2%4], t.interval, t.currency}, seats: int64(d.between(1, 6))}
	if n%6 < len(coupons) {
		first.coupon = coupons[n%6]
	}
	for i := range 2 {
		first.usage = append(first.usage, t.usagePrice(meters[(n+n/4+i)%4], models[(n/3+2*i)%4]))
	}
	m := &metered{
		subscription: &subscription{terms: t, first: t, id: fmt.Sprint("metered_", n+1), editedOn: t.start},
		habit:        habit(n) % habits, plans: []plan{first}, fixed: map[boundary]*time.Location{},
		usedUntil: s.Sim.Now(),
	}
	addition := t.forBiller(m.id)
	addition[0].Items = s.parseItems(first)
	addition[0].Coupon = first.coupon.id(t.currency)
	s.Must(s.add(addition))
	s.note(m.subscription, fmt.Sprintf("%+v", addition))
	s.metered = append(s.metered, m)
}

// usagePrice is monthly on a yearly plan.
func (t terms) usagePrice(meter, model string) price {
	return price{meter, model, strings.Replace(t.interval, "year", "month", 1), t.currency}
}

func (s *simulation) parseItems(p plan) pricing.Items {
	items, err := pricing.ParseItems(p.items())
	s.Must(err)
	return items
}

// editMetered makes at most one edit a day, and none on a cycle's first day. What such an edit comes to depends on
// whether a run came before it.
func (s *simulation) editMetered(shared dice, m *metered) {
	d := newDice(shared.Uint64(), 0)
	today := s.dayOf(m.subscription)
	first, _ := m.cycle(today)
	st := s.standingOf(m.subscription)
	switch n := d.IntN(100); {
	case m.frozen || st.Held || st.Corrects || m.cancelAt != 0 || today <= m.editedOn || today == first:
	case m.habit == declines:
		s.swapCard(d, m)
	case m.habit == leaves && today > m.start+day(*days/3) && n < 30:
		s.endMetered(m, today+d.days(1, 12))
	case m.habit == pauses && n < 30:
		s.pauseOrResume(m)
	case m.habit == travels && n < 40:
		s.travel(m, pick(d, zones...))
	case n >= 65:
		s.changePlan(d, m)
	}
}

// swapCard has a card fail for a while, and now and then for so long that a period is unpaid.
func (s *simulation) swapCard(d dice, m *metered) {
	switch isGood := strings.Contains(m.method, "visa"); {
	case isGood && d.percent(20):
		s.setPayer(m.subscription, m.customer, fmt.Sprint("pm_InsufficientFunds_", d.Uint32()))
	case !isGood && d.percent(25):
		s.setPayer(m.subscription, m.customer, d.goodCard())
	}
}

// nextPlan is a copy of the present one, from today.
func (s *simulation) nextPlan(m *metered) plan {
	p := m.plan()
	p.from = s.dayOf(m.subscription)
	p.usage = slices.Clone(p.usage)
	p.prorated = false
	return p
}

// adoptPlan has the model follow an edit, unless that was refused.
func (m *metered) adoptPlan(p plan, done *act) {
	if done != nil {
		m.plans = append(m.plans, p)
		m.editedOn = p.from
	}
}

func (s *simulation) pauseOrResume(m *metered) {
	p := s.nextPlan(m)
	p.paused = !p.paused
	c := command{edit: billing.Resume{}, again: billing.Resume{At: dateOf(p.from)}}
	if p.paused {
		c = command{edit: billing.Pause{}, again: billing.Pause{At: dateOf(p.from)}}
	}
	m.adoptPlan(p, s.command(m.subscription, c))
}

func (s *simulation) changePlan(d dice, m *metered) {
	p := s.nextPlan(m)
	var edit billing.Change
	switch n := d.IntN(10); {
	case n < 4:
		p.seats = int64(d.between(0, 14))
		edit.SetItem = new(p.seatPrice.id())
		edit.ItemQuantity = &p.seats
	case n < 5:
		p.coupon = pick(d, append([]coupon{{}}, coupons...)...)
		if s.backup != nil && p.coupon.periods+m.plan().coupon.periods > 0 {
			return // a period that is adopted before the edit is entered again counts for the old coupon
		}
		edit.Coupon = new(p.coupon.id(m.currency))
	case n < 8 || m.habit == travels:
		p.usage[d.IntN(len(p.usage))].model = pick(d, models...)
		edit.Items = new(s.parseItems(p))
	case len(p.usage) > 2:
		edit.RemoveItem = new(p.usage[0].id())
		p.usage = p.usage[1:]
	default:
		unpriced := where(meters, func(meter string) bool {
			_, found := p.priceOf(meter)
			return !found
		})
		p.usage = append(p.usage, m.usagePrice(pick(d, unpriced...), pick(d, models...)))
		edit.SetItem = new(p.usage[len(p.usage)-1].id())
	}
	p.prorated = d.percent(50)
	edit.Prorate = p.prorated
	edit.InvoiceNow = p.prorated && d.percent(30)
	again := edit
	again.At = on(p.from)
	if p.prorated || d.percent(50) {
		m.adoptPlan(p, s.command(m.subscription, command{edit: edit, again: again}))
		return
	}
	columns := fmt.Sprintf("items = '%s', coupon = nullif('%s', '')", s.parseItems(p), p.coupon.id(m.currency))
	m.adoptPlan(p, s.write(m.subscription, columns, again, nil))
}

// travel changes the zone, on a day that is no other edit's in any zone. The ledger tells which windows are past
// being moved by that, since that depends on which runs survived.
func (s *simulation) travel(m *metered, zone *time.Location) {
	today := s.dayOf(m.subscription)
	if s.backup != nil || today <= m.editedOn+2 {
		return
	}
	for _, found := range s.list(`SELECT meter || ' ' || unnest(ARRAY[window_start, window_end])
		FROM usage_windows WHERE account_id = $1`, m.id) {
		meter, date, _ := strings.Cut(found, " ")
		m.fix(boundary{meter, parseDay(date)})
	}
	for _, meter := range meters {
		m.fix(boundary{meter, m.start})
	}
	s.write(m.subscription, "timezone = '"+zone.String()+"'", nil, nil)
	m.zone = zone
	m.editedOn = today + 2
}

func (m *metered) fix(b boundary) {
	if m.fixed[b] == nil {
		m.fixed[b] = m.zone
	}
}

// endMetered sets cancel_at, unless that falls in a period which has begun, and which a ledger may yet have to open.
func (s *simulation) endMetered(m *metered, end day) {
	today := s.dayOf(m.subscription)
	first, _ := m.cycle(end - 1)
	const invoiced = `SELECT name FROM invoices WHERE account_id = $1 AND period_end >= $2`
	if first <= today && !m.plan().paused && (s.backup != nil || len(s.list(invoiced, m.id, end.String())) == 0) {
		return
	}
	if s.command(m.subscription, command{edit: billing.Cancel{At: on(end)}}) != nil {
		m.cancelAt = end
		m.canceledOn = today
	}
}

// windUpMetered ends each with a charge that is larger than any credit, as windUp does the others.
func (s *simulation) windUpMetered() {
	for _, m := range s.metered {
		s.endMeteredTomorrow(m)
		m.adjusted = 900_000
		s.adjust(m.subscription, m.adjusted, false)
	}
}

// endMeteredTomorrow may have to wait for a run to open the period that began within the grace for usage. One that
// was left running would have a window that the model counts, and that is not due.
func (s *simulation) endMeteredTomorrow(m *metered) {
	for tries := 0; m.cancelAt == 0; tries++ {
		if tries == 3 {
			s.T.Fatalf("%s could not be ended:\n%s", m.id, s.story(m.id))
		}
		if tries > 0 {
			s.Sim.Advance(s.job.Rules.UsageGrace)
			_ = s.cron(job.Scope{})
		}
		s.endMetered(m, s.dayOf(m.subscription)+1)
	}
}
