package stripesim

import (
	"net/http"

	"golang.org/x/time/rate"
)

// Limits are Stripe's limiters. Zero is no limit. A rate allows a burst of one
// second's worth.
type Limits struct {
	PerEndpoint int // requests a second, for each endpoint
	PerAccount  int // requests a second, in all
	InFlight    int // requests at once, in all
}

// DefaultLimits are those of a live account that Stripe has not raised.
func DefaultLimits() Limits { return Limits{PerEndpoint: 25, PerAccount: 100, InFlight: 50} }

// gate decides which requests get in.
type gate struct {
	limits    Limits
	account   *rate.Limiter
	endpoints map[Endpoint]*rate.Limiter
	inFlight  int
	revoked   map[string]bool
	denied    map[string]map[Endpoint]bool
}

func newGate(limits Limits) gate {
	return gate{
		limits:    limits,
		account:   perSecond(limits.PerAccount),
		endpoints: map[Endpoint]*rate.Limiter{},
		revoked:   map[string]bool{},
		denied:    map[string]map[Endpoint]bool{},
	}
}

func perSecond(n int) *rate.Limiter {
	if n == 0 {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(n), n)
}

// refusal is nil for a call that may run.
func (g *gate) refusal(c *call) *apiError {
	if g.endpoints[c.Endpoint] == nil {
		g.endpoints[c.Endpoint] = perSecond(g.limits.PerEndpoint)
	}
	switch {
	case c.APIKey == "" || g.revoked[c.APIKey]:
		return statusError(http.StatusUnauthorized)
	case g.denied[c.APIKey][c.Endpoint]:
		return statusError(http.StatusForbidden)
	case g.limits.InFlight > 0 && g.inFlight >= g.limits.InFlight:
		return throttled("global-concurrency")
	case !g.endpoints[c.Endpoint].Allow():
		return throttled("endpoint-rate")
	case !g.account.Allow():
		return throttled("global-rate")
	}
	return nil
}

// RevokeKey makes every request with this API key a 401.
func (s *Sim) RevokeKey(apiKey string) {
	s.lock()
	defer s.mu.Unlock()
	s.gate.revoked[apiKey] = true
}

// Deny makes this API key's requests to the endpoints a 403.
func (s *Sim) Deny(apiKey string, endpoints ...Endpoint) {
	s.lock()
	defer s.mu.Unlock()
	if s.gate.denied[apiKey] == nil {
		s.gate.denied[apiKey] = map[Endpoint]bool{}
	}
	for _, e := range endpoints {
		s.gate.denied[apiKey][e] = true
	}
}

// RestoreKey undoes RevokeKey and Deny.
func (s *Sim) RestoreKey(apiKey string) {
	s.lock()
	defer s.mu.Unlock()
	delete(s.gate.revoked, apiKey)
	delete(s.gate.denied, apiKey)
}
