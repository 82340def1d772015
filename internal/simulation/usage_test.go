package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/job"
)

// This is the application that records usage, and the operator who voids some of it.

// mail is what has been sent, or is to be.
type mail struct{ events, voids []*event }

// meteredHours is all that happens to the metered subscriptions between two runs.
func (s *simulation) meteredHours() {
	for _, m := range s.metered {
		d := newDice(s.using.Uint64(), 0)
		if d.percent(50) {
			s.resend(m, "after the resume")
		}
		s.use(d, m)
		if d.percent(25) {
			s.useLate(d, m)
		}
		if len(m.unsent.events) == 0 && len(m.events) > 0 {
			s.thinkAgain(d, m)
		}
		s.editMetered(d, m)
	}
	s.release(s.list(held + ` AND id LIKE 'metered%'`))
}

// newEvent is of a meter that has had a price, though it may have none on that day.
func (m *metered) newEvent(d dice, at time.Time) *event {
	meter := pick(d, pick(d, m.plan(), m.plan(), pick(d, m.plans...)).usage...).meter
	e := &event{meter: meter, at: at.Truncate(time.Microsecond)}
	e.tenths = int64(pick(d, d.between(0, 60), d.between(0, 160), 10*d.between(0, 13)))
	return e
}

// use sends what has been used since the last time. Some of it is at the very edge of a cycle, or at one instant.
func (s *simulation) use(d dice, m *metered) {
	now := s.Sim.Now()
	since := now.Sub(m.usedUntil)
	m.usedUntil = now
	if m.ended(s.dayOf(m.subscription) - 10) {
		return
	}
	var events []*event
	for range 1 + min(8, int(since/(20*time.Hour))) {
		events = append(events, m.newEvent(d, now.Add(-time.Duration(d.Int64N(int64(since)+1)))))
	}
	if d.percent(20) {
		first, _ := m.cycle(s.dayOf(m.subscription))
		edge := first.begins(m.zone).Add(pick(d, 0, -time.Microsecond))
		events = append(events, m.newEvent(d, edge), m.newEvent(d, edge))
	}
	s.record(m, events...)
}

// useLate sends an event of the last weeks of service.
func (s *simulation) useLate(d dice, m *metered) {
	latest := s.Sim.Now()
	if m.ended(s.dayOf(m.subscription)) {
		latest = m.cancelAt.begins(m.zone)
	}
	e := m.newEvent(d, latest.Add(-time.Duration(d.between(1, 30*24))*time.Hour))
	s.tally["late events"] += oneIf(s.isBilled(m, e))
	finals := s.list(`SELECT name FROM invoices WHERE account_id = $1 AND kind = 'final'`, m.id)
	s.tally["events after the final invoice"] += oneIf(len(finals) > 0 && s.isBilled(m, e))
	s.record(m, e)
}

// isBilled is asked only to count what the seed has met.
func (s *simulation) isBilled(m *metered, e *event) bool {
	return len(s.list(`SELECT meter FROM usage_windows
		WHERE account_id = $1 AND meter = $2 AND begins_at <= $3 AND $3 < ends_at AND billings > 0`,
		m.id, e.meter, e.at)) > 0
}

// useDuringRun sends an event that a run which is under way may be about to bill, or may just have missed.
func (s *simulation) useDuringRun(d dice) {
	m := pick(d, s.metered...)
	s.record(m, m.newEvent(d, s.Sim.Now().Add(-time.Duration(d.between(0, 4*24*60))*time.Minute)))
	s.tally["events during a run"]++
}

// thinkAgain may send an event a second time, or void it. A voided one that is sent again stays void.
func (s *simulation) thinkAgain(d dice, m *metered) {
	e := pick(d, m.events[max(0, len(m.events)-20):]...)
	if d.percent(20) && !e.voided {
		s.tally["voids of billed events"] += oneIf(s.isBilled(m, e))
		e.voided = true
		s.void(m, e)
	}
	if d.percent(25) {
		s.tally["events sent twice"]++
		if s.send(m, []*event{e}) != 0 {
			s.T.Errorf("%s: the event %s was recorded twice", m.id, e.id)
		}
	}
}

func (s *simulation) record(m *metered, events ...*event) {
	for _, e := range events {
		e.id = fmt.Sprint("e", len(m.events)+1)
		m.events = append(m.events, e)
	}
	if n := s.send(m, events); n != len(events) {
		s.T.Errorf("%s: %d of %d new events were recorded", m.id, n, len(events))
	}
}

// send returns how many events were new to the ledger.
func (s *simulation) send(m *metered, events []*event) int {
	var ids, names, times []string
	var tenths []int64
	for _, e := range events {
		ids = append(ids, e.id)
		names = append(names, e.meter)
		times = append(times, e.at.Format(time.RFC3339Nano))
		tenths = append(tenths, e.tenths)
	}
	if s.backup != nil {
		m.sent.events = append(m.sent.events, events...)
	}
	recorded, err := s.insertUsage(m.id, pq.Array(ids), pq.Array(names), pq.Array(tenths), pq.Array(times))
	if err != nil {
		s.T.Errorf("%s: the events %s were refused: %v", m.id, ids, err)
	}
	return int(recorded)
}

func (s *simulation) insertUsage(columns ...any) (recorded int64, err error) {
	tx, err := s.DB.Begin()
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()
	const settings = `SELECT set_config('biller.now', $1, true), set_config('biller.max_backlog', '10 years', true)`
	if _, err := tx.Exec(settings, s.now().Format(time.RFC3339Nano)); err != nil {
		return 0, err
	}
	result, err := tx.Exec(`
		INSERT INTO usage (id, subscription, meter, quantity, at)
		SELECT id, $1, meter, tenths / 10, at
		FROM unnest($2::text[], $3::text[], $4::numeric[], $5::timestamptz[]) e (id, meter, tenths, at)`, columns...)
	if err != nil {
		return 0, err
	}
	if err := tx.Commit(); err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s *simulation) void(m *metered, e *event) {
	s.note(m.subscription, fmt.Sprintf("void %+v", *e))
	op := job.Operation{Accounts: []string{m.id}, Edit: billing.VoidUsage{Events: []string{e.id}}}
	if results, _, err := s.operate(op); results == nil {
		s.T.Errorf("%s: %s could not be voided: %v\n%s", m.id, e.id, err, s.story(m.id))
	}
	if s.backup != nil {
		m.sent.voids = append(m.sent.voids, e)
	}
}

// loseMail notes that all which was sent since the backup has to be sent again.
func (m *metered) loseMail() {
	m.unsent = mail{slices.Concat(m.sent.events, m.unsent.events), slices.Concat(m.sent.voids, m.unsent.voids)}
	m.sent = mail{}
}

// resend sends the lost events again, and then enters the lost voids.
func (s *simulation) resend(m *metered, when string) {
	lost := m.unsent
	m.unsent = mail{}
	if len(lost.events) > 0 {
		s.note(m.subscription, fmt.Sprint(len(lost.events), " events are sent again ", when))
		s.tally["events sent again "+when] += s.send(m, lost.events)
	}
	for _, e := range lost.voids {
		s.void(m, e)
		s.tally["voids entered again"]++
	}
}

// resendSome has a part of the applications catch up during the halt. Their lost edits must have been entered.
func (s *simulation) resendSome(d dice, isReady func(*metered) bool, when string) {
	for _, m := range s.metered {
		if d.percent(45) && isReady(m) {
			s.resend(m, when)
		}
	}
}

// healMetered has the applications catch up, and gives everyone a card that pays.
func (s *simulation) healMetered() {
	for _, m := range s.metered {
		s.resend(m, "after the resume")
		if m.habit == declines {
			s.newCard(s.using, m.subscription)
		}
	}
}
