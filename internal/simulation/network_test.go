package simulation

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/maphash"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"biller/internal/stripesim"
)

// caller is whoever holds an API key.
type caller struct {
	process  *process // nil if it cannot be frozen
	era      int      // how many restores came before it
	operator bool
}

// network stands between biller and the simulator. It spoils requests, and checks the key of each.
type network struct {
	t      testing.TB
	meddle func(subscription string) // is offered each moment just before or after a run's POST

	mu       sync.Mutex
	cup      *cup
	perMille int  // of requests that meet a fault
	down     bool // every POST fails
	callers  map[string]caller
	spoiled  int
	posts    int
	watch    func(subscription string, start day) // if set, sees the creates and confirms of cron

	refundFault *refundFault
	refundsDue  map[string]time.Time // when Stripe carries out each request that it has put off

	// By hash, since there are millions.
	bodies   map[uint64]uint64 // era and key → the request
	keys     map[uint64]uint64 // era and request → the key, until Stripe has answered for its subject
	answered map[uint64]bool
	// challenged has the subscriptions whose method asked for 3-D Secure, which leaves no charge.
	challenged map[string]bool
}

func newNetwork(t testing.TB, d dice, meddle func(string)) *network {
	return &network{
		t: t, cup: newCup(d), meddle: meddle, callers: map[string]caller{}, challenged: map[string]bool{},
		bodies: map[uint64]uint64{}, keys: map[uint64]uint64{}, answered: map[uint64]bool{},
		refundsDue: map[string]time.Time{},
	}
}

func (n *network) admit(name string, c caller) (apiKey string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.callers["sk_test_"+name] = c
	return "sk_test_" + name
}

func (n *network) set(perMille int, down bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.perMille, n.down = perMille, down
	n.cup.nextRound()
}

func (n *network) setWatch(watch func(string, day)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watch = watch
}

func (n *network) counts() (posts, spoiled int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.posts, n.spoiled
}

func (n *network) before(r stripesim.Request) stripesim.Fault {
	n.mu.Lock()
	c := n.callers[r.APIKey]
	d := n.cup.diceFor(fmt.Sprint(r.Endpoint, stripesim.Payment{Metadata: r.Metadata}.Owner()))
	fault := n.fault(d, r)
	left := d.percent(50)
	n.posts += oneIf(r.Method == http.MethodPost)
	if r.Method == http.MethodPost && r.Endpoint != stripesim.CreateRefund {
		n.checkKey(r, c.era)
		n.checkMandate(r)
		if n.watch != nil && c.process == nil && r.Endpoint != stripesim.Cancel {
			n.watch(r.Metadata["biller_subscription"], parseDay(r.Metadata["biller_period_start"]))
		}
	}
	n.mu.Unlock()
	if !n.pass(c, r) && !left {
		return stripesim.DropRequest()
	}
	return fault
}

func (n *network) after(r stripesim.Request) {
	n.mu.Lock()
	c := n.callers[r.APIKey]
	isAnswer := r.Status != 0 && r.Status != http.StatusTooManyRequests && r.Status <= http.StatusInternalServerError
	if r.Method == http.MethodPost && isAnswer {
		n.answered[subjectOf(r)] = true
	}
	n.mu.Unlock()
	n.pass(c, r)
}

// pass holds a message for as long as its sender is frozen, and reports whether that still lives.
func (n *network) pass(c caller, r stripesim.Request) bool {
	if r.Method == http.MethodPost && !c.operator {
		n.meddle(r.Metadata["biller_subscription"])
	}
	if c.process == nil {
		return true
	}
	c.process.count(true)
	return c.process.alive()
}

// longestDelay is how long Stripe may take to carry out a request that it answered with a 500.
const longestDelay = 5 * 24 * time.Hour

func (n *network) fault(d dice, r stripesim.Request) stripesim.Fault {
	if r.Endpoint == stripesim.CreateRefund {
		return n.faultOfRefund(d, r)
	}
	post := r.Method == http.MethodPost
	if d.IntN(1000) >= n.perMille && (!n.down || !post) {
		return stripesim.Fault{}
	}
	n.spoiled++
	faults := []stripesim.Fault{
		stripesim.DropRequest(), stripesim.LoseReply(), stripesim.BadGateway(), stripesim.EmptyOK(),
		stripesim.Refuse(http.StatusTooManyRequests), stripesim.Refuse(http.StatusServiceUnavailable),
		stripesim.ExecuteThen(http.StatusGatewayTimeout),
	}
	if post && !n.down {
		later := stripesim.Stored500Later(time.Duration(d.Int64N(int64(longestDelay))))
		faults = append(faults, stripesim.Stored500(), stripesim.Stored500Executed(), later, later,
			stripesim.DeliverTwice(), stripesim.RepeatUnderNewKey())
	}
	return pick(d, faults...)
}

var hashSeed = maphash.MakeSeed()

func hash(parts ...string) uint64 { return maphash.String(hashSeed, strings.Join(parts, "\x00")) }

// subjectOf is the invoice of a create, and the intent of anything else.
func subjectOf(r stripesim.Request) uint64 {
	return hash(r.Path, invoiceKey(r.Metadata))
}

func invoiceKey(metadata map[string]string) string {
	p := stripesim.Payment{Metadata: metadata}
	if kind := metadata["biller_kind"]; kind != "" {
		return derive("biller/invoice/v1", "biller", kind, p.Owner(), metadata["biller_name"])
	}
	return derive("biller/period/v1", "biller", p.Owner(), p.PeriodStart())
}

// checkKey holds each era to one key and one body for a request, since a restored ledger counts again.
func (n *network) checkKey(r stripesim.Request, era int) {
	about := stripesim.Payment{Metadata: r.Metadata}
	id, name := about.Owner(), about.Invoice()
	if strings.Contains(r.Body, "requiresAction") {
		n.challenged[id] = true
	}
	if !isDerived(r, invoiceKey(r.Metadata)) {
		n.t.Errorf("%s %s: the key %s of %s is not derived from the invoice", id, name, r.Key, r.Path)
	}
	key, request := hash(strconv.Itoa(era), r.Key), hash(strconv.Itoa(era), r.Path, r.Body)
	if first, used := n.bodies[key]; used && first != request {
		n.t.Errorf("%s %s: the key %s was sent with two bodies", id, name, r.Key)
	}
	n.bodies[key] = request
	if r.Endpoint == stripesim.Cancel || n.answered[subjectOf(r)] {
		return
	}
	if first, sent := n.keys[request]; sent && first != key {
		n.t.Errorf("%s %s: %s got a second key, though Stripe had not answered the first", id, name, r.Path)
	}
	n.keys[request] = key
}

func isDerived(r stripesim.Request, base string) bool {
	verb := map[stripesim.Endpoint]string{
		stripesim.Create: "create", stripesim.Confirm: "confirm", stripesim.Cancel: "cancel",
	}[r.Endpoint]
	for number := 1; number < 200; number++ {
		if r.Key == derive("biller/request/v1", base, verb, r.Intent, strconv.Itoa(number)) {
			return r.Metadata["biller_key"] == base
		}
	}
	return false
}

// derive follows docs/guarantee.md.
func derive(fields ...string) string {
	var framed []byte
	for _, field := range fields {
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(field))), field...)
	}
	sum := sha256.Sum256(framed)
	return hex.EncodeToString(sum[:16])
}
