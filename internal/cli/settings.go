package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/stripeclient"
)

// settings are the flags that every command takes.
type settings struct {
	databaseURL string
	keyFile     string
	stripe      stripeclient.Config
	rules       billing.Rules
	author      string
	reason      string
	logLevel    string
	publicURL   string
	pdfFont     string

	terminationLog string
	deliveries     deliverySettings

	// The text of the flags that resolve parses.
	rate, dailyCap, maxBacklog, cancelAfterUnpaid, timezone, clock string

	// What resolve makes of them.
	dailyCaps money.Totals
	zone      *time.Location
	now       func() time.Time
}

func (s *settings) register(f *pflag.FlagSet) {
	s.stripe = stripeclient.DefaultConfig()
	s.rules = billing.DefaultRules()
	f.SortFlags = false
	f.StringVar(&s.databaseURL, "database-url", "", "PostgreSQL's `URL` (DATABASE_URL)")
	f.StringVar(&s.keyFile, "stripe-api-key-file", "", "`FILE` that holds the key (STRIPE_API_KEY_FILE)")
	f.StringVar(&s.stripe.BaseURL, "stripe-api-base", "",
		"`URL` of a proxy or simulator to use in place of Stripe (STRIPE_API_BASE)")
	f.BoolVar(&s.stripe.AllowHTTP, "allow-http", false, "allow plain HTTP to a proxy that is not on loopback")
	f.StringVar(&s.rate, "rate", "",
		"`N` requests a second to each endpoint, all pods together; 0 is no limit (default 25, or 12 with a test key)")
	f.IntVar(&s.stripe.Concurrency, "concurrency", s.stripe.Concurrency, "`N` requests in flight, all pods together")
	f.IntVar(&s.stripe.Attempts, "attempts", s.stripe.Attempts, "`N` tries of one request within a run")
	f.DurationVar(&s.stripe.Timeout, "request-timeout", s.stripe.Timeout, "how long one try may take")
	f.StringVar(&s.dailyCap, "daily-cap", "",
		"`AMOUNTS` to charge at most in a UTC day, as usd=50000,eur=20000, or none; required with a live key")
	f.StringVar(&s.maxBacklog, "max-backlog", "35d",
		"hold a subscription whose oldest unbilled period began over `DAYS` ago, and refuse usage that is older")
	f.Int64Var(&s.rules.PriceJump, "price-jump", s.rules.PriceJump,
		"hold a subscription whose price per day has grown `N` times")
	f.DurationVar(&s.rules.UsageGrace, "usage-grace", s.rules.UsageGrace,
		"how long an invoice waits for usage after its window ends")
	f.IntVar(&s.rules.StormPercent, "decline-storm", s.rules.StormPercent,
		"halt billing once over `PERCENT` of the last 200 first attempts were declined; 100 never does")
	f.IntSliceVar(&s.rules.RetryDays, "retry-days", s.rules.RetryDays,
		"`DAYS` after the first decline on which to retry")
	f.StringVar(&s.cancelAfterUnpaid, "cancel-after-unpaid", "",
		"cancel a subscription whose period has been unpaid for `DAYS` (default off)")
	f.StringVar(&s.timezone, "timezone", "UTC", "`ZONE` of the books and of the schedule")
	f.StringVar(&s.pdfFont, "pdf-font", "", "a TrueType `FILE` for the characters that a PDF's own font lacks")
	f.StringVar(&s.publicURL, "public-url", "", "`URL` at which customers reach biller serve, for links to their page")
	s.deliveries.register(f)
	f.StringVar(&s.clock, "clock", "", "start the clock at this RFC 3339 `TIME`, for a rehearsal")
	f.StringVar(&s.author, "author", "", "`NAME` to record as having done this (default user@host)")
	f.StringVar(&s.reason, "reason", "", "`TEXT` to record as the reason")
	f.StringVar(&s.logLevel, "log-level", "", "debug, info, warn or error (default warn on a terminal, else info)")
	f.StringVar(&s.terminationLog, "termination-log", "",
		"write how the command ended to `FILE` (default "+kubeletTerminationLog+", if it exists)")
}

// flagOnly annotates a flag that names data rather than a setting, and so has no environment variable.
const flagOnly = "flag-only"

func environmentName(flag string) string {
	name := strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	if name == "DATABASE_URL" || strings.HasPrefix(name, "STRIPE_") {
		return name
	}
	return "BILLER_" + name
}

// readEnvironment gives each flag that was not typed the value of its variable, unless that is empty.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := environmentName(f.Name)
		value := os.Getenv(name)
		if value == "" || f.Changed || f.Name == "help" || f.Annotations[flagOnly] != nil {
			return
		}
		if setErr := flags.Set(f.Name, value); setErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, setErr))
		}
	})
	return err
}

func (s *settings) resolve() (err error) {
	s.zone, err = calendar.Zone(s.timezone)
	if err != nil {
		return fmt.Errorf("--timezone: %w", err)
	}
	s.rules.BooksZone = s.zone
	s.dailyCaps, err = parseCaps(s.dailyCap)
	if err != nil {
		return fmt.Errorf("--daily-cap: %w", err)
	}
	s.now, err = parseClock(s.clock)
	if err != nil {
		return err
	}
	s.rules.MaxBacklog, err = parseDays(s.maxBacklog)
	if err != nil {
		return err
	}
	s.rules.CancelAfterUnpaid, err = parseCancelAfter(s.cancelAfterUnpaid)
	if err != nil {
		return err
	}
	if s.rate != "" {
		s.stripe.Rate, err = strconv.Atoi(s.rate)
		if err != nil || s.stripe.Rate < 0 {
			return fmt.Errorf("--rate %q is not a whole number of requests a second", s.rate)
		}
	}
	s.author = cmp.Or(s.author, defaultAuthor())
	days := s.rules.RetryDays
	switch {
	case s.stripe.Concurrency < 1 || s.stripe.Concurrency > 10_000:
		return errors.New("--concurrency must be from 1 to 10000")
	case s.stripe.Attempts < 1 || s.stripe.Attempts > 100:
		return errors.New("--attempts must be from 1 to 100")
	case s.rules.PriceJump < 2 || s.rules.PriceJump > 1_000_000:
		return errors.New("--price-jump must be from 2 to 1000000")
	case s.rules.UsageGrace < 0 || s.rules.UsageGrace >= s.rules.MaxBacklog && s.rules.UsageGrace > time.Hour:
		return errors.New("--usage-grace must not be negative, and must be less than --max-backlog")
	case s.rules.StormPercent < 1 || s.rules.StormPercent > 100:
		return errors.New("--decline-storm must be a percentage from 1 to 100")
	case len(days) == 0 || len(days) > 15 || !slices.IsSorted(days) || days[0] < 1 || days[len(days)-1] > 365:
		return errors.New("--retry-days must be 1 to 15 days in ascending order, each from 1 to 365: " +
			"card networks allow 15 retries")
	case !slices.Contains([]string{"", "debug", "info", "warn", "error"}, s.logLevel):
		return errors.New("--log-level must be debug, info, warn or error")
	}
	return nil
}

// parseCaps returns nil if nothing is set, and an empty map for none.
func parseCaps(text string) (money.Totals, error) {
	if text == "" {
		return nil, nil
	}
	caps := money.Totals{}
	if strings.EqualFold(text, "none") {
		return caps, nil
	}
	for entry := range strings.SplitSeq(text, ",") {
		code, amount, found := strings.Cut(entry, "=")
		if !found {
			return nil, fmt.Errorf("%q is not like usd=50000: "+
				"amounts are in major units, with no thousands separator", entry)
		}
		currency, err := money.ParseCurrency(strings.TrimSpace(code))
		if err != nil {
			return nil, err
		}
		if _, twice := caps[currency]; twice {
			return nil, fmt.Errorf("%s is given twice", currency)
		}
		caps[currency], err = currency.Parse(strings.TrimSpace(amount))
		if err != nil {
			return nil, err
		}
		if caps[currency] < 0 {
			return nil, fmt.Errorf("%q is negative", amount)
		}
	}
	return caps, nil
}

func parseClock(text string) (func() time.Time, error) {
	if text == "" {
		return time.Now, nil
	}
	start, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return nil, fmt.Errorf("--clock %q is not an RFC 3339 time such as 2027-03-01T09:00:00Z", text)
	}
	began := time.Now()
	return func() time.Time { return start.Add(time.Since(began)) }, nil
}

// parseDays takes 35, 35d or 840h.
func parseDays(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if days, daysErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); daysErr == nil {
		d = time.Duration(days) * 24 * time.Hour
		err = nil
	}
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("--max-backlog %q is not a number of days such as 35d", text)
	}
	return d, nil
}

// parseCancelAfter takes 30, 30d or off. It refuses 0, which could mean either at once or never.
func parseCancelAfter(text string) (time.Duration, error) {
	if text == "" || text == "off" {
		return 0, nil
	}
	days, err := strconv.Atoi(strings.TrimSuffix(text, "d"))
	if err != nil || days < 1 || days > 3650 {
		return 0, fmt.Errorf("--cancel-after-unpaid %q is not a number of days from 1 to 3650, or off", text)
	}
	return time.Duration(days) * 24 * time.Hour, nil
}

func defaultAuthor() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil && u.Username != "" {
		name = u.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}

// readKey returns the empty key if none is set. The file is read on each call, so that a key can be rotated
// under a schedule.
func (s *settings) readKey() (stripeclient.Secret, error) {
	key, err := secretFrom("STRIPE_API_KEY", s.keyFile)
	return stripeclient.Secret(key), err
}
