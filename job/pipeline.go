package job

import (
	"context"
	"fmt"
	"sync"
	"time"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/ledger"
)

const (
	maxWindow = 4096 // accounts claimed at once, where Stripe sets no pace
	// linger is how long an answer may wait for others to share its commit.
	linger = 50 * time.Millisecond
)

// pipeline processes accounts. One goroutine makes every commit, each for a whole batch, while workers
// make the calls to Stripe; an account passes back and forth until it has no step left.
//
//	claim → commit → create → commit the IDs → confirm → commit the outcomes
type pipeline struct {
	*session
	pass  *billing.Pass
	ended func(*billing.Account) // called for each account whose pass is over

	out      int // accounts that are with the workers, or on their way to or from them
	steps    chan *ledger.Account
	answered chan *ledger.Account
}

// process makes a pass over each account of the queue. If ctx ends, it claims no more, waits for the requests in
// flight, records them, gives the rest back, and returns the cause.
func (s *session) process(
	ctx context.Context, q *ledger.Queue, pass *billing.Pass, ended func(*billing.Account),
) error {
	p := &pipeline{session: s, pass: pass, ended: ended}
	p.steps = make(chan *ledger.Account, s.windowOf(1))
	p.answered = make(chan *ledger.Account, s.windowOf(1))
	s.watchdog.running.Store(true)
	defer s.watchdog.running.Store(false)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer close(p.steps)

	started := 0
	for {
		s.watchdog.turns.Add(1)
		// Workers also wait out backoffs and the rate limit, so there are more of them than requests in flight.
		for ; started < min(p.out, max(4*s.Stripe.Concurrency, 128)); started++ {
			workers.Go(func() { p.work(ctx) })
		}
		var err error
		switch n := p.room(ctx, q); {
		case n > 0:
			err = p.claim(q, n)
		case p.out > 0:
			err = p.save(ctx, p.gather())
		default:
			return context.Cause(ctx)
		}
		if err != nil {
			s.stop(err) // no request may follow a commit that failed
			return err
		}
	}
}

// window is how many accounts to hold at once. A few seconds' work at this run's share of Stripe's pace is enough
// to keep the workers busy. With more, some runs would still have a queue when the others have nothing left.
func (s *session) window() int { return s.windowOf(int(s.heartbeat.shares.Load())) }

func (s *session) windowOf(shares int) int {
	if rate := s.Stripe.EndpointRate(); rate > 0 {
		return min(maxWindow, max(4*rate/shares, 16))
	}
	return maxWindow
}

// room is how many accounts to claim now.
func (p *pipeline) room(ctx context.Context, q *ledger.Queue) int {
	window := p.window()
	batch := window / 4
	if ctx.Err() != nil || q.Empty() || window-p.out < batch {
		return 0
	}
	if p.pass.RunBudget != nil {
		return min(batch, p.pass.RunBudget.Invoices())
	}
	return batch
}

func (p *pipeline) claim(q *ledger.Queue, n int) error {
	accounts, halt, err := p.run.Claim(p.recording, q, n, p.pass)
	if err != nil {
		return fmt.Errorf("claim subscriptions: %w", err)
	}
	p.dispatch(accounts, halt)
	return nil
}

func (p *pipeline) save(ctx context.Context, accounts []*ledger.Account) error {
	p.out -= len(accounts)
	for _, a := range accounts {
		if ctx.Err() != nil && a.Step.Verb != collect.Done {
			a.Withdraw(billing.Stopped, p.Ledger.Now())
		}
	}
	halt, err := p.run.Save(p.recording, accounts, p.pass)
	if err != nil {
		return fmt.Errorf("record Stripe's answers: %w", err)
	}
	p.dispatch(accounts, halt)
	return nil
}

// dispatch hands on accounts that have just been committed. It is the only way to a worker.
func (p *pipeline) dispatch(accounts []*ledger.Account, halt ledger.Halt) {
	p.stopIfHalted(halt)
	for _, a := range accounts {
		if a.Step.Verb == collect.Done {
			p.ended(&a.Account)
		} else {
			p.out++
			p.steps <- a
		}
	}
}

// gather waits for one account that needs a commit, and then briefly for others to share that commit.
func (p *pipeline) gather() []*ledger.Account {
	batch := []*ledger.Account{<-p.answered}
	deadline := time.After(linger)
	for len(batch) < min(p.out, p.window()/4) {
		select {
		case a := <-p.answered:
			batch = append(batch, a)
		case <-deadline:
			return batch
		}
	}
	for len(p.answered) > 0 {
		batch = append(batch, <-p.answered)
	}
	return batch
}

func (p *pipeline) work(ctx context.Context) {
	for a := range p.steps {
		err := Safely(func() error {
			p.takeSteps(ctx, &a.Account)
			return nil
		})
		if err != nil {
			p.run.Abandon(a, err)
		}
		p.answered <- a
	}
}
