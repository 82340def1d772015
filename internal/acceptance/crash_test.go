package acceptance

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// killAt runs biller, and kills it at its nth moment: just before or just after a commit or a request.
// It says which that was, or nothing if the run had fewer and ended with code.
func killAt(w *billertest.World, n, code int) (moment string) {
	return killCommandAt(w, n, code, "run")
}

// killCommandAt is killAt for any command.
func killCommandAt(w *billertest.World, n, code int, args ...string) (moment string) {
	wire := w.Wire()
	pod := w.Command(args...)
	var mu sync.Mutex
	reach := func(what string) (dead bool) {
		mu.Lock()
		defer mu.Unlock()
		if n--; n == 0 {
			moment = what
			_ = pod.Process.Kill()
		}
		return n <= 0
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
	if moment == "" {
		result.WantCode(code)
	}
	return moment
}

func TestSIGKILLAtEveryCommitAndRequestChargesOnce(t *testing.T) {
	t.Parallel()
	recoverAfter := func(wait time.Duration) func(*testing.T) {
		return func(t *testing.T) {
			killed := map[string]int{}
			for n := 1; killed[""] == 0; n++ {
				if !t.Run(fmt.Sprint("moment ", n), func(t *testing.T) { killed[killAndRecover(t, n, wait)]++ }) {
					return
				}
			}
			t.Log(killed)
			for _, step := range []string{"a commit", "account", "list", "create", "confirm"} {
				if killed["before "+step] == 0 || killed["after "+step] == 0 {
					t.Errorf("no run was killed on each side of %s", step)
				}
			}
		}
	}
	billertest.SideBySide(t, map[string]func(*testing.T){"at once": recoverAfter(0), "three days later": recoverAfter(72 * time.Hour)})
}

func killAndRecover(t *testing.T, n int, wait time.Duration) (moment string) {
	w := billertest.New(t)
	w.Subscribe("same")
	w.Subscribe("dearer")
	moment = killAt(w, n, 0)
	t.Log("killed", moment)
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
	return moment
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
	for n, moment := 1, "none yet"; moment != ""; n++ {
		w.Restore(backup)
		moment = killAt(w, n, 3)
		w.LapseLeases()
		w.Exit(3, "run").Says("has lost rows")
		reconcileAndResume(w)
		if w.OK("run"); w.Posts() != posts {
			t.Fatalf("a request was sent after a kill %s, at moment %d", moment, n)
		}
		w.WantStates("a", "paid", "paid")
	}
}
