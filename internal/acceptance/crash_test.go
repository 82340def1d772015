package acceptance

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// moment is a point at which biller can die: just before or just after a commit or a request. Commits and requests
// can overtake each other, so each step is counted by itself.
type moment struct {
	step string // such as "before a commit" or "after confirm"
	nth  int
}

// killer kills one run after another, each at a moment that it has not tried yet.
type killer struct {
	tried []moment
	done  bool // a run has ended by itself, so each of its moments has been tried
}

// kill runs biller, and kills it at the first moment that is new. A run that has none must end with code.
func (k *killer) kill(w *billertest.World, code int, args ...string) {
	wire := w.Wire()
	pod := w.Command(args...)
	var mu sync.Mutex
	var killed bool
	seen := map[string]int{}
	reach := func(step string) (dead bool) {
		mu.Lock()
		defer mu.Unlock()
		seen[step]++
		now := moment{step, seen[step]}
		if !killed && !slices.Contains(k.tried, now) {
			k.tried = append(k.tried, now)
			killed = true
			_ = pod.Process.Kill()
			w.T.Log("killed", now)
		}
		return killed
	}
	wire.OnCommit(func(c billertest.Commit) bool {
		return reach(map[bool]string{false: "before a commit", true: "after a commit"}[c.Done])
	})
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if reach("before " + string(r.Endpoint)) {
			return stripesim.DropRequest()
		}
		return stripesim.Fault{}
	})
	w.Sim.SetAfter(func(r stripesim.Request) {
		if r.Status == http.StatusOK {
			reach("after " + string(r.Endpoint))
		}
	})

	mu.Lock()
	err := pod.Start()
	mu.Unlock()
	w.Must(err)
	result := pod.Wait()
	wire.OnCommit(nil)
	w.Sim.SetFault(nil)
	w.Sim.SetAfter(nil)

	mu.Lock()
	defer mu.Unlock()
	if !killed {
		k.done = true
		result.WantCode(code)
	}
}

// killAtEveryMoment repeats a scenario until its command has died at each of its moments, which must include both
// sides of the steps. The scenario recovers at once, and in a second series when the keys have expired.
func killAtEveryMoment(t *testing.T, scenario func(*testing.T, *killer, time.Duration), steps ...string) {
	recoverAfter := func(wait time.Duration) func(*testing.T) {
		return func(t *testing.T) {
			var k killer
			for n := 1; !k.done; n++ {
				if !t.Run(fmt.Sprint("moment ", n), func(t *testing.T) { scenario(t, &k, wait) }) {
					return
				}
			}
			for _, step := range steps {
				killedBefore := slices.Contains(k.tried, moment{"before " + step, 1})
				killedAfter := slices.Contains(k.tried, moment{"after " + step, 1})
				if !killedBefore || !killedAfter {
					t.Errorf("no command was killed on each side of %s: %v", step, k.tried)
				}
			}
		}
	}
	billertest.SideBySide(t, map[string]func(*testing.T){
		"at once": recoverAfter(0), "three days later": recoverAfter(72 * time.Hour),
	})
}

func TestSIGKILLAtEveryCommitAndRequestChargesOnce(t *testing.T) {
	t.Parallel()
	killAtEveryMoment(t, killAndRecover, "a commit", "account", "list", "create", "confirm")
}

func killAndRecover(t *testing.T, k *killer, wait time.Duration) {
	w := billertest.New(t)
	w.Subscribe("same")
	w.Subscribe("dearer")
	k.kill(w, 0, "run")
	w.WantWrittenDown()

	// Opening a period fixes its price.
	price := w.Value(`SELECT coalesce(min(total_minor), 3999) FROM periods WHERE subscription_id = 'dearer'`)
	w.Exec(`UPDATE subscriptions SET amount = 39.99 WHERE id = 'dearer'`)
	w.Sim.Advance(wait)
	w.LapseLeases()
	w.OK("run")
	w.WantPayments("same 2027-03-01 2999 usd", "dearer 2027-03-01 "+price+" usd")
	w.WantSettled(2)
	wantNoIntentLeftOpen(w)
}

func TestSIGKILLAtEveryMomentOfAnAdoptionChargesNobodyTwice(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.OK("run")
	backup := w.Backup()
	w.At("2027-04-01")
	w.OK("run")
	w.Sim.Advance(time.Hour)
	for range 100 {
		w.Sim.PlantForeign(1000, "usd") // these put the lost payment on the second page
	}
	w.At("2027-04-04")

	posts := w.Posts()
	var k killer
	for !k.done {
		w.Restore(backup)
		k.kill(w, 3, "run")
		w.LapseLeases()
		w.Exit(3, "run").Says("has lost rows")
		reconcileAndResume(w)
		if w.OK("run"); w.Posts() != posts {
			t.Fatal("a request was sent after the last of these kills")
		}
		w.WantStates("a", "paid", "paid")
	}
}
