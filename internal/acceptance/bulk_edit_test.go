package acceptance

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// The book is just too large for its results to stay in memory.
func TestBulkEditReportsEachSubscriptionAsASmallOneDoes(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(1002)
	for _, id := range []string{"sub_00001", "sub_01002"} {
		w.Sim.SetMethod("pm_"+id, stripesim.Method{DeclineCode: "insufficient_funds"})
		w.OK("run", "--subscription", id)
	}
	list := w.OK(sub("list --format ids")...).Stdout
	all := idsFile(w, list)
	w.OK(sub("hold --ids " + all)...).Says("1002 subscriptions in all")

	w.Exit(2, sub("release --skip --ids "+idsFile(w, list+"sub_99999\n"))...).Says("there is no subscription")
	w.WantValue("1002", `SELECT count(*) FROM holds`)

	output := w.OK(sub("release --skip --guard operator --json")...).Stdout
	results := gjson.Get(output, "subscriptions").Array()
	if !gjson.Valid(output) || len(results) != 1002 || gjson.Get(output, "total.periods").Int() != 1002 {
		t.Fatalf("%d results in %.500s", len(results), output)
	}
	// Both had an intent to cancel. The first has been through the scratch file, and the last has not.
	first, last := results[0], results[1001]
	if first.Get("id").String() != "sub_00001" || first.Get("invoices.0.state").String() != "skipped" {
		t.Errorf("the first result is %s", first)
	}
	if inMemory := strings.ReplaceAll(results[1000].Raw, "01001", "00002"); results[1].Raw != inMemory {
		t.Errorf("from the file:\n%s\nfrom memory:\n%s", results[1], inMemory)
	}
	if first.Get("invoices.0.@keys").Raw != last.Get("invoices.0.@keys").Raw {
		t.Errorf("from the file:\n%s\nfrom memory:\n%s", first, last)
	}
	if canceled := w.Sim.Stats().Requests[stripesim.Cancel]; canceled != 2 {
		t.Errorf("%d intents were canceled", canceled)
	}
}

func TestBulkEditNeedsNoFolderForScratchFiles(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(1002)
	all := idsFile(w, w.OK(sub("list --format ids")...).Stdout)
	w.Env["TMPDIR"] = filepath.Join(t.TempDir(), "missing")

	output := w.OK(sub("hold --json --ids " + all)...).Stdout
	if held := gjson.Get(output, "subscriptions.#.hold").Array(); len(held) != 1002 {
		t.Errorf("%d holds in %.500s", len(held), output)
	}
	w.WantValue("1002", `SELECT count(*) FROM holds`)
}
