package billertest

import (
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"biller/internal/stripesim"
)

// SideBySide runs subtests all at once. t.Parallel runs only one for each core, which is too few for
// tests that mostly wait.
func SideBySide(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// Lacks skips a test for want of a program that a contributor need not have. In CI it fails the test.
func Lacks(t testing.TB, program, debianPackage string) {
	t.Helper()
	report := t.Skipf
	if os.Getenv("CI") == "true" {
		report = t.Fatalf
	}
	report("%s is not installed: sudo apt-get install %s", program, debianPackage)
}

// AtRequest calls fn once, when the nth request to an endpoint has run and before it is answered.
// Later requests to it get no answer until fn has returned. The channel is closed then.
func (w *World) AtRequest(n int, endpoint stripesim.Endpoint, fn func()) <-chan struct{} {
	var seen atomic.Int64
	done := make(chan struct{})
	once := sync.OnceFunc(func() {
		defer close(done)
		fn()
	})
	w.Sim.SetAfter(func(r stripesim.Request) {
		if r.Endpoint == endpoint && seen.Add(1) >= int64(n) {
			once()
		}
	})
	return done
}

// Freeze keeps a run waiting for the answers to its nth request to an endpoint and to all later ones.
// reached returns once the nth has run.
func (w *World) Freeze(n int, endpoint stripesim.Endpoint) (reached, thaw func()) {
	var frozen atomic.Bool
	thawed := make(chan struct{})
	w.AtRequest(n, endpoint, func() {
		frozen.Store(true)
		select {
		case <-thawed:
		case <-w.T.Context().Done():
		}
	})
	return func() { w.Await("a request to "+string(endpoint), frozen.Load) }, func() { close(thawed) }
}

// CrashRun kills a run that waits for the answer to its nth request to an endpoint, and lets its lease lapse.
func (w *World) CrashRun(n int, endpoint stripesim.Endpoint) {
	w.T.Helper()
	reached, thaw := w.Freeze(n, endpoint)
	doomed := w.Start("run")
	reached()
	w.Must(doomed.Process.Kill())
	doomed.Wait()
	thaw()
	w.LapseLeases()
}

// Spoil gives every request to the endpoints a fault.
func (w *World) Spoil(fault stripesim.Fault, endpoints ...stripesim.Endpoint) {
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if slices.Contains(endpoints, r.Endpoint) {
			return fault
		}
		return stripesim.Fault{}
	})
}

// Posts counts the requests that could have changed something at Stripe.
func (w *World) Posts() int {
	requests := w.Sim.Stats().Requests
	return requests[stripesim.Create] + requests[stripesim.Confirm] + requests[stripesim.Cancel] +
		requests[stripesim.CreateRefund]
}

// WantValue fails the test unless a query for one value gives want.
func (w *World) WantValue(want, query string, args ...any) {
	w.T.Helper()
	if got := w.Value(query, args...); got != want {
		w.T.Fatalf("%s\ngives %q, want %q", query, got, want)
	}
}

// WantNobodyDunned fails the test if the ledger blames any customer.
func (w *World) WantNobodyDunned() {
	w.T.Helper()
	w.WantValue("0", `SELECT count(*) FROM invoices i JOIN accounts a ON a.id = i.account_id
		WHERE declines > 0 OR first_declined_at IS NOT NULL OR hold IS NOT NULL`)
}

// WantWrittenDown fails the test if the simulator saw a charge on an intent for which the ledger has no confirm.
func (w *World) WantWrittenDown() {
	w.T.Helper()
	attempts := w.Sim.Attempts()
	confirmed := w.Value(`SELECT string_agg(intent_id, ' ') FROM invoices WHERE confirms > 0`)
	for _, attempt := range attempts {
		if !slices.Contains(strings.Fields(confirmed), attempt.Intent) {
			w.T.Errorf(
				"%s was charged on %s, which the ledger never wrote down",
				attempt.Subscription(),
				attempt.Intent,
			)
		}
	}
}

// Restore points the world at a fresh copy of a backup.
func (w *World) Restore(backup string) {
	w.T.Helper()
	database, err := w.Server.CreateDatabase(w.T.Context(), backup)
	w.Must(err)
	w.Use(database)
}

// FailEachKey gives the first tries under each idempotency key these faults, in turn.
func (w *World) FailEachKey(faults ...stripesim.Fault) {
	var mu sync.Mutex
	tries := map[string]int{}
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		mu.Lock()
		defer mu.Unlock()
		if tries[r.Key]++; r.Key != "" && tries[r.Key] <= len(faults) {
			return faults[tries[r.Key]-1]
		}
		return stripesim.Fault{}
	})
}

// GoLive gives the world a key that counts as live, and with it the real time. It returns today's date.
func (w *World) GoLive(key string) (today string) {
	w.Sim.SetClock(time.Now())
	w.Env["STRIPE_API_KEY"], w.Env["BILLER_CLOCK"] = key, ""
	return w.Sim.Now().Format(time.DateOnly)
}

// AwaitLog returns once the process has logged text.
func (p *Process) AwaitLog(text string) {
	p.w.T.Helper()
	p.w.Await("biller to say "+text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

// AwaitRenewals returns once every lease has been renewed n more times.
func (w *World) AwaitRenewals(n int) {
	w.T.Helper()
	for range n {
		last := w.Value(`SELECT max(expires_at) FROM leases`)
		w.Await(
			"every lease to be renewed",
			func() bool { return w.Value(`SELECT min(expires_at) > $1 FROM leases`, last) == "true" },
		)
	}
}
