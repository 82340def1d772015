package acceptance

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/demo"
)

func TestDemoServesAPageAMailboxAndTheAPIUntilItIsStopped(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	process := w.Start("demo", "--serve", "--json")
	var served demo.Served
	w.Await("the demo", func() bool {
		stdout, stderr := process.Output()
		if strings.Contains(stderr, "biller:") {
			t.Fatal(stderr)
		}
		return json.Unmarshal([]byte(stdout), &served) == nil
	})
	v := visitor{&apiServer{w: w, url: served.API, token: served.Token}, served.Pages[0].URL}
	v.get("/v1/subscriptions/globex/entitlement").want(200, "reason=dunning")
	v.open("GET", served.Pages[1].URL, nil).want(200, "Confirm €73.00")
	v.open("GET", served.Mailbox, nil).want(200, "did not go through", served.API+"/billing/cus_globex.")

	v.comeBack(v.chooseCard("visa")).want(200, "Nothing is due")
	w.Await("a fifth receipt", func() bool {
		return strings.Count(v.open("GET", served.Mailbox, nil).body, "<h2>Your receipt") == 5
	})

	w.Must(process.Process.Signal(os.Interrupt))
	process.Wait().WantCode(0)
	if v.get("/healthz").status != 0 {
		t.Error("the server has outlived the demo")
	}
	if runs := w.Value(`SELECT count(*) FROM runs`); runs != "0" || w.Sim.Stats().Total != 0 {
		t.Error("the demo used the user's ledger or key")
	}
}
