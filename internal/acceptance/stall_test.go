package acceptance

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func TestSIGTERMRecordsWhatIsInFlightAndGivesBackTheRest(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(300)
	reached, thaw := w.Freeze(20, stripesim.Confirm)
	pod := w.Start("run", "--concurrency=5")
	reached()
	terminate(w, pod)
	pod.AwaitLog("stopped by a signal")
	thaw()
	pod.Wait().WantCode(1).Says("running again is safe")

	paid := len(w.Sim.Payments())
	if paid < 20 || paid > 24 {
		t.Errorf("%d payments, want the 20 that had been made and those in flight", paid)
	}
	w.WantSettled(paid)
	w.WantValue("0 0 0 unfinished", `SELECT concat_ws(' ', (SELECT count(*) FROM periods WHERE state = 'unknown'),
		(SELECT count(claimed_by) FROM accounts), (SELECT count(*) FROM leases), (SELECT outcome FROM runs))`)
	w.OK("run")
	w.WantSettled(300)
}

func terminate(w *billertest.World, pod *billertest.Process) {
	w.Must(pod.Process.Signal(syscall.SIGTERM))
}

func TestSIGTERMDoesNotWaitForARead(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=")
	for _, endpoint := range []stripesim.Endpoint{stripesim.Account, stripesim.List, stripesim.Customers} {
		reached, _ := w.Freeze(1, endpoint)
		pod := w.Start("run", "--request-timeout=1h")
		reached()
		terminate(w, pod)
		if result := pod.Wait().WantCode(1).Says("stopped by a signal"); strings.Contains(result.Stderr, "without waiting") {
			t.Errorf("the run waited for the reply to %s", endpoint)
		}
	}
	w.WantPayments()
}

// Each of these sits out one of biller's real time limits.
func TestStallsAndSilentDeathsEndInOneCharge(t *testing.T) {
	t.Parallel()
	billertest.SideBySide(t, map[string]func(*testing.T){
		"a dead run's lease lapses":       deadRunsLeaseLapses,
		"a frozen run wakes days later":   frozenRunWakes,
		"SIGTERM with Stripe stalled":     sigtermWithStripeStalled,
		"SIGTERM with the ledger stalled": sigtermWithLedgerStalled,
		"the ledger stalls":               ledgerStalls,
		"the ledger crawls":               ledgerCrawls,
		"a commit is never answered":      commitIsNeverAnswered,
		"a proxy's 429 never ends":        proxyRefusesForEver,
	})
}

// runUntilConfirm returns a run that is waiting for the answers to its fifth and sixth confirms, and can send no more.
func runUntilConfirm(w *billertest.World) (pod *billertest.Process, thaw func()) {
	w.SubscribeMany(30)
	reached, thaw := w.Freeze(5, stripesim.Confirm)
	pod = w.Start("run", "--concurrency=2", "--request-timeout=1h")
	reached()
	w.Await("the sixth payment", func() bool { return len(w.Sim.Payments()) == 6 })
	return pod, thaw
}

func wantNextRunToFinish(w *billertest.World) {
	w.T.Helper()
	w.WantWrittenDown()
	w.LapseLeases()
	w.OK("run")
	w.WantSettled(30)
}

func deadRunsLeaseLapses(t *testing.T) {
	w := billertest.New(t)
	pod, thaw := runUntilConfirm(w)
	w.Must(pod.Process.Kill())
	pod.Wait()
	thaw()
	w.OK("run").Says("waiting for subscriptions")
	w.WantSettled(30)
}

func frozenRunWakes(t *testing.T) {
	w := billertest.New(t)
	pod, thaw := runUntilConfirm(w)
	w.Must(pod.Process.Signal(syscall.SIGSTOP))
	thaw()
	w.Sim.Advance(72 * time.Hour)
	w.OK("run")
	w.WantSettled(30)

	posts := w.Posts()
	w.Must(pod.Process.Signal(syscall.SIGCONT))
	pod.Wait().WantCode(1).Says("out of touch")
	w.WantSettled(30)
	if sent := w.Posts() - posts; sent > 2 {
		t.Errorf("the run sent %d requests on waking, more than can have been on their way", sent)
	}
}

func sigtermWithStripeStalled(t *testing.T) {
	w := billertest.New(t)
	pod, thaw := runUntilConfirm(w)
	terminate(w, pod)
	pod.Wait().WantCode(1).Says("stopped by a signal")
	w.WantValue("unfinished 0", `SELECT outcome || ' ' || (SELECT count(claimed_by) FROM accounts) FROM runs`)
	w.WantStates(w.Sim.Payments()[len(w.Sim.Payments())-1].Subscription(), "unknown")
	thaw()
	wantNextRunToFinish(w)
}

func sigtermWithLedgerStalled(t *testing.T) {
	w := billertest.New(t)
	wire := w.Wire()
	pod, thaw := runUntilConfirm(w)
	wire.Stall()
	terminate(w, pod)
	thaw()
	pod.Wait().WantCode(1).Says("running again is safe")
	wire.Flow()
	wantNextRunToFinish(w)
}

func ledgerStalls(t *testing.T) {
	w := billertest.New(t)
	wire := w.Wire()
	pod, thaw := runUntilConfirm(w)
	wire.Stall()
	w.Await("the lease to lapse", func() bool { return w.Value(`SELECT expires_at < now() - interval '1 second' FROM leases`) == "true" })
	posts := w.Posts()
	thaw()
	w.Await("time to send more", func() bool { return w.Value(`SELECT expires_at < now() - interval '2 seconds' FROM leases`) == "true" })
	wire.Flow()
	pod.Wait().WantCode(1).Says("out of touch")
	if sent := w.Posts() - posts; sent != 0 {
		t.Errorf("%d requests were sent by a run that could not have heard of a halt", sent)
	}
	wantNextRunToFinish(w)
}

func ledgerCrawls(t *testing.T) {
	w := billertest.New(t)
	wire := w.Wire()
	pod, thaw := runUntilConfirm(w)
	wire.Lag(400 * time.Millisecond) // a renewal takes four replies
	w.AwaitRenewals(2)
	thaw()
	pod.AwaitLog("out of touch")
	wire.Lag(0)
	pod.Wait().WantCode(1)
	wantNextRunToFinish(w)
}

func commitIsNeverAnswered(t *testing.T) {
	w := billertest.New(t)
	w.SubscribeMany(30)
	var stalled atomic.Bool
	w.Wire().OnCommit(func(c billertest.Commit) (cut bool) {
		cut = c.Done && strings.Contains(c.SQL, "UPDATE invoices") && stalled.CompareAndSwap(false, true)
		if cut {
			<-t.Context().Done()
		}
		return cut
	})
	w.OK("run")
	if !stalled.Load() {
		t.Error("no commit was stalled")
	}
	w.WantSettled(30)
	if w.Posts() != 60 {
		t.Errorf("%d requests, want a create and a confirm for each", w.Posts())
	}
}
