package stripesim

import (
	"slices"
	"sort"
	"time"
)

const day = 24 * time.Hour

type clock struct {
	frozen bool
	setTo  time.Time
	setAt  time.Time // in real time
}

func (c *clock) set(t time.Time) {
	c.setTo = t.UTC()
	c.setAt = time.Now()
}

func (c *clock) read() time.Time {
	if c.frozen {
		return c.setTo
	}
	return c.setTo.Add(time.Since(c.setAt))
}

// Now reads the simulator's clock.
func (s *Sim) Now() time.Time {
	s.lock()
	defer s.mu.Unlock()
	return s.now
}

// SetClock moves the clock to t. Going back undoes nothing.
func (s *Sim) SetClock(t time.Time) {
	s.lock()
	defer s.mu.Unlock()
	s.clock.set(t)
	s.catchUp()
}

// Advance moves the clock on by d.
func (s *Sim) Advance(d time.Duration) {
	s.lock()
	defer s.mu.Unlock()
	s.clock.set(s.now.Add(d))
	s.catchUp()
}

// agenda is the deferred work, soonest first.
type agenda []task

// task is work for a later time. Either request or debit is set.
type task struct {
	due     time.Time
	request *call   // a request that was put off, and runs then
	debit   *charge // a pending debit that ends then
	why     failure // why the debit fails; zero if it succeeds
}

func (s *Sim) schedule(t task) {
	i := sort.Search(len(s.agenda), func(i int) bool { return s.agenda[i].due.After(t.due) })
	s.agenda = slices.Insert(s.agenda, i, t)
}

// catchUp runs each overdue task, and closes each period that is over, as of the instant when it fell due.
func (s *Sim) catchUp() {
	now := s.clock.read()
	for {
		taskDue := len(s.agenda) > 0 && !s.agenda[0].due.After(now)
		until := now
		if taskDue {
			until = s.agenda[0].due
		}
		if s.closeNextPeriod(until) {
			continue
		}
		if !taskDue {
			break
		}
		s.runNextTask()
	}
	s.now = now
	s.idempotency.prune(now)
}

func (s *Sim) runNextTask() {
	next := s.agenda[0]
	s.agenda[0] = task{}
	s.agenda = s.agenda[1:]
	s.now = next.due
	if next.request != nil {
		s.dispatch(next.request)
	} else {
		s.conclude(next.debit, next.why)
	}
}
