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
	firstSeed     = flag.Uint64("seed", 24, "the first seed")
	seeds         = flag.Uint64("seeds", 1, "how many seeds to try")
	subscriptions = flag.Int("subscriptions", 30, "subscriptions that each seed begins with")
	meteredCount  = flag.Int("metered", 12, "further subscriptions that have items, a coupon and usage")
	days          = flag.Int("days", 120, "days that each seed lasts")
	daily         = flag.Int("daily", 10, "percent of subscriptions that are billed daily")
	trouble       = flag.Int("trouble", 30, "percent of payment methods that do not pay at once")
	backups       = flag.Int("backups", 4, "runs between a restore and the next backup, on average")
)

func TestMain(m *testing.M) { billertest.Main(m) }

func TestEverythingOwedIsPaidOnceWhateverFails(t *testing.T) {
	total := tally{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		passed := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := newSimulation(t, seed)
			s.live()
			for name, n := range s.tally {
				total[name] += n
			}
		})
		if !passed {
			const command = "go test ./internal/simulation -run Every"
			t.Errorf("repeat it: %s -seed %d -subscriptions %d -metered %d -days %d -daily %d -trouble %d -backups %d",
				command, seed, *subscriptions, *meteredCount, *days, *daily, *trouble, *backups)
		}
	}
	t.Log(total)
}

// required is what every seed has to meet, or it has not tested what it claims to.
var required = []string{
	"spoiled requests", "crashes", "freezes", "overlaps", "races", "narrow runs", "restores", "restores with no halt",
	"edits in SQL", "dated changes", "scheduled changes", "prorations", "restarts", "credits for unused days",
	"pauses", "periods billed again by days", "adjustments", "invoices that used the balance", "repeated requests",
	"cycle invoices paid", "change invoices paid", "final invoices paid", "one_off invoices paid", "invoices given up",
	"reconciliations", "refunds", "disputes", "returned debits", "returned debits paid again",
	"invoices adopted", "adopted invoices with waiting lines", "second debits adopted",
	"edits entered again before reconcile", "edits entered again after reconcile",
	"payments under a mandate", "payments under a mandate adopted",
	"cut-overs held and marked paid", "cut-overs settled and then lost",
	"expired cards collected by a retry", "expired cards collected after the last retry",
	"cards updated between a backup and its restore",
	"windows by sum", "windows by count", "windows by max", "windows by last",
	"windows priced by per_unit", "windows priced by graduated", "windows priced by volume",
	"windows priced by package", "monthly windows on a yearly plan", "usage invoices paid",
	"windows across a change of price", "windows ended by a proration", "windows across a change of zone",
	"prorations of items", "short periods with items", "percent coupons on usage", "amount coupons that reached usage",
	"coupons used up", "pauses with free usage", "metered subscriptions that ended early",
	"declines of metered invoices", "events sent twice", "late events", "events after the final invoice",
	"events during a run", "voids of billed events", "voids entered again", "invoices with usage adopted",
	"events sent again before reconcile", "events sent again after reconcile", "events sent again after the resume",
	"payments with tax on top at the old rate", "payments with tax on top at the new rate", "reverse-charged payments",
	"payments with tax on top adopted", "credit notes", "credits of an owed invoice", "numbers lost by a restore",
	"transfers in parts", "transfers against a declined card", "payments of what a transfer or credit left",
	"invoice credit entered again", "invoice pay entered again",
	"whole refunds", "partial refunds", "payouts of credit", "refunds with a lost reply", "refunds with a stored 500",
	"refunds carried out days after a 500", "stalled refunds repeated", "crashes of a refund",
	"refunds by two operators at once", "refunds that failed later", "refunds of traders in the Dashboard",
	"refunds repeated after a restore", "tables of closed months read again",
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

	fate, editing, banking, arriving, using, trading dice
	reacting, racing                                 *cup

	// desk guards all that follows. The test's goroutine holds it, except to let operators race with a run.
	desk          sync.Mutex
	ids           []string
	subscriptions map[string]*subscription
	metered       []*metered // these are not among the others
	traders       []*trader  // nor are these
	refunds       []*refundRequest
	rateRises     day
	shown         map[string]string // the document of each number that any ledger has had
	acts          []*act
	charges       map[string]oneOffCharge // by request ID
	returned      map[string]bool         // the charges that a bank took back
	requestIDs    int
	backup        *backup
	nextBackup    int // the tick
	lost          []lostLedger
	restoring     []string            // the ID of the last event at each restore, and at its resume
	closed        []monthRead         // each month, as it read once it was over
	firstEntered  map[int64]time.Time // when each command that was entered again, by its microsecond, was first made
	sleepers      []sleeper
	pods          int
	messages      int // about how many a run exchanges with Stripe
	tally         tally

	runs, requests atomic.Int64
	commandAt      atomic.Pointer[time.Time] // what the operator's clock says next
}

// stripeAccount has ACH switched off in its Dashboard, and a debit limit that some weeks reach.
func stripeAccount(c *stripesim.Config) {
	c.Frozen = true
	c.LogRequests = false
	c.SwitchedOff = []stripesim.MethodType{stripesim.ACH}
	c.WeeklyDebitLimit = 20_000 * int64(*subscriptions)
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{
		World: billertest.New(t, stripeAccount),
		fate:  newDice(seed, 1), editing: newDice(seed, 2),
		reacting: newCup(newDice(seed, 3)), racing: newCup(newDice(seed, 4)),
		banking: newDice(seed, 6), arriving: newDice(seed, 7), using: newDice(seed, 8), nextBackup: *backups,
		subscriptions: map[string]*subscription{}, charges: map[string]oneOffCharge{}, returned: map[string]bool{},
		firstEntered: map[int64]time.Time{}, tally: tally{}, trading: newDice(seed, 9), shown: map[string]string{},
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

// now moves the clock on at each reading, so that the instants in the ledger tell what came first.
func (s *simulation) now() time.Time {
	s.Sim.Advance(time.Microsecond)
	return s.Sim.Now()
}

func (s *simulation) operatorsNow() time.Time {
	if at := s.commandAt.Swap(nil); at != nil {
		return *at
	}
	return s.now()
}

// connect replaces the connections that a backup or a restore has ended.
func (s *simulation) connect() {
	if s.job != nil {
		_ = s.job.Ledger.Close()
		_ = s.operator.Ledger.Close()
	}
	s.DB.SetMaxIdleConns(0)
	s.DB.SetMaxIdleConns(1)
	s.job = s.newJob("cron", s.now, caller{era: len(s.lost)})
	s.operator = s.newJob("operator", s.operatorsNow, caller{era: len(s.lost), operator: true})
}

func (s *simulation) newJob(name string, now func() time.Time, c caller) *job.Job {
	j := s.Job()
	j.Ledger.Now = now
	j.Stripe.Concurrency = 8
	j.Stripe.Timeout = time.Hour
	j.Stripe.Key = stripeclient.Secret(s.network.admit(name, c))
	return j
}

func (s *simulation) today() day       { return dayOf(s.Sim.Now()) }
func (s *simulation) editsPerDay() int { return 7 + *subscriptions/20 }

func (s *simulation) live() {
	s.becomeSeller()
	for range *subscriptions {
		s.subscribe(s.editing)
	}
	s.subscribeWithExpiredCard(s.arriving, true)
	s.publishPrices()
	for range *meteredCount {
		s.subscribeMetered(s.using)
	}
	s.subscribeTraders(s.trading)
	end := s.today() + day(*days)
	for n := 0; s.today() < end; n++ {
		s.messages = 2*int(s.requests.Load())/max(n, 1) + 4
		s.closeMonths()
		s.tick(n)
		gap := s.gap()
		s.Sim.Advance(gap / 2)
		s.officeHours()
		s.meteredHours()
		s.tradingHours()
		s.Sim.Advance(gap / 2)
		if s.T.Failed() {
			return
		}
	}
	if s.backup != nil {
		s.restore(math.MaxInt / 2)
	}
	s.heal()
	s.windUp()
	s.windUpMetered()
	s.windUpTraders()
	s.heal()
	s.audit(true)
	s.judgeAccruals()
	for _, p := range s.Sim.Attempts() {
		if p.DeclineCode == "charge_exceeds_source_limit" {
			s.tally["debits over the limit"]++
		}
	}
	s.tally["runs"] = int(s.runs.Load())
	_, s.tally["spoiled requests"] = s.network.counts()
	for _, name := range required {
		if s.tally[name] == 0 && !s.T.Failed() {
			s.T.Errorf("the seed met no %s, only: %s", name, s.tally)
		}
	}
}

// gap is the time until the next run: within a key's life, beyond it, or now and then beyond the backlog guard.
func (s *simulation) gap() time.Duration {
	d := s.fate
	minutes := pick(d, d.between(1, 90), d.between(2*60, 23*60), d.between(24*60, 72*60),
		d.between(24*60, 6*24*60), d.between(4*24*60, 9*24*60))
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
		if sub := s.subscriptions[id]; sub != nil && sub.voids(start) {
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
	text := fmt.Sprint(err)
	isBug := strings.Contains(text, "panic") || strings.Contains(text, "rows of")
	return isBug || errors.Is(err, stripeclient.ErrRunCap)
}

// heal ends the faults, releases every hold, and gives everyone a card that pays. That has to settle everything.
func (s *simulation) heal() {
	s.network.set(0, false)
	for _, p := range s.wake(math.MaxInt) {
		<-p.done
	}
	s.healMetered()
	quiet := s.Sim.Now().Add(longestDelay)
	var err error
	for range 20 {
		s.Sim.Advance(48 * time.Hour)
		s.reconcile()
		s.resume()
		s.release(s.list(held))
		s.seeToNewcomers()
		s.giveGoodCards()
		s.retryReturned()
		s.repeatRefunds()
		err = s.cron(job.Scope{})
		s.healTraders()
		if err == nil && s.Sim.Now().After(quiet) && len(s.list(unsettled)) == 0 {
			s.wantNothingMoreSent()
			return
		}
	}
	s.T.Errorf("40 days without a fault have not settled %s; the last run ended with: %v\n%s",
		s.list(unsettled), err, s.story(append(s.list(unsettled), "")[0]))
}

func (s *simulation) wantNothingMoreSent() {
	before, _ := s.network.counts()
	s.Must(s.cron(job.Scope{}))
	if after, _ := s.network.counts(); after != before {
		s.T.Errorf("a second run of a settled book sent %d requests", after-before)
	}
}

// windUp ends every subscription with a charge that is larger than any credit. Whatever still waits, or is in
// the balance, then shows in a payment.
func (s *simulation) windUp() {
	for _, id := range s.ids {
		sub := s.subscriptions[id]
		if s.standingOf(sub).Scheduled {
			s.unschedule(sub)
		}
		if sub.status != "canceled" && sub.cancelAt == 0 {
			s.cancelOn(sub, s.dayOf(sub)+1, false)
		}
		s.adjust(sub, 700_000*sub.currency.step, false)
	}
}
