package simulation

import (
	"database/sql"
	"regexp"
	"slices"
	"time"

	"biller/job"
	"biller/ledger"
)

// backup is a copy of the ledger that is going to be restored.
type backup struct {
	database  string
	acts      int            // how many it knows of
	refunds   int            // likewise
	additions []func() error // each adds a subscription that it does not have
	restore   int            // the tick
	closed    int            // how many months had been read as closed
}

func (s *simulation) takeBackup(at point, n int) {
	d := s.fate
	restore := n + d.between(2, 5)
	take := func() {
		s.backup = &backup{database: s.Backup(), acts: len(s.acts), refunds: len(s.refunds), restore: restore}
		s.backup.closed = len(s.closed)
		s.connect()
		for _, sub := range s.subscriptions {
			sub.frozen = false
			sub.prorated = false
		}
		for _, sub := range s.listSubscriptions(held + ` OR scheduled_on IS NOT NULL`) {
			sub.frozen = true
		}
		for _, m := range s.metered {
			st := s.standingOf(m.subscription)
			m.frozen = st.Held || st.Corrects
		}
	}
	// The restore loses this subscription's hold, and often the operator's answer to it.
	s.cutOver(s.arriving)
	// It loses the first declines of this card too.
	s.subscribeWithExpiredCard(s.arriving, len(s.lost)%2 == 1)
	// A return that the backup knows of, or does not, is too rare to leave to chance.
	s.returnDebit(s.banking)
	if d.percent(60) {
		s.interrupt(at, "backups in mid-run", take)
	} else {
		take()
		_ = s.cron(job.Scope{})
	}
	s.returnDebit(s.banking)
	s.reconcile()
	s.retryReturned()
}

// restore puts the backup under the ledger's name, so that a frozen run wakes up on it, and follows the runbook.
func (s *simulation) restore(n int) {
	d := s.fate
	s.audit(false)
	s.lost = append(s.lost, lostLedger{s.now(), s.readInvoices()})
	s.replaceDatabase()
	s.restoring = append(s.restoring, s.lastEvent())
	s.closed = s.closed[:s.backup.closed] // what the later ones have lost is recorded again in this month
	s.tally["restores"]++
	s.nextBackup = n + d.between(1, 2**backups)

	if len(s.lost)%2 == 0 {
		_, err := s.job.Ledger.Halt(s.T.Context(), ledger.ByOperator, "restore")
		s.Must(err)
	} else {
		s.tally["restores with no halt"]++
	}
	if d.percent(40) {
		// Nobody has stopped the workers.
		woken := s.wake(n)
		_ = s.cron(job.Scope{})
		for _, p := range woken {
			<-p.done
		}
	}
	s.followRunbook(newDice(d.Uint64(), 0))
}

func (s *simulation) replaceDatabase() {
	admin, err := sql.Open("postgres", s.Server.URL("postgres"))
	s.Must(err)
	defer admin.Close()
	s.Must(s.Server.DropDatabase(s.T.Context(), s.Database))
	_, err = admin.Exec(`ALTER DATABASE ` + s.backup.database + ` RENAME TO ` + s.Database)
	s.Must(err)
	s.Sim.Advance(time.Second)
	s.connect()
	s.LapseLeases()
}

// followRunbook enters the lost edits again: those of some subscriptions before reconcile, and the rest after it.
func (s *simulation) followRunbook(d dice) {
	s.network.set(0, false)
	lost := where(s.acts[s.backup.acts:], func(a *act) bool { return a.again != nil })
	isLate := map[*subscription]bool{nil: d.percent(50)}
	for _, id := range s.ids {
		isLate[s.subscriptions[id]] = d.percent(50)
	}
	for _, m := range s.metered {
		isLate[m.subscription] = d.percent(50)
		m.frozen = false
		m.loseMail()
	}
	for _, t := range s.traders {
		isLate[t.subscription] = d.percent(50)
	}
	for _, add := range s.backup.additions {
		s.Must(add())
	}
	knownRefunds := s.backup.refunds
	s.backup = nil

	// The guards have passed these edits once.
	rules := s.operator.Rules
	s.operator.Rules.PriceJump = 1_000_000
	s.operator.Rules.MaxBacklog *= 10
	s.enterLost(where(lost, func(a *act) bool { return !isLate[a.sub] }), "before reconcile")
	s.resendSome(d, func(m *metered) bool { return !isLate[m.subscription] }, "before reconcile")
	if !s.reconcile() {
		s.T.Errorf("reconcile did not get to the end after the restore of %s", s.today())
	}
	s.enterLost(where(lost, func(a *act) bool { return isLate[a.sub] }), "after reconcile")
	s.resendSome(d, func(*metered) bool { return true }, "after reconcile")
	s.catchUpTraders()
	s.operator.Rules = rules

	s.release(s.list(`SELECT account_id FROM holds WHERE reason = 'adopted'`))
	s.retryReturned()
	for _, sub := range s.subscriptions {
		sub.frozen = false
		sub.scheduleMayBeLost = false
	}
	s.restoring = append(s.restoring, s.lastEvent())
	halt, err := s.job.Ledger.Resume(s.T.Context(), true)
	s.Must(err)
	if !halt.Halted() {
		s.T.Errorf("the ledger that was restored on %s had not halted", s.today())
	}
	s.repeatLostRefunds(knownRefunds)
}

func (s *simulation) enterLost(acts []*act, when string) {
	for _, a := range acts {
		if err := a.again(); err != nil {
			s.T.Errorf("%s could not be entered again %s: %v", a.text, when, err)
		}
		a.text += " (entered again " + when + ")"
		s.tally["edits entered again "+when]++
	}
}

var intentID = regexp.MustCompile(`pi_\w+`)

// resume ends a halt, and fails the test if nothing excuses it. A confirm that a lost ledger sent can arrive late.
func (s *simulation) resume() {
	halt, err := s.job.Ledger.Resume(s.T.Context(), false)
	s.Must(err)
	if !halt.Halted() {
		return
	}
	s.tally["later halts"]++
	intent, _ := s.Sim.Intent(intentID.FindString(halt.Reason))
	wasLost := slices.ContainsFunc(s.lost, func(l lostLedger) bool { return l.at.After(intent.Created) })
	if halt.Cause != ledger.ByDeclineStorm && (halt.Cause != ledger.ByLostRows || !wasLost) {
		s.T.Errorf("billing halted, and no restore explains it: %s", halt.Reason)
	}
}
