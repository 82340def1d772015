package collect

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Policy is the dunning that the collections of one account share.
type Policy struct {
	RetryDays []int // soft declines are retried this many days after the first, ascending
	Barred    Bars
	Disputed  []string // methods whose holder denies having agreed to a payment; only an operator lifts that
}

// Bars reports whether a payment method must not be tried.
func (p *Policy) Bars(method string) bool {
	return p.Barred.On(method) != Bar{} || p.IsDisputed(method)
}

// Allows reports whether a payment method may be tried for a collection.
func (p *Policy) Allows(c *Collection, method string) bool {
	return !p.Bars(method) && !c.FailedDebits.Exhaust(method)
}

// IsDisputed reports whether the holder of a payment method denies having agreed to a payment.
func (p *Policy) IsDisputed(method string) bool { return slices.Contains(p.Disputed, method) }

// BarredMethods lists each method that must not be tried.
func (p *Policy) BarredMethods() []string {
	methods := slices.Clone(p.Disputed)
	for _, bar := range p.Barred {
		methods = append(methods, bar.Method)
	}
	slices.Sort(methods)
	return slices.Compact(methods)
}

// IsNewMethod reports whether a payment method is worth trying at once on a collection that was declined.
func (p *Policy) IsNewMethod(c *Collection, method string) bool {
	return method != "" && method != c.Method && p.Allows(c, method)
}

// SendAt is when a collection that fell due at dueAt should next be sent with a payment method.
// It is zero if the collection waits for another method.
func (p *Policy) SendAt(c *Collection, method string, dueAt time.Time) time.Time {
	switch {
	case c.Declined() && p.IsNewMethod(c, method):
		return AtOnce
	case c.Declined(), c.State == Unknown && !c.RetryAt.IsZero():
		return c.RetryAt
	case c.RetryAt.After(dueAt):
		return c.RetryAt // it was postponed
	default:
		return dueAt
	}
}

// UnpaidAt is when a collection becomes unpaid with no further try, or zero if it has one coming.
func (p *Policy) UnpaidAt(c *Collection, method string) time.Time {
	if c.State != Dunning || !p.SendAt(c, method, time.Time{}).IsZero() {
		return time.Time{}
	}
	return p.lastRetry(c.FirstDeclinedAt)
}

// nextRetry is the first time on the schedule after a decline, and at least a day after it.
func (p *Policy) nextRetry(first, latest time.Time) time.Time {
	for _, days := range p.RetryDays {
		at := DaysAfter(first, days)
		if at.After(latest) {
			return slices.MaxFunc([]time.Time{at, DaysAfter(latest, 1)}, time.Time.Compare)
		}
	}
	return time.Time{}
}

func (p *Policy) lastRetry(first time.Time) time.Time {
	return DaysAfter(first, p.RetryDays[len(p.RetryDays)-1])
}

// DaysAfter counts from the hour. Counting from the second would miss tomorrow's run by the few
// seconds that today's took, and every wait would grow by a tick.
func DaysAfter(t time.Time, days int) time.Time {
	return t.Truncate(time.Hour).Add(time.Duration(days) * day)
}

func (x *Exchange) decline(in *Intent) {
	why := in.Decline
	followsUnseenTries := x.State != Unknown && in.LatestCharge != x.LastCharge
	x.LastCharge = cmp.Or(in.LatestCharge, x.LastCharge)
	x.Method = cmp.Or(x.Method, why.Method)
	if why.IsMerchantsLimit() {
		x.Interrupt(x.Now)
		x.limitReached(why.Code, why.Message)
		return
	}
	x.Declines++
	switch method := cmp.Or(why.Method, x.Method); {
	case !why.isACH():
	case followsUnseenTries:
		x.FailedDebits.raise(method, achTries) // a restore has lost their number
	default:
		x.FailedDebits.add(method)
	}
	x.DeclineCode = cmp.Or(why.Code, "generic_decline")

	// An expired card is retried, since Stripe often has its new date within days. When the retries are over,
	// the bar has biller look out for that instead.
	isLastTry := !x.FirstDeclinedAt.IsZero() && x.Policy.nextRetry(x.FirstDeclinedAt, x.Now).IsZero()
	if why.Hard() || why.Code == expiredCard && isLastTry {
		x.Policy.Barred.Add(why.bar(cmp.Or(why.Method, x.Method)))
	}
	x.dun(why, x.happenedAt(in))
}

// maxPostponements is when a debit has had two weeks to fit under the week's limit, and so may never do so.
const maxPostponements = 14

// limitReached duns nobody. A week's limit frees up day by day, but only Stripe can raise that of one payment.
func (x *Exchange) limitReached(code, message string) {
	if code == paymentLimitCode || x.Confirms-x.Declines > maxPostponements {
		x.tell(WasRejected, x.Now, strings.TrimSpace(message+" ("+code+")"))
		return
	}
	x.RetryAt = DaysAfter(x.Now, 1)
	x.tell(WasPostponed, x.Now, code)
}

// DeclineUnsent treats the collection as declined without asking the bank, because its method is barred.
func (x *Exchange) DeclineUnsent(method string) {
	x.Method = method
	x.RetryAt = time.Time{}
	if !x.Declined() {
		x.DeclineCode = MethodBarred
		x.dun(Decline{Message: "An earlier decline or a dispute barred this payment method."}, x.Now)
	}
}

// dun counts the schedule from when biller learned of the decline, since that is when the customer is told.
func (x *Exchange) dun(why Decline, declinedAt time.Time) {
	if x.FirstDeclinedAt.IsZero() {
		x.FirstDeclinedAt = x.Now
	}
	x.fire(declined, declinedAt)
	x.RetryAt = time.Time{}
	if x.State == Dunning && x.Policy.Allows(x.Collection, x.Method) {
		x.RetryAt = x.Policy.nextRetry(x.FirstDeclinedAt, x.Now)
	}
	x.tell(WasDeclined, declinedAt, why.Message)

	scheduleIsOver := !x.Now.Before(x.Policy.lastRetry(x.FirstDeclinedAt))
	if x.State == Dunning && x.RetryAt.IsZero() && scheduleIsOver {
		x.GiveUp(x.Now)
	}
}

// GiveUp ends the retries, as of since.
func (x *Exchange) GiveUp(since time.Time) {
	x.UnpaidAt = since
	x.fire(scheduleOver, x.Now)
	x.tell(WentUnpaid, x.Now, "")
}
