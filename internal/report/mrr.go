package report

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/ledger/books"
)

// historyMonths is the window's last month and the twelve before it.
const historyMonths = 13

// The places of the points at which MRR is read. Point 0 opens the first month, and point n closes the nth.
const (
	aYearEarlier = 1
	windowCloses = historyMonths
	windowOpens  = historyMonths + 1
	pointCount   = historyMonths + 2
)

// Movements are worked out over each month, and in the last place over the window.
const (
	wholeWindow = historyMonths
	spanCount   = historyMonths + 1
)

// endsOf gives the points that open and close a span.
func endsOf(span int) (opens, closes int) {
	if span == wholeWindow {
		return windowOpens, windowCloses
	}
	return span, span + 1
}

// mrrPoint is a day whose MRR is read, and the instant by which a fact must have been recorded to count for it.
type mrrPoint struct {
	day    calendar.Date
	cutOff time.Time
}

// eveOf is the close of the day before another.
func (r *Report) eveOf(day calendar.Date) mrrPoint {
	return mrrPoint{day - 1, day.Begin(r.snapshot.Zone)}
}

// mrrPoints closes a window that is not over with today.
func (r *Report) mrrPoints() (points [pointCount]mrrPoint) {
	lastDay := min(r.To, calendar.DateOf(r.snapshot.Now, r.snapshot.Zone))
	lastMonth := calendar.MonthOf(lastDay, r.snapshot.Zone).From
	for i := range historyMonths {
		points[i] = r.eveOf(lastMonth.AddMonths(i + 1 - historyMonths))
	}
	points[windowCloses] = mrrPoint{lastDay, r.snapshot.CutOff()}
	points[windowOpens] = r.eveOf(r.From)
	return points
}

// mrrMovement is what became of a customer's MRR between two points.
type mrrMovement int

const (
	mrrUnchanged mrrMovement = iota
	mrrNew
	mrrReactivation
	mrrExpansion
	mrrContraction
	mrrChurn
	mrrMovementCount
)

func (m mrrMovement) String() string {
	return [...]string{"unchanged", "new", "reactivation", "expansion", "contraction", "churn"}[m]
}

// customerMRR is one customer's MRR in one currency, at each point.
type customerMRR struct {
	id            string
	currency      money.Currency
	subscriptions []subscriptionMRR
	total         [pointCount]money.Minor
	movements     [spanCount]mrrMovement
	invoiced      money.Minor // the closing total, by the prices on the invoices
}

type subscriptionMRR struct {
	*billing.Timeline
	at       [pointCount]billing.MRR
	invoiced money.Minor // at the close
}

// own is a subscription's MRR if it was this customer's then, and in this currency.
func (c *customerMRR) own(mrr billing.MRR) billing.MRR {
	if mrr.Customer != c.id || mrr.Currency != c.currency {
		return billing.MRR{}
	}
	return mrr
}

// eachCustomer visits every customer in each of their currencies, in a value that it reuses.
func (r *Report) eachCustomer(snapshot *books.Snapshot, visit func(*customerMRR) error) error {
	points := r.mrrPoints()
	c := &customerMRR{}
	var cutOffs []time.Time
	for _, p := range points {
		cutOffs = append(cutOffs, p.cutOff)
	}
	closingDay := points[windowCloses].day
	return snapshot.Timelines(closingDay, cutOffs, func(customer string, timelines []*billing.Timeline) error {
		for _, in := range currenciesOf(timelines) {
			*c = customerMRR{id: customer, currency: in, subscriptions: c.subscriptions[:0]}
			for _, t := range timelines {
				c.add(t, &points)
			}
			for span := range spanCount {
				c.movements[span] = r.movementOf(c, span, &points)
			}
			if err := visit(c); err != nil {
				return err
			}
		}
		return nil
	})
}

func currenciesOf(timelines []*billing.Timeline) (all []money.Currency) {
	for _, t := range timelines {
		for i := range t.History {
			all = append(all, t.History[i].Currency)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (c *customerMRR) add(t *billing.Timeline, points *[pointCount]mrrPoint) {
	s := subscriptionMRR{Timeline: t}
	for i, p := range points {
		s.at[i] = c.own(t.MRROn(p.day, p.cutOff))
		c.total[i] += s.at[i].Amount
	}
	closes := points[windowCloses]
	s.invoiced = c.own(t.InvoicedMRROn(closes.day, closes.cutOff)).Amount
	c.invoiced += s.invoiced
	c.subscriptions = append(c.subscriptions, s)
}

func (r *Report) movementOf(c *customerMRR, span int, points *[pointCount]mrrPoint) mrrMovement {
	opens, closes := endsOf(span)
	opening, closing := c.total[opens], c.total[closes]
	switch {
	case closing == opening:
		return mrrUnchanged
	case closing == 0:
		return mrrChurn
	case closing < opening:
		return mrrContraction
	case opening > 0:
		return mrrExpansion
	case r.hadMRRBefore(c, points[opens].day):
		return mrrReactivation
	default:
		return mrrNew
	}
}

// hadMRRBefore looks at the end of every month before a day's, back to when each subscription was added. To look
// only at the months of this report would let a month read differently in the next.
func (r *Report) hadMRRBefore(c *customerMRR, day calendar.Date) bool {
	for i := range c.subscriptions {
		t := c.subscriptions[i].Timeline
		p := mrrPoint{day: day}
		for {
			p = r.eveOf(calendar.MonthOf(p.day, r.snapshot.Zone).From)
			if !t.AddedAt.Before(p.cutOff) {
				break
			}
			if c.own(t.MRROn(p.day, p.cutOff)).Amount > 0 {
				return true
			}
		}
	}
	return false
}

// mrrSum is the MRR of a currency, or of one of its plans, over a span.
type mrrSum struct {
	opening, closing money.Minor
	moved            [mrrMovementCount]money.Minor // signed; for a plan, the unchanged is what switched to it

	// A currency counts customers, and a plan only the subscriptions that it closed with.
	openingCount, closingCount int64
	movedCount                 [mrrMovementCount]int64
}

// rolledForward is the closing MRR that the opening and the movements come to.
func (s *mrrSum) rolledForward() money.Minor {
	sum := s.opening
	for _, m := range s.moved {
		sum += m
	}
	return sum
}

// currencyMRR is all that is reported of one currency.
type currencyMRR struct {
	spans [spanCount]mrrSum
	plans map[string]*[spanCount]mrrSum

	// retained is the closing MRR of the customers who had any a year earlier.
	retained money.Minor
	// invoiced is the closing MRR by the prices on the invoices.
	invoiced money.Minor
}

type mrrTally map[money.Currency]*currencyMRR

func (t mrrTally) currencies() []money.Currency { return slices.Sorted(maps.Keys(t)) }

func (r *Report) tallyMRR(snapshot *books.Snapshot) (mrrTally, error) {
	t := mrrTally{}
	err := r.eachCustomer(snapshot, func(c *customerMRR) error {
		if c.total == [pointCount]money.Minor{} && c.invoiced == 0 {
			return nil
		}
		if t[c.currency] == nil {
			t[c.currency] = &currencyMRR{plans: map[string]*[spanCount]mrrSum{}}
		}
		t[c.currency].add(c)
		return nil
	})
	return t, err
}

func (m *currencyMRR) add(c *customerMRR) {
	m.invoiced += c.invoiced
	if c.total[aYearEarlier] > 0 {
		m.retained += c.total[windowCloses]
	}
	for span, movement := range c.movements {
		opens, closes := endsOf(span)
		m.spans[span].addCustomer(c.total[opens], c.total[closes], movement)
		for i := range c.subscriptions {
			at := &c.subscriptions[i].at
			m.addToPlans(span, &at[opens], &at[closes], movement)
		}
	}
}

func (s *mrrSum) addCustomer(opening, closing money.Minor, movement mrrMovement) {
	s.opening += opening
	s.closing += closing
	s.moved[movement] += closing - opening
	s.movedCount[movement]++
	if opening > 0 {
		s.openingCount++
	}
	if closing > 0 {
		s.closingCount++
	}
}

// addToPlans books a subscription's change under its customer's movement, so that the plans add up to the whole.
// One that changed its plan first takes its opening MRR to the new one.
func (m *currencyMRR) addToPlans(span int, opening, closing *billing.MRR, movement mrrMovement) {
	var from, to *mrrSum
	if opening.Amount > 0 {
		from = m.plan(opening.Plan, span)
		from.opening += opening.Amount
		to = from
	}
	if closing.Amount > 0 {
		to = m.plan(closing.Plan, span)
		to.closing += closing.Amount
		to.closingCount++
	}
	if from != nil {
		from.moved[mrrUnchanged] -= opening.Amount
		to.moved[mrrUnchanged] += opening.Amount
	}
	if to != nil {
		to.moved[movement] += closing.Amount - opening.Amount
	}
}

func (m *currencyMRR) plan(name string, span int) *mrrSum {
	sums := m.plans[name]
	if sums == nil {
		sums = new([spanCount]mrrSum)
		m.plans[name] = sums
	}
	return &sums[span]
}

// differences compares the movements, which come from the terms, with the invoices for the closing day.
func (t mrrTally) differences() (found []string) {
	for _, c := range t.currencies() {
		rolled := t[c].spans[wholeWindow].rolledForward()
		if rolled != t[c].invoiced {
			const text = "MRR does not tie: its movements come to %s, and the invoices for its last day to %s. " +
				"The table `mrr_lines` has both."
			found = append(found, fmt.Sprintf(text, c.Format(rolled), c.Format(t[c].invoiced)))
		}
	}
	return found
}
