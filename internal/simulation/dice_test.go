package simulation

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"
	_ "time/tzdata"
)

// dice make the seeded choices. Each concern has its own, so that one's draws do not shift another's.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

// cup has dice for each subject, for choices whose order depends on a race. What one subject throws in a round
// depends neither on the others, nor on how often it threw in earlier rounds.
type cup struct {
	rounds dice
	round  uint64
	throws map[string]int
}

func newCup(rounds dice) *cup {
	c := &cup{rounds: rounds}
	c.nextRound()
	return c
}

func (c *cup) nextRound() {
	c.round = c.rounds.Uint64()
	c.throws = map[string]int{}
}

func (c *cup) diceFor(subject string) dice {
	c.throws[subject]++
	sum := sha256.Sum256(fmt.Append(nil, subject, " ", c.throws[subject]))
	return newDice(c.round, binary.BigEndian.Uint64(sum[:]))
}

func (d dice) percent(p int) bool        { return d.IntN(100) < p }
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }
func (d dice) days(low, high int) day    { return day(d.between(low, high)) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

var currencies = []currency{
	{"usd", 100, 1, 50}, {"usd", 100, 1, 50}, {"eur", 100, 1, 50}, {"gbp", 100, 1, 30},
	{"jpy", 1, 1, 50}, {"kwd", 1000, 10, 10}, {"isk", 100, 100, 100},
}

// The zones include both ends of the date line, offsets of 30 and 45 minutes, and a midnight that is skipped.
var zones = loadZones("UTC", "America/Los_Angeles", "Europe/Paris", "Asia/Tokyo", "Asia/Kathmandu",
	"Australia/Lord_Howe", "America/Santiago", "Pacific/Kiritimati", "Pacific/Pago_Pago")

func loadZones(names ...string) (zones []*time.Location) {
	for _, name := range names {
		zone, err := time.LoadLocation(name)
		if err != nil {
			panic(err)
		}
		zones = append(zones, zone)
	}
	return zones
}

func (d dice) terms(today day) terms {
	t := terms{
		customer: d.customer(), method: d.method(), status: "active", zone: pick(d, zones...),
		currency: pick(d, currencies...), quantity: pick[int64](d, 1, 1, 1, 2, 7), start: today + d.days(-3, 12),
	}
	t.amount = d.amount(t.currency)
	t.interval, t.count = d.interval()
	switch d.IntN(10) {
	case 0:
		t.trialEnd = t.start + d.days(0, 30)
	case 1:
		t.start, t.paidUntil = today-d.days(30, 400), today+d.days(0, 30)
	case 2:
		t.anchor = pick(d, parseDay("2027-01-31"), parseDay("2024-02-29"), today+d.days(0, 40))
	}
	if d.percent(25) {
		t.discount, t.discountUntil = d.discount(today)
	}
	return t
}

// amount is now and then free, or too small to charge.
func (d dice) amount(c currency) int64 {
	if d.percent(6) {
		return int64(d.between(0, 40)) * c.step
	}
	return int64(d.between(900, 6000)) * c.step
}

func (d dice) interval() (unit string, count int) {
	switch n := d.IntN(100); {
	case n < *daily:
		return "day", 1
	case d.percent(50):
		return pick(d, "day", "week", "week"), d.between(1, 3)
	default:
		return pick(d, "month", "month", "month", "year"), pick(d, 1, 1, 1, 3)
	}
}

func (d dice) discount(today day) (hundredths int64, until day) {
	return pick[int64](d, 10_00, 12_50, 33_33, 50_00, 100_00), pick(d, 0, today+d.days(5, 90), today+d.days(5, 90))
}

// The simulator reads what a customer or a method does from the words in its ID.
func (d dice) customer() string {
	kind := "plain"
	if d.percent(5) {
		kind = pick(d, "nomethod", "missing", "InsufficientFunds", "sepa")
	}
	return fmt.Sprintf("cus_%s_%d", kind, d.Uint32())
}

func (d dice) method() string {
	switch n := d.IntN(100); {
	case n < 10:
		return ""
	case n < 10+*trouble:
		kind := pick(d, "InsufficientFunds", "chargeDeclined", "StolenCard", "ExpiredCard", "missing",
			"authenticationRequired", "requiresAction", "sepa", "usBankAccount", "sepa_fail")
		return fmt.Sprintf("pm_%s_%d", kind, d.Uint32())
	case n >= 90:
		return d.mandatedMethod()
	default:
		return d.goodCard()
	}
}

func (d dice) goodCard() string { return fmt.Sprint("pm_visa_", d.Uint32()) }
