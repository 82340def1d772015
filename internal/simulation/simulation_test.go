// Package simulation puts the real job, ledger and Stripe client through a year of seeded edits and
// faults, heals everything, and holds the result against a model.
//
// A seed fixes the subscriptions and the course of events. It cannot fix how goroutines interleave, so a
// failure that depends on a race may take a few tries of its seed to show again.
package simulation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lib/pq"

	"biller/internal/billertest"
	"biller/internal/stripesim"
	"biller/job"
	"biller/stripeclient"
)

var (
	firstSeed     = flag.Uint64("seed", 1, "the first seed")
	wantPeriods   = flag.Int("periods", 1, "go on to further seeds until this many periods have been checked")
	subscriptions = flag.Int("subscriptions", 40, "subscriptions that each seed begins with")
	days          = flag.Int("days", 240, "days that each seed lasts")
	daily         = flag.Int("daily", 20, "percent of subscriptions that are billed daily")
	trouble       = flag.Int("trouble", 30, "percent of payment methods that decline, need authentication or are debits")
	backups       = flag.Int("backups", 10, "percent of runs, up to 20, at which a backup is taken that is later restored")
)

func TestMain(m *testing.M) { billertest.Main(m) }

func TestEveryPeriodIsChargedOnceWhateverFails(t *testing.T) {
	total := tally{}
	for seed := *firstSeed; total["periods"] < *wantPeriods; seed++ {
		var s *simulation
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { s = newSimulation(t, seed); s.live() }) {
			t.Fatalf("to repeat it: go test ./internal/simulation -seed %d -subscriptions %d -days %d -daily %d -trouble %d -backups %d",
				seed, *subscriptions, *days, *daily, *trouble, *backups)
		}
		if s == nil {
			return // -run has left the seed out
		}
		total["seeds"]++
		for name, n := range s.tally {
			total[name] += n
		}
		t.Log("so far:", total)
	}
}

// tally counts what has happened, to show that the simulation reaches what it claims to.
type tally map[string]int

func (t tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprint(t[name], " ", name))
	}
	return strings.Join(parts, ", ")
}

type simulation struct {
	*billertest.World
	job, operator *job.Job
	network       *network

	fate, editing, reacting, racing dice

	// desk guards all that follows. The test's goroutine holds it, except to let operators race with a run.
	desk      sync.Mutex
	ids       []string
	book      book
	lostEdits map[string]terms
	vouched   map[string]bool // intents that an audit has found to be for the right amount
	backup    *backup
	restores  []time.Time
	sleepers  []sleeper
	pods      int
	messages  int // about how many a run exchanges with Stripe
	tally     tally

	runs, requests atomic.Int64
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{
		World: billertest.New(t, func(c *stripesim.Config) { c.Frozen, c.LogRequests = true, false }),
		fate:  newDice(seed, 1), editing: newDice(seed, 2), reacting: newDice(seed, 3), racing: newDice(seed, 4),
		book: book{}, lostEdits: map[string]terms{}, vouched: map[string]bool{}, tally: tally{},
	}
	s.desk.Lock()
	s.network = newNetwork(t, newDice(seed, 5), s.meddle)
	s.Sim.SetFault(s.network.before)
	s.Sim.SetAfter(s.network.after)
	s.connect()
	t.Cleanup(func() {
		for _, z := range s.sleepers {
			z.kill()
		}
	})
	return s
}

func (s *simulation) today() day       { return dayOf(s.Sim.Now()) }
func (s *simulation) editsPerDay() int { return 2 + *subscriptions/150 }

func (s *simulation) live() {
	for range *subscriptions {
		s.subscribe(s.editing)
	}
	end := s.today() + day(*days)
	for n := 0; s.today() < end; n++ {
		s.messages = 2*int(s.requests.Load())/max(n, 1) + 4
		s.tick(n)
		gap := s.gap()
		s.Sim.Advance(gap / 2)
		s.officeHours()
		s.Sim.Advance(gap / 2)
		if s.T.Failed() {
			return
		}
	}
	s.heal()
	s.audit(true)
	s.tally["runs"] = int(s.runs.Load())
	_, s.tally["spoiled requests"] = s.network.counts()
}

// gap is the time until the next run: within a key's life, beyond it, or now and then beyond the backlog guard.
func (s *simulation) gap() time.Duration {
	d := s.fate
	minutes := pick(d, d.between(1, 90), d.between(2*60, 23*60), d.between(24*60, 72*60), d.between(24*60, 6*24*60), d.between(4*24*60, 9*24*60))
	if d.IntN(200) == 0 {
		minutes = 37 * 24 * 60
	}
	return time.Duration(minutes) * time.Minute
}

// endless is far longer than any run here takes.
const endless = 10 * time.Minute

// run fails the test for an error that no fault excuses.
func (s *simulation) run(ctx context.Context, j *job.Job, scope job.Scope) error {
	ctx, cancel := context.WithTimeout(ctx, endless)
	defer cancel()
	summary, err := j.Run(ctx, scope)
	s.runs.Add(1)
	s.requests.Add(summary.Requests)
	if isDefect(err) || errors.Is(ctx.Err(), context.DeadlineExceeded) {
		s.T.Errorf("a run failed on %s: %v", s.today(), err)
	}
	return err
}

// cron is a run during which nobody edits, so it has no excuse for charging what has been canceled.
func (s *simulation) cron(scope job.Scope) error {
	s.network.setWatch(func(id string, start day) {
		if s.book[id].latest().voids(start) {
			s.T.Errorf("%s %s: it was sent after its cancellation", id, start)
		}
	})
	defer s.network.setWatch(nil)
	return s.run(s.T.Context(), s.job, scope)
}

// isDefect picks out the errors by which biller catches itself: a panic, a broken constraint, bad SQL, the run cap.
func isDefect(err error) bool {
	var refused *pq.Error
	if errors.As(err, &refused) {
		return slices.Contains([]string{"21", "22", "23", "42"}, string(refused.Code.Class()))
	}
	return err != nil && (errors.Is(err, stripeclient.ErrRunCap) || strings.Contains(err.Error(), "panic") || strings.Contains(err.Error(), "rows of"))
}

// heal ends the faults, releases every hold, and gives everyone a card that pays. That has to settle everything.
func (s *simulation) heal() {
	s.network.set(0, false)
	for _, p := range s.wake(math.MaxInt) {
		<-p.done
	}
	quiet := s.Sim.Now().Add(longestDelay)
	var err error
	for range 20 {
		s.Sim.Advance(48 * time.Hour)
		s.resume()
		s.release(s.list(held), false)
		for _, id := range s.list(doubtful) {
			s.newCard(s.reacting, id)
		}
		if err = s.cron(job.Scope{}); err == nil && s.Sim.Now().After(quiet) && len(s.list(owing+` UNION `+held)) == 0 {
			before, _ := s.network.counts()
			s.Must(s.cron(job.Scope{}))
			if after, _ := s.network.counts(); after != before {
				s.T.Errorf("a second run of a settled book sent %d requests", after-before)
			}
			return
		}
	}
	s.T.Errorf("40 days without a fault have not settled %s; the last run ended with: %v", s.list(owing+` UNION `+held), err)
}
