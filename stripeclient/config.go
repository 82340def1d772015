package stripeclient

import (
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/billing"
)

// Secret is an API key or the like. It prints as a placeholder, so that no log or error can hold it by accident.
type Secret string

func (Secret) String() string { return "[secret]" }

// GoString implements fmt.GoStringer.
func (s Secret) GoString() string { return s.String() }

// MarshalText implements encoding.TextMarshaler.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Live reports whether the key can move real money. A proxy's opaque key has to be taken for one that can.
func (s Secret) Live() bool { return !strings.Contains(string(s), "_test_") }

// isFromStripe reports whether Stripe made the key, and not a proxy that holds the real one.
func (s Secret) isFromStripe() bool {
	return strings.HasPrefix(string(s), "sk_") || strings.HasPrefix(string(s), "rk_")
}

// DefaultRate stands for Stripe's published limits, which depend on the key's mode.
const DefaultRate = -1

// Config says where Stripe is, and how hard to press it.
type Config struct {
	Key       Secret
	BaseURL   string // empty is Stripe itself
	AllowHTTP bool   // plain HTTP to somewhere other than loopback

	Rate        int // requests a second to each endpoint, all runs together; 0 is no limit
	Concurrency int // requests in flight, all runs together
	Attempts    int
	Timeout     time.Duration // of one try
	Backoff     time.Duration // before the second try; it doubles, and jitter adds up to as much again

	Pool *Pool // if set, what the process's clients have in common
}

// DefaultConfig is complete except for the key.
func DefaultConfig() Config {
	return Config{
		Rate:        DefaultRate,
		Concurrency: 45,
		Attempts:    3,
		Timeout:     30 * time.Second,
		Backoff:     300 * time.Millisecond,
	}
}

// Validate refuses a configuration that cannot work, or that would leak the key.
func (c Config) Validate() error {
	switch key := string(c.Key); {
	case key == "":
		return billing.RefuseAs(billing.ErrSetting, "set STRIPE_API_KEY, or STRIPE_API_KEY_FILE")
	case strings.HasPrefix(key, "pk_"):
		return billing.RefuseAs(billing.ErrSetting,
			"STRIPE_API_KEY is a publishable key: biller needs a secret or a restricted one")
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return billing.RefuseAs(billing.ErrSetting, "STRIPE_API_KEY has a space or another character that no key has")
	case c.Rate < DefaultRate || c.Concurrency < 1 || c.Attempts < 1 || c.Timeout <= 0 || c.Backoff <= 0:
		return billing.RefuseAs(billing.ErrSetting,
			"--concurrency, --attempts and --request-timeout must be above 0, and --rate at least 0")
	}
	base, err := url.Parse(c.base())
	if err != nil || !isBaseURL(base) {
		return billing.RefuseAs(billing.ErrSetting, "STRIPE_API_BASE is not a URL such as https://proxy.example.com")
	}
	host := base.Hostname()
	isLoopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	if base.Scheme == "http" && !c.AllowHTTP && !isLoopback {
		return billing.RefuseAs(billing.ErrSetting, "STRIPE_API_BASE would send the key to %s unencrypted: "+
			"use https, or --allow-http if the network is private", host)
	}
	return nil
}

// isBaseURL reports whether u is a web address to which an endpoint's path can be appended.
func isBaseURL(u *url.URL) bool {
	isWeb := u.Scheme == "https" || u.Scheme == "http"
	return isWeb && u.Host != "" && u.RawQuery == "" && u.Fragment == ""
}

func (c Config) base() string {
	if c.BaseURL == "" {
		return stripe.APIURL
	}
	return strings.TrimSuffix(strings.TrimRight(c.BaseURL, "/"), "/v1")
}

// rates are the limits for each endpoint and for all together. A rate that the user has set replaces both.
func (c Config) rates() (endpoint, account int) {
	switch {
	case c.Rate != DefaultRate:
		return c.Rate, 0
	case c.Key.Live():
		return 25, 100
	default:
		return 12, 25
	}
}

// EndpointRate is the requests a second that each endpoint gets, or 0 for no limit.
func (c Config) EndpointRate() int {
	rate, _ := c.rates()
	return rate
}
