package acceptance

import (
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"biller/internal/billertest"
)

const (
	eventHeader = "id,subscription,meter,quantity,at"
	countEvents = `SELECT count(*) FROM usage_events`
)

// withMeter gives a world the subscription a, which pays a cent for each API call from 1 March, and moves to the 10th.
func withMeter(w *billertest.World, changes ...string) *billertest.World {
	w.Exec(`INSERT INTO prices (id, definition) VALUES ('api-calls', '{"id": "api-calls", "name": "API calls",
		"currency": "usd", "interval": "month", "interval_count": 1, "meter": "api_calls", "aggregate": "sum",
		"model": "per_unit", "unit_amount": "0.01"}')`)
	w.Subscribe("a", append(changes, "amount=10", "items=api-calls")...)
	w.At("2027-03-10")
	return w
}

func eventFile(t *testing.T, rows ...string) string {
	t.Helper()
	return importFile(t, append([]string{eventHeader}, rows...)...)
}

type usageCounts struct{ Accepted, Duplicates, Refused int }

func wantImported(w *billertest.World, want usageCounts, args ...string) {
	w.T.Helper()
	var got usageCounts
	w.OK(append([]string{"usage", "import", "--json"}, args...)...).JSON(&got)
	if got != want {
		w.T.Errorf("got %+v, want %+v", got, want)
	}
}

func TestImportedUsageIsBilledOnceAndLateUsageToo(t *testing.T) {
	t.Parallel()
	w := withMeter(billertest.New(t))
	w.OK("run")
	file := importFile(t, "Event ID,subscription_id,meter,value,timestamp,region",
		"e1,a,api_calls,100,2027-03-02T10:00:00Z,eu", "e2,a,api_calls,200,2027-03-03T10:00:00+01:00,us")
	w.OK("usage", "import", file, "--dry-run").Says("Would accept 2 events", "Nothing was recorded")
	w.WantValue("0", countEvents)
	w.OK("usage", "import", file).Says("Accepted 2 events", "Ignored columns: region")

	piped := w.Command("usage", "import", "-")
	piped.Stdin = strings.NewReader(`{"id": "e3", "subscription": "a", "meter": "api_calls", "quantity": 50,` +
		` "at": 1804154400}`)
	w.Must(piped.Start())
	piped.Wait().WantCode(0).Says("Accepted 1 event")
	runOnEach(w, "2027-04-02", "2027-04-10")
	wantImported(w, usageCounts{Accepted: 1}, eventFile(t, "late,a,api_calls,700,2027-03-31T23:59:59.9999999Z"))
	runOnEach(w, "2027-05-02")
	w.WantPayments("a 2027-03-01 1000 usd", "a 2027-04-01 1350 usd", "a 2027-05-01 1700 usd")
}

func TestEachWrongEventIsRefusedByName(t *testing.T) {
	t.Parallel()
	w := withMeter(billertest.New(t))
	w.OK("usage", "import", eventFile(t, "known,a,api_calls,1,2027-03-02T10:00:00Z"))
	cases := [][2]string{
		{"known,a,api_calls,2,2027-03-02T10:00:00Z", "recorded with other values: 1 of api_calls"},
		{"good,a,api_calls,1,2027-03-02T10:00:00.000001Z", "recorded with other values"},
		{"nobody,z,api_calls,1,2027-03-02T10:00:00Z", "there is no subscription 'z'"},
		{"unmetered,a,bytes,1,2027-03-02T10:00:00Z", "no price for the meter 'bytes'"},
		{"negative,a,api_calls,-1,2027-03-02T10:00:00Z", "is negative"},
		{"future,a,api_calls,1,2027-03-12T10:00:00Z", "is in the future"},
		{"old,a,api_calls,1,2027-01-02T10:00:00Z", "older than the --max-backlog of 35 days"},
		{"zoneless,a,api_calls,1,2027-03-02 10:00", "--zone"},
		{"nul\x00,a,api_calls,1,2027-03-02T10:00:00Z", "without a NUL"},
	}
	rows := []string{"good,a,api_calls,1,2027-03-02T10:00:00Z"}
	for _, c := range cases {
		rows = append(rows, c[0])
	}
	file := eventFile(t, rows...)
	wantListed := func(r billertest.Result) {
		lines := strings.Split(r.Stderr, "\n")
		for i, c := range cases {
			id, _, _ := strings.Cut(c[0], ",")
			named := fmt.Sprintf("line %d, event %q", i+3, id)
			if i >= len(lines) || !strings.HasPrefix(lines[i], named) || !strings.Contains(lines[i], c[1]) {
				t.Errorf("want %s to be refused with %q, in:\n%s", named, c[1], r.Stderr)
			}
		}
	}
	wantListed(w.Exit(2, "usage", "import", file).Says("nothing was recorded"))
	w.WantValue("1", countEvents)
	wantListed(w.OK("usage", "import", file, "--skip-refused"))
	w.WantValue("2", countEvents)
	wantImported(w, usageCounts{1, 1, len(cases) - 1}, file, "--skip-refused", "--max-backlog", "90d")
}

func TestADamagedFileOfEventsIsNotSkippedOver(t *testing.T) {
	t.Parallel()
	w := withMeter(billertest.New(t))
	const event = `{"id": "e1", "subscription": "a", "meter": "api_calls", "quantity": 1, "at": 1804154400}`
	const row = ",a,api_calls,1,2027-03-02T10:00:00Z"
	for _, file := range []string{importFile(t, "["+event+","), eventFile(t, "e1"+row, `"e2`+row, "e3"+row)} {
		w.Exit(2, "usage", "import", file, "--skip-refused").Says("nothing was recorded")
	}
	w.WantValue("0", countEvents)
}

func TestARepeatedEventIsADuplicateForGood(t *testing.T) {
	t.Parallel()
	w := withMeter(billertest.New(t))
	const first, second = "e1,a,api_calls,1.50,2027-03-02T10:00:00Z", "e2,a,api_calls,2,2027-03-02T11:00:00Z"
	wantImported(w, usageCounts{1, 1, 0}, eventFile(t, first, "e1,a,api_calls,1.5,2027-03-02T11:00:00+01:00"))
	both := eventFile(t, first, second)
	wantImported(w, usageCounts{1, 1, 0}, both)
	w.OK("usage", "void", "a", "--event", "e1", "--reason", "load test")
	wantImported(w, usageCounts{0, 2, 0}, both)
	w.At("2027-09-01")
	wantImported(w, usageCounts{0, 2, 0}, both)
	w.WantValue("e2", `SELECT string_agg(id, ' ') FROM usage WHERE voided_at IS NULL`)
}

func TestTwoImportsOfTheSameEventsInOppositeOrdersCountEachOnce(t *testing.T) {
	t.Parallel()
	w := withMeter(billertest.New(t))
	rows := make([]string, 100_000) // two pages
	for i := range rows {
		rows[i] = fmt.Sprintf("e%d,a,api_calls,1,2027-03-02T10:00:00Z", i)
	}
	forward := eventFile(t, rows...)
	slices.Reverse(rows)
	backward := eventFile(t, rows...)
	var total usageCounts
	for _, p := range []*billertest.Process{
		w.Start("usage", "import", "--json", forward), w.Start("usage", "import", "--json", backward),
	} {
		var got usageCounts
		p.Wait().WantCode(0).JSON(&got)
		total.Accepted += got.Accepted
		total.Duplicates += got.Duplicates
	}
	if total != (usageCounts{len(rows), len(rows), 0}) {
		t.Errorf("together they counted %+v", total)
	}
	w.WantValue("100000", countEvents)
	w.WantValue("1", `SELECT count(*) FROM late_usage`)
}

func TestAnApplicationRecordsUsageInPlainSQLAndCannotChangeIt(t *testing.T) {
	t.Parallel()
	w := withMeter(billertest.NewAlone(t))
	roles, err := os.ReadFile("../../deploy/roles.sql")
	w.Must(err)
	w.Exec(string(roles))
	w.Exec(`CREATE ROLE app LOGIN IN ROLE biller_app`)
	app, err := sql.Open("postgres", urlAs(w, "app"))
	w.Must(err)
	defer app.Close()
	w.OK("run") // it leaves the rehearsal's time for plain SQL

	const insert = `INSERT INTO usage (id, subscription, meter, quantity, at) VALUES `
	for _, want := range []int64{2, 0} {
		result, err := app.Exec(insert +
			`('e1', 'a', 'api_calls', 100, '2027-03-02 10:00Z'), ('e2', 'a', 'api_calls', 200, '2027-03-02 11:00Z')`)
		w.Must(err)
		if got, _ := result.RowsAffected(); got != want {
			t.Errorf("inserted %d rows, want %d", got, want)
		}
	}
	for statement, want := range map[string]string{
		insert + `('e1', 'a', 'api_calls', 5, '2027-03-02 10:00Z')`:     "'e1' is refused: its id was recorded",
		insert + `('e3', 'a', 'api_calls', -1, '2027-03-02 10:00Z')`:    "negative",
		insert + `('e3', 'a', 'api_calls', 'NaN', '2027-03-02 10:00Z')`: "at most 18 digits",
		insert + `('e3', 'z', 'api_calls', 1, '2027-03-02 10:00Z')`:     "no subscription",
		insert + `('e3', 'a', 'api_calls', 1, 'infinity')`:              "future",
		insert + `('e3', 'a', NULL, 1, '2027-03-02 10:00Z')`:            "needs all of",
		`UPDATE usage SET quantity = 0`:                                 "42501",
		`DELETE FROM usage`:                                             "42501",
		`UPDATE usage_events SET voided_at = now()`:                     "42501",
		`DELETE FROM usage_events`:                                      "42501",
	} {
		if _, err := app.Exec(statement); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", statement, err, want)
		}
	}
	runOnEach(w, "2027-04-02")
	w.WantPayments("a 2027-03-01 1000 usd", "a 2027-04-01 1300 usd")
}

func TestUsageOfAMeterThatWasTakenOffIsStillRecorded(t *testing.T) {
	t.Parallel()
	w := withMeter(billertest.New(t))
	w.OK("run")
	w.OK("import", importFile(t, "id,items", "a,"))
	wantImported(w, usageCounts{Accepted: 1}, eventFile(t, "e1,a,api_calls,1,2027-03-02T10:00:00Z"))
}

func TestRecordingUsageDoesNotWaitForALockedAccount(t *testing.T) {
	t.Parallel()
	w := withMeter(billertest.New(t))
	w.OK("run")
	holder, err := w.DB.Begin()
	w.Must(err)
	defer func() { _ = holder.Rollback() }()
	_, err = holder.Exec(`SELECT FROM accounts FOR UPDATE; SELECT FROM subscriptions FOR UPDATE`)
	w.Must(err)
	w.Exec(`ALTER DATABASE "` + w.Database + `" SET lock_timeout = '1s'`) // so that waiting fails, and does not hang
	wantImported(w, usageCounts{Accepted: 1}, eventFile(t, "e1,a,api_calls,1,2027-03-02T10:00:00Z"))
}

func TestUsageIsListedByTheDaysOfTheSubscriptionsZone(t *testing.T) {
	t.Parallel()
	w := withMeter(billertest.New(t), "timezone=Asia/Tokyo")
	w.OK("usage", "import", "--zone", "Asia/Tokyo", eventFile(t,
		"before,a,api_calls,9,2027-03-02 23:59:59.999999", "first,a,api_calls,1,2027-03-03",
		"wrong,a,api_calls,1000,2027-03-03 12:00", "last,a,api_calls,2.5,2027-03-04 23:59:59.999999",
		"after,a,api_calls,3,2027-03-05 00:00"))
	w.OK("usage", "void", "a", "--event", "wrong", "--reason", "load test")
	for flags, want := range map[string]string{
		"--from 2027-03-03 --to 2027-03-04": "first\nlast\n",
		"--largest --limit 2":               "before\nafter\n",
		"--meter bytes":                     "",
	} {
		if got := w.OK(strings.Fields("usage list a --format ids " + flags)...).Stdout; got != want {
			t.Errorf("%s: got %q, want %q", flags, got, want)
		}
	}
	w.OK("usage", "list", "a").Says("voided", "2027-03-04 23:59:59.999999 +09:00")
	var events []map[string]string
	w.OK("usage", "list", "a", "--largest", "--json").JSON(&events)
	if len(events) != 5 || events[0]["voided_at"] == "" || events[1]["voided_at"] != "" {
		t.Errorf("got %v", events)
	}
	w.Exit(2, "usage", "list", "z").Says("no subscription")
	w.Exit(2, "usage", "list", "a", "--meter", "").Says("--meter is empty")
}
