package simulation

import (
	"slices"

	"biller/internal/money"
	"biller/job"
)

// sleeper is a frozen run, and the tick at which it wakes.
type sleeper struct {
	*process
	wake int
}

// tick is one wake-up of the schedule, and whatever goes wrong with it.
func (s *simulation) tick(n int) {
	d := s.fate
	if s.backup != nil && s.backup.restore <= n {
		s.restore(n)
	}
	s.network.set(pick(d, 0, 5, 20, 20, 80), d.percent(4))
	s.racing.nextRound()
	woken := s.wake(n)
	roll := d.IntN(100)
	at := s.somePoint()

	switch {
	case n >= s.nextBackup && s.backup == nil && len(woken) == 0:
		s.takeBackup(at, n)
	case roll < 25:
		s.crash(at, d.percent(40))
	case roll < 37:
		s.freeze(at, n+d.between(0, 3))
	case roll < 42:
		s.interrupt(at, "cut connections", func() { s.useDuringRun(s.using) })
	case roll < 52:
		s.tally["overlaps"]++
		woken = append(woken, s.start(point{}), s.start(point{}))
		for range 5 {
			s.useDuringRun(s.using)
		}
		_ = s.cron(job.Scope{})
	case roll < 72 && len(woken) == 0:
		// With one run at work, an account whose request is in flight stands still while it is edited.
		s.desk.Unlock()
		_ = s.run(s.T.Context(), s.job, job.Scope{})
		s.desk.Lock()
	case roll >= 88:
		s.narrowRun()
	default:
		_ = s.cron(job.Scope{})
	}
	for _, p := range woken {
		<-p.done
	}
}

// narrowRun is stopped short by a limit or by the daily cap.
func (s *simulation) narrowRun() {
	s.tally["narrow runs"]++
	room := s.fate.between(1, *subscriptions)
	if s.fate.percent(50) {
		_ = s.cron(job.Scope{Limit: room})
		return
	}
	s.job.DailyCaps = money.Totals{"usd": money.Minor(1000 * room), "jpy": 5000}
	_ = s.cron(job.Scope{})
	s.job.DailyCaps = nil
}

func (s *simulation) somePoint() point {
	d := s.fate
	stripe := 1 + int(d.Float64()*float64(s.messages))
	return pick(d, point{stripe, 0}, point{stripe, 0}, point{stripe, d.between(1, 30)}, point{0, d.between(1, 200)})
}

func (s *simulation) crash(at point, overlapped bool) {
	p := s.start(at)
	if overlapped {
		s.tally["overlaps"]++
		defer func(other *process) { <-other.done }(s.start(point{}))
	}
	if p.reached() {
		s.tally["crashes"]++
		p.kill()
		s.lapse(p)
	}
}

// freeze has another run take over, which the frozen one may wake up beside.
func (s *simulation) freeze(at point, wake int) {
	if p := s.start(at); p.reached() {
		s.tally["freezes"]++
		s.lapse(p)
		s.sleepers = append(s.sleepers, sleeper{p, wake})
		_ = s.cron(job.Scope{})
	}
}

func (s *simulation) wake(n int) (woken []*process) {
	s.sleepers = slices.DeleteFunc(s.sleepers, func(z sleeper) bool {
		if z.wake <= n {
			z.thaw()
			woken = append(woken, z.process)
		}
		return z.wake <= n
	})
	return woken
}

// interrupt does something in the middle of a run, which then goes on.
func (s *simulation) interrupt(at point, name string, meanwhile func()) {
	p := s.start(at)
	if p.reached() {
		s.tally[name]++
	}
	meanwhile()
	p.thaw()
	<-p.done
}
