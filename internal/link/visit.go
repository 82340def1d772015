package link

import (
	"crypto/hmac"
	"strconv"
	"strings"
	"time"
)

// VisitLifetime is how long a customer has to come back from Stripe's portal.
const VisitLifetime = 24 * time.Hour

// Visit is what a customer carries through Stripe's portal, so that the server need store nothing.
type Visit struct {
	ID     string // has no dot
	Before string // the customer's default payment method when the visit began
}

// SignVisit returns a token that only this customer can bring back.
func (s Signer) SignVisit(customer string, v Visit, now time.Time) string {
	claim := v.ID + "." + v.Before + "." + strconv.FormatInt(now.Add(VisitLifetime).Unix(), 10)
	return claim + "." + s.visitSignature(customer, claim)
}

// visitSignature can never pass for that of a link, whose claim has fewer dots.
func (s Signer) visitSignature(customer, claim string) string {
	return s.signature("visit." + customer + "." + claim)
}

// Visit reads a token that SignVisit made for a customer.
func (s Signer) Visit(customer, token string, now time.Time) (Visit, error) {
	parts := strings.Split(token, ".")
	if !s.IsSet() || len(parts) != 4 {
		return Visit{}, ErrInvalid
	}
	signature := s.visitSignature(customer, strings.Join(parts[:3], "."))
	if !hmac.Equal([]byte(parts[3]), []byte(signature)) {
		return Visit{}, ErrInvalid
	}
	until, err := strconv.ParseInt(parts[2], 10, 64)
	if err != nil || now.Unix() >= until {
		return Visit{}, ErrExpired
	}
	return Visit{ID: parts[0], Before: parts[1]}, nil
}
