// Package link signs and checks the links that open one customer's page. It has no clock and does no I/O.
package link

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Lifetime is how long a link works: past the last retry of a payment that it was mailed about.
const Lifetime = 30 * 24 * time.Hour

// MinSecretLength is in bytes.
const MinSecretLength = 32

// PathPrefix is where the page is served, before a link's token.
const PathPrefix = "/billing/"

// Signer makes links under a public URL. The zero Signer has no secret, and so makes and accepts none.
type Signer struct {
	PublicURL string
	Secret    string
}

// IsSet reports whether there is a page to link to.
func (s Signer) IsSet() bool { return s.PublicURL != "" && s.Secret != "" }

// URL opens a customer's page until a time. It is empty if the signer is not set.
func (s Signer) URL(customer string, until time.Time) string {
	if !s.IsSet() {
		return ""
	}
	claim := customer + "." + strconv.FormatInt(until.Unix(), 10)
	return strings.TrimSuffix(s.PublicURL, "/") + PathPrefix + claim + "." + s.signature(claim)
}

func (s Signer) signature(claim string) string {
	mac := hmac.New(sha256.New, []byte(s.Secret))
	mac.Write([]byte("biller/link/v1 " + claim))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// The reasons for which a token is refused.
var (
	ErrInvalid = errors.New("the link is not valid")
	ErrExpired = errors.New("the link has expired")
)

// Customer returns whose page a token opens. The token is what follows PathPrefix in a link.
func (s Signer) Customer(token string, now time.Time) (string, error) {
	parts := strings.Split(token, ".") // a Stripe ID has no dot
	if !s.IsSet() || len(parts) != 3 || !hmac.Equal([]byte(parts[2]), []byte(s.signature(parts[0]+"."+parts[1]))) {
		return "", ErrInvalid
	}
	until, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil || now.Unix() >= until {
		return "", ErrExpired
	}
	return parts[0], nil
}
