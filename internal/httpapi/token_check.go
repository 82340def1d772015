package httpapi

import (
	"context"
	"sync"
	"time"

	"biller/ledger"
)

// slowLook is how long a look may keep the next one waiting. One that meets a dead connection takes many seconds to
// fail, and would hold up every request of an application that has a single token.
const slowLook = 100 * time.Millisecond

// tokenChecks lets requests that come together with the same secret share one look at the ledger. A request joins
// only a look that has not begun, so nothing is cached, and a revocation still counts from the next request on.
type tokenChecks struct {
	look func(secret string) (ledger.Token, error)

	mu sync.Mutex
	// next has an entry for each secret that is being looked up. It is nil until a request waits for another look.
	next map[string]*tokenCheck
}

type tokenCheck struct {
	done  chan struct{}
	token ledger.Token
	err   error
}

func (c *tokenChecks) check(ctx context.Context, secret string) (ledger.Token, error) {
	c.mu.Lock()
	check, isBusy := c.next[secret]
	if check == nil {
		check = &tokenCheck{done: make(chan struct{})}
		c.next[secret] = check
	}
	c.mu.Unlock()
	if !isBusy {
		go c.lookWhileWanted(secret)
	}
	select {
	case <-check.done:
		return check.token, check.err
	case <-ctx.Done():
		return ledger.Token{}, ctx.Err()
	}
}

func (c *tokenChecks) lookWhileWanted(secret string) {
	for check := c.take(secret); check != nil; check = c.take(secret) {
		go func() {
			check.token, check.err = c.look(secret)
			close(check.done)
		}()
		select {
		case <-check.done:
		case <-time.After(slowLook):
		}
	}
}

// take closes the next look to further requests. It returns nil, and forgets the secret, if nobody waits.
func (c *tokenChecks) take(secret string) *tokenCheck {
	c.mu.Lock()
	defer c.mu.Unlock()
	check := c.next[secret]
	c.next[secret] = nil
	if check == nil {
		delete(c.next, secret)
	}
	return check
}
