package acceptance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"biller/internal/billertest"
	"biller/internal/billing"
	"biller/ledger/books"
)

func readEvents(w *billertest.World, flags ...string) []books.Entry {
	w.T.Helper()
	return parseEvents(w, w.OK(append([]string{"events"}, flags...)...).Stdout)
}

func parseEvents(w *billertest.World, output string) (entries []books.Entry) {
	w.T.Helper()
	for line := range strings.Lines(output) {
		var e books.Entry
		w.Must(json.Unmarshal([]byte(line), &e))
		entries = append(entries, e)
	}
	return entries
}

func wantEventsOf(t *testing.T, entries []books.Entry, want ...string) {
	t.Helper()
	if got := mapped(entries, func(e books.Entry) string { return e.SubscriptionID }); !slices.Equal(got, want) {
		t.Errorf("the events are those of %v, want %v", got, want)
	}
}

func lastCursor(entries []books.Entry) string { return entries[len(entries)-1].Cursor.String() }

func TestEventsSayWhoDidWhatAndWhy(t *testing.T) {
	t.Parallel()
	w, _ := inDunning(t)
	w.OK(sub("waive a --author ana --reason goodwill")...)
	w.Exec(`SET LOCAL biller.author = 'shop'; SET LOCAL biller.reason = 'upgrade'; UPDATE subscriptions SET amount = 49`)
	got := mapped(readEvents(w)[1:], func(e books.Entry) string {
		return joinSet(" ", string(e.Type), e.Code, e.Author, e.Reason, string(e.Changes))
	})
	want := []string{
		"period.declined insufficient_funds test", "period.requested waived ana goodwill", "period.waived ana goodwill",
		`subscription.changed shop upgrade {"amount":{"to":49,"from":29.99}}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("the trail is\n%s", strings.Join(got, "\n"))
	}
	wantEventsOf(t, readEvents(w, "--type", "period.waived", "--subscription", "a"), "a")
	w.OK("events", "--format", "text").Says("waived: $29.99  (ana: goodwill)")
	w.Exit(2, "events", "--after", "3").Says("not the cursor")
}

func TestEventThatCommitsLateIsNotPassedOver(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	slow, err := w.DB.Begin()
	w.Must(err)
	defer func() { _ = slow.Rollback() }()
	_, err = slow.Exec(`INSERT INTO subscriptions (id, customer, amount, currency, "interval", start) VALUES ('slow', 'cus_1', 1, 'usd', 'month', '2027-03-01')`)
	w.Must(err)
	w.Subscribe("quick")

	wantEventsOf(t, parseEvents(w, w.Exit(1, "events", "--wait=0").Says("still open").Stdout))
	reader := w.Start("events")
	w.Await("the reader to wait", func() bool { _, log := reader.Output(); return strings.Contains(log, "waiting") })
	w.Subscribe("unhindered")
	w.Must(slow.Commit())
	wantEventsOf(t, parseEvents(w, reader.Wait().WantCode(0).Stdout), "slow", "quick")
}

func TestReaderMissesNothingWhileSeveralPodsCommit(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const n = 300
	w.SubscribeMany(n)
	follower := w.Start("events", "--follow", "--type", string(billing.PeriodPaid))
	pods := []*billertest.Process{w.Start("run"), w.Start("run"), w.Start("run")}
	var read []books.Entry
	cursor := ""
	w.Await("every payment's event", func() bool {
		if read = append(read, readEvents(w, "--after", cursor, "--limit", "150")...); len(read) > 0 {
			cursor = lastCursor(read)
		}
		return len(read) >= 2*n
	})
	for _, pod := range pods {
		pod.Wait().WantCode(0)
	}
	if fmt.Sprint(read) != fmt.Sprint(readEvents(w)) {
		t.Error("what was read meanwhile is not the trail")
	}
	w.Await("the follower", func() bool { out, _ := follower.Output(); return strings.Count(out, "\n") >= n })
	w.Must(follower.Process.Signal(syscall.SIGTERM))
	if followed := parseEvents(w, follower.Wait().WantCode(0).Stdout); len(followed) != n {
		t.Errorf("the follower saw %d payments, want %d", len(followed), n)
	}
}

func TestCursorSurvivesARestore(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("kept")
	backup := w.Backup()
	w.Subscribe("lost1")
	w.Subscribe("lost2")
	cursor := lastCursor(readEvents(w))
	wantEventsOf(t, readEvents(w, "--after", cursor))

	w.Restore(backup)
	for _, id := range []string{"new1", "new2", "new3"} {
		w.Subscribe(id)
	}
	wantEventsOf(t, parseEvents(w, w.OK("events", "--after", cursor).Says("restore").Stdout), "new1", "new2", "new3")
}

func TestReplicaShowsSubscriptionsButRefusesEvents(t *testing.T) {
	t.Parallel()
	w := billertest.NewAlone(t)
	w.Subscribe("a")
	replica, err := w.Server.Replica(t.Context())
	w.Must(err)
	t.Cleanup(func() { _ = replica.Stop() })
	w.Env["DATABASE_URL"] = replica.URL(w.Database)
	w.OK(sub("list")...).Says("cus_a")
	w.OK(sub("show a")...).Says("The next run charges 1 period: $29.99")
	w.Exit(2, "events").Says("primary")
}

func TestEventsOfACustomerIncludeSubscriptionsThatAreNoLongerTheirs(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("kept", "customer=cus_a")
	w.Subscribe("moved", "customer=cus_a")
	w.Subscribe("other")
	w.Subscribe("deleted", "customer=cus_a", "start=2027-06-01")
	w.Subscribe("moved_and_deleted", "customer=cus_a", "start=2027-06-01")
	w.OK("run")
	w.Exec(`UPDATE subscriptions SET customer = 'cus_b' WHERE starts_with(id, 'moved')`)
	w.Exec(`DELETE FROM subscriptions WHERE id LIKE '%deleted'`)
	w.OK("customer", "set", "cus_a", "--name", "Acme")

	got := mapped(readEvents(w, "--customer", "cus_a"), func(e books.Entry) string {
		return joinSet(" ", e.SubscriptionID, string(e.Type))
	})
	want := []string{
		"customer.changed", "deleted subscription.created", "deleted subscription.deleted",
		"kept period.paid", "kept subscription.created", "moved period.paid", "moved subscription.created",
		"moved_and_deleted subscription.created",
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the events are %q, want %q", got, want)
	}
}
