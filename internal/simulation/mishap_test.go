package simulation

import (
	"database/sql"
	"maps"
	"regexp"
	"slices"
	"time"

	"biller/internal/money"
	"biller/job"
	"biller/ledger"
	"biller/stripeclient"
)

// backup is a copy of the ledger, and of what it had been told by then.
type backup struct {
	database string
	book     book
	restore  int // the tick
}

// sleeper is a frozen run, and the tick at which it wakes.
type sleeper struct {
	*process
	wake int
}

// tick is one wake-up of the schedule, and whatever goes wrong with it.
func (s *simulation) tick(n int) {
	d := s.fate
	s.network.set(pick(d, 0, 5, 20, 20, 80), d.percent(4))
	if s.backup != nil && s.backup.restore <= n {
		s.restore()
	}
	woken := s.wake(n)

	switch roll, at := d.IntN(100), s.somePoint(); {
	case roll < 25:
		s.crash(at, d.percent(40))
	case roll < 37:
		s.freeze(at, n+d.between(0, 3))
	case roll < 42:
		s.interrupt(at, "cut connections", func() {})
	case roll < 52:
		s.tally["overlaps"]++
		woken = append(woken, s.start(point{}), s.start(point{}))
		_ = s.cron(job.Scope{})
	case roll < 72:
		s.desk.Unlock()
		_ = s.run(s.T.Context(), s.job, job.Scope{})
		s.desk.Lock()
	case roll < 72+*backups && s.backup == nil && len(woken) == 0:
		s.takeBackup(at, d.percent(60), n+d.between(1, 4))
	case roll >= 92:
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

func (s *simulation) takeBackup(at point, midRun bool, restore int) {
	take := func() {
		s.backup = &backup{s.Backup(), s.book.clone(), restore}
		s.connect()
	}
	if midRun {
		s.interrupt(at, "backups in mid-run", take)
	} else {
		take()
		_ = s.cron(job.Scope{})
	}
}

// restore puts the backup under the ledger's name, so that a frozen run wakes up on it.
func (s *simulation) restore() {
	s.audit(false)
	admin, err := sql.Open("postgres", s.Server.URL("postgres"))
	s.Must(err)
	defer admin.Close()
	s.Must(s.Server.DropDatabase(s.T.Context(), s.Database))
	_, err = admin.Exec(`ALTER DATABASE ` + s.backup.database + ` RENAME TO ` + s.Database)
	s.Must(err)

	for id, sub := range s.book {
		if kept := s.backup.book[id]; kept == nil || kept.latest() != sub.latest() {
			s.lostEdits[id] = sub.latest()
		}
	}
	s.book, s.backup, s.restores = s.backup.book, nil, append(s.restores, s.Sim.Now())
	s.tally["restores"]++
	s.Sim.Advance(time.Second)
	s.connect()
	s.LapseLeases()
	// Nobody halts billing as the runbook says, and people may well be at work before the first run.
	if s.fate.percent(50) {
		s.officeHours()
	}
}

var intentID = regexp.MustCompile(`pi_\w+`)

// resume repeats the edits that a restore lost, and ends a halt. One that nothing excuses fails the test.
func (s *simulation) resume() {
	for _, id := range slices.Sorted(maps.Keys(s.lostEdits)) {
		s.write(id, s.lostEdits[id])
	}
	clear(s.lostEdits)

	halt, err := s.job.Ledger.Resume(s.T.Context())
	s.Must(err)
	if !halt.Halted() {
		return
	}
	s.tally["halts"]++
	intent, _ := s.Sim.Intent(intentID.FindString(halt.Reason))
	lost := halt.Cause == ledger.ByLostRows && len(s.restores) > 0 && !intent.Created.After(s.restores[len(s.restores)-1])
	if !lost && halt.Cause != ledger.ByDeclineStorm {
		s.T.Errorf("billing halted, and no restore explains it: %s", halt.Reason)
	}
}

// connect replaces the connections that a backup or a restore has ended.
func (s *simulation) connect() {
	if s.job != nil {
		_ = s.job.Ledger.Close()
	}
	s.DB.SetMaxIdleConns(0)
	s.DB.SetMaxIdleConns(1)
	s.job = s.Job()
	s.job.Stripe.Concurrency, s.job.Stripe.Timeout = 8, time.Hour
	operator, era := *s.job, len(s.restores)
	s.job.Stripe.Key = stripeclient.Secret(s.network.admit("cron", caller{era: era}))
	operator.Stripe.Key = stripeclient.Secret(s.network.admit("operator", caller{era: era, operator: true}))
	s.operator = &operator
}
