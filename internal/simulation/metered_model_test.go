package simulation

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
)

// This is the model of the subscriptions that have items, a coupon and usage. It does not say which invoice takes
// what, only what all of them come to. Like the other, it knows nothing of restores.

// plan is what a metered subscription is billed by from a day on.
type plan struct {
	from      day
	seatPrice price
	seats     int64
	usage     []price
	coupon    coupon
	paused    bool
	prorated  bool // the change to it was
}

func (p plan) items() string {
	items := []string{fmt.Sprint(p.seatPrice.id(), ":", p.seats)}
	for _, metered := range p.usage {
		items = append(items, metered.id())
	}
	slices.Sort(items)
	return strings.Join(items, " ")
}

func (p plan) priceOf(meter string) (price, bool) {
	i := slices.IndexFunc(p.usage, func(metered price) bool { return metered.meter == meter })
	if i < 0 {
		return price{}, false
	}
	return p.usage[i], true
}

// event is one that biller has acknowledged.
type event struct {
	id, meter string
	tenths    int64
	at        time.Time
	voided    bool
}

// boundary is where a meter's windows begin or end.
type boundary struct {
	meter string
	on    day
}

type window struct {
	price      price
	start, end day
	span
}

func (m *metered) plan() plan { return m.plans[len(m.plans)-1] }

func (m *metered) planOn(d day) plan {
	known := where(m.plans, func(p plan) bool { return p.from <= d })
	return known[len(known)-1]
}

// periodStarts lists the first days of the periods that are billed, up to a day.
func (m *metered) periodStarts(until day) (starts []day) {
	for d := m.start; d <= until && !m.ended(d); d++ {
		if !m.planOn(d).paused {
			starts = append(starts, d)
			_, end := m.cycle(d)
			d = end - 1
		}
	}
	return starts
}

// instantOf is in the zone that the subscription had when a window was first billed up to that day, or from it.
func (m *metered) instantOf(b boundary) time.Time {
	if zone := m.fixed[b]; zone != nil {
		return b.on.begins(zone)
	}
	return b.on.begins(m.zone)
}

// windows lists those of the period from start.
func (m *metered) windows(start day) (windows []window) {
	end, _ := m.period(start)
	for _, meter := range meters {
		for d := start; d < end; {
			p, found := m.planOn(d).priceOf(meter)
			if !found {
				d++
				continue
			}
			w := window{price: p, start: d, end: m.windowEnd(p, d, end)}
			w.span = span{m.instantOf(boundary{meter, w.start}), m.instantOf(boundary{meter, w.end})}
			windows = append(windows, w)
			d = w.end
		}
	}
	return windows
}

func (m *metered) windowEnd(p price, start, periodEnd day) day {
	calendar := m.terms
	calendar.interval = p.interval
	_, end := calendar.cycle(start)
	end = min(end, periodEnd)
	for _, later := range m.plans {
		if later.prorated && start < later.from && !slices.Contains(later.usage, p) {
			end = min(end, later.from)
		}
	}
	return end
}

func (m *metered) eventsIn(w window) []*event {
	return where(m.events, func(e *event) bool { return e.meter == w.price.meter && w.holds(e.at) })
}

func aggregate(how string, events []*event) (tenths int64) {
	var latest time.Time
	for _, e := range events {
		switch {
		case how == "sum":
			tenths += e.tenths
		case how == "count":
			tenths += 10
		case how == "max" || e.at.Equal(latest):
			tenths = max(tenths, e.tenths)
		case e.at.After(latest):
			tenths = e.tenths
			latest = e.at
		}
	}
	return tenths
}

// debt is what some days come to, and the most that they can have come to before a void, a credit or a late event.
type debt struct {
	total, most int64
	text        []string
}

// debtOf adds up the periods that begin on some days, and counts what they have.
func (m *metered) debtOf(starts []day, met tally) (d debt) {
	used := map[coupon]int{}
	usable := func(c coupon) coupon {
		if c.periods != 0 && used[c] >= c.periods {
			met["coupons used up"]++
			return coupon{}
		}
		return c
	}
	for _, start := range starts {
		end := m.pricedUntil(start)
		c := usable(m.planOn(start).coupon)
		base := m.base(m.planOn(start), start, end)
		own := m.net(base, c)
		usage := m.usageOf(start, met)
		withUsage := m.net(base+usage.total, c)
		most := m.net(base+usage.most, c)
		if left, isProrated := m.couponLeft(start, end, c); isProrated {
			rest := m.discounted(base+usage.total, 0) - m.discounted(base, 0)
			withUsage = own + max(0, rest-left)
			most = own + m.discounted(base+usage.most, 0) - m.discounted(base, 0)
			met["amount coupons shared with a proration"]++
		}
		d.total += withUsage
		d.most += most
		// A coupon for a number of periods begins with the next one. Until then the period keeps its own.
		prorations := m.prorations(start, end, own, func(given coupon) coupon {
			if usable(given).periods != 0 {
				return c
			}
			return usable(given)
		})
		for _, l := range prorations {
			d.total += l.amount
			d.most += max(0, l.amount)
			met["prorations of items"]++
		}
		used[c]++

		const text = "%s to %s: %d, net %d, with usage %d, prorations %d, coupon %v"
		d.text = append(d.text, fmt.Sprintf(text, start, end, base, own, withUsage, sum(prorations), c))
		d.text = append(d.text, usage.text...)
		met["metered periods"]++
		met["percent coupons on usage"] += oneIf(c.percent != 0 && usage.total > 0)
		met["amount coupons that reached usage"] += oneIf(c.amount != 0 && own == 0 && usage.total > 0)
		met["short periods with items"] += oneIf(base != m.wholeBase(m.planOn(start)))
	}
	return d
}

// couponLeft is what the days of the period [start, end) leave of a coupon's amount. Each takes its fee, up to an even
// share. A proration counts if it came before the end of the period's last window.
func (m *metered) couponLeft(start, end day, c coupon) (left int64, isProrated bool) {
	lastEnd := start
	for _, w := range m.windows(start) {
		lastEnd = max(lastEnd, w.end)
	}
	daily := big.NewRat(m.discounted(m.base(m.planOn(start), start, end), 0), int64(end-start))
	even, taken := big.NewRat(c.amount, int64(end-start)), new(big.Rat)
	for d := start; d < end; d++ {
		p := m.planOn(d)
		if p.prorated && p.from == d && d < lastEnd && m.wholeBase(p) != m.wholeBase(m.planOn(d-1)) {
			daily = m.dailyPrice(p, coupon{}, start, end)
			isProrated = c.amount != 0
		}
		taken.Add(taken, slices.MinFunc([]*big.Rat{daily, even}, (*big.Rat).Cmp))
	}
	return c.amount - m.currency.round(taken), isProrated
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// pricedUntil is the end of a period. One that had begun when cancel_at was set stays whole.
func (m *metered) pricedUntil(start day) day {
	end, _ := m.period(start)
	if start <= m.canceledOn {
		_, end = m.cycle(start)
	}
	return end
}

func (m *metered) base(p plan, start, end day) int64 {
	from, to := m.cycle(start)
	own := m.currency.share(m.amount, int64(end-start), int64(to-from))
	return own + p.seatPrice.cost(10*p.seats, end-start, to-from)
}

func (m *metered) wholeBase(p plan) int64 { return m.amount + p.seatPrice.cost(10*p.seats, 1, 1) }

// net takes the discount off, and the coupon off the rest.
func (m *metered) net(charges int64, c coupon) int64 {
	rest := m.discounted(charges, 0)
	return rest - min(rest, c.amount) - m.currency.share(rest, c.percent, 100_00)
}

func (m *metered) usageOf(start day, met tally) (d debt) {
	for _, w := range m.windows(start) {
		all := m.eventsIn(w)
		standing := where(all, func(e *event) bool { return !e.voided })
		quantity := aggregate(w.price.meter, standing)
		cost := w.price.cost(quantity, 1, 1)
		d.total += cost
		d.most += w.price.mostUpTo(aggregate(strings.Replace(w.price.meter, "last", "max", 1), all))
		const text = "  %s from %s to %s: %d tenths in %d events, %d"
		d.text = append(d.text, fmt.Sprintf(text, w.price.id(), w.start, w.end, quantity, len(standing), cost))

		met["events paid for"] += len(standing)
		met["windows by "+w.price.meter] += oneIf(quantity > 0)
		met["windows priced by "+w.price.model] += oneIf(quantity > 0)
		met["monthly windows on a yearly plan"] += oneIf(quantity > 0 && m.interval == "year")
		next, _ := m.planOn(w.end - 1).priceOf(w.price.meter)
		met["windows across a change of price"] += oneIf(quantity > 0 && next != w.price)
		after := m.planOn(w.end)
		isCut := after.prorated && after.from == w.end && !slices.Contains(after.usage, w.price)
		met["windows ended by a proration"] += oneIf(quantity > 0 && isCut)
		isLopsided := w.To.Sub(w.From).Round(4*time.Hour) != w.end.utc().Sub(w.start.utc())
		met["windows across a change of zone"] += oneIf(quantity > 0 && isLopsided)
	}
	return d
}

// prorations are those of the period [start, end), which was billed at own.
func (m *metered) prorations(start, end day, own int64, usable func(coupon) coupon) []*line {
	billed := []*line{{amount: own, from: start}}
	for i, p := range m.plans {
		if !p.prorated || p.from < start || p.from >= end {
			continue
		}
		daily := m.dailyPrice(p, usable(p.coupon), start, end)
		if before := m.plans[i-1]; daily.Cmp(m.dailyPrice(before, usable(before.coupon), start, end)) == 0 {
			continue
		}
		for _, l := range billed {
			daily.Sub(daily, big.NewRat(l.amount, int64(end-l.from)))
		}
		exact := daily.Mul(daily, big.NewRat(int64(end-p.from), 1))
		isLeftOver := len(billed) > 1 && new(big.Rat).Abs(exact).Cmp(big.NewRat(1, 2)) <= 0
		if amount := max(m.currency.round(exact), -sum(billed)); amount != 0 && !isLeftOver {
			billed = append(billed, &line{amount: amount, from: p.from})
		}
	}
	return billed[1:]
}

// dailyPrice spreads a coupon's amount over the days of the period [start, end).
func (m *metered) dailyPrice(p plan, c coupon, start, end day) *big.Rat {
	from, to := m.cycle(start)
	daily := big.NewRat(m.discounted(m.wholeBase(p), 0)*(100_00-c.percent), 100_00*int64(to-from))
	daily.Sub(daily, big.NewRat(c.amount, int64(end-start)))
	if daily.Sign() < 0 {
		return new(big.Rat)
	}
	return daily
}
