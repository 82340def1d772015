package stripesim

import (
	"cmp"
	"hash/crc32"
	"maps"
	"math"
	"math/rand/v2"
	"sync"
	"time"
)

// Config describes the simulated account. The zero value is a usable one, with
// no limits and no latency.
type Config struct {
	Account string    // acct_simulator unless set
	Start   time.Time // where the clock starts; the present unless set
	Frozen  bool      // the clock moves only by SetClock and Advance

	Limits  Limits
	Latency func(Endpoint) time.Duration // see TypicalLatency

	// Settlements says how each charged currency reaches the balance. One that
	// is not listed settles in itself, at 2.9% + 30, and 1500 a dispute.
	Settlements map[string]Settlement
	// BookPendingDebits gives a debit its balance transaction when it begins,
	// and a charge_failure one if it fails. Otherwise it gets one once paid.
	BookPendingDebits bool

	// WeeklyDebitLimit, if set, is the most that bank debits may come to in seven days.
	WeeklyDebitLimit int64
	// SwitchedOff are the types that an intent takes only if it names them.
	SwitchedOff []MethodType

	LogRequests        bool // keep the log that Requests returns
	OnlyKnownCustomers bool // no customer exists before SetCustomer
}

// TypicalLatency is log-normal, with a mean of 0.9 s for a confirm and of 0.2 s
// for any other call.
func TypicalLatency(e Endpoint) time.Duration {
	const sigma = 0.35
	mean := 200 * time.Millisecond
	if e == Confirm {
		mean = 900 * time.Millisecond
	}
	return time.Duration(float64(mean) * math.Exp(sigma*rand.NormFloat64()-sigma*sigma/2))
}

// Sim is one Stripe account.
type Sim struct {
	config Config
	salt   uint32 // keeps the IDs of two simulators apart

	mu     sync.Mutex // taken through lock; guards all that follows
	clock  clock
	now    time.Time // the clock's time when mu was taken, by which its holder dates what it does
	agenda agenda

	portals []portalSession

	gate        gate
	idempotency keyStore
	fault       func(Request) Fault
	after       func(Request)
	log         []Request
	stats       Stats

	customers map[string]Customer
	methods   map[string]Method

	intents      table[*intent]
	byCustomer   map[string]*timeline[*intent]
	charges      table[*charge]
	refunds      table[*refund]
	disputes     table[*dispute]
	transactions table[*transaction]
	payouts      table[*payout]

	billing billing
}

// New returns an account in which nothing has happened yet.
func New(config Config) *Sim {
	config.Account = cmp.Or(config.Account, "acct_simulator")
	config.Settlements = maps.Clone(config.Settlements)
	if config.Start.IsZero() {
		config.Start = time.Now()
	}
	s := &Sim{
		config:      config,
		salt:        crc32.ChecksumIEEE([]byte(config.Account + config.Start.UTC().String())),
		clock:       clock{frozen: config.Frozen},
		gate:        newGate(config.Limits),
		idempotency: keyStore{byKey: map[string]*keyUse{}},
		stats:       Stats{Requests: map[Endpoint]int{}},
		customers:   map[string]Customer{},
		methods:     map[string]Method{},
		byCustomer:  map[string]*timeline[*intent]{},
		billing:     billing{prices: map[string]*Price{}, coupons: map[string]*Coupon{}, payers: map[string]*payer{}},
	}
	s.clock.set(config.Start)
	return s
}

// lock takes mu and brings the account up to the clock, so that nobody sees it
// with deferred work overdue and no goroutine has to watch the time.
func (s *Sim) lock() {
	s.mu.Lock()
	s.catchUp()
}
