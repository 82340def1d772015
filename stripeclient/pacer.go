package stripeclient

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

const (
	// headroom is the part of a limit that is used, since the network bunches requests that left evenly spaced.
	headroom = 0.99
	// slotSpace is the size of the semaphore of requests in flight. To allow n at once, each takes 1/n of it,
	// which lets n change while requests are under way.
	slotSpace   = 1 << 30
	fullPace    = 100 // percent
	slowestPace = 10
	// recoverEvery is how long a pace that 429s have lowered takes to gain a percent.
	recoverEvery = time.Second / 6
	// accountLimit is Stripe's limit in requests a second. A run with no limit of its own slows down from this rate.
	accountLimit = 100
)

// pacer keeps a run within its share of the account's rate and requests in flight.
type pacer struct {
	config  Config
	slots   *semaphore.Weighted
	account *rate.Limiter

	mu       sync.Mutex
	lanes    map[endpoint]*lane
	shares   int
	ownPace  int
	peerPace int
	slotSize int64
	limit    rate.Limit // of each lane
	slowedAt time.Time
	slowedTo int
}

// lane holds the queue, the rate limiter and the breaker of one endpoint.
type lane struct {
	turn    *semaphore.Weighted
	limiter *rate.Limiter
	breaker breaker
}

func newPacer(config Config) *pacer {
	p := &pacer{
		config: config, slots: semaphore.NewWeighted(slotSpace), account: rate.NewLimiter(rate.Inf, 4),
		lanes: map[endpoint]*lane{}, shares: 1, ownPace: fullPace, peerPace: fullPace, slowedTo: fullPace,
	}
	p.apply()
	return p
}

func (p *pacer) lane(e endpoint) *lane {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lanes[e] == nil {
		burst := 1
		if e == listIntents && p.config.Pool != nil {
			burst = 2 // a caller is waiting for the pages on both sides of a listing's gap
		}
		p.lanes[e] = &lane{turn: semaphore.NewWeighted(1), limiter: rate.NewLimiter(p.limit, burst)}
	}
	return p.lanes[e]
}

// acquire waits until a request may go. Only the first request in each lane waits for a slot, and then for the
// rate limiters. If all of them did, one endpoint's queue could hold every slot, leave in a burst when slots
// came free, or go on using a share of the limits that has shrunk since it began to wait.
func (p *pacer) acquire(ctx context.Context, l *lane) (release func(), err error) {
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.turn.Release(1)
	p.mu.Lock()
	size := p.slotSize
	limited := p.limit != rate.Inf
	p.mu.Unlock()
	if err := p.slots.Acquire(ctx, size); err != nil {
		return nil, err
	}
	release = func() { p.slots.Release(size) }
	if limited {
		err = wait(ctx, p.account)
		if err == nil {
			err = wait(ctx, l.limiter)
		}
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// wait is Limiter.Wait, except that it fails only once ctx has ended.
func wait(ctx context.Context, limiter *rate.Limiter) error {
	select {
	case <-time.After(limiter.Reserve().Delay()):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// throttled slows down, at most once a second: the requests already in flight will be refused too.
func (p *pacer) throttled() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.slowedAt) > time.Second {
		p.ownPace = max(slowestPace, min(p.ownPace, p.peerPace)*7/10)
		p.slowedAt = time.Now()
		p.slowedTo = p.ownPace
		p.apply()
	}
}

// Share tells the client into how many shares the account's limits are divided, and the lowest pace among the
// others. It returns the client's own pace, in percent, which recovers little by little once 429s have stopped.
// Call it about twice a second.
func (c *Client) Share(shares, peerPace int) (pace int) {
	p := c.pacer
	p.mu.Lock()
	defer p.mu.Unlock()
	if calm := time.Since(p.slowedAt) - 2*time.Second; calm > 0 {
		p.ownPace = min(fullPace, p.slowedTo+int(calm/recoverEvery))
	}
	p.shares = shares
	p.peerPace = peerPace
	p.apply()
	return p.ownPace
}

func (p *pacer) apply() {
	pace := min(p.ownPace, p.peerPace)
	share := func(perSecond int) rate.Limit {
		if perSecond == 0 {
			return rate.Inf
		}
		return rate.Limit(headroom * float64(perSecond*pace) / fullPace / float64(p.shares))
	}
	perEndpoint, perAccount := p.config.rates()
	if perEndpoint == 0 && pace < fullPace {
		perEndpoint = accountLimit
	}
	p.slotSize = slotSpace / int64(max(1, p.config.Concurrency*pace/fullPace/p.shares))
	p.limit = share(perEndpoint)
	p.account.SetLimit(share(perAccount))
	for _, l := range p.lanes {
		l.limiter.SetLimit(p.limit)
	}
}
