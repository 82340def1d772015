package acceptance

import (
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// runThreePods holds the pods at their catch-up until each has heard of the others.
func runThreePods(w *billertest.World, args ...string) {
	w.T.Helper()
	reached, thaw := w.Freeze(1, stripesim.List)
	pods := []*billertest.Process{w.Start(args...), w.Start(args...), w.Start(args...)}
	reached()
	w.Await("three leases", func() bool { return w.Value(`SELECT count(*) FROM leases`) == "3" })
	w.AwaitRenewals(2)
	thaw()
	for _, pod := range pods {
		pod.Wait().WantCode(0)
	}
}

func TestRunsKeepWithinStripesLimits(t *testing.T) {
	t.Parallel()
	billertest.SideBySide(t, map[string]func(*testing.T){
		"pods share the rate":                podsShareTheRate,
		"pods share the requests in flight":  podsShareTheRequestsInFlight,
		"429s slow a run, and dun nobody":    throttlingSlowsARun,
		"429s are passed on, and are undone": throttlingIsSharedAndPasses,
	})
}

func podsShareTheRate(t *testing.T) {
	w := billertest.New(t, func(c *stripesim.Config) { c.Limits.PerEndpoint = 30 })
	w.SubscribeMany(120)
	// After a pause of the simulator, all that is in flight arrives at once, and must fit in its burst of 30.
	runThreePods(w, "run", "--rate=30", "--concurrency=12")
	w.WantSettled(120)
	if stats := w.Sim.Stats(); stats.Throttled != 0 {
		t.Errorf("%d of %d requests were over the limit", stats.Throttled, stats.Total)
	}
}

func podsShareTheRequestsInFlight(t *testing.T) {
	w := billertest.New(t, func(c *stripesim.Config) {
		c.Latency = func(stripesim.Endpoint) time.Duration { return 10 * time.Millisecond }
	})
	w.SubscribeMany(600)
	runThreePods(w, "run", "--concurrency=9")
	w.WantSettled(600)
	if peak := w.Sim.Stats().PeakInFlight; peak > 9 {
		t.Errorf("%d requests were in flight at once", peak)
	}
}

func throttlingSlowsARun(t *testing.T) {
	w := billertest.New(t, func(c *stripesim.Config) { c.Limits.PerEndpoint = 20 })
	w.SubscribeMany(120)
	if w.Start("run", "--rate=50").Wait().Code != 0 {
		w.OK("run", "--rate=20") // for any request that was refused at each of its tries
	}
	w.WantSettled(120)
	w.WantNobodyDunned()
	// At an unchanged 50 a second, three requests in five would be refused.
	if stats := w.Sim.Stats(); stats.Throttled == 0 || stats.Throttled > stats.Total/5 {
		t.Errorf("%d of %d requests were throttled", stats.Throttled, stats.Total)
	}
}

func throttlingIsSharedAndPasses(t *testing.T) {
	w := billertest.New(t)
	w.Subscribe("a")
	w.Sim.SetFault(stripesim.FirstN(1, stripesim.Create, stripesim.Throttle()))
	_, thaw := w.Freeze(1, stripesim.Confirm)
	pod := w.Start("run")
	w.Await("the pace to drop", func() bool { return w.Value(`SELECT min(pace) < 100 FROM leases`) == "true" })
	w.Await("the pace to recover", func() bool { return w.Value(`SELECT min(pace) FROM leases`) == "100" })
	thaw()
	pod.Wait().WantCode(0)
	w.WantSettled(1)
}
