package billing

import (
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Rules are the settings that billing decisions depend on.
type Rules struct {
	MaxBacklog   time.Duration  // hold where the oldest unopened period began longer ago
	PriceJump    int64          // hold where the price per day has grown this many times
	RetryDays    []int          // soft declines are retried this many days after the first, ascending
	StormPercent int            // halt where more than this share of the latest first attempts was declined
	UsageGrace   time.Duration  // an invoice waits this long for the last events of a window
	BooksZone    *time.Location // in which documents are dated; nil is UTC

	CancelAfterUnpaid time.Duration // cancel where a period has been unpaid this long; zero never does
}

// DefaultRules are safe for most businesses.
func DefaultRules() Rules {
	return Rules{
		MaxBacklog: 35 * day, PriceJump: 10, RetryDays: []int{1, 3, 7, 14, 21}, StormPercent: 50, UsageGrace: time.Hour,
	}
}

// Purpose limits what a pass may ask of Stripe.
type Purpose int

// Each purpose allows all that the ones before it do.
const (
	ToEdit    Purpose = iota // nothing
	ToPoll                   // read
	ToCancel                 // cancel intents
	ToCollect                // open periods and charge their invoices
)

// Pass is the occasion on which accounts are worked on. One is shared by many accounts.
type Pass struct {
	Rules
	Purpose     Purpose
	AsOf        time.Time // decides what is due; read once, so that a run has an end
	Namespace   string
	ScannedFrom time.Time  // the ledger has seen every intent made since then
	UpgradedAt  time.Time  // intents from before then do not list their lines
	HaltedAt    time.Time  // while billing is halted, an edit may be one that a restore lost
	RestoredAt  time.Time  // for an edit: when billing last went on after a restore
	RunBudget   *RunBudget // what a pass ToCollect may send
	DailyCaps   DailyCaps  // for a pass ToCollect, and for its plan
}

// Halted reports whether billing is halted.
func (p *Pass) Halted() bool { return !p.HaltedAt.IsZero() }

// accountPass is what one pass has learned of an account. It is never stored.
type accountPass struct {
	*Pass
	request       string // the digest of the request ID of the edit that is being applied
	defaultKnown  bool
	defaultMethod string
	noMethod      string // why there is no default
	keySpent      bool   // a request that the ledger has lost made an intent, which may have been paid
	isForecast    bool   // it works on a copy, and takes it that Stripe cancels what it is asked to
	polled        bool
	changed       bool
	dueAtOnce     bool      // an edit has changed who pays, which only Stripe can judge
	workedAt      time.Time // when the work that is not committed yet began
	ending        Ending
	unforgiven    money.Minor
	beforeFreeze  Progress
	readings      []*MeterReading
	readAt        time.Time // they hold every event that was committed by then
}

// Ending says why a pass stopped before an account's work was done.
type Ending int

// The endings.
const (
	Finished   Ending = iota // it did not
	Unanswered               // Stripe gave no definite answer
	Unplanned                // the run's budget has no room for it
	Capped                   // the daily cap has no room for it
	Uncapped                 // a live key has no daily cap for its currency
	Stopped                  // the run is ending
	Changed                  // the ledger knows more by now: take it up again
	Failed                   // it is set aside for a fault of its own
)

// Begin starts a pass over a freshly loaded account.
func (a *Account) Begin(p *Pass) {
	a.pass = accountPass{Pass: p}
	a.Dunning.RetryDays = p.RetryDays
	zone, err := calendar.Zone(a.Timezone)
	if err != nil {
		// PostgreSQL can know a zone that this binary does not.
		zone = time.UTC
		a.hold(Hold{Reason: HoldRejected, Detail: err.Error()}, p.AsOf)
	}
	a.zone = zone
}

// Ending says how the pass ended.
func (a *Account) Ending() Ending { return a.pass.ending }

// Learned reports whether the pass has read anything from Stripe.
func (a *Account) Learned() bool { return a.pass.polled }

// commitWithin is how long after a month's cut-off work that is dated before it may still be committed.
const commitWithin = time.Minute

// beginWork notes the time by which the account's next changes are dated.
func (a *Account) beginWork(now time.Time) {
	if a.pass.workedAt.IsZero() {
		a.pass.workedAt = now
	}
}

// IsStale reports whether the pass's work has waited so long that to commit it might change a month that has closed.
func (a *Account) IsStale(now time.Time) bool {
	return !a.pass.workedAt.IsZero() && mayCrossMonths(a.pass.workedAt, now.Add(-commitWithin))
}

// MustCommit reports whether the pass's work would risk going stale if it waited for more reads.
func (a *Account) MustCommit(now time.Time) bool {
	return !a.pass.workedAt.IsZero() && now.Sub(a.pass.workedAt) >= commitWithin/4
}

// Committed says that the pass's work so far is in the ledger.
func (a *Account) Committed() { a.pass.workedAt = time.Time{} }

// End stops the pass early. A frozen request stays frozen, since it may have been sent.
func (a *Account) End(why Ending, now time.Time) {
	a.pass.ending = why
	a.finish(now)
}

// Withdraw stops the pass and takes back its step, which the caller knows was never sent.
// A request that an earlier pass froze stays frozen.
func (a *Account) Withdraw(why Ending, now time.Time) {
	if a.Step.Charges() {
		a.pass.beforeFreeze.Number = a.Step.Invoice.Number // the commit that froze the request may have numbered it
		a.Step.Invoice.Progress = a.pass.beforeFreeze
		a.giveBack(a.Step.Invoice)
	}
	a.End(why, now)
}

// Sum is a number of invoices and what they come to.
type Sum struct {
	Count   int          `json:"periods"`
	Amounts money.Totals `json:"amounts_minor"`
}

// Add counts one more invoice.
func (s *Sum) Add(currency money.Currency, amount money.Minor) {
	if s.Amounts == nil {
		s.Amounts = money.Totals{}
	}
	s.Count++
	s.Amounts[currency] += amount
}
